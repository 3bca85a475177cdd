"""Finds the strings in stored code that mention a name."""

from collections.abc import Iterator

from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Statement, Unit

Span = tuple[int, int]


def readable_text(code: Codebase, unit: Unit, name: str) -> Iterator[Span]:
    """The strings that code can read, and the lines that doctests expect, which mention `name`."""
    for statement in code.mentioning(unit, name):
        yield from (span for span, _ in strings_naming(statement, name))
    for doctest in code.embedded(unit):
        lines = (line for line in code.snippets[doctest].embedded.outputs if whole_words(name).search(line.code))
        yield from ((line.start, line.start + len(line.code)) for line in lines)


def strings_naming(statement: Statement, name: str) -> Iterator[tuple[Span, str]]:
    """The strings in a statement that have `name` as a whole word, less those that the index reads as code."""
    pattern, refs = whole_words(name), statement.detail.refs
    as_code = sum(ref.chain.count(name) for ref in refs)
    if statement.part.kind == "import" or len(pattern.findall(statement.code)) <= as_code:
        return  # which saves parsing it
    syntax, ends = statement.syntax, [ref.spans[-1] for ref in refs if name in ref.chain]
    for node, text in syntax.strings():
        if pattern.search(text):
            start, end = syntax.span(node)
            if syntax.in_fstring(node) or not any(start < offset < end for offset in ends):
                yield (start, end), text
