"""The `rowjobs` mod, which runs a row plug-in."""

import re
from contextlib import ExitStack
from typing import get_args

from etl.load import OldRows
from etl.plugins import find_plugin
from etl.row_job import Job, run_job
from etl.schemas import read_columns
from etl.sources import Reading
from utils.errors import UserError

from flows.entries import Entry, mod
from flows.held import unpacked


def _check_row_job(entry: Entry) -> None:
    """Refuse a row job that could not run."""
    for name in ("plugin", "source", "target"):
        entry.require(name)
    if entry.fields.get("old_rows") not in (None, *get_args(OldRows)):
        raise UserError(f"`old_rows` must be one of {', '.join(get_args(OldRows))}")


def _count(entry: Entry, name: str, default: int) -> int:
    """A field that is a whole number."""
    if not (text := entry.path(name) or str(default)).isdecimal():
        raise UserError(f"`{name}` must be a whole number, not {text!r}")
    return int(text)


def _with_keys(remedy: str) -> str:
    """A remedy that names the entry's keys, where it named options of `jod run rows`.

    >>> _with_keys("Give `--old-rows append`, --encoding or --no-quoted.")
    'Give `old_rows: append`, `encoding` or `quoted: false`.'
    """
    remedy = remedy.replace("--no-quoted", "`quoted: false`").replace("--quoted", "`quoted: true`")
    remedy = re.sub(r"`--([a-z-]+) ", lambda found: f"`{found[1].replace('-', '_')}: ", remedy)
    return re.sub(r"`?--([a-z][a-z-]+)`?", lambda found: f"`{found[1].replace('-', '_')}`", remedy)


@mod(
    check=_check_row_job,
    fields=[*"plugin source target workers schema max_rejects rejects old_rows var".split(), *Reading._fields],
    switches=["quoted"],
    verbatim=["plugin"],
    refuses="all",
)
def rowjobs_mod(entry: Entry) -> None:
    """Pass the rows of `source` through `plugin` into `target`, and put the counts in `var`."""
    schema = entry.optional_path("schema")
    reading = Reading(
        entry.path("encoding") or None,
        entry.path("delimiter") or None,
        entry.switch("quoted") if entry.has("quoted") else None,
        _count(entry, "header_line", 0) or None,
    )
    plugin, held = str(entry.fields["plugin"]), entry.scene.files  # it may be a command line, so it takes no tags
    stack = ExitStack()
    job = Job(
        find_plugin(stack.enter_context(unpacked(held[plugin])) if plugin in held else plugin),
        entry.path("source"),
        entry.path("target"),
        workers=_count(entry, "workers", 1),
        declared=read_columns(schema) if schema else None,
        max_rejects=_count(entry, "max_rejects", 0),
        rejects=entry.path("rejects") or None,
        old_rows=entry.fields.get("old_rows") or "refuse",
        reading=reading,
    )
    try:
        with stack:
            entry.result["result"] = counts = run_job(job)._asdict()
    except UserError as error:
        raise UserError(error.cause, _with_keys(error.remedy), error.place) from error
    entry.store(counts)
