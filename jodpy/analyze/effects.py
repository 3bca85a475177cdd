"""What stored code changes, and where a definition may register itself as it is made."""

import ast
import re
from collections.abc import Iterator

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.graphs import closure
from jodpy.effects import libraries
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.source.model import DELETE, LATE, LAZY, STORE, WEAK

_METHOD = re.compile(r"\.(\w+)\(")
_WRAPPERS = ("pytest.mark.", "pytest.param", "click.option", "click.argument", "attr.", "attrs.")


def at_load_time(use: Use) -> bool:
    return not use.ref.flags & (LATE | LAZY | WEAK)


def is_called(use: Use) -> bool:
    return bool(use.ref.after) and use.statement.unit.text[use.ref.after - 1] == ")"


def changes(code: Codebase, use: Use) -> bool:
    """Whether this occurrence rebinds a global from afar, or changes the object that it names."""
    if use.ref.flags & (STORE | DELETE):
        return bool(use.rest or use.links > 1 or use.ref.flags & LATE)
    if is_called(use) and use.rest and "inplace" in use.statement.unit.text[use.span[1] : use.ref.after]:
        return True
    if not use.ref.after or is_called(use):
        return bool(use.ref.after and use.rest and use.rest[-1] in libraries.CHANGERS) or _changes_result(use)
    syntax = code.syntax(use.statement)
    node = syntax.node_of(use)
    for parent in syntax.ancestors(node) if node else ():
        if not isinstance(parent, ast.Attribute | ast.Subscript) or parent.value is not node:
            break
        if not isinstance(parent.ctx, ast.Load) or getattr(parent, "attr", "") in libraries.CHANGERS:
            return True
        node = parent
    return False


def _changes_result(use: Use) -> bool:
    """As in `GROUPS.get(key).append(row)`."""
    method = _METHOD.match(use.statement.unit.text, use.ref.after) if use.ref.after and use.rest else None
    return bool(method and method[1] in libraries.CHANGERS)


def changed_by(code: Codebase, symbols: list[Symbol]) -> list[Symbol]:
    """The globals that calling these may change."""
    changed = (use.symbol for use in code.uses_within(symbols) if use.ref.flags & LATE and changes(code, use))
    return list(dict.fromkeys(source for each in changed for source in code.sources(each)))


def heading(code: Codebase, statement: Statement) -> Iterator[tuple[Use, bool]]:
    """The decorators, bases and metaclass of a statement's definitions, and for each whether it is a decorator."""
    text, refs = statement.unit.text, statement.detail.refs
    for definition in statement.detail.definitions:
        name = refs[definition.ref].spans[0]
        for use in code.uses(statement):
            start = use.ref.spans[0]
            if definition.start <= start < name and text[start - 1] == "@":
                yield use, True
            elif definition.is_class and name < start < definition.end and not use.ref.scope:
                yield use, False


def registries(code: Codebase, statement: Statement) -> list[Symbol | str]:
    """The stored globals, and the libraries' decorators and bases, that may remember what a statement defines."""
    found: list[Symbol | str] = []
    for use, is_decorator in heading(code, statement):
        if dotted := code.resolver.outside_name(use):
            found += [dotted] if _may_register(dotted) else []
        elif is_decorator:
            sources = code.sources(use.symbol)
            found += sources if use.rest else changed_by(code, sources)
            # In `@app.route`, a library made `app`.
            making = (each for maker in code.definitions(use.symbol) for each in code.uses(maker))
            if use.rest and any(
                at_load_time(each) and _may_register(code.resolver.outside_name(each)) for each in making
            ):
                found.append(".".join(use.ref.chain))
        else:
            found += [each for base in ancestry(code, use.symbol) for each in _kept_by_base(code, base)]
    return list(dict.fromkeys(found))


def _may_register(dotted: str) -> bool:
    known = dotted.startswith("click.") or dotted.endswith(".register")
    return bool(dotted) and (known or libraries.may_register(dotted)) and not dotted.startswith(_WRAPPERS)


def ancestry(code: Codebase, symbol: Symbol) -> list[Symbol]:
    """A class, with its stored bases and metaclasses."""
    return closure(
        code.sources(symbol), lambda each: (one for use in bases(code, each) for one in code.sources(use.symbol))
    )


def bases(code: Codebase, symbol: Symbol) -> list[Use]:
    """The names in the brackets of a class's first line."""
    return [use for maker in code.makers(symbol) for use, decorates in heading(code, maker) if not decorates]


def _kept_by_base(code: Codebase, base: Symbol) -> list[Symbol]:
    makers = code.makers(base)
    parents = {code.resolver.outside_name(use) for use in bases(code, base)}
    if any("__init_subclass__" in each.code for each in makers) or {"builtins.type", "abc.ABCMeta"} & parents:
        return [base, *changed_by(code, [base])]
    asked = (use.statement for use in code.uses_of(base)) if code.modules("__subclasses__") else ()
    named = (each for one in asked if one.part.kind != "class" for each in code.named_in(one))
    near = (maker for each in (base, *named) for maker in code.makers(each))
    direct = code.modules(f"{base.name}.__subclasses__")
    return [base] if direct or any("__subclasses__" in each.code for each in near) else []


def changers_of(code: Codebase, symbol: Symbol) -> Iterator[Use]:
    """Where a global is changed by more than the statements that make it."""
    makers = code.makers(symbol)
    return (
        use for use in code.uses_of(symbol) if (use.statement not in makers or use.ref.scope) and changes(code, use)
    )
