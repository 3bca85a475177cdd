"""Decides where each column of a source goes, what type it has there, and how its values are read."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from utils.errors import UserError
from utils.options import Spellings, comma_list, named_values

from etl.cells import name_key
from etl.column_types import sql_type, type_of_column, type_of_kind
from etl.conversion import SPELLING_OPTIONS, Conversion
from etl.database import Database
from etl.inference import (
    GROUP_OF_TYPE,
    choose_spellings,
    column_group,
    commonest_unit,
    filled_forms,
    has_codes,
    kind_for,
    spelling_counts,
)
from etl.memory import Fact, Memory
from etl.spool import Spool
from etl.sql import STANDARD_SQL, quote_name
from etl.survey import NULL_MARKERS, Forms
from etl.values import decimal_size

# The readings of a number that are taken without a question: see `Planner.usual_readings`.
Usual = tuple[str, ...]


class Typing(Spellings, total=False):
    """How a file's values become a table's.

    Attributes:
        null: more texts that stand for a missing value, in any column
        type: COLUMN=TYPE, where TYPE is text, integer, decimal, decimal(9,2), float, boolean, date, time or timestamp
        total_row: what to do with rows of totals (default: refuse)
    """

    null: list[str] | None
    type: list[str] | None
    total_row: Literal["refuse", "drop", "keep"] | None


class Loading(Typing, total=False):
    """How a file's rows go into a table.

    Attributes:
        rename: OLD=NEW, for a column that has another name in the file than in the table
        optional: the table's columns that a file may lack
        key: the columns that identify a row; a row whose key is in the table replaces that one
        max_rejects: how many bad rows a file may have; they go to the table etl_rejects
    """

    rename: list[str] | None
    optional: list[str] | None
    key: list[str] | None
    max_rejects: int | None


class Policy(NamedTuple):
    """What differs between the ways into a table."""

    types: Literal["found", "declared", "text"] = "text"  # a new column's: from its texts, or its Python values
    sql_types: Mapping[str, str] = MappingProxyType({})  # overrule that
    from_file: bool = False  # then NA and the like are missing numbers, and a user can be told of options
    evolves: bool = False  # then a new column is added, and a missing one is a question


class Column(NamedTuple):
    """One column of a source, and its place in the table."""

    source: str
    name: str
    sql_type: str
    old_type: str | None  # None if it is new
    conversion: Conversion
    fact: Fact


def listed_names(items: list[str] | None, known: Mapping[str, str]) -> list[str]:
    """Read an option that lists columns, perhaps with commas, giving those that are known their own spelling.

    >>> listed_names(["Store ID,day", "other"], {"store_id": "TEXT", "day": "DATE"})
    ['store_id', 'day', 'other']
    """
    spelling = {name_key(name): name for name in known}
    names = [name for item in items or () for name in ([item] if name_key(item) in spelling else comma_list(item))]
    return [name if name in known else spelling.get(name_key(name), name) for name in names]


def table_names(names: list[str], existing: Mapping[str, str], renames: Mapping[str, str]) -> dict[str, str]:
    """Give each of a source's columns its name in the table. A rename works in whichever direction fits.

    >>> table_names(["Unit Price", "pieces", "promo"], {"unit_price": "", "qty": ""}, {"qty": "pieces"})
    {'Unit Price': 'unit_price', 'pieces': 'qty', 'promo': 'promo'}
    """
    known, wanted = set(map(name_key, existing)), dict[str, str]()
    for old, new in renames.items():
        is_reversed = name_key(old) in known and name_key(new) not in known  # the table has the old name
        wanted |= {name_key(new): old} if is_reversed else {name_key(old): new}
    renamed = {name: wanted.get(name_key(name), name) for name in names}
    free = {name_key(name): name for name in existing if name not in renamed.values()}
    return {name: new if new in existing else free.pop(name_key(new), new) for name, new in renamed.items()}


def check_columns(names: Mapping[str, str], existing: Mapping[str, str], optional: list[str], policy: Policy) -> None:
    """Refuse a source that has a column which cannot be added, or lacks one that is not optional."""
    new = [name for name in names.values() if name not in existing]
    if existing and new and not policy.evolves:
        cause = f"the table has no column {', '.join(map(repr, new))}"
        raise UserError(cause, "Add what is missing with ALTER TABLE, then load again.")
    missing = [name for name in existing if name not in names.values() and name not in optional]
    if missing and policy.evolves:
        cause = f"it has no column {', '.join(map(repr, missing))}"
        remedy = f"To leave it empty, give `--optional {missing[0]}`."
        if new:
            cause += f", and the table has no {', '.join(map(repr, new))}"
            remedy = f"If it has a new name, give `--rename {new[0]}={missing[0]}`. {remedy}"
        raise UserError(cause, remedy)


def stated_kinds(options: Typing) -> dict[str, str]:
    """Read the option `type`, by `name_key`. A decimal may lack its sizes.

    >>> stated_kinds({"type": ["Zip Code=TEXT", "price=decimal"]})
    {'zipcode': 'string', 'price': 'decimal'}
    """
    aliases = {"text": "string", "varchar": "string", "int": "integer", "bigint": "integer", "double": "float"}
    kinds = {}
    for name, given in named_values(options.get("type"), "--type").items():
        kinds[name_key(name)] = kind = aliases.get(given.lower(), given.lower().replace(" ", ""))
        if kind != "decimal":
            type_of_kind(kind)
    return kinds


class StoredTable(NamedTuple):
    """The table that a plan is for, as it is now. One that does not exist has no columns."""

    engine: str
    columns: Mapping[str, str]
    select: Callable[[str, str], list[tuple[Any, ...]]] = lambda values, condition: []

    def whole_digits(self, name: str) -> int:
        """Count the digits before the point of the largest number that a column holds."""
        [(largest,)] = self.select(f"max(abs(CAST({quote_name(name)} AS DOUBLE PRECISION)))", "TRUE")
        return len(str(int(largest or 0)).lstrip("0"))

    def holds_nothing(self, name: str) -> bool:
        """Tell whether a column of text has only missing values."""
        markers = ", ".join(map(STANDARD_SQL.literal, sorted({"", *NULL_MARKERS})))
        return not self.select("1", f"trim({quote_name(name)}) NOT IN ({markers})")


def stored_table(db: Database, table: str) -> StoredTable:
    """Look a table up in a database."""

    def select(values: str, condition: str) -> list[tuple[Any, ...]]:
        return db.query(f"SELECT {values} FROM {db.quoted(table)} WHERE {condition} LIMIT 1")

    return StoredTable(db.engine, db.columns(table), select)


class Planner(NamedTuple):
    """All that bears on the plan for one source and one table."""

    table: StoredTable
    spool: Spool
    policy: Policy
    options: Loading  # those of this run
    memory: Memory

    def columns(self) -> list[Column]:
        """Plan each of the source's columns."""
        existing, forms = self.table.columns, self.spool.forms()
        settings: Loading = {**self.memory.options, **self.options}  # type: ignore[typeddict-item]
        names = table_names(list(forms), existing, named_values(settings.get("rename"), "--rename"))
        optional = listed_names(settings.get("optional"), existing)
        optional += [name for name, fact in self.memory.columns.items() if fact.optional]
        if names:
            check_columns(names, existing, optional, self.policy)
        known = {name_key(name) for name in (*names, *names.values(), *existing)}
        if unknown := [name for name in stated_kinds(self.options) if name not in known]:
            raise UserError(f"--type names {unknown[0]!r}, which is no column", f"There are: {', '.join(names)}.")
        kinds, usual, planned = stated_kinds(settings), self.usual_readings(forms), []
        for source, name in names.items():
            stated = kinds.get(name_key(name)) or kinds.get(name_key(source))
            planned.append(self.column(source, name, forms[source], existing.get(name), stated, usual))
        return planned

    def usual_readings(self, forms: Mapping[str, Forms]) -> Usual:
        """List the readings of 1.000 and 1,000 that need no question.

        Programs write a point. So do files with commas between fields, unless they have decimal commas. If such a
        file has decimal points, its 1,000 is a thousand too.
        """
        if self.spool.delimiter != "," and (self.spool.delimiter or self.policy.from_file):
            return ()
        counts = [spelling_counts(column, "number")[0] for column in forms.values() if column_group(column) == "number"]
        if any(count[","] > count["."] for count in counts):
            return ()
        return (
            ("plain", ".") if self.spool.delimiter and any(count["."] > count[","] for count in counts) else ("plain",)
        )

    def column(self, source: str, name: str, forms: Forms, old: str | None, stated: str | None, usual: Usual) -> Column:
        """Plan one column, whose SQL type so far is `old`."""
        fact, engine = replace(self.memory.columns.get(name, Fact())), self.table.engine
        if old is None or (fact.kind == "null" and self.table.holds_nothing(name)):
            fact.kind = self.first_kind(source, forms, stated, fact, usual, is_new=old is None)
            new = sql_type(fact.kind, engine) if fact.kind else self.policy.sql_types.get(source, "TEXT")
        elif fact.kind and (kind := self.wider_kind(name, forms, stated, fact, usual)) != fact.kind:
            fact.kind, new = kind, sql_type(kind, engine)
        else:
            new = old
        column = type_of_column(new, engine)
        if stated and column.family != stated.partition("(")[0]:
            raise UserError(f"column {name!r} is {new}, which --type cannot change", "Change it with ALTER TABLE.")
        nulls = {*self.spool.intake.nulls}
        if self.policy.types == "found" or (column.family != "string" and new):
            nulls.add("")
        if self.policy.from_file and column.family in (*GROUP_OF_TYPE, "boolean", "time"):
            nulls |= NULL_MARKERS
        conversion = Conversion(column, nulls=frozenset(nulls))
        if column.family in GROUP_OF_TYPE:
            conversion = self.spelled(conversion, forms, fact, usual)
        return Column(source, name, new, old, conversion, fact)

    def spellings(self, forms: Forms, group: str, fact: Fact, usual: Usual) -> tuple[str, ...]:
        """Choose a column's spellings: by this run's option, by earlier files, or by its values."""
        option = "decimal" if group == "number" else "dates"
        earlier = None if fact.spelling == "mixed" else fact.spelling or self.memory.options.get(option)
        stated = str(self.options.get(option) or earlier or "") or None
        return choose_spellings(forms, group, stated, () if fact.spelling == "mixed" else usual)

    def spelled(self, conversion: Conversion, forms: Forms, fact: Fact, usual: Usual) -> Conversion:
        """Settle a column's spelling and unit, and enter them in its `fact`."""
        group, option = GROUP_OF_TYPE[conversion.type.family], SPELLING_OPTIONS[conversion.type.family]
        spellings, (counts, local) = self.spellings(forms, group, fact, usual), spelling_counts(forms, group)
        is_stated = bool(self.options.get(option))
        is_contradicted = not is_stated and max(counts.values(), default=0) > counts[spellings[0]]
        if local and len(spellings) == 1 and self.policy.from_file:
            fact.spelling = spellings[0] if is_stated or fact.spelling in ("", spellings[0]) else "mixed"
        unit = fact.unit or commonest_unit(forms)
        fact.unit = unit if self.policy.from_file else fact.unit
        return conversion._replace(spellings=spellings, unit=unit, recalled=is_contradicted)

    def first_kind(self, source: str, forms: Forms, stated: str | None, fact: Fact, usual: Usual, is_new: bool) -> str:
        """Choose the kind of a column that is new or has had no values. It is "" if the policy has its SQL type."""
        if stated and stated != "decimal":
            return stated
        if not stated and (source in self.policy.sql_types or (self.policy.types == "text" and is_new)):
            return ""
        group, filled = "number" if stated else column_group(forms), filled_forms(forms)
        if self.policy.types == "declared" and not stated:
            if any(not form.native and form.family != "blank" for form in forms):
                return "string"
            if any(form.trait == "float" for form in filled):
                return "float"
        if group in ("null", "string"):
            return group
        kind = kind_for(forms, group, self.spellings(forms, group, fact, usual))
        return "decimal(38,0)" if stated and not decimal_size(kind) else kind

    def wider_kind(self, name: str, forms: Forms, stated: str | None, fact: Fact, usual: Usual) -> str:
        """Choose the kind that holds both what a column of ours has and what it is now given, if there is one."""
        own = type_of_kind("string" if fact.kind == "null" else fact.kind)
        if stated == "string" or (not stated and own.family == "integer" and has_codes(forms)):
            return "string"
        if own.family == "date" and stated in (None, "timestamp"):
            return "timestamp" if stated or any(form.family == "timestamp" for form in forms) else "date"
        if own.family not in ("integer", "decimal") or (stated and not stated.startswith("decimal")):
            return fact.kind
        places = own.places or 0 if own.family == "decimal" else 0
        spellings = self.spellings(forms, "number", fact, usual)
        if size := decimal_size(stated or ""):
            is_wider = size[1] >= places and (stated == fact.kind or size[0] - size[1] >= self.table.whole_digits(name))
            return str(stated) if is_wider else fact.kind
        needed = decimal_size(kind := kind_for(forms, "number", spellings, 0, places))
        if (kind == "integer" and own.family == "decimal") or (
            needed and needed[1] == places and needed[0] <= own.size
        ):
            return fact.kind
        if kind == "integer":
            return "decimal(38,0)" if stated else kind
        kind = kind_for(forms, "number", spellings, self.table.whole_digits(name), places)
        return kind if decimal_size(kind) else fact.kind
