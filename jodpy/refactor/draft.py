"""The changes of one refactoring, gathered before any of them is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import JodError
from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.program.reflection import Kind, Reflection
from jodpy.program.splice import Edit
from jodpy.source.comments import CELL_MARK
from jodpy.source.model import ALIASED, Import
from jodpy.source.module import Source, full_name
from jodpy.source.text import line_end
from jodpy.store.entries import Entry

if TYPE_CHECKING:
    from jodpy.effects.queries import Queries
    from jodpy.refactor.groups import GroupCode

Alias = tuple[str, str | None]  # a name in an import statement, and what follows its `as`
Place = Use | Reflection | Statement | tuple[Unit, int] | str  # the pair is an offset in a module


class Refused(JodError):
    """A refactoring that would, or might, change what the code does."""


class Risk(NamedTuple):
    """A place that may break. Only `--force` gets past it."""

    place: str
    line: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" + (f"\n      {self.line[:110]}" if self.line else "")


class Relocation(NamedTuple):
    """A definition, and the module and name under which its users will find it."""

    old: Symbol
    unit: Unit
    name: str

    @property
    def in_place(self) -> bool:
        return self.unit is self.old.unit

    @property
    def full_name(self) -> str:
        return full_name(self.unit.name, self.name)


@dataclass(frozen=True)
class NewImport:
    """`from module import name as alias`, or `import module as alias` if there is no name."""

    module: str
    name: str = ""
    alias: str = ""
    for_type_checkers: bool = False
    comment: str = field(default="", compare=False)

    @classmethod
    def like(cls, imported: Import) -> "NewImport":
        return cls(imported.module, imported.name, _alias(imported)[1] or "")

    @property
    def entry(self) -> str:
        """What stands after `import`."""
        imported = self.name or self.module
        return f"{imported} as {self.alias}" if self.alias not in ("", imported) else imported

    def __str__(self) -> str:
        return f"from {self.module} import {self.entry}" if self.name else f"import {self.entry}"


@dataclass
class ImportChange:
    """What is to happen to one import statement."""

    end: int
    module: str = ""  # the new spelling of the module in `from module import ...`
    aliases: dict[Alias, Alias | None] = field(default_factory=dict)  # None drops a name
    after: list[NewImport] = field(default_factory=list)  # these follow it, in the same block


class Draft:
    def __init__(self, code: Codebase, summary: str = "") -> None:
        self.code, self.summary = code, summary
        self.relocations: list[Relocation] = []
        self.full_names: dict[str, str] = {}  # of words, old to new
        self.lost: list[Symbol] = []  # the globals that will no longer exist
        self.module_names: dict[str, str] = {}  # old to new
        self.moved_modules: list[Unit] = []
        self.new_packages: dict[Unit, list[Unit]] = {}  # those above each module that goes to another package
        self.group_code: dict[Unit, GroupCode] = {}

        self.edits: dict[Unit, dict[Edit, None]] = {}  # of names and strings, as ordered sets
        self.import_changes: dict[Unit, dict[int, ImportChange]] = {}  # by the offset of the statement
        self.new_imports: dict[Unit, dict[NewImport, int]] = {}  # each with an offset that it must precede
        self.unlisted: dict[tuple[Unit, int, int], list[str]] = {}  # the names that leave a list in `__all__`
        self.links: dict[Unit, dict[str, str]] = {}  # the new links of loose words
        self.moved_files: list[tuple[Entry, Entry]] = []  # a package's data
        self.cuts: set[Statement] = set()
        # Where the statements that are cut go: a module, and the statement that they precede. None deletes them.
        self.destination: tuple[Unit, Statement | None] | None = None
        self.successors: dict[Statement, Statement] = {}  # of each that is cut: itself if it moves, or the kept copy's

        self.risks: dict[Risk, None] = {}
        self.notes: dict[str, None] = {}

    @cached_property
    def effects(self) -> "Queries":
        from jodpy.effects.queries import Queries  # late: most renames have no use for it

        return Queries(self.code.path)

    def acts(self, statement: Statement) -> bool:
        """Whether importing its module makes it do more than bind names. Even an annotation or an operator may."""
        if statement.part.kind in ("main", "import"):
            return False
        return statement.part.active or not self.effects.of(statement).is_inert

    @cached_property
    def computed_imports(self) -> list[Reflection]:
        """Those that may load any module."""
        return [found for found in self.code.module_reflections if found.kind is Kind.IMPORT and found.modules.is_any]

    @property
    def changes_modules(self) -> bool:
        """Whether it does more than rename a word."""
        return bool(self.cuts or self.module_names)

    @property
    def cut_statements(self) -> list[Statement]:
        return sorted(self.cuts, key=lambda statement: statement.time)

    @cached_property
    def cut_doctests(self) -> set[Unit]:
        """Ask only once all the cuts are known."""
        return {doctest for statement in self.cuts for doctest in self.code.doctests_in(statement)}

    @property
    def old_names(self) -> set[str]:
        """The last names of the words and modules that will no longer be found where they were."""
        return {*(word.name for word in self.lost), *(old.rpartition(".")[2] for old in self.module_names)}

    def renamed(self, label: str) -> str:
        """The new form of a name such as `pkg.io`, `pkg.io.clean` or `word:pkg.io.Row.total`."""
        kind, colon, name = label.rpartition(":")
        pieces = name.split(".")
        if kind in ("", "word", "method", "module"):
            for end in range(len(pieces), 0, -1):
                start = ".".join(pieces[:end])
                if new := self.module_names.get(start) or (kind != "module" and self.full_names.get(start)):
                    return kind + colon + ".".join([new, *pieces[end:]])
        return label

    def renamed_module(self, name: str) -> str:
        return self.renamed(f"module:{name}").removeprefix("module:")

    def source_of(self, unit: Unit) -> Source:
        """A module's old bytes, under its new name."""
        source, name = unit.source, self.renamed_module(unit.name)
        return source._replace(name=name, file=file_for(name, source)) if unit in self.moved_modules else source

    # ---- text ----

    def edit(self, unit: Unit, start: int, end: int, text: str) -> None:
        """Replace text within a statement. A doctest's edits become those of the module that holds it."""
        if unit.text[start:end] == text:
            return
        if snippet := self.code.snippets.get(unit):
            start, end = map(snippet.embedded.host_offset, (start, end))
        self.edits.setdefault(self.code.host(unit), {})[Edit(start, end, text)] = None

    def replace_name(self, unit: Unit, span: tuple[int, int], old: str, new: str) -> None:
        """In a string or a comment that is known to name it."""
        for match in whole_words(old).finditer(unit.text, *span):
            self.edit(unit, *match.span(), new)

    def is_edited(self, unit: Unit, start: int, end: int) -> bool:
        return any(start <= edit.start and edit.end <= end for edit in self.edits.get(unit, ()))

    def relink(self, unit: Unit, old: str, new: str, target: str) -> None:
        """Make a loose word's free name `old` into `new`, which stands for the word `target`."""
        assert unit.module
        links = self.links.setdefault(unit, dict(unit.module.props.get("links", {})))
        links.pop(old, None)
        links[new] = target

    # ---- imports ----

    def import_change(self, unit: Unit, imported: Import) -> ImportChange:
        return self.import_changes.setdefault(unit, {}).setdefault(imported.start, ImportChange(imported.end))

    def swap_import(self, unit: Unit, imported: Import, name: str, alias: str) -> None:
        is_reexport = imported.flags & ALIASED and imported.alias == imported.name  # `import x as x`
        new = name, alias if alias != name or is_reexport else None
        self.import_change(unit, imported).aliases.setdefault(_alias(imported), new)

    def drop_import(self, unit: Unit, imported: Import) -> None:
        self.import_change(unit, imported).aliases[_alias(imported)] = None

    def import_after(self, binding: Binding, new: NewImport) -> None:
        """Add an import below the one that it is modelled on."""
        change = self.import_change(binding.statement.unit, binding.found)
        change.after.append(replace(new, comment=comment_on(binding)))

    def is_dropped(self, unit: Unit, imported: Import) -> bool:
        change = self.import_changes.get(unit, {}).get(imported.start)
        return bool(change and change.aliases.get(_alias(imported), True) is None)

    def add_import(self, unit: Unit, new: NewImport, before: int = 0) -> None:
        """Add an import to a module's others, ahead of the offset `before`. A doctest gets it as its first example."""
        if snippet := self.code.snippets.get(unit):
            self.edit(unit, 0, 0, f"{new}\n{snippet.embedded.lines[0].prompt}")
        else:
            imports = self.new_imports.setdefault(unit, {})
            imports[new] = min(before, imports.get(new, before))

    # ---- what the user must know ----

    def risk(self, place: Place, reason: str, line: str = "") -> None:
        shown, source_line = self._shown(place)
        self.risks[Risk(shown, line or source_line, reason)] = None

    def note(self, text: str) -> None:
        self.notes[text] = None

    def refusal(self, place: Place, cause: str, remedy: str) -> Refused:
        return Refused(cause, remedy, self._shown(place)[0])

    def _shown(self, place: Place) -> tuple[str, str]:
        """As messages name it, and the line that stands there."""
        if isinstance(place, Statement):
            return self.code.place(place.unit, place.part.code)
        if isinstance(place, Use | Reflection):
            return self.code.place(place.statement.unit, place.span[0])
        return (place, "") if isinstance(place, str) else self.code.place(*place)


