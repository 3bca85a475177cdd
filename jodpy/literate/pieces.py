"""What a document is made from, before it is ordered and set."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jodpy.errors import Refusal
from jodpy.link.carry.model import DATA_FOLDER
from jodpy.link.forms.output import Output
from jodpy.link.script import Script
from jodpy.literate.listing import Line
from jodpy.literate.prose import anchor_text
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Statement
from jodpy.source.secrets import masked
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Document
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

Key = tuple[Dictionary | None, str, str]
Span = tuple[int, int]


class Piece(NamedTuple):
    """What one section is made from."""

    key: Key  # its dictionary; `word`, `module` or `text`; and its full name
    kind: str
    about: Document
    statements: Sequence[Statement] = ()
    word: StoredWord | None = None
    data: bytes = b""  # of a text
    spelling: str = ""
    references: Codebase | None = None  # if its names are not resolved by the subject's own
    anchor: str = ""
    spans: Sequence[Span] = ()  # the lines of its module that it shows, if not all those of its statements
    owner: Key | None = None  # of a method: its class
    docstring: str = ""  # is set as prose, so the lines of `docstring_span` are not listed
    docstring_span: Span = (0, 0)
    before: str = ""  # a notebook's Markdown
    after: str = ""
    lines: Sequence[Line] | None = None  # a listing that is ready made

    @property
    def full_name(self) -> str:
        return self.key[2]

    @property
    def module(self) -> Module | None:
        return self.statements[0].unit.module if self.statements else None

    @property
    def is_data_file(self) -> bool:
        """Whether it is a text that is here because the script holds it."""
        return self.kind == "text" and self.key[0] is None

    @property
    def is_of_tests(self) -> bool:
        return self.kind == "test" or (self.module is not None and holds_tests(self.module))


class Introduction(NamedTuple):
    """The document of a group, module or dictionary."""

    name: str
    about: Document
    dictionary: Dictionary


@dataclass
class Subject:
    references: Codebase
    title: str
    home: Dictionary
    introductions: list[Introduction] = field(default_factory=list)
    pieces: dict[Key, Piece] = field(default_factory=dict)  # in the author's order
    interface: list[Key] = field(default_factory=list)
    output: Output | None = None  # its script, as it is built
    refusal: Refusal | None = None  # why it has none
    modules: set[str] = field(default_factory=set)  # those that it covers whole; each is then a chapter
    notes: list[str] = field(default_factory=list)
    _anchors: set[str] = field(default_factory=set)

    @property
    def path(self) -> DictionaryPath:
        return self.references.path

    @property
    def script(self) -> Script | None:
        return self.output.script if self.output else None

    @property
    def command(self) -> str:
        """The one that builds its script."""
        if not self.output:
            return ""
        out = "" if self.output.form == ".py" else f" -o {shlex.quote(self.output.out.name)}"
        return masked(self.output.header.recipe.command() + out)

    def data_name(self, place: str) -> str:
        """A travelling file's name, without the folder that the linker puts above it if it is outside a package."""
        name, carried = place.removeprefix(f"{DATA_FOLDER}/"), self.script.carried if self.script else ()
        return place if any(name in package.files for package in carried) else name

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            if piece.key not in self.pieces:
                anchor = f"{piece.key[1]}-{anchor_text(piece.full_name)}"
                while anchor in self._anchors:  # a user's module may have the name of a shipped one
                    anchor += "-"
                self._anchors.add(anchor)
                self.pieces[piece.key] = piece._replace(anchor=anchor)


def key_of(word: StoredWord) -> Key:
    return word.dictionary, "word", word.full_name


def holds_tests(module: Module) -> bool:
    return module.source.is_test_file or module.name.rpartition(".")[2] == "conftest"
