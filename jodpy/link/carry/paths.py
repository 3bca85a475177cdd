"""Follows a path that starts at a module's file through the code, to each place where it is used.

It is an abstract evaluation with one default: where a step is not listed here or in `operations.py`, the path
*escapes*. An operation on paths is evaluated twice, in the real import root and in a stand-in for the folder where
the script will run, and is followed only if both agree.
"""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from jodpy.link.carry import operations
from jodpy.link.carry.code import MARK, Code, Function, Site, whole
from jodpy.link.carry.operations import Mode
from jodpy.link.carry.roots import ANY_TEXT
from jodpy.program.graph import Symbol

_MOST_VALUES = 40  # of one expression; a loop can make them without end
_FIRST_STAND_IN = 0xE000  # characters for private use stand for the folders from `/` down to the import root
_STAND_IN = re.compile("[\ue000-\ue0ff]")
_FIELD = re.compile(r"\{[^{}]*\}|%(\(\w+\))?\d*[sd]")  # which `format` or `%` may fill in
_OPEN_TEXT = re.compile(r"\*\*+(/\*\*+)*")
_SCOPE = Function | ast.Lambda | ast.ClassDef
_ANY_KEY, _IN_TEXT = None, ...


class PathUse(NamedTuple):
    path: str  # a glob from the import root
    mode: Mode
    place: str


class Value(NamedTuple):
    path: str  # absolute, with stand-ins
    keys: tuple[Any, ...] = ()  # of the collections that hold it, from the outside in

    def inside(self, key: Any = _ANY_KEY) -> "Value":
        return Value(self.path, (key, *self.keys))

    @property
    def is_collection(self) -> bool:
        return bool(self.keys) and self.keys[0] is not _IN_TEXT


