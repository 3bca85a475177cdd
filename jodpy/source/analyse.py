"""Cuts a module into parts and words."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.source import comments, guards
from jodpy.source.exports import read_exports
from jodpy.source.expressions import Context
from jodpy.source.findings import SeenMethod
from jodpy.source.methods import find_methods
from jodpy.source.model import (
    DELETE,
    LATE,
    LOCAL,
    STORE,
    UNUSED,
    WEAK,
    Analysis,
    Detail,
    Outline,
    Part,
    Ref,
)
from jodpy.source.names import NameWalker, statement_start
from jodpy.source.text import Locator, deep_recursion, line_end, line_start, parse
from jodpy.source.words import find_words

_BUILTIN_GENERICS = frozenset({"list", "dict", "tuple", "set", "frozenset", "type"})
_STARRED_GENERICS = frozenset("List Dict Tuple Set Type Optional Union Callable Iterable Sequence Mapping".split())
_TYPE_MODULES = ("typing", "typing_extensions", "collections.abc")
_LINE_REST = re.compile(r"[ \t;]*(#[^\n]*)?(?=\n|\Z)")
_INDENTED_COMMENTS = re.compile(r"(?:\n(?:[ \t]*\n)*[ \t]+#[^\n]*)*")
_ELSE = re.compile(r"^el(?:se|if)\b", re.MULTILINE)


class _Walked(NamedTuple):
    node: ast.stmt
    part: Part
    detail: Detail
    methods: list[SeenMethod]


def analyse(text: str, package: str = "", place: str = "<input>", holds_tests: bool = False) -> Analysis:
    """The parts and words of a module whose relative imports start from `package`."""
    with deep_recursion(place):
        tree = parse(text, place)
        futures = (node for node in tree.body if isinstance(node, ast.ImportFrom) and _is_future(node))
        lazy = any(feature.name == "annotations" for node in futures for feature in node.names)
        defined = frozenset(name for node in tree.body for name in _defined_by(node))
        return _analysis(tree, Context(text, Locator(text), package, lazy, _generics(tree.body), defined), holds_tests)


def _analysis(tree: ast.Module, context: Context, holds_tests: bool) -> Analysis:
    text, walked = context.text, list(_parts(tree.body, context))
    nodes, parts, details = [one.node for one in walked], [one.part for one in walked], [one.detail for one in walked]
    about_all = [node for node, detail in zip(nodes, details, strict=True) if _may_change_all(node, detail)]
    exports, understood = read_exports(about_all, tree.body)
    used = {ref.chain[0] for detail in details for ref in detail.refs} | set(exports or ())
    first = next((part for part in parts if part.kind != "docstring"), None)
    head = _head(text, parts, first.start if first else len(text))
    docstring = ast.get_docstring(tree, clean=False)
    imports = [imported for one in walked for imported in (*one.part.imports, *one.detail.imports)]
    outline = Outline(
        [_with_unused_marked(part, used) for part in parts],
        docstring,
        comments.notice(head, docstring),
        exports,
        understood.issuperset(about_all),
        context.lazy_annotations,
        packages=sorted({imported.module.partition(".")[0] for imported in imports}),
    )
    words = find_words(text, nodes, parts, holds_tests)
    return Analysis(
        outline, details, words, find_methods(text, context.locator, words, [one.methods for one in walked])
    )


def _parts(body: list[ast.stmt], context: Context) -> Iterator[_Walked]:
    text, locator = context.text, context.locator
    previous, in_head = 0, True
    for position, node in enumerate(body):
        code = statement_start(node, text, locator)
        end = _statement_end(node, context)
        kind = _kind(node, position)
        start = _comments_start(text, previous, code, in_head)
        yield _part(kind, [node], start, code, end, context)
        if kind == "main" and isinstance(node, ast.If) and node.orelse:
            # An imported module runs this branch alone, so it is a part of its own.
            keyword = _ELSE.search(text, locator.end(node.body[-1]))
            assert keyword
            yield _part("else", node.orelse, keyword.start(), keyword.start(), end, context)
        previous, in_head = end, kind == "docstring"


def _part(kind: str, nodes: list[ast.stmt], start: int, code: int, end: int, context: Context) -> _Walked:
    walker = NameWalker(context)
    walker.walk(nodes, nested=kind == "else")
    walker.type_comments(code, end)
    detail = walker.found.detail()
    directives = comments.directives(context.text[start:end])
    stores = [ref for ref in detail.refs if _binds(ref)]
    declared = [name for words in directives if words[0] == "defines" for name in words[1:]]
    late_imports = [imported for imported in detail.imports if imported.flags & (LATE | WEAK)]
    late = [ref.chain[0] for ref in stores if ref.flags & LATE]
    late += [imported.alias for imported in late_imports if not imported.scope and not imported.flags & WEAK]
    part = Part(
        kind,
        start,
        code,
        end,
        min(node.lineno for node in (nodes[0], *getattr(nodes[0], "decorator_list", ()))),
        kind not in ("import", "future", "docstring", "delete") and not all(map(_is_passive, nodes)),
        list(dict.fromkeys([ref.chain[0] for ref in stores if not ref.flags & LATE] + declared)),
        sorted(walker.module.sure - {"*"}),
        list(dict.fromkeys(late)),
        list(dict.fromkeys(name for node in nodes for name in _plainly_changed(node))),
        [imported for imported in detail.imports if not imported.flags & (LATE | WEAK)],
        directives,
    )
    return _Walked(nodes[0], part, detail._replace(imports=late_imports), walker.found.methods)


def _binds(ref: Ref) -> bool:
    return len(ref.chain) == 1 and bool(ref.flags & (STORE | DELETE)) and not ref.flags & (WEAK | LOCAL)


def _kind(node: ast.stmt, position: int) -> str:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return "function"
        case ast.ClassDef():
            return "class"
        case ast.Import() | ast.ImportFrom():
            return "future" if _is_future(node) else "import"
        case ast.Expr(value=ast.Constant(value=str())) if position == 0:
            return "docstring"
        case ast.Delete(targets=targets) if all(isinstance(target, ast.Name) for target in targets):
            return "delete"
        case ast.If(test=test) if guards.is_main_test(test):
            return "main"
    return "statement"


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _imported(node: ast.stmt) -> list[str]:
    names = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
    return [alias.asname or alias.name for alias in names]


def _defined_by(node: ast.stmt) -> list[str]:
    """The names to which it gives a meaning that is not the usual one, as `TYPE_CHECKING = False` does not."""
    match node:
        case ast.Assign(value=ast.Constant(value=False)):
            return []
        case ast.Assign(targets=targets):
            return list(map(guards.last_name, targets))
    return [getattr(node, "name", ""), *(name for name in _imported(node) if name != "TYPE_CHECKING")]


def _generics(body: list[ast.stmt]) -> frozenset[str]:
    """The names that are surely generic types, so that a string in their brackets is a type."""
    typing = [
        node
        for node in body
        if (isinstance(node, ast.ImportFrom) and node.module in _TYPE_MODULES)
        or (isinstance(node, ast.Import) and all(alias.name in _TYPE_MODULES for alias in node.names))
    ]
    assigned = {guards.last_name(target) for node in body if isinstance(node, ast.Assign) for target in node.targets}
    names = {name for node in typing for name in _imported(node)}
    return frozenset(names | ((_BUILTIN_GENERICS | (_STARRED_GENERICS if "*" in names else set())) - assigned))


def _statement_end(node: ast.stmt, context: Context) -> int:
    """The end of a statement with the comment beside it, and those that close its block."""
    text, end = context.text, context.locator.end(node)
    rest = _LINE_REST.match(text, end)
    if not rest or not (rest[1] or hasattr(node, "body")):
        return end
    closing = _INDENTED_COMMENTS.match(text, line_end(text, end))
    return closing.end() if closing else end


def _comments_start(text: str, previous: int, code: int, in_head: bool) -> int:
    if line_start(text, code) < previous:
        return code  # it follows a semicolon
    start = line_end(text, previous) + 1 if previous else 0
    if in_head:
        start += comments.head_length(text[start:code])
    gap = text[start:code]
    return code - len(gap.lstrip()) if "#" in gap else code


def _head(text: str, parts: Sequence[Part], end: int) -> str:
    if parts and parts[0].kind == "docstring":
        return text[: parts[0].code] + text[parts[0].end : end]
    return text[:end]


def _is_passive(node: ast.AST) -> bool:
    """Whether running this statement can only bind names, whatever they stand for."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            acts = not _has_plain_defaults(node.args) or guards.holds(guards.annotations_of(node), ast.Call)
            return not node.decorator_list and not acts
        case ast.ClassDef():
            return not (node.decorator_list or node.bases or node.keywords) and all(map(_is_passive, node.body))
        case ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(target=ast.Name(), value=value):
            return (value is None or guards.is_literal(value)) and not guards.holds(
                guards.annotations_of(node), ast.Call
            )
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _has_plain_defaults(arguments: ast.arguments) -> bool:
    """Whether no default value can run code, as even an attribute or a sum may."""
    return all(
        isinstance(default, ast.Name)
        or guards.is_literal(default)
        or (isinstance(default, ast.Lambda) and _has_plain_defaults(default.args))
        for default in filter(None, [*arguments.defaults, *arguments.kw_defaults])
    )


