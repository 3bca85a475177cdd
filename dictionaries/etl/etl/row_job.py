"""Runs a row plug-in from an input to an output, and accounts for every row."""

import os
import pickle
import re
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, chdir, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Unpack

from etl_base import EtlBase
from utils.errors import UserError, file_errors
from utils.exits import exits_fail
from utils.files import atomic_path, file_checksum
from utils.options import check_keywords
from utils.parallel import map_with_setup
from utils.records import MAX_COLUMNS
from utils.secrets import redact_url

from etl.audit import audited, new_run_id
from etl.batches import Batch, Columns
from etl.database import Database, connect
from etl.locations import format_of, split_table
from etl.pieces import Piece
from etl.plugins import Starter, find_plugin
from etl.row_options import RowOptions
from etl.row_worker import Fault, Outcome, Work, in_stage, start_worker
from etl.schema_files import read_columns
from etl.sources import read_pieces
from etl.targets import Output, batch_form, held_batches, open_holding_file, write_batches
from etl.values import BadRow, as_json, settled_kind, wider_kind
from etl.worker_files import saving_files

# How the name or URL of a file ends that may be a report, where no delimiter has shown that.
REPORT_NAME = re.compile(r"(?i)^[^#]*\.(xls.?|ods|zip|[ct]sv)(\.gz)?(\?[^#]*)?$")


class Counts(NamedTuple):
    """What became of a run's rows: read = written + skipped + rejected."""

    read: int
    written: int
    skipped: int
    rejected: int

    def __str__(self) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in self._asdict().items())


class Job(NamedTuple):
    """One run's settings."""

    start: Starter
    source: str
    target: str
    workers: int
    options: RowOptions
    declared: Columns | None = None  # what the option `schema` lists

    @property
    def max_rejects(self) -> int:
        return self.options.get("max_rejects") or 0

    def work(self, form: str = "") -> Work:
        spellings = tuple(filter(None, (self.options.get("dates"), self.options.get("decimal"))))
        return Work(self.start, form or batch_form(self.target), self.declared, self.max_rejects, spellings)

    def pieces(self) -> Iterator[Piece]:
        with in_stage("extract"):
            yield from read_pieces(self.source, self.options, self.workers)

    def holding_file(self) -> AbstractContextManager[IO[bytes]]:
        return open_holding_file(self.source, self.target, self.options.get("old_rows") or "refuse")

    def rejects_file(self) -> str:
        name = split_table(self.target)[1] if format_of(self.target) == "table" else self.target.rstrip("/")
        return self.options.get("rejects") or f"{Path(name).name if '://' in name else name or 'etl'}.rejects.jsonl"


def new_job(start: Starter, source: str | Path, target: str | Path, workers: int, options: RowOptions) -> Job:
    """Make a job, reading its schema if it has one."""
    check_keywords(options, RowOptions.__annotations__)
    declared = read_columns(schema) if (schema := options.get("schema")) else None
    return Job(start, str(source), str(target), workers, options, declared)


class Tally:
    """Adds up a run's outcomes, in order: its counts, its columns and its rejects."""

    def __init__(self, job: Job, rejects: IO[bytes]) -> None:
        self.job, self.rejects = job, rejects
        self.counts = Counts(0, 0, 0, 0)
        self.kinds: Columns = {}
        self.input_names: Sequence[str] = ()
        self.delimiter = ""

    def add(self, outcome: Outcome) -> Batch:
        """Count an outcome and give its batch, or raise if it ends the run."""
        read, written, skipped, _ = self.counts
        batch, self.input_names, self.delimiter = outcome.batch, outcome.names, outcome.delimiter
        self.counts = self.counts._replace(
            read=read + outcome.read, written=written + batch.size, skipped=skipped + outcome.skipped
        )
        for fault in outcome.faults:
            self._reject(read + fault.offset + 1, fault)
        if error := outcome.breakdown:
            with in_stage("transform"):
                raise UserError(error.cause, error.remedy, self._place(f"row {self.counts.read + 1} or a later one"))
        for name, kind in batch.columns.items():
            self.kinds[name] = wider_kind(self.kinds.get(name, "null"), kind)
        if len(self.kinds) > MAX_COLUMNS:
            raise UserError(f"the rows have over {MAX_COLUMNS:,} different columns", "Write them as JSON Lines.")
        return batch

    def columns(self) -> Columns:
        """The output's columns. With no row to show them, they are the input's."""
        found = self.kinds or dict.fromkeys(self.input_names, "null")
        return self.job.declared or {name: settled_kind(kind) for name, kind in found.items()}

    def write(self, batches: Iterable[Batch]) -> None:
        """Write the target. The totals and headings that a table leaves out count as skipped."""
        job, counts = self.job, self.counts
        is_report = bool(self.delimiter or job.options.get("widths") or REPORT_NAME.search(job.source))
        output = Output(job.target, self.columns(), job.options, self.delimiter, is_report, self.input_names)
        left_out = write_batches(output, batches)
        self.counts = counts._replace(written=counts.written - left_out, skipped=counts.skipped + left_out)

    def save_rejects(self) -> None:
        """Write the rejects file, if any rejects are allowed. It may be empty, so that no older one misleads."""
        if self.job.max_rejects:
            self.rejects.seek(0)
            with atomic_path(name := self.job.rejects_file()) as draft, file_errors(name), draft.open("wb") as file:
                shutil.copyfileobj(self.rejects, file)

    def _reject(self, number: int, fault: Fault) -> None:
        self.counts = self.counts._replace(rejected=self.counts.rejected + 1)
        about = as_json({"row": number, "line": fault.line, "stage": fault.stage, "reason": fault.reason})
        self.rejects.write(f'{about[:-1]},"data":{fault.original}}}\n'.encode(errors="backslashreplace"))
        if self.counts.rejected > (allowed := self.job.max_rejects):
            self.save_rejects()
            remedy = f"More than {allowed} rows are bad: see {self.job.rejects_file()}." if allowed else fault.remedy
            place = self._place(f"row {number}" + (f" (line {fault.line})" if fault.line else ""))
            with in_stage(fault.stage):
                raise UserError(fault.reason, remedy, place)

    def _place(self, within: str) -> str:
        return f"{redact_url(self.job.source)}, {within}" if self.job.source else within


