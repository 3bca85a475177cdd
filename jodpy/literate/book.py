"""What templates are given. It is plain data: by now the dictionaries are closed."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from jodpy.analyze.statistics import Statistics
from jodpy.literate.diagram import Diagram
from jodpy.literate.listing import Line

MAX_DATA_BYTES = 20_000  # of a data file that is listed


@dataclass(eq=False, slots=True)
class Section:
    """One word, method or text, or statements of a module that belong to no word."""

    number: int
    anchor: str
    kind: str  # function, class, method, noun, test, text or module; `library` if its code is omitted
    name: str
    full_name: str
    label: str  # the shortest ending of its full name that no other section has
    file: str
    spelling: str  # its name in the script, where the linker had to rename it
    summary: Markup = field(default_factory=Markup)
    document: Markup = field(default_factory=Markup)
    before: Markup = field(default_factory=Markup)  # its module's docstring, or a notebook's Markdown
    after: Markup = field(default_factory=Markup)
    methods: list["Section"] = field(default_factory=list, repr=False)
    lines: list[Line] = field(default_factory=list)
    uses: list["Section"] = field(default_factory=list, repr=False)
    used_by: list["Section"] = field(default_factory=list, repr=False)
    tested_by: list["Section"] = field(default_factory=list, repr=False)
    imports: Sequence[str] = ()  # what it uses of outside libraries
    has_examples: bool = False
    repeats_summary: bool = False  # its summary starts its document, or is a comment in its listing
    is_pruned: bool = False  # `--define` leaves some entries of this dict out of the script


class Chapter(NamedTuple):
    anchor: str
    title: str
    is_module: bool
    sections: list[Section]


class Heading(NamedTuple):
    anchor: str
    text: str


class SourceFile(NamedTuple):
    file: str
    dictionary: str
    sha256: str
    is_masked: bool  # then the digest is of the masked text, since the true one would let a reader test guesses


class Requirements(NamedTuple):
    python: str  # a range of versions; known only for a script
    distributions: Sequence[str]
    undeclared: Sequence[str]  # imports whose distribution is not known
    standard: Sequence[str]


class Held(NamedTuple):
    """Something besides linked words that a built file holds or names."""

    kind: str  # package, data, distribution or requirement
    name: str
    version: str
    sha256: str  # none for a requirement, which is only named


class Comparison(NamedTuple):
    """How the script differs from that of an earlier revision, apart from its sections."""

    revision: str
    sha256: str  # none if one digest is of a script and the other is not, or if a file is `uncompared`
    command: str  # the earlier one, if it differs
    is_reordered: bool
    added: Sequence[Held]
    removed: Sequence[Held]
    changed: Sequence[Held]  # as they are now
    uncompared: Sequence[str]  # the files that have no history


class Book(NamedTuple):
    title: str
    subtitle: Markup
    author: str
    command: str  # builds the script; empty if there is none
    sha256: str
    digests_script: bool  # otherwise that digest is of the list of sources, as `sha256sum` prints it
    overview: Markup
    headings: Sequence[Heading]  # the overview's own parts
    interface: Sequence[Section]
    requirements: Requirements
    statistics: Statistics | None
    sources: Sequence[SourceFile]
    diagrams: Sequence[Diagram]
    chapters: Sequence[Chapter]
    held: Sequence[Held] = ()
    since: Comparison | None = None
    archive_bytes: int = 0  # the size of a `.pyz` or `.zip`
    max_data_bytes: int = MAX_DATA_BYTES

    @property
    def sections(self) -> list[Section]:
        return [section for chapter in self.chapters for section in chapter.sections]

    @property
    def kinds(self) -> Counter[str]:
        return Counter(section.kind for section in self.sections)

    @property
    def alphabetical(self) -> list[Section]:
        return sorted(self.sections, key=lambda section: (_sort_key(section.name), section.full_name))

    @property
    def by_letter(self) -> dict[str, list[Section]]:
        letters = groupby(self.alphabetical, lambda section: _sort_key(section.name)[:1].upper() or "_")
        return {letter: list(sections) for letter, sections in letters}


def _sort_key(name: str) -> str:
    """`_Écart` stands among the Es."""
    letters = unicodedata.normalize("NFKD", name.casefold().lstrip("_-."))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
