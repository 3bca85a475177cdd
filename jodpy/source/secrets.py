"""Finds literals that look like credentials, in Python, SQL, YAML, URLs and other text.

A value is taken for a secret when its own shape says so (a private key, a vendor's token, the
password in a URL or a command), or when it is given to a name such as `password`. Text is matched,
never parsed, so that comments, fragments and SQL inside strings are covered too.
"""

import re
from bisect import bisect
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MASK = "********"
_CODE_FILES = (".py", ".pyi", ".js", ".mjs", ".ts", ".css")  # as in Python, a value stands in quotes


class Secret(NamedTuple):
    """Where a credential stands. `text[start:end]` is the value, without its quotes."""

    start: int
    end: int
    line: int
    label: str  # says what it is, and never holds the value


class _Shape(NamedTuple):
    label: str
    hints: str  # one of these words is in any text that matches, in some case; they spare most texts the search
    pattern: str
    core: str = ""  # where the hints are too common: a part of the pattern, in lower case, that is quick to find


# What parts two arguments of a command, written as one string or as a list; and the argument after it.
_NEXT = r"""(?:["']\s*,\s*["']|[ \t]+\\?["']?)"""
_ARGUMENT = r"""(?P<value>(?<=["'])[^"'\n]{1,200}(?=["'])|[^\s"'`)-][^\s"'`]{0,200})"""


def _command(programs: str, flag: str) -> _Shape:
    """The argument of a flag that takes a password in these programs, and something else in others."""
    names = "|".join(programs.split())
    return _Shape("a password in a command", programs, rf"\b(?:{names})(?s:.){{0,600}}?(?<![\w-]){flag}{_ARGUMENT}")


def _sql(keyword: str, hint: str) -> _Shape:
    opening = r"\s+\\?'"
    return _Shape("a password in SQL", hint, rf"\b(?i:{keyword}){opening}(?P<value>[^'\s\\]+)\\?'", keyword + opening)


