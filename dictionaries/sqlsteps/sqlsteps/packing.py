"""Turns a job, its includes and its function files into the sources of one script."""

import json
import keyword
import re
import sys
import tokenize
from modulefinder import ModuleFinder
from pathlib import Path

from utils.errors import UserError, file_errors
from utils.files import read_text

from sqlsteps.easy_names import with_supplied_imports
from sqlsteps.functions import find_job_file
from sqlsteps.parsing import SqlJob, parse_job

# What a script needs for the backend that its job names. The other engines' drivers are optional.
BACKEND_REQUIREMENTS = {
    "spark": ["pyspark>=4"],
    "clickhouse": ["clickhouse-driver"],
}
# The entry point of a job's script.
PACKED_JOB = '''\
# /// script
# dependencies = {requirements}
# ///
"""Run the SQL job {title}."""

{imports}from sqlsteps.parsing import parse_job
from sqlsteps.running import run_packed_job

JOB_SQL = {text}

INCLUDED_SQL = {{{included}}}


def packed_job():
    """Give the job, and the modules that stand for its function files."""
    return parse_job(JOB_SQL, {name!r}, includes=INCLUDED_SQL), {{{modules}}}


if __name__ == "__main__":
    run_packed_job(*packed_job(), "Run the SQL job {title}.")
'''


def readable_literal(text: str) -> str:
    r"""Write text as a Python string that keeps its lines.

    >>> import ast
    >>> ast.literal_eval(readable_literal('a\\b "c"\n\0')) == 'a\\b "c"\n\0'
    True
    """
    body = "".join(
        each if each in "\n\t" or (each.isprintable() and each != "\\") else repr(each)[1:-1] for each in text
    )
    body = re.sub(r'"(?=""|"?\Z)', r'\\"', body)
    # A comment of the job's must not pass for the script's metadata.
    return '"""\\\n' + re.sub(r"(?m)^#(?= ///)", r"\\x23", body) + '"""'


def pack_sql_job(file: str) -> dict[str, str]:
    """Give Python source by module name for a job's script, with the entry point under `__main__`."""
    sources: dict[str, str] = {}
    sources["__main__"] = add_sql_job(Path(file), sources)
    return sources


def add_sql_job(path: Path, sources: dict[str, str]) -> str:
    """Add a job's function files, and give the source of a module whose `packed_job` gives the job."""
    text = read_text(path)
    job = parse_job(text, path.name, path.parent)
    refuse_clashing_includes(job, text, path)
    names = dict.fromkeys([*job.listed("func_file_path"), *job.listed("udf_file_path")])
    modules = {name: add_python_file(find_job_file(name, job.folder), sources) for name in names}
    return PACKED_JOB.format(
        requirements=json.dumps(BACKEND_REQUIREMENTS.get(job.backend, [])),
        title=re.sub(r"[^\w .-]", "_", path.name),
        name=path.name,
        imports="".join(f"import {module}\n" for module in dict.fromkeys(modules.values())),
        text=readable_literal(text),
        included="".join(f"\n    {name!r}: {readable_literal(each)},\n" for name, each in job.included.items()),
        modules=", ".join(f"{name!r}: {module}" for name, module in modules.items()),
    )


def refuse_clashing_includes(job: SqlJob, text: str, path: Path) -> None:
    """Fail if one name stands for two included files, as a script keeps them by name."""
    carried = parse_job(text, path.name, path.parent, job.included)
    if [(step.header.text, step.body) for step in carried.steps] != [
        (step.header.text, step.body) for step in job.steps
    ]:
        raise UserError("two included files have the same name", "Rename one of them.", str(path))


def add_python_file(path: Path, sources: dict[str, str]) -> str:
    """Add a function file and the neighbours that it imports, none of which is run. Give its module's name."""
    finder = ModuleFinder([str(path.parent), "."], excludes=list(sys.stdlib_module_names))
    try:
        with file_errors(path):
            finder.run_script(str(path))
    except SyntaxError as error:
        raise UserError(error.msg, place=f"{error.filename}:{error.lineno}") from None
    for name, module in finder.modules.items():
        found = getattr(module, "__file__", None)
        if name != "__main__" and found and found.endswith(".py"):
            text = python_text(found)
            if sources.setdefault(f"{name}.__init__" if found.endswith("__init__.py") else name, text) != text:
                raise UserError(f"two modules that function files import are named {name}", "Rename one.", found)
    name, text = re.sub(r"\W", "_", path.stem), python_text(path)
    taken = {*sys.stdlib_module_names, *keyword.kwlist, "utils", "etl", "sqlsteps", "flows", "parse_job", "packed_job"}
    while name in taken or not name.isidentifier() or sources.setdefault(name, text) != text:
        name = f"job_{name}"
    return name


def python_text(path: Path | str) -> str:
    """Read a Python file in the encoding that it declares, without the declaration or the need of Easy SQL."""
    with file_errors(path), tokenize.open(path) as file:
        return with_supplied_imports(re.sub(r"\A((?:#.*\n)?)#.*coding[:=].*", r"\1#", file.read()))
