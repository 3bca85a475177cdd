"""Python inside a module's strings: doctests, and the code after a notebook's `%timeit`."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from jodpy.errors import BadSource
from jodpy.source.notebook import MAGIC
from jodpy.source.text import parse

_QUOTES = re.compile("\"\"\"|'''")
_PROMPT = re.compile(r"""[ \t]*(?:[rRuU]?(?:\"\"\"|''')[ \t]*)?(>>>|\.\.\.)(?: |$)""")
_TIMED = re.compile(rf"""{MAGIC}\((['"])%(?:timeit|prun|memit)(?: +-[nrpls] *\w+| +-[a-z])* +(?P<code>.+)\1\)""")
_TIMED_CELL = re.compile(rf"{MAGIC}\('%%timeit.*\n(?P<body>(?:# .*\n)+)")


class Line(NamedTuple):
    start: int  # in the module's text
    code: str
    prompt: str  # what would start a new statement's line here


class Embedded:
    """Lines that run together in one namespace, which starts as a copy of their module's."""

    def __init__(self, lines: list[Line], outputs: Sequence[Line] = (), unread: Sequence[Line] = ()) -> None:
        self.lines = lines
        self.outputs = outputs  # what a doctest expects
        self.unread = unread  # examples that do not parse as they are written, such as some with escapes
        self.code = "".join(f"{line.code}\n" for line in lines)
        self._starts = list(accumulate((len(line.code) + 1 for line in lines[:-1]), initial=0))

    def line_at(self, offset: int) -> Line:
        return self.lines[bisect_right(self._starts, offset) - 1]

    def host_offset(self, offset: int) -> int:
        """Where an offset in `code` is in the module's text."""
        number = bisect_right(self._starts, offset) - 1
        return self.lines[number].start + offset - self._starts[number]


def embedded_code(text: str, is_notebook: bool) -> Iterator[Embedded]:
    found = [*(_doctests(text) if ">>>" in text else ()), *(_timed(text) if is_notebook else ())]
    for examples, outputs in found:
        bad = []
        if not _parses([line for example in examples for line in example]):
            bad = [example for example in examples if not _parses([Line(0, "pass", ""), *example])]
        lines = [
            line for example in examples for line in ([example[0]._replace(code="pass")] if example in bad else example)
        ]
        yield Embedded(lines, outputs, [line for example in bad for line in example])


def _doctests(text: str) -> Iterator[tuple[list[list[Line]], list[Line]]]:
    examples: list[list[Line]] = []
    outputs: list[Line] = []
    start, state = 0, "prose"
    for line in text.split("\n"):
        prompt = _PROMPT.match(line)
        at = prompt.end() if prompt else 0
        closing = _QUOTES.search(line, at)
        if prompt and closing and line.count(closing[0], at) % 2 == 0:
            closing = None  # a string in the example
        code = line[at : closing.start() if closing else None]
        if prompt and (prompt[1] == ">>>" or state == "code"):
            if prompt[1] == ">>>":
                examples.append([])
            indent = line[: len(line) - len(line.lstrip())]
            examples[-1].append(Line(start + at, code, f"{indent}{'...' if code[:1].isspace() else '>>>'} "))
            state = "code"
        elif state == "code" and examples[-1][-1].code.endswith("\\"):  # the string joins this line to the last
            examples[-1].append(Line(start + at, code, examples[-1][-1].prompt))
        elif state != "prose" and code.strip():
            outputs.append(Line(start + at, code, ""))
            state = "output"
        else:
            state = "prose"
        if closing and examples:
            yield examples, outputs
            examples, outputs, state = [], [], "prose"
        start += len(line) + 1
    if examples:
        yield examples, outputs


def _timed(text: str) -> Iterator[tuple[list[list[Line]], list[Line]]]:
    for found in _TIMED.finditer(text):
        yield [[Line(found.start("code"), found["code"], "")]], []
    for found in _TIMED_CELL.finditer(text):
        lines = re.compile(r"# (.*)\n").finditer(text, *found.span("body"))
        yield [[Line(line.start(1), line[1], "# ") for line in lines]], []


def _parses(lines: list[Line]) -> bool:
    try:
        parse(Embedded(lines).code, "")
    except BadSource:
        return False
    return True
