"""Finds what cannot work: names that nothing defines, groups that hold what is gone, and imports that fail."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.analyze import cycles
from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import at_load_time
from jodpy.analyze.graphs import components
from jodpy.analyze.reflection import lookups_into
from jodpy.effects import libraries
from jodpy.errors import JodError, did_you_mean
from jodpy.link.plan import find_wanted
from jodpy.program.graph import Missing, Namespace, Statement, Symbol, Unit, Use, statement_of
from jodpy.source.model import GUARDED, LAZY, OPTIONAL, READ, STORE, SUPPLIED, WEAK
from jodpy.source.notebook import MAGIC
from jodpy.store.path import DictionaryPath, Found

_PROVIDED = libraries.BUILTINS | libraries.MODULE_HOOKS | {"__class__", "__debug__", "reveal_type"}
_IN_NOTEBOOKS = {MAGIC, "display", "get_ipython", "In", "Out", "_", "__"}
_MAGIC_THAT_BINDS = re.compile(rf"{MAGIC}\(.%(?!(?:matplotlib|load_ext|autoreload|pip|conda|config|cd|timeit)\b)")
_MAKES_MODULES = re.compile(r"\bmeta_path\b|__path__ *[+.=]|\bmodules(\[.*\] *=|\.(setdefault|update)\()")


class Finding(NamedTuple):
    kind: str
    is_fault: bool  # otherwise it is advice
    names: list[str]  # of the words, modules or groups that it is about
    place: str
    message: str


def unresolved(code: Codebase, statements: Sequence[Statement]) -> Iterator[Finding]:
    uses = [use for statement in statements for use in code.uses(statement)]
    told = {_assigned(code, use) for use in uses if use.ref.flags & STORE}  # such as `settings.DEBUG = True`
    told |= {use.symbol for use in uses if use.ref.flags & GUARDED}  # the code knows that these may be missing
    for use in uses:
        name, unit = use.symbol.name, use.symbol.unit
        if use.symbol not in told and _is_undefined(use):
            told.add(use.symbol)
            what = f"{name} is not defined" if use.links == 1 else f"{unit.label} has no {name}"
            is_sure = not use.ref.flags & (LAZY | WEAK) and not _may_make(code, unit, name)
            yield _unresolved(code, use.statement, use.span[0], use.symbol, what, is_sure)
        elif _comes_early(use):
            is_sure = not (unit.module and unit.module.source.is_notebook) and not _may_make(code, unit, name)
            message = f"{name} is used before it is defined"
            yield Finding("unresolved", is_sure, [name], use.statement.place(use.span[0]), message)
    for statement in statements:
        yield from {each.message: each for each in _bad_imports(code, statement)}.values()
        yield from _bad_exports(code, statement)


def _assigned(code: Codebase, use: Use) -> Symbol | None:
    """The global that a store binds, if it does."""
    if isinstance(use.symbol, Namespace) and len(use.rest) == 1:
        return code.resolver.symbol(use.symbol.unit, use.rest[0])
    return None if use.rest else use.symbol


def _comes_early(use: Use) -> bool:
    """Whether a module reads one of its globals as it loads, above all that binds it."""
    symbol, statement = use.symbol, use.statement
    if not at_load_time(use) or not use.ref.flags & READ or use.ref.flags & (GUARDED | OPTIONAL | SUPPLIED):
        return False
    is_own = use.links == 1 and symbol.unit is statement.unit and symbol.name not in _PROVIDED
    is_below = bool(symbol.binders) and statement_of(symbol.binders[0]).number > statement.number
    in_class = bool(use.ref.scope) and symbol.name in statement.detail.scopes[use.ref.scope].names
    return is_own and is_below and not symbol.late_binders and not in_class


def _is_undefined(use: Use) -> bool:
    symbol, module = use.symbol, use.symbol.unit.module
    if symbol.is_defined or use.ref.flags & (GUARDED | OPTIONAL) or not (use.ref.flags & READ or use.rest):
        return False
    if use.ref.flags & (LAZY | WEAK) and _is_for_checkers(symbol):
        return False
    in_session = bool(module and module.source.is_notebook and symbol.name in _IN_NOTEBOOKS)
    return not in_session and symbol.name not in (_PROVIDED if use.links == 1 else libraries.MODULE_HOOKS)


def _is_absent(symbol: Symbol) -> bool:
    """Whether an import of this name would fail."""
    return not (symbol.is_defined or "__getattr__" in symbol.unit.sites or symbol.name in libraries.MODULE_PATHS)


def _is_for_checkers(symbol: Symbol) -> bool:
    """Whether a name is defined under `if TYPE_CHECKING`, which binds nothing."""
    defines = re.compile(rf"^\s+((class|def|type) {symbol.name}\b|{symbol.name} *[:=])", re.MULTILINE)
    blocks = (each.code for each in symbol.unit.statements if each.part.kind == "statement")
    return any("TYPE_CHECKING" in each and defines.search(each) for each in blocks)


def _may_make(code: Codebase, unit: Unit, name: str) -> bool:
    """Whether a module may get this global in a way that cannot be read."""
    if "global_enum" in unit.text or _MAGIC_THAT_BINDS.search(unit.text):
        return True
    made_builtin = re.compile(rf"builtins_*(\.{name} *=|,|\.__dict__)" + r"|\.install\(" * (name == "_"))
    if any(made_builtin.search(each.text) for each in code.modules("builtins", "gettext")):
        return True
    return any(each.may_write and each.may_mean(name) for each in lookups_into(code, unit))


def _may_make_modules(code: Codebase, name: str) -> bool:
    """Whether a package may have this module without a Python file: it is compiled, or made at run time."""
    top = name.partition(".")[0]
    own = (each for each in code.modules("meta_path", "__path__", "modules") if top in each.name.split("."))
    return name.rpartition(".")[2].startswith("_") or any(_MAKES_MODULES.search(each.text) for each in own)


def _unresolved(code: Codebase, statement: Statement, offset: int, symbol: Symbol, what: str, is_sure: bool) -> Finding:
    hint = did_you_mean(symbol.name, code.resolver.names_of(symbol.unit)).strip()
    return Finding("unresolved", is_sure, [symbol.name], statement.place(offset), f"{what}. {hint}" if hint else what)


def _bad_imports(code: Codebase, statement: Statement) -> Iterator[Finding]:
    for binding in code.bindings(statement):
        found, target = binding.found, code.resolver.target(binding)
        if found.flags & (OPTIONAL | GUARDED):
            continue
        if isinstance(target, Missing):
            message = f"there is no stored module {target.what}"
            is_sure = not found.flags & WEAK and not _may_make_modules(code, target.what)
            yield Finding("unresolved", is_sure, [target.what], statement.place(found.start), message)
        elif (
            isinstance(target, Symbol) and _is_absent(target) and not (found.flags & WEAK and _is_for_checkers(target))
        ):
            is_sure = not found.flags & WEAK and not _may_make(code, target.unit, target.name)
            what = f"{target.unit.label} has no {target.name}"
            yield _unresolved(code, statement, found.start, target, what, is_sure)


def _bad_exports(code: Codebase, statement: Statement) -> Iterator[Finding]:
    unit = statement.unit
    if "__all__" in statement.part.binds and unit.module and "__getattr__" not in unit.sites:
        for name in unit.module.outline.exports or ():
            member = code.resolver.member(unit, name) if name.isidentifier() and name in statement.code else None
            if isinstance(member, Symbol) and not member.is_defined:
                what = f"`__all__` lists {name}, which is not defined"
                yield _unresolved(code, statement, statement.part.code, member, what, not _may_make(code, unit, name))


def broken_group(path: DictionaryPath, found: Found) -> Iterator[Finding]:
    group = found.dictionary.group(found.name)
    assert group
    wanted = dict.fromkeys([*group.words, *group.interface, *filter(None, [group.main])])
    for name in (each for each in wanted if not _is_stored(path, each)):
        message = f"{name.rpartition(':')[2]} is not stored" + (", and is its entry point" * (name == group.main))
        yield Finding("group", True, [group.name], f"group {group.name}", message)


def _is_stored(path: DictionaryPath, name: str) -> bool:
    kind, _, bare = name.rpartition(":")
    if kind in ("text", "module"):
        return any(each.has(kind, bare) for each in path.dictionaries)
    try:
        return bool(path.word(bare)) or find_wanted(path, bare).full_name == bare
    except JodError:
        return False


def import_cycles(code: Codebase, units: Sequence[Unit]) -> Iterator[Finding]:
    """A cycle is a fault if importing one of its modules fails, and otherwise only fragile."""
    asked = set(units)
    failures = cycles.failures(code, units)
    # Most cycles through a package's `__init__.py` are ordinary, so those count only if they fail.
    failing = [each for each in components(units, cycles.loaded_by) if any(one.first in each for one in failures)]
    named = [each for each in cycles.import_cycles(units) if not any(each[0] in cycle for cycle in failing)]
    for cycle in (*failing, *named):
        if asked.intersection(cycle):
            names = sorted(each.name for each in cycle)
            failure = next((each for each in failures if each.first in cycle), None)
            message = f"{', '.join(names)} import each other" + (f"; {failure}" if failure else "")
            yield Finding("cycle", bool(failure), names, failure.statement.place() if failure else "", message)
