"""Says what a use of reflection means for a build: nothing, or which packages must be carried."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.effects.libraries import library_of
from jodpy.link.carry.commands import may_start_python, modules_in_command
from jodpy.program import reflective, stdlib
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.patterns import NONE, WILDCARD, Pattern
from jodpy.program.reflection import Kind, Reflection, reflections_in
from jodpy.program.reflection.queries import frames_of, may_run_sql
from jodpy.program.resolve import Resolver
from jodpy.source.model import OPTIONAL

_MODULE_FIELD = re.compile(r"%\(module\)|\{module[}:!]")
_MAKE_RECORDS, _PLACE_OF_RECORD = ("logging", "traceback"), ("module", "filename", "pathname")
LOOKUPS = (Kind.GLOBALS, Kind.EVAL, Kind.CALLER_NAMES)
# If linked code uses one of these, the linker allows for it. It does not if carried code does.
_SEES_LINKED_CODE = reflective.READS_ANNOTATIONS.union(
    ["__qualname__", "__subclasses__", "to_pickle", "to_hdf", "typing.get_type_hints"], reflective.GOES_BY_QUALNAME
)


class Doubt(NamedTuple):
    """Why the linker cannot show that linking some code would go unnoticed."""

    reason: str
    place: str
    units: Sequence[Unit]  # their packages are carried
    source: Unit | None = None  # the module whose code raises the doubt
    is_import: bool = False  # that code imports the units
    sees_others: bool = False  # it can look at the module of whatever it is given, or called from
    imports_anything: bool = False
    reads_data: bool = False  # it may read any file of those packages
    distributions: Pattern = NONE  # those whose metadata it may read
    imports: Sequence[str] = ()  # the outside modules that it imports by name


def can_carry(unit: Unit) -> bool:
    """Loose words, a group's header and the entry point of a packed job have no file, and name words with no import."""
    module = unit.module
    return not unit.is_loose and not (module and module.dictionary is None and "links" in module.props)


def is_shipped(unit: Unit) -> bool:
    return bool(unit.module and unit.module.dictionary and unit.module.dictionary.shipped)


def is_waived(statement: Statement) -> bool:
    """Whether `# jod: uses` or `# jod: defines` speaks for its reflection. Shipped words are written to be linked."""
    return is_shipped(statement.unit) or statement.declares_names


def takes_a_label(dotted: str) -> bool:
    """Whether an outside function looks up no module by a name that it is given, unless it is listed as reflection."""
    return stdlib.is_standard(dotted) or dotted in reflective.TAKES_A_LABEL


def pickling_in(resolver: Resolver, statement: Statement) -> list[str]:
    """The outside names in it that write or read the name of a definition's module.

    Nothing else sees the bytes in `pickle.loads(pickle.dumps(...))`, and `numpy.load` needs an option to read a pickle.
    """
    uses = resolver.uses(statement)
    found = {
        use.ref.spans[-2]: (name, use)
        for use in uses
        for name in resolver.full_outside_names(use)
        if name in reflective.STORES_MODULE_NAMES
    }
    for start, (dotted, use) in list(found.items()):
        inner = use.ref.spans[-1] + len("(")
        if dotted == "pickle.loads" and found.get(inner, [""])[0] == "pickle.dumps" and found[inner][1].is_called:
            del found[start], found[inner]
        elif dotted == "numpy.load" and len(use.arguments()) == 1:
            del found[start]
    return [dotted for dotted, _ in found.values()]


def reflections_to_weigh(resolver: Resolver, statement: Statement) -> list[Reflection]:
    if statement.unit in resolver.loader.verbatim:
        return []
    found = reflections_in(resolver, statement)
    if not is_waived(statement):
        return [*found, *_tables_within_reach(resolver, statement)]
    return [place for place in found if (place.kind is Kind.FILE and place.use) or place.what == "__subclasses__"]


def _tables_within_reach(resolver: Resolver, statement: Statement) -> Iterator[Reflection]:
    """DuckDB may get SQL by any route, and finds a table among its caller's frames. A script's may be its job's."""
    unit, start = statement.unit, statement.part.code
    if unit.is_script or unit.is_loose or not (statement.detail.definitions and may_run_sql(resolver, statement)):
        return
    if frames := tuple(frames_of(resolver, unit)):
        yield Reflection(
            Kind.CALLER_NAMES, statement, (start, start), "sql", None, Pattern((unit.name,)), [unit], Pattern(frames)
        )


