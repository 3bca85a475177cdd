"""Finds the signs that a definition holds state, so that two copies of it are not one."""

import ast
import re
from collections.abc import Iterator

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import at_load_time, changers_of
from jodpy.effects import libraries
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.references import reads
from jodpy.refactor.draft import Draft

_STATEFUL = {
    *(f"builtins.{name}" for name in ("iter", "object")),
    *(f"itertools.{name}" for name in ("count", "cycle")),
    *(f"collections.{name}" for name in ("defaultdict", "Counter", "deque", "OrderedDict")),
}
_ITERATORS = ("map", "filter", "zip", "enumerate", "reversed")
_CONTAINERS = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
_GIVES_A_NAME = ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.Return | ast.Yield | ast.arguments
_CHANGES_ITS_CLASS = re.compile(r"(\bcls|\btype\(\w+\)|\.__class__)\.\w+(\[.*\])? *[-+*|]?=(?!=)")


def state_in(draft: Draft, symbol: Symbol) -> Iterator[tuple[Unit, int]]:
    """The places that show it."""
    code, makers = draft.code, draft.code.makers(symbol)
    for use in changers_of(code, symbol):
        yield use.statement.unit, use.span[0]
    for statement in makers:
        is_unfilled = len(makers) == 1 and _starts_empty(code.syntax(statement).root)
        if is_unfilled or _holds_state(code, statement) or draft.effects.acts(statement, makers):
            yield symbol.unit, statement.part.code
    if depth := max((_mutable_depth(code, each) for each in makers), default=0):
        yield from ((use.statement.unit, use.span[0]) for use in code.uses_of(symbol) if _escapes(code, use, depth))


def _holds_state(code: Codebase, statement: Statement) -> bool:
    syntax, value = code.syntax(statement), statement.assigned_value()
    calls = [use for use in code.uses(statement) if use.ref.after and at_load_time(use)]
    outside = filter(None, map(code.resolver.outside_name, calls))
    factories = (maker for use in calls for maker in code.definitions(use.symbol))
    defaults = (each for each, parent in syntax.parents.items() if isinstance(parent, ast.arguments))
    return bool(
        any(each in _STATEFUL or libraries.role(each) == libraries.MEMORY for each in outside)
        or isinstance(value, ast.GeneratorExp)
        or (isinstance(value, ast.Call) and ast.unparse(value.func) in _ITERATORS)
        or any(re.search(r"\b(nonlocal|yield)\b", each.code) for each in factories)
        or any(isinstance(each, _CONTAINERS) for each in defaults)
        or _CHANGES_ITS_CLASS.search(statement.code)
    )


def _mutable_depth(code: Codebase, statement: Statement) -> int:
    """How many levels of an assigned value can be changed: 0 for a number, 1 for a list, 2 for a dict of lists."""
    syntax = code.syntax(statement)
    if not isinstance(syntax.root, ast.Assign | ast.AnnAssign) or not syntax.root.value:
        return 0
    fixed = {syntax.node_of(use) for use in code.uses(statement) if _gives_fixed_value(code, use)}

    def depth(node: ast.AST) -> int:
        inner = max(map(depth, ast.iter_child_nodes(node)), default=0)
        if isinstance(node, ast.Call):
            return 0 if node.func in fixed else inner + 1
        return inner + (isinstance(node, _CONTAINERS) or (isinstance(node, ast.Tuple) and inner > 0))

    return depth(syntax.root.value)


def _gives_fixed_value(code: Codebase, use: Use) -> bool:
    dotted = code.resolver.outside_name(use)
    is_frozen = dotted in ("builtins.tuple", "builtins.frozenset", "collections.namedtuple") or "typing." in dotted
    return is_frozen or (
        bool(dotted) and libraries.role(dotted) in (libraries.VALUE, libraries.ENVIRONMENT, libraries.SHARED)
    )


def _escapes(code: Codebase, use: Use, depth: int) -> bool:
    """Whether a value or a changeable part of it gets another name. Libraries are trusted to only read it."""
    syntax = code.syntax(use.statement)
    node = syntax.node_of(use) if reads(use) else None
    for parent in syntax.ancestors(node) if node else ():
        if isinstance(parent, ast.Call) and parent.func is not node:
            return any(
                code.sources(each.symbol) for each in code.uses(use.statement) if syntax.node_of(each) is parent.func
            )
        if isinstance(parent, ast.For | ast.comprehension):
            return depth > 1
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
            depth -= 1
        elif not isinstance(parent, ast.keyword | ast.Call):
            return isinstance(parent, _GIVES_A_NAME)
        if depth < 1:
            break
        node = parent
    return False


def _starts_empty(node: ast.AST) -> bool:
    """Whether a noun, a default or a class attribute is an empty container, which is there to be filled."""
    match node:
        case ast.List(elts=[]) | ast.Dict(keys=[]):
            return True
        case ast.Call(func=ast.Name(id="set" | "list" | "dict"), args=[], keywords=[]):
            return True
        case ast.FunctionDef(args=arguments) | ast.AsyncFunctionDef(args=arguments):
            return _starts_empty(arguments)
    return any(map(_starts_empty, ast.iter_child_nodes(node)))
