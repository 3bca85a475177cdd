"""Follows a path that starts at a module's file through the code, to each place where it is used.

It is an escape analysis. Each step is one that is listed here or in `operations.py`, and at any other the path
*escapes*. So does any sequence or function that holds it. Only everyday code is followed: a path in a dict, an
object or a class escapes, and costs the user a question.
"""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import product
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from jodpy.link.carry import operations
from jodpy.link.carry.code import COMPUTED, MARK, SCOPE, Code, Function, Site
from jodpy.link.carry.operations import READING, Mode
from jodpy.link.carry.roots import ANY_TEXT
from jodpy.program.graph import Statement, Symbol

_MOST_VALUES = 40  # of one expression; `path = path / name` makes them without end
_FOLDER = "\ue000"  # a character for private use stands for the name of the import root, and of each folder above
_ROOT = f"/{_FOLDER}" * 16
_OPEN = rf"(?:\*\*|{COMPUTED})"  # text that may hold slashes
_OPEN_TEXT = re.compile(rf"{_OPEN}(?:\*|/?{_OPEN})*")


class PathUse(NamedTuple):
    path: str  # a glob from the import root
    mode: Mode
    place: str


class Key(Enum):
    """How a value holds a path, if not at a known index."""

    ITEM = auto()
    RESULT = auto()  # of a call
    STREAM = auto()  # as the `name` of a file that is open for reading
    TEXT = auto()  # inside a sentence, a command or a URL


class Value(NamedTuple):
    path: str  # absolute, as the code spells it
    keys: tuple[Key | int, ...] = ()  # by which it is held, from the outside in

    def inside(self, *keys: Key | int) -> "Value":
        return Value(self.path, (*keys, *self.keys))

    @property
    def key(self) -> Key | int | None:
        return self.keys[0] if self.keys else None

    @property
    def element(self) -> "Value":
        return Value(self.path, self.keys[1:])

    @property
    def is_collection(self) -> bool:
        return self.key is Key.ITEM or isinstance(self.key, int)


def follow(code: Code, starts: Iterable[Site], path: str, keys: tuple[Key | int, ...] = ()) -> list[PathUse]:
    """The uses of `path`, a place below the import root that each of `starts` gives, or holds under `keys`."""
    return _Tracer(code).trace(starts, path, keys)


def nouns_from(code: Code, starts: Iterable[Site], path: str) -> dict[Symbol, tuple[Statement, str]]:
    """The globals that a top-level statement sets to a path made from `path`, each with that statement and path."""
    (tracer := _Tracer(code)).trace(starts, path)
    return tracer.nouns


