"""Carries the code in which linking could still show, once the names are chosen."""

from collections.abc import Iterator
from functools import cached_property

from jodpy.effects import SideEffect
from jodpy.effects.table import table
from jodpy.link.carry.doubts import READS_ANNOTATIONS, STORES_MODULE_NAMES, Doubt, is_waived, may_pickle, takes_a_label
from jodpy.link.name.modules import ModuleNames
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.source.model import DEFERRED, LAZY, OPTIONAL, QUOTED, READ, WEAK

_LOOKUP_ERRORS = ("builtins.ImportError", "builtins.AttributeError", "builtins.NameError")


def visible_changes(modules: ModuleNames, runs_as_main: bool) -> Iterator[Doubt]:
    kept = _KeptCode(modules)
    yield from kept.annotations()
    yield from kept.modules_of_definitions()
    yield from kept.names_given_away()
    yield from kept.double_imports() if kept.loader.short_names else ()
    yield from kept.pickles()
    yield from kept.unbound_names()
    yield from kept.deprecations() if runs_as_main else ()


class _KeptCode:
    def __init__(self, modules: ModuleNames) -> None:
        self.modules, self.names = modules, modules.names
        self.selection, self.resolver, self.loader = modules.selection, modules.resolver, modules.resolver.loader
        self.uses = {statement: uses for statement, uses in self.selection.uses.items() if not is_waived(statement)}

    @cached_property
    def outside(self) -> dict[str, list[Use]]:
        """The uses of each outside name."""
        found: dict[str, list[Use]] = {}
        for use in (use for uses in self.uses.values() for use in uses if not use.ref.flags & (LAZY | WEAK)):
            for dotted in self.resolver.outside_names(use.symbol):
                found.setdefault(".".join([dotted, *use.rest]), []).append(use)
        return found

    def annotations(self) -> Iterator[Doubt]:
        """An annotation that is kept as text is respelled like code, and is evaluated among the script's globals."""
        readers = READS_ANNOTATIONS & {*self.outside, *(found.what for found in self.selection.reflections)}
        for use in (use for uses in self.uses.values() for use in uses if use.ref.flags & LAZY):
            name = use.ref.chain[use.links - 1]
            if not use.symbol.is_defined and name not in stdlib.BUILTINS:
                yield from self._undefined_annotation(use)
            elif self.names.has(use.symbol) and not use.ref.flags & (DEFERRED | WEAK):
                is_renamed = self.names.of(use.symbol) != name
                if reader := min(readers, default="") if is_renamed or use.links > 1 else "":
                    yield _doubt(use, f"`{reader}` would show that its annotations are respelled")
                elif is_renamed and self.modules.uses_library:
                    yield _doubt(use, f"a library may read its annotations, in which {name} would be renamed")

    def _undefined_annotation(self, use: Use) -> Iterator[Doubt]:
        statement, name = use.statement, use.symbol.name
        in_class = statement.part.kind == "class" and self.modules.uses_library
        if in_class and self.selection.analysis.of(statement).outside & SideEffect.UNKNOWN:
            # pydantic looks for it among the globals of whichever module completes the class.
            reason = f"a library may look for {name}, which {statement.unit.name} has only in an annotation"
            yield _doubt(use, reason)._replace(source=statement.unit, sees_others=True)
        holder = self.names.holders.get(name)
        if holder and not self.names.merger.is_ambient(holder) and "typing.get_type_hints" in self.outside:
            yield _doubt(use, "`typing.get_type_hints` would find a name that it does not have")

    def modules_of_definitions(self) -> Iterator[Doubt]:
        """The cases in which setting `__name__` around a module's statements is not enough."""
        carried = {package.name.partition(".")[0] for package in self.loader.carried}
        for statement in self.uses:
            unit = statement.unit
            if not self.modules.is_named(unit):
                continue
            if self.modules.makes_a_class_later(statement):
                yield Doubt("a class that a function makes would be in the wrong module", statement.place(), [unit])
            elif carried and unit in self.modules.units and self.modules.top_of(unit) in carried:
                yield Doubt("its folder has another package that is carried", "", [unit])
        for unit in filter(self.modules.is_named, self.selection.importing.live):
            if sites := unit.sites.get("__name__"):
                yield Doubt("it sets its own `__name__`", sites[0][0].place(), [unit])

    def names_given_away(self) -> Iterator[Doubt]:
        """A `__name__` that goes into a variable or a stored function may reach a library that looks for the module."""
        known = table().quiet_imports
        libraries = [name for name in self.outside if not (takes_a_label(name) or name.partition(".")[0] in known)]
        for uses in self.uses.values() if libraries else ():
            for use in (use for use in uses if use.symbol.constant and use.symbol.name == "__name__" and use.reads):
                calls = (call for call in uses if call.ref.spans[-1] < use.span[0] < call.ref.after)
                if not (use.ref.flags & QUOTED or any(map(self.resolver.outside_name, calls))):
                    reason = f"its `__name__` may reach `{libraries[0]}`"
                    yield Doubt(reason, use.statement.place(use.span[0]), [use.symbol.unit], reads_data=True)

    def double_imports(self) -> Iterator[Doubt]:
        """Python runs a module once for each name under which it is imported, such as `tax` and `jobs.tax`."""
        loader, imported_as = self.loader, dict[Unit, str]()
        for statement in (statement for unit in self.selection.importing.live for statement in unit.statements):
            for units in filter(None, statement.loads.values()):
                start, last = units[0].name, units[-1]
                may_be_relative = "." not in start and loader.package_of(statement.unit) == loader.package_of(last)
                if not may_be_relative and imported_as.setdefault(last, start) != start:
                    yield Doubt("it is imported under two names", statement.place(), [last])

    def pickles(self) -> Iterator[Doubt]:
        """A pickle may name any definition, whether or not kept code does."""
        if dotted := min(filter(self._lasting, STORES_MODULE_NAMES & {*self.outside}), default=""):
            units = [unit for unit in self.selection.importing.live if self._may_be_pickled(unit)]
            reason = f"`{dotted}` knows its definitions by the name of their module"
            yield Doubt(reason, self._lasting(dotted)[0].statement.place(), units)

    def _lasting(self, dotted: str) -> list[Use]:
        """Its uses, less those in `pickle.loads(pickle.dumps(...))`, whose bytes nothing else sees."""
        loads, dumps = (self.outside.get(f"pickle.{verb}", ()) for verb in ("loads", "dumps"))
        pairs = [(outer, inner) for outer in loads for inner in dumps if _is_first_argument(inner, outer)]
        uses = (use for use in self.outside[dotted] if may_pickle(use, dotted))
        return [use for use in uses if not any(use in pair for pair in pairs)]

    def _may_be_pickled(self, unit: Unit) -> bool:
        names = [name for statement in unit.statements if not _is_literal(statement) for name in statement.part.binds]
        if not unit.is_entry:
            return bool(names) and not self.loader.is_shipped(unit)
        # A pickle finds the entry module's definitions in the script, if they are there under their own names.
        symbols = [self.resolver.own_symbol(unit, name) for name in unit.sites if name != "*"]
        origins = [(symbol, self.resolver.origin(symbol)) for symbol in symbols]
        defined = (symbol for symbol, origin in origins if isinstance(origin, Symbol) and _is_definition(origin))
        return any(not self.names.has(symbol) or self.names.of(symbol) != symbol.name for symbol in defined)

    def unbound_names(self) -> Iterator[Doubt]:
        """To miss another module's global is an `AttributeError` or an `ImportError`, but in a script a `NameError`."""
        is_caught = any(error in self.outside for error in _LOOKUP_ERRORS)
        uses = (use for uses in self.uses.values() for use in uses if use.links > 1 and use.ref.flags & READ)
        reads = [(use.statement, use.symbol, use.ref.flags) for use in uses]
        for binding in (node for node in self.selection.kept if isinstance(node, Binding) and node.found.name != "*"):
            if isinstance(target := self.resolver.target(binding), Symbol) and not is_waived(binding.statement):
                reads.append((binding.statement, target, binding.found.flags))
        for statement, symbol, flags in reads:
            if (is_caught or flags & OPTIONAL) and self._may_be_unbound(symbol):
                yield Doubt(f"{symbol.full_name} may not exist, and that is caught", statement.place(), [symbol.unit])

    def _may_be_unbound(self, symbol: Symbol) -> bool:
        if symbol.constant or not symbol.is_defined or self.loader.is_shipped(symbol.unit):
            return False
        is_deleted = any(binder.part.kind == "delete" for binder in symbol.binders[-1:])
        return is_deleted or not any(self.selection.binders.surely_binds(binder, symbol) for binder in symbol.binders)

    def deprecations(self) -> Iterator[Doubt]:
        """Python shows a `DeprecationWarning` only if it is blamed on the main module."""
        warners = self.outside.get("warnings.warn", ()) if "builtins.DeprecationWarning" in self.outside else ()
        for use in (use for use in warners if self.modules.is_named(use.statement.unit)):
            yield _doubt(use, "Python would show its `DeprecationWarning` if it were in the script")


def _doubt(use: Use, reason: str) -> Doubt:
    return Doubt(reason, use.statement.place(use.span[0]), [use.statement.unit])


def _is_first_argument(inner: Use, outer: Use) -> bool:
    return inner.statement is outer.statement and inner.is_called and inner.ref.spans[-2] == outer.ref.spans[-1] + 1


def _is_definition(symbol: Symbol) -> bool:
    return any(isinstance(binder, Statement) and not _is_literal(binder) for binder in symbol.binders)


def _is_literal(statement: Statement) -> bool:
    return statement.part.kind == "statement" and not statement.part.active
