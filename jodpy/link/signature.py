"""Reads from a function's signature and docstring what a command line can give it."""

import ast
import re
from itertools import repeat
from typing import NamedTuple

from jodpy.program.graph import Statement, Symbol
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import Def
from jodpy.source.guards import dotted_name, last_name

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
_GIVE_TEXT = """os.getenv environ.get path.abspath path.basename path.dirname path.expanduser path.expandvars path.join
    path.normpath path.realpath""".split()
_GIVE_A_PATH = "absolute cwd expanduser home joinpath resolve with_name with_stem with_suffix".split()
_SECTION = re.compile(r"^\s*(Args|Arguments|Parameters|Returns|Yields|Raises|Examples?):?\s*$|^\s*(:param|>>>)", re.M)


class ValueType(NamedTuple):
    name: str = "str"  # a key of CONVERTERS, "bool" or "Enum"
    collection: str = ""  # if it takes several values; those of a "dict" are written NAME=VALUE
    choices: tuple[object, ...] = ()
    enum: Symbol | None = None
    notes: tuple[str, ...] = ()  # the texts of `Annotated`: a short option, its value's name or its help


class Parameter(NamedTuple):
    name: str
    kind: ValueType | None  # None if a command line cannot give it
    default: ast.expr | None
    style: str  # how it must be passed: "position", "keyword", "either" or "rest"
    help: str


class Meanings:
    """Resolves the names in the last of `statements`. The earlier ones led to it, and are not entered again."""

    def __init__(self, resolver: Resolver, *statements: Statement) -> None:
        self._resolver, self._statements = resolver, statements

    def value(self, node: ast.expr) -> "tuple[ast.expr, Meanings] | None":
        """What the stored noun that `node` names is assigned, and what the names in that mean."""
        found = self._binder(node)
        value = found[1].assigned_value() if found else None
        return (value, self._within(found[1])) if found and value else None

    def stored_function(self, node: ast.expr) -> "tuple[Statement, Def] | None":
        """The definition of the stored function that `node` names."""
        found = self._binder(node)
        return definition_of(found[0]) if found else None

    def enum(self, node: ast.expr) -> ValueType | None:
        """The kind of the stored enum that `node` names."""
        if not (found := self.stored_class(node)):
            return None
        symbol, definition, inner = found
        is_enum = any(
            last_name(base) in ("Enum", "IntEnum", "StrEnum") or inner.enum(base) for base in definition.bases
        )
        return ValueType("Enum", enum=symbol) if is_enum else None

    def stored_class(self, node: ast.expr) -> "tuple[Symbol, ast.ClassDef, Meanings] | None":
        """The stored class that `node` names, its definition, and what the names in that mean."""
        found = self._binder(node)
        if found is None or not isinstance(definition := found[1].syntax.root, ast.ClassDef):
            return None
        return found[0], definition, self._within(found[1])

    def _within(self, statement: Statement) -> "Meanings":
        return Meanings(self._resolver, *self._statements, statement)

    def _binder(self, node: ast.expr) -> tuple[Symbol, Statement] | None:
        uses = self._resolver.uses(self._statements[-1])
        use = next((use for use in uses if ".".join(use.ref.chain[: use.links]) == dotted_name(node)), None)
        origin = self._resolver.origin(use.symbol) if use else None
        if not isinstance(origin, Symbol) or not origin.binders or (last := origin.binders[-1]) in self._statements:
            return None
        return (origin, last) if isinstance(last, Statement) and last.part.kind != "else" else None


def may_be_run(source: str) -> bool:
    """Whether a word may be an entry point: a dict of commands, or anything that is not plainly data."""
    data = ast.Constant | ast.JoinedStr | ast.List | ast.Tuple | ast.Set | ast.UnaryOp | ast.BinOp | ast.Compare
    values = [node.value for node in ast.parse(source).body if isinstance(node, ast.Assign | ast.AnnAssign)]
    match values:
        case [*_, ast.Dict(keys=[]) | ast.ListComp() | ast.SetComp() | ast.DictComp()]:
            return False
    return not (values and isinstance(values[-1], data))


