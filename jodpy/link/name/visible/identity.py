"""Code that could tell that a definition is in the script, and not in its own module."""

import ast
from collections.abc import Iterator
from functools import partial
from itertools import islice

from jodpy.effects import is_plain_definer
from jodpy.effects.libraries import is_within, library_of
from jodpy.link.carry.doubts import Doubt, can_carry, takes_a_label
from jodpy.link.name.visible.kept import KeptCode, doubt_at
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import Program
from jodpy.program.reflective import (
    GOES_BY_MODULE_NAMES,
    GOES_BY_QUALNAME,
    IGNORES_MODULE_NAMES,
)
from jodpy.source.guards import last_name
from jodpy.source.model import QUOTED, READ, WEAK


def seen_by_unknown_library(kept: KeptCode) -> Iterator[Doubt]:
    """It may go by the module of any class or function that it can get hold of, and by any `__name__`."""
    for library, place in islice(_unknown_libraries(kept), 1):
        for statement in (code for code in kept.uses if can_carry(code.unit) and not kept.loader.is_shipped(code.unit)):
            # The entry module stays `__main__`, but its classes would see other globals.
            is_handed_on = kept.is_moved(statement.unit) and kept.exposure.hands_on(statement)
            if is_handed_on or kept.exposure.makes_a_class(statement):
                yield Doubt(f"{library} may go by the module of its definitions", place, [statement.unit])
            for use in filter(partial(_gives_name_away, kept), kept.uses[statement]):
                yield doubt_at(use, f"its `__name__` may reach {library}")._replace(reads_data=True)


def _unknown_libraries(kept: KeptCode) -> Iterator[tuple[str, str]]:
    """Those that the user's code imports, linked or carried, each with a place."""
    imports = [(binding.statement, binding.found) for binding in kept.exposure.libraries.values()]
    statements = (statement for unit in kept.own_carried for statement in unit.statements)
    imports += ((statement, found) for statement in statements for found in statement.imports)
    for statement, found in imports:
        top = found.module.partition(".")[0]
        is_exception = any(is_within(f"{found.module}.{found.name}", part) for part in GOES_BY_MODULE_NAMES)
        is_known = stdlib.is_standard(top) or (top in IGNORES_MODULE_NAMES and not is_exception)
        if top and not (found.flags & WEAK or is_known):
            stored = kept.loader.find_stored(statement.unit, found.module, found.name)
            if not stored or kept.import_roots.distribution_of(stored[-1].module):
                yield top, statement.place(found.start)


def _gives_name_away(kept: KeptCode, use: Use) -> bool:
    """Whether a `__name__` goes into a variable or to stored code. An outside call has been weighed already."""
    if not (use.symbol.constant and use.symbol.name == "__name__") or use.ref.flags & QUOTED:
        return False
    calls = (call for call in kept.uses[use.statement] if call.ref.spans[-1] < use.span[0] < call.ref.after)
    return not any(takes_a_label(kept.resolver.outside_name(call)) for call in calls)


def renamed_definitions(kept: KeptCode) -> Iterator[Doubt]:
    """Only its module tells two definitions of one name apart."""
    exposure = kept.exposure
    has_reader = not GOES_BY_QUALNAME.isdisjoint(kept.outside)
    for statement in kept.selection.uses if has_reader or exposure.has_finder or exposure.libraries else ():
        unit = statement.unit
        symbols = (kept.resolver.own_symbol(unit, name) for name in statement.part.binds)
        for symbol in () if kept.loader.is_shipped(unit) else filter(exposure.is_renamed, symbols):
            is_seen = has_reader or (exposure.libraries and exposure.hands_on(statement))
            if (is_seen and statement.detail.definitions) or _may_be_found_by_name(kept, statement):
                yield _namesake(statement, symbol.name)
            elif "__qualname__" in kept.attributes and exposure.has_finder:
                reason = f"`__qualname__` would show that {symbol.name} is renamed"
                yield Doubt(reason, kept.attributes["__qualname__"].place(), [unit])


def namesakes_as_values(kept: KeptCode) -> Iterator[Doubt]:
    """As text, which may serve as a key, two classes of one name would be alike."""
    formats = any(use.is_called for name in ("builtins.str", "builtins.repr") for use in kept.outside.get(name, ()))
    for use in kept.all_uses if formats else ():
        origin = kept.resolver.origin(use.symbol) if use.reads and not (use.rest or use.ref.after) else None
        classes = origin.binders if isinstance(origin, Symbol) and kept.exposure.is_renamed(origin) else ()
        for binder in (binder for binder in classes if binder.part.kind == "class" and not use.is_a_type):
            yield _namesake(statement_of(binder), use.symbol.name)


