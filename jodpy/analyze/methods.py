"""Who calls a method. A caller is sure if the class of the object is known, and otherwise only possible."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Namespace, Statement, Symbol
from jodpy.program.methods import StoredMethod
from jodpy.source.guards import dotted_name, last_name

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ADD_NO_METHODS = {"builtins.object", "abc.ABC", "abc.ABCMeta", "typing.Generic", "typing.Protocol"}


class Site(NamedTuple):
    statement: Statement
    offset: int
    is_sure: bool


class _Receiver(NamedTuple):
    """The class of the object before the dot."""

    word: Symbol
    inner: str  # such as `Config.` for a class inside that word
    is_exact: bool  # `self` and `cls` may be of a subclass
    is_super: bool = False


class MethodCalls:
    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._attributes: dict[Statement, list[ast.AST]] = {}

    def callers(self, wanted: StoredMethod) -> Iterator[Site]:
        name = wanted.method.name.rpartition(".")[2]
        ancestors = self.code.ancestry(self.code.symbol_of(wanted.owner))
        for statement in self.code.mentions(name):
            for node in (node for node in self._attributes_in(statement) if _attribute_name(node) == name):
                offset, receiver = statement.syntax.span(node)[0], self._receiver(statement, node)
                if receiver is None:
                    if not self._is_of_a_module(statement, node):
                        yield Site(statement, offset, False)
                elif (found := self._look_up(receiver, name)) == wanted:
                    yield Site(statement, offset, True)
                elif not receiver.is_exact and (found is None or receiver.word in ancestors[1:]):
                    yield Site(statement, offset, False)  # a mixin's call, or one that `wanted` overrides

    def callees(self, caller: StoredMethod) -> list[StoredMethod]:
        """The methods that one surely calls."""
        statement, found = self.statement_of(caller), []
        for node in self._attributes_in(statement):
            if self.method_at(statement, statement.syntax.span(node)[0]) == caller:
                receiver = self._receiver(statement, node)
                found.append(receiver and self._look_up(receiver, _attribute_name(node)))
        return [method for method in found if method]

    def statement_of(self, method: StoredMethod) -> Statement:
        return self.code.unit(method.module).by_number[method.method.part]

    def method_at(self, statement: Statement, offset: int) -> StoredMethod | None:
        module = statement.unit.module
        assert module
        around = (method for method in module.methods if any(start <= offset < end for start, end in method.spans))
        return next((StoredMethod(module, method) for method in around), None)

    def _attributes_in(self, statement: Statement) -> list[ast.AST]:
        if statement not in self._attributes:
            found = [node for node in statement.syntax.parents if _attribute_name(node)]
            self._attributes[statement] = sorted(found, key=lambda node: statement.syntax.span(node)[1])
        return self._attributes[statement]

    # ---- receivers ----

    def _receiver(self, statement: Statement, node: ast.AST) -> _Receiver | None:
        owner = node.value if isinstance(node, ast.Attribute) else getattr(node, "args")[0]  # noqa: B009
        match owner:
            case ast.Call(func=ast.Name(id="super")):
                own = self._own_class(statement, node, None)
                return own and own._replace(is_super=True)
            case (
                ast.Name(id=name)
                | ast.Attribute(value=ast.Name(id=name), attr="__class__")
                | ast.Call(func=ast.Name(id="type"), args=[ast.Name(id=name)])
            ) if own := self._own_class(statement, node, name):
                return own
        return self._named_class(statement, owner.func if isinstance(owner, ast.Call) else owner)

    def _own_class(self, statement: Statement, node: ast.AST, variable: str | None) -> _Receiver | None:
        """The class of the method around `node`, if `variable` is that method's `self` or `cls`."""
        scopes = [outer for outer in statement.syntax.ancestors(node) if isinstance(outer, (*_FUNCTIONS, ast.ClassDef))]
        classes = [outer for outer in reversed(scopes) if isinstance(outer, ast.ClassDef)]
        method = self.method_at(statement, statement.syntax.span(node)[0])
        functions = [outer for outer in scopes if isinstance(outer, _FUNCTIONS)]
        if not (method and functions) or len(classes) != method.method.name.count("."):
            return None
        *nested, function = functions
        first = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)][:1]
        is_static = "staticmethod" in map(last_name, function.decorator_list)
        is_hidden = any(parameter.arg == variable for inner in nested for parameter in inner.args.args)
        if variable is not None and (first != [variable] or is_static or is_hidden):
            return None
        word = self.code.resolver.own_symbol(statement.unit, classes[0].name)
        return _Receiver(word, "".join(f"{inner.name}." for inner in classes[1:]), is_exact=False)

    def _named_class(self, statement: Statement, node: ast.expr) -> _Receiver | None:
        """As in `Client.fetch` and `Client().fetch`."""
        dotted = dotted_name(node).split(".")
        start, end = statement.syntax.span(node)
        for use in self.code.uses(statement):
            sources = self.code.sources(use.symbol)
            is_here = start <= use.span[0] < end and list(use.ref.chain[: len(dotted)]) == dotted
            if is_here and len(sources) == 1 and self._is_class(sources[0]) and len(dotted) >= use.links:
                inner = "".join(f"{name}." for name in dotted[use.links :])
                if not inner or self._has_member(sources[0], inner):
                    return _Receiver(sources[0], inner, is_exact=True)
        return None

    def _is_class(self, symbol: Symbol) -> bool:
        binders = (binder for binder in symbol.binders if isinstance(binder, Statement))
        return all(binder.part.kind == "class" for binder in binders)

    def _has_member(self, word: Symbol, start: str) -> bool:
        methods = word.unit.module.methods if word.unit.module else []
        return any(method.name.startswith(f"{word.name}.{start}") for method in methods)

    def _is_of_a_module(self, statement: Statement, node: ast.AST) -> bool:
        """As in `requests.get`, or `helpers.get` where that is a stored module."""
        start, end = statement.syntax.span(node)
        for use in (use for use in self.code.uses(statement) if use.span[0] == start and end in use.ref.spans[1::2]):
            if use.span[1] >= end or isinstance(use.symbol, Namespace) or self.code.resolver.outside_name(use):
                return True
        return False

    # ---- inheritance ----

    def _look_up(self, receiver: _Receiver, name: str) -> StoredMethod | None:
        """The method that Python would find first. None if there is none, or if a library's class comes before it."""
        for word in self._resolution_order(receiver.word, ())[receiver.is_super :]:
            if word is None or word.unit.module is None:
                return None
            for method in word.unit.module.methods:
                if method.name == f"{word.name}.{receiver.inner}{name}":
                    return StoredMethod(word.unit.module, method)
        return None

    def _resolution_order(self, word: Symbol, below: tuple[Symbol, ...]) -> list[Symbol | None]:
        """Depth first, keeping the last place of a shared base, which is Python's order for all but odd hierarchies."""
        order: list[Symbol | None] = [word]
        for use in self.code.bases(word):
            if use.before.rstrip().endswith("=") or self.code.resolver.outside_name(use) in _ADD_NO_METHODS:
                continue
            bases = [base for base in self.code.sources(use.symbol) if base not in (word, *below)]
            order += self._resolution_order(bases[0], (word, *below)) if bases else [None]
        return [base for place, base in enumerate(order) if base is None or base not in order[place + 1 :]]


def _attribute_name(node: ast.AST) -> str:
    """The name that `x.name` or `getattr(x, "name")` reads or writes."""
    match node:
        case ast.Attribute(attr=name):
            return name
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(name)), *_]):
            return name
    return ""
