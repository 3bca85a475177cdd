"""Makes a book of a subject: orders and numbers the sections, and ties them together."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from markupsafe import Markup

from jodpy.analyze.statistics import statistics
from jodpy.literate import diagram
from jodpy.literate.book import Book, Chapter, Heading, Requirements, Section
from jodpy.literate.changes import Version, narrow, version_of
from jodpy.literate.digests import digests_of
from jodpy.literate.excerpts import cut, is_prose
from jodpy.literate.listing import Line
from jodpy.literate.order import Part, arrange, default_order
from jodpy.literate.pictures import is_image
from jodpy.literate.pieces import Key, Piece, Subject
from jodpy.literate.prose import Context, Prose
from jodpy.literate.sources import Sources, source_files
from jodpy.literate.trimming import omit_command_line, omit_imports, omit_packages
from jodpy.program.graph import COMMAND_LINE
from jodpy.program.stdlib import is_standard
from jodpy.source.secrets import masked
from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module

_EXAMPLE = re.compile(r"^\s*>>> ", re.MULTILINE)
_ONLY_TYPES = ("typing.", "collections.abc.")
_GENERATED = {
    "header": "The group's header, which starts the script.",
    "post-processor": "The group's post-processor, which ends the script.",
    COMMAND_LINE: "The command line that jodpy writes. The script has the entry point in place of `_entry_point`.",
    "support": "Helpers that jodpy adds to the script.",
}


def compose(
    subject: Subject, *, order: str, omit: Sequence[str], wrap: bool, title: str, author: str, since: Version | None
) -> Book:
    """Reads the dictionaries, so call it while they are open. What cannot be shown is added to the subject's notes."""
    digests, requirements = digests_of(subject), _requirements(subject)
    if since:
        parts, comparison = narrow(subject, since, version_of(subject, digests))
        composer = _Composer(subject, wrap)
    else:
        if omit:
            omit_packages(subject, omit)
        if not subject.modules:
            omit_imports(subject)
        cut(subject)
        omit_command_line(subject)
        composer = _Composer(subject, wrap)
        parts, comparison = arrange(subject, composer.word_uses(), order or default_order(subject)), None
    chapters = composer.chapters(parts, tell_modules=not since)
    overview, headings = (Markup(), []) if since else composer.overview()
    return Book(
        title=masked(title or subject.title),
        subtitle=Markup("Changes since revision {}").format(since.revision) if since else composer.subtitle(),
        author=masked(author or str(subject.home.about().get("author", ""))),
        command=subject.command,
        sha256=digests.sha256,
        digests_script=digests.of_script,
        overview=overview,
        headings=headings,
        interface=[] if since else composer.interface,
        requirements=requirements,
        statistics=statistics(subject.script) if subject.script and not since else None,
        sources=(source_files(subject) if since and digests.of_script else ()) or digests.files,
        diagrams=list(filter(None, [composer.module_diagram(chapters), composer.word_diagram()])),
        chapters=chapters,
        held=digests.shown(digests.held),
        since=comparison,
        archive_bytes=len(subject.output.data) if subject.output and subject.output.form != ".py" else 0,
    )


def _requirements(subject: Subject) -> Requirements:
    sources, words = Sources(subject), [piece for piece in subject.pieces.values() if piece.kind != "test"]
    imports = {(piece.key[0], name.partition(".")[0]) for piece in words for name in sources.imports(piece)}
    standard = sorted({name for _, name in imports if is_standard(name)})
    if subject.output:
        header = subject.output.header
        return Requirements(header.python, [*map(masked, header.requirements)], header.undeclared, standard)
    declared = {
        name: home.about().get("requires", {}).get(name) for home, name in imports if home and name not in standard
    }
    undeclared = sorted(name for name in declared if not declared[name])
    return Requirements("", sorted(set(filter(None, declared.values()))), undeclared, standard)


