"""Follows a path that starts at a module's file through the code, to each place where it is used.

A path is a glob below the import root, in which `*` stands for text that is not written out. It also stands
for any collection of such paths.
"""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from jodpy.link.carry.operations import COPIES, FUNCTIONS, METHODS, TAKING_METHODS
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.program.patterns import WILDCARD, filled_in
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.guards import dotted_name, parameters
from jodpy.source.model import STORE
from jodpy.source.strings import templates

Function = ast.FunctionDef | ast.AsyncFunctionDef
Read = tuple[Statement, ast.AST]

_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/", "os.path.sep": "/", "os.curdir": "."}
_MARK = "\1"  # stands for the path in a longer text
_END_OF_PATH = re.compile(r"""[\s'")]""")
_MOST_PATHS = 16  # through one expression; a loop that climbs the folders makes them without end


class Mode(Enum):
    NAME = "only its name is used"
    READ = "is read"
    LIST = "is listed"
    WRITE = "is written"
    EITHER = "may be read or written"  # by code that is known to write at times, such as a database
    ESCAPE = "is passed on"  # to code that is not followed


class PathUse(NamedTuple):
    path: str
    mode: Mode
    place: str


class PathTracer:
    def __init__(
        self, resolver: Resolver, statements: Sequence[Statement], is_offered: Callable[[Symbol], bool]
    ) -> None:
        """`statements` are all that may run. `is_offered` says which globals other code may get hold of."""
        self.resolver, self.statements, self.is_offered = resolver, statements, is_offered

    def trace(self, statement: Statement, starts: Sequence[ast.AST], path: str) -> list[PathUse]:
        self._found: list[PathUse] = []
        self._seen: set[tuple[ast.AST, str]] = set()
        self._visits: Counter[ast.AST] = Counter()
        self._namesakes: list[tuple[Statement, ast.AST, str]] = []  # attributes and keys, perhaps of another object
        for node in starts:
            self._follow(statement, node, path)
        sure, self._found = self._found, []
        for namesake in self._namesakes:
            self._follow(*namesake)
        return sure + [use._replace(mode=Mode.EITHER) if use.mode is Mode.WRITE else use for use in self._found]

    def _note(self, statement: Statement, node: ast.AST, path: str, mode: Mode) -> None:
        path = posixpath.normpath(path)
        is_outer_name = mode is Mode.NAME and path.rpartition("/")[2] in (".", "..")  # which does not travel
        place = statement.place(statement.syntax.span(node)[0])
        self._found.append(PathUse(path, Mode.ESCAPE if is_outer_name else mode, place))

    def _follow(self, statement: Statement, node: ast.AST, path: str) -> None:
        """Go on from an expression whose value is `path`."""
        if (node, path) in self._seen:
            return
        self._seen.add((node, path))
        self._visits[node] += 1
        if self._visits[node] > _MOST_PATHS:
            self._note(statement, node, path, Mode.ESCAPE)
        elif text := _text_around(statement, node):
            for template in self._texts(statement, text, marked=node):
                self._follow(statement, text, path + _continuation(template))
        elif (derived := self._derived(statement, node, path)) is not None:
            for result in derived:
                self._follow(statement, statement.syntax.parents[node], result)
        elif not self._passed_on(statement, node, path):
            self._note(statement, node, path, Mode.ESCAPE)

    def _derived(self, statement: Statement, node: ast.AST, path: str) -> list[str] | None:
        """The paths that the expression around `node` gives. None if it is no expression on paths."""
        match parent := statement.syntax.parents[node]:
            case ast.Attribute(attr="parent"):
                return [_parent(path)]
            case ast.Attribute(attr="name" | "stem" | "suffix"):
                self._note(statement, node, path, Mode.NAME)
                return []
            case ast.BinOp(op=ast.Div()):
                return self._joined(statement, path, [parent.right] if node is parent.left else [])
            case ast.IfExp(test=test) if node is test:
                return []
            case ast.Compare():
                if path.endswith(".py"):  # a folder is compared to see whether it is on `sys.path`
                    self._note(statement, node, path, Mode.NAME)
                return []
            case ast.If() | ast.While() | ast.Assert() | ast.UnaryOp() | ast.Expr() | ast.Raise():
                return []
            case ast.IfExp() | ast.BoolOp() | ast.Starred() | ast.keyword():
                return [path]
            case ast.Dict(keys=keys, values=values) if node in values and (key := text_of(keys[values.index(node)])):
                self._namesakes += [(*item, path) for item in self._reads(key, _is_item)]
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.ListComp() | ast.GeneratorExp():
                return [path]
            case ast.Subscript(value=value, slice=index) if node is value:
                return self._item(statement, node, index, path)
        return None

    def _item(self, statement: Statement, node: ast.AST, index: ast.expr, path: str) -> list[str] | None:
        if isinstance(index, ast.Slice):  # as in `__file__[:-3]`
            return [posixpath.splitext(path)[0]] if path.endswith(".py") and not index.lower else None
        is_split = isinstance(node, ast.Call) and FUNCTIONS.get(self._outside(statement, node.func)) in (
            "parent",
            "stem",
        )
        if is_split and ast.unparse(index) != "0":
            self._note(statement, node, f"{path}/{WILDCARD}", Mode.NAME)
            return []
        return [path]

    def _passed_on(self, statement: Statement, node: ast.AST, path: str) -> bool:
        """Follow a path into a call or a variable. False if there is no telling where it goes."""
        parent = statement.syntax.parents[node]
        outer = statement.syntax.parents.get(parent)
        match parent, outer:
            case ast.Attribute(attr="parents"), ast.Subscript(slice=ast.Constant(value=int(level))):
                self._follow(statement, outer, posixpath.normpath(path + "/.." * (level + 1)))
                return True
            case ast.Attribute(attr=method), ast.Call() if outer.func is parent and method in METHODS:
                return self._call(statement, outer, METHODS[method], outer.args, path)
            case ast.Call(), _:
                return isinstance(outer, ast.Raise) or self._argument(statement, parent, node, path)
            case ast.Assign(targets=targets), _:
                return False not in [self._assigned(statement, target, path) for target in targets]
            case ((ast.AnnAssign() | ast.For() | ast.comprehension() | ast.NamedExpr()), _):
                if isinstance(parent, ast.NamedExpr):
                    self._follow(statement, parent, path)
                return self._assigned(statement, parent.target, path)
            case ast.arguments(), ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._parameter(statement, outer, _parameter_with_default(parent, node), path)
            case ast.Return(), _:
                return self._returned(statement, parent, path)
        return False

    # ---- calls ----

    def _argument(self, statement: Statement, call: ast.Call, node: ast.AST, path: str) -> bool:
        if callee := self._callee(statement, call):
            home, function, skipped = callee
            names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)][skipped:]
            given: dict[ast.AST, str] = dict(zip(call.args, names, strict=False))
            given |= {keyword: keyword.arg or "" for keyword in call.keywords}
            return self._parameter(home, function, given.get(node, ""), path)
        dotted, arguments = self._outside(statement, call.func), [*call.args, *call.keywords]
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        role, position = FUNCTIONS.get(dotted) or TAKING_METHODS.get(method), arguments.index(node)
        if position and dotted in COPIES:
            role = "write"
        elif position and role not in ("show", "name", "join"):
            return False
        return bool(role and self._call(statement, call, role, call.args[position + 1 :], path))

    def _callee(self, statement: Statement, call: ast.Call) -> tuple[Statement, Function, int] | None:
        """The stored function that a call runs, and how many of its parameters the call does not give."""
        if name := _own_attribute(call.func):
            home, tree = statement, statement.syntax.root
        else:
            binder = self._only_binder(self._use_of(statement, call.func))
            if binder is None:
                return None
            if isinstance(tree := binder.syntax.root, Function):
                return binder, tree, 0
            home, name = binder, "__init__"
        body = tree.body if isinstance(tree, ast.ClassDef) else []
        methods = [node for node in body if isinstance(node, Function) and node.name == name]
        return (home, methods[-1], 1) if methods and not methods[-1].decorator_list else None

    def _call(self, statement: Statement, call: ast.Call, role: str, others: Sequence[ast.expr], path: str) -> bool:
        results: list[str] = []
        match role:
            case "same" | "join" | "parent" | "sibling":
                start = _parent(path) if role in ("parent", "sibling") else path
                results = self._joined(statement, start, [] if role == "same" else others)
            case "stem" | "suffix":
                endings = self._texts(statement, others[0]) if others and role == "suffix" else [""]
                results = [posixpath.splitext(path)[0] + ending for ending in endings]
            case "edit" if len(others) > 1:  # of a string
                old, new = (self._texts(statement, text)[0] for text in others[:2])
                results = [path.replace(old, new)] if WILDCARD not in old else [f"{_parent(path)}/{WILDCARD}"]
            case "edit":  # `Path.replace` moves a file
                self._note(statement, call, path, Mode.WRITE)
            case "names":
                self._note(statement, call, f"{path}/{WILDCARD}", Mode.LIST)
            case "iterdir" | "glob" | "rglob" | "matches":
                start = f"{path}/{WILDCARD}" if role in ("iterdir", "rglob") else path
                globs = self._joined(statement, start, others[:1] if role.endswith("glob") else [])
                results = [re.sub(r"(\*+/?|\?|\[.*?\])+", WILDCARD, glob) for glob in globs]
                for result in results:
                    self._note(statement, call, result, Mode.LIST)
            case "open":
                modes = [*others[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "mode")]
                letters = {char for mode in modes for text in self._texts(statement, mode) for char in text[:2]}
                use = Mode.WRITE if letters & set("wax+") else Mode.EITHER if WILDCARD in letters else Mode.READ
                self._note(statement, call, path, use)
            case _ if role != "show":
                self._note(statement, call, path, Mode[role.upper()])
        for result in results:
            self._follow(statement, call, result)
        return True

    # ---- text ----

    def _joined(self, statement: Statement, path: str, pieces: Sequence[ast.expr]) -> list[str]:
        paths = [path]
        for piece in pieces:
            paths = [posixpath.join(start, text) for start in paths for text in self._texts(statement, piece)]
        return paths

    def _texts(self, statement: Statement, node: ast.AST, marked: ast.AST | None = None) -> list[str]:
        """The globs for a string, parts of which may be constants. `_MARK` stands for the `marked` expression."""

        def written_out(tree: Any) -> Any:
            if marked and tree is marked:
                return ast.Constant(_MARK)
            if isinstance(tree, ast.Name | ast.Attribute) and (value := self._constant(statement, tree)):
                return value
            if isinstance(tree, ast.AST):
                return type(tree)(**{name: written_out(field) for name, field in ast.iter_fields(tree)})
            return list(map(written_out, tree)) if isinstance(tree, list) else tree

        return [filled_in(template, statement.unit) for template in templates(written_out(node))]

    def _constant(self, statement: Statement, node: ast.AST) -> ast.expr | None:
        use = self._use_of(statement, node)
        if use and (text := _CONSTANTS.get(self.resolver.outside_name(use))):
            return ast.Constant(text)
        binder = self._only_binder(use)
        return binder.assigned_value() if binder and self._assigned_attributes.isdisjoint(binder.part.binds) else None

    @cached_property
    def _assigned_attributes(self) -> set[str]:
        """Such as `NAME` for `settings.NAME = value`."""
        refs = (ref for statement in self.statements for ref in statement.detail.refs)
        return {ref.chain[-1] for ref in refs if ref.flags & STORE and ref.chain[1:]}

    # ---- names ----

    def _use_of(self, statement: Statement, node: ast.AST) -> Use | None:
        chain = dotted_name(node).split(".")
        return next((use for use in self.resolver.uses(statement) if list(use.ref.chain) == chain), None)

    def _outside(self, statement: Statement, node: ast.AST) -> str:
        return self.resolver.outside_name(use) if (use := self._use_of(statement, node)) else ""

    def _only_binder(self, use: Use | None) -> Statement | None:
        origin = self.resolver.origin(use.symbol) if use and not use.rest else None
        binders = [*origin.binders, *origin.late_binders] if isinstance(origin, Symbol) else []
        return binders[0] if len(binders) == 1 and isinstance(binders[0], Statement) else None

    def _uses_of(self, symbol: Symbol) -> Iterator[Use]:
        uses = (use for statement in self.statements for use in self.resolver.uses(statement))
        return (use for use in uses if self.resolver.origin(use.symbol) is symbol)

    # ---- variables ----

    def _assigned(self, statement: Statement, target: ast.expr, path: str) -> bool:
        if isinstance(target, ast.Attribute):
            return self._attribute(statement, target.attr, path)
        if not isinstance(target, ast.Name):
            return False
        scope = _scope_around(statement, target)
        if isinstance(scope, ast.ClassDef) and not self._attribute(statement, target.id, path):
            return False  # a library's base class may read it
        readers = [(statement, read) for read in reads_of(scope or statement.syntax.root, target.id)]
        if use := self._use_of(statement, target):
            readers += self._global_reads(use.symbol)
        for reader in readers:
            self._follow(*reader, path)
        return bool(readers) or not (use and self.is_offered(use.symbol))

    def _attribute(self, home: Statement, name: str, path: str) -> bool:
        """Follow it on any object, since there is no telling which it is. False if nothing reads it."""
        reads = self._reads(name, _is_attribute)
        for statement, node in reads:
            if statement is home and _own_attribute(node):
                self._follow(statement, node, path)
            else:
                self._namesakes.append((statement, node, path))
        return bool(reads)

    def _reads(self, name: str, is_read: Callable[[ast.AST, str], bool]) -> list[Read]:
        statements = (statement for statement in self.statements if name in statement.code)
        return [
            (statement, node) for statement in statements for node in statement.syntax.parents if is_read(node, name)
        ]

    def _parameter(self, statement: Statement, function: Function, name: str, path: str) -> bool:
        for read in reads_of(function, name):
            self._follow(statement, read, path)
        return name in [parameter.arg for parameter in parameters(function.args)]

    def _returned(self, statement: Statement, node: ast.Return, path: str) -> bool:
        function = _scope_around(statement, node)
        if function is not statement.syntax.root or not isinstance(function, Function):
            return False
        symbol = self.resolver.symbol(statement.unit, function.name)
        calls = [(reader, reader.syntax.parents[read], read) for reader, read in self._global_reads(symbol)]
        for reader, call, _ in calls:
            self._follow(reader, call, path)
        is_called = all(isinstance(call, ast.Call) and call.func is read for _, call, read in calls)
        return is_called and (bool(calls) or not self.is_offered(symbol))

    def _global_reads(self, symbol: Symbol) -> list[Read]:
        spellings = dict.fromkeys(
            (use.statement, ".".join(use.ref.chain[: use.links])) for use in self._uses_of(symbol)
        )
        return [(statement, read) for statement, name in spellings for read in reads_of(statement.syntax.root, name)]


