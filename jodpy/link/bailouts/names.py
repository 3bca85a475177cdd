"""Finds where a statement gives the name of a stored module to outside code, or gets one from there."""

import ast
import re
from collections.abc import Iterator

from jodpy.link.bailouts import Bailout, is_waived
from jodpy.link.bailouts.commands import modules_in_commands
from jodpy.link.bailouts.pickles import unpickled_modules
from jodpy.program import stdlib
from jodpy.program.graph import Statement, Use
from jodpy.program.reflective import TAKES_A_LABEL
from jodpy.program.resolve import Resolver

_MODULE_FIELD = re.compile(r"%\(module\)|\{module[}:!]")  # in the format of a log record
_MAKE_RECORDS, _PLACE_OF_RECORD = ("logging", "traceback"), ("module", "filename", "pathname")


def module_names_in(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    if not is_waived(statement):
        for search in (_own_names, modules_in_commands, unpickled_modules, _places_of_records, _plotting_backends):
            yield from search(resolver, statement)
    for name in statement.part.declared("uses") or ():
        if unit := resolver.loader.module_named(statement.unit, name):
            yield Bailout("`# jod: uses` names it", statement.place(), [unit], statement.unit, is_import=True)


def takes_a_label(dotted: str) -> bool:
    """Whether an outside function looks up no module by a name that it is given, unless it is listed as reflection."""
    return stdlib.is_standard(dotted) or dotted in TAKES_A_LABEL


def _own_names(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    """A library that is given a module's `__name__`, as Flask is, may look for that module and its files."""
    for use in resolver.uses(statement):
        name, unit = use.symbol.name, use.symbol.unit
        is_name = name in ("__name__", "__package__") and (use.symbol.constant or unit.is_entry)
        if is_name and (callee := _callee_that_may_look_up(resolver, use)):
            reason, reads_data = f"{unit.name} gives its `{name}` to `{callee}`", not stdlib.is_standard(callee)
            yield Bailout(reason, statement.place(use.span[0]), [unit], statement.unit, reads_data=reads_data)


def _callee_that_may_look_up(resolver: Resolver, argument: Use) -> str:
    """The outside function that is given a module's name, other than as a label or inside a message."""
    start, end = argument.span
    for call in resolver.uses(argument.statement):
        if call.ref.spans[-1] < start < call.ref.after and (dotted := resolver.outside_name(call)):
            around = argument.statement.syntax.path_to(start, end)[1:]
            by_keyword = bool(around) and isinstance(around[0], ast.keyword) and around[0].arg == "module"
            is_message = not around or any(isinstance(node, ast.JoinedStr) for node in around)
            if by_keyword or not (is_message or takes_a_label(dotted)):
                return dotted
    return ""


def _places_of_records(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    """Code may ask a log record or a traceback for its module or file. A format that shows the file does not count."""
    if not (any(map(resolver.is_imported, _MAKE_RECORDS)) and any(name in statement.code for name in _PLACE_OF_RECORD)):
        return
    syntax, unit = statement.syntax, statement.unit
    texts = [text for _, text in syntax.strings()]
    attributes = {node.attr for node in syntax.nodes(ast.Attribute) if not syntax.is_instance(node.value)}
    names_maker = any(resolver.outside_name(use).startswith(_MAKE_RECORDS) for use in resolver.uses(statement))
    is_asked = (names_maker and "module" in texts) or not attributes.isdisjoint(_PLACE_OF_RECORD)
    if is_asked or any(map(_MODULE_FIELD.search, texts)):
        reason = f"{unit.label} may ask a log record or a traceback where it was made"
        yield Bailout(reason, statement.place(), [], unit, sees_others=True)


def _plotting_backends(resolver: Resolver, statement: Statement) -> Iterator[Bailout]:
    """pandas imports the module that its keyword or option `backend` names. Any string in the module may be that."""
    if "backend" not in statement.code or not resolver.is_imported("pandas"):
        return
    syntax, unit = statement.syntax, statement.unit
    names = {node.arg for node in syntax.nodes(ast.keyword)} | {node.attr for node in syntax.nodes(ast.Attribute)}
    if "backend" in names or any(text == "plotting.backend" for _, text in syntax.strings()):
        texts = sorted({text for other in unit.statements for _, text in other.syntax.strings()})
        if named := [module for text in texts if (module := resolver.loader.module_named(unit, text))]:
            yield Bailout("pandas may import it to draw plots", statement.place(), named, unit, is_import=True)
