"""Stores captured words in one revision: as loose words, or in the modules from which they were fetched."""

import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from jodpy.api.putting import PutReport
from jodpy.errors import JodError
from jodpy.ipython import sharing
from jodpy.ipython.capture import FUTURE, Capture, Captured, Meaning
from jodpy.ipython.objects import is_library
from jodpy.ipython.secrets import refuse_secrets
from jodpy.ipython.session import Fetched
from jodpy.ipython.settings import check_settings
from jodpy.program.codebase import Codebase
from jodpy.refactor.replace import replace_word
from jodpy.source.loose import import_line, split
from jodpy.source.module import LOOSE, Source
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.loose_words import put_loose
from jodpy.store.path import DictionaryPath
from jodpy.store.putting import Stored


def store(capture: Capture, asked: Collection[str], replace: bool) -> PutReport:
    refuse_secrets(capture)
    sharing.refuse_lost_sharing(capture.words)
    sharing.refuse_changed_copies(capture)
    path = capture.path
    with path.changing(" ".join(["put", *asked])) as change:
        storing = _Storing(capture, path, change, replace)
        modules = filter(None, map(path.module, {fetched.module for fetched in capture.used_as_stored.values()}))
        left_out = list(check_settings(capture, [module.text for module in modules]))
        stored = storing.store(asked)
        notes = [note for word in capture.words.values() for note in word.draft.notes]
        notes += [*left_out, *storing.notes(), *storing.outdated(stored)]
        fetched = dict(storing.as_fetched())
    capture.session.fetched.update(fetched)
    capture.session.stored.update(storing.states)
    return PutReport(path.first.name, change.revision, stored, list(dict.fromkeys(notes)))


