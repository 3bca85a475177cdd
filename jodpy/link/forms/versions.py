"""The versions of Python on which a script can run."""

import ast
import io
import sys
import tokenize
import warnings
from collections.abc import Sequence
from contextlib import suppress

from jodpy.link.forms.environment import OLDEST
from jodpy.link.script import Script
from jodpy.source.text import deep_recursion


def oldest_minor(script: Script) -> int:
    """The N of the oldest Python 3.N that takes the syntax of the script and of the user's carried modules."""
    if sys.version_info[:2] == OLDEST:
        return OLDEST[1]
    selection = script.selection
    if any(selection.resolver.is_forward_reference(use) for uses in selection.uses.values() for use in uses):
        return 14
    carried = [module.text for module in script.carried_modules if not module.outline.error]
    with warnings.catch_warnings(action="ignore"), deep_recursion():
        return max(map(_oldest_grammar, [script.code, *carried]))


def _oldest_grammar(code: str) -> int:
    for minor in range(OLDEST[1], sys.version_info.minor + 1):
        with suppress(SyntaxError):
            ast.parse(code, feature_version=(3, minor))
            if minor >= 12 or not _has_free_fstring(code):
                return minor
    return OLDEST[1]  # a carried package may hold a file that no Python reads, such as a template


def _has_free_fstring(code: str) -> bool:
    """Whether an f-string's field holds what only 3.12 allows there, which `feature_version` does not check."""
    opened: list[str] = []  # the quotes of the f-strings around a token
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        kind = tokenize.tok_name[token.type]
        if kind == "FSTRING_END":
            opened.pop()
            continue
        around = opened[:-1] if kind == "FSTRING_MIDDLE" else opened
        if around and ("\\" in token.string or kind == "COMMENT"):
            return True
        if any(quotes in token.string or (len(quotes) == 1 and "\n" in token.string) for quotes in around):
            return True
        if kind == "FSTRING_START":
            opened.append(token.string.lstrip("fFrR"))
    return False


def python_range(minor: int, stated: Sequence[str]) -> str:
    """`requires-python`: the user's own ranges, less what is older than 3.`minor`."""
    floor = f">=3.{minor}"
    if not stated:
        return floor
    from packaging.specifiers import Specifier

    parts = list(dict.fromkeys(part.strip() for text in stated for part in text.split(",") if part.strip()))
    kept = [part for part in parts if not (part.startswith(">") and Specifier(part).contains(f"3.{minor - 1}.99"))]
    has_floor = any(part[0] in ">=~" and not Specifier(part).contains(f"3.{minor - 1}.99") for part in kept)
    return ",".join(kept if has_floor else [floor, *kept])
