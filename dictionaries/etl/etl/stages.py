"""Staged pipelines: prior, extract, transform, load and after, each an optional plain function."""

import difflib
import hashlib
import inspect
import io
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NoReturn, TypeVar, Unpack

from utils.errors import UserError, file_errors
from utils.parallel import start_method
from utils.secrets import redact_url

from etl.audit import audited, new_run_id
from etl.batches import Batch
from etl.database import Database, DatabaseError
from etl.drafts import draft_of
from etl.pieces import Piece, record_pieces
from etl.plugins import PythonFile, answer_each, describe_failure, file_of, refuse_unrun, users_code
from etl.row_job import Counts, Job, Tally, audit_database, move_locally, new_job, run_job, transformed
from etl.row_options import RowOptions
from etl.row_worker import in_stage
from etl.rules import Rule, all_of, as_rule
from etl.sources import read_records
from etl.values import BadRow
from etl.worker_files import check_exit_handlers, globals_named

# Whatever an extraction yields.
Record = TypeVar("Record")

# The stages of a pipeline, in order.
STAGES = ("prior", "extract", "transform", "load", "after")
# Where a pipeline's runs are recorded unless another database is named.
DEFAULT_AUDIT = "sqlite:///etl_audit.db"
# Failures that another try would only repeat.
LASTING_ERRORS = (AttributeError, ImportError, LookupError, NameError, SyntaxError, TypeError, UserError)


def pipeline(
    stages: str,
    source: str,
    target: str,
    workers: int = 1,
    retries: int = 3,
    wait: float = 1.0,
    audit: str = DEFAULT_AUDIT,
    **options: Unpack[RowOptions],
) -> Counts:
    """Run the functions prior, extract, transform, load and after of a Python file, with its RULES.

    Args:
        stages: the Python file
        source: what `extract` is given; with no such function, an input as for `rows`
        target: what `load` is given; with no such function, an output as for `rows`
        workers: how many processes share the records
        retries: how often a failed extraction is tried again
        wait: the seconds before the first retry, doubled for each further one
        audit: the URL of the database in which the run is recorded
    """
    with _audited_setup(audit, source), file_errors(stages):
        file = PythonFile(stages)
        found = {name: stage for name in STAGES if (stage := getattr(file.module, name, None)) is not None}
        _refuse_misspelling(file)
        if not found and not hasattr(file.module, "RULES"):
            raise UserError("this file defines no stage", f"Define any of {', '.join(STAGES)}, or RULES.", stages)
    start = partial(_start_file, file, "load" in found)
    return _run_stages(Job(start, source, target, workers, options), found, retries, wait, audit)


def _refuse_misspelling(file: PythonFile) -> None:
    """Refuse a name that is never used and is nearly that of a missing stage, since the run would go on without it."""
    names = vars(file.module)
    missing = {name.lower(): name for name in (*STAGES, "RULES") if name not in names}
    for name, value in names.items():
        for near in difflib.get_close_matches(name.lower(), missing, 1, 0.8):
            own = getattr(value, "__module__", None) == file.module.__name__  # jod: uses
            fits = (own and callable(value)) or (near == "rules" and isinstance(value, list | tuple | dict | Rule))
            if fits and len(re.findall(rb"\b%b\b" % re.escape(name.encode()), file.source)) == 1:
                raise UserError(f"`{name}` is never used", f"Name it `{missing[near]}`, or remove it.", file.path)


def run_pipeline(
    source: str | Path = "",
    target: str | Path = "",
    *,
    prior: Callable[..., object] | None = None,
    extract: Callable[..., Iterable[Any]] | None = None,
    transform: Callable[[Any], Any] | None = None,
    load: Callable[..., object] | None = None,
    after: Callable[..., object] | None = None,
    rules: object = None,
    workers: int = 1,
    retries: int = 3,
    wait: float = 1.0,
    audit: str | None = DEFAULT_AUDIT,
    **options: Unpack[RowOptions],
) -> Counts:
    """Run a pipeline of functions, with the settings of the `pipeline` command.

    They are prior(source, target), extract(source), transform(record), load(records, target), after(target, counts).
    Each may leave out its last parameters.
    """
    given = zip(STAGES, (prior, extract, transform, load, after), strict=True)
    start = partial(_start_transform, transform, rules, load is not None)
    job = Job(start, str(source), str(target), workers, options)
    return _run_stages(job, {name: stage for name, stage in given if stage}, retries, wait, audit)


