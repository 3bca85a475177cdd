"""Decides where each column of a source goes, what type it has there, and how its values are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, cast

from utils.errors import UserError
from utils.options import is_shared, named_values

from etl.cells import name_key
from etl.column_names import check_columns, listed_names, table_names
from etl.column_types import sql_type, type_of_column
from etl.conversion import SPELLING_OPTIONS, Conversion
from etl.database import Database
from etl.inference import (
    GROUP_OF_TYPE,
    choose_spellings,
    column_group,
    commonest_unit,
    has_codes,
    kind_for,
    spelling_counts,
)
from etl.load_options import Loading, stated_kinds
from etl.memory import ColumnFacts, Memory
from etl.spool import Spool
from etl.sql import STANDARD_SQL, quote_name
from etl.survey import NULL_MARKERS, Forms
from etl.values import decimal_size


class Policy(NamedTuple):
    """How a command types new columns, and what it asks about. All else is alike on every way into a table."""

    # How a new column gets its type: from how its values are written, from their Python types, or as text.
    types: Literal["found", "declared", "text"] = "text"
    sql_types: Mapping[str, str] = MappingProxyType({})  # stated types, which overrule that
    from_file: bool = False  # if True, NA and the like are missing numbers, and errors name options
    evolves: bool = False  # if True, a new column is added, and a missing one is asked about
    # Makes the question to ask about a planned column, if there is one, given the column's first values.
    review: Callable[["Planner", "Column", Sequence[Any]], UserError | None] | None = None


class Column(NamedTuple):
    """One column of a source, and its place in the table."""

    source: str  # its name in the source
    name: str  # and in the table
    sql_type: str
    old_type: str | None  # None if it is new
    conversion: Conversion
    facts: ColumnFacts
    forms: Forms
    question: UserError | None = None  # to be answered before it is loaded


class StoredTable(NamedTuple):
    """The table that a plan is for, as it is now. One that does not exist has no columns."""

    engine: str
    columns: Mapping[str, str]
    # Gives at most one row, from the SQL of some values and of a condition.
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
    """Matches a source's columns with a table's, and plans each of them."""

    table: StoredTable
    spool: Spool
    policy: Policy
    options: Loading  # those of this run
    memory: Memory

    def columns(self) -> list[Column]:
        """Plan each of the source's columns."""
        existing, forms = self.table.columns, self.spool.forms()
        settings = cast(Loading, {**self.memory.options, **self.options})
        names = table_names(list(forms), existing, named_values(settings.get("rename"), "--rename"))
        optional = listed_names(settings.get("optional"), existing)
        optional += [name for name, facts in self.memory.columns.items() if facts.optional]
        if names:
            check_columns(names, existing, optional, self.policy.evolves)
        known = {name_key(name) for name in (*names, *names.values(), *existing)}
        if unknown := [name for name in stated_kinds(self.options) if name not in known]:
            raise UserError(f"--type names {unknown[0]!r}, which is no column", f"There are: {', '.join(names)}.")
        kinds, usual, planned = stated_kinds(settings), self.usual_readings(forms), []
        review = self.policy.review if self.spool.parts else None
        first = self.spool.parts[0].cells().columns() if review else {}
        for source, name in names.items():
            stated = kinds.get(name_key(name)) or kinds.get(name_key(source))
            facts = replace(self.memory.columns.get(name, ColumnFacts()))
            column = ColumnPlanner(self, source, name, forms[source], stated, facts, usual).column()
            planned.append(column._replace(question=review and review(self, column, first.get(source, ()))))
        return planned

    def usual_readings(self, forms: Mapping[str, Forms]) -> tuple[str, ...]:
        """List the readings of 1.000 and 1,000 that need no question.

        Programs write a point. So do files with commas between fields, unless they have decimal commas. If such a
        file has decimal points, its 1,000 is a thousand too.
        """
        if self.spool.delimiter != "," and (self.spool.delimiter or self.policy.from_file):
            return ()
        counts = [spelling_counts(column, "number")[0] for column in forms.values() if column_group(column) == "number"]
        if any(count[","] > count["."] for count in counts):
            return ()
        has_points = self.spool.delimiter and any(count["."] > count[","] for count in counts)
        return ("plain", ".") if has_points else ("plain",)


