"""What stops a put of live words before anything is stored."""

import ast
import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from jodpy.errors import JodError
from jodpy.ipython.capture import Capture, Captured
from jodpy.ipython.passwords import secret_parts, used_as_secrets
from jodpy.ipython.scope import NoSource
from jodpy.ipython.wrappers import within
from jodpy.program.codebase import Codebase
from jodpy.source.secrets import find_secrets, looks_secret


def refuse_secrets_in(name: str, text: str, names: Mapping[str, Any]) -> None:
    if found := find_secrets(text, python=True):
        raise _secret(name, found[0].label)
    if used_as_secrets(text, names) & _strings(text):
        raise _secret(name, "a string that is used as one")


def refuse_secrets(words: Mapping[str, Captured]) -> None:
    """Stop at a credential that stands in the text. One that is only read from the environment is welcome."""
    literals = {name: _strings(word.draft.text) for name, word in words.items()}
    # A harmless-looking literal is found out by where it ends up: in `{"password": p}`, or in a URL.
    live = [pair for name, word in words.items() for pair in within(word.draft.scope.names.get(name), name)]
    secrets = {part for key, value in live for part in secret_parts(key, value)}
    secrets.update(*(used_as_secrets(word.draft.text, word.draft.scope.names) for word in words.values()))
    environment = [
        value for key, value in os.environ.items() if key not in ("PWD", "OLDPWD") and looks_secret(key, value)
    ]
    for name, word in words.items():
        refuse_secrets_in(name, word.draft.text, word.draft.scope.names)
        frozen = [item for value in word.draft.written for _, item in within(value) if isinstance(item, str)]
        if (
            secrets & literals[name]
            or any(looks_secret(name, value) for value in word.draft.written)
            or any(secret == text or (len(secret) > 7 and secret in text) for text in frozen for secret in environment)
        ):
            raise _secret(name, "its value")


def refuse_lost_sharing(words: Mapping[str, Captured]) -> None:
    """Two words that hold one list would each get a copy, and a change through one would not show in the other."""
    held = {
        name: {
            id(item): item
            for _, item in within(word.draft.scope.names.get(name))
            if isinstance(item, list | dict | set | SimpleNamespace) or type(item) is object
        }
        for name, word in words.items()
    }
    owners: dict[int, str] = {}
    for name, word in words.items():
        borrowed = {key for other in word.meanings if other in held for key in held[other]}
        for key in held[name].keys() - borrowed:
            if (other := owners.setdefault(key, name)) != name:
                raise NoSource(
                    name,
                    f"shares a {type(held[name][key]).__name__} with {other}, which their source would not show",
                    "Assign one from the other again, or give it a copy.",
                )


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


def _secret(name: str, label: str) -> JodError:
    return JodError(
        f"{name} holds what looks like a credential ({label}), so nothing was stored",
        'Read it from the environment, as in `PASSWORD = os.environ["DB_PASSWORD"]`, and put again.',
    )


def _strings(text: str) -> set[str]:
    nodes = ast.walk(ast.parse(text))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
