"""A word's code as a row of tokens, without its comments, docstrings, layout and the spelling of its variables."""

import ast
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from jodpy.program.codebase import Codebase
from jodpy.program.graph import Outside, Statement, Symbol, Use
from jodpy.program.program import is_star
from jodpy.program.reflection import Kind
from jodpy.program.reflection.queries import identifiers
from jodpy.program.syntax import parse_statement
from jodpy.source.guards import dotted_name, parameters
from jodpy.source.model import LOCAL

PADDING = ("]", ".None")  # the tokens for the end of a list and for an absent part
LOCAL_MARK, WORD_MARK = "#", "@"  # a token for a local or a stored word is one of these and its number

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NAME_NO_VARIABLE = (ast.Attribute, ast.keyword, ast.alias, ast.ImportFrom, ast.MatchClass)


class Shape(NamedTuple):
    tokens: tuple[str, ...]
    spellings: tuple[str, ...]  # the names that the numbers replace
    needs: tuple[Symbol, ...]  # the stored words, by their numbers

    @property
    def size(self) -> int:
        return len(self.tokens) - sum(map(self.tokens.count, PADDING))


class _Mark(NamedTuple):
    """What stands among a statement's tokens until all of the statement has been seen."""

    kind: str  # name; method, for the start of one; or end
    name: str


class Shaper:
    """Use once. `shape` is the word's, and `methods` has that of each of its methods, less the method's name."""

    def __init__(self, code: Codebase, symbol: Symbol) -> None:
        self.code, self.symbol = code, symbol
        self._tokens: list[str] = []
        self._spellings = [symbol.name]
        self._locals: dict[str, int] = {}
        self._needs: dict[Symbol, int] = {}
        self._methods: dict[str, tuple[list[str], list[str]]] = {}
        for statement in code.makers(symbol):
            self._add(statement)
        # What else binds the name is part of what it is.
        self._tokens += [f"{bound.found.module}:{bound.name}" for bound in symbol.bindings if not is_star(bound)]
        needs = tuple(self._needs)
        self.shape = Shape(tuple(self._tokens), tuple(self._spellings), needs)
        self.methods = {name: Shape(tuple(own[0]), tuple(own[1]), needs) for name, own in self._methods.items()}

    def _add(self, statement: Statement) -> None:
        code, tokens = self.code, self._tokens
        flat = _Flattened(code, statement)
        starts = (0, 0)
        for token in flat.tokens:
            if isinstance(token, str):
                tokens.append(token)
            elif token.kind == "name":
                self._name(token.name, flat)
            elif token.kind == "method":
                starts, self._locals = (len(tokens), len(self._spellings)), {}
            else:
                own_tokens, own_spellings = self._methods.setdefault(token.name, ([], []))
                own_tokens += tokens[starts[0] :]
                own_spellings += self._spellings[starts[1] :]
        for use in code.uses(statement):
            self._add_unseen(use)
        for lookup in code.reflections(statement):
            if lookup.kind is Kind.CALLER_NAMES and lookup.names.is_exact:
                for name in lookup.names.globs:
                    self._meaning(code.resolver.symbol(statement.unit, name))
            elif lookup.kind in (Kind.GLOBALS, Kind.EVAL, Kind.FILE) and statement.unit in lookup.units:
                tokens.append(f".{statement.unit.name}")  # what it finds depends on its module

    def _add_unseen(self, use: Use) -> None:
        """What the tree does not show: a name inside a string, and which of a global's values is read."""
        sources = self.code.sources(use.symbol)
        if any(source not in self._needs and source is not self.symbol for source in sources):
            self._meaning(use.symbol)
        if use.at_load_time and use.symbol.unit is use.statement.unit and use.symbol is not self.symbol:
            later = [maker for maker in self.code.makers(use.symbol) if maker.number > use.statement.number]
            self._tokens += ["early"] * len(later)

    def _name(self, name: str, flat: "_Flattened") -> None:
        meanings = flat.globals.get(name, ())
        if name in flat.fixed or not (meanings or name in flat.locals):
            self._tokens.append(f".{name}")
        elif not meanings:
            if name not in self._locals:
                self._locals[name] = len(self._locals)
                self._spellings.append(name)
            self._tokens.append(f"{LOCAL_MARK}{self._locals[name]}")
        for symbol in meanings:
            self._meaning(symbol)

    def _meaning(self, symbol: Symbol) -> None:
        code, tokens = self.code, self._tokens
        sources, origin = code.sources(symbol), code.resolver.origin(symbol)
        for source in sources:
            if source is self.symbol:
                tokens.append("self")
            else:
                tokens.append(f"{WORD_MARK}{self._needs.setdefault(source, len(self._needs))}")
                self._spellings.append(source.name)
        if symbol.binders:
            for statement in self._choices(symbol):
                tokens += [_dump(statement), *(named.full_name for named in code.named_in(statement))]
        if isinstance(origin, Outside):
            first, *attributes = origin.dotted.split(".")  # as if spelled in full, however it was imported
            tokens += ["Attribute"] * len(attributes) + [f".{name}" for name in (first, *attributes)]
        elif not sources:
            tokens.append(f".{symbol.full_name if symbol.is_defined else symbol.name}")

    def _choices(self, symbol: Symbol) -> Iterator[Statement]:
        """The statements that choose between imports for a name, as `try: import ujson as json` does."""
        for name in self.code.chain(symbol):
            if len(name.binders) > 1 and not name.home:
                imports = (binding.statement for binding in name.bindings)
                yield from dict.fromkeys(statement for statement in imports if statement.part.kind != "import")