def definition_of(symbol: Symbol) -> tuple[Statement, Def] | None:
    """The last `def` of a symbol, and the statement that holds it."""
    for binder in reversed(symbol.binders):
        if isinstance(binder, Statement) and binder.part.kind != "else":
            for node in ast.walk(binder.syntax.root):
                if isinstance(node, Def) and node.name == symbol.name:
                    return binder, node
    return None


def parameters(function: Def, meanings: Meanings) -> list[Parameter]:
    arguments, docstring = function.args, ast.get_docstring(function) or ""
    ordered = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(ordered) - len(arguments.defaults)), *arguments.defaults]
    by_position = ordered if arguments.vararg else arguments.posonlyargs
    styles = ["position" if argument in by_position else "either" for argument in ordered]
    found = [
        *zip(ordered, defaults, styles, strict=True),
        *([(arguments.vararg, None, "rest")] if arguments.vararg else []),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, repeat("keyword"), strict=False),
    ]
    named = [
        Parameter(given.arg, _kind(given.annotation, default, meanings), default, style, _help(given.arg, docstring))
        for given, default, style in found
    ]
    match arguments.kwarg:
        case ast.arg(annotation=ast.Subscript(value=form, slice=keys)) if last_name(form) == "Unpack":
            return named + list(_typed_keys(keys, meanings).values())
    return named


def _typed_keys(node: ast.expr, meanings: Meanings) -> dict[str, Parameter]:
    """The public keys of the stored TypedDict that `node` names: its own, and then those of its bases."""
    if not (found := meanings.stored_class(node)):
        return {}
    _, definition, inner = found
    docstring = ast.get_docstring(definition) or ""
    is_total = not any(
        keyword.arg == "total" and ast.unparse(keyword.value) == "False" for keyword in definition.keywords
    )
    keys = {}
    for field in definition.body:
        if isinstance(field, ast.AnnAssign) and not (name := ast.unparse(field.target)).startswith("_"):
            marker = last_name(field.annotation.value) if isinstance(field.annotation, ast.Subscript) else ""
            is_required = {"Required": True, "NotRequired": False}.get(marker, is_total)
            kind = _annotated_kind(field.annotation, inner)
            default = None if is_required else ast.Constant(None)  # not False: a key that is absent may mean True
            keys[name] = Parameter(name, kind, default, "keyword", _help(name, docstring))
    for base in definition.bases:
        keys |= {name: key for name, key in _typed_keys(base, inner).items() if name not in keys}
    return keys


def description(function: Def) -> str:
    """The docstring up to its first section."""
    return _SECTION.split(ast.get_docstring(function) or "", maxsplit=1)[0].strip()


def _help(parameter: str, docstring: str) -> str:
    name, more = re.escape(parameter), r"(?:\n\1[ \t]+.*)*"
    numpy = rf"^([ \t]*)\*?{name} : .*({more})"
    google_or_sphinx = rf"^([ \t]*)(?::param (?:\S+ )?)?\*?{name}(?: \(.*?\))?:(.*{more})"
    found = re.search(numpy, docstring, re.M) or re.search(google_or_sphinx, docstring, re.M)
    return " ".join(found[2].split()) if found else ""


def _kind(annotation: ast.expr | None, default: ast.expr | None, meanings: Meanings) -> ValueType | None:
    if annotation:
        return _annotated_kind(annotation, meanings)
    return kind_of_value(default, meanings) if default else ValueType()


