"""The options that row plug-ins and pipelines share."""

from typing import Literal

from utils.options import Reading, Spellings


class RowOptions(Reading, Spellings, total=False):
    """How rows are read, checked and written.

    Attributes:
        schema: a file of columns and types to enforce, as the `schema` command writes it
        max_rejects: how many bad rows may go to the rejects file before the run fails
        rejects: the rejects file; by default TARGET.rejects.jsonl
        old_rows: what to do if the target is a table that has rows (default: refuse)
        total_row: what to do with rows of totals, if the target is a table (default: refuse)
        headings: what to do with headings, if the target is a table: drop, keep, or a column to put them in
        type: COLUMN=TYPE, as for `ingest`, if the target is a table
    """

    schema: str | None
    max_rejects: int | None
    rejects: str | None
    old_rows: Literal["refuse", "append", "replace"] | None
    total_row: Literal["refuse", "drop", "force", "keep"] | None
    headings: str | None
    type: list[str] | None