class _Composer:
    def __init__(self, subject: Subject, wrap: bool) -> None:
        self.subject, self.pieces = subject, subject.pieces
        self.sources, self.prose = Sources(subject), Prose(subject.notes, wrap)
        self.uses = {key: self.sources.uses(piece) for key, piece in self.pieces.items()}
        self.endings: dict[str, list[Key]] = {}
        for piece in self.pieces.values():
            for ending in _endings(piece):
                self.endings.setdefault(ending, []).append(piece.key)
        self.sections: dict[Key, Section] = {}

    @property
    def interface(self) -> list[Section]:
        return [self.sections[key] for key in dict.fromkeys(self.subject.interface) if key in self.sections]

    def word_uses(self) -> dict[Key, list[Key]]:
        """Who uses whom, with each class standing for its methods."""
        uses: dict[Key, list[Key]] = {}
        for key, piece in self.pieces.items():
            uses.setdefault(piece.owner or key, []).extend(self.pieces[used].owner or used for used in self.uses[key])
        return {key: [used for used in dict.fromkeys(named) if used != key] for key, named in uses.items()}

    # ---- sections ----

    def chapters(self, parts: Sequence[Part], tell_modules: bool) -> list[Chapter]:
        keys = [key for part in parts for key in part.keys]
        self.sections = {key: self._section(self.pieces[key], number) for number, key in enumerate(keys, 1)}
        told = {piece.module for piece in self.pieces.values() if _has_module_docstring(piece)}
        for key, section in self.sections.items():
            piece = self.pieces[key]
            self._fill(section, piece)
            if tell_modules and piece.module and piece.module not in told:
                told.add(piece.module)
                section.before = self._module_docstring(piece.module, piece.anchor) + section.before
        return [
            Chapter(f"chapter-{number}", part.title, part.is_module, [self.sections[key] for key in part.keys])
            for number, part in enumerate(parts, 1)
        ]

    def _section(self, piece: Piece, number: int) -> Section:
        kinds = ((name, [key[1] for key in self.endings[name]]) for name in _endings(piece))
        return Section(
            number=number,
            anchor=piece.anchor,
            kind=piece.kind,
            name=next(_endings(piece)),
            full_name=piece.full_name,
            label=next((name for name, named in kinds if named.count(piece.key[1]) == 1), piece.full_name),
            file=piece.module.source.file if piece.module and piece.module.dictionary else "",
            spelling=piece.spelling,
        )

    def _fill(self, section: Section, piece: Piece) -> None:
        self._fill_prose(section, piece)
        if piece.kind == "text" and is_image(piece.full_name) and piece.data and piece.key[0]:
            context = self._context(piece.full_name, piece.anchor, piece.key[0])
            section.document += Markup("<p>{}</p>").format(self.prose.image(piece.full_name, piece.full_name, context))
        else:
            section.lines = self.sources.lines(piece)
        section.imports = [name for name in self.sources.imports(piece) if not name.startswith(_ONLY_TYPES)]
        code = (
            [statement.code for statement in piece.statements] if piece.word else [piece.docstring * bool(piece.owner)]
        )
        section.has_examples = any(map(_EXAMPLE.search, code))
        section.is_pruned = any(statement.omitted for statement in piece.statements)
        section.repeats_summary |= piece.kind == "noun" and _is_comment_in(section.lines, piece.about.summary)
        section.uses = [self.sections[key] for key in self.uses[piece.key]]
        for used in section.uses:
            (used.tested_by if section.kind == "test" else used.used_by).append(section)
        if piece.owner:
            self.sections[piece.owner].methods.append(section)

    # ---- prose ----

    def _fill_prose(self, section: Section, piece: Piece) -> None:
        context = self._context(section.full_name, section.anchor, piece.key[0], piece)
        summary = piece.about.summary or ("" if piece.key[0] or piece.data else _GENERATED.get(piece.full_name, ""))
        section.summary = self.prose.summary(summary, context)
        in_overview = piece.kind == "module" and any(told.about == piece.about for told in self.subject.introductions)
        rest = _after_summary(piece.docstring, summary)
        # A docstring that goes on in its summary's line is one paragraph.
        section.repeats_summary = rest != piece.docstring and bool(rest.partition("\n")[0])
        section.document = self.prose.docstring(piece.docstring if section.repeats_summary else rest, context)
        section.document += self.prose.document("" if in_overview else piece.about.text, context, 4)[0]
        for place, markdown in (("before", piece.before), ("after", piece.after)):
            cells = self._context(section.full_name, f"{section.anchor}--{place}", piece.key[0])
            setattr(section, place, self.prose.document(markdown, cells, 2, renumber=False)[0])

    def _module_docstring(self, module: Module, anchor: str) -> Markup:
        """It opens the module's words where the module is not listed whole."""
        docstring = module.outline.docstring or ""
        if not is_prose(docstring) or module.dictionary is None:
            return Markup()
        return self.prose.docstring(docstring, self._context(module.name, f"{anchor}--module", module.dictionary))

    def _context(self, name: str, anchor: str, home: Dictionary | None, piece: Piece | None = None) -> Context:
        def read(text: str) -> bytes | None:
            entries = (
                dictionary.entry("text", text) for dictionary in (home, *self.subject.path.dictionaries) if dictionary
            )
            return next((entry.data for entry in entries if entry), None)

        return Context(name, anchor, partial(self._find, piece), read)

    def _find(self, near: Piece | None, name: str) -> str:
        """The section that a name in prose stands for. A guess is worse than no link."""
        kind, _, name = name.rpartition(":")
        keys = [key for key in self.endings.get(name, ()) if kind in ("", key[1])]
        keys = keys or self.endings.get(f"{(near.owner or near.key)[2]}.{name}" if near else "", [])  # a method
        if keys and near and not kind:
            scopes = (scope for statement in near.statements for scope in statement.detail.scopes[1:])
            if any(name in scope.names for scope in scopes):
                return ""  # a parameter or a local
        neighbours = [key for key in keys if near and near.module and self.pieces[key].module is near.module]
        for choice in (neighbours, [key for key in keys if key[2] == name], keys):
            if len(choice) == 1:
                return self.sections[choice[0]].anchor
        return ""

    def subtitle(self) -> Markup:
        introductions = self.subject.introductions[:1]
        summaries = [told.about.summary for told in introductions if told.name == self.subject.title]
        if not introductions and len(self.interface) == 1:
            return self.interface[0].summary
        return self.prose.summary("".join(summaries), self._context(self.subject.title, "overview", None))

    def overview(self) -> tuple[Markup, list[Heading]]:
        html, headings = Markup(), list[Heading]()
        modules = {piece.module.name for piece in self.pieces.values() if piece.module}  # their docstrings come later
        for number, told in enumerate(self.subject.introductions):
            context = self._context(told.name, f"overview-{number}", told.dictionary)
            if told.name == self.subject.title and not number:
                html, headings = self.prose.document(told.about.text, context, 2)
            elif told.about.text or (told.about.summary and told.name not in modules):
                headings.append(Heading(context.anchor, told.name))
                html += Markup('<h2 id="{}">{}</h2><p class="summary">{}</p>{}').format(
                    context.anchor,
                    told.name,
                    self.prose.summary(told.about.summary, context),
                    self.prose.document(told.about.text, context, 3)[0],
                )
        return html, headings

    # ---- the whole ----

    def word_diagram(self) -> diagram.Diagram | None:
        roots = set(self.interface) if len(self.interface) < len(self.sections) else set()
        drawn = {key: word for key, word in self.sections.items() if word.kind in ("function", "class", "noun", "text")}
        nodes = {
            word.anchor: diagram.Node(word.label, word.anchor, word.kind, word in roots) for word in drawn.values()
        }
        uses = self.word_uses()
        edges = {
            word.anchor: [drawn[used].anchor for used in uses[key] if used in drawn] for key, word in drawn.items()
        }
        return diagram.draw("words", nodes, edges)

    def module_diagram(self, chapters: Sequence[Chapter]) -> diagram.Diagram | None:
        modules = [
            chapter for chapter in chapters if chapter.is_module and all(one.kind != "test" for one in chapter.sections)
        ]
        home = {section: chapter.anchor for chapter in modules for section in chapter.sections}
        package = f"{self.subject.title}."  # it would take half of each label
        labels = {
            chapter.anchor: chapter.title.replace(package, ".", chapter.title.startswith(package))
            for chapter in modules
        }
        nodes = {anchor: diagram.Node(label, anchor, "module", False) for anchor, label in labels.items()}
        uses = {
            chapter.anchor: sorted(
                {home.get(used, chapter.anchor) for one in chapter.sections for used in one.uses} - {chapter.anchor}
            )
            for chapter in modules
        }
        return diagram.draw("modules", nodes, uses)


def _endings(piece: Piece) -> Iterator[str]:
    """The names by which a section may be called, shortest first. A method's starts with its class."""
    names = piece.full_name.split(".") if piece.key[1] == "word" else [piece.full_name]
    return (".".join(names[-count:]) for count in range(2 if piece.owner else 1, len(names) + 1))


def _is_comment_in(lines: Sequence[Line], summary: str) -> bool:
    comments = ("".join(run.text for run in line.runs).partition("#")[2] for line in lines)
    return bool(summary) and " ".join(summary.split()) in " ".join(" ".join(comments).split())


def _has_module_docstring(piece: Piece) -> bool:
    return any(statement.part.kind == "docstring" for statement in piece.statements)


def _after_summary(docstring: str, summary: str) -> str:
    """What a docstring says beyond the summary that stands above it."""
    said = re.match(r"\s*" + r"\s+".join(map(re.escape, summary.split())) + r"(?: +|$|(?=\n))", docstring)
    return docstring[said.end() :] if said and summary else docstring
