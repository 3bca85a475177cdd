"""Code that could tell that a definition is in the script, and not in its own module."""

import ast
from collections.abc import Iterator

from jodpy.effects import is_plain_definer
from jodpy.effects.libraries import library_of
from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode, bailout_at
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Unit
from jodpy.program.program import Program
from jodpy.program.reflective import GOES_BY_QUALNAME


def renamed_definitions(kept: KeptCode, runs_as_main: bool) -> Iterator[Bailout]:
    """Only its module tells two definitions of one name apart."""
    exposure = kept.exposure
    has_reader = not GOES_BY_QUALNAME.isdisjoint(kept.outside)
    if not (has_reader or exposure.has_finder or exposure.libraries):
        return
    for statement in (code for code in kept.uses if not kept.loader.is_built_in(code.unit)):
        unit = statement.unit
        symbols = (kept.resolver.own_symbol(unit, name) for name in statement.part.binds)
        for symbol in filter(exposure.is_renamed, symbols):
            is_seen = has_reader or (exposure.libraries and exposure.hands_on(statement))
            if (is_seen and statement.detail.definitions) or _may_be_found_by_name(kept, statement):
                yield _namesake(statement, symbol.name)
            elif exposure.needs_new_qualname(statement) and _may_read_qualname(kept, runs_as_main):
                yield Bailout(f"`__qualname__` would show that {symbol.name} is renamed", statement.place(), [unit])


def _may_read_qualname(kept: KeptCode, runs_as_main: bool) -> bool:
    """It is also in the error for a call with wrong arguments."""
    return "__qualname__" in kept.attributes or kept.catches(TypeError) or not runs_as_main


def _may_be_found_by_name(kept: KeptCode, statement: Statement) -> bool:
    """Whether it may bind a class, or an object whose `__reduce__` gives the name of its global."""
    if statement.part.kind == "function":
        return False
    scopes = (scope for other in statement.unit.statements if other in kept.uses for scope in other.detail.scopes)
    reduces = any(scope.is_class and {"__reduce__", "__reduce_ex__"} & {*scope.names} for scope in scopes)
    calls_stored_code = kept.selection.analysis.of(statement).ran
    return kept.exposure.makes_a_class(statement) or reduces or bool(calls_stored_code and kept.has_class_factory)


def double_imports(kept: KeptCode) -> Iterator[Bailout]:
    """Python runs a module once for each name under which it is imported, such as `tax` and `jobs.tax`."""
    if not kept.loader.short_names:
        return
    first_names: dict[Unit, str] = {}
    for statement in (statement for unit in kept.selection.importing.live for statement in unit.statements):
        for found, units in statement.loads.items():
            is_relative = statement.is_relative(found)
            if units and not is_relative and first_names.setdefault(units[-1], units[0].name) != units[0].name:
                yield Bailout("it is imported under two names", statement.place(), units[-1:])


def blamed_warnings(kept: KeptCode, runs_as_main: bool) -> Iterator[Bailout]:
    """Python shows a `DeprecationWarning` only if it is blamed on the main module, which may be any caller."""
    units = [unit for unit in {statement.unit: None for statement in kept.uses} if kept.is_moved(unit)]
    if not (runs_as_main and units):
        return
    for statement in (*kept.uses, *kept.carried_statements):
        if any(ref.chain[0] == "DeprecationWarning" for ref in statement.detail.refs) and _warns(statement):
            yield Bailout("Python would show a `DeprecationWarning` if it were in the script", statement.place(), units)


def _warns(statement: Statement) -> bool:
    """Whether it may do more with a category of warnings than to filter it."""
    return statement.part.kind != "statement" or any(ref.chain[-1] == "warn" for ref in statement.detail.refs)


def copied_module_names(kept: KeptCode) -> Iterator[Bailout]:
    """`update_wrapper` puts a function's `__module__` among the attributes of an object, which code may list."""
    wrapping = kept.outside.get("functools.update_wrapper", [])
    attributes = (node.attr for code in kept.uses for node in code.syntax.nodes(ast.Attribute))
    if wrapping and ("builtins.vars" in kept.outside or "__dict__" in attributes):
        units = [*{code.unit: None for code in kept.uses if code.detail.definitions and kept.is_moved(code.unit)}]
        if units:
            yield Bailout("a wrapper may show the module of a function", wrapping[0].statement.place(), units)


def library_subclasses(kept: KeptCode) -> Iterator[Bailout]:
    """A library's base class may go by the module of its subclass, as unittest does to find `setUpModule`."""
    program = Program(kept.resolver)
    for use in (use for code in kept.uses if kept.is_moved(code.unit) for use in program.bases_in(code)):
        base = kept.resolver.outside_name(use)
        if base and (library_of(base) == "unittest" or not (stdlib.is_standard(base) or is_plain_definer(base))):
            yield bailout_at(use, f"{base} may go by the module of its subclasses")


def _namesake(statement: Statement, name: str) -> Bailout:
    reason = f"there is another {name}, and outside code may tell the two apart by their modules"
    return Bailout(reason, statement.place(), [statement.unit])
