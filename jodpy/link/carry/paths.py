"""Follows a path that starts at a module's file through the code, to each place where it is used.

A path is a glob below the import root, in which `*` stands for text that is not written out. It also stands
for any collection of such paths.
"""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from jodpy.link.carry.code import MARK, Code, reads_of
from jodpy.link.carry.operations import COPIES, FUNCTIONS, METHODS, TAKING_METHODS
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.patterns import WILDCARD
from jodpy.program.syntax import text_of
from jodpy.source.guards import dotted_name, parameters

Function = ast.FunctionDef | ast.AsyncFunctionDef

_END_OF_PATH = re.compile(r"""[\s'")]""")
_OPEN_TEXT = re.compile(r"(\*|\{[^{}/]*\}|%(\(\w+\))?\d*[sd])+")  # with the fields that `format` or `%` may fill in
_TIMES = {"getmtime", "getctime", "st_mtime", "st_ctime"}
_MOST_GUESSED = 300  # steps of one trace; in a large program, namesakes lead everywhere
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
    is_sure: bool = True  # false past an attribute or a method that is known only by its name


class PathTracer:
    def __init__(self, code: Code, is_offered: Callable[[Symbol], bool], is_guessed: Callable[[Unit], bool]) -> None:
        """`is_offered` says which globals other code may get hold of, and `is_guessed` which modules may never run."""
        self.code, self.is_offered, self.is_guessed = code, is_offered, is_guessed

    def trace(self, statement: Statement, starts: Sequence[ast.AST], path: str) -> list[PathUse]:
        self._found: list[PathUse] = []
        self._seen: set[tuple[ast.AST, str]] = set()
        self._visits: Counter[ast.AST] = Counter()
        self._guesses, pending = 0, [(statement, node, path) for node in starts]
        while pending:
            self._namesakes: list[tuple[Statement, ast.AST, str]] = []  # attributes and keys, perhaps of another object
            for start in pending:
                self._follow(*start)
            self._guesses, pending = self._guesses + 1, self._namesakes
        return self._found

    def paths_met(self) -> list[str]:
        """All that the last trace saw the code make, whatever became of them."""
        return sorted({posixpath.normpath(path) for _, path in self._seen})

    def _note(self, statement: Statement, node: ast.AST, path: str, mode: Mode) -> None:
        path = posixpath.normpath(_OPEN_TEXT.sub(WILDCARD, path))
        if mode in (Mode.WRITE, Mode.EITHER) and self._guesses:
            is_far_fetched = self._guesses > 1 or self.is_guessed(statement.unit) or WILDCARD in path
            mode = Mode.ESCAPE if is_far_fetched else Mode.EITHER
        is_outer_name = mode is Mode.NAME and path.rpartition("/")[2] in (".", "..")  # which does not travel
        place = statement.place(statement.syntax.span(node)[0])
        self._found.append(PathUse(path, Mode.ESCAPE if is_outer_name else mode, place, not self._guesses))

    def _follow(self, statement: Statement, node: ast.AST, path: str) -> None:
        """Go on from an expression whose value is `path`."""
        if (node, path) in self._seen:
            return
        self._seen.add((node, path))
        self._visits[node] += 1
        if self._visits[node] > _MOST_PATHS or (self._guesses and len(self._seen) > _MOST_GUESSED):
            self._note(statement, node, path, Mode.ESCAPE)
            self._found[-1] = self._found[-1]._replace(is_sure=False)
        elif text := _text_around(statement, node):
            for template in self.code.texts(statement, text, marked=node):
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
            case ast.Attribute(attr="parents"):
                return [_parent(path, levels) for levels in _levels(statement.syntax.parents[parent], path)]
            case ast.Attribute(attr="name" | "stem" | "suffix"):
                self._note(statement, node, path, Mode.NAME)
                return []
            case ast.BinOp(op=ast.Div()):
                return self.code.joined(statement, path, [parent.right] if node is parent.left else [])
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
                self._namesakes += [(*item, path) for item in self.code.item_reads(key)]
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.ListComp() | ast.GeneratorExp():
                return [path]
            case ast.Subscript(value=value, slice=index) if node is value:
                return self._item(statement, node, index, path)
        return None

    def _item(self, statement: Statement, node: ast.AST, index: ast.expr, path: str) -> list[str] | None:
        if isinstance(index, ast.Slice):  # as in `__file__[:-3]`
            return [posixpath.splitext(path)[0]] if path.endswith(".py") and not index.lower else None
        is_split = isinstance(node, ast.Call) and FUNCTIONS.get(self.code.outside(statement, node.func)) in (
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
            case ast.Attribute(attr=method), ast.Call() if outer.func is parent and method in METHODS:
                return self._call(statement, outer, METHODS[method], outer.args, path)
            case ast.Call(func=callee), _ if node is callee:  # no path can be called, so this is a namesake
                return True
            case ast.Call(), _:
                return isinstance(outer, ast.Raise) or self._argument(statement, parent, node, path)
            case ast.Assign(targets=targets), _:
                return False not in [self._assigned(statement, target, path) for target in targets]
            case ((ast.AnnAssign() | ast.For() | ast.comprehension() | ast.NamedExpr()), _):
                if isinstance(parent, ast.NamedExpr):
                    self._follow(statement, parent, path)
                return self._assigned(statement, parent.target, path)
            case ast.AugAssign(target=target, op=operator, value=value), _ if node is target:
                endings = [
                    ("/" if isinstance(operator, ast.Div) else "") + text for text in self.code.texts(statement, value)
                ]
                return all(path.endswith(text) or self._assigned(statement, target, path + text) for text in endings)
            case ast.arguments(), ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._parameter(statement, outer, _parameter_with_default(parent, node), path)
            case ast.Return(), _:
                return self._returned(statement, parent, path)
        return False

    # ---- calls ----

    def _argument(self, statement: Statement, call: ast.Call, node: ast.AST, path: str) -> bool:
        if callee := self._callee(statement, call):
            home, function, skipped = callee
            return self._parameter(home, function, _parameter_given(function, skipped, call, node), path)
        dotted, arguments = self.code.outside(statement, call.func), [*call.args, *call.keywords]
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        role, position = FUNCTIONS.get(dotted) or TAKING_METHODS.get(method), arguments.index(node)
        for home, namesake in self.code.functions(method) if method and not role and not dotted else ():
            reads = reads_of(namesake, _parameter_given(namesake, 1, call, node))
            self._namesakes += [(home, read, path) for read in reads]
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
            binder = self.code.only_binder(self.code.use_of(statement, call.func))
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
                results = self.code.joined(statement, start, [] if role == "same" else others)
            case "stem" | "suffix":
                endings = self.code.texts(statement, others[0]) if others and role == "suffix" else [""]
                results = [posixpath.splitext(path)[0] + ending for ending in endings]
            case "edit" if len(others) > 1:  # of a string
                old, new = (self.code.texts(statement, text)[0] for text in others[:2])
                results = [path.replace(old, new)] if WILDCARD not in old else [f"{_parent(path)}/{WILDCARD}"]
            case "edit":  # `Path.replace` moves a file
                self._note(statement, call, path, Mode.WRITE)
            case "split":  # to take its name, or to climb
                outer = statement.syntax.parents[call]
                is_name = isinstance(outer, ast.Subscript) and ast.unparse(outer.slice) == "-1"
                unknown = Mode.EITHER if path.endswith(".py") else Mode.ESCAPE
                self._note(statement, call, path, Mode.NAME if is_name else unknown)
            case "names":
                self._note(statement, call, f"{path}/{WILDCARD}", Mode.LIST)
            case "iterdir" | "glob" | "rglob" | "matches":
                start = f"{path}/{WILDCARD}" if role in ("iterdir", "rglob") else path
                globs = self.code.joined(statement, start, others[:1] if role.endswith("glob") else [])
                results = [re.sub(r"(\*+/?|\?|\[.*?\])+", WILDCARD, glob) for glob in globs]
                # Files that are chosen by their age come and go, and an unpacked file has not the time that it had.
                is_timed = any(getattr(node, "attr", "") in _TIMES for node in statement.syntax.parents)
                for result in results:
                    self._note(statement, call, result, Mode.EITHER if is_timed else Mode.LIST)
            case "open":
                modes = [*others[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "mode")]
                letters = {char for mode in modes for text in self.code.texts(statement, mode) for char in text[:2]}
                use = Mode.WRITE if letters & set("wax+") else Mode.EITHER if WILDCARD in letters else Mode.READ
                self._note(statement, call, path, use)
            case _ if role != "show":
                self._note(statement, call, path, Mode[role.upper()])
        for result in results:
            self._follow(statement, call, result)
        return True

    # ---- variables ----

    def _assigned(self, statement: Statement, target: ast.expr, path: str) -> bool:
        if isinstance(target, ast.Attribute):
            return self._attribute(statement, target.attr, path)
        if not isinstance(target, ast.Name):
            for item in target.elts[:1] if isinstance(target, ast.Tuple | ast.List) else ():
                self._assigned(statement, item, path)
            return False
        scope = _scope_around(statement, target)
        if isinstance(scope, ast.ClassDef) and not self._attribute(statement, target.id, path):
            return False  # a library's base class may read it
        readers = [(statement, read) for read in reads_of(scope or statement.syntax.root, target.id)]
        if use := self.code.use_of(statement, target):
            readers += self.code.global_reads(use.symbol)
        for reader in readers:
            self._follow(*reader, path)
        return bool(readers) or not (use and self.is_offered(use.symbol))

    def _attribute(self, home: Statement, name: str, path: str) -> bool:
        """Follow it on any object, since there is no telling which it is. False if nothing reads it."""
        reads = self.code.attribute_reads(name)
        for statement, node in reads:
            if statement is home and _own_attribute(node):
                self._follow(statement, node, path)
            else:
                self._namesakes.append((statement, node, path))
        return bool(reads)

    def _parameter(self, statement: Statement, function: Function, name: str, path: str) -> bool:
        for read in reads_of(function, name):
            self._follow(statement, read, path)
        return name in [parameter.arg for parameter in parameters(function.args)]

    def _returned(self, statement: Statement, node: ast.Return, path: str) -> bool:
        function = _scope_around(statement, node)
        if not isinstance(function, Function):
            return False
        if function is not statement.syntax.root:  # a method or a property
            for reader, read in self.code.attribute_reads(function.name):
                call = reader.syntax.parents[read]
                self._namesakes.append((reader, call if getattr(call, "func", None) is read else read, path))
            return False
        symbol = self.code.resolver.symbol(statement.unit, function.name)
        calls = [(reader, reader.syntax.parents[read], read) for reader, read in self.code.global_reads(symbol)]
        for reader, call, _ in calls:
            self._follow(reader, call, path)
        is_called = all(isinstance(call, ast.Call) and call.func is read for _, call, read in calls)
        return is_called and (bool(calls) or not self.is_offered(symbol))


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
    before, mark, after = template.partition(MARK)
    return _END_OF_PATH.split(after)[0] if before or _END_OF_PATH.match(after) else after if mark else ""


def _own_attribute(node: ast.AST) -> str:
    """`x` for `self.x`."""
    return node.attr if isinstance(node, ast.Attribute) and dotted_name(node.value) == "self" else ""


def _scope_around(statement: Statement, node: ast.AST) -> ast.AST | None:
    scopes = (outer for outer in statement.syntax.ancestors(node) if isinstance(outer, Function | ast.ClassDef))
    return next(scopes, None)


def _parameter_given(function: Function, skipped: int, call: ast.Call, argument: ast.AST) -> str:
    if isinstance(argument, ast.keyword):
        return argument.arg or ""
    pairs = zip([*function.args.posonlyargs, *function.args.args][skipped:], call.args, strict=False)
    return next((parameter.arg for parameter, given in pairs if given is argument), "")


def _parameter_with_default(arguments: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return next((parameter.arg for parameter, value in pairs if value is default), "")


def _levels(outer: ast.AST, path: str) -> Sequence[int]:
    """How far `parents` climbs: by its index, or else to every folder up to two above the import root."""
    match outer:
        case ast.Subscript(slice=ast.Constant(value=int(index))):
            return [index + 1]
    return range(1, path.count("/") + 4)


def _parent(path: str, levels: int = 1) -> str:
    return posixpath.normpath(path + "/.." * levels)
