"""One pass of the flat linker: loads the plan's modules, with some packages carried, and selects from them."""

import json
from collections.abc import Callable, Collection, Mapping

from jodpy.errors import Refusal, UsageError
from jodpy.link.carry.model import name_as_spelled
from jodpy.link.carry.roots import SourceRoots
from jodpy.link.name.naming import Names
from jodpy.link.name.visible import visible_changes
from jodpy.link.order import Layout
from jodpy.link.plan import Plan, Wanted
from jodpy.link.select.completeness import Completeness
from jodpy.link.select.selection import Selection
from jodpy.program.graph import COMMAND_LINE, Binding, Root, Symbol, Unit, statement_of
from jodpy.program.loader import Loader, Package
from jodpy.program.resolve import Resolver
from jodpy.store.modules import Module


class Attempt:
    def __init__(
        self,
        plan: Plan,
        first: "Attempt | None" = None,
        carried: Collection[Package] = (),
        import_names: Mapping[Package, str] | None = None,
    ) -> None:
        """`first` is the attempt with nothing carried. Later ones ask it what lies inside the carried code."""
        self.plan, self.first = plan, first or self
        self.loader = Loader(plan.path, plan.recipe.external, plan.unstored, carried)
        self.loader.import_names.update(import_names or {})
        self.loader.declarations.update(plan.declarations)
        self.resolver: Resolver = Resolver(self.loader, first.resolver if first else None)
        self.selection = Selection(self.resolver)
        self.import_roots: SourceRoots = first.import_roots if first else SourceRoots()
        self.excused: set[Symbol] = set()  # names that may be unbound in the script, because they may in the sources
        self.frames: list[Unit] = []  # the group's header and post-processor
        self.defined: dict[str, tuple[Unit, Symbol]] = {}  # by --define: the noun's module, and its new symbol
        self.roots = [(root, self.resolver.symbol(*root)) for root in self._load()]
        for root, _ in self.roots:
            self.selection.need_value(self.resolver.member(*root), None, "is a root")

    # ---- resolve ----

    def _load(self) -> list[Root]:
        plan, loader = self.plan, self.loader
        entry = self._entry(plan.main) if isinstance(plan.main, Module) else None
        wanted = [*plan.wanted.values(), *([plan.main] if isinstance(plan.main, Wanted) else [])]
        homes = (entry if module is plan.main else loader.word(module, name)[0] for module, name in wanted)
        roots = list(dict.fromkeys(Root(home, name) for home, (_, name) in zip(homes, wanted, strict=True) if home))
        header = self._frame("header", plan.header, [])
        for unit in filter(None, [*(root.unit for root in roots if root.unit is not entry), entry]):
            has_links = unit.module and unit.module.props.get("links") and (unit is entry or not unit.is_loose)
            for needed in (*(loader.linked(unit)[0] if has_links else ()), unit):
                loader.load_top(needed)
        loader.load_extensions()
        self._frame("post-processor", plan.post, roots)
        if header or plan.recipe.define:
            self._replace_nouns(header)
        if isinstance(plan.main, Wanted):
            self._command_line(plan.main)
        return roots

    def _entry(self, module: Module) -> Unit:
        """The entry module, or the code that runs it if it is carried."""
        unit = self.loader.unit(module) if self.loader.carried else None
        if unit is None or not self.loader.is_carried(unit):
            return self.loader.enter(module)
        names = [wanted.name for wanted in self.plan.wanted.values() if wanted.module is module]
        dotted = self.loader.import_name(unit)
        if dotted == self.loader.package_of(unit).name:
            dotted = name_as_spelled(module) or dotted
        as_script = "." in dotted and self.loader.finder.is_run_by_path(module)
        call = f"_run_module({json.dumps(dotted, ensure_ascii=False)}{', as_script=True' if as_script else ''})"
        lines = [f"_entry = {call}", *(f"{name} = _entry.{name}" for name in names)] if names else [call]
        runner = self.loader.generated("entry point", "\n".join([*lines, ""]))
        runner.links["_run_module"] = (self.selection.helper("_run_module").unit, "_run_module")
        self.loader.stand_ins[runner] = unit
        return runner

    def _replace_nouns(self, header: Unit | None) -> None:
        from jodpy.link.defines import apply_defines, apply_header

        carried = [given for given, (unit, _) in self.first.defined.items() if self.is_carried(unit)]
        defines = [define for define in self.plan.recipe.define if define.partition("=")[0] not in carried]
        self.defined = apply_defines(self.resolver, defines)
        if header:
            apply_header(self.resolver, header, list(self.resolver.replacements))

    def is_carried(self, unit: Unit) -> bool:
        """Whether this attempt carries a module. `unit` may come from another attempt."""
        return unit.module is not None and self.loader.is_carried(self.loader.unit(unit.module))

    def _frame(self, label: str, text: str, roots: list[Root]) -> Unit | None:
        if not text.strip():
            return None
        unit = self.loader.generated(label, text)
        unit.links.update({root.name: root for root in roots if root.name not in unit.sites})
        self.loader.load_top(unit)
        self.frames.append(unit)
        return unit

    def _command_line(self, main: Wanted) -> None:
        from jodpy.link.command_line import command_line, console_script

        root, attributes = Root(self.first.loader.unit(main.module), main.name), self.plan.console_attributes
        text, links = (
            command_line(self.first.resolver, root) if attributes is None else console_script(root, attributes)
        )
        unit = self.loader.generated(COMMAND_LINE, text)
        for name, (home, word) in links.items():
            assert home.module
            unit.links[name] = self.loader.word(home.module, word)
        self.loader.load_top(unit)

    def check_roots(self) -> list[Refusal]:
        """Two different things of one name cannot both be roots."""
        by_name: dict[str, Symbol] = {}
        refusals = []
        for root, symbol in self.roots:
            first = by_name.setdefault(root.name, symbol)
            if self.resolver.origin(first) != self.resolver.origin(symbol):
                cause = (
                    f"{first.full_name} and {symbol.full_name} are both roots, and a script has only one {root.name}"
                )
                place = statement_of(symbol.binders[0]).place() if symbol.binders else ""
                refusals.append(Refusal(cause, "Leave one out, or rename one with `jod rename`.", place))
        return refusals

    def check_defines(self) -> None:
        if unused := [given for given, (_, symbol) in self.defined.items() if symbol not in self.selection.kept]:
            raise UsageError(f"--define {unused[0]}: the script does not use that noun", "Leave the option out.")

    # ---- order and name ----

    def link(self, is_futile: Callable[[], bool]) -> Names | None:
        """Select, order and name, and add every bailout to the selection. Gives up with None once `is_futile()`."""
        selection = self.selection
        if not selection.run(is_futile):
            return None
        for statement in selection.analysis.gave_up:
            if self.import_roots.distribution_of(statement.unit.module):
                selection.carry(statement.unit, "it does too much to analyse as it loads", statement)
        self.excused = Completeness(selection, self.import_roots).check()
        if is_futile():
            return None
        names = self.names()
        for statement in names.layout.late_statements():
            reason = f"{statement.unit.name} does work as it loads, and is imported in a function or a branch"
            selection.carry(statement.unit, reason, statement)
        runs_as_main = self.plan.main is not None
        is_for_session = self.plan.in_place and not runs_as_main
        selection.bailouts += visible_changes(names, self.import_roots, runs_as_main, is_for_session)
        return names

    def names(self) -> Names:
        """The order and the spellings, with the helpers that they turn out to need."""
        roots = list({root.name: (root, symbol) for root, symbol in reversed(self.roots)}.values())[::-1]
        helpers, layout = len(self.selection.helpers), Layout(self.selection)
        self._protect_from_stars(layout)
        if len(self.selection.helpers) > helpers:
            self.selection.run()
            layout = Layout(self.selection)
        return Names(layout, roots)

    def _protect_from_stars(self, layout: Layout) -> None:
        """A star import of unknown content can stay only if there is no other module's name for it to overwrite."""
        bindings = (node for node in self.selection.kept if isinstance(node, Binding))
        guessed = [binding for binding in bindings if self.resolver.is_guessed(binding)]
        if guessed and len({statement.unit for statement in layout.content}) > 1:
            self.selection.helper("_import_star")
            return
        for binding in guessed:
            self.selection.pin(binding.symbol, binding.statement)
