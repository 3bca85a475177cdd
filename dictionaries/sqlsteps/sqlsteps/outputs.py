"""The `output` step: which rows of which table a query replaces."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from etl.engines.base import TableColumn, TableName
from etl.engines.type_names import engine_type
from etl.losses import refuse_changed_values
from etl.sql import subquery
from utils.errors import UserError

from sqlsteps.context import SAVE_MODE_VARIABLES, JobContext, value_text
from sqlsteps.engines.base import Engine, StagedRows, TableWrite, find_column


class OutputOptions(NamedTuple):
    """What the special variables say about outputs."""

    append: bool = False
    create: bool = False
    partition: str | None = None
    static: str | None = None  # the partition's value, unless it is dynamic
    passed_over: Mapping[str, str] = {}  # the values of the other partition variables, by column


def output_options(context: JobContext) -> OutputOptions:
    """Read the special variables. Of several that say the same thing, the last counts."""
    modes = [value for name, value in context.vars.items() if name in SAVE_MODE_VARIABLES]
    mode = str(modes[-1]).lower() if modes else "overwrite"
    if mode not in ("overwrite", "append"):
        raise UserError(f"unknown save mode `{mode}`", "Set __save_mode__ to overwrite or append.")
    options = OutputOptions(mode == "append", context.is_on("__create_output_table__", "__create_hive_table__"))
    named = ((re.fullmatch("__partition__(.+)", name), value) for name, value in context.vars.items())
    if partitions := {found[1]: "" if value is None else value_text(value) for found, value in named if found}:
        column, static = partitions.popitem()
        return options._replace(partition=column, static=static or None, passed_over=partitions)
    return options


def output_table(engine: Engine, written: str) -> TableName:
    """Read the name in an output's header, which must have a schema."""
    if "." not in written:
        raise UserError(f"the output {written} has no schema", f"Write `-- target=output.SCHEMA.{written}`.")
    return engine.parse_table_name(written)


def with_columns(engine: Engine, sql: str, extra: Mapping[str, str]) -> str:
    """Add columns, given as SQL, to a query that lacks them."""
    if not extra:
        return sql
    has = {name.lower() for name in engine.run(f"select * from {subquery(sql)} limit 0").names}
    added = [f", {value} as {engine.dialect.quote(name)}" for name, value in extra.items() if name.lower() not in has]
    return f"select jod_rows.*{''.join(added)} from {subquery(sql)}"


def write_output(engine: Engine, written: str, sql: str, options: OutputOptions) -> tuple[int, list[str]]:
    """Compute a query's rows in the database, and put them into a table. Give their number, and the unused columns."""
    table = output_table(engine, written)
    with engine.transaction():
        columns = output_columns(engine, table, options)
        with engine.stage(sql) as staged:
            if not columns:
                columns = create_output(engine, table, staged.columns, options)
            columns = engine.widened(table, columns, staged.columns)
            engine.write(planned_write(engine, table, columns, staged, options))
            used = [find_column(column.name, staged.columns) for column in columns]
            unused = [column.name for column in staged.columns if column not in used]
            return int(engine.first_column(f"select count(*) from {staged.table}")[0]), unused


def verify_output(engine: Engine, written: str, sql: str, options: OutputOptions, types: bool) -> None:
    """Check, writing nothing, that a query has a table's columns and perhaps their types."""
    columns = output_columns(engine, table := output_table(engine, written), options)
    with engine.stage(f"select * from {subquery(sql)} limit 0") as staged:
        pairs = matched_columns(table, columns, staged.columns, None)
    wrong = [
        f"{offered.name} is {offered.type}, not {column.type}"
        for column, offered in pairs.items()
        if offered and offered.type not in (column.type, "")
    ]
    if types and wrong:
        raise UserError(f"the query's types are not those of {table}: {'; '.join(wrong)}")


def output_columns(engine: Engine, table: TableName, options: OutputOptions) -> list[TableColumn]:
    """Give an output table's columns, or none if it is to be created."""
    columns = engine.table_columns(table)
    if not columns and not options.create:
        raise UserError(f"there is no table {table}", "Create it, or set the variable __create_output_table__ to true.")
    return columns


