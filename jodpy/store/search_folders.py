"""Where stored modules stood on disk, and so which folders Python would search for a module's imports."""

import posixpath
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module
from jodpy.store.project.dictionary import root_of_label
from jodpy.store.search_path import COMPUTED, added_folders

# Its first piece is the label of an import root, or in a project, whose roots are all in one tree, empty.
Folder = tuple[str, ...]

_BASE = "/" + "\0/" * 20  # stands for the folders above a tree


class Folders:
    """The folders of one dictionary's modules."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary, self.project = dictionary, dictionary.project
        self.homes: dict[str, dict[Folder, str]] = {}  # by importable name: the stored name in each folder that has it
        self.packages: set[Folder] = set()
        self._added: dict[str, list[tuple[Folder, bool]]] = {}
        self._used: dict[Folder, bool] = {}
        for name, label, file in dictionary.module_files():
            pieces, path, root = name.split("."), file.removesuffix(".py").split("/"), self.root(label)
            if path[-1] == "__init__":
                self.packages.add((*root, *path[:-1]))
            for depth in range(min(len(pieces), len(path))) if file.endswith(".py") else ():
                self.homes.setdefault(path[depth], {})[(*root, *path[:depth])] = ".".join(pieces[: depth + 1])

    def root(self, label: str) -> Folder:
        if self.project is None:
            return (label,)
        return ("", *(piece for piece in root_of_label(label).split("/") if piece not in ("", ".")))

    def folder_of(self, module: Module) -> Folder:
        return (*self.root(module.props.get("root", "")), *module.source.file.split("/")[:-1])

    def on_disk(self, folder: Folder) -> Path | None:
        top = self._tops.get(folder[0])
        return top.joinpath(*folder[1:]) if top else None

    @cached_property
    def _tops(self) -> dict[str, Path]:
        return {"": self.project.folder} if self.project else self.dictionary.root_folders()

    # ---- the search path ----

    def before_root(self, importer: Module, top: str) -> Iterator[Folder]:
        """The folders that come before the importer's root: those that it puts first, and a script's own."""
        yield from (folder for folder, is_first in self.added_by(importer) if is_first)
        own, root = self.folder_of(importer), self.root(importer.props.get("root", ""))
        for folder in (own[:end] for end in range(len(own), len(root), -1)):
            if folder not in self.homes[top]:
                continue
            is_plain = folder not in self.packages
            if top in sys.stdlib_module_names:
                is_searched = is_plain and folder == own and not self.is_used_as_package(folder)
            else:
                is_searched = not self.is_used_as_package(folder) or (
                    is_plain and folder == own and is_script(importer)
                )
            if is_searched:
                yield folder

    def after_root(self, importer: Module, top: str) -> Iterator[Folder]:
        """Then those that it appends, the plain folders that it is in, and the roots that all its neighbours have."""
        yield from (folder for folder, is_first in self.added_by(importer) if not is_first)
        own = self.folder_of(importer)
        for folder in (own[:end] for end in range(len(own), 0, -1)):
            if len(folder) == 1 or not (folder in self.packages or self._is_namespace(folder, top)):
                yield from (folder, (*folder, "src"))
        yield from self._project_roots
        shared = [folder for folder in self.homes[top] if folder[0] == own[0] and self._is_shared(folder, top)]
        yield from shared if len(shared) == 1 else ()

    def added_by(self, module: Module) -> list[tuple[Folder, bool]]:
        """The folders that a module adds to `sys.path`, and whether it puts each one first."""
        if module.name not in self._added:
            self._added[module.name] = list(self._read_additions(module))
        return self._added[module.name]

    def may_search_any(self, module: Module) -> bool:
        """Whether a module puts a folder that cannot be worked out first on `sys.path`."""
        return any(is_first and folder[-1] == COMPUTED for folder, is_first in self.added_by(module))

    def _read_additions(self, module: Module) -> Iterator[tuple[Folder, bool]]:
        if {"sys", "site"}.isdisjoint(module.outline.packages) and b"os.sys" not in module.source.data:
            return
        tree, *below = self.folder_of(module)
        here = posixpath.join(_BASE, *below)
        for added in added_folders(module.source, posixpath.join(here, "module.py")):
            # A relative path starts from wherever the script is run. That does not put a package's inside on the path.
            is_own = posixpath.normpath(added.folder) == "." and (tree, *below) in self.packages
            for start in (_BASE,) if is_own else (here, _BASE):
                if (path := posixpath.normpath(posixpath.join(start, added.folder)) + "/").startswith(_BASE):
                    yield (tree, *path.removeprefix(_BASE).split("/")[:-1]), added.is_first

    @cached_property
    def _project_roots(self) -> list[Folder]:
        from jodpy.store.project.naming import import_roots

        if self.project is None:
            return []
        folders = {folder[1:end] for homes in self.homes.values() for folder in homes for end in range(len(folder) + 1)}
        roots = import_roots(self.project, folders, {package[1:] for package in self.packages})
        return [("", *root) for root in roots]

    def _is_shared(self, folder: Folder, top: str) -> bool:
        """Whether `top` can be imported from anywhere: its folder can be installed, or is added to `sys.path`."""
        return ((*folder, top) in self.packages and self.is_installable(folder)) or folder in self._added_by_any

    def is_installable(self, folder: Folder) -> bool:
        """Whether a folder, or the one above a `src`, is a project whose packages can be installed."""
        place = self.on_disk(folder[:-1] if folder[1:][-1:] == ("src",) else folder)
        return bool(place and any((place / name).is_file() for name in ("pyproject.toml", "setup.py", "setup.cfg")))

    @cached_property
    def _added_by_any(self) -> set[Folder]:
        modules = filter(None, map(self.dictionary.module, self.dictionary.modules_holding(b"sys.path")))
        return {folder for module in modules for folder, _ in self.added_by(module)}

    # ---- what a folder is for ----

    def _is_namespace(self, folder: Folder, top: str) -> bool:
        """Whether a plain folder is surely not on `sys.path`, so that its `top` is not what `import top` means."""
        if folder not in self.homes[top] or not self.is_used_as_package(folder):
            return False
        # As in `connectors/redis/client.py`, which imports the installed redis.
        importers = self.dictionary.modules_importing([top])
        is_wrapper = any(f"{importer}.".startswith(f"{self.homes[top][folder]}.") for importer in importers)
        return is_wrapper or any(folder[:end] in self.packages for end in range(len(folder)))

    def is_used_as_package(self, folder: Folder) -> bool:
        """Whether code imports the folder's modules through it. A folder of scripts may have an `__init__.py` too."""
        if folder not in self._used:
            pairs, heads = self._imports
            is_used = any(folder in self.homes.get(child, ()) for child in pairs.get(folder[-1], ()))
            if not is_used and folder in self.packages:
                is_used = folder[-1] in heads or (folder[:-1] in self.packages and self.is_used_as_package(folder[:-1]))
            self._used[folder] = is_used
        return self._used[folder]

    @cached_property
    def _imports(self) -> tuple[dict[str, set[str]], set[str]]:
        """What follows each piece of the imported names, and their first pieces."""
        names = [name.split(".") for name in self.dictionary.all_imports()]
        pairs: dict[str, set[str]] = {}
        for parent, child in (pair for pieces in names for pair in pairwise(pieces)):
            pairs.setdefault(parent, set()).add(child)
        return pairs, {pieces[0] for pieces in names}


def is_script(module: Module) -> bool:
    return module.source.is_notebook or any(part.kind == "main" for part in module.outline.parts)
