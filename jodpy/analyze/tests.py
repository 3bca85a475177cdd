"""Finds the stored tests and doctests as pytest would, with their fixtures and what they exercise."""

import ast
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import cache, cached_property
from typing import NamedTuple

from jodpy.analyze.reach import Reach
from jodpy.analyze.registries import Registries
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.reflection import Kind
from jodpy.program.syntax import text_of
from jodpy.program.traversal import closure
from jodpy.source.guards import holds, is_main_test, never_runs
from jodpy.source.module import full_name
from jodpy.source.text import Locator, parse
from jodpy.source.words import Definition

HOOK = re.compile(
    r"pytest_\w+|pytestmark|collect_ignore(_glob)?|(setup|teardown)_(module|function)|(setUp|tearDown)Module"
)
_FIXTURES = ("pytest.fixture", "pytest.yield_fixture", "pytest_asyncio.fixture")
_ALWAYS = ""  # stands for a fixture's name where no test need ask for it

_Global = tuple[Unit, str]


class Doctest(NamedTuple):
    label: str  # the full name of the module, function, class or method
    text: str
    line: int
    snippets: list[Unit]


class StoredTest(NamedTuple):
    """A test function or class, or one docstring's examples."""

    unit: Unit
    name: str  # of the global that holds it; empty for a module's docstring or its top level
    doctest: Doctest | None = None

    @property
    def full_name(self) -> str:
        return full_name(self.unit.name, self.name) if self.name else self.unit.name


def is_test_module(unit: Unit) -> bool:
    return bool(unit.module and unit.module.source.is_test_file)


def is_conftest(unit: Unit) -> bool:
    return unit.name.rpartition(".")[2] == "conftest"


def is_test_code(unit: Unit) -> bool:
    """Whether a module holds tests, or is there to help them."""
    return is_test_module(unit) or is_conftest(unit) or not {"test", "tests"}.isdisjoint(unit.name.split("."))


