"""Code that finds names at run time works by keeping more, or is refused with a remedy."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.link.computed_imports import is_stored
from jodpy.link.hopeless import refuse_hopeless
from jodpy.link.lookups import Lookups
from jodpy.link.named_imports import READS_MODULE, NamedImports
from jodpy.program.graph import Statement, Symbol, Use
from jodpy.source.model import DELETE, LAZY, STORE, WEAK
from jodpy.source.text import line_end, line_start

if TYPE_CHECKING:
    from jodpy.link.select import Selection

_NAME_ONLY = re.compile(r"Path\(__file__\)\.(stem|name)\b|basename\(__file__\)")
_LITERAL_NAME = re.compile(r"""\s*,\s*(["'])(\w+)\1\s*[,)]""")
_NEW_BUILTIN = re.compile(r"""builtins(?:\.__dict__\[|,\s*)["'](\w+)["']""")


class Dynamics:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver, self.loader = selection, selection.resolver, selection.loader
        self.lookups = Lookups(selection)
        self.imports = NamedImports(selection, self.lookups)
        self.injected: set[str] = set()  # names that code adds to the builtins
        self.file_uses: list[Use] = []  # of a `__file__` that will be the script's

    def examine(self, statement: Statement, uses: list[Use]) -> list[Use]:
        """Keep what the statement's reflection needs. Returns its uses, some of them redirected."""
        if statement.unit.generated and not statement.unit.whole:
            return uses  # the linker's own helpers
        self._obey_declarations(statement)
        if not statement.declares_names:
            refuse_hopeless(self.loader, statement)
            self.lookups.in_strings(statement, uses)
        self.imports.resolves_strings |= "monkeypatch." in statement.code
        redirected = [new for use in uses if not use.ref.flags & (WEAK | LAZY) and (new := self._examine_use(use))]
        return redirected + [use for use in uses if not any(_within(use, each) for each in redirected)]

    def settle(self) -> None:
        """Keep what can be known only from all the kept code together."""
        self.lookups.allow_generated_names()
        self.imports.publish_named_modules()
        self._describe_modules()

    def _examine_use(self, use: Use) -> Use | None:
        symbol = use.symbol
        if symbol.name in libraries.MODULE_PATHS and not symbol.is_defined:
            return self._path(use)
        if symbol.name == "__annotations__" and not symbol.is_defined:
            self.lookups.keep_all_names(use, "`__annotations__`")
        if not (dotted := self.resolver.outside_name(use)):
            return None
        if dotted == "gettext.install":
            self.injected.add("_")
        elif symbol.name == "builtins":
            self.injected.update(use.rest[:1] if use.ref.flags & STORE else _NEW_BUILTIN.findall(use.statement.code))
        return self.lookups.examine(use, dotted) or self.imports.examine(use, dotted)

    def _obey_declarations(self, statement: Statement) -> None:
        selection, unit = self.selection, statement.unit
        for name in statement.part.declared("uses") or ():
            symbol = self.resolver.symbol(unit, name)
            if symbol.is_defined:
                self.lookups.keep_as_named(symbol, statement, "declares that it uses")
            if is_stored(self.loader, unit, name) and "import_module" in statement.code:
                self.imports.make_importable(statement, name)
            elif not symbol.is_defined:
                raise statement.refusal(
                    f"`# jod: uses` names {name}, which is no name in {unit.label} and no module for `import_module`",
                    "Correct the comment.",
                )
        for name in statement.part.declared("defines") or ():
            symbol = self.resolver.symbol(unit, name)
            selection.pin(symbol, statement)
            selection.rebound.add(symbol)

    def _path(self, use: Use) -> Use | None:
        """A read of `__file__`, `__path__` or the like."""
        unit, name, statement = use.symbol.unit, use.symbol.name, use.statement
        if unit.is_entry or unit.is_loose or unit.module is None:
            return None
        if name != "__file__":
            raise use.refusal(
                f"`{name}` describes the files of {unit.name}, which a script lacks", unit.external_advice
            )
        line = line_start(statement.unit.text, use.span[0]), line_end(statement.unit.text, use.span[0])
        if any(found.start() < use.span[0] < found.end() for found in _NAME_ONLY.finditer(statement.unit.text, *line)):
            own_file = Symbol(unit, name)
            own_file.constant = json.dumps(unit.module.source.file, ensure_ascii=False)
            return use.replaced_by(own_file, use.span[1])
        if statement.part.declared("beside") is None:
            self.file_uses.append(use)
        return None

    # ---- modules as values ----

    def module_as_value(self, use: Use) -> None:
        selection, unit = self.selection, use.symbol.unit
        if use.rest and use.rest[0] not in ("__dict__", "__class__"):
            selection.need_namespace(unit, use.statement, use.rest[:1])
            if use.ref.flags & (STORE | DELETE) and len(use.rest) == 1:
                selection.rebound.add(self.resolver.symbol(unit, use.rest[0]))
            return
        reader = READS_MODULE.search(use.before)
        literal = _LITERAL_NAME.match(use.statement.unit.text, use.span[1]) if reader else None
        selection.need_namespace(unit, use.statement, [literal[2]] if literal else None)
        if not reader:
            selection.writable.add(unit)

    def _describe_modules(self) -> None:
        """Code that is handed a stored module may ask it for what the import system sets."""
        selection = self.selection
        modules = [each.unit for each in selection.members if each.unit in selection.writable]
        for statement, uses in list(selection.uses.items()) if modules else ():
            named = {name for use in uses for name in use.ref.chain[1:]}
            asked = [] if statement.unit.generated else [each for each in statement.detail.traits if each not in named]
            for unit in modules:
                selection.need_namespace(
                    unit, statement, [each for each in asked if each in ("__doc__", "__package__")]
                )
            if not statement.declares_names and (paths := libraries.MODULE_PATHS.intersection(asked)):
                raise statement.refusal(
                    f"this may read `{min(paths)}` of {modules[0].name}, whose files a script lacks",
                    f"If it never does, put `# jod: uses` on the statement. {modules[0].external_advice}",
                )


def _within(use: Use, outer: Use) -> bool:
    return outer.span[0] <= use.span[0] < outer.span[1]
