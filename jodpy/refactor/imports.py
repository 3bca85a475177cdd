"""How one module names another, and which imports can go."""

from collections.abc import Iterable, Iterator, Sequence

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Outside, Symbol, Unit, Use
from jodpy.program.load_time import runs_getattr
from jodpy.program.program import is_star
from jodpy.program.traversal import closure
from jodpy.refactor.draft import Draft, Refused
from jodpy.refactor.order import effect_lost_without
from jodpy.source.model import ALIASED, CAUGHT, LATE, LOCAL, OPTIONAL, WEAK, Import


def is_importable(unit: Unit) -> bool:
    """Whether an import statement can name this module's file."""
    file = unit.source.file if unit.module else ""
    names_it = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") == unit.name
    return names_it and not unit.is_loose and unit.name.rpartition(".")[2] != "__main__"


def relative_name(package: str, module: str) -> str:
    """How code in `package` names `module` with leading dots; empty if they share no top package."""
    here, there = package.split("."), module.split(".")
    shared = max(length for length in range(len(here) + 1) if here[:length] == there[:length])
    return "." * (len(here) - shared + 1) + ".".join(there[shared:]) if shared else ""


def imports_in(units: Iterable[Unit]) -> list[Import]:
    return [imported for unit in units for statement in unit.statements for imported in statement.imports]


def folder_searched(code: Codebase, importer: Unit, module: str, name: str = "") -> str | None:
    """Where an import finds a stored module: `jobs.` if `import tools` gives `jobs.tools`. None for a library."""
    units = code.loader.find(importer, module, name)
    return units[0].name.removesuffix(module.partition(".")[0]) if units else None


def is_imported_under_two_names(code: Codebase, module: Unit) -> bool:
    """As `tools` and as `jobs.tools`. Python then runs it twice."""
    statements = code.mentions(module.name.rpartition(".")[2])
    imports = ((user, imported) for user in statements for imported, units in user.loads.items() if module in units)
    return len({folder_searched(code, user.unit, *one[:2]) for user, one in imports if not user.is_relative(one)}) > 1


def with_star_sources(code: Codebase, units: Iterable[Unit]) -> list[Unit]:
    """These modules, and the stored ones whose names they get by star imports."""

    def sources(unit: Unit) -> list[Unit]:
        return [source for star in unit.stars if isinstance(source := code.resolver.imported_module(*star), Unit)]

    return closure(units, sources)


def address(code: Codebase, importer: Unit, target: Unit, like: Binding | None = None) -> str:
    """How `importer` spells `target`: relative if the import `like` is, or else if its others are."""
    if not is_importable(target):
        cause = f"{code.host(importer).label} would have to import {target.source.file}, which it cannot"
        raise Refused(cause, "Move the word to an ordinary module first, with `jod move`.")
    imports = [(statement, imported) for statement in importer.statements for imported in statement.part.imports]
    models = [(like.statement, like.found)] if like else imports
    relative = relative_name(importer.source.package, target.name)
    if relative and any(statement.is_relative(imported) for statement, imported in models):
        return relative
    # A script finds its neighbours by their short names, unless it shows that it runs from higher up.
    pieces = target.name.split(".")
    endings = [".".join(pieces[start:]) for start in range(len(pieces))]
    if not any(imported.module.partition(".")[0] == pieces[0] for _, imported in imports):
        endings.reverse()
    return next((name for name in endings if (code.loader.find(importer, name) or [])[-1:] == [target]), target.name)


def reason_to_load(draft: Draft, binding: Binding, source: Unit) -> str:
    """Why an import must go on loading `source` although nothing is taken from it, if it must."""
    if binding.found.flags & (OPTIONAL | CAUGHT):
        return "to see whether it loads"
    effect = None if binding.found.flags & WEAK else effect_lost_without(draft, binding, source)
    if binding.found.flags & LATE:  # a caller may have set hooks by then, and may catch what the module raises
        staying = (statement for statement in source.statements if statement not in draft.cuts)
        effect = effect or next(filter(draft.acts, staying), None)
    return f"for what {effect.place()} does" if effect else ""


