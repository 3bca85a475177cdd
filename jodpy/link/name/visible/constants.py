"""Python's compiler makes one object of the equal literals in a file, so in a script also of those of two modules."""

import ast
from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode
from jodpy.program.graph import Statement, Symbol, Unit, Use, statement_of
from jodpy.source.guards import is_literal

_WRITES_YAML = frozenset({"yaml.dump", "yaml.dump_all", "yaml.safe_dump", "yaml.safe_dump_all"})


def merged(kept: KeptCode) -> Iterator[Bailout]:
    """`is` can tell, and YAML writes an alias for a tuple that it has met before."""
    tests = (use for code, uses in kept.uses.items() if "is" in code.code.split() for use in uses)
    makers = dict.fromkeys(maker for use in tests if (maker := _maker_of(kept, use)) and _is_tested_by_identity(use))
    seen = [(maker, maker.assigned_value()) for maker in makers]
    if not _WRITES_YAML.isdisjoint(kept.outside):
        nouns = (code for code in kept.uses if code.unit.has_file and code.part.kind == "statement")
        seen += ((noun, node) for noun in nouns for node in noun.syntax.nodes(ast.Tuple) if node.elts)
    literals = [(maker, value) for maker, value in seen if value and _may_be_merged(value)]
    homes = _homes_of_literals(kept) if literals else {}
    for maker, literal in literals:
        if homes.get(ast.dump(literal), set()) - {maker.unit}:
            yield Bailout("this value would be one object with an equal one elsewhere", maker.place(), [maker.unit])


def _homes_of_literals(kept: KeptCode) -> dict[str, set[Unit]]:
    homes: dict[str, set[Unit]] = {}
    for code in kept.uses:
        for literal in filter(_may_be_merged, code.syntax.nodes(ast.expr)):
            homes.setdefault(ast.dump(literal), set()).add(code.unit)
    return homes


def _maker_of(kept: KeptCode, use: Use) -> Statement | None:
    origin = kept.resolver.origin(use.symbol)
    binders = origin.binders if isinstance(origin, Symbol) and origin.unit.has_file else []
    return statement_of(binders[-1]) if binders and binders[-1].part.kind == "statement" else None


def _is_tested_by_identity(use: Use) -> bool:
    tests = use.statement.syntax.path_to(*use.span)[1:2]
    return any(isinstance(sign, ast.Is | ast.IsNot) for test in tests for sign in getattr(test, "ops", ()))


def _may_be_merged(literal: ast.expr) -> bool:
    """`None`, `True` and `...` are one object anyway, and a list or a dict is made anew."""
    if isinstance(literal, ast.Constant):
        return type(literal.value) in (str, bytes, int, float)
    return isinstance(literal, ast.Tuple | ast.UnaryOp) and is_literal(literal)
