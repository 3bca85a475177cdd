"""Finds the code that may read the `__name__` of a function or a class.

Values are not traced. Once a word is handed on, any `__name__` in the same program may be its own, unless the way
in which that is written rules it out.
"""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.effects import ancestry, bases, heading, is_called
from jodpy.analyze.graphs import closure
from jodpy.analyze.syntax import Syntax, text_of
from jodpy.analyze.tests import is_test_code
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.references import reads
from jodpy.source.guards import last_name
from jodpy.source.model import WEAK

_NAMES = ("__name__", "__qualname__")
_READS_A_NAME = re.compile(r"""[.'"]__(qual)?name__""")
_A_CLASS = re.compile(r"type\(.*\)|.*(class|cls|type)_*", re.IGNORECASE)
_ITS_OWN_CLASS = ("type(self)", "self.__class__", "cls")
_MESSAGES = re.compile(r"print|debug|info|warn(ing)?|error|exception|critical|log")
_NAMES_COLUMNS = ("agg", "aggregate", "apply", "transform", "pivot_table")  # in pandas, after each function in a list
# What a name is used as.
_DATA, _MESSAGE, _METHOD = "data", "part of a message", "part of a method's name"


class Reader(NamedTuple):
    unit: Unit
    offset: int
    is_data: bool  # otherwise it only goes into a message


def users_of(code: Codebase, module: Unit) -> list[Unit]:
    """A module, and those that import it at any remove."""
    importers: dict[Unit, list[Unit]] = {}
    for unit in code.units():
        for each in _imported(code, unit):
            importers.setdefault(each, []).append(unit)
    return closure([module], lambda each: importers.get(each, ()))


def _imported(code: Codebase, unit: Unit) -> Iterator[Unit]:
    """The stored modules that it may load, now or later."""
    yield from unit.imported
    yield from (each for each, _ in unit.links.values())
    for statement in unit.statements:
        if statement.part.kind != "import" and "import " in statement.code:
            late = (found for found in statement.detail.imports if not found.flags & WEAK)
            yield from (each for found in late for each in code.loader.load_late(statement, found))


def name_readers(code: Codebase, symbol: Symbol, is_class: bool) -> Iterator[Reader]:
    passed = [use for use in code.uses_of(symbol) if _is_passed(use)]
    for use in passed:
        if _names_a_column(code.syntax(use.statement), use):
            yield Reader(use.statement.unit, use.span[0], True)
    is_decorated = any(code.sources(use.symbol) for each in code.makers(symbol) for use, _ in heading(code, each))
    if not (is_class or passed or is_decorated):
        return
    word = _Word(code, symbol, is_class)
    for unit in closure(users_of(code, symbol.unit), lambda each: _imported(code, each)):
        if _READS_A_NAME.search(unit.text):
            # A test that goes wrong says so, so only those that name the word count.
            statements = code.mentioning(unit, symbol.name) if is_test_code(unit) else unit.statements
            yield from (each for one in statements if _READS_A_NAME.search(one.code) for each in word.readers_in(one))


def _is_passed(use: Use) -> bool:
    in_annotation = any(start <= use.span[0] < end for start, end in use.statement.detail.annotations)
    return reads(use) and not in_annotation and bool(use.rest or not is_called(use))


def _names_a_column(syntax: Syntax, use: Use) -> bool:
    node = syntax.node_of(use)
    if not node or not isinstance(syntax.parents[node], ast.List | ast.Tuple):
        return False
    call = next((each for each in syntax.ancestors(node) if isinstance(each, ast.Call)), None)
    return bool(call and last_name(call.func) in _NAMES_COLUMNS)


