"""Tells a script's job from its set-up, so that taking a word from the script does not run the job.

This is the one place where the linker guesses. It keeps what plainly builds or configures, and leaves out the rest.
questions.py then asks about each statement that the kept code may miss.
"""

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Protocol

from jodpy.effects import Analysis, Effects, SideEffect
from jodpy.effects.abstract import Known, Values
from jodpy.errors import Refusal
from jodpy.link.select.binders import Binders
from jodpy.link.select.changers import Changers
from jodpy.program.graph import Binder, Node, Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver
from jodpy.source.model import DELETE, LATE, READ, SUPPLIED

_GIVES_RESULTS = SideEffect.OUTPUT | SideEffect.WRITE
_IS_WORK = _GIVES_RESULTS | SideEffect.INPUT | SideEffect.ARGUMENTS
_ONLY_FOR_A_JOB = _GIVES_RESULTS | SideEffect.ARGUMENTS


class Selector(Protocol):
    """What the steps that go by effects need of the selection."""

    resolver: Resolver
    analysis: Analysis
    binders: Binders
    changers: Changers
    uses: dict[Statement, list[Use]]
    rebound: set[Symbol]

    @property
    def kept(self) -> Mapping[Node, tuple[Node | None, str]]: ...

    def keep(self, node: Node, parent: Node | None, how: str) -> None: ...

    def keep_binder(self, binder: Binder, symbol: Symbol) -> None: ...

    def carry(self, unit: Unit, reason: str, statement: Statement | None) -> None: ...

    def is_root(self, statement: Statement) -> bool: ...

    def refuse(self, refusal: Refusal) -> None: ...