def reads_of(tree: ast.AST, dotted: str) -> list[ast.AST]:
    """The expressions that read a name such as `HERE` or `paths.HERE`."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in names if isinstance(node.ctx, ast.Load) and dotted_name(node) == dotted]


def _text_around(statement: Statement, node: ast.AST) -> ast.AST | None:
    """The f-string, `+`, `%` or `format` that makes a longer text from `node`."""
    parent = statement.syntax.parents[node]
    outer = statement.syntax.parents.get(parent)
    match parent, outer:
        case (ast.FormattedValue(), _) | (ast.Tuple(), ast.BinOp(op=ast.Mod())):
            return outer
        case ast.BinOp(op=ast.Add() | ast.Mod()) | ast.Call(func=ast.Attribute(value=ast.Constant(), attr="format")), _:
            return parent
    return None


def _continuation(template: str) -> str:
    """What a text adds to the path in it. In a sentence, a command or SQL, the path ends at a blank or a quote."""
    before, mark, after = template.partition(_MARK)
    return _END_OF_PATH.split(after)[0] if before or _END_OF_PATH.match(after) else after if mark else ""


def _is_attribute(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.ctx, ast.Load)


def _is_item(node: ast.AST, key: str) -> bool:
    return isinstance(node, ast.Subscript) and text_of(node.slice) == key and isinstance(node.ctx, ast.Load)


def _own_attribute(node: ast.AST) -> str:
    """`x` for `self.x`."""
    return node.attr if isinstance(node, ast.Attribute) and dotted_name(node.value) == "self" else ""


def _scope_around(statement: Statement, node: ast.AST) -> ast.AST | None:
    scopes = (outer for outer in statement.syntax.ancestors(node) if isinstance(outer, Function | ast.ClassDef))
    return next(scopes, None)


def _parameter_with_default(arguments: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return next((parameter.arg for parameter, value in pairs if value is default), "")


def _parent(path: str) -> str:
    return posixpath.normpath(f"{path}/..")
