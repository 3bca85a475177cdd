"""Builds a script from a plan: divides the code into linked and carried, then writes both out."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from jodpy.errors import Refusal, Refusals, UsageError
from jodpy.link.carry.cargo import key_of
from jodpy.link.carry.data import Data, names_module
from jodpy.link.carry.files import SCRIPT_VARIABLE, Files
from jodpy.link.carry.model import FOLDER, OutsideImport
from jodpy.link.division import Division
from jodpy.link.emit import notebooks
from jodpy.link.emit.emitter import Chunk, Emitter
from jodpy.link.freshness import Held, refuse_if_edited
from jodpy.link.name.naming import Names
from jodpy.link.plan import Plan
from jodpy.link.script import Script, join_chunks, placed_chunks
from jodpy.link.verify import verify
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Symbol
from jodpy.source.model import GUARDED, LAZY, OPTIONAL, WEAK
from jodpy.source.text import deep_recursion

_SET_SCRIPT_VARIABLE = f"""\
# Carried code finds the files beside this script through this.
__import__("os").environ["{SCRIPT_VARIABLE}"] = __import__("os").path.abspath(globals().get("__file__", "."))"""


def link(plan: Plan, stored: bool = True) -> Script:
    """The script for `plan`. Unless `stored`, it is refused if one of its files was edited after the put."""
    with analysing():
        build = _Build(plan)
        try:
            script = build.script()
        finally:  # also after a refusal, which the edit may have mended
            gone = [] if stored else refuse_if_edited(build.division.modules(), [*plan.job_files, *build.held])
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


class _Build:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.recipe = plan, plan.recipe
        self.division = Division(plan)
        self.held: list[Held] = []  # the stored data that travels

    def script(self) -> Script:
        division = self.division
        names, data = division.settle()
        attempt = division.attempt
        self.selection, self.resolver, self.loader = attempt.selection, attempt.resolver, attempt.loader
        files = Files(division.cargo, data, {unit.module for unit in self.loader.stand_ins.values()})
        carried, self.held = files.carried(), files.held
        steps = (self.selection, division.cargo, data, files)
        _raise_all([*division.first.check_roots(), *(fault for step in steps for fault in step.refusals)])
        attempt.check_defines()
        self._check_beside()
        names = self._with_file_names(names, data, files)
        chunks, opening = self._emit(names, files)
        notes = [*self.loader.notes, *self.selection.importing.notes(), *division.notes(), *division.cargo.notes]
        script = Script(self.plan, names, chunks, [*notes, *files.notes, *data.notes, *self._texts_left(data)])
        script.frames, script.opening, script.carried = attempt.frames, opening, carried
        script.outside_imports = list(dict.fromkeys([*self._outside_imports(names), *division.cargo.outside_imports]))
        return script

    def _emit(self, names: Names, files: Files) -> tuple[list[Chunk], int]:
        """The linked code, and how many of its chunks must start the file."""
        emitter, docstring = Emitter(names), self._docstring()
        chunks, opening = docstring + emitter.chunks(), len(docstring) + emitter.lazy_annotations
        chunks[opening:opening] = [Chunk(_SET_SCRIPT_VARIABLE, 1)] if files.needs_script_variable else []
        chunks = notebooks.completed(chunks, opening)
        new = join_chunks([_blank(chunk) if chunk.is_as_stored else chunk for chunk in chunks])
        verify(join_chunks(chunks), self._may_be_unbound(names), lambda line: _place(chunks, line), new)
        return chunks, opening

    def _check_beside(self) -> None:
        units = [*self.division.first.loader.loaded, *self.loader.loaded]
        for given in self.recipe.beside:
            if not any(names_module(given, unit, or_below=True) for unit in units):
                raise UsageError(f"--beside {given}: the script holds no such module", "Give a module's name.")

    def _with_file_names(self, names: Names, data: Data, files: Files) -> Names:
        """Put an expression in place of each `__file__` of linked code that does not mean the script."""
        sources = {(key_of(found.statement), found.span): files.linked_source(found) for found in data.file_uses}
        symbols: dict[str, Symbol] = {}
        for statement, uses in self.selection.uses.items() if sources else ():
            for position, use in enumerate(uses):
                if source := sources.get((key_of(statement), use.span)):
                    symbol = symbols.setdefault(source, Symbol(statement.unit, "source_file"))
                    symbol.constant, uses[position] = source, use.replaced_by(symbol, use.span[1])
        return self.division.attempt.names() if symbols else names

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
        symbols = [*self.division.excused, *stars, *selection.rebound, *selection.pinned]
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

    def _texts_left(self, data: Data) -> Iterator[str]:
        travelling = {file.path for files in data.files.values() for file in files.values()}
        for found in self.plan.texts:
            link = found.dictionary.file_link("text", found.name)
            if link is None or link.path not in travelling:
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
