"""Turns the names that a user gave into roots, an entry point and a header."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import Refusal, UnknownName, UsageError
from jodpy.link.freshness import Held
from jodpy.link.recipe import Recipe
from jodpy.program.loader import Loader, require_readable
from jodpy.program.resolve import Resolver
from jodpy.source.comments import DIRECTIVES
from jodpy.source.files import SUFFIXES, module_name
from jodpy.source.module import full_name
from jodpy.source.text import line_of
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import Group
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found, split_kind, split_revision

# The place is `job:12`, `job.py:12,14`, or a notebook's as messages give it.
_DECLARATION = re.compile(
    rf"(?P<name>.+?)(?::(?P<lines>\d+(?:,\d+)*)|, (?P<cell>code cell \d+, line \d+))"
    rf"\s+(?P<words>(?:{'|'.join(DIRECTIVES)})(?:[\s,].*)?)"
)


class Wanted(NamedTuple):
    """A name in a module: one of its words, or something that it imports."""

    module: Module
    name: str

    @property
    def full_name(self) -> str:
        return full_name(self.module.name, self.name)


class Plan:
    def __init__(self, path: DictionaryPath, recipe: Recipe, with_entry: bool = True) -> None:
        self.path = path
        self.folder = path.project.folder if path.project else Path.cwd()  # from which the recipe names files
        self.wanted: dict[str, Wanted] = {}  # by full name, in order
        self.interface: list[str] = []
        self.groups: list[Found] = []
        self.texts: list[Found] = []
        self.unstored: list[Module] = []
        self.job_files: list[Held] = []  # the stored texts and modules that a job is read from
        self.in_place = False  # it is run here and now, so `__file__` can be each module's own file
        self.header = self.post = self.title = ""
        self.main: Module | Wanted | None = None
        self.console_attributes: list[str] | None = None  # of an entry point that is spelled MODULE:NAME.ATTRIBUTE
        self._group_main = ""
        names = [self._add(name) for name in recipe.names]
        main = self._set_main(recipe.main) if recipe.main else ""
        if self._group_main and with_entry and not main:
            self._set_main(self._group_main)
        self.recipe = recipe._replace(names=names, main=main)

    @cached_property
    def declarations(self) -> dict[Module | None, dict[int, list[list[str]]]]:
        """What `--declare` says of each part, as a `# jod:` comment would."""
        declarations: dict[Module | None, dict[int, list[list[str]]]] = {}
        for given in self.recipe.declare:
            if not (parsed := _DECLARATION.fullmatch(given.strip())):
                remedy = f"Write it like `--declare 'job:12 keep'`, with one of {', '.join(DIRECTIVES)}."
                raise UsageError(f"--declare {given!r} is not a place and a declaration", remedy)
            module, words = self._module_named(parsed["name"]), parsed["words"].replace(",", " ").split()
            spans = [
                (line_of(module.text, part.start), line_of(module.text, part.end)) for part in module.outline.parts
            ]
            for line in map(int, parsed["lines"].split(",")) if parsed["lines"] else [_line_at(module, parsed["cell"])]:
                number = next((number for number, (first, last) in enumerate(spans) if first <= line <= last), None)
                if number is None:
                    raise UsageError(f"--declare {given!r}: {module.name} has no statement at line {line}")
                declarations.setdefault(module, {}).setdefault(number, []).append(words)
        return declarations

    def _module_named(self, given: str) -> Module:
        """By its name or by its file's."""
        name = module_name(given) if given.endswith(SUFFIXES) else given.replace("/", ".")
        if unstored := [module for module in self.unstored if given == module.source.file or name == module.name]:
            return unstored[0]
        found = self.path.find(name, ["module"])
        module = found.dictionary.module(found.name)
        assert module
        return module

    def _add(self, name: str) -> str:
        """Add what `name` stands for. Returns its full name."""
        found = self.path.search(name)
        if found is None:
            return self._want(find_wanted(self.path, name), True)
        if found.kind == "group":
            self._add_group(found)
        elif found.kind == "module":
            require_readable(found.dictionary.module(found.name))  # it has no words, so its script would be empty
            self.title = self.title or found.name
            for word in found.dictionary.words_of(found.name):
                self._want(wanted_word(word), not word.name.startswith("_"))
        elif found.kind == "word":
            self._want(wanted_word(found.word), True)
        else:
            raise UsageError(f"{found.name} is a text, not Python", "Build from words, modules or groups.")
        return _as_prefixed(name, found)

    def _add_group(self, found: Found) -> None:
        group = found.dictionary.group(found.name)
        assert group
        self.groups.append(found)
        summary = self.path.document(found).summary
        self.title = self.title or (f"{group.name}: {summary}" if summary else group.name)
        self.header += _terminated(group.header)
        self.post += _terminated(group.post)
        if group.main and self._group_main not in ("", group.main):
            raise UsageError("the groups have different entry points", "Choose one with `--main`.")
        self._group_main = self._group_main or group.main
        for name in group.words:
            if name.startswith("text:"):
                self.texts.append(self.path.find(name))
            else:
                self._want(self._member(group, name, found), not group.interface)
        self.interface += group.interface

    def _member(self, group: Group, name: str, found: Found) -> Wanted:
        own = found.dictionary.word(name) if found.dictionary.shipped else None
        word = own if own and not self.path.is_shadowed(own) else self.path.word(name)
        if wanted := wanted_word(word) if word else _imported_name(self.path, name):
            return wanted
        raise Refusal(
            f"group {group.name} holds {name}, which is not stored",
            f"Store it again, or take it out with `jod grp {group.name} --remove {name}`.",
        )

    def _want(self, wanted: Wanted, in_interface: bool) -> str:
        self.wanted.setdefault(wanted.full_name, wanted)
        if in_interface:
            self.interface.append(wanted.full_name)
        return wanted.full_name

    def _set_main(self, name: str) -> str:
        if ":" in split_kind(name)[0]:  # as a console script is spelled
            module, _, target = name.rpartition(":")
            word, *self.console_attributes = target.split(".")
            self._set_main(f"word:{module}.{word}")
            return name
        found = self.path.search(name, ["module", "word"])
        if found and found.kind == "module" and not name.startswith("module:"):
            found = _namesake_to_run(found) or found
        if found and found.kind == "module":
            package_main = found.dictionary.module(f"{found.name}.__main__")
            self.main = package_main or found.dictionary.module(found.name)
        else:
            self.main = wanted_word(found.word) if found else _imported_name(self.path, split_kind(name)[0])
        if self.main is None:
            raise self.path.unknown(name, ["module", "word"])
        return _as_prefixed(name, found) if found else name