class Tests:
    def __init__(self, code: Codebase, files: Sequence[str] = (), names: Sequence[str] = ()) -> None:
        """`files` and `names` are further patterns for test modules and tests, from pytest's settings."""
        self.code, self._files, self._names = code, files, ["test", "Test", *names]
        self.support, self._offered = cache(self._find_support), cache(self._find_offered)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.code, Registries(self.code).members())

    @cached_property
    def every(self) -> list[StoredTest]:
        units = sorted(self.code.units(), key=lambda unit: unit.label)
        return [test for unit in units for test in self.in_unit(unit)]

    def in_unit(self, unit: Unit) -> list[StoredTest]:
        assert unit.module
        assert unit.module.dictionary
        if is_test_module(unit) or any(fnmatch(f"/{unit.source.file}", f"*/{glob}") for glob in self._files):
            names = [name for name in self.code.resolver.names_of(unit) if self._is_collected(unit, name)]
            if self.top_level_tests(unit):
                names.append("")
        else:
            may_test = any(name.startswith(("test", "Test")) for name in unit.sites)
            words = unit.module.dictionary.words_of(unit.name) if may_test else []
            names = [word.name for word in words if word.kind == "test"]
        return [*(StoredTest(unit, name) for name in names), *self._doctests(unit)]

    def top_level_tests(self, unit: Unit) -> list[Statement]:
        """The statements of a test module that assert, run stored code, or may make tests under computed names."""
        return [found for found in unit.statements if found.part.kind == "statement" and self._tests_as_it_loads(found)]

    def _tests_as_it_loads(self, statement: Statement) -> bool:
        code = self.code
        calls = [use for use in code.uses(statement) if use.is_called]
        return (
            holds([statement.syntax.root], ast.Assert)
            or any(lookup.kind in (Kind.GLOBALS, Kind.EVAL) for lookup in code.reflections(statement))
            or "builtins.setattr" in map(code.resolver.outside_name, calls)
            or (not statement.part.binds and any(code.sources(use.symbol) for use in calls))
        )

    def _makers(self, unit: Unit, name: str) -> list[Statement]:
        return self.code.definitions(self.code.resolver.symbol(unit, name))

    def _is_collected(self, unit: Unit, name: str) -> bool:
        code, makers = self.code, self._makers(unit, name)
        if any(name.startswith(pattern) or fnmatch(name, pattern) for pattern in self._names):
            is_data = all(maker.part.kind == "statement" and not maker.part.active for maker in makers)
            return not is_data and not self._is_fixture(makers)
        bases = (use for word in code.ancestry(code.resolver.symbol(unit, name)) for use in code.bases(word))
        is_test_case = any(code.resolver.outside_name(use).endswith("TestCase") for use in bases)
        return is_test_case or any("__test__" in maker.code for maker in makers)

    def _is_fixture(self, makers: list[Statement]) -> bool:
        """Whether `pytest.fixture` makes it, itself or inside a stored decorator."""
        code = self.code
        uses = [use for maker in makers if maker.part.active for use in code.uses(maker) if not use.ref.scope]
        decorators = (use.symbol for maker in makers for use in code.decorators(maker))
        uses += [use for decorator in decorators for maker in code.definitions(decorator) for use in code.uses(maker)]
        return any(code.resolver.outside_name(use) in _FIXTURES for use in uses)

    def _doctests(self, unit: Unit) -> Iterator[StoredTest]:
        if ">>>" not in unit.text:
            return
        snippets, locator = self.code.embedded(unit), Locator(unit.text)
        offsets = [self.code.snippets[snippet].embedded.lines[0].start for snippet in snippets]
        for path, node in _docstrings(parse(unit.text, unit.name), ()):
            start, end = locator.start(node), locator.end(node)
            own = [snippet for snippet, offset in zip(snippets, offsets, strict=True) if start <= offset <= end]
            label = full_name(unit.name, ".".join(path)) if path else unit.label
            yield StoredTest(unit, path[0] if path else "", Doctest(label, str(node.value), node.lineno, own))

    # ---- fixtures ----

    def _find_support(self, unit: Unit) -> list[str]:
        """The names in a module that pytest reads beside its tests: fixtures, hooks and marks."""
        names = self.code.resolver.names_of(unit)
        return [name for name in names if HOOK.fullmatch(name) or self._is_fixture(self._makers(unit, name))]

    def conftests(self, unit: Unit) -> list[Unit]:
        """The modules whose fixtures a test in `unit` sees, outermost first. Loose tests see the loose fixtures."""
        if unit.is_loose:
            return [other for other in self.code.units("fixture") if other.is_loose and other is not unit]
        assert unit.module
        assert unit.module.dictionary
        folders = unit.source.package.split(".") if unit.source.package else []
        names = (".".join([*folders[:end], "conftest"]) for end in range(len(folders) + 1))
        modules, root = filter(None, map(unit.module.dictionary.module, names)), unit.module.props.get("root")
        return [self.code.unit(module) for module in modules if module.props.get("root") == root]

    # ---- what they exercise ----

    def starts(self, test: StoredTest, reach: Reach | None = None) -> list[Symbol]:
        """The definitions that a test starts from: itself and the fixtures that it names, or what a doctest names."""
        code = self.code
        if test.doctest or not test.name:
            snippets = test.doctest.snippets if test.doctest else []
            statements = [statement for unit in snippets for statement in unit.statements]
            if not test.doctest:
                statements += self.top_level_tests(test.unit)
            return [symbol for statement in statements for symbol in (reach or self.reach).from_statement(statement)]
        wanted = [(test.unit, test.name), *self.fixtures_of(test.unit, test.name)]
        return [source for unit, name in wanted for source in code.sources(code.resolver.symbol(unit, name))]

    def fixtures_of(self, unit: Unit, name: str) -> list[_Global]:
        """The fixtures and hooks that pytest may run for a test."""
        offered = self._offered(unit)

        def asked_for(asking: _Global) -> Iterator[_Global]:
            words = {word for maker in self._makers(*asking) for word in re.findall(r"\w+", maker.code)}
            return (fixture for word in (_ALWAYS, *words) for fixture in offered.get(word, ()))

        return closure([(unit, name)], asked_for)[1:]

    def _find_offered(self, unit: Unit) -> dict[str, list[_Global]]:
        """The fixtures and hooks that a module's tests see, by the names that ask for them."""
        offered: dict[str, list[_Global]] = {}
        for holder in (*self.conftests(unit), unit):
            for name in self.support(holder):
                for key in self._keys(holder, name):
                    offered.setdefault(key, []).append((holder, name))
        return offered

    def _keys(self, unit: Unit, name: str) -> list[str]:
        """The names by which a test asks for a fixture."""
        nodes = (node for maker in self._makers(unit, name) for node in ast.walk(maker.syntax.root))
        options = [node for node in nodes if isinstance(node, ast.keyword)]
        if HOOK.fullmatch(name) or any(option.arg == "autouse" for option in options):
            return [_ALWAYS]
        return [name, *filter(None, (text_of(option.value) for option in options if option.arg == "name"))]

    @cached_property
    def exercised(self) -> set[Symbol]:
        starts = [symbol for test in self.every for symbol in self.starts(test)]
        return self.reach.closure(starts) if starts else set()

    def affected_by(self, symbols: list[Symbol]) -> list[StoredTest]:
        reach, own = Reach(self.code, self.reach.registered, cautious=True), {symbol.full_name for symbol in symbols}
        starts = [(test, self.starts(test, reach)) for test in self.every]
        leading = reach.leading_to(symbols, (symbol for _, first in starts for symbol in first))
        return [test for test, first in starts if leading.intersection(first) or test.full_name in own]


def _docstrings(node: ast.AST, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ast.Constant]]:
    """The docstrings with examples that `doctest` would find, and those in a `__test__` table."""
    body = getattr(node, "body", [])
    first = body[0].value if body and isinstance(body[0], ast.Expr) else None
    is_documented = isinstance(node, ast.Module | Definition)
    if is_documented and isinstance(first, ast.Constant) and ">>>" in str(first.value):
        yield path, first
    match node:
        case ast.Assign([ast.Name("__test__")], ast.Dict(keys, values)) if not path:
            for key, value in zip(keys, values, strict=True):
                if isinstance(value, ast.Constant) and ">>>" in str(value.value):
                    yield ("__test__", text_of(key) or ""), value
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return
    for inner in ast.iter_child_nodes(node):
        if isinstance(inner, Definition):
            yield from _docstrings(inner, (*path, inner.name))
        elif isinstance(inner, ast.stmt | ast.ExceptHandler):
            is_skipped = isinstance(inner, ast.If) and (is_main_test(inner.test) or never_runs(inner.test))
            if not is_skipped:
                yield from _docstrings(inner, path)
