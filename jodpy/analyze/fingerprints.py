"""Says which words do the same thing: their code is alike, and so is all that it depends on."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from jodpy.analyze.codebase import Codebase, is_star
from jodpy.analyze.effects import at_load_time
from jodpy.analyze.graphs import closure
from jodpy.analyze.reflection import named_in_strings
from jodpy.analyze.syntax import parse_statement
from jodpy.program.graph import Binding, Namespace, Outside, Statement, Symbol, Use
from jodpy.source.guards import dotted_name
from jodpy.source.model import LOCAL

PADDING = ("]", ".None")  # the tokens for the end of a list and for an absent part
_UNSEEN = ("ctx", "kind", "type_comment")
_NAME_NO_VARIABLE = (ast.Attribute, ast.keyword, ast.alias, ast.ImportFrom, ast.MatchClass)

Pair = tuple[Symbol, Symbol]


class Shape(NamedTuple):
    """A word's code without its comments, docstrings and layout."""

    tokens: tuple[str, ...]  # its own name, its locals and the stored words that it needs are numbered
    spellings: tuple[str, ...]  # the names that those numbers replace
    needs: tuple[Symbol, ...]

    @property
    def size(self) -> int:
        return len(self.tokens) - sum(map(self.tokens.count, PADDING))


class _Shaper:
    def __init__(self, code: Codebase, symbol: Symbol) -> None:
        self.code, self.symbol = code, symbol
        self.tokens: list[str] = []
        self.numbers: dict[object, int] = {}
        self.spellings = [symbol.name]
        self.needs: dict[Symbol, None] = {}
        self.globals: dict[str, list[Symbol]] = {}
        self.locals: set[str] = set()
        self.fixed: set[str] = set()

    def shape(self) -> Shape:
        for statement in self.code.makers(self.symbol):
            self._add(statement)
        # Which name of `a, b = ...` it is, and what else binds it, are part of what it is.
        for binding in (each for each in self.symbol.binders if isinstance(each, Binding) and not is_star(each)):
            self.tokens.append(f"{binding.found.module}:{binding.name}")
        return Shape(tuple(self.tokens), tuple(self.spellings), tuple(self.needs))

    def _add(self, statement: Statement) -> None:
        root, scopes = parse_statement(statement), statement.detail.scopes
        self.globals = {}
        for use in self.code.uses(statement):
            meanings = self.globals.setdefault(".".join(use.ref.chain[: use.links]), [])
            meanings += [] if use.symbol in meanings else [use.symbol]
        heads = {ref.chain[0] for ref in statement.detail.refs if not ref.flags & LOCAL}
        self.locals = {name for scope in scopes for name in scope.names}
        # A name that is also an attribute, a keyword or a global cannot be changed without a trace.
        self.fixed = {name for scope in scopes if scope.is_class for name in scope.names} | (heads & self.locals)
        if heads & {"locals", "vars", "eval"}:
            self.fixed |= self.locals
        elif len(scopes) > 2 or statement.code.count(self.symbol.name) > 1:
            own = set(ast.walk(root.args)) if isinstance(root, ast.FunctionDef | ast.AsyncFunctionDef) else set()
            named = (node for node in ast.walk(root) if isinstance(node, ast.arg | ast.keyword) and node not in own)
            self.fixed |= {node.arg for node in named if node.arg}
        if "class " in statement.code:  # its name shows in its instances
            self.fixed |= {node.name for node in ast.walk(root) if isinstance(node, ast.ClassDef) and node is not root}
        self._walk(root)
        for use in self.code.uses(statement):
            self._add_unseen(use)
        for symbol in named_in_strings(self.code, statement):
            self._meaning(symbol)

    def _add_unseen(self, use: Use) -> None:
        """What the tree does not show: a name inside a string, and which of a global's values is read."""
        sources = [each for each in self.code.sources(use.symbol) if each is not self.symbol]
        if any(each not in self.needs for each in sources):
            self._meaning(use.symbol)
        if use.symbol in sources and use.symbol.unit is use.statement.unit and at_load_time(use):
            later = sum(each.number > use.statement.number for each in self.code.makers(use.symbol))
            self.tokens += ["early"] * later

    def _add_parameters(self, call: ast.Call) -> None:
        """A keyword means the parameter of that name, wherever the called word has it."""
        symbols = self.globals.get(dotted_name(call.func) or "", ())
        for maker in (each for symbol in symbols for each in self.code.definitions(symbol)):
            if isinstance(root := self.code.syntax(maker).root, ast.FunctionDef | ast.AsyncFunctionDef):
                self.tokens += [f".{each.arg}" for each in (*root.args.args, *root.args.kwonlyargs)]

    def _walk(self, node: Any) -> None:
        kind = type(node)
        if kind is ast.Name:
            return self._name(node.id)
        if kind is ast.Attribute and (dotted := dotted_name(node)) in self.globals:
            return self._name(dotted)
        if kind is ast.Constant:
            return self.tokens.append(f"={node.value:x}" if type(node.value) is int else f"=={node.value!r}")
        if kind is ast.Expr and type(node.value) is ast.Constant and isinstance(node.value.value, str):
            return None
        if kind is ast.Call and node.keywords:
            self._add_parameters(node)
        self.tokens.append(kind.__name__)
        for field in node._fields:
            if field not in _UNSEEN:
                self._field(getattr(node, field, None), kind not in _NAME_NO_VARIABLE)
        return None

    def _field(self, value: object, binds: bool) -> None:
        if isinstance(value, ast.AST):
            self._walk(value)
        elif isinstance(value, list):
            for each in value:
                self._field(each, binds)
            self.tokens.append("]")
        elif isinstance(value, str) and binds:
            self._name(value)
        else:
            self.tokens.append(f".{value}")

    def _name(self, name: str) -> None:
        if name in self.fixed or (name not in self.globals and name not in self.locals):
            self.tokens.append(f".{name}")
        elif name not in self.globals:
            self._numbered(name, name)
        for symbol in self.globals.get(name, ()):
            self._meaning(symbol)

    def _meaning(self, symbol: Symbol) -> None:
        sources, origin = self.code.sources(symbol), self.code.resolver.origin(symbol)
        for source in sources:
            if source is self.symbol:
                self.tokens.append("self")
            else:
                self.needs[source] = None
                self._numbered(source, source.name)
        for statement in self._choices(symbol):
            self.tokens.append(ast.dump(parse_statement(statement)))
            self.tokens += [each.full_name for each in self.code.named_in(statement)]
        if isinstance(origin, Outside):
            first, *attributes = origin.dotted.split(".")  # as if spelled in full, however it was imported
            self.tokens += ["Attribute"] * len(attributes) + [f".{each}" for each in (first, *attributes)]
        elif not sources:
            is_own = (
                isinstance(symbol, Namespace) or symbol.is_defined or symbol.name in ("__file__", "globals", "eval")
            )
            self.tokens.append(f".{symbol.full_name if is_own else symbol.name}")

    def _choices(self, symbol: Symbol) -> Iterator[Statement]:
        """The statements that choose between imports for a name, as `try: import ujson as json` does."""
        for each in self.code.chain(symbol):
            if len(each.binders) > 1 and not each.home:
                imports = (one.statement for one in each.binders if isinstance(one, Binding))
                yield from dict.fromkeys(one for one in imports if one.part.kind != "import")

    def _numbered(self, key: object, spelling: str) -> None:
        if key not in self.numbers:
            self.numbers[key] = len(self.numbers)
            self.spellings.append(spelling)
        self.tokens.append(f"{'#' if isinstance(key, str) else '@'}{self.numbers[key]}")


