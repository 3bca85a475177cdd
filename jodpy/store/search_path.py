"""The folders that a module adds to `sys.path`, worked out without running it."""

import ast
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.source.module import Source
from jodpy.source.text import parse

_UNCHANGED = {"abspath", "realpath", "normpath", "str", "fspath", "resolve", "absolute", "as_posix"}
_JOINED = {"join", "joinpath", "Path", "PurePath", "PosixPath"}
_CONSTANTS = {"pardir": "..", "curdir": ".", "sep": "/"}
# Without one of these, a module need not be parsed.
_SIGNS = re.compile(rb"sys\.path|addsitedir|sys as |from sys import (?:\([^)]*|.*)(?:\bpath\b|\*)")
_MOST_STEPS = 1000
COMPUTED = "<computed>"  # stands for a folder that cannot be worked out


class Added(NamedTuple):
    folder: str  # relative if it starts from the current folder
    is_first: bool
    line: int  # of the statement or call that adds it


def added_folders(source: Source, file: str) -> list[Added]:
    """In the order in which Python would search them, if the module were at `file`, which has forward slashes."""
    if not _SIGNS.search(source.data):
        return []
    try:
        nodes = list(ast.walk(parse(source.text(), source.file)))
    except BadSource:
        return []
    paths = _Paths(nodes, file)
    changes = sorted((node for node in nodes if isinstance(node, ast.stmt | ast.Call)), key=lambda node: node.lineno)
    found: list[Added] = []
    for node in changes:
        for value, is_first in _additions(node, paths):
            folder = posixpath.normpath(paths.value_of(value).replace("\\", "/"))
            found.insert(0 if is_first else len(found), Added(folder, is_first, node.lineno))
    return found


def _additions(node: ast.stmt | ast.Call, paths: "_Paths") -> Iterator[tuple[ast.expr, bool]]:
    match node:
        case ast.Call(function, [*_, last]):
            name = paths.dotted(function)
            if name in ("sys.path.insert", "sys.path.append", "site.addsitedir"):
                yield last, name == "sys.path.insert"
            elif name == "sys.path.extend":
                yield from ((item, False) for item in _items(last, paths))
        case ast.AugAssign(target, ast.Add(), value) if paths.dotted(target) == "sys.path":
            yield from ((item, False) for item in _items(value, paths))
        case ast.Assign([ast.Subscript(target) | target], value) if paths.dotted(target) == "sys.path":
            first, last = (value.left, value.right) if isinstance(value, ast.BinOp) else (value, value)
            yield from ((item, True) for item in reversed(_items(first, paths)))
            yield from ((item, False) for item in _items(last, paths) if last is not first)


def _items(folders: ast.expr, paths: "_Paths") -> list[ast.expr]:
    """A list that is not written out stands for its own items, and so counts as computed."""
    return [] if paths.dotted(folders) == "sys.path" else getattr(folders, "elts", [folders])


class _Paths:
    """Evaluates the expressions with which people spell paths."""

    def __init__(self, nodes: list[ast.AST], file: str) -> None:
        self.file, self.steps = file, 0
        self.imported: dict[str, str] = {}
        self.assigned: dict[str, list[ast.expr]] = {}
        for node in nodes:
            match node:
                case ast.Import(names):
                    self.imported |= {name.asname: name.name for name in names if name.asname}
                case ast.ImportFrom(module, names):
                    self.imported |= {name.asname or name.name: f"{module}.{name.name}" for name in names}
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    self.assigned.setdefault(name, []).append(value)

    def dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self.imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def value_of(self, node: ast.expr) -> str:
        self.steps = 0
        try:
            return self._value(node)
        except (LookupError, RecursionError):
            return COMPUTED

    def _value(self, node: ast.expr) -> str:
        self.steps += 1
        match node if self.steps < _MOST_STEPS else None:
            case ast.Constant(str(text)):
                return text
            case ast.Name("__file__"):
                return self.file
            case ast.Name(name) if name in self.assigned:
                earlier = [value for value in self.assigned[name] if (value.end_lineno or 0) < node.lineno]
                return self._value(max(earlier or self.assigned[name], key=lambda value: value.lineno))
            case ast.Attribute(value, "parent"):
                return _above(self._value(value), 1)
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(levels))):
                return _above(self._value(value), min(levels, 99) + 1)
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(self._value(left), self._value(right))
            case ast.BinOp(left, ast.Add(), right):
                return self._value(left) + self._value(right)
            case ast.JoinedStr(values):
                return "".join(map(self._value, values))
            case ast.FormattedValue(value):
                return self._value(value)
            case ast.Call(function, arguments):
                return self._call(function, arguments)
        return _CONSTANTS[self.dotted(node).rpartition(".")[2]]

    def _call(self, function: ast.expr, arguments: list[ast.expr]) -> str:
        name = self.dotted(function).rpartition(".")[2]
        if name in ("getcwd", "cwd"):
            return "."
        values = [self._value(argument) for argument in arguments]
        if isinstance(function, ast.Attribute) and name in ("resolve", "absolute", "as_posix", "joinpath"):
            values.insert(0, self._value(function.value))
        if name in _UNCHANGED:
            return values[0]
        if name == "dirname":
            return _above(values[0], 1)
        if name in _JOINED:
            return posixpath.join(".", *values)
        raise LookupError(name)


def _above(path: str, levels: int) -> str:
    return posixpath.normpath(posixpath.join(path, *[".."] * levels))
