"""Refuses or leaves out the rows of totals in a report, which would double every sum if they were loaded.

`etl.total_searches` finds them by their arithmetic. Labels find those that do not add up.
"""

from collections.abc import Collection, Sequence
from itertools import product, takewhile
from typing import Any, NamedTuple

from utils.errors import UserError
from utils.options import row_pattern
from utils.records import shown_row

from etl.reports import PlacedRow, Report, RowPlace, placed_rows
from etl.shapes import (
    Shape,
    cell_class,
    first_value,
    has_balance_label,
    have_labels,
    is_same_look,
    look_of,
    starts_with_label,
    starts_with_summary,
    total_word,
)
from etl.spool import Spool
from etl.sums import column_sum, evidence_of, is_sum
from etl.total_searches import SAMPLE_ROWS, Findings, arithmetic_totals
from etl.values import as_text

# The most lines of totals that a question lists.
LISTED_LINES = 20


class TotalsAnswer(NamedTuple):
    """What the user has said to do with totals."""

    choice: str | None  # the option `total_row`
    is_shared: bool  # True if it was not said of this file alone
    looks: dict[str, list[str]]  # under `drop` and `keep`, the `look_of` each row that has been dealt with so

    @property
    def action(self) -> str:
        """Either `drop` or `keep`, or "" if totals are refused."""
        return {"drop": "drop", "force": "drop", "keep": "keep"}.get(self.choice or "", "")

    def covers(self, rows: Sequence[Sequence[Any]], is_sure: bool) -> bool:
        """Tell whether the choice holds for some rows. A shared one was meant only for such as it has met before."""
        if not self.is_shared:
            return self.choice in ("force", "keep") or (self.choice == "drop" and (is_sure or have_labels(rows)))
        looks = set(map(look_of, rows))
        known = self.looks.get(self.action, looks)
        are_familiar = all(any(is_same_look(look, other) for other in known) for look in looks)
        return are_familiar and (self.action == "keep" or (self.action == "drop" and is_sure))


def settle_totals(spool: Spool, answer: TotalsAnswer, has_footer: bool) -> None:
    """Refuse a source that has rows of totals, or leave them out, with the notes below them.

    With no total above it, what looks like a note may be data. That is refused, unless its footer has been stated.
    """
    found, notes = find_totals(spool)
    if found.totals:
        check_answered(spool, found, answer)
    totals, notes = [] if answer.choice == "keep" else found.totals, [] if has_footer else notes
    if not totals:
        if notes:
            check_notes(spool, notes)
        return
    for places, why in ((totals, "a total"), (notes, "below the table")):
        for number in sorted({number for number, _ in places}):
            spool.leave_out(number, {line for part, line in places if part == number}, why)


def check_answered(spool: Spool, found: Findings, answer: TotalsAnswer) -> None:
    """Ask what to do with some totals, unless an answer covers them. Then add their looks to it."""
    wanted, where = set(found.totals), spool.at(found.totals[0][1])
    rows = [row for place, row in placed_rows(spool, sorted({number for number, _ in wanted})) if place in wanted]
    if found.are_unclear and answer.choice != "keep":
        cause = "this looks like a total, with subtotals among the other rows, and it is unclear which"
        remedy = "Ask for the file without subtotals. If all its rows are data, give `--total-row keep`."
        raise UserError(cause, remedy, where)
    if not answer.covers(rows, found.is_sure):
        is_plain = not answer.is_shared and (found.is_sure or have_labels(rows))
        remedy = (
            "It would double every sum. Give `--total-row drop`, or `--total-row keep` if it is data."
            if is_plain
            else "Data can look like this too. Give `--total-row force` to leave it out, or `--total-row keep` if it is"
            " data, with this file alone."
        )
        raise UserError(
            f"{shown_row(rows[0], spool.delimiter)} looks like a total{as_do(spool, found.totals[1:])}", remedy, where
        )
    answer.looks[answer.action] = sorted({*answer.looks.get(answer.action, ()), *map(look_of, rows)})
    if answer.choice == "keep" and answer.is_shared:
        spool.note(f"{where}: loaded by `--total-row keep`, though it looks like a total")


def as_do(spool: Spool, others: Sequence[RowPlace]) -> str:
    """List the other totals for a question, so that the user knows what an answer would drop."""
    lines = ", ".join(str(line) for _, line in others[:LISTED_LINES])
    more = f" and {len(others) - LISTED_LINES:,} more" if len(others) > LISTED_LINES else ""
    return f", as {f'do {spool.unit}s' if others[1:] else f'does {spool.unit}'} {lines}{more}" if others else ""


