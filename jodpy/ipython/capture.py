"""Gathers live words with all that they need from their session. Nothing of the user's is run."""

import builtins
import sys
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.ipython import lookups
from jodpy.ipython.cells import Cell
from jodpy.ipython.definitions import draft_definition
from jodpy.ipython.drafts import WordDraft
from jodpy.ipython.imports import imports_for
from jodpy.ipython.literals import described, is_data
from jodpy.ipython.objects import functions_in
from jodpy.ipython.scope import LiveScope, NoSource, is_output_name
from jodpy.ipython.session import Fetched, Session
from jodpy.ipython.values import draft_as_typed, draft_value
from jodpy.source.analyse import analyse
from jodpy.source.loose import free_names
from jodpy.source.model import GUARDED, LAZY, LOCAL, WEAK, Ref
from jodpy.store.path import DictionaryPath

FUTURE = "from __future__ import annotations"
_IPYTHON_ONLY = ("get_ipython", "In", "Out", "__file__")


class Meaning(NamedTuple):
    """What a name in a word stands for. With no field set, it is a builtin."""

    imports: Sequence[str] = ()
    word: str = ""  # the full name of a stored word
    is_live: bool = False  # it is another of the captured words
    module: str = ""  # the stored module from which it was fetched


class Captured(NamedTuple):
    draft: WordDraft
    meanings: dict[str, Meaning]
    is_lazy: bool  # it needs `from __future__ import annotations`


