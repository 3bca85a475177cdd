"""Reads a job: its includes, its setting lines and its steps."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from utils.errors import UserError, file_errors

from sqlsteps.calls import Call, comma_list, parse_call

# What may follow `-- target=`.
STEP_KINDS = "variables list_variables temp cache broadcast template log check func action output hive".split()
# How deep includes and templates may nest.
MOST_NESTING = 50
# How many characters includes may add to a job, and templates to a step.
MOST_PASTED = 10_000_000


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
        return comma_list(self.config.get(f"easy_sql.{key}"))

    @property
    def engine_config(self) -> dict[str, str]:
        return {key: value for key, value in self.config.items() if not key.startswith("easy_sql.")}


def read_job_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte-order mark."""
    try:
        with file_errors(path):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError("this is not UTF-8 text", "Save the file as UTF-8.", f"{path}:{line}") from None


def read_job(path: Path | str, includes: Mapping[str, str] | None = None) -> SqlJob:
    """Read and parse a job's file."""
    return parse_job(read_job_text(Path(path)), str(path), Path(path).parent, includes)


def parse_job(
    text: str, name: str = "<job>", folder: Path = Path(), includes: Mapping[str, str] | None = None
) -> SqlJob:
    """Parse a job. `includes` gives texts to use in place of files.

    >>> parse_job("-- target=temp.one\\nselect 1\\n-- target=log.it, if=bool(1)\\nselect * from one").steps
    [step 1 (temp.one), step 2 (log.it)]
    """
    lines = job_lines(name, text)
    config = dict(map(config_item, setting_lines(lines, "config")))
    once = config.get("easy_sql.skip_duplicate_include", "").lower() == "true"
    includer = Includer(includes or {}, once)
    steps, warnings = parse_steps(list(includer.pasted(lines, folder / Path(name).name, ())))
    if not steps:
        raise UserError("the job has no step", "Start each step with a line such as `-- target=temp.orders`.", name)
    backend = next((line.text for line in setting_lines(lines, "backend")), "")
    return SqlJob(folder, steps, backend, setting_lines(lines, "prepare-sql"), config, warnings, includer.included)


def job_lines(file: str, text: str) -> list[JobLine]:
    """Number the lines of a file's text."""
    lines = re.split(r"\r\n?|\n", text)
    # Files that were joined have their byte-order marks at the starts of lines.
    return [JobLine(file, number, line.removeprefix("\ufeff")) for number, line in enumerate(lines, 1)]


def setting_lines(lines: list[JobLine], key: str) -> list[JobLine]:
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

    def __init__(self, given: Mapping[str, str], once: bool) -> None:
        self.given = {os.path.normpath(name): text for name, text in given.items()}
        self.once = once
        self.included: dict[str, str] = {}
        self.seen: set[Path] = set()
        self.size = 0

    def pasted(self, lines: list[JobLine], path: Path, above: tuple[Path, ...]) -> Iterator[JobLine]:
        above = (*above, path.resolve())
        for line in lines:
            found = re.fullmatch(r"--\s*include\s*=\s*(.*\.sql|\S+\.\w+)[\s;]*", line.text.strip(), re.IGNORECASE)
            if not found:
                yield line
                continue
            name, file, text = self._find(found[1], line, path)
            if self.once and file.resolve() in self.seen:
                continue
            if file.resolve() in above:
                cycle = " -> ".join(each.name for each in (*above[above.index(file.resolve()) :], file))
                raise UserError(f"the includes form a cycle: {cycle}", place=line.place)
            self.size += max(len(text), 1000)  # so that many small files meet the limit too
            if len(above) > MOST_NESTING or self.size > MOST_PASTED:
                limits = f"{MOST_NESTING} levels or {MOST_PASTED:,} characters"
                raise UserError(f"the includes go past {limits}", place=line.place)
            self.included[name] = text
            self.seen.add(file.resolve())
            yield from self.pasted(job_lines(name, text), file, above)

    def _find(self, written: str, line: JobLine, including: Path) -> tuple[str, Path, str]:
        beside = os.path.join(os.path.dirname(line.file), written)
        places = [(os.path.normpath(written), Path(written)), (os.path.normpath(beside), including.parent / written)]
        for name, _ in places:
            if name in self.given:
                return name, Path(name), self.given[name]
        for name, file in places:
            if os.path.isfile(file):
                return name, file, read_job_text(file)
        remedy = "A path is tried in the working directory, then beside the file that includes it."
        raise UserError(f"there is no file {written} to include", remedy, line.place)


def parse_steps(lines: list[JobLine]) -> tuple[list[Step], list[str]]:
    """Group lines into steps. Also give warnings about text that looks meant to run, and will not."""
    steps: list[Step] = []
    preamble: list[JobLine] = []
    warnings = []
    for line in lines:
        if found := re.match(r"\s*-- target\s*=(.*)", line.text, re.IGNORECASE):
            try:
                steps.append(parse_header(found[1].rstrip(), len(steps) + 1, line))
            except UserError as error:
                raise UserError(error.cause, error.remedy, line.place) from None
            continue
        if re.match(r"\s*--+\s*target\s*=", line.text, re.IGNORECASE):
            warnings.append(f"{line.place}: this is a comment, not a header, which has exactly one space after --")
        (steps[-1].lines if steps else preamble).append(line)
    text = "\n".join(line.text for line in preamble)
    bare = re.sub(r"--[^\n]*|/\*.*?(\*/|\Z)", lambda found: "\n" * found[0].count("\n"), text, flags=re.DOTALL)
    if stray := re.search(r"\S", bare):
        place = preamble[bare.count("\n", 0, stray.start())].place
        warnings.insert(0, f"{place}: SQL before the first `-- target=` line is not run")
    return steps, warnings


def parse_header(text: str, number: int, line: JobLine) -> Step:
    """Read what follows `-- target=`."""
    target, *conditions = re.split(r",\s*if\s*=", text, maxsplit=1)
    kind, _, name = target.rstrip().partition(".")
    if kind not in STEP_KINDS:
        close = get_close_matches(kind.strip().lower(), STEP_KINDS, 1)
        hint = f"Did you mean `-- target={close[0]}`? " if close else ""
        raise UserError(f"unknown step kind `{kind}`", f"{hint}The kinds are {', '.join(STEP_KINDS)}.")
    if re.search(r"\bif\s*=", name, re.IGNORECASE):
        raise UserError("the condition cannot be read", "Write `-- target=KIND.NAME, if=f(a, b)`.")
    if not name and kind not in ("variables", "list_variables", "log", "check", "action"):
        raise UserError(f"a {kind} step needs a name", f"Write `-- target={kind}.NAME`.")
    call = parse_call(name) if kind == "func" or (kind == "check" and re.match(r"\w+\(", name)) else None
    condition = parse_call(conditions[0]) if conditions else None
    return Step(number, line, "output" if kind == "hive" else kind, name.strip(), call, condition, [])
