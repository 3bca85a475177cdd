"""Finds the files that `--include` names."""

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from jodpy.errors import UsageError
from jodpy.link.carry.roots import File, Root


def included_files(patterns: Sequence[str], roots: Sequence[Root]) -> dict[Root, list[File]]:
    included: dict[Root, list[File]] = {}
    for pattern in patterns:
        stored = ((root, file) for root in roots for file in root.stored() if fnmatchcase(file.place, pattern))
        if not (found := list(_on_disk(pattern, roots)) or list(stored)):
            remedy = "Give a glob from the current folder, such as `--include 'sql/*.sql'`."
            raise UsageError(f"--include {pattern!r} matches no file", remedy)
        for root, file in found:
            included.setdefault(root, []).append(file)
    return included


def _on_disk(pattern: str, roots: Sequence[Root]) -> Iterator[tuple[Root, File]]:
    """Each file with the root that is nearest to it."""
    matches = [Path(os.path.abspath(match)) for match in sorted(glob.glob(pattern, recursive=True))]
    below = (sorted(glob.glob(f"{glob.escape(str(match))}/**", recursive=True)) for match in matches if match.is_dir())
    paths = [path for path in (*matches, *(Path(path) for paths in below for path in paths)) if path.is_file()]
    placed = [root for root in roots if root.folder] or [Root(None, Path.cwd())]
    for path in dict.fromkeys(path.parent.resolve() / path.name for path in paths if path.suffix != ".pyc"):
        root = min(placed, key=lambda root: root.at(path).place.split("/").count(".."))
        yield root, root.at(path)
