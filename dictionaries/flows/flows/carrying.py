"""Takes the SQL jobs and row plug-ins that a template names into its script."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from sqlsteps.packing import add_python_file, add_sql_job, readable_literal
from sqlsteps.parsing import MissingJobFile, read_job
from utils.errors import file_errors

from flows.checking import texts_in
from flows.loading import load_dependence
from flows.packing import Use

CODE_FIELDS = {"sqljobs": "file", "rowjobs": "plugin"}  # The field in which each mod names a file of code.

# The module that stands for a Ruby plug-in.
PACKED_RUBY = '''\
from etl.foreign import start_ruby

RUBY_PLUGIN = {text}


def start_plugin():
    """Start the Ruby plug-in in a worker."""
    return start_ruby({name!r}, RUBY_PLUGIN.encode(errors="surrogateescape"))
'''


def carried_files(uses: Sequence[Use], folder: Path, sources: dict[str, str]) -> dict[str, str]:
    """Add each file of code to `sources`, and give the full name of what stands for it, by its name in the template.

    A file that cannot be taken is reported. It is looked for in the current folder, then in `folder`.
    """
    named = {str(use.fields[field]): use for use in uses if (field := CODE_FIELDS.get(use.mod, "")) in use.fields}
    others = [text for use in uses if use.mod not in CODE_FIELDS for text in texts_in([use.key, use.fields])]
    carried = {}
    for name, use in named.items():
        path = Path(name) if Path(name).is_file() else folder / name
        if obstacle := _obstacle(name, path, use.mod, others):
            print(f"warning: {use.place}: the script will need {name} where it runs, as {obstacle}", file=sys.stderr)
        else:
            carried[name] = _add_file(name, path, use.mod, sources)
    return carried


def _obstacle(name: str, path: Path, mod: str, others: Sequence[str]) -> str:
    """Why a script cannot hold a file, if it cannot."""
    if "{{" in name:
        return "the name has a tag"
    if mod == "rowjobs" and path.suffix.lower() not in (".py", ".rb"):
        return "it is a program"
    if not path.is_file():
        return "there is no such file here"
    if _is_named(path.name, others):
        return "another entry names it, and may write it"
    try:
        parts, modules = _parts_of(path, mod)
    except MissingJobFile as error:
        return error.cause
    if part := next((each for each in parts if _is_named(Path(each).name, others)), None):
        return f"another entry names its {part}, and may write that"
    # A script loads its modules once, before the first entry has made any file.
    return next((f"{module}.py {how}" for module, text in modules.items() if (how := load_dependence(text))), "")


def _is_named(file: str, texts: Sequence[str]) -> bool:
    """Tell whether a file's name is in any of some texts."""
    return any(map(re.compile(rf"(?<![\w.-]){re.escape(file)}(?![\w-])").search, texts))


def _parts_of(path: Path, mod: str) -> tuple[list[str], dict[str, str]]:
    """The names of the files that a job or plug-in brings with it, and the source of its Python modules."""
    modules: dict[str, str] = {}
    parts: list[str] = []
    if mod == "sqljobs":
        add_sql_job(path, modules)
        parts = list(read_job(path).included)
    elif path.suffix.lower() == ".py":
        add_python_file(path, modules)
    return [*parts, *(f"{module.replace('.', '/')}.py" for module in modules)], modules


def _add_file(name: str, path: Path, mod: str, sources: dict[str, str]) -> str:
    """Add a file's modules, and give the full name of the word that a mod uses in its place."""
    if mod == "rowjobs" and path.suffix.lower() == ".py":
        return f"{add_python_file(path, sources)}.Etl"
    if mod == "sqljobs":
        word, source = "packed_job", add_sql_job(path, sources)
    else:
        with file_errors(path):
            text = path.read_text("utf-8", "surrogateescape")
        word, source = "start_plugin", PACKED_RUBY.format(text=readable_literal(text), name=name)
    module = "flow_" + re.sub(r"(?a)\W", "_", path.name)
    while module in sources:
        module += "_"
    sources[module] = source
    return f"{module}.{word}"
