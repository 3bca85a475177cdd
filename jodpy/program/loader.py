"""Follows imports as Python would, and puts every statement on one clock."""

import builtins
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from jodpy.errors import JodError, Refusal
from jodpy.program.finder import Finder, Shelf
from jodpy.program.graph import Statement, Unit
from jodpy.source.model import GUARDED, LATE, LOCAL, NESTED, WEAK, Import
from jodpy.source.module import LOOSE, Source
from jodpy.source.strings import TABLE
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


class Package(NamedTuple):
    """A top-level package, a lone module or a bare folder: what is carried as one."""

    name: str
    shipped: bool  # a user's package may have the name of a shipped one


def require_readable(module: Module | None) -> None:
    if module and module.outline.error:
        raise Refusal(module.outline.error, "Mend that file. If its syntax is newer, run jod under a newer Python.")


def _names_in_text(statement: Statement) -> list[str]:
    """The words that a loose word names outside its code: in `# jod: uses`, or in a query for pandas or DuckDB."""
    clues, names = statement.detail.clues, statement.part.declared("uses") or []
    if any(clue.kind == "method" for clue in clues):
        names += (clue.text for clue in clues if clue.kind == "variable")
        if statement.unit.module and "duckdb" in statement.unit.module.outline.packages:
            names += (name for _, text in statement.syntax.strings() for name in TABLE.findall(text))
    return names