def file_for(module: str, source: Source) -> str:
    """The file in which `source` would be the module of this name."""
    return module.replace(".", "/") + ("/__init__.py" if source.is_package else PurePosixPath(source.file).suffix)


def own_comments(statement: Statement) -> Iterator[str]:
    """The comment lines that touch a statement, nearest first, up to a cell's mark or a script's PEP 723 block."""
    for line in reversed(statement.unit.text[statement.part.start : statement.part.code].split("\n")[:-1]):
        if not line.strip() or line.startswith((CELL_MARK, "# ///")):
            return
        yield line


def comment_on(binding: Binding) -> str:
    """The comment beside an imported name, after any that stand above it inside the brackets."""
    text, imported = binding.statement.unit.text, binding.found
    rest = text[imported.end : line_end(text, imported.end)]
    code = text[imported.start : imported.end] + (rest if rest.lstrip().startswith("#") else "")
    found, comments = "", list[str]()
    for line in code.split("\n"):  # an import holds no string, so each `#` starts a comment
        names, mark, comment = line.partition("#")
        if mark:
            comments.append(mark + comment)
        if names.strip():
            found = "  ".join(comments) if whole_words(imported.alias).search(names) else found
            comments = []
    return found


def _alias(imported: Import) -> Alias:
    return imported.name or imported.module, imported.alias if imported.flags & ALIASED else None