class Fingerprints:
    """The shapes of some definitions and of all that they need, and which of them are equivalent."""

    def __init__(self, code: Codebase, symbols: Iterable[Symbol]) -> None:
        self.shapes: dict[Symbol, Shape] = {}
        pending = list(symbols)
        for symbol in pending:
            if symbol not in self.shapes:
                self.shapes[symbol] = _Shaper(code, symbol).shape()
                pending += self.shapes[symbol].needs
        self.classes = self._refined()

    def _refined(self) -> dict[Symbol, int]:
        """Start from classes of equal code, and split each whose members need words of different classes.

        This is how automata are minimized. It copes with recursion, and compares no pairs.
        """
        by_tokens: dict[tuple[str, ...], list[Symbol]] = {}
        users: dict[Symbol, list[Symbol]] = {}
        for symbol, shape in self.shapes.items():
            by_tokens.setdefault(shape.tokens, []).append(symbol)
            for needed in shape.needs:
                users.setdefault(needed, []).append(symbol)
        sizes = [len(each) for each in by_tokens.values()]
        classes = {symbol: number for number, each in enumerate(by_tokens.values()) for symbol in each}
        # By class, the members whose needs have changed class since they were last compared.
        unsure = {number: set(each) for number, each in enumerate(by_tokens.values())}
        while unsure:
            number, members = unsure.popitem()
            by_needs: dict[tuple[int, ...], list[Symbol]] = {}
            for symbol in members:
                by_needs.setdefault(tuple(classes[each] for each in self.shapes[symbol].needs), []).append(symbol)
            leaving = sorted(by_needs.values(), key=len)
            if len(members) == sizes[number]:
                leaving.pop()  # the largest part keeps the number
            for part in leaving:
                classes.update(dict.fromkeys(part, len(sizes)))
                sizes[number] -= len(part)
                sizes.append(len(part))
            for user in (each for part in leaving for symbol in part for each in users.get(symbol, ())):
                unsure.setdefault(classes[user], set()).add(user)
        return classes

    def same(self, one: Symbol, other: Symbol) -> bool:
        return self.classes[one] == self.classes[other]

    def differences(self, one: Symbol, other: Symbol) -> list[Pair]:
        """The pairs whose own code differs: these two, or the words that they need in the same places."""
        return [pair for pair in self.counterparts(one, other) if not self._read_alike(*pair)]

    def counterparts(self, one: Symbol, other: Symbol) -> list[Pair]:
        """These two, and as far as the code reads alike, the distinct words that they need in the same places."""

        def needed(pair: Pair) -> Iterable[Pair]:
            needs = zip(*(self.shapes[each].needs for each in pair), strict=True) if self._read_alike(*pair) else ()
            return ((left, right) for left, right in needs if left is not right)

        return closure([(one, other)], needed)

    def _read_alike(self, one: Symbol, other: Symbol) -> bool:
        return self.shapes[one].tokens == self.shapes[other].tokens
