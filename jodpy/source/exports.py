"""Reads `__all__` without running anything."""

import ast

from jodpy.source.guards import dotted_name


def read_exports(about_all: list[ast.stmt], body: list[ast.stmt]) -> tuple[list[str] | None, set[ast.stmt]]:
    """The names that may be in `__all__`, and those of the statements about it that were understood."""
    names: list[str] | None = None
    understood = set()
    for node in about_all:
        found = _after(node, names or [], body, nested=False)
        if found is not None and (names is not None or _sets_all(node)):
            names = found
            understood.add(node)
    return names, understood


def _sets_all(node: ast.AST) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return any(dotted_name(target) == "__all__" for target in targets)


def _after(node: ast.stmt, before: list[str], body: list[ast.stmt], nested: bool) -> list[str] | None:
    """The names once `node` has run; None if it does something to them that is not understood."""
    match node:
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) if _sets_all(node):
            return None if nested else _names(value, before)
        case ast.AugAssign(op=ast.Add(), value=value) if _sets_all(node):
            return _joined(before, _names(value, before))
        case ast.Expr(ast.Call(func=method, args=[value])) if dotted_name(method) == "__all__.extend":
            return _joined(before, _names(value, before))
        case ast.Expr(ast.Call(func=method, args=[value])) if dotted_name(method) == "__all__.append":
            return _joined(before, _names(ast.List([value], ast.Load()), before))
        case ast.If() | ast.Try():
            handlers = [inner for handler in getattr(node, "handlers", ()) for inner in handler.body]
            names: list[str] | None = before
            for inner in (*node.body, *handlers, *node.orelse):
                if names is not None and any(dotted_name(node) == "__all__" for node in ast.walk(inner)):
                    names = _after(inner, names, body, nested=True)
            # A name that is defined under the same test exists only where it is listed. Any other may be left unlisted.
            return names if names is not None and set(names[len(before) :]) <= _defined_with(node, body) else None
    return None


def _defined_with(node: ast.stmt, body: list[ast.stmt]) -> set[str]:
    """The names that a statement defines, and that any other `if` with its test does."""
    test = ast.dump(node.test) if isinstance(node, ast.If) else None
    twins = [
        inner for other in body if isinstance(other, ast.If) and ast.dump(other.test) == test for inner in other.body
    ]
    nodes = [inner for outer in (node, *twins) for inner in ast.walk(outer)]
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {getattr(node, "asname", None) or getattr(node, "name", "") for node in nodes}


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
