"""How one module names another, and which imports can go."""

from collections.abc import Iterable, Iterator, Sequence

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Unit, Use
from jodpy.program.load_time import rebindings
from jodpy.program.program import is_star
from jodpy.refactor.draft import Draft, Refused
from jodpy.refactor.order import effect_lost_without
from jodpy.source.model import ALIASED, CAUGHT, LATE, LOCAL, OPTIONAL, WEAK, Import


def is_importable(unit: Unit) -> bool:
    """Whether an import statement can name this module's file."""
    file = unit.module.source.file if unit.module else ""
    names_it = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") == unit.name
    return names_it and not unit.is_loose and unit.name.rpartition(".")[2] != "__main__"


def is_relative(unit: Unit, found: Import) -> bool:
    return bool(found.name) and unit.text[found.start + len("from") : found.end].lstrip(" \t\\\n").startswith(".")


def relative_name(package: str, module: str) -> str:
    """How code in `package` names `module` with leading dots; empty if they share no top package."""
    here, there = package.split("."), module.split(".")
    shared = max(length for length in range(len(here) + 1) if here[:length] == there[:length])
    return "." * (len(here) - shared + 1) + ".".join(there[shared:]) if shared else ""


def address(code: Codebase, importer: Unit, target: Unit, like: Binding | None = None) -> str:
    """How `importer` spells `target`: relative if the import `like` is, or else if its others are."""
    if not is_importable(target):
        assert target.module
        raise Refused(
            f"{code.host(importer).label} would have to import {target.module.source.file}, which it cannot",
            "Move the word to an ordinary module first, with `jod move`.",
        )
    assert importer.module
    imports = [found for statement in importer.statements for found in statement.part.imports]
    models = [(like.statement.unit, like.found)] if like else [(importer, found) for found in imports]
    relative = relative_name(importer.module.source.package, target.name)
    if relative and any(is_relative(*model) for model in models):
        return relative
    # A script finds its neighbours by their short names, unless it shows that it runs from higher up.
    pieces = target.name.split(".")
    endings = [".".join(pieces[start:]) for start in range(len(pieces))]
    if not any(found.module.partition(".")[0] == pieces[0] for found in imports):
        endings.reverse()
    return next((name for name in endings if (code.loader.find(importer, name) or [])[-1:] == [target]), target.name)


def reason_to_load(draft: Draft, binding: Binding, source: Unit) -> str:
    """Why an import must go on loading `source` although nothing is taken from it, if it must."""
    if binding.found.flags & (OPTIONAL | CAUGHT):
        return "to see whether it loads"
    effect = None if binding.found.flags & WEAK else effect_lost_without(draft, binding, source)
    if binding.found.flags & LATE:  # by then, other code may have set a hook that it calls
        effect = effect or next((step for step in source.statements if _calls_a_variable(draft.code, step)), None)
    return f"for what {effect.place()} does" if effect else ""


def _calls_a_variable(code: Codebase, statement: Statement) -> bool:
    calls = (use for use in code.uses(statement) if use.at_load_time and use.is_called and not use.rest)
    return statement.part.kind != "main" and any(
        rebindings(code, source) for use in calls for source in code.sources(use.symbol)
    )


def drop_unused_imports(draft: Draft, requalified: Sequence[Use]) -> None:
    """Drop the imports that only these occurrences, and the statements that were cut, had a use for."""
    code, cuts = draft.code, draft.cuts
    gone = [*requalified, *(use for statement in cuts for use in code.uses(statement) if not use.ref.flags & LOCAL)]
    gone_refs = {id(use.ref) for use in gone}
    for symbol in dict.fromkeys(use.via[0] if use.via else use.symbol for use in gone):
        bindings = [binder for binder in symbol.binders if isinstance(binder, Binding) and not is_star(binder)]
        if not bindings or len(bindings) < len(symbol.binders) or any(bound.statement in cuts for bound in bindings):
            continue
        left = (ref for statement in _readers(draft, symbol) if statement not in cuts for ref in statement.detail.refs)
        if any(ref.chain[0] == symbol.name and id(ref) not in gone_refs for ref in left):
            continue
        if symbol.home or symbol.unit in code.snippets or not is_reexported(code, symbol):
            for binding in bindings:
                loads = binding.statement.loads.get(binding.found, ())
                if not (
                    reason_to_load(draft, binding, loads[-1]) if loads else _loads_needed_submodule(draft, binding)
                ):
                    draft.drop_import(binding.statement.unit, binding.found)


def submodules_loaded_by(code: Codebase, imports: Sequence[Import], uses: Iterable[Use]) -> Iterator[str]:
    """The libraries' submodules that `uses` reach through the package, and that one of `imports` may have loaded.

    `urllib.parse` works after a bare `import urllib` only because an import such as that of `urllib.request` loads it.
    """
    loaded = [f"{found.module}.{found.name}".rstrip(".") for found in imports]
    for use in (use for use in uses if use.rest):
        origin = code.resolver.origin(use.symbol)
        if isinstance(origin, Outside) and not origin.name:
            submodule = f"{origin.dotted}.{use.rest[0]}"
            is_named = any(f"{found.module}.".startswith(f"{submodule}.") for found in imports)
            is_beside = any(name.startswith(f"{origin.dotted}.") for name in loaded)
            if is_named or (is_beside and stdlib.is_submodule(origin.dotted, use.rest[0])):
                yield submodule


def _loads_needed_submodule(draft: Draft, binding: Binding) -> bool:
    """Whether the code that stays may reach a submodule only because of this import."""
    staying = [statement for statement in binding.statement.unit.statements if statement not in draft.cuts]
    own = {found.module for statement in staying for found in statement.part.imports if found != binding.found}
    uses = (use for statement in staying for use in draft.code.uses(statement))
    return any(name not in own for name in submodules_loaded_by(draft.code, [binding.found], uses))


def _readers(draft: Draft, symbol: Symbol) -> Iterator[Statement]:
    """The statements that may read an imported name: its function's, or its module's and their doctests'."""
    code, unit = draft.code, symbol.unit
    if symbol.home:
        yield symbol.home[0]
        return
    gone = {doctest for statement in draft.cuts for doctest in code.doctests_in(statement)}
    for reader in (unit, *(doctest for doctest in code.embedded(unit) if doctest not in gone)):
        yield from code.mentioning(reader, symbol.name)


def is_reexported(code: Codebase, symbol: Symbol) -> bool:
    """Whether other code may take an imported name from the module that imports it."""
    unit, name = symbol.unit, symbol.name
    assert unit.module
    if unit.module.source.is_package or name in (unit.module.outline.exports or ()):
        return True
    if any(
        isinstance(bound, Binding) and bound.found.flags & ALIASED and bound.name == name for bound in symbol.binders
    ):
        return True
    for statement in code.mentions(name):
        if statement.unit is not unit:
            named = [binding.symbol for binding in code.bindings(statement)]
            named += [link for use in code.uses(statement) for link in (use.symbol, *use.via)]
            if any(symbol in code.chain(link) for link in named):
                return True
        if any(not found.names.is_any and found.may_reach(unit, name) for found in code.reflections(statement)):
            return True
    return False
