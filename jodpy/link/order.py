"""Orders the kept statements as the imports would run them.

A module that may load late or never is put in line if nothing could tell the difference.
Otherwise it is *deferred*: its statements go into a function that its imports call.
"""

import re
from collections.abc import Iterator

from jodpy.effects import libraries
from jodpy.link.select.selection import Selection
from jodpy.program.graph import Binding, Missing, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.source.model import DELETE, LATE, READ, STORE, SUPPLIED, WEAK

# Calls that only make a constant or a definition.
_ONLY_DEFINE = (
    *(f"builtins.{name}" for name in ("object", "frozenset", "set", "dict", "list", "tuple", "property")),
    *("re.compile", "logging.getLogger", "collections.namedtuple", "typing.", "dataclasses.", "enum.", "functools."),
)
_PATCHED = re.compile(r"""\b(?:patch|patch\.object|setattr)\(\s*(?:[\w.]+,\s*)?["'](?:\w+\.)*(\w+)["']""")


class Layout:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver = selection, selection.resolver
        self.content: dict[Statement, list[Binding]] = {}
        for node in selection.kept:
            if not isinstance(node, Symbol):
                self.content.setdefault(statement_of(node), []).extend([node] if isinstance(node, Binding) else ())
        self._patched = {name for statement in selection.uses for name in self._patched_by(statement)}
        occupied = {statement.unit for statement in self.content}
        self.deferred: dict[Unit, list[Statement]] = {}
        self.sequence: list[Statement | Unit] = []  # a unit marks the end of an import of a root
        wanted = {unit for unit in occupied if unit.conditional and not self._is_inert(unit)}
        wanted |= self._imported_by_name() & occupied
        while True:
            self._arrange(self._with_importers(wanted))
            if not (early := self._too_early()):
                break
            wanted |= early

    def loads(self, statement: Statement) -> Iterator[Unit]:
        """The modules that a statement may import as it runs."""
        yield from statement.imported
        if statement in self.content and (effects := self.selection.rehearsal.effects.get(statement)):
            yield from effects.imports

    def may_be_replaced(self, target: Outside) -> bool:
        """Whether what `from library import name` gives may depend on when it runs."""
        return target.name in self._patched or (target.module == "sys" and target.name.startswith("std"))

    def _patched_by(self, statement: Statement) -> Iterator[str]:
        """The attributes of libraries that a statement may assign."""
        for use in self.selection.uses[statement]:
            if use.rest and use.ref.flags & (STORE | DELETE) and self.resolver.outside_name(use):
                yield use.rest[-1]
        code = statement.code
        yield from _PATCHED.findall(code) if "patch" in code or "setattr" in code else ()

    def _imported_by_name(self) -> set[Unit]:
        """The modules that `import_module` may be the first to run. Nothing says when, so they are deferred."""
        effects = self.selection.rehearsal.effects
        times = [each.time for each in self.content if each in effects and effects[each].imports_by_name]
        pending = [unit for units in self.selection.dynamics.imports.importable.values() for unit in units]
        found: set[Unit] = set()
        for unit in pending:
            if unit not in found and (unit.conditional or (times and unit.began > min(times))):
                unit.conditional = True
                found.add(unit)
                pending += [each for statement in unit.statements for each in self.loads(statement)]
        return found

    def _is_inert(self, unit: Unit) -> bool:
        """Whether its kept statements cannot fail, do nothing, and give the same at any time."""
        for statement in filter(self.content.__contains__, unit.statements):
            uses = self._load_time_reads(statement)
            if not all(map(self._is_safe_import, self.content[statement])) or not all(map(self._is_timeless, uses)):
                return False
            if statement.part.active and self._does_something(statement):
                return False
        return True

    def _does_something(self, statement: Statement) -> bool:
        effects = self.selection.rehearsal.effects[statement]
        listed_as_subclass = effects.subclassed and self.selection.changers.lists_subclasses
        changes = effects.touched or effects.rebinds or listed_as_subclass
        return bool(changes or effects.events or effects.ran or effects.raises)

    def _is_safe_import(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if binding.found.flags & LATE or isinstance(target, Unit):
            return True
        if isinstance(target, Symbol):
            return (
                target not in self.selection.rebound
                and target.unit not in self.selection.writable
                and len(target.binders) <= 1
            )
        return (
            not isinstance(target, Missing)
            and libraries.always_imports(target.module)
            and not (target.module == "sys" and target.name)
            and not self.may_be_replaced(target)
        )

    def _is_timeless(self, use: Use) -> bool:
        if dotted := self.resolver.outside_name(use):
            is_called = use.ref.after and use.statement.unit.text[use.ref.after - 1] == ")"
            return dotted.startswith(_ONLY_DEFINE) if is_called else not dotted.startswith(("sys.", "os.environ"))
        origin = self.resolver.origin(use.symbol)
        if not isinstance(origin, Symbol) or origin.unit is use.statement.unit:
            return True
        fixed = origin not in self.selection.rebound and len(origin.binders) == 1 and not use.rest
        return fixed and origin.binders[0].part.kind in ("function", "class")

    def _load_time_reads(self, statement: Statement) -> list[Use]:
        uses = self.selection.uses.get(statement, ())
        return [
            use for use in uses if (use.ref.flags & READ or use.rest) and not use.ref.flags & (LATE | WEAK | SUPPLIED)
        ]

    def _with_importers(self, wanted: set[Unit]) -> set[Unit]:
        """A module that imports a deferred one has to call it, so it cannot run early either."""
        deferred = set(wanted)
        others = [unit for unit in self.selection.importing.live if unit.conditional] if wanted else []
        imported = {unit: {each for statement in unit.statements for each in self.loads(statement)} for unit in others}
        while more := {unit for unit in others if unit not in deferred and imported[unit] & deferred}:
            deferred |= more
        return deferred

    def _arrange(self, deferred: set[Unit]) -> None:
        self.sequence, self.deferred = [], {unit: [] for unit in self.selection.importing.live if unit in deferred}
        seen: set[Unit] = set()
        for top in self.selection.loader.tops:
            self._visit(top, seen)
            self.sequence.append(top)
        # What only functions import goes last, but ahead of a main block that will call them.
        finale = [
            each for each in self.sequence if isinstance(each, Statement) and self.selection.rehearsal.is_finale(each)
        ]
        cut = self.sequence.index(finale[0]) if finale else len(self.sequence)
        self.sequence, rest = self.sequence[:cut], self.sequence[cut:]
        for unit in self.selection.importing.live:
            self._visit(unit, seen)
        self.sequence += rest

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
            loads = list(self.loads(statement))
            yield from loads
            calls_deferred = statement.part.kind == "import" and any(each in self.deferred for each in loads)
            if statement in self.content or calls_deferred:
                self.deferred.get(unit, self.sequence).append(statement)

    def _too_early(self) -> set[Unit]:
        """The modules put in line that would read a name before it is bound."""
        early: set[Unit] = set()
        placed: set[Statement] = set()
        for statement in self.sequence:
            if isinstance(statement, Statement):
                placed.add(statement)
                if statement.unit.conditional and not self._is_ready(statement, placed):
                    early.add(statement.unit)
        return early

    def _is_ready(self, statement: Statement, placed: set[Statement]) -> bool:
        for use in self._load_time_reads(statement):
            origin = self.resolver.origin(use.symbol)
            binders = origin.binders if isinstance(origin, Symbol) and origin.unit is not statement.unit else ()
            if not all(statement_of(each) in placed for each in binders):
                return False
        return True
