"""Renames a module or a package, or moves it to another package."""

import os
from functools import cache

from jodpy.errors import UsageError
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.program.loader import require_readable
from jodpy.program.program import is_star
from jodpy.refactor import groups
from jodpy.refactor.aliases import clashes, is_local
from jodpy.refactor.draft import Draft, NewImport, Refused, file_for
from jodpy.refactor.follow import follow_in_exports, respell
from jodpy.refactor.imports import folder_searched, is_reexported, relative_name
from jodpy.refactor.module_names import follow_module_name
from jodpy.refactor.targets import codebase_for, require_module_name, require_writable
from jodpy.source.model import ALIASED, Import
from jodpy.source.module import Source
from jodpy.store.path import DictionaryPath


def plan_module_rename(path: DictionaryPath, given: str, new: str) -> Draft:
    old, new = _full_names(path, given.removeprefix("module:"), new.removeprefix("module:"))
    names = [name for name in path.first.names("module") if f"{name}.".startswith(f"{old}.")]
    draft = Draft(codebase_for(path, *names), f"renamed module {old} to {new}")
    draft.module_names[old] = new
    for module in filter(None, map(path.first.module, names)):
        require_readable(module)
        draft.moved_modules.append(draft.code.unit(module))
    _ModuleRename(draft, old, new).follow()
    follow_module_name(draft, old, new)
    return draft


def _full_names(path: DictionaryPath, given: str, new: str) -> tuple[str, str]:
    """If the old name leaves out the packages above it, so may the new one."""
    first = path.first
    if by_file := path.stored_from(given, ["module"]) if os.path.isfile(given) else None:
        given = by_file.name.rpartition(".")[2]
    if found := by_file or (None if first.modules_in(given) else path.find(given, ["module"])):
        require_writable(path, found.name, found.dictionary)
    old = found.name if found else given
    if not ("." in new and first.root_of(new.partition(".")[0]) is not None):
        new = old.removesuffix(given) + new
    if new == old and (module := first.module(old)) and file_for(old, module.source) != module.source.file:
        return old, new  # only its file is renamed, as `mailing-list.py` is to `mailing_list.py`
    if new == old or new.startswith(f"{old}."):
        raise UsageError(f"{old} cannot be moved to {new}", "Give a name outside it.")
    if first.module(new) or first.modules_in(new):
        raise Refused(f"there is already a module {new}", "Choose another name, or `jod move` the words into it.")
    require_module_name(path, new)
    if first.root_of(new.partition(".")[0]) not in (None, first.root_of(old.partition(".")[0])):
        raise Refused(f"{old} and {new} would be in different import roots", "Move the file by hand.")
    return old, new


