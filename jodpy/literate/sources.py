"""The code of each section, with a link wherever the linker's resolver says that a name stands for a word."""

import hashlib
from itertools import dropwhile

from jodpy.analyze.methods import MethodCalls
from jodpy.literate.book import SourceFile
from jodpy.literate.excerpts import spans_of
from jodpy.literate.listing import Line, Mark, Style, lexer_for, lines_of
from jodpy.literate.pieces import Key, Piece, Subject, key_of
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Outside, Statement, Symbol, Use
from jodpy.source.comments import CELL_MARK
from jodpy.source.model import READ
from jodpy.source.secrets import find_secrets, masked
from jodpy.source.text import line_of

MAX_TEXT_BYTES = 1_000_000


class Sources:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._methods = MethodCalls(subject.references)
        self._has_methods = any(piece.owner for piece in subject.pieces.values())
        carried = subject.script.carried if subject.script else ()
        self._carried = {module for package in carried for module in package.modules}
        modules = (piece for piece in subject.pieces.values() if piece.kind == "module")
        self._outside_words = {statement: piece.key for piece in modules for statement in piece.statements}

    def uses(self, piece: Piece) -> list[Key]:
        """The other sections that a piece names, in the order of its text."""
        named = (key for use, key in self._references(piece) if key != piece.key and not self._defines(use, key))
        called = (key for _, key in self._calls(piece) if key != piece.key)
        return list(dict.fromkeys([*named, *called]))

    def imports(self, piece: Piece) -> list[str]:
        """The dotted names from outside libraries that a piece uses."""
        resolver = (piece.references or self.subject.references).resolver
        origins = ((resolver.origin(use.symbol), use) for use in self._names(piece))
        outside = [(origin, use) for origin, use in origins if isinstance(origin, Outside)]
        return sorted({".".join([origin.dotted, *use.rest[: not origin.name]]) for origin, use in outside})

    def lines(self, piece: Piece) -> list[Line]:
        if piece.lines is not None:
            return list(piece.lines)
        if piece.module is None:
            return self._text_lines(piece)
        # Where a name may stand for several words, the last mark wins, which is then the nearest word's.
        marks = [
            Mark(end - len(key[2].rpartition(".")[2]), end, Style("use", self.subject.pieces[key].anchor))
            for end, key in self._calls(piece)
        ]
        for use, key in reversed(self._references(piece)):
            if self._defines(use, key):
                marks += [Mark(*_last_name(use), Style("defined"))] if key == piece.key else []
            elif key != piece.key or piece.kind != "module":
                marks.append(Mark(*_last_name(use), Style("use", self.subject.pieces[key].anchor)))
        text, lines = piece.module.text, list[Line]()
        for start, end in spans_of(piece):
            lines += [Line(0, ())] if lines else []
            lines += lines_of(text, start, end, lexer_for("python"), piece.module.secrets, marks)
        first, last = (line_of(text, offset) for offset in piece.docstring_span)
        lines = [line for line in lines if not (piece.docstring and first <= line.number <= last)]
        if piece.module.source.is_notebook:
            lines = [line for line in lines if not (line.runs and line.runs[0].text.startswith(CELL_MARK))]
        return list(dropwhile(lambda line: not line.runs, lines))

    def _names(self, piece: Piece) -> list[Use]:
        """The uses of global names in the lines that a piece shows."""
        resolver = (piece.references or self.subject.references).resolver
        uses = sorted(
            (use for statement in piece.statements for use in resolver.uses(statement)), key=lambda use: use.span
        )
        return [use for use in uses if _is_shown(piece, use.span[0])]

    def _calls(self, piece: Piece) -> list[tuple[int, Key]]:
        """Where a piece surely names a method that has a section: the end of that name, and the section."""
        if not (self._has_methods and piece.module and piece.key[0]):
            return []
        unit = self.subject.references.unit(piece.module)
        statements = filter(None, (unit.by_number.get(statement.number) for statement in piece.statements))
        calls = (call for statement in statements for call in self._methods.sure_calls(statement))
        found = [(end, (method.module.dictionary, "word", method.full_name)) for end, method in calls]
        return [(end, key) for end, key in found if key in self.subject.pieces and _is_shown(piece, end - 1)]

    def _references(self, piece: Piece) -> list[tuple[Use, Key]]:
        references = piece.references or self.subject.references
        found = [(use, key) for use in self._names(piece) for key in self._targets(use, references)]
        return sorted([*found, *self._carried_references(piece)], key=lambda pair: pair[0].span)

    def _carried_references(self, piece: Piece) -> list[tuple[Use, Key]]:
        """To linked code a carried package is a library, so only the dictionary knows which words it names there."""
        if not (self._carried and piece.references and piece.module and piece.key[0]):
            return []
        stored = self.subject.references
        statements = (stored.unit(piece.module).by_number.get(statement.number) for statement in piece.statements)
        uses = self._names(piece._replace(references=None, statements=list(filter(None, statements))))
        found = ((use, key) for use in uses for key in self._targets(use, stored))
        return [(use, key) for use, key in found if self.subject.pieces[key].module in self._carried]

    def _targets(self, use: Use, references: Codebase) -> list[Key]:
        """The words behind a name. What a group's header binds is no word, so it leads to the header."""
        words = [key for key in map(key_of, references.words_behind(use.symbol)) if key in self.subject.pieces]
        origin = references.resolver.origin(use.symbol)
        binders = (
            [binder for binder in origin.binders if isinstance(binder, Statement)] if isinstance(origin, Symbol) else []
        )
        return words or [self._outside_words[binder] for binder in binders if binder in self._outside_words][:1]

    def _defines(self, use: Use, key: Key) -> bool:
        is_plain_store = not (use.ref.flags & READ or use.rest or use.ref.scope)
        return is_plain_store and use.statement in self.subject.pieces[key].statements

    def _text_lines(self, piece: Piece) -> list[Line]:
        if (text := decoded(piece.data)) is None:
            limit = f"{MAX_TEXT_BYTES:,} bytes"
            self.subject.notes.append(f"{piece.full_name} is not listed: only UTF-8 text of up to {limit} is")
            return []
        return lines_of(text, 0, len(text.rstrip(" \t\n")), lexer_for(file=piece.full_name), find_secrets(text))


