"""Carries the code in which linking could still show, once the names are chosen."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from jodpy.effects import SideEffect
from jodpy.link.carry.doubts import Doubt, can_carry, is_waived, may_pickle, takes_a_label
from jodpy.link.carry.roots import Roots
from jodpy.link.name.exposure import Exposure
from jodpy.link.name.naming import Names
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.reflection.queries import identifiers, may_be_a_frame, queries_frames, tables_in
from jodpy.program.reflective import (
    GOES_BY_QUALNAME,
    IGNORES_MODULE_NAMES,
    READS_ANNOTATIONS,
    SENDS_CODE,
    STORES_MODULE_NAMES,
)
from jodpy.source.model import DEFERRED, GUARDED, LATE, LAZY, OPTIONAL, QUOTED, READ, WEAK

_DATACLASS_MARKS = ("typing.ClassVar", "dataclasses.InitVar", "dataclasses.KW_ONLY")
_LOOKUP_ERRORS = ("builtins.ImportError", "builtins.AttributeError", "builtins.NameError")


def visible_changes(names: Names, import_roots: Roots, runs_as_main: bool, is_for_session: bool) -> Iterator[Doubt]:
    """Words that are got into a session are meant to become part of it, so their module is no concern."""
    kept = _KeptCode(names, import_roots)
    yield from kept.annotations()
    yield from kept.strings_in_aliases()
    yield from kept.renamed_definitions()
    yield from kept.namesakes()
    yield from kept.hidden_builtins()
    yield from kept.foreign_frames()
    yield from kept.formatted_classes()
    yield from kept.sent_by_value()
    yield from kept.pickles()
    yield from kept.unbound_names()
    yield from kept.name_errors()
    yield from kept.double_imports() if kept.loader.short_names else ()
    yield from kept.deprecations() if runs_as_main else ()
    yield from () if is_for_session else kept.seen_by_unknown_library()


class _KeptCode:
    def __init__(self, names: Names, import_roots: Roots) -> None:
        self.names, self.import_roots, self.exposure = names, import_roots, Exposure(names)
        self.selection, self.resolver, self.loader = names.selection, names.resolver, names.resolver.loader
        self.uses = {statement: uses for statement, uses in self.selection.uses.items() if not is_waived(statement)}
        self.all_uses = [use for uses in self.uses.values() for use in uses]
        self.attributes = {found.what: found.statement for found in self.selection.reflections}

    def is_moved(self, unit: Unit) -> bool:
        """Whether it is a module of the user's whose code has another module in the script."""
        return can_carry(unit) and not (unit.is_entry or self.loader.is_shipped(unit))

    @cached_property
    def outside(self) -> dict[str, list[Use]]:
        """The uses of each outside name."""
        found: dict[str, list[Use]] = {}
        for use in (use for use in self.all_uses if not use.ref.flags & (LAZY | WEAK)):
            for dotted in self.resolver.full_outside_names(use):
                found.setdefault(dotted, []).append(use)
        return found

    def annotations(self) -> Iterator[Doubt]:
        """An annotation that is kept as text is respelled like code, and is evaluated among the script's globals."""
        readers = READS_ANNOTATIONS & {*self.outside, *self.attributes}
        if any("__doc__" in use.ref.chain[1:] for use in self.all_uses):  # a dataclass's is its signature
            readers |= {"__doc__"}
        for use in (use for use in self.all_uses if use.ref.flags & LAZY):
            name = use.ref.chain[use.links - 1]
            if not use.symbol.is_defined and name not in stdlib.BUILTINS:
                yield from self._undefined_annotation(use)
            elif self.names.has(use.symbol) and not use.ref.flags & (DEFERRED | WEAK):
                is_renamed = self.names.of(use.symbol) != name
                if reader := min(readers, default="") if is_renamed or use.links > 1 else "":
                    yield _doubt(use, f"`{reader}` would show that its annotations are respelled")
                elif (is_renamed or use.links > 1) and self.resolver.outside_name(use) in _DATACLASS_MARKS:
                    yield _doubt(use, f"`dataclass` goes by how {name} is spelled")
                elif is_renamed and self.exposure.libraries:
                    yield _doubt(use, f"a library may read its annotations, in which {name} would be renamed")

    def _undefined_annotation(self, use: Use) -> Iterator[Doubt]:
        statement, name = use.statement, use.symbol.name
        in_class = statement.part.kind == "class" and not use.ref.flags & WEAK and self.exposure.libraries
        if in_class and self.selection.analysis.of(statement).outside & SideEffect.UNKNOWN:
            # pydantic looks for it among the globals of whichever module completes the class.
            reason = f"a library may look for {name}, which {statement.unit.name} has only in an annotation"
            yield _doubt(use, reason)._replace(source=statement.unit, sees_others=True)
        holder = self.names.holders.get(name)
        if holder and not self.names.merger.is_ambient(holder) and "typing.get_type_hints" in self.outside:
            yield _doubt(use, "`typing.get_type_hints` would find a name that it does not have")

    def strings_in_aliases(self) -> Iterator[Doubt]:
        """In `Boxed = Box["Item"]` the string is taken for a name only once an annotation with `Boxed` is evaluated."""
        is_evaluated = "typing.get_type_hints" in self.outside or self.exposure.libraries
        origins = (self.resolver.origin(use.symbol) for use in self.all_uses if is_evaluated and use.in_annotation)
        for alias in dict.fromkeys(origin for origin in origins if isinstance(origin, Symbol)):
            makers = (statement_of(binder) for binder in alias.binders if binder.part.kind == "statement")
            for maker in (maker for maker in makers if maker in self.uses):
                resolved = {use.symbol.name for use in self.uses[maker]}
                names = identifiers([text for _, text in maker.syntax.strings()]).globs
                if any(name in alias.unit.sites and name not in resolved for name in names):
                    yield Doubt(f"a string in {alias.name} may name a type", maker.place(), [alias.unit])

    def seen_by_unknown_library(self) -> Iterator[Doubt]:
        """It may go by the module of any class or function that it can get hold of, and by any `__name__`."""
        for library, place in islice(self._unknown_libraries(), 1):
            for statement in (statement for statement in self.uses if self.is_moved(statement.unit)):
                if self.exposure.makes_a_class(statement) or self.exposure.hands_on(statement):
                    yield Doubt(f"{library} may go by the module of its definitions", place, [statement.unit])
                for use in filter(self._gives_name_away, self.uses[statement]):
                    yield _doubt(use, f"its `__name__` may reach {library}")._replace(reads_data=True)

    def _unknown_libraries(self) -> Iterator[tuple[str, str]]:
        """Those that the user's code imports, linked or carried, each with a place."""
        imports = [(binding.statement, binding.found) for binding in self.exposure.libraries.values()]
        statements = (statement for unit in self._own_carried for statement in unit.statements)
        imports += ((statement, found) for statement in statements for found in statement.imports)
        for statement, found in imports:
            top = found.module.partition(".")[0]
            if top and not (found.flags & WEAK or stdlib.is_standard(top) or top in IGNORES_MODULE_NAMES):
                stored = self.loader.find_stored(statement.unit, found.module, found.name)
                if not stored or self.import_roots.distribution_of(stored[-1].module):
                    yield top, statement.place(found.start)

    @cached_property
    def _own_carried(self) -> list[Unit]:
        tops = (self.loader.named(package) for package in sorted(self.loader.carried) if not package.shipped)
        own = (top for top in tops if top and not self.import_roots.distribution_of(top.module))
        return [unit for top in own for unit in self.loader.modules_in(top)]

    def _gives_name_away(self, use: Use) -> bool:
        """Whether a `__name__` goes into a variable or to stored code. An outside call has been weighed already."""
        if not (use.symbol.constant and use.symbol.name == "__name__") or use.ref.flags & QUOTED:
            return False
        calls = (call for call in self.uses[use.statement] if call.ref.spans[-1] < use.span[0] < call.ref.after)
        return not any(takes_a_label(self.resolver.outside_name(call)) for call in calls)

    def renamed_definitions(self) -> Iterator[Doubt]:
        """Only its module tells two definitions of one name apart."""
        exposure = self.exposure
        has_reader = not GOES_BY_QUALNAME.isdisjoint(self.outside)
        for statement in self.selection.uses if has_reader or exposure.has_finder else ():
            unit = statement.unit
            symbols = (self.resolver.own_symbol(unit, name) for name in statement.part.binds)
            for symbol in () if self.loader.is_shipped(unit) else filter(exposure.is_renamed, symbols):
                if (has_reader and statement.detail.definitions) or self._may_be_found_by_name(statement):
                    yield _namesake(statement, symbol.name)
                elif "__qualname__" in self.attributes and exposure.needs_new_qualname(statement):
                    reason = f"`__qualname__` would show that {symbol.name} is renamed"
                    yield Doubt(reason, self.attributes["__qualname__"].place(), [unit])

    @cached_property
    def _has_class_factory(self) -> bool:
        return any(self.exposure.makes_a_class(user) for user in self.uses if user.part.kind == "function")

    def _may_be_found_by_name(self, statement: Statement) -> bool:
        """Whether it may bind a class, or an object whose `__reduce__` gives the name of its global."""
        if statement.part.kind == "function":
            return False
        scopes = (scope for other in statement.unit.statements if other in self.uses for scope in other.detail.scopes)
        reduces = any(scope.is_class and {"__reduce__", "__reduce_ex__"} & {*scope.names} for scope in scopes)
        calls_stored_code = self.selection.analysis.of(statement).ran
        return self.exposure.makes_a_class(statement) or reduces or bool(calls_stored_code and self._has_class_factory)

    def namesakes(self) -> Iterator[Doubt]:
        """A library tells classes of one name apart by their modules, as pydantic does in a schema."""
        if not self.exposure.libraries:
            return
        linked = [(name, statement) for statement in self.uses for name in _derived_classes(statement)]
        parts = (statement.part for unit in self._own_carried for statement in unit.statements)
        counts = Counter(name for part in parts if part.kind == "class" for name in part.binds)
        counts.update(name for name, _ in linked)
        for name, statement in linked:
            if counts[name] > 1 and self.is_moved(statement.unit):
                yield _namesake(statement, name)

    def hidden_builtins(self) -> Iterator[Doubt]:
        """A root keeps its name even if that is a builtin's."""
        names = self.names
        for name, symbol in [*names.holders.items(), *((root.name, symbol) for root, symbol in names.exports)]:
            for statement in () if names.merger.is_ambient(symbol) else names.blinded_by(symbol, name):
                yield Doubt(
                    f"{symbol.full_name} would hide a builtin from its class", statement.place(), [statement.unit]
                )

    def foreign_frames(self) -> Iterator[Doubt]:
        """DuckDB takes a missing table from its caller's globals, which in a script are those of every module."""
        for statement in self.uses if queries_frames(self.resolver) else ():
            for name in sorted(tables_in(statement) & self.names.holders.keys()):
                holder, own = self.names.holders[name], self.resolver.symbol(statement.unit, name)
                if self.names.merger.canonical(own) is not holder and may_be_a_frame(self.resolver, holder):
                    yield Doubt(f"its query could find {holder.full_name}", statement.place(), [statement.unit])

    def formatted_classes(self) -> Iterator[Doubt]:
        """A class shows its module when it is turned into text, as by `str(type(error))`."""
        units = {found.unit: None for found in self.uses if self.is_moved(found.unit) and found.part.kind == "class"}
        for use in filter(self._formats_a_class, self.all_uses if units else ()):
            yield Doubt("a class that is shown as text names its module", use.statement.place(use.span[0]), [*units])

    def _formats_a_class(self, use: Use) -> bool:
        """The message of a `raise` does not count, since a traceback shows the script anyway."""
        origin, is_type = self.resolver.origin(use.symbol), self.resolver.outside_name(use) == "builtins.type"
        is_class = isinstance(origin, Symbol) and any(binder.part.kind == "class" for binder in origin.binders)
        if use.rest or not use.reads or (use.is_called != is_type) or not (is_type or is_class):
            return False
        syntax = use.statement.syntax
        path = syntax.path_to(use.span[0], use.ref.after if is_type else use.span[1])
        if any(isinstance(node, ast.Raise) for node in path):
            return False
        match path[1:]:
            case [ast.FormattedValue() | ast.BinOp(op=ast.Mod()), *_] | [ast.Tuple(), ast.BinOp(op=ast.Mod()), *_]:
                return True
            case [ast.Call(func=ast.Name("str" | "repr" | "print" | "format") | ast.Attribute(attr="format")), *_]:
                return True
        return False

    def sent_by_value(self) -> Iterator[Doubt]:
        """Spark and the like send a function of the main module with its globals, of which a lock cannot be sent."""
        analysis = self.selection.analysis
        for library in sorted(SENDS_CODE & self.exposure.libraries.keys())[:1]:
            for symbol in (
                node for node in self.selection.kept if isinstance(node, Symbol) and self.is_moved(node.unit)
            ):
                if not all(map(analysis.is_plain, analysis.ever.get(symbol, ()))) and self._is_read_late(symbol):
                    place = self.exposure.libraries[library].statement.place()
                    yield Doubt(f"{library} would send {symbol.name} to its workers", place, [symbol.unit])

    def _is_read_late(self, symbol: Symbol) -> bool:
        is_noun = any(binder.part.kind == "statement" for binder in symbol.binders)
        return is_noun and any(use.symbol is symbol and use.ref.flags & LATE for use in self.all_uses)

    def double_imports(self) -> Iterator[Doubt]:
        """Python runs a module once for each name under which it is imported, such as `tax` and `jobs.tax`."""
        first_names: dict[Unit, str] = {}
        for statement in (statement for unit in self.selection.importing.live for statement in unit.statements):
            for found, units in statement.loads.items():
                is_relative = statement.unit.text[found.start : found.end].removeprefix("from").lstrip().startswith(".")
                if units and not is_relative and first_names.setdefault(units[-1], units[0].name) != units[0].name:
                    yield Doubt("it is imported under two names", statement.place(), units[-1:])

    def pickles(self) -> Iterator[Doubt]:
        """A pickle may name any definition, whether or not kept code does."""
        listed = STORES_MODULE_NAMES & {*self.outside}
        users = {dotted: use.statement for dotted in listed for use in self._lasting(dotted)}
        users |= {name: self.attributes[name] for name in STORES_MODULE_NAMES & {*self.attributes}}
        arrays = filter(self._may_dump_an_array, self.uses) if "numpy" in self.exposure.libraries else ()
        if statement := next(iter(arrays), None):
            users["numpy.ndarray.dump"] = statement
        if dotted := min(users, default=""):
            units = [unit for unit in self.selection.importing.live if self._may_be_pickled(unit)]
            yield Doubt(f"`{dotted}` goes by the module of its definitions", users[dotted].place(), units)

    def _may_dump_an_array(self, statement: Statement) -> bool:
        """Whether it takes `dump` or `dumps` from something that is no library."""
        nodes = statement.syntax.parents if ".dump" in statement.code else ()
        methods = sum(isinstance(node, ast.Attribute) and node.attr in ("dump", "dumps") for node in nodes)
        names = (self.resolver.outside_name(use) for use in self.uses[statement] if methods)
        return methods > sum(name.endswith((".dump", ".dumps")) for name in names)

    def _lasting(self, dotted: str) -> list[Use]:
        """Its uses, less those in `pickle.loads(pickle.dumps(...))`, whose bytes nothing else sees."""
        loads, dumps = (self.outside.get(f"pickle.{verb}", ()) for verb in ("loads", "dumps"))
        pairs = [(outer, inner) for outer in loads for inner in dumps if _is_first_argument(inner, outer)]
        uses = (use for use in self.outside[dotted] if may_pickle(use, dotted))
        return [use for use in uses if not any(use in pair for pair in pairs)]

    def _may_be_pickled(self, unit: Unit) -> bool:
        if not unit.is_entry:
            return self.is_moved(unit) and any(map(self._may_define, unit.statements))
        # A pickle finds the entry module's definitions in the script, if they are there under their own names.
        symbols = [self.resolver.own_symbol(unit, name) for name in unit.sites if name != "*"]
        origins = [(symbol, self.resolver.origin(symbol)) for symbol in symbols]
        defined = (symbol for symbol, origin in origins if isinstance(origin, Symbol) and self._is_definition(origin))
        return any(not self.names.has(symbol) or self.names.of(symbol) != symbol.name for symbol in defined)

    def _is_definition(self, symbol: Symbol) -> bool:
        return any(isinstance(binder, Statement) and self._may_define(binder) for binder in symbol.binders)

    def _may_define(self, statement: Statement) -> bool:
        """Whether it may bind a class or a function, in a module that may not be kept and so is not resolved."""
        is_plain = statement.part.active and not statement.detail.imports  # so resolving its names loads no module
        uses = self.resolver.uses(statement) if is_plain else ()
        return bool(statement.detail.definitions) or any(map(self.exposure.makes_a_type, uses))

    def unbound_names(self) -> Iterator[Doubt]:
        """To miss another module's global is an `AttributeError` or an `ImportError`, but in a script a `NameError`."""
        is_caught = self.loader.carried or any(error in self.outside for error in _LOOKUP_ERRORS)
        is_probed = "builtins.hasattr" in self.outside or "builtins.getattr" in self.outside
        uses = (use for use in self.all_uses if use.links > 1 and use.ref.flags & READ)
        reads = [(use.statement, use.symbol, use.ref.flags) for use in uses]
        for binding in (node for node in self.selection.kept if isinstance(node, Binding) and node.found.name != "*"):
            if isinstance(target := self.resolver.target(binding), Symbol) and not is_waived(binding.statement):
                reads.append((binding.statement, target, binding.found.flags))
        for statement, symbol, flags in reads:
            in_property = is_probed and statement.part.kind == "class"
            if (is_caught or in_property or flags & OPTIONAL) and self._may_be_unbound(symbol):
                yield Doubt(f"{symbol.full_name} may not exist, which may be caught", statement.place(), [symbol.unit])

    def name_errors(self) -> Iterator[Doubt]:
        """The name of a linked module is never missed, and a renamed global is missed under its new name."""
        for use in self.all_uses if "builtins.NameError" in self.outside else ():
            head = use.via[0] if use.via else use.symbol
            is_changed = use.via or (self.exposure.is_renamed(head) and not use.ref.flags & GUARDED)
            is_missed = use.ref.flags & READ and not head.home and head.name not in stdlib.BUILTINS
            if is_changed and is_missed and self._may_be_unbound(head):
                yield _doubt(use, f"{head.name} may not exist, and that is caught")

    def _may_be_unbound(self, symbol: Symbol) -> bool:
        if symbol.constant or not symbol.is_defined or self.loader.is_shipped(symbol.unit):
            return False
        is_deleted = any(binder.part.kind == "delete" for binder in symbol.binders[-1:])
        return is_deleted or not any(self.selection.binders.surely_binds(binder, symbol) for binder in symbol.binders)

    def deprecations(self) -> Iterator[Doubt]:
        """Python shows a `DeprecationWarning` only if it is blamed on the main module."""
        warners = self.outside.get("warnings.warn", ()) if "builtins.DeprecationWarning" in self.outside else ()
        for use in (use for use in warners if self.is_moved(use.statement.unit)):
            yield _doubt(use, "Python would show its `DeprecationWarning` if it were in the script")


def _doubt(use: Use, reason: str) -> Doubt:
    return Doubt(reason, use.statement.place(use.span[0]), [use.statement.unit])


def _namesake(statement: Statement, name: str) -> Doubt:
    reason = f"there is another {name}, and outside code may tell the two apart by their modules"
    return Doubt(reason, statement.place(), [statement.unit])


def _derived_classes(statement: Statement) -> list[str]:
    """The names of its classes, at any depth, that have a base or a decorator. `class Config:` holds only settings."""
    nodes = ast.walk(statement.syntax.root) if any(scope.is_class for scope in statement.detail.scopes) else ()
    return [node.name for node in nodes if isinstance(node, ast.ClassDef) and (node.bases or node.decorator_list)]


def _is_first_argument(inner: Use, outer: Use) -> bool:
    return inner.statement is outer.statement and inner.is_called and inner.ref.spans[-2] == outer.ref.spans[-1] + 1
