"""Once all is selected: refuses names that nothing defines, and lookups that would see too much."""

from itertools import product

from jodpy.effects import libraries
from jodpy.errors import did_you_mean
from jodpy.link.lookups import DECLARE, names_in_literal_code
from jodpy.link.select.selection import Selection
from jodpy.program.graph import Binding, Missing, Namespace, Statement, Symbol, Use, statement_of
from jodpy.source.model import DELAYED, DELETE, GUARDED, LATE, LAZY, NESTED, OPTIONAL, READ, STORE, WEAK


def check_complete(selection: Selection) -> set[Symbol]:
    """Refuse what is amiss. Returns the names that may be unbound in the script, as they may in the sources."""
    excused = {use.symbol for uses in selection.uses.values() for use in uses if _is_excused(selection, use)}
    for node in selection.kept:
        if isinstance(node, Binding):
            _check_import(selection, node)
        elif isinstance(node, Symbol) and not isinstance(node, Namespace):
            _check_submodule_clash(node)
    for use in selection.dynamics.file_uses:
        if not _only_extends_path(selection, use.statement):
            raise use.refusal(
                f"`__file__` of {use.symbol.unit.name} is used, and the script will be somewhere else",
                "If what it looks for will sit beside the script, put `# jod: beside` on it. "
                + use.symbol.unit.external_advice,
            )
    for use, what in selection.dynamics.lookups.open:
        _check_alone(selection, use, what)
    _check_own_names(selection)
    _check_keys_by_module(selection)
    return excused


def _only_extends_path(selection: Selection, statement: Statement) -> bool:
    """Whether all that comes of a statement is an entry in `sys.path`, which stored code no longer needs."""
    if statement.part.kind != "statement":
        return False
    if "sys.path." in statement.code:
        return True
    symbols = {selection.resolver.symbol(statement.unit, name) for name in statement.part.binds}
    readers = [
        each
        for each, uses in selection.uses.items()
        if each is not statement and any(use.symbol in symbols for use in uses)
    ]
    exported = any(not isinstance(selection.kept[each].parent, Statement) for each in symbols if each in selection.kept)
    imported = any(isinstance(each, Binding) and selection.resolver.target(each) in symbols for each in selection.kept)
    later = all(each.time > statement.time and _only_extends_path(selection, each) for each in readers)
    return bool(readers) and later and not exported and not imported


def _exists(selection: Selection, symbol: Symbol) -> bool:
    return symbol.is_defined or symbol in selection.rebound or symbol.name in libraries.MODULE_HOOKS - {"__all__"}


def _is_excused(selection: Selection, use: Use) -> bool:
    """Whether the name may be unbound in the sources too. One that is unbound with no such excuse is refused."""
    symbol, flags = use.symbol, use.ref.flags
    if flags & (STORE | DELETE) and not use.rest and use.links > 1 and selection.resolver.module_of(symbol):
        raise use.refusal(f"this replaces the module that {symbol.full_name} stands for", symbol.unit.external_advice)
    if flags & (GUARDED | LAZY | WEAK):
        return True
    if not (flags & READ or use.rest):
        return False
    if _is_too_early(selection, use):
        raise use.refusal(f"{symbol.name} is used before it is defined", "Move its definition above this statement.")
    if _exists(selection, symbol):
        return False
    if use.links > 1:
        raise use.refusal(f"{symbol.unit.name} has no {symbol.name}", _how_to_define(selection, symbol))
    if symbol.name == "__ipython__":
        remedy = "Write it in Python, or take it out of the notebook."
        raise use.refusal("a magic or shell command works only in IPython", remedy)
    if symbol.name in libraries.BUILTINS:
        return False
    if symbol.name in selection.dynamics.injected or selection.loader.is_behind_guards(symbol.unit):
        return True
    raise use.refusal(f"{symbol.name} is used, but is defined nowhere", _how_to_define(selection, symbol))


def _is_too_early(selection: Selection, use: Use) -> bool:
    """Whether only later statements bind what a statement reads, as in a notebook that was run out of order."""
    symbol, statement = use.symbol, use.statement
    if use.ref.flags & (LATE | DELAYED) or symbol.unit is not statement.unit or symbol.home or not symbol.binders:
        return False
    bound_otherwise = symbol in selection.rebound or symbol.late_binders or symbol.name in symbol.unit.children
    is_given = symbol.name in libraries.BUILTINS or symbol.name in libraries.MODULE_HOOKS
    return statement_of(symbol.binders[0]).number > statement.number and not (bound_otherwise or is_given)


