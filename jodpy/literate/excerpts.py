"""Cuts pieces to the size in which they read best: long classes into methods, notebooks at their prose."""

import ast
import re
import warnings
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby

from jodpy.literate.pieces import Piece, Span, Subject
from jodpy.literate.prose import MAX_PARAGRAPH
from jodpy.program.graph import Statement
from jodpy.program.methods import methods_of
from jodpy.source.notebook import cell_place, markdown
from jodpy.source.secrets import find_secrets
from jodpy.source.text import line_end, line_start
from jodpy.store.entries import Document
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

LONG_CLASS = 40  # lines

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def cut(subject: Subject) -> None:
    """Replaces the subject's pieces by their excerpts."""
    notebooks = {piece.module for piece in subject.pieces.values() if piece.module and piece.module.source.is_notebook}
    for notebook in sorted(notebooks, key=lambda module: module.name):
        _cut_notebook(subject, notebook)
    for piece in list(subject.pieces.values()):
        subject.pieces[piece.key], *methods = _with_prose(subject.path, piece)
        subject.add(methods)


def spans_of(piece: Piece) -> Sequence[Span]:
    """The whole lines that a piece shows. Those with only blank lines between them are one span."""
    assert piece.module
    text = piece.module.text
    parts = sorted((statement.part for statement in piece.statements), key=lambda part: part.start)
    starts = [line_start(text, part.code - len(text[part.start : part.code].lstrip())) for part in parts]
    ends = [line_end(text, max(part.end - 1, part.code)) for part in parts]
    return _joined(text, piece.spans or zip(starts, ends, strict=True))


def _joined(text: str, spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


class _Syntax:
    """A statement's tree, with its lines' places in the module."""

    def __init__(self, statement: Statement) -> None:
        self.text = statement.unit.text
        with warnings.catch_warnings(action="ignore"):
            self.node = ast.parse(statement.code).body[0]
        lengths = (len(line) + 1 for line in statement.code.split("\n"))
        self._starts = list(accumulate(lengths, initial=statement.part.code))

    def lines(self, first: int, last: int | None) -> Span:
        """Lines of the statement, without the blank ones that they start with."""
        start, end = self._starts[first - 1], line_end(self.text, self._starts[(last or first) - 1])
        return line_start(self.text, end - len(self.text[start:end].lstrip())), end

    def with_docstring(self, piece: Piece, node: ast.stmt) -> Piece:
        """The piece, with the docstring that `node` is as its prose, if prose would hide nothing."""
        if not (isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)):
            return piece
        start, end = self.lines(node.lineno, node.end_lineno)
        written, docstring = self.text[start:end], ast.get_docstring(ast.Module([node], [])) or ""
        is_alone = re.fullmatch(r"\s*[rRuU]?(\"\"\"|'''|\"|')(?:(?!\1).)*\1\s*", written, re.DOTALL)
        if is_alone and is_prose(docstring) and not find_secrets(written, python=True):
            return piece._replace(docstring=docstring, docstring_span=(start, end))
        return piece


def is_prose(docstring: str) -> bool:
    is_short = all(len(paragraph) < MAX_PARAGRAPH // 2 for paragraph in re.split(r"\n\s*\n", docstring))
    return is_short and len(docstring) < 10 * MAX_PARAGRAPH and docstring.replace("\n", "").isprintable()


def _with_prose(path: DictionaryPath, piece: Piece) -> Iterator[Piece]:
    """The piece with its docstring as prose, and then the methods that have sections of their own."""
    kinds = ("docstring",) if piece.kind == "module" else ("function", "class")
    statement = next((found for found in reversed(piece.statements) if found.part.kind in kinds), None)
    if statement is None or (statement.part.kind == "function" and not re.search("[\"']", statement.code)):
        yield piece
        return
    syntax = _Syntax(statement)
    node = syntax.node
    piece = syntax.with_docstring(piece, node.body[0] if isinstance(node, _Function | ast.ClassDef) else node)
    is_long = isinstance(node, ast.ClassDef) and statement.code.count("\n") >= LONG_CLASS and piece.kind == "class"
    methods = list(_methods(path, piece, statement, syntax)) if is_long else []
    taken = sorted(span for method in methods for span in method.spans)
    yield piece._replace(spans=list(_without(syntax.text, spans_of(piece), taken))) if methods else piece
    yield from methods


def _methods(path: DictionaryPath, owner: Piece, statement: Statement, syntax: _Syntax) -> Iterator[Piece]:
    assert owner.word
    assert isinstance(syntax.node, ast.ClassDef)
    nodes = [node for node in syntax.node.body if isinstance(node, _Function)]
    for stored in methods_of(owner.word):
        definitions = [node for node in nodes if stored.method.name == f"{owner.word.name}.{node.name}"]
        if definitions and stored.method.part == statement.number:
            about, spans = path.document(stored.found), [(start, end) for start, end in stored.method.spans]
            about = about._replace(summary=about.summary or stored.method.summary)
            key = (*owner.key[:2], stored.full_name)
            method = Piece(key, "method", about, [statement], references=owner.references, owner=owner.key)
            documented = next((node for node in definitions if ast.get_docstring(node)), definitions[0])
            yield syntax.with_docstring(method._replace(spans=spans), documented.body[0])


def _without(text: str, spans: Sequence[Span], taken: Sequence[Span]) -> Iterator[Span]:
    for start, end in spans:
        inside = [edge for span in taken if start <= span[0] <= end for edge in span]
        edges = [start, *inside, end]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            if left := text[first:last].strip():
                begin = text.index(left, first)
                yield line_start(text, begin), begin + len(left)


def _cut_notebook(subject: Subject, notebook: Module) -> None:
    """Gives each run of a piece's statements a section, so that the code stays in the notebook's order."""
    pieces = [piece for piece in subject.pieces.values() if piece.module is notebook]
    holders = {statement.number: (piece, statement) for piece in reversed(pieces) for statement in piece.statements}
    prose = markdown(notebook.source.data)
    starts, is_whole = sorted(prose), notebook.name in subject.modules
    runs = groupby(
        (holders[number] for number in sorted(holders)),
        lambda held: (held[0].key, bisect(starts, held[1].part.code)),
    )
    seen, told, key = set(), 0, pieces[0].key
    for (key, passage), run in runs:
        piece, statements = subject.pieces[key], [statement for _, statement in run]
        if key in seen:
            place = cell_place(notebook.text, statements[0].part.line).removeprefix("code ").removesuffix(", line 1")
            key = (key[0], "module", f"{notebook.name}, {place}")
            subject.add([Piece(key, "module", Document(), references=piece.references)])
        seen.add(key)
        # Prose about code that the document leaves out goes with that code, except for the opening.
        wanted = [number for number in range(told, passage) if is_whole or number in (0, passage - 1)]
        before, told = "\n\n".join(prose[starts[number]] for number in wanted), passage
        subject.pieces[key] = subject.pieces[key]._replace(statements=statements, before=before)
    if is_whole or len(notebook.outline.parts) - 1 in holders:
        subject.pieces[key] = subject.pieces[key]._replace(after="\n\n".join(prose[start] for start in starts[told:]))
