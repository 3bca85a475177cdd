"""Decides on the outside imports whose names no kept code needs. Importing a library runs it."""

import math
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from jodpy.effects.libraries import (
    NOTICED_BY,
    SEES_IMPORTS,
    WHOLE_PACKAGES,
    imports_quietly,
    is_known,
    is_within,
    library_of,
)
from jodpy.link.select.bodies import Selector
from jodpy.program import stdlib
from jodpy.program.graph import COMMAND_LINE, Binding, Outside, Statement, Use
from jodpy.program.syntax import text_of
from jodpy.source.model import ALIASED, LATE, LAZY, NESTED, UNUSED, WEAK, Import

if TYPE_CHECKING:
    from jodpy.link.select.reliance import Reliance

_SETS_ENVIRONMENT = ("os.environ", "dotenv")


class Libraries:
    def __init__(self, selection: Selector) -> None:
        self.selection, self.resolver = selection, selection.resolver
        self.used: set[str] = set()  # the outside names in kept code
        self.used_by_user: set[str] = set()  # the same, less those of shipped words, which are written to be linked
        self._imports: list[tuple[Statement, Import, bool]] = []  # each with whether it may be a part of a job
        self._submodules: set[str] = set()  # those that kept code may reach as attributes, as in `urllib.parse`
        self._packages: set[str] = set()  # those that kept code uses as values
        self._uses_a_librarys_logger = False  # to which that library, or one that imports it, may add a handler

    def add(self, statement: Statement, found: Import, in_job: bool) -> None:
        if statement.unit.label != COMMAND_LINE:  # whose imports the sources never ran
            self._imports.append((statement, found, in_job))

    def note_uses(self, statement: Statement) -> None:
        if "loggerDict" in statement.code:  # which may be reached from any logger
            self.used_by_user.add("logging.root.manager")
        for use in self.resolver.uses(statement):
            if use.ref.flags & (WEAK | LAZY) or not (dotted := self.resolver.outside_name(use)):
                continue
            self.used.add(dotted)
            if not statement.unit.is_shipped:
                self.used_by_user.add(dotted)
                self._uses_a_librarys_logger |= dotted == "logging.getLogger" and _logs_as_a_library(use)
            origin = None if dotted.startswith("builtins.") else self.resolver.origin(use.symbol)
            if isinstance(origin, Outside) and origin.top not in WHOLE_PACKAGES and use.reads:
                self._submodules.update(self._submodules_in(origin, use))

    def _submodules_in(self, origin: Outside, use: Use) -> Iterator[str]:
        package, attributes = origin.dotted, use.rest
        if stdlib.is_standard(package):
            for name in attributes:
                if not stdlib.is_submodule(package.replace(".", "/"), name):
                    return
                yield (package := f"{package}.{name}")
            if stdlib.is_submodule(package.replace(".", "/"), "__init__"):  # as a value, it shows them all
                self._packages.add(package)
        elif not (attributes or origin.name):
            self._packages.add(package)
        elif not origin.name and (attributes[1:] or not (use.is_called or use.is_a_type)):
            yield f"{package}.{attributes[0]}"

    def is_in_use(self, dotted: str) -> bool:
        """Whether kept code names an outside module, something in it, or its package as a whole."""
        return library_of(dotted) in self.used or any(is_within(name, dotted) for name in self.used)

    def user_names(self, watched: Iterable[str]) -> str:
        """The first name in the user's kept code that is within one of `watched`, or ""."""
        owners = tuple(f"{owner}." for owner in watched)
        return min((name for name in self.used_by_user if f"{name}.".startswith(owners)), default="")

    def uses_unknown(self) -> bool:
        """Whether the user's kept code uses a library of which nothing is known."""
        return not all(map(is_known, self.used_by_user))

    def kept(self) -> dict[str, list[Binding]]:
        """The kept outside imports, by library."""
        libraries: dict[str, list[Binding]] = {}
        for node in self.selection.kept:
            if isinstance(node, Binding) and isinstance(target := self.resolver.target(node), Outside):
                libraries.setdefault(target.top, []).append(node)
        return libraries

    def doubtful(self) -> Iterator[Binding]:
        """The imports that may do something that kept code can tell."""
        kept = self.kept()
        loaded = {_deepest(binding.found) for bindings in kept.values() for binding in bindings}
        missing = {name for name in self._submodules if not any(is_within(module, name) for module in loaded)}
        named = {name for name in missing if any(is_within(_deepest(found), name) for _, found, _ in self._imports)}
        # Any import may be the one that loads a submodule which none names.
        all_matter = bool(self.user_names(missing - named | SEES_IMPORTS) or self._packages & self.used_by_user)
        all_matter |= self.selection.changers.lists_outside_subclasses
        # Carried code may notice any import, and `logging` and others register exit hooks as they load.
        carries = self.resolver.loader.carries_users_code
        is_order_seen = carries or bool(self.user_names(["atexit"]))
        set_up = [statement.time for statement in self.selection.uses if self._configures(statement)]
        steering = [statement.time for statement in self.selection.uses if self._steers_imports(statement)]
        if self.user_names(_SETS_ENVIRONMENT):  # perhaps in a function or the main block, before an import there
            set_up.append(sys.maxsize)
        # A library may load any other, so it matters to each that first loads after a change of the environment.
        latest = max(kept.values(), key=_first_time, default=[])
        reliance = cache(self._reliance)
        for statement, found, in_job in self._imports:
            library, module = library_of(found.module), _deepest(found)
            others = kept.get(library, [])
            is_early = not stdlib.is_standard(library) and _is_first(statement, latest, steering)
            if not statement.unit.is_shipped and (is_early or _is_first(statement, others, set_up)):
                yield self.binding(statement, found)
            elif module not in loaded:
                is_reached = library in self.used or any(is_within(module, name) for name in named)
                is_noticed = is_order_seen if stdlib.is_standard(library) else carries and not in_job
                is_seen = all_matter or (is_noticed and not statement.unit.is_shipped)
                is_jobs = in_job and (imports_quietly(module) or not any(reliance().on_import(statement)))
                if is_seen or is_reached or self._may_act(found, others, is_jobs):
                    yield self.binding(statement, found)

    def _reliance(self) -> "Reliance":
        from jodpy.link.select.reliance import Reliance  # most builds take nothing from a script

        return Reliance(self.selection)

    def _may_act(self, found: Import, others: list[Binding], in_job: bool) -> bool:
        """Whether an import may change anything. A further submodule may extend the kept imports, `others`."""
        if others and not stdlib.is_standard(found.module):
            is_new = all(binding.found.module != found.module for binding in others)
            return is_new or bool(found.flags & UNUSED) or not imports_quietly(found.module)
        if self._uses_a_librarys_logger and not stdlib.is_standard(found.module):
            return True
        if imports_quietly(found.module):
            return bool(self.user_names(NOTICED_BY.get(library_of(found.module), ())))
        return not in_job

    def _configures(self, statement: Statement) -> bool:
        return statement.part.active and self.selection.analysis.of(statement).configures

    def _steers_imports(self, statement: Statement) -> bool:
        effects = self.selection.analysis.of(statement)
        names = (*effects.outside_names, *effects.patches) if self._configures(statement) else ()
        return any(is_within(name, owner) for name in names for owner in _SETS_ENVIRONMENT)

    def binding(self, statement: Statement, found: Import) -> Binding:
        """The node to keep for an import. For a star, that is any one name that it may bind."""
        if found.name != "*":
            return self.resolver.binding(statement, found)
        name = next(iter(stdlib.star_names(found.module) or ()), "_" + found.module.replace(".", "_"))
        self.resolver.own_symbol(statement.unit, name)
        return statement.bindings[found, name]

    def notes(self) -> Iterator[str]:
        """The imports that were left out with a script's job, though nothing is known of them."""
        kept = self.kept()
        for statement, found, _ in self._imports:
            library = library_of(found.module)
            if library not in kept and not imports_quietly(library):
                advice = "add `# jod: keep` if it is imported for its effect"
                yield f"{statement.place()}: left out {found.module}, which the kept code never uses; {advice}"