def _may_be_found_by_name(kept: KeptCode, statement: Statement) -> bool:
    """Whether it may bind a class, or an object whose `__reduce__` gives the name of its global."""
    if statement.part.kind == "function":
        return False
    scopes = (scope for other in statement.unit.statements if other in kept.uses for scope in other.detail.scopes)
    reduces = any(scope.is_class and {"__reduce__", "__reduce_ex__"} & {*scope.names} for scope in scopes)
    calls_stored_code = kept.selection.analysis.of(statement).ran
    return kept.exposure.makes_a_class(statement) or reduces or bool(calls_stored_code and kept.has_class_factory)


def formatted_classes(kept: KeptCode) -> Iterator[Doubt]:
    """A class shows its module when it is turned into text, as by `str(type(error))`."""
    classes = [found for found in kept.uses if kept.is_moved(found.unit) and found.part.kind == "class"]
    units, names = {found.unit: None for found in classes}, {name for found in classes for name in found.part.binds}
    carried = (statement for unit in kept.own_carried for statement in unit.statements)
    for statement in (*kept.uses, *carried) if units else ():
        if any(_is_formatted(statement, node) for node in _classes_in(statement, names)):
            yield Doubt("a class that is shown as text names its module", statement.place(), [*units])


def _classes_in(statement: Statement, names: set[str]) -> Iterator[ast.AST]:
    """The expressions that give a class: `type(x)`, `x.__class__` and these names."""
    is_possible = "type(" in statement.code or "__class__" in statement.code
    is_possible |= any(ref.chain[-1] in names and ref.flags & READ and not ref.after for ref in statement.detail.refs)
    for node in statement.syntax.parents if is_possible else ():
        is_type = isinstance(node, ast.Call) and last_name(node.func) == "type"
        yield from [node] if is_type or last_name(node) == "__class__" or last_name(node) in names else ()


def _is_formatted(statement: Statement, node: ast.AST) -> bool:
    """The message of a `raise` does not count, since a traceback shows the script anyway."""
    path = list(statement.syntax.ancestors(node))
    match path:
        case _ if any(isinstance(outer, ast.Raise) for outer in path):
            return False
        case [ast.FormattedValue() | ast.BinOp(op=ast.Mod()), *_] | [ast.Tuple(), ast.BinOp(op=ast.Mod()), *_]:
            return True
        case [ast.Call(func=ast.Name("str" | "repr" | "print" | "format") | ast.Attribute(attr="format")), *_]:
            return True
    return False


def double_imports(kept: KeptCode) -> Iterator[Doubt]:
    """Python runs a module once for each name under which it is imported, such as `tax` and `jobs.tax`."""
    first_names: dict[Unit, str] = {}
    for statement in (statement for unit in kept.selection.importing.live for statement in unit.statements):
        for found, units in statement.loads.items():
            is_relative = statement.is_relative(found)
            if units and not is_relative and first_names.setdefault(units[-1], units[0].name) != units[0].name:
                yield Doubt("it is imported under two names", statement.place(), units[-1:])


def blamed_warnings(kept: KeptCode, runs_as_main: bool) -> Iterator[Doubt]:
    """Python shows a `DeprecationWarning` only if it is blamed on the main module, which may be any caller."""
    units = [unit for unit in {statement.unit: None for statement in kept.uses} if kept.is_moved(unit)]
    carried = (statement for unit in kept.own_carried for statement in unit.statements)
    for statement in (*kept.uses, *carried) if runs_as_main and units else ():
        if any(ref.chain[0] == "DeprecationWarning" for ref in statement.detail.refs) and _warns(statement):
            yield Doubt("Python would show a `DeprecationWarning` if it were in the script", statement.place(), units)


def _warns(statement: Statement) -> bool:
    """Whether it may do more with a category of warnings than to filter it."""
    return statement.part.kind != "statement" or any(ref.chain[-1] == "warn" for ref in statement.detail.refs)


def library_subclasses(kept: KeptCode) -> Iterator[Doubt]:
    """A library's base class may go by the module of its subclass, as unittest does to find `setUpModule`."""
    program = Program(kept.resolver)
    for use in (use for code in kept.uses if kept.is_moved(code.unit) for use in program.bases_in(code)):
        base = kept.resolver.outside_name(use)
        if base and (library_of(base) == "unittest" or not (stdlib.is_standard(base) or is_plain_definer(base))):
            yield doubt_at(use, f"{base} may go by the module of its subclasses")


def _namesake(statement: Statement, name: str) -> Doubt:
    reason = f"there is another {name}, and outside code may tell the two apart by their modules"
    return Doubt(reason, statement.place(), [statement.unit])
