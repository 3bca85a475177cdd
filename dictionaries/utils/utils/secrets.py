"""Finds passwords and tokens, and keeps them out of messages and logs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

# The name of a variable or a setting whose value is a secret. The shell's PWD is not one, nor is a name such as
# pass_count, whose value would be masked wherever the data has it.
SECRET_NAME = re.compile(
    r"(?i)(passw|passphrase|secret(?!ar)|token(?!i[sz]|s\b)|credential|(api|access|private|account)[_-]?key"
    r"|(?<![a-z])(?!(?-i:^PWD$))(?<!first_)(?<!second_)(pass|pwd?|auth(?!_user$)|authorization|cookie)(?![a-z]))"
    r"(?![a-z]*[_-](count|total|rate|limit|size|length|number|date|days|ttl|timeout|port"
    r"|file|path|dir|sock|table|column|type|mode)$)"
)
# A value that only turns something on or off, as in USE_PASSWORD=1.
SWITCH_VALUE = re.compile(r"(?i)true|false|yes|no|on|off|[01]|")
# In a URL: the password (up to the last @, as it may hold one), a token in place of a login, or a parameter.
URL_SECRET = re.compile(
    r"://[^/:]*:((?:(?!://).)*)@|://([\w.~-]{20,})@"
    r"|(?:(?<![\w-])[\w-]{0,40}(?:passw(?:or)?d|pwd|secret|token|signature|credential|(?:api|access)[_-]?key)"
    r"|(?<=[?&;])(?:key|sig|auth|pass|jwt))=([^&\s]*)",
    re.IGNORECASE | re.DOTALL,
)
# A password in SQL, a connection string or a command. Each alternative has one group, which is the X.
WRITTEN_SECRET = re.compile(
    r"://[^\s/:']*+:([^\s']{1,2000})@"  # ://ann:X@
    r"|(?:password|secret|\bpwd|identified\s+by)\s*+=?\s*+'((?:[^'\n]|'')*+)"  # password 'X'
    r"|(?:password|\bpwd)=\{((?:[^}\n]|\}\})*+)"  # PWD={X}
    r"|(?:passw(?:or)?d|secret|\bpwd|token|signature|(?:api|access|account)[_-]?key|(?<=[?&])(?:key|sig))"
    r"""=["']?([^\s"'&;]+)"""  # token=X
    r"""|\bauthorization: *+(?:bearer|basic|token) ++([^\s"']+)"""  # Authorization: Bearer X
    r"""|\b(?:mysql|mariadb)[\w-]*+ [^\n|;&]{0,300}?(?<= )(?-i:-p)["']?([^\s"']+)"""  # mysql -pX
    r"""|\b(?:bcp|sqlcmd) [^\n|;&]{0,300}?(?<= )(?-i:-P) *+["']?([^\s"']+)"""  # bcp -P X
    r"""|\bcurl [^\n|;&]{0,300}?(?<= )(?:-u|--user) *+["']?[^\s:]++:([^\s"']+)"""  # curl -u ann:X
    r"""|\b(?:sqlplus|sqlldr) [^\n|;&]{0,300}?\w/([^\s@/]++)@""",  # sqlplus, after the user and a slash
    re.IGNORECASE,
)


def mask(text: str, secrets: Iterable[str]) -> str:
    """Replace each of the secrets in a text by stars. A short one is not looked for inside other words.

    >>> mask("tiger was refused", ["tiger"]), mask("same user, sa, as in -psa", ["sa"])
    ('*** was refused', 'same user, ***, as in -p***')
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        if len(secret) > 3:
            text = text.replace(secret, "***")
        elif secret in text:
            text = re.sub(rf"(?:(?<![^\W_])|(?<=\s-\w)){re.escape(secret)}(?![^\W_])", "***", text)
    return text


def starred(found: re.Match[str]) -> str:
    """Give a match's text with stars in place of the group that matched."""
    start, end = found.span(found.lastindex or 0)
    return f"{found.string[found.start() : start]}***{found.string[end : found.end()]}"


def url_secrets(url: str) -> list[str]:
    """List the passwords and tokens in a URL, both as typed and decoded.

    >>> url_secrets("ftp://ann:" + "a%20b" + "@host/in")
    ['a%20b', 'a b']
    """
    typed = filter(None, map("".join, URL_SECRET.findall(url)))
    return list(dict.fromkeys(form for secret in typed for form in (secret, unquote(secret))))


def redact_url(url: str) -> str:
    """Show a URL without its password or token.

    >>> redact_url("postgresql://ann:password@host:5432/sales"), redact_url("https://host/?day=1&token=" + "abc")
    ('postgresql://ann:***@host:5432/sales', 'https://host/?day=1&token=***')
    """
    return URL_SECRET.sub(starred, url)


def hide_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Mask the known secrets, and any password that the text itself shows to be one.

    >>> hide_secrets("Server=h;PWD=" + "tiger;UID=ann", ["ann"])
    'Server=h;PWD=***;UID=***'
    """
    return WRITTEN_SECRET.sub(starred, mask(text, known))


def named_secrets(name: str, value: str) -> list[str]:
    """List what to mask of a named value: all of it if the name is a secret's, or else the passwords written in it.

    >>> named_secrets("API_KEY", "ab"), named_secrets("db", "x://ann:" + "tiger@host"), named_secrets("pass", "1")
    (['ab'], ['tiger'], [])
    """
    if SECRET_NAME.search(name):
        found = [value]
    else:
        found = [secret for word in value.split() if "://" in word for secret in url_secrets(word)]
        found += [secret for secret in map("".join, WRITTEN_SECRET.findall(value)) if not secret.startswith("$")]
    return [secret for secret in dict.fromkeys(found) if not SWITCH_VALUE.fullmatch(secret.strip())]


class Secrets(set[str]):
    """The secrets that one run has come across.

    >>> secrets = Secrets()
    >>> secrets.notice("", {"login": {"user": "ann", "pwd": "xxxxx"}})
    >>> secrets.hidden({"said": ["ann cannot log in with xxxxx"]})
    {'said': ['ann cannot log in with ***']}
    """

    def notice(self, name: str, value: object) -> None:
        """Remember the secrets in a named value, which may be a list or a mapping."""
        if isinstance(value, Mapping):
            for key, item in value.items():
                self.notice(str(key), item)
        elif isinstance(value, list):
            for item in value:
                self.notice(name, item)
        elif isinstance(value, str | int | float):
            for secret in named_secrets(name, str(value)[:10_000].rstrip("\r\n")):
                if "{{" not in secret:  # a template's tag only says where the secret is
                    self.update([secret, secret.replace("'", "''")])

    def hidden(self, value: Any) -> Any:
        """Give a text, list or mapping with stars for its secrets."""
        if isinstance(value, dict):
            return {key: self.hidden(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item) for item in value]
        return hide_secrets(value, self) if isinstance(value, str) else value
