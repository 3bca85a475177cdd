"""Reads back why the linker kept something."""

from typing import NamedTuple

from jodpy.errors import JodError
from jodpy.link.script import Script
from jodpy.program.graph import Binding, Node, Statement, Symbol, statement_of
from jodpy.source.text import line_of


class Step(NamedTuple):
    """One link of a chain. `how` joins it to the link before, or says why the first is there."""

    how: str
    what: str
    place: str


def chain_to(script: Script, name: str) -> list[Step]:
    kept = script.selection.kept
    node: Node | None = _find(script, name)
    nodes = []
    while node is not None:
        nodes.append(node)
        node = kept[node].parent
    steps: list[Step] = []
    for each in reversed(nodes):
        how = kept[each].how
        if isinstance(each, Symbol) and not (
            each.binders and isinstance(each.binders[-1], Binding) and each is not nodes[0]
        ):
            steps.append(Step(_how(each, script), each.full_name, ""))
        elif isinstance(each, Statement) and how == "is bound by" and steps and not steps[-1].place:
            steps[-1] = steps[-1]._replace(place=each.place())
        elif isinstance(each, Statement) or (isinstance(each, Binding) and (each is nodes[0] or not steps)):
            steps.append(Step(how, f"`{statement_of(each).headline}`", statement_of(each).place()))
    last = nodes[0]
    if isinstance(last, Symbol) and (binders := [each for each in last.binders if each in kept]):
        steps[-1] = steps[-1]._replace(place=statement_of(binders[0]).place())
    return steps


def _how(node: Node, script: Script) -> str:
    """The link to the step before, looking through the imports in between."""
    parent, how = script.selection.kept[node]
    while isinstance(parent, Binding) and how == "is" and (importer := script.selection.kept[parent].parent):
        parent, how = script.selection.kept[importer]
    return how


def _find(script: Script, name: str) -> Node:
    kept = script.selection.kept
    module, _, line = name.rpartition(":")
    if module and line.isdigit():
        for each in kept:
            if not isinstance(each, Symbol) and _covers(statement_of(each), module, int(line)):
                return each
        raise JodError(f"the script holds no statement at {name}")
    words = [word for word in script.words if f".{word.full_name}".endswith(f".{name.removeprefix('word:')}")]
    if len(words) != 1:
        found = script.plan.path.find(name, ["word"])
        words = [word for word in words if word.full_name == found.name]
        if not words:
            raise JodError(f"{found.name} is not in that script")
    statement = words[0].statements[0]
    symbol = statement.unit.symbols.get(words[0].full_name.rpartition(".")[2])
    return symbol if symbol and symbol in kept else statement


def _covers(statement: Statement, module: str, line: int) -> bool:
    unit, part = statement.unit, statement.part
    named = unit.module and (
        f".{unit.label}".endswith(f".{module}") or f"/{unit.module.source.file}".endswith(f"/{module}")
    )
    return bool(named) and line_of(unit.text, part.start) <= line <= line_of(unit.text, part.end)
