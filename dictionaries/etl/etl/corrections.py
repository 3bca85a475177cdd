"""Notices a file that corrects one that is loaded, so that adding its rows would double them."""

import shlex
from collections.abc import Sequence

from utils.errors import UserError
from utils.file_names import extends_name, name_stems

from etl.memory import LoadedFile
from etl.merging import Incoming
from etl.planning import Column
from etl.sql import quote_name
from etl.versions import named_days

# The families of types whose values tell one day's rows from another's.
DATED = ("date", "timestamp", "timestamptz")


def names_of(columns: Sequence[Column], *families: str) -> list[str]:
    """Name the columns whose types are in some families."""
    return [column.name for column in columns if column.conversion.type.family in families]


def are_named_alike(one: str, other: str) -> bool:
    """Tell whether one file's name extends another's, whatever their folders."""
    ours, theirs = (f"{name_stems(name)[-1]}.csv" for name in (one, other))
    return extends_name(ours, theirs) or extends_name(theirs, ours)


def identifying_columns(incoming: Incoming, columns: Sequence[Column], within: Sequence[str] = ()) -> list[str]:
    """Find the first column, or else the first few, that tell apart the incoming rows that agree in `within`."""
    names = names_of(columns, "string", "integer") + names_of(columns, *DATED)
    choices = [[name] for name in names] + [names[:count] for count in range(2, len(names) + 1)]
    return next((choice for choice in choices if incoming.count_distinct([*within, *choice]) == incoming.rows), [])


def telling_columns(incoming: Incoming, columns: Sequence[Column]) -> list[str]:
    """List the columns by which two files of one day would differ: one value for the file, or a text for each row."""
    texts = names_of(columns, "string")
    counts = {name: incoming.count_distinct([name]) for name in names_of(columns, "string", "integer")}
    return [name for name, count in counts.items() if count == 1 or (count == incoming.rows and name in texts)]


def check_correction(
    incoming: Incoming, columns: Sequence[Column], file: LoadedFile, earlier: Sequence[LoadedFile]
) -> None:
    """Refuse a file that is named like a loaded one, if most of its rows are in the table and some have changed.

    Rows are compared by some of the `columns`. The table `etl_repeated` has the lines of those that are unchanged.
    """
    days, loads = named_days(file.file).items(), [old for old in earlier if old.row_count]
    alike = [old for old in loads if are_named_alike(file.file, old.file)]
    originals = alike or [old for old in loads if days & named_days(old.file).items()]
    if not originals or not (key := identifying_columns(incoming, columns)):
        return
    compared = {*key, *names_of(columns, *DATED)[:1], *(() if alike else telling_columns(incoming, columns))}
    names = sorted(map(quote_name, compared))
    same = " AND ".join(f"known.{name} = etl_incoming.{name}" for name in names)
    [(count, line)] = incoming.db.query(
        f"""SELECT count(*), min(CASE WHEN etl_line NOT IN (SELECT line FROM etl_repeated) THEN etl_line END)
        FROM etl_incoming JOIN (SELECT DISTINCT {", ".join(names)} FROM {incoming.target}) AS known ON {same}"""
    )
    if line and 2 * count > min(incoming.rows, originals[-1].row_count):
        cause = f"it seems to correct {originals[-1].file}, as the table has a row with this {', '.join(key)} already"
        remedies = [f"To replace whole days, give `--replace {shlex.quote(day)}`." for day in names_of(columns, "date")]
        remedy = f"To update rows, give `--key {shlex.join(key)}`. If all its rows are new, give `--repeats keep`."
        raise UserError(cause, " ".join([*remedies[:1], remedy]), incoming.spool.at(line))
