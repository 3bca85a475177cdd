"""Reads from a function's signature and docstring what a command line can give it."""

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

from jodpy.link.graph import Statement, Symbol
from jodpy.link.resolve import Resolver
from jodpy.source.guards import last_name

Function = ast.FunctionDef | ast.AsyncFunctionDef
# The expression that a stored noun is assigned, given its dotted name as the function spells it.
NounValue = Callable[[str], ast.expr | None]

# Annotation: what converts text to it.
CONVERTERS = {
    "str": "",
    "Any": "",
    "object": "",
    "int": "int",
    "float": "float",
    "Path": "pathlib.Path",
    "PathLike": "pathlib.Path",
    "Decimal": "decimal.Decimal",
    "date": "datetime.date.fromisoformat",
    "datetime": "datetime.datetime.fromisoformat",
}
_COLLECTIONS = {
    **dict.fromkeys(("list", "List", "Sequence", "Iterable", "Collection"), "list"),
    **{name: name.lower() for name in ("tuple", "Tuple", "set", "Set", "frozenset")},
}
_SECTION = re.compile(r"^\s*(Args|Arguments|Parameters|Returns|Yields|Raises|Examples?):?\s*$|^\s*(:param|>>>)", re.M)


class Kind(NamedTuple):
    name: str = "str"  # a key of CONVERTERS, or "bool"
    collection: str = ""  # if it takes several values
    choices: tuple[object, ...] = ()


class Parameter(NamedTuple):
    name: str
    kind: Kind | None  # None if a command line cannot give it
    default: ast.expr | None
    style: str  # how it must be passed: "position", "keyword", "either" or "rest"
    help: str


def noun_values(resolver: Resolver, statement: Statement) -> NounValue:
    def value(dotted: str) -> ast.expr | None:
        uses = [use for use in resolver.uses(statement) if ".".join(use.ref.chain) == dotted and not use.rest]
        origin = resolver.origin(uses[0].symbol) if uses else None
        last = origin.binders[-1] if isinstance(origin, Symbol) and origin.binders else None
        return last.assigned_value() if isinstance(last, Statement) else None

    return value


def parameters(function: Function, noun_value: NounValue) -> list[Parameter]:
    arguments, docstring = function.args, ast.get_docstring(function) or ""
    ordered = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(ordered) - len(arguments.defaults)), *arguments.defaults]
    by_position = ordered if arguments.vararg else arguments.posonlyargs
    found = [
        *(
            (each, default, "position" if each in by_position else "either")
            for each, default in zip(ordered, defaults, strict=True)
        ),
        *((each, None, "rest") for each in [arguments.vararg] if each),
        *(
            (each, default, "keyword")
            for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        ),
    ]
    return [
        Parameter(each.arg, _kind(each.annotation, default, noun_value), default, style, _help(each.arg, docstring))
        for each, default, style in found
    ]


def description(function: Function) -> str:
    """The docstring up to its first section."""
    return _SECTION.split(ast.get_docstring(function) or "", maxsplit=1)[0].strip()


def _help(parameter: str, docstring: str) -> str:
    name, more = re.escape(parameter), r"(?:\n\1[ \t]+.*)*"
    numpy = rf"^([ \t]*)\*?{name} : .*({more})"
    google_or_sphinx = rf"^([ \t]*)(?::param (?:\S+ )?)?\*?{name}(?: \(.*?\))?:(.*{more})"
    found = re.search(numpy, docstring, re.M) or re.search(google_or_sphinx, docstring, re.M)
    return " ".join(found[2].split()) if found else ""


def _kind(annotation: ast.expr | None, default: ast.expr | None, noun_value: NounValue) -> Kind | None:
    if annotation:
        return _annotated_kind(annotation)
    return kind_of_value(default, noun_value) if default else Kind()


def kind_of_value(node: ast.expr, noun_value: NounValue = lambda _: None) -> Kind | None:
    """The kind of an expression, where its text shows that."""
    match node:
        case ast.Constant(value=None) | ast.JoinedStr():
            return Kind()
        case ast.Constant(value=bool() | int() | float() | str() as value):
            return Kind(type(value).__name__)
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name(id="bool")):
            return Kind("bool")
        case ast.BoolOp(values=[*_, last]) | ast.IfExp(body=last):
            return kind_of_value(last, noun_value)
        case ast.Subscript(value=owner) if last_name(owner) == "environ":
            return Kind()
        case ast.UnaryOp(operand=operand):
            return kind_of_value(operand, noun_value)
        case ast.BinOp(left=left, op=operator, right=right):
            first, second = kind_of_value(left, noun_value), kind_of_value(right, noun_value)
            if isinstance(operator, ast.Div) and second == Kind():
                return Kind("Path")
            fractional = first == Kind("int") and (isinstance(operator, ast.Div) or second == Kind("float"))
            return Kind("float") if fractional else first
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            item = kind_of_value(items[0], noun_value) if items else Kind()
            return item._replace(collection=type(node).__name__.lower()) if item and not item.collection else None
        case ast.Call(func=maker) if last_name(maker) in CONVERTERS:
            return Kind(last_name(maker))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)):
            text = method == "getenv" or last_name(owner) in ("environ", "path")
            return Kind() if text else Kind("Path") if "Path" in ast.unparse(owner) else None
        case ast.Name() | ast.Attribute() if value_node := noun_value(ast.unparse(node)):
            return kind_of_value(value_node)
    return None


def _annotated_kind(node: ast.expr) -> Kind | None:
    match node:
        case ast.Constant(value=str(text)):
            try:
                return _annotated_kind(ast.parse(text, mode="eval").body)
            except SyntaxError:
                return Kind()  # prose
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return _first_kind([left, right])
        case ast.Subscript(value=base, slice=inside):
            return _generic_kind(last_name(base), inside.elts if isinstance(inside, ast.Tuple) else [inside])
    name = last_name(node)
    if name in _COLLECTIONS:
        return Kind("str", _COLLECTIONS[name])
    return Kind(name) if name in CONVERTERS or name == "bool" else None


def _generic_kind(base: str, items: list[ast.expr]) -> Kind | None:
    if base == "Literal":
        values = [each.value for each in items if isinstance(each, ast.Constant) and each.value is not None]
        types = {type(each).__name__ for each in values}
        return Kind(types.pop(), "", tuple(values)) if types in ({"str"}, {"int"}) else None
    if base in ("Optional", "Union", "Annotated"):
        return _first_kind(items[:1] if base == "Annotated" else items)
    if base in _COLLECTIONS:
        kinds = {_annotated_kind(each) for each in items if getattr(each, "value", None) is not ...}
        item = kinds.pop() if len(kinds) == 1 else None
        usable = item and not item.collection and item.name != "bool"
        return item._replace(collection=_COLLECTIONS[base]) if item and usable else None
    return Kind(base) if base == "PathLike" else None


def _first_kind(options: list[ast.expr]) -> Kind | None:
    kinds = [kind for kind in map(_annotated_kind, options) if kind]
    return Kind("float") if {"int", "float"} == {each.name for each in kinds} else next(iter(kinds), None)
