"""Finds the reflection that may reach a global by its name, which no analysis of references can follow."""

import ast
from collections.abc import Collection, Iterator

from jodpy.analyze.tests import is_test_code
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Outside, Statement, Symbol, Unit, Use
from jodpy.program.literals import Span, readable_text, strings_naming
from jodpy.program.load_time import early_readers, rebindings
from jodpy.program.reflection import Kind, Reflection
from jodpy.refactor import texts
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft
from jodpy.refactor.imports import with_star_sources
from jodpy.source.model import STORE

_OWN_GLOBALS = (Kind.GLOBALS, Kind.EVAL)
_FILTER_WARNINGS = ("filterwarnings", "simplefilter")
_SEARCH_CALLER = ("doctest.", "pydoc.", "unittest.TestLoader", "unittest.defaultTestLoader", "unittest.loader")


def check_lost_names(aliases: Aliases) -> None:
    """Look for what may still ask for a word by one of the names that it loses."""
    draft, code, old, new, lost = aliases.draft, aliases.code, aliases.old, aliases.relocation, aliases.lost
    if not new.in_place and aliases.stays_bound and not aliases.is_renamed(old):
        lost.pop(0)  # the old module keeps the name, though its users will import it from the new one
        staying = aliases.staying_uses
        if aliases.bindings or any(use.reads and use not in staying for use in aliases.all_uses):
            check_writers(draft, old)
    if not lost:
        return
    # A test that loops over a module's names still passes after a rename, unless another word keeps the old name.
    namesakes = {code.resolver.own_symbol(unit, old.name) for unit in code.units(old.name) if old.name in unit.sites}
    tests_will_tell = aliases.is_rename and namesakes <= set(lost)
    is_used = any(use.reads and use.statement not in code.makers(old) for use in aliases.all_uses)
    wildcards = [lookup for lookup in code.module_reflections if lookup.modules.is_any]
    for symbol in lost:
        is_offered = symbol is not old or new.in_place or aliases.stays_bound
        for lookup in code.reflections_into(symbol.unit):
            # Code that loads a whole module by name wants its entry points, not its imports or its helpers.
            loads_module = lookup.names.is_any and (lookup.kind is Kind.DOTTED_NAME or not lookup.modules.is_exact)
            if loads_module and (symbol is not old or (is_used and lookup.modules.is_exact)):
                wildcards.append(lookup)
            else:
                _check_lookup(draft, lookup, symbol, new.name if is_offered else "", tests_will_tell)
    _check_unresolved(draft, lost, [lookup for lookup in wildcards if lookup.names.matches(old.name)])
    texts.check_word(draft, lost)


def _check_lookup(draft: Draft, lookup: Reflection, symbol: Symbol, new_name: str, tests_will_tell: bool) -> None:
    """A string that surely names the word is also changed, which `--force` lets through."""
    unit, name, names = lookup.statement.unit, symbol.name, lookup.names
    if name in names.globs and lookup.kind is Kind.DOTTED_NAME:
        draft.risk(lookup, f"a string names {symbol.full_name}")
        for mark in ".:":
            old, new = (mark.join(full.rsplit(".", 1)) for full in (symbol.full_name, draft.renamed(symbol.full_name)))
            draft.replace_name(unit, lookup.span, old, new)
    elif name in names.globs:
        draft.risk(lookup, f"{symbol.full_name} is looked up by a string")
        if lookup.key and new_name and len(names.globs) == 1:
            draft.replace_name(unit, lookup.key, name, new_name)
    elif tests_will_tell and names.is_any and is_test_code(unit) and not any(readable_text(draft.code, unit, name)):
        draft.note(f"the tests in {unit.label} go over all the names in {symbol.unit.label}, so run them")
    elif lookup.kind is Kind.CALLER_NAMES and not lookup.use and names.is_any and not _may_be_queried(draft, symbol):
        draft.note(f"{lookup.place} computes a query; if its input says @{name}, change that too")
    elif names.matches(name) or (new_name and names.matches(new_name)):
        draft.risk(lookup, f"names in {symbol.unit.label} are looked up from here")


def _may_be_queried(draft: Draft, symbol: Symbol) -> bool:
    """Whether it is a noun, or a string has it as a variable of pandas."""
    clues = (clue for statement in draft.code.mentions(symbol.name) for clue in statement.detail.clues)
    is_noun = any(maker.part.kind == "statement" for maker in draft.code.definitions(symbol))
    return is_noun or any(clue.kind == "variable" and clue.text == symbol.name for clue in clues)


