"""Links a plan into a script: resolve, select, order, name, emit."""

import gc

from jodpy.errors import Refusal, UsageError
from jodpy.link.emit.emitter import Chunk, Emitter
from jodpy.link.freshness import refuse_if_edited
from jodpy.link.header import Header
from jodpy.link.naming import Names
from jodpy.link.order import Layout
from jodpy.link.plan import Plan, Wanted
from jodpy.link.requirements import check_requirement, requirements
from jodpy.link.script import Script, join_chunks, placed_chunks
from jodpy.link.select.completeness import check_complete
from jodpy.link.select.selection import Selection
from jodpy.link.verify import oldest_python, verify
from jodpy.program.graph import Binding, Root, Symbol, Unit, statement_of
from jodpy.program.loader import Loader
from jodpy.program.resolve import Resolver
from jodpy.source.model import LAZY, WEAK
from jodpy.source.text import deep_recursion
from jodpy.store.modules import Module


def link(plan: Plan, stored: bool = True, metadata: bool = True) -> Script:
    """The script for `plan`.

    Unless `stored`, it is refused if one of its files was edited after the put. Without
    `metadata`, its header names no requirements, which take time to find.
    """
    build = _Build(plan)
    collecting = gc.isenabled()
    gc.disable()  # nothing made here is garbage until the end
    try:
        with deep_recursion():
            return build.script(metadata)
    finally:
        if collecting:
            gc.enable()
        if not stored:  # also after a refusal, which the edit may have mended
            refuse_if_edited([unit.module for unit in build.loader.loaded if unit.module], plan.job_files)


