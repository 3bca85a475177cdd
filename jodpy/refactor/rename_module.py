"""Renames a module or a package, or moves it to another package."""

import os

from jodpy.errors import UsageError
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.program.program import is_star
from jodpy.refactor import groups
from jodpy.refactor.aliases import clashes, is_local
from jodpy.refactor.commit import codebase_for
from jodpy.refactor.draft import Draft, NewImport, Refused, file_for
from jodpy.refactor.follow import follow_in_exports, respell
from jodpy.refactor.imports import is_reexported, is_relative, relative_name
from jodpy.refactor.module_names import follow_module_name
from jodpy.refactor.move import check_module_name
from jodpy.source.model import ALIASED, Import
from jodpy.store.path import DictionaryPath


def plan_module_rename(path: DictionaryPath, given: str, new: str) -> Draft:
    old, new = _full_names(path, given.removeprefix("module:"), new.removeprefix("module:"))
    names = [name for name in path.first.names("module") if f"{name}.".startswith(f"{old}.")]
    draft = Draft(code := codebase_for(path, *names), f"renamed module {old} to {new}")
    draft.module_names[old] = new
    for module in filter(None, map(path.first.module, names)):
        if module.outline.error:
            raise Refused(module.outline.error, "Mend that file. If its syntax is newer, run jod under a newer Python.")
        draft.moved_modules.append(code.unit(module))
    groups.load_group_code(draft, old.rpartition(".")[2])
    _ModuleRename(draft, old, new).follow()
    follow_module_name(draft, old, new)
    return draft


def _full_names(path: DictionaryPath, given: str, new: str) -> tuple[str, str]:
    """If the old name leaves out the packages above it, so may the new one."""
    first = path.first
    if by_file := path.stored_from(given, ["module"]) if os.path.isfile(given) else None:
        given = by_file.name.rpartition(".")[2]
    found = by_file or (None if first.modules_in(given) else path.find(given, ["module"]))
    if found and found.dictionary is not first:
        raise Refused(f"{found.name} is in dictionary {found.dictionary.name}, and only {first.name} is written")
    old = found.name if found else given
    if not ("." in new and first.root_of(new.partition(".")[0]) is not None):
        new = old.removesuffix(given) + new
    if new == old and (module := first.module(old)) and file_for(old, module.source) != module.source.file:
        return old, new  # only its file is renamed, as `mailing-list.py` is to `mailing_list.py`
    if new == old or new.startswith(f"{old}."):
        raise UsageError(f"{old} cannot be moved to {new}", "Give a name outside it.")
    if first.module(new) or first.modules_in(new):
        raise Refused(f"there is already a module {new}", "Choose another name, or `jod move` the words into it.")
    check_module_name(path, new)
    if first.root_of(new.partition(".")[0]) not in (None, first.root_of(old.partition(".")[0])):
        raise Refused(f"{old} and {new} would be in different import roots", "Move the file by hand.")
    return old, new


