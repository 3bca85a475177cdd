"""Finds the job of a script that has to be carried. All its other statements will run, needed or not."""

from jodpy.effects import SideEffect
from jodpy.errors import Refusal
from jodpy.link.carry.doubts import is_shipped
from jodpy.link.select.bodies import is_job_like
from jodpy.link.select.selection import Selection
from jodpy.program.graph import Binder, Statement, Symbol, Unit
from jodpy.program.reflection import reflections_in
from jodpy.store.modules import Module


def has_job(unit: Unit) -> bool:
    return unit.is_script and not unit.is_entry and not is_shipped(unit) and any(map(is_job_like, unit.statements))


def job_of(selection: Selection, unit: Unit) -> list[Statement]:
    """The statements of a script's job: what acts outside, the input that feeds it, and what needs their results."""
    resolver = selection.resolver
    body = selection.importing.quiet[unit]
    dropped = [statement for statement in unit.statements if statement not in selection.kept]
    sources = {statement: _sources(selection, statement) for statement in dropped}
    job = set(filter(selection.importing.is_declared_job, dropped))
    fed: set[Binder] = set()
    for statement in reversed(dropped):
        acts = selection.analysis.of(statement).outside & (SideEffect.OUTPUT | SideEffect.WRITE | SideEffect.ARGUMENTS)
        sets_up = is_job_like(statement) and any(found.may_write for found in reflections_in(resolver, statement))
        if body.is_job(statement) and (acts or statement in fed or not (statement.part.binds or sets_up)):
            job.add(statement)
        if statement in job or statement in fed:
            fed.update(binder for binders in sources[statement] for binder in binders)
    for statement in dropped:
        if any(job.issuperset(binders) for binders in sources[statement]):
            job.add(statement)
    return [statement for statement in dropped if statement in job]


def questions_about(selection: Selection, unit: Unit, job: list[Statement]) -> list[Refusal]:
    """For the statements of the job that may be set-up after all."""
    importing = selection.importing
    undecided = (statement for statement in job if not importing.is_left_out(statement))
    return list(filter(None, (importing.quiet[unit].question(found, importing.libraries) for found in undecided)))


def _sources(selection: Selection, statement: Statement) -> list[list[Binder]]:
    """For each global of its module that a statement reads as it loads, the statements that may have bound it."""
    uses = (use for use in selection.resolver.uses(statement) if use.at_load_time and use.reads)
    symbols = (use.symbol for use in uses if use.symbol.unit is statement.unit and not use.symbol.home)
    return list(filter(None, (selection.binders.before(statement, symbol) for symbol in symbols)))


def modules_set_up_by(selection: Selection, unit: Unit, job: list[Statement]) -> set[Module | None]:
    """The other modules that a script's top level names, itself or in the code that it runs, outside its job."""
    resolver = selection.resolver
    active = [statement for statement in unit.statements if is_job_like(statement) and statement not in job]
    running = {ran for statement in active for ran in (statement, *selection.analysis.of(statement).ran)}
    origins = (resolver.origin(use.symbol) for statement in running for use in resolver.uses(statement))
    return {origin.unit.module for origin in origins if isinstance(origin, Symbol)} - {unit.module}