class _Tracer:
    """Each method that returns a bool returns False if the path escapes."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.nouns: dict[Symbol, tuple[Statement, str]] = {}
        self._values: dict[Site, set[Value]] = defaultdict(set)
        self._pending: list[tuple[Site, Value]] = []
        self._uses: dict[PathUse, None] = {}

    def trace(self, starts: Iterable[Site], path: str, keys: tuple[Key | int, ...] = ()) -> list[PathUse]:
        self._flow_to(starts, start := Value(posixpath.normpath(posixpath.join(_ROOT, path)), keys))
        for site, value in self._pending:
            if len(self._values[site]) > _MOST_VALUES:
                self._use(site, start.path, Mode.ESCAPE)
            elif re.search(rf"{_OPEN}.*/\.\.", value.path) or not self._step(site, value):
                self._use(site, value.path, Mode.SEARCH if Key.STREAM in value.keys else Mode.ESCAPE)
        return list(self._uses)

    def _flow(self, site: Site, value: Value) -> bool:
        """Note that an expression may have a value."""
        value = value._replace(
            path=_OPEN_TEXT.sub(lambda run: COMPUTED if COMPUTED in run[0] else ANY_TEXT, value.path)
        )
        if value not in self._values[site]:
            self._values[site].add(value)
            self._pending.append((site, value))
        return True

    def _flow_to(self, sites: Iterable[Site], value: Value) -> bool:
        return _all(self._flow(site, value) for site in sites)

    def _use(self, site: Site, path: str, mode: Mode) -> bool:
        self._uses[PathUse(_relative(path), mode, site.statement.place(site.span[0]))] = None
        if mode in READING and COMPUTED in path:
            self._use(site, path, Mode.CLIMB)
            self._use(site, posixpath.dirname(path.partition(COMPUTED)[0]), Mode.ENTER)
        if mode not in (Mode.NAME, Mode.ENTER):
            passed = [path[: climb.start()] for climb in re.finditer(r"/\.\.(?=/|$)", path)]
            for folder in [*passed, *([posixpath.dirname(path)] if mode in (Mode.WRITE, Mode.EITHER) else [])]:
                self._use(site, folder, Mode.ENTER)
        return True

    # ---- expressions ----

    def _step(self, site: Site, value: Value) -> bool:
        node, outer = site.node, site.parent
        match outer.node:
            case ast.BinOp(op=ast.Add()) if value.is_collection:
                return self._flow(outer, value.element.inside(Key.ITEM))
            case ast.BinOp(op=ast.Mod(), left=left) if node is left:
                return False
            case _ if (text := _text_around(site)) != site:
                return self._in_text(text, node, value)
            case ast.BinOp(op=ast.Div(), left=left, right=right):  # an absolute path on the right replaces the left
                return self._compute(outer, value, PurePosixPath, [right] if node is left else [])
            case ast.IfExp(test=test) | ast.If(test=test) | ast.While(test=test) if node is test:
                return True
            case ast.Assert() | ast.UnaryOp() | ast.Expr() | ast.Raise() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return True
            case ast.Compare(comparators=[other]):
                return value.is_collection or self.code.outside(site.at(other)) == "sys.path"
            case ast.IfExp() | ast.BoolOp() | ast.keyword(arg=str()):
                return self._flow(outer, value)
            case ast.Tuple() | ast.List() | ast.Set() | ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._flow(outer, value.inside(Key.ITEM))
            case ast.Starred() if value.is_collection and isinstance(outer.parent.node, ast.List | ast.Tuple | ast.Set):
                return self._flow(outer, value.element)
            case ast.Subscript(value=owner, slice=index) if node is owner:
                return self._item(outer, value, index)
            case ast.Attribute(attr=name):
                return self._member(outer, value, name)
            case ast.Call(func=callee) if node is not callee:
                return self._argument(outer, node, value)
            case ast.Call() if value.key is Key.RESULT:
                return self._flow(outer, value.element)
        return self._bind(site, value)

    def _compute(self, site: Site, value: Value, function: Callable[..., Any], others: Sequence[ast.expr] = ()) -> bool:
        """Evaluate `function(path, *others)`, and an index that is written out after it."""
        if value.keys:
            return False
        index = _key(getattr(site.parent.node, "slice", None))
        paths = [value.path, re.sub(rf"({_OPEN})(?=[^/]*$)", r"\1/\1", value.path)]
        try:
            for path, *given in product(paths, *(self.code.texts(site.at(other)) for other in others)):
                result = function(path, *given)
                if isinstance(result, str | PurePosixPath):
                    self._result(site, value, result)
                elif isinstance(index, int):
                    self._result(site.parent, value, result[index])
                else:
                    _all(self._result(site, value, item, key) for key, item in enumerate(result))
        except (LookupError, TypeError, ValueError):
            return False
        return True

    def _result(self, site: Site, source: Value, result: object, *keys: int) -> bool:
        if str(result).startswith("/"):
            return _FOLDER not in str(result) or self._flow(site, Value(str(result), keys))  # else it starts anew
        return self._use(site, source.path, Mode.NAME)

    def _in_text(self, site: Site, part: ast.AST, value: Value) -> bool:
        if value.keys:
            return self._flow(site, Value(value.path, (Key.TEXT,)))
        for text in self.code.texts(site, part):
            before, is_marked, after = text.partition(MARK)
            if is_marked and not before:
                self._flow(site, Value(value.path + after))
            else:  # it can only be shown or escape now, so where it ends matters just to the question
                self._flow(site, Value(value.path + re.split(r"[^\w./*-]", after)[0], (Key.TEXT,)))
        return True

    def _item(self, site: Site, value: Value, index: ast.expr) -> bool:
        if not value.is_collection:
            return False
        if isinstance(index, ast.Slice):
            is_skipped = value.key == 0 and _key(index.lower) not in (0, Key.ITEM)
            return is_skipped or self._flow(site, value.element.inside(Key.ITEM))
        is_other = Key.ITEM not in (_key(index), value.key) and _key(index) != value.key
        return is_other or self._flow(site, value.element)

    def _member(self, site: Site, value: Value, name: str) -> bool:
        outer = site.parent
        call = outer.node if isinstance(outer.node, ast.Call) and outer.node.func is site.node else None
        if value.key is Key.STREAM:
            return self._flow(site, value.element) if name == "name" else name in operations.STREAM_METHODS
        if call is None:
            is_pure = name in operations.PURE_ATTRIBUTES
            return is_pure and self._compute(site, value, lambda path: getattr(PurePosixPath(path), name))
        if name in operations.PURE_METHODS and not call.keywords:
            method = getattr(PurePosixPath, name)
            return self._compute(outer, value, lambda path, *given: method(PurePosixPath(path), *given), call.args)
        return self._apply(outer, value, operations.METHODS.get(name, ""), call.args)

    # ---- calls ----

    def _argument(self, site: Site, argument: ast.AST, value: Value) -> bool:
        call = site.node
        assert isinstance(call, ast.Call)
        dotted, method = self.code.outside(site.at(call.func)), getattr(call.func, "attr", "")
        position = [*call.args, *call.keywords].index(argument)
        others = call.args[position + 1 :]
        if dotted in operations.PURE_FUNCTIONS:
            return not call.keywords and self._compute(site, value, operations.PURE_FUNCTIONS[dotted], others)
        role = operations.FUNCTIONS.get(dotted, "")
        if not role and method in operations.LIBRARY_METHODS and not self.code.defines_method(method):
            is_known = method != "read" or self.code.resolver.is_imported("configparser")
            role = operations.LIBRARY_METHODS[method] if is_known else ""
        if value.key is Key.STREAM and role in ("parse", "read", "collect"):
            tags = [*self.code.attributes("add_constructor"), *self.code.attributes("add_multi_constructor")]
            return not (tags or self.code.defines_method("from_yaml"))  # the code of a YAML tag gets the file's name
        if role == "log":
            role = "show" if isinstance(site.parent.node, ast.Expr) else ""
        elif dotted == "builtins.print" and call.args == [argument] and not (value.keys or call.keywords):
            role = "find"  # a path alone on its line is for another program to use
        elif role == "copy":
            role = "either" if isinstance(argument, ast.keyword) else "write" if position else "read"
        if role and (not position or role in ("show", "extends_imports", "write", "either")):
            return self._apply(site, value, role, others)
        if receiver := self.code.receiver(site, argument):
            return self._enter(*receiver, value)
        is_only_shown = value.key is Key.TEXT or (dotted.startswith("builtins.") and not self.code.attributes("args"))
        return isinstance(site.parent.node, ast.Raise) and is_only_shown

    def _apply(self, site: Site, value: Value, role: str, others: Sequence[ast.expr]) -> bool:
        """Do what a listed function does with a path."""
        path, keywords = value.path, {keyword.arg: keyword.value for keyword in getattr(site.node, "keywords", ())}
        match role:
            case "extends_imports":
                return self._use(site, path, Mode.IMPORT)
            case "show":
                return "file" not in keywords or self.code.outside(site.at(keywords["file"])).startswith("sys.std")
            case "same":
                return self._flow(site, Value(path, (Key.TEXT,)) if value.keys else value)
            case "collect" if value.is_collection:
                is_kept_here = "key" not in keywords or self.code.outside(site.at(keywords["key"])) == "builtins.str"
                return self._flow(site, value.element.inside(Key.ITEM)) and is_kept_here
            case _ if value.keys and not (role in ("read", "list") and value.is_collection and not value.element.keys):
                return False
            case "resolve" if not (others or keywords):  # a strict one needs the file itself
                return self._compute(site, value, posixpath.normpath)
            case "mkdir":  # unless it allows for a folder that exists, its error tells whether there is one
                role = "write" if "exist_ok" in keywords or site.enclosing(ast.If) else "either"
            case "open":
                modes = [*others[:1], *(keywords[name] for name in keywords if name in ("mode", None))]
                texts = (text for mode in modes for text in self.code.texts(site.at(mode)))
                letters = {letter for text in texts for letter in re.split("[:|]", text)[0]}  # less a tar's compression
                role = "either" if letters & set("ax+*") else "write" if "w" in letters else "read"
                self._flow_to([site] if role == "read" else [], Value(path, (Key.STREAM,)))
            case "time" if getattr(site.parent.node, "attr", "") == "st_size":
                role = "read"
            case "scan":
                path, role = _as_glob(path), "read"
            case "iterdir" | "glob" | "rglob" | "matches" if "root_dir" not in keywords:
                patterns = self.code.texts(site.at(others[0])) if others and role.endswith("glob") else ["*"]
                for pattern in patterns:
                    glob = _as_glob(path if role == "matches" else f"{path}/{'**/' * (role == 'rglob')}{pattern}")
                    self._use(site, glob, Mode.LIST)
                    self._flow(site, Value(glob, (Key.ITEM,)))
                return True
        return role.upper() in Mode.__members__ and self._use(site, path, Mode[role.upper()])

    # ---- variables ----

    def _bind(self, site: Site, value: Value) -> bool:
        node, outer = site.node, site.parent
        match outer.node:
            case ast.Assign(targets=targets):
                return _all(self._assign(site.at(target), value) for target in targets)
            case ast.AnnAssign(target=target):
                return self._assign(site.at(target), value)
            case ast.withitem(optional_vars=ast.expr() as target) if value.key in (None, Key.STREAM):
                return self._assign(site.at(target), value)
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items) if node is items:
                is_line = value.key is Key.STREAM
                return is_line or (value.is_collection and self._assign(site.at(target), value.element))
            case ast.AugAssign(target=target):
                return self.code.outside(site.at(target)) == "sys.path"
            case ast.Return() if self.code.is_plain_function(function := site.at(site.enclosing(Function))):
                return self._variable(function, getattr(function.node, "name", ""), value.inside(Key.RESULT))
        return False

    def _assign(self, site: Site, value: Value) -> bool:
        match site.node:
            case ast.Name(id=name):
                return self._variable(site, name, value)
            case ast.Tuple(elts=items) | ast.List(elts=items) if value.is_collection:
                before = items[: value.key + 1] if isinstance(value.key, int) else []
                is_exact = before and not any(isinstance(item, ast.Starred) for item in before)
                return _all(self._assign(site.at(item), value.element) for item in (before[-1:] if is_exact else items))
            case ast.Subscript(value=owner):
                return self.code.outside(site.at(owner)) == "sys.path"
        return self.code.outside(site) == "sys.path"

    def _variable(self, site: Site, name: str, value: Value) -> bool:
        """Give a value to the name that an assignment or a definition binds."""
        if symbol := self.code.global_bound(site):
            if not (value.keys or site.enclosing(SCOPE)):
                self.nouns.setdefault(symbol, (site.statement, _relative(value.path)))
            self._flow_to(self.code.reads_of(symbol), value)
            return symbol not in self.code.roots and not self.code.is_exposed(symbol)
        nodes, scope = site.statement.syntax.parents, site.enclosing(SCOPE) or site.statement.syntax.root
        is_shared = any(isinstance(node, ast.Global | ast.Nonlocal) and name in node.names for node in nodes)
        return not (is_shared or isinstance(scope, ast.ClassDef)) and self._enter(site.at(scope), name, value)

    def _enter(self, scope: Site, name: str, value: Value) -> bool:
        """Give a value to a parameter or a local."""
        return self._flow_to(scope.reads(name), value) and not scope.sees_locals


def _relative(path: str) -> str:
    return posixpath.relpath(_OPEN_TEXT.sub(ANY_TEXT, path), _ROOT).replace(_FOLDER, "*")


def _all(steps: Iterable[bool]) -> bool:
    """As `all`, but every step is taken."""
    return False not in list(steps)


def _key(node: ast.AST | None) -> Key | int:
    """An index that is written out."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else Key.ITEM


def _as_glob(pattern: str) -> str:
    """One that matches all that a pattern of the `glob` module does."""
    return re.sub(r"(\?|\[.*?\])+", "*", pattern.replace("**/", ANY_TEXT))


def _text_around(site: Site) -> Site:
    """The outermost f-string, `+`, `%` or `format` that makes a longer text from an expression, or else itself."""
    match site.parent.node, site.parent.parent.node:
        case (
            (ast.FormattedValue() | ast.JoinedStr() | ast.BinOp(op=ast.Add() | ast.Mod()), _)
            | (ast.Tuple(), ast.BinOp(op=ast.Mod()))
            | (ast.Call(func=ast.Attribute(value=ast.Constant(), attr="format")), _)
        ):
            return _text_around(site.parent)
    return site
