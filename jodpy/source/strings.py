"""Works out from its syntax which strings an expression may give."""

import ast
import re
from collections.abc import Iterable
from itertools import islice, product

# A *template* is a string in which these stand for the pieces that are not written out.
UNKNOWN = "\0"
OWN_NAME, OWN_PACKAGE = "{__name__}", "{__package__}"

QUERY_VARIABLE = re.compile(r"(?<!\w)@\s*([^\W\d]\w*)")  # in a query of pandas
TABLE = re.compile(r"\b(?:from|join)\s+\"?(\w+)", re.IGNORECASE)  # in SQL

_MOST_TEMPLATES = 16
_PERCENT_FIELD = re.compile(r"%(?:\([^)]*\))?[-#0 +.*\d]*[a-zA-Z]")
_BRACE_FIELD = re.compile(r"\{[^{}]*\}")
_LINK = rf"(?:[^\W\d]\w*|{OWN_NAME}|{OWN_PACKAGE})"
_DOTTED_NAME = re.compile(rf"(?:ext://)?({_LINK}(?:[.:][\w\0]+)+)")


def templates(node: ast.AST | None) -> list[str]:
    """A template for each string that an expression may give. `f"readers.{kind}"` gives "readers." + UNKNOWN."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.Name(id="__name__"):
            return [OWN_NAME]
        case ast.Name(id="__package__"):
            return [OWN_PACKAGE]
        case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
            return templates(value)
        case ast.JoinedStr(values=pieces):
            return _joined(pieces)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _joined([left, right])
        case ast.BinOp(left=ast.Constant(value=str(form)), op=ast.Mod(), right=values):
            return _filled(form, _PERCENT_FIELD, values.elts if isinstance(values, ast.Tuple) else [values], "%s")
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(form)), attr="format"), args=values):
            return _filled(form, _BRACE_FIELD, values, "{}")
        case ast.IfExp(body=one, orelse=other):
            return [*templates(one), *templates(other)]
    return [UNKNOWN]


def _joined(pieces: Iterable[ast.expr]) -> list[str]:
    joined = list(islice(map("".join, product(*map(templates, pieces))), _MOST_TEMPLATES + 1))
    return joined if len(joined) <= _MOST_TEMPLATES else [UNKNOWN]


def _filled(form: str, field: re.Pattern[str], values: list[ast.expr], plain_field: str) -> list[str]:
    """The templates for `form % values` or `form.format(*values)`."""
    if field.findall(form) != [plain_field] * len(values) or any(isinstance(value, ast.Starred) for value in values):
        return [field.sub(UNKNOWN, form)]
    first, *others = (ast.Constant(text) for text in field.split(form))
    return _joined([first, *(piece for pair in zip(values, others, strict=True) for piece in pair)])


def dotted_name_in(template: str) -> str:
    """The template, if it is a dotted name as libraries take them: `pkg.mod.word` or `pkg.mod:word`."""
    found = _DOTTED_NAME.fullmatch(template) if "." in template or ":" in template else None
    return found[1] if found else ""
