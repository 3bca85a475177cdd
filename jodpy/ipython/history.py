"""What a session's statements may have done. They are joined into one module, which the effects analysis reads."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from jodpy.effects import Analysis, Effects, SideEffect
from jodpy.effects.abstract import Unknown, Values, Wrapper, reachable
from jodpy.effects.analysis import STEPS_PER_PROGRAM
from jodpy.ipython.cells import CellStatement, compiled, global_statements, magic_call
from jodpy.ipython.imports import imports_for
from jodpy.program.graph import Statement
from jodpy.program.loader import Loader
from jodpy.program.program import Program
from jodpy.program.reflection import Reflection
from jodpy.program.resolve import Resolver
from jodpy.source.module import Source
from jodpy.source.words import Definition
from jodpy.store.modules import Module

if TYPE_CHECKING:
    from jodpy.ipython.scope import LiveScope

_UNKNOWN_CODE = "__unknown__"


class History:
    def __init__(self, scope: LiveScope) -> None:
        typed = [*scope.statements, *scope.afterwards]
        # A name that is fetched again may hold what was fetched, whatever the session has assigned to it.
        sure = {ran for ran in scope.statements if ran.surely_ran and ran.binds.isdisjoint(scope.fetched)}
        lines = [*_untyped_names(scope), *(_code(statement, statement in sure, scope) for statement in typed)]
        loader = Loader(scope.path)
        self._unit = loader.enter(Module.unstored(Source("__main__", "session.py", "\n".join(lines).encode())))
        self._unit.is_script = True  # so that unknown code is taken to call the functions that it is given
        loader.verbatim.add(self._unit)  # what the session imported need not be what is stored
        loader.load_top(self._unit)
        self._resolver = Resolver(loader)
        self._program = Program(self._resolver)
        self._analysis = Analysis(self._resolver, steps=4 * STEPS_PER_PROGRAM)
        self._analysis.catch_up()
        self._statements = dict(zip(reversed(typed), reversed(self._unit.statements), strict=False))

    # ---- one statement ----

    def effects(self, statement: CellStatement) -> Effects:
        return self._analysis.of(self._statements[statement])

    def trees(self, statement: CellStatement) -> list[ast.stmt]:
        """The code that its effects point into: its own, then the definitions that it may have run."""
        return [code.syntax.root for code in (self._statements[statement], *self.effects(statement).ran)]

    def outside_names(self, statement: CellStatement) -> list[str]:
        """The exact names of the libraries' functions and objects that it names as it runs."""
        uses = self._resolver.uses(self._statements[statement])
        return [self._resolver.outside_name(use) for use in uses if use.at_load_time]

    def reflections(self, statement: CellStatement) -> list[Reflection]:
        return self._program.reflections(self._statements[statement])

    # ---- objects and their changes ----

    def values(self, name: str, attribute: str = "") -> Values:
        """The abstract objects that a global, or one of its attributes, may ever have been."""
        values = self._analysis.ever.get(self._resolver.symbol(self._unit, name), set())
        return set().union(*(value.field(attribute) for value in values)) if attribute else set(values)

    def contents(self, name: str, attribute: str = "") -> Values:
        """The same, with all that they hold, apart from `functools.cache`, whose filling changes no result."""
        found = reachable(self.values(name, attribute), set())
        return {held for held in found if held.maker and not (isinstance(held, Wrapper) and held.role == "cache")}

    def made_by(self, statements: Iterable[CellStatement], objects: Values) -> Values:
        makers: set[Statement | None] = {self._statements[statement] for statement in statements}
        return {found for found in objects if found.maker in makers}

    def rebinds(self, statement: CellStatement, name: str) -> bool:
        """Whether it may assign this global without naming it: in a function, or through `exec` or `globals()`."""
        effects = self.effects(statement)
        found = self.reflections(statement) if effects.outside and not isinstance(statement.node, Definition) else ()
        is_reflected = any(reflection.may_write and reflection.names.matches(name) for reflection in found)
        return is_reflected or self._resolver.symbol(self._unit, name) in effects.rebinds

    def changers(self, objects: Values, among: Iterable[CellStatement], by_unknown_code: bool) -> list[CellStatement]:
        """Those that may change one of `objects`, or give it to unknown code, which may."""
        data = self._with_aliases({found for found in objects if found.is_data}) if by_unknown_code else set()
        escaped = any(found.escaped for found in objects)

        def may_change(statement: CellStatement) -> bool:
            effects, gave_up = self.effects(statement), self._statements[statement] in self._analysis.gave_up
            return bool((objects | data) & effects.changes or data & effects.exposes or (gave_up and escaped))

        return list(filter(may_change, among))

    def may_change_later(self, name: str, statements: Iterable[CellStatement]) -> bool:
        """Whether a library was given a global's data, and may have kept it for one of these unknown calls."""
        data = {found for found in self.contents(name) if found.is_data}
        is_given = any(data & effects.exposes for effects in self._analysis.effects.values())
        return is_given and any(self.effects(statement).outside & SideEffect.UNKNOWN for statement in statements)

    def _with_aliases(self, data: Values) -> Values:
        """Add the results of the unknown calls that were given `data`, since such a call may return its argument."""
        for effects in self._analysis.effects.values():
            if data & effects.exposes:
                data = data | {found for found in effects.escapes if isinstance(found, Unknown) and found.maker}
        return data


def _untyped_names(scope: LiveScope) -> Iterator[str]:
    """Code for the names that came from elsewhere, such as `%jod get` or a start-up file. Any may lead to any other."""
    mentioned = {name for statement in scope.statements for name in statement.mentions}
    untyped = [name for name in sorted(mentioned & {*scope.names}) if name in scope.fetched or not scope.binders(name)]
    imports = {name: imports_for(scope, name) for name in untyped if not scope.is_predefined(name)}
    yield "display = print"
    yield from (line for lines in imports.values() for line in lines)
    yield " = ".join([*(name for name, lines in imports.items() if not lines), f"{_UNKNOWN_CODE}()"])


def _code(statement: CellStatement, is_sure: bool, scope: LiveScope) -> str:
    """What stands for a statement in the module. One that cannot is unknown code, given all that it names."""
    node, (magic, arguments) = statement.node, magic_call(statement.node)
    if (magic and magic != "timeit") or getattr(node, "module", "") == "__future__":
        return "pass"
    if not magic and not any(isinstance(inner, ast.Global) for inner in global_statements(node)):
        with suppress(ValueError):  # Python 3.11 cannot unparse some f-strings
            # The analysis takes a loop to run or not, and `break` may stand in it.
            if compiled(code := ast.unparse(node if is_sure else ast.While(ast.Name("__debug__"), [node], []))):
                return code
    named = scope.names.keys() & (re.findall(r"\w+", " ".join(arguments)) or statement.mentions)
    return f"{_UNKNOWN_CODE}({', '.join(sorted(named))})"
