"""Says what each name stands for, through imports, re-exports and module attributes."""

import sys
from collections.abc import Iterator
from functools import cached_property

from jodpy.program import reflective, stdlib
from jodpy.program.graph import Binding, Missing, Outside, Statement, Symbol, Unit, Use, statement_of
from jodpy.program.loader import Loader
from jodpy.source.model import (
    ALIASED,
    DEFERRED,
    DELETE,
    DOTTED,
    LATE,
    LOCAL,
    OPTIONAL,
    STORE,
    SUPPLIED,
    WEAK,
    Import,
    Ref,
)

Target = Symbol | Unit | Outside | Missing

# Attributes that every module object has, and that are not among its globals.
_OF_THE_OBJECT = ("__dict__", "__class__")


class Resolver:
    def __init__(self, loader: Loader, whole: "Resolver | None" = None) -> None:
        """`whole` is one for the same program with nothing carried, if `loader` carries anything."""
        self.loader, self.whole = loader, whole
        self.replacements: dict[tuple[Unit, str], Symbol] = {}  # nouns that a header or --define replaces
        self.doubtful: set[Binding] = set()  # from a star whose `__all__` is computed
        self._locals: dict[tuple[Statement, int, str], Symbol] = {}
        self._targets: dict[Binding, Target] = {}
        self._origins: dict[Symbol, Symbol | Unit | Outside] = {}
        self._modules: dict[Symbol, Unit | None] = {}
        self._possible_modules: dict[Symbol, list[Unit]] = {}
        self._outside: dict[Symbol, list[str]] = {}
        self._packages: set[str] = set()  # what the first `_units_seen` loaded units import
        self._units_seen = 0
        self._uses: dict[Statement, list[Use]] = {}

    # ---- symbols ----

    def symbol(self, unit: Unit, name: str) -> Symbol:
        """What the global `name` means in `unit`."""
        if name in unit.links:
            unit, name = unit.links[name]
        return self.replacements.get((unit, name)) or self.own_symbol(unit, name)

    def own_symbol(self, unit: Unit, name: str) -> Symbol:
        if name not in unit.symbols:
            symbol = unit.symbols[name] = Symbol(unit, name)
            symbol.constant = _constant(self.loader, unit, name)
            symbol.binders = [
                self._binding(statement, found, found.name, symbol) if found else statement
                for statement, found in unit.sites.get(name, ())
            ]
            if stars := list(self._star_bindings(symbol)):
                symbol.binders = sorted(symbol.binders + stars, key=lambda binder: statement_of(binder).number)
        return unit.symbols[name]

    def binding(self, statement: Statement, found: Import) -> Binding:
        """The binding that an import of one name makes, in whatever scope."""
        if (found, found.name) not in statement.bindings:
            if found.scope:
                self._local(statement, found.scope, found.alias)
            else:
                self._binding(statement, found, found.name, self.own_symbol(statement.unit, found.alias))
        return statement.bindings[found, found.name]

    def _binding(self, statement: Statement, found: Import, name: str, symbol: Symbol) -> Binding:
        return statement.bindings.setdefault((found, name), Binding(statement, found, name, symbol))

    def _local(self, statement: Statement, scope: int, name: str) -> Symbol:
        key = (statement, scope, name)
        if key not in self._locals:
            symbol = self._locals[key] = Symbol(statement.unit, name, (statement, scope))
            imports = (*statement.part.imports, *statement.detail.imports)
            own = [found for found in imports if (found.scope, found.alias) == (scope, name)]
            bindings = [self._binding(statement, found, found.name, symbol) for found in own]
            symbol.binders = [binding for binding in bindings if not binding.found.flags & WEAK]
        return self._locals[key]

    # ---- star imports ----

    def _star_bindings(self, symbol: Symbol) -> Iterator[Binding]:
        for statement, found in symbol.unit.stars:
            source = self.imported_module(statement, found)
            if source is None:
                supplied = stdlib.star_supplies(found.module, symbol.name) is not False
            else:
                supplied = isinstance(source, Unit) and self._exports(source, symbol.name, statement)
            if supplied:
                binding = self._binding(statement, found, symbol.name, symbol)
                if isinstance(source, Unit) and not self._exports_are_exact(source):
                    self.doubtful.add(binding)
                yield binding

    def _exports(self, source: Unit, name: str, importer: Statement) -> bool:
        listed = self.listed_exports(source)
        if listed is not None and name in listed:
            return True
        if (listed is not None and self._exports_are_exact(source)) or name.startswith("_"):
            return False
        child = source.children.get(name)
        times = [statement_of(binder).time for binder in self.own_symbol(source, name).binders]
        if name in source.late_sites:
            times.append(source.finished)
        # In an import cycle the star sees only what is bound so far.
        return any(time < importer.time for time in times + ([child.finished] if child else []))

    def listed_exports(self, unit: Unit) -> list[str] | None:
        if unit.module is None or unit.module.outline.exports is None:
            return None
        listed = [lender.module.outline.exports or () for lender in self._lenders(unit) if lender.module]
        return [name for names in listed for name in names if not name.startswith("@")]

    def _exports_are_exact(self, unit: Unit) -> bool:
        return all(lender.module.outline.exports_exact for lender in self._lenders(unit) if lender.module)

    def _lenders(self, unit: Unit) -> list[Unit]:
        """The unit, and those whose `__all__` is part of its own."""
        units = [unit]
        for borrower in units:
            owners = [
                name[1:] for name in (borrower.module and borrower.module.outline.exports) or () if name.startswith("@")
            ]
            found = (
                self.module_of(self.own_symbol(borrower, name))
                if name in borrower.sites
                else borrower.children.get(name)
                for name in owners
            )
            units += [lender for lender in dict.fromkeys(found) if lender and lender not in units]
        return units

    def names_of(self, unit: Unit) -> list[str]:
        """Every name in a unit's namespace, as far as that can be known, in the order that they are bound."""
        names: list[str] = []
        sources = [unit]
        for namespace in sources:
            names += [*namespace.sites, *namespace.late_sites, *namespace.children]
            for statement, found in namespace.stars:
                source = self.imported_module(statement, found)
                if source is None:
                    names += stdlib.star_names(found.module) or ()
                elif isinstance(source, Unit) and source not in sources:
                    sources.append(source)
        symbols = [self.own_symbol(unit, name) for name in dict.fromkeys(names) if name != "*"]
        symbols.sort(key=lambda symbol: statement_of(symbol.binders[0]).number if symbol.binders else sys.maxsize)
        return [symbol.name for symbol in symbols if symbol.name in unit.children or symbol.is_defined]

    # ---- imports ----

    def imported_module(self, statement: Statement, found: Import) -> Unit | Missing | None:
        units = self.loader.find(statement.unit, found.module, found.name)
        if units is None:
            return None
        return units[-1] if len(units) > found.module.count(".") else Missing(found.module, True)

    def target(self, binding: Binding) -> Target:
        if binding not in self._targets:
            self._targets[binding] = self._target(binding)
        return self._targets[binding]

    def _target(self, binding: Binding) -> Target:
        statement, found = binding.statement, binding.found
        if found.flags & LATE:
            self.loader.load_late(statement, found)
        source = self.imported_module(statement, found)
        if source is None:
            return Outside(found.module, binding.name, bool(found.flags & ALIASED) or "." not in found.module)
        if isinstance(source, Missing):
            return source
        loads = statement.loads[found]
        if not found.name:
            # `import a.b as c` reads the attribute, which a word of that name may have taken.
            aliased = found.flags & ALIASED and len(loads) > 1 and loads[-2] is not statement.unit
            return (
                self.member(loads[-2], found.module.rpartition(".")[2])
                if aliased
                else loads[-1 if found.flags & ALIASED else 0]
            )
        child = source.children.get(binding.name)
        if child and child in loads[found.module.count(".") + 1 :] and not self._bound_before(source, binding):
            return child
        member = self.member(source, binding.name)
        absent = isinstance(member, Symbol) and not member.is_defined and "__getattr__" not in source.sites
        return Missing(f"{source.name}.{binding.name}", False) if absent and found.flags & OPTIONAL else member

    def _bound_before(self, package: Unit, binding: Binding) -> bool:
        others = [statement_of(binder) for binder in self.own_symbol(package, binding.name).binders]
        return any(binder is not binding.statement and binder.time < binding.statement.time for binder in others)

    def member(self, unit: Unit, name: str) -> Symbol | Unit:
        """What `unit.name` is: one of its globals, or else a submodule."""
        symbol = self.symbol(unit, name)
        if symbol.is_defined and not (symbol.binders and all(map(self.is_guessed, symbol.binders))):
            return symbol
        return unit.children.get(name) or symbol

    def is_guessed(self, binder: Statement | Binding) -> bool:
        """Whether it is an outside star import that may or may not have this name."""
        if not isinstance(binder, Binding) or binder.found.name != "*":
            return False
        outside = self.imported_module(binder.statement, binder.found) is None
        return outside and stdlib.star_names(binder.found.module) is None

    def module_of(self, symbol: Symbol) -> Unit | None:
        """The stored module that `symbol` always stands for, if there is one."""
        if symbol not in self._modules:
            self._modules[symbol] = None  # also the answer in a cycle
            bindings = [binder for binder in symbol.binders if isinstance(binder, Binding)]
            others = [
                binder for binder in symbol.binders if isinstance(binder, Statement) and binder.part.kind != "delete"
            ]
            if not (bindings or others or symbol.late_binders or symbol.home):
                del self._modules[symbol]  # a package's submodule becomes its global, maybe later
                return symbol.unit.children.get(symbol.name)
            fixed = not symbol.home or all(binding.found.flags & LOCAL for binding in bindings)
            if bindings and fixed and not others and not symbol.late_binders:
                targets = (self.target(binding) for binding in bindings)
                units = {self.module_of(target) if isinstance(target, Symbol) else target for target in targets}
                only = units.pop() if len(units) == 1 else None
                self._modules[symbol] = only if isinstance(only, Unit) else None
        return self._modules[symbol]

    def origin(self, symbol: Symbol) -> Symbol | Unit | Outside:
        """Where a name comes from in the end, following its last import."""
        if symbol not in self._origins:
            self._origins[symbol] = self._origin(symbol)
        return self._origins[symbol]

    def _origin(self, symbol: Symbol) -> Symbol | Unit | Outside:
        seen = set()
        while symbol.binders and isinstance(last := symbol.binders[-1], Binding) and symbol not in seen:
            if symbol.name in stdlib.BUILTINS and all(map(self.is_guessed, symbol.binders)):
                return Outside("builtins", symbol.name)
            seen.add(symbol)
            target = self.target(last)
            if not isinstance(target, Symbol):
                return symbol if isinstance(target, Missing) else target
            symbol = target
        return symbol

    # ---- refs ----

    def uses(self, statement: Statement) -> list[Use]:
        if statement not in self._uses:
            for found in statement.detail.imports:
                if not found.flags & WEAK:
                    self.loader.load_late(statement, found)
            refs = statement.detail.refs
            for start, end in statement.omitted:
                refs = [ref for ref in refs if not start <= ref.spans[0] < end]
            self._uses[statement] = [self._use(statement, ref) for ref in refs]
        return self._uses[statement]

    def uses_spelled(self, statement: Statement, name: str) -> list[Use]:
        """Those of a statement's uses that have `name` as a link. The others need not be resolved."""
        if statement in self._uses:
            return [use for use in self._uses[statement] if name in use.ref.chain]
        return [self._use(statement, ref) for ref in statement.detail.refs if name in ref.chain]

    def outside_name(self, use: Use) -> str:
        """The dotted name of the outside thing that a use stands for, if it does."""
        origin = self.origin(use.symbol)
        if isinstance(origin, Outside):
            return ".".join([origin.dotted, *use.rest])
        builtin = isinstance(origin, Symbol) and not origin.is_defined and origin.name in stdlib.BUILTINS
        return ".".join(["builtins", use.symbol.name, *use.rest]) if builtin else ""

    def outside_names(self, symbol: Symbol) -> list[str]:
        """The dotted names of all the outside things that a name may stand for, whichever of its imports ran."""
        if symbol not in self._outside:
            names = self._outside[symbol] = []
            if symbol.name in stdlib.BUILTINS and all(map(self.is_guessed, symbol.binders)) and not symbol.home:
                names.append(f"builtins.{symbol.name}")
            for target in self.targets(symbol):
                if isinstance(target, Outside):
                    names.append(target.dotted)
                elif isinstance(target, Symbol):
                    names += self.outside_names(target)
        return self._outside[symbol]

    def full_outside_names(self, use: Use) -> list[str]:
        """The same for a use, with the attributes that follow it."""
        rest = use.ref.chain[use.links :]
        return [reflective.public_name(".".join([dotted, *rest])) for dotted in self.outside_names(use.symbol)]

    def possible_modules(self, symbol: Symbol) -> list[Unit]:
        """The stored modules that a name may stand for, such as `engine` after `except ImportError: engine = None`."""
        if symbol not in self._possible_modules:
            modules = self._possible_modules[symbol] = []
            for target in self.targets(symbol):
                if isinstance(target, Unit):
                    modules.append(target)
                elif isinstance(target, Symbol):
                    modules += self.possible_modules(target)
        return self._possible_modules[symbol]

    def targets(self, symbol: Symbol) -> list[Target]:
        """What the imports that bind a name give, those inside functions included."""
        late = [
            self.binding(statement, found)
            for statement in symbol.late_binders
            for found in statement.detail.imports
            if (found.scope, found.alias) == (0, symbol.name)
        ]
        return [self.target(binder) for binder in (*symbol.binders, *late) if isinstance(binder, Binding)]

    @cached_property
    def importable_names(self) -> list[str]:
        """Sorted, all the names by which a stored module might be imported, whichever folder is the import root."""
        stored = (name for dictionary in self.loader.path.dictionaries for name in dictionary.names("module"))
        return sorted({name.split(".", depth)[-1] for name in stored for depth in range(name.count(".") + 1)})

    def is_imported(self, package: str) -> bool:
        """Whether any loaded or carried module imports this top-level name, at any depth."""
        for unit in self.loader.loaded[self._units_seen :]:
            if unit.module:
                self._packages.update(unit.module.outline.packages)
        self._units_seen = len(self.loader.loaded)
        return package in self._packages or bool(self.whole and self.whole.is_imported(package))

    def is_forward_reference(self, use: Use) -> bool:
        """Whether an annotation names what is not yet defined, which only Python 3.14 and later allow."""
        if not use.ref.flags & DEFERRED or use.ref.flags & (WEAK | SUPPLIED):
            return False
        head, statement = use.via[0] if use.via else use.symbol, use.statement
        if not head.is_defined:
            return head.name not in stdlib.BUILTINS
        scopes = statement.detail.scopes
        in_function = any(not scopes[scope].is_class for scope in statement.scopes_around(use.ref.scope))
        binders = [statement_of(binder) for name in (head, use.symbol) for binder in name.binders[:1]]
        return not in_function and any(binder.time >= statement.time for binder in binders)

    def forget_uses(self, statement: Statement) -> None:
        del self._uses[statement]

    def _use(self, statement: Statement, ref: Ref) -> Use:
        symbol, links = self._head(statement, ref), 1
        via: tuple[Symbol, ...] = ()
        writes = ref.flags & (STORE | DELETE)
        unit = None if writes and len(ref.chain) == 1 else self.module_of(symbol)
        if unit:
            via = (symbol,)
        while unit:
            name = ref.chain[links] if links < len(ref.chain) else None
            last = links + 1 == len(ref.chain)
            # A pattern must keep its dot, and a function's store must not make a local.
            needs_dot = last and (ref.flags & DOTTED or (writes and ref.scope))
            if name is None or name in _OF_THE_OBJECT or needs_dot:
                return Use(statement, ref, unit.namespace, links, via)
            member = self.symbol(unit, name) if last and writes else self.member(unit, name)
            if isinstance(member, Unit):
                unit = member
            elif self._left_to_run_time(member, ref) and not (last and writes):
                return Use(statement, ref, unit.namespace, links, via)
            else:
                symbol, unit = member, None if last and writes else self.module_of(member)
                if unit:
                    via += (member,)
            links += 1
        return Use(statement, ref, symbol, links, via)

    def _head(self, statement: Statement, ref: Ref) -> Symbol:
        name = ref.chain[0]
        if ref.flags & LOCAL:
            scopes = statement.detail.scopes
            scope = next(outer for outer in statement.scopes_around(ref.scope) if name in scopes[outer].names)
            return self._local(statement, scope, name)
        if (
            len(ref.chain) == 1
            and ref.flags & (STORE | DELETE)
            and not ref.flags & LATE
            and name in statement.unit.sites
        ):
            return self.own_symbol(statement.unit, name)  # even if replaced: the store must not undo that
        return self.symbol(statement.unit, name)

    @staticmethod
    def _left_to_run_time(member: Symbol, ref: Ref) -> bool:
        """Whether a missing attribute is for the module's `__getattr__` or the caller's `except` to settle."""
        special = member.name.startswith("__") and member.name in stdlib.MODULE_PATHS
        return (
            not member.is_defined and not special and bool("__getattr__" in member.unit.sites or ref.flags & OPTIONAL)
        )


def _constant(loader: Loader, unit: Unit, name: str) -> str | None:
    """The value that Python gives `name` before a module runs, where the script's own would differ."""
    if unit.is_loose or not name.startswith("__"):
        return None
    if name == "__package__":
        is_package = unit.module is None or unit.module.source.is_package
        return _literal(loader.true_name(unit) if is_package else loader.true_name(unit).rpartition(".")[0])
    if unit.is_entry:
        return None
    if name == "__doc__":
        return _literal(unit.module.outline.docstring if unit.module else None)
    return _literal(loader.true_name(unit)) if name == "__name__" else None


def _literal(text: str | None) -> str:
    source = repr(text)
    return f'"{source[1:-1]}"' if source.startswith("'") and '"' not in source else source