def symbols_reached(resolver: Resolver, found: Reflection) -> list[Symbol] | None:
    """The globals of its own module that a lookup reaches, if they are written out. It can then be linked."""
    unit, names = found.statement.unit, found.names
    is_known = names.is_exact and not any(name.startswith("__") for name in names.globs)
    if found.kind not in LOOKUPS or not is_known or list(found.units) != [unit]:
        return None
    symbols = [resolver.symbol(unit, name) for name in names.globs]
    if found.kind is Kind.CALLER_NAMES:  # the other words in a query are its columns
        return [symbol for symbol in symbols if symbol.is_defined]
    makes_names = found.may_write and not all(symbol.is_defined for symbol in symbols)
    return None if makes_names and can_carry(unit) else symbols


def doubt_about(resolver: Resolver, found: Reflection) -> Doubt | None:
    """None if it concerns only outside code, or if another step of the build sees to it."""
    own, named = found.statement.unit, _named_units(resolver, found)
    what = found.what.removeprefix("builtins.")
    doubt = Doubt(f"{own.label} uses `{what}`", found.place, [own, *named], own)
    naming = doubt._replace(reason=f"{own.label} names it for `{what}`", units=named, is_import=True)
    match found.kind:
        case Kind.FILE | Kind.DEFINITION | Kind.MODULE_OBJECT:
            return None
        case Kind.GLOBALS | Kind.EVAL | Kind.CALLER_NAMES:
            return doubt
        case Kind.DOTTED_NAME:
            return naming._replace(reason=f"a string names `{found.what}`")
        case Kind.METADATA:
            return doubt._replace(units=[], distributions=_distributions(found))
        case Kind.IMPORT if found.modules.is_any:
            if found.what in ("builtins.exec", "builtins.eval"):
                return doubt._replace(sees_others=True, imports_anything=True)
            reads_templates = found.what.startswith("django.")
            return doubt._replace(imports_anything=found.what != "pkgutil.extend_path", reads_data=reads_templates)
        case Kind.IMPORT if not named and found.names != NONE and any(map(_may_look_at_callers, found.modules.globs)):
            return doubt._replace(sees_others=True, imports=_needed_imports(found))
        case Kind.IMPORT:
            return naming._replace(imports=[] if named else _needed_imports(found))
        case Kind.RESOURCES | Kind.LOCATION if _is_aimed(found):
            return doubt._replace(reads_data=True) if named else None
        case Kind.RESOURCES if found.modules.is_any and found.use and found.use.arguments():
            return doubt._replace(sees_others=True, reads_data=True, imports_anything=True)
        case Kind.MODULE_TABLE | Kind.MODULE_NAME if _is_aimed(found):
            return naming if named else None
    if _is_attribute_of_library(resolver, found):
        return None
    return doubt._replace(sees_others=True, reads_data=found.kind is Kind.RESOURCES)


def doubts_in_carried(resolver: Resolver, statement: Statement, reflections: Sequence[Reflection]) -> Iterator[Doubt]:
    """For what else a statement of a carried module makes it necessary to carry."""
    yield from doubts_about_names(resolver, statement)
    yield from filter(None, (doubt_about(resolver, found) for found in reflections))
    seen = [found.what for found in reflections if found.what in _SEES_LINKED_CODE]
    uses = resolver.uses(statement)
    seen += (dotted for use in uses for dotted in resolver.full_outside_names(use) if dotted in _SEES_LINKED_CODE)
    for what in () if is_waived(statement) else [*seen, *pickling_in(resolver, statement)]:
        yield Doubt(f"{statement.unit.name} uses `{what}`", statement.place(), [], statement.unit, sees_others=True)


def doubts_about_names(resolver: Resolver, statement: Statement) -> Iterator[Doubt]:
    """For the stored modules that a statement names to outside code, or in its `# jod: uses`."""
    for use in () if is_waived(statement) else resolver.uses(statement):
        if use.symbol.constant or (use.symbol.name == "__name__" and use.symbol.unit.is_entry):
            yield from filter(None, [_doubt_about_own_name(resolver, use)])
    if not is_waived(statement) and may_start_python(resolver, statement):
        reason = f"{statement.unit.label} may have another Python import it"
        yield Doubt(reason, statement.place(), [statement.unit], statement.unit, imports_anything=True)
    elif not is_waived(statement) and (named := modules_in_command(resolver, statement)):
        reason = f"{statement.unit.label} names it to another program"
        yield Doubt(reason, statement.place(), named, statement.unit, is_import=True, reads_data=True)
    for dotted in () if is_waived(statement) else sorted(reflective.UNPICKLES & {*pickling_in(resolver, statement)}):
        reason = f"{statement.unit.label} uses `{dotted}`, whose input may name any module"
        yield Doubt(reason, statement.place(), [statement.unit], statement.unit, imports_anything=True)
    has_records = any(map(resolver.is_imported, _MAKE_RECORDS))
    if has_records and not is_waived(statement) and _reads_module_of_record(resolver, statement):
        reason = f"{statement.unit.label} may ask a log record or a traceback where it was made"
        yield Doubt(reason, statement.place(), [], statement.unit, sees_others=True)
    for name in statement.part.declared("uses") or ():
        units = resolver.loader.find_stored(statement.unit, name) or []
        if len(units) > name.count("."):
            yield Doubt("`# jod: uses` names it", statement.place(), units[-1:], statement.unit, is_import=True)


