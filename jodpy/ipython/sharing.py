"""Refuses words that share a value in the session and would each get their own copy when stored."""

from collections.abc import Mapping

from jodpy.ipython.capture import Capture, Captured
from jodpy.ipython.objects import containers_in
from jodpy.ipython.scope import NoSource
from jodpy.program.codebase import Codebase


def refuse_lost_sharing(words: Mapping[str, Captured]) -> None:
    """Two words that hold one list would each get a copy, and a change through one would not show in the other."""
    held = {name: containers_in(word.draft.scope.names.get(name)) for name, word in words.items()}
    owners: dict[int, str] = {}
    for name, word in words.items():
        borrowed = {key for other in word.meanings if other in held for key in held[other]}
        for key in held[name].keys() - borrowed:
            if (other := owners.setdefault(key, name)) != name:
                cause = f"shares a {type(held[name][key]).__name__} with {other}, which their source would not show"
                raise NoSource(name, cause, "Assign one from the other again, or give it a copy.")


def refuse_changed_copies(capture: Capture) -> None:
    """A fetched word is not stored again, so it would not see what the session did to a value that it uses."""
    fetched = {name: found for name, found in capture.session.fetched.items() if name not in capture.words}
    changed = {found.word: name for name, found in fetched.items() if found.has_changed}
    code = Codebase(capture.path)
    words = (capture.path.word(found.word) for found in capture.used_as_stored.values() if found.word and changed)
    for symbol in code.reached(code.symbol_of(word) for word in words if word):
        if name := changed.get(symbol.full_name):
            cause = "was changed after it was fetched, and the stored words that use it would not see that"
            raise NoSource(name, cause, "Name it in the put too, or get them again.")