def _check_unresolved(draft: Draft, lost: list[Symbol], wildcards: list[Reflection]) -> None:
    """The word may be any name that jodpy cannot resolve. `wildcards` are the lookups that may reach any module."""
    code, word, name = draft.code, lost[0], lost[0].name
    for lookup in wildcards:
        if not lookup.names.is_any or (lookup.statement.unit is word.unit and lookup.what.startswith(_SEARCH_CALLER)):
            draft.risk(lookup, f"this may be {word.full_name}, since it can reach any module")
    loaders = [lookup for lookup in wildcards if lookup.names.is_any and lookup.kind in (Kind.IMPORT, Kind.DOTTED_NAME)]
    by_unit = {lookup.statement.unit: lookup for lookup in wildcards if lookup.names.is_any}
    writer = next((lookup for lookup in wildcards if lookup.may_write), None)
    for statement in code.mentions(name):
        for use in code.uses(statement):
            is_set = use.via and use.ref.flags & STORE and use.ref.chain[-1] == name  # as in `module.name = 1`
            if name in use.rest and not set(lost).isdisjoint(code.possible_members(use)):
                draft.risk(use, f"{use.symbol.name} is not always the same module")
            elif use.symbol.name == name and use.links == 1 and not (use.symbol.is_defined or name in stdlib.BUILTINS):
                draft.risk(use, f"no statement defines this {name}, so it may be {word.full_name}")  # as after `%run`
            elif word.unit.stars and is_set and use.symbol not in lost:
                draft.risk(use, f"a star import may make this the value of {word.full_name}")
        passes_own_module = statement in code.mentioning(word.unit, "__name__")
        near = by_unit.get(statement.unit) or (writer if passes_own_module else None)
        if (finder := near or next(iter(loaders), None)) and statement not in code.makers(word):
            named = strings_naming(statement, name)
            strings = (span for span, text in named if text == name or (near and text.endswith(f".{name}")))
            for start, end in (*strings, *(_unknown_attributes(code, statement, name) if near else ())):
                if not draft.is_edited(statement.unit, start, end) and "__all__" not in statement.part.binds:
                    reason = f"this may be {word.full_name}, since {finder.place} can reach any module"
                    draft.risk((statement.unit, start), reason)
    if loaders:
        draft.note(f"{loaders[0].place} loads modules by computed names, which do not follow")


def _unknown_attributes(code: Codebase, statement: Statement, name: str) -> Iterator[Span]:
    """Where `name` is a keyword, or an attribute of something that is neither stored nor a library."""
    known = {use.span[1] for use in code.uses(statement)}
    for use in code.uses(statement):
        if code.resolver.outside_name(use).partition(".")[0] not in ("", "__main__"):
            known.update(use.ref.spans[1::2])
    for node in statement.syntax.parents:
        is_named = name == getattr(node, "arg" if isinstance(node, ast.keyword) else "attr", "")
        if is_named and (span := statement.syntax.span(node))[1] not in known:
            yield span


# ---- globals that change ----


def check_writers(draft: Draft, symbol: Symbol) -> None:
    """What sets a global from outside, as a test's patch does, would miss the code that takes it from elsewhere."""
    for unit in [symbol.unit] if symbol.is_defined else with_star_sources(draft.code, [symbol.unit]):
        for lookup in draft.code.reflections_into(unit):
            is_aimed = symbol.is_defined or lookup.names.is_exact or lookup.kind in _OWN_GLOBALS
            if lookup.kind is Kind.DOTTED_NAME and symbol.name in lookup.names.globs:
                draft.risk(lookup, f"a string names {symbol.full_name}")
            elif is_aimed and lookup.may_write and lookup.names.matches(symbol.name):
                draft.risk(lookup, f"this may set {symbol.full_name}, which other modules would not see")


def check_imported_value(draft: Draft, use: Use) -> None:
    """`from module import name` keeps the value of that moment, so it matters when the import runs."""
    code, symbol = draft.code, use.symbol
    if isinstance(origin := code.resolver.origin(symbol), Outside) and origin.name:
        for statement in (statement for statement in code.mentions(origin.name) if statement.part.active):
            if draft.effects.of(statement).patches & {origin.dotted, origin.module}:
                draft.risk(statement, f"this replaces {origin.dotted}, which would be imported on the other side of it")
    if use.links > 1 or symbol.home:
        return
    for source in set(code.sources(symbol)) - {symbol}:
        lookups = (lookup for lookup in code.reflections_into(source.unit) if lookup.kind is Kind.GLOBALS)
        if rebindings(code, source) or any(own.may_write and own.names.matches(source.name) for own in lookups):
            draft.risk(use, f"{symbol.name} changes, and this is its value when imported")


def check_early_reads(draft: Draft, symbol: Symbol, uses: list[Use], moving: Collection[Statement] = ()) -> None:
    """An import gives only a global's last value. The statements that are `moving` with it still see the others."""
    for statement in (reader for reader in early_readers(draft.code, symbol, uses) if reader not in moving):
        draft.risk(statement, f"this reads {symbol.name} before it has its last value")


# ---- code that sees its module ----


