"""Reads `__all__` without running anything."""

import ast

from jodpy.source.guards import dotted_name


def read_exports(body: list[ast.stmt]) -> tuple[list[str] | None, set[int]]:
    """The names in `__all__`, and the positions of the statements that were understood."""
    names: list[str] | None = None
    understood = set()
    for position, node in enumerate(body):
        before = names or []
        match node:
            case ast.Assign(targets=[ast.Name(id="__all__")], value=value):
                found = _names(value, before)
            case ast.AnnAssign(target=ast.Name(id="__all__"), value=ast.expr() as value):
                found = _names(value, before)
            case ast.AugAssign(target=ast.Name(id="__all__"), op=ast.Add(), value=value):
                found = _joined(before, _names(value, before))
            case ast.Expr(ast.Call(func=method, args=[value])) if dotted_name(method) == "__all__.extend":
                found = _joined(before, _names(value, before))
            case ast.Expr(ast.Call(func=method, args=[value])) if dotted_name(method) == "__all__.append":
                found = _joined(before, _names(ast.List([value], ast.Load()), before))
            case _:
                continue
        if found is not None:
            names = found
            understood.add(position)
    return names, understood


def _joined(left: list[str] | None, right: list[str] | None) -> list[str] | None:
    return None if left is None or right is None else left + right


def _names(node: ast.expr, before: list[str]) -> list[str] | None:
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            names: list[str] | None = []
            for item in items:
                text = item.value if isinstance(item, ast.Constant) else None
                starred = _names(item.value, before) if isinstance(item, ast.Starred) else None
                names = _joined(names, [text] if isinstance(text, str) else starred)
            return names
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _joined(_names(left, before), _names(right, before))
        case ast.Call(func=ast.Name(id="list" | "tuple" | "sorted"), args=[inner]):
            return _names(inner, before)
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="split"), args=[]):
            return text.split()
        case ast.Name(id="__all__"):
            return before
        case ast.Attribute(value=ast.Name(id=owner), attr="__all__"):
            return [f"@{owner}"]
    return None