def _plainly_changed(node: ast.stmt) -> Iterator[str]:
    """The names at the root of `x[k] = v`, `x.a = v` and `x.method()` in this statement."""
    targets: list[ast.expr] = []
    match node:
        case ast.Assign(targets=targets) | ast.Delete(targets=targets):
            pass
        case ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            targets = [target]
        case ast.Expr(ast.Call(func=ast.Attribute() as method)):
            targets = [method]
        case ast.If() | ast.For() | ast.While() | ast.With() | ast.Try():
            for inner in (*node.body, *getattr(node, "orelse", ())):
                yield from _plainly_changed(inner)
    for root in targets:
        if not isinstance(root, ast.Name):
            while isinstance(root, ast.Attribute | ast.Subscript):
                root = root.value
            if isinstance(root, ast.Name):
                yield root.id


def _may_change_all(node: ast.stmt, detail: Detail) -> bool:
    refs = [ref for ref in detail.refs if ref.chain[0] == "__all__"]
    return any(len(ref.chain) > 1 or ref.flags & (STORE | DELETE) for ref in refs) or "__all__" in _imported(node)


def _with_unused_marked(part: Part, used: set[str]) -> Part:
    imports = [
        imported if imported.alias in used else imported._replace(flags=imported.flags | UNUSED)
        for imported in part.imports
    ]
    return part._replace(imports=imports) if imports else part
