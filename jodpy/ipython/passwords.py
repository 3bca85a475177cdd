"""Finds the strings that a word uses as credentials, whatever they are called where they are assigned."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from jodpy.ipython.recompute import Unknown, recompute
from jodpy.ipython.wrappers import maker_of
from jodpy.source.secrets import find_secrets, looks_secret

_LOGIN = re.compile(r"(?:^|_)(?:auth|creds|credentials|login)$", re.IGNORECASE)
_LOGIN_CALL = re.compile(r"(?:BasicAuth|DigestAuth|\.login)$")
# A function's body has perhaps never run, so nothing that could take long is evaluated.
_CHEAP = (
    ast.Constant,
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.JoinedStr,
    ast.FormattedValue,
    ast.BinOp,
    ast.Add,
    ast.Load,
)
_SHORT = re.compile(r"(?:^|_)pw$", re.IGNORECASE)


def used_as_secrets(text: str, names: Mapping[str, Any]) -> set[str]:
    found: set[str] = set()
    tree = ast.parse(text)
    own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    visible = {name: value for name, value in names.items() if name not in own}
    for key, node in (pair for inner in ast.walk(tree) for pair in _given(inner, visible)):
        if isinstance(node, ast.Tuple) and len(node.elts) == 2 and _LOGIN.search(key):
            key, node = "password", node.elts[1]
        if all(isinstance(inner, _CHEAP) for inner in ast.walk(node)):
            with suppress(Unknown):
                found.update(secret_parts(key, recompute(node, visible)))
    return found


def secret_parts(key: str, value: object) -> list[str]:
    """The credentials in a value that stands under the name `key`."""
    if isinstance(value, tuple) and len(value) == 2 and _LOGIN.search(key):
        key, value = "password", value[1]
    if not isinstance(value, str) or not looks_secret("password" if _SHORT.search(key) else key, value):
        return []
    return [value, *(value[secret.start : secret.end] for secret in find_secrets(value))]


def _given(node: ast.AST, names: Mapping[str, Any]) -> Iterator[tuple[str, ast.expr]]:
    """The expressions in a node, each with the name, key or parameter that it is given to."""
    match node:
        case ast.keyword(str(key), value) | ast.Assign([ast.Name(key) | ast.Attribute(_, key)], value):
            yield key, value
        case ast.Assign([ast.Subscript(_, ast.Constant(str(key)))], value):
            yield key, value
        case ast.Dict(keys, values):
            yield from ((str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True))
        case ast.JoinedStr() | ast.BinOp(_, ast.Add()):
            yield "", node
        case ast.Call(function, arguments):
            if _LOGIN_CALL.search(ast.unparse(function)):
                yield from (("password", argument) for argument in arguments[1:2])
            if all(isinstance(inner, _CHEAP) for inner in ast.walk(function)):
                with suppress(TypeError, ValueError):  # it has no signature
                    yield from zip(inspect.signature(maker_of(function, names)).parameters, arguments, strict=False)
