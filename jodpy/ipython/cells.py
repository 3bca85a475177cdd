"""Cuts the text that a session ran into statements. Whether a statement really ran is not known here."""

import __future__

import ast
import warnings
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FunctionType

from jodpy.program.syntax import text_of
from jodpy.source.text import Locator, line_end
from jodpy.source.words import Definition

LAZY_ANNOTATIONS = __future__.annotations.compiler_flag

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Replacements = dict[ast.AST, str]

# The magics that run their argument as Python in the user's namespace.
_TIMERS = ("time", "prun")
_RUNNERS = (*_TIMERS, "capture", "jod")
_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Cell:
    """A text that Python was given: a cell after IPython transformed it, a magic's body, or a file."""

    text: str
    place: str
    number: int = 0  # in the history
    finished: bool = False  # it is known to have run to its end
    is_file: bool = False
    is_timed: bool = False
    _compiled: dict[tuple[ast.stmt | None, int], list[CodeType]] = field(default_factory=dict)

    @cached_property
    def body(self) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return []

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.text)

    def statements(self, transform: Callable[[str], str] | None = None) -> Iterator["CellStatement"]:
        """All that run in the global scope, in order. With `transform`, the bodies of magics too."""
        for top, before in zip(self.body, [0, *(top.end_lineno or 0 for top in self.body)], strict=False):
            for node, previous in global_statements(top, before):
                magic, texts = magic_call(node)
                if transform and ((magic, len(texts)) == ("time", 1) or (magic in _RUNNERS and len(texts) == 2)):
                    # It is not known to have finished, since these magics can swallow an error.
                    inner = Cell(transform(texts[-1]), self.place, self.number, is_timed=magic in _TIMERS)
                    yield from inner.statements(transform)
                else:
                    yield CellStatement(node, top, previous, self)

    def codes(self, top: ast.stmt, flags: int) -> list[CodeType]:
        """The code objects in a top-level statement.

        It is compiled alone or with its whole text, as it was when it ran, since an import beside it changes them.
        """
        unit = None if self.is_file or self.is_timed else top
        if (unit, flags) not in self._compiled:
            module = ast.Module([unit] if unit else self.body, [])
            try:
                with warnings.catch_warnings(action="ignore"):
                    code = compile(module, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
                self._compiled[unit, flags] = list(codes_within(code))
            except SyntaxError:
                self._compiled[unit, flags] = []
        return self._compiled[unit, flags]


@dataclass(eq=False)
class CellStatement:
    node: ast.stmt
    top: ast.stmt  # the top-level statement that holds it, or itself
    previous: int  # the last line of the code before it
    cell: Cell

    @property
    def surely_ran(self) -> bool:
        return self.cell.finished and self.node is self.top

    @cached_property
    def meaning(self) -> str:
        """Equal for statements that differ only in comments and layout."""
        return ast.dump(self.node)

    @cached_property
    def binds(self) -> set[str]:
        if isinstance(self.node, Definition):
            return {self.node.name}
        if isinstance(self.node, ast.Import | ast.ImportFrom):
            return {alias.asname or alias.name.partition(".")[0] for alias in self.node.names}
        if isinstance(self.node, ast.AnnAssign) and self.node.value is None:
            return set()
        return {node.id for node in self._own if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}

    @cached_property
    def stores(self) -> set[tuple[str, str]]:
        """(name, attribute) for each `name.attribute = ...`, and (name, "") for deeper stores."""
        found = set()
        for node in self._own:
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                is_direct = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
                found.add((root_name(node), getattr(node, "attr", "") if is_direct else ""))
            match node:
                case ast.Call(ast.Name("setattr"), [ast.Name(name), ast.Constant(str(attribute)), _]):
                    found.add((name, attribute))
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

    def value_for(self, name: str) -> ast.expr | None:
        """The expression that this statement assigns to `name`, where one can be pointed at."""
        if isinstance(self.node, ast.AnnAssign) and name in self.binds:
            return self.node.value
        pairs = [(target, self.node.value) for target in self.node.targets] if isinstance(self.node, ast.Assign) else []
        for target, value in pairs:
            if isinstance(target, ast.Name) and target.id == name:
                return value
            both = isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List)
            sides = [getattr(side, "elts", ()) for side in (target, value)]
            if both and not any(isinstance(item, ast.Starred) for side in sides for item in side):
                pairs += zip(*sides, strict=False)
        return None

    @property
    def decorators(self) -> list[ast.expr]:
        return self.node.decorator_list if isinstance(self.node, Definition) else []

    @property
    def first_line(self) -> int:
        return (self.decorators[0] if self.decorators else self.node).lineno

    def compiles_to(self, live: CodeType) -> bool:
        """Whether `live` is the code of a function in this statement."""
        if not self.first_line <= live.co_firstlineno <= (self.node.end_lineno or 0):
            return False
        codes = self.cell.codes(self.top, live.co_flags & LAZY_ANNOTATIONS)
        if self.cell.is_timed:  # %time spaces its line anew
            return _without_columns(live) in map(_without_columns, codes)
        return live in codes

    def segment(self, node: ast.AST, replacements: Replacements | None = None) -> str:
        """The text of one of its nodes, from the first decorator on. Inner nodes can be given new text."""
        locator, text = self.cell.locator, self.cell.text
        decorators = getattr(node, "decorator_list", None)
        start = text.rindex("@", 0, locator.start(decorators[0])) if decorators else locator.start(node)
        spans = sorted((locator.start(inner), locator.end(inner), new) for inner, new in (replacements or {}).items())
        code = ""
        for begin, end, new in spans:
            code, start = code + text[start:begin] + new, end
        return code + text[start : locator.end(node)]

    def text(self, replacements: Replacements | None = None, code: str = "") -> str:
        """The statement as typed, or `code` in its place, with its comments and out of any block."""
        margin = self.cell.locator.lines[self.node.lineno - 1].encode()[: self.node.col_offset].decode()
        indent = "" if margin.strip() else margin  # it may follow a semicolon or a colon
        above = "" if margin.strip() else "".join(f"{line}\n" for line in self._comments_above())
        if code:
            return above + code + self._comments_after(indent).partition("\n")[0]
        typed = self.segment(self.node, replacements) + self._comments_after(indent)
        return above + (_dedented(typed, indent) if indent else typed)

    def _comments_above(self) -> list[str]:
        lines = self.cell.locator.lines[self.previous : self.first_line - 1]
        above: list[str] = []
        for line in reversed(lines):
            belongs_above = line[: self.node.col_offset + 1].isspace()  # an indented comment ends the block above
            if line.strip() and (not line.lstrip().startswith("#") or belongs_above or line.startswith("#!")):
                break
            above.insert(0, line.strip())
        return "\n".join(above).lstrip("\n").split("\n") if any(above) else []

    def _comments_after(self, indent: str) -> str:
        text, end = self.cell.text, self.cell.locator.end(self.node)
        beside = text[end : line_end(text, end)]
        after = [beside.rstrip() if beside.lstrip().startswith("#") else ""]
        for line in self.cell.locator.lines[self.node.end_lineno :] if isinstance(self.node, Definition) else ():
            if not (line.lstrip().startswith("#") and line[: len(indent) + 1].isspace()):
                break
            after.append(line)
        return "\n".join(after)


