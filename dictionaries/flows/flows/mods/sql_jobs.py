"""The `sqljobs` mod, which runs an SQL step job."""

from contextlib import ExitStack

from sqlsteps.function_files import load_python_file
from sqlsteps.parsing import parse_job, read_job
from sqlsteps.processor import ALL_PARTS
from sqlsteps.runs import run_with_parts

from flows.entries import Entry, mod
from flows.held import unpacked


@mod(required=["file"], fields=["file", "db", "vars", "audit"], mappings=["vars"], refuses="all")
def sqljobs_mod(entry: Entry) -> None:
    """Run the job in `file` on the database `db`, starting with the variables in `vars`."""
    file, held = entry.path("file"), entry.context.flow.files
    with ExitStack() as stack:
        if file in held:
            (name, text), *included = held[file].items()
            job = parse_job(text, name, includes=dict(included))
            paths = {name: stack.enter_context(unpacked(held[f"{file}:{name}"])) for name in job.python_files}
        else:
            job, paths = read_job(file), {}
        parts = ALL_PARTS._replace(modules={name: load_python_file(path) for name, path in paths.items()})
        db, audit, report = entry.optional_path("db"), entry.optional_path("audit"), entry.console.echo
        entry.result["steps"] = len(run_with_parts(parts, job, db, entry.texts("vars"), report=report, audit=audit))
