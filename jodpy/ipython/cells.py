"""Cuts the text that a session ran into statements, and knows which of them ran."""

import __future__

import ast
import re
import sys
import warnings
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType

from jodpy.errors import JodError
from jodpy.program.splice import Edit, splice
from jodpy.program.syntax import FunctionNode, text_of
from jodpy.source.module import Source
from jodpy.source.names import statement_start
from jodpy.source.text import Locator, line_start
from jodpy.source.words import Definition

FINISHED = sys.maxsize  # as the line at which a cell stopped

Replacements = dict[ast.AST, str]

_TIMERS = ("time", "prun")
_RUNS_ITS_CELL = (*_TIMERS, "capture", "jod")
_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Cell:
    """A text that Python was given: a cell after IPython transformed it, a magic's body, or a file."""

    text: str
    place: str
    number: int = 0  # in the history
    stopped_at: int = 0  # the line that failed or is still running; 0 if that is not known
    is_file: bool = False
    is_timed: bool = False

    @cached_property
    def body(self) -> tuple[ast.stmt, ...]:
        """Its top-level statements, without those that an error kept from running."""
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            return tuple(top for top in ast.parse(self.text).body if _first_line(top) <= (self.stopped_at or FINISHED))
        return ()

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.text)

    def statements(self, transform: Callable[[str], str] | None = None) -> Iterator["CellStatement"]:
        """All that run in the global scope, in order. With `transform`, a magic gives way to the code that it runs."""
        for statement in (CellStatement(node, top, self) for top in self.body for node in global_statements(top)):
            inner = transform and self._run_by(statement, transform)
            yield from inner.statements(None if inner.is_file else transform) if inner else [statement]

    def _run_by(self, statement: "CellStatement", transform: Callable[[str], str]) -> "Cell | None":
        magic, texts = magic_call(statement.node)
        if (magic, len(texts)) == ("time", 1) or (magic in _RUNS_ITS_CELL and len(texts) == 2):
            stopped_at = FINISHED if magic == "jod" and statement.surely_ran else 0  # the others can swallow an error
            return Cell(transform(texts[-1]), self.place, self.number, stopped_at, is_timed=magic in _TIMERS)
        words = [word.strip("'\"") for word in texts[0].split()] if magic == "run" else []
        for file in (word if word.endswith((".py", ".ipynb")) else f"{word}.py" for word in words):
            with suppress(OSError, JodError):
                text = Source("", file, Path(file).read_bytes()).text()
                return Cell(text, Path(file).name, self.number, is_file=True)
        return None


@dataclass(eq=False)
class CellStatement:
    node: ast.stmt
    top: ast.stmt  # the top-level statement that holds it, or itself
    cell: Cell

    @property
    def surely_ran(self) -> bool:
        return self.node is self.top and (self.node.end_lineno or 0) < self.cell.stopped_at

    @cached_property
    def meaning(self) -> str:
        """Equal for statements that differ only in comments and layout."""
        return ast.dump(self.node)

    @cached_property
    def binds(self) -> set[str]:
        failed = [top for top in self.cell.body[-2:] if (top.end_lineno or 0) >= self.cell.stopped_at > 0]
        match self.node:
            case ast.FunctionDef() | ast.ClassDef() | ast.Assign([ast.Name()]) if failed == [self.node]:
                return set()  # it failed, and these bind their name only at the end
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                return {name}
            case ast.Import() | ast.ImportFrom():
                return set(self.imports)
            case ast.AnnAssign(value=None):
                return set()
        return {node.id for node in self._own if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}

    @cached_property
    def stores(self) -> set[tuple[str, str]]:
        """(name, attribute) for each `name.attribute = ...`, and (name, "") for deeper stores."""
        found = set()
        for node in self._own:
            match node:
                case ast.Attribute(ast.Name(name), attribute, ast.Store() | ast.Del()):
                    found.add((name, attribute))
                case ast.Call(ast.Name("setattr"), [ast.Name(name), ast.Constant(str(attribute)), _]):
                    found.add((name, attribute))
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    found.add((root_name(node), ""))
        return found

    @cached_property
    def mentions(self) -> set[str]:
        return names_in(self.node)

    @cached_property
    def reads(self) -> set[str]:
        """The names that it reads as it runs, not those that its functions read later. Annotations do not count."""
        augmented = {root_name(self.node.target)} if isinstance(self.node, ast.AugAssign) else set()
        return early_names(self.node) | augmented

    @cached_property
    def _own(self) -> list[ast.AST]:
        """Its nodes, without those of inner statements and inner scopes."""
        found: list[ast.AST] = [self.node]
        for node in found:
            found += [child for child in ast.iter_child_nodes(node) if not isinstance(child, (ast.stmt, *_OWN_SCOPE))]
        return found

    @cached_property
    def imports(self) -> dict[str, tuple[str, str]]:
        """For each name that it imports, the module and any member of it."""
        match self.node:
            case ast.Import(aliases):
                tops = {alias: alias.name.partition(".")[0] for alias in aliases}
                return {alias.asname or top: (alias.name if alias.asname else top, "") for alias, top in tops.items()}
            case ast.ImportFrom(module, aliases, level):
                return {alias.asname or alias.name: ("." * level + (module or ""), alias.name) for alias in aliases}
        return {}

    def updates(self, name: str) -> bool:
        """Whether it makes a name's value from its earlier one, as `n += 1` and `f = cache(f)` do."""
        return name in self.binds and name in self.reads and not hasattr(self.node, "body")

    def value_for(self, target: str) -> ast.expr | None:
        """The expression that it assigns to `name` or `name.attribute`, where one can be pointed at."""
        if not isinstance(self.node, ast.Assign | ast.AnnAssign):
            return None
        targets = self.node.targets if isinstance(self.node, ast.Assign) else [self.node.target]
        pairs = [(left, self.node.value) for left in targets]
        for left, right in pairs:
            if ast.unparse(left) == target:
                return right
            if isinstance(left, ast.Tuple | ast.List) and isinstance(right, ast.Tuple | ast.List):
                has_star = any(isinstance(item, ast.Starred) for item in (*left.elts, *right.elts))
                if not has_star:
                    pairs += zip(left.elts, right.elts, strict=False)
        return None

    @property
    def decorators(self) -> list[ast.expr]:
        return self.node.decorator_list if isinstance(self.node, Definition) else []

    @property
    def first_line(self) -> int:
        return _first_line(self.node)

    def compiles_to(self, live: CodeType) -> bool:
        """Whether `live` is the code of a function in this statement."""
        if not self.first_line <= live.co_firstlineno <= (self.node.end_lineno or 0):
            return False
        # An import in the same unit changes the bytecode, so the unit must be the one that was compiled then.
        unit = self.cell.body if self.cell.is_file or self.cell.is_timed else (self.top,)
        code = compiled(unit, live.co_flags & __future__.annotations.compiler_flag)
        codes = codes_within(code) if code else ()
        if self.cell.is_timed:  # %time spaces its line anew
            return _without_columns(live) in map(_without_columns, codes)
        return live in codes

    def segment(self, node: ast.AST, replacements: Replacements | None = None) -> str:
        """The text of one of its nodes. Inner nodes can be given new text."""
        locator, text = self.cell.locator, self.cell.text
        start = statement_start(node, text, locator) if isinstance(node, ast.stmt) else locator.start(node)
        edits = [Edit(locator.start(inner), locator.end(inner), new) for inner, new in (replacements or {}).items()]
        return splice(text, start, locator.end(node), edits)

    def text(self, replacements: Replacements | None = None, code: str = "") -> str:
        """The statement as typed, or `code` in its place, with its comments and out of any block."""
        locator, text = self.cell.locator, self.cell.text
        start = statement_start(self.node, text, locator)
        margin = text[line_start(text, start) : start]
        indent = "" if margin.strip() else margin  # it may follow a semicolon or a colon
        earlier = reversed(locator.lines[: self.first_line - 1]) if margin == indent else ()
        comments = [line.strip() for line in takewhile(re.compile(rf"\s*$|{indent}#(?!!)").match, earlier)]
        closing = rf"(\n{indent}[ \t]+#.*)*" if isinstance(self.node, Definition) and not code else ""
        after = re.match(rf"([ \t]*#.*)?{closing}", text[locator.end(self.node) :])
        typed = (code or self.segment(self.node, replacements)) + (after[0].rstrip() if after else "")
        return "\n".join([*reversed(comments), _dedented(typed, indent) if indent and not code else typed]).lstrip()