def drop_unused_imports(draft: Draft, requalified: Sequence[Use]) -> None:
    """Drop the imports that only these occurrences, and the statements that were cut, had a use for."""
    gone = [*requalified, *(use for use in draft.code.uses_in(draft.cuts) if not use.ref.flags & LOCAL)]
    gone_refs = {id(use.ref) for use in gone}
    for symbol in dict.fromkeys(use.head for use in gone):
        bindings = [bound for bound in symbol.bindings if not is_star(bound) and bound.statement not in draft.cuts]
        if bindings and bindings == symbol.binders and not _is_still_read(draft, symbol, gone_refs):
            for binding in (binding for binding in bindings if not _must_run(draft, binding)):
                draft.drop_import(binding.statement.unit, binding.found)


def _is_still_read(draft: Draft, symbol: Symbol, gone_refs: set[int]) -> bool:
    """Of an imported name: in its function, or else in its module, that module's doctests or other modules."""
    code, unit = draft.code, symbol.unit
    units = (unit, *(doctest for doctest in code.embedded(unit) if doctest not in draft.cut_doctests))
    mentions = (statement for reader in units for statement in code.mentioning(reader, symbol.name))
    readers = (statement for statement in (symbol.home[:1] if symbol.home else mentions) if statement not in draft.cuts)
    refs = (ref for statement in readers for ref in statement.detail.refs if id(ref) not in gone_refs)
    return any(ref.chain[0] == symbol.name for ref in refs) or is_reexported(code, symbol)


def _must_run(draft: Draft, binding: Binding) -> bool:
    """Whether an import matters apart from its name: for its effects, or for a submodule that it alone loads."""
    if runs_getattr(draft.code, binding.statement, binding.found):
        return True
    if loads := binding.statement.loads.get(binding.found):
        return bool(reason_to_load(draft, binding, loads[-1]))
    staying = [statement for statement in binding.statement.unit.statements if statement not in draft.cuts]
    others = {other.module for statement in staying for other in statement.part.imports if other != binding.found}
    uses = [*draft.code.uses_in(staying), *borrowed_uses(draft.code, [binding.found])]
    return not others.issuperset(submodules_loaded_by(draft.code, [binding.found], uses))


def borrowed_uses(code: Codebase, imports: Sequence[Import]) -> Iterator[Use]:
    """The uses of the standard submodules that these load, in modules that leave it to others to import them."""
    for package, name in dict.fromkeys(tuple(found.module.split(".")[:2]) for found in imports if "." in found.module):
        if stdlib.is_submodule(package, name):
            for statement in code.mentions(name):
                own = (f"{found.module}.{found.name}." for found in imports_in([statement.unit]))
                if not any(dotted.startswith(f"{package}.{name}.") for dotted in own):
                    yield from (use for use in code.uses(statement) if use.rest[:1] == [name])


def submodules_loaded_by(code: Codebase, imports: Sequence[Import], uses: Iterable[Use]) -> Iterator[str]:
    """The libraries' submodules that `uses` reach through the package, and that one of `imports` may have loaded.

    `urllib.parse` works after a bare `import urllib` only because an import such as that of `urllib.request` loads it.
    """
    loaded = [f"{imported.module}.{imported.name}".rstrip(".") for imported in imports]
    for use in (use for use in uses if use.rest):
        origin = code.resolver.origin(use.symbol)
        if isinstance(origin, Outside) and not origin.name:
            submodule = f"{origin.dotted}.{use.rest[0]}"
            is_named = any(f"{imported.module}.".startswith(f"{submodule}.") for imported in imports)
            is_beside = any(name.startswith(f"{origin.dotted}.") for name in loaded)
            if is_named or (is_beside and stdlib.is_submodule(origin.dotted, use.rest[0])):
                yield submodule


def is_reexported(code: Codebase, symbol: Symbol) -> bool:
    """Whether other code may take an imported name from the module that imports it."""
    unit, name = symbol.unit, symbol.name
    if symbol.home or unit in code.snippets or unit.generated:
        return False
    is_marked = any(bound.found.flags & ALIASED and bound.name == name for bound in symbol.bindings)  # `x as x`
    if is_marked or unit.is_package or name in (code.resolver.listed_exports(unit) or ()):
        return True
    mentions = code.mentions(name)
    for statement in (statement for statement in mentions if statement.unit is not unit):
        named = [binding.symbol for binding in code.bindings(statement)]
        named += [link for use in code.uses(statement) for link in (use.symbol, *use.via)]
        if any(symbol in code.chain(link) for link in named):
            return True
    return any(lookup.may_reach(unit, name) for lookup in code.reflections_in(mentions) if not lookup.names.is_any)
