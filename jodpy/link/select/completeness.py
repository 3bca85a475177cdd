"""Once all is selected: refuses the names that nothing defines, and carries what only an import gets right."""

import ast
from collections.abc import Iterator

from jodpy.errors import Refusal, did_you_mean
from jodpy.link.carry.roots import SourceRoots
from jodpy.link.emit import notebooks
from jodpy.link.select.selection import Selection
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Missing, Outside, Statement, Symbol, Use, statement_of
from jodpy.program.loader import Loader
from jodpy.source.files import shown
from jodpy.source.model import DELAYED, GUARDED, LATE, LAZY, NESTED, OPTIONAL, READ, WEAK, Import
from jodpy.source.text import line_end


class Completeness:
    def __init__(self, selection: Selection, roots: SourceRoots) -> None:
        self.selection, self.resolver, self.loader, self.roots = selection, selection.resolver, selection.loader, roots
        self._bindings = [node for node in selection.kept if isinstance(node, Binding)]
        self._optional = {binding.found.module for binding in self._bindings if binding.found.flags & OPTIONAL}

    def check(self) -> set[Symbol]:
        """Returns the names that may be unbound in the script, as they may in the sources."""
        for binding in self._bindings:
            self._check_import(binding)
        for node in self.selection.kept:
            if isinstance(node, Symbol):
                self._check_submodule_clash(node)
        for statement, star in (pair for unit in self.selection.importing.live for pair in unit.stars):
            self.selection.refusals += left_out_import(self.loader, statement, star)
        self._check_added_globals()
        self._check_passed_on()
        return {use.symbol for uses in self.selection.uses.values() for use in uses if not self._is_bound(use)}

    def undefined(self) -> Iterator[tuple[Symbol, str]]:
        """The globals that kept code plainly needs and that no stored code binds, each with a place that needs it."""
        uses = (use for uses in self.selection.uses.values() for use in uses if use.ref.flags & READ)
        needs = [(use.symbol, use.ref.flags, use.statement, use.span[0]) for use in uses]
        for binding in self._bindings:
            if isinstance(target := self.resolver.target(binding), Symbol) and not self.resolver.module_of(target):
                needs.append((target, binding.found.flags, binding.statement, binding.found.start))
        provided = stdlib.BUILTINS | stdlib.MODULE_PATHS
        for symbol, flags, statement, offset in needs:
            is_given = symbol.name in provided or "__getattr__" in symbol.unit.sites
            if not (flags & (GUARDED | OPTIONAL | LAZY | WEAK) or self._exists(symbol) or is_given):
                yield symbol, statement.place(offset)

    def _refuse(self, statement: Statement, cause: str, remedy: str, offset: int) -> None:
        """A user cannot mend an installed distribution, and it works as it is, so it is carried."""
        if self.roots.distribution_of(statement.unit.module):
            self.selection.carry(statement.unit, cause, statement, offset)
        else:
            self.selection.refuse(Refusal(cause, remedy, statement.place(offset)))

    def _exists(self, symbol: Symbol) -> bool:
        return symbol.is_defined or symbol in self.selection.rebound or symbol.name in stdlib.MODULE_HOOKS - {"__all__"}

    def _is_bound(self, use: Use) -> bool:
        """Whether a name is surely bound. If it is not, it is refused, unless the sources allow for that."""
        symbol, flags = use.symbol, use.ref.flags
        if flags & (GUARDED | LAZY | WEAK):
            return False
        if not (flags & READ or use.rest):
            return True
        if self._is_too_early(use):
            cause, remedy = f"{symbol.name} is used before it is defined", "Move its definition above this statement."
        elif self._exists(symbol) or (use.links == 1 and symbol.name in stdlib.BUILTINS):
            return True
        elif use.links > 1:
            cause, remedy = f"{symbol.unit.name} has no {symbol.name}", self._how_to_define(symbol)
        elif symbol.name == "__ipython__":
            self.selection.refuse(refusal_of_magic(use))
            return False
        elif self.loader.is_behind_guards(symbol.unit) or notebooks.is_provided(symbol.name, symbol.unit):
            return False
        else:
            cause, remedy = f"{symbol.name} is used, but is defined nowhere", self._how_to_define(symbol)
        self._refuse(use.statement, cause, remedy, use.span[0])
        return False

    def _is_too_early(self, use: Use) -> bool:
        """Whether only later statements bind what a statement reads, as in a notebook that was run out of order."""
        symbol, statement = use.symbol, use.statement
        if use.ref.flags & (LATE | DELAYED) or symbol.unit is not statement.unit or symbol.home or not symbol.binders:
            return False
        bound_otherwise = symbol in self.selection.rebound or symbol.late_binders or symbol.name in symbol.unit.children
        is_given = symbol.name in stdlib.BUILTINS or symbol.name in stdlib.MODULE_HOOKS
        return statement_of(symbol.binders[0]).number > statement.number and not (bound_otherwise or is_given)

    def _check_import(self, binding: Binding) -> None:
        statement, found, symbol = binding.statement, binding.found, binding.symbol
        target = self.resolver.target(binding)
        if found.name != "*" and (refusals := left_out_import(self.loader, statement, found)):
            self.selection.refusals += refusals
        elif binding in self.resolver.doubtful and (len(symbol.binders) > 1 or symbol.name in stdlib.BUILTINS):
            reason = f"a computed `__all__` decides whether `*` imports {symbol.name}"
            self.selection.carry(statement.unit, reason, statement, found.start)
        elif found.name == "*" and symbol.binders[1:] and self._is_guessed(target):
            reason = f"only the library can tell whether `*` imports {symbol.name}"
            self.selection.carry(statement.unit, reason, statement, found.start)
        elif isinstance(target, Outside) and not self.loader.find_stored(statement.unit, found.module, found.name):
            self.selection.refusals += unresolved_import(self.loader, statement, found)
        elif isinstance(target, Missing):
            self._check_missing(binding, target)
        elif isinstance(target, Symbol) and not self._exists(target) and not self.resolver.module_of(target):
            if self._is_compiled(statement, target.full_name):
                self.selection.carry(target.unit, f"{target.full_name} is compiled", statement, found.start)
            elif not found.flags & (OPTIONAL | GUARDED):
                cause = f"{target.name} is imported, but {target.unit.name} does not define it"
                self._refuse(statement, cause, self._how_to_define(target), found.start)

    def _is_guessed(self, target: object) -> bool:
        return isinstance(target, Symbol) and any(map(self.resolver.is_guessed, target.binders))

    def _check_added_globals(self) -> None:
        """After `settings.LIMIT = 5`, a star or a guarded import finds a name that the module's text does not have."""
        assigned = (symbol for effects in self.selection.analysis.effects.values() for symbol in effects.rebinds)
        added = {symbol.unit for symbol in (*assigned, *self.selection.rebound) if not symbol.is_defined}
        if not added:
            return
        for statement in self.loader.statements:
            for found, units in statement.loads.items():
                if (found.name == "*" or found.flags & OPTIONAL) and found.name and not added.isdisjoint(units[-1:]):
                    self.selection.carry(units[-1], "another module adds a global to it", statement, found.start)

    def _check_passed_on(self) -> None:
        """With `common` carried, nothing would show that `from common import pickle` gives the library."""
        if not (whole := self.resolver.whole):
            return
        for statement, uses in self.selection.uses.items():
            twin = whole.loader.unit(statement.unit.module) if statement.unit.module else None
            if not (twin and twin.began and statement.number in twin.by_number) or statement.unit.generated:
                continue
            linked = {use.span[0]: self.resolver.outside_name(use) for use in uses}
            for use in whole.uses(twin.by_number[statement.number]):
                dotted, imported = whole.outside_name(use), linked.get(use.ref.spans[0])
                sources = (found for found in (use.symbol, *whole.targets(use.symbol)) if isinstance(found, Symbol))
                is_own = not any(self.roots.distribution_of(source.unit.module) for source in sources)
                if dotted and imported and dotted != imported and is_own:
                    self.selection.carry(statement.unit, f"it gets {dotted} through carried code", statement)

    def _check_missing(self, binding: Binding, target: Missing) -> None:
        statement, found = binding.statement, binding.found
        is_caught = found.flags & (OPTIONAL | GUARDED) or (found.flags & NESTED and found.module in self._optional)
        if self._is_compiled(statement, target.what):
            units = self.loader.find(statement.unit, found.module, found.name) or [statement.unit]
            self.selection.carry(units[-1], f"{target.what} is compiled", statement, found.start)
        elif not is_caught and (found.flags & NESTED or statement.unit not in self.selection.importing.strict):
            remedy = f"{how_to_store(statement)} If it is installed apart, use `--external {target.what.lstrip('.')}`."
            self._refuse(statement, f"{target.what} is imported, but is not stored", remedy, found.start)

    def _is_compiled(self, importer: Statement, dotted: str) -> bool:
        """Whether a module that is not stored lies in its package as an extension."""
        package, _, name = dotted.rpartition(".")
        module = (self.loader.find(importer.unit, package) or [importer.unit])[-1].module if package else None
        if module is None or not module.source.is_package:
            return False
        folder = module.source.file.rpartition("/")[0]
        places = [file.place for file in self.roots.of(module).files(folder)]
        return any(place.startswith(f"{folder}/{name}.") and place.endswith((".so", ".pyd")) for place in places)

    def _how_to_define(self, symbol: Symbol) -> str:
        if self.loader.child(symbol.unit, symbol.name):
            return f"Import the submodule: `import {symbol.full_name}`."
        words = (word for dictionary in self.loader.path.dictionaries for word in dictionary.words_ending(symbol.name))
        elsewhere = [word.full_name for word in words]
        hint = f"There is {', '.join(elsewhere[:3])}. " if elsewhere else did_you_mean(symbol.name, symbol.unit.sites)
        if symbol.unit.is_loose:
            return f"{hint}Define or import it. If code makes it at run time, put `# jod: defines NAME` on that code."
        package = self.loader.package_of(symbol.unit).name
        return f"{hint}Define or import it. If code makes it at run time, build with `--carry {package}`."

    def _check_submodule_clash(self, symbol: Symbol) -> None:
        child = None if symbol.home else symbol.unit.children.get(symbol.name)
        if child and symbol.binders and child.finished > (last := statement_of(symbol.binders[-1])).time:
            self.selection.carry(child, f"a later import of {child.name} replaces this {symbol.name}", last)


