"""The `sqljobs` mod, which runs an SQL step job."""

from sqlsteps.running import run_sql_job

from flows.entries import Entry, mod
from flows.outline import mapping_of
from flows.tags import joined


def _check_sql_job(entry: Entry) -> None:
    """Refuse an SQL job that could not run."""
    entry.require("file")
    mapping_of(entry.fields.get("vars"), "`vars`")


@mod(check=_check_sql_job, fields=["file", "db", "vars"], refuses="all")
def sqljobs_mod(entry: Entry) -> None:
    """Run the job in `file` on the database `db`, starting with the variables in `vars`."""
    written = mapping_of(entry.fields.get("vars"), "`vars`")
    variables = {name: joined(entry.pieces(value), trim=True) for name, value in written.items()}
    file = entry.path("file")
    job, modules = entry.scene.files[file]() if file in entry.scene.files else (file, None)
    steps = run_sql_job(job, entry.optional_path("db"), variables, report=entry.scene.console.echo, modules=modules)
    entry.result["steps"] = len(steps)
