"""JSONPath queries, with filters that mean what they do in JavaScript but are never run as code."""

import re
from functools import lru_cache
from typing import Any

from utils.errors import UserError
from utils.packages import needs_package

from flows.values import typed_number

QUOTED_TEXT = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""  # A string in a tag.

# JavaScript's ways to write a path, with the standard ones: a.1, a[(@.length-1)], @.a.length, === and !==.
_JAVASCRIPT_FORMS = [
    (r"\.(\d+)\b", r"[\1]"),
    (r"\(@\.length\s*-\s*(\d+)\)", r"-\2"),
    (r"(@[\w.-]*)\.length\b", r"length(\3)"),
    (r"([=!]=)=", r"\4"),
]


@lru_cache(maxsize=256)
def compiled_query(query: str, source: str) -> Any:
    """The query for the end of a path. `source` is its tag."""
    with needs_package("python-jsonpath"):
        import jsonpath

    def standard(found: re.Match[str]) -> str:
        return found.expand(_JAVASCRIPT_FORMS[found.lastindex - 1][1]) if found.lastindex else found[0]

    code = re.sub(QUOTED_TEXT, "", query)
    if "$" in code:
        raise UserError(f"{source} is not a valid path: a filter can read only its own item, which is @")
    forms = "|".join(pattern for pattern, _ in _JAVASCRIPT_FORMS)
    query = re.sub(rf"{QUOTED_TEXT}|(?<![\w.\]])\d+\.\d+|{forms}", standard, query)  # strings and numbers stay
    try:
        return _javascript_filters(strict=bool(re.search("[=!]==", code))).compile(f"${query}")
    except (jsonpath.JSONPathError, re.error, ValueError, OverflowError, RecursionError) as error:
        raise UserError(f"{source} is not a valid path: {error.args[0]}") from None


@lru_cache(maxsize=2)
def _javascript_filters(strict: bool) -> Any:
    """A JSONPath engine in which `@.on` asks for a true value, and "5" equals 5 unless `strict`."""
    import jsonpath

    class Filters(jsonpath.JSONPathEnvironment):
        def is_truthy(self, obj: object) -> bool:
            if isinstance(obj, jsonpath.NodeList):
                return any(node.obj not in (None, False, "") for node in obj)
            return super().is_truthy(obj)

        def compare(self, left: object, operator: str, right: object) -> bool:
            if operator[0] in "<>" or (operator in ("==", "!=") and not strict):
                left, right = _beside(left, right), _beside(right, left)
            if None in (left, right) and not strict:  # a missing key equals null
                left, right = (None if isinstance(side, jsonpath.NodeList) else side for side in (left, right))
            return super().compare(left, operator, right)

    return Filters()


def _beside(value: object, other: object) -> object:
    """A value as it is compared with another: beside a number, numeric text is a number."""
    if isinstance(value, str) and isinstance(other, int | float):
        return typed_number(re.sub(r"^(-?)0+(?=\d)", r"\1", value.strip()))
    return value
