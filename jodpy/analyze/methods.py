"""Who calls a method. A caller is sure if the class of the object is known, and otherwise only possible."""

import ast
from functools import cache
from typing import NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Namespace, Statement, Symbol, Use
from jodpy.program.methods import StoredMethod
from jodpy.source.guards import dotted_name, last_name

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ADD_NO_METHODS = {"builtins.object", "abc.ABC", "abc.ABCMeta", "typing.Generic", "typing.Protocol"}


class Site(NamedTuple):
    statement: Statement
    offset: int


class _Reads(NamedTuple):
    """Where the attributes of one name are read."""

    sure: dict[StoredMethod, list[Site]]
    open: list[tuple[Site, Symbol | None]]  # unsure reads, each with the receiver's base class if that is known


class _Receiver(NamedTuple):
    """The class of the object before the dot."""

    word: Symbol
    inner: str  # such as `Config.` for a class inside that word
    is_exact: bool  # `self` and `cls` may be of a subclass
    is_super: bool = False


class MethodCalls:
    def __init__(self, code: Codebase) -> None:
        self.code = code
        self._orders: dict[Symbol, list[Symbol | None]] = {}
        self.sure_calls, self._reads_of = cache(self._find_sure_calls), cache(self._find_reads)
        self._uses_by_start, self._attributes_in = cache(self._index_uses), cache(_attributes_in)

    def sure_callers(self, method: StoredMethod) -> list[Site]:
        return self._reads_of(_own_name(method)).sure.get(method, [])

    def possible_callers(self, method: StoredMethod) -> list[Site]:
        """Where the object's class is unknown, or a mixin or a base class calls what `method` may supply."""
        bases = self.code.ancestry(self.code.symbol_of(method.owner))[1:]
        return [site for site, caller in self._reads_of(_own_name(method)).open if caller is None or caller in bases]

    def _find_reads(self, name: str) -> _Reads:
        reads = _Reads({}, [])
        for statement in self.code.mentions(name):
            for node in (node for node in self._attributes_in(statement) if _attribute_name(node) == name):
                self._add_read(reads, statement, node)
        return reads

    def _add_read(self, reads: _Reads, statement: Statement, node: ast.AST) -> None:
        site, receiver = Site(statement, statement.syntax.span(node)[0]), self._receiver(statement, node)
        if receiver is None:
            if not self._is_of_a_module(statement, node):
                reads.open.append((site, None))
            return
        if found := self._look_up(receiver, _attribute_name(node)):
            reads.sure.setdefault(found, []).append(site)
        if not receiver.is_exact:
            reads.open.append((site, receiver.word if found else None))

    def _find_sure_calls(self, statement: Statement) -> list[tuple[int, StoredMethod]]:
        """Each method that a statement surely names, after the offset at which its name ends."""
        receivers = ((node, self._receiver(statement, node)) for node in self._attributes_in(statement))
        found = ((node, self._look_up(receiver, _attribute_name(node))) for node, receiver in receivers if receiver)
        return [(_end_of_name(statement, node), method) for node, method in found if method]

    def callees(self, caller: StoredMethod) -> list[StoredMethod]:
        calls = self.sure_calls(self.statement_of(caller))
        return [method for offset, method in calls if any(start <= offset <= end for start, end in caller.method.spans)]

    def statement_of(self, method: StoredMethod) -> Statement:
        return self.code.unit(method.module).by_number[method.method.part]

    def method_at(self, statement: Statement, offset: int) -> StoredMethod | None:
        module = statement.unit.module
        assert module
        methods = (method for name in statement.part.binds for method in module.methods_by_word.get(name, ()))
        around = (method for method in methods for start, end in method.spans if start <= offset < end)
        return next((StoredMethod(module, method) for method in around), None)

    def _uses_at(self, statement: Statement, node: ast.AST) -> list[Use]:
        """The references that start where `node` does."""
        return self._uses_by_start(statement).get(statement.syntax.span(node)[0], [])

    def _index_uses(self, statement: Statement) -> dict[int, list[Use]]:
        by_start: dict[int, list[Use]] = {}
        for use in self.code.uses(statement):
            by_start.setdefault(use.ref.spans[0], []).append(use)
        return by_start

    # ---- receivers ----

    def _receiver(self, statement: Statement, node: ast.AST) -> _Receiver | None:
        assert isinstance(node, ast.Attribute | ast.Call)
        owner = node.value if isinstance(node, ast.Attribute) else node.args[0]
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
        for use in self._uses_at(statement, node):
            sources, is_here = self.code.sources(use.symbol), list(use.ref.chain[: len(dotted)]) == dotted
            kinds = {binder.part.kind for word in sources for binder in word.binders if isinstance(binder, Statement)}
            if is_here and len(sources) == 1 and kinds == {"class"} and len(dotted) >= use.links:
                word, inner = sources[0], "".join(f"{name}." for name in dotted[use.links :])
                methods = word.unit.module.methods if word.unit.module else []
                if not inner or any(method.name.startswith(f"{word.name}.{inner}") for method in methods):
                    return _Receiver(word, inner, is_exact=True)
        return None

    def _is_of_a_module(self, statement: Statement, node: ast.AST) -> bool:
        """As in `requests.get`, or `helpers.get` where that is a stored module."""
        end = statement.syntax.span(node)[1]
        uses, outside_name = self._uses_at(statement, node), self.code.resolver.outside_name
        spelled = (use for use in uses if end in use.ref.spans[1::2])
        return any(use.span[1] >= end or isinstance(use.symbol, Namespace) or outside_name(use) for use in spelled)

    # ---- inheritance ----

    def _look_up(self, receiver: _Receiver, name: str) -> StoredMethod | None:
        """The method that Python would find first. None if there is none, or if a library's class comes before it."""
        for word in self._resolution_order(receiver.word)[receiver.is_super :]:
            if word is None or word.unit.module is None:
                return None
            for method in word.unit.module.methods_by_word.get(word.name, ()):
                if method.name == f"{word.name}.{receiver.inner}{name}":
                    return StoredMethod(word.unit.module, method)
        return None

    def _resolution_order(self, word: Symbol) -> list[Symbol | None]:
        """Depth first, keeping the last place of a shared base, which is Python's order for all but odd hierarchies."""
        if word not in self._orders:
            order = self._orders[word] = [word]  # also the answer if it is its own base, as in `class A(A)`
            for use in self.code.bases(word):
                is_keyword = use.statement.unit.text.endswith(("=", "= "), 0, use.ref.spans[0])  # `metaclass=`
                if not is_keyword and self.code.resolver.outside_name(use) not in _ADD_NO_METHODS:
                    bases = [base for base in self.code.sources(use.symbol) if base is not word]
                    order = [*order, *(self._resolution_order(bases[0]) if bases else [None])]
            self._orders[word] = [base for at, base in enumerate(order) if not base or base not in order[at + 1 :]]
        return self._orders[word]


def _own_name(method: StoredMethod) -> str:
    return method.method.name.rpartition(".")[2]


def _attributes_in(statement: Statement) -> list[ast.AST]:
    found = (node for node in statement.syntax.parents if _attribute_name(node))
    return sorted(found, key=lambda node: statement.syntax.span(node)[1])


def _end_of_name(statement: Statement, node: ast.AST) -> int:
    return statement.syntax.span(node.args[1])[1] - 1 if isinstance(node, ast.Call) else statement.syntax.span(node)[1]


def _attribute_name(node: ast.AST) -> str:
    """The name that `x.name` or `getattr(x, "name")` reads or writes."""
    match node:
        case ast.Attribute(attr=name):
            return name
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(name)), *_]):
            return name
    return ""