def _reads_module_of_record(resolver: Resolver, statement: Statement) -> bool:
    """Whether it may ask a log record or a traceback for its module or file. Only showing the file does not count."""
    if not any(field in statement.code for field in _PLACE_OF_RECORD):
        return False
    texts = [text for _, text in statement.syntax.strings()]
    nodes = (node for node in statement.syntax.parents if isinstance(node, ast.Attribute))
    attributes = {node.attr for node in nodes if not statement.syntax.is_instance(node.value)}
    names_maker = any(resolver.outside_name(use).startswith(_MAKE_RECORDS) for use in resolver.uses(statement))
    is_asked = (names_maker and "module" in texts) or not attributes.isdisjoint(_PLACE_OF_RECORD)
    return is_asked or any(map(_MODULE_FIELD.search, texts))


def _doubt_about_own_name(resolver: Resolver, use: Use) -> Doubt | None:
    """A library that is given a module's `__name__`, as Flask is, may look for that module and its files."""
    if use.symbol.name not in ("__name__", "__package__"):
        return None
    start, end = use.span
    for call in resolver.uses(use.statement):
        if not call.ref.spans[-1] < start < call.ref.after or not (dotted := resolver.outside_name(call)):
            continue
        path = use.statement.syntax.path_to(start, end)[1:]
        by_keyword = bool(path) and isinstance(path[0], ast.keyword) and path[0].arg == "module"
        is_message = not path or any(isinstance(node, ast.JoinedStr) for node in path)
        if by_keyword or not (is_message or takes_a_label(dotted)):
            reason = f"{use.symbol.unit.name} gives its `{use.symbol.name}` to `{dotted}`"
            doubt = Doubt(reason, use.statement.place(start), [use.symbol.unit], use.statement.unit)
            return doubt._replace(reads_data=not stdlib.is_standard(dotted))
    return None


def _is_attribute_of_library(resolver: Resolver, found: Reflection) -> bool:
    """Such as `pandas.__file__`."""
    uses = [] if found.use else resolver.uses(found.statement)
    names = [resolver.outside_name(use) for use in uses if tuple(use.ref.spans[-2:]) == found.span]
    tops = [name.partition(".")[0] for name in names if name and name.count(".") == 1]
    return any(resolver.loader.find_stored(found.statement.unit, top) is None for top in tops)


def _may_look_at_callers(module: str) -> bool:
    """The names in a library that is imported by name are not resolved, so any of them may be used."""
    return not stdlib.is_standard(module) or library_of(module) in reflective.FINDS_DEFINITIONS


def _is_aimed(found: Reflection) -> bool:
    """Whether it says which modules it means."""
    return found.modules != NONE and not found.modules.is_any


def _named_units(resolver: Resolver, found: Reflection) -> list[Unit]:
    """The stored modules that it may reach. A name may go on below one, to a folder of data or a compiled module."""
    units = list(found.units)
    for glob in () if found.modules.is_any or found.kind is Kind.DOTTED_NAME else found.modules.globs:
        start = glob.partition(WILDCARD)[0].rpartition(".")[0] if WILDCARD in glob else glob
        above = resolver.loader.find_stored(found.statement.unit, start) if start and not found.units else None
        units += (above or [])[-1:]
    return units


def _needed_imports(found: Reflection) -> Sequence[str]:
    is_import = found.what in ("importlib.import_module", "builtins.__import__")
    is_needed = is_import and found.use and not found.use.ref.flags & OPTIONAL and len(found.modules.globs) == 1
    return found.modules.globs if is_needed and found.modules.is_exact else ()


def _distributions(found: Reflection) -> Pattern:
    """A use that is no call, such as `except PackageNotFoundError`, reads nothing."""
    use = found.use
    if use and not use.is_called and found.what.endswith(("NotFoundError", "NotFound")):
        return NONE
    is_by_name = found.what.rpartition(".")[2] != "entry_points"
    return Pattern.given_by(next(iter(use.arguments()), None) if use and is_by_name else None, found.statement.unit)
