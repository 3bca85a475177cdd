"""Follows a path that starts at a module's file through the code, to each place where it is used.

It is an escape analysis. Each step is one that is listed here or in `operations.py`, and at any other the path
*escapes*. So does any collection, object or function that holds it.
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
from jodpy.link.carry.code import COMPUTED, MARK, SCOPE, Code, Site
from jodpy.link.carry.operations import READING, Mode
from jodpy.link.carry.roots import ANY_TEXT
from jodpy.program.graph import Statement, Symbol
from jodpy.program.syntax import Def

_MOST_VALUES = 40  # of one expression; a loop can make them without end
_FOLDER = "\ue000"  # a character for private use stands for the name of the import root, and of each folder above
_ROOT = f"/{_FOLDER}" * 16
_OPEN = rf"(?:\*\*|{COMPUTED})"  # text that may hold slashes
_OPEN_TEXT = re.compile(rf"{_OPEN}(?:\*|/?{_OPEN})*")


class PathUse(NamedTuple):
    path: str  # a glob from the import root
    mode: Mode
    place: str


class Key(Enum):
    """How a value holds a path, if not under a literal key or as a `Member`."""

    ITEM = auto()
    RESULT = auto()  # of a call
    STREAM = auto()  # as the `name` of a file that is open for reading
    TEXT = auto()  # inside a sentence, a command or a URL


class Member(NamedTuple):
    """An attribute of a stored class, or of its instances."""

    name: str


class Value(NamedTuple):
    path: str  # absolute, as the code spells it
    keys: tuple[Key | Member | str | int, ...] = ()  # by which it is held, from the outside in

    def inside(self, *keys: Key | Member | str | int) -> "Value":
        return Value(self.path, (*keys, *self.keys))

    @property
    def key(self) -> Key | Member | str | int | None:
        return self.keys[0] if self.keys else None

    @property
    def element(self) -> "Value":
        return Value(self.path, self.keys[1:])

    @property
    def is_collection(self) -> bool:
        return self.key is Key.ITEM or isinstance(self.key, str | int)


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
            case _ if isinstance(value.key, Member) and site.is_in_annotation:
                return True
            case ast.BinOp(op=ast.Add()) if value.is_collection:
                return self._flow(outer, value.element.inside(Key.ITEM))
            case ast.BinOp(op=ast.Mod(), left=left) if node is left and not value.keys:
                return self._fill(outer, value, r"%(\(\w*\))?[^a-zA-Z]*[a-zA-Z]")
            case _ if (text := _text_around(site)) != site:
                return self._in_text(text, node, value)
            case ast.BinOp(op=ast.Div(), left=left, right=right):  # an absolute path on the right replaces the left
                return self._compute(outer, value, PurePosixPath, [right] if node is left else [])
            case ast.IfExp(test=test) | ast.If(test=test) | ast.While(test=test) if node is test:
                return True
            case ast.Assert() | ast.UnaryOp() | ast.Expr() | ast.Raise() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return True
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):  # perhaps with a frame's file, so it must be the real one
                return self._use(site, value.path, Mode.LIST)
            case ast.Compare(comparators=[other]):
                return value.is_collection or self.code.outside(site.at(other)) == "sys.path"
            case ast.IfExp() | ast.BoolOp() | ast.keyword(arg=str()):
                return self._flow(outer, value)
            case ast.Tuple(elts=items) if not any(isinstance(item, ast.Starred) for item in items):
                return self._flow(outer, value.inside(items.index(node)))  # type: ignore[arg-type]
            case ast.Tuple() | ast.List() | ast.Set() | ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._flow(outer, value.inside(Key.ITEM))
            case ast.Starred() if value.is_collection and isinstance(outer.parent.node, ast.List | ast.Tuple | ast.Set):
                return self._flow(outer, value.element)
            case ast.Dict(keys=keys, values=values) if node in values:
                key = keys[values.index(node)]
                return self._flow(outer, value.inside(_key(key)) if key else value)
            case ast.DictComp(value=item) if node is item:
                return self._flow(outer, value.inside(Key.ITEM))
            case ast.Subscript(value=owner, slice=index) if node is owner:
                return self._item(outer, value, index)
            case ast.Attribute(attr=name):
                return self._member(outer, value, site, name)
            case ast.Call(func=callee) if node is not callee:
                return self._argument(outer, node, value)
            case ast.Call() if value.key is Key.RESULT or isinstance(value.key, Member):  # a class gives an instance
                return self._flow(outer, value.element if value.key is Key.RESULT else value)
        return self._bind(site, value)

    def _compute(self, site: Site, value: Value, function: Callable[..., Any], others: Sequence[ast.expr] = ()) -> bool:
        """Evaluate `function(path, *others)`, and an index that is written out after it."""
        if value.keys:
            return False
        index = _index(getattr(site.parent.node, "slice", None))
        paths = [value.path, re.sub(rf"({_OPEN})(?=[^/]*$)", r"\1/\1", value.path)]
        paths += [re.sub(r"\*(?=[^/.*]+$)", "*.*", value.path)]  # the wildcard may hold the dot of an ending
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

    def _fill(self, site: Site, template: Value, field: str) -> bool:
        return self._flow(site, Value(re.sub(field, COMPUTED, template.path)))

    def _item(self, site: Site, value: Value, index: ast.expr) -> bool:
        if not value.is_collection:
            return False
        if isinstance(index, ast.Slice):
            is_skipped = value.key == 0 and _key(index.lower) not in (0, Key.ITEM)
            return is_skipped or self._flow(site, value.element.inside(Key.ITEM))
        is_other = Key.ITEM not in (_key(index), value.key) and _key(index) != value.key
        return is_other or site.is_replaced or self._flow(site, value.element)

    def _member(self, site: Site, value: Value, owner: Site, name: str) -> bool:
        outer = site.parent
        call = outer.node if isinstance(outer.node, ast.Call) and outer.node.func is site.node else None
        if isinstance(value.key, Member):  # each method's `self` has the value already
            is_read = name == value.key.name and not site.is_replaced
            may_add_method = site.is_replaced and not self.code.class_of(owner)
            return self._flow(site, value.element) if is_read else not (name.startswith("__") or may_add_method)
        if value.key is Key.STREAM:
            return self._flow(site, value.element) if name == "name" else name in operations.STREAM_METHODS
        if call is None:
            is_pure = name in operations.PURE_ATTRIBUTES
            return is_pure and self._compute(site, value, lambda path: getattr(PurePosixPath(path), name))
        if value.is_collection and name in ("items", "values"):
            return self._flow(outer, value.element.inside(Key.ITEM, *([1] if name == "items" else [])))
        if value.is_collection:
            return name == "get" and self._item(outer, value, next(iter(call.args), call))
        if name in operations.PURE_METHODS and not call.keywords:
            method = getattr(PurePosixPath, name)
            return self._compute(outer, value, lambda path, *given: method(PurePosixPath(path), *given), call.args)
        if name in ("split", "rsplit") and _index(getattr(outer.parent.node, "slice", None)) == -1:
            separators = [self.code.texts(site.at(given)) for given in call.args]
            return separators == [["/"]] and self._compute(outer, value, posixpath.split)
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
            if role == "read" and method == "read" and value.key is not Key.STREAM:  # it gives the paths that it read
                self._flow(site, Value(value.path, (Key.ITEM,)))
        if value.key is Key.STREAM and role in ("parse", "read", "collect", "pick"):
            tags = [*self.code.attributes("add_constructor"), *self.code.attributes("add_multi_constructor")]
            return not (tags or self.code.defines_method("from_yaml"))  # the code of a YAML tag gets the file's name
        if role == "log":
            role = "show" if isinstance(site.parent.node, ast.Expr) else ""
        elif dotted == "builtins.print" and call.args == [argument] and not (value.keys or call.keywords):
            role = "find"  # a path alone on its line is for another program to use
        elif role == "default":
            return bool(position) and self._flow(site, value)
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
            case "collect" | "pick" if value.is_collection:
                self._flow(site, value.element.inside(Key.ITEM) if role == "collect" else value.element)
                return "key" not in keywords or self._sort_key(site.at(keywords["key"]), value.element)
            case _ if value.keys and not (role in ("read", "list") and value.is_collection and not value.element.keys):
                return False
            case "resolve":  # which needs the file itself, if it is strict
                self._compute(site, value, posixpath.normpath)
                return not (others or keywords) or self._use(site, path, Mode.FIND)
            case "format":
                return self._fill(site, value, r"\{.*\}")
            case "mkdir":  # unless it allows for a folder that exists, its error tells whether there is one
                role = "write" if "exist_ok" in keywords or site.enclosing(ast.If) else "either"
            case "open":
                modes = [*others[:1], *(keywords[name] for name in keywords if name in ("mode", None))]
                texts = (text for mode in modes for text in self.code.texts(site.at(mode)))
                letters = {letter for text in texts for letter in re.split("[:|]", text)[0]}  # less a tar's compression
                role = "read" if letters <= set("rbt") else "write" if letters <= set("wbt") else "either"
                self._flow_to([site] if role == "read" else [], Value(path, (Key.STREAM,)))
            case "stat":
                role = "read" if getattr(site.parent.node, "attr", "") == "st_size" else "time"
            case "walk":
                self._flow(site, Value(path, (Key.ITEM, 0)))
                self._flow(site, Value(f"{path}/{ANY_TEXT}", (Key.ITEM, 0)))
                role = "list"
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

    def _sort_key(self, key: Site, value: Value) -> bool:
        if isinstance(key.node, ast.Lambda) and key.node.args.args:
            return self._enter(key, key.node.args.args[0].arg, value)
        role = operations.FUNCTIONS.get(self.code.outside(key), "")
        return role == "same" or (role in ("time", "read") and self._apply(key, value, role, []))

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
            case ast.NamedExpr(target=target):
                return self._flow(outer, value) and self._assign(site.at(target), value)
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items) if node is items:
                has_no_path = value.key is Key.STREAM or isinstance(value.key, str)  # it gives lines, or keys
                return has_no_path or (value.is_collection and self._assign(site.at(target), value.element))
            case ast.AugAssign(target=target, op=ast.Add() | ast.Div() as operator, value=ending) if node is target:
                start = value.path + "/" * isinstance(operator, ast.Div)
                paths = (start + text for text in self.code.texts(site.at(ending)))
                return not value.keys and _all(self._assign(site, Value(path)) for path in paths)
            case ast.AugAssign(target=target):
                return self.code.outside(site.at(target)) == "sys.path"
            case ast.arguments():
                return self._enter(outer.parent, _parameter_with_default(outer.node, node), value)
            case ast.Return():
                return self._return(site.at(site.enclosing(Def)), value)
        return False

    def _assign(self, site: Site, value: Value) -> bool:
        match site.node:
            case ast.Name(id=name):
                return self._variable(site, name, value)
            case ast.Tuple(elts=items) | ast.List(elts=items) if value.is_collection:
                before = items[: value.key + 1] if isinstance(value.key, int) else []
                is_exact = before and not any(isinstance(item, ast.Starred) for item in before)
                return _all(self._assign(site.at(item), value.element) for item in (before[-1:] if is_exact else items))
            case ast.Attribute(value=owner, attr=name) if home := self.code.class_of(site.at(owner)):
                return self._enter(home, name, value)
            case ast.Subscript(value=owner):
                return self.code.outside(site.at(owner)) == "sys.path"
        return self.code.outside(site) == "sys.path"

    def _return(self, function: Site, value: Value) -> bool:
        decorators, node = self.code.decorators(function), function.node
        is_plain = isinstance(node, ast.FunctionDef) and decorators <= operations.PLAIN_DECORATORS
        result = value if decorators & operations.PROPERTIES else value.inside(Key.RESULT)
        return is_plain and self._variable(function, getattr(node, "name", ""), result)

    def _variable(self, site: Site, name: str, value: Value) -> bool:
        """Give a value to the name that an assignment or a definition binds."""
        if symbol := self.code.global_bound(site):
            if not (value.keys or site.enclosing(SCOPE)):
                self.nouns.setdefault(symbol, (site.statement, _relative(value.path)))
            self._flow_to((read for read in self.code.reads_of(symbol) if not read.runs_before(site)), value)
            if symbol in self.code.roots and isinstance(value.key, Member):  # its caller has it only for its methods
                return self._use(site, value.path, Mode.SEARCH) and not self.code.is_exposed(symbol)
            return symbol not in self.code.roots and not self.code.is_exposed(symbol)
        nodes = site.statement.syntax.parents
        if any(isinstance(node, ast.Global) and name in node.names for node in nodes):
            return False
        is_shared = any(isinstance(node, ast.Nonlocal) for node in nodes)
        scope = site.at(
            site.statement.syntax.root if is_shared else site.enclosing(SCOPE) or site.statement.syntax.root
        )
        self._flow_to((read for read in scope.reads(name) if not read.runs_before(site)), value)
        return self._enter(scope, name, value) if isinstance(scope.node, ast.ClassDef) else not scope.sees_locals

    def _enter(self, scope: Site, name: str, value: Value) -> bool:
        """Give a value to a parameter of a function, or to an attribute of a class."""
        if not isinstance(scope.node, ast.ClassDef):
            return bool(name) and self._flow_to(scope.reads(name), value) and not scope.sees_locals
        if name.startswith("__") or not self.code.is_plain_class(scope):
            return False
        holder = value.inside(Member(name))
        methods = (scope.at(node) for node in scope.node.body if isinstance(node, Def))
        is_followed = _all(self._enter(method, method.first_parameter, holder) for method in methods)
        return self._variable(scope, scope.node.name, holder) and is_followed


def _relative(path: str) -> str:
    return posixpath.relpath(_OPEN_TEXT.sub(ANY_TEXT, path), _ROOT).replace(_FOLDER, "*")


def _all(steps: Iterable[bool]) -> bool:
    """As `all`, but every step is taken."""
    return False not in list(steps)


def _key(node: ast.AST | None) -> Key | str | int:
    """A key or an index that is written out."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str | int) else Key.ITEM


def _index(node: ast.AST | None) -> Key | str | int:
    """As `_key`, for a sequence whose length is known, so that the index may count from its end."""
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return _key(node)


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


def _parameter_with_default(arguments: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return next((parameter.arg for parameter, value in pairs if value is default), "")
