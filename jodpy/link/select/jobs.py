"""Finds the job of a script that has to be carried. All its other statements will run, needed or not."""

from jodpy.effects import SideEffect
from jodpy.effects.abstract import AbstractObject, within
from jodpy.errors import Refusal
from jodpy.link.select.selection import Selection
from jodpy.program.graph import Statement, Symbol, Unit
from jodpy.store.modules import Module


def has_job(unit: Unit) -> bool:
    is_left_out = unit.is_script and not unit.is_entry and not unit.is_shipped
    return is_left_out and any(statement.is_job_like for statement in unit.statements)


def job_of(selection: Selection, unit: Unit) -> list[Statement]:
    """The statements that a linked script would drop, if they are the job or depend on it."""
    body, importing, analysis = selection.importing.quiet[unit], selection.importing, selection.analysis
    job, unbound, unfilled = [], set[str](), set[AbstractObject]()  # what would lack what the job puts in it
    for statement in (statement for statement in unit.statements if statement not in selection.kept):
        effects = analysis.of(statement)
        held = within(value for symbol in effects.reads for value in analysis.ever.get(symbol, ()))
        needs_job = unbound & body.reads[statement] or (statement.is_job_like and unfilled & held)
        if body.is_job(statement) or importing.is_declared_job(statement) or needs_job:
            job.append(statement)
            unbound.update(statement.part.binds, (found.alias for found in statement.part.imports))
            unbound.update(symbol.name for symbol in effects.rebinds)
            unfilled.update(effects.changes, (found for found in effects.exposes if found.is_data))
    return job


def questions_about(selection: Selection, unit: Unit, job: list[Statement]) -> list[Refusal]:
    """Any definition in a carried file may come to run, so the job must leave nothing that one could need."""
    body = selection.importing.quiet[unit]
    for statement in job:
        effects = body.effects_at_stake(statement)
        changes = any(found.maker not in (None, statement) for found in effects.changes | effects.exposes)
        if statement.part.binds or statement.part.imports or effects.rebinds or changes:
            body.risks.setdefault(statement, "may set a global that the carried code reads")
        elif effects.outside & (SideEffect.WRITE | SideEffect.UNKNOWN):
            body.risks.setdefault(statement, "may set something up for the carried code")
    return selection.importing.questions(body, job)


def modules_set_up_by(selection: Selection, unit: Unit, job: list[Statement]) -> set[Module | None]:
    """The other modules that a script's top level names, itself or in the code that it runs, outside its job."""
    resolver = selection.resolver
    active = [statement for statement in unit.statements if statement.is_job_like and statement not in job]
    running = {ran for statement in active for ran in (statement, *selection.analysis.of(statement).ran)}
    origins = (resolver.origin(use.symbol) for statement in running for use in resolver.uses(statement))
    return {origin.unit.module for origin in origins if isinstance(origin, Symbol)} - {unit.module}
