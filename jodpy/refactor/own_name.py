"""Finds where code may depend on a function's or a class's own `__name__`."""

import ast
import re
from collections.abc import Iterator

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.analyze.effects import ancestry, changed_by, heading, outside_name, registries
from jodpy.analyze.syntax import Syntax, text_of
from jodpy.link.graph import Statement, Symbol, Use
from jodpy.link.references import reads
from jodpy.refactor.draft import Draft
from jodpy.refactor.strings import strings_naming
from jodpy.source.guards import last_name

_NAME_ATTRIBUTES = ("__name__", "__qualname__")
_READS_A_NAME = re.compile(r"""[.'"]__(qual)?name__""")
_OF_ITS_OWN_CLASS = re.compile(r"(type\(self\)|self\.__class__)\.\w+")
_OF_A_CLASS = re.compile(r"(type\(.*\)|.*\.__class__|cls)\.\w+")
_MESSAGES = re.compile(r"print|debug|info|warn(ing)?|error|exception|critical|log")
_SELF_NAMING = {
    "namedtuple",
    "NamedTuple",
    "TypedDict",
    "NewType",
    "TypeVar",
    "ParamSpec",
    "TypeVarTuple",
    "Enum",
    "IntEnum",
    "StrEnum",
    "Flag",
    "make_dataclass",
    "type",
}
_FOUND_BY_NAME = re.compile(
    r"__\w+__|pytest_\w+|pytestmark|(setup|teardown)_(module|function)|(setUp|tearDown)Module|load_tests"
)
_TEST = re.compile(r"test|Test")


def follow_own_name(draft: Draft, symbol: Symbol, new_name: str) -> bool:
    """Change the string in `Row = namedtuple("Row", ...)` and its like. Returns whether there is one."""
    found = False
    for statement in draft.code.makers(symbol):
        if statement.part.kind == "statement":
            syntax = draft.code.syntax(statement)
            for node, text in syntax.strings():
                call = syntax.call_around(node)
                if text == symbol.name and call and last_name(call.func) in _SELF_NAMING:
                    end = syntax.span(node)[1] - 1
                    draft.edit(symbol.unit, end - len(text), end, new_name)
                    found = True
    return found


def doubt_own_name(draft: Draft, symbol: Symbol, new_name: str, kind: str) -> None:
    code, makers = draft.code, draft.code.makers(symbol)
    at = makers[0].part.code
    if _FOUND_BY_NAME.fullmatch(symbol.name):
        draft.doubt(symbol.unit, at, "Python or pytest finds this by its name")
    if _FOUND_BY_NAME.fullmatch(new_name):
        draft.doubt(symbol.unit, at, f"Python or pytest gives the name {new_name} a meaning")
    if kind == "test" and not _TEST.match(new_name):
        draft.doubt(symbol.unit, at, f"pytest would not find a test named {new_name}")
    if kind == "noun":
        return
    for statement in makers:
        for use, is_decorator in heading(code, statement):
            dotted = outside_name(code, use) or ".".join(use.ref.chain)
            if dotted in registries(code, statement) and (is_decorator or _is_model(dotted)):
                draft.doubt(symbol.unit, use.span[0], f"{dotted} may know {symbol.name} by its name")
    for statement, offset in _keyed_readers(code, symbol, kind == "class"):
        draft.doubt(statement.unit, offset, f"the `__name__` of {symbol.name} may be used as a key or as data")
    _doubt_expected_text(draft, symbol, kind == "class")


def _is_model(base: str) -> bool:
    """Whether a library's base class makes table or task names out of its subclasses' names."""
    return base.partition(".")[0] in ("django", "sqlalchemy", "sqlmodel", "peewee", "luigi", "airflow")


