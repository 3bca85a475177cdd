"""Works out which packages are carried: those that a bailout names, and whatever their code may import."""

import re
from collections.abc import Iterable
from enum import Flag, auto
from pathlib import PurePosixPath

from jodpy.errors import Refusal
from jodpy.link.bailouts import Bailout
from jodpy.link.bailouts.reflection import bailouts_in_carried, reflections_to_weigh
from jodpy.link.carry.model import OutsideImport
from jodpy.link.carry.roots import File, SourceRoot, SourceRoots
from jodpy.link.forms.requirements import normalized, plugin_groups
from jodpy.link.select.completeness import how_to_store, left_out_import, refusal_of_magic, unresolved_import
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Unit
from jodpy.program.loader import Package
from jodpy.program.patterns import Pattern
from jodpy.program.reflection import Reflection
from jodpy.program.reflective import IGNORES_MODULE_NAMES
from jodpy.program.resolve import Resolver
from jodpy.source.model import GUARDED, LATE, NESTED, OPTIONAL, WEAK, Import
from jodpy.store.modules import Module
from jodpy.store.packages import Distribution

_TEST_FILES = ("test_*.py", "*_test.py", "tests.py", "conftest.py")
_TESTS = re.compile(r"(.*?/)?tests?/")
_RUN_BY_TOOLS = ("setup.py", "docs/conf.py", "doc/conf.py")
_TEST_RUNNERS = frozenset({"pytest", "unittest"})


class Reach(Flag):
    """How surely the job runs a module. An imported module is reached no more surely than its importer."""

    NAMED = auto()  # code names it, and not just an import of a name that could be anything
    REQUIRED = auto()  # the job cannot do without it, if it comes to that import
    AT_START = auto()  # it is imported outside any function or block
    SURE = NAMED | REQUIRED | AT_START


