"""Words that keep passwords out of messages and logs."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

# A password in a URL: after the user's name (up to the last @, as it may hold one), or as a parameter.
URL_PASSWORD = re.compile(r"://[^/:]*:((?:(?!://).)*)@|\b(?:ssl)?password=([^&\s]*)", re.IGNORECASE | re.DOTALL)


def url_secrets(url: str) -> list[str]:
    """List the passwords in a URL, both as typed and decoded.

    >>> url_secrets("ftp://ann:" + "a%20b" + "@host/in")
    ['a%20b', 'a b']
    """
    typed = [first or second for first, second in URL_PASSWORD.findall(url)]
    return list(dict.fromkeys(form for each in typed if each for form in (each, unquote(each))))


def redact_url(url: str) -> str:
    """Show a URL without its password.

    >>> redact_url("postgresql://ann:password@host:5432/sales")
    'postgresql://ann:***@host:5432/sales'
    """

    def hide(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        return f"{url[found.start() : start]}***{url[end : found.end()]}"

    return URL_PASSWORD.sub(hide, url)


def mask(text: str, secrets: Iterable[str]) -> str:
    """Replace each of the secrets in a text by stars.

    >>> mask("login ann/tiger failed", ["tiger"])
    'login ann/*** failed'
    """
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
