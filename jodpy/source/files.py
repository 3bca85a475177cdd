"""Finds the Python files that a path stands for, and names their modules."""

import os
import re
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.source.module import Source
from jodpy.source.text import MAX_SOURCE_BYTES

SUFFIXES = (".py", ".pyw", ".ipynb")
MAX_NOTEBOOK_BYTES = 256 * 1024 * 1024  # outputs included; they are not stored
_INSTALLED = ("site-packages", "dist-packages")
NEVER_SOURCE = ("__pycache__", "node_modules", *_INSTALLED)


class SourceFile(NamedTuple):
    path: Path  # absolute
    root: Path  # the folder that its imports start from
    ending: str = ""  # is added to its module's name

    @property
    def relative(self) -> str:
        return self.path.relative_to(self.root).as_posix()

    def read(self) -> Source:
        require_text_name(self.relative, shown(self.path))
        name, suffix = module_name(self.relative) + self.ending, self.path.suffix.lower()
        if suffix in (".pyw", ".ipynb") and self.path.with_suffix(".py").is_file():
            name += f"_{suffix[1:]}"  # the plain name belongs to the file that an import finds
        return Source(name, self.relative, read_source(self.path))


def require_text_name(name: str, place: str) -> None:
    try:
        name.encode()
    except UnicodeError:
        raise BadSource("has a name that is not UTF-8", "Rename it.", place) from None


def module_name(relative: str) -> str:
    """`pkg.month_end` for `pkg/month-end.py`."""
    *folders, last = relative.split("/")
    stem = last.rpartition(".")[0] if last.lower().endswith(SUFFIXES) else last
    pieces = folders if folders and last == "__init__.py" else [*folders, stem]
    # macOS spells an accented letter as two characters, and a keyboard as one.
    pieces = [unicodedata.normalize("NFC", piece) for piece in pieces]
    return ".".join(piece if piece.isidentifier() else re.sub(r"\W", "_", piece) for piece in pieces)


def shown(path: Path) -> str:
    """A path as messages name it: relative if it is below the current folder."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def stored_form(kind: str, path: Path) -> bytes:
    """The bytes that are stored for a file as an entry of this kind."""
    return read_source(path) if kind == "module" else read_bytes(path)


def read_source(path: Path) -> bytes:
    """The bytes that are stored for this file."""
    data = read_bytes(path)
    if path.suffix.lower() == ".ipynb":
        from jodpy.source import notebook

        return notebook.strip(data, shown(path))
    return data


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unless there are too many to store."""
    limit = MAX_NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else MAX_SOURCE_BYTES
    try:
        if path.stat().st_size > limit:
            raise BadSource(f"is larger than {limit >> 20} MB", "Keep data out of dictionaries.", shown(path))
        if not path.is_file():
            raise BadSource("is not a regular file", place=shown(path))
        return path.read_bytes()
    except OSError as error:
        raise BadSource(f"cannot be read: {error.strerror}", place=shown(path)) from None


def is_python(path: Path) -> bool:
    """Whether a file that was named outright is Python: by its suffix, or by its `#!` line."""
    if path.suffix:
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return bool(re.match(rb"#!.*python", file.readline(200)))


def import_root(folder: Path) -> Path:
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder = folder.parent
    return folder


def packages_above(file: SourceFile) -> list[SourceFile]:
    inits = [folder / "__init__.py" for folder in file.path.parents if file.root in folder.parents]
    return [SourceFile(path, file.root) for path in inits if path != file.path and path.is_file()]


def neighbour(file: SourceFile, module: str, added: Sequence[Path] = ()) -> SourceFile | None:
    """The file that `import module` finds: in this file's import root, its own folder, or the `added` ones."""
    pieces, is_library = module.split("."), _holds_libraries(file.root)
    if not all(pieces) or (is_library and pieces[0] != module_name(file.relative).split(".")[0]):
        return None
    is_standard = pieces[0] in sys.stdlib_module_names
    for folder in [file.root] if is_library or is_standard else [file.root, file.path.parent, *added]:
        base = folder.joinpath(*pieces)
        for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if os.path.isfile(path) and (folder == file.root or not _holds_libraries(folder)):
                return SourceFile(path, file.root if folder.is_relative_to(file.root) else folder)
    return None


def _holds_libraries(root: Path) -> bool:
    """Whether the other modules in `root` are installed libraries, not the user's own."""
    return root.name in _INSTALLED or ((root / "os.py").is_file() and (root / "abc.py").is_file())


def is_environment(folder: Path) -> bool:
    return folder.name in NEVER_SOURCE or is_python_environment(folder)


def is_python_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