def check_moved_code(draft: Draft, home: Unit, moving: Collection[Symbol]) -> None:
    """Reflection by which the moved code sees its module, or other code sees which module has it."""
    moved, sources = {word.name for word in moving}, list(dict.fromkeys(word.unit for word in moving))
    _check_own_lookups(draft, home, moved)
    _check_lookups_into(draft, home, sources, moved)
    _check_warnings(draft, home)
    check_listings(draft, *(unit.name for unit in (home, *sources)))


def _check_own_lookups(draft: Draft, home: Unit, moved: set[str]) -> None:
    for lookup in draft.code.reflections_in(draft.cut_statements):
        if lookup.kind in (*_OWN_GLOBALS, Kind.CALLER_NAMES) and lookup.units:
            staying = {*lookup.statement.unit.sites, *home.sites, *stdlib.MODULE_HOOKS} - moved
            if (needed := staying.intersection(lookup.names.globs)) or not lookup.names.is_exact or lookup.may_write:
                draft.risk(lookup, f"a string here may need {', '.join(sorted(needed)) or 'globals that stay behind'}")
    for lookup in (lookup for statement in draft.cut_statements for lookup in _seeing_module_of(draft.code, statement)):
        draft.risk(lookup, "this may read the module of the code that moves")


def _check_lookups_into(draft: Draft, home: Unit, sources: list[Unit], moved: set[str]) -> None:
    code = draft.code
    for lookup in (lookup for unit in (home, *sources) for lookup in code.reflections_into(unit)):
        lists_names = lookup.kind in (*_OWN_GLOBALS, Kind.MODULE_OBJECT) and not is_test_code(lookup.statement.unit)
        if lists_names and any(lookup.may_reach(home, name) for name in moved):
            draft.risk(lookup, f"this would now find the moved code among the names of {home.name}")
        elif lookup.what == "importlib.reload" and home not in lookup.units:
            draft.risk(lookup, f"reloading {lookup.units[0].name} would no longer reload the word")
    for unit in sources:
        listing = {lookup.statement for lookup in code.reflections_into(unit) if lookup.names.is_any}
        for statement in code.mentions("__module__"):
            if statement in listing or any(text == unit.name for _, text in statement.syntax.strings()):
                draft.risk(statement, f"this may pick words by their module, {unit.name}")


def _check_warnings(draft: Draft, home: Unit) -> None:
    """Python shows some warnings only for the main module, and a filter may pick them by module."""
    code = draft.code
    for use in code.uses_in(draft.cut_statements):
        if code.resolver.outside_name(use) == "warnings.warn":
            modules, lookups = {home, use.statement.unit}, code.reflections_in(code.mentions(*_FILTER_WARNINGS))
            filtered = (lookup.units or modules for lookup in lookups if lookup.kind is Kind.MODULE_NAME)
            if any(unit.has_main for unit in modules) or any(map(modules.intersection, filtered)):
                draft.risk(use, "whether this warning shows may depend on its module")


def _sees_own_module(lookup: Reflection) -> bool:
    if lookup.kind is not Kind.FRAME:
        inspects = lookup.what.startswith("inspect.") and lookup.kind in (Kind.LOCATION, Kind.MODULE_TABLE)
        return inspects or may_import_relatively(lookup)
    match lookup.use and lookup.use.arguments():
        case [ast.Constant(value=int(depth))]:
            return depth == 0  # `sys._getframe(1)` is about a caller
    return lookup.use is not None or lookup.what == "__globals__"


def _seeing_module_of(code: Codebase, statement: Statement) -> Iterator[Reflection]:
    """Through `inspect` or frames: in the statement itself, or in what it calls."""
    yield from filter(_sees_own_module, code.reflections(statement))
    for callee in code.reached(called := code.named_in(statement)):
        for lookup in code.reflections_in(maker for maker in code.makers(callee) if maker is not statement):
            if lookup.what == "f_globals" or (lookup.kind is Kind.FRAME and lookup.use and callee in called):
                yield lookup


def may_import_relatively(lookup: Reflection) -> bool:
    """As in `__import__(name, globals(), level=1)`, which starts from its caller's package."""
    arguments = lookup.use.arguments() if lookup.use and lookup.what == "builtins.__import__" else []
    return lookup.modules.is_any and len(arguments) > 2


def check_listings(draft: Draft, *modules: str) -> None:
    """Code that lists a package's modules, as for plug-ins, sees which of them there are and what each holds."""
    code, listers = draft.code, draft.computed_imports
    for package in filter(None, (code.path.first.module(name.rpartition(".")[0]) for name in modules if listers)):
        for lookup in code.reflections_into(code.unit(package)):
            near = [lister.what for lister in listers if lister.statement.unit is lookup.statement.unit]
            is_handed_on = lookup.names.is_any and any(what.startswith("pkgutil.") for what in near)
            is_listed = is_handed_on or (near and lookup.what in ("__path__", "__file__"))
            if is_listed and not is_test_code(lookup.statement.unit):
                draft.risk(lookup, f"this may list the modules of {package.name}")
