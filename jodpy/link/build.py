"""Builds a script from a plan: divides the code into linked and carried, then writes both out."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jodpy.errors import Refusal, Refusals, UsageError
from jodpy.link.attempt import Attempt
from jodpy.link.carry.model import FOLDER, SCRIPT_VARIABLE, OutsideImport, Shipment
from jodpy.link.emit import notebooks
from jodpy.link.emit.emitter import Chunk, Emitter
from jodpy.link.freshness import refuse_if_edited
from jodpy.link.name.naming import Names
from jodpy.link.plan import Plan, uncalled_functions
from jodpy.link.script import Script, join_chunks, placed_chunks
from jodpy.link.shadows import shadowed_imports
from jodpy.link.verify import verify
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside
from jodpy.program.reflection import Kind
from jodpy.source.model import GUARDED, LAZY, OPTIONAL, WEAK
from jodpy.source.text import deep_recursion
from jodpy.store.modules import Module

if TYPE_CHECKING:
    from jodpy.link.partition import Partition

_FIND_FILES = (Kind.FILE, Kind.RESOURCES)
_SET_SCRIPT_VARIABLE = f"""\
# Carried code finds the files beside this script through this.
__import__("os").environ["{SCRIPT_VARIABLE}"] = __import__("os").path.abspath(globals().get("__file__", "."))"""

_MAKE_FOLDER = """\
with __import__("contextlib").suppress(OSError):  # the sources have this folder beside them
    (__import__("pathlib").Path(__file__).parent / {!r}).mkdir(parents=True, exist_ok=True)"""


def link(plan: Plan, stored: bool = True) -> Script:
    """The script for `plan`. Unless `stored`, it is refused if one of its files was edited after the put."""
    with analysing():
        build = _Build(plan)
        try:
            script = build.script()
        finally:  # also after a refusal, since the edited file may already hold the remedy
            held = [*plan.job_files, *build.shipment.held]
            gone = [] if stored else refuse_if_edited(modules_read(build.first, build.partition), held)
    script.gone = gone
    return script


@contextmanager
def analysing() -> Iterator[None]:
    collecting = gc.isenabled()
    gc.disable()  # little that is made here is garbage before the end
    try:
        with deep_recursion():
            yield
    finally:
        if collecting:
            gc.enable()


def modules_read(first: Attempt, partition: Partition | None) -> list[Module]:
    later = [*partition.attempt.loader.loaded, *partition.carried.own_units()] if partition else []
    return list(dict.fromkeys(unit.module for unit in (*first.loader.loaded, *later) if unit.module))


class _Build:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.recipe = plan, plan.recipe
        self.attempt = self.first = Attempt(plan)
        self.partition: Partition | None = None
        self.shipment = Shipment()

    def script(self) -> Script:
        names = self._all_linked() or self._divided()
        attempt, shipment = self.attempt, self.shipment
        self.selection, self.resolver, self.loader = attempt.selection, attempt.resolver, attempt.loader
        refusals = [*self.first.check_roots(), *self.selection.refusals, *shipment.refusals]
        _raise_all([*refusals, *shadowed_imports(self.first.loader, self.plan.in_place)])
        attempt.check_defines()
        self._check_beside()
        chunks, opening = self._emit(names)
        notes = [*self.loader.notes, *self.selection.importing.notes(), *shipment.notes, *self._texts_left()]
        notes += self._check_entry()
        imports = list(dict.fromkeys([*self._outside_imports(names), *shipment.outside_imports]))
        script = Script(self.plan, names, chunks, notes, shipment._replace(outside_imports=imports))
        script.frames, script.opening = attempt.frames, opening
        return script

    def _all_linked(self) -> Names | None:
        """None if anything may have to be carried."""
        selection = self.first.selection

        def may_carry() -> bool:
            return bool(selection.bailouts) or any(found.kind in _FIND_FILES for found in selection.reflections)

        names = None if self.recipe.carry or self.recipe.include else self.first.link(may_carry)
        return None if may_carry() else names

    def _divided(self) -> Names:
        from jodpy.link.partition import Partition  # most builds carry nothing, and need not import all that

        self.partition = Partition(self.first)
        names, self.shipment = self.partition.ship()
        self.attempt = self.partition.attempt
        return names

    def _emit(self, names: Names) -> tuple[list[Chunk], int]:
        """The linked code, and how many of its chunks must start the file."""
        emitter, docstring = Emitter(names), self._docstring()
        chunks, opening = docstring + emitter.chunks(), len(docstring) + emitter.lazy_annotations
        chunks[opening:opening] = [Chunk(_SET_SCRIPT_VARIABLE, 1)] if self.shipment.needs_script_variable else []
        chunks[opening:opening] = [Chunk(_MAKE_FOLDER.format(folder), 1) for folder in self.shipment.folders_beside]
        chunks = notebooks.completed(chunks, opening)
        new = join_chunks([_blank(chunk) if chunk.is_as_stored else chunk for chunk in chunks])
        verify(join_chunks(chunks), self._may_be_unbound(names), lambda line: _place(chunks, line), new)
        return chunks, opening

    def _check_beside(self) -> None:
        units = [*self.first.loader.loaded, *self.loader.loaded]
        for given in self.recipe.beside:
            if not any(unit.answers_to(given, or_below=True) for unit in units):
                raise UsageError(f"--beside {given}: the script holds no such module", "Give a module's name.")

    def _check_entry(self) -> list[str]:
        """A module of functions alone is easily taken for a job. Returns a note if it may still do something."""
        main = self.plan.main
        if self.plan.wanted or not isinstance(main, Module) or not (functions := uncalled_functions(main)):
            return []
        cause = f"{main.source.file} calls none of its functions when it is run"
        option = f"`--main {main.name}.{functions[-1]}`"
        if not self.selection.uses:
            raise UsageError(f"{cause}, so the script would do nothing", f"Name the one to run, as in {option}.")
        return [f"{cause}; to run one, name it as in {option}"]

    def _docstring(self) -> list[Chunk]:
        entry = self.loader.entry
        first = entry.module.outline.parts[:1] if entry and entry.module else []
        return [Chunk(entry.text[part.code : part.end], 0) for part in first if entry and part.kind == "docstring"]

    def _may_be_unbound(self, names: Names) -> set[str]:
        """Names that the sources did not surely bind either."""
        selection = self.selection
        stars = [node.symbol for node in selection.kept if isinstance(node, Binding) and node.found.name == "*"]
        uses = (use for uses in selection.uses.values() for use in uses)
        unevaluated = {use.ref.chain[0] for use in uses if use.ref.flags & (LAZY | WEAK)}
        symbols = [*self.attempt.excused, *stars, *selection.rebound, *selection.pinned]
        return unevaluated.union([FOLDER], map(names.of, symbols))

    def _outside_imports(self, names: Names) -> Iterator[OutsideImport]:
        for binding in (node for node in self.selection.kept if isinstance(node, Binding)):
            target, unit, flags = self.resolver.target(binding), binding.statement.unit, binding.found.flags
            if not isinstance(target, Outside) or flags & WEAK or names.layout.is_carried(binding):
                continue
            if unit.module and target.module != "__main__" and not stdlib.is_standard(target.module):
                optional = bool(flags & OPTIONAL) or unit in self.selection.importing.strict
                dotted = f"{target.module}.{target.name}".rstrip(".")
                yield OutsideImport(dotted, unit.module, optional, bool(flags & GUARDED))

    def _texts_left(self) -> Iterator[str]:
        for found in self.plan.texts:
            link = found.dictionary.file_link("text", found.name)
            if link is None or link.path not in self.shipment.data:
                advice = "put it where the script looks for it, or find it through `__file__` so that it travels"
                yield f"the group's text {found.name} is not in the script; {advice}"


def _raise_all(refusals: list[Refusal]) -> None:
    distinct = list({str(refusal): refusal for refusal in refusals}.values())
    if distinct:
        raise Refusals(distinct) if distinct[1:] else distinct[0]


def _blank(chunk: Chunk) -> Chunk:
    return chunk._replace(text="\n" * chunk.text.count("\n"))


def _place(chunks: list[Chunk], line: int) -> str:
    before = [(first, chunk) for first, chunk in placed_chunks(chunks) if first <= line and chunk.statement]
    statement = before[-1][1].statement if before else None
    return statement.place() if statement else ""
