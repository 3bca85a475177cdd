"""The kept code of a script, indexed for the checks in this folder."""

import ast
from collections.abc import Iterator
from functools import cached_property

from jodpy.effects.libraries import is_within
from jodpy.link.bailouts import Bailout
from jodpy.link.carry.roots import SourceRoots
from jodpy.link.name.exposure import Exposure
from jodpy.link.name.naming import Names
from jodpy.program.graph import Statement, Unit, Use
from jodpy.program.patterns import Pattern
from jodpy.program.reflective import GETS_AN_ATTRIBUTE, READS_ANNOTATIONS
from jodpy.source.guards import last_name
from jodpy.source.model import WEAK


class KeptCode:
    def __init__(self, names: Names, import_roots: SourceRoots) -> None:
        self.names, self.import_roots, self.exposure = names, import_roots, Exposure(names)
        self.selection, self.resolver, self.loader = names.selection, names.resolver, names.resolver.loader
        self.uses = {code: uses for code, uses in self.selection.uses.items() if not code.unit.is_shipped}
        self.all_uses = [use for uses in self.uses.values() for use in uses]
        self.attributes = {found.what: found.statement for found in self.selection.reflections}

    def is_moved(self, unit: Unit) -> bool:
        """Whether it is a module of the user's whose definitions get another `__module__` in the script."""
        return unit.has_file and not (unit.is_entry or self.loader.is_built_in(unit))

    @cached_property
    def outside(self) -> dict[str, list[Use]]:
        """The uses of each outside name."""
        found: dict[str, list[Use]] = {}
        for use in (use for use in self.all_uses if not use.ref.flags & WEAK):
            for dotted in self.resolver.full_outside_names(use):
                found.setdefault(dotted, []).append(use)
        return found

    @cached_property
    def annotation_readers(self) -> set[str]:
        """What may give annotations as they are written."""
        names = {*self.outside, *self.attributes}
        readers = {reader for reader in READS_ANNOTATIONS if any(is_within(name, reader) for name in names)}
        reads_docs = any("__doc__" in use.ref.chain[1:] for use in self.all_uses)  # a dataclass's is its signature
        return readers | {"__doc__"} if reads_docs else readers

    @cached_property
    def caught(self) -> set[str]:
        """The last names of the errors that a handler binds, and so may read."""
        nodes = (node for code in (*self.uses, *self.carried_statements) for node in code.syntax.parents)
        types = (node.type for node in nodes if isinstance(node, ast.ExceptHandler) and node.name)
        return {last_name(name) for names in types for name in getattr(names, "elts", [names])}

    def catches(self, *errors: type[Exception]) -> bool:
        return any(base.__name__ in self.caught for error in errors for base in error.__mro__)

    def computed_attributes(self, name: str) -> Iterator[Use]:
        """The calls of `getattr` and the like with a computed name, which may be this one."""
        for getter, position in GETS_AN_ATTRIBUTE.items():
            for use in self.outside.get(getter, ()):
                names = Pattern.given_by(next(iter(use.arguments()[position:]), None), use.statement.unit)
                if not names.is_exact and names.matches(name):
                    yield use

    @cached_property
    def own_carried(self) -> list[Unit]:
        tops = (self.loader.named(package) for package in sorted(self.loader.carried) if not package.shipped)
        own = (top for top in tops if top and not self.import_roots.distribution_of(top.module))
        return [unit for top in own for unit in self.loader.modules_in(top)]

    @cached_property
    def carried_statements(self) -> list[Statement]:
        return [statement for unit in self.own_carried for statement in unit.statements]

    @cached_property
    def has_class_factory(self) -> bool:
        return any(self.exposure.makes_a_class(user) for user in self.uses if user.part.kind == "function")


def bailout_at(use: Use, reason: str) -> Bailout:
    return Bailout(reason, use.statement.place(use.span[0]), [use.statement.unit])
