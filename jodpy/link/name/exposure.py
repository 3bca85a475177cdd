"""Finds the linked classes and functions that code outside the script may get hold of, and which code that is.

In a script they all have one `__module__`, and a renamed one is not the global that its `__qualname__` says.
"""

import ast
import re
from functools import cached_property

from jodpy.effects import is_plain_definer
from jodpy.link.name.naming import Names
from jodpy.program import reflective, stdlib
from jodpy.program.graph import Binding, Outside, Statement, Symbol, Use
from jodpy.source.model import LAZY, WEAK

_ONLY_THREADS = ("ThreadPoolExecutor", "Future", "as_completed", "wait")
_POOL_METHOD = re.compile(rf"\.\s*({'|'.join(reflective.POOL_METHODS)})\b")  # spares parsing the other statements


class Exposure:
    def __init__(self, names: Names) -> None:
        self.names, self.selection, self.resolver = names, names.selection, names.resolver

    # ---- who may look ----

    @cached_property
    def imports(self) -> list[tuple[Binding, Outside]]:
        bindings = (node for node in self.selection.kept if isinstance(node, Binding))
        targets = ((binding, self.resolver.target(binding)) for binding in bindings)
        return [(binding, target) for binding, target in targets if isinstance(target, Outside)]

    @cached_property
    def libraries(self) -> dict[str, Binding]:
        """The packages beyond the standard library that the user's code imports, carried ones included."""
        is_built_in, is_carried = self.resolver.loader.is_built_in, self.names.layout.is_carried
        return {
            target.top: binding
            for binding, target in self.imports
            if not is_built_in(binding.statement.unit) and (not stdlib.is_standard(target.top) or is_carried(binding))
        }

    @cached_property
    def has_finder(self) -> bool:
        """Whether outside code may look a definition up by its name during the run, as a process pool does."""
        names = {target.name for _, target in self.imports if target.top in reflective.FINDS_DEFINITIONS}
        return not names.issubset(_ONLY_THREADS) if names else self.may_use_callers_pool

    @cached_property
    def may_use_callers_pool(self) -> bool:
        """Whether kept code calls a method such as `submit`, in a script that a program with a pool may import."""
        if self.resolver.loader.entry:
            return False
        users = (code for code in self.selection.uses if not code.unit.is_shipped and _POOL_METHOD.search(code.code))
        return any(node.attr in reflective.POOL_METHODS for code in users for node in code.syntax.nodes(ast.Attribute))

    # ---- what they may see ----

    def makes_a_class(self, statement: Statement) -> bool:
        has_class = any(scope.is_class for scope in statement.detail.scopes)
        return has_class or any(map(self.makes_a_type, self.selection.uses[statement]))

    def hands_on(self, statement: Statement) -> bool:
        """Whether other code may get hold of a function that a statement makes, and does not just call it."""
        text, uses = statement.unit.text, self.selection.uses[statement]
        decorators = (use for use in uses if not use.ref.scope and text.endswith("@", 0, use.ref.spans[0]))
        if not all(is_plain_definer(self.resolver.outside_name(use)) for use in decorators):
            return True
        defined = self.defined_by(statement)
        has_inner_functions = sum(scope.is_function for scope in statement.detail.scopes) > len(defined)
        return has_inner_functions or not self._values.isdisjoint(defined)

    def defined_by(self, statement: Statement) -> list[Symbol]:
        """The globals that it binds by `def` or `class`."""
        names = (statement.detail.refs[found.ref].chain[0] for found in statement.detail.definitions)
        return [self.resolver.own_symbol(statement.unit, name) for name in names]

    def is_renamed(self, symbol: Symbol) -> bool:
        return self.names.spellings.get(symbol, symbol.name) != symbol.name

    def needs_new_qualname(self, statement: Statement) -> bool:
        """Whether what it defines under a new name may be sent to a worker, which gets it by its `__qualname__`."""
        return self.has_finder and (self.makes_a_class(statement) or self.hands_on(statement))

    def makes_a_type(self, use: Use) -> bool:
        names = self.resolver.full_outside_names(use)
        if "builtins.type" in names:
            return use.is_called and len(use.arguments()) == 3
        return not reflective.MAKES_A_TYPE.isdisjoint(names) and use.is_called

    @cached_property
    def _values(self) -> set[Symbol]:
        """The globals that are read other than to be called."""
        uses = (use for uses in self.selection.uses.values() for use in uses if not use.ref.flags & (LAZY | WEAK))
        values = {use.symbol for use in uses if use.reads and (use.rest or not use.is_called)}
        origins = (origin for origin in map(self.resolver.origin, values) if isinstance(origin, Symbol))
        return {*values, *origins}
