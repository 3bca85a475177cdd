"""The files and strings that may name stored code, and whose names cannot be resolved."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Unit
from jodpy.program.stdlib import is_standard
from jodpy.source.files import SUFFIXES, shown
from jodpy.store import built, walking
from jodpy.store.dictionary import Dictionary
from jodpy.store.layout import EXTRAS, MANIFEST

FIRST_ARGUMENT = re.compile(r"""\(\s*["']([\w./]+)["']""")
_PYTHON = (*SUFFIXES, ".pyi")
_PROSE = (".md", ".rst")
_NAME_NO_CODE = (*_PROSE, *".html .htm .svg .pdf .csv .tsv .jsonl .ndjson .log .lock .orig .bak .diff .patch".split())
_LARGEST = 1 << 18  # for `check`, a larger file is data
_CI_JOBS = (".*.y*ml", ".*/*.y*ml", ".github/*/*.y*ml")


class OtherFile(NamedTuple):
    name: str
    text: str
    is_job: bool = False  # a stored text, such as SQL with macros
    is_damaged: bool = False  # a module that does not parse; of a notebook, only the words are stored

    @property
    def is_python(self) -> bool:
        return self.name.endswith(_PYTHON) or (self.text.startswith("#!") and "python" in self.text.partition("\n")[0])


def word_pattern(module: str, name: str) -> str:
    """How a command line or a setting names a word."""
    module = re.escape(module.rpartition(".")[2])
    return rf"(?<![\w-]){module}([.:]| import [\w, (]*\b){name}\b"


def statements_naming_module(code: Codebase, unit: Unit) -> Iterator[Statement]:
    """Those that give a module's name or file to code that is not standard, as `from_object("settings")` does."""
    for statement in code.mentions(unit.name.rpartition(".")[2]):
        named = (call for call in FIRST_ARGUMENT.finditer(statement.code) if call[1] in (unit.name, unit.source.file))
        if calls := {statement.part.code + call.start() for call in named}:
            standard = (use for use in code.uses(statement) if is_standard(code.resolver.outside_name(use)))
            if calls - {use.ref.spans[-1] for use in standard}:
                yield statement


def stored_files(code: Codebase, all_data: bool = False) -> Iterator[OtherFile]:
    """The texts that are no prose, and a package's scripts and settings, or else all its data."""
    for dictionary in code.dictionaries:
        data = (name for name in dictionary.names("data") if all_data or not name.endswith(_NAME_NO_CODE))
        wanted = [name for name in data if ".dist-info/" not in name or name.endswith("/entry_points.txt")]
        for entry in (*dictionary.entries("text"), *filter(None, (dictionary.entry("data", name) for name in wanted))):
            if not entry.name.endswith(_PROSE) and (all_data or b"\0" not in entry.data):
                yield OtherFile(entry.file, entry.data.decode(errors="replace"), is_job=entry.kind == "text")


def unread_files(code: Codebase, names: Collection[str] | None = None) -> Iterator[OtherFile]:
    """The modules that do not parse, and the files around the stored ones: with one of `names`, or else small."""
    for source in (module.source for module in code.modules() if module.outline.error):
        yield OtherFile(source.file, source.data.decode(errors="replace"), is_damaged=True)
    for dictionary in code.dictionaries:
        beside = (file for folder in dictionary.root_folders().values() for file in sorted(folder.glob("[!.]*")))
        for file in _files_around(dictionary) if names or dictionary.project else beside:
            with suppress(OSError):
                may_name_code = file.suffix.lower() not in _NAME_NO_CODE and not dictionary.entries_from(file)
                if may_name_code and file.is_file() and _is_wanted(file, names) and not built.has_mark(file):
                    yield OtherFile(shown(file), file.read_text("utf-8", errors="replace"))


def _files_around(dictionary: Dictionary) -> Iterator[Path]:
    """All of a project, or of the repository or folder of each import root, with CI jobs and git-ignored modules."""
    if project := dictionary.project:
        yield from _files_below(project.folder, project.exclude)
        return
    roots = (walking.top_of(root) or root for root in dictionary.root_folders().values() if root.is_dir())
    for folder in dict.fromkeys(roots):
        found = _files_below(folder, ["*/"] if Path.home().is_relative_to(folder) else [])  # a home is too large
        dumps = {file.parent for file in found if file.name == MANIFEST}
        yield from (file for file in found if dumps.isdisjoint(file.parents))


def _files_below(folder: Path, exclude: Sequence[str]) -> list[Path]:
    rules = walking.rules_of(["!*.py", f"/{EXTRAS}", *exclude], folder)
    return [*walking.files_in(folder, rules), *(file for glob in _CI_JOBS for file in sorted(folder.glob(glob)))]


def _is_wanted(file: Path, names: Collection[str] | None) -> bool:
    with file.open("rb") as stream:
        start = stream.read(8192)
        if not start or b"\0" in start:
            return False
        with mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
            return len(data) < _LARGEST if names is None else any(data.find(name.encode(), 0) >= 0 for name in names)