_SHAPES = [
    _Shape("a private key", "-----end", r"PRIVATE KEY(?: BLOCK)?-----(?P<value>(?:[^-]|-(?!----)){32,20000})-----END"),
    _Shape("an AWS access key", "akia asia", r"\b(?P<value>A[KS]IA[0-9A-Z]{16})\b"),
    _Shape(
        "a GitHub token",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
        r"\b(?P<value>gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    ),
    _Shape("a GitLab token", "glpat-", r"\b(?P<value>glpat-[\w-]{20,})"),
    _Shape("a Slack token", "xox", r"\b(?P<value>xox[abeprs]-[A-Za-z0-9-]{10,})"),
    _Shape("a Slack webhook", "slack", r"hooks\.slack\.com/services/(?P<value>T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]+)"),
    _Shape("a Google API key", "aiza", r"\b(?P<value>AIza[\w-]{35})"),
    _Shape(
        "an API key",
        "k_live_ sk- dapi",
        r"(?<![\w-])(?P<value>[sr]k_live_\w{16,}|sk-(?=[\w-]{0,80}\d)[\w-]{32,}|dapi[0-9a-f]{32})",
    ),
    _Shape("a JSON web token", "eyj", r"(?<![\w-])(?P<value>eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"),
    _Shape(
        "an authorization header",
        "bearer basic",
        r"\b(?:Bearer|Basic) (?P<value>(?=[A-Za-z]{0,80}[\d=])[\w.~+/-]{16,}=*)",
    ),
    _Shape("a password in a URL", "@", r"://[^\s:/'\"]{0,200}:(?P<value>[^\s/'\"]{1,200})@[\w\[{$%]"),
    _Shape(
        "a signature in a URL",
        "://",
        r"[?&](?i:sig|(?:x-\w+-)?signature|key|token|code)=(?P<value>[\w%.~+/=-]{8,})",
    ),
    _Shape(
        "the password of a login",
        "auth cred login",
        r"""(?:(?i:(?<![a-z])(?:auth|creds|credentials|login))["']?\s*[=:]\s*|\.login|(?:Basic|Digest)Auth)"""
        r"""\(\s*[^,()\n]{1,200},\s*["'](?P<value>[^\s"']{1,200})["']\s*[,)]""",
    ),
    _sql(r"identified\s+by", "identified"),
    _sql("password", "password"),
    _sql("secret(?:_access_key)?", "secret"),
    _Shape(
        "a password in XML",
        "password> passwd> pwd> secret>",
        r"<(?i:\w*password|passwd|pwd|\w*secret)>\s*(?P<value>[^<\n]{1,200}?)\s*</",
    ),
    _Shape("a password in .netrc", "login", r"login\s+\S+\s+password\s+(?P<value>\S+)"),
    _Shape("a password in .pgpass", ":", r"(?m):(?:\d{4,5}|\*):[\w*-]+:[A-Za-z*][\w.@*-]*:(?P<value>[^\s:]+)\r?$"),
    _Shape(
        "a password in an Oracle login",  # user/password@host, and not owner/action@v4
        "@",
        r"""(?:^|[\s"'=`])[A-Za-z][\w$]{0,60}+/(?P<value>[^\s/@'"]{3,100})@"""
        r"(?!v?\d+(?:\.\d+){0,2}(?![\w.])|(?:main|master|latest|sha256|[0-9a-f]{7,40})\b)[A-Za-z0-9/(]",
        core=r"/[^\s/@]{1,100}@",
    ),
    _Shape(
        "a password in a command",
        "-password -passwd -passphrase -token -secret -api-key",
        r"--(?:[a-z]+-)*(?:password|passwd|passphrase|token|secret|api-key)"
        rf"""(?:[ \t]+(?![a-z]+\b[ .,:]|[A-Z_]+\b)\\?["']?|["']\s*,\s*["']){_ARGUMENT}""",
    ),
    _command("bcp freebcp sqlcmd isql osql tsql mssql-cli", f"-P{_NEXT}?"),
    _command("mysql mariadb", r"""-p(?:(?<=\s-p)\\?["'])?"""),
    _command("sshpass mongo beeline cqlsh login", f"-p{_NEXT}"),
    _command("redis-cli", f"-a{_NEXT}"),
    _command("curl lftp", rf"""(?:-u|--user){_NEXT}[^\s:,"']+[:,]"""),
    _command("sqlplus sqlldr expdp impdp", r"(?<![/.])\w+/(?![\w.]*/)"),
]
# Parts of credentials' names. Plain letters are found ten times as fast as alternatives, so each has its own search.
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")
_NAMED = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|auth|signing|encryption)[_-]?key)"
    r"""[_-]?\d*+(?:["'\]]|[ \t]*+[:=]|[ \t]++(?:is|was))"""
)
# The patterns below are compiled when they are first needed, which for most texts is never.
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,80})"
_QUOTED = r"[bBrRuU]{0,2}(?P<quote>\"\"\"|'''|\"|')(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote)"
_GIVEN = [
    # password = "...", password: str = "...", {"password": "..."}, environ["PASSWORD"] = "...", password == "..."
    (_NAME + r"[\"']?\]?[ \t]*(?::[ \t]*[\w.|\[\] ]{1,40}=|==?|:=?|=>)[ \t]*(?:\(\s*)?" + _QUOTED),
    # getenv("PASSWORD", "..."), .option("password", "..."), getenv("PASSWORD") or "..."
    (r"(?:getenv|get|setdefault|putenv|option|set)\([\"'][\w.]{0,80}?" + _NAME + r"[\"'](?:,|\) or)\s*" + _QUOTED),
]
# Connection strings, query strings and command lines: Server=a;Pwd=...;
_SETTING = _NAME + r"=(?P<value>\{[^{}\n]{1,4000}\}|[^\s;&'\"`\\]{1,4000})"
# In a sentence, only a value that is no ordinary word: "the old password was hunter2".
_MENTIONED = _NAME + r"(?:[ \t]*[:=]|[ \t]+(?:is|was):?)[ \t]+(?P<value>(?=[^\s'\"`]{0,200}\d)[^\s'\"`]{6,200})"
# A whole line of an INI, .env, properties or YAML file, whose value may hold blanks and commas.
_LINE = (
    r"(?m)^[ \t#;-]{0,80}(?:export |[\w.]{1,80}\.)?" + _NAME + r"[ \t]*(?:=|:(?![ \t]*[#|>&*!]))[ \t]*"
    r"(?P<value>[^\s'\"].{0,4000}?)(?:[ \t]+#.*|[ \t\r]*)$"
)
# A value of one word in YAML, INI or .env, which may itself stand in a string.
_PLAIN = (
    r"(?m)(?:^|[{,])[ \t-]{0,80}"
    + _NAME
    + r"[ \t]*(?::[ \t]|=)[ \t]*(?P<value>[^\s'\"#|>&*!][^\s,]{0,4000})[ \t]*(?:[,}]|\s#|\r?$)"
)
_PROSE = r"#.*|(\"\"\"|''')(?:\\.|[^\\])*?\1|([\"'])(?:\\.|[^\\\n])*?\2"
_CODE = r"[A-Za-z_][\w.]*(?:[(\[](?:$|['\"]|.*[)\]]\W*$)|[),]\W*$)"  # an example in a comment or a document
_STRONG = (
    r"(?:password|passwd|passphrase|(?<![a-z])pwd|(?:db|ftp|smtp|user|admin|sql|mail|pg)_?pass|(?<![a-z])secret"
    r"|(?:api|access|secret|private|account|auth|signing|encryption)_?key"
    r"|(?:api|access|auth|bearer|refresh|session|bot|sas)_?token)_?\d*$"
)
_WEAK = r"(?:^|_)(?:token|pass|credentials?)$"  # also used for parsers' tokens and the like
_NOT_A_VALUE = r"^(?:is|has|use|ask|need|needs|show|hide|no|get|require|requires)_"
_PLACEHOLDER = (
    r"\$\{?[A-Za-z_]\w*\}?$|.*(?:\$\{|\$\(|\{\{)|\{[\w.\[\]()'\"]*(?:![rsa])?\}$|%\(\w+\)s$|%s$|%\w+%$|<.*>$|:\w+$|\W*$|[xX]+$"
    r"|(?i:none|null|true|false|password|passwd|pass|pwd|secret|token|key|credentials?|str|required|optional)$"
    r"|\(\[|(?:[A-Z]+_)+(?:PASSWORD|PASS|PWD|SECRET|TOKEN|KEY)$|.*[:?] $|[A-Za-z]+(?: [a-z]+){4,}"
)


