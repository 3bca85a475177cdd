"""Who uses whom, as a graph, and that graph as a tree, DOT or Mermaid."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.graphs import closure
from jodpy.analyze.scope import Scope
from jodpy.program.graph import Symbol, Unit
from jodpy.program.references import reads

Graph = Mapping[str, Sequence[str]]
_Node = Symbol | Unit  # a word, or the statements of a module that make no word


class Usage(NamedTuple):
    name: str
    words: list[str]  # what the name stands for
    uses: list[str]  # the other words that these name
    used_by: list[str]  # the other words, and the modules' top levels, that name these
    outside: list[str]  # the names from outside libraries that they use
    groups: list[str]  # that hold one of them
    callees: Graph  # what each word uses, as far as was asked
    callers: Graph  # what uses each word

    def edges(self) -> list[tuple[str, str]]:
        down = [(user, each) for user, used in self.callees.items() for each in used]
        return list(dict.fromkeys([*down, *((each, used) for used, users in self.callers.items() for each in users)]))

    def dot(self) -> str:
        # Words' and modules' names hold no quote or backslash.
        lines = [f'"{each}" [style=bold];' for each in self.words]
        lines += [f'"{one}" -> "{other}";' for one, other in self.edges()]
        return "\n  ".join(["digraph uses {", "rankdir=LR;", "node [shape=box];", *lines]) + "\n}\n"

    def mermaid(self) -> str:
        names = dict.fromkeys([*self.words, *(name for edge in self.edges() for name in edge)])
        ids = {name: f"n{number}" for number, name in enumerate(names)}
        lines = [f'{ids[name]}["{name.replace("_", "#95;") if "__" in name else name}"]' for name in names]
        lines += [f"{ids[one]} --> {ids[other]}" for one, other in self.edges()]
        return "\n  ".join(["flowchart LR", *lines]) + "\n"


def usage(code: Codebase, name: str, scope: Scope, depth: int, callees: bool, callers: bool) -> Usage:
    symbols = [code.symbol_of(each) for each in scope.words]
    modules = [each.dictionary.module(each.name) for each in scope.modules]
    bodies = [unit for unit in map(code.unit, filter(None, modules)) if _used_by(code, unit)]
    starts: list[_Node] = [*symbols, *bodies]
    down = _graph(starts, lambda node: _used_by(code, node), depth) if callees else {}
    up = _graph(starts, lambda node: _users_of(code, node), depth) if callers else {}
    words = [_label(each) for each in starts]
    uses, used_by = _next_to(down, words), _next_to(up, words)
    groups = [group.name for each in code.dictionaries for group in each.groups() if set(group.words) & set(words)]
    outside = sorted({each for word in scope.words for each in code.outside_names(word)}) if callees else []
    return Usage(words[0] if len(words) == 1 else name, words, uses, used_by, outside, groups, down, up)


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
            stack += [([*levels, number > 0], each) for number, each in enumerate(reversed(below))]


def _next_to(graph: Graph, words: list[str]) -> list[str]:
    own = set(words)
    return [each for each in dict.fromkeys(one for word in words for one in graph.get(word, ())) if each not in own]


def _label(node: _Node) -> str:
    return node.full_name if isinstance(node, Symbol) else f"{node.label} (top level)"


def _graph(starts: list[_Node], neighbours: Callable[[_Node], list[_Node]], depth: int) -> dict[str, list[str]]:
    neighbours = cache(neighbours)
    nodes = closure(starts, neighbours, depth - 1)
    return {_label(node): [_label(each) for each in neighbours(node)] for node in nodes}


def _used_by(code: Codebase, node: _Node) -> list[_Node]:
    if isinstance(node, Symbol):
        statements = code.makers(node)
    else:
        statements = [each for each in node.statements if each.part.kind == "main" or not each.part.binds]
    named = dict.fromkeys(each for statement in statements for each in code.named_in(statement))
    return [each for each in named if each is not node and _is_word(code, each)]


def _is_word(code: Codebase, symbol: Symbol) -> bool:
    return any(each.part.kind != "main" for each in code.makers(symbol))


def _users_of(code: Codebase, node: _Node) -> list[_Node]:
    users: dict[_Node, None] = {}
    for statement in (use.statement for use in code.uses_of(node) if reads(use)) if isinstance(node, Symbol) else ():
        names = [] if statement.part.kind == "main" else [*statement.part.binds, *statement.part.changes]
        own = [each for name in names if _is_word(code, each := code.resolver.own_symbol(statement.unit, name))]
        users.update(dict.fromkeys(list[_Node](own) or [statement.unit]))
    return [each for each in users if each is not node]
