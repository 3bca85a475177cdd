"""Questions about resolved names, for one build or for a whole dictionary."""

from collections.abc import Iterable, Iterator

from jodpy.program.graph import Binding, Namespace, Outside, Statement, Symbol, Unit, Use
from jodpy.program.reflection import Reflection, reflections_in
from jodpy.program.resolve import Resolver, Target
from jodpy.program.syntax import Syntax
from jodpy.program.traversal import closure


class Program:
    """The modules that a resolver's loader has loaded. `Codebase` adds searches over whole dictionaries."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.loader, self.path = resolver, resolver.loader, resolver.loader.path
        self._chains: dict[Symbol, list[Symbol]] = {}
        self._sources: dict[Symbol, list[Symbol]] = {}
        self._named: dict[Statement, list[Symbol]] = {}
        self._reflections: dict[Statement, list[Reflection]] = {}

    def host(self, unit: Unit) -> Unit:
        """The module whose globals a unit's code sees."""
        return unit

    # ---- statements ----

    def syntax(self, statement: Statement) -> Syntax:
        return statement.syntax

    def uses(self, statement: Statement) -> list[Use]:
        return self.resolver.uses(statement)

    def uses_in(self, statements: Iterable[Statement]) -> Iterator[Use]:
        return (use for statement in statements for use in self.uses(statement))

    def reflections_in(self, statements: Iterable[Statement]) -> Iterator[Reflection]:
        return (reflection for statement in statements for reflection in self.reflections(statement))

    def reflections(self, statement: Statement) -> list[Reflection]:
        if statement not in self._reflections:
            self._reflections[statement] = reflections_in(self.resolver, statement, self.host(statement.unit))
        return self._reflections[statement]

    def bindings(self, statement: Statement) -> list[Binding]:
        """What the imports in a statement bind, at any depth. Stars are left out."""
        return [self.resolver.binding(statement, found) for found in statement.imports if found.name != "*"]

    def named_in(self, statement: Statement) -> list[Symbol]:
        """The stored definitions that a statement reads."""
        if statement not in self._named:
            symbols = dict.fromkeys(use.symbol for use in self.uses(statement) if use.reads)
            self._named[statement] = list(dict.fromkeys(found for name in symbols for found in self.sources(name)))
        return self._named[statement]

    def makers_named_in(self, statement: Statement) -> list[Statement]:
        return [maker for named in self.named_in(statement) for maker in self.makers(named)]

    # ---- names ----

    def targets(self, symbol: Symbol) -> list[Target]:
        """What the imports that bind a name give."""
        return self.resolver.targets(symbol)

    def chain(self, symbol: Symbol) -> list[Symbol]:
        """A name, and those that it is imported from in turn."""
        if symbol not in self._chains:
            self._chains[symbol] = closure(
                [symbol], lambda name: (found for found in self.targets(name) if isinstance(found, Symbol))
            )
        return self._chains[symbol]

    def sources(self, symbol: Symbol) -> list[Symbol]:
        """The stored definitions that a name may stand for, through any number of imports."""
        if symbol not in self._sources:
            self._sources[symbol] = [
                name
                for name in self.chain(symbol)
                if name.late_binders or any(isinstance(binder, Statement) for binder in name.binders)
            ]
        return self._sources[symbol]

    def own_binders(self, symbol: Symbol) -> list[Statement | Binding]:
        """What binds a name, less the star imports of libraries, which may or may not."""
        stars = (binder for binder in symbol.binders if isinstance(binder, Binding) and is_star(binder))
        outside = [star for star in stars if self.resolver.imported_module(star.statement, star.found) is None]
        return [binder for binder in symbol.binders if binder not in outside]

    def makers(self, symbol: Symbol) -> list[Statement]:
        """The statements that bind a global or plainly change it, in its own module."""
        makers = [binder for binder in symbol.binders if isinstance(binder, Statement)]
        changers = None if symbol.home else symbol.unit.changers.get(symbol.name)
        return sorted({*makers, *changers}, key=lambda statement: statement.number) if changers else makers

    def definitions(self, symbol: Symbol) -> list[Statement]:
        """The statements that make what a name may stand for, in whatever module."""
        return [maker for source in self.sources(symbol) for maker in self.makers(source)]

    def reached(self, symbols: Iterable[Symbol], depth: int = -1) -> list[Symbol]:
        """These definitions, and those that they name in turn, up to `depth` steps away."""
        return closure(
            symbols, lambda symbol: (named for maker in self.makers(symbol) for named in self.named_in(maker)), depth
        )

    def uses_within(self, symbols: Iterable[Symbol]) -> Iterator[Use]:
        """Each name in these definitions, and in those that they name in turn."""
        return (use for symbol in self.reached(symbols) for maker in self.makers(symbol) for use in self.uses(maker))

    def possible_members(self, use: Use) -> list[Symbol]:
        """What `engine.load` may be, where `engine` is a stored module only at times, as after `except ImportError`."""
        if len(use.ref.chain) == use.links or isinstance(use.symbol, Namespace):
            return []
        modules = self.resolver.possible_modules(use.symbol)
        for attribute in use.rest:
            members = [self.resolver.member(module, attribute) for module in modules]
            modules = [member for member in members if isinstance(member, Unit)]
            if not modules:
                return [member for member in members if isinstance(member, Symbol)]
        return []

    def library_names(self, uses: Iterable[Use]) -> list[str]:
        """The dotted names from outside libraries among these uses, as far as the name that a module offers."""
        origins = [(self.resolver.origin(use.symbol), use.rest[:1]) for use in uses]
        outside = [(origin, rest) for origin, rest in origins if isinstance(origin, Outside)]
        return sorted({".".join([origin.dotted, *([] if origin.name else rest)]) for origin, rest in outside})

    # ---- decorators and bases ----

    def decorators(self, statement: Statement) -> list[Use]:
        """The decorators of the functions and classes that a statement defines as globals."""
        text, refs = statement.unit.text, statement.detail.refs
        spans = [(definition.start, refs[definition.ref].spans[0]) for definition in statement.detail.definitions]
        outer = (use for use in self.uses(statement) if not use.ref.scope and text[use.ref.spans[0] - 1] == "@")
        return [use for use in outer if any(start <= use.ref.spans[0] < end for start, end in spans)]

    def bases(self, symbol: Symbol) -> list[Use]:
        """The names in the brackets of a class's first line: its bases and its metaclass."""
        return [use for maker in self.makers(symbol) for use in self.bases_in(maker)]

    def bases_in(self, statement: Statement) -> list[Use]:
        refs, classes = statement.detail.refs, [found for found in statement.detail.definitions if found.is_class]
        spans = [(refs[found.ref].spans[0], found.end) for found in classes]
        outer = (use for use in self.uses(statement) if not use.ref.scope) if spans else ()
        return [use for use in outer if any(start < use.ref.spans[0] < end for start, end in spans)]

    def ancestry(self, symbol: Symbol) -> list[Symbol]:
        """A class, with its stored bases and metaclasses."""
        return closure(
            self.sources(symbol), lambda child: (base for use in self.bases(child) for base in self.sources(use.symbol))
        )


def is_star(binder: Statement | Binding) -> bool:
    return isinstance(binder, Binding) and binder.found.name == "*"
