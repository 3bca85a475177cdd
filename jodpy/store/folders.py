"""What a folder holds: modules, the data of its packages, and installed distributions."""

import csv
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeVar

from jodpy.source.files import SUFFIXES, SourceFile, import_root
from jodpy.store.built import is_built
from jodpy.store.entries import stays_below
from jodpy.store.layout import EXTRAS, MANIFEST
from jodpy.store.rewriting import is_spare
from jodpy.store.walking import files_in

# A folder of scripts may stand above years of feeds, which do not belong in a dictionary.
MOST_DATA_FILES, MOST_DATA_BYTES = 10_000, 64 * 1024 * 1024

_Path = TypeVar("_Path", str, Path)


class Contents(NamedTuple):
    modules: list[SourceFile]
    data: list[SourceFile]
    installed: set[Path]  # the files that a distribution's RECORD lists
    outputs: set[Path]  # dumps and built scripts, which are left out
    surplus: int  # how many data files are left out, since there is too much data


def contents_of(folder: Path, root: Path | None = None) -> Contents:
    root = root or import_root(folder)
    found = list(files_in(folder))
    installed = _installed_files(root, found)
    outputs = outputs_among([file for file in found if file not in installed], folder)
    own = [file for file in found if file not in installed and not is_within(file, outputs)]
    modules = [file for file in own if file.name.lower().endswith(SUFFIXES)]
    data = affordable(all_data := package_data(own, root))
    surplus = len(all_data) - len(data)
    for file in sorted(installed):
        if file.suffix != ".py":
            data.append(file)
        elif file.is_relative_to(folder):
            modules.append(file)
    return Contents(
        [SourceFile(file, root) for file in modules],
        [SourceFile(file, root) for file in data],
        installed,
        outputs,
        surplus,
    )


def package_data(found: list[Path], root: Path) -> list[Path]:
    """The files other than code in a package, which is any folder below the root that holds a `.py` file."""
    packages = {file.parent for file in found if file.suffix == ".py" and root in file.parent.parents}
    others = (file for file in found if not file.name.lower().endswith((*SUFFIXES, ".pyc")))
    others = (file for file in others if not is_spare(file))
    return [file for file in others if is_within(file, packages) or file.parent.suffix == ".dist-info"]


def affordable(found: Iterable[_Path], base: str = "") -> list[_Path]:
    """As many of these files as are worth storing, the smallest first. A build reads the others from disk."""
    sizes = {}
    for file in found:
        with suppress(OSError):
            sizes[file] = os.path.getsize(os.path.join(base, file))
    smallest = sorted(sizes, key=sizes.__getitem__)[:MOST_DATA_FILES]
    totals = accumulate(sizes[file] for file in smallest)
    return sorted(file for file, total in zip(smallest, totals, strict=True) if total <= MOST_DATA_BYTES)


def is_within(file: Path, places: set[Path]) -> bool:
    return bool(places) and (file in places or not places.isdisjoint(file.parents))


def recorded_places(record: str) -> list[str]:
    """The files below the import root that a distribution's RECORD lists, without bytecode."""
    with suppress(csv.Error):
        places = [row[0].replace("\\", "/") for row in csv.reader(record.splitlines()) if row]
        return [place for place in places if stays_below(place) and "__pycache__" not in place.split("/")]
    return []


def _installed_files(root: Path, found: Iterable[Path]) -> set[Path]:
    """All the files, hidden ones too, of the distributions that have a file among those found."""
    installed: set[Path] = set()
    records = sorted(root.glob("*.dist-info/RECORD"))
    wanted = {file.relative_to(root).as_posix() for file in found} if records else set()
    for record in records:
        places = recorded_places(record.read_text(encoding="utf-8", errors="replace"))
        if not wanted.isdisjoint(places):
            installed.update([record], (file for place in places if (file := root / place).is_file()))
    return installed


def outputs_among(found: list[Path], folder: Path) -> set[Path]:
    """The dumps and built scripts in a folder. They are copies, which would make every name in them ambiguous."""
    dumps = {file.parent for file in found if file.name == MANIFEST}
    extras = {folder / EXTRAS} if folder in dumps and (folder / EXTRAS).is_dir() else set()
    return (dumps - {folder}) | extras | {file for file in found if file.suffix == ".py" and is_built(file)}
