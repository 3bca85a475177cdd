"""Reads back why a build holds something."""

from collections.abc import Iterator
from typing import NamedTuple

from jodpy.errors import JodError, UnknownName
from jodpy.link.attempt import Attempt
from jodpy.link.build import analysing, modules_read
from jodpy.link.freshness import refuse_if_edited
from jodpy.link.partition import Partition
from jodpy.link.plan import Plan
from jodpy.link.select.selection import Selection
from jodpy.program.graph import Binding, Node, Statement, Symbol, Unit, statement_of
from jodpy.program.loader import Package
from jodpy.source.text import line_of


class Step(NamedTuple):
    """One link of a chain. `how` joins it to the link before, or says why the first is there."""

    how: str
    what: str
    place: str


def explain(plan: Plan, name: str, stored: bool = True) -> list[Step]:
    """Why the build holds a word, a carried package, or the statement at MODULE:LINE. It may be a refused build."""
    with analysing():
        partition = Partition(Attempt(plan))
        partition.settle()
    if not stored:
        refuse_if_edited(modules_read(partition.first, partition), plan.job_files)
    selection = partition.attempt.selection
    module, _, line = name.rpartition(":")
    is_place = bool(module) and line.isdigit()
    if node := _statement_at(selection, module, int(line)) if is_place else _linked_word(selection, name):
        return _chain(selection, node)
    if unit := _carried_unit(partition, module if is_place else name):
        return list(_carried_steps(partition, partition.first.loader.package_of(unit)))
    if is_place:
        raise JodError(f"the script holds no statement at {name}")
    found = plan.path.find(name, ["word", "module"])
    if node := _linked_word(selection, found.name):
        return _chain(selection, node)
    raise JodError(f"{found.name} is not {'carried in' if found.kind == 'module' else 'in'} that script")


def _chain(selection: Selection, last: Node) -> list[Step]:
    kept, nodes = selection.kept, [last]
    while parent := kept[nodes[-1]].parent:
        nodes.append(parent)
    steps: list[Step] = []
    for node in reversed(nodes):
        how = kept[node].how
        if isinstance(node, Symbol):
            is_import = node.binders and isinstance(node.binders[-1], Binding) and node is not last
            if not is_import:
                steps.append(Step(_how(selection, node), node.full_name, ""))
        elif isinstance(node, Statement) and how == "is bound by" and steps and not steps[-1].place:
            steps[-1] = steps[-1]._replace(place=node.place())
        elif isinstance(node, Statement) or node is last or not steps:
            steps.append(Step(how, f"`{statement_of(node).headline}`", statement_of(node).place()))
    if isinstance(last, Symbol) and (binders := [binder for binder in last.binders if binder in kept]):
        steps[-1] = steps[-1]._replace(place=statement_of(binders[0]).place())
    return steps


def _how(selection: Selection, node: Node) -> str:
    """The link to the step before, looking through the imports in between."""
    parent, how = selection.kept[node]
    while isinstance(parent, Binding) and how == "is" and (importer := selection.kept[parent].parent):
        parent, how = selection.kept[importer]
    return how


def _statement_at(selection: Selection, module: str, line: int) -> Node | None:
    for node in (node for node in selection.kept if not isinstance(node, Symbol)):
        unit, part = statement_of(node).unit, node.part
        if unit.answers_to(module) and line_of(unit.text, part.start) <= line <= line_of(unit.text, part.end):
            return node
    return None


def _linked_word(selection: Selection, name: str) -> Node | None:
    """The one linked word that has this name or ending."""
    ending, found = f".{name.removeprefix('word:')}", dict[Symbol, Node]()
    for statement in (statement for statement in selection.uses if not statement.unit.generated):
        for bound in (*statement.part.binds, *statement.part.late_binds):
            symbol = selection.resolver.own_symbol(statement.unit, bound)
            if f".{symbol.full_name}".endswith(ending):
                found.setdefault(symbol, symbol if symbol in selection.kept else statement)
    exact = [node for symbol, node in found.items() if f".{symbol.full_name}" == ending]
    return exact[0] if exact else next(iter(found.values())) if len(found) == 1 else None


def _carried_unit(partition: Partition, name: str) -> Unit | None:
    """The carried module that has this name, or a word of this name."""
    loader = partition.first.loader
    tops = filter(None, map(loader.named, partition.carried.packages))
    units = [unit for top in tops for unit in dict.fromkeys([top, *loader.modules_in(top)])]
    if named := [unit for unit in units if unit.answers_to(name)]:
        return named[0]
    try:
        found = partition.plan.path.find(name, ["word"])
    except UnknownName:
        return None
    return next((unit for unit in units if unit.name == found.word.module), None)


def _carried_steps(partition: Partition, package: Package) -> Iterator[Step]:
    """Why a package is carried, then why the one that imports it is, and so on."""
    yield Step("is carried whole", package.name, "")
    seen: set[Package] = set()
    while package not in seen and (bailout := partition.carried.packages.get(package)):
        yield Step("which is carried because" if seen else "because", bailout.reason, bailout.place)
        seen.add(package)
        if bailout.source and bailout.source.module:
            package = partition.first.loader.package_of(partition.first.loader.unit(bailout.source.module))