class Loader:
    """Loads stored modules. It treats a `carried` package as outside code."""

    def __init__(
        self,
        path: DictionaryPath,
        externals: Sequence[str] = (),
        unstored: Sequence[Module] = (),
        carried: Collection[Package] = (),
    ) -> None:
        self.path, self.carried = path, frozenset(carried)
        self.notes: dict[str, None] = {}  # an ordered set
        self.finder = Finder(path, externals, unstored, self.note)
        self.tops: dict[Unit, None] = {}  # what is imported outright, in order
        self.loaded: list[Unit] = []
        self.statements: list[Statement] = []  # in the order that they run
        self.entry: Unit | None = None
        self._units: dict[object, Unit] = {}
        self._shelves: dict[Unit, Shelf] = {}
        self._found: dict[tuple[Unit, str, str], list[Unit] | None] = {}
        self._linked: dict[Unit, tuple[list[Unit], list[Unit]]] = {}
        self.short_names: dict[Unit, str] = {}  # modules that are imported by the end of their stored name
        self._clock = 0
        self.declarations: dict[Module | None, dict[int, list[list[str]]]] = {}  # directives, by number of the part
        self.verbatim: set[Unit] = set()  # the linker's own code, whose imports are never linked
        self.stand_ins: dict[Unit, Unit] = {}  # each imports a word from a carried unit
        self.import_names: dict[Package, str] = {}  # of the carried packages, where that is not the stored name

    def note(self, text: str) -> None:
        self.notes[text] = None

    # ---- units ----

    def unit(self, module: Module) -> Unit:
        """The unit in which a root of `module` is looked up."""
        if self.entry and self.entry.module is module:
            return self.entry
        return self._unit(self.finder.shelf_of(module), module.name, module)

    def generated(self, label: str, text: str) -> Unit:
        """A unit for code that is in no dictionary. All its statements go into the script."""
        unit = self.unit(Module.unstored(Source(LOOSE + label, label, text.encode())))
        unit.generated = unit.whole = True
        return unit

    def word(self, module: Module, name: str) -> tuple[Unit, str]:
        """Where linked code finds a word: in its module, or in a unit that imports it if that is carried."""
        unit = self.unit(module)
        if not self.is_carried(unit):
            return unit, name
        if (module, name) not in self._units:
            stand_in = self.generated(unit.name, f"from {self.import_name(unit)} import {name}\n")
            self.verbatim.add(stand_in)
            self._units[module, name], self.stand_ins[stand_in] = stand_in, unit
        return self._units[module, name], name

    def enter(self, module: Module) -> Unit:
        self.entry = self._declared(Unit(module.name, module, is_entry=True))
        self._shelves[self.entry] = self.finder.shelf_of(module)
        return self.entry

    def _unit(self, shelf: Shelf, name: str, module: Module | None) -> Unit:
        key = module or (shelf.shipped, name)
        if key not in self._units:
            self._units[key] = self._declared(Unit(name, module))
            self._shelves[self._units[key]] = shelf
        return self._units[key]

    def _declared(self, unit: Unit) -> Unit:
        """The unit, with the declarations from outside its source on its statements."""
        if unit.module in self.declarations:
            for statement in unit.statements:
                added = self.declarations[unit.module].get(statement.number, ())
                statement.part = statement.part._replace(directives=[*statement.part.directives, *added])
        return unit

    def _named(self, shelf: Shelf, name: str) -> Unit | None:
        module = shelf.module(name)
        return self._unit(shelf, name, module) if module or shelf.holds(name) else None

    def child(self, package: Unit, name: str) -> Unit | None:
        """The stored submodule of this name, loaded or not."""
        if package.module and not package.module.source.is_package:
            return None
        return self._named(self._shelves[package], f"{package.name}.{name}")

    def packages_of(self, unit: Unit) -> list[Unit]:
        pieces = [] if unit.is_loose else unit.name.split(".")[:-1]
        above = (self._named(self._shelves[unit], ".".join(pieces[:end])) for end in range(1, len(pieces) + 1))
        return list(filter(None, above))

    def named(self, package: Package) -> Unit | None:
        return self._named(self.finder.shipped if package.shipped else self.finder.own, package.name)

    def package_of(self, unit: Unit) -> Package:
        top = next((package for package in self.packages_of(unit) if package.module), unit)
        return Package(top.name, self._shelves[unit].shipped)

    def modules_in(self, package: Unit) -> list[Unit]:
        """The unit, and all the stored modules below it."""
        shelf = self._shelves[package]
        units = (self._named(shelf, name) for name in sorted(shelf.modules_in(package.name)))
        return [unit for unit in (package, *units) if unit and unit.module]

    def is_carried(self, unit: Unit) -> bool:
        if not self.carried:
            return False
        pieces, shipped = unit.name.split("."), self._shelves[unit].shipped
        return any((".".join(pieces[: end + 1]), shipped) in self.carried for end in range(len(pieces)))

    def is_built_in(self, unit: Unit) -> bool:
        """Whether it is a shipped module, or the user's copy of one."""
        return self._shelves[unit].shipped

    def installed_name(self, unit: Unit) -> str:
        """Empty unless it is a top-level package or lone module that Python knows by the end of its stored name."""
        is_top = "." in unit.name and self.package_of(unit).name == unit.name
        return self.finder.installed_name(unit.module) if is_top and unit.module else ""

    def true_name(self, unit: Unit) -> str:
        """Its `__name__`: `helper` for `jobs.helper`, if a script in that folder imports it so."""
        if not self.short_names:
            return unit.name
        outer = next(filter(self.short_names.__contains__, (*self.packages_of(unit), unit)), None)
        return self.short_names[outer] + unit.name.removeprefix(outer.name) if outer else unit.name

    def import_name(self, unit: Unit) -> str:
        package = self.package_of(unit)
        return self.import_names.get(package, package.name) + unit.name.removeprefix(package.name)

    def find(self, importer: Unit, module: str, name: str = "") -> list[Unit] | None:
        """The units for `a`, `a.b` and so on, as far as they exist; None for an outside or a carried module."""
        if self.carried and self.find_carried(importer, module, name):
            return None
        return self.find_stored(importer, module, name)

    @property
    def carries_users_code(self) -> bool:
        return not all(package.shipped for package in self.carried)

    def find_carried(self, importer: Unit, module: str, name: str = "") -> list[Unit]:
        """The units that an import runs, if it leads into a carried package."""
        units = self.find_stored(importer, module, name) or []
        if len(units) > module.count(".") and name and (child := self.child(units[-1], name)):
            units = [*units, child]
        return units if units and self.is_carried(units[-1]) else []

    def module_named(self, importer: Unit, text: str) -> Unit | None:
        """The stored module or package that any text names in full, if it is a dotted name."""
        pieces = text.split(".")
        units = self.find_stored(importer, text) if all(map(str.isidentifier, pieces)) else None
        return units[-1] if units and len(units) >= len(pieces) else None

    def find_stored(self, importer: Unit, module: str, name: str = "") -> list[Unit] | None:
        """As `find`, whether they are carried or not."""
        key = (importer, module, name)
        if key not in self._found:
            self._found[key] = self._find(importer, module, name)
        return self._found[key]

    def _find(self, importer: Unit, module: str, name: str) -> list[Unit] | None:
        assert importer.module
        if importer in self.verbatim:
            return None
        if module == "__main__" and self.entry:
            return [self.entry]
        if module.startswith("."):
            return []
        if not (found := self.finder.find(importer.module, module, name)):
            return None
        shelf, stored = found
        pieces = stored.split(".")
        units = []
        for end in range(len(pieces) - module.count("."), len(pieces) + 1):
            if not (unit := self._named(shelf, ".".join(pieces[:end]))):
                break
            units.append(unit)
        if units and stored != module:
            self.short_names[units[0]] = module.partition(".")[0]
        return units

    # ---- loading ----

    def load_top(self, unit: Unit) -> None:
        for needed in (*self._loose_order(unit), unit) if unit.is_loose else [unit]:
            for top in (*self.packages_of(needed), needed):
                self.tops[top] = None
                self._load(top, conditional=False)

    def load_first(self, unit: Unit) -> None:
        """Load a unit that needs no other, and put it ahead of them all."""
        self._load(unit, conditional=False)
        self.tops = {unit: None, **self.tops}

    def load_late(self, statement: Statement, found: Import) -> list[Unit]:
        """Load what an import inside a function would."""
        if found not in statement.loads:
            for unit in self._imported(statement, found):
                self._load(unit, conditional=True)
        return statement.loads[found]

    def _load(self, first: Unit, conditional: bool) -> None:
        # An explicit stack, so that no chain of imports is too long.
        stack = [] if first.began else [self._run(first, conditional)]
        while stack:
            step = next(stack[-1], None)
            if step is None:
                stack.pop()
            elif not step[0].began:
                stack.append(self._run(*step))

    def _run(self, unit: Unit, conditional: bool) -> Iterator[tuple[Unit, bool]]:
        require_readable(unit.module)
        unit.began, unit.conditional = self._tick(), conditional
        self.loaded.append(unit)
        packages = self.packages_of(unit)
        unit.in_package = any(above.module and above.module.source.is_package for above in (*packages, unit))
        if not unit.is_entry and (name := self.installed_name(unit)):
            self.short_names.setdefault(unit, name)
        if packages and not unit.is_entry:
            packages[-1].children[unit.name.rpartition(".")[2]] = unit
        for statement in unit.statements:
            for found in statement.part.imports:
                for imported in self._imported(statement, found):
                    yield imported, conditional or bool(found.flags & NESTED)
            statement.time = self._tick()
            self.statements.append(statement)
        unit.finished = self._tick()

    def _tick(self) -> int:
        self._clock += 1
        return self._clock

    def _imported(self, statement: Statement, found: Import) -> Iterator[Unit]:
        """The units that an import runs. Each must be loaded before the next is asked for."""
        loads = statement.loads[found] = list(self.find(statement.unit, found.module, found.name) or ())
        yield from list(loads)
        if not found.name or len(loads) <= found.module.count("."):
            return
        package = loads[-1]
        exported = package.module.outline.exports if package.module else None
        for name in exported or () if found.name == "*" else [found.name]:
            if not self._binds_by_now(package, name) and (child := self.child(package, name)):
                loads.append(child)
                yield child

    def _binds_by_now(self, package: Unit, name: str) -> bool:
        return any(statement.time and name in statement.part.sure for statement, _ in package.sites.get(name, ()))

    def is_behind_guards(self, unit: Unit) -> bool:
        """Whether a module is imported only under tests of the version or platform, as one for Python 2 is."""
        if not unit.conditional or unit in self.tops:
            return False
        imports = [found for statement in self.statements for found, units in statement.loads.items() if unit in units]
        return bool(imports) and all(found.flags & GUARDED for found in imports)

    # ---- loose words ----

    def linked(self, unit: Unit) -> tuple[list[Unit], list[Unit]]:
        """The units that a loose word names: all of them, and those that it reads as it loads."""
        if unit not in self._linked:
            refs = [ref for statement in unit.statements for ref in statement.detail.refs]
            refs = [ref for ref in refs if not ref.flags & (LOCAL | WEAK)]
            declared = [name for statement in unit.statements for name in _names_in_text(statement)]
            for name in dict.fromkeys([*(ref.chain[0] for ref in refs), *declared]):
                if name not in unit.sites and name not in unit.links and (target := self._link(unit, name)):
                    unit.links[name] = target
            named = [(unit.links[ref.chain[0]][0], ref.flags & LATE) for ref in refs if ref.chain[0] in unit.links]
            named += [(unit.links[name][0], LATE) for name in declared if name in unit.links]
            self._linked[unit] = [other for other, _ in named], [other for other, late in named if not late]
        return self._linked[unit]

    def _link(self, unit: Unit, name: str) -> tuple[Unit, str] | None:
        assert unit.module
        if known := unit.module.props.get("links", {}).get(name):
            word = self.path.word(known)
        elif hasattr(builtins, name) or name.startswith("__") or not unit.is_loose:
            return None
        else:
            try:
                found = self.path.search(name, ["word"])
            except JodError as error:
                raise Refusal(error.cause, "Import the one that you mean.", unit.place(1)) from None
            word = found.word if found else None
        module = word.dictionary.module(word.module) if word else None
        return self.word(module, word.name) if word and module else None

    def _loose_order(self, start: Unit) -> list[Unit]:
        """A loose word with all that it names, each after what it needs in order to load."""
        order: dict[Unit, None] = {}
        placing: set[Unit] = set()
        closed: set[Unit] = set()

        def place(unit: Unit) -> None:
            if unit in placing or unit.began:
                return
            placing.add(unit)
            if unit.is_loose:
                early = self.linked(unit)[1]
                active = any(statement.part.active for statement in unit.statements)
                for needed in self._reached(early, closed) if active else early:
                    place(needed)
            order[unit] = None

        for unit in self._reached([start], set()):
            place(unit)
        return list(order)

    def _reached(self, starts: list[Unit], seen: set[Unit]) -> list[Unit]:
        """The units that links lead to from `starts`, the deepest first."""
        reached: list[Unit] = []
        stack: list[tuple[Unit | None, Iterator[Unit]]] = [(None, iter(starts))]
        while stack:
            unit = next((other for other in stack[-1][1] if other not in seen and not other.began), None)
            if unit:
                seen.add(unit)
                stack.append((unit, iter(self.linked(unit)[0] if unit.is_loose else ())))
            elif done := stack.pop()[0]:
                reached.append(done)
        return reached

    def load_extensions(self) -> None:
        """Load the loose words whose decorator or base is a loaded loose word: they may register with it."""
        if not any(unit.is_loose and not unit.generated for unit in self.loaded):
            return
        own = [dictionary for dictionary in self.path.dictionaries if not dictionary.shipped]
        names = dict.fromkeys(name for dictionary in own for name in dictionary.extending_words())
        waiting = [self.unit(module) for name in names if name.startswith(LOOSE) and (module := self.path.module(name))]
        while ready := [unit for unit in waiting if not unit.began and self._extends_loaded(unit)]:
            for unit in ready:
                self.load_top(unit)

    def _extends_loaded(self, unit: Unit) -> bool:
        try:
            early = self.linked(unit)[1]
            loose = [reached for reached in self._reached(early, set()) if reached.is_loose]
            around = [named for reached in loose for named in self.linked(reached)[0]]
        except Refusal:
            return False  # only kept code may cause a refusal
        return any(other.began and other.is_loose for other in (*early, *around))
