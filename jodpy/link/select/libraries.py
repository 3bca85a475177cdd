"""Decides on the outside imports whose names no kept code needs. Importing a library runs it."""

from collections.abc import Iterator, Set

from jodpy.link.carry.doubts import is_shipped
from jodpy.link.select.bodies import Selector
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Statement
from jodpy.source.model import ALIASED, LAZY, UNUSED, WEAK, Import


class Libraries:
    def __init__(self, selection: Selector) -> None:
        self.selection, self.resolver, self.analysis = selection, selection.resolver, selection.analysis
        self.used: set[str] = set()  # the outside names in kept code
        self.used_by_user: set[str] = set()  # the same, less those of shipped words, which are written to be linked
        self._imports: list[tuple[Statement, Import, bool]] = []  # each with whether it may be a part of a job
        self._submodules: set[str] = set()  # that kept code may reach as attributes, as in `urllib.parse`

    def add(self, statement: Statement, found: Import, in_job: bool) -> None:
        self._imports.append((statement, found, in_job))

    def note_uses(self, statement: Statement) -> None:
        for use in self.resolver.uses(statement):
            if use.ref.flags & (WEAK | LAZY) or not (dotted := self.resolver.outside_name(use)):
                continue
            self.used.add(dotted)
            self.used_by_user.update(() if is_shipped(statement.unit) else [dotted])
            origin = self.resolver.origin(use.symbol)
            if isinstance(origin, Outside) and use.rest:
                self._submodules.update(self._submodules_in(origin, use.rest))

    def _submodules_in(self, origin: Outside, attributes: list[str]) -> Iterator[str]:
        package = origin.dotted
        if stdlib.is_standard(package):
            for name in attributes:
                if not stdlib.is_submodule(package.replace(".", "/"), name):
                    return
                yield (package := f"{package}.{name}")
        elif len(attributes) > 1 and not origin.name:
            yield f"{package}.{attributes[0]}"

    def is_in_use(self, dotted: str) -> bool:
        """Whether kept code names an outside module, something in it, or its package as a whole."""
        return dotted.partition(".")[0] in self.used or any(is_within(name, dotted) for name in self.used)

    def user_names(self, watched: Set[str]) -> str:
        """One of these outside names that the user's kept code has."""
        return min((owner for owner in watched for name in self.used_by_user if is_within(name, owner)), default="")

    def uses_unknown(self) -> bool:
        """Whether the user's kept code uses a library of which nothing is known."""
        return not all(map(self.analysis.is_known_library, self.used_by_user))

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
        missing = {name for name in missing if name.partition(".")[0] not in self.analysis.table.whole_packages}
        named = {name for name in missing if any(is_within(_deepest(found), name) for _, found, _ in self._imports)}
        # Any import may be the one that loads a submodule, and `sys.modules` shows them all.
        all_matter = self.user_names(missing - named | self.analysis.table.sees_imports)
        for statement, found, in_job in self._imports:
            library, module = found.module.partition(".")[0], _deepest(found)
            if module in loaded and stdlib.is_standard(library):
                continue
            if module not in loaded and (any(is_within(module, name) for name in named) or library in self.used):
                matters = True
            elif stdlib.is_standard(library):
                matters = bool(all_matter) or not self.analysis.imports_quietly(library)
            elif library in kept:  # a submodule may extend it
                matters = found.module not in {binding.found.module for binding in kept[library]}
                matters |= bool(found.name and found.flags & UNUSED) or not self.analysis.imports_quietly(library)
            else:
                matters = bool(all_matter) or not (self.analysis.imports_quietly(library) or in_job)
            if matters:
                yield self.binding(statement, found)

    def binding(self, statement: Statement, found: Import) -> Binding:
        """A star import is kept through any name that it may bind."""
        if found.name != "*":
            return self.resolver.binding(statement, found)
        name = next(iter(stdlib.star_names(found.module) or ()), "_" + found.module.replace(".", "_"))
        self.resolver.own_symbol(statement.unit, name)
        return statement.bindings[found, name]

    def notes(self) -> Iterator[str]:
        """The imports that were left out with a script's job, though nothing is known of them."""
        kept = self.kept()
        for statement, found, _ in self._imports:
            library = found.module.partition(".")[0]
            if library not in kept and not self.analysis.imports_quietly(library):
                advice = "add `# jod: keep` if it is imported for its effect"
                yield f"{statement.place()}: left out {found.module}, which the kept code never uses; {advice}"


def is_for_effect(statement: Statement, found: Import) -> bool:
    """Whether an import that nothing reads looks intended: it picks no name for itself, or has a comment."""
    return bool(found.flags & UNUSED) and (not (found.name or found.flags & ALIASED) or "#" in statement.code)


def is_within(dotted: str, owner: str) -> bool:
    return f"{dotted}.".startswith(f"{owner}.")


def _deepest(found: Import) -> str:
    """The deepest module that an import may load."""
    if found.name in ("", "*"):
        return found.module
    is_word = stdlib.is_standard(found.module) and not stdlib.is_submodule(found.module.replace(".", "/"), found.name)
    return found.module if is_word else f"{found.module}.{found.name}"