class ColumnPlanner(NamedTuple):
    """Chooses one column's SQL type, and how its values are read."""

    planner: Planner  # of the whole source
    source: str  # its name in the source
    name: str  # and in the table
    forms: Forms
    stated: str | None  # the kind that --type gives it
    facts: ColumnFacts  # which the plan brings up to date
    usual: tuple[str, ...]  # see `Planner.usual_readings`

    def column(self) -> Column:
        """Plan the column."""
        policy, sql = self.planner.policy, self.sql_type()
        column = type_of_column(sql, self.planner.table.engine)
        if self.stated and column.family != self.stated.partition("(")[0]:
            raise UserError(f"column {self.name!r} is {sql}, which --type cannot change", "Change it with ALTER TABLE.")
        nulls = {*self.planner.spool.intake.nulls}
        if policy.types == "found" or (column.family != "string" and sql):
            nulls.add("")
        if policy.from_file and column.family in (*GROUP_OF_TYPE, "boolean", "time"):
            nulls |= NULL_MARKERS
        conversion = Conversion(column, nulls=frozenset(nulls))
        conversion = self.spelled(conversion) if column.family in GROUP_OF_TYPE else conversion
        old_type = self.planner.table.columns.get(self.name)
        return Column(self.source, self.name, sql, old_type, conversion, self.facts, self.forms)

    def sql_type(self) -> str:
        """Choose the type of a column that is new or still empty, widen one of ours, and keep the user's."""
        table, facts = self.planner.table, self.facts
        old = table.columns.get(self.name)
        if old is None or (facts.kind == "null" and table.holds_nothing(self.name)):
            facts.is_late = bool(table.columns) and self.planner.policy.evolves
            facts.kind = self.first_kind(is_new=old is None)
        elif facts.kind and (kind := self.wider_kind()) != facts.kind:
            facts.kind = kind
        else:
            return old
        return (
            sql_type(facts.kind, table.engine) if facts.kind else self.planner.policy.sql_types.get(self.source, "TEXT")
        )

    def spellings(self, group: str) -> tuple[str, ...]:
        """Choose the column's spellings: by this run's option, by earlier files, or by its values."""
        options, delimiter, facts = self.planner.options, self.planner.spool.delimiter, self.facts
        option = "decimal" if group == "number" else "dates"
        given = cast(str | None, options.get(option))
        # A sender who changes between commas and semicolons has likely changed the decimal mark too.
        is_mixed = facts.spelling == "mixed" or {facts.delimiter, delimiter} == {",", ";"}
        if given and is_shared(options, option):
            is_unusual = given == delimiter and self.usual  # a decimal comma, between commas
            if is_mixed or (given != facts.spelling if facts.spelling else is_unusual):
                return choose_spellings(self.forms, group, None)  # the option may be meant for another file
        if is_mixed:
            return choose_spellings(self.forms, group, given)
        earlier = facts.spelling or self.planner.memory.options.get(option)
        return choose_spellings(self.forms, group, given or earlier, self.usual)

    def spelled(self, conversion: Conversion) -> Conversion:
        """Give a conversion the column's spellings and unit, and what the options say of its values."""
        group, option = GROUP_OF_TYPE[conversion.type.family], SPELLING_OPTIONS[conversion.type.family]
        spellings, unit = self.spellings(group), self.facts.unit or commonest_unit(self.forms)
        if unit == "%" and self.facts.has_numbers:  # then 10% could be meant as 10 or as 0.1
            unit = self.facts.unit
        counts, local = spelling_counts(self.forms, group)
        is_given = bool(self.planner.options.get(option)) and not is_shared(self.planner.options, option)
        is_contradicted = not is_given and max(counts.values(), default=0) > counts[spellings[0]]
        conversion = conversion._replace(spellings=spellings, unit=unit, is_contradicted=is_contradicted)
        if not self.planner.policy.from_file:
            return conversion
        self.facts.unit = unit
        self.facts.has_numbers |= any(form.family == "number" for form in self.forms)
        if local and len(spellings) == 1:
            self.facts.spelling = spellings[0] if is_given or self.facts.spelling in ("", spellings[0]) else "mixed"
            self.facts.delimiter = self.planner.spool.delimiter if option == "decimal" else ""
        options = {**self.planner.memory.options, **self.planner.options}
        last_year, negative = options.get("last_year") or None, options.get("negative") or ""
        return conversion._replace(last_year=last_year, negative=negative, is_stated=bool(self.stated))

    def first_kind(self, is_new: bool) -> str:
        """Choose the kind of a column that is new or has had no values. It is "" if the policy has its SQL type."""
        policy, forms = self.planner.policy, self.forms
        if self.stated == "decimal":
            kind = kind_for(forms, "number", self.spellings("number"))
            return kind if decimal_size(kind) else "decimal(38,0)"
        if self.stated or self.source in policy.sql_types or (policy.types == "text" and is_new):
            return self.stated or ""
        if policy.types == "declared" and any(not form.native and form.family != "blank" for form in forms):
            return "string"
        if policy.types == "declared" and any(form.trait == "float" for form in forms):
            return "float"
        group = column_group(forms)
        return group if group in ("null", "string") else kind_for(forms, group, self.spellings(group))

    def wider_kind(self) -> str:
        """Choose the kind that holds both what the column has and what it is now given, if there is one."""
        own, stated = self.facts.kind, self.stated
        if stated == "string" or (not stated and own == "integer" and has_codes(self.forms)):
            return "string"
        if own == "date" and stated in (None, "timestamp"):
            return "timestamp" if stated or any(form.family == "timestamp" for form in self.forms) else own
        is_number = own == "integer" or decimal_size(own)
        return self.wider_number() if is_number and (stated or "decimal").startswith("decimal") else own

    def wider_number(self) -> str:
        """Choose the `wider_kind` of a column of integers or decimals."""
        own, stated, table = self.facts.kind, self.stated, self.planner.table
        digits, places = decimal_size(own) or (0, 0)
        if size := decimal_size(stated or ""):
            is_wider = size[1] >= places and (stated == own or size[0] - size[1] >= table.whole_digits(self.name))
            return str(stated) if is_wider else own
        spellings = self.spellings("number")
        if (kind := kind_for(self.forms, "number", spellings, 0, places)) == "integer":
            return "decimal(38,0)" if stated else own
        if (needed := decimal_size(kind)) and needed[1] == places and needed[0] <= digits:
            return own
        kind = kind_for(self.forms, "number", spellings, table.whole_digits(self.name), places)
        return kind if decimal_size(kind) else own