def check_notes(spool: Spool, notes: Sequence[RowPlace]) -> None:
    """Ask whether some last rows are notes, unless they only lack one value, which is nothing unusual."""
    row = dict(placed_rows(spool, [notes[0][0]]))[notes[0]]
    if len(row) > 2 or starts_with_summary(row):
        label = "" if " " in first_value(row) else f" and `--not-data {row_pattern([first_value(row)])}`"
        remedy = f"If it is a note, give `--footer-lines {len(notes)}`{label}. If it is data, give `--footer-lines 0`."
        raise UserError("this row has only some words in its first column", remedy, spool.at(notes[-1][1]))


def find_totals(spool: Spool) -> tuple[Findings, list[RowPlace]]:
    """Find a source's rows of totals and, from the bottom up, the rows at its end that may be notes."""
    numbers = [number for number, part in enumerate(spool.parts) if part.rows]
    if len({tuple(spool.parts[number].forms) for number in numbers}) > 1:
        return Findings(), []  # records with keys of their own are no report
    ending = list(placed_rows(spool, numbers[-2:]))[-SAMPLE_ROWS:]
    notes = closing_notes(ending)
    if len(last := ending[: len(ending) - len(notes)]) < 2 or not last[0][1]:
        return Findings(), notes
    found = arithmetic_totals(report := Report.of(spool, spool.rows - len(notes), last))
    if labelled := labelled_totals(report, found.totals):
        found = Findings([*found.totals, *labelled], is_sure=False)
    totals = sorted({*found.totals, *closing_summaries(report), *balances(report)})
    below = [(place, row) for place, row in ending if totals and place > max(totals)]
    figures = [value for _, row in below for at, value in enumerate(row) if at or at in report.no_sums.columns]
    if below and "digits" not in map(cell_class, figures):
        notes = [place for place, _ in reversed(below)]
    return found._replace(totals=totals, is_sure=found.is_sure or not found.totals), notes


def closing_notes(last: list[PlacedRow]) -> list[RowPlace]:
    """Find, from the bottom up, the last rows that have only a first value, if one is a sentence or a mark like EOF."""
    lone = list(takewhile(lambda placed: not any(map(cell_class, placed[1][1:])), reversed(last)))
    table = last[: len(last) - len(lone)]
    is_unusual = table and all(any(map(cell_class, row[1:])) for _, row in table)
    texts = [as_text(row[0]).strip() for _, row in lone]
    has_capitals = any(as_text(row[0]).isupper() for _, row in table)
    is_note = any(" " in text or (text.isupper() and not has_capitals) for text in texts)
    return [place for place, _ in lone] if is_unusual and is_note and "digits" not in map(cell_class, texts) else []


def closing_summaries(report: Report) -> list[RowPlace]:
    """Find the last rows if each has a label such as Total, Average or Count."""
    closing = takewhile(
        lambda placed: starts_with_label(placed[1]) or starts_with_summary(placed[1]), report.last[:0:-1]
    )
    return [place for place, _ in closing]


def labelled_totals(report: Report, known: Collection[RowPlace]) -> list[RowPlace]:
    """Find all rows with a total's label, if one of the last that is not `known` adds up the rows above or below it.

    The others need not add up, since a statistics office withholds some figures.
    """

    def labels_of(row: Sequence[Any]) -> set[tuple[int, str, Shape | None]]:
        # A label that is only part of a name, as in Total Wine, counts only in rows of one shape.
        words = enumerate(map(total_word, row))
        return {(at, word, report.shape(row) if "*" in word else None) for at, word in words if word}

    rows, labels = report.sample, set[tuple[int, str, Shape | None]]()
    marked = [-1, *(index for index, row in enumerate(rows) if labels_of(row)), len(rows)]
    for before, index, after in zip(marked, marked[1:], marked[2:], strict=False):
        for group, at in product((rows[before + 1 : index], rows[index + 1 : after]), report.no_sums.columns):
            values, (place, row) = [member[at] for member in group], report.last[index]
            if place not in known and evidence_of(values) and is_sum(row[at], column_sum(values), 2):
                labels |= labels_of(row)
    return [place for place, row in placed_rows(report.spool) if labels & labels_of(row)] if labels else []


def balances(report: Report) -> list[RowPlace]:
    """Find a statement's opening and closing balance, if they stand in the column of its payments."""
    edges = [report.first(), *report.last[-3:]]
    labelled = [(place, row) for place, row in edges if has_balance_label(row)]
    amounts = report.number_limits() if labelled else {}
    return [place for place, row in labelled if amounts and all(cell_class(row[at]) for at in amounts)]
