"""The things that a build is made of: units, statements, bindings and symbols."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from jodpy.errors import Refusal
from jodpy.program.syntax import Syntax
from jodpy.source.guards import arguments_of
from jodpy.source.model import LATE, LAZY, READ, WEAK, Detail, Import, Part, Ref
from jodpy.source.module import LOOSE, Source, full_name
from jodpy.source.text import line_of
from jodpy.store.modules import Module

COMMAND_LINE = "command line"  # the label of the unit that a build writes to call an entry function


class Unit:
    """One run of a module. The entry module has a second one if something imports it, as in Python."""

    def __init__(self, name: str, module: Module | None, is_entry: bool = False) -> None:
        self.name, self.module, self.is_entry = name, module, is_entry  # a bare folder has no module
        parts = module.outline.parts if module else ()
        skipped = ("future", "docstring", "else" if is_entry or self.is_loose else "main")
        self.statements = [
            Statement(self, number, part) for number, part in enumerate(parts) if part.kind not in skipped
        ]
        self.symbols: dict[str, Symbol] = {}
        self.children: dict[str, Unit] = {}  # the submodules that were loaded
        self.links: dict[str, tuple[Unit, str]] = {}  # what a loose word's free names stand for
        self.began = self.finished = 0  # when it starts and ends loading, on the loader's clock; 0 if not yet
        self.conditional = False  # its first import may run late, or never
        self.generated = False  # written by the linker, or as a group's header
        self.in_package = False
        self.whole = False  # all its statements are kept

    @property
    def is_loose(self) -> bool:
        return self.name.startswith(LOOSE)

    @property
    def is_shipped(self) -> bool:
        """Whether it is in one of the dictionaries that come with jodpy."""
        return bool(self.module and self.module.dictionary and self.module.dictionary.shipped)

    @property
    def has_file(self) -> bool:
        """Whether it can be carried. Loose words, a group's header and the entry point of a packed job cannot."""
        module = self.module
        return not self.is_loose and not (module and module.dictionary is None and "links" in module.props)

    @property
    def source(self) -> Source:
        """Only for a unit that has a module."""
        assert self.module
        return self.module.source

    @property
    def is_package(self) -> bool:
        return self.module is not None and self.module.source.is_package

    @property
    def is_notebook(self) -> bool:
        return self.module is not None and self.module.source.is_notebook

    @property
    def is_unreadable(self) -> bool:
        """Whether this Python cannot parse it, so that nothing is known of its names."""
        return self.module is not None and bool(self.module.outline.error)

    @property
    def label(self) -> str:
        return self.name.removeprefix(LOOSE)

    @property
    def text(self) -> str:
        return self.module.text if self.module else ""

    @cached_property
    def has_main(self) -> bool:
        return self.module is not None and any(part.kind == "main" for part in self.module.outline.parts)

    @cached_property
    def is_script(self) -> bool:
        """Whether its top-level statements are a job rather than set-up."""
        if self.module is None or self.is_loose:
            return False
        return self.module.source.is_notebook or not (self.has_main or self.in_package)

    @cached_property
    def sites(self) -> dict[str, list[tuple[Statement, Import | None]]]:
        """Where each global is bound at load time. Star imports are under `*`."""
        sites: dict[str, list[tuple[Statement, Import | None]]] = {}
        for statement in self.statements:
            for found in statement.part.imports:
                if not found.scope:
                    sites.setdefault(found.alias, []).append((statement, found))
            for name in statement.part.binds:
                sites.setdefault(name, []).append((statement, None))
        return sites

    @cached_property
    def by_number(self) -> dict[int, Statement]:
        """Its statements by the numbers of their parts."""
        return {statement.number: statement for statement in self.statements}

    @cached_property
    def stars(self) -> list[tuple[Statement, Import]]:
        return [(statement, found) for statement, found in self.sites.get("*", ()) if found]

    @cached_property
    def late_sites(self) -> dict[str, list[Statement]]:
        """The statements whose functions bind each global."""
        sites: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.part.late_binds:
                sites.setdefault(name, []).append(statement)
        return sites

    @cached_property
    def changers(self) -> dict[str, list[Statement]]:
        """The statements that plainly change each global, as `x[k] = v` and `x.method()` do."""
        changers: dict[str, list[Statement]] = {}
        for statement in self.statements:
            if statement.part.kind != "main":
                for name in statement.part.changes:
                    changers.setdefault(name, []).append(statement)
        return changers

    @cached_property
    def imports_for_checkers(self) -> dict[str, list[tuple[Statement, Import]]]:
        """The imports under `if TYPE_CHECKING`, which bind nothing, by the global that they seem to bind."""
        sites: dict[str, list[tuple[Statement, Import]]] = {}
        for statement in self.statements:
            if statement.part.kind == "statement" and self.text.startswith(("if", "try"), statement.part.code):
                for found in statement.detail.imports:
                    if found.flags & WEAK and not found.scope:
                        sites.setdefault(found.alias, []).append((statement, found))
        return sites

    @property
    def imported(self) -> list[Unit]:
        """The stored modules that it imports as it loads."""
        return [unit for statement in self.statements for unit in statement.imported]

    @cached_property
    def namespace(self) -> Namespace:
        return Namespace(self)

    def answers_to(self, given: str, or_below: bool = False) -> bool:
        """Whether a name on the command line is the end of its name or file, or else of a package above it."""
        if self.module and f"/{self.module.source.file}".endswith(f"/{given}") and "." in given:
            return True
        return f".{given}." in f".{self.label}." if or_below else f".{self.label}".endswith(f".{given}")

    def place(self, line: int) -> str:
        return self.module.source.place(self.text, line) if self.module else self.name

    def __repr__(self) -> str:
        return f"<unit {self.name}>"