class _Word:
    def __init__(self, code: Codebase, symbol: Symbol, is_class: bool) -> None:
        self.code, self.symbol, self.is_class = code, symbol, is_class
        family = ancestry(code, symbol) if is_class else []
        self.lineage = {statement for each in family for statement in code.makers(each)}
        above = (code.resolver.outside_name(use) for each in family for use in bases(code, each))
        self.is_exception = any(each.endswith(("Error", "Exception", "Warning")) for each in above)

    def readers_in(self, statement: Statement) -> Iterator[Reader]:
        syntax = self.code.syntax(statement)
        for node, parent in syntax.parents.items():
            if isinstance(node, ast.Attribute) and node.attr in _NAMES and isinstance(node.ctx, ast.Load):
                may_be_it = self._may_be(statement, node.value)
            elif text_of(node) in _NAMES and isinstance(parent, ast.Call):
                called = last_name(parent.func)
                may_be_it = called == "attrgetter" or (called == "getattr" and self._may_be(statement, parent.args[0]))
            else:
                continue
            if may_be_it and (fates := set(_fates(syntax, node, self.symbol.name))):
                is_data = _DATA in fates or (_METHOD in fates and self._names_a_method)
                yield Reader(statement.unit, syntax.span(node)[0], is_data)

    @cached_property
    def _names_a_method(self) -> bool:
        """Whether anything is named after the word, as `visit_if_else` is after `IfElse`."""
        letters = "_?".join(self.symbol.name.replace("_", ""))
        named = re.compile(rf"def \w*{letters}|{letters}\w* *=", re.IGNORECASE)
        return any(named.search(each.text) for each in self.code.units() if not is_test_code(each))

    def _may_be(self, statement: Statement, owner: ast.expr) -> bool:
        """Whether the expression before `.__name__` may give the word."""
        code, spelled = self.code, ast.unparse(owner)
        for use in (each for each in code.uses(statement) if ".".join(each.ref.chain) == f"{spelled}.__name__"):
            is_fixed = all(each.part.kind != "statement" for each in code.definitions(use.symbol))
            if is_fixed and len(use.rest) <= 1:  # it names some definition or module outright
                return self.symbol in code.sources(use.symbol)
        if not self.is_class:
            return not _A_CLASS.fullmatch(spelled)
        if spelled in (*_ITS_OWN_CLASS, "self") and statement.part.kind == "class":
            return statement in self.lineage
        around = code.syntax(statement).ancestors(owner)
        caught = (each.name for each in around if isinstance(each, ast.ExceptHandler))
        return self.is_exception or not any(spelled in (f"type({each})", f"{each}.__class__") for each in caught)


def _fates(syntax: Syntax, start: ast.AST, name: str) -> Iterator[str]:
    """What becomes of a name that is read, followed through a function's variables."""

    def onward(node: ast.AST) -> list[ast.AST]:
        fate = _fate(syntax, node, name)
        return [] if isinstance(fate, str) else fate

    return (fate for node in closure([start], onward) if isinstance(fate := _fate(syntax, node, name), str))


def _fate(syntax: Syntax, node: ast.AST, name: str) -> str | list[ast.AST]:
    """How a value is used, or else the places where it goes on."""
    function = next((each for each in syntax.ancestors(node) if isinstance(each, ast.FunctionDef)), None)
    for inner, above in pairwise([node, *syntax.ancestors(node)]):
        match above:
            case ast.Compare(left=left, comparators=others):
                literals = [each for other in (left, *others) for each in _literals(other)]
                return [] if literals and not any(str(each) in name for each in literals) else _DATA
            case ast.Assign(targets=[ast.Attribute(attr="__name__" | "__qualname__" | "__doc__")]):
                return []
            case ast.Assign(targets=[ast.Name(id=variable)]) if function and "global " not in ast.unparse(function):
                names = (each for each in ast.walk(function) if isinstance(each, ast.Name))
                return [each for each in names if each.id == variable and isinstance(each.ctx, ast.Load)]
            case ast.Subscript() | ast.Dict() | ast.DictComp():
                return _DATA
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[_, key, *_]) if key is inner:
                return _METHOD
            case ast.Raise() | ast.FunctionDef(name="__repr__" | "__str__"):
                return _MESSAGE
            case _ if _is_prose(above):
                return _MESSAGE
    return _DATA


def _literals(node: ast.expr) -> list[object]:
    items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    return [each.value for each in items if isinstance(each, ast.Constant)]


def _is_prose(node: ast.AST) -> bool:
    """Whether a value is logged, or put among words."""
    match node:
        case ast.Call(func=called) if _MESSAGES.fullmatch(last_name(called)):
            return True
        case ast.JoinedStr(values=pieces):
            return any(" " in (text_of(each) or "") for each in pieces)
        case ast.BinOp(left=form, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=form, attr="format")):
            return " " in (text_of(form) or "")
    return False