class Capture:
    def __init__(self, session: Session, path: DictionaryPath, cell: Cell | None, as_typed: Collection[str]) -> None:
        """`cell` has just run to its end, and its assignments to `as_typed` are wanted as they stand."""
        self.session, self.path = session, path
        self.scope = LiveScope(session.names, path, session, cell)
        self.cell, self.as_typed = cell, as_typed
        self.words: dict[str, Captured] = {}  # each after those that it needs
        self.unchanged: list[str] = []  # the full names of words that are still as they were fetched
        self.undefined: dict[str, str] = {}  # name: a word that uses it
        self.used_as_stored: dict[str, Fetched] = {}  # the fetched names that the words use as they are stored
        self._drafts: dict[str, WordDraft] = {}
        self._seen: set[tuple[int, str]] = set()
        self._followed: set[str] = set()

    def add(self, name: str, names: dict[str, Any] | None = None) -> None:
        """Take the word that the user asked for, from the session or from the module whose globals are `names`."""
        scope = self.scope.of(self.session.names if names is None else names)
        if fetched := self._as_fetched(scope, name):
            if not fetched.word:
                raise NoSource(name, "is only imported, so there is nothing to store")
            self.unchanged.append(fetched.word)
            return self._follow(name, fetched)
        if imports_for(scope, name):
            value = scope.names[name]
            home = module_globals(value)
            if home is None or not self.scope.of(home).binders(value.__name__):
                raise NoSource(name, "is imported, and has no source of its own here", "Put the file that defines it.")
            scope, name = self.scope.of(home), value.__name__
        self._take(scope, name)

    @property
    def imports(self) -> set[str]:
        return {line for word in self.words.values() for meaning in word.meanings.values() for line in meaning.imports}

    # ---- one word ----

    def _take(self, scope: LiveScope, name: str) -> None:
        scope = self._home(scope, name)
        if (id(scope), name) not in self._seen:
            self._seen.add((id(scope), name))
            live = scope.names[name]
            self._keep(self._typed(scope, name) or draft_definition(scope, name, live) or draft_value(scope, name))

    def _home(self, scope: LiveScope, name: str) -> LiveScope:
        """The scope that made a value. A file under `%run` has its own globals, which are copied into the session."""
        value = scope.names[name]
        is_typed = is_data(value) and any(not binder.cell.is_file for binder in scope.binders(name))
        if scope is self.scope and not is_typed:
            for module in reversed(getattr(self.session.shell, "_main_mod_cache", {}).values()):
                if name in vars(module) and vars(module)[name] is value:
                    return self.scope.of(vars(module))
        return scope

    def _keep(self, draft: WordDraft) -> None:
        if (twin := self._drafts.setdefault(draft.name, draft)) is not draft:
            if twin.text != draft.text or (twin.scope is not draft.scope and _free_refs(draft.text)):
                raise NoSource(draft.name, "means one thing in the session and another in a file", "Rename one.")
            return
        if looked_up := lookups.names_looked_up(draft):
            draft.text = f"# jod: uses {' '.join(looked_up)}\n{draft.text}"
        is_lazy = bool(draft.statement and draft.scope.is_lazy(draft.statement))
        is_lazy = is_lazy and any(detail.annotations for detail in analyse(draft.text).details)
        meanings = {}
        for name, refs in _free_refs(f"{FUTURE}\n{draft.text}" if is_lazy else draft.text).items():
            if meaning := self._meaning(draft, name, refs):
                meanings[name] = meaning
        self.words[draft.name] = Captured(draft, meanings, is_lazy)
        for unnamed in draft.registered_unnamed:
            self._seen.add((id(draft.scope), unnamed.name))
            self._keep(unnamed)
        for name in [*draft.registered, *lookups.subclasses(draft, meanings)]:
            self._take(draft.scope, name)

    def _typed(self, scope: LiveScope, name: str) -> WordDraft | None:
        fetched = self.session.fetched.get(name)
        is_open = bool(fetched and fetched.is_open)
        if scope is not self.scope or not (is_open or name in self.as_typed):
            return None
        return draft_as_typed(scope, name, fetched.since if fetched else -1, is_open)

    # ---- its names ----

    def _meaning(self, draft: WordDraft, name: str, refs: list[Ref]) -> Meaning | None:
        scope = draft.scope
        if name in draft.imports:
            return Meaning([draft.imports[name]])
        if not scope.binders(name) and (name in _IPYTHON_ONLY or is_output_name(name)):
            what = "a magic or a shell command" if name == "get_ipython" else name
            raise NoSource(draft.name, f"uses {what}, which a script would not have", "Write it in plain Python.")
        if name not in scope.names or scope.is_predefined(name):
            return self._unbound(draft, name, refs)
        if fetched := self._as_fetched(scope, name):
            self._follow(name, fetched)
            return Meaning(fetched.imports, fetched.word, module=fetched.module)
        if lines := imports_for(scope, name, [ref.chain for ref in refs]):
            return Meaning(lines)
        try:
            self._take(scope, name)
        except NoSource as error:
            error.cause = f"{draft.name} needs {name}; {error.cause}"
            raise
        return Meaning(is_live=True)

    def _unbound(self, draft: WordDraft, name: str, refs: list[Ref]) -> Meaning | None:
        if name == "display" and self.session.shell:
            return Meaning(["from IPython.display import display"])
        if hasattr(builtins, name) or name.startswith("__"):
            return Meaning()
        if not all(ref.flags & (GUARDED | LAZY) for ref in refs):
            self.undefined.setdefault(name, draft.name)
        return None

    def _as_fetched(self, scope: LiveScope, name: str) -> Fetched | None:
        """How `name` was fetched, if it is still that."""
        fetched, live = self.session.fetched.get(name), scope.names[name]
        if not fetched or scope is not self.scope or fetched.value is not live:
            return None
        later = [statement for statement in scope.statements if statement.cell.number > fetched.since]
        if is_data(live) and fetched.fingerprint:  # a small number that is assigned again is the same object
            is_rebound = any(name in statement.binds for statement in later)
            return None if is_rebound or fetched.has_changed else fetched
        if fetched.word and any(name == stored for statement in later for stored, _ in statement.stores):
            remedy = f"Make the change in its source: `%jod get --edit {fetched.word}`."
            raise NoSource(name, f"is {described(live)} that was changed after it was fetched", remedy)
        return fetched

    def _follow(self, used: str, fetched: Fetched) -> None:
        """After `getrx`, a word looks its needs up in the session, where they may have been defined anew."""
        self.used_as_stored[used] = fetched
        for name in fetched.needs:
            if name in self.scope.names and name not in self._followed:
                self._followed.add(name)
                if needed := self._as_fetched(self.scope, name):
                    self._follow(name, needed)
                elif not imports_for(self.scope, name):
                    self._take(self.scope, name)


def module_globals(value: Any) -> dict[str, Any] | None:
    """The globals of the module that defines a function or class."""
    name = getattr(value, "__name__", "") if callable(value) else ""
    homes = [function.__globals__ for function in functions_in(value)]
    if name and (module := sys.modules.get(getattr(value, "__module__", ""))):
        homes.append(vars(module))
    return next((home for home in homes if home.get(name) is value), None)


def _free_refs(text: str) -> dict[str, list[Ref]]:
    try:
        analysis = analyse(text)
    except JodError as error:
        raise JodError(f"this cannot be stored: {error.cause}") from None
    refs = [ref for detail in analysis.details for ref in detail.refs if not ref.flags & (LOCAL | WEAK)]
    free = free_names(analysis.outline, analysis.details)
    return {name: [ref for ref in refs if ref.chain[0] == name] for name in free}
