"""Reads a job: its includes, its setting lines and its steps."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from utils.errors import UserError
from utils.files import read_text

from sqlsteps.calls import Call, comma_items, parse_call
from sqlsteps.limits import MOST_JOB_CHARACTERS, MOST_JOB_INCLUDES, MOST_JOB_LINES, MOST_JOB_NESTING, Budget

# What may follow `-- target=`.
STEP_KINDS = "variables list_variables temp cache broadcast template log check func action output hive".split()
# The kinds of step that define a temp view.
VIEW_KINDS = ("temp", "cache", "broadcast")
# A line that starts a step.
HEADER_LINE = re.compile(r"\s*-- target\s*=(.*)", re.IGNORECASE)
# A line that pastes a file.
INCLUDE_LINE = re.compile(r"\s*+--\s*+include\s*+=\s*+(.*\.sql|\S+\.\w++)[\s;]*+", re.IGNORECASE)
# Comments that look like a header, an include or a setting, and how the real one differs.
LOOKALIKE_LINES = {
    rf"\s*---?\s*target\s*=\s*({'|'.join(STEP_KINDS)})\b": "a header, which has exactly one space after --",
    r"\s*---?\s*include\s*=\s*(\S+\s*$|.*\.sql\b)": "an include, which ends with the file's name",
    r"(?!-- )\s*---?\s*(backend:\s*\w+\s*(--|$)|config:\s*[\w.]+\s*=|prepare-sql:)": (
        "a setting, which starts in column 1 and has a space after --"
    ),
}


class MissingJobFile(UserError):
    """An include or a function file is not there."""


class JobLine(NamedTuple):
    """One line of a job, and where it came from."""

    file: str
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}"


class Step(NamedTuple):
    """A header and the lines below it."""

    number: int
    header: JobLine
    kind: str
    name: str
    call: Call | None  # of a `func` step, or of a check by function
    condition: Call | None
    lines: list[JobLine]

    @property
    def body(self) -> str:
        return "\n".join(line.text for line in self.lines).strip()

    @property
    def target(self) -> str:
        return f"{self.kind}.{self.name}" if self.name else self.kind

    def __repr__(self) -> str:
        return f"step {self.number} ({self.target})"


class SqlJob(NamedTuple):
    """A parsed job."""

    folder: Path
    steps: list[Step]
    backend: str  # as its setting line has it, or empty
    prepare: list[JobLine]
    config: dict[str, str]
    warnings: list[str]
    included: dict[str, str]  # the text of each included file

    def listed(self, key: str) -> list[str]:
        """Give the items of a setting such as `easy_sql.func_file_path`."""
        return comma_items(self.config.get(f"easy_sql.{key}"))

    @property
    def python_files(self) -> list[str]:
        return list(dict.fromkeys([*self.listed("func_file_path"), *self.listed("udf_file_path")]))

    @property
    def engine_config(self) -> dict[str, str]:
        return {key: value for key, value in self.config.items() if not key.startswith("easy_sql.")}


def find_job_file(name: str | Path, *folders: Path) -> Path:
    """Find a file in the working directory, or else in one of some folders."""
    for path in (Path(name), *(folder / name for folder in folders)):
        if os.path.isfile(path):
            return path
    raise MissingJobFile(f"there is no file {name}", "It is looked for in the working directory, then beside the job.")


def is_step_job(text: str) -> bool:
    """Tell a job of steps from plain SQL.

    >>> is_step_job("-- target=log.a\\nselect 1"), is_step_job("select 1 -- target=none")
    (True, False)
    """
    return any(HEADER_LINE.match(line.text) or INCLUDE_LINE.fullmatch(line.text) for line in job_lines("", text))


def read_job(path: Path | str, includes: Mapping[str, str] | None = None) -> SqlJob:
    """Read and parse a job's file."""
    return parse_job(read_text(path), str(path), Path(path).parent, includes)


