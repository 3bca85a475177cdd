"""Finds the `def` or `class` statement that made a live object, with what was done to it afterwards.

Neither the last definition nor the last successful cell is right, since a failed cell keeps what
it bound before the error. So each candidate is compiled and compared with the live code.
"""

import ast
import re
from collections.abc import Iterator
from enum import EnumMeta
from types import FunctionType
from typing import Any

from jodpy.ipython import classes
from jodpy.ipython.cells import CellStatement, FunctionNode, Replacements, defaults_of, early_names, root_name
from jodpy.ipython.classes import EarlyValue
from jodpy.ipython.drafts import WordDraft, refuse_if_from_outside
from jodpy.ipython.drift import drifted, refuse_if_drifted, refuse_if_used, state_of
from jodpy.ipython.recompute import agrees
from jodpy.ipython.registries import without_registered
from jodpy.ipython.scope import LiveScope, NoSource, newest
from jodpy.ipython.wrappers import arguments_agree, dispatches_of, functions_in, layers, made_by, maker_of
from jodpy.source.words import Definition


def draft_definition(scope: LiveScope, name: str, live: object, typed_as: str = "") -> WordDraft | None:
    """None if no `def` or `class` of this name is in `live`."""
    typed_as = typed_as or name
    for *wrappers, core in layers(live):
        if candidates := _candidates(scope, typed_as, core, wrappers):
            return _Definition(WordDraft(scope, name), newest(name, candidates), core, wrappers).finished()
    return None


def _candidates(scope: LiveScope, name: str, core: Any, wrappers: list[Any]) -> list[CellStatement]:
    """The statements that fit best, oldest first."""
    if type(core) is FunctionType and core.__code__.co_name == name:
        functions = [core]
    elif isinstance(core, type) and core.__qualname__ == name and core.__module__ == _module_name(scope):
        functions = classes.methods_of(core)
    else:
        return []
    if any(function.__globals__ is not scope.names for function in functions):
        return []
    for function in functions:
        scope.read(function.__code__.co_filename)
    found = [
        binder
        for binder in scope.binders(name)
        if isinstance(binder.node, Definition)
        and _could_make(binder, core, scope)
        and all(
            arguments_agree(decorator, scope.names, wrappers) or _drifted(binder, decorator, scope)
            for decorator in binder.decorators
        )
    ]
    found = (functions and scope.origins(found, functions[0].__code__)) or found
    scores = [_differences(candidate, core, wrappers, scope) for candidate in found]
    best = [candidate for candidate, score in zip(found, scores, strict=True) if score == min(scores)]
    # The last one that surely ran is right, even if an older one fits better because a name has changed since.
    return found if found and found[-1].surely_ran else best


def _module_name(scope: LiveScope) -> str:
    return str(scope.names.get("__name__", "__main__"))  # %run takes the name away afterwards


def _could_make(statement: CellStatement, core: Any, scope: LiveScope) -> bool:
    if isinstance(core, type):
        return classes.could_make(statement, core, scope.names)
    node = statement.node
    return (
        isinstance(node, FunctionNode)
        and statement.first_line == core.__code__.co_firstlineno
        and statement.compiles_to(core.__code__)
    )


def _drifted(statement: CellStatement, node: ast.expr, scope: LiveScope) -> bool:
    return bool(drifted(scope, statement, early_names(node)))


def _differences(statement: CellStatement, core: Any, wrappers: list[Any], scope: LiveScope) -> int:
    node, names = statement.node, scope.names
    assert isinstance(node, Definition)
    makers = [maker_of(decorator, names) for decorator in node.decorator_list]
    unexplained = sum(not any(made_by(layer, maker) for maker in makers) for layer in wrappers)
    if isinstance(node, ast.ClassDef):
        return unexplained + classes.differences(node, core, names)
    counts = [len(node.args.defaults), len(core.__defaults__ or ())]
    verdicts = [agrees(typed, names, value) for typed, value in defaults_of(node, core)]
    return unexplained + verdicts.count(False) + (counts[0] != counts[1])


