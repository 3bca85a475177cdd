"""Keeps credentials out of the dictionary, whatever they are called where they are assigned.

The live strings are put where the code uses them, so that `find_secrets` sees `password="..."` and not `password=p`.
"""

import ast
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from jodpy.errors import JodError
from jodpy.ipython.capture import Capture
from jodpy.ipython.drafts import is_from_outside
from jodpy.ipython.objects import within
from jodpy.ipython.recompute import Unknown, callee, recompute
from jodpy.ipython.scope import LiveScope
from jodpy.source.secrets import find_secrets, looks_secret

# A function's body has perhaps never run, so nothing that could take long is evaluated.
_CHEAP = (ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.Add, ast.Load)


def refuse_secrets(capture: Capture) -> None:
    """Stop at a credential that stands in the text. One that is only read from the environment is welcome."""
    drafts = [word.draft for word in capture.words.values()]
    values = [pair for draft in drafts for pair in within(draft.scope.names.get(draft.name), draft.name)]
    secrets = _secrets_in("\n".join(f"{key!r}: {value!r}" for key, value in values if _is_text(value)))
    secrets.update(*(_secrets_in(_spelled_out(draft.text, draft.scope.names)) for draft in drafts))
    known = dict(_known_secrets(capture.scope))
    for draft in drafts:
        refuse_secrets_in(draft.name, draft.text, draft.scope.names)
        frozen = [item for value in draft.written for _, item in within(value) if isinstance(item, str)]
        holds_known = any(key == text or (len(key) > 7 and key in text) for text in frozen for key in known.values())
        is_named_so = any(looks_secret(draft.name, value) for value in draft.written)
        is_derived = draft.written and _inputs_of_text(draft.scope, draft.name) & known.keys()
        if holds_known or is_named_so or is_derived or secrets & _literals(draft.text):
            raise _refusal(draft.name, "its value")


def refuse_secrets_in(name: str, text: str, names: Mapping[str, Any]) -> None:
    if found := find_secrets(text, python=True):
        raise _refusal(name, found[0].label)
    if _secrets_in(_spelled_out(text, names)) & _literals(text):
        raise _refusal(name, "a string that is used as one")


def _refusal(name: str, label: str) -> JodError:
    return JodError(
        f"{name} holds what looks like a credential ({label}), so nothing was stored",
        'Read it from the environment, as in `PASSWORD = os.environ["DB_PASSWORD"]`, and put again.',
    )


def _known_secrets(scope: LiveScope) -> Iterator[tuple[str, str]]:
    """By name, the credentials in the environment and the session, from which a value may have been computed."""
    yield from (pair for pair in os.environ.items() if pair[0] not in ("PWD", "OLDPWD") and looks_secret(*pair))
    for name, value in scope.names.items():
        makers = scope.makers(name) if isinstance(value, str) and value else []
        if makers and (_secrets_in(f"{name} = {value!r}") or is_from_outside(scope, makers[-1], is_password=True)):
            yield name, value


def _inputs_of_text(scope: LiveScope, name: str) -> set[str]:
    """The names from which a string was computed, directly or through other strings. It may only encode them."""
    found = [name]
    for text in (made for made in found if isinstance(scope.names.get(made), str | bytes)):
        found += {read for binder in scope.binders(text) for read in binder.reads}.difference(found)
    return set(found[1:])


def _secrets_in(text: str) -> set[str]:
    """The credentials in code, as `repr` spells them."""
    text = re.sub(r"(?i)(?<![a-z\d])pw(?=['\"]? ?[=:])", "pwd", text)  # too short a name to look for in files
    return {text[secret.start : secret.end] for secret in find_secrets(text, python=True)}


def _literals(text: str) -> set[str]:
    """The strings in code, as `repr` spells them."""
    nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    return {repr(node.value)[1:-1] for node in nodes if isinstance(node.value, str)}


def _is_text(value: object) -> bool:
    """A string, or a pair of them such as a login."""
    return type(value) is str or (type(value) is tuple and len(value) == 2 and all(map(_is_text, value)))


def _spelled_out(text: str, names: Mapping[str, Any]) -> str:
    tree = ast.parse(text)
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return ast.unparse(_Speller({name: names[name] for name in names.keys() - parameters}).visit(tree))


class _Speller(ast.NodeTransformer):
    """Gives each string that can be told its live value, and each positional argument its name too."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.JoinedStr):
            parts = (self.visit(part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values)
            return ast.Constant("".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts))
        node = self.generic_visit(node)
        with suppress(Unknown, TypeError, ValueError):  # the last two if a function has no signature
            if isinstance(node, ast.Call) and _is_cheap(node.func):
                node.keywords += map(ast.keyword, inspect.signature(callee(node, self.names)).parameters, node.args)
            elif isinstance(node, ast.expr) and _is_cheap(node) and _is_text(value := recompute(node, self.names)):
                return ast.Constant(value)
        return node


def _is_cheap(node: ast.AST) -> bool:
    return all(isinstance(inner, _CHEAP) for inner in ast.walk(node))
