"""Gives each global of the script a spelling that nothing else can capture."""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from jodpy.link.carry.model import FOLDER
from jodpy.link.name.merge import Merger
from jodpy.link.order import Layout
from jodpy.program import stdlib
from jodpy.program.graph import Binding, Outside, Root, Statement, Symbol, Use
from jodpy.source.model import LAZY, LOCAL, QUOTED, WEAK

# After pinned names and roots, lower ranks choose first.
_AMBIENT, _CLASS, _FUNCTION, _NOUN, _IMPORT = range(5)

# The lines that the linker writes use these.
_ALWAYS_BUILTIN = ("globals", "getattr", "__import__", "ImportError", "ModuleNotFoundError")


class _Place(NamedTuple):
    """Where a symbol will be written."""

    statement: Statement
    scope: int
    written: str  # what stands there now, if that spelling is known to be safe


class Names:
    def __init__(self, layout: Layout, roots: Sequence[tuple[Root, Symbol]]) -> None:
        self.layout, self.selection, self.resolver = layout, layout.selection, layout.resolver
        self.merger = Merger(layout)
        self.spellings: dict[Symbol, str] = {}
        self.holders: dict[str, Symbol] = {}
        self.exports: list[tuple[Root, Symbol]] = []  # roots that need an assignment of their own
        self._places: dict[Symbol, list[_Place]] = {}
        self._aliases: dict[Symbol, dict[str, None]] = {}
        self._in_annotations: set[Symbol] = set()  # code may read these as text, so they are the last to be renamed
        self._collect([symbol for _, symbol in roots])
        self._avoid = {symbol.name for symbol in self._places} | {root.name for root, _ in roots} | stdlib.BUILTINS
        scopes = (scope for statement in self.selection.uses for scope in statement.detail.scopes)
        self._avoid.update(name for scope in scopes for name in scope.names)
        self._taken = {*_ALWAYS_BUILTIN, FOLDER}
        self._choose(roots)

    def of(self, symbol: Symbol) -> str:
        """The spelling of `symbol`. One that is not in the script keeps its name."""
        canonical = self.merger.canonical(symbol)
        return self.spellings.get(canonical, canonical.name)

    def has(self, symbol: Symbol) -> bool:
        return self.merger.canonical(symbol) in self.spellings

    def fresh(self, *wishes: str) -> str:
        """A name that nothing in the script uses in any scope."""
        usable = [
            word
            for word in (re.sub(r"\W", "_", wish) for wish in wishes)
            if word.isidentifier() and not keyword.iskeyword(word)
        ]
        usable = [f"_{word.lstrip('_')}" if word.startswith("__") else word for word in usable] or ["_word"]
        name = next(word for word in _numbered(usable) if word not in self._taken and word not in self._avoid)
        self._taken.add(name)
        return name

    def is_inlined(self, use: Use) -> bool:
        """Whether a read of `__name__` or `__package__` becomes a literal."""
        symbol = use.symbol
        plain = symbol.constant and not symbol.binders and self.merger.is_fixed(symbol) and symbol.name != "__doc__"
        return bool(plain) and not use.ref.flags & QUOTED

    def classes_misled_by(self, symbol: Symbol, name: str) -> list[Statement]:
        """The classes of other modules from which this spelling would hide a builtin.

        A decorator such as `dataclass` writes methods that look for `hash` or `type` among the script's globals.
        """
        statements = self.selection.uses if name in stdlib.BUILTINS else ()
        classes = (found for found in statements if any(scope.is_class for scope in found.detail.scopes))
        return [found for found in classes if found.unit is not symbol.unit and _may_get_methods(found)]

    # ---- where each symbol is written ----

    def _collect(self, roots: list[Symbol]) -> None:
        for statement, bindings in self.layout.content.items():
            for use in self.selection.uses.get(statement, ()):
                self._collect_use(use)
            for binding in bindings:
                self._collect_binding(binding)
        for symbol in (*roots, *self.selection.pinned):
            self._place(symbol, None)
        for statement, uses in self.selection.uses.items():
            for use in uses:
                if use.ref.flags & WEAK and self.merger.canonical(use.symbol) in self._places:
                    self._place(use.symbol, _Place(statement, use.ref.scope, self._written(use)))

    def _collect_use(self, use: Use) -> None:
        dangling = (
            use.ref.flags & LAZY and self.merger.is_ambient(use.symbol) and use.symbol.name not in stdlib.BUILTINS
        )
        if use.ref.flags & LAZY:
            self._in_annotations.add(self.merger.canonical(use.symbol))
        if not use.ref.flags & WEAK and not dangling and not self.is_inlined(use):
            self._place(use.symbol, _Place(use.statement, use.ref.scope, self._written(use)))

    @staticmethod
    def _written(use: Use) -> str:
        return use.ref.chain[0] if use.links == 1 and not use.ref.flags & LOCAL else ""

    def _collect_binding(self, binding: Binding) -> None:
        symbol, target = binding.symbol, self.resolver.target(binding)
        if self.resolver.module_of(symbol) or (
            self.merger.canonical(symbol) is not symbol and not isinstance(target, Outside)
        ):
            return
        self._place(symbol, None)
        if isinstance(target, Symbol):
            self._place(target, _Place(binding.statement, binding.found.scope, ""))

    def _place(self, symbol: Symbol, place: _Place | None) -> None:
        canonical = self.merger.canonical(symbol)
        if not canonical.home:
            self._places.setdefault(canonical, []).extend([place] if place else ())
            self._aliases.setdefault(canonical, {})[symbol.name] = None

    def _is_captured(self, symbol: Symbol, name: str) -> bool:
        for statement, scope, written in self._places[symbol]:
            if written == name or not scope:
                continue
            if name.startswith("__") and not name.endswith("__"):
                return True  # a class around it would mangle the name
            scopes = statement.detail.scopes
            if any(
                name in scopes[outer].names and self._stays_local(statement, outer, name)
                for outer in statement.scopes_around(scope)
            ):
                return True
        return False

    def _stays_local(self, statement: Statement, scope: int, name: str) -> bool:
        for binding in statement.bindings.values():
            symbol = binding.symbol
            if symbol.home == (statement, scope) and symbol.name == name and binding.found.flags & LOCAL:
                outside = isinstance(self.resolver.target(binding), Outside)
                return outside or (
                    binding in self.selection.kept
                    and not self.resolver.module_of(symbol)
                    and self.merger.canonical(symbol) is symbol
                )
        return True

    # ---- choosing ----

    def _choose(self, roots: Sequence[tuple[Root, Symbol]]) -> None:
        for symbol, statement in self.selection.pinned.items():
            self._pin(self.merger.canonical(symbol), symbol.name, statement)
        for root, symbol in roots:
            self._name_root(root, self.merger.canonical(symbol))
        waiting = sorted((symbol for symbol in self._places if symbol not in self.spellings), key=self._rank)
        for symbol in waiting:
            if self._can_keep(symbol, symbol.name):
                self._give(symbol, symbol.name)
        for symbol in waiting:
            if symbol not in self.spellings:
                alias = next(
                    (
                        alias
                        for alias in self._aliases[symbol]
                        if self._can_keep(symbol, alias) and alias not in stdlib.BUILTINS
                    ),
                    None,
                )
                self._give(symbol, alias or self.fresh(*self._wishes(symbol)))

    def _pin(self, symbol: Symbol, name: str, statement: Statement) -> None:
        holder = self.holders.get(name, symbol)
        if holder is not symbol or self.spellings.get(symbol, name) != name or self._is_captured(symbol, name):
            self._clash(symbol, holder, name, statement)
        else:
            self._give(symbol, name)

    def _clash(self, symbol: Symbol, other: Symbol, name: str, statement: Statement) -> None:
        """Two things need one name, so one of them has to stay in its own module."""
        others = [self.selection.pinned[other]] if other in self.selection.pinned else []
        units = [unit for unit in (statement.unit, *(user.unit for user in others), other.unit) if unit.has_file]
        cause = f"{symbol.full_name} must keep the name {name}, which something else in the script has"
        if units:
            self.selection.carry(units[0], cause, statement)
        else:
            self.selection.refuse(statement.refusal(cause, "Rename one with `jod rename`."))

    def _name_root(self, root: Root, symbol: Symbol) -> None:
        if self.spellings.get(symbol) == root.name:
            return
        if holder := self.holders.get(root.name):
            pinned = self.selection.pinned
            user = next(pinned[named] for named in pinned if self.merger.canonical(named) is holder)
            self._clash(holder, symbol, root.name, user)
        free = symbol not in self.spellings and not self._is_captured(symbol, root.name)
        if free and symbol.name == root.name and not self._rebound_after(root, symbol):
            self._give(symbol, root.name)
        else:
            self._taken.add(root.name)
            self.exports.append((root, symbol))

    def _rebound_after(self, root: Root, symbol: Symbol) -> bool:
        """Whether a later root's import changes it, which `from module import root` would not have seen."""
        if symbol not in self.selection.rebound:
            return False
        later = (statement for statement in self.layout.content if statement.time > root.unit.finished)
        return any(self.selection.analysis.may_rebind(statement, symbol) for statement in later)

    def _can_keep(self, symbol: Symbol, name: str) -> bool:
        ambient = self.merger.is_ambient(symbol)
        if name in stdlib.MODULE_HOOKS and not (ambient or symbol.unit.is_entry):
            return False
        if not ambient and self.classes_misled_by(symbol, name):
            return False
        if ambient and name in _ALWAYS_BUILTIN:
            return name not in self.holders
        return (
            name not in self._taken
            and name.isidentifier()
            and not keyword.iskeyword(name)
            and not self._is_captured(symbol, name)
        )

    def _give(self, symbol: Symbol, name: str) -> None:
        self.spellings[symbol], self.holders[name] = name, symbol
        self._taken.add(name)

    def _rank(self, symbol: Symbol) -> tuple[int, bool, bool]:
        if self.merger.is_ambient(symbol):
            return _AMBIENT, False, False
        binders = self.merger.binders(symbol)
        if symbol in self._in_annotations or any(binder.part.kind == "class" for binder in binders):
            rank = _CLASS
        elif any(binder.part.kind == "function" for binder in binders):
            rank = _FUNCTION
        else:
            rank = _NOUN if any(isinstance(binder, Statement) for binder in binders) else _IMPORT
        return rank, not symbol.unit.is_entry, self.resolver.loader.is_built_in(symbol.unit)

    def _wishes(self, symbol: Symbol) -> list[str]:
        """`tax_rate`, `TAX_RATE` or `TaxRate`, then the same with more of the module's name."""
        if self.merger.is_ambient(symbol):
            return [f"builtin_{symbol.name}"]
        pieces = [] if symbol.unit.is_loose else [piece.strip("_") for piece in symbol.unit.name.split(".")]
        name = symbol.name.strip("_") or "unused"
        private = "_" if symbol.name.startswith("_") else ""
        wishes = []
        for depth in range(1, len(pieces) + 1):
            module = "_".join(pieces[-depth:])
            if name.isupper():
                wishes.append(f"{private}{module.upper()}_{name}")
            elif name[0].isupper():
                wishes.append(private + module.title().replace("_", "") + name)
            else:
                wishes.append(f"{private}{module}_{name}")
        return [wish if wish.isidentifier() else f"_{wish}" for wish in wishes] or [f"{private}{name}_"]


def _may_get_methods(statement: Statement) -> bool:
    """Whether a class in it has a decorator or an annotated field."""
    classes = (node for node in ast.walk(statement.syntax.root) if isinstance(node, ast.ClassDef))
    return any(node.decorator_list or any(isinstance(line, ast.AnnAssign) for line in node.body) for node in classes)


def _numbered(names: list[str]) -> Iterator[str]:
    yield from names
    for number in count(2):
        yield f"{names[0]}_{number}"