def parse_job(
    text: str, name: str = "<job>", folder: Path = Path(), includes: Mapping[str, str] | None = None
) -> SqlJob:
    """Parse a job. `includes` gives texts to use in place of files.

    >>> parse_job("-- target=temp.one\\nselect 1\\n-- target=log.it, if=bool(1)\\nselect * from one").steps
    [step 1 (temp.one), step 2 (log.it)]
    """
    includer = Includer(includes or {})
    lines = includer.counted_lines(name, text, name)
    config = dict(map(config_item, setting_lines(lines, "config")))
    includer.once = config.get("easy_sql.skip_duplicate_include", "").lower() == "true"
    steps = parse_steps(list(includer.pasted(lines, folder / Path(name).name, ())))
    included = (line for name, text in includer.included.items() for line in job_lines(name, text))
    warnings = [
        f"{line.place}: only the main file's prepare-sql is run" for line in setting_lines(included, "prepare-sql")
    ]
    if not steps:
        raise UserError("the job has no step", "Start each step with a line such as `-- target=temp.orders`.", name)
    backend = next((line.text.partition(" ")[0] for line in setting_lines(lines, "backend")), "")
    return SqlJob(folder, steps, backend, setting_lines(lines, "prepare-sql"), config, warnings, includer.included)


def job_lines(file: str, text: str) -> list[JobLine]:
    """Number the lines of a file's text."""
    lines = re.split(r"\r\n?|\n", text)
    # Files that were joined have their byte-order marks at the starts of lines.
    return [JobLine(file, number, line.removeprefix("\ufeff")) for number, line in enumerate(lines, 1)]


def setting_lines(lines: Iterable[JobLine], key: str) -> list[JobLine]:
    """Find the lines `-- KEY: VALUE`, and keep only their values."""
    pattern = re.compile(rf"-- \s*{key}:(.*)")
    return [line._replace(text=found[1].strip()) for line in lines if (found := pattern.match(line.text))]


def config_item(line: JobLine) -> tuple[str, str]:
    """Split the value of a `-- config:` line."""
    key, equals, value = line.text.partition("=")
    if not equals:
        raise UserError("this setting has no `=`", "Write `-- config: KEY=VALUE`.", line.place)
    return key.strip(), value.strip()


class Includer:
    """Pastes included files in place of the lines that name them."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = {os.path.normpath(name): text for name, text in given.items()}
        self.once = False  # whether a file that has been pasted is left out
        self.included: dict[str, str] = {}
        self.seen: set[Path] = set()
        self.characters = Budget(MOST_JOB_CHARACTERS, "characters in the job and its includes")
        self.lines = Budget(MOST_JOB_LINES, "lines in the job and its includes")
        self.includes = Budget(MOST_JOB_INCLUDES, "includes in the job")

    def counted_lines(self, name: str, text: str, place: str) -> list[JobLine]:
        self.characters.spend(len(text), place)
        self.lines.spend(max(text.count("\n"), text.count("\r")), place)
        if "\0" in text:  # PostgreSQL would run a statement only as far as that
            line = text.count("\n", 0, text.index("\0")) + 1
            raise UserError("this is not text: it has a NUL character", "Save the file as UTF-8.", f"{name}:{line}")
        return job_lines(name, text)

    def pasted(self, lines: list[JobLine], path: Path, above: tuple[Path, ...]) -> Iterator[JobLine]:
        """Give a file's lines with its includes pasted. `above` are the files that led to this one."""
        above = (*above, path.resolve())
        for line in lines:
            if found := INCLUDE_LINE.fullmatch(line.text):
                yield from self._file_lines(found[1], line, path, above)
            else:
                yield line

    def _file_lines(self, written: str, line: JobLine, including: Path, above: tuple[Path, ...]) -> Iterator[JobLine]:
        self.includes.spend(1, line.place)
        name, file = self._find(written, line, including)
        real = file.resolve()
        if self.once and real in self.seen:
            return
        if real in above:
            cycle = " -> ".join(path.name for path in (*above[above.index(real) :], file))
            raise UserError(f"the includes form a cycle: {cycle}", place=line.place)
        if len(above) > MOST_JOB_NESTING:
            raise UserError(f"the includes nest more than {MOST_JOB_NESTING} deep", place=line.place)
        text = self.included[name] = self.given[name] if name in self.given else read_text(file)
        self.seen.add(real)
        yield from self.pasted(self.counted_lines(name, text, line.place), file, above)

    def _find(self, written: str, line: JobLine, including: Path) -> tuple[str, Path]:
        """Give an include's name and file. A text that was given comes before any file on disk."""
        beside = os.path.join(os.path.dirname(line.file), written)
        places = [(os.path.normpath(written), Path(written)), (os.path.normpath(beside), including.parent / written)]
        for name, _ in places:
            if name in self.given:
                return name, Path(name)
        for name, file in places:
            if os.path.isfile(file):
                return name, file
        remedy = "A path is tried in the working directory, then beside the file that includes it."
        raise MissingJobFile(f"there is no file {written} to include", remedy, line.place)