def _run_stages(job: Job, stages: dict[str, Any], retries: int, wait: float, audit: str | None) -> Counts:
    """Run the stages in order, under one run id."""
    with _audited_setup(audit, job.source):
        if not (job.source or "extract" in stages) or not (job.target or "load" in stages):
            raise UserError("a pipeline needs a source or an `extract`, and a target or a `load`")
        if job.options.get("schema") and "load" in stages:
            raise UserError("a schema is for the built-in load", "Check what your `load` gets with RULES.")
        job, run_id = new_job(job.start, job.source, job.target, job.workers, job.options), new_run_id()
    pieces = _extracted(job, stages.get("extract"), retries, wait)
    move = partial(_move_to, stages["load"], pieces) if "load" in stages else partial(move_locally, pieces=pieces)
    with audit_database(audit) as db:
        with _seen_by_workers(stages.get("transform") if job.workers > 1 and start_method() != "fork" else None):
            _run_once(db, run_id, job, "prior", stages.get("prior"), job.source, job.target)
        counts = run_job(job, move, db, run_id)
        _run_once(db, run_id, job, "after", stages.get("after"), job.target, counts._asdict())
    return counts


@contextmanager
def _seen_by_workers(transform: Any) -> Iterator[None]:
    """Refuse a block's change to a variable of a transform, which workers that start afresh would not see."""
    before = {name: repr(value) for name, value in globals_named(transform).items()}
    yield
    for name, value in globals_named(transform).items():
        if repr(value) != before.get(name):
            remedy = "Set it at the top of the file, or give `--workers 1`."
            raise UserError(f"`prior` has changed `{name}`, but on this system the workers would not see that", remedy)


@contextmanager
def _audited_setup(audit: str | None, source: str) -> Iterator[None]:
    """Record a failure that comes before the first stage."""
    try:
        yield
    except UserError:
        with audit_database(audit) as db, audited(db, new_run_id(), "setup", redact_url(source)):
            raise


def _run_once(db: Database | None, run_id: str, job: Job, name: str, stage: Any, *arguments: object) -> None:
    """Run `prior` or `after`, if there is one, with an audit entry of its own."""
    if stage:
        with audited(db, run_id, name, redact_url(job.source)), users_code(f"{name} failed", file_of(stage)):
            refuse_unrun(_call(stage, *arguments))


def _call(stage: Callable[..., Any], *arguments: object) -> Any:
    """Call a function with as many of the arguments as it takes."""
    kinds = [parameter.kind for parameter in inspect.signature(stage).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        arguments = arguments[: sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)]
    return stage(*arguments)


def retrying(produce: Callable[[], Iterable[Record]], retries: int = 3, wait: float = 1.0) -> Iterator[Record]:
    """Yield what `produce()` yields, calling it again after a failure, with a wait that doubles each time.

    No record is yielded twice: a retry must begin with the records already given, or the run fails.
    """
    given, digest, spent = 0, hashlib.sha256(), None
    for attempt in count():
        try:
            with _without_stdin() if attempt else nullcontext():
                records, replayed = iter(produce()), hashlib.sha256()
                if records is spent:
                    raise UserError("extraction failed, and cannot start again: it gives the iterator that it has used")
                spent = records
                records = chain(list(islice(records, 1)), records)  # a generator starts only now
            for record in islice(records, given):
                replayed.update(ascii(record).encode())
            if replayed.digest() != digest.digest():
                cause = f"extraction failed after {given:,} records, and they were not the same when it was tried again"
                raise UserError(cause, "Make it yield its records in a fixed order, and run again.")
            for record in records:
                given += 1
                digest.update(ascii(record).encode())
                yield record
            return
        except Exception as error:
            if attempt >= retries or (isinstance(error, LASTING_ERRORS) and not isinstance(error, DatabaseError)):
                raise
            delay = max(wait, 0) * 2**attempt
            print(f"extract: {describe_failure(error, '')}; trying again in {delay:g} s", file=sys.stderr)
            time.sleep(delay)


