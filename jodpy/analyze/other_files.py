"""The files that may name stored code, and whose names cannot be resolved."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.source.files import SUFFIXES, shown
from jodpy.store import built, walking
from jodpy.store.dictionary import Dictionary
from jodpy.store.layout import EXTRAS, MANIFEST

_PYTHON = (*SUFFIXES, ".pyi")
# Scripts and settings. A Makefile, a Dockerfile or a crontab has no suffix.
_STARTS_CODE = ("", *_PYTHON, *".sh .bat .cmd .ps1 .mk .cron .service .tf .toml .yaml .yml .json .ini .cfg".split())
_LARGEST = 1 << 18  # for `check`, a larger file is data
_STARTS_NOTHING = ".md .rst .html .htm .svg .pdf .csv .tsv .jsonl .ndjson .log .lock .orig .bak .diff .patch".split()
_CI_JOBS = (".*.y*ml", ".*/*.y*ml", ".github/*/*.y*ml")


class OtherFile(NamedTuple):
    name: str
    text: str
    is_job: bool = False  # a stored text, such as SQL with macros
    is_damaged: bool = False  # a module that does not parse; of a notebook, only the words are stored

    @property
    def is_python(self) -> bool:
        return self.name.endswith(_PYTHON) or (self.text.startswith("#!") and "python" in self.text.partition("\n")[0])


def stored_files(code: Codebase, all_data: bool = False) -> Iterator[OtherFile]:
    """The texts that are no prose, and a package's scripts and settings, or else all its data."""
    for dictionary in code.dictionaries:
        data = (name for name in dictionary.names("data") if all_data or name.endswith((*_STARTS_CODE[1:], ".txt")))
        wanted = [name for name in data if ".dist-info/" not in name or name.endswith("/entry_points.txt")]
        for entry in (*dictionary.entries("text"), *filter(None, (dictionary.entry("data", name) for name in wanted))):
            if not entry.name.endswith((".md", ".rst")):
                yield OtherFile(entry.file, entry.data.decode(errors="replace"), is_job=entry.kind == "text")


def unread_files(code: Codebase) -> Iterator[OtherFile]:
    """The modules that do not parse, and the small scripts and settings that lie beside the stored files."""
    yield from _damaged(code)
    for dictionary in code.dictionaries:
        beside = (file for folder in dictionary.root_folders().values() for file in sorted(folder.glob("[!.]*")))
        for file in _files_around(dictionary) if dictionary.project else beside:
            with suppress(OSError):
                if file.suffix in _STARTS_CODE and _is_unread(dictionary, file) and file.stat().st_size < _LARGEST:
                    yield _read(file)


def unread_files_with(code: Codebase, names: Collection[str]) -> Iterator[OtherFile]:
    """At least those that have one of `names`, of any size or kind, in all the folders around the stored files."""
    yield from _damaged(code)
    for dictionary in code.dictionaries if names else ():
        for file in _files_around(dictionary):
            with suppress(OSError):
                if file.suffix.lower() not in _STARTS_NOTHING and _is_unread(dictionary, file) and _has(file, names):
                    yield _read(file)


def _damaged(code: Codebase) -> Iterator[OtherFile]:
    for source in (module.source for module in code.modules() if module.outline.error):
        yield OtherFile(source.file, source.data.decode(errors="replace"), is_damaged=True)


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


def _is_unread(dictionary: Dictionary, file: Path) -> bool:
    return not dictionary.entries_from(file) and file.is_file() and not built.has_mark(file)


def _has(file: Path, names: Collection[str]) -> bool:
    """Whether it is text with one of `names`."""
    with file.open("rb") as stream:
        start = stream.read(8192)
        if not start or b"\0" in start:
            return False
        with mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
            return any(data.find(name.encode(), 0) >= 0 for name in names)


def _read(file: Path) -> OtherFile:
    return OtherFile(shown(file), file.read_text("utf-8", errors="replace"))