class _Flattened:
    """A statement's syntax tree in prefix order, and what its names are."""

    def __init__(self, code: Codebase, statement: Statement) -> None:
        self.code = code
        self.tokens: list[str | _Mark] = []
        self.globals: dict[str, list[Symbol]] = {}  # by dotted spelling
        for use in code.uses(statement):
            meanings = self.globals.setdefault(".".join(use.ref.chain[: use.links]), [])
            if use.symbol not in meanings:
                meanings.append(use.symbol)
        self._has_dotted_globals = any("." in spelling for spelling in self.globals)
        scopes = statement.detail.scopes
        heads = {ref.chain[0] for ref in statement.detail.refs if not ref.flags & LOCAL}
        self.locals = {name for scope in scopes for name in scope.names}
        # A name that is also an attribute, a keyword or a global cannot be changed without a trace.
        self.fixed = {name for scope in scopes if scope.is_class for name in scope.names} | (heads & self.locals)
        if heads & {"locals", "vars", "eval", "exec"}:
            self.fixed |= self.locals
        elif any(clue.kind in ("method", "variable") for clue in statement.detail.clues):  # a query may read a local
            self.fixed |= self.locals & set(identifiers([text for _, text in statement.syntax.strings()]).globs)
        self._root = parse_statement(statement)
        self._classes: list[str] | None = []  # those around the node; None inside a function
        self._keywords: set[str] = set()
        self._walk(self._root)
        if len(scopes) > 2 or sum(ref.chain[0] in statement.part.binds for ref in statement.detail.refs) > 1:
            self.fixed |= self._keywords  # it may call itself, or a function inside it

    def _walk(self, node: Any) -> None:
        kind: Any = type(node)
        tokens = self.tokens
        if kind is ast.Name:
            tokens.append(_name_mark(node.id))
        elif kind is ast.Constant:
            tokens.append(f"={node.value:x}" if type(node.value) is int else f"=={node.value!r}")
        elif kind is ast.Attribute and self._has_dotted_globals and (dotted := dotted_name(node)) in self.globals:
            tokens.append(_name_mark(dotted))
        elif kind in _FUNCTIONS:
            self._function(node)
        elif kind is ast.ClassDef:
            self._class(node)
        elif kind is not ast.Expr or type(node.value) is not ast.Constant or not isinstance(node.value.value, str):
            if kind is ast.Call and node.keywords:
                self._keyword_call(node)
            elif kind is ast.Lambda:
                self._keywords.update(parameter.arg for parameter in parameters(node.args))
            self._fields(node, _fields_of(kind))

    def _fields(self, node: ast.AST, fields: tuple[str, ...]) -> None:
        tokens, walk = self.tokens, self._walk
        tokens.append(type(node).__name__)
        for field in fields:
            value = getattr(node, field, None)
            if type(value) is list:
                for item in value:
                    walk(item) if isinstance(item, ast.AST) else self._scalar(item, node)
                tokens.append("]")
            elif isinstance(value, ast.AST):
                walk(value)
            else:
                self._scalar(value, node)

    def _scalar(self, value: object, node: ast.AST) -> None:
        is_variable = isinstance(value, str) and not isinstance(node, _NAME_NO_VARIABLE)
        self.tokens.append(_name_mark(value) if is_variable else f".{value}")

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        classes, self._classes = self._classes, None
        if node is not self._root:
            self._keywords.update(parameter.arg for parameter in parameters(node.args))
        method = ".".join([*classes, node.name]) if classes else ""
        self.tokens += [_name_mark(node.name), *[_Mark("method", method)] * bool(method)]
        self._fields(node, _fields_of(ast.FunctionDef)[1:])
        self.tokens += [_Mark("end", method)] * bool(method)
        self._classes = classes

    def _class(self, node: ast.ClassDef) -> None:
        if node is not self._root:
            self.fixed.add(node.name)  # it shows in the class's instances
        outer = self._classes
        self._classes = None if outer is None else [*outer, node.name]
        self._fields(node, _fields_of(ast.ClassDef))
        self._classes = outer

    def _keyword_call(self, call: ast.Call) -> None:
        """A keyword means the parameter of that name, wherever the called word has it."""
        self._keywords.update(keyword.arg for keyword in call.keywords if keyword.arg)
        for symbol in self.globals.get(dotted_name(call.func), ()):
            for maker in self.code.definitions(symbol):
                if maker.part.kind == "function" and isinstance(function := maker.syntax.root, _FUNCTIONS):
                    self.tokens += [f".{given.arg}" for given in (*function.args.args, *function.args.kwonlyargs)]


@lru_cache(maxsize=32)
def _dump(statement: Statement) -> str:
    return ast.dump(statement.syntax.root)


@cache
def _name_mark(name: str) -> _Mark:
    return _Mark("name", name)


@cache
def _fields_of(kind: Any) -> tuple[str, ...]:
    return tuple(name for name in kind._fields if name not in ("ctx", "kind", "type_comment"))
