"""Makes every reference follow a definition to its new name or module."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.program.codebase import whole_words
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.program import is_star
from jodpy.refactor.aliases import Aliases, clashes, is_local
from jodpy.refactor.draft import Draft, NewImport
from jodpy.refactor.imports import address, reason_to_load
from jodpy.source.model import ALIASED, IN_TEMPLATE, PINNED, STORE


class _Spelling(NamedTuple):
    """A way to name a module."""

    line: NewImport
    dotted: str
    head: Unit  # what the first name of `dotted` stands for


def follow(draft: Draft, words: Sequence[Aliases]) -> list[Use]:
    """Draft the edits. Returns each `module.word` that no longer goes through that module."""
    draft.relocations += [aliases.relocation for aliases in words]
    requalified = [use for aliases in words for use in _Follower(aliases).follow()]
    for aliases in words:
        for binding in aliases.bindings if not aliases.relocation.in_place else ():
            if draft.code.resolver.target(binding) is aliases.old and not is_star(binding):
                _keep_loading(draft, binding, aliases.old.unit)
    return requalified


def _keep_loading(draft: Draft, binding: Binding, source: Unit) -> None:
    """An import that no longer takes anything from a module may still have to load it."""
    unit, found = binding.statement.unit, binding.found
    beside = (other for other in binding.statement.imports if other.start == found.start)
    if all(draft.is_dropped(unit, other) for other in beside) and (reason := reason_to_load(draft, binding, source)):
        free = not any(clashes(draft.code, unit, found.module.partition(".")[0]))
        bound = draft.code.resolver.origin(draft.code.resolver.symbol(unit, found.module.partition(".")[0]))
        alias = "" if free or isinstance(bound, Unit) else f"_{found.module.replace('.', '_')}"
        draft.import_change(unit, found).after.insert(0, NewImport(found.module, alias=alias))
        draft.note(f"{draft.code.host(unit).label} still imports {source.name}, {reason}")


def respell(draft: Draft, use: Use, start: int, end: int, text: str) -> None:
    """Change part of an occurrence, whose spelling may show in what the program does."""
    if use.ref.flags & PINNED and not use.ref.flags & IN_TEMPLATE:
        cause = f"{'.'.join(use.ref.chain[: use.links])} cannot be changed here without changing what it means"
        raise draft.refusal(use, cause, "Rewrite that line first.")
    if any(brace < start < equals for brace, equals, _ in use.statement.detail.debug_fields):
        draft.risk_at(use, "the name is printed")
    elif use.ref.flags & IN_TEMPLATE:
        draft.risk_at(use, "a t-string hands the name itself to the code that reads it")
    draft.edit(use.statement.unit, start, end, text)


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
                    replace_name(draft, unit, syntax.span(node), old, new)


def replace_name(draft: Draft, unit: Unit, span: tuple[int, int], old: str, new: str) -> None:
    """In a string or a comment that is known to name it."""
    for found in whole_words(old).finditer(unit.text, *span):
        draft.edit(unit, *found.span(), new)


class _Follower:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases, self.old, self.new = aliases, aliases.old, aliases.relocation
        self.draft, self.code, self.resolver = aliases.draft, aliases.code, aliases.resolver

    def follow(self) -> list[Use]:
        aliases, new, old = self.aliases, self.new, self.old
        aliases.refuse_early_reads()
        requalified = []
        for use in aliases.uses:
            if use.symbol is old and use.links > 1 and not new.in_place:
                self._requalify(use)
                requalified.append(use)
            else:
                self._follow_use(use)
        for binding in aliases.bindings:
            self._follow_import(binding)
        for symbol in aliases.lost:
            renamed = symbol.full_name.removesuffix(symbol.name) + new.name
            self.draft.full_names[symbol.full_name] = new.full_name if symbol is old else renamed
            if aliases.name_of(symbol) != symbol.name:
                follow_in_exports(self.draft, symbol.unit, symbol.name, new.name)
                self._follow_in_directives(symbol)
        first = statement_of(self.code.own_binders(old)[0]) if not new.in_place else None
        if first and aliases.stays_bound and not self._has_it(old, first):
            self.draft.add_import(old.unit, self._import(old.unit, aliases.name_of(old)), first.part.code)
        return requalified

    def _import(self, importer: Unit, alias: str, like: Binding | None = None) -> NewImport:
        return NewImport(address(self.code, importer, self.new.unit, like), self.new.name, alias)

    def _import_after(self, binding: Binding, new: NewImport) -> None:
        is_sure = any(self.old.name in maker.part.sure for maker in self.code.makers(self.old))
        if is_star(binding) and (binding in self.resolver.doubtful or not is_sure):
            self.draft.risk_at(binding.statement, f"this star import supplies {self.old.name} only at times")
        self.draft.import_after(binding.statement.unit, binding.found, new)

    def _follow_in_directives(self, symbol: Symbol) -> None:
        unit = symbol.unit
        for part in (statement.part for statement in unit.statements):
            if symbol.name in (*(part.declared("uses") or ()), *(part.declared("defines") or ())):
                start = part.start
                for line in unit.text[part.start : part.end].split("\n"):
                    if "jod:" in line:
                        span = start + line.index("jod:"), start + len(line)
                        replace_name(self.draft, unit, span, symbol.name, self.new.name)
                    start += len(line) + 1

    # ---- occurrences ----

    def _follow_use(self, use: Use) -> None:
        unit, name, end = use.statement.unit, self.aliases.name_of(use.symbol), use.span[1]
        if name != use.symbol.name:
            if not unit.text.endswith(use.symbol.name, *use.span):
                raise self.draft.refusal(
                    use, f"{use.symbol.name} is spelled otherwise here", "Rewrite that line first."
                )
            respell(self.draft, use, end - len(use.symbol.name), end, name)
        if use.symbol is not self.old:
            return
        host = self.code.host(unit)
        if use.symbol.name in host.links and host not in self.draft.group_code:
            self.draft.relink(host, use.symbol.name, name, self.new.full_name)
        elif unit in self.code.snippets and not (self.new.in_place or self.aliases.stays_bound or self._is_cut(unit)):
            self.draft.add_import(unit, self._import(unit, name), 0)  # only this doctest still needs the word

    def _is_cut(self, doctest: Unit) -> bool:
        return any(doctest in self.code.doctests_in(statement) for statement in self.draft.cuts)

    def _requalify(self, use: Use) -> None:
        """Change `old_module.word`, and add the import that the new spelling needs."""
        name = self.new.name
        if use.statement.unit is not self.new.unit and use.statement not in self.draft.cuts:
            name = f"{self._import_new_module(use)}.{name}"
        elif use.ref.flags & STORE and use.ref.scope and not use.rest:
            raise self.draft.refusal(use, "this would assign a local", "Use `global` there first.")
        respell(self.draft, use, *use.span, name)

    def _import_new_module(self, use: Use) -> str:
        """Returns the name that the module has where this occurrence stands."""
        unit = use.statement.unit
        # In a package's `__init__.py`, a submodule has its name without any import of it.
        head = next((binder for binder in use.via[0].binders if isinstance(binder, Binding)), None)
        head = head if head and not is_star(head) else None
        spellings = self._spellings(head.statement.unit if head else unit, head)
        line, dotted, module = next(spelling for spelling in spellings if self._is_usable(use, spelling))
        known = self.resolver.symbol(unit, dotted)
        in_time = known.binders and statement_of(known.binders[0]).number < use.statement.number
        if in_time and self.resolver.module_of(known) is module:
            return dotted
        if head:
            self._import_after(head, line)
        else:
            self.draft.add_import(unit, line, use.statement.part.code)
        return dotted

    def _spellings(self, importer: Unit, like: Binding | None) -> Iterator[_Spelling]:
        """Ways to name the new module, first the one that is most like this import. The last few are surely free."""
        home = self.new.unit
        dotted = address(self.code, importer, home, like)
        package, dot, last = dotted.rpartition(".")
        package = package if package.strip(".") else package + dot
        top = None if dotted.startswith(".") else self.code.loader.find(importer, dotted.partition(".")[0])
        plain = [_Spelling(NewImport(dotted), dotted, top[0])] if top else []
        short = [_Spelling(NewImport(package, last), last, home)] if package and last else []
        is_short = not like or like.found.name or like.found.flags & ALIASED
        yield from [*short, *plain] if is_short else [*plain, *short]
        alias = home.name.replace(".", "_")
        while alias := f"{alias}_":
            yield _Spelling(NewImport(dotted if top else home.name, alias=alias), alias, home)

    def _is_usable(self, use: Use, spelling: _Spelling) -> bool:
        unit, name = use.statement.unit, spelling.dotted.partition(".")[0]
        if name == use.ref.chain[0] or is_local(use, name):
            return name == use.ref.chain[0] and self.resolver.module_of(use.via[0]) is spelling.head
        is_the_module = self.resolver.module_of(self.resolver.symbol(unit, name)) is spelling.head
        return is_the_module or not any(clashes(self.code, unit, name))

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
        elif not isinstance(target, Symbol) or aliases.name_of(target) == target.name:
            return
        elif is_star(binding):
            if (alias != new.name or self._hides_it(target)) and aliases.is_wanted(binding):
                self._import_after(binding, NewImport(address(self.code, unit, target.unit, binding), new.name, alias))
        elif self._has_it(binding.symbol, binding.statement):
            self.draft.drop_import(unit, binding.found)
        else:
            self.draft.swap_import(unit, binding.found, new.name, alias)

    def _hides_it(self, source: Symbol) -> bool:
        """Whether a star import of this module would not supply the new name."""
        return self.new.name.startswith("_") and self.resolver.listed_exports(source.unit) is None

    def _follow_fallback(self, binding: Binding) -> None:
        """An import of the same name in the word's own module, as in `try: import x` / `except: x = None`."""
        found = binding.found
        if not found.name and found.alias != found.module and not found.flags & ALIASED:
            raise self.draft.refusal(binding.statement, "this import binds the name too", "Give it an `as` first.")
        if self.aliases.is_rename and not is_star(binding):
            self.draft.swap_import(binding.statement.unit, found, found.name or found.module, self.new.name)

    def _repoint(self, binding: Binding, alias: str) -> None:
        unit, aliases = binding.statement.unit, self.aliases
        if not is_star(binding):
            self.draft.drop_import(unit, binding.found)
        elif (aliases.stays_bound and alias == aliases.name_of(self.old)) or not aliases.is_wanted(binding):
            return
        if not self._has_it(binding.symbol, binding.statement):
            self._import_after(binding, self._import(unit, alias, binding))

    def _has_it(self, symbol: Symbol, bound_by: Statement) -> bool:
        """Whether a module already imports the kept word, early enough to stand in for `symbol`."""
        kept = self.resolver.own_symbol(symbol.unit, self.new.name)
        if kept is symbol or not (kept.binders and self.aliases.is_kept_word(kept) and self.aliases.follows(symbol)):
            return False
        first = statement_of(kept.binders[0])
        between = [other for other in symbol.unit.statements if bound_by.number < other.number < first.number]
        return all(statement.part.kind == "import" for statement in (first, *between))
