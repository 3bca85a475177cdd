"""Links stored tests into a script, and packs it with what pytest must know to run them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jodpy.analyze.tests import StoredTest, Tests, is_conftest, is_test_module
from jodpy.link.build import link
from jodpy.link.plan import Plan, Wanted
from jodpy.link.recipe import Recipe
from jodpy.program.codebase import free_names
from jodpy.program.graph import Outside, Symbol, Unit
from jodpy.program.traversal import closure
from jodpy.runner import execute
from jodpy.runner.pytest_settings import Settings
from jodpy.source.model import UNUSED
from jodpy.source.module import LOOSE, Source
from jodpy.store.modules import Module

_ROOT = "JOD_TEST_VALUES"


class Case(NamedTuple):
    """A job's stored test case, and the word that runs it."""

    name: str
    file: str
    word: str


class Suite:
    """Writes a small module that names all that the tests need, so that the linker builds it as any other.

    Its one noun is a list of values. The rest of the bundle gives positions in that list.
    """

    def __init__(self, tests: Tests, settings: Settings) -> None:
        self.tests, self.code, self.settings = tests, tests.code, settings
        self.imports: list[str] = []
        self.links: dict[str, str] = {}
        self.values: dict[object, int] = {}
        self.files: dict[str, dict[str, int]] = {}  # the globals of each file to collect; "" is the whole module
        self.modules: dict[str, dict[str, int]] = {}  # for sys.modules; the name "" stands for the module itself
        self.doctests: list[dict[str, Any]] = []
        self.cases: list[tuple[str, str, int]] = []
        self.asserting: set[Unit] = set()

    def bundle(
        self, tests: Sequence[StoredTest], cases: Sequence[Case], recipe: Recipe, stored: bool
    ) -> dict[str, Any]:
        """Plain data, for JSON."""
        for test in tests:
            (self._add_doctest if test.doctest else self._add_test)(test)
        self.cases = [(case.name, case.file, self._word(case.word)) for case in cases]
        files = sorted((unit for unit in self.asserting if is_test_module(unit) or is_conftest(unit)), key=repr)
        plug_ins = [module for unit in files for module in self._plug_ins(unit)]
        self.imports += (f"import {module.name}" for module in plug_ins)
        whole = [*plug_ins, *(module for unit in files for module in self._only_imported(unit))]
        # A filter of warnings finds a module or its class only under the module's own name.
        filtered = filter(self.code.loader.finder.own.holds, self.settings.filtered_modules)
        carried = {*filtered, *(self.code.loader.package_of(module).name for module in whole if module.module)}
        listed = "".join(f"_jod_{number}, " for number in self.values.values())
        text = "".join(f"{line}\n" for line in [*self.imports, f"{_ROOT} = [{listed}]"])
        driver = Module.unstored(Source(LOOSE + _ROOT, "the tests", text.encode()), links=self.links)
        plan = Plan(self.code.path, recipe._replace(carry=[*recipe.carry, *sorted(carried)]))
        plan.wanted[_ROOT] = Wanted(driver, _ROOT)
        plan.unstored += [self._with_top_level(test.unit) for test in tests if not (test.name or test.doctest)]
        plan.in_place = True
        return {
            "program": execute.program_of(link(plan, stored)),
            "asserting": {execute.file_name(unit): unit.name for unit in self.asserting},
            "root": _ROOT,
            "loads": {unit.name: self._files_loaded_by(unit) for unit in dict.fromkeys(test.unit for test in tests)},
            "options": self.settings.options,
            "arguments": [*self.settings.arguments, *self._deselections(tests)],
            "files": self.files,
            "modules": self.modules,
            "doctests": self.doctests,
            "cases": self.cases,
            "stored": sorted(unit.name for unit in self.code.loader.loaded if not unit.is_loose),
        }

    def _plug_ins(self, unit: Unit) -> Iterator[Unit]:
        """The stored modules in `pytest_plugins`, which pytest imports by name."""
        for statement, _ in unit.sites.get("pytest_plugins", ()):
            for _, name in statement.syntax.strings():
                yield from (self.code.loader.find(unit, name) or [])[-1:]

    def _only_imported(self, unit: Unit) -> Iterator[Unit]:
        """The modules that a test file imports and never uses. That tests whether they load, so they must run whole."""
        for statement in unit.statements:
            read = {ref.chain[0] for ref in statement.detail.refs}
            for imported in statement.imports:
                is_unused = imported.alias not in read if imported.scope else imported.flags & UNUSED
                if is_unused and imported.alias not in ("*", *self.tests.support(unit)):
                    yield from self.code.loader.load_late(statement, imported)

    def _deselections(self, tests: Sequence[StoredTest]) -> Iterator[str]:
        """pytest knows a test by its file's place in the import root, which need not be the settings' folder."""
        for unit in dict.fromkeys(test.unit for test in tests if self.settings.deselected):
            if place := self.settings.place_of(unit.module):
                for start in self.settings.deselected:
                    if place.startswith(start) or start.startswith(f"{place}::"):
                        yield f"--deselect={unit.source.file}{start[len(place) :]}"

    def _files_loaded_by(self, unit: Unit) -> list[str]:
        above = self.code.loader.packages_of
        loaded = closure([unit, *self.tests.conftests(unit)], lambda importer: [*above(importer), *importer.imported])
        return [execute.file_name(other) for other in loaded if other.module]

    def _with_top_level(self, unit: Unit) -> Module:
        """A test module whose top-level checks are marked `# jod: keep`, since no word needs them."""
        module, checks = unit.module, {statement.number for statement in self.tests.top_level_tests(unit)}
        assert module
        parts = [
            part._replace(directives=[*part.directives, ["keep"]]) if number in checks else part
            for number, part in enumerate(module.outline.parts)
        ]
        marked = Module(module.source, module.outline._replace(parts=parts), module.detail, module.props)
        marked.dictionary = module.dictionary
        return marked

    # ---- values ----

    def _position(self, key: object) -> tuple[int, str]:
        """A value's position, and its name in the module if it is new."""
        if key in self.values:
            return self.values[key], ""
        self.values[key] = position = len(self.values)
        return position, f"_jod_{position}"

    def _word(self, full_name: str) -> int:
        """A word taken as `mls` takes it, which does not run its script."""
        position, alias = self._position(full_name)
        self.links.update({alias: full_name} if alias else {})
        return position

    def _imported(self, module: str, name: str = "") -> int:
        position, alias = self._position((module, name))
        if alias:
            self.imports.append(f"from {module} import {name} as {alias}" if name else f"import {module} as {alias}")
        return position

    def _global(self, unit: Unit, name: str) -> int:
        symbol = self.code.resolver.symbol(unit, name)
        origin = self.code.resolver.origin(symbol)
        if is_test_module(unit) or is_conftest(unit):
            return self._imported(unit.name, name)  # pytest runs all of such a file
        if isinstance(origin, Symbol) and self.code.path.word(origin.full_name):
            return self._word(origin.full_name)
        if isinstance(origin, Outside) and len(symbol.binders) == 1:
            return self._imported(origin.module, origin.name) if origin.whole or origin.name else self._top(origin)
        return self._imported(origin.name) if isinstance(origin, Unit) else self._imported(unit.name, name)

    def _top(self, origin: Outside) -> int:
        self._imported(origin.module)
        return self._imported(origin.top)

    # ---- tests ----

    def _add_test(self, test: StoredTest) -> None:
        unit = test.unit
        assert unit.module
        file = unit.module.source.file.removesuffix(".ipynb").removesuffix(".py").removesuffix("/__init__") + ".py"
        for holder in (*self.tests.conftests(unit), unit):
            assert holder.module
            names = self.files.setdefault(holder.module.source.file if is_conftest(holder) else file, {})
            names.update({name: self._global(holder, name) for name in self.tests.support(holder)})
            if holder not in self.asserting:
                self.asserting.add(holder)
                if is_conftest(holder):
                    self.imports.append(f"import {holder.name}")
        self.files[file][test.name] = self._global(unit, test.name) if test.name else self._imported(unit.name)

    def _add_doctest(self, test: StoredTest) -> None:
        doctest, unit, resolver = test.doctest, test.unit, self.code.resolver
        assert doctest
        assert unit.module
        mentioned = dict.fromkeys(
            name for snippet in doctest.snippets for name in (*free_names(snippet), *snippet.sites)
        )
        names = {
            name: self._global(unit, name) for name in mentioned if name != "*" and resolver.symbol(unit, name).binders
        }
        for statement in (kept for snippet in doctest.snippets for kept in snippet.statements):
            for found in statement.imports:
                if isinstance(source := resolver.imported_module(statement, found), Unit):
                    self._add_import(source, found.module, found.name)
        self.doctests.append(
            {"path": unit.module.source.file, "file": execute.file_name(unit), "module": unit.label, "names": names}
            | {"label": doctest.label, "text": doctest.text, "line": doctest.line}
        )

    def _add_import(self, source: Unit, spelled: str, name: str) -> None:
        offered = self.modules.setdefault(spelled, {})
        member = self.code.resolver.member(source, name) if name not in ("", "*") else None
        if member is None:
            offered[""] = self._imported(source.name)
        elif isinstance(member, Unit):
            offered[name] = self._imported(member.name)
        elif member.binders:
            offered[name] = self._global(source, name)