class PathTracer:
    """One trace, from one of the files of an import root."""

    def __init__(self, code: Code, folder: Path | None, file: str) -> None:
        self.code, self.file = code, file
        names = folder.parts[1:] if folder else ["_"] * 8
        self._real_names = dict(enumerate(names, _FIRST_STAND_IN))
        self._root = "/" + "/".join(map(chr, self._real_names))
        self._values: dict[Site, set[Value]] = defaultdict(set)
        self._pending: list[tuple[Site, Value]] = []
        self._uses: dict[PathUse, None] = {}

    def trace(self, starts: Iterable[Site], path: str, keys: tuple[Any, ...] = ()) -> list[PathUse]:
        for start in starts:
            self._flow(start, Value(posixpath.join(self._root, path).rstrip("/") or "/", keys))
        for site, value in self._pending:
            if len(self._values[site]) > _MOST_VALUES or not self._step(site, value):
                is_timed = any(getattr(node, "attr", "") in operations.TIMES for node in site.statement.syntax.parents)
                self._use(site, value.path, Mode.TIME if is_timed and "*" in value.path else Mode.ESCAPE)
        return list(self._uses)

    def _flow(self, site: Site, value: Value) -> bool:
        """Note that an expression may have a value."""
        value = value._replace(path=_OPEN_TEXT.sub(ANY_TEXT, value.path))
        if value not in self._values[site]:
            self._values[site].add(value)
            self._pending.append((site, value))
        return True

    def _use(self, site: Site, path: str, mode: Mode) -> bool:
        path = _OPEN_TEXT.sub(ANY_TEXT, _FIELD.sub(ANY_TEXT, path))
        for climb in re.finditer(r"/\.\.(?=/|$)", path):  # `a/../b` leads nowhere without `a`
            if not self._holds_file(passed := path[: climb.start()]):
                self._use(site, passed, Mode.READ)
        relative = _STAND_IN.sub("*", posixpath.relpath(path, self._root))
        if mode is not Mode.SHOW:
            self._uses[PathUse(relative, mode, site.statement.place(site.span[0]))] = None
        return True

    def _holds_file(self, path: str) -> bool:
        return PurePosixPath(self._root, self.file).parent.is_relative_to(posixpath.normpath(path))

    # ---- expressions: each method returns False if the path escapes ----

    def _step(self, site: Site, value: Value) -> bool:
        node, outer = site.node, site.parent
        match outer.node:
            case ast.BinOp(op=ast.Add()) if value.is_collection:
                return self._flow(outer, _element(value).inside())
            case ast.BinOp(op=ast.Mod(), left=left) if node is left:
                return self._flow(outer, value)
            case _ if (text := _text_around(site)) != site:
                return self._in_text(text, value, self.code.texts(text, marked=node))
            case ast.BinOp(op=ast.Div(), left=left, right=right):  # an absolute path on the right replaces the left
                return self._compute(outer, value, PurePosixPath, [right] if node is left else [], is_join=True)
            case ast.IfExp(test=test) | ast.If(test=test) | ast.While(test=test) if node is test:
                return True
            case ast.Compare(left=ast.Constant() as part, ops=[ast.In() | ast.NotIn()]) if not value.keys:
                return self._compute(outer, value, str.__contains__, [part])
            case ast.Compare():  # a folder is compared to see whether it is on `sys.path`
                return self._use(site, value.path, Mode.NAME if value.path.endswith(".py") else Mode.SHOW)
            case ast.Assert() | ast.UnaryOp() | ast.Expr() | ast.Raise():
                return True
            case ast.IfExp() | ast.BoolOp() | ast.keyword(arg=str()):
                return self._flow(outer, value)
            case ast.Starred() if value.is_collection:
                return self._flow(outer, _element(value))
            case ast.Tuple(elts=items) if not any(isinstance(item, ast.Starred) for item in items):
                return self._flow(outer, value.inside(items.index(node)))  # type: ignore[arg-type]
            case ast.Tuple() | ast.List() | ast.Set() | ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._flow(outer, value.inside())
            case ast.Dict(keys=keys, values=values) if node in values:
                key = keys[values.index(node)]
                return self._flow(outer, value.inside(_literal(key)) if key else value)
            case ast.Subscript(value=owner, slice=index) if node is owner:
                return self._item(outer, value, index)
            case ast.Attribute(attr=name):
                return self._member(outer, value, name)
            case ast.Call(func=callee) if node is not callee:
                return self._argument(outer, node, value)
        return self._bind(site, value)

    def _compute(
        self, site: Site, value: Value, function: Callable[..., Any], others: Sequence[ast.expr], is_join: bool = False
    ) -> bool:
        """Evaluate `function(path, *others)`, and a subscript that is written out after it."""
        arguments = [
            self.code.texts(site.at(other)) if _literal(other) is None else [_literal(other)] for other in others
        ]
        index = _literal(getattr(site.parent.node, "slice", None))
        # Text that is not known may hold a slash.
        paths = dict.fromkeys([value.path, re.sub(r"\*\*(?=[^/]*$)", "**/**", value.path)])
        is_followed = not value.keys and (is_join or "*" not in repr(arguments))
        if not (is_followed or value.keys):  # an edit with unknown text may give any name
            self._use(site, posixpath.dirname(value.path), Mode.ESCAPE)
        try:
            for path, *given in product(paths, *arguments) if is_followed else ():
                moved, real = (function(start, *given) for start in (path, path.translate(self._real_names)))
                result = (site, moved, real) if index is None else (site.parent, moved[index], real[index])
                is_followed &= self._result(value, *result)
        except (LookupError, TypeError, ValueError):
            is_followed = False
        if not is_followed:
            self.code.may_climb = True
        elif all(self._is_global(site.at(node)) for node in ast.walk(site.node) if isinstance(node, ast.Name)):
            self.code.evaluated.update(ast.walk(site.node))
        return is_followed

    def _is_global(self, name: Site) -> bool:
        while isinstance(name.parent.node, ast.Attribute):
            name = name.parent
        return self.code.use_of(name) is not None

    def _result(self, source: Value, site: Site, moved: Any, real: Any, keys: tuple[Any, ...] = ()) -> bool:
        if isinstance(moved, Sequence) and not isinstance(moved, str):
            pairs = enumerate(zip(moved, real, strict=True))
            return _all(self._result(source, site, *pair, keys=(key,)) for key, pair in pairs)
        if (text := str(moved)).startswith("/"):
            return text.translate(self._real_names) == str(real) and self._flow(site, Value(text, keys))
        return moved == real and self._use(site, source.path, Mode.NAME)

    def _in_text(self, site: Site, value: Value, texts: Sequence[str]) -> bool:
        if value.keys:
            return self._flow(site, Value(value.path, (_IN_TEXT,)))
        for text in [text for text in texts if MARK in text] or [f" {MARK}{ANY_TEXT}'"]:
            before, _, after = text.partition(MARK)
            # In a sentence, a command or SQL, a path ends at a quote, or at once if no name can go on so.
            ending, *rest = re.split(r"""^[^\w./*{%-]|['"\n]""" if before else r"^[^\w./*{%-]", after, maxsplit=1)
            slash = "/" if ending.startswith("*") and self._holds_file(value.path) else ""
            self._flow(site, Value(value.path + slash + ending, (_IN_TEXT,) if rest else ()))
        return True

    def _item(self, site: Site, value: Value, index: ast.expr) -> bool:
        key = _literal(index)
        if not value.is_collection:
            return key is not None and "*" not in value.path and self._compute(site, value, lambda path: path[key], [])
        if isinstance(index, ast.Slice):
            return self._flow(site, _element(value).inside())
        is_other = None not in (key, value.keys[0]) and key != value.keys[0] and not (isinstance(key, int) and key < 0)
        is_store = not isinstance(getattr(site.node, "ctx", ast.Load()), ast.Load)
        is_replaced = is_store and not isinstance(site.parent.node, ast.AugAssign)
        return is_other or is_replaced or self._flow(site, _element(value))

    def _member(self, site: Site, value: Value, name: str) -> bool:
        outer = site.parent
        call = outer.node if isinstance(outer.node, ast.Call) and outer.node.func is site.node else None
        if value.is_collection:
            return bool(call and name == "get" and call.args and self._item(outer, value, call.args[0]))
        if call is None:
            is_pure = name in operations.PURE_PATH_MEMBERS
            return is_pure and self._compute(site, value, lambda path: getattr(PurePosixPath(path), name), [])
        if name in operations.METHODS and not (name == "replace" and call.args[1:]):
            return self._apply(outer, value, operations.METHODS[name], call.args)
        is_join = name in operations.JOINING_METHODS
        if is_join or name in operations.PURE_PATH_MEMBERS:
            kind: type = PurePosixPath
        elif name in operations.PURE_STRING_METHODS and "*" not in value.path:
            kind = str
        else:
            return False
        return not call.keywords and self._compute(
            outer, value, lambda path, *given: getattr(kind(path), name)(*given), call.args, is_join
        )

    # ---- calls ----

    def _argument(self, site: Site, argument: ast.AST, value: Value) -> bool:
        call = site.node
        assert isinstance(call, ast.Call)
        dotted, method = self.code.outside(site.at(call.func)), getattr(call.func, "attr", "")
        position = [*call.args, *call.keywords].index(argument)
        others = call.args[position + 1 :]
        if dotted in operations.JOINING_FUNCTIONS and not isinstance(argument, ast.Starred):
            return self._compute(site, value, operations.JOINING_FUNCTIONS[dotted], others, is_join=True)
        if dotted in operations.PURE_FUNCTIONS:
            return self._compute(site, value, operations.PURE_FUNCTIONS[dotted], []) and not call.keywords
        role = operations.FUNCTIONS.get(dotted)
        if not role and method in operations.LIBRARY_METHODS and not self.code.defines_method(method):
            role = operations.LIBRARY_METHODS[method]
        if role == "log":
            role = "show" if isinstance(site.parent.node, ast.Expr) else ""
        elif role in ("copy", "move"):
            role = "either" if isinstance(argument, ast.keyword) else "write" if position else role
        if role and (not position or role.upper() in Mode.__members__):
            return self._apply(site, value, role, others)
        if callee := self._callee(site.at(call.func)):
            function, skipped = callee
            is_followed = self._parameter(function, _parameter_given(function.node, skipped, call, argument), value)
            # A subclass may override a method, and a decorator may call something else.
            return is_followed and not skipped and not getattr(function.node, "decorator_list", ())
        return isinstance(site.parent.node, ast.Raise)

    def _callee(self, site: Site) -> tuple[Site, int] | None:
        """The stored function that a name stands for, and how many of its parameters a call does not give."""
        if binder := self.code.only_binder(site):
            owner, name = whole(binder), "__init__"
        elif isinstance(site.node, ast.Attribute) and getattr(site.node.value, "id", "") == "self":
            owner, name = site.at(site.enclosing(ast.ClassDef)), site.node.attr
        else:
            return None
        if isinstance(owner.node, Function):
            return owner, 0
        body = owner.node.body if isinstance(owner.node, ast.ClassDef) else []
        return next(((owner.at(node), 1) for node in body if isinstance(node, Function) and node.name == name), None)

    def _apply(self, site: Site, value: Value, role: str, others: Sequence[ast.expr]) -> bool:
        """Do what a listed function does with a path."""
        path, keywords = value.path, {keyword.arg: keyword.value for keyword in getattr(site.node, "keywords", ())}
        match role:
            case "same":
                return self._flow(site, Value(path, (_IN_TEXT,)) if value.keys else value)
            case "resolve":  # which needs the file itself, if it is strict
                return self._compute(site, value, posixpath.normpath, []) and not (others or keywords)
            case "open" | "read" if _IN_TEXT in value.keys:
                return False
            case "collect" | "pick" if value.is_collection:
                self._flow(site, _element(value).inside() if role == "collect" else _element(value))
                return "key" not in keywords or self._sort_key(site.at(keywords["key"]), _element(value))
            case "open":
                modes = [*others[:1], *(keywords[name] for name in keywords if name in ("mode", None))]
                texts = (text for mode in modes for text in self.code.texts(site.at(mode)))
                letters = {letter for text in texts for letter in re.split("[:|]", text)[0]}  # less a tar's compression
                role = "write" if letters & set("wax") else "either" if letters & set("+*") else "read"
            case "stat":
                role = "read" if getattr(site.parent.node, "attr", "") == "st_size" else "time"
            case "copy" | "move":
                role = "read" if role == "copy" else "either"
            case "walk":
                self._flow(site, Value(f"{path}/{ANY_TEXT}", (_ANY_KEY, 0)))
                role = "list"
            case "iterdir" | "glob" | "rglob" | "matches" if not value.keys and "root_dir" not in keywords:
                patterns = self.code.texts(site.at(others[0])) if others and role.endswith("glob") else ["*"]
                for pattern in patterns:
                    glob = path if role == "matches" else f"{path}/{'**/' * (role == 'rglob')}{pattern}"
                    glob = re.sub(r"\?+|\[.*?\]", "*", glob.replace("**/", ANY_TEXT))
                    self._use(site, glob, Mode.LIST)
                    self._flow(site, Value(glob).inside())
                return True
        return role.upper() in Mode.__members__ and self._use(site, path, Mode[role.upper()])

    def _sort_key(self, key: Site, value: Value) -> bool:
        if isinstance(key.node, ast.Lambda) and key.node.args.args:
            return self._parameter(key, key.node.args.args[0].arg, value)
        role = operations.FUNCTIONS.get(self.code.outside(key), "")
        return role == "same" or (role in ("time", "read") and self._apply(key, value, role, []))

    # ---- variables ----

    def _bind(self, site: Site, value: Value) -> bool:
        node, outer = site.node, site.parent
        match outer.node:
            case ast.Assign(targets=targets):
                return _all(self._assign(site.at(target), value) for target in targets)
            case ast.AnnAssign(target=target) | ast.withitem(optional_vars=ast.expr() as target):
                return self._assign(site.at(target), value)
            case ast.NamedExpr(target=target):
                return self._flow(outer, value) and self._assign(site.at(target), value)
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items):
                is_element = node is items and value.is_collection and not isinstance(value.keys[0], str)
                return self._assign(site.at(target), _element(value)) if is_element else bool(value.keys)
            case ast.AugAssign(target=target, op=ast.Add() | ast.Div() as operator, value=ending) if node is target:
                slash = "/" if isinstance(operator, ast.Div) else ""
                paths = (value.path + slash + text for text in self.code.texts(site.at(ending)))
                return not value.keys and _all(self._assign(site, Value(path)) for path in paths)
            case ast.AugAssign(target=target):
                return self.code.outside(site.at(target)) == "sys.path"
            case ast.arguments():
                return self._parameter(outer.parent, _parameter_with_default(outer.node, node), value)
            case ast.Return():
                return self._return(outer, value)
        return False

    def _assign(self, site: Site, value: Value) -> bool:
        match site.node:
            case ast.Name(id=name):
                return self._variable(site, name, value)
            case ast.Tuple(elts=items) | ast.List(elts=items) if value.is_collection:
                is_exact = isinstance(value.keys[0], int) and not any(isinstance(item, ast.Starred) for item in items)
                chosen = items[value.keys[0] :][:1] if is_exact else items
                return _all(self._assign(site.at(item), _element(value)) for item in chosen)
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                return self._attribute(site, name, value)
            case ast.Subscript(value=owner):
                return self.code.outside(site.at(owner)) == "sys.path"
        return self.code.outside(site) == "sys.path"

    def _attribute(self, site: Site, name: str, value: Value) -> bool:
        """Any code may read it, so it escapes. Its own class is still followed, to find a write before the job runs."""
        for read in whole(site.statement).reads(f"self.{name}"):
            self._flow(read, value)
        return False

    def _variable(self, site: Site, name: str, value: Value) -> bool:
        scope, use = site.enclosing(_SCOPE), self.code.use_of(site)
        if use:
            reads = self._global_reads(site, use.symbol, value)
        else:
            is_shared = any(isinstance(node, ast.Nonlocal) for node in site.statement.syntax.parents)
            reads = site.at(site.statement.syntax.root if is_shared or not scope else scope).reads(name)
        for read in reads:
            if not _runs_before(read, site):
                self._flow(read, value)
        if isinstance(scope, ast.ClassDef):
            return self._attribute(site, name, value)
        return bool(use or not scope or not _sees_locals(scope))

    def _global_reads(self, site: Site, symbol: Symbol, value: Value) -> list[Site]:
        reads = self.code.reads_of(symbol)
        if self.code.is_exposed(symbol):
            self._use(site, value.path, Mode.EXPOSE if reads else Mode.ESCAPE)
        return reads

    def _parameter(self, function: Site, name: str, value: Value) -> bool:
        for read in function.reads(name):
            self._flow(read, value)
        return bool(name) and not _sees_locals(function.node)

    def _return(self, site: Site, value: Value) -> bool:
        function, statement = site.enclosing(Function), site.statement
        if is_global := site.at(function) == whole(statement):
            reads = self._global_reads(site, self.code.resolver.symbol(statement.unit, function.name), value)
        else:
            reads = whole(statement).reads(f"self.{function.name}")
        calls = [read.parent for read in reads if getattr(read.parent.node, "func", None) is read.node]
        for call in calls:
            self._flow(call, value)
        return is_global and len(calls) == len(reads) and not function.decorator_list


