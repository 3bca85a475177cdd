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
from typing import NamedTuple

from jodpy.program.graph import Statement, Symbol, Use, statement_of
from jodpy.program.patterns import WILDCARD, filled_in
from jodpy.program.resolve import Resolver
from jodpy.source.guards import dotted_name, parameters
from jodpy.source.strings import templates

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Mode(Enum):
    NAME = "only its name is used"
    READ = "is read"
    LIST = "is listed"
    WRITE = "is written"
    ESCAPE = "may be read or written"


class PathUse(NamedTuple):
    path: str
    mode: Mode
    place: str


def _table(**rows: str) -> dict[str, str]:
    return {name: role for role, names in rows.items() for name in names.split()}


# What a function does with its first argument, and a method with its object.
_FUNCTIONS = _table(
    same="""builtins.str builtins.sorted builtins.list builtins.tuple builtins.set builtins.reversed builtins.next
        builtins.iter builtins.max builtins.min os.fspath os.path.abspath os.path.realpath os.path.normpath
        os.path.expanduser os.path.splitext""",
    join="os.path.join pathlib.Path pathlib.PurePath pathlib.PosixPath",
    parent="os.path.dirname",
    name="os.path.basename builtins.print builtins.len builtins.bool builtins.repr logging.getLogger",
    open="builtins.open io.open codecs.open gzip.open bz2.open lzma.open zipfile.ZipFile tarfile.open",
    read="""os.path.exists os.path.isfile os.path.isdir os.path.getsize dotenv.load_dotenv dotenv.dotenv_values
        logging.config.fileConfig jinja2.FileSystemLoader xml.etree.ElementTree.parse lxml.etree.parse shutil.copy
        shutil.copyfile shutil.copytree openpyxl.load_workbook numpy.load numpy.loadtxt pandas.read_csv
        pandas.read_excel pandas.read_json pandas.read_parquet pandas.read_table polars.read_csv polars.scan_csv
        polars.read_parquet polars.scan_parquet""",
    names="os.listdir os.walk",
    iterdir="os.scandir",
    matches="glob.glob glob.iglob",
    write="os.mkdir os.makedirs os.remove os.unlink os.rename os.replace shutil.rmtree logging.FileHandler",
    nothing="sys.path.insert sys.path.append sys.path.extend sys.path.remove site.addsitedir",
)
_METHODS = _table(
    same="resolve absolute expanduser as_posix",
    join="joinpath",
    sibling="with_name",
    suffix="with_suffix",
    open="open",
    read="read_text read_bytes exists is_file is_dir",
    iterdir="iterdir",
    glob="glob",
    rglob="rglob",
    write="write_text write_bytes mkdir touch unlink rmdir rename",
)
_LOG_METHODS = ("debug", "info", "warning", "error", "exception", "critical")
_MOST_PATHS = 8  # through one expression; a loop that climbs the folders makes them without end


