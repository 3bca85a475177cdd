"""Cuts words out of a module, and leaves every other byte as it was."""

import re
from collections.abc import Collection, Sequence

from jodpy.errors import JodError
from jodpy.source import notebook
from jodpy.source.model import Analysis, Part
from jodpy.source.module import Source, full_name
from jodpy.source.text import line_end, line_start

Span = tuple[int, int]


def without_words(source: Source, names: Collection[str], all_comments: bool = False) -> Source:
    """The module without these words. Of the comments above each, those that a blank line sets apart stay."""
    text, analysis = source.text(), source.analyse()
    numbers = sorted({number for word in analysis.words if word.name in names for number in word.parts})
    _refuse_shared(source, analysis, names, numbers)
    # From the end, and one at a time, so that earlier offsets hold and each cut sees the blank lines that are left.
    for number in reversed(numbers):
        part = analysis.outline.parts[number]
        for start, end in reversed(_spans(text, part, all_comments, source.is_notebook)):
            text = text[:start] + text[end:]
    return source.with_text(text)


def _refuse_shared(source: Source, analysis: Analysis, names: Collection[str], numbers: Sequence[int]) -> None:
    for number in numbers:
        part = analysis.outline.parts[number]
        sharing = [word.name for word in analysis.words if number in word.parts] + [
            imported.alias for imported in part.imports
        ]
        if others := [full_name(source.name, name) for name in dict.fromkeys(sharing) if name not in names]:
            raise JodError(
                f"this statement also makes {', '.join(others)}, which would be lost",
                "Delete those words too, or change the statement with `jod edit`.",
                source.place(source.text(), part.line),
            )


def _spans(text: str, part: Part, all_comments: bool, in_notebook: bool) -> list[Span]:
    before, after = text[line_start(text, part.code) : part.code], text[part.end : line_end(text, part.end)]
    if following := re.match(r"\s*;\s*(?=[^\s#])", after):  # statements that share a line
        return [(part.code, part.end + following.end())]
    if before.strip():
        return [(part.code - len(before) + len(before.rstrip("; \t")), line_end(text, part.end))]
    offset = start = part.code - len(before)
    apart, touching = list[Span](), True
    for line in reversed(text[part.start : start].split("\n")[:-1]):
        offset -= len(line) + 1
        is_comment = bool(line.strip()) and not (in_notebook and notebook.is_scaffolding(line))
        touching = touching and is_comment
        if touching:
            start = offset
        elif is_comment and all_comments:
            apart.insert(0, (offset, offset + len(line) + 1))
    return [*apart, _with_gap(text, start, min(line_end(text, part.end) + 1, len(text)))]


def _with_gap(text: str, start: int, end: int) -> Span:
    """Whole lines, with the smaller of the two gaps around them, or the only one at either end of the file."""
    above = text[:start][len(text[:start].rstrip()) :].partition("\n")[2] if text[:start].strip() else ""
    below = text[end : end + len(text[end:]) - len(text[end:].lstrip())]
    below = below[: below.rfind("\n") + 1]
    if not text[end:].strip() or (text[:start].strip() and above.count("\n") < below.count("\n")):
        return start - len(above), end
    return start, end + len(below)
