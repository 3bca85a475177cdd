"""Who uses whom, as a graph, and that graph as a tree, DOT or Mermaid."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from jodpy.analyze.methods import MethodCalls
from jodpy.analyze.named import Named, readable_groups
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.methods import StoredMethod
from jodpy.program.traversal import closure

Graph = Mapping[str, Sequence[str]]
_Node = Symbol | StoredMethod | Unit  # a word, a method, or the statements of a module that make no word


class Usage(NamedTuple):
    name: str
    words: list[str]  # what the name stands for
    uses: list[str]  # the other words that these name
    used_by: list[str]  # the other words, and the modules' top levels, that name these
    outside: list[str]  # the names from outside libraries that they use
    groups: list[str]  # that hold one of them
    callees: Graph  # what each word uses, as far as was asked
    callers: Graph  # what uses each word
    possibly_used_by: list[str]  # of a method: what reads an attribute of its name from an object of unknown class

    def edges(self) -> list[tuple[str, str]]:
        down = [(user, callee) for user, callees in self.callees.items() for callee in callees]
        up = [(caller, used) for used, callers in self.callers.items() for caller in callers]
        return list(dict.fromkeys([*down, *up]))

    def dot(self) -> str:
        # Words' and modules' names hold no quote or backslash.
        lines = [f'"{word}" [style=bold];' for word in self.words]
        lines += [f'"{user}" -> "{used}";' for user, used in self.edges()]
        lines += [f'"{user}" -> "{self.name}" [style=dashed];' for user in self.possibly_used_by]
        return "\n  ".join(["digraph uses {", "rankdir=LR;", "node [shape=box];", *lines]) + "\n}\n"

    def mermaid(self) -> str:
        names = dict.fromkeys([*self.words, *(name for edge in self.edges() for name in edge), *self.possibly_used_by])
        ids = {name: f"n{number}" for number, name in enumerate(names)}
        lines = [f'{ids[name]}["{name.replace("_", "#95;") if "__" in name else name}"]' for name in names]
        lines += [f"{ids[user]} --> {ids[used]}" for user, used in self.edges()]
        lines += [f"{ids[user]} -.-> {ids[self.name]}" for user in self.possibly_used_by]
        return "\n  ".join(["flowchart LR", *lines]) + "\n"


class UsageGraph:
    """Follows uses for `depth` steps, or all the way if that is 0, in the directions that are asked for."""

    def __init__(self, code: Codebase, depth: int, callees: bool, callers: bool) -> None:
        self.code, self.depth, self.with_callees, self.with_callers = code, depth, callees, callers
        self.method_calls = MethodCalls(code)

    def of_words(self, name: str, named: Named) -> Usage:
        code = self.code
        modules = filter(None, (found.dictionary.module(found.name) for found in named.modules))
        top_levels = [unit for unit in map(code.unit, modules) if self._callees(unit)]
        usage = self._usage(name, [*map(code.symbol_of, named.words), *top_levels])
        uses = code.uses_in(maker for word in named.words for maker in code.statements(word))
        groups = (group for dictionary in code.dictionaries for group in readable_groups(dictionary))
        return usage._replace(
            outside=code.library_names(uses) if self.with_callees else [],
            groups=[group.name for group in groups if not set(group.words).isdisjoint(usage.words)],
        )

    def of_method(self, method: StoredMethod) -> Usage:
        usage = self._usage(method.full_name, [method])
        sites = self.method_calls.possible_callers(method) if self.with_callers else ()
        possible = (_label(user) for site in sites for user in self._holders(*site))
        return usage._replace(
            outside=self.code.library_names(self._uses_in(method)) if self.with_callees else [],
            possibly_used_by=[user for user in dict.fromkeys(possible) if user not in (usage.name, *usage.used_by)],
        )

    def _usage(self, name: str, starts: list[_Node]) -> Usage:
        down = self._graph(starts, self._callees) if self.with_callees else {}
        up = self._graph(starts, self._callers) if self.with_callers else {}
        words = list(map(_label, starts))
        title = words[0] if len(words) == 1 else name
        return Usage(title, words, _next_to(down, words), _next_to(up, words), [], [], down, up, [])

    def _graph(self, starts: list[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> dict[str, list[str]]:
        @cache
        def others(node: _Node) -> list[_Node]:
            return [other for other in dict.fromkeys(neighbours(node)) if other != node]

        return {_label(node): list(map(_label, others(node))) for node in closure(starts, others, self.depth - 1)}

    def _callees(self, node: _Node) -> list[_Node]:
        code = self.code
        if isinstance(node, StoredMethod):
            named = (source for use in self._uses_in(node) for source in code.sources(use.symbol))
            return [*self.method_calls.callees(node), *(symbol for symbol in named if self._is_word(symbol))]
        if isinstance(node, Symbol):
            statements = code.makers(node)
        else:
            statements = [body for body in node.statements if body.part.kind == "main" or not body.part.binds]
        return [named for statement in statements for named in code.named_in(statement) if self._is_word(named)]

    def _callers(self, node: _Node) -> Iterator[_Node]:
        if isinstance(node, StoredMethod):
            yield from (user for site in self.method_calls.sure_callers(node) for user in self._holders(*site))
        elif isinstance(node, Symbol):
            statements = dict.fromkeys(use.statement for use in self.code.uses_of(node) if use.reads)
            yield from (user for statement in statements for user in self._words_of(statement))

    def _uses_in(self, method: StoredMethod) -> list[Use]:
        uses = self.code.uses(self.method_calls.statement_of(method))
        return [use for use in uses if any(start <= use.span[0] < end for start, end in method.method.spans)]

    def _holders(self, statement: Statement, offset: int) -> Sequence[_Node]:
        method = self.method_calls.method_at(statement, offset)
        return [method] if method else self._words_of(statement)

    def _words_of(self, statement: Statement) -> Sequence[_Node]:
        names = [] if statement.part.kind == "main" else [*statement.part.binds, *statement.part.changes]
        symbols = (self.code.resolver.own_symbol(statement.unit, name) for name in names)
        return [symbol for symbol in symbols if self._is_word(symbol)] or [statement.unit]

    def _is_word(self, symbol: Symbol) -> bool:
        return any(maker.part.kind != "main" for maker in self.code.makers(symbol))


def tree(graph: Graph, starts: Sequence[str]) -> Iterator[tuple[list[bool], str, bool]]:
    """Each line: for each level whether more follows there, a name, and whether its branch was drawn before."""
    drawn: set[str] = set()
    stack = [([number > 0], name) for number, name in enumerate(reversed(starts))]
    while stack:
        levels, name = stack.pop()
        below = graph.get(name, ())
        yield levels, name, bool(below) and name in drawn
        if name not in drawn:
            drawn.add(name)
            stack += [([*levels, number > 0], child) for number, child in enumerate(reversed(below))]


def _next_to(graph: Graph, words: list[str]) -> list[str]:
    own = set(words)
    return list(dict.fromkeys(other for word in words for other in graph.get(word, ()) if other not in own))


def _label(node: _Node) -> str:
    return f"{node.label} (top level)" if isinstance(node, Unit) else node.full_name
