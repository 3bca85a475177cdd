"""Reads from the syntax around a module object, or a dict of globals, which of its names the code gets at."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jodpy.program.graph import Statement
from jodpy.program.patterns import ANY, NONE, Pattern
from jodpy.program.syntax import Def

_TAKES_A_NAME = {  # as its second argument; and whether it writes
    "builtins.getattr": False,
    "builtins.hasattr": False,
    "inspect.getattr_static": False,
    "builtins.setattr": True,
    "builtins.delattr": True,
    "unittest.mock.patch.object": True,
    "mock.patch.object": True,
}
_READS_ALL_NAMES = {"builtins.dir", "builtins.dict", "builtins.list", "builtins.sorted", "inspect.getmembers"}
_READS_NO_NAME = {
    *("builtins.print", "builtins.repr", "builtins.isinstance", "builtins.__import__", "importlib.reload"),
    *("inspect.getfile", "inspect.getsourcefile", "inspect.ismodule", "importlib.resources.files"),
}


class Access(NamedTuple):
    names: Pattern
    may_write: bool = False
    key: ast.AST | None = None  # the expression that picks the name, if one does


_UNTOUCHED, _READS_ALL, _ESCAPES = Access(NONE), Access(ANY), Access(ANY, may_write=True)


class AccessReader:
    """Each method takes a path: an expression, then the nodes around it from the inside out."""

    def __init__(self, statement: Statement, outside_name: Callable[[ast.AST], str]) -> None:
        self.statement, self.outside_name = statement, outside_name

    def of_module(self, path: Sequence[ast.AST], follow_variable: bool = True) -> Access:
        if len(path) < 2:
            return _ESCAPES
        node, parent = path[:2]
        match parent:
            case ast.Expr() | ast.Compare(ops=[ast.Is() | ast.IsNot()]) | ast.If() | ast.UnaryOp():
                return _UNTOUCHED
            case ast.Attribute(attr="__dict__"):
                return self.of_dict(path[1:])
            case ast.Attribute(attr=name, ctx=context) if name not in ("__class__", "__getattribute__", "__setattr__"):
                return Access(Pattern((name,)), not isinstance(context, ast.Load))
            case ast.Assign(targets=[ast.Name(id=variable)]) if follow_variable:
                return self._of_variable(variable, path)
            case ast.Call(func=function, args=[first, *others]) if first is node:
                called = self.outside_name(function)
                if called == "builtins.vars":
                    return self.of_dict(path[1:])
                if others and called in _TAKES_A_NAME:
                    return self._by_key(others[0], _TAKES_A_NAME[called])
                if others and isinstance(function, ast.Attribute) and function.attr in ("setattr", "delattr"):
                    return self._by_key(others[0], may_write=True)  # pytest's monkeypatch
        return self._of_argument(parent)

    def of_dict(self, path: Sequence[ast.AST]) -> Access:
        if len(path) < 2:
            return _ESCAPES
        match path[1:3]:
            case [ast.Subscript(slice=key, ctx=context), *_] if key is not path[0]:
                return self._by_key(key, not isinstance(context, ast.Load))
            case [ast.Attribute(attr="get" | "pop" | "setdefault" as method), ast.Call(args=[key, *_])]:
                return self._by_key(key, method != "get")
            case [ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]), *_] if key is not path[0]:
                return self._by_key(key, may_write=False)
            case [ast.Attribute(attr="items" | "keys" | "values" | "copy") | ast.keyword(arg=None), *_]:
                return _READS_ALL
            case [ast.BinOp(op=ast.Mod()) | ast.comprehension() | ast.For(), *_]:
                return _READS_ALL
            case [ast.Call(func=ast.Attribute(attr="format_map" | "substitute" | "safe_substitute")), *_]:
                return _READS_ALL
        return self._of_argument(path[1])

    def _of_argument(self, parent: ast.AST) -> Access:
        called = self.outside_name(parent.func) if isinstance(parent, ast.Call) else ""
        return _UNTOUCHED if called in _READS_NO_NAME else _READS_ALL if called in _READS_ALL_NAMES else _ESCAPES

    def _by_key(self, key: ast.AST, may_write: bool) -> Access:
        return Access(Pattern.given_by(key, self.statement.unit), may_write, key)

    def _of_variable(self, variable: str, path: Sequence[ast.AST]) -> Access:
        """All that a function does with a module that it puts into a local variable."""
        function = next((node for node in path if isinstance(node, Def | ast.ClassDef)), None)
        if not isinstance(function, Def):
            return _ESCAPES
        syntax, accesses = self.statement.syntax, []
        for node in ast.walk(function):
            if isinstance(node, ast.Global | ast.Nonlocal) and variable in node.names:
                return _ESCAPES
            if isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Load):
                loaded = syntax.path_to(syntax.locator.start(node), syntax.locator.end(node))
                accesses.append(self.of_module(loaded, follow_variable=False))
        if len(accesses) == 1:
            return accesses[0]
        names = Pattern.of(glob for access in accesses for glob in access.names.globs)
        return Access(names, any(access.may_write for access in accesses))