def _doubt_expected_text(draft: Draft, symbol: Symbol, is_class: bool) -> None:
    """A class's name shows in reprs and errors, and a function's in Python's own messages."""
    code, name = draft.code, re.escape(symbol.name)
    shown = whole_words(symbol.name) if is_class else re.compile(rf"\b{name}\(\)|function {name}\b")
    for unit in code.units(symbol.name):
        outputs = (line for each in code.embedded(unit) for line in code.snippets[each].embedded.outputs)
        for line in outputs:
            if shown.search(line.code):
                draft.doubt(unit, line.start, "a doctest expects the name in its output")
        for statement in code.mentioning(unit, symbol.name):
            followed = [each.start for each in draft.edits.get(unit, ())]
            if unit is not symbol.unit and symbol.name in statement.part.binds:
                continue  # another word of the same name
            is_test = "assert" in statement.code and "test" in unit.name.lower()
            for node, text in strings_naming(code, statement, symbol.name):
                start, end = code.syntax(statement).span(node)
                is_named = text == symbol.name and (is_class or "__name__" in statement.code)
                is_repr = is_class and text.startswith(f"{symbol.name}(")
                if (is_named or is_repr or (is_test and shown.search(text))) and not any(
                    start <= at < end for at in followed
                ):
                    draft.doubt(unit, start, "a string holds the name")


def _keyed_readers(code: Codebase, symbol: Symbol, is_class: bool) -> Iterator[tuple[Statement, int]]:
    """Where something that the word is handed to, or kept in, reads a `__name__` for more than a message."""
    lineage = {statement for each in ancestry(code, symbol) for statement in code.makers(each)} if is_class else set()
    for statement in sorted(_holders(code, symbol) | lineage, key=lambda each: each.time):
        others = None if statement in lineage else _OF_ITS_OWN_CLASS if is_class else _OF_A_CLASS
        if _READS_A_NAME.search(statement.code) and (offset := _keyed_at(code.syntax(statement), others)):
            yield statement, offset


def _holders(code: Codebase, symbol: Symbol) -> set[Statement]:
    """The statements that may get hold of the word as a value."""
    makers = code.makers(symbol)
    own = [each for statement in makers for use, _ in heading(code, statement) for each in code.sources(use.symbol)]
    passing = {use.statement for use in code.uses_of(symbol) if _is_passed(use)}
    near = set(passing)
    handed = own + [each for statement in passing for each in code.named_in(statement) if each is not symbol]
    nouns = [
        code.resolver.own_symbol(each.unit, name)
        for each in passing
        if each.part.kind == "statement"
        for name in (*each.part.binds, *each.part.changes)
    ]
    kept = [each for statement in makers for each in registries(code, statement) if isinstance(each, Symbol)]
    for store in dict.fromkeys([*nouns, *kept, *changed_by(code, handed)]):
        users = {use.statement for use in code.uses_of(store)}
        near |= users
        handed += [each for statement in users for each in code.named_in(statement) if each is not symbol]
    return near | {statement for each in code.reached(handed, depth=1) for statement in code.makers(each)}


def _is_passed(use: Use) -> bool:
    in_annotation = any(start <= use.span[0] < end for start, end in use.statement.detail.annotations)
    return reads(use) and not in_annotation and bool(use.rest or not use.ref.after)


def _keyed_at(syntax: Syntax, others: re.Pattern[str] | None) -> int:
    """Where a statement uses a `__name__` as data, or 0. Those that match `others` are not this word's."""
    for node, parent in syntax.parents.items():
        if isinstance(node, ast.Attribute) and node.attr in _NAME_ATTRIBUTES:
            is_read = isinstance(node.ctx, ast.Load) and not (others and others.fullmatch(ast.unparse(node)))
        else:
            is_read = text_of(node) in _NAME_ATTRIBUTES and last_name(getattr(parent, "func", None)) in (
                "getattr",
                "attrgetter",
            )
        if is_read and not _is_harmless(syntax, node):
            return syntax.span(node)[0]
    return 0


def _is_harmless(syntax: Syntax, node: ast.AST) -> bool:
    """Whether a name only goes into a message, or onto a wrapper."""
    for above in syntax.ancestors(node):
        match above:
            case ast.Subscript() | ast.Dict() | ast.DictComp() | ast.Compare():
                return False
            case ast.Raise() | ast.FunctionDef(name="__repr__" | "__str__"):
                return True
            case ast.Call(func=called) if _MESSAGES.fullmatch(last_name(called)):
                return True
            case ast.JoinedStr(values=pieces) if any(" " in (text_of(each) or "") for each in pieces):
                return True
            case ast.Assign(targets=[ast.Attribute(attr="__name__" | "__qualname__" | "__doc__")]):
                return True
    return False
