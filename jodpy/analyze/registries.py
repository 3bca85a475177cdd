"""Where a function or class may be remembered as it is defined, so that it can run although nothing names it."""

import ast
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from jodpy.effects.table import is_plain_definer, mutating_methods, outside_call
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.source.guards import dotted_name
from jodpy.source.model import DELETE, LATE, STORE

Registry = Symbol | str  # a stored global, or the name of something outside, which may call its members at any time

_DEPTH = 3  # how many calls away from a decorator its writes are looked for
_METACLASSES = {"builtins.type", "abc.ABCMeta"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Registries:
    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._written: dict[Symbol, list[Symbol]] = {}
        self._written_within: dict[Symbol, list[Symbol]] = {}
        self._of_decorator: dict[Symbol, list[Registry]] = {}
        self._of_base: dict[Symbol, list[Registry]] = {}

    def members(self) -> dict[Registry, list[Symbol]]:
        """By each registry, the definitions that may have been put into it."""
        code, members = self.code, dict[Registry, list[Symbol]]()
        for statement in (statement for unit in code.units() for statement in unit.statements):
            part = statement.part
            if part.active and statement.detail.definitions:
                defined = [code.resolver.own_symbol(statement.unit, name) for name in part.binds]
                for registry in self.of(statement):
                    members.setdefault(registry, []).extend(defined)
            elif part.kind == "statement" and not part.binds and len(named := code.named_in(statement)) > 1:
                # Such as `register(step)`, or `STEPS.append(step)`.
                changed = (code.resolver.symbol(statement.unit, name) for name in part.changes)
                written = (found for symbol in named for found in self.written_by(symbol))
                for registry in dict.fromkeys([*(found for name in changed for found in code.sources(name)), *written]):
                    members.setdefault(registry, []).extend(named)
        return members

    def of(self, statement: Statement) -> list[Registry]:
        """Those that the decorators, bases and metaclasses in a statement may put its definitions into."""
        code, registries = self.code, list[Registry]()
        for use in code.decorators(statement):
            registries += self._outside(use)
            for source in code.sources(use.symbol):
                registries += self._by_method(source, use) if use.rest else self._by_decorator(source)
        for use in code.bases_in(statement):
            registries += self._outside(use)
            registries += (found for base in code.ancestry(use.symbol) for found in self._by_base(base))
        return list(dict.fromkeys(registries))

    def _outside(self, use: Use) -> list[Registry]:
        dotted = self.code.resolver.outside_name(use)
        return [dotted] if dotted and not is_plain_definer(dotted) else []

    def _by_method(self, owner: Symbol, use: Use) -> list[Registry]:
        """In `@app.route`, `app` is the registry. If a library made it, that library may call its members."""
        return [owner, ".".join(use.ref.chain)] if self._is_from_unknown_library(owner) else [owner]

    def _by_decorator(self, decorator: Symbol) -> list[Registry]:
        if decorator not in self._of_decorator:
            hands_on = any(map(self._calls_or_hands_on_a_parameter, self.code.makers(decorator)))
            self._of_decorator[decorator] = [*self.written_by(decorator), *[decorator.full_name] * hands_on]
        return self._of_decorator[decorator]

    def _by_base(self, base: Symbol) -> list[Registry]:
        if base not in self._of_base:
            code = self.code
            scopes = [scope for maker in code.makers(base) for scope in maker.detail.scopes if scope.is_class]
            is_metaclass = not _METACLASSES.isdisjoint(map(code.resolver.outside_name, code.bases(base)))
            if is_metaclass or any("__init_subclass__" in scope.names for scope in scopes):
                self._of_base[base] = [base, *self.written_by(base)]
            else:
                self._of_base[base] = [base] if base in self._asked_for_subclasses else []
        return self._of_base[base]

    @cached_property
    def _asked_for_subclasses(self) -> set[Symbol]:
        """The classes that may be the `cls` of `cls.__subclasses__()`: those near such a call."""
        code = self.code
        askers = [
            statement
            for statement in code.mentions("__subclasses__")
            if any(found.what == "__subclasses__" for found in code.reflections(statement))
        ]
        words = [code.resolver.own_symbol(asker.unit, name) for asker in askers for name in asker.part.binds]
        callers = (use.statement for word in words for use in code.uses_of(word) if use.is_called and not use.rest)
        return {*words, *(symbol for statement in (*askers, *callers) for symbol in code.named_in(statement))}

    # ---- what stored functions write ----

    def written_by(self, symbol: Symbol) -> list[Symbol]:
        """The globals that calling a function, or one that it calls, may change."""
        if symbol not in self._written_within:
            written = (found for reached in self.code.reached([symbol], _DEPTH) for found in self._writes(reached))
            self._written_within[symbol] = list(dict.fromkeys(written))
        return self._written_within[symbol]

    def _writes(self, symbol: Symbol) -> list[Symbol]:
        if symbol not in self._written:
            code = self.code
            uses = (use for maker in code.makers(symbol) for use in code.uses(maker) if use.ref.flags & LATE)
            self._written[symbol] = [found for use in uses for found in code.sources(use.symbol) if self._changes(use)]
        return self._written[symbol]

    def _changes(self, use: Use) -> bool:
        """Whether this occurrence rebinds a global, or may change the object that it names."""
        if use.ref.flags & (STORE | DELETE):
            return True
        if not use.ref.after or (use.is_called and not use.rest):
            return False
        if use.is_called and any(map(self._is_opaque, self.code.sources(use.symbol))):
            return True
        return any(map(_is_write, _accesses(use.statement.syntax.path_to(*use.span))))

    def _is_opaque(self, symbol: Symbol) -> bool:
        """Whether a noun's methods are not in the table of outside calls: stored code or some library made it."""
        makers = (maker for maker in self.code.makers(symbol) if maker.part.kind == "statement")
        calls = (use for maker in makers for use in self.code.uses(maker) if use.is_called and use.at_load_time)
        return any(not outside_call(self.code.resolver.outside_name(use)).listed for use in calls)

    def _is_from_unknown_library(self, symbol: Symbol) -> bool:
        uses = (use for maker in self.code.makers(symbol) for use in self.code.uses(maker) if use.at_load_time)
        return any(map(self._outside, uses))

    def _calls_or_hands_on_a_parameter(self, statement: Statement) -> bool:
        """Whether a decorator calls what it is given, or gives it to code that is not followed."""
        code, syntax = self.code, statement.syntax
        followed = {use.ref.after for use in code.uses(statement) if use.is_called and not self._outside(use)}
        calls: dict[ast.AST | None, list[ast.Call]] = {}
        for call in (node for node in syntax.parents if isinstance(node, ast.Call)):
            function = next((outer for outer in syntax.ancestors(call) if isinstance(outer, _FUNCTIONS)), None)
            calls.setdefault(function, []).append(call)
        for caller, own_calls in calls.items():
            given = _parameters(caller)
            outer = {name for around in syntax.ancestors(caller or syntax.root) for name in _parameters(around)}
            called = {dotted_name(call.func) for call in own_calls}
            passed = (argument for call in own_calls if syntax.span(call)[1] not in followed for argument in call.args)
            is_wrapper = bool(called & outer)  # it runs only when the decorated function is called
            if called & given or (not is_wrapper and given.intersection(map(dotted_name, passed))):
                return True
        return False


def _parameters(node: ast.AST | None) -> set[str]:
    return {parameter.arg for parameter in node.args.args} if isinstance(node, _FUNCTIONS) else set()


def _accesses(path: list[ast.AST]) -> Iterator[ast.AST]:
    """The attributes, subscripts and calls that follow a name, as in `GROUPS.get(key).append(row)`."""
    for inner, outer in pairwise(path):
        if not isinstance(outer, ast.Attribute | ast.Subscript | ast.Call):
            return
        if inner is not (outer.func if isinstance(outer, ast.Call) else outer.value):
            return
        yield outer


def _is_write(node: ast.AST) -> bool:
    is_store = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    return is_store or (isinstance(node, ast.Attribute) and node.attr in mutating_methods())
