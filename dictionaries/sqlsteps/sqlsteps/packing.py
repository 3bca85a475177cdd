"""Turns a job, its includes and its function files into the sources of one script."""

import json
import keyword
import re
import sys
from modulefinder import ModuleFinder
from pathlib import Path

from utils.errors import UserError, file_errors
from utils.files import read_text

from sqlsteps.easy_names import with_supplied_imports
from sqlsteps.function_files import python_text
from sqlsteps.functions import CommonFunctions
from sqlsteps.modelling import ModelFunctions
from sqlsteps.parsing import VIEW_KINDS, SqlJob, find_job_file, parse_job
from sqlsteps.partitions import PartitionFunctions

# What a script needs for the backend that its job names. The other engines' drivers are optional.
BACKEND_REQUIREMENTS = {
    "spark": ["pyspark>=4"],
    "clickhouse": ["clickhouse-driver"],
}
# The entry point of a job's script. The linker gives its last function a command line.
PACKED_JOB = '''\
# /// script
# dependencies = {requirements}
# ///
"""Run the SQL job {title}."""

from typing import Unpack

{imports}from sqlsteps import functions, modelling, partitions, runs, steps, templates
from sqlsteps.command import JobOptions, job_main
from sqlsteps.parsing import parse_job

# The job, as it is written in its file.
JOB_SQL = {text}

# The text of each file that it includes.
INCLUDED_SQL = {{{included}}}


def main(**options: Unpack[JobOptions]) -> None:
    """Run the SQL job {title}."""
    parts = runs.JobParts(
        steps={{{steps}}},
        run={run},
        templates={templates},
        functions=[{functions}],
        modules={{{modules}}},
    )
    job_main(parse_job(JOB_SQL, {name!r}, includes=INCLUDED_SQL), parts, options)
'''
# The module of each class of built-in functions that a script holds only if its job may call one.
OPTIONAL_FUNCTIONS = {CommonFunctions: "functions", PartitionFunctions: "partitions", ModelFunctions: "modelling"}


def readable_literal(text: str) -> str:
    r"""Write text as a Python string that keeps its lines.

    >>> import ast
    >>> ast.literal_eval(readable_literal('a\\b "c"\n\0')) == 'a\\b "c"\n\0'
    True
    """
    body = "".join(
        char if char in "\n\t" or (char.isprintable() and char != "\\") else repr(char)[1:-1] for char in text
    )
    body = re.sub(r'"(?=""|"?\Z)', r'\\"', body)
    # A comment of the job's must not pass for the script's metadata.
    return '"""\\\n' + re.sub(r"(?m)^#(?= ///)", r"\\x23", body) + '"""'


def pack_sql_job(file: str) -> dict[str, str]:
    """Give Python source by module name for a job's script, with the entry point under `__main__`."""
    path, sources = Path(file), dict[str, str]()
    text, job = packable_job(path)
    modules = {name: add_python_file(find_job_file(name, job.folder), sources) for name in job.python_files}
    kinds = dict.fromkeys(step.kind for step in job.steps)
    written = "\n".join(line.text for step in job.steps for line in (step.header, *step.lines))
    classes = [f"{module}.{kind.__name__}" for kind, module in OPTIONAL_FUNCTIONS.items() if may_call(written, kind)]
    sources["__main__"] = PACKED_JOB.format(
        requirements=json.dumps(BACKEND_REQUIREMENTS.get(job.backend, [])),
        title=re.sub(r"[^\w .-]", "_", path.name),
        name=path.name,
        imports="".join(f"import {module}\n" for module in dict.fromkeys(modules.values())),
        run="functions.FunctionRun" if has_calls(job, written) else "runs.JobRun",
        templates="templates.TemplateFiller" if "@{" in written else None,
        steps=", ".join(f'"{kind}": steps.{"view" if kind in VIEW_KINDS else kind}_step' for kind in kinds),
        functions=", ".join(classes),
        text=readable_literal(text),
        included="".join(f"\n    {name!r}: {readable_literal(sql)},\n" for name, sql in job.included.items()),
        modules=", ".join(f"{name!r}: {module}" for name, module in modules.items()),
    )
    return sources


def has_calls(job: SqlJob, written: str) -> bool:
    """Tell whether a job can call any function: in a header or a body, as its exception handler, or as a UDF."""
    has_files = job.python_files or job.listed("scala_udf_initializer")
    in_body = re.search(r"(?i)\{\s*\w+\s*\(|__exception_handler__", written)
    return bool(has_files or in_body or any(step.call or step.condition for step in job.steps))


def may_call(written: str, functions: type) -> bool:
    """Tell whether a job names one of a class's functions. An alert's condition can come from outside, and name any."""
    return not {*re.findall(r"\w+", written)}.isdisjoint([*dir(functions), "alert", "alert_with_backend"])


def packable_job(path: Path) -> tuple[str, SqlJob]:
    """Give a job's text and its parse. A script keeps includes by name, so one name must not stand for two files."""
    text = read_text(path)
    job = parse_job(text, path.name, path.parent)
    held = parse_job(text, path.name, path.parent, job.included)
    if [(step.header.text, step.body) for step in held.steps] != [(step.header.text, step.body) for step in job.steps]:
        raise UserError("two included files have the same name", "Rename one of them.", str(path))
    return text, job


def imported_neighbours(path: Path) -> dict[str, str]:
    """Give the file of each local module that a Python file imports, directly or not. None of them is run."""
    finder = ModuleFinder([str(path.parent), "."], excludes=list(sys.stdlib_module_names))
    try:
        with file_errors(path):
            finder.run_script(str(path))
    except SyntaxError as error:
        raise UserError(error.msg, place=f"{error.filename}:{error.lineno}") from None
    files = {
        name: str(getattr(module, "__file__", "")) for name, module in finder.modules.items() if name != "__main__"
    }
    return {
        name + ".__init__" * file.endswith("__init__.py"): file for name, file in files.items() if file.endswith(".py")
    }


def add_python_file(path: Path, sources: dict[str, str]) -> str:
    """Add a function file and the neighbours that it imports. Give its module's name."""
    for name, file in imported_neighbours(path).items():
        text = with_supplied_imports(python_text(file), file, in_script=True)
        if sources.setdefault(name, text) != text:
            raise UserError(f"two modules that function files import are named {name}", "Rename one.", file)
    name, text = re.sub(r"\W", "_", path.stem), with_supplied_imports(python_text(path), str(path), in_script=True)
    taken = {*sys.stdlib_module_names, *keyword.kwlist, "utils", "etl", "sqlsteps", "flows"}
    taken |= set(re.findall(r"\w+", PACKED_JOB))
    while name in taken or not name.isidentifier() or sources.setdefault(name, text) != text:
        name = f"job_{name}"
    return name