def _all(steps: Iterable[bool]) -> bool:
    """As `all`, but every step is taken."""
    return False not in list(steps)


def _element(value: Value) -> Value:
    return Value(value.path, value.keys[1:])


def _literal(node: ast.AST | None) -> Any:
    """The value of a constant, or of a slice of constants. None for anything else."""
    try:
        if isinstance(node, ast.Slice):
            return slice(*(bound and ast.literal_eval(bound) for bound in (node.lower, node.upper, node.step)))
        return ast.literal_eval(node) if isinstance(node, ast.Constant | ast.UnaryOp | ast.Tuple) else None
    except (ValueError, TypeError):
        return None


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


def _runs_before(read: Site, target: Site) -> bool:
    """Whether a read cannot see an assignment, as the second `path` in `path = path / "a"` cannot."""
    assignment = target.enclosing(ast.stmt)
    if not isinstance(assignment, ast.Assign | ast.AugAssign) or target.enclosing(ast.For | ast.AsyncFor | ast.While):
        return False
    scopes = _SCOPE | ast.comprehension | ast.GeneratorExp | ast.NamedExpr
    scope = target.enclosing(scopes)
    if scope and not isinstance(scope, _SCOPE):  # the target is that of a comprehension or `:=`
        return False
    outlives_call = scope and any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(scope))
    is_in_order = not outlives_call and read.statement.unit is target.statement.unit and read.enclosing(scopes) is scope
    return is_in_order and read.span[1] <= target.at(assignment).span[1]


def _sees_locals(scope: ast.AST) -> bool:
    for node in ast.walk(scope):
        match node:
            case ast.Name(id="locals" | "eval" | "exec") | ast.Call(ast.Name(id="vars"), []):
                return True
            case ast.Attribute(attr="f_locals"):
                return True
    return False


def _parameter_given(function: Any, skipped: int, call: ast.Call, argument: ast.AST) -> str:
    """Empty if that is not certain, or is a `*` or `**` parameter."""
    arguments = function.args
    if isinstance(argument, ast.keyword):
        return next((given.arg for given in (*arguments.args, *arguments.kwonlyargs) if given.arg == argument.arg), "")
    for parameter, given in zip([*arguments.posonlyargs, *arguments.args][skipped:], call.args, strict=False):
        if isinstance(given, ast.Starred) or given is argument:
            return "" if isinstance(given, ast.Starred) else str(parameter.arg)
    return ""


def _parameter_with_default(arguments: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return next((parameter.arg for parameter, value in pairs if value is default), "")
