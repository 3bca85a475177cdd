"""Finds literals that look like credentials, in Python, SQL, YAML, URLs and other text.

A value is taken for a secret when its own shape says so (a private key, a vendor's token, the
password in a URL), or when it is given to a name such as `password`. Text is matched, never
parsed, so that comments, fragments and SQL inside strings are covered too.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MASK = "********"


class Secret(NamedTuple):
    """Where a credential stands. `text[start:end]` is the value, without its quotes."""

    start: int
    end: int
    line: int
    label: str  # says what it is, and never holds the value


_SHAPES = {
    "a private key": r"PRIVATE KEY(?: BLOCK)?-----(?P<value>(?:[^-]|-(?!----)){32,20000})-----END",
    "an AWS access key": r"\b(?P<value>A[KS]IA[0-9A-Z]{16})\b",
    "a GitHub token": r"\b(?P<value>gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    "a GitLab token": r"\b(?P<value>glpat-[\w-]{20,})",
    "a Slack token": r"\b(?P<value>xox[abeprs]-[A-Za-z0-9-]{10,})",
    "a Slack webhook": r"hooks\.slack\.com/services/(?P<value>T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]+)",
    "a Google API key": r"\b(?P<value>AIza[\w-]{35})",
    "an API key": r"(?<![\w-])(?P<value>[sr]k_live_\w{16,}|sk-(?=[\w-]{0,80}\d)[\w-]{32,}|dapi[0-9a-f]{32})",
    "a JSON web token": r"(?<![\w-])(?P<value>eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    "an authorization header": r"\b(?:Bearer|Basic) (?P<value>(?=[A-Za-z]{0,80}[\d=])[\w.~+/-]{16,}=*)",
    "a password in a URL": r"://[^\s:/'\"]{0,200}:(?P<value>[^\s/'\"]{1,200})@[\w\[{$%]",
    "the password of a login": (
        r"""(?:(?i:(?<![a-z])(?:auth|creds|credentials|login))["']?\s*[=:]\s*|\.login|(?:Basic|Digest)Auth)"""
        r"""\(\s*[^,()\n]{1,200},\s*["'](?P<value>[^\s"']{1,200})["']\s*[,)]"""
    ),
    "a password in SQL": r"\b(?i:identified\s+by|password|secret(?:_access_key)?)\s+\\?'(?P<value>[^'\s\\]+)\\?'",
}
_SHAPE_PATTERNS = [(label, re.compile(pattern)) for label, pattern in _SHAPES.items()]
_HINT = re.compile(r"pass|pwd|secret|token|key|credential", re.IGNORECASE)
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,80})"
_QUOTED = r"[bBrRuU]{0,2}(?P<quote>\"\"\"|'''|\"|')(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote)"
_GIVEN = [
    # password = "...", password: str = "...", {"password": "..."}, environ["PASSWORD"] = "...", password == "..."
    re.compile(_NAME + r"[\"']?\]?[ \t]*(?::[ \t]*[\w.|\[\] ]{1,40}=|==?|:=?|=>)[ \t]*(?:\(\s*)?" + _QUOTED),
    # getenv("PASSWORD", "..."), .option("password", "..."), getenv("PASSWORD") or "..."
    re.compile(
        r"(?:getenv|get|setdefault|putenv|option|set)\([\"'][\w.]{0,80}?" + _NAME + r"[\"'](?:,|\) or)\s*" + _QUOTED
    ),
]
# Connection strings, query strings and command lines: Server=a;Pwd=...;
_SETTING = re.compile(_NAME + r"=(?P<value>[^\s;&'\"`\\]{1,4000})")
# YAML, INI and .env lines.
_PLAIN = re.compile(
    r"(?:^|[{,])[ \t-]{0,80}"
    + _NAME
    + r"[ \t]*(?::[ \t]|=)[ \t]*(?P<value>[^\s'\"#|>&*!][^\s,]{0,4000})[ \t]*(?:[,}]|\s#|\r?$)",
    re.M,
)
_PROSE = re.compile(r"#.*|(\"\"\"|''')(?:\\.|[^\\])*?\1|([\"'])(?:\\.|[^\\\n])*?\2", re.MULTILINE)
_STRONG = re.compile(
    r"(?:password|passwd|passphrase|(?<![a-z])pwd|(?:db|ftp|smtp|user|admin|sql|mail|pg)_?pass|(?<![a-z])secret"
    r"|(?:api|access|secret|private|account|auth|signing|encryption)_?key"
    r"|(?:api|access|auth|bearer|refresh|session|bot|sas)_?token)_?\d*$"
)
_WEAK = re.compile(r"(?:^|_)(?:token|pass|credentials?)$")  # also used for parsers' tokens and the like
_NOT_A_VALUE = re.compile(r"^(?:is|has|use|ask|need|needs|show|hide|no|get|require|requires)_")
_PLACEHOLDER = re.compile(
    r"\$\{?[A-Za-z_]\w*\}?$|.*(?:\$\{|\$\(|\{\{)|\{[^{}]*\}$|%\(\w+\)s$|%s$|%\w+%$|<.*>$|:\w+$|\W*$|[xX]+$"
    r"|(?i:none|null|true|false|password|passwd|pass|pwd|secret|token|key|credentials?|str|required|optional)$"
    r"|(?:[A-Z]+_)+(?:PASSWORD|PASS|PWD|SECRET|TOKEN|KEY)$|.*[:?] $|[A-Za-z]+(?: [a-z]+){4,}"
)


