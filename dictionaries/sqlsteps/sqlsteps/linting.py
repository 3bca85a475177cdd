"""Checks and tidies the SQL of a job's steps with SQLFluff."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from utils.errors import UserError
from utils.files import read_text, write_atomically
from utils.packages import needs_package
from utils.text import counted

from sqlsteps.engines.opening import default_backend
from sqlsteps.parsing import JobLine, SqlJob, read_job
from sqlsteps.references import REFERENCE_PATTERN

# SQLFluff's name for each backend's SQL.
FLUFF_DIALECTS = {"spark": "sparksql", "maxcompute": "hive"}
# A reference with the name or number that it is part of, or text that could be taken for a stand-in.
NEEDS_STAND_IN = re.compile(rf"(?<![\w.])(?:[\w.]*+{REFERENCE_PATTERN})++[\w.]*+|{REFERENCE_PATTERN}|(?i:jod\d+x)")
# A comment that has a meaning only if it starts its line, so that moving it would change the job.
MEANINGFUL_COMMENT = re.compile(r"--\s*(backend:|config:|prepare-sql:|include\s*=|target\s*=)", re.IGNORECASE)


def lintable_bodies(job: SqlJob, file: str) -> Iterator[list[JobLine]]:
    """Give the lines of each step that is whole SQL, and all in the job's own file."""
    for step in job.steps:
        lines = list(step.lines)
        while lines and re.match(r"\s*(--|$)", lines[-1].text):
            lines.pop()
        in_file = [name for name, _ in groupby(line.file for line in lines)] == [file]
        whole = in_file and lines[-1].number - lines[0].number + 1 == len(lines)
        if whole and step.kind != "template" and not step.call:
            yield lines


def with_stand_ins(sql: str) -> tuple[str, list[str]]:
    """Put a name in place of each reference, so that the text parses. Also give the references.

    >>> with_stand_ins("select ${n}")
    ('select jod0x', ['${n}'])
    """
    references: list[str] = []

    def stand_in(found: re.Match[str]) -> str:
        references.append(found[0])
        return f"jod{len(references) - 1}x"

    return NEEDS_STAND_IN.sub(stand_in, sql), references


def with_references(sql: str, references: list[str]) -> str:
    """Put the references back, whatever has become of their stand-ins' case."""
    return re.sub(r"jod(\d+)x", lambda found: references[int(found[1])], sql, flags=re.IGNORECASE)


def sqllint(job: Path, fix: bool = False, dialect: str = "") -> None:
    """Check the style of a job's SQL. A .sqlfluff file sets the rules.

    Args:
        job: the job's file.
        fix: first mend the layout and the case of keywords, in place.
        dialect: SQLFluff's name for the SQL, if it is not that of the job's backend.
    """
    with needs_package("sqlfluff"):
        import sqlfluff
        from sqlfluff.core import FluffConfig
    parsed = read_job(job)
    backend = parsed.backend or default_backend()
    try:
        settings: Any = {"dialect": dialect or FLUFF_DIALECTS.get(backend, backend), "templater": "raw"}
        config = FluffConfig.from_path(str(job), overrides=settings)
        # Other fixes could reorder or rename columns.
        tidying = FluffConfig.from_path(str(job), overrides=settings | {"rules": "layout,capitalisation.keywords"})
    except (KeyError, ValueError) as error:
        raise UserError(f"SQLFluff cannot be set up: {error}") from None
    if fix:
        tidy_job(job, parsed, lambda sql: sqlfluff.fix(sql, config=tidying))
    count = 0
    for lines in lintable_bodies(read_job(job), str(job)):
        sql, references = with_stand_ins("\n".join(line.text for line in lines) + "\n")
        for fault in sqlfluff.lint(sql, config=config):
            above = with_references("\n".join(["", *sql.split("\n")[: fault["start_line_no"] - 1]]), references)
            description = with_references(str(fault["description"]), references).partition("\n")[0]
            print(f"{job}:{lines[0].number + above.count(chr(10))}: {fault['code']} {description}")
            count += 1
    if count:
        raise UserError(counted(count, "finding"), place=str(job))


def tidy_job(path: Path, job: SqlJob, tidy: Callable[[str], str]) -> None:
    """Rewrite each step's SQL in a job's file, keeping its line endings."""
    texts = read_text(path).split("\n")
    for lines in reversed(list(lintable_bodies(job, str(path)))):
        sql, references = with_stand_ins("\n".join(line.text for line in lines) + "\n")
        if not MEANINGFUL_COMMENT.search(sql):
            tidied = with_references(tidy(sql), references)
            texts[lines[0].number - 1 : lines[-1].number] = tidied.rstrip("\n").split("\n")
    write_atomically(path, ("\r\n" if b"\r\n" in path.read_bytes() else "\n").join(texts))