class PathTracer:
    def __init__(
        self, resolver: Resolver, statements: Sequence[Statement], is_offered: Callable[[Symbol], bool]
    ) -> None:
        """`statements` are all that may run. `is_offered` says which globals other code may get hold of."""
        self.resolver, self.statements, self.is_offered = resolver, statements, is_offered
        self._found: list[PathUse] = []
        self._seen: set[tuple[ast.AST, str]] = set()
        self._visits: Counter[ast.AST] = Counter()

    def trace(self, statement: Statement, starts: Sequence[ast.AST], path: str) -> list[PathUse]:
        self._found, self._seen, self._visits = [], set(), Counter()
        for node in starts:
            self._follow(statement, node, path)
        return self._found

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
        parent = statement.syntax.parents[node]
        if self._visits[node] > _MOST_PATHS:
            self._note(statement, node, path, Mode.ESCAPE)
        elif (derived := self._derived(statement, node, parent, path)) is not None:
            for result in derived:
                self._follow(statement, parent, result)
        elif not self._passed_on(statement, node, parent, path):
            self._note(statement, node, path, Mode.ESCAPE)

    def _derived(self, statement: Statement, node: ast.AST, parent: ast.AST, path: str) -> list[str] | None:
        """The paths that the expression around `node` gives. None if it is no expression on paths."""
        match parent:
            case ast.Attribute(attr="parent"):
                return [_parent(path)]
            case ast.Attribute(attr="name" | "stem" | "suffix"):
                self._note(statement, node, path, Mode.NAME)
                return []
            case ast.BinOp(op=ast.Div()) if node is parent.left:
                return self._joined(statement, path, [parent.right])
            case ast.BinOp(op=ast.Add()) if node is parent.left:
                return [path + text for text in self._texts(statement, parent.right)]
            case ast.JoinedStr(values=[first, *rest]) if node is first:
                return [path + text for text in _globs(ast.JoinedStr(rest), statement)]
            case ast.IfExp(test=test) if node is test:
                return []
            case ast.Compare():
                if path.endswith(".py"):  # a folder is compared to see whether it is on `sys.path`
                    self._note(statement, node, path, Mode.NAME)
                return []
            case ast.If() | ast.While() | ast.Assert() | ast.UnaryOp() | ast.Expr() | ast.Raise():
                return []
            case ast.FormattedValue() | ast.JoinedStr() | ast.IfExp() | ast.BoolOp() | ast.Starred() | ast.keyword():
                return [path]
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.ListComp() | ast.GeneratorExp():
                return [path]
            case ast.Subscript(value=value) if node is value and not isinstance(parent.slice, ast.Slice):
                return [path]
        return None

    def _passed_on(self, statement: Statement, node: ast.AST, parent: ast.AST, path: str) -> bool:
        """Follow a path into a call or a variable. False if there is no telling where it goes."""
        outer = statement.syntax.parents.get(parent)
        match parent, outer:
            case ast.Attribute(attr="parents"), ast.Subscript(slice=ast.Constant(value=int(level))):
                self._follow(statement, outer, posixpath.normpath(path + "/.." * (level + 1)))
                return True
            case ast.Attribute(attr=method), ast.Call() if outer.func is parent and method in _METHODS:
                return self._call(statement, outer, _METHODS[method], outer.args, path)
            case ast.Call(), _:
                return self._argument(statement, parent, node, path)
            case ast.Assign(targets=targets), _:
                return all(self._assigned(statement, target, path) for target in targets)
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
        use = self._use_of(statement, call.func)
        role = _FUNCTIONS.get(self.resolver.outside_name(use)) if use else None
        is_message = isinstance(call.func, ast.Attribute) and call.func.attr in _LOG_METHODS
        if is_message or isinstance(statement.syntax.parents[call], ast.Raise) or role == "nothing":
            return True
        if role:
            is_first = node is next(iter([*call.args, *call.keywords]))
            return (is_first or role == "name") and self._call(statement, call, role, call.args[1:], path)
        origin = self.resolver.origin(use.symbol) if use and not use.rest else None
        home = origin.binders[0] if isinstance(origin, Symbol) and len(origin.binders) == 1 else None
        if not isinstance(home, Statement) or not isinstance(function := home.syntax.root, Function):
            return False
        names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
        given = dict(zip(call.args, names, strict=False)) | {keyword: keyword.arg or "" for keyword in call.keywords}
        return self._parameter(home, function, given.get(node, ""), path)  # type: ignore[call-overload]

    def _call(self, statement: Statement, call: ast.Call, role: str, others: Sequence[ast.expr], path: str) -> bool:
        results: list[str] = []
        match role:
            case "same" | "join" | "parent" | "sibling":
                start = _parent(path) if role in ("parent", "sibling") else path
                results = self._joined(statement, start, [] if role == "same" else others)
            case "suffix":
                results = [posixpath.splitext(path)[0] + text for text in self._texts(statement, others[0])]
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
                texts = [text.partition(":")[0] for mode in modes for text in _globs(mode, statement)]
                letters = set("".join(texts))
                use = Mode.WRITE if letters & set("wax+") else Mode.ESCAPE if WILDCARD in letters else Mode.READ
                self._note(statement, call, path, use)
            case _:
                self._note(statement, call, path, Mode[role.upper()])
        for result in results:
            self._follow(statement, call, result)
        return True

    def _joined(self, statement: Statement, path: str, pieces: Sequence[ast.expr]) -> list[str]:
        paths = [path]
        for piece in pieces:
            paths = [posixpath.join(start, text) for start in paths for text in self._texts(statement, piece)]
        return paths

    def _texts(self, statement: Statement, node: ast.expr) -> list[str]:
        """The globs for a string, which may be written out in a noun."""
        use = self._use_of(statement, node)
        if use and self.resolver.outside_name(use) in ("os.pardir", "os.path.pardir"):
            return [".."]
        origin = self.resolver.origin(use.symbol) if use and not use.rest else None
        binders = [*origin.binders, *origin.late_binders] if isinstance(origin, Symbol) else []
        is_constant = len(binders) == 1 and isinstance(binders[0], Statement)
        return _globs(statement_of(binders[0]).assigned_value() if is_constant else node, statement)

    def _use_of(self, statement: Statement, node: ast.AST) -> Use | None:
        chain = dotted_name(node).split(".")
        return next((use for use in self.resolver.uses(statement) if list(use.ref.chain) == chain), None)

    # ---- variables ----

    def _assigned(self, statement: Statement, target: ast.expr, path: str) -> bool:
        scope = _scope_around(statement, target)
        if isinstance(target, ast.Attribute) or (isinstance(target, ast.Name) and isinstance(scope, ast.ClassDef)):
            name = target.attr if isinstance(target, ast.Attribute) else target.id
            readers = list(self._attribute_reads(name))
        elif not isinstance(target, ast.Name):
            return False
        else:
            name, readers = target.id, []
        if isinstance(target, ast.Name):
            readers += [(statement, read) for read in reads_of(scope or statement.syntax.root, name)]
            if use := self._use_of(statement, target):
                readers += self._global_reads(use.symbol)
                if not readers and self.is_offered(use.symbol):
                    return False
        for reader, read in readers:
            self._follow(reader, read, path)
        return bool(readers) or isinstance(target, ast.Name)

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

    def _global_reads(self, symbol: Symbol) -> list[tuple[Statement, ast.AST]]:
        found = []
        for statement in self.statements:
            uses = [use for use in self.resolver.uses(statement) if self.resolver.origin(use.symbol) is symbol]
            for name in dict.fromkeys(".".join(use.ref.chain[: use.links]) for use in uses):
                found += [(statement, read) for read in reads_of(statement.syntax.root, name)]
        return found

    def _attribute_reads(self, name: str) -> Iterator[tuple[Statement, ast.AST]]:
        """Of any object, since there is no telling which it is."""
        for statement in self.statements:
            for node in ast.walk(statement.syntax.root):
                if isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.ctx, ast.Load):
                    yield statement, node


def reads_of(tree: ast.AST, dotted: str) -> list[ast.AST]:
    """The expressions that read a name such as `HERE` or `paths.HERE`."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in names if isinstance(node.ctx, ast.Load) and dotted_name(node) == dotted]


def _scope_around(statement: Statement, node: ast.AST) -> ast.AST | None:
    scopes = (outer for outer in statement.syntax.ancestors(node) if isinstance(outer, Function | ast.ClassDef))
    return next(scopes, None)


def _parameter_with_default(arguments: ast.arguments, default: ast.AST) -> str:
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return next((parameter.arg for parameter, value in pairs if value is default), "")


def _globs(node: ast.expr | None, statement: Statement) -> list[str]:
    return [filled_in(template, statement.unit) for template in templates(node)]


def _parent(path: str) -> str:
    return posixpath.normpath(f"{path}/..")