def find_secrets(text: str) -> list[Secret]:
    """The credentials in a text, in order and without overlaps."""
    found: list[Secret] = []
    line, counted = 1, 0
    for start, end, label in sorted(_candidates(text), key=lambda each: (each[0], -each[1])):
        if not found or start >= found[-1].end:
            line, counted = line + text.count("\n", counted, start), start
            found.append(Secret(start, end, line, label))
    return found


def masked(text: str) -> str:
    """The text with each credential starred out. Every line keeps its number, and code still parses."""
    pieces, done = [], 0
    for secret in find_secrets(text):
        value = text[secret.start : secret.end]
        if "\n" in value:  # a key, perhaps written as one quoted string a line
            pieces += [text[done : secret.start], re.sub(r"(?<!\\)[\w+/=]{2,}|(?<=\\n)[\w+/=]+", MASK, value)]
        else:
            pieces += [text[done : secret.start], MASK]
        done = secret.end
    return "".join(pieces) + text[done:]


def looks_secret(name: str, value: object) -> bool:
    """Whether a live value, or one nested in it, looks like a credential."""
    pending, seen = [(name, value)], set()
    while pending:
        name, value = pending.pop()
        if isinstance(value, str | bytes):
            text = value if isinstance(value, str) else value.decode("latin-1")
            if _is_credential(name, text) or find_secrets(text):
                return True
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Mapping):
                pending += [(str(key), each) for key, each in value.items()]
            elif isinstance(value, list | tuple | set | frozenset):
                pending += [(name, each) for each in value]
    return False


def _candidates(text: str) -> Iterator[tuple[int, int, str]]:
    for label, pattern in _SHAPE_PATTERNS:
        for match in pattern.finditer(text):
            if label == "a private key" or not _PLACEHOLDER.match(match["value"]):
                yield *match.span("value"), label
    if _HINT.search(text):
        for match in _named_values(text):
            if _is_credential(match["name"], match["value"]):
                yield *match.span("value"), f"the value of {match['name']}"


def _named_values(text: str) -> Iterator[re.Match[str]]:
    for pattern in _GIVEN:
        yield from _overlapping(pattern, text, 0, len(text))
    unquoted = [match for pattern in (_SETTING, _PLAIN) for match in _overlapping(pattern, text, 0, len(text))]
    unquoted = [match for match in unquoted if _is_credential(match["name"], match["value"])]
    if not unquoted or not _is_python(text):
        yield from (match for match in unquoted if not re.match(r"[\w.]+[(\[]|\w+\)", match["value"]))
        return
    # In code, a name after the `=` is a variable. Only strings and comments can hold an unquoted value.
    for prose in _PROSE.finditer(text):
        for match in _overlapping(_SETTING, text, *prose.span()):
            if not re.search(r"[(\[),]", match["value"]):
                yield match


def _overlapping(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Matches, including those inside the value of another: dsn = "password='x'"."""
    while match := pattern.search(text, start, end):
        yield match
        start = match.end("name")


def _is_python(text: str) -> bool:
    """Whether the text is code. A line of YAML or of a .env file may parse, but alone it is a setting."""
    import textwrap

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(textwrap.dedent(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    signs = ast.Call | ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Subscript
    return " = " in text or any(isinstance(node, signs) for node in ast.walk(tree))


def _is_credential(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if _STRONG.search(name):
        return not (_NOT_A_VALUE.match(name) or _PLACEHOLDER.match(value) or value.lower() == name)
    random = len(value) >= 8 and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=!@#-]+", value)
    return bool(random and _WEAK.search(name))
