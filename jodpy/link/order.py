"""Orders the kept statements as the imports would run them.

A module that may load late or never is put in line if nothing could tell the difference. Otherwise it is carried.
"""

import ast
from collections.abc import Iterator
from functools import cached_property

from jodpy.effects.analysis import is_closing_main
from jodpy.effects.libraries import is_known
from jodpy.effects.table import table
from jodpy.link.select.selection import Selection
from jodpy.program import stdlib
from jodpy.program.graph import Binder, Binding, Missing, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import Program
from jodpy.source.model import DELETE, LATE, LAZY, READ, STORE, SUPPLIED, WEAK

# Calls that only make a constant or a definition.
_ONLY_DEFINE = (
    *(f"builtins.{name}" for name in ("object", "frozenset", "set", "dict", "list", "tuple", "property")),
    *("re.compile", "collections.namedtuple", "typing.", "dataclasses.", "enum.", "functools."),
)
_PATCHES_BY_NAME = ("unittest.mock.patch", "unittest.mock.patch.multiple", "mock.patch")
_CARRIED, _ANY_LIBRARY = "<carried code>", "<any library>"


class Layout:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver = selection, selection.resolver
        self.content: dict[Statement, list[Binding]] = {}
        for node in selection.kept:
            if not isinstance(node, Symbol):
                self.content.setdefault(statement_of(node), []).extend([node] if isinstance(node, Binding) else ())
        self._patched = {name for statement in selection.uses for name in self._patched_by(statement)}
        self.sequence: list[Statement | Unit] = []  # a unit marks the end of an import of a root
        self._arrange()

    def late_statements(self) -> Iterator[Statement]:
        """The statements that cannot be put in line, because they show whether or when their module is imported."""
        placed: set[Statement] = set()
        for statement in (step for step in self.sequence if isinstance(step, Statement)):
            placed.add(statement)
            if statement.unit.conditional and not (self._is_inert(statement) and self._is_ready(statement, placed)):
                yield statement

    def loads(self, statement: Statement) -> Iterator[Unit]:
        """The modules that a statement may import as it runs."""
        yield from statement.imported
        if statement in self.content:
            yield from self.selection.analysis.of(statement).imports

    def is_patched(self, target: Outside) -> bool:
        """Whether kept code may assign what `from library import name` gives."""
        return bool(target.name and self._patched & {target.name, target.module})

    def set_ups_before(self, binding: Binding, target: Outside) -> int:
        """How many earlier statements may change what an import gives. Imports with the same count can be merged."""
        if not target.name or target.top in table().stateless:
            return 0
        is_listed = target.top != "sys" and (table().is_inert(target.dotted) or target.dotted in table().constants)
        reaching = {_CARRIED} if is_listed else {_CARRIED, _ANY_LIBRARY, target.top}
        position = self._positions[binding.statement]
        return sum(earlier < position and not reaching.isdisjoint(libraries) for earlier, libraries in self._set_ups)

    @cached_property
    def _positions(self) -> dict[Statement, int]:
        return {step: position for position, step in enumerate(self.sequence) if isinstance(step, Statement)}

    @cached_property
    def _set_ups(self) -> list[tuple[int, set[str]]]:
        """The position of each statement that may change libraries, and which."""
        set_ups = []
        for statement, position in self._positions.items():
            effects = self.selection.analysis.of(statement)
            if any(map(self.is_carried, self.content[statement])):
                set_ups.append((position, {_CARRIED}))
            elif self.imports_unknown_library(statement):
                set_ups.append((position, {_ANY_LIBRARY}))
            elif effects.configures and not self.resolver.loader.is_built_in(statement.unit):
                tops = {name.partition(".")[0] for name in effects.outside_names}
                set_ups.append((position, tops if all(map(stdlib.is_standard, tops)) else {_ANY_LIBRARY}))
        return set_ups

    def imports_unknown_library(self, statement: Statement) -> bool:
        """Such an import may change other libraries, as that of `setuptools` supplies `distutils`."""
        targets = map(self.resolver.target, (kept for kept in self.content[statement] if not kept.found.flags & LATE))
        is_unknown = any(isinstance(target, Outside) and not is_known(target.module) for target in targets)
        return is_unknown and not self.resolver.loader.is_built_in(statement.unit)

    def is_carried(self, binding: Binding) -> bool:
        """Whether an import runs carried code, which may do anything."""
        unit, found, loader = binding.statement.unit, binding.found, self.resolver.loader
        return unit in loader.stand_ins or bool(loader.carried and loader.find_carried(unit, found.module, found.name))

    def _patched_by(self, statement: Statement) -> Iterator[str]:
        """The attributes of libraries that a statement may assign, and the libraries that it hands to other code."""
        for use in self.selection.uses[statement]:
            if use.rest and use.ref.flags & (STORE | DELETE) and self.resolver.outside_name(use):
                yield use.rest[-1]
            elif use.is_called:
                if self.resolver.outside_name(use) in _PATCHES_BY_NAME:
                    for text in (str(node.value) for node in use.arguments()[:1] if isinstance(node, ast.Constant)):
                        yield from (text, text.rpartition(".")[2])
            elif use.ref.flags & READ and not use.ref.flags & (LAZY | WEAK):
                yield self.resolver.outside_name(use).removesuffix(".__dict__")

    def _is_inert(self, statement: Statement) -> bool:
        """Whether it cannot fail, does nothing, and gives the same at any time."""
        uses = self._load_time_reads(statement)
        if not all(map(self._is_safe_import, self.content[statement])) or not all(map(self._is_timeless, uses)):
            return False
        is_decorated = statement.code.startswith("@") and not self.resolver.loader.is_built_in(statement.unit)
        if is_decorated and not all(self._is_own_or_outside(use) or use.in_annotation for use in uses):
            return False  # a decorator may copy what it is given, as `dataclass` does the defaults of a base
        return not (statement.part.active and self._does_something(statement))

    def _does_something(self, statement: Statement) -> bool:
        effects = self.selection.analysis.of(statement)
        listed_as_subclass = effects.subclassed and self.selection.changers.lists_subclasses
        return bool(listed_as_subclass) or not effects.is_inert

    def _is_safe_import(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if binding.found.flags & LATE or isinstance(target, Unit):
            return True
        if isinstance(target, Symbol):
            return target not in self.selection.rebound and len(target.binders) <= 1
        if isinstance(target, Missing) or self.is_carried(binding) or not stdlib.always_imports(target.module):
            return False
        unit, loader = binding.statement.unit, self.resolver.loader
        if loader.is_built_in(unit):
            return not self.is_patched(target)
        if target.name and (self.is_patched(target) or loader.is_behind_guards(unit)):  # other Pythons may lack it
            return False
        return target.dotted in table().constants or stdlib.is_fixed(target.module, target.name)

    def _is_timeless(self, use: Use) -> bool:
        """Whether a name is known to give the same at any time. An attribute of a stored object may have been set."""
        if dotted := self.resolver.outside_name(use):
            if use.is_called or dotted.startswith(_ONLY_DEFINE):
                return dotted.startswith(_ONLY_DEFINE)
            return dotted in table().constants or (table().is_inert(dotted) and not dotted.startswith("sys."))
        origin = self.resolver.origin(use.symbol)
        if not isinstance(origin, Symbol):
            return True
        is_definition = all(binder.part.kind in ("function", "class") for binder in origin.binders)
        if origin.unit is use.statement.unit:
            return not use.rest or (is_definition and all(map(self._stands_alone, origin.binders)))
        return is_definition and origin not in self.selection.rebound and len(origin.binders) == 1 and not use.rest

    def _is_own_or_outside(self, use: Use) -> bool:
        origin = self.resolver.origin(use.symbol)
        return not isinstance(origin, Symbol) or origin.unit is use.statement.unit

    def _stands_alone(self, binder: Binder) -> bool:
        """Whether a definition reads no stored name as it loads, so that no later change can show through it."""
        uses = self._load_time_reads(statement_of(binder))
        return all(self.resolver.outside_name(use) or use.symbol.constant for use in uses)

    def _load_time_reads(self, statement: Statement) -> list[Use]:
        uses = self.selection.uses.get(statement, ())
        return [
            use for use in uses if (use.ref.flags & READ or use.rest) and not use.ref.flags & (LATE | WEAK | SUPPLIED)
        ]

    def _arrange(self) -> None:
        seen: set[Unit] = set()
        for top in self.selection.loader.tops:
            self._visit(top, seen)
            self.sequence.append(top)
        for unit in [unit for unit in self.selection.importing.live if unit not in seen]:  # only functions import these
            end = len(self.sequence)
            self._visit(unit, seen)
            self.sequence, late = self.sequence[:end], self.sequence[end:]
            position = self._first_chance(unit, [step for step in late if isinstance(step, Statement)]) if late else end
            self.sequence[position:position] = late

    def _first_chance(self, unit: Unit, late: list[Statement]) -> int:
        """The first position at which a function could import a module, and have all that the module needs."""
        read = [use.symbol for statement in late for use in self._load_time_reads(statement)]
        read += (binding.symbol for statement in late for binding in self.content[statement])
        chain = Program(self.resolver).chain
        needed = {statement_of(binder) for name in read for symbol in chain(name) for binder in symbol.binders}
        steps = [(position, step) for position, step in enumerate(self.sequence) if isinstance(step, Statement)]
        ready = max((position for position, step in steps if step in needed), default=-1)
        importers = (position for position, step in steps if any(unit in units for units in step.loads.values()))
        start = max(ready + 1, next(importers, 0))
        chances = (position for position, step in steps if position >= start and self._may_call(step))
        return next(chances, len(self.sequence))

    def _may_call(self, statement: Statement) -> bool:
        effects = self.selection.analysis.of(statement)
        return is_closing_main(statement) or bool(effects.ran) or effects.configures

    def _visit(self, first: Unit, seen: set[Unit]) -> None:
        stack = [] if first in seen else [self._steps(first, seen)]
        while stack:
            unit = next(stack[-1], None)
            if unit is None:
                stack.pop()
            elif unit not in seen:
                stack.append(self._steps(unit, seen))

    def _steps(self, unit: Unit, seen: set[Unit]) -> Iterator[Unit]:
        seen.add(unit)
        for statement in unit.statements:
            yield from self.loads(statement)
            if statement in self.content:
                self.sequence.append(statement)

    def _is_ready(self, statement: Statement, placed: set[Statement]) -> bool:
        for use in self._load_time_reads(statement):
            origin = self.resolver.origin(use.symbol)
            binders = origin.binders if isinstance(origin, Symbol) and origin.unit is not statement.unit else ()
            if not all(statement_of(binder) in placed for binder in binders):
                return False
        return True