def names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def early_names(node: ast.AST, without: Container[ast.AST] = ()) -> set[str]:
    """The names that are read as `node` runs: not in functions' bodies, annotations or the nodes in `without`."""
    ran = [node] if node not in without else []
    for current in ran:
        later = [getattr(current, "annotation", None), getattr(current, "returns", None)]
        if isinstance(current, FunctionNode | ast.Lambda):
            later += [current.body] if isinstance(current, ast.Lambda) else current.body
        ran += [child for child in ast.iter_child_nodes(current) if child not in later and child not in without]
    return {name.id for name in ran if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}


def defaults_of(node: FunctionNode | ast.Lambda, live: FunctionType) -> list[tuple[ast.expr, object]]:
    """Each default as typed, with the value that it has."""
    keywords = live.__kwdefaults__ or {}
    named = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    return [
        *zip(node.args.defaults, live.__defaults__ or (), strict=False),
        *((default, keywords[parameter.arg]) for parameter, default in named if default and parameter.arg in keywords),
    ]


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[c](d)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def call_chain(node: ast.AST | None) -> Iterator[ast.Call]:
    """The calls in `a.b(c).d(e)`, the last first."""
    while isinstance(node, ast.Attribute | ast.Call):
        yield from [node] if isinstance(node, ast.Call) else []
        node = node.func if isinstance(node, ast.Call) else node.value


def codes_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_within(constant)


def _without_columns(code: CodeType) -> CodeType:
    constants = tuple(
        _without_columns(constant) if isinstance(constant, CodeType) else constant for constant in code.co_consts
    )
    return code.replace(co_linetable=b"", co_consts=constants)


def global_statements(node: ast.stmt, previous: int) -> Iterator[tuple[ast.stmt, int]]:
    """A statement and those in its blocks, each with the last line of the code before it."""
    yield node, previous
    if isinstance(node, Definition):
        return
    previous = node.lineno
    for child in ast.iter_child_nodes(node):
        for inner in child.body if isinstance(child, ast.ExceptHandler | ast.match_case) else [child]:
            if isinstance(inner, ast.stmt):
                yield from global_statements(inner, previous)
            previous = getattr(inner, "end_lineno", previous)


def magic_call(node: ast.stmt) -> tuple[str, list[str]]:
    """The name of the magic that a statement calls, with its line and the body of its cell."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), [ast.Constant(str(magic)), *rest])):
            return magic, [text_of(argument) or "" for argument in rest]
    return "", []


def _dedented(code: str, indent: str) -> str:
    """A statement whose first line has lost `indent` already. The lines of long strings stay as they are."""
    tree = ast.parse(f"if 1:\n{indent}{code}")
    strings = [node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr)]
    inside = {number for string in strings for number in range(string.lineno + 1, (string.end_lineno or 0) + 1)}
    lines = enumerate(code.split("\n"), 2)
    return "\n".join(line if number in inside else line.removeprefix(indent) for number, line in lines)
