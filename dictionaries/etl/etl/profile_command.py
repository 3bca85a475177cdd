"""The command that shows what a file holds: as a table, as JSON, or as a page with plots."""

import re
from collections.abc import Sequence
from html import escape
from json import dumps
from pathlib import Path, PurePath
from typing import Any, Unpack

from utils.errors import UserError
from utils.files import write_atomically
from utils.options import check_keywords
from utils.text import aligned, counted

from etl.database import database_engine
from etl.profiling import ColumnProfile, Misfit, Profile, Profiling, profile_source
from etl.sources import all_sources

# The headings of the table of columns.
PROFILE_HEADINGS = ["column", "type", "nulls", "distinct", "least", "greatest", "commonest"]
# The page around one or more profiles.
PROFILE_PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }}
body {{ max-width: 75em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ padding: .4em .7em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }}
td {{ white-space: pre-line; overflow-wrap: break-word; max-width: 22em }}
td:first-child {{ font-weight: 600 }}
:is(td, th):is(:nth-child(3), :nth-child(4)) {{ text-align: right; font-variant-numeric: tabular-nums }}
rect {{ fill: #3b7dbd }}
pre {{ background: #8882; padding: 1em; overflow: auto }}
</style>
{body}
</html>
"""


def profile(
    file: str,
    *,
    json: bool = False,
    out: Path | None = None,
    table: str | None = None,
    db: str = "duckdb://",
    **options: Unpack[Profiling],
) -> str:
    """Show each column's type, spelling, nulls, range, commonest values and misfits, and the table that fits them.

    Args:
        file: a file, pattern or URL, as for `ingest`
        json: print JSON
        out: write an HTML page with plots to this file
        table: the name in CREATE TABLE; by default the file's. What `ingest` remembers of it is not used
        db: a database's URL, which only says whose types to use
    """
    check_keywords(options, Profiling.__annotations__)
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError("the page's name must end in .html", place=str(out))
    name = table or re.sub(r"\W+", "_", PurePath(file).name.partition(".")[0]).strip("_").lower() or "data"
    if not (engine := database_engine(db)):
        raise UserError("--db is not a database URL", "Give duckdb://, sqlite:// or postgresql://.")
    try:
        profiles = [profile_source(source, engine, name, options) for source in all_sources(file, options)]
    except UserError as error:
        if table:
            error.remedy = f"{error.remedy}\n`profile` does not use the options that {table} remembers.".strip()
        raise
    if out:
        write_atomically(out, PROFILE_PAGE.format(title=escape(profiles[0].file), body="".join(map(as_html, profiles))))
    if json:
        return dumps(as_plain(profiles[0] if len(profiles) == 1 else profiles), indent=2)
    return f"wrote {out}" if out else "\n\n".join(map(as_lines, profiles))


def as_plain(value: Any) -> Any:
    """Turn profiles into the dicts and lists of JSON.

    >>> as_plain([Misfit(9, "1O", "no number")])
    [{'line': 9, 'value': '1O', 'reason': 'no number'}]
    """
    if isinstance(value, Profile | ColumnProfile | Misfit):
        return {name: as_plain(field) for name, field in value._asdict().items()}
    return list(map(as_plain, value)) if isinstance(value, list) else value


def cells_for(column: ColumnProfile, gap: str) -> list[str]:
    """Give a column's row in the table. Its commonest values are joined by `gap`, unless all values differ."""
    repeated = [f"{value[:40]} ({count:,})" for value, count in column.commonest if count > 1]
    kind = column.type + (f" ({column.spelling})" if column.spelling else "")
    ends = [(end or "")[:80] for end in (column.least, column.greatest)]
    return [column.name, kind, f"{column.nulls:,}", f"{column.distinct:,}", *ends, gap.join(repeated)]


def remarks_on(found: Profile) -> list[str]:
    """List what was left out of a source, and what `ingest` would refuse or ask."""
    remarks = [*found.notes, *misfit_lines("", found.bad_rows, found.bad_row_count)]
    for column in found.columns:
        misfits = column.misfits[:1] if column.question else column.misfits
        remarks += misfit_lines(f", column {column.name!r}", misfits, column.misfit_count)
        remarks += [column.question] if column.question else []
    return remarks


def misfit_lines(where: str, misfits: Sequence[Misfit], count: int) -> list[str]:
    """Describe some misfits, of which there are `count` in all."""
    more = [f"and {count - len(misfits):,} more like it"] if count > len(misfits) else []
    return [f"line {misfit.line}{where}: {misfit.reason}" for misfit in misfits] + more


def size_of(found: Profile) -> str:
    """Say how many rows and columns a source has."""
    return f"{counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}"


def as_lines(found: Profile) -> str:
    """Lay a profile out for a terminal."""
    table = aligned([PROFILE_HEADINGS, *(cells_for(column, ", ") for column in found.columns)], 34, whole=2)
    title = f"{found.file}: {size_of(found)}"
    return "\n\n".join(filter(None, [title, table, "\n".join(remarks_on(found)), found.create_table]))


def as_html(found: Profile) -> str:
    """Lay a profile out as a part of a page."""
    head = "".join(f"<th>{heading}" for heading in (*PROFILE_HEADINGS, "spread"))
    rows = [
        "".join(f"<td>{escape(cell)}" for cell in cells_for(column, "\n")) + f"<td>{plot(column)}"
        for column in found.columns
    ]
    remarks = "".join(f"<li>{escape(remark)}" for remark in remarks_on(found))
    return (
        f"<h1>{escape(found.file)}</h1><p>{size_of(found)}</p>"
        f"<table><tr>{'<tr>'.join([head, *rows])}</table>"
        + (f"<h2>Left out, or to settle</h2><ul>{remarks}</ul>" if remarks else "")
        + f"<h2>The table</h2><pre>{escape(found.create_table)}</pre>"
    )


def plot(column: ColumnProfile) -> str:
    """Draw a column's histogram or, if it has none, the counts of its commonest values."""
    counts = column.plot or [count for _, count in column.commonest if count > 1]
    bars = "".join(
        f'<rect x="{8 * index}" y="{32 - height}" width="7" height="{height}"><title>{count:,}</title></rect>'
        for index, count in enumerate(counts)
        if (height := count and max(round(32 * count / max(counts)), 1))
    )
    label = "histogram" if column.plot else "counts of the commonest values"
    return f'<svg width="128" height="32" role="img" aria-label="{label}">{bars}</svg>' if bars else ""
