"""Finds the stored module that an import names.

The order is Python's: a script's own folder, the import root, the standard library, the other folders
that may be on `sys.path`, the open dictionaries. What none of them has is outside, or else a suspect.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from jodpy.program.graph import Unit
from jodpy.source.files import shown
from jodpy.source.module import LOOSE
from jodpy.store.dictionary import Dictionary, digest, is_checkout_of
from jodpy.store.modules import Module
from jodpy.store.packages import ImportRoot
from jodpy.store.path import DictionaryPath
from jodpy.store.search_folders import Folder, Folders, is_script
from jodpy.store.search_path import COMPUTED, Added, added_folders
from jodpy.store.walking import is_ignored

# Python has these loaded before it looks at any script's folder, so no file can shadow them.
_PRELOADED = frozenset("abc builtins codecs encodings genericpath io ntpath os posixpath site stat sys time".split())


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
        if any(unstored == name or unstored.startswith(f"{name}.") for unstored in self._unstored):
            return True
        holders = (dictionary for dictionary in self._dictionaries if dictionary.shipped or not self.shipped)
        return bool(self.module(name)) or any(
            dictionary.may_hold(name) and dictionary.root_of(name) is not None for dictionary in holders
        )

    def modules_in(self, package: str) -> set[str]:
        holders = (dictionary for dictionary in self._dictionaries if dictionary.may_hold(package))
        names = {name for dictionary in holders for name in dictionary.modules_in(package)}
        return names.union(name for name in self._unstored if name.startswith(f"{package}."))


class Finder:
    def __init__(
        self, path: DictionaryPath, externals: Sequence[str], unstored: Sequence[Module], note: Callable[[str], None]
    ) -> None:
        self._externals, self._note = externals, note
        # A packed job's entry point is named after its file, and must not hide a module of that name.
        self._unstored = {module.name: module for module in unstored if not module.props.get("copy")}
        self.own = Shelf(
            [dictionary for dictionary in path.dictionaries if not dictionary.shipped], self._unstored, False
        )
        self.shipped = Shelf(path.dictionaries, {}, True)
        self._files = Shelf([], self._unstored, False)
        self._folders: dict[Dictionary, Folders] = {}
        self._folders_by_importer: dict[Module, Folders | None] = {}
        self._rivals: dict[tuple[Dictionary, Folder, str, str], str] = {}
        self._roots: dict[tuple[Dictionary, str], ImportRoot] = {}

    def shelf_of(self, module: Module) -> Shelf:
        shipped = (module.dictionary and module.dictionary.shipped) or module.props.get("copy")
        return self.shipped if shipped else self.own

    def find(self, importer: Module, dotted: str, name: str = "") -> tuple[Shelf, str] | None:
        """Where `from dotted import name` leads, and the stored name of `dotted`. None if outside."""
        if self.is_external(dotted, name):
            return None
        found = self._search(importer, dotted, name)
        if not found or self._rival(importer, dotted, *found) or self._namesakes(importer, dotted, name, found[1]):
            return None
        if not importer.source.is_loose and (module := found[0].module(found[1])) and "." not in module.source.file:
            return None  # Python imports no file that lacks a suffix
        self._report(importer, dotted, *found)
        return found

    def suspects(self, importer: Module, dotted: str, name: str = "") -> list[str]:
        """What an import that leads outside may have meant after all: stored modules, or a file that is not stored.

        To take it for an installed package could then give a wrong script, or leave it out of a refactoring.
        """
        top, folders = dotted.partition(".")[0], self._folders_of(importer)
        if not folders or self.is_external(dotted, name):
            return []
        if found := self._search(importer, dotted, name):
            rival = self._rival(importer, dotted, *found)
            return [rival] if rival else self._namesakes(importer, dotted, name, found[1])
        is_declared = folders.project and folders.project.declares(top)
        if top in sys.stdlib_module_names or top not in folders.homes or is_declared:
            return []
        own = folders.folder_of(importer)
        return sorted(
            stored + dotted.removeprefix(top)
            for folder, stored in folders.homes[top].items()
            if not folders.is_used_as_package(folder) or (folder == own and is_script(importer))
            if folder[0] == own[0] and self._could_be(importer, stored, dotted, name, strictly=True)
        )

    def unresolved(self, importer: Module, dotted: str, suspects: Sequence[str]) -> tuple[str, str]:
        """The cause and the remedy with which to refuse an import that has suspects."""
        top, is_project = dotted.partition(".")[0], importer.dictionary and importer.dictionary.project
        declare = "list it among the dependencies in pyproject.toml, or " if is_project else ""
        outside = f"If {top} is an installed package, {declare}build with `--external {top}`."
        if any(suspect.endswith(".py") for suspect in suspects):
            cause = f"imports {dotted}, and the stored module of that name is not its own {suspects[0]}"
            if is_project:
                return cause, "To take that file in, add it to `exclude` in [tool.jod] with a `!` before it."
            return cause, "Store that file in its place, or keep the two folders apart with `jod init` in each."
        if (folders := self._folders_of(importer)) and folders.may_search_any(importer) and suspects[1:]:
            cause = f"puts a computed folder on `sys.path`, so {dotted} could be {' or '.join(suspects[:3])}"
            return cause, f"Write the folder out, or rule each of the others out, as with `--external {suspects[1]}`."
        how = "add its folder to `roots` in [tool.jod]" if is_project else "put it again with `jod put --root FOLDER`"
        return f"imports {dotted}, which could be {' or '.join(suspects[:3])}", f"If it is, {how}. {outside}"

    def is_external(self, dotted: str, name: str) -> bool:
        return any(f"{dotted}.{name}.".startswith(f"{external}.") for external in self._externals)

    def _search(self, importer: Module, dotted: str, name: str) -> tuple[Shelf, str] | None:
        top, home, folders = dotted.partition(".")[0], self.shelf_of(importer), self._folders_of(importer)
        if importer.dictionary is None and top not in _PRELOADED and _supplies(self._files, dotted, name):
            return self.own, dotted
        is_near = folders is not None and top in folders.homes and top not in _PRELOADED
        if folders and is_near and (stored := self._in(folders.before_root(importer, top), importer, dotted, name)):
            return home, stored
        if self._in_own_root(importer, top) and _supplies(home, dotted, name):
            return home, dotted
        if top in sys.stdlib_module_names or self._is_standard_library(importer):
            return None
        if home.shipped and _supplies(home, dotted, name):
            return home, dotted
        if home.shipped and importer.dictionary:
            return None
        if folders and is_near and (stored := self._in(folders.after_root(importer, top), importer, dotted, name)):
            return home, stored
        if folders and folders.project and folders.dictionary.has("module", top):
            return None  # a namesake, in a folder that the importer does not search
        if shelf := self._on_path(dotted, name):
            return shelf, dotted
        package = self.own.module(f"src.{top}")
        return (self.own, f"src.{dotted}") if package and self.installed_name(package) else None

    def is_run_by_path(self, entry: Module) -> bool:
        """Whether a module lies in a plain folder that no code imports through, so that Python searches that first."""
        folders = self._folders_of(entry)
        if not folders or folders.added_by(entry) or "__spec__" in entry.text:  # it sees to the search, or expects `-m`
            return False
        folder = folders.folder_of(entry)
        is_in_package = any(folder[:end] in folders.packages for end in range(len(folder) + 1))
        return not (is_in_package or folders.is_used_as_package(folder))

    def installed_name(self, top: Module) -> str:
        """The name of a package or lone module below plain folders, if Python cannot import it by its stored name.

        That is `shop` for `src.shop` in a project that can be installed, or in a folder that a standard module hides.
        """
        *above, last = top.name.split(".")
        if not above or not last.isidentifier() or not (folders := self._folders_of(top)):
            return ""
        if above[0] in sys.stdlib_module_names:
            below = [*above[1:], last]
            return "" if below[0] in sys.stdlib_module_names else ".".join(below)
        if "src" not in above or not top.source.is_package:
            return ""
        depth = above.index("src") + 1
        name, folder = ".".join([*above[depth:], last]), (*folders.root(top.props.get("root", "")), *above[:depth])
        return name if folders.is_installable(folder) and not _is_spelled_out(folders.dictionary, name) else ""

    # ---- folders ----

    def _folders_of(self, importer: Module) -> Folders | None:
        if importer not in self._folders_by_importer:
            dictionary = importer.dictionary if self._is_own_file(importer) else None
            if dictionary and dictionary not in self._folders:
                self._folders[dictionary] = Folders(dictionary)
            self._folders_by_importer[importer] = self._folders[dictionary] if dictionary else None
        return self._folders_by_importer[importer]

    def _is_own_file(self, module: Module) -> bool:
        """False for a module that stood in no folder, or that came with Python, jodpy or an installed package."""
        if module.dictionary is None or module.source.is_loose or self.shelf_of(module).shipped:
            return False
        if (key := (module.dictionary, module.props.get("root", ""))) not in self._roots:
            self._roots[key] = ImportRoot(*key)
        return not self._roots[key].distribution_of(module.source.file) and not self._is_standard_library(module)

    def _in(self, searched: Iterable[Folder], importer: Module, dotted: str, name: str) -> str | None:
        """The stored name of `dotted` in the first of these folders that has it."""
        assert importer.dictionary
        top = dotted.partition(".")[0]
        homes = self._folders[importer.dictionary].homes[top]
        found = (homes[folder] for folder in searched if folder in homes and not self.is_external(homes[folder], ""))
        stored = next((stored for stored in found if self._could_be(importer, stored, dotted, name)), None)
        return stored and stored + dotted.removeprefix(top)

    def _could_be(self, importer: Module, stored: str, dotted: str, name: str, strictly: bool = False) -> bool:
        """Whether the first piece of `dotted` could be the module or folder `stored`."""
        top = dotted.partition(".")[0]
        whole, module = stored + dotted.removeprefix(top), self.own.module(stored)
        if module is None:  # a bare folder claims only the modules in it
            return self.own.holds(whole if "." in dotted else f"{whole}.{name}")
        if module.dictionary and not module.source.is_package and stored != top:
            # A `redis.py` that imports redis wraps the installed package, and is not run from its own folder.
            imports = module.dictionary.imports_of(stored)
            if "." in dotted or any(imported.partition(".")[0] == top for imported in imports):
                return False
        return not strictly or (self.own.holds(whole) and self._may_define(whole, name))

    def _may_define(self, stored: str, name: str) -> bool:
        module = self.own.module(stored)
        if module is None or name in ("", "*") or module.outline.error or self.own.holds(f"{stored}.{name}"):
            return True
        parts = module.outline.parts
        names = {name for part in parts for name in (*part.binds, *(found.alias for found in part.imports))}
        return not names.isdisjoint((name, "*", "__getattr__"))

    def _namesakes(self, importer: Module, dotted: str, name: str, stored: str) -> list[str]:
        """The module found and its namesakes, if a computed folder on `sys.path` could make any of them the one."""
        top, folders = dotted.partition(".")[0], self._folders_of(importer)
        if not (folders and len(folders.homes.get(top, ())) > 1 and folders.may_search_any(importer)):
            return []
        homes = (home for folder, home in folders.homes[top].items() if folder not in folders.packages)
        possible = (home for home in homes if self._could_be(importer, home, dotted, name, strictly=True))
        others = {home + dotted.removeprefix(top) for home in possible if not self.is_external(home, "")} - {stored}
        return [stored, *sorted(others)] if others else []

    def folders_added(self, module: Module) -> list[Added]:
        """Those that one of the user's modules puts on `sys.path`, as seen from its own folder."""
        may_add = not {"sys", "site", "os"}.isdisjoint(module.outline.packages) and self._folders_of(module)
        return added_folders(module.source, "module.py") if may_add else []

    def meanings(
        self, importer: Module, dotted: str, name: str, changers: Sequence[Module], is_sure: bool
    ) -> list[str]:
        """The modules that an import could mean, once any of `changers` may have added to `sys.path`.

        If `is_sure`, the importer has made its own additions by then.
        """
        top, folders = dotted.partition(".")[0], self._folders_of(importer)
        if not folders or top not in folders.homes or top in _PRELOADED or self.is_external(dotted, name):
            return []
        found, root = self._search(importer, dotted, name), folders.root(importer.props.get("root", ""))
        if not found and top not in sys.stdlib_module_names:
            return []  # it has suspects
        homes, rest = folders.homes[top], dotted.removeprefix(top)
        stored = found[1] if found else dotted
        is_early = not found or homes.get(root, "") + rest == stored  # before any folder that is appended
        own = (module for module in changers if module.dictionary is folders.dictionary)
        added = {folder for module in own for folder, is_first in folders.added_by(module) if is_first or not is_early}
        if found and any(folder[-1] == COMPUTED for folder in added):
            added = homes.keys() - folders.packages
        if not is_sure and any(homes.get(folder, "") + rest == stored for folder in added):
            added.add(root)
        others = (homes[folder] for folder in added & homes.keys() if not self.is_external(homes[folder], ""))
        possible = {home + rest for home in others if self._could_be(importer, home, dotted, name, strictly=True)}
        return [stored, *sorted(possible - {stored})]

    def _rival(self, importer: Module, dotted: str, shelf: Shelf, stored: str) -> str:
        """A file in the importer's own folder or root that Python would import, and that is not the module found."""
        top, folders = dotted.partition(".")[0], self._folders_of(importer)
        if folders is None or top in _PRELOADED:
            return ""
        stored_top = stored.removesuffix(dotted.removeprefix(top))
        own, root = folders.folder_of(importer), folders.root(importer.props.get("root", ""))
        key = folders.dictionary, own, top, stored_top
        if key not in self._rivals:
            module = shelf.module(stored_top)
            # A dictionary may shadow another's module on purpose. A project, or a file that was named, does not.
            holder = module.dictionary if module else None
            is_hidden = holder not in (None, folders.dictionary) and bool(holder and not holder.can_be_stale)
            is_searched = own not in folders.packages and not folders.is_used_as_package(own)
            places: list[Path] = []
            for folder in dict.fromkeys([own, root] if is_searched else [root]):
                if folder in folders.homes.get(top, ()) and not is_hidden:
                    break
                places += filter(None, [folders.on_disk(folder)])
            self._rivals[key] = next(
                filter(None, (_other_copy(place / top, shelf, stored_top) for place in places)), ""
            )
        return self._rivals[key]

    def left_out(self, importer: Module, dotted: str, name: str) -> Path | None:
        """The file that an import means, if it is on disk but was left out, as a git-ignored `settings.py` is."""
        folders = self._folders_of(importer)
        if folders is None or dotted.partition(".")[0] in sys.stdlib_module_names or self.is_external(dotted, name):
            return None
        _, stored = self._search(importer, dotted, name) or (None, "")
        package = self.own.module(stored) if stored else None
        if package and not (name and package.source.is_package and not self.own.holds(f"{stored}.{name}")):
            return None
        own, root = folders.folder_of(importer), folders.root(importer.props.get("root", ""))
        folders_on_disk = filter(None, map(folders.on_disk, [root] if own in folders.packages else [own, root]))
        names = [*([] if package else [dotted]), *([f"{dotted}.{name}"] if name else [])]
        places = (folder.joinpath(*found.split(".")) for folder in folders_on_disk for found in names)
        files = (file for place in places for file in module_files(place) if not folders.dictionary.entries_from(file))
        return next((file for file in files if folders.project or is_ignored(file)), None)

    # ---- roots and dictionaries ----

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
        return dictionary is not None and all(
            dictionary.module(name) and dictionary.root_of(name) == root for name in ("os", "abc")
        )

    def _on_path(self, dotted: str, name: str) -> Shelf | None:
        top = self.own.module(dotted.partition(".")[0])
        copied = top or self.own.module(dotted) or self.own.module(f"{dotted}.{name}")
        shelves = [self.shipped] if copied and copied.props.get("copy") else [self.own, self.shipped]
        return next((shelf for shelf in shelves if _supplies(shelf, dotted, name)), None)

    def _report(self, importer: Module, dotted: str, shelf: Shelf, stored: str) -> None:
        """Say where a module came from, if that is not the importer's own folder or project."""
        module, own, top = shelf.module(stored), importer.dictionary, dotted.partition(".")[0]
        if not (module and module.dictionary and own) or importer.source.is_loose or stored != dotted:
            return
        if self._in_own_root(importer, top):
            if module.dictionary is not own and own.has("module", dotted):
                self._note(f"{dotted} comes from dictionary {module.dictionary.name}, which shadows {own.name}")
        elif not self.shelf_of(importer).shipped and not (module.dictionary is own and own.project):
            self._note(
                f"{importer.name} imports {dotted} from dictionary {module.dictionary.name}"
                f" (`--external {top}` keeps it an import)"
            )


