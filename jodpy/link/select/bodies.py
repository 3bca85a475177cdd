"""Tells a script's job from its set-up, so that taking a word from the script does not run the job.

This is the one place where the linker guesses. It keeps what plainly builds or configures, drops what plainly has no
bearing on the kept code, and asks about the rest.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Protocol

from jodpy.effects import Analysis, Effects, SideEffect
from jodpy.effects.abstract import AbstractObject, Class, Module, reachable
from jodpy.errors import Refusal
from jodpy.link.select.binders import Binders
from jodpy.link.select.changers import Changers
from jodpy.program.graph import Binder, Node, Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver
from jodpy.source.model import LATE, READ, SUPPLIED

_GIVES_RESULTS = SideEffect.OUTPUT | SideEffect.WRITE
_ONLY_FOR_A_JOB = _GIVES_RESULTS | SideEffect.ARGUMENTS


class Selector(Protocol):
    """What the steps that go by effects need of the selection."""

    resolver: Resolver
    analysis: Analysis
    binders: Binders
    changers: Changers
    uses: dict[Statement, list[Use]]

    @property
    def kept(self) -> Mapping[Node, tuple[Node | None, str]]: ...

    def keep(self, node: Node, parent: Node | None, how: str) -> None: ...

    def keep_binder(self, binder: Binder, symbol: Symbol) -> None: ...

    def is_root(self, statement: Statement) -> bool: ...

    def refuse(self, refusal: Refusal) -> None: ...


class Body:
    """The top-level statements of a script that is not being run."""

    def __init__(self, unit: Unit, selection: Selector) -> None:
        self.unit, self._selection, self._of = unit, selection, selection.analysis.of
        self._statements = [statement for statement in unit.statements if is_job_like(statement)]

    @cached_property
    def _words(self) -> frozenset[object]:
        """What is kept for its name, before any statement is kept for building something."""
        return frozenset(self._selection.kept)

    # ---- what is the job ----

    def is_job(self, statement: Statement) -> bool:
        """Whether running it would show, so that it must not run unless it is kept."""
        return is_job_like(statement) and bool(self._of(statement).outside & ~SideEffect.ENVIRONMENT)

    def uses_roots(self, statement: Statement) -> bool:
        """Whether it puts the words that were asked for to work, and gives out the results."""
        return self._calls_root(statement) and bool(self._of(statement).outside & _GIVES_RESULTS)

    def _calls_root(self, statement: Statement) -> bool:
        return is_job_like(statement) and any(map(self._selection.is_root, self._of(statement).ran))

    def _may_be_job(self, statement: Statement) -> bool:
        """Whether it does, or depends on, more than set-up would."""
        effects = self._of(statement)
        is_plain = not effects.ran and isinstance(statement.syntax.root, ast.Assign | ast.AnnAssign | ast.AugAssign)
        if effects.unknown_calls and not is_plain:
            return True
        sources = (source for source in self._sources(statement) if source not in self._selection.kept)
        return any(self._of(source).outside & _ONLY_FOR_A_JOB for source in sources)

    def _sources(self, statement: Statement) -> Iterator[Statement]:
        """Itself, and the statements of the body whose values it reads, directly or not."""
        yield statement
        wanted = _reads(statement)
        for other in reversed(self._statements):
            if other.number < statement.number and not wanted.isdisjoint({*other.part.binds, *other.part.changes}):
                yield other
                wanted |= _reads(other)

    # ---- what is kept ----

    def configures(self, statement: Statement) -> bool:
        """Whether it plainly sets up a library."""
        effects = self._of(statement)
        if not effects.outside & SideEffect.CONFIGURE or self._may_be_job(statement):
            return False
        return not (effects.outside & SideEffect.INPUT and is_compound(statement)) and not self._calls_root(statement)

    def builds(self, statement: Statement) -> bool:
        """Whether a statement that changes something live is plainly there to build it."""
        if not is_job_like(statement):
            return True
        if self._may_be_job(statement):
            return False
        is_fed = any(self._of(source).outside & SideEffect.INPUT for source in self._sources(statement))
        if is_fed and not self._words.isdisjoint(self._of(statement).ran):
            return False
        return all(self._words.isdisjoint(answering) for answering in self._live_changes(statement))

    def _live_changes(self, statement: Statement) -> list[frozenset[Statement]]:
        """For each change to something live, the definitions that were then being asked for a result."""
        live, changes = self._selection.changers.live, self._of(statement).changed_within
        return [answering for changed, occasions in changes.items() if changed in live for answering in occasions]

    # ---- what is asked ----

    def question(self, statement: Statement, is_in_use: Callable[[str], bool]) -> Refusal | None:
        """If dropping it may change what the kept code needs. `is_in_use` tells that code's outside modules."""
        if not is_job_like(statement) or not (risk := self._risk(statement, is_in_use)):
            return None
        name = self.unit.name
        return statement.refusal(
            f"this statement {risk}, but may be part of the script's job: {statement.headline}",
            "Put `# jod: keep` on it to run it when the script loads, or `# jod: body` to leave it out. "
            f"`--declare '{name}:LINE body'` does the same without an edit. `--main {name}` builds the whole job.",
        )

    def _risk(self, statement: Statement, is_in_use: Callable[[str], bool]) -> str:
        effects, live = self._of(statement), self._selection.changers.live
        if statement in self._selection.analysis.gave_up:
            return "runs too much code to tell what it changes"
        changes = self._live_changes(statement)
        in_passing = self.uses_roots(statement) and all(any(map(self._selection.is_root, found)) for found in changes)
        if changes and not in_passing:
            return f"may change {self._name_of([live[key] for key in effects.changed_within if key in live])}"
        if self.uses_roots(statement):
            return ""
        if holders := [live[found] for found in self._at_risk(effects) if found in live]:
            return f"may change {self._name_of(holders)}"
        if effects.outside & SideEffect.CONFIGURE:
            return "sets up a library"
        if path := self._shared_path(statement):
            return f"writes to {path}, which the kept code names too"
        return "" if self._calls_root(statement) else self._library_risk(statement, is_in_use)

    def _at_risk(self, effects: Effects) -> list[AbstractObject]:
        """What unknown code may change. If it is no library's that can be named, it may be anything in reach."""
        exposed = set(effects.exposes)
        exposed.update(reachable(exposed if "" in effects.unknown_calls else (), set()))
        may_register = any(effects.unknown_calls)
        return [
            found
            for found in exposed
            if found.is_data
            or isinstance(found, Module)
            or (isinstance(found, Class) and found in effects.escapes and may_register)
        ]

    def _library_risk(self, statement: Statement, is_in_use: Callable[[str], bool]) -> str:
        """An unknown call that turns the job's data into a result is taken to leave its library as it was."""
        effects = self._of(statement)
        later = (other for other in self.unit.statements if other.number > statement.number)
        has_result = any(not _reads(other).isdisjoint(statement.part.binds) for other in later)
        takes_data = any(self.is_job(source) for source in self._sources(statement) if source is not statement)
        if takes_data and has_result and effects.outside & SideEffect.UNKNOWN:
            return ""
        states = sorted(
            effects.states - {"builtins"} - (self._selection.analysis.table.computing if takes_data else set())
        )
        if used := next(filter(is_in_use, states), ""):
            return f"may change the state of {used}, which the kept code uses"
        functions = [name for name in effects.unknown_calls if name.partition(".")[0] in states]
        is_work = takes_data or has_result or effects.outside & (_ONLY_FOR_A_JOB | SideEffect.INPUT)
        if functions and not is_work:
            return f"may set something up, through {functions[0]}"
        return ""

    def _shared_path(self, statement: Statement) -> str:
        """A string or a global from which it makes the name of a file that it writes, and that kept code has too."""
        for call in self._of(statement).written:
            nodes: list[ast.AST] = [call.func, *call.args[:1]]
            for node in nodes:
                nodes += () if isinstance(node, ast.Subscript) else ast.iter_child_nodes(node)
            strings = [node.value for node in nodes if isinstance(node, ast.Constant)]
            names = [] if strings else [node.id for node in nodes if isinstance(node, ast.Name)]  # else only a folder
            shared = [repr(text) for text in strings if text in self._kept_strings]
            if shared := shared + list(filter(self._is_kept_text, names)):
                return shared[0]
        return ""

    def _is_kept_text(self, name: str) -> bool:
        symbol = self.unit.symbols.get(name)
        if symbol is None or symbol not in self._selection.kept or not symbol.binders:
            return False
        is_assigned = all(binder.part.kind == "statement" for binder in symbol.binders)
        return is_assigned and not any(value.maker for value in self._selection.analysis.ever.get(symbol, ()))

    @cached_property
    def _kept_strings(self) -> set[object]:
        trees = (statement.syntax.root for statement in self._selection.uses if statement.unit is self.unit)
        values = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
        return {value for value in values if isinstance(value, str) and len(value.strip()) > 1}

    @staticmethod
    def _name_of(holders: list[Node]) -> str:
        return min((node.name for node in holders if isinstance(node, Symbol)), default="something that is kept")

    def report(self) -> str:
        """The calls that were kept and dropped."""
        listed = [statement for statement in self._statements if self._is_worth_listing(statement)]
        verdicts = {statement: "kept   " if statement in self._selection.kept else "dropped" for statement in listed}
        lines = [f"  {verdict} {statement.place()}: {statement.headline}" for statement, verdict in verdicts.items()]
        advice = "`# jod: keep` or `# jod: body` on a line overrules"
        return "\n".join([f"{self.unit.name} is a script; its job is left out ({advice}):", *lines]) if lines else ""

    def _is_worth_listing(self, statement: Statement) -> bool:
        effects = self._of(statement)
        is_dropped_change = statement not in self._selection.kept and (effects.changes or effects.rebinds)
        is_call = any(isinstance(node, ast.Call) for node in ast.walk(statement.syntax.root))
        return bool(is_dropped_change or (is_call and (not statement.part.binds or effects.outside or effects.changes)))


def is_job_like(statement: Statement) -> bool:
    return statement.part.kind == "statement" and statement.part.active


def is_compound(statement: Statement) -> bool:
    return isinstance(getattr(statement.syntax.root, "body", None), list) or isinstance(
        statement.syntax.root, ast.Match
    )


def _reads(statement: Statement) -> set[str]:
    return {ref.chain[0] for ref in statement.detail.refs if ref.flags & READ and not ref.flags & (LATE | SUPPLIED)}