class _Storing:
    def __init__(self, capture: Capture, path: DictionaryPath, change: Change, replace: bool) -> None:
        self.capture, self.path, self.change, self.replace = capture, path, change, replace
        self.words, self.fetched = capture.words, capture.session.fetched
        self.states: dict[str, object] = {}  # of the words, once they are stored
        # The words that came from a dictionary go back to where they were.
        self.origins: dict[str, StoredWord] = {}
        for name, fetched in ((name, self.fetched[name]) for name in self.words if name in self.fetched):
            word = path.word(fetched.word) if fetched.word else None
            if word and word.name == name and (fetched.is_open or not word.dictionary.shipped):
                self.origins[name] = word
        self.modules = {name: word.module for name, word in self.origins.items() if not word.module.startswith(LOOSE)}
        # A module cannot see loose words, so a new word that it needs goes into it.
        self.helpers = {name: list(self._new_helpers(name, module)) for name, module in list(self.modules.items())}

    def _new_helpers(self, name: str, module: str) -> Iterator[str]:
        for other, meaning in self.words[name].meanings.items():
            if meaning.is_live and other not in self.modules and other not in self.origins:
                self.modules[other] = module
                yield from self._new_helpers(other, module)
                yield other

    def _full_name(self, name: str) -> str:
        return f"{self.modules[name]}.{name}" if name in self.modules else name

    def store(self, asked: Collection[str]) -> list[Stored]:
        before = {name: self._state(name) for name in self.words}
        self._refuse_if_dictionary_changed()
        for name, word in self.words.items():
            if name in self.helpers:
                self._put_in_module(name)
            elif name not in self.modules:
                self._put_loose(name, word)
        stored = []
        for name, old in before.items():
            new = self.states[self._full_name(name)] = self._state(name)
            outcome = "added" if old is None else "unchanged" if old == new else "changed"
            if outcome == "changed" and name not in asked and not self.replace:
                self._refuse_to_overwrite(name, old)
            stored.append(Stored("word", self._full_name(name), outcome, 1))
        return stored + [Stored("word", name, "unchanged", 1) for name in self.capture.unchanged]

    def _state(self, name: str) -> object:
        word = self.path.word(self._full_name(name))
        if word is None or name in self.modules:
            return word and word.source
        return word.dictionary.entry("module", word.module)

    def _refuse_if_dictionary_changed(self) -> None:
        for name, word in self.words.items():
            if name in self.origins and self.origins[name].source != self.fetched[name].source and not self.replace:
                cause = f"{self.origins[name].full_name} was changed in the dictionary after this session got it"
                raise JodError(cause, "Get it again, or let this session's win with `--replace`.")
            for used in (meaning.word for meaning in word.meanings.values()):
                if used and not self.path.word(used):
                    cause = f"{name} uses {used}, which no open dictionary holds any more"
                    raise JodError(cause, "Open its dictionary too, or define it again in the session.")

    def _refuse_to_overwrite(self, name: str, old: object) -> None:
        """A helper that was not named may replace only what this session stored, and only if no other word uses it."""
        remedy = "Rename it in the session. To change the stored word, name it in the put or give `--replace`."
        if name in self.origins:
            if self.fetched[name].is_open:
                return
            raise JodError(f"this would also change {self._full_name(name)}, which the session has redefined", remedy)
        dictionary = self.change.dictionary
        modules = filter(None, map(dictionary.module, dictionary.loose_words_mentioning([name])))
        users = [user.name.removeprefix(LOOSE) for user in modules if user.props.get("links", {}).get(name) == name]
        other_users = sorted(user for user in users if user not in self.words and not self.capture.scope.binders(user))
        if other_users or self.capture.session.stored.get(name) != old:
            used = f" and is used by {', '.join(other_users)}" * bool(other_users)
            raise JodError(f"this would also change {name}, which is stored differently{used}", remedy)

    # ---- loose words ----

    def _put_loose(self, name: str, word: Captured) -> None:
        links, lines = {}, list[str]()
        for other, meaning in word.meanings.items():
            lines += meaning.imports
            if meaning.is_live or (meaning.word and not meaning.imports):
                links[other] = self._full_name(other) if meaning.is_live else meaning.word
            elif meaning == Meaning() and (other in self.words or self.path.word(other)):  # a word hides this builtin
                lines.append(f"from builtins import {other}")
        heading = "\n\n".join(filter(None, [FUTURE * word.is_lazy, "\n".join(_in_order(lines))]))
        data = "\n\n\n".join(filter(None, [heading, f"{word.draft.text}\n"])).encode()
        for source in split(Source(LOOSE, name, data), name):
            # The session says what each name means, whatever it was taken to mean before.
            old = self.change.dictionary.entry("module", source.name)
            known = old.props.get("links", {}) if old else {}
            kept = {key: link for key, link in known.items() if key not in word.meanings}
            self.change.put(module_entry(old.source if old else source._replace(data=b""), links=kept | links))
        put_loose(self.path, self.change, data, name)

    # ---- words in modules ----

    def _put_in_module(self, name: str) -> None:
        module, names = self.modules[name], [*self.helpers[name], name]
        remedy = f"Make the change in its source: `%jod get --edit {module}.{name}`."
        if self.words[name].draft.written and self.origins[name].kind == "noun":
            raise JodError(f"{name} was changed in place, and other statements of module {module} may make it", remedy)
        bound = self._bound_in(module)
        if taken := [helper for helper in self.helpers[name] if helper in bound]:
            raise _clash(taken[0], module)
        lines = [line for name in names for line in self._imports_in(module, name, bound)]
        word = self.path.word(f"{module}.{name}")
        assert word
        text = "\n\n\n".join(self.words[name].draft.text for name in names)
        replace_word(self.path, self.change, word, text, _in_order(lines))
        if lost := sorted(bound.keys() - self._bound_in(module).keys()):
            raise JodError(f"{name} is made in one statement with {', '.join(lost)}, which would be lost", remedy)

    def _bound_in(self, name: str) -> dict[str, list[str]]:
        """Each global of a stored module, with the lines that import it."""
        module = self.path.module(name)
        assert module
        bound: dict[str, list[str]] = {name: [] for part in module.outline.parts for name in part.binds}
        for imported in (found for part in module.outline.parts for found in part.imports):
            bound.setdefault(imported.alias, []).append(import_line(imported))
        return bound

    def _imports_in(self, module: str, name: str, bound: dict[str, list[str]]) -> Iterator[str]:
        """The imports that a word lacks in a module. Each of its names must mean there what it does in the session."""
        for other, meaning in self.words[name].meanings.items():
            full_name = self._full_name(other) if meaning.is_live else meaning.word
            home, _, own = full_name.rpartition(".")
            if module in (meaning.module, home):
                continue
            if full_name and not home and not meaning.imports:
                cause = f"{name} uses the loose word {full_name}, which module {module} cannot see"
                raise JodError(cause, f"Move it there first: `%jod move {full_name} {module}`.")
            renamed = "" if own == other else f" as {other}"
            lines = meaning.imports or ([f"from {home} import {own}{renamed}"] if home else [])
            if other in bound and not {_binding(line) for line in lines} & {_binding(line) for line in bound[other]}:
                raise _clash(other, module)
            yield from lines

    # ---- afterwards ----

    def as_fetched(self) -> Iterator[tuple[str, Fetched]]:
        """What the session must remember, for the next put to go to the same place."""
        for name in {*self.origins, *self.modules}:
            if word := self.path.word(self._full_name(name)):
                known = self.fetched.get(name, Fetched(object(), "", 0, "", is_open=True))
                yield name, known._replace(module=word.module, word=word.full_name, source=word.source)

    def outdated(self, stored: list[Stored]) -> Iterator[str]:
        """Notes on the words that `get` defined, which go on using the helpers that they were loaded with."""
        changed, code = {word.name for word in stored if word.outcome == "changed"}, Codebase(self.path)
        if not changed:
            return
        for name, fetched in self.fetched.items():
            is_loaded = not fetched.needs and self.capture.session.names.get(name) is fetched.value
            word = self.path.word(fetched.word) if is_loaded and fetched.word and name not in self.words else None
            if word and (old := changed & {symbol.full_name for symbol in code.reached([code.symbol_of(word)])}):
                yield f"{name} still uses the old {min(old)} in this session; `%jod get {name}` loads the new one"

    def notes(self) -> Iterator[str]:
        for name, user in self.capture.undefined.items():
            if not self.path.search(name, ["word"]):
                yield f"{user} uses {name}, which is defined neither in the session nor in a dictionary"
        for name, fetched in self.capture.used_as_stored.items():
            if fetched.word and (word := self.path.word(fetched.word)) and word.source != fetched.source:
                yield f"the stored {fetched.word} has changed since this session got {name}, so results may differ"
        for module in sorted({line.split()[1] for line in self.capture.imports if line.startswith(("import", "from"))}):
            file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
            is_local = file.suffix == ".py" and file.is_relative_to(Path.cwd()) and not is_library(module)
            if is_local and not self.path.module(module):
                command = f"%jod put {file.relative_to(Path.cwd())}"
                yield f"module {module} is not stored, so a script will import it; `{command}` stores it"


def _in_order(lines: list[str]) -> list[str]:
    return sorted(set(lines), key=lambda line: (not line.startswith("import"), not line.startswith("from"), line))


def _binding(line: str) -> str:
    """`import os.path` and `import os` bind the same."""
    return line.partition(".")[0] if line.startswith("import") and " as " not in line else line


def _clash(name: str, module: str) -> JodError:
    remedy = f"Rename it in the session, or take the module's with `%jod get {module}.{name}`."
    return JodError(f"{name} means one thing in the session and another in module {module}", remedy)
