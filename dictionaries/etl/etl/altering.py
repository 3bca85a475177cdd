"""Makes a table, or adds and widens its columns, as a plan says."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from utils.errors import UserError
from utils.framing import Note

from etl.column_types import type_of_column
from etl.database import Database
from etl.planning import Column
from etl.sql import quote_name


def create_statement(quoted_table: str, columns: Sequence[Column]) -> str:
    """Write the SQL that makes a table."""
    definitions = ",\n".join(f"    {quote_name(column.name)} {column.sql_type}" for column in columns)
    return f"CREATE TABLE {quoted_table} (\n{definitions}\n)"


def check_names(db: Database, table: str, names: Sequence[str]) -> None:
    """Refuse names that a database would confuse or cut short."""
    if not names or not all(names):
        raise UserError("every column needs a name")
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise UserError(f"two columns are named {repeated[0]!r}")
    too_long = [name for name in (*table.split("."), *names) if len(name.encode(errors="replace")) > 63]
    if db.engine == "postgresql" and too_long:
        raise UserError(f"{too_long[0]!r} is longer than the 63 bytes that PostgreSQL allows")


def prepare_table(db: Database, table: str, columns: Sequence[Column], note: Note) -> None:
    """Give a table the columns of a plan, and say what changes in one that exists."""
    check_names(db, table, [column.name for column in columns])
    quoted = db.quoted(table)
    if not db.columns(table):
        if (name := db.table_named(table)).schema:
            db.create_schema(name)
        db.execute(create_statement(quoted, columns))
        return
    for column in columns:
        if column.old_type is None:
            db.execute(f"ALTER TABLE {quoted} ADD COLUMN {quote_name(column.name)} {column.sql_type}")
            note(f"{table}: added the column {column.name}, {column.sql_type}")
        elif type_of_column(column.old_type, db.engine)[1:] != column.conversion.type[1:]:
            change_type(db, table, column)
            note(f"{table}: changed the column {column.name} from {column.old_type} to {column.sql_type}")


def change_type(db: Database, table: str, column: Column) -> None:
    """Change a column's type. One that was text has held only missing values."""
    name, was = quote_name(column.name), type_of_column(column.old_type or "", db.engine).family
    if db.engine != "sqlite":
        value = f"CAST({'NULL' if was == 'string' else name} AS {column.sql_type})"
        db.execute(f"ALTER TABLE {db.quoted(table)} ALTER COLUMN {name} TYPE {column.sql_type} USING {value}")
        return
    rebuild_in_sqlite(db, table, column, "NULL" if was == "string" else sqlite_cast(db, column))


def sqlite_cast(db: Database, column: Column) -> str:
    """Write the SQL that gives a column's values in its new type, as a CAST does in the other databases."""
    name, old = quote_name(column.name), type_of_column(column.old_type or "", "sqlite")
    if (change := (old.family, column.conversion.type.family)) == ("date", "timestamp"):
        return f"{name} || ' 00:00:00'"
    if change == ("boolean", "string"):
        return f"CASE {name} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
    if change == ("decimal", "string") or column.sql_type.startswith("DECIMAL_TEXT"):  # a key is compared as text
        places = old.places if change[1] == "string" else column.conversion.type.places
        spelled = f"{{:.{places}f}}".format
        db.connection.create_function("etl_digits", 1, lambda number: spelled(Decimal(str(number))))
        return f"CASE WHEN {name} NOTNULL THEN etl_digits({name}) END"
    return name


def rebuild_in_sqlite(db: Database, table: str, column: Column, value: str) -> None:
    """Change a type in SQLite, which can only make the table again, with its indexes and triggers."""
    quoted, name = db.quoted(table), quote_name(column.name)
    made = "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql NOTNULL ORDER BY type <> 'table'"
    create, *others = (sql for (sql,) in db.query(made, [table.rpartition(".")[2]]))
    if create.count(definition := f"{name} {column.old_type}") != 1:
        raise UserError(f"column {column.name!r} needs the type {column.sql_type}", "Make the table again with that.")
    values = ", ".join(value if other == column.name else quote_name(other) for other in db.columns(table))
    db.execute(f"CREATE TEMP TABLE etl_rebuilt AS SELECT {values} FROM {quoted}")
    db.execute(f"DROP TABLE {quoted}")
    db.execute(create.replace(definition, f"{name} {column.sql_type}"))
    db.execute(f"INSERT INTO {quoted} SELECT * FROM etl_rebuilt")
    for statement in ("DROP TABLE etl_rebuilt", *others):
        db.execute(statement)
