"""The command that runs a row plug-in."""

from collections.abc import Callable
from functools import partial
from typing import Literal, Unpack

from utils.errors import UserError
from utils.packages import built_in

from etl.plugins import find_plugin
from etl.row_job import Counts, audit_database, move_locally, new_job, run_job
from etl.row_options import RowOptions
from etl.row_spark import move_on_spark

# What moves the rows on each engine. `--define ROW_ENGINES=local` builds a script without Spark.
ROW_ENGINES: dict[str, Callable[..., None]] = {"local": move_locally, "spark": move_on_spark}


def rows(
    plugin: str,
    source: str,
    target: str,
    workers: int = 1,
    audit: str | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
    **options: Unpack[RowOptions],
) -> Counts:
    """Pass every row of an input through a plug-in, in order, and write the output whole or not at all.

    Args:
        plugin: a .py or .rb file, a command that filters JSON Lines, or the name of a class built into this script
        source: a file, pattern or URL as for `ingest`, or DATABASE#TABLE, or DATABASE#QUERY
        target: a .csv, .tsv or .jsonl file (gzipped or not), a .parquet file, or DATABASE#TABLE
        workers: how many processes share the rows
        audit: the URL of a database in which to record the run
        engine: where to run
        master: the Spark cluster's URL; by default Spark runs on this machine
    """
    if master and engine != "spark":
        raise UserError("--master is for Spark", "Add `--engine spark`.")
    move = built_in(ROW_ENGINES, engine, "ROW_ENGINES")
    job = new_job(find_plugin(plugin), source, target, workers, options)
    with audit_database(audit) as db:
        return run_job(job, partial(move, master=master) if master else move, db)