def unresolved_import(loader: Loader, statement: Statement, found: Import) -> list[Refusal]:
    """The refusal of an import that leads outside, although a stored module may be meant."""
    module, finder = statement.unit.module, loader.finder
    if module is None or not (suspects := finder.suspects(module, found.module, found.name)):
        return []
    return [statement.refusal(*finder.unresolved(module, found.module, suspects), found.start)]


def left_out_import(loader: Loader, statement: Statement, found: Import) -> list[Refusal]:
    """Even under a `try`, the script would behave otherwise than the sources do here."""
    module = statement.unit.module
    if module is None or not (file := loader.finder.left_out(module, found.module, found.name)):
        return []
    place, last = file.parent if file.stem == "__init__" else file.with_suffix(""), found.module.rpartition(".")[2]
    name = f"{found.module}.{found.name}" if place.parts[-2:] == (last, found.name) else found.module
    remedy = how_to_store(statement)
    if found.flags & OPTIONAL or "." not in name:  # nothing else could supply a part of a stored package
        remedy += f" Or build without it: `--external {name}`."
    return [statement.refusal(f"{shown(file)} is imported, but is left out", remedy, found.start)]


def how_to_store(importer: Statement) -> str:
    module = importer.unit.module
    if module and module.dictionary and module.dictionary.project:
        return "If git or the project ignores it, add it to `exclude` in [tool.jod] with a `!` before it."
    return "Store it with `jod put`."


def refusal_of_magic(use: Use) -> Refusal:
    text, start = use.statement.unit.text, use.span[0]
    line = ast.literal_eval(use.arguments()[0]) if use.arguments() else text[start : line_end(text, start)]
    cause = f"a magic or shell command works only in IPython: {str(line).strip().splitlines()[0]}"
    return use.refusal(cause, "Write it in Python, or give its cell the tag `jod-skip`.")