def _check_import(selection: Selection, binding: Binding) -> None:
    statement, found, symbol = binding.statement, binding.found, binding.symbol
    target = selection.resolver.target(binding)
    if binding in selection.resolver.doubtful and (len(symbol.binders) > 1 or symbol.name in libraries.BUILTINS):
        raise statement.refusal(
            f"whether this binds {symbol.name} depends on an `__all__` that is computed",
            "Import the names that are used in place of `*`.",
        )
    if found.flags & (OPTIONAL | GUARDED):
        return
    if isinstance(target, Missing) and (found.flags & NESTED or statement.unit not in selection.importing.strict):
        raise statement.refusal(
            f"{target.what} is imported, but is not stored",
            f"Store it with `jod put`. If it is installed apart, use `--external {target.what.lstrip('.')}`.",
            found.start,
        )
    undefined = (
        isinstance(target, Symbol) and not _exists(selection, target) and not selection.resolver.module_of(target)
    )
    if isinstance(target, Symbol) and undefined and "__getattr__" not in target.unit.sites:
        cause = f"{target.name} is imported, but {target.unit.name} does not define it"
        raise statement.refusal(cause, _how_to_define(selection, target), found.start)


def _how_to_define(selection: Selection, symbol: Symbol) -> str:
    loader = selection.loader
    if loader.child(symbol.unit, symbol.name):
        return f"Import the submodule: `import {symbol.full_name}`."
    elsewhere = [word.full_name for each in loader.path.dictionaries for word in each.words_ending(symbol.name)]
    hint = f"There is {', '.join(elsewhere[:3])}. " if elsewhere else did_you_mean(symbol.name, symbol.unit.sites)
    return f"{hint}Define or import it. If code makes it at run time, put `# jod: defines {symbol.name}` on that code."


def _check_submodule_clash(symbol: Symbol) -> None:
    child = None if symbol.home else symbol.unit.children.get(symbol.name)
    if child and symbol.binders and child.finished > (last := statement_of(symbol.binders[-1])).time:
        cause = f"importing the submodule {child.name} later replaces this {symbol.name}"
        raise last.refusal(cause, "Rename one of the two.")


def _check_alone(selection: Selection, use: Use, what: str) -> None:
    """The lookup would see every name in the script, so they must all be names that it saw before."""
    unit, resolver = use.statement.unit, selection.resolver
    visible = {resolver.origin(resolver.symbol(unit, name)) for name in resolver.names_of(unit)}
    mentioned = names_in_literal_code(use)
    for statement in selection.uses:
        other = statement.unit
        names = [] if other is unit or other.generated else statement.part.binds
        names = [name for name in names if mentioned is None or name in mentioned]
        if stranger := next((name for name in names if resolver.symbol(other, name) not in visible), None):
            raise use.refusal(
                f"{what} would also see other modules' names in the script, such as {other.label}.{stranger}",
                f"It reaches names that cannot be told from the code. {DECLARE}",
            )


def _check_own_names(selection: Selection) -> None:
    """A module that gives its `__name__` to code that looks it up in `sys.modules` will not be found there."""
    lookups = selection.dynamics.imports.open_lookups
    for statement, uses in selection.uses.items() if lookups else ():
        effects = selection.rehearsal.effects.get(statement)
        if not effects or statement.declares_names or lookups.isdisjoint(effects.ran - {statement}):
            continue
        for use in uses:
            if use.symbol.name == "__name__" and use.symbol.constant and not use.ref.flags & LATE:
                raise use.refusal(
                    f"this gives the name of {statement.unit.name} to code that looks for it in `sys.modules`",
                    f"If that does not matter, put `# jod: uses` on the statement. {statement.unit.external_advice}",
                )


def _check_keys_by_module(selection: Selection) -> None:
    """Two definitions of one name must not be filed under `__module__`, which in a script is the same for both."""
    filed: dict[tuple[str, object], Statement] = {}
    for statement in selection.uses:
        effects = selection.rehearsal.effects.get(statement)
        if not effects or statement.part.kind not in ("function", "class") or statement.declares_names:
            continue
        if not any(".__module__" in each.code for each in effects.changed_in):
            continue
        for name, thing in product(statement.part.binds, effects.changed):
            if (first := filed.setdefault((name, thing), statement)).unit is not statement.unit:
                raise statement.refusal(
                    f"this and {first.unit.label}.{name} may be filed by `__module__` and name,"
                    " which in a script are the same for both",
                    "Rename one with `jod rename`. If they are not, put `# jod: uses` on this statement.",
                )
