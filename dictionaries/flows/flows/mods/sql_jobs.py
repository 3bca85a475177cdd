"""The `sqljobs` mod, which runs an SQL step job."""

from contextlib import ExitStack

from sqlsteps.function_files import load_python_file
from sqlsteps.parsing import parse_job, read_job
from sqlsteps.processor import ALL_PARTS
from sqlsteps.running import prepared_run

from flows.entries import Entry, mod
from flows.held import unpacked
from flows.outline import mapping_of
from flows.tags import joined


def _check_sql_job(entry: Entry) -> None:
    """Refuse an SQL job that could not run."""
    entry.require("file")
    mapping_of(entry.fields.get("vars"), "`vars`")


@mod(check=_check_sql_job, fields=["file", "db", "vars", "audit"], refuses="all")
def sqljobs_mod(entry: Entry) -> None:
    """Run the job in `file` on the database `db`, starting with the variables in `vars`."""
    written = mapping_of(entry.fields.get("vars"), "`vars`")
    variables = {name: joined(entry.pieces(value), trim=True) for name, value in written.items()}
    file, held = entry.path("file"), entry.context.files
    with ExitStack() as stack:
        if file in held:
            (name, text), *included = held[file].items()
            job = parse_job(text, name, includes=dict(included))
            paths = {name: stack.enter_context(unpacked(held[f"{file}:{name}"])) for name in job.python_files}
        else:
            job, paths = read_job(file), {}
        parts = ALL_PARTS._replace(modules={name: load_python_file(path) for name, path in paths.items()})
        db, audit = entry.optional_path("db"), entry.optional_path("audit")
        with prepared_run(job, parts, db, variables, (), False, audit) as run:
            entry.result["steps"] = len(run.run(report=entry.context.console.echo))
