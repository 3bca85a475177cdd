"""Makes every reference follow a definition to its new name or module."""

import ast
import re
from collections.abc import Iterator, Sequence

from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import is_star
from jodpy.refactor.aliases import Aliases, clashes, is_local
from jodpy.refactor.draft import Draft, NewImport
from jodpy.refactor.imports import address, reason_to_load
from jodpy.source.model import ALIASED, IN_TEMPLATE, PINNED, STORE

_DIRECTIVE = re.compile(r"#\s*jod:\s*(uses|defines)\b.*")


def follow(draft: Draft, words: Sequence[Aliases]) -> list[Use]:
    """Draft the edits. Returns each `module.word` that no longer goes through that module."""
    draft.relocations += [aliases.relocation for aliases in words]
    requalified = [use for aliases in words for use in _Follower(aliases).follow()]
    for aliases in words:
        if not aliases.relocation.in_place:
            for binding in aliases.bindings:
                if draft.code.resolver.target(binding) is aliases.old and not is_star(binding):
                    _keep_loading(draft, binding, aliases.old.unit)
    return requalified


def _keep_loading(draft: Draft, binding: Binding, source: Unit) -> None:
    """An import that no longer takes anything from a module may still have to load it."""
    code, unit, imported = draft.code, binding.statement.unit, binding.found
    beside = (other for other in binding.statement.imports if other.start == imported.start)
    if all(draft.is_dropped(unit, other) for other in beside) and (reason := reason_to_load(draft, binding, source)):
        top = code.resolver.symbol(unit, imported.module.partition(".")[0])
        is_taken = any(clashes(code, unit, top.name)) and not isinstance(code.resolver.origin(top), Unit)
        alias = f"_{imported.module.replace('.', '_')}" if is_taken else ""
        draft.import_change(unit, imported).after.insert(0, NewImport(imported.module, alias=alias))
        draft.note(f"{code.host(unit).label} still imports {source.name}, {reason}")


def respell(draft: Draft, use: Use, start: int, end: int, text: str) -> None:
    """Change part of an occurrence, whose spelling may show in what the program does."""
    if use.ref.flags & IN_TEMPLATE:
        draft.risk(use, "a t-string hands the name itself to the code that reads it")
    elif use.ref.flags & PINNED:
        cause = f"{'.'.join(use.ref.chain[: use.links])} cannot be changed here without changing what it means"
        raise draft.refusal(use, cause, "Rewrite that line first.")
    elif any(brace < start < equals for brace, equals, _ in use.statement.detail.debug_fields):
        draft.risk(use, "the name is printed")
    elif use.via and start == use.ref.spans[0] and any(binder.part.kind == "delete" for binder in use.head.binders):
        draft.risk(use, f"{use.head.name} may have been deleted by then")
    draft.edit(use.statement.unit, start, end, text)


def unqualify(draft: Draft, use: Use, name: str) -> None:
    """Make `module.word` into `word`, where both will be in one module."""
    if use.ref.flags & STORE and use.ref.scope and not use.rest:
        raise draft.refusal(use, "this would assign a local", "Use `global` there first.")
    if not use.symbol.binders:
        draft.risk(use, f"if {name} is not set, this would raise NameError and no longer AttributeError")
    respell(draft, use, *use.span, name)


def follow_in_exports(draft: Draft, unit: Unit, old: str, new: str) -> None:
    """Change a name in `__all__`, or take it out if the new one is listed already or is empty."""
    goes = not new or new in (draft.code.resolver.listed_exports(unit) or ())
    for statement in draft.code.mentioning(unit, old):
        if statement.part.kind == "statement" and any(ref.chain[0] == "__all__" for ref in statement.detail.refs):
            syntax = statement.syntax
            for node, text in syntax.strings():
                if goes and text == old and isinstance(display := syntax.parents[node], ast.List | ast.Tuple):
                    draft.unlisted.setdefault((unit, *syntax.span(display)), []).append(old)
                else:
                    draft.replace_name(unit, syntax.span(node), old, new)