class Body:
    """The top-level statements of a script that is not being run."""

    def __init__(self, unit: Unit, selection: Selector) -> None:
        self.unit, self._selection, self._of = unit, selection, selection.analysis.of
        self._statements = [statement for statement in unit.statements if statement.is_job_like]
        self.risks: dict[Statement, str] = {}  # why a dropped statement may be missed, if the selection knows

    @cached_property
    def _words(self) -> frozenset[object]:
        """The nodes that the roots need by name. It is first read before any statement is kept for its effects."""
        return frozenset(self._selection.kept)

    # ---- what is the job ----

    def is_job(self, statement: Statement) -> bool:
        """Whether a statement reaches outside the program, other than to read the environment."""
        return statement.is_job_like and bool(self._of(statement).outside & ~SideEffect.ENVIRONMENT)

    @cached_property
    def has_job(self) -> bool:
        return any(map(self.is_job, self._statements))

    def may_be_job(self, statement: Statement) -> bool:
        """Whether it is a part of the job, or takes values from one."""
        sources = (source for source in self.sources(statement) if source not in self._selection.kept)
        return statement.is_job_like and any(map(self.is_job, sources))

    def uses_roots(self, statement: Statement) -> bool:
        """Whether it puts the words that were asked for to work, and gives out the results."""
        return self.calls_root(statement) and bool(self._of(statement).outside & _GIVES_RESULTS)

    def calls_root(self, statement: Statement) -> bool:
        return statement.is_job_like and statement in self._selection.analysis.beside_roots

    def effects_at_stake(self, statement: Statement) -> Effects:
        """What the roots themselves do when the job calls them is left out with the job. This is all the rest."""
        is_job = self._drives_roots(statement)
        return self._selection.analysis.beside_roots[statement] if is_job else self._of(statement)

    def _drives_roots(self, statement: Statement) -> bool:
        """Whether it calls all the roots as a job would: on its input, for its output, or as a bare `main()`.

        A call says nothing of the other uses of a class or a noun, nor of set-up that comes after it.
        """
        analysis, kept = self._selection.analysis, self._selection.uses
        are_called = all(root.part.kind == "function" and root in self._of(statement).ran for root in analysis.roots)
        is_last = not any(code.is_job_like and code.time > statement.time for code in kept)
        if not (self.calls_root(statement) and are_called and is_last):
            return False
        match statement.syntax.root:
            case ast.Expr(ast.Call(ast.Name(name), [], [])) if any(name in root.part.binds for root in analysis.roots):
                return bool(self._of(statement).outside & _IS_WORK)
        inputs = (source for source in self.sources(statement) if source not in (statement, *kept))
        return any(map(self.is_job, inputs)) or bool(analysis.beside_roots[statement].outside & _IS_WORK)

    def _is_more_than_set_up(self, statement: Statement) -> bool:
        """Whether it does, or depends on, more than set-up would."""
        effects = self._of(statement)
        is_plain = not effects.ran and isinstance(statement.syntax.root, ast.Assign | ast.AnnAssign | ast.AugAssign)
        if effects.unknown_calls and not is_plain:
            return True
        sources = (source for source in self.sources(statement) if source not in self._selection.kept)
        return any(self._of(source).outside & _ONLY_FOR_A_JOB for source in sources)

    def sources(self, statement: Statement) -> Iterator[Statement]:
        """The statement, then those of the body whose values it reads, directly or not."""
        yield statement
        wanted = set(self.reads[statement])
        for other in reversed(self._statements):
            if other.number < statement.number and not wanted.isdisjoint({*other.part.binds, *other.part.changes}):
                yield other
                wanted |= self.reads[other]

    @cached_property
    def reads(self) -> dict[Statement, set[str]]:
        """The globals that each statement reads or deletes as it runs, also in the functions that it calls."""
        reads = {}
        for statement in self.unit.statements:
            refs = (ref for ref in statement.detail.refs if not ref.flags & (LATE | SUPPLIED))
            reads[statement] = {ref.chain[0] for ref in refs if ref.flags & (READ | DELETE)}
            called = {symbol.name for symbol in self._of(statement).reads if symbol.unit is self.unit}
            reads[statement] |= called.difference(statement.part.binds)
        return reads

    # ---- what is kept ----

    def held_by(self, statement: Statement) -> Values:
        """The objects whose finalizer a statement may delay by holding them. The job's do not count, nor do arrays."""
        touched = self._of(statement).touches
        held = {found for found in touched if not isinstance(found, Known) or found.kind.consumed}
        return set() if held and self.may_be_job(statement) else held

    def configures(self, statement: Statement) -> bool:
        """Whether it plainly sets up a library."""
        effects = self._of(statement)
        if not effects.outside & SideEffect.CONFIGURE or self._is_more_than_set_up(statement):
            return False
        return not (effects.outside & SideEffect.INPUT and is_compound(statement)) and not self.calls_root(statement)

    def builds(self, statement: Statement) -> bool:
        """Whether a statement that changes something live is plainly there to build it."""
        if not statement.is_job_like:
            return True
        if self._is_more_than_set_up(statement):
            return False
        is_fed = any(self._of(source).outside & SideEffect.INPUT for source in self.sources(statement))
        if is_fed and not self._words.isdisjoint(self._of(statement).ran):
            return False
        # A word that returns a value is called for that, so a change that it makes is incidental, as with a cache.
        holder, changes = self._selection.changers.holder, self._of(statement).changed_within
        return all(self._words.isdisjoint(answering) for changed, answering in changes if holder(changed))

    # ---- what the user is told ----

    def report(self) -> str:
        """The calls that were kept and dropped."""
        listed = [statement for statement in self._statements if self._is_worth_listing(statement)]
        verdicts = {statement: "kept   " if statement in self._selection.kept else "dropped" for statement in listed}
        lines = [f"  {verdict} {statement.place()}: {statement.headline}" for statement, verdict in verdicts.items()]
        advice = "`# jod: keep` or `# jod: body` on a line overrules"
        return "\n".join([f"{self.unit.name} is a script; its job is left out ({advice}):", *lines]) if lines else ""

    def _is_worth_listing(self, statement: Statement) -> bool:
        effects = self._of(statement)
        is_dropped = statement not in self._selection.kept
        is_dropped_change = is_dropped and (effects.changes or effects.rebinds or self.is_job(statement))
        is_call = any(isinstance(node, ast.Call) for node in ast.walk(statement.syntax.root))
        return bool(is_dropped_change or (is_call and (not statement.part.binds or effects.outside or effects.changes)))


def is_compound(statement: Statement) -> bool:
    return isinstance(getattr(statement.syntax.root, "body", None), list) or isinstance(
        statement.syntax.root, ast.Match
    )
