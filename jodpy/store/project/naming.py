"""Gives each file of a project its import root, so that a module is named as the project imports it.

`src/pkg/io.py` is `pkg.io`. Where that name could mean two things, as with `a/config.py` and
`b/config.py`, a file is named by its whole path. The names depend only on the files, so they are
the same in every clone. What an import means is decided apart from this, by `program.finder`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import PurePosixPath

from jodpy.store.project.settings import Project

Folder = tuple[str, ...]

RELATIVE = "."  # among a file's imports, if any of them is relative

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+\(?\s*([\w.]+|\*)", re.MULTILINE)


def imports_in(data: bytes) -> list[str]:
    """Roughly what a file imports. The exact answer needs the module's name, which is yet to be chosen."""
    names = (b".".join(filter(None, found)).decode() for found in _IMPORT.findall(data))
    return sorted({RELATIVE if name.startswith(".") else name for name in names})


def import_roots(project: Project, folders: Collection[Folder], packages: Collection[Folder]) -> list[Folder]:
    """The roots that are stated, and those that are usual: `src`, and Airflow's `dags` and `plugins`."""
    usual = [PurePosixPath(root).parts for root in project.packaging_roots()] + [("src",)]
    for dags in sorted(folder for folder in folders if folder[-1:] == ("dags",) and folder[:-1] not in packages):
        usual += [dags, (*dags[:-1], "plugins")]
    stated = [PurePosixPath(root).parts for root in project.roots]
    return [root for root in dict.fromkeys([*stated, *usual]) if root and root in folders]


def roots_of(project: Project, imports: Mapping[str, Iterable[str]]) -> dict[str, Folder]:
    """The import root of each module's file, given what each one imports."""
    paths = {place: tuple(place.split("/")) for place in imports}
    naming = _Naming(project, {path: imports[place] for place, path in paths.items()})
    tops = {place: next(naming.tops_above(path), path[:1]) for place, path in paths.items()}
    claims = Counter(_stem(top[-1]) for top in {(*top[:-1], _stem(top[-1])) for top in tops.values()})
    return {place: top[:-1] if claims[_stem(top[-1])] == 1 else () for place, top in tops.items()}


class _Naming:
    def __init__(self, project: Project, imports: Mapping[Folder, Iterable[str]]) -> None:
        self.packages = {path[:-1] for path in imports if path[-1] == "__init__.py"}
        dotted = [name.split(".") for name in {name for names in imports.values() for name in names}]
        self.heads = {pieces[0] for pieces in dotted}
        pairs = {pair for pieces in dotted for pair in pairwise(pieces)}
        steps = {path[:end] for path in imports for end in range(2, len(path) + 1)}
        # A folder that is imported through, as in `from src.pkg import io`, is part of its modules' names.
        self.named = {step[:-1] for step in steps if (step[-2], _stem(step[-1])) in pairs}
        self.named |= {path[:-1] for path, names in imports.items() if RELATIVE in names}
        stated = {PurePosixPath(root).parts for root in project.roots}
        roots = import_roots(project, {step[:-1] for step in steps}, self.packages)
        self.roots = {root for root in roots if root in stated or root not in self.packages}

    def tops_above(self, path: Folder) -> Iterator[Folder]:
        """The top-level packages or modules that a file could belong to, the nearest first."""
        for end in range(len(path), 1, -1):
            top, folder = path[:end], path[: end - 1]
            is_imported_package = top in self.packages and folder not in self.packages and top[-1] in self.heads
            if (folder in self.roots or is_imported_package) and folder not in self.named and top[-1] != "__init__.py":
                yield top


def _stem(name: str) -> str:
    return name.removesuffix(".py").removesuffix(".pyw").removesuffix(".ipynb")
