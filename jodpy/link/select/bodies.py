"""Tells a script's job from its set-up, so that taking a word from the script does not run the job.

This is the one place where the linker guesses. It keeps what plainly builds or configures, drops what plainly has no
bearing on the kept code, and asks about the rest.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from jodpy.effects import Analysis, Effects, SideEffect
from jodpy.effects.abstract import CONSTANT, AbstractObject, Class, Known, Module, Values
from jodpy.effects.libraries import library_of
from jodpy.effects.table import table
from jodpy.errors import Refusal
from jodpy.link.select.binders import Binders
from jodpy.link.select.changers import Changers
from jodpy.program.graph import Binder, Node, Statement, Symbol, Unit, Use
from jodpy.program.resolve import Resolver
from jodpy.program.syntax import text_of
from jodpy.source.model import LATE, READ, SUPPLIED

if TYPE_CHECKING:
    from jodpy.link.select.libraries import Libraries

_GIVES_RESULTS = SideEffect.OUTPUT | SideEffect.WRITE
_USES_FILES = SideEffect.ENVIRONMENT | SideEffect.INPUT | SideEffect.WRITE
_FEEDS_A_JOB = SideEffect.INPUT | SideEffect.ARGUMENTS | SideEffect.DRAW | SideEffect.UNKNOWN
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
        self._statements = [statement for statement in unit.statements if is_job_like(statement)]

    @cached_property
    def _words(self) -> frozenset[object]:
        """What is kept for its name, before any statement is kept for building something."""
        return frozenset(self._selection.kept)

    # ---- what is the job ----

    def is_job(self, statement: Statement) -> bool:
        """Whether running it would show, so that it must not run unless it is kept."""
        return is_job_like(statement) and bool(self._of(statement).outside & ~SideEffect.ENVIRONMENT)

    @cached_property
    def has_job(self) -> bool:
        return any(map(self.is_job, self._statements))

    def may_be_job(self, statement: Statement) -> bool:
        """Whether it is a part of the job, or takes values from one."""
        sources = (source for source in self._sources(statement) if source not in self._selection.kept)
        return is_job_like(statement) and any(map(self.is_job, sources))

    def uses_roots(self, statement: Statement) -> bool:
        """Whether it puts the words that were asked for to work, and gives out the results."""
        return self._calls_root(statement) and bool(self._of(statement).outside & _GIVES_RESULTS)

    def _calls_root(self, statement: Statement) -> bool:
        return is_job_like(statement) and any(map(self._selection.is_root, self._of(statement).ran))

    def _is_more_than_set_up(self, statement: Statement) -> bool:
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

    def held_by(self, statement: Statement) -> Values:
        """The objects that it may keep from being finalized, unless it is the job. Arrays and the like need no care."""
        touched = self._of(statement).touches
        held = {found for found in touched if not isinstance(found, Known) or found.kind.consumed}
        return set() if held and self.may_be_job(statement) else held

    def configures(self, statement: Statement) -> bool:
        """Whether it plainly sets up a library."""
        effects = self._of(statement)
        if not effects.outside & SideEffect.CONFIGURE or self._is_more_than_set_up(statement):
            return False
        return not (effects.outside & SideEffect.INPUT and is_compound(statement)) and not self._calls_root(statement)

    def builds(self, statement: Statement) -> bool:
        """Whether a statement that changes something live is plainly there to build it."""
        if not is_job_like(statement):
            return True
        if self._is_more_than_set_up(statement):
            return False
        is_fed = any(self._of(source).outside & SideEffect.INPUT for source in self._sources(statement))
        if is_fed and not self._words.isdisjoint(self._of(statement).ran):
            return False
        return all(self._words.isdisjoint(answering) for answering in self._live_changes(statement))

    def _live_changes(self, statement: Statement) -> list[frozenset[Statement]]:
        """For each change to something live, the definitions that were then being asked for a result."""
        holder, changes = self._selection.changers.holder, self._of(statement).changed_within
        return [answering for changed, occasions in changes.items() if holder(changed) for answering in occasions]

    # ---- what is asked ----

    def question(self, statement: Statement, libraries: "Libraries") -> Refusal | None:
        """If dropping it may change what the kept code needs."""
        if not is_job_like(statement) or not (risk := self._risk(statement, libraries)):
            return None
        name = self.unit.name
        return statement.refusal(
            f"this statement {risk}, but may be part of the script's job: {statement.headline}",
            "Put `# jod: keep` on it to run it when the script loads, or `# jod: body` to leave it out. "
            f"`--declare '{name}:LINE body'` does the same without an edit. `--main {name}` builds the whole job.",
        )

    def _risk(self, statement: Statement, libraries: "Libraries") -> str:
        effects, holder = self._of(statement), self._selection.changers.holder
        if statement in self._selection.analysis.gave_up:
            return "runs too much code to tell what it changes"
        changes = self._live_changes(statement)
        in_passing = self.uses_roots(statement) and all(any(map(self._selection.is_root, found)) for found in changes)
        if changes and not in_passing:
            return f"may change {self._name_of(list(filter(None, map(holder, effects.changed_within))))}"
        if self.uses_roots(statement):
            set_up = sorted(effects.configured - {"logging", "warnings"})  # each job sets those up for itself
            return next((f"sets up {library}" for library in set_up if libraries.is_in_use(library)), "")
        if holders := list(filter(None, map(holder, self._at_risk(effects)))):
            return f"may change {self._name_of(holders)}"
        if effects.outside & SideEffect.CONFIGURE:
            return "sets up a library"
        if loaded := [unit for unit in effects.imports if any(found.part.active for found in unit.statements)]:
            return f"imports {loaded[-1].name}, which does work as it loads"
        if effects.outside & SideEffect.ACTS and _may_use_files(libraries.used) and self._may_prepare_files(statement):
            return "may write a file or a folder that the kept code uses"
        return "" if self._calls_root(statement) else self._library_risk(statement, libraries)

    def _at_risk(self, effects: Effects) -> list[AbstractObject]:
        """What unknown code may change. A class counts only if that code gets the class itself."""
        holders = (found for found in effects.escapes if isinstance(found, Class) and found in effects.exposes)
        return [*holders, *(found for found in effects.exposes if found.is_data or isinstance(found, Module))]

    def _library_risk(self, statement: Statement, libraries: "Libraries") -> str:
        """An unknown call that turns the job's data into a result is taken to leave its library as it was."""
        effects = self._of(statement)
        later = (other for other in self.unit.statements if other.number > statement.number)
        has_result = any(not _reads(other).isdisjoint(statement.part.binds) for other in later)
        takes_data = any(self.is_job(source) for source in self._sources(statement) if source is not statement)
        exempt = table().computing | table().stateless if takes_data and has_result else {"builtins"}
        states = sorted(effects.states - exempt)
        if used := next(filter(libraries.is_in_use, states), ""):
            return f"may change the state of {used}, which the kept code uses"
        functions = [name for name in effects.unknown_calls if library_of(name) in states]
        is_work = takes_data or has_result or effects.outside & (_ONLY_FOR_A_JOB | SideEffect.INPUT)
        if functions and not is_work:
            return f"may set something up, through {functions[0]}"
        return ""

    def _may_prepare_files(self, statement: Statement) -> bool:
        """Whether what it writes is no result of the job's, or goes to a place that kept code names too."""
        effects, kept = self._of(statement), self._selection.kept
        unknown = (node for node, name in effects.sites.items() if name in effects.unknown_calls)
        if not (calls := [*effects.written, *(node for node in unknown if isinstance(node, ast.Call))]):
            return False
        sources = [source for source in self._sources(statement) if source not in kept]
        is_fed = any(self._of(source).outside & _FEEDS_A_JOB or self._calls_root(source) for source in sources)
        if not (is_fed or {library_of(effects.sites.get(call, "")) for call in effects.written} <= table().computing):
            return True
        paths: list[ast.AST] = [path for call in calls for path in call.args[:2] or call.keywords]
        paths += [call.func for call in effects.written if effects.sites.get(call, "").startswith("pathlib.")]
        nodes = [node for path in paths for node in ast.walk(path)]
        symbols = [self._selection.resolver.symbol(self.unit, node.id) for node in nodes if isinstance(node, ast.Name)]
        texts: list[str] = []
        for symbol in symbols:  # a path may be put together over several statements
            for binder in symbol.binders:
                if isinstance(binder, Statement) and (binder is statement or not self.is_job(binder)):
                    texts += [text for _, text in binder.syntax.strings()]
                    symbols += self._of(binder).reads.difference(symbols)
        names = _file_names([*texts, *filter(None, map(text_of, nodes))])
        globs = [pattern for pattern in self._kept_file_names if "*" in pattern]
        is_named = names & self._kept_file_names or any(fnmatchcase(name, glob) for name in names for glob in globs)
        return bool(is_named) or any(symbol in kept and self._may_be_path(symbol) for symbol in symbols)

    def _may_be_path(self, symbol: Symbol) -> bool:
        origin = self._selection.resolver.origin(symbol)
        values = self._selection.analysis.ever.get(origin, ()) if isinstance(origin, Symbol) else ()
        return any(value is CONSTANT or (isinstance(value, Known) and not value.kind.copies) for value in values)

    @cached_property
    def _kept_file_names(self) -> set[str]:
        """As patterns. An f-string's start, such as `rates_`, is found in the pattern `rates_*.csv` too."""
        names = _file_names(text for statement in self._selection.uses for _, text in statement.syntax.strings())
        patterns = {start for name in names for start in (name, name.partition("*")[0])}
        return {pattern for pattern in patterns if len(pattern.strip("*?.")) > 1}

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
        is_dropped = statement not in self._selection.kept
        is_dropped_change = is_dropped and (effects.changes or effects.rebinds or self.is_job(statement))
        is_call = any(isinstance(node, ast.Call) for node in ast.walk(statement.syntax.root))
        return bool(is_dropped_change or (is_call and (not statement.part.binds or effects.outside or effects.changes)))


def is_job_like(statement: Statement) -> bool:
    return statement.part.kind == "statement" and statement.part.active


def is_compound(statement: Statement) -> bool:
    return isinstance(getattr(statement.syntax.root, "body", None), list) or isinstance(
        statement.syntax.root, ast.Match
    )


def _may_use_files(names: set[str]) -> bool:
    """Whether code with these outside names may look at files."""
    known = table()
    names = {name for name in names if library_of(name) != "pytest"}  # it only runs the code that is kept
    calls = (known.calls.get(name) for name in names if name not in known.constants | known.inert)
    return any(call is None or call.does & _USES_FILES or call.gives == "path" for call in calls)


def _file_names(texts: Iterable[str]) -> set[str]:
    """The words of these paths or command lines."""
    return {word for text in texts for word in text.replace("/", " ").replace(">", " ").split()}


def _reads(statement: Statement) -> set[str]:
    return {ref.chain[0] for ref in statement.detail.refs if ref.flags & READ and not ref.flags & (LATE | SUPPLIED)}