class _Build:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.recipe = plan, plan.recipe
        self.loader = Loader(plan.path, plan.recipe.external, plan.unstored)
        self.resolver = Resolver(self.loader)
        self.selection = Selection(self.resolver)
        self._frames: list[Unit] = []  # the group's header and post-processor

    def script(self, metadata: bool) -> Script:
        for each in self.recipe.require:
            check_requirement(each)
        roots, defined = self._load()
        symbols = [(root, self._need_root(root)) for root in roots]
        self.selection.run()
        excused = check_complete(self.selection)
        if unused := [name for name, symbol in defined.items() if symbol not in self.selection.kept]:
            raise UsageError(f"--define {unused[0]}: the script does not use that noun", "Leave the option out.")
        names = Names(self._layout(), _distinct(symbols, self.resolver))
        if names.renamed_classes():
            self.selection.helper("_keep_picklable")
            names = Names(self._layout(), _distinct(symbols, self.resolver))
        emitter = Emitter(names)
        chunks = self._docstring() + emitter.chunks()
        code = join_chunks(chunks)
        verify(code, self._may_be_unbound(names, excused), lambda line: _place(chunks, line))
        header = self._header(code, metadata)
        script = Script(self.plan, names, header, chunks, self._notes(header))
        script.frames, script.opening = self._frames, len(self._docstring()) + emitter.lazy_annotations
        return script

    # ---- resolve ----

    def _load(self) -> tuple[list[Root], dict[str, Symbol]]:
        plan, loader = self.plan, self.loader
        entry = loader.enter(plan.main) if isinstance(plan.main, Module) else None
        wanted = [*plan.wanted.values(), *([plan.main] if isinstance(plan.main, Wanted) else [])]
        roots = list(dict.fromkeys(Root(loader.unit(each.module), each.name) for each in wanted))
        header = self._frame("header", plan.header, [])
        for root in roots:
            if root.unit is not entry:
                loader.load_top(root.unit)
        if entry:
            for linked in loader.linked(entry)[0] if entry.module and entry.module.props.get("links") else ():
                loader.load_top(linked)
            loader.load_top(entry)
        loader.load_extensions()
        self._frame("post-processor", plan.post, roots)
        defined = self._replace_nouns(header) if header or self.recipe.define else {}
        if isinstance(plan.main, Wanted):
            self._command_line(Root(loader.unit(plan.main.module), plan.main.name))
        return roots, defined

    def _replace_nouns(self, header: Unit | None) -> dict[str, Symbol]:
        from jodpy.link.defines import apply_defines, apply_header

        defined = apply_defines(self.resolver, self.recipe.define)
        if header:
            apply_header(self.resolver, header, list(self.resolver.replacements))
        return defined

    def _frame(self, label: str, text: str, roots: list[Root]) -> Unit | None:
        if not text.strip():
            return None
        unit = self.loader.generated(label, text)
        unit.links.update({root.name: root for root in roots if root.name not in unit.sites})
        self.loader.load_top(unit)
        self._frames.append(unit)
        return unit

    def _command_line(self, root: Root) -> None:
        from jodpy.link.command_line import command_line

        text, links = command_line(self.resolver, root)
        unit = self.loader.generated("command line", text)
        unit.links.update(links)
        self.loader.load_top(unit)

    def _need_root(self, root: Root) -> Symbol:
        return self.selection.need_value(self.resolver.member(*root), None, "is a root")

    # ---- order ----

    def _layout(self) -> Layout:
        """The order of the script, with the helpers that it turns out to need."""
        layout = Layout(self.selection)
        if layout.deferred:
            self.selection.helper("_run_once")
        if self._hides_stars(layout):
            self.selection.helper("_import_star")
        if not self.selection.helpers:
            return layout
        self.selection.run()
        return Layout(self.selection)

    def _hides_stars(self, layout: Layout) -> bool:
        """A star of unknown content can stay only if there is no other module's name for it to overwrite."""
        guessed = [each for each in self.selection.kept if isinstance(each, Binding) and self.resolver.is_guessed(each)]
        if len({statement.unit for statement in layout.content}) > 1 or layout.deferred:
            return bool(guessed)
        for each in guessed:
            self.selection.pin(each.symbol, each.statement)
        return False

    # ---- emit ----

    def _docstring(self) -> list[Chunk]:
        entry = self.loader.entry
        first = entry.module.outline.parts[:1] if entry and entry.module else []
        return [Chunk(entry.text[each.code : each.end], 0) for each in first if entry and each.kind == "docstring"]

    def _may_be_unbound(self, names: Names, excused: set[Symbol]) -> set[str]:
        """Names that the sources did not surely bind either."""
        selection = self.selection
        stars = [each.symbol for each in selection.kept if isinstance(each, Binding) and each.found.name == "*"]
        unevaluated = {
            use.ref.chain[0] for each in selection.uses.values() for use in each if use.ref.flags & (LAZY | WEAK)
        }
        return unevaluated.union(map(names.of, [*excused, *stars, *selection.rebound, *selection.pinned]))

    def _header(self, code: str, metadata: bool) -> Header:
        plan = self.plan
        units = dict.fromkeys(each.unit for each in sorted(self.selection.uses, key=lambda each: each.time))
        notices = [*(unit.module.outline.notice for unit in units if unit.module), *map(_remarks, self._frames)]
        interface = [plan.wanted[name] for name in dict.fromkeys(plan.interface) if name in plan.wanted]
        interface += [plan.main] if isinstance(plan.main, Wanted) else []
        needed, undeclared = requirements(self.selection, self.recipe.require) if metadata else ([], [])
        return Header(
            self.recipe,
            plan.title,
            {each.name: self._summary(each) for each in interface},
            list(dict.fromkeys(filter(None, notices))),
            oldest_python(code) if metadata else "3.11",
            needed,
            undeclared,
            runnable=plan.main is not None,
        )

    def _summary(self, wanted: Wanted) -> str:
        origin = self.resolver.origin(self.resolver.own_symbol(self.loader.unit(wanted.module), wanted.name))
        if not isinstance(origin, Symbol) or not origin.unit.module or not origin.unit.module.dictionary:
            return ""
        word = origin.unit.module.dictionary.word(origin.full_name)
        return word.summary if word else ""

    def _notes(self, header: Header) -> list[str]:
        notes = [*self.loader.notes, *filter(None, (body.report() for body in self.selection.importing.quiet.values()))]
        for statement, found in self.selection.importing.forgotten:
            if self.resolver.binding(statement, found) not in self.selection.kept:
                advice = "if it is there for its effect, put `# jod: keep` on it"
                notes.append(f"{statement.place()}: nothing uses `import {found.module}`, so it is left out; {advice}")
        if header.undeclared and not self.recipe.require:
            notes.append(
                f"the script imports {', '.join(header.undeclared)}, which no installed distribution supplies;"
                " name it with `--require`" + ("" if self.recipe.external else ", or store it with `jod put`")
            )
        return notes


def _distinct(roots: list[tuple[Root, Symbol]], resolver: Resolver) -> list[tuple[Root, Symbol]]:
    """One root for each name. Two different things of one name are refused."""
    by_name: dict[str, tuple[Root, Symbol]] = {}
    for root, symbol in roots:
        first = by_name.setdefault(root.name, (root, symbol))[1]
        if resolver.origin(first) != resolver.origin(symbol):
            raise Refusal(
                f"{first.full_name} and {symbol.full_name} are both roots, and a script has only one {root.name}",
                "Leave one out, or rename one with `jod rename`.",
                statement_of(symbol.binders[0]).place() if symbol.binders else "",
            )
    return list(by_name.values())


def _remarks(unit: Unit) -> str:
    """The comments of a header or post-processor that belong to none of its kept statements."""
    text, at, gaps = unit.text, 0, []
    for part in unit.module.outline.parts if unit.module else ():
        gaps.append(text[at : part.code if part.kind == "import" else part.start])
        at = part.end
    lines = "".join([*gaps, text[at:]]).splitlines()
    return "\n".join(line for line in lines if line.startswith("#") and not line.startswith("#!"))


def _place(chunks: list[Chunk], line: int) -> str:
    before = [(first, chunk) for first, chunk in placed_chunks(chunks) if first <= line and chunk.statement]
    statement = before[-1][1].statement if before else None
    return statement.place() if statement else ""