class _ModuleRename:
    def __init__(self, draft: Draft, old: str, new: str) -> None:
        self.draft, self.code, self.resolver, self.old, self.new = draft, draft.code, draft.code.resolver, old, new
        self.old_parent, _, self.old_name = old.rpartition(".")
        self.new_parent, _, self.new_name = new.rpartition(".")
        self.in_place = self.old_parent == self.new_parent
        self._names: dict[Symbol, str] = {}

    def follow(self) -> None:
        code, draft = self.code, self.draft
        hosts = dict.fromkeys([*draft.moved_modules, *code.units(self.old_name)])
        for unit in (*hosts, *(doctest for host in hosts for doctest in code.embedded(host)), *draft.group_code):
            for statement in unit.statements if unit in draft.moved_modules else code.mentioning(unit, self.old_name):
                for found in statement.imports:
                    self._follow_import(statement, found)
                for use in code.uses(statement):
                    self._follow_use(use)
        for module in (module for module in code.modules() if module.props.get("links")):
            self._relink(code.unit(module))
        self._follow_in_packages()

    def _relink(self, unit: Unit) -> None:
        for name, target in (unit.module.props.get("links", {}) if unit.module else {}).items():
            if self.draft.renamed(target) != target:
                self.draft.relink(unit, name, name, self.draft.renamed(target))

    def _follow_in_packages(self) -> None:
        """A module is an attribute of its package, which loads before it."""
        code, draft, first = self.code, self.draft, self.code.path.first
        parent, home = (
            module and code.unit(module) for module in map(first.module, (self.old_parent, self.new_parent))
        )
        symbol = parent and self.resolver.own_symbol(parent, self.old_name)
        if parent and symbol and self._is_it(symbol) and (self.in_place or not symbol.binders):
            follow_in_exports(draft, parent, self.old_name, self.new_name if self.in_place else "")
        if home and not self._is_it(self.resolver.own_symbol(home, self.new_name)):
            for clash in clashes(code, home, self.new_name):
                raise draft.refusal(*clash, "Choose another name, or rename that one first.")
        for unit in draft.moved_modules if not self.in_place else ():
            pieces = self.new_parent.split(".")
            above = (first.module(".".join(pieces[: end + 1])) for end in range(len(pieces)))
            inside = [package for package in code.loader.packages_of(unit) if package in draft.moved_modules]
            draft.new_packages[unit] = [*(code.unit(module) for module in above if module), *inside]

    # ---- names ----

    def _is_it(self, named: object) -> bool:
        """Whether this is the module, or a name that always stands for it."""
        if isinstance(named, Symbol):
            is_attribute = not named.is_defined and named.full_name == self.old
            return is_attribute or self._is_it(self.resolver.module_of(named))
        return isinstance(named, Unit) and named.name == self.old

    def _name_of(self, symbol: Symbol) -> str:
        """What takes the place of a name for the module. Where that is taken, the old name stays, after an `as`."""
        if symbol not in self._names:
            spellings = {self._spelling(binder) for binder in symbol.binders}
            name = spellings.pop() if len(spellings) == 1 else self.old_name
            if symbol.full_name == self.old and not symbol.home:
                name = self.new_name if self.in_place else self.old_name
            elif symbol.name != self.old_name or not self._is_it(symbol) or not self._is_free(symbol, name):
                name = symbol.name
            self._names[symbol] = name
        return self._names[symbol]

    def _spelling(self, binder: Statement | Binding) -> str:
        if not isinstance(binder, Binding) or binder.found.flags & ALIASED:
            return self.old_name
        if not binder.found.name:
            return self._respelled(binder.statement.unit, self.old_name)
        is_direct = f"{self._stored_name(binder.statement.unit, binder.found)}.{binder.name}" == self.old
        return self.new_name if is_direct and (self.in_place or not is_star(binder)) else self.old_name

    def _is_free(self, symbol: Symbol, name: str) -> bool:
        code, unit, top = self.code, symbol.unit, name.partition(".")[0]
        uses = (use for statement in code.mentioning(unit, symbol.name) for use in code.uses(statement))
        if any(is_local(use, top) for use in uses if use.via[:1] == (symbol,) and top != symbol.name):
            return False
        package = self.resolver.module_of(self.resolver.symbol(unit, top)) if "." in name else None
        if not (package and self.new.startswith(f"{package.name}.")) and any(clashes(code, unit, top)):
            return False
        return bool(symbol.home) or unit in code.snippets or unit.generated or not is_reexported(code, symbol)

    def _stored_name(self, unit: Unit, found: Import) -> str:
        """It is longer than the import's own where the module is found in a folder below the root."""
        units = self.code.loader.find(unit, found.module, found.name)
        return units[0].name.removesuffix(found.module.partition(".")[0]) + found.module if units else ""

    def _respelled(self, unit: Unit, dotted: str, name: str = "") -> str:
        """The new spelling of a module in one of `unit`'s imports, from the same folder if it is still there."""
        stored = self._stored_name(unit, Import(dotted, name, "", 0, 0, 0, 0))
        return self.draft.renamed_module(stored).removeprefix(stored.removesuffix(dotted)) if stored else dotted

    # ---- imports ----

    def _follow_import(self, statement: Statement, found: Import) -> None:
        draft, unit = self.draft, statement.unit
        binding = None if found.name == "*" else self.resolver.binding(statement, found)
        if binding and not found.name:
            return self._follow_plain_import(binding)
        module = self._from_module(unit, found, self._respelled(unit, found.module, found.name))
        if module != self._from_module(unit, found, found.module, was=True):
            draft.import_change(unit, found).module = module
        is_named = binding and f"{self._stored_name(unit, found)}.{found.name}" == self.old
        if binding and is_named and self._is_it(self.resolver.target(binding)):
            alias = self._name_of(binding.symbol)
            if self.in_place:
                return draft.swap_import(unit, found, self.new_name, alias)
            dotted = self._respelled(unit, f"{found.module}.{found.name}")
            parent = dotted.rpartition(".")[0]
            new = NewImport(self._from_module(unit, found, parent), self.new_name) if parent else NewImport(dotted)
            draft.drop_import(unit, found)
            draft.import_after(unit, found, new._replace(alias=alias))
        return None

    def _from_module(self, unit: Unit, found: Import, module: str, was: bool = False) -> str:
        """An import that was relative stays so, if it can."""
        if not unit.module or not is_relative(unit, found):
            return module
        return relative_name((unit.module.source if was else self.draft.source_of(unit)).package, module) or module

    def _follow_plain_import(self, binding: Binding) -> None:
        """`import a.b` binds `a`, and `import a.b as c` does not."""
        draft, unit, found, symbol = self.draft, binding.statement.unit, binding.found, binding.symbol
        if (module := self._respelled(unit, found.module)) == found.module:
            return
        keeps_name = found.flags & ALIASED or (self._is_it(symbol) and self._name_of(symbol) == symbol.name)
        if keeps_name and "." in found.module and not found.flags & ALIASED:
            cause = f"{found.alias} cannot be called {self.new} in this module"
            raise draft.refusal(binding.statement, cause, "Give this import an `as` first.")
        draft.swap_import(unit, found, module, found.alias if keeps_name else module)
        if not (keeps_name or self._is_it(symbol) or module.startswith(f"{found.alias}.")):
            uses = (use for statement in self.code.mentioning(unit, found.alias) for use in self.code.uses(statement))
            if any(use.via[:1] == (symbol,) and self._link_of(use) is None for use in uses):
                draft.import_after(unit, found, NewImport(found.alias))

    # ---- occurrences ----

    def _link_of(self, use: Use) -> int | None:
        """Which name of a chain such as `pkg.old.word` stands for the module."""
        named: Symbol | Unit | None = use.via[0] if use.via else use.symbol
        for link, name in enumerate(use.ref.chain):
            if link:
                module = self.resolver.module_of(named) if isinstance(named, Symbol) else named
                named = self.resolver.member(module, name) if module else None
            if self._is_it(named):
                is_own_name = not link or not isinstance(named, Symbol) or named.full_name == self.old
                return link if name == self.old_name and is_own_name else None
        return None

    def _follow_use(self, use: Use) -> None:
        if self.old_name not in use.ref.chain or (link := self._link_of(use)) is None:
            return
        draft, spans, head = self.draft, use.ref.spans, use.via[0] if use.via else use.symbol
        end = spans[2 * link + 1]
        if not link or self.in_place:
            if (name := self.new_name if link else self._name_of(head)) != self.old_name:
                respell(draft, use, end - len(self.old_name), end, name)
            return
        imports = [binder for binder in head.binders if isinstance(binder, Binding)]
        spelled = ".".join(use.ref.chain[: link + 1])
        plain = [
            bound for bound in imports if f"{bound.found.module}.".startswith(f"{spelled}.") and not bound.found.name
        ]
        name = self._respelled(use.statement.unit, spelled) if plain else self.new
        respell(draft, use, spans[2 * link], end, name)
        for binding in imports[:1] if not plain else ():
            draft.import_after(binding.statement.unit, binding.found, NewImport(name))
