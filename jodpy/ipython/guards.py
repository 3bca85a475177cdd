"""What stops a put of live words before anything is stored."""

import ast
import dataclasses
import os
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from jodpy.errors import JodError
from jodpy.ipython.capture import Captured
from jodpy.ipython.passwords import secret_parts, used_as_secrets
from jodpy.ipython.scope import NoSource
from jodpy.ipython.spelling import MAX_ITEMS
from jodpy.source.secrets import find_secrets, looks_secret


def refuse_secrets_in(name: str, text: str, names: Mapping[str, Any]) -> None:
    if found := find_secrets(text):
        raise _secret(name, found[0].label)
    if used_as_secrets(text, names) & _strings(text):
        raise _secret(name, "a string that is used as one")


def refuse_secrets(words: Mapping[str, Captured]) -> None:
    """Stop at a credential that stands in the text. One that is only read from the environment is welcome."""
    literals = {name: _strings(word.draft.text) for name, word in words.items()}
    # A harmless-looking literal is found out by where it ends up: in `{"password": p}`, or in a URL.
    live = [pair for name, word in words.items() for pair in _within(name, word.draft.scope.names.get(name))]
    secrets = {each for key, value in live for each in secret_parts(key, value)}
    secrets.update(*(used_as_secrets(word.draft.text, word.draft.scope.names) for word in words.values()))
    environment = [
        value for key, value in os.environ.items() if key not in ("PWD", "OLDPWD") and looks_secret(key, value)
    ]
    for name, word in words.items():
        refuse_secrets_in(name, word.draft.text, word.draft.scope.names)
        frozen = [each for value in word.draft.written for _, each in _within(name, value) if isinstance(each, str)]
        if (
            secrets & literals[name]
            or any(looks_secret(name, each) for each in word.draft.written)
            or any(secret == each or (len(secret) > 7 and secret in each) for each in frozen for secret in environment)
        ):
            raise _secret(name, "its value")


def refuse_lost_sharing(words: Mapping[str, Captured]) -> None:
    """Two words that hold one list would each get a copy, and a change through one would not show in the other."""
    held = {
        name: {
            id(each): each
            for _, each in _within(name, word.draft.scope.names.get(name))
            if isinstance(each, list | dict | set | SimpleNamespace) or type(each) is object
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


def _secret(name: str, label: str) -> JodError:
    return JodError(
        f"{name} holds what looks like a credential ({label}), so nothing was stored",
        'Read it from the environment, as in `PASSWORD = os.environ["DB_PASSWORD"]`, and put again.',
    )


def _strings(text: str) -> set[str]:
    nodes = ast.walk(ast.parse(text))
    return {each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def _within(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A value and those nested in it, each with the name or key that it stands under."""
    pending, seen = [(name, value)], set[int]()
    while pending and len(seen) < MAX_ITEMS:
        name, value = pending.pop()
        yield name, value
        if id(value) in seen or isinstance(value, str | type):
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            pending += [(str(key), each) for key, each in value.items()]
        elif isinstance(value, list | tuple | set | frozenset):
            pending += zip(getattr(value, "_fields", [name] * len(value)), value, strict=False)
        elif isinstance(value, SimpleNamespace):
            pending += vars(value).items()
        elif dataclasses.is_dataclass(value):
            pending += [(each.name, getattr(value, each.name, None)) for each in dataclasses.fields(value)]