def transform_rows(
    plugin: str | Path | type[EtlBase] | Starter,
    source: str | Path,
    target: str | Path,
    workers: int = 1,
    **options: Unpack[RowOptions],
) -> Counts:
    """Run a plug-in over an input on this machine, and write the output, with the options of `rows`."""
    start = find_plugin(plugin) if isinstance(plugin, str | Path | type) else plugin
    return run_job(new_job(start, source, target, workers, options))


def transformed(job: Job, tally: Tally, pieces: Iterable[Piece], form: str = "") -> Generator[Batch, None, None]:
    """Pass pieces through the job's workers lazily, counting each as it comes back."""
    setup = partial(start_worker, job.work(form))
    outcomes = map_with_setup(saving_files(setup) if job.workers > 1 else setup, pieces, job.workers)
    # A plug-in that runs in this process may change the working folder, which must not move the output.
    with in_stage("transform"), chdir(os.curdir), closing(outcomes):
        yield from map(tally.add, outcomes)


def move_locally(job: Job, tally: Tally, pieces: Iterable[Piece] | None = None) -> None:
    """Transform all the rows on this machine, and only then write the target."""
    with job.holding_file() as held:
        for batch in transformed(job, tally, job.pieces() if pieces is None else pieces):
            pickle.dump(batch, held)
        tally.save_rejects()
        tally.write(held_batches(held))


def audit_database(url: str | None) -> AbstractContextManager[Database | None]:
    """Connect to the audit table's database, if there is to be one."""
    return connect(url) if url else nullcontext()


def run_job(
    job: Job, move: Callable[[Job, Tally], None] = move_locally, audit: Database | None = None, run_id: str = ""
) -> Counts:
    """Run a job with an engine, and record its counts and columns, or its failure, in the audit table."""
    with (
        exits_fail(),  # the plug-in's threads run on between its turns
        tempfile.TemporaryFile() as rejects,
        _audited_load(audit, run_id or new_run_id(), tally := Tally(job, rejects)),
    ):
        if job.max_rejects or job.options.get("rejects"):
            _check_rejects(job)
        try:
            move(job, tally)
        except BadRow as error:  # values that are each good, but that no one type holds
            raise UserError(str(error), "State the column's type with --schema.", redact_url(job.target)) from None
    return tally.counts


def _check_rejects(job: Job) -> None:
    """Refuse rejects with no allowance, or a rejects file that would replace anything but older rejects."""
    if job.max_rejects <= 0:
        raise UserError("rejects need an allowance", "Give --max-rejects a number above 0.")
    name, remedy = job.rejects_file(), "Give --rejects another file."
    if os.path.realpath(name) in map(os.path.realpath, (job.source, job.target)):
        raise UserError("the rejects would overwrite the input or the output", remedy)
    if os.path.isfile(name):
        with file_errors(name), open(name, "rb") as file:
            if file.read(7) not in (b"", b'{"row":'):
                raise UserError("the rejects would overwrite a file of another kind", remedy, name)


@contextmanager
def _audited_load(db: Database | None, run_id: str, tally: Tally) -> Iterator[None]:
    """Record a job's counts and columns, or the stage at which it failed."""
    job = tally.job
    with audited(db, run_id, "load", redact_url(job.source)) as entry:
        try:
            with in_stage("extract"):
                entry.checksum = file_checksum(Path(job.source)) if db and os.path.isfile(job.source) else ""
            yield
        except BaseException as error:
            entry.stage = getattr(error, "stage", "load")  # the stages run together, so it is known only now
            raise
        finally:
            entry.rows_read, _, entry.rows_skipped, entry.rows_rejected = tally.counts
        entry.rows_written = tally.counts.written
        entry.detail = as_json({"target": redact_url(job.target), "columns": list(tally.columns())})
