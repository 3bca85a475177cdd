"""The command that runs a row plug-in."""

from functools import partial
from typing import Literal

from utils.errors import UserError

from etl.plugins import find_plugin
from etl.row_job import Counts, Job, audit_database, move_locally, run_job
from etl.row_spark import move_on_spark
from etl.schemas import read_columns
from etl.sources import Reading


def rows(
    plugin: str,
    source: str,
    target: str,
    workers: int = 1,
    schema: str | None = None,
    max_rejects: int = 0,
    rejects: str | None = None,
    old_rows: Literal["refuse", "append", "replace"] = "refuse",
    audit: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    header_line: int | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
) -> Counts:
    """Pass every row of an input through a plug-in, in order, and write the output whole or not at all.

    Args:
        plugin: a .py or .rb file, a command that filters JSON Lines, or the name of a class built into this script
        source: a .csv, .tsv or .jsonl file (gzipped or not), a .parquet file, or URL#TABLE
        target: the output, in any of the same forms
        workers: how many processes share the rows
        schema: a file of columns and types to enforce, as the `schema` command writes it
        max_rejects: how many bad rows may go to the rejects file before the run fails
        rejects: the rejects file; by default TARGET.rejects.jsonl
        old_rows: what to do if the target is a table that has rows
        audit: the URL of a database in which to record the run
        encoding: the input's encoding, if it is not Unicode or Windows-1252
        delimiter: the input's delimiter, if it cannot be found
        quoted: whether double quotes in the input enclose fields, or are ordinary characters
        header_line: the line of the input's header, if it cannot be found
        engine: where to run
        master: the Spark cluster's URL; by default Spark runs on this machine
    """
    if master and engine != "spark":
        raise UserError("--master is for Spark", "Add `--engine spark`.")
    declared = read_columns(schema) if schema else None
    reading = Reading(encoding, delimiter, quoted, header_line)
    job = Job(find_plugin(plugin), source, target, workers, declared, max_rejects, rejects, old_rows, reading)
    with audit_database(audit) as db:
        return run_job(job, partial(move_on_spark, master) if engine == "spark" else move_locally, db)