def kind_of_value(node: ast.expr, meanings: Meanings) -> ValueType | None:
    """The kind of an expression, where its text shows that."""
    match node:
        case ast.Constant(value=None) | ast.JoinedStr():
            return ValueType()
        case ast.Constant(value=bool() | int() | float() | str() as value):
            return ValueType(type(value).__name__)
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name(id="bool")):
            return ValueType("bool")
        case ast.BoolOp(values=[*_, last]) | ast.IfExp(body=last):
            return kind_of_value(last, meanings)
        case ast.Subscript(value=owner) if last_name(owner) == "environ":
            return ValueType()
        case ast.Attribute(owner, "parent") | ast.Subscript(ast.Attribute(owner, "parents")):
            return kind_of_value(owner, meanings)
        case ast.UnaryOp(operand=operand):
            return kind_of_value(operand, meanings)
        case ast.BinOp(left=left, op=operator, right=right):
            first, second = kind_of_value(left, meanings), kind_of_value(right, meanings)
            if isinstance(operator, ast.Div) and second == ValueType():
                return ValueType("Path")
            fractional = first == ValueType("int") and (isinstance(operator, ast.Div) or second == ValueType("float"))
            return ValueType("float") if fractional else first
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            item = kind_of_value(items[0], meanings) if items else ValueType()
            return item._replace(collection=type(node).__name__.lower()) if item and not item.collection else None
        case ast.Call(func=maker) if last_name(maker) in CONVERTERS:
            return ValueType(last_name(maker))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)):
            if f"{last_name(owner)}.{method}" in _GIVE_TEXT:
                return ValueType()
            is_path = last_name(owner) == "Path" or kind_of_value(owner, meanings) == ValueType("Path")
            return ValueType("Path") if is_path and method in _GIVE_A_PATH else None
        case ast.Name() | ast.Attribute() if noun := meanings.value(node):
            return kind_of_value(*noun)
        case ast.Attribute(value=owner):
            return meanings.enum(owner)
    return None


def _annotated_kind(node: ast.expr, meanings: Meanings) -> ValueType | None:
    match node:
        case ast.Constant(value=str(text)):
            try:
                return _annotated_kind(ast.parse(text, mode="eval").body, meanings)
            except SyntaxError:
                return ValueType()  # prose
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return _first_kind([left, right], meanings)
        case ast.Subscript(value=base, slice=inside):
            return _generic_kind(last_name(base), inside.elts if isinstance(inside, ast.Tuple) else [inside], meanings)
    name = last_name(node)
    if name in _COLLECTIONS:
        return ValueType("str", _COLLECTIONS[name])
    if name in CONVERTERS or name == "bool":
        return ValueType(name)
    alias = meanings.value(node)
    return _annotated_kind(*alias) if alias else meanings.enum(node)


def _generic_kind(base: str, items: list[ast.expr], meanings: Meanings) -> ValueType | None:
    if base == "Literal":
        values = [item.value for item in items if isinstance(item, ast.Constant) and item.value is not None]
        types = {type(value).__name__ for value in values}
        return ValueType(types.pop(), "", tuple(values)) if types in ({"str"}, {"int"}) else None
    if base == "Annotated":
        kind = _annotated_kind(items[0], meanings)
        notes = [item.value for item in items[1:] if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        return kind and kind._replace(notes=(*kind.notes, *notes))
    if base in ("Optional", "Union", "Required", "NotRequired"):
        return _first_kind(items, meanings)
    if base in ("dict", "Dict", "Mapping") and len(items) == 2:
        key, value = (_annotated_kind(node, meanings) for node in items)
        is_plain = value and value == ValueType(value.name) and value.name not in ("bool", "Any", "object")
        return ValueType(value.name, "dict") if value and is_plain and key == ValueType() else None
    if base in _COLLECTIONS:
        kinds = {_annotated_kind(node, meanings) for node in items if getattr(node, "value", None) is not ...}
        item = kinds.pop() if len(kinds) == 1 else None
        usable = item and not item.collection and item.name != "bool"
        return item._replace(collection=_COLLECTIONS[base]) if item and usable else None
    return ValueType(base) if base == "PathLike" else None


def _first_kind(options: list[ast.expr], meanings: Meanings) -> ValueType | None:
    kinds = [kind for option in options if (kind := _annotated_kind(option, meanings))]
    return ValueType("float") if {"int", "float"} == {kind.name for kind in kinds} else next(iter(kinds), None)