def find_secrets(text: str, python: bool = False) -> list[Secret]:
    """The credentials in a text, in order and without overlaps.

    `password = x` holds one in a file of settings. In `python`, x is a variable.
    """
    found: list[Secret] = []
    line, counted = 1, 0
    for start, end, label in sorted(_candidates(text, python), key=lambda span: (span[0], -span[1])):
        if not found or start >= found[-1].end:
            line, counted = line + text.count("\n", counted, start), start
            found.append(Secret(start, end, line, label))
    return found


def secrets_in_file(name: str, data: bytes) -> list[Secret]:
    """The credentials in a file of any kind. In a binary one only runs of text count, since noise matches by chance."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return find_secrets(data.decode("utf-16", "replace"))
    text = b"\n".join(re.findall(rb"[\t\n\r -~]{24,}", data)) if b"\0" in data else data
    return find_secrets(text.decode(errors="replace"), python=name.endswith(_CODE_FILES))


def masked(text: str, python: bool = False) -> str:
    """The text with each credential starred out. Every line keeps its number, and code still parses."""
    pieces, done = [], 0
    for secret in find_secrets(text, python):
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
                pending += [(str(key), item) for key, item in value.items()]
            elif isinstance(value, list | tuple | set | frozenset):
                pending += [(name, item) for item in value]
    return False


def _candidates(text: str, python: bool) -> Iterator[tuple[int, int, str]]:
    lowered = text.encode("ascii", "replace").decode().lower()  # of the same length
    vocabulary = " ".join(set(lowered.split()))  # far shorter than the text
    shapes = (shape for shape in _SHAPES if any(hint in vocabulary for hint in shape.hints.split()))
    shapes = (shape for shape in shapes if re.search(shape.core, lowered))
    shaped = [(shape.label, match) for shape in shapes for match in re.finditer(shape.pattern, text)]
    shaped = [
        (label, match)
        for label, match in shaped
        if "\n" in match["value"] or not re.match(_PLACEHOLDER, match["value"])
    ]
    lines = list(_hinted_lines(lowered))
    named = [match for pattern in _GIVEN for line in lines for match in _overlapping(pattern, text, *line)]
    patterns = (_SETTING, _MENTIONED, _PLAIN) if python else (_SETTING, _MENTIONED, _PLAIN, _LINE)
    unquoted = (match for pattern in patterns for line in lines for match in _overlapping(pattern, text, *line))
    named += (match for match in unquoted if not re.match(_CODE, match["value"]))
    credentials = (match for match in named if _is_credential(match["name"], match["value"]))
    found = shaped + [(f"the value of {match['name']}", match) for match in credentials]
    # In code, only strings and comments can hold a value.
    prose = [prose.span() for prose in re.finditer(_PROSE, text)] if python and found else [(0, len(text))]
    for label, match in found:
        start, end = match.span("value")
        if (before := bisect(prose, (start, len(text)))) and start < prose[before - 1][1]:
            yield start, end, label


def _hinted_lines(lowered: str) -> Iterator[tuple[int, int]]:
    """The lines that may name a credential, each with the next, where its value may stand."""
    done, named = 0, re.compile(_NAMED)
    for place in sorted(found.start() for hint in _NAME_HINTS for found in re.finditer(hint, lowered)):
        if place >= done:
            start, done = lowered.rfind("\n", 0, place) + 1, lowered.find("\n", place) + 1 or len(lowered)
            if named.search(lowered, start, done):
                yield start, lowered.find("\n", done) + 1 or len(lowered)


def _overlapping(pattern: str, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Matches, including those inside the value of another: dsn = "password='x'"."""
    while match := re.compile(pattern).search(text, start, end):
        yield match
        start = match.end("name")


def _is_credential(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if re.search(_STRONG, name):
        if name.endswith("key") and (value.startswith(("~/", ".")) or len(value) < 3):  # a file, selector or keystroke
            return False
        is_a_name = f"_{value.lower()}".endswith(f"_{name}")  # as in `password = choose_a_password`
        return not (re.match(_NOT_A_VALUE, name) or re.match(_PLACEHOLDER, value) or is_a_name)
    random = len(value) >= 8 and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=!@#-]+", value)
    return bool(random and re.search(_WEAK, name))