class Statement:
    """A part of a unit."""

    __slots__ = ("_syntax", "bindings", "loads", "number", "omitted", "part", "time", "unit")

    def __init__(self, unit: Unit, number: int, part: Part) -> None:
        self.unit, self.number, self.part = unit, number, part
        self.time = 0
        self.omitted: list[tuple[int, int]] = []  # the spans of its text that --define leaves out
        self._syntax: Syntax | None = None
        self.loads: dict[Import, list[Unit]] = {}  # the stored modules that each import runs
        self.bindings: dict[tuple[Import, str], Binding] = {}

    @property
    def detail(self) -> Detail:
        assert self.unit.module
        return self.unit.module.detail(self.number)

    @property
    def syntax(self) -> Syntax:
        if self._syntax is None:
            self._syntax = Syntax(self)
        return self._syntax

    @property
    def imports(self) -> list[Import]:
        """Those at any depth."""
        return [*self.part.imports, *self.detail.imports]

    @property
    def imported(self) -> list[Unit]:
        """The stored modules that it imports as it runs."""
        return [unit for found in self.part.imports for unit in self.loads[found]]

    @property
    def code(self) -> str:
        return self.unit.text[self.part.code : self.part.end]

    @property
    def headline(self) -> str:
        """Its first line, shortened, for messages."""
        line = self.code.partition("\n")[0].strip()
        return line if len(line) <= 70 else f"{line[:69]}…"

    @property
    def is_job_like(self) -> bool:
        """Whether it runs code and is no definition or import. In a script, it may then be a part of the job."""
        return self.part.kind == "statement" and self.part.active

    @property
    def declares_names(self) -> bool:
        """Whether a comment says which names its reflection reaches, so that the linker need not guess."""
        return self.part.declared("uses") is not None or self.part.declared("defines") is not None

    def is_relative(self, imported: Import) -> bool:
        """Whether one of its imports is written with leading dots."""
        after_keyword = self.unit.text[imported.start + len("from") : imported.end]
        return bool(imported.name) and after_keyword.lstrip(" \t\\\n").startswith(".")

    def assigned_value(self) -> ast.expr | None:
        """What stands right of the `=`, if it is an assignment."""
        node = ast.parse(self.code).body[0] if self.part.kind == "statement" else None
        return node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None

    def place(self, offset: int | None = None) -> str:
        return self.unit.place(self.part.line if offset is None else line_of(self.unit.text, offset))

    def refusal(self, cause: str, remedy: str, offset: int | None = None) -> Refusal:
        return Refusal(cause, remedy, self.place(offset))

    def scopes_around(self, scope: int) -> Iterator[int]:
        """The scopes whose locals can be seen from `scope`, innermost first."""
        scopes, first = self.detail.scopes, scope
        while scope:
            if scope == first or not scopes[scope].is_class:
                yield scope
            scope = scopes[scope].parent

    def __repr__(self) -> str:
        return f"<{self.place()}>"


class Outside(NamedTuple):
    """What an import of something that is not stored gives."""

    module: str
    name: str = ""
    whole: bool = True  # False for `import a.b`, which gives `a`

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def dotted(self) -> str:
        if self.name:
            return f"{self.module}.{self.name}"
        return self.module if self.whole else self.top


class Missing(NamedTuple):
    """What an import of a stored package gives when the package lacks the thing asked for."""

    what: str
    is_module: bool