def _is_spelled_out(dictionary: Dictionary, package: str) -> bool:
    """Whether an import or a string names a package with its folder, as `src.shop`, or it has a logger `"src"`."""
    for module in filter(None, map(dictionary.module, dictionary.modules_holding(b"src"))):
        may_name_logger = f".src.{package}." in f".{module.name}." and "logging" in module.outline.packages
        for statement in (found for found in Unit(module.name, module).statements if "src" in found.code):
            names = [f"{found.module}.{found.name}" for found in statement.imports if not statement.is_relative(found)]
            names += (text for _, text in statement.syntax.strings())
            if any(f"src.{package}" in name or (may_name_logger and name == "src") for name in names):
                return True
    return False


def module_files(place: Path) -> list[Path]:
    """Those from which Python could import the module or package at `place`."""
    return [file for file in (place / "__init__.py", place.with_name(f"{place.name}.py")) if file.is_file()]


def _other_copy(place: Path, shelf: Shelf, stored: str) -> str:
    """The first file of the package or module at `place` that is not as `stored` has it."""
    is_package = (place / "__init__.py").is_file()
    for file in sorted(place.rglob("*.py")) if is_package else [place.with_name(f"{place.name}.py")]:
        below = file.relative_to(place).with_suffix("").parts if is_package else ()
        module = shelf.module(".".join((stored, *below)).removesuffix(".__init__"))
        if file.is_file() and module and not is_checkout_of(file.read_bytes(), digest(module.source.data)):
            return shown(file)
    return ""


def _supplies(shelf: Shelf, dotted: str, name: str) -> bool:
    """A bare folder claims only the modules in it, since an installed package of its name would win."""
    pieces = dotted.split(".")
    if any(shelf.module(".".join(pieces[:end])) for end in range(1, max(len(pieces), 2))):
        return True
    return shelf.holds(dotted) if "." in dotted else bool(name) and shelf.holds(f"{dotted}.{name}")
