"""Finds the stored module that an import names: own root, standard library, the path, outside."""

import re
import sys
from collections.abc import Callable, Sequence

from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

# Python has these loaded before it looks at any script's folder, so no file can shadow them.
_PRELOADED = frozenset("abc builtins codecs encodings genericpath io ntpath os posixpath site stat sys time".split())
_PATH_ENTRY = re.compile(r"""^[ \t]*sys\.path\.(?:insert|append)\(.*["'][./]*(\w[\w/]*?)/?["']""", re.MULTILINE)


class Shelf:
    """Where the modules below one top-level name are looked up."""

    def __init__(self, dictionaries: Sequence[Dictionary], unstored: dict[str, Module], shipped: bool) -> None:
        self._dictionaries, self._unstored, self.shipped = dictionaries, unstored, shipped

    def module(self, name: str) -> Module | None:
        if name in self._unstored:
            return self._unstored[name]
        for dictionary in self._dictionaries:
            module = dictionary.module(name) if dictionary.may_hold(name) else None
            if module and (not self.shipped or dictionary.shipped or module.props.get("copy")):
                return module
        return None

    def holds(self, name: str) -> bool:
        """Whether `name` is a module, or a folder of modules."""
        if any(each == name or each.startswith(f"{name}.") for each in self._unstored):
            return True
        holders = (each for each in self._dictionaries if each.shipped or not self.shipped)
        return bool(self.module(name)) or any(
            each.may_hold(name) and each.root_of(name) is not None for each in holders
        )


class Finder:
    def __init__(
        self, path: DictionaryPath, externals: Sequence[str], unstored: Sequence[Module], note: Callable[[str], None]
    ) -> None:
        self._path, self._externals, self._note = path, externals, note
        # A packed job's entry point is named after its file, and must not hide a module of that name.
        self._unstored = {module.name: module for module in unstored if not module.props.get("copy")}
        self.own = Shelf([each for each in path.dictionaries if not each.shipped], self._unstored, False)
        self.shipped = Shelf(path.dictionaries, {}, True)
        self._files = Shelf([], self._unstored, False)

    def shelf_of(self, module: Module) -> Shelf:
        shipped = (module.dictionary and module.dictionary.shipped) or module.props.get("copy")
        return self.shipped if shipped else self.own

    def find(self, importer: Module, dotted: str, name: str = "") -> tuple[Shelf, str] | None:
        """Where `from dotted import name` leads, and the stored name of `dotted`. None if outside."""
        top = dotted.partition(".")[0]
        if any(f"{dotted}.{name}.".startswith(f"{each}.") for each in self._externals):
            return None
        if importer.dictionary is None and top not in _PRELOADED and _supplies(self._files, dotted, name):
            return self.own, dotted
        home = self.shelf_of(importer)
        if self._in_own_root(importer, top) and _supplies(home, dotted, name):
            self._report_shadowing(importer, home, dotted)
            return home, dotted
        if top in sys.stdlib_module_names or self._is_standard_library(importer):
            return None
        if home.shipped and _supplies(home, dotted, name):
            return home, dotted
        if home.shipped and importer.dictionary:
            return None
        for folder in self._script_folders(importer):
            if home.module(f"{folder}.{top}"):
                return home, f"{folder}.{dotted}"
        return self._on_path(importer, dotted, name)

    def _in_own_root(self, importer: Module, top: str) -> bool:
        dictionary = importer.dictionary
        if top == importer.name.partition(".")[0] and importer.source.package:
            return True
        if top in _PRELOADED or importer.name.startswith(LOOSE) or dictionary is None:
            return False
        beside = dictionary.root_of(top) == importer.props.get("root", "")
        return beside and (top == importer.name or not self._is_standard_library(importer))

    @staticmethod
    def _is_standard_library(importer: Module) -> bool:
        """A stored copy of it uses the real one for all but the package at hand."""
        dictionary, root = importer.dictionary, importer.props.get("root", "")
        return dictionary is not None and all(dictionary.root_of(each) == root for each in ("os", "abc"))

    def _script_folders(self, importer: Module) -> list[str]:
        """Folders below the import root that Python may have had on its path: those it adds, its own, and `src`."""
        folder = importer.source.package
        while folder and self.own.module(folder):
            folder = folder.rpartition(".")[0]
        entries = _PATH_ENTRY.findall(importer.text) if b"sys.path." in importer.source.data else []
        added = [each.replace("/", ".") for each in entries]
        return [each for each in (*(f"{folder}.{each}" for each in added if folder), *added, folder, "src") if each]

    def _on_path(self, importer: Module, dotted: str, name: str) -> tuple[Shelf, str] | None:
        top = self.own.module(dotted.partition(".")[0])
        copied = top or self.own.module(dotted) or self.own.module(f"{dotted}.{name}")
        shelves = [self.shipped] if copied and copied.props.get("copy") else [self.own, self.shipped]
        shelf = next((each for each in shelves if _supplies(each, dotted, name)), None)
        if shelf is None:
            return None
        if (
            (module := shelf.module(dotted))
            and module.dictionary
            and importer.dictionary
            and not importer.name.startswith(LOOSE)
        ):
            self._note(
                f"{importer.name} imports {dotted} from dictionary {module.dictionary.name}"
                f" (`--external {dotted.partition('.')[0]}` keeps it an import)"
            )
        return shelf, dotted

    def _report_shadowing(self, importer: Module, shelf: Shelf, dotted: str) -> None:
        module, own = shelf.module(dotted), importer.dictionary
        if module and module.dictionary and own and module.dictionary is not own and own.has("module", dotted):
            self._note(f"{dotted} comes from dictionary {module.dictionary.name}, which shadows {own.name}")


def _supplies(shelf: Shelf, dotted: str, name: str) -> bool:
    """A bare folder claims only the modules in it, since an installed package of its name would win."""
    if shelf.module(dotted.partition(".")[0]):
        return True
    return shelf.holds(dotted) if "." in dotted else bool(name) and shelf.holds(f"{dotted}.{name}")