class _Definition:
    def __init__(self, draft: WordDraft, statement: CellStatement, core: Any, wrappers: list[Any]) -> None:
        assert isinstance(statement.node, Definition)
        self.draft, self.statement, self.node = draft, statement, statement.node
        self.scope, self.name = draft.scope, draft.name
        self.core, self.wrappers, self.live = core, wrappers, [*wrappers, core][0]
        self.later = self.scope.after(statement) if self.name == self.node.name else []
        self.patched = {
            key: statement for statement in self.later for name, key in statement.stores if name == self.name and key
        }

    def finished(self) -> WordDraft:
        replacements, unchecked = self._replacements()
        self.draft.take(self.statement, replacements)
        # The attributes of a plain function or class are compared with the live ones, and so are its patches.
        stored = {early.attribute for early in self._early_values()} - {early.attribute for early in unchecked} - {""}
        stored |= {*self.patched, *[""] * self._is_plain()}
        state = [*(early.value for early in unchecked), *self._state()]
        refuse_if_used(self.scope, self.name, self.statement, state, stored)
        after = [*self._rewrappings(), *self._patches(), *self._dispatches()]
        self.draft.text += "\n\n\n" + "\n".join(after) if after else ""
        return self.draft

    # ---- what ran when it was defined ----

    def _state(self) -> Iterator[object]:
        """What its closures and wrappers keep, which its source does not show."""
        yield from state_of(self.live)
        for member in vars(self.core).values() if isinstance(self.core, type) else ():
            yield from (state for function in functions_in(member) for state in state_of(function))

    def _replacements(self) -> tuple[Replacements, list[EarlyValue]]:
        """Live values for the defaults and attributes whose text no longer gives them, and the unchecked rest."""
        replacements: Replacements = {}
        settled, unchecked = set[ast.AST](), []
        for early in self._early_values():
            node, value, names, attribute = early
            value = without_registered(self.draft, attribute, value) if attribute else value
            verdict = agrees(node, names, value)
            is_stale = _drifted(self.statement, node, self.scope) if verdict is None else not verdict
            if is_stale and self._may_rewrite(node, attribute):
                label = f"{self.name}.{attribute}" if attribute else f"the default on line {node.lineno} of {self.name}"
                refuse_if_from_outside(self.scope, label, self.statement)
                replacements[node] = self.draft.write(value, label)
                self.draft.notes.append(f"{label} is stored as its live value, which its text no longer gives")
            elif is_stale and attribute and not isinstance(self.core, EnumMeta):
                self.draft.notes.append(f"{self.name}.{attribute} is stored as typed, though its live value differs")
            if verdict or node in replacements:
                settled.add(node)
            elif not callable(value):
                unchecked.append(early)
        self._refuse_if_stale(self.statement, early_names(self.node, settled))
        return replacements, unchecked

    def _early_values(self) -> list[EarlyValue]:
        if isinstance(self.node, ast.ClassDef):
            found = classes.early_values(self.node, self.core, self.scope.names)
            return [early for early in found if early.attribute not in self.patched]
        return [EarlyValue(*pair, self.scope.names) for pair in defaults_of(self.node, self.core)]

    def _may_rewrite(self, node: ast.expr, attribute: str) -> bool:
        if attribute:
            return self._is_plain()
        # A default such as `seen=[]` only fills as the function is used, which `refuse_if_used` looks for.
        return any(read in self.scope.names or self.scope.binders(read) for read in early_names(node))

    def _is_plain(self) -> bool:
        if isinstance(self.node, ast.ClassDef):
            return classes.is_plain(self.node, self.core, self.scope.names)
        return not (self.wrappers or self.node.decorator_list)

    def _refuse_if_stale(self, statement: CellStatement, names: set[str]) -> None:
        refuse_if_drifted(self.scope, self.name, statement, names - {self.node.name}, self.live)

    # ---- what was done to it afterwards ----

    def _rewrappings(self) -> list[str]:
        """Each `f = wrap(f)` that is borne out by a layer around the live object."""
        names, layers_left = self.scope.names, self.wrappers[::-1]
        for decorator in reversed(self.node.decorator_list):
            if layers_left and made_by(layers_left[0], maker_of(decorator, names)):
                layers_left.pop(0)
        rebinders = [
            statement for statement in self.later if self.name in statement.binds and self.name in statement.reads
        ]
        kept = []
        for statement in rebinders:
            value = statement.value_for(self.name)
            others = {key: value for key, value in names.items() if key != self.name}  # its own name has moved on
            if value and (made := _layers_made(value, others, layers_left)):
                self._refuse_if_stale(statement, statement.reads)
                kept.append(statement.text())
                del layers_left[:made]
        if layers_left and not (len(kept) == len(rebinders) and (kept or self.node.decorator_list)):
            raise NoSource(self.name, "was wrapped in a way that cannot be traced", "Wrap it with a decorator.")
        return kept

    def _patches(self) -> list[str]:
        """`f.limit = 3` for each attribute that was set from outside."""
        changed: list[str] = []
        if self._is_plain():
            is_function = not isinstance(self.node, ast.ClassDef)
            changed = [*vars(self.core)] if is_function else classes.changed_attributes(self.node, self.core)
        lines = []
        for key in dict.fromkeys([*self.patched, *changed]):
            if key in getattr(self.live, "__dict__", ()) or (key.startswith("__") and hasattr(self.live, key)):
                value = vars(self.live)[key] if key in vars(self.live) else getattr(self.live, key)
                lines.append(self._patch(key, value))
            elif key in changed:
                lines.append(f"del {self.name}.{key}")
        return lines

    def _patch(self, key: str, value: object) -> str:
        statement, label = self.patched.get(key), f"{self.name}.{key}"
        node = statement.node if statement else None
        is_simple = isinstance(node, ast.Assign) and [ast.unparse(target) for target in node.targets] == [label]
        if statement and isinstance(node, ast.Assign) and is_simple and self.name not in early_names(node.value):
            kind = next((kind for kind in (staticmethod, classmethod, property) if type(value) is kind), None)
            inner = node.value.args[0] if kind and isinstance(node.value, ast.Call) and node.value.args else node.value
            if agrees(inner, self.scope.names, getattr(value, "fget", getattr(value, "__func__", value))):
                return statement.text()
        refuse_if_from_outside(self.scope, label, statement)
        self.draft.notes.append(f"{label} was set after the definition, and is stored as its live value")
        return f"{label} = {self.draft.write(value, label)}"

    def _dispatches(self) -> list[str]:
        """A `register` call for each implementation that does not register itself with a decorator."""
        left = [pair for pair in dispatches_of(self.live).items() if not self._take_registered(*pair)]
        return [f"{self.name}.register{self.draft.write(pair)}" for pair in left]

    def _take_registered(self, kind: type, implementation: Any) -> bool:
        typed_as = getattr(implementation, "__name__", "")
        name = f"_{self.name}_{kind.__name__.lower()}" if typed_as == "_" else typed_as
        found = draft_definition(self.scope, name, implementation, typed_as)
        decorators = found.statement.decorators if found and found.statement else ()
        if not found or self.name not in map(root_name, decorators):
            return False
        if not any(draft.statement is found.statement for draft in self.draft.registered_unnamed):
            found.text = re.sub(r"^(async )?def _(?=\W)", rf"\1def {name}", found.text, count=1, flags=re.M)
            self.draft.registered_unnamed.append(found)
        return True


def _layers_made(expression: ast.expr, names: dict[str, Any], layers_left: list[Any]) -> int:
    """How many of the layers, from the inside, `outer(inner(f))` made. 0 unless each of its calls made one."""
    calls: list[ast.Call] = []
    pending = [expression]
    for current in pending:
        if isinstance(current, ast.Call):
            calls.insert(0, current)
            pending += current.args[:1]
    fits = [
        made_by(layer, maker_of(call, names)) and arguments_agree(call, names, [layer])
        for call, layer in zip(calls, layers_left, strict=False)
    ]
    return len(calls) if len(fits) == len(calls) and all(fits) else 0