def _line_at(module: Module, cell: str) -> int:
    """The line of a notebook's joined text for a place in one of its cells."""
    for line in range(1, module.text.count("\n") + 2):
        if module.source.place(module.text, line).endswith(f", {cell}"):
            return line
    raise UsageError(f"--declare: {module.source.file} has no {cell}")


def _namesake_to_run(found: Found) -> Found | None:
    """`report` means the function `report.report` if its module, when run, would call none of its functions."""
    module, last = found.dictionary.module(found.name), found.name.rpartition(".")[2]
    if not module or last not in uncalled_functions(module) or found.dictionary.has("module", f"{found.name}.__main__"):
        return None
    return Found("word", f"{found.name}.{last}", found.dictionary)


def uncalled_functions(module: Module) -> list[str]:
    """All its functions, if it has no main block and no statement that names one of them."""
    parts = module.outline.parts
    functions = [name for part in parts if part.kind == "function" for name in part.binds]
    refs = (ref for number, part in enumerate(parts) if part.kind == "statement" for ref in module.detail(number).refs)
    is_run = any(part.kind == "main" for part in parts) or any(ref.chain[0] in functions for ref in refs)
    return [] if is_run else functions


def find_wanted(path: DictionaryPath, name: str) -> Wanted:
    found = path.search(name, ["word"])
    if wanted := wanted_word(found.word) if found else _imported_name(path, split_kind(name)[0]):
        return wanted
    raise path.unknown(name)


def _imported_name(path: DictionaryPath, name: str) -> Wanted | None:
    """`pkg.name`, where `pkg` does not define the name but imports it."""
    owner, _, last = name.rpartition(".")
    module = path.module(owner) if owner else None
    if module is None:
        return None
    loader = Loader(path)
    loader.load_top(unit := loader.unit(module))
    return Wanted(module, last) if Resolver(loader).symbol(unit, last).is_defined else None


def wanted_word(word: StoredWord) -> Wanted:
    module = word.dictionary.module(word.module)
    if module is None:
        raise UnknownName(f"the index names {word.full_name}, but its module is gone")
    return Wanted(module, word.name)


def _as_prefixed(given: str, found: Found) -> str:
    """The full name, with the `kind:` and `@revision` that `given` had."""
    bare = split_revision(given)[0]
    return (found.name if split_kind(given)[0] == bare else f"{found.kind}:{found.name}") + given[len(bare) :]


def _terminated(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"