def names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def early_names(node: ast.AST, without: Container[ast.AST] = ()) -> set[str]:
    """The names that are read as `node` runs: not in functions' bodies, annotations or the nodes in `without`."""
    ran = [node] if node not in without else []
    for current in ran:
        later = [getattr(current, "annotation", None), getattr(current, "returns", None)]
        if isinstance(current, FunctionNode):
            later += [current.body] if isinstance(current, ast.Lambda) else current.body
        ran += [child for child in ast.iter_child_nodes(current) if child not in later and child not in without]
    return {name.id for name in ran if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}


def defaults_of(node: FunctionNode, live: FunctionType) -> list[tuple[ast.expr, object]]:
    """Each default as typed, with the value that it has."""
    keywords = live.__kwdefaults__ or {}
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    named = [(default, keywords[name.arg]) for name, default in pairs if default and name.arg in keywords]
    return [*zip(node.args.defaults, live.__defaults__ or (), strict=False), *named]


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[c](d)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def global_statements(node: ast.stmt) -> Iterator[ast.stmt]:
    """A statement, and those in its blocks that run in the same scope."""
    yield node
    if isinstance(node, Definition):
        return
    for child in ast.iter_child_nodes(node):
        for inner in child.body if isinstance(child, ast.ExceptHandler | ast.match_case) else [child]:
            if isinstance(inner, ast.stmt):
                yield from global_statements(inner)


def magic_call(node: ast.stmt) -> tuple[str, list[str]]:
    """The name of the magic that a statement calls, with its line and the body of its cell."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), [ast.Constant(str(magic)), *rest])):
            return magic, [text_of(argument) or "" for argument in rest] or [""]
    return "", []


@lru_cache(maxsize=64)
def compiled(code: str | tuple[ast.stmt, ...], flags: int = 0) -> CodeType | None:
    """None if Python refuses it."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        source = code if isinstance(code, str) else ast.Module(list(code), [])
        return compile(source, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)  # type: ignore[no-any-return]
    return None


def codes_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_within(constant)


def _without_columns(code: CodeType) -> CodeType:
    constants = (_without_columns(inner) if isinstance(inner, CodeType) else inner for inner in code.co_consts)
    return code.replace(co_linetable=b"", co_consts=tuple(constants))


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _dedented(code: str, indent: str) -> str:
    """A statement whose first line has lost `indent` already. The lines of long strings stay as they are."""
    tree = ast.parse(f"if 1:\n{indent}{code}")
    strings = [node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr)]
    inside = {number for string in strings for number in range(string.lineno + 1, (string.end_lineno or 0) + 1)}
    lines = enumerate(code.split("\n"), 2)
    return "\n".join(line if number in inside else line.removeprefix(indent) for number, line in lines)