class _Follower:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases, self.old, self.new = aliases, aliases.old, aliases.relocation
        self.draft, self.code, self.resolver = aliases.draft, aliases.code, aliases.resolver

    def follow(self) -> Iterator[Use]:
        aliases, new, old = self.aliases, self.new, self.old
        aliases.refuse_other_meanings()
        for use in aliases.all_uses:
            if use.symbol is old and use.links > 1 and not new.in_place:
                self._requalify(use)
                yield use
            else:
                self._follow_use(use)
        for binding in aliases.bindings:
            self._follow_import(binding)
        for symbol in aliases.lost:
            self._follow_global(symbol)
        if not new.in_place and aliases.stays_bound:
            first = statement_of(self.code.own_binders(old)[0])
            if not self._has_kept_word(old, first):
                self.draft.add_import(old.unit, self._import(old.unit, aliases.name_of(old)), first.part.code)

    def _import(self, importer: Unit, alias: str, like: Binding | None = None) -> NewImport:
        return NewImport(address(self.code, importer, self.new.unit, like), self.new.name, alias)

    def _import_after(self, binding: Binding, new: NewImport) -> None:
        is_sure = any(self.old.name in maker.part.sure for maker in self.code.makers(self.old))
        if is_star(binding) and (binding in self.resolver.doubtful or not is_sure):
            self.draft.risk(binding.statement, f"this star import supplies {self.old.name} only at times")
        self.draft.import_after(binding, new)

    def _follow_global(self, symbol: Symbol) -> None:
        """In groups, `__all__` and `# jod:` comments."""
        draft, unit, name = self.draft, symbol.unit, self.new.name
        renamed = symbol.full_name.removesuffix(symbol.name) + name
        draft.full_names[symbol.full_name] = self.new.full_name if symbol is self.old else renamed
        if self.aliases.is_renamed(symbol):
            follow_in_exports(draft, unit, symbol.name, name)
            for part in (statement.part for statement in unit.statements if statement.declares_names):
                for directive in _DIRECTIVE.finditer(unit.text, part.start, part.end):
                    draft.replace_name(unit, (directive.end(1), directive.end()), symbol.name, name)

    # ---- occurrences ----

    def _follow_use(self, use: Use) -> None:
        draft, unit, old_name = self.draft, use.statement.unit, use.symbol.name
        if (name := self.aliases.name_of(use.symbol)) != old_name:
            if not unit.text.endswith(old_name, *use.span):
                raise draft.refusal(use, f"{old_name} is spelled otherwise here", "Rewrite that line first.")
            respell(draft, use, use.span[1] - len(old_name), use.span[1], name)
        if use.symbol is not self.old:
            return
        if old_name in (host := self.code.host(unit)).links and host not in draft.group_code:
            draft.relink(host, old_name, name, self.new.full_name)
        elif host is not unit and not (self.new.in_place or self.aliases.stays_bound or unit in draft.cut_doctests):
            draft.add_import(unit, self._import(unit, name))  # only this doctest still needs the word

    def _requalify(self, use: Use) -> None:
        """Change `old_module.word`, and add the import that the new spelling needs."""
        if use.statement.unit is self.new.unit or use.statement in self.draft.cuts:
            unqualify(self.draft, use, self.new.name)
        else:
            respell(self.draft, use, *use.span, f"{self._import_new_module(use)}.{self.new.name}")

    def _import_new_module(self, use: Use) -> str:
        """Returns the name that the module has where this occurrence stands."""
        # The import of the old module. In a package's `__init__.py`, a submodule has its name without one.
        unit, like = use.statement.unit, next((bound for bound in use.head.bindings[:1] if not is_star(bound)), None)
        for line, head in self._spellings(like.statement.unit if like else unit, like):
            dotted = line.alias or line.name or line.module
            if self._is_usable(use, dotted.partition(".")[0], head):
                break
        known = self.resolver.symbol(unit, dotted)
        is_in_time = known.binders and statement_of(known.binders[0]).number < use.statement.number
        if is_in_time and self.resolver.module_of(known) is head:
            return dotted
        if like:
            self._import_after(like, line)
        else:
            self.draft.add_import(unit, line, use.statement.part.code)
        return dotted

    def _spellings(self, importer: Unit, like: Binding | None) -> Iterator[tuple[NewImport, Unit]]:
        """Endless ways to import the new module, each with what it binds. The first is in the style of `like`."""
        home, dotted = self.new.unit, address(self.code, importer, self.new.unit, like)
        package, dot, last = dotted.rpartition(".")
        top = None if dotted.startswith(".") else self.code.loader.find(importer, dotted.partition(".")[0])
        plain = [(NewImport(dotted), top[0])] if top else []
        short = [(NewImport(package if package.strip(".") else package + dot, last), home)] if dot and last else []
        yield from [*short, *plain] if not like or like.found.name or like.found.flags & ALIASED else [*plain, *short]
        alias = home.name.replace(".", "_")
        while alias := f"{alias}_":
            yield NewImport(dotted if top else home.name, alias=alias), home

    def _is_usable(self, use: Use, name: str, module: Unit) -> bool:
        """Whether `name` stands for `module` at this occurrence, or is free to."""
        if name == use.ref.chain[0] or is_local(use, name):
            return name == use.ref.chain[0] and self.resolver.module_of(use.head) is module
        is_bound_to_it = self.resolver.module_of(self.resolver.symbol(use.statement.unit, name)) is module
        return is_bound_to_it or not any(clashes(self.code, use.statement.unit, name))

    # ---- imports ----

    def _follow_import(self, binding: Binding) -> None:
        aliases, new, unit = self.aliases, self.new, binding.statement.unit
        alias, target = aliases.name_of(binding.symbol), self.resolver.target(binding)
        if binding.symbol is self.old:
            self._follow_fallback(binding)
        elif aliases.is_in_new_module(binding):
            self.draft.drop_import(unit, binding.found)
        elif target is self.old and not new.in_place:
            self._repoint(binding, alias)
        elif not isinstance(target, Symbol) or not aliases.is_renamed(target):
            return
        elif is_star(binding):
            is_private = new.name.startswith("_") and self.resolver.listed_exports(target.unit) is None
            if (alias != new.name or is_private) and aliases.is_wanted(binding):  # the star would not supply it
                self._import_after(binding, NewImport(address(self.code, unit, target.unit, binding), new.name, alias))
        elif self._has_kept_word(binding.symbol, binding.statement):
            self.draft.drop_import(unit, binding.found)
        else:
            self.draft.swap_import(unit, binding.found, new.name, alias)

    def _follow_fallback(self, binding: Binding) -> None:
        """An import of the same name in the word's own module, as in `try: import x` / `except: x = None`."""
        imported = binding.found
        if not imported.name and imported.alias != imported.module and not imported.flags & ALIASED:
            raise self.draft.refusal(binding.statement, "this import binds the name too", "Give it an `as` first.")
        if self.aliases.is_rename and not is_star(binding):
            self.draft.swap_import(binding.statement.unit, imported, imported.name or imported.module, self.new.name)

    def _repoint(self, binding: Binding, alias: str) -> None:
        """Import the word from its new module."""
        unit, aliases = binding.statement.unit, self.aliases
        if not is_star(binding):
            self.draft.drop_import(unit, binding.found)
        elif (aliases.stays_bound and alias == aliases.name_of(self.old)) or not aliases.is_wanted(binding):
            return
        if not self._has_kept_word(binding.symbol, binding.statement):
            self._import_after(binding, self._import(unit, alias, binding))

    def _has_kept_word(self, symbol: Symbol, bound_by: Statement) -> bool:
        """Whether a module already imports the word that a merge keeps, early enough to stand in for `symbol`."""
        kept = self.resolver.own_symbol(symbol.unit, self.new.name)
        if kept is symbol or not (kept.binders and self.aliases.is_kept_word(kept) and self.aliases.follows(symbol)):
            return False
        first = statement_of(kept.binders[0])
        between = [other for other in symbol.unit.statements if bound_by.number < other.number < first.number]
        return all(statement.part.kind == "import" for statement in (first, *between))
