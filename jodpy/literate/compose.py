"""Makes a book of a subject: orders and numbers the sections, and ties them together."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from markupsafe import Markup

from jodpy.analyze.statistics import statistics
from jodpy.effects.libraries import is_standard
from jodpy.literate import diagram
from jodpy.literate.book import Book, Chapter, Heading, Requirements, Section
from jodpy.literate.order import arrange
from jodpy.literate.pictures import is_image
from jodpy.literate.prose import Context, Prose, anchor_text
from jodpy.literate.sources import Sources
from jodpy.literate.subject import Key, Piece, Subject
from jodpy.source.secrets import masked
from jodpy.store.dictionary import Dictionary

_EXAMPLE = re.compile(r"^\s*>>> ", re.MULTILINE)
_ONLY_TYPES = ("typing.", "collections.abc.")
_GENERATED = {
    "header": "The group's header, which starts the script.",
    "post-processor": "The group's post-processor, which ends the script.",
    "command line": "The command line that jodpy writes for the entry point.",
    "support": "Helpers that jodpy adds to the script.",
}


class Composer:
    """Reads the dictionaries, so use it while they are open. What cannot be shown is added to the subject's notes."""

    def __init__(self, subject: Subject, order: str, wrap: bool) -> None:
        self.subject, self.pieces = subject, subject.pieces
        self.sources, self.prose = Sources(subject), Prose(subject.notes, wrap)
        self.uses = {key: self.sources.uses(piece) for key, piece in self.pieces.items()}
        self.parts = arrange(subject, self.uses, order)
        self.endings: dict[str, list[Key]] = {}
        for key in self.pieces:
            for ending in _endings(key):
                self.endings.setdefault(ending, []).append(key)
        self.sections = self._sections(key for part in self.parts for key in part.keys)
        self.interface = [self.sections[key] for key in dict.fromkeys(subject.interface) if key in self.sections]

    def book(self, title: str, author: str) -> Book:
        subject, script = self.subject, self.subject.script
        for key, section in self.sections.items():
            self._fill(section, self.pieces[key])
        chapters = [
            Chapter(f"chapter-{number}", part.title, part.is_module, [self.sections[key] for key in part.keys])
            for number, part in enumerate(self.parts, 1)
        ]
        one_per_file = {piece.module or key: piece for key, piece in self.pieces.items()}
        files = sorted(filter(None, map(self.sources.file, one_per_file.values())))
        described = script.text if script else "".join(f"{each.sha256}  {each.file}\n" for each in files)
        overview, headings = self._overview()
        return Book(
            title=masked(title or subject.title),
            subtitle=self._subtitle(),
            author=masked(author or str(subject.home.about().get("author", ""))),
            command=masked(script.header.recipe.command()) if script else "",
            sha256=hashlib.sha256(described.encode()).hexdigest(),
            overview=overview,
            headings=headings,
            interface=self.interface,
            requirements=self._requirements(),
            statistics=statistics(script) if script else None,
            sources=files,
            diagrams=list(filter(None, [self._module_diagram(chapters), self._word_diagram()])),
            chapters=chapters,
        )

    # ---- sections ----

    def _sections(self, keys: Iterable[Key]) -> dict[Key, Section]:
        sections, taken = {}, Counter[str]()
        for number, key in enumerate(keys, 1):
            piece, anchor = self.pieces[key], f"{key[1]}-{anchor_text(key[2])}"
            taken[anchor] += 1  # a user's module may have the name of a shipped one
            unique = (each for each in _endings(key) if [other[1] for other in self.endings[each]].count(key[1]) == 1)
            sections[key] = Section(
                number=number,
                anchor=anchor if taken[anchor] == 1 else f"{anchor}--{number}",
                kind=piece.kind,
                name=piece.word.name if piece.word else piece.full_name,
                full_name=piece.full_name,
                label=next(unique, piece.full_name),
                file=piece.module.source.file if piece.module and piece.module.dictionary else "",
                spelling=piece.spelling,
            )
        return sections

    def _fill(self, section: Section, piece: Piece) -> None:
        context = self._context(section.full_name, section.anchor, piece.key[0], piece)
        summary = piece.about.summary or ("" if piece.key[0] else _GENERATED.get(piece.full_name, ""))
        section.summary = self.prose.summary(summary, context)
        in_overview = piece.kind == "module" and any(each.about == piece.about for each in self.subject.introductions)
        section.document = self.prose.document("" if in_overview else piece.about.text, context, 4)[0]
        if piece.kind == "text" and is_image(piece.full_name):
            section.document += Markup("<p>{}</p>").format(self.prose.image(piece.full_name, piece.full_name, context))
        else:
            section.lines = self.sources.lines(piece, lambda key: self.sections[key].anchor)
        section.imports = [name for name in self.sources.imports(piece) if not name.startswith(_ONLY_TYPES)]
        section.has_examples = piece.word is not None and any(_EXAMPLE.search(each.code) for each in piece.statements)
        section.uses = [self.sections[key] for key in self.uses[piece.key]]
        for used in section.uses:
            (used.tested_by if section.kind == "test" else used.used_by).append(section)

    # ---- prose ----

    def _context(self, name: str, anchor: str, home: Dictionary | None, piece: Piece | None = None) -> Context:
        def read(text: str) -> bytes | None:
            entries = (each.entry("text", text) for each in (home, *self.subject.path.dictionaries) if each)
            return next((entry.data for entry in entries if entry), None)

        return Context(name, anchor, partial(self._find, piece), read)

    def _find(self, near: Piece | None, name: str) -> str:
        """The section that a name in prose stands for. A guess is worse than no link."""
        kind, _, name = name.rpartition(":")
        keys = [key for key in self.endings.get(name, ()) if kind in ("", key[1])]
        if keys and near and not kind:
            scopes = (scope for each in near.statements for scope in each.detail.scopes[1:])
            if any(name in scope.names for scope in scopes):
                return ""  # a parameter or a local
        neighbours = [key for key in keys if near and near.module and self.pieces[key].module is near.module]
        for choice in (neighbours, [key for key in keys if key[2] == name], keys):
            if len(choice) == 1:
                return self.sections[choice[0]].anchor
        return ""

    def _subtitle(self) -> Markup:
        introductions = self.subject.introductions[:1]
        summaries = [each.about.summary for each in introductions if each.name == self.subject.title]
        if not introductions and len(self.interface) == 1:
            return self.interface[0].summary
        return self.prose.summary("".join(summaries), self._context(self.subject.title, "overview", None))

    def _overview(self) -> tuple[Markup, list[Heading]]:
        html, headings = Markup(), list[Heading]()
        for number, each in enumerate(self.subject.introductions):
            context = self._context(each.name, f"overview-{number}", each.dictionary)
            if each.name == self.subject.title and not number:
                html, headings = self.prose.document(each.about.text, context, 2)
            elif any(each.about):
                headings.append(Heading(context.anchor, each.name))
                html += Markup('<h2 id="{}">{}</h2><p class="summary">{}</p>{}').format(
                    context.anchor,
                    each.name,
                    self.prose.summary(each.about.summary, context),
                    self.prose.document(each.about.text, context, 3)[0],
                )
        return html, headings

    # ---- the whole ----

    def _requirements(self) -> Requirements:
        words = [piece for piece in self.pieces.values() if piece.kind != "test"]
        imports = {(piece.key[0], name.partition(".")[0]) for piece in words for name in self.sources.imports(piece)}
        standard = sorted({name for _, name in imports if is_standard(name)})
        if script := self.subject.script:
            header = script.header
            return Requirements(header.python, [*map(masked, header.requirements)], header.undeclared, standard)
        declared = {
            name: home.about().get("requires", {}).get(name) for home, name in imports if home and name not in standard
        }
        undeclared = sorted(name for name in declared if not declared[name])
        return Requirements("", sorted(set(filter(None, declared.values()))), undeclared, standard)

    def _word_diagram(self) -> diagram.Diagram | None:
        roots = set(self.interface) if len(self.interface) < len(self.sections) else set()
        drawn = [each for each in self.sections.values() if each.kind not in ("test", "module")]
        nodes = {each.anchor: diagram.Node(each.label, each.anchor, each.kind, each in roots) for each in drawn}
        uses = {each.anchor: [used.anchor for used in each.uses if used.anchor in nodes] for each in drawn}
        return diagram.draw("words", nodes, uses)

    def _module_diagram(self, chapters: Sequence[Chapter]) -> diagram.Diagram | None:
        modules = [each for each in chapters if each.is_module and all(one.kind != "test" for one in each.sections)]
        home = {section: chapter.anchor for chapter in modules for section in chapter.sections}
        package = f"{self.subject.title}."  # it would take half of each label
        labels = {each.anchor: each.title.replace(package, ".", each.title.startswith(package)) for each in modules}
        nodes = {anchor: diagram.Node(label, anchor, "module", False) for anchor, label in labels.items()}
        uses = {
            each.anchor: sorted(
                {home.get(used, each.anchor) for one in each.sections for used in one.uses} - {each.anchor}
            )
            for each in modules
        }
        return diagram.draw("modules", nodes, uses)


def _endings(key: Key) -> Iterator[str]:
    """The names by which a section may be called, shortest first."""
    pieces = key[2].split(".") if key[1] == "word" else [key[2]]
    return (".".join(pieces[-count:]) for count in range(1, len(pieces) + 1))