def is_for_effect(statement: Statement, found: Import) -> bool:
    """Whether an import that nothing reads looks intended: it picks no name for itself, or has a comment."""
    chains = (".".join(ref.chain) for other in statement.unit.statements for ref in other.detail.refs)
    is_dotted = "." in found.module and not (found.name or found.flags & ALIASED)
    if is_dotted and not any(is_within(chain, found.module) for chain in chains):
        return True
    return bool(found.flags & UNUSED) and (not (found.name or found.flags & ALIASED) or "#" in statement.code)


def _logs_as_a_library(get_logger: Use) -> bool:
    """Whether it takes the logger of a library, for more than to set its level."""
    name = text_of(next(iter(get_logger.arguments()), None)) or ""
    around = get_logger.statement.syntax.path_to(*get_logger.ref.spans[-2:])[2:3]
    return is_known(name) and [getattr(node, "attr", "") for node in around] != ["setLevel"]


def _is_first(statement: Statement, others: list[Binding], set_up: list[int]) -> bool:
    """Whether without it a library would first load after some set-up, such as a change of the environment."""
    return bool(others) and any(statement.time < time < _first_time(others) for time in set_up)


def _first_time(imports: list[Binding]) -> float:
    return min((found.statement.time for found in imports if not found.found.flags & (LATE | NESTED)), default=math.inf)


def _deepest(found: Import) -> str:
    """The deepest module that an import may load."""
    if found.name in ("", "*"):
        return found.module
    is_word = stdlib.is_standard(found.module) and not stdlib.is_submodule(found.module.replace(".", "/"), found.name)
    return found.module if is_word else f"{found.module}.{found.name}"
