"""Makes every reference follow a definition to its new name or module."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from jodpy.analyze.codebase import is_star, whole_words
from jodpy.analyze.syntax import text_of
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.refactor.chain import Chain, is_local
from jodpy.refactor.imports import Imports, from_line, still_imports
from jodpy.refactor.loading import lasting_effect
from jodpy.source.model import ALIASED, CAUGHT, OPTIONAL, PINNED, STORE, WEAK

_DIRECTIVE = re.compile(r"#\s*jod:\s*(?:uses|defines)\b.*")


class _Spelling(NamedTuple):
    """A way to name a module."""

    line: str  # the import
    dotted: str
    head: Unit  # what the first name of `dotted` stands for


def follow(chain: Chain, imports: Imports) -> list[Use]:
    """Draft the edits. Returns each `module.word` that no longer goes through that module."""
    chain.refuse_early_reads()
    return _Follower(chain, imports).follow()


class _Follower:
    def __init__(self, chain: Chain, imports: Imports) -> None:
        self.chain, self.imports, self.shift, self.old = chain, imports, chain.shift, chain.old
        self.draft, self.code, self.resolver = chain.draft, chain.code, chain.resolver

    def follow(self) -> list[Use]:
        chain, shift, old = self.chain, self.shift, self.old
        retired = []
        for use in chain.uses:
            if use.symbol is old and use.links > 1 and not shift.in_place:
                self._requalify(use)
                retired.append(use)
            else:
                self._follow_use(use)
        for binding in chain.bindings:
            self._follow_import(binding)
        for symbol in chain.lost:
            renamed = symbol.full_name.removesuffix(symbol.name) + shift.name
            self.draft.full_names[symbol.full_name] = shift.full_name if symbol is old else renamed
            if chain.name_of(symbol) != symbol.name:
                self._follow_in_text(symbol)
        first = statement_of(self.code.own_binders(old)[0]) if not shift.in_place else None
        if first and chain.stays_bound and not self._has_it(old, first):
            self.imports.add(old.unit, self._line(old.unit, chain.name_of(old)), first.part.code)
        return retired

    def _line(self, importer: Unit, alias: str, like: Binding | None = None) -> str:
        return from_line(self.imports.address(importer, self.shift.unit, like), self.shift.name, alias)

    # ---- occurrences ----

    def _follow_use(self, use: Use) -> None:
        unit, name = use.statement.unit, self.chain.name_of(use.symbol)
        if name != use.symbol.name:
            self._respell(use, name)
        if use.symbol is not self.old:
            return
        host = self.code.host(unit)
        if use.symbol.name in host.links and host not in self.chain.frames:
            self.draft.relink(host, use.symbol.name, name, self.shift.full_name)
        elif unit in self.code.snippets and not (self.shift.in_place or self.chain.stays_bound or self._is_cut(unit)):
            self.draft.edit(unit, 0, 0, self._line(unit, name) + "\n")  # only this doctest still needs the word

    def _respell(self, use: Use, name: str) -> None:
        unit, (start, end), old = use.statement.unit, use.span, use.symbol.name
        if use.ref.flags & PINNED or not unit.text.endswith(old, start, end):
            cause = f"inside this class, {old} cannot be changed without changing what it means"
            raise self.draft.refusal(unit, start, cause, "Rewrite that line first.")
        self.draft.edit(unit, end - len(old), end, name)
        if any(brace < start < equals for brace, equals, _ in use.statement.detail.debug_fields):
            self.draft.doubt(unit, start, "the name is printed")

    def _is_cut(self, doctest: Unit) -> bool:
        return any(doctest in self.code.doctests_in(each) for each in self.draft.cuts)

    def _requalify(self, use: Use) -> None:
        """Change `old_module.word`, and add the import that the new spelling needs."""
        unit, name = use.statement.unit, self.shift.name
        if unit is not self.shift.unit and use.statement not in self.draft.cuts:
            name = f"{self._import_new_module(use)}.{name}"
        elif use.ref.flags & STORE and use.ref.scope and not use.rest:
            raise self.draft.refusal(unit, use.span[0], "this would assign a local", "Use `global` there first.")
        self.draft.edit(unit, *use.span, name)

    def _import_new_module(self, use: Use) -> str:
        """Returns the name that the module has where this occurrence stands."""
        unit = use.statement.unit
        # In a package's `__init__.py`, a submodule has its name without any import of it.
        head = next((each for each in use.via[0].binders if isinstance(each, Binding)), None)
        spellings = self._spellings(head.statement.unit if head else unit, head)
        line, dotted, module = next(each for each in spellings if self._is_usable(use, each))
        known = self.resolver.symbol(unit, dotted)
        in_time = known.binders and statement_of(known.binders[0]).number < use.statement.number
        if in_time and self.resolver.module_of(known) is module:
            return dotted
        if head:
            self.imports.add_after(head, line)
        else:
            self.imports.add(unit, line, use.statement.part.code)
        return dotted

    def _spellings(self, importer: Unit, like: Binding | None) -> Iterator[_Spelling]:
        """Ways to name the new module, first the one that is most like this import. The last few are surely free."""
        home = self.shift.unit
        address = self.imports.address(importer, home, like)
        package, dot, last = address.rpartition(".")
        package = package if package.strip(".") else package + dot
        top = None if address.startswith(".") else self.code.loader.find(importer, address.partition(".")[0])
        plain = [_Spelling(f"import {address}", address, top[0])] if top else []
        short = [_Spelling(from_line(package, last, last), last, home)] if package and last else []
        is_short = not like or like.found.name or like.found.flags & ALIASED
        yield from [*short, *plain] if is_short else [*plain, *short]
        alias = home.name.replace(".", "_")
        while alias := f"{alias}_":
            yield _Spelling(f"import {home.name if not top else address} as {alias}", alias, home)

    def _is_usable(self, use: Use, spelling: _Spelling) -> bool:
        unit, name = use.statement.unit, spelling.dotted.partition(".")[0]
        if name == use.ref.chain[0] or is_local(use, name):
            return name == use.ref.chain[0] and self.resolver.module_of(use.via[0]) is spelling.head
        symbol = self.resolver.symbol(unit, name)
        if self.resolver.module_of(symbol) is spelling.head:
            return True
        uses = (each for one in self.code.mentioning(unit, name) for each in self.code.uses(one))
        return not (self.code.own_binders(symbol) or any(each.symbol is symbol for each in uses))

    # ---- imports ----

    def _follow_import(self, binding: Binding) -> None:
        chain, shift = self.chain, self.shift
        alias, target = chain.name_of(binding.symbol), self.resolver.target(binding)
        if binding.symbol is self.old:
            self._follow_fallback(binding)
        elif chain.comes_home(binding):
            self.imports.drop(binding)
            if target is self.old:
                self._keep_loading(binding)
        elif target is self.old and not shift.in_place:
            self._repoint(binding, alias)
        elif not isinstance(target, Symbol) or chain.name_of(target) == target.name:
            return
        elif is_star(binding):
            if (alias != shift.name or self._hides_it(target)) and chain.is_wanted(binding):
                address = self.imports.address(binding.statement.unit, target.unit, binding)
                self.imports.add_after(binding, from_line(address, shift.name, alias))
        elif self._has_it(binding.symbol, binding.statement):
            self.imports.drop(binding)
        else:
            self.imports.swap(binding, shift.name, alias)

    def _hides_it(self, source: Symbol) -> bool:
        """Whether a star import of this module would not supply the new name."""
        return self.shift.name.startswith("_") and self.resolver.listed_exports(source.unit) is None

    def _follow_fallback(self, binding: Binding) -> None:
        """An import of the same name in the word's own module, as in `try: import x` / `except: x = None`."""
        found = binding.found
        if not found.name and found.alias != found.module and not found.flags & ALIASED:
            cause = "this import binds the name too"
            raise self.draft.refusal(binding.statement.unit, found.start, cause, "Give it an `as` first.")
        if self.chain.is_rename and not is_star(binding):
            self.imports.swap(binding, found.name or found.module, self.shift.name)

    def _repoint(self, binding: Binding, alias: str) -> None:
        unit, chain = binding.statement.unit, self.chain
        if not is_star(binding):
            self.imports.drop(binding)
        elif (chain.stays_bound and alias == chain.name_of(self.old)) or not chain.is_wanted(binding):
            return
        self._keep_loading(binding)
        if not self._has_it(binding.symbol, binding.statement):
            self.imports.add_after(binding, self._line(unit, alias, binding))

    def _keep_loading(self, binding: Binding) -> None:
        if reason := self._why_still_loaded(binding):
            self.imports.add_after(binding, f"import {binding.found.module}")
            self.draft.note(
                f"{self.code.host(binding.statement.unit).label} still imports {self.old.unit.name}, {reason}"
            )

    def _why_still_loaded(self, binding: Binding) -> str:
        """Why an import that loses the word must go on loading its old module, if it must."""
        source, unit = self.old.unit, binding.statement.unit
        if source in self.code.loader.packages_of(self.shift.unit) or still_imports(self.imports, unit, source):
            return ""
        if binding.found.flags & (OPTIONAL | CAUGHT):
            return "to see whether it loads"
        effect = None if binding.found.flags & WEAK else lasting_effect(self.draft, binding, source)
        return f"for what {effect.place()} does" if effect else ""

    def _has_it(self, symbol: Symbol, bound_by: Statement) -> bool:
        """Whether a module already imports the kept word, early enough to stand in for `symbol`."""
        kept = self.resolver.own_symbol(symbol.unit, self.shift.name)
        if kept is symbol or not kept.binders or not self.chain.is_kept_word(kept) or not self.chain.follows(symbol):
            return False
        first = statement_of(kept.binders[0])
        between = [each for each in symbol.unit.statements if bound_by.number < each.number < first.number]
        return all(each.part.kind == "import" for each in (first, *between))

    # ---- strings and comments ----

    def _follow_in_text(self, symbol: Symbol) -> None:
        """`__all__`, the types in `cast`, and `# jod:` comments."""
        unit, pattern = symbol.unit, whole_words(symbol.name)
        for statement in self.code.mentioning(unit, symbol.name):
            spans = [each.span() for each in _DIRECTIVE.finditer(unit.text, statement.part.start, statement.part.end)]
            if "__all__" in statement.code or "cast(" in statement.code:
                spans += self._naming_strings(statement, symbol)
            for found in (each for span in spans for each in pattern.finditer(unit.text, *span)):
                self.draft.edit(unit, *found.span(), self.shift.name)

    def _naming_strings(self, statement: Statement, symbol: Symbol) -> Iterator[tuple[int, int]]:
        syntax = self.code.syntax(statement)
        exports = statement.part.kind == "statement" and any(ref.chain[0] == "__all__" for ref in statement.detail.refs)
        listed = self.shift.name in (self.resolver.listed_exports(symbol.unit) or ())
        for node, _ in syntax.strings():
            parent = syntax.parents[node]
            if exports and listed and text_of(node) == symbol.name and isinstance(parent, ast.List | ast.Tuple):
                self.imports.unlist(symbol, syntax.span(parent))
            elif exports or syntax.called_with(node) == "cast":
                yield syntax.span(node)
