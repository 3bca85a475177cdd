"""Says what a use of reflection means for a build: nothing, or which packages must be carried."""

from collections.abc import Iterator, Sequence

from jodpy.effects.libraries import library_of
from jodpy.link.bailouts import Bailout, is_waived
from jodpy.link.bailouts.names import module_names_in
from jodpy.link.bailouts.pickles import pickling_in
from jodpy.program import reflective, stdlib
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.patterns import NONE, Pattern, known_modules
from jodpy.program.reflection import Kind, Reflection, reflections_in
from jodpy.program.reflection.queries import frames_of, may_run_sql
from jodpy.program.resolve import Resolver
from jodpy.source.model import OPTIONAL

LOOKUPS = (Kind.GLOBALS, Kind.EVAL, Kind.CALLER_NAMES)
# If linked code uses one of these, the linker allows for it. It does not if carried code does.
_SEES_LINKED_CODE = reflective.READS_ANNOTATIONS.union(
    ["__qualname__", "__subclasses__", "to_pickle", "to_hdf", "typing.get_type_hints"], reflective.GOES_BY_QUALNAME
)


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
    """The globals of its own module that a lookup reaches, if they can be listed. It can then be linked."""
    unit, names = found.statement.unit, found.names
    if names.is_any and _is_query_on_globals(found):
        names = Pattern.of(resolver.names_of(unit))
    is_known = names.is_exact and not any(name.startswith("__") for name in names.globs)
    if found.kind not in LOOKUPS or not is_known or list(found.units) != [unit]:
        return None
    symbols = [resolver.symbol(unit, name) for name in names.globs]
    if found.kind is Kind.CALLER_NAMES:  # the other words in a query are its columns
        return [symbol for symbol in symbols if symbol.is_defined]
    makes_names = found.may_write and not all(symbol.is_defined for symbol in symbols)
    return None if makes_names and unit.has_file else symbols


def _is_query_on_globals(found: Reflection) -> bool:
    """Whether it is a call such as `frame.query(rule)`, for which it is enough to keep all its module's globals.

    It is not if that would keep a script's job, or if an import in a function or a star may supply the name.
    """
    statement, unit = found.statement, found.statement.unit
    if found.kind is not Kind.CALLER_NAMES or found.use or statement.detail.imports or unit.stars:
        return False
    return not (unit.is_script and any(other.is_job_like for other in unit.statements))


def bailout_for(resolver: Resolver, found: Reflection) -> Bailout | None:
    """None if it concerns only outside code, or if another step of the build sees to it."""
    own, named = found.statement.unit, _named_units(resolver, found)
    what = found.what.removeprefix("builtins.")
    bailout = Bailout(f"{own.label} uses `{what}`", found.place, [own, *named], own)
    naming = bailout._replace(reason=f"{own.label} names it for `{what}`", units=named, is_import=True)
    match found.kind:
        case Kind.FILE | Kind.DEFINITION | Kind.MODULE_OBJECT:
            return None
        case Kind.GLOBALS | Kind.EVAL | Kind.CALLER_NAMES:
            return bailout
        case Kind.DOTTED_NAME:
            return naming._replace(reason=f"a string names `{found.what}`")
        case Kind.METADATA:
            return bailout._replace(units=[], distributions=_distributions(found))
        case Kind.IMPORT if found.modules.is_any:
            if found.what in ("builtins.exec", "builtins.eval"):
                return bailout._replace(sees_others=True, imports_anything=True)
            reads_templates = found.what.startswith("django.")
            return bailout._replace(imports_anything=found.what != "pkgutil.extend_path", reads_data=reads_templates)
        case Kind.IMPORT if not named and found.names != NONE and any(map(_may_look_at_callers, found.modules.globs)):
            return bailout._replace(sees_others=True, imports=_needed_imports(found))
        case Kind.IMPORT:
            return naming._replace(imports=[] if named else _needed_imports(found))
        case Kind.RESOURCES | Kind.LOCATION if _is_aimed(found):
            return bailout._replace(reads_data=True) if named else None
        case Kind.RESOURCES if found.modules.is_any and found.use and found.use.arguments():
            return bailout._replace(sees_others=True, reads_data=True, imports_anything=True)
        case Kind.MODULE_TABLE | Kind.MODULE_NAME if _is_aimed(found):
            return naming if named else None
    if _is_attribute_of_library(resolver, found):
        return None
    return bailout._replace(sees_others=True, reads_data=found.kind is Kind.RESOURCES)


def bailouts_in_carried(resolver: Resolver, statement: Statement, reflections: list[Reflection]) -> Iterator[Bailout]:
    """What else must be carried because of a statement in a carried module."""
    yield from module_names_in(resolver, statement)
    yield from filter(None, (bailout_for(resolver, found) for found in reflections))
    if is_waived(statement):
        return
    seen = [found.what for found in reflections if found.what in _SEES_LINKED_CODE]
    uses = resolver.uses(statement)
    seen += (dotted for use in uses for dotted in resolver.full_outside_names(use) if dotted in _SEES_LINKED_CODE)
    for what in [*seen, *pickling_in(resolver, statement)]:
        yield Bailout(f"{statement.unit.name} uses `{what}`", statement.place(), [], statement.unit, sees_others=True)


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
    if found.units or found.modules.is_any or found.kind is Kind.DOTTED_NAME:
        return list(found.units)
    starts = filter(None, map(known_modules, found.modules.globs))
    return [units[-1] for start in starts if (units := resolver.loader.find_stored(found.statement.unit, start))]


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