class _ModuleRename:
    def __init__(self, draft: Draft, old: str, new: str) -> None:
        self.draft, self.code, self.resolver, self.old, self.new = draft, draft.code, draft.code.resolver, old, new
        self.old_parent, _, self.old_name = old.rpartition(".")
        self.new_parent, _, self.new_name = new.rpartition(".")
        self.in_place = self.old_parent == self.new_parent
        self._name_of = cache(self._choose_name)

    def follow(self) -> None:
        code, draft = self.code, self.draft
        doctests = (doctest for unit in draft.moved_modules for doctest in code.embedded(unit))
        for unit in dict.fromkeys([*draft.moved_modules, *doctests, *groups.units_naming(draft, self.old_name)]):
            for statement in unit.statements if unit in draft.moved_modules else code.mentioning(unit, self.old_name):
                for imported in statement.imports:
                    (self._follow_from_import if imported.name else self._follow_plain_import)(statement, imported)
                for use in code.uses(statement):
                    self._follow_use(use)
        for module in code.modules():
            for name, target in (module.props.get("links") or {}).items():
                if draft.renamed(target) != target:
                    draft.relink(code.unit(module), name, name, draft.renamed(target))
        self._follow_in_packages()

    def _follow_in_packages(self) -> None:
        """A module is an attribute of its package, which loads before it."""
        code, draft, pieces = self.code, self.draft, self.new_parent.split(".")
        parent, home = map(self._stored, (self.old_parent, self.new_parent))
        symbol = parent and self.resolver.own_symbol(parent, self.old_name)
        if symbol and self._is_module(symbol) and (self.in_place or not symbol.binders):
            follow_in_exports(draft, symbol.unit, self.old_name, self.new_name if self.in_place else "")
        if home and not self._is_module(self.resolver.own_symbol(home, self.new_name)):
            for clash in clashes(code, home, self.new_name):
                raise draft.refusal(*clash, "Choose another name, or rename that one first.")
        if self.in_place:
            return
        for unit in draft.moved_modules:
            above = (self._stored(".".join(pieces[: end + 1])) for end in range(len(pieces)))
            inside = (package for package in code.loader.packages_of(unit) if package in draft.moved_modules)
            draft.new_packages[unit] = [*filter(None, above), *inside]

    def _stored(self, name: str) -> Unit | None:
        return self.code.unit(module) if (module := self.code.path.first.module(name)) else None

    # ---- names ----

    def _is_module(self, named: object) -> bool:
        """Whether this is the renamed module, or a name that always stands for it."""
        if isinstance(named, Symbol):
            is_attribute = not named.is_defined and named.full_name == self.old
            return is_attribute or self._is_module(self.resolver.module_of(named))
        return isinstance(named, Unit) and named.name == self.old

    def _choose_name(self, symbol: Symbol) -> str:
        """What takes the place of a name for the module. Where that is taken, the old name stays, after an `as`."""
        if symbol.full_name == self.old and not symbol.home:
            return self.new_name if self.in_place else self.old_name
        names = set(map(self._bound_by, symbol.binders))
        can_follow = symbol.name == self.old_name and len(names) == 1 and self._is_module(symbol)
        return name if can_follow and self._is_free(symbol, name := names.pop()) else symbol.name

    def _bound_by(self, binder: Statement | Binding) -> str:
        """The name that an import of the module would give it from now on."""
        if not isinstance(binder, Binding) or binder.found.flags & ALIASED:
            return self.old_name
        if not binder.found.name:
            return self._respelled(binder.statement.unit, self.old_name)
        return self.new_name if self._takes_it(binder) and (self.in_place or not is_star(binder)) else self.old_name

    def _takes_it(self, binding: Binding) -> bool:
        """Whether it is `from package import module`, as opposed to an import from a module that passes it on."""
        folder = folder_searched(self.code, binding.statement.unit, *binding.found[:2])
        return f"{folder}{binding.found.module}.{binding.name}" == self.old

    def _is_free(self, symbol: Symbol, name: str) -> bool:
        code, unit, top = self.code, symbol.unit, name.partition(".")[0]
        uses = (use for use in code.uses_in(code.mentioning(unit, symbol.name)) if use.head is symbol)
        if top != symbol.name and any(is_local(use, top) for use in uses):
            return False
        package = self.resolver.module_of(self.resolver.symbol(unit, top)) if "." in name else None
        is_new_package = package and self.new.startswith(f"{package.name}.")
        return bool(is_new_package or not any(clashes(code, unit, top))) and not is_reexported(code, symbol)

    def _respelled(self, unit: Unit, dotted: str, name: str = "") -> str:
        """The new spelling of a module in one of `unit`'s imports, from the same folder if it is still there."""
        folder = folder_searched(self.code, unit, dotted, name)
        return dotted if folder is None else self.draft.renamed_module(folder + dotted).removeprefix(folder)

    # ---- imports ----

    def _follow_from_import(self, statement: Statement, imported: Import) -> None:
        draft, unit = self.draft, statement.unit

        def written(module: str, importer: Source) -> str:
            """An import that was relative stays so, if it can."""
            return (statement.is_relative(imported) and relative_name(importer.package, module)) or module

        module = written(self._respelled(unit, imported.module, imported.name), draft.source_of(unit))
        if module != written(imported.module, unit.source):
            draft.import_change(unit, imported).module = module
        binding = self.resolver.binding(statement, imported) if imported.name == self.old_name else None
        if not (binding and self._takes_it(binding) and self._is_module(self.resolver.target(binding))):
            return
        if self.in_place:
            draft.swap_import(unit, imported, self.new_name, self._name_of(binding.symbol))
        else:
            parent, _, name = self._respelled(unit, f"{imported.module}.{imported.name}").rpartition(".")
            spelled = (written(parent, draft.source_of(unit)), name) if parent else (name, "")
            draft.drop_import(unit, imported)
            draft.import_after(binding, NewImport(*spelled, self._name_of(binding.symbol)))

    def _follow_plain_import(self, statement: Statement, imported: Import) -> None:
        """`import a.b` binds `a`, and `import a.b as c` does not."""
        draft, unit, symbol = self.draft, statement.unit, self.resolver.binding(statement, imported).symbol
        if (module := self._respelled(unit, imported.module)) == imported.module:
            return
        keeps_name = imported.flags & ALIASED or (self._is_module(symbol) and self._name_of(symbol) == symbol.name)
        if keeps_name and "." in imported.module and not imported.flags & ALIASED:
            cause = f"{imported.alias} cannot be called {self.new} in this module"
            raise draft.refusal(statement, cause, "Give this import an `as` first.")
        draft.swap_import(unit, imported, module, imported.alias if keeps_name else module)
        if not (keeps_name or self._is_module(symbol) or module.startswith(f"{imported.alias}.")):
            uses = self.code.uses_in(self.code.mentioning(unit, imported.alias))
            if any(use.head is symbol and self._link_of(use) is None for use in uses):  # they need the old package
                draft.import_change(unit, imported).after.append(NewImport(imported.alias))

    # ---- occurrences ----

    def _link_of(self, use: Use) -> int | None:
        """Which name of a chain such as `pkg.old.word` stands for the module."""
        named: Symbol | Unit | None = use.head
        for link, name in enumerate(use.ref.chain):
            if link:
                module = self.resolver.module_of(named) if isinstance(named, Symbol) else named
                named = self.resolver.member(module, name) if module else None
            if self._is_module(named):
                is_own_name = not link or not isinstance(named, Symbol) or named.full_name == self.old
                return link if name == self.old_name and is_own_name else None
        return None

    def _follow_use(self, use: Use) -> None:
        if self.old_name not in use.ref.chain or (link := self._link_of(use)) is None:
            return
        draft, (start, end) = self.draft, use.ref.spans[2 * link : 2 * link + 2]
        if not link or self.in_place:
            if (name := self.new_name if link else self._name_of(use.head)) != self.old_name:
                respell(draft, use, end - len(self.old_name), end, name)
            return
        spelled, imports = ".".join(use.ref.chain[: link + 1]), use.head.bindings
        if any(f"{bound.found.module}.".startswith(f"{spelled}.") and not bound.found.name for bound in imports):
            respell(draft, use, start, end, self._respelled(use.statement.unit, spelled))  # that import follows
        else:
            respell(draft, use, start, end, self.new)
            for binding in imports[:1]:
                draft.import_after(binding, NewImport(self.new))