def parse_steps(lines: list[JobLine]) -> list[Step]:
    """Group lines into steps. Refuse text that looks meant to run, and would not."""
    steps: list[Step] = []
    preamble: list[JobLine] = []
    for line in lines:
        if found := HEADER_LINE.match(line.text):
            try:
                steps.append(parse_header(found[1].rstrip(), len(steps) + 1, line))
            except UserError as error:
                raise UserError(error.cause, error.remedy, line.place) from None
        else:
            refuse_lookalike(line)
            (steps[-1].lines if steps else preamble).append(line)
    if steps:
        refuse_stray_sql(preamble)
    return steps


def refuse_stray_sql(preamble: list[JobLine]) -> None:
    """Fail if there is more than comments before the first header, or if that header is inside a comment."""
    text = "\n".join(line.text for line in preamble)
    bare = re.sub(r"--[^\n]*|/\*.*?\*/", lambda found: "\n" * found[0].count("\n"), text, flags=re.DOTALL)
    if stray := re.search(r"(?m)^ */\*", bare) or re.search(r"\S", bare):
        place = preamble[bare.count("\n", 0, stray.start())].place
        if stray[0].endswith("/*"):
            remedy = "To turn a step off, add `, if=bool(false)` to its header."
            raise UserError("this comment is still open at the first step, which would run all the same", remedy, place)
        remedy = "Put `-- target=action` above it, or make it a comment."
        raise UserError("this SQL is before the first step, so it would not run", remedy, place)


def refuse_lookalike(line: JobLine) -> None:
    """Fail on a comment that was most likely meant to do something."""
    for pattern, real in LOOKALIKE_LINES.items() if "--" in line.text else ():
        if re.match(pattern, line.text, re.IGNORECASE):
            remedy = "Correct it. If it is meant as a comment, start it with `-- --`."
            raise UserError(f"this is nearly {real}", remedy, line.place)


def parse_header(text: str, number: int, line: JobLine) -> Step:
    """Read what follows `-- target=`."""
    target, *conditions = re.split(r",\s*if\s*=", text, maxsplit=1)
    kind, _, name = target.rstrip().partition(".")
    if kind not in STEP_KINDS:
        close = get_close_matches(kind.strip().lower(), STEP_KINDS, 1)
        hint = f"Did you mean `-- target={close[0]}`? " if close else ""
        raise UserError(f"unknown step kind `{kind}`", f"{hint}The kinds are {', '.join(STEP_KINDS)}.")
    if re.search(r"\bif\s*=|,\s*if\b[\s:]*\w+\(", name, re.IGNORECASE):
        raise UserError("the condition cannot be read", "Write `-- target=KIND.NAME, if=f(a, b)`.")
    if not name and kind not in ("variables", "list_variables", "log", "check", "action"):
        raise UserError(f"a {kind} step needs a name", f"Write `-- target={kind}.NAME`.")
    if kind in (*VIEW_KINDS, "template") and not re.fullmatch(r"\w+", name.strip()):
        remedy = "Use letters, digits and _, with nothing after them but a condition. A ${variable} is not read here."
        raise UserError(f"`{name}` cannot name a {kind} step", remedy)
    call = parse_call(name) if kind == "func" or (kind == "check" and re.match(r"\w+\(", name)) else None
    condition = parse_call(conditions[0]) if conditions else None
    return Step(number, line, "output" if kind == "hive" else kind, name.strip(), call, condition, [])
