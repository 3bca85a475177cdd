"""The code of each section, with a link wherever the linker's resolver says that a name stands for a word."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from jodpy.link.graph import Statement, Use
from jodpy.literate.listing import Line, Mark, Style, lexer_for, lines_of
from jodpy.literate.subject import Key, Piece, Subject, key_of
from jodpy.source.model import READ
from jodpy.source.secrets import find_secrets
from jodpy.source.text import line_end, line_start

MAX_TEXT_BYTES = 1_000_000


class Sources:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._secrets = cache(find_secrets)  # of whole modules, since a part of one may not parse

    def uses(self, piece: Piece) -> list[Key]:
        """The other sections that a piece names, in the order of its text."""
        named = (key for use, key in self._references(piece) if key != piece.key and not self._defines(use, key))
        return list(dict.fromkeys(named))

    def lines(self, piece: Piece, anchor_of: Callable[[Key], str]) -> list[Line]:
        if piece.module is None:
            return self._text_lines(piece)
        # Where a name may stand for several words, the last mark wins, which is then the nearest word's.
        marks = [
            Mark(*_last_name(use), Style("defined") if key == piece.key else Style("use", anchor_of(key)))
            for use, key in reversed(self._references(piece))
            if (key == piece.key) == self._defines(use, key)
        ]
        text, lines = piece.module.text, list[Line]()
        for start, end in _ranges(text, piece.statements):
            lines += [Line(0, ())] if lines else []
            lines += lines_of(text, start, end, lexer_for("python"), self._secrets(text), marks)
        return lines

    def _references(self, piece: Piece) -> list[tuple[Use, Key]]:
        found = (each for statement in piece.statements for each in self.subject.references.in_statement(statement))
        pairs = [(each.use, key_of(each.word)) for each in found if key_of(each.word) in self.subject.pieces]
        return sorted(pairs, key=lambda pair: pair[0].span)

    def _defines(self, use: Use, key: Key) -> bool:
        is_plain_store = not (use.ref.flags & READ or use.rest or use.ref.scope)
        return is_plain_store and use.statement in self.subject.pieces[key].statements

    def _text_lines(self, piece: Piece) -> list[Line]:
        try:
            text = piece.data.decode("utf-8-sig") if len(piece.data) <= MAX_TEXT_BYTES else None
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            limit = f"{MAX_TEXT_BYTES:,} bytes"
            self.subject.notes.append(f"{piece.full_name} is not listed: only UTF-8 text of up to {limit} is")
            return []
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
        return lines_of(text, 0, len(text), lexer_for(file=piece.full_name), find_secrets(text))


def _last_name(use: Use) -> tuple[int, int]:
    """Where `clean` stands in `pkg.io.clean`, which may be spread over lines."""
    start, end = use.span
    name = use.ref.chain[use.links - 1]
    return (end - len(name), end) if use.statement.unit.text.endswith(name, start, end) else (start, end)


def _ranges(text: str, statements: Sequence[Statement]) -> Iterator[tuple[int, int]]:
    """The whole lines that statements stand on. Those with only blank lines between them are one range."""
    start = end = -1
    for part in sorted((each.part for each in statements), key=lambda part: part.start):
        lead = text[part.start : part.code]
        first = line_start(text, part.code - len(lead.lstrip()))
        if end < 0 or text[end:first].strip():
            yield from [(start, end)] if end >= 0 else ()
            start = first
        end = max(end, line_end(text, max(part.end - 1, part.code)))
    yield start, end