class _SpentInput(io.TextIOBase):
    """Stands for standard input, from which a failed attempt may have taken records that it never gave."""

    def read(self, *_: object) -> NoReturn:
        raise UserError("extraction failed, and cannot start again: standard input can be read only once")

    readline = fileno = read
    buffer = property(read)


@contextmanager
def _without_stdin() -> Iterator[None]:
    """Make any reading of standard input fail in a block."""
    real, sys.stdin = sys.stdin, _SpentInput()
    try:
        yield
    finally:
        sys.stdin = real


def _extracted(job: Job, extract: Callable[..., Iterable[Any]] | None, retries: int, wait: float) -> Iterator[Piece]:
    """The pipeline's input as pieces. `extract` and URLs get retries, but a pipe gives its data only once."""
    if extract is None and "://" not in job.source:
        yield from job.pieces()
        return
    extract = extract or partial(read_records, options=job.options)
    is_stream = os.path.exists(job.source) and not (os.path.isfile(job.source) or os.path.isdir(job.source))
    pieces = record_pieces(retrying(partial(_records_of, extract, job.source), 0 if is_stream else retries, wait))
    while True:
        with in_stage("extract"), users_code("extract failed", file_of(extract)):
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece


def _records_of(extract: Callable[..., Iterable[Any]], source: str) -> Iterable[Any]:
    """Call `extract`, refusing a result that would pass for its characters, keys or column names."""
    records: Iterable[Any] = _call(extract, source)
    if isinstance(records, str | bytes | Mapping) or type(records).__name__ == "DataFrame":
        raise UserError(f"extract gave one {type(records).__name__}", "Make it yield its records, or return a list.")
    return records


def _start_file(file: PythonFile, any_values: bool) -> Any:
    """Start the `transform` and RULES of a pipeline's file in a worker."""
    return _start_transform(getattr(file.module, "transform", None), getattr(file.module, "RULES", None), any_values)


def _start_transform(transform: Callable[[Any], Any] | None, rules: Any, any_values: bool) -> Any:
    """Start a pipeline's `transform` and rules in a worker."""
    check_exit_handlers([transform])
    if isinstance(rules, list | tuple):
        rules = all_of(*rules)
    checked = partial(_transform_and_check, transform, None if rules is None else as_rule(rules))
    return nullcontext(partial(answer_each, checked, file_of(transform), any_values=any_values))


def _transform_and_check(transform: Callable[[Any], Any] | None, rule: Rule | None, record: Any) -> Any:
    """Transform a record, and give a BadRow in its place if it breaks the rule."""
    result = transform(record) if transform else record
    return result if rule is None or result is None or rule(result) else BadRow(rule.reason(result))


class _Stream:
    """The records for a user's `load`. It remembers how they ended, since `load` may swallow a failure."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.failure: BaseException | None = None
        self.records = self._flow(batches)

    def _flow(self, batches: Iterable[Batch]) -> Generator[Any, None, None]:
        try:
            for batch in batches:
                yield from pickle.loads(batch.data)
        except Exception as error:
            self.failure = error
            raise


def _move_to(load: Callable[..., object], pieces: Iterable[Piece], job: Job, tally: Tally) -> None:
    """Hand the records to a user's `load` as they are transformed."""
    with draft_of(job.target) as draft, closing(transformed(job, tally, pieces, "records")) as batches:
        stream = _Stream(batches)
        try:
            with users_code("load failed", file_of(load)):
                refuse_unrun(_call(load, stream.records, draft))
            if list(islice(stream.records, 1)):
                raise UserError("load returned before it had read all the records", "Skip records in `transform`.")
        finally:
            if stream.failure:
                raise stream.failure
        tally.save_rejects()