def source_files(subject: Subject) -> list[SourceFile]:
    one_per_file = {piece.module or key: piece for key, piece in subject.pieces.items()}
    return sorted(filter(None, (_file(subject, piece) for piece in one_per_file.values())))


def _file(subject: Subject, piece: Piece) -> SourceFile | None:
    """The stored file that a piece is from; None for code that the linker adds."""
    dictionary, module = piece.key[0], piece.module
    if dictionary is None:
        return None
    name, data = (module.source.file, module.source.data) if module else (piece.full_name, piece.data)
    text = module.text if module else decoded(data) or ""
    if text and subject.path.project:  # git may check the same file out with either line ending
        data = data.replace(b"\r\n", b"\n")
    if secrets := module.secrets if module else find_secrets(text):
        data = masked(text, module is not None).encode(errors="replace")
        subject.notes.append(f"{name}:{secrets[0].line} holds {secrets[0].label}; credentials are masked")
    return SourceFile(name, dictionary.name, hashlib.sha256(data).hexdigest(), bool(secrets))


def _is_shown(piece: Piece, offset: int) -> bool:
    return not piece.spans or any(start <= offset < end for start, end in piece.spans)


def decoded(data: bytes) -> str | None:
    if len(data) > MAX_TEXT_BYTES or b"\0" in data:
        return None
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        return None


def _last_name(use: Use) -> tuple[int, int]:
    """Where `clean` stands in `pkg.io.clean`, which may be spread over lines."""
    start, end = use.span
    name = use.ref.chain[use.links - 1]
    return (end - len(name), end) if use.statement.unit.text.endswith(name, start, end) else (start, end)
