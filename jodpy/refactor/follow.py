"""Makes every reference follow a definition to its new name or module.

A word is known by a chain of names: its own, then one in each module that imports it. A name
that is imported without `as` changes with the one before it; an alias ends the chain.
"""

import ast
import re
from collections.abc import Iterator

from jodpy.analyze.codebase import imports_in, mentioning, whole_words
from jodpy.analyze.effects import first_effect
from jodpy.analyze.syntax import text_of
from jodpy.link.graph import Binding, Statement, Symbol, Unit, Use, statement_of
from jodpy.refactor.draft import Draft, Shift
from jodpy.refactor.groups import Frame, replaces
from jodpy.refactor.imports import Imports, from_line, still_imports
from jodpy.source.guards import last_name
from jodpy.source.model import ALIASED, LOCAL, PINNED, STORE

_DIRECTIVE = re.compile(r"#\s*jod:\s*(?:uses|defines)\b.*")


class Follower:
    def __init__(self, imports: Imports, shift: Shift, frames: dict[Unit, Frame], is_rename: bool = False) -> None:
        """In a rename, a name that is taken is refused. Otherwise the old name stays there, as an alias."""
        self.imports, self.shift, self.frames, self.is_rename = imports, shift, frames, is_rename
        self.draft: Draft = imports.draft
        self.code, self.resolver = imports.code, imports.code.resolver
        self.old = shift.old
        self.uses: list[Use] = []  # of the word, under any name that is in the chain
        self.bindings: list[Binding] = []
        self.retired: list[Use] = []  # `module.word`, whose module name may now be unused
        self._follows: dict[Symbol, bool] = {}
        self._gather()

    def _gather(self) -> None:
        names = {
            self.old.name,
            *(
                each.alias
                for statement in self.shift.unit.statements
                for each in imports_in(statement)
                if each.name == self.old.name
            ),
        }
        hosts = self.code.units(*names)
        for unit in [*hosts, *(each for host in hosts for each in self.code.embedded(host)), *self.frames]:
            for statement in mentioning(unit, names):
                named = [use for use in self.code.uses(statement) if use.symbol.name in names]
                self.uses += [use for use in named if self._leads_here(use.symbol)]
                bindings = [each for each in self.code.bindings(statement) if names & {each.name, each.symbol.name}]
                self.bindings += [each for each in bindings if each.symbol is self.old or self._imports_it(each)]
        for unit in self.code.star_importers():
            binders = self.resolver.own_symbol(unit, self.old.name).binders
            self.bindings += [
                each for each in binders if _is_star(each) and isinstance(each, Binding) and self._imports_it(each)
            ]

    def _imports_it(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        return isinstance(target, Symbol) and self._leads_here(target)

    def _leads_here(self, symbol: Symbol) -> bool:
        if symbol is self.old or self.old in self.code.sources(symbol):
            return True
        frame = self.frames.get(symbol.unit)
        return bool(frame and symbol.name == self.old.name and symbol.binders and replaces(self.code, frame, self.old))

    # ---- which names change ----

    def follows(self, symbol: Symbol) -> bool:
        """Whether this name for the word becomes the new one."""
        if symbol not in self._follows:
            self._follows[symbol] = False  # also the answer in a cycle
            self._follows[symbol] = self._is_in_chain(symbol) and self._is_free(symbol)
        return self._follows[symbol]

    @property
    def chain(self) -> list[Symbol]:
        """The modules' globals that lose their name or their place."""
        symbols = dict.fromkeys([self.old, *(each.symbol for each in self.bindings if self.follows(each.symbol))])
        renamed = self.shift.name != self.old.name
        return [each for each in symbols if each is self.old or (renamed and self._is_global(each))]

    def _is_global(self, symbol: Symbol) -> bool:
        return not symbol.home and symbol.unit not in self.code.snippets and symbol.unit not in self.frames

    def _is_in_chain(self, symbol: Symbol) -> bool:
        if symbol is self.old or (
            symbol.unit in self.frames and not any(isinstance(each, Binding) for each in symbol.binders)
        ):
            return True
        if symbol.home and not all(isinstance(each, Binding) and each.found.flags & LOCAL for each in symbol.binders):
            return False
        binders = [each for each in symbol.binders if not self._is_beside_the_point(each)]
        if symbol.late_binders or not binders or not all(isinstance(each, Binding) for each in binders):
            return False
        return all(isinstance(each, Binding) and self._passes_name_on(each) for each in binders)

    def _is_beside_the_point(self, binder: Statement | Binding) -> bool:
        if isinstance(binder, Statement):
            return binder.part.kind == "delete"
        return _is_star(binder) and self.resolver.imported_module(binder.statement, binder.found) is None

    def _passes_name_on(self, binding: Binding) -> bool:
        target = self.resolver.target(binding)
        if not isinstance(target, Symbol) or not self._leads_here(target):
            return False
        if self._comes_home(binding):
            return True
        repointed = target is self.old and not self.shift.in_place
        return binding.symbol.name == binding.name and (repointed or self.follows(target))

    def _comes_home(self, binding: Binding) -> bool:
        """Whether the word's new module imports it, which it need not do any more."""
        return binding.statement.unit is self.shift.unit and not self.shift.in_place

    def _is_free(self, symbol: Symbol) -> bool:
        name = self.shift.name
        if name == symbol.name or (symbol is self.old and not self.is_rename and self.shift.in_place):
            return True
        obstacle = next(self._obstacles(symbol), None)
        if obstacle and (self.is_rename or symbol.unit is self.shift.unit):
            unit, offset, cause = obstacle
            raise self.draft.refusal(unit, offset, cause, "Choose another name, or rename that one first.")
        return not obstacle

    def _obstacles(self, symbol: Symbol) -> Iterator[tuple[Unit, int, str]]:
        name = self.shift.name
        bare = [use for use in self.uses if use.symbol is symbol and use.links == 1]
        for unit in dict.fromkeys([] if symbol.home else [symbol.unit, *(use.statement.unit for use in bare)]):
            rival = self.resolver.symbol(unit, name)
            if self._is_new_home(rival):
                continue
            sure = [each for each in rival.binders if not self._is_beside_the_point(each)]
            for statement in [*map(statement_of, sure), *rival.late_binders]:
                yield (
                    statement.unit,
                    statement.part.code,
                    f"{self.code.host(statement.unit).label} already has a {name}",
                )
            if name in unit.children or (unit.module and self.code.loader.child(unit, name)):
                yield unit, 0, f"{unit.name} already has a module {name}"
            for use in (each for statement in mentioning(unit, [name]) for each in self.code.uses(statement)):
                if use.symbol is rival:
                    yield unit, use.span[0], f"this {name} would be captured, and mean {self.old.full_name}"
        for use in bare:
            scopes = use.statement.detail.scopes
            if any(name in scopes[each].names for each in use.statement.scopes_around(use.ref.scope)):
                yield use.statement.unit, use.span[0], f"{symbol.name} would be captured here by the local {name}"

    def _is_new_home(self, symbol: Symbol) -> bool:
        return not self.is_rename and self.resolver.origin(symbol) is self.resolver.own_symbol(
            self.shift.unit, self.shift.name
        )

    # ---- the edits ----

    @property
    def staying_uses(self) -> list[Use]:
        """The bare uses that are left behind in the word's old module."""
        own = (use for use in self.uses if use.symbol is self.old and use.statement.unit is self.old.unit)
        return [use for use in own if use.links == 1 and use.statement not in self.draft.cuts]

    @property
    def stays_bound(self) -> bool:
        """Whether the old module must go on offering the word."""
        unit, name = self.old.unit, self.old.name
        assert unit.module
        is_public = unit.module.source.is_package and not name.startswith("_")
        return bool(self.staying_uses) or is_public or name in (unit.module.outline.exports or ())

    def follow(self) -> None:
        shift = self.shift
        for use in self.uses:
            self._follow_use(use)
        for binding in self.bindings:
            self._follow_import(binding)
        for symbol in self.chain:
            renamed = f"{symbol.full_name.removesuffix(symbol.name)}{shift.name}"
            self.draft.full_names[symbol.full_name] = shift.full_name if symbol is self.old else renamed
            if symbol.name != shift.name and self.follows(symbol):
                self._follow_in_text(symbol)
        if not shift.in_place and self.stays_bound and not self._has_it(self.old.unit, None):
            alias = shift.name if self.follows(self.old) else self.old.name
            line = from_line(self.imports.address(self.old.unit, shift.unit), shift.name, alias)
            self.imports.add(self.old.unit, line, statement_of(self.old.binders[0]).part.code)

    def _follow_use(self, use: Use) -> None:
        unit, shift, (start, end) = use.statement.unit, self.shift, use.span
        leaves = use.symbol is self.old and not shift.in_place
        if leaves and use.links > 1:
            self.retired.append(use)
            return self.draft.edit(unit, start, end, self._through_module(use))
        name = shift.name if self.follows(use.symbol) else use.symbol.name
        if name != use.symbol.name and (use.ref.flags & PINNED or not unit.text.endswith(use.symbol.name, start, end)):
            cause = f"inside this class, {use.symbol.name} cannot be changed without changing what it means"
            raise self.draft.refusal(unit, start, cause, "Rewrite that line first.")
        if name != use.symbol.name:
            self.draft.edit(unit, end - len(use.symbol.name), end, name)
            if any(brace < start < equals for brace, equals, _ in use.statement.detail.debug_fields):
                self.draft.doubt(unit, start, "the name is printed")
        host = self.code.host(unit)
        if use.symbol is self.old and use.symbol.name in host.links and host not in self.frames:
            self.draft.relink(host, use.symbol.name, name, shift.full_name)
        elif leaves and unit in self.code.snippets and not self.stays_bound and not self._is_cut(unit):
            self.draft.edit(unit, 0, 0, from_line(self.imports.address(unit, shift.unit), shift.name, name) + "\n")
        return None

    def _is_cut(self, doctest: Unit) -> bool:
        return any(doctest in self.code.doctests_in(each) for each in self.draft.cuts)

    def _through_module(self, use: Use) -> str:
        """What replaces `old_module.word`, with the import that it needs."""
        unit, home, name = use.statement.unit, self.shift.unit, self.shift.name
        if unit is home or use.statement in self.draft.cuts:
            if use.ref.flags & STORE and use.ref.scope and not use.rest:
                raise self.draft.refusal(unit, use.span[0], "this would assign a local", "Use `global` there first.")
            return name
        head = next(each for each in use.via[0].binders if isinstance(each, Binding))
        address = self.imports.address(head.statement.unit, home, head)
        package, dot, last = address.rpartition(".")
        package = package if package.strip(".") else package + dot
        top = self.code.loader.find(unit, address.partition(".")[0]) if not address.startswith(".") else None
        choices = [
            (f"from {package} import {each}", each.rpartition(" ")[2], home)
            for each in (last, f"{last} as {last}_")
            if package and last
        ]
        if top:
            is_plain = not head.found.name and not head.found.flags & ALIASED
            choices.insert(0 if is_plain else len(choices), (f"import {address}", address, top[0]))
        choices.append(
            (f"import {home.name} as {home.name.replace('.', '_')}_", f"{home.name.replace('.', '_')}_", home)
        )
        line, spelled, meant = next(each for each in choices if self._can_name(use, each[1].partition(".")[0], each[2]))
        known = self.resolver.symbol(unit, spelled)
        if (
            self.resolver.module_of(known) is not meant
            or not known.binders
            or statement_of(known.binders[0]).number > use.statement.number
        ):
            self.imports.add_after(head, line)
        return f"{spelled}.{name}"

    def _can_name(self, use: Use, name: str, module: Unit) -> bool:
        statement = use.statement
        if name == use.ref.chain[0] and self.resolver.module_of(use.via[0]) is module:
            return True
        if any(name in statement.detail.scopes[each].names for each in statement.scopes_around(use.ref.scope)):
            return False
        symbol = self.resolver.symbol(statement.unit, name)
        is_read = any(
            each.symbol is symbol for one in mentioning(statement.unit, [name]) for each in self.code.uses(one)
        )
        return self.resolver.module_of(symbol) is module or not (symbol.is_defined or is_read)

    def _follow_import(self, binding: Binding) -> None:
        shift, found, unit = self.shift, binding.found, binding.statement.unit
        alias = shift.name if self.follows(binding.symbol) else binding.symbol.name
        target = self.resolver.target(binding)
        if binding.symbol is self.old:  # an import that the word's definition is the fallback for
            if not found.name and found.alias != found.module and not found.flags & ALIASED:
                raise self.draft.refusal(unit, found.start, "this import binds the name too", "Give it an `as` first.")
            if self.is_rename and found.name != "*":
                self.imports.swap(binding, found.name or found.module, alias)
        elif self._comes_home(binding):
            self.imports.drop(binding)
        elif target is self.old and not shift.in_place:
            self._repoint(binding, alias)
        elif found.name != "*" and isinstance(target, Symbol) and self.follows(target):
            if not self.is_rename and alias == shift.name != binding.name and self._has_it(unit, binding):
                self.imports.drop(binding)
            else:
                self.imports.swap(binding, shift.name, alias)
        elif isinstance(target, Symbol) and self.follows(target) and alias != shift.name and self._is_wanted(binding):
            self.imports.add_after(
                binding, from_line(self.imports.address(unit, target.unit, binding), shift.name, alias)
            )

    def _repoint(self, binding: Binding, alias: str) -> None:
        unit, shift = binding.statement.unit, self.shift
        if _is_star(binding):
            supplied = self.stays_bound and alias == (shift.name if self.follows(self.old) else self.old.name)
            if supplied or not self._is_wanted(binding):
                return
        else:
            self.imports.drop(binding)
        if alias != shift.name or not self._has_it(unit, binding):
            self.imports.add_after(
                binding, from_line(self.imports.address(unit, shift.unit, binding), shift.name, alias)
            )
        source = self.old.unit
        if (
            source not in self.code.loader.packages_of(shift.unit)
            and not still_imports(self.imports, unit, source)
            and (effect := first_effect(self.code, source))
            and effect not in self.draft.cuts
        ):
            self.imports.add_after(binding, f"import {binding.found.module}")
            self.draft.notes[
                f"{self.code.host(unit).label} still imports {source.name}, for what {effect.place()} does"
            ] = None

    def _has_it(self, unit: Unit, by: Binding | None) -> bool:
        """Whether a module already has the word under its new name, early enough to stand in for `by`."""
        symbol = self.resolver.own_symbol(unit, self.shift.name)
        if symbol is self.old or (by and symbol is by.symbol) or not symbol.binders or not self._is_new_home(symbol):
            return False
        first, needed = statement_of(symbol.binders[0]), by.statement if by else statement_of(self.old.binders[0])
        between = [each for each in unit.statements if needed.number < each.number < first.number]
        return first.part.kind == "import" and all(each.part.kind == "import" for each in between)

    def _is_wanted(self, star: Binding) -> bool:
        """Whether anything may read a name that a star import supplies."""
        module = star.statement.unit.module
        passed_on = any(self.resolver.target(each) is star.symbol for each in self.bindings)
        return (
            bool(module and module.source.is_package)
            or passed_on
            or any(use.symbol is star.symbol for use in self.uses)
        )

    def _follow_in_text(self, symbol: Symbol) -> None:
        """`__all__`, the types in `cast`, and `# jod:` comments."""
        unit, pattern = symbol.unit, whole_words(symbol.name)
        for statement in mentioning(unit, [symbol.name]):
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
            call, parent = syntax.call_around(node), syntax.parents[node]
            if exports and listed and text_of(node) == symbol.name and isinstance(parent, ast.List | ast.Tuple):
                from jodpy.refactor.lists import display_without

                start, end = syntax.span(parent)
                self.draft.edit(symbol.unit, start, end, display_without(symbol.unit.text[start:end], symbol.name))
            elif exports or (call and last_name(call.func) == "cast"):
                yield syntax.span(node)


def _is_star(binder: Statement | Binding) -> bool:
    return isinstance(binder, Binding) and binder.found.name == "*"
