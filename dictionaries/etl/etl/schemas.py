"""The sample run that drafts a schema file."""

import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Unpack

from utils.errors import UserError, file_errors
from utils.files import write_atomically
from utils.options import Reading
from utils.parallel import map_with_setup
from utils.text import aligned

from etl.batches import Columns, rows_of
from etl.pieces import Piece, record_pieces
from etl.plugins import find_plugin
from etl.row_job import Job, Tally
from etl.row_worker import Outcome, Work, start_worker
from etl.schema_files import schema_text
from etl.sources import read_records
from etl.values import Row, as_json, as_text
from etl.worker_files import saving_files


def schema(
    plugin: str,
    source: str,
    out: str | None = None,
    sample: int = 1000,
    save_sample: str | None = None,
    preview: int = 10,
    time_limit: float = 600,
    memory_limit: int | None = None,
    force: bool = False,
    **reading: Unpack[Reading],
) -> None:
    """Try a row plug-in on a sample, preview its output, and write the columns and types for `rows --schema`.

    Args:
        plugin: a .py or .rb file, or a command that filters JSON Lines
        source: an input as for `rows`, or a .json file with a list of rows
        out: the schema file to write; by default PLUGIN.schema.toml, in this folder
        sample: how many of the first rows to take
        save_sample: also write the sample to this .json file, to edit and run again
        preview: how many rows of output to show
        time_limit: stop the plug-in after this many seconds
        memory_limit: the most megabytes that the plug-in's process may take (Linux only)
        force: replace a schema or sample file that differs
    """
    if min(sample, time_limit, 1 if memory_limit is None else memory_limit) <= 0 or preview < 0:
        raise UserError("--sample, --time-limit and --memory-limit must be above 0, and --preview at least 0")
    job = Job(find_plugin(plugin), source, "", 1, {})
    records = list(islice(read_records(source, reading), sample))
    if save_sample:
        _save(save_sample, _sample_text(records), force)
    columns, results = sample_run(job, records, time_limit, memory_limit)
    print(preview_table(columns, results[:preview]))
    out = out or f"{Path(plugin).stem if Path(plugin).suffix in ('.py', '.rb') else 'plugin'}.schema.toml"
    _save(out, schema_text(columns), force)
    print(f"\n{out}: {len(columns)} columns, from {len(results):,} of {len(records):,} rows")


def sample_run(job: Job, records: list[Row], seconds: float, megabytes: int | None) -> tuple[Columns, list[Row]]:
    """Run a plug-in on some rows in a process of its own, within limits. Give its columns and its rows."""
    setup = partial(_limited_worker, job.work("values"), megabytes)
    pieces = record_pieces(records, size=len(records) or 1)
    with (
        tempfile.TemporaryFile() as rejects,
        closing(map_with_setup(saving_files(setup), pieces, 1, seconds)) as outcomes,
    ):
        tally = Tally(job, rejects)
        results = [row for outcome in outcomes for row in rows_of(pickle.loads(tally.add(outcome).data))]
    if not results:
        cause = f"the plug-in gave no row for the {len(records)} of the sample"
        raise UserError(cause, "Does it return the row? If so, take more with --sample, or edit the sample.")
    return {name: "string" if kind == "null" else kind for name, kind in tally.columns().items()}, results


@contextmanager
def _limited_worker(work: Work, megabytes: int | None) -> Iterator[Callable[[Piece], Outcome]]:
    """Start a worker under a memory limit, which the programs that it starts inherit."""
    if megabytes and sys.platform != "linux":
        raise UserError("--memory-limit needs Linux")
    if sys.platform == "linux" and megabytes:
        import resource

        # The limit is on top of what this process has inherited, which with DuckDB or Arrow is much.
        inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (inherited + (megabytes << 20),) * 2)
    with start_worker(work) as handle:
        yield handle


def preview_table(columns: Columns, results: list[Row]) -> str:
    """Lay rows out under their columns' names and types.

    >>> print(preview_table({"id": "string", "total": "float"}, [{"id": "007", "total": 2.5}]))
    id      total
    string  float
    007     2.5
    """
    lines = [columns, columns.values(), *([as_text(row.get(name)) for name in columns] for row in results)]
    return aligned(lines)


def _sample_text(records: list[Row]) -> str:
    """Rows as a JSON list, one to a line, for editing."""
    try:
        return "[\n" + ",\n".join(f"  {as_json(record)}" for record in records) + "\n]\n"
    except (TypeError, ValueError) as error:
        raise UserError(f"the sample cannot be saved as JSON: {error}") from None


def _save(path: str, text: str, force: bool) -> None:
    """Write a file that the user may since have edited."""
    data = text.encode(errors="backslashreplace")
    with file_errors(path):
        if not force and Path(path).is_file() and Path(path).read_bytes() != data:
            raise UserError("this file exists and differs", "Give --force to replace it, or name another.", path)
    write_atomically(path, data)
