"""How one module names another, and which imports can go."""

from collections.abc import Iterator, Sequence

from jodpy.program import stdlib
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.program.program import is_star
from jodpy.refactor.draft import Draft, Refused
from jodpy.refactor.order import effect_lost_without
from jodpy.source.model import ALIASED, CAUGHT, LOCAL, OPTIONAL, WEAK, Import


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
    return f"for what {effect.place()} does" if effect else ""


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


def _loads_needed_submodule(draft: Draft, binding: Binding) -> bool:
    """Whether a library's import may load a submodule that the code which stays reaches through the bare package."""
    code, found, unit = draft.code, binding.found, binding.statement.unit
    package, _, loaded = f"{found.module}.{found.name}".partition(".")
    own = {other.module for statement in unit.statements for other in statement.part.imports if not other.name}
    if package not in own:
        return False
    uses = (use for statement in unit.statements if statement not in draft.cuts for use in code.uses(statement))
    named = (code.resolver.outside_name(use).split(".") for use in uses if use.rest)
    reached = {names[1] for names in named if names[0] == package and ".".join(names[:2]) not in own}
    is_dotted = "." in found.module
    return any(stdlib.is_submodule(package, name) or (is_dotted and loaded.startswith(f"{name}.")) for name in reached)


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
