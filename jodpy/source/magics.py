"""Turns a cell that IPython runs into Python with the same number of lines."""

import ast
import getopt
import re
import warnings

# The name that stands in for a magic or shell command. Nothing defines it, so a build that
# needs such a line is refused, and is not quietly left without it.
MAGIC = "__ipython__"
# For what changes the session itself, and so any later cell, even when only a word is taken from the notebook.
KEEP = "  # jod: keep"

NEWLINE = re.compile(r"\r\n?|\n")
_NO_PERCENT = "pip|conda|mamba|uv|cd|ls|ll|cat|cp|mv|rm|mkdir|run|env|time|timeit|matplotlib|load_ext|config|history"
LINE_MAGIC = re.compile(
    r"(?P<indent>\s*)(?P<target>[^\s%!?#][^#]*?(?<![=!<>])=\s*(?=[%!]))??"
    rf"(?P<magic>[%!?].*|[,;/]\w.*|[\w.*%\[\]]+\?\??\s*|(?:{_NO_PERCENT})\s.*)"
)
_PROMPT = re.compile(r"^(?:In \[\d*\]: |\s*\.{3,}: ?|\s*>>>(?: |$)|\s*\.\.\.(?: |$))")
_FIRST_PROMPT = re.compile(r"\s*(In \[\d*\]: |>>> )")

# These only show something, or set up the session or its environment.
_WATCHES = re.compile(
    r"%(matplotlib|(re|un)?load_ext|autoreload|aimport|config|who\w*|hist(ory)?|xmode|pdb|precision|jod|watermark"
    r"|tb|pinfo2?|pdoc|pdef|psource|pfile|psearch|pycat|pwd|l[sl]|lsmagic|magic|quickref|autosave|colors|pprint|gui"
    r"|tensorboard|log(start|stop|on|off|state))\b|%(debug|env(\s+\w+)?)\s*$|%store\s+(?!-r)"
    r"|[%!]\s*(pip3?|conda|(micro)?mamba|uv|(python3?|\{sys\.executable\})\s+-m\s+pip)\s|\?|[\w.*%\[\]]+\?"
)
_CHANGES_SESSION = re.compile(r"%(run|cd|pushd|popd|env|set_env|dotenv|store|reset\w*|xdel|load(py)?|pylab)\b")
_SETS_VARIABLE = re.compile(r"%(?:set_)?env\s+(?P<name>\w+)(?:\s*=\s*|\s+(?!.*=))(?P<value>[^${]*?)\s*")
# These run their code and measure it.
_MEASURES = "time|timeit|prun|lprun|mprun|memit|debug|snakeviz|pyinstrument"
_OPTIONS = r"(?:\s+(?:-[nrplsfmuTD]\s*\S+|-[a-z]+\b|--[\w-]+))*"
MEASURED_LINE = re.compile(rf"(?P<lead>%?(?:{_MEASURES}){_OPTIONS}\s+)(?P<code>.+)")
PYTHON_CELL = re.compile(rf"%%({_MEASURES}|capture|jod)\b")
_SHOWN_CELL = re.compile(r"%%(html|markdown|latex|javascript|js|svg)\b", re.IGNORECASE)


def as_python(cell: str) -> str:
    lines = NEWLINE.split(plain(cell))
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    opening, body = lines[first], lines[first + 1 :]
    if not opening.startswith("%%"):
        return "\n".join(_python_lines(lines))
    magic, *arguments = opening.split()
    options, set_up = _timeit_arguments(arguments) if magic == "%%timeit" else (set(), [])
    if is_python := bool(PYTHON_CELL.match(opening)):
        python = "\n".join([*lines[:first], f"# {opening}", as_python("\n".join(body))][: len(lines)])
        if magic != "%%timeit" or not (set_up or "-v" in options or _binds_names(python)):
            return python
    call = f"{MAGIC}({opening!r})"
    # With `-n` it runs as often as it is told, so later cells may rely on what it changes. `-v` assigns its result.
    if options & {"-n", "-v"} or any(map(_assigns_output, arguments)):
        call += KEEP
    elif is_python or _SHOWN_CELL.match(opening):
        call = f"# {call}"
    return "\n".join([*lines[:first], call, *(f"# {line}" for line in body)])


def _timeit_arguments(arguments: list[str]) -> tuple[set[str], list[str]]:
    """The options, and the words of the set-up statement, as IPython reads them."""
    try:
        options, set_up = getopt.getopt(arguments, "n:r:tcp:qov:")
    except getopt.GetoptError:
        return set(), arguments
    return {option for option, _ in options}, set_up


def _assigns_output(argument: str) -> bool:
    """As `--out NAME` does for `%%bash`. IPython also takes an option's first letters."""
    given = argument.partition("=")[0]
    return len(given) > len("--") and any(option.startswith(given) for option in ("--out", "--err", "--proc"))


def plain(cell: str) -> str:
    """The cell without the prompts or the indent that it was pasted with."""
    if _FIRST_PROMPT.match(cell):
        cell = "\n".join(_PROMPT.sub("", line) for line in NEWLINE.split(cell))
    if indent := re.match(r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*([ \t]+)[^\s#]", cell):
        return re.sub(f"(?m)^{indent[1]}", "", cell)
    return cell


def _python_lines(lines: list[str]) -> list[str]:
    # Only the parser can tell a magic from a line of a long string or a `%` operator.
    changed: set[int] = set()
    while (number := _bad_line(lines)) is not None and number not in changed:
        if not (found := LINE_MAGIC.fullmatch(lines[number])):
            break
        changed.add(number)
        magic, last = found["magic"], number
        while magic.endswith("\\") and last + 1 < len(lines):
            last += 1
            magic, lines[last] = f"{magic[:-1]} {lines[last]}", f"# {lines[last]}"
        lines[number] = found["indent"] + _python_for(found["target"] or "", magic, bool(found["indent"]))
    return lines


def _python_for(target: str, typed: str, in_block: bool) -> str:
    magic = f"%{typed}" if typed[0].isalpha() and not typed.rstrip().endswith("?") else typed
    nothing = "pass  # " if in_block else "# "
    if measured := MEASURED_LINE.fullmatch(magic):
        code, is_repeated = measured["code"], magic.startswith("%timeit")
        if is_repeated and not target and _binds_names(code):  # which it would not do for later cells
            return f"{nothing}{MAGIC}({typed!r})"
        if code[0] in "%!":
            return _python_for(target, code, in_block)
        # Only `%time` gives the code's value. Code that does not parse was cut at a misread option.
        if re.match(r"%time\s", magic) or (not target and _bad_line([code]) is None):
            return target + code
    if imported := re.fullmatch(r"%aimport\s+(\w[\w., ]*)", magic):
        return f"import {imported[1]}"
    if not target and _WATCHES.match(magic):
        return nothing + typed
    if not target and (variable := _SETS_VARIABLE.fullmatch(magic)):
        return f"import os as _os; _os.environ[{variable['name']!r}] = {variable['value']!r}{KEEP}"
    return f"{target}{MAGIC}({typed!r}){KEEP if _CHANGES_SESSION.match(magic) else ''}"


def _binds_names(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return not all(isinstance(node, ast.Expr) for node in ast.parse(code).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True


def _bad_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    except (ValueError, RecursionError, MemoryError):
        pass  # reported when the whole text is parsed
    return None
