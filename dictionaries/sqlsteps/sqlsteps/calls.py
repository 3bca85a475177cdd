"""Reads calls such as `f(a, ${b})`, whose arguments are plain text between commas."""

import re
from typing import NamedTuple

from utils.errors import UserError


class BadReference(UserError):
    """An error that comes from a variable, a call or a template's use, whose text tells on which line it is."""

    def __init__(self, cause: str, remedy: str, written: str) -> None:
        super().__init__(cause, remedy)
        self.written = written


class Call(NamedTuple):
    """A function's name, and its arguments as they are written."""

    function: str
    arguments: list[str]


def comma_items(text: str | None) -> list[str]:
    """Split at commas, trim, and leave out what is empty.

    >>> comma_items(" a, b,")
    ['a', 'b']
    """
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def split_arguments(text: str) -> list[str]:
    """Split at the commas that are outside braces, and trim.

    >>> split_arguments(" a , ${b:1,2},")
    ['a', '${b:1,2}', '']
    """
    arguments, depth, start = [], 0, 0
    for mark in re.finditer(r"[$@]?\{|[},]", text):
        if mark[0] == "," and not depth:
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
        elif mark[0] == "}":
            depth = max(depth - 1, 0)
        elif len(mark[0]) == 2 or (depth and mark[0] == "{"):
            depth += 1
    return [*arguments, text[start:].strip()] if text.strip() else []


def parse_call(text: str) -> Call:
    """Read one call, which must be the whole text.

    >>> parse_call("equal(${env}, prod)")
    Call(function='equal', arguments=['${env}', 'prod'])
    """
    found = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text, re.DOTALL)
    if not found or re.search(r"[()]", re.sub(r"\$\{\w+:[^{}]*\}", "", found[2])):
        raise UserError(
            f"`{text.strip()}` is not a single call",
            "Write f(a, b), with nothing after it and no call inside it. Pass text that has , ( or ) as a ${variable}.",
        )
    return Call(found[1], split_arguments(found[2]))
