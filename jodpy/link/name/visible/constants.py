"""Python's compiler makes one object of the equal literals in a file, so in a script also of those of two modules."""

import ast
from collections.abc import Iterator

from jodpy.link.bailouts import Bailout
from jodpy.link.name.visible.kept import KeptCode
from jodpy.program.graph import Statement, Symbol, Use, statement_of
from jodpy.source.guards import is_literal

_WRITES_YAML = frozenset({"yaml.dump", "yaml.dump_all", "yaml.safe_dump", "yaml.safe_dump_all"})


def merged(kept: KeptCode) -> Iterator[Bailout]:
    """`is` can tell, and YAML writes an alias for a tuple that it has met before."""
    tests = (use for code, uses in kept.uses.items() if "is" in code.code.split() for use in uses)
    seen = [maker for use in tests if (maker := _maker_of(kept, use)) and _is_tested_by_identity(use)]
    if not _WRITES_YAML.isdisjoint(kept.outside):
        seen += (code for code in kept.uses if code.unit.has_file and isinstance(code.assigned_value(), ast.Tuple))
    for maker in dict.fromkeys(seen):
        if (literal := maker.assigned_value()) and _may_be_merged(literal) and _is_repeated(kept, maker, literal):
            yield Bailout("this value would be one object with an equal one elsewhere", maker.place(), [maker.unit])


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


def _is_repeated(kept: KeptCode, maker: Statement, literal: ast.expr) -> bool:
    others, wanted = (code for code in kept.uses if code.unit is not maker.unit), ast.dump(literal)
    return any(ast.dump(node) == wanted for code in others for node in code.syntax.nodes(type(literal)))
