"""Finds the `def` or `class` statement that made a live object, with what was done to it afterwards."""

import ast
import re
from types import FunctionType
from typing import Any

from jodpy.ipython.cells import CellStatement, Replacements, defaults_of, early_names, root_name
from jodpy.ipython.classes import EarlyValue, LiveClass, methods_of
from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.drift import changed_input, has_literals_of, refuse_if_input_changed, refuse_if_used, run_again
from jodpy.ipython.literals import is_changeable
from jodpy.ipython.objects import dispatches_of, functions_in, keeps_state, layers
from jodpy.ipython.recompute import agrees
from jodpy.ipython.registries import without_registered
from jodpy.ipython.scope import LiveScope, NoSource
from jodpy.program.syntax import Def


def draft_definition(scope: LiveScope, name: str, live: object, typed_as: str = "") -> WordDraft | None:
    """None if no `def` or `class` of this name is in `live`. With `typed_as`, the session has lost its name."""
    for core in layers(live):
        if candidates := _candidates(scope, typed_as or name, core, live, is_bound=not typed_as):
            statement = scope.only_one(name, candidates)
            return _Definition(WordDraft(scope, name), statement, core, live).finished()
    return None


def _candidates(scope: LiveScope, name: str, core: Any, live: object, is_bound: bool) -> list[CellStatement]:
    if type(core) is FunctionType and core.__code__.co_name == name:
        functions = [core]
    elif isinstance(core, type) and (core.__module__, core.__qualname__) == (scope.module, name):
        functions = methods_of(core)
    else:
        return []
    if any(function.__globals__ is not scope.names for function in functions):
        return []
    for function in functions:
        scope.read(function.__code__.co_filename)
    binders = scope.makers(name) if is_bound else scope.binders(name)
    found = [binder for binder in binders if _fits(binder, core, scope)]
    found = [binder for binder in found if all(has_literals_of(call, scope, live) for call in binder.decorators)]
    return (functions and scope.origins(found, functions[0].__code__)) or found


def _fits(statement: CellStatement, core: Any, scope: LiveScope) -> bool:
    if isinstance(core, type):
        return isinstance(statement.node, ast.ClassDef) and LiveClass(statement, core, scope.names).fits()
    is_there = isinstance(statement.node, Def) and statement.first_line == core.__code__.co_firstlineno
    return is_there and statement.compiles_to(core.__code__)


class _Definition:
    def __init__(self, draft: WordDraft, statement: CellStatement, core: Any, live: Any) -> None:
        """`core` is what the statement's body made, and `live` is that with any wrappers."""
        self.draft, self.statement, self.core, self.live = draft, statement, core, live
        self.scope, self.name = draft.scope, draft.name
        self.later = self.scope.after(statement) if self.name in statement.binds else []
        self.patches = {key: patch for patch in self.later for name, key in patch.stores if name == self.name and key}
        # Only a plain definition's attributes can be compared with the live ones.
        if isinstance(statement.node, Def):
            self.is_plain = live is core and not statement.decorators
            self.early = [EarlyValue(*pair, self.scope.names) for pair in defaults_of(statement.node, core)]
            self.changed = [*vars(core)] if self.is_plain else []
        else:
            found = LiveClass(statement, core, self.scope.names)
            self.is_plain = found.is_plain()
            self.early = [early for early in found.early_values() if early.attribute not in self.patches]
            self.changed = found.changed_attributes() if self.is_plain else []

    def finished(self) -> WordDraft:
        replacements, unchecked = self._replacements()
        checked = [early for early in self.early if not any(early is other for other in unchecked)]
        inputs = early_names(self.statement.node, [early.node for early in checked])
        refuse_if_input_changed(self.scope, self.name, self.statement, inputs)
        is_class = isinstance(self.core, type)
        members = [member for member in vars(self.core).values() if functions_in(member)] if is_class else []
        has_state = any(is_changeable(early.value) and not callable(early.value) for early in unchecked)
        has_state |= any(map(keeps_state, (self.live, *members)))
        stored = {*(early.attribute for early in checked if early.attribute), *self.patches}
        if self.is_plain:
            stored.add("__dict__")
        refuse_if_used(self.scope, self.name, self.statement, has_state, stored)
        self.draft.take(self.statement, replacements)
        patches = (line for key in dict.fromkeys([*self.patches, *self.changed]) for line in self._patch(key))
        if after := [*self._rewrappings(), *patches, *self._dispatches()]:
            self.draft.text += "\n\n\n" + "\n".join(after)
        return self.draft

    def _replacements(self) -> tuple[Replacements, list[EarlyValue]]:
        """Live values for the defaults and attributes whose text no longer gives them, and the unchecked rest."""
        replacements: Replacements = {}
        unchecked = []
        for early in self.early:
            node, value, names, attribute = early
            value = without_registered(self.draft, attribute, value) if attribute else value
            verdict = agrees(node, names, value)
            # A default such as `seen=[]` only fills as the function is used, which `refuse_if_used` looks for.
            may_rewrite = self.is_plain if attribute else any(map(self.scope.binders, early_names(node)))
            is_stale = changed_input(self.scope, self.statement, early_names(node)) if verdict is None else not verdict
            if is_stale and may_rewrite:
                label = f"{self.name}.{attribute}" if attribute else f"the default on line {node.lineno} of {self.name}"
                replacements[node] = self.draft.write_in_place(value, label, self.statement)
            elif not verdict:
                unchecked.append(early)
        return replacements, unchecked

    def _rewrappings(self) -> list[str]:
        """Each later `f = wrap(f)`."""
        wrappings = [later for later in self.later if later.updates(self.name)]
        is_traced = all(later.surely_ran and later.binds == {self.name} for later in wrappings)
        if not is_traced or (self.live is not self.core and not wrappings and not self.statement.decorators):
            raise NoSource(self.name, "was wrapped in a way that cannot be traced", run_again(self.statement))
        for later in wrappings:
            refuse_if_input_changed(self.scope, self.name, later, later.reads)
        return [later.text() for later in wrappings]

    def _patch(self, key: str) -> list[str]:
        """`f.limit = 3`, for an attribute that was set from outside."""
        statement, label, own = self.patches.get(key), f"{self.name}.{key}", getattr(self.live, "__dict__", {})
        if key not in own and not (key.startswith("__") and hasattr(self.live, key)):
            return [f"del {label}"] if key in self.changed else []
        value = own[key] if key in own else getattr(self.live, key)
        typed = statement.value_for(label) if statement and len(statement.stores | statement.binds) == 1 else None
        if statement and typed and self.name not in early_names(typed) and agrees(typed, self.scope.names, value):
            return [statement.text()]
        return [f"{label} = {self.draft.write_in_place(value, label, statement)}"]

    def _dispatches(self) -> list[str]:
        """A `register` call for each implementation that does not register itself with a decorator."""
        left = [pair for pair in dispatches_of(self.live).items() if not self._take_registered(*pair)]
        return [f"{self.name}.register{self.draft.write(pair)}" for pair in left]

    def _take_registered(self, kind: type, implementation: Any) -> bool:
        typed_as = getattr(implementation, "__name__", "_")
        name = f"_{self.name}_{kind.__name__.lower()}" if typed_as == "_" else typed_as
        found = draft_definition(self.scope, name, implementation, typed_as)
        if not (found and found.statement and self.name in map(root_name, found.statement.decorators)):
            return False
        if not any(draft.statement is found.statement for draft in self.draft.registered_unnamed):
            found.text = re.sub(r"^(async )?def _(?=\W)", rf"\1def {name}", found.text, count=1, flags=re.M)
            self.draft.registered_unnamed.append(found)
        return True