def create_output(
    engine: Engine, table: TableName, columns: list[TableColumn], options: OutputOptions
) -> list[TableColumn]:
    """Create a table from a query's columns, and give the columns that it has."""
    partition = find_column(options.partition, columns) if options.partition else None
    if options.partition and partition is None:
        if options.static is None:
            raise UserError(f"the query has no column {options.partition} to partition {table} by")
        columns = [*columns, partition := TableColumn(options.partition, engine_type(engine, "string"))]
    engine.create_table(table, columns, partition)
    return engine.table_columns(table)


def matched_columns(
    table: TableName, columns: list[TableColumn], offered: list[TableColumn], optional: TableColumn | None
) -> dict[TableColumn, TableColumn | None]:
    """Pair each of a table's columns with the query's of the same name."""
    pairs = {column: find_column(column.name, offered) for column in columns}
    if missing := [column.name for column, found in pairs.items() if found is None and column != optional]:
        raise UserError(f"the query lacks {table}'s column{'s' * (len(missing) > 1)} {', '.join(missing)}")
    return pairs


def planned_write(
    engine: Engine, table: TableName, columns: list[TableColumn], staged: StagedRows, options: OutputOptions
) -> TableWrite:
    """Work out each column's value and the partition, and refuse rows that would be lost."""
    keys = engine.partition_keys(table)
    partition = partition_column(table, columns, keys, options.partition)
    fixed = None if options.static is None else partition
    values = {}
    for column, found in matched_columns(table, columns, staged.columns, fixed).items():
        if found:
            name = engine.dialect.quote(found.name)
            values[column] = name
            if found.type != column.type:
                refuse_changed_values(engine, name, found.type, column, staged.table)
                values[column] = engine.converted(name, column, found.type)
        if column == fixed:
            literal = engine.dialect.literal(options.static or "")
            refuse_changed_values(engine, literal, engine_type(engine, "string"), column)
            value = engine.converted(literal, column)
            if found:
                refuse_other_partitions(engine, staged, values[column], value, options)
            values[column] = value
    write = TableWrite(table, staged.table, values, options.append, keys, partition, options.static)
    refuse_wider_overwrite(engine, write, options.passed_over)
    return write


def refuse_wider_overwrite(engine: Engine, write: TableWrite, passed_over: Mapping[str, str]) -> None:
    """Fail if an overwrite would delete rows that another partition variable seems to spare. Only the last counts."""
    for name, text in () if write.append else passed_over.items():
        if text and write.partition and (column := find_column(name, list(write.values))):
            quote, value = engine.dialect.quote, write.values[write.partition]
            replaced = f"= {value}" if write.static is not None else f"in (select {value} from {write.source})"
            spared = engine.differs(quote(column.name), engine.converted(engine.dialect.literal(text), column))
            where = f"{quote(write.partition.name)} {replaced} and {spared}"
            if engine.send(f"select 1 from {engine.table_sql(write.table)} where {where} limit 1").rows:
                cause = f"rows are replaced by {write.partition.name} alone, even where {name} is not {text}"
                raise UserError(cause, f"If that is meant, set __partition__{name} to ''.")


def partition_column(
    table: TableName, columns: list[TableColumn], keys: list[str], asked: str | None
) -> TableColumn | None:
    """Give the column that a variable names, or else the one that the table is partitioned by."""
    if asked is None:
        return find_column(keys[0], columns) if len(keys) == 1 else None
    column = find_column(asked, columns)
    if column is None:
        raise UserError(f"{table} has no column {asked}, which __partition__{asked} names")
    if keys and not re.search(rf"(?<!\w){re.escape(column.name)}(?!\w)", " ".join(keys)):
        raise UserError(f"{table} is partitioned by {', '.join(keys)}, not by {asked}")
    return column


def refuse_other_partitions(
    engine: Engine, staged: StagedRows, value: str, wanted: str, options: OutputOptions
) -> None:
    """Fail if a static write has a row of another partition."""
    if others := engine.send(f"select {value} from {staged.table} where {engine.differs(value, wanted)} limit 1").rows:
        other = value_text(others[0][0])
        raise UserError(
            f"a row has {options.partition} = {other}, but the partition being written is {options.static}",
            f"Filter the query, or set __partition__{options.partition} to '' to write each partition that it holds.",
        )
