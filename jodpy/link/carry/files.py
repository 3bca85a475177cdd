"""Lays out the carried packages and data as files below the unpack folder."""

import io
import json
import posixpath
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jodpy.errors import Refusal, first_few
from jodpy.link.carry.data import Data, FileUse, Meaning
from jodpy.link.carry.edits import edits_of
from jodpy.link.carry.including import is_named
from jodpy.link.carry.model import DATA_FOLDER, FOLDER, SCRIPT_VARIABLE, Carried, name_as_spelled, with_mode
from jodpy.link.carry.packages import CarriedSet
from jodpy.link.carry.roots import File, SourceRoot
from jodpy.link.freshness import Held
from jodpy.program.graph import Unit
from jodpy.program.loader import Package
from jodpy.program.splice import Edit, splice
from jodpy.store.modules import Module

_MOST_LISTED = 12
_MOST_NOTES = 5  # with one cause


class Files:
    def __init__(self, carried: CarriedSet, data: Data, by_name: set[Module | None]) -> None:
        """`by_name` are the modules that the linker's own code imports."""
        self.carried, self.data, self.loader, self._by_name = carried, data, carried.loader, by_name
        self._edits = edits_of(carried)
        running = filter(None, [*by_name, *(unit.module for unit in carried.running)])
        self._notebooks_run = {module for module in running if module.source.is_notebook}
        self.held: list[Held] = []  # the stored data among them
        self.refusals: list[Refusal] = []
        self.notes: list[str] = []
        self.needs_script_variable = False
        self._owners: dict[str, tuple[str, bytes]] = {}
        self._own_data: dict[File, bytes] = {}

    def contents(self) -> list[Carried]:
        packages = (self._package(package) for package in self.carried.packages)
        found = [*self._distributions(), *packages, *self._data(), *self.data.metadata]
        found = [item._replace(files=self._unclaimed(item)) for item in found]
        found = [item for item in found if item.files]
        self.notes += _causes(item for item in found if item.modules)
        if tops := self._libraries_of_carried_code():
            advice = 'if the job does not need all those, see "Keep a script small" in the manual of jodpy'
            self.notes.append(f"the carried code imports {first_few(tops)}; {advice}")
        if self._own_data:
            self.notes.append(f"data travels in the script: {_summary([file.place for file in self._own_data])}")
        return found

    @property
    def data_paths(self) -> set[Path]:
        """Of the user's files that travel as data."""
        files = (*self._own_data, *(file for found in self.data.files.values() for file in found.values()))
        return {file.path for file in files if file.path}

    def _libraries_of_carried_code(self) -> list[str]:
        own = {unit.module for unit in self.carried.running if not self.data.plan.recipe.carry}
        needed = (found for found in self.carried.outside_imports if found.importer in own and not found.optional)
        return sorted({found.dotted.partition(".")[0] for found in needed})

    def linked_source(self, use: FileUse) -> str:
        """The expression that stands for a module's file in linked code. Empty if that is the script's own."""
        if use.meaning is Meaning.UNPACKED:
            return f"({FOLDER} + {_literal('/' + self._unpacked(use.module))})"
        if use.meaning is Meaning.SCRIPT:
            return "" if use.form == "{}" else use.form.format("__file__")
        return self._fixed_source(use)

    def _fixed_source(self, use: FileUse) -> str:
        folder, file = self.carried.roots.of(use.module).folder, use.module.source.file
        return _literal(str(folder / file) if folder and use.meaning is Meaning.IN_PLACE else file)

    def _unclaimed(self, item: Carried) -> dict[str, bytes]:
        """Its files, less those that an earlier item has at the same place."""
        files = {}
        for place, data in sorted(item.files.items()):
            owner, first = self._owners.setdefault(place, (item.name, data))
            if first is data and owner == item.name:
                files[place] = data
            elif first != data:
                remedy = "Rename one of the two with `jod rename`, or leave one out with `--external`."
                self.refusals.append(Refusal(f"two different files would be carried as {place}", remedy, item.place))
        return files

    # ---- code ----

    def _distributions(self) -> Iterator[Carried]:
        for (root, _), (distribution, bailout) in self.carried.distributions.items():
            files = list(filter(None, map(root.file, distribution.places)))
            modules = [unit.module for unit in self.carried.units_of(files) if unit.module]
            contents = {file.place: file.read() for file in files}
            contents |= {module.source.file: self._text(module, module.source.file) for module in modules}
            yield Carried(distribution.name, contents, True, bailout.reason, bailout.place, modules)

    def _package(self, package: Package) -> Carried:
        top, bailout = self.loader.named(package), self.carried.packages[package]
        assert top
        units = [unit for unit in self.loader.modules_in(top) if not self.carried.is_installed(unit)]
        modules = [unit.module for unit in units if unit.module]
        files: dict[str, bytes] = {}
        for name in self.carried.import_names.get(package) or [package.name]:
            for module in modules:
                for place in self._places(package, name, module):
                    files[place] = self._text(module, place)
            for file in self._package_files(package, top, modules):
                files.setdefault(_relocated(file.place, package, name), self._read(file))
        for sibling in (unit for unit in self.carried.siblings if self.loader.package_of(unit) == package):
            for module in filter(None, (unit.module for unit in self.loader.modules_in(sibling))):
                place = module.source.file.split("/", sibling.name.count("."))[-1]
                files[place] = self._text(module, place)
        return Carried(package.name, files, False, bailout.reason, bailout.place, modules)

    def _places(self, package: Package, name: str, module: Module) -> list[str]:
        """Where a module's file goes. If the linker imports it by a name that differs, a copy goes there too."""
        by_name = (name + module.name.removeprefix(package.name)).replace(".", "/")
        by_name += "/__init__.py" if module.source.is_package else ".py"
        if module.name == package.name and (spelled := name_as_spelled(module)):
            return self._places_of_lone_module(module, by_name, is_renamed=spelled != name == package.name)
        if module.name == package.name or module in self._notebooks_run:
            return [by_name]
        if module.source.is_notebook:  # no code can import it, and as data it travels like any other file
            return []
        return [_relocated(module.source.file, package, name), *([by_name] if module in self._by_name else [])]

    def _places_of_lone_module(self, module: Module, by_name: str, is_renamed: bool) -> list[str]:
        """A job may list its steps or start them by path, so `02-clean.py` keeps its name and its folder."""
        file = module.source.file
        is_imported = module in self.carried.imported or (module in self._by_name and module is not self.data.plan.main)
        if is_renamed:
            return [file, by_name] if is_imported else [file]
        return [by_name, file] if file in self.data.files.get(self.carried.roots.of(module), ()) else [by_name]

    def _package_files(self, package: Package, top: Unit, modules: Sequence[Module]) -> list[File]:
        """Those that are no stored module: compiled ones, unstored ones, and data if code may read any."""
        if not modules or (top.module and not top.module.source.is_package):
            return []
        root, depth = self.carried.roots.of(modules[0]), package.name.count(".") + 1
        folder = "/".join(modules[0].source.file.split("/")[:depth])
        with_data = package in self.carried.with_data
        files = root.contents(folder)
        travelling = {file.place for file in files} | self.data.files[root].keys()
        others = [file for file in root.found_at(folder) if file.place not in travelling]
        if left := [file.place for file in others if with_data and not file.is_code]:
            self.notes.append(f"{first_few(left)} is hidden or ignored, so it travels only with `--include`")
        unstored = [file for file in files if file.place.endswith(".py") and not file.stored]
        if unstored:
            advice = f"`jod put` the folder of {package.name}, so that what they import counts too"
            self.notes.append(f"carried, but not stored: {first_few([file.place for file in unstored])}; {advice}")
        code = [*unstored, *(file for file in files if file.is_compiled)]
        data = root.data(folder) if with_data or self.carried.may_read_any else []
        return code + (data if with_data else self.data.without_credentials(root, data))

    def _text(self, module: Module, place: str) -> bytes:
        """A module's file, with the edits that the options and its `__file__` call for."""
        edits = [*self._edits.get(module, ()), *self._file_edits(module, place)]
        edits = edits if edits and self._may_change(module) else []
        if module.source.is_notebook:
            data = splice(module.text, 0, len(module.text), edits).encode()
        elif edits:
            encoding = tokenize.detect_encoding(io.BytesIO(module.source.data).readline)[0]
            data = splice(module.text, 0, len(module.text), edits).encode(encoding, "backslashreplace")
        elif self.carried.roots.distribution_of(module):
            data = module.source.data
        else:  # git may have changed its line endings
            data = module.source.data.replace(b"\r\n", b"\n")
        return with_mode(data, module.path)

    def _may_change(self, module: Module) -> bool:
        """Not if the job reads its text, as it does a template's. `--include` says that the job never runs it."""
        root, place = self.carried.roots.of(module), module.source.file
        is_run = module in {self.data.plan.main, *self._by_name, *self.carried.imported}
        readers = self.data.sources_read if is_run else self.data.sources_in_reach | self.data.sources_read
        reader, file = readers.get((root, place)), root.file(place)
        if not (reader and file) or module.source.is_notebook or self.data.plan.in_place:
            return True
        if is_run or not is_named(self.data.plan, file):
            include = f"If the job never runs that file, build with `--include {root.shown(place)!r}`."
            remedy = "Have the job read a copy with another ending, or use `--beside`." if is_run else include
            cause = f"this reads the text of {place}, which has to be changed in order to run in the script"
            self.refusals.append(Refusal(cause, remedy, reader))
        return False

    def _file_edits(self, module: Module, place: str) -> list[Edit]:
        """Each `__file__` that must mean another file becomes a new global, since an f-string may hold no quotes."""
        names: dict[str, str] = {}
        edits, cut = {}, self._edits.get(module, ())
        for use in self.data.file_uses:
            is_cut = any(edit.start <= use.span[0] < edit.end for edit in cut)
            if use.statement.unit.module is module and not is_cut and (source := self._carried_source(use, place)):
                name = names.setdefault(use.form.format(source), f"_jod_file_{len(names) + 1}")
                edits[use.span] = Edit(*use.span, name)
        if not names:
            return []
        first = next(part for part in module.outline.parts if part.kind not in ("docstring", "future"))
        start, end = (first.code, "; ") if first.kind == "import" else (first.start, "\n")  # keeps the line numbers
        return [
            Edit(start, start, "".join(f"{name} = {source}{end}" for source, name in names.items())),
            *edits.values(),
        ]

    def _carried_source(self, use: FileUse, place: str) -> str:
        match use.meaning:
            case Meaning.SCRIPT:
                self.needs_script_variable = True
                return f'__import__("os").environ["{SCRIPT_VARIABLE}"]'
            case Meaning.IN_PLACE:
                return self._fixed_source(use)
            case Meaning.UNPACKED if (unpacked := self._unpacked(use.module)) != place:
                return f"__file__[:-{len(place)}] + {_literal(unpacked)}"
        return ""

    # ---- data ----

    def _unpacked(self, module: Module) -> str:
        return posixpath.normpath(self._above(self.carried.roots.of(module)) + module.source.file)

    def _above(self, root: SourceRoot) -> str:
        """The folder of an import root, if it needs one of its own: for a listing, or for the data above it."""
        climbs = (place.count("../") for place in self.data.files[root])
        levels = max([self.data.climbs.get(root, 0), *climbs])
        folders = root.folder.parts[1:][-levels:] if levels and root.folder else ()
        return "/".join([DATA_FOLDER, *folders, ""]) if folders or root in self.data.climbs else ""

    def _data(self) -> Iterator[Carried]:
        homes: dict[SourceRoot, list[File]] = {root: [] for root in self.data.files}
        for module in (use.module for use in self.data.file_uses if use.meaning is Meaning.UNPACKED):
            home = File(f"{posixpath.dirname(module.source.file) or '.'}/", None)
            homes.setdefault(self.carried.roots.of(module), []).append(home)
        for root, folders in homes.items():
            above, found = self._above(root), [*self.data.files[root].values(), *folders]
            files = {_joined(above, file): self._read(file) for file in found if above}
            if not above or self.carried.own_units():  # libraries look for data beside the carried code
                carried = {unit.module.source.file for unit in self.carried.own_units() if unit.module}
                data = (file for file in found if not (file.place.endswith(".py") and file.place in carried))
                files |= {file.place: self._read(file) for file in data if not file.place.startswith(("../", "./"))}
            files = files or dict.fromkeys([f"{DATA_FOLDER}/"] if folders else [], b"")  # `__file__` needs a folder
            yield Carried("data", _without_implied_folders(files), False, "the code reads it")

    def _read(self, file: File) -> bytes:
        """The contents of one of the user's files, which must hold no credential unless `--include` names it."""
        from jodpy.source.secrets import secrets_in_file

        if file in self._own_data:
            return self._own_data[file]
        data = file.read()
        self.held += file.held(data)
        data = file.as_committed(data)
        if not (file.place.endswith(".py") or file.is_compiled or file.is_folder):
            self._own_data[file] = data
        is_exempt = self.data.plan.in_place or file.is_compiled or (file.is_code and file.stored)
        if not is_exempt and (secrets := secrets_in_file(file.place, data)) and not is_named(self.data.plan, file):
            cause = f"this looks like {secrets[0].label}, and the file would travel in the script"
            remedy = "If it may, name this very file with `--include`. If not, move it away, or use `--beside`."
            self.refusals.append(Refusal(cause, remedy, f"{file.place}:{secrets[0].line}"))
        return data