class CarriedSet:
    """The packages that are carried so far. `resolver` treats none as carried, so that it can read their code."""

    def __init__(self, resolver: Resolver, roots: SourceRoots) -> None:
        self.resolver, self.loader, self.roots = resolver, resolver.loader, roots
        self.packages: dict[Package, Bailout] = {}  # each with the first reason for it
        self.import_names: dict[Package, dict[str, None]] = {}  # the names under which each is imported
        self.siblings: dict[Unit, None] = {}  # the modules of packages that are imported by their last name too
        self.distributions: dict[tuple[SourceRoot, str], tuple[Distribution, Bailout]] = {}
        self.with_data: set[Package] = set()  # code may read any of their files
        self._may_read_any = False  # some code finds modules or frames in a way that no path is traced from
        self.computed_import = ""  # the first place that imports by a name that could be anything
        self.passed_over: dict[Unit, None] = {}  # the tests and `setup.py`, which such an import could mean too
        self.is_shared = False  # another program may import the carried code
        self.inspection: Bailout | None = None  # code that can look at any module, so none of the user's is linked
        self.left_out: set[tuple[Module | None, int]] = set()  # the statements that are a script's job
        self.statements: list[Statement] = []  # the user's carried code that may run
        self.reflections: list[Reflection] = []  # in those statements
        self.imported: set[Module | None] = set()  # by their `import` statements
        self.outside_imports: dict[OutsideImport, None] = {}
        self.metadata_read: list[Pattern] = []  # the names of distributions that code asks about
        self.refusals: list[Refusal] = []
        self.notes: dict[str, None] = {}
        self._waiting: list[Package] = []
        self._reached: dict[Unit, Reach] = {}  # the modules that may run
        self._unread: list[Unit] = []
        self._bailouts: dict[Statement, list[Bailout]] = {}  # of each statement that was examined
        self._guessing: set[Package] = set()  # the code that imports by a name that could be anything

    def is_installed(self, unit: Unit) -> bool:
        return self.roots.distribution_of(unit.module) is not None

    def is_own(self, unit: Unit) -> bool:
        """Whether it is the user's, and has a file that could be carried."""
        return unit.has_file and not unit.is_shipped and not self.is_installed(unit)

    def holds(self, unit: Unit) -> bool:
        return any(self.loader.package_of(above) in self.packages for above in (*self.loader.packages_of(unit), unit))

    @property
    def running(self) -> list[Unit]:
        """The user's carried modules that may run."""
        return list(filter(self.is_own, self._reached))

    def is_guessed(self, unit: Unit) -> bool:
        """Whether only an import of a name that could be anything leads to it."""
        return Reach.NAMED not in self._reached.get(unit, Reach.SURE)

    @property
    def may_read_any(self) -> bool:
        """Whether code that is not followed, such as an unknown library, may read any carried package's data."""
        tops = {found.dotted.partition(".")[0] for found in self.outside_imports}
        return self._may_read_any or not tops <= IGNORES_MODULE_NAMES

    def is_library(self, package: Package) -> bool:
        top = self.loader.named(package)
        return package.shipped or top is None or self.is_installed(top)

    def own_units(self) -> list[Unit]:
        tops = (self.loader.named(package) for package in self.packages if not self.is_library(package))
        return [unit for top in tops if top for unit in self.loader.modules_in(top)]

    def units_of(self, files: Iterable[File]) -> list[Unit]:
        """The stored modules among some files."""
        names = (file.stored.name for file in files if file.stored and file.stored.kind == "module")
        return [self.loader.unit(module) for module in map(self.loader.finder.own.module, names) if module]

    def is_left_out(self, statement: Statement) -> bool:
        unit = statement.unit
        is_entry = self.loader.entry and self.loader.entry.module is unit.module
        is_body = statement.part.declared("body") is not None and not unit.is_script
        return key_of(statement) in self.left_out or (is_body and not is_entry)

    # ---- bailouts ----

    def add(self, bailout: Bailout, finder: Resolver | None = None) -> None:
        """Carry what a bailout calls for. Give `finder` if its units are those of a later attempt."""
        source, units = bailout.source, list(bailout.units)
        reach = self._reached.get(source, Reach.SURE) if source else Reach.SURE
        if source and not self.is_installed(source):
            self._note_own_source(source, bailout, reach)
        elif source and (units or bailout.distributions.globs or bailout.imports):
            units.append(source)  # to the rest of the script it is then a library like any other, with all its files
        reach &= Reach.NAMED | Reach.REQUIRED if bailout.is_import else Reach.NAMED
        for unit in (unit for unit in units if unit.has_file):
            # A name that is known in part, such as f"formats.{kind}", needs the imports of no test that it matches.
            is_unlikely = bailout.is_import and units[1:] and _is_test(unit.module)
            self._add_unit(unit, finder or self.resolver, bailout, Reach(0) if is_unlikely else reach)
        if source and source.module and bailout.distributions.globs:
            self._add_metadata(source.module, bailout)

    def _note_own_source(self, source: Unit, bailout: Bailout, reach: Reach) -> None:
        """Allow for what the user's code may do to modules other than the bailout's units."""
        self._may_read_any |= bailout.sees_others or bailout.imports_anything or bailout.is_import
        self.is_shared |= bailout.imports_anything or (bailout.is_import and bailout.reads_data)
        if bailout.sees_others and not self.inspection:
            self.inspection = bailout
        for dotted in (dotted for dotted in bailout.imports if not stdlib.is_standard(dotted)):
            self._add_outside_import(dotted, source, reach)
        if bailout.imports_anything and source.module:
            self._add_neighbours(self.loader.unit(source.module), bailout)

    def _add_unit(self, unit: Unit, finder: Resolver, bailout: Bailout, reach: Reach) -> None:
        self.carry(self.twin(unit, finder), bailout, reach)
        if bailout.reads_data:
            self.with_data.add(finder.loader.package_of(unit))
        if bailout.source and (bailout.is_import or bailout.reads_data):
            units = [*finder.loader.packages_of(unit), unit]
            for depth, named in enumerate(units):
                if named in finder.loader.short_names:  # as a module in a folder on `sys.path` has
                    self.note_import(bailout.source, units[depth:], finder)

    def twin(self, unit: Unit, finder: Resolver) -> Unit:
        """The unit of `self.resolver` that stands for one of `finder`."""
        if unit.module and (unit.is_entry or not unit.has_file):
            return self.loader.unit(unit.module)
        return self.loader.named(finder.loader.package_of(unit)._replace(name=unit.name)) or unit

    def carry_all(self, unit: Unit, bailout: Bailout) -> None:
        """Carry a package of which any module may run, and any file may be read."""
        self.carry(unit, bailout)
        self.with_data.add(self.loader.package_of(unit))
        for below in filter(_may_be_imported, self.loader.modules_in(unit)):
            self.carry(below, bailout, Reach.NAMED)

    def carry(self, unit: Unit, bailout: Bailout, reach: Reach = Reach.SURE) -> None:
        """Carry the package of a module that the script may run."""
        self._add_package(self.loader.package_of(unit), bailout)
        for reached in (*self.loader.packages_of(unit), unit):
            before = self._reached.get(reached)
            if reached.module and (before is None or reach not in before):
                self._reached[reached] = reach | (before or reach)
                self._unread.append(reached)

    def note_import(self, importer: Unit, units: list[Unit], finder: Resolver) -> None:
        """An import may name a package otherwise than it is stored, as `pkg` for `src.pkg`."""
        package, above = finder.loader.package_of(units[-1]), units[0].name.count(".")
        if above > package.name.count("."):  # a script inside a package imports a module beside it
            self.siblings[self.twin(units[0], finder)] = None
        elif above or finder.loader.package_of(importer) != package:  # a relative import fits any name
            self.import_names.setdefault(package, {})[".".join(package.name.split(".")[above:])] = None

    def short_names(self) -> dict[Package, str]:
        """The names by which the linker's own code imports packages, where that is not the stored name."""
        shortest = {package: min(names, key=len) for package, names in self.import_names.items()}
        return {package: name for package, name in shortest.items() if name != package.name}

    def _add_package(self, package: Package, bailout: Bailout) -> None:
        if package not in self.packages:
            self.packages[package] = bailout
            self._waiting.append(package)
            if (top := self.loader.named(package)) and (name := self.loader.installed_name(top)):
                self.import_names.setdefault(package, {})[name] = None

    def _add_outside_import(self, dotted: str, unit: Unit, reach: Reach, is_guarded: bool = False) -> None:
        assert unit.module
        found = OutsideImport(dotted, unit.module, Reach.REQUIRED not in reach, is_guarded, Reach.AT_START not in reach)
        self.outside_imports[found] = None

    def _add_neighbours(self, source: Unit, bailout: Bailout) -> None:
        """An import of a name that could be anything may run any of the user's modules that it could find."""
        home = self.loader.package_of(source)
        if not self.is_own(source) or self.is_guessed(source) or home in self._guessing:
            return
        self._guessing.add(home)
        self.computed_import = self.computed_import or bailout.place
        modules = [unit.module for unit in (source, *self.loader.loaded) if unit.module and self.is_own(unit)]
        files = (file for root in dict.fromkeys(map(self.roots.of, modules)) for file in root.stored())
        units = [unit for unit in self.units_of(files) if self.is_own(unit)]
        units = self._without_tests(source, units)
        for unit in units:
            is_needed = bailout.reads_data or self.loader.package_of(unit) == home
            self.carry(unit, bailout, Reach.REQUIRED if is_needed and not _is_test(unit.module) else Reach(0))
            if bailout.reads_data:
                self.with_data.add(self.loader.package_of(unit))
        if any(self.loader.package_of(unit) != home for unit in units):
            advice = "to carry less, name the modules with `# jod: uses MODULE...` on that statement"
            self.notes[f"{bailout.place} may import any module; {advice}"] = None

    def _without_tests(self, importer: Unit, units: list[Unit]) -> list[Unit]:
        """Tests bring their data and their libraries, so only code that runs tests takes them."""
        texts = (text for statement in importer.statements for _, text in statement.syntax.strings())
        imported = importer.module.outline.packages if importer.module else ()
        runs_tests = not _TEST_RUNNERS.isdisjoint([*" ".join(texts).split(), *imported])
        self.passed_over |= dict.fromkeys(unit for unit in units if not _may_be_imported(unit))
        return [unit for unit in units if _may_be_imported(unit) or (runs_tests and _is_test(unit.module))]

    def _add_metadata(self, module: Module, bailout: Bailout) -> None:
        root = self.roots.of(module)
        wanted = Pattern(tuple(re.sub(r"[-_.]+", "-", glob).lower() for glob in bailout.distributions.globs))
        self.metadata_read.append(wanted)
        only_plug_ins = wanted.is_any and self.roots.distribution_of(module)  # a library asks for no others
        for distribution in root.distributions:
            is_named = wanted.matches(normalized(distribution.name))
            if is_named and (not only_plug_ins or _extended_packages(root, distribution)):
                self._add_distribution(root, distribution, bailout._replace(reason="its metadata may be read"))

    def _add_distribution(self, root: SourceRoot, distribution: Distribution, bailout: Bailout) -> None:
        if (root, distribution.info) in self.distributions:
            return
        self.distributions[root, distribution.info] = distribution, bailout
        for unit in self.units_of(filter(None, map(root.file, distribution.places))):
            self._add_package(self.loader.package_of(unit), bailout)
        tops = {place.partition("/")[0].removesuffix(".py") for place in distribution.places}
        required = {normalized(line) for line in distribution.requires if "extra" not in line.partition(";")[2]}
        for other in root.distributions:
            if normalized(other.name) in required:
                self._add_distribution(root, other, Bailout(f"{distribution.name} requires it", "", []))
            elif tops & _extended_packages(root, other):
                self._add_distribution(root, other, Bailout(f"it is a plug-in of {distribution.name}", "", []))

    # ---- what carried code may import ----

    def close(self) -> None:
        """Go on until all that carried code may import is carried."""
        while self._waiting or self._unread:
            if self._unread:
                self._read(self._unread.pop(0))
            else:
                self._take_whole(self._waiting.pop(0))

    def _take_whole(self, package: Package) -> None:
        """Even a module that nothing is seen to import may be imported by a name from outside."""
        top = self.loader.named(package)
        assert top
        for unit in self.loader.modules_in(top):
            assert unit.module
            if distribution := self.roots.distribution_of(unit.module):
                self._add_distribution(self.roots.of(unit.module), distribution, self.packages[package])
            others = set(unit.module.outline.packages) - {package.name}
            is_unread = (distribution or unit not in self._reached) and _may_be_imported(unit)
            if is_unread and any(self._may_be_stored(unit, name) for name in others):
                self._add_imported_packages(unit)

    def _may_be_stored(self, unit: Unit, top: str) -> bool:
        return bool(self.loader.find(unit, top)) or self.loader.finder.own.holds(top)

    def _add_imported_packages(self, unit: Unit) -> None:
        for statement in unit.statements:
            for found in statement.imports:
                if not found.flags & WEAK and (units := self._imported(unit, found)):
                    bailout = Bailout(f"{unit.name} imports it", statement.place(found.start), [], unit)
                    self._add_package(self.loader.package_of(units[-1]), bailout)

    def _imported(self, unit: Unit, found: Import) -> list[Unit]:
        """The stored modules that an import may run."""
        units = [] if found.module == "__main__" else list(self.loader.find(unit, found.module, found.name) or ())
        if len(units) > found.module.count(".") and found.name:
            listed = units[-1].module.outline.exports if units[-1].module and found.name == "*" else [found.name]
            units += filter(None, [self.loader.child(units[-1], name) for name in listed or ()])
        if units:
            self.note_import(unit, units, self.resolver)
        return units

    def _read(self, unit: Unit) -> None:
        """Follow a module that may run. Of an installed one, only the imports that it needs in order to load count."""
        is_installed = self.is_installed(unit)
        if self._reached[unit] is not Reach.SURE and not is_installed and (error := self._syntax_error_behind(unit)):
            self.notes[f"the job will stop if it comes to import a module that does not parse: {error}"] = None
            return
        if not is_installed:
            self.loader.load_top(unit)
        for statement in unit.statements:
            if not self.is_left_out(statement):
                for found in statement.part.imports if is_installed else statement.imports:
                    self._follow(statement, found, is_installed)
                if not is_installed:
                    for bailout in self._bailouts_in(statement):
                        self.add(bailout)

    def _syntax_error_behind(self, start: Unit) -> str:
        """In a module, or in one that it may import."""
        units = {start: None} | dict.fromkeys(self.loader.packages_of(start))
        pending = [unit for unit in units if not unit.began]
        for unit in pending:
            if unit.module and unit.module.outline.error:
                return unit.module.outline.error
            imports = (found for statement in unit.statements for found in statement.imports)
            for imported in (imported for found in imports for imported in self._imported(unit, found)):
                if not (imported in units or imported.began):
                    pending.append(imported)
                units[imported] = None
        return ""

    def _follow(self, statement: Statement, found: Import, is_installed: bool) -> None:
        unit = statement.unit
        if found.flags & WEAK:
            return
        reach = self._reached[unit] & ~Reach.AT_START if found.flags & (LATE | NESTED) else self._reached[unit]
        if found.flags & (OPTIONAL | NESTED if is_installed else OPTIONAL):
            reach &= Reach.NAMED
        refusals = []
        if units := self._imported(unit, found):
            bailout = Bailout(f"{unit.name} imports it", statement.place(found.start), [], unit)
            if reach is not Reach.SURE and _is_test(units[-1].module):  # as a benchmark inside the package does
                reach = Reach(0)
            for imported in (imported for imported in units if imported.module or imported is units[-1]):
                self.carry(imported, bailout, reach & Reach.NAMED if found.flags & GUARDED else reach)
            self.imported.update(imported.module for imported in units)
            refusals = self._check_stored(statement, found, units)
        elif found.module == "__main__":
            reason = f"{unit.name} imports `__main__`"
            self.add(Bailout(reason, statement.place(found.start), [], unit, sees_others=True))
        elif not found.module.startswith(".") and not stdlib.is_standard(found.module):
            dotted = f"{found.module}.{found.name}".rstrip(".*")
            self._add_outside_import(dotted, unit, reach, bool(found.flags & GUARDED))
            is_fallback = found.flags & NESTED and not found.flags & LATE  # as for a package's module run as a script
            refusals = [] if is_installed or is_fallback else unresolved_import(self.loader, statement, found)
        if not self.is_guessed(unit):
            self.refusals += left_out_import(self.loader, statement, found) or refusals

    def _check_stored(self, statement: Statement, found: Import, units: list[Unit]) -> list[Refusal]:
        """Only stored modules travel, so one that is only on disk would be missed."""
        package, missing = units[-1].module, "".join([*found.module.split("."), found.name][len(units) :][:1])
        if not (missing and package and package.dictionary and package.source.is_package):
            return []
        start = package.source.file.removesuffix("__init__.py") + missing
        files = filter(None, map(self.roots.of(package).file, (f"{start}.py", f"{start}/__init__.py")))
        causes = [f"{file.place} is imported, but is not stored" for file in files if not file.stored]
        return [statement.refusal(cause, how_to_store(statement), found.start) for cause in causes]

    def _bailouts_in(self, statement: Statement) -> list[Bailout]:
        if statement not in self._bailouts:
            self.statements.append(statement)
            uses = self.resolver.uses(statement)
            self.refusals += [refusal_of_magic(use) for use in uses if use.symbol.name == "__ipython__"]
            self.reflections += (reflections := reflections_to_weigh(self.resolver, statement))
            self._bailouts[statement] = list(bailouts_in_carried(self.resolver, statement, reflections))
        return self._bailouts[statement]


def key_of(statement: Statement) -> tuple[Module | None, int]:
    """Identifies a statement across attempts, each of which has objects of its own."""
    return statement.unit.module, statement.number


def _is_test(module: Module | None) -> bool:
    """Whether it is named as a test is, and lies among tests or imports a test runner."""
    if not module or not any(map(PurePosixPath(module.source.file).match, _TEST_FILES)):
        return False
    return bool(_TESTS.match(module.source.file)) or not _TEST_RUNNERS.isdisjoint(module.outline.packages)


def _may_be_imported(unit: Unit) -> bool:
    """Unless it is a notebook, the settings of setuptools or Sphinx, a test or the start of a package of tests."""
    file = unit.module.source.file if unit.module else ""
    is_for_tests = _is_test(unit.module) or (file.endswith("__init__.py") and _TESTS.match(file))
    return file.endswith(".py") and file not in _RUN_BY_TOOLS and not is_for_tests


def _extended_packages(root: SourceRoot, distribution: Distribution) -> set[str]:
    """The first names of its groups of entry points: `markdown` for `markdown.extensions`."""
    file = root.file(f"{distribution.info}/entry_points.txt")
    return {group.partition(".")[0] for group in plugin_groups(file.read().decode(errors="replace") if file else "")}
