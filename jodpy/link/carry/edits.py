"""The edits to carried files that leave out a script's job, and that replace nouns as `--define` or a header asks."""

from jodpy.errors import Refusal
from jodpy.link.carry.packages import CarriedSet
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.program.splice import Edit
from jodpy.store.modules import Module


def edits_of(carried: CarriedSet) -> dict[Module | None, list[Edit]]:
    edits: dict[Module | None, list[Edit]] = {}
    texts: dict[Statement, str] = {}
    for unit in filter(carried.holds, carried.loader.loaded if carried.packages else ()):
        texts |= dict.fromkeys(filter(carried.is_left_out, unit.statements), "pass")
        omitted = (span for statement in unit.statements for span in statement.omitted)
        edits.setdefault(unit.module, []).extend(Edit(*span, "") for span in omitted)
    for (unit, name), symbol in carried.resolver.replacements.items():
        if carried.holds(unit):
            carried.refusals += _replace_noun(unit, name, symbol, texts)
    for statement, text in texts.items():
        blank_lines = "\n" * (statement.code.count("\n") - text.count("\n"))
        edit = Edit(statement.part.code, statement.part.end, text + blank_lines)
        edits.setdefault(statement.unit.module, []).append(edit)
    return {module: list(dict.fromkeys(found)) for module, found in edits.items()}


def _replace_noun(unit: Unit, name: str, symbol: Symbol, texts: dict[Statement, str]) -> list[Refusal]:
    """Put the new value in place of each statement that makes the noun."""
    sources = [binder for binder in symbol.binders if isinstance(binder, Statement)]
    names = {ref.chain[0] for source in sources for ref in source.detail.refs} - {name}
    if len(sources) != 1 or names & {*symbol.unit.sites, *symbol.unit.links, *unit.sites}:
        cause = f"the header replaces {unit.name}.{name} by more than a literal, and {unit.name} is carried"
        return [Refusal(cause, f"Assign a literal, or use `--define {name}=VALUE`.", unit.sites[name][0][0].place())]
    assignment = sources[0].code.strip()
    for statement in unit.changers.get(name, ()):
        if set(statement.part.changes) == {name} and not statement.part.binds:
            texts[statement] = "pass"
    for statement, _ in unit.sites[name]:
        is_alone = set(statement.part.binds) == {name} and not statement.part.imports
        texts[statement] = assignment if is_alone else f"{texts.get(statement, statement.code)}\n{assignment}"
    return []
