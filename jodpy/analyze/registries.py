"""Where a function or class may be remembered as it is defined, so that it can run although nothing names it."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from jodpy.effects import is_plain_definer
from jodpy.effects.abstract import Function, reachable
from jodpy.effects.on_demand import OnDemand
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Use

_DEPTH = 3  # how many calls away from a decorator or a base class a registry is looked for
_METACLASSES = {"builtins.type", "abc.ABCMeta"}


class Outsider(NamedTuple):
    """Outside code that holds a definition, and may call it at any time."""

    label: str
    may_use_name: bool  # as the name of a command, a route or a table


Registry = Symbol | Outsider


class Registries:
    """The effects analysis says what a function's decorators do. Other code may keep a word in all that it names."""

    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._analysis = OnDemand(code.resolver)
        self._analysed: dict[tuple[object, ...], list[Registry] | None] = {}
        self._nouns_near, self._by_base = cache(self._find_nouns_near), cache(self._find_by_base)
        self._libraries_behind = cache(self._find_libraries_behind)

    def members(self) -> dict[Registry, list[Symbol]]:
        """By each registry, the definitions that may have been put into it."""
        code, members = self.code, dict[Registry, list[Symbol]]()
        for statement in (statement for unit in code.units() for statement in unit.statements):
            part = statement.part
            if part.active and statement.detail.definitions:
                for registry in self.of(statement):
                    members.setdefault(registry, []).extend(self._bound_by([statement]))
            elif part.kind == "statement" and not part.binds and len(named := code.named_in(statement)) > 1:
                # Such as `register(step)`, or `STEPS.append(step)`.
                for registry in dict.fromkeys(noun for symbol in named for noun in self._nouns_near(symbol)):
                    members.setdefault(registry, []).extend(named)
        return members

    def of(self, statement: Statement) -> list[Registry]:
        """Those that the decorators, bases and metaclasses in a statement may put its definitions into."""
        code, registries = self.code, list[Registry]()
        for use in code.decorators(statement):
            registries += self._outsiders([use], is_direct=True)
            for source in code.sources(use.symbol):
                registries += self._by_method(source) if use.rest else self._by_decorator(source, statement)
        for use in code.bases_in(statement):
            registries += self._outsiders([use])
            registries += (registry for base in code.ancestry(use.symbol) for registry in self._by_base(base))
        return list(dict.fromkeys(registries))

    def _outsiders(self, uses: Iterable[Use], is_direct: bool = False) -> list[Outsider]:
        """The standard library is taken to use a name only if it is the decorator itself, as `xmlrpc` may be."""
        return [
            Outsider(dotted, (is_direct or not stdlib.is_standard(dotted)) and not dotted.startswith("pytest.mark."))
            for dotted in dict.fromkeys(map(self.code.resolver.outside_name, uses))
            if dotted and not is_plain_definer(dotted)
        ]

    def _find_libraries_behind(self, symbol: Symbol) -> list[Outsider]:
        """Those that a definition uses, itself or through others, as `app = create_app()` uses Flask."""
        makers = (maker for near in self.code.reached([symbol], _DEPTH) for maker in self.code.makers(near))
        return self._outsiders(use for use in self.code.uses_in(makers) if not use.in_annotation)

    def _by_method(self, owner: Symbol) -> list[Registry]:
        """In `@app.route`, `app` is the registry, and so is any library behind it."""
        made_with = (use for use in self.code.uses_in(self.code.makers(owner)) if use.at_load_time)
        return [owner, *self._outsiders(made_with, is_direct=True), *self._libraries_behind(owner)]

    def _by_decorator(self, decorator: Symbol, statement: Statement) -> list[Registry]:
        named = ((use.symbol, *use.rest) for use in self.code.uses(statement) if use.at_load_time and use.reads)
        if (key := (statement.part.kind, decorator, *named)) not in self._analysed:
            self._analysed[key] = self._analyse(decorator, statement) if statement.part.kind == "function" else None
        found = self._analysed[key]
        return [*self._nouns_near(decorator), *self._handed_on_by(decorator)] if found is None else found

    def _handed_on_by(self, decorator: Symbol) -> list[Outsider]:
        return [Outsider(decorator.full_name, any(found.may_use_name for found in self._libraries_behind(decorator)))]

    def _analyse(self, decorator: Symbol, statement: Statement) -> list[Registry] | None:
        """What decorating a function changes. None if that takes too long to tell."""
        effects = self._analysis.of(statement)
        if not self._analysis.gave_up.keys().isdisjoint([statement, *effects.ran]):
            return None
        changed = self._bound_by(value.maker for value in effects.changes if value.maker)
        handed_on = (value for value in reachable(effects.escapes, set()) if isinstance(value, Function))
        may_run = statement in effects.ran or any(function.maker is statement for function in handed_on)
        return [*changed, *effects.rebinds, *(self._handed_on_by(decorator) if may_run else ())]

    def _find_by_base(self, base: Symbol) -> list[Registry]:
        """What a stored base or metaclass does with the classes below it."""
        code, makers = self.code, self.code.makers(base)
        if all(maker.part.kind != "class" for maker in makers):  # as in `Base = declarative_base()`
            return [base, *self._nouns_near(base), *self._libraries_behind(base)]
        inherited = self._outsiders(code.bases(base))
        has_hook = any("__init_subclass__" in scope.names for maker in makers for scope in maker.detail.scopes)
        if has_hook or not _METACLASSES.isdisjoint(map(code.resolver.outside_name, code.bases(base))):
            return [base, *self._nouns_near(base), *inherited]
        return [base, *inherited] if base in self._asked_for_subclasses else [*inherited]

    @cached_property
    def _asked_for_subclasses(self) -> set[Symbol]:
        """The classes that may be the `cls` of `cls.__subclasses__()`: those near such a call."""
        code = self.code
        lookups = code.reflections_in(code.mentions("__subclasses__"))
        askers = [lookup.statement for lookup in lookups if lookup.what == "__subclasses__"]
        words = self._bound_by(askers)
        callers = (use.statement for word in words for use in code.uses_of(word) if use.is_called and not use.rest)
        return {*words, *(symbol for statement in (*askers, *callers) for symbol in code.named_in(statement))}

    def _find_nouns_near(self, symbol: Symbol) -> list[Symbol]:
        """The values that a definition names, itself or through those that it calls."""
        reached = self.code.reached([symbol], _DEPTH + 1)
        return [noun for noun in reached if all(maker.part.kind == "statement" for maker in self.code.makers(noun))]

    def _bound_by(self, makers: Iterable[Statement]) -> list[Symbol]:
        return [self.code.resolver.own_symbol(maker.unit, name) for maker in makers for name in maker.part.binds]
