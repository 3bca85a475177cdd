"""The files that may name stored code, and whose names cannot be resolved."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.source.files import SUFFIXES, shown
from jodpy.store import built, walking
from jodpy.store.dictionary import Dictionary
from jodpy.store.layout import EXTRAS

_PYTHON = (*SUFFIXES, ".pyi")
# Scripts and settings. A Makefile, a Dockerfile or a crontab has no suffix.
_STARTS_CODE = ("", *_PYTHON, *".sh .bat .cmd .ps1 .mk .cron .service .tf .toml .yaml .yml .json .ini .cfg".split())
_LARGEST = 1 << 18  # a larger file is data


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
    """The modules that do not parse, and the scripts and settings that lie beside the stored files."""
    for source in (module.source for module in code.modules() if module.outline.error):
        yield OtherFile(source.file, source.data.decode(errors="replace"), is_damaged=True)
    for dictionary in code.dictionaries:
        for file in _files_beside(dictionary):
            with suppress(OSError):
                is_other = file.suffix in _STARTS_CODE and not dictionary.entries_from(file)
                if is_other and file.is_file() and file.stat().st_size < _LARGEST and not built.has_mark(file):
                    yield OtherFile(shown(file), file.read_text("utf-8", errors="replace"))


def _files_beside(dictionary: Dictionary) -> list[Path]:
    """All of a project, with its CI jobs and git-ignored modules. Any other import root may be as large as a home."""
    if project := dictionary.project:
        exclude = walking.rules_of(["!*.py", f"/{EXTRAS}", *project.exclude], project.folder)
        hidden = (*project.folder.glob(".*.y*ml"), *project.folder.glob(".github/workflows/*"))
        return [*walking.files_in(project.folder, exclude), *hidden]
    return sorted(file for folder in dictionary.root_folders().values() for file in folder.glob("[!.]*"))
