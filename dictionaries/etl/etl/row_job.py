"""Runs a row plug-in from an input to an output, and accounts for every row."""

import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, chdir, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from etl_base import EtlBase
from utils.errors import UserError, file_errors
from utils.files import atomic_path, file_checksum
from utils.parallel import map_with_setup
from utils.records import MAX_COLUMNS
from utils.secrets import redact_url

from etl.audit import audited, new_run_id
from etl.batches import Batch, Columns
from etl.database import Database, connect
from etl.load import OldRows
from etl.locations import format_of, split_table
from etl.plugins import Starter, find_plugin
from etl.row_worker import Fault, Outcome, Work, in_stage, start_worker
from etl.sources import AS_FOUND, Piece, Reading, read_pieces
from etl.targets import batch_form, open_spool, unspool, write_batches
from etl.values import BadRow, as_json, settled_kind, wider_kind
from etl.worker_files import saving_files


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
    workers: int = 1
    declared: Columns | None = None
    max_rejects: int = 0
    rejects: str | None = None
    old_rows: OldRows = "refuse"
    reading: Reading = AS_FOUND

    def work(self, form: str = "") -> Work:
        return Work(self.start, form or batch_form(self.target), self.declared, self.max_rejects)

    def pieces(self) -> Iterator[Piece]:
        with in_stage("extract"):
            yield from read_pieces(self.source, self.workers, self.reading)

    def rejects_file(self) -> str:
        name = split_table(self.target)[1] if format_of(self.target) == "table" else self.target.rstrip("/")
        return self.rejects or f"{Path(name).name if '://' in name else name or 'etl'}.rejects.jsonl"


class Tally:
    """Adds up a run's outcomes, in order: its counts, its columns and its rejects."""

    def __init__(self, job: Job, rejects: IO[bytes]) -> None:
        self.job, self.rejects = job, rejects
        self.counts = Counts(0, 0, 0, 0)
        self.kinds: Columns = {}
        self.input_names: Sequence[str] = ()

    def add(self, outcome: Outcome) -> Batch:
        """Count an outcome and give its batch, or raise if it ends the run."""
        read, written, skipped, _ = self.counts
        batch, self.input_names = outcome.batch, outcome.names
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
            remedy = f"More than {allowed} rows are bad: see {self.job.rejects_file()}." if allowed else ""
            place = self._place(f"row {number}" + (f" (line {fault.line})" if fault.line else ""))
            with in_stage(fault.stage):
                raise UserError(fault.reason, remedy, place)

    def _place(self, within: str) -> str:
        return f"{redact_url(self.job.source)}, {within}" if self.job.source else within


def transform_rows(
    plugin: str | Path | type[EtlBase], source: str | Path, target: str | Path, workers: int = 1
) -> Counts:
    """Run a plug-in over a file or a `URL#TABLE` on this machine, and write another."""
    return run_job(Job(find_plugin(plugin), str(source), str(target), workers))


def transformed(job: Job, tally: Tally, pieces: Iterable[Piece], form: str = "") -> Generator[Batch, None, None]:
    """Pass pieces through the job's workers lazily, counting each as it comes back."""
    setup = partial(start_worker, job.work(form))
    outcomes = map_with_setup(saving_files(setup) if job.workers > 1 else setup, pieces, job.workers)
    # A plug-in that runs in this process may change the working folder, which must not move the output.
    with in_stage("transform"), chdir(os.curdir), closing(outcomes):
        yield from map(tally.add, outcomes)


def move_locally(job: Job, tally: Tally, pieces: Iterable[Piece] | None = None) -> None:
    """Transform all the rows on this machine, and only then write the target."""
    with open_spool(job.source, job.target, job.old_rows) as spool:
        for batch in transformed(job, tally, job.pieces() if pieces is None else pieces):
            pickle.dump(batch, spool)
        tally.save_rejects()
        write_batches(job.target, tally.columns(), unspool(spool), job.old_rows)


def audit_database(url: str | None) -> AbstractContextManager[Database | None]:
    """Connect to the audit table's database, if there is to be one."""
    return connect(url) if url else nullcontext()


def run_job(
    job: Job, move: Callable[[Job, Tally], None] = move_locally, audit: Database | None = None, run_id: str = ""
) -> Counts:
    """Run a job with an engine, and record its counts and columns, or its failure, in the audit table."""
    with (
        tempfile.TemporaryFile() as rejects,
        _audited_load(audit, run_id or new_run_id(), tally := Tally(job, rejects)),
    ):
        if job.max_rejects or job.rejects:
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