class Binding:
    """One name that an import binds. Imports are kept or dropped name by name."""

    __slots__ = ("found", "name", "statement", "symbol")

    def __init__(self, statement: Statement, found: Import, name: str, symbol: Symbol) -> None:
        self.statement, self.found, self.symbol = statement, found, symbol
        self.name = name  # in the imported module; differs from found.name for a star

    @property
    def part(self) -> Part:
        return self.statement.part

    def __repr__(self) -> str:
        return f"<import {self.symbol.name} at {self.statement.place()}>"


class Symbol:
    """A global of one unit, or a function's local that imports bind. Its spelling is chosen last."""

    def __init__(self, unit: Unit, name: str, home: tuple[Statement, int] | None = None) -> None:
        self.unit, self.name = unit, name
        self.home = home  # for a local, its statement and scope
        self.binders: list[Binder] = []
        self.constant: str | None = None  # what the import system sets it to, as source

    @property
    def full_name(self) -> str:
        return full_name(self.unit.name, self.name)

    @property
    def bindings(self) -> list[Binding]:
        """Those of its binders that are imports."""
        return [binder for binder in self.binders if isinstance(binder, Binding)]

    @property
    def late_binders(self) -> list[Statement]:
        return [] if self.home else self.unit.late_sites.get(self.name, [])

    @property
    def is_defined(self) -> bool:
        return bool(self.binders or self.late_binders or self.constant)

    def __repr__(self) -> str:
        return f"<symbol {self.full_name}>"


class Namespace(Symbol):
    """The object that stands for a stored module where it is used as a value."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit, unit.name.rpartition(".")[2])

    @property
    def full_name(self) -> str:
        return self.unit.name

    @property
    def late_binders(self) -> list[Statement]:
        return []

    @property
    def is_defined(self) -> bool:
        return True


class Use(NamedTuple):
    """A ref, resolved: its first `links` names stand for `symbol`."""

    statement: Statement
    ref: Ref
    symbol: Symbol
    links: int
    via: tuple[Symbol, ...] = ()  # the module names that it goes through

    @property
    def span(self) -> tuple[int, int]:
        return self.ref.spans[2 * self.links - 2], self.ref.spans[2 * self.links - 1]

    @property
    def head(self) -> Symbol:
        """What the first name of its chain stands for."""
        return self.via[0] if self.via else self.symbol

    @property
    def rest(self) -> list[str]:
        return list(self.ref.chain[self.links :])

    @property
    def reads(self) -> bool:
        """Whether this is more than the name's own definition."""
        return bool(self.ref.flags & READ or len(self.ref.chain) > 1 or self.ref.scope)

    @property
    def at_load_time(self) -> bool:
        return not self.ref.flags & (LATE | LAZY | WEAK)

    @property
    def in_annotation(self) -> bool:
        return any(start <= self.span[0] < end for start, end in self.statement.detail.annotations)

    @property
    def is_a_type(self) -> bool:
        """Whether it stands in an annotation, or names a base class or the errors that are caught."""
        around = () if self.in_annotation else self.statement.syntax.path_to(*self.ref.spans[-2:])[1:]
        outer = next((node for node in around if not isinstance(node, ast.Tuple)), None)
        return self.in_annotation or isinstance(outer, ast.ExceptHandler | ast.ClassDef)

    @property
    def is_called(self) -> bool:
        return bool(self.ref.after) and self.statement.unit.text[self.ref.after - 1] == ")"

    def arguments(self) -> list[ast.expr]:
        """What is in the brackets after it."""
        if not self.ref.after:
            return []
        try:
            node = ast.parse(f"(f{self.statement.unit.text[self.ref.spans[-1] : self.ref.after]})", mode="eval").body
        except SyntaxError:
            return []  # `(eval)(x)`
        if isinstance(node, ast.Call):
            return arguments_of(node)
        return [node.slice] if isinstance(node, ast.Subscript) else []

    def replaced_by(self, symbol: Symbol, end: int) -> Use:
        """A use of `symbol` in place of the text from the start of this one to `end`."""
        ref = Ref(("",), (self.ref.spans[-2], end), READ, self.ref.scope, 0)
        return Use(self.statement, ref, symbol, 1)

    def refusal(self, cause: str, remedy: str) -> Refusal:
        return self.statement.refusal(cause, remedy, self.span[0])


class Root(NamedTuple):
    """A word that the script offers under `name`."""

    unit: Unit
    name: str


Binder = Statement | Binding
Node = Statement | Binding | Symbol


def statement_of(binder: Binder) -> Statement:
    return binder.statement if isinstance(binder, Binding) else binder


def conditional_closure(units: Iterable[Unit]) -> Iterator[Unit]:
    """The modules that importing `units` may be the first to run."""
    pending, seen = list(units), set()
    for unit in pending:
        if unit.conditional and unit not in seen:
            seen.add(unit)
            yield unit
            pending += unit.imported
