"""Code that finds a module's globals by name: `globals()`, `eval`, frames, and names inside strings."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from jodpy.effects import libraries
from jodpy.program.graph import Namespace, Statement, Symbol, Unit, Use

if TYPE_CHECKING:
    from jodpy.link.select import Selection

DECLARE = "Say which with `# jod: uses NAME...` on this statement, or with `# jod: defines NAME...` if it makes them."

_FRAME_LOOKUP = re.compile(r"""(f_globals|__globals__)(\[|\.get\()\s*+(?!["']__)|getattr\(\s*(inspect\.)?getmodule\(""")
# What stands after or before a `globals()`, and shows what is done with it.
_ONE_KEY = re.compile(r"""(?:\[|\.get\()\s*(["'])(?!__)(\w+)\1\s*[],)](\s*=(?!=))?""")
_KEY_TEST = re.compile(r"""(["'])(?!__)(\w+)\1\s+(?:not\s+)?in\s+$""")
_ONLY_WRITES = re.compile(r"\[[^][]*(\[[^][]*\][^][]*)*\]\s*=(?!=)|\.update\(")
_ONLY_READS = re.compile(r"\[(?!.*\]\s*\S?=(?!=))|\.(get|items|keys|values|copy)\(")
_READ_AS_MAPPING = re.compile(r"(\bin |\*\*|% *|(format_map|substitute)\()$")


class Lookups:
    def __init__(self, selection: Selection) -> None:
        self.selection, self.resolver = selection, selection.resolver
        self.open: list[tuple[Use, str]] = []  # those that will see all the script's globals
        self._generating: dict[Unit, Statement] = {}  # modules whose globals are made at run time

    def examine(self, use: Use, dotted: str) -> Use | None:
        """Keep what a use of this outside name may look up. Returns the use that replaces it, if any does."""
        match dotted:
            case "builtins.eval" | "builtins.exec":
                self._evaluation(use, dotted.removeprefix("builtins."))
            case "builtins.globals" | "builtins.locals" | "builtins.vars" | "builtins.dir":
                return self._globals(use, dotted.removeprefix("builtins."))
            case _ if dotted in libraries.WRITES_CALLERS_GLOBALS:
                self.keep_all_names(use, f"`{dotted}`", writes=True)
            case _ if dotted in libraries.RUNS_IN_MAIN or (
                dotted in libraries.SEARCHES_MAIN and _is_given_nothing(use)
            ):
                self.keep_all_names(use, f"`{dotted}`")
        return None

    def in_strings(self, statement: Statement, uses: list[Use]) -> None:
        """Some libraries look up their caller's globals by the names in a string, and so can code with a frame."""
        unit, code = statement.unit, statement.code
        for name in libraries.globals_named_in(code, unit.text):
            if any(found is None and each.part.kind == "statement" for each, found in unit.sites.get(name, ())):
                self.keep_as_named(self.resolver.symbol(unit, name), statement, "names in a query")
        if (entry := self.selection.loader.entry) and "__main__ import" in code:  # as in the set-up for `timeit`
            for name in re.findall(r"\w+", " ".join(re.findall(r"from __main__ import ([\w, ]+)", code))):
                if name in entry.sites:
                    self.keep_as_named(self.resolver.symbol(entry, name), statement, "imports in a string")
        if uses and ("getmodule" in code or "globals" in code) and _FRAME_LOOKUP.search(code):
            self.keep_all_names(uses[0], "a lookup in a frame's or a function's globals")

    def keep_as_named(self, symbol: Symbol, statement: Statement, how: str) -> None:
        value = self.selection.need_value(symbol, statement, how)
        if isinstance(value, Namespace):
            value.name = symbol.name  # a name for a module has no value of its own, so the module's object takes it
        self.selection.pin(value, statement)

    def keep_all_names(self, use: Use, what: str, writes: bool = False) -> None:
        """Keep each of the module's names that may be meant, under its own spelling."""
        statement, unit = use.statement, use.statement.unit
        if statement.declares_names:
            return
        if unit.is_loose:
            raise use.refusal(f"{what} may reach any word", DECLARE)
        self.open.append((use, what))
        if writes:
            self._generating.setdefault(unit, statement)
        mentioned = names_in_literal_code(use)
        for name in self.all_names(unit):
            if mentioned is not None and name not in mentioned:
                continue
            if name not in libraries.MODULE_HOOKS and name not in unit.children:
                self.keep_as_named(self.resolver.symbol(unit, name), statement, f"may reach through {what}")

    def all_names(self, unit: Unit) -> list[str]:
        for statement, found in unit.stars:
            if self.resolver.imported_module(statement, found) is None and libraries.star_names(found.module) is None:
                raise statement.refusal(
                    f"all the names of {unit.name} are needed, and those from `{found.module}` cannot be listed",
                    "Import the names that are used in place of `*`.",
                )
        return self.resolver.names_of(unit)

    def _evaluation(self, use: Use, name: str) -> None:
        statement, given = use.statement, use.arguments()[1:2]
        if not given or (isinstance(given[0], ast.Constant) and given[0].value is None):
            mentioned = names_in_literal_code(use)
            binds_only_locals = use.ref.scope and mentioned is not None and "global" not in mentioned
            self.keep_all_names(use, f"`{name}`", writes=name == "exec" and not binds_only_locals)
        elif not statement.declares_names and any(
            self.resolver.is_stored_module(statement, node) for node in ast.walk(given[0])
        ):
            raise use.refusal(
                f"`{name}` needs a true dict, not a stored module's names", "Give it a dict of what it may use."
            )

    def _globals(self, use: Use, name: str) -> Use | None:
        statement, unit = use.statement, use.statement.unit
        if not use.ref.after or use.arguments() or (name != "globals" and use.ref.scope) or statement.declares_names:
            return None
        before, after = use.before, use.after
        if re.search(r"__import__\([^()]*(\(\), *)?$", before):
            return None  # only its `__package__` is looked at
        if key := _ONE_KEY.match(after) or _KEY_TEST.search(before):
            symbol = self.resolver.symbol(unit, key[2])
            self.keep_as_named(symbol, statement, "looks up")
            if key.lastindex == 3:
                self.selection.rebound.add(symbol)
            return None
        read_whole = bool(_READ_AS_MAPPING.search(before))
        writes = not (name == "dir" or read_whole or _ONLY_READS.match(after)) or before.endswith("del ")
        needs_true_dict = name == "dir" or not (read_whole or after.startswith(("[", ".")))
        has_company = sum(not each.generated and bool(each.statements) for each in self.selection.loader.loaded) > 1
        if needs_true_dict or not has_company or unit.is_loose:
            self.keep_all_names(use, f"`{name}()`", writes)
            return None
        self.selection.need_namespace(unit, statement, [] if _ONLY_WRITES.match(after) else None)
        if writes:
            self._generating.setdefault(unit, statement)
        return use.replaced_by(unit.namespace, use.ref.after, ".__dict__")

    def allow_generated_names(self) -> None:
        """Where kept code writes to a module's globals by a computed name, any name that is read may be one."""
        selection, rehearsal = self.selection, self.selection.rehearsal
        for namespace in list(selection.members):
            thing = rehearsal.heap.module(namespace.unit)
            writers = (each for each, effects in rehearsal.effects.items() if thing in effects.touched)
            if writer := next((each for each in writers if each in selection.kept), None):
                self._generating.setdefault(namespace.unit, writer)
        for unit, writer in self._generating.items():
            selection.writable.add(unit)
            kept = [each for each in unit.symbols.values() if each in selection.kept]
            values = [each for each in kept if not self.resolver.module_of(each)]
            read = [each for each in values if each.name not in libraries.MODULE_HOOKS]
            selection.rebound.update(read)
            if unit.namespace in selection.members:
                selection.need_namespace(unit, writer, [each.name for each in read])
            if any(use.statement.unit is unit for use, _ in self.open):
                for symbol in read:
                    selection.pin(symbol, writer)


def names_in_literal_code(use: Use) -> set[str] | None:
    """All that `eval` or `exec` can look up, where its code is written out. None for any other lookup."""
    match use.symbol.name, use.arguments():
        case "eval" | "exec", [ast.Constant(value=str(code)), *_]:
            names = set(re.findall(r"\w+", code))
            looks_further = names & {"eval", "exec", "globals", "locals", "vars", "dir"}
            return None if looks_further or not code.isascii() else names
    return None


def _is_given_nothing(use: Use) -> bool:
    """Whether a call has no positional argument."""
    return not re.match(r"\(\s*+(?!\)|\w+\s*=)", use.statement.unit.text[use.ref.spans[-1] : use.ref.after])
