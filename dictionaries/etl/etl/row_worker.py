"""What a worker does with one piece of the input: parse it, transform its rows, and encode them."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pickle import PickleError
from typing import Any, NamedTuple

from utils.errors import UserError

from etl.batches import Batch, Columns, make_batch
from etl.pieces import DelimitedPiece, Piece
from etl.plugins import Starter, Transform, users_turn
from etl.values import BadRow, as_evidence


class Work(NamedTuple):
    """All that a worker needs to know."""

    start: Starter
    form: str  # of its batches
    declared: Columns | None = None
    max_rejects: int = 0
    spellings: tuple[str, ...] = ()  # those that the options state, for a schema


class Fault(NamedTuple):
    """A bad row."""

    offset: int  # within its piece
    line: int | None
    stage: str
    reason: str
    remedy: str
    original: str  # as JSON


class Outcome(NamedTuple):
    """What came of one piece."""

    read: int
    skipped: int
    faults: list[Fault]
    batch: Batch
    names: Sequence[str] = ()  # the input's columns
    delimiter: str = ""  # the input's, if it is delimited text
    breakdown: UserError | None = None  # what stopped the plug-in itself, after `read` rows


@contextmanager
def in_stage(stage: str) -> Iterator[None]:
    """Mark any failure of a block with a stage's name, for the audit log, unless it has one."""
    try:
        yield
    except BaseException as error:
        vars(error).setdefault("stage", stage)
        raise


@contextmanager
def start_worker(work: Work) -> Iterator[Callable[[Piece], Outcome]]:
    """Start the plug-in, and give the function that handles a piece."""
    with in_stage("transform"), work.start() as transform, _seldom_collecting():
        yield partial(_handle, work, transform)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Keep the cycle collector from searching a piece's rows again and again, which is slow and finds nothing."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 5000))
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _handle(work: Work, transform: Transform, piece: Piece) -> Outcome:
    """Parse, transform and encode a piece."""
    with in_stage("extract"):
        names, records = piece.names, piece.records()
    unreadable = _bad_rows(records)
    readable = [record for record in records if type(record) is not BadRow] if unreadable else records
    answers, breakdown = _answers(transform, readable, work.max_rejects)
    for offset, error in unreadable.items():
        if offset <= len(answers):
            answers.insert(offset, error)
    known = _bad_rows(answers) if len(answers) < len(records) else {}  # wanted only if some are missing
    delimiter = piece.layout.delimiter if isinstance(piece, DelimitedPiece) else ""
    batch = _encode(work, answers, delimiter)
    bad = _bad_rows(answers)
    if len(answers) < len(records) and not breakdown and len(known) <= work.max_rejects:
        # A command left its skipped rows out, so its answers cannot be matched with the rows that it read.
        if unplaced := bad.keys() - known.keys():
            raise UserError(
                f"the command wrote a bad row: {bad[min(unplaced)]}",
                "For its number, and to allow rejects, make the command write null for each row that it skips.",
            )
        answers += [None] * (len(records) - len(answers))
        bad |= unreadable
    faults = _faults(piece, bad, unreadable) if bad else []
    return Outcome(len(answers), len(answers) - batch.size - len(bad), faults, batch, names, delimiter, breakdown)


def _bad_rows(records: list[Any]) -> dict[int, BadRow]:
    """The BadRow entries of a list, by position."""
    if BadRow not in set(map(type, records)):
        return {}
    return {offset: record for offset, record in enumerate(records) if type(record) is BadRow}


def _answers(transform: Transform, records: list[Any], max_rejects: int) -> tuple[list[Any], UserError | None]:
    """The plug-in's answers, up to the one that dooms the run, and what stopped the plug-in if anything did."""
    answers: list[Any] = []
    try:
        with users_turn():
            for answer in transform(records) if records else ():
                answers.append(answer)
                if type(answer) is BadRow and (max_rejects := max_rejects - 1) < 0:
                    break
    except UserError as error:
        return answers, error
    return answers, None


def _encode(work: Work, answers: list[Any], delimiter: str) -> Batch:
    """The batch of the good answers. Those that cannot be encoded are replaced by BadRow."""
    # Where a file is not separated by commas, 1.000 may well be a thousand.
    marks = () if {".", ","} & {*work.spellings} else ("plain",) if delimiter in ("", ",") else (".", ",")

    def attempt(some: list[Any]) -> Batch | BadRow:
        good = [answer for answer in some if answer is not None and type(answer) is not BadRow]
        try:
            return make_batch(work.form, work.declared, good, (*work.spellings, *marks))
        except (ArithmeticError, AttributeError, PickleError, RecursionError, TypeError, ValueError) as error:
            return BadRow(str(error), getattr(error, "remedy", ""))

    if isinstance(batch := attempt(answers), BadRow):
        answers[:] = [alone if isinstance(alone := attempt([answer]), BadRow) else answer for answer in answers]
        if isinstance(batch := attempt(answers), BadRow):
            raise UserError(str(batch))
    return batch


def _faults(piece: Piece, bad: dict[int, BadRow], unreadable: dict[int, BadRow]) -> list[Fault]:
    """Pair each bad row's reason with its line and its original values."""
    originals, lines = piece.originals(), piece.lines()  # the plug-in has changed the rows that it was given
    return [
        Fault(
            offset,
            lines[offset] if lines else None,
            "extract" if offset in unreadable else "transform",
            str(error),
            error.remedy,
            as_evidence(originals[offset]),
        )
        for offset, error in sorted(bad.items())
    ]
