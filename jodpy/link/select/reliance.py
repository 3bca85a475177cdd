"""Tells what kept code may need from outside the program's own objects: files, servers and the state of libraries."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from jodpy.effects import SideEffect
from jodpy.effects.libraries import is_within, library_of
from jodpy.effects.table import UNLISTED, table
from jodpy.effects.written import PLAIN_TYPES, WrittenCall, calls_written_in, class_members
from jodpy.link.select.bodies import Selector
from jodpy.program.graph import COMMAND_LINE, Statement
from jodpy.program.program import Program

_FILE_NAME = re.compile(r"\w[\w.-]*")


class Reliance:
    """Each method gives the names of the kept calls that may miss something that `dropped` does."""

    def __init__(self, selection: Selector) -> None:
        program = Program(selection.resolver)
        kept = [code for code in selection.uses if code.unit.label != COMMAND_LINE]
        self._program, self._analysis = program, selection.analysis
        self._functions = {code for code in kept if code.detail.definitions}
        used = {maker for code in kept for maker in program.makers_named_in(code) if maker is not code}
        methods = class_members(kept)
        self._calls = [
            (code, call)
            for code in kept
            for call in calls_written_in(selection.resolver, code, selection.is_root(code) and code not in used)
            if call.entry is not UNLISTED or call.name not in methods
        ]

    def _after(self, dropped: Statement) -> Iterator[WrittenCall]:
        return (call for code, call in self._calls if call.lasts or code.time > dropped.time)

    def on_files(self, dropped: Statement) -> Iterator[str]:
        yield from (call.name for call in self._after(dropped) if call.uses_files)
        yield from self._shared_paths(dropped)

    def _shared_paths(self, dropped: Statement) -> Iterator[str]:
        """The files and folders that it writes and that a kept function spells too, whatever call gets them there."""
        for code in (dropped, *self._analysis.of(dropped).ran - self._functions):
            for call in calls_written_in(self._program.resolver, code):
                if call.entry.does & SideEffect.WRITE and call.target:
                    paths = (text for text in self._strings(code, call.target) if " " not in text)
                    yield from sorted(self._spelled & _names_in(paths))

    @cached_property
    def _spelled(self) -> set[str]:
        return _names_in(text for code in self._functions for text in self._strings(code, code.syntax.root))

    def _strings(self, code: Statement, node: ast.AST) -> Iterator[str]:
        """Those in a part of a statement, and in the nouns that the part reads. Keys do not count."""
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        uses = (use for use in self._program.uses(code) if use.ref.chain[0] in names and use.reads)
        binders = (binder for use in uses for source in self._program.sources(use.symbol) for binder in source.binders)
        nouns = [binder for binder in binders if isinstance(binder, Statement) and binder.part.kind == "statement"]
        inside = set(ast.walk(node))
        for owner in dict.fromkeys([code, *nouns]):
            for string, text in owner.syntax.strings():
                is_key = isinstance(owner.syntax.parents[string], ast.Subscript)
                if not is_key and (owner is not code or string in inside):
                    yield text

    def on_log(self, dropped: Statement) -> Iterator[str]:
        has_file = any(call.uses_files and library_of(call.name) == "logging" for _, call in self._calls)
        return (name for name in self.on_files(dropped) if has_file and library_of(name) != "logging")

    def on_state(self, dropped: Statement, state: str) -> Iterator[str]:
        for call in self._after(dropped):
            may_draw = call.entry is UNLISTED and state in table().generators
            advances = call.entry.does & (SideEffect.ARGUMENTS | SideEffect.DRAW) and state in call.entry.state.split()
            if may_draw or advances or is_within(call.name, state) or call.name == library_of(state):
                yield call.name

    def on_import(self, dropped: Statement) -> Iterator[str]:
        """Importing a library may extend or patch another, as with an accessor of pandas."""
        return (call.name for call in self._after(dropped) if call.entry is UNLISTED)

    def on_surroundings(self, dropped: Statement) -> Iterator[str]:
        for call in self._after(dropped):
            if call.entry is UNLISTED or call.uses_files or call.entry.does & SideEffect.ENVIRONMENT:
                yield call.name

    def on_libraries(self, dropped: Statement) -> Iterator[str]:
        """All but the calls that only compute with the standard library."""
        for call in self._after(dropped):
            is_method = any(hasattr(plain, call.name) for plain in PLAIN_TYPES)
            if call.entry.does or call.uses_files or not (is_method or table().only_computes(call.name)):
                yield call.name


def _names_in(texts: Iterable[str]) -> set[str]:
    """The names of files and folders. In a sentence or in SQL, a plain word is none."""
    words = (word for text in texts for word in text.split() if word == text or "/" in word or "." in word[:-1])
    return {name for word in words for name in _FILE_NAME.findall(word)}
