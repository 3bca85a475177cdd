"""Finds the files that `--include` names."""

import glob
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from jodpy.errors import UsageError
from jodpy.link.carry.roots import File, SourceRoot
from jodpy.link.plan import Plan


def included_files(plan: Plan, roots: Sequence[SourceRoot]) -> list[dict[SourceRoot, File]]:
    """Each file, as it is seen from each import root. The nearest root comes first."""
    included: list[dict[SourceRoot, File]] = []
    placed = [root for root in roots if root.folder] or [SourceRoot(None, Path.cwd())]
    for pattern in plan.recipe.include:
        paths = dict.fromkeys([*_on_disk(plan, pattern), *_on_disk(plan, f"{pattern}/**")])
        views = ([(root, root.at(path)) for root in placed] for path in paths)
        found = [dict(sorted(view, key=lambda pair: pair[1].place.count("../"))) for view in views]
        stored = [{root: file} for root in roots for file in root.stored() if fnmatchcase(file.place, pattern)]
        if not (found or stored):
            remedy = "Give a glob from the current folder, such as `--include 'sql/*.sql'`."
            raise UsageError(f"--include {pattern!r} matches no file", remedy)
        included += found or stored
    return included


def is_named(plan: Plan, file: File) -> bool:
    """Whether `--include` names the file itself, and not just a folder that it is in."""
    path = file.path and file.path.parent.resolve() / file.path.name
    return any(fnmatchcase(file.place, pattern) or path in _on_disk(plan, pattern) for pattern in plan.recipe.include)


def _on_disk(plan: Plan, pattern: str) -> list[Path]:
    matches = (plan.folder / match for match in sorted(glob.glob(pattern, root_dir=plan.folder, recursive=True)))
    paths = (Path(os.path.abspath(path)) for path in matches if path.is_file() and path.suffix != ".pyc")
    return [path.parent.resolve() / path.name for path in paths]
