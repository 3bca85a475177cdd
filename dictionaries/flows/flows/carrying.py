"""Takes the SQL jobs and row plug-ins that a template names into its script, as text."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlsteps.function_files import python_text
from sqlsteps.packing import BACKEND_REQUIREMENTS, imported_neighbours, packable_job
from sqlsteps.parsing import MissingJobFile, find_job_file
from utils.errors import UserError, file_errors

from flows.held import HeldFiles
from flows.packing import ModEntry
from flows.values import texts_in

CODE_FIELDS = {"sqljobs": "file", "rowjobs": "plugin"}  # The field in which each mod names a file of code.
# What plug-ins and function files can import from the runner itself.
SUPPLIED_PACKAGES = ("etl_base", "etl", "easy_sql")


class NotHeld(Exception):
    """Says why a script cannot hold a file."""


class HeldCode:
    """The files of code that a script holds, with what they need.

    A job's function file is under the key `JOB:FILE`. All else is under its name in the template.
    """

    def __init__(self, uses: Sequence[ModEntry], folder: Path) -> None:
        self.files: dict[str, HeldFiles] = {}
        self.requirements: list[str] = []
        self.other_texts = list(texts_in([[use.key, use.fields] for use in uses if use.mod not in CODE_FIELDS]))
        named = {str(use.fields[field]): use for use in uses if (field := CODE_FIELDS.get(use.mod, "")) in use.fields}
        for name, use in named.items():
            try:
                self.add(name, Path(name) if Path(name).is_file() else folder / name, use.mod)
            except (NotHeld, MissingJobFile) as error:
                warning = f"the script will need {name} where it runs, as {error.args[0]}"
                print(f"warning: {use.place}: {warning}", file=sys.stderr)

    def add(self, name: str, path: Path, mod: str) -> None:
        if "{{" in name:
            raise NotHeld("the name has a tag")
        if mod == "rowjobs" and path.suffix.lower() not in (".py", ".rb"):
            raise NotHeld("it is a program")
        if not path.is_file():
            raise NotHeld("there is no such file here")
        found, backend = {}, ""
        if mod == "rowjobs":
            found[name] = code_files(path)
        else:
            text, job = packable_job(path)
            found[name], backend = {path.name: text, **job.included}, job.backend
            found |= {f"{name}:{file}": code_files(find_job_file(file, job.folder)) for file in job.python_files}
        for file in (Path(file).name for files in found.values() for file in files):
            if any(map(re.compile(rf"(?<![\w.-]){re.escape(file)}(?![\w-])").search, self.other_texts)):
                raise NotHeld(f"another entry names {file}, and may write it")
        self.files |= found
        self.requirements += BACKEND_REQUIREMENTS.get(backend, [])

    def imports(self) -> list[str]:
        """The packages that the Python files need installed. Two neighbours of one name would be taken for one."""
        packages, neighbours = set[str](), dict[str, str]()
        for files in self.files.values():
            python = {name: text for name, text in files.items() if name.endswith(".py")}
            for name, text in list(python.items())[1:]:
                if neighbours.setdefault(name, text) != text:
                    raise UserError(f"the flow's Python files import two modules named {name}", "Rename one.")
            local = {re.split(r"[/.]", name)[0] for name in python}
            packages |= {name for text in python.values() for name in required_imports(ast.parse(text))} - local
        return sorted(packages - sys.stdlib_module_names - set(SUPPLIED_PACKAGES))


def code_files(path: Path) -> HeldFiles:
    """A plug-in or a function file, with the local modules that it imports."""
    if path.suffix.lower() == ".rb":
        with file_errors(path):
            return {path.name: path.read_text("utf-8", "surrogateescape")}
    neighbours = {f"{name.replace('.', '/')}.py": file for name, file in imported_neighbours(path).items()}
    files = {name: python_text(file) for name, file in {path.name: str(path), **neighbours}.items()}
    for name, text in files.items():
        if any(isinstance(node, ast.Name) and node.id == "__file__" for node in ast.walk(ast.parse(text))):
            raise NotHeld(f"{name} uses __file__")
    return files


def required_imports(node: ast.AST) -> Iterator[str]:
    """The top-level packages that code imports, except under `try` or `if`.

    >>> list(required_imports(ast.parse("import a.b\\nif x: import c\\ndef f(): from d import e")))
    ['a', 'd']
    """
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module.partition(".")[0]
    elif not isinstance(node, ast.Try | ast.If):
        for child in ast.iter_child_nodes(node):
            yield from required_imports(child)
