"""The command that loads a file with its values as typed."""

from pathlib import Path
from typing import Literal, Unpack, cast

from utils.options import check_keywords
from utils.progress import say

from etl.audit import new_run_id
from etl.bulk_survey import row_matcher
from etl.database import connect
from etl.file_loading import FileOptions, save_rejects, spooled
from etl.load import check_old_rows, load_spool, typed_columns
from etl.load_options import stated_kinds
from etl.padding import zeros_question
from etl.planning import Policy
from etl.sources import all_sources
from etl.spool import Intake


def loadcsv(
    file: Path,
    table: str,
    db: str = "duckdb:///etl.duckdb",
    old_rows: Literal["refuse", "append", "replace"] = "refuse",
    **options: Unpack[FileOptions],
) -> str:
    """Load a file into a table, all or nothing. A missing table is made with columns of text; `ingest` finds types.

    Args:
        file: The file to read.
        table: The table to load.
        db: The database's URL: duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME.
        old_rows: What to do if the table has rows.
    """
    check_keywords(options, FileOptions.__annotations__)
    count, replace, run_id = 0, old_rows == "replace", new_run_id()
    with connect(db) as database, database.transaction():
        check_old_rows(database, table, old_rows)
        is_plain = not (stated_kinds(options) or options.get("rename"))
        for source in all_sources(str(file), options):
            is_alone = source.format == "csv" and (replace or not database.has_rows(table))  # no codes to compare
            surveyed = typed_columns(database, table, {}) if is_plain and is_alone else None
            intake = Intake(surveyed, make_matcher=row_matcher if database.engine == "duckdb" else None)
            with spooled(source, options, intake, makes_table=not database.columns(table)) as spool:
                own, policy = cast(FileOptions, source.options), Policy(from_file=True, review=zeros_question)
                loaded = load_spool(database, table, spool, policy, own, replace=replace)
                save_rejects(database, table, run_id, spool, loaded.rejects, say)
            count, replace = count + loaded.rows, False
    return f"{table}: {count:,} rows loaded"