def _causes(carried: Iterable[Carried]) -> Iterator[str]:
    """A note for each package, or one for all if many have the same cause."""
    by_cause: dict[str, list[str]] = {}
    for item in carried:
        by_cause.setdefault(f"{item.reason} ({item.place})" if item.place else item.reason, []).append(item.name)
    for cause, names in by_cause.items():
        if names[_MOST_NOTES:]:
            yield f"{first_few(names, _MOST_NOTES)} are carried whole, because {cause}"
        else:
            yield from (f"{name} is carried whole, because {cause}" for name in names)


def _joined(folder: str, file: File) -> str:
    return posixpath.normpath(folder + file.place) + "/" * file.is_folder


def _without_implied_folders(files: dict[str, bytes]) -> dict[str, bytes]:
    above = {place[: end + 1] for place in files for end, letter in enumerate(place[:-1]) if letter == "/"}
    return {place: data for place, data in files.items() if place not in above}


def _summary(places: Sequence[str]) -> str:
    """A few files by name; of more, their folders, as deep as a short list allows."""
    counts = Counter(places)
    for depth in range(max(place.count("/") for place in places), 0, -1):
        if len(counts) > _MOST_LISTED:
            counts = Counter("/".join(place.split("/")[:depth]) for place in places)
    return first_few(
        [name if name in places else f"{name}/ ({count:,})" for name, count in counts.items()], _MOST_LISTED
    )


def _relocated(place: str, package: Package, name: str) -> str:
    """Where a file of a package lies when the package is imported as `name`."""
    return "/".join([*name.split("."), *place.split("/")[package.name.count(".") + 1 :]])


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
