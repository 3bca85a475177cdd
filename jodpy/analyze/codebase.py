"""All the code on the path, with each name resolved: modules, and the doctests in them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from jodpy.analyze.graphs import closure
from jodpy.analyze.snippets import Embedded, embedded_code
from jodpy.analyze.syntax import Syntax
from jodpy.program.graph import Binding, Statement, Symbol, Unit, Use
from jodpy.program.references import References, reads
from jodpy.program.resolve import Target
from jodpy.source.model import Import
from jodpy.source.module import Source
from jodpy.source.text import line_end, line_of, line_start
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Entry
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

_WORD = re.compile(r"\w+")


class Snippet(NamedTuple):
    """Where the code of a doctest's unit stands."""

    host: Unit
    embedded: Embedded


class Codebase(References):
    """It reads `dictionaries` when it must search. Names may lead to any on the path."""

    def __init__(self, path: DictionaryPath, dictionaries: Iterable[Dictionary] | None = None) -> None:
        super().__init__(path)
        own = (each for each in path.dictionaries if not each.shipped or each in path.chosen)
        self.dictionaries = list(own if dictionaries is None else dictionaries)
        self.snippets: dict[Unit, Snippet] = {}
        self._embedded: dict[Unit, list[Unit]] = {}
        self._changers: dict[Unit, dict[str, list[Statement]]] = {}
        self._syntax: dict[Statement, Syntax] = {}
        self._by_word: dict[Unit, dict[str, list[Statement]]] = {}

    # ---- modules ----

    @cached_property
    def _entries(self) -> list[tuple[Dictionary, Entry]]:
        """Each module that no other of these shadows."""
        found: dict[tuple[str, bool], tuple[Dictionary, Entry]] = {}
        for dictionary in self.dictionaries:
            for entry in dictionary.entries("module"):
                found.setdefault((entry.name, dictionary.shipped or "copy" in entry.props), (dictionary, entry))
        return list(found.values())

    def modules(self, *holding: str) -> list[Module]:
        """All the modules, or at least those whose text has one of `holding`."""
        wanted = [each.encode() if each.isascii() else b"" for each in holding or [""]]
        found = (
            dictionary.module(entry.name)
            for dictionary, entry in self._entries
            if any(each in entry.data for each in wanted)
        )
        return list(filter(None, found))

    def modules_beyond_ascii(self) -> list[Module]:
        found = (dictionary.module(entry.name) for dictionary, entry in self._entries if not entry.data.isascii())
        return list(filter(None, found))

    def units(self, *holding: str) -> list[Unit]:
        """As `modules`, loaded, less those that this Python cannot read."""
        return [self.unit(module) for module in self.modules(*holding) if not module.outline.error]

    def star_importers(self) -> list[Unit]:
        stars = (each.module(name) for each in self.dictionaries for name in each.modules_mentioning("*"))
        return [self.unit(module) for module in stars if module]

    def unit_of(self, word: StoredWord) -> Unit:
        module = word.dictionary.module(word.module)
        assert module
        return self.unit(module)

    def symbol_of(self, word: StoredWord) -> Symbol:
        return self.resolver.own_symbol(self.unit_of(word), word.name)

    def embedded(self, host: Unit) -> list[Unit]:
        """A unit for each doctest in `host`, whose free names are the host's."""
        if host not in self._embedded:
            is_notebook = bool(host.module and host.module.source.is_notebook)
            self._embedded[host] = [self._snippet(host, each) for each in embedded_code(host.text, is_notebook)]
        return self._embedded[host]

    def _snippet(self, host: Unit, embedded: Embedded) -> Unit:
        assert host.module
        made = Module.unstored(Source(f"{host.name}.<doctest>", "", embedded.code.encode()), **host.module.props)
        made.dictionary = host.module.dictionary  # so that its imports are found as the host's are
        unit = self.loader.unit(made)
        self.snippets[unit] = Snippet(host, embedded)
        for name in free_names(unit):
            unit.links[name] = host.links.get(name, (host, name))
        self.loader.load_top(unit)
        return unit

    def doctests_in(self, statement: Statement) -> list[Unit]:
        part = statement.part
        inside = self.embedded(statement.unit) if ">>>" in statement.code else []
        return [each for each in inside if part.start <= self.snippets[each].embedded.lines[0].start <= part.end]

    def host(self, unit: Unit) -> Unit:
        return self.snippets[unit].host if unit in self.snippets else unit

    def place(self, unit: Unit, offset: int) -> tuple[str, str]:
        """Where an offset is, as messages name it, and the line that stands there."""
        if snippet := self.snippets.get(unit):
            return self.place(snippet.host, snippet.embedded.host_offset(offset))
        text = unit.text
        return unit.place(line_of(text, offset)), text[line_start(text, offset) : line_end(text, offset)].strip()

    # ---- statements ----

    def mentioning(self, unit: Unit, *names: str) -> list[Statement]:
        """The statements whose text, comments included, has one of `names` as a whole word."""
        if unit not in self._by_word:
            index = self._by_word[unit] = {}
            for statement in unit.statements:
                for word in set(_WORD.findall(unit.text, statement.part.start, statement.part.end)):
                    index.setdefault(word, []).append(statement)
        found = {each for name in names for each in self._by_word[unit].get(name, ())}
        return sorted(found, key=lambda each: each.number)

    def mentions(self, *names: str) -> list[Statement]:
        """The same in all the modules."""
        return [each for unit in self.units(*names) for each in self.mentioning(unit, *names)]

    def syntax(self, statement: Statement) -> Syntax:
        if statement not in self._syntax:
            self._syntax[statement] = Syntax(statement)
        return self._syntax[statement]

    def uses(self, statement: Statement) -> list[Use]:
        return self.resolver.uses(statement)

    def bindings(self, statement: Statement) -> list[Binding]:
        """What the imports in a statement bind, at any depth. Stars are left out."""
        return [self.resolver.binding(statement, found) for found in imports_in(statement) if found.name != "*"]

    def chain(self, symbol: Symbol) -> list[Symbol]:
        """A name, and those that it is imported from in turn."""
        return closure([symbol], lambda each: (one for one in self.targets(each) if isinstance(one, Symbol)))

    def targets(self, symbol: Symbol) -> list[Target]:
        """What the imports that bind a name give."""
        late = (each for statement in symbol.late_binders for each in self.bindings(statement) if each.symbol is symbol)
        return [self.resolver.target(each) for each in (*symbol.binders, *late) if isinstance(each, Binding)]

    def sources(self, symbol: Symbol) -> list[Symbol]:
        """The stored definitions that a name may stand for, through any number of imports."""
        chain = self.chain(symbol)
        return [each for each in chain if each.late_binders or any(isinstance(one, Statement) for one in each.binders)]

    def own_binders(self, symbol: Symbol) -> list[Statement | Binding]:
        """What binds a name, less the star imports of libraries, which may or may not."""
        stars = (each for each in symbol.binders if isinstance(each, Binding) and is_star(each))
        outside = [each for each in stars if self.resolver.imported_module(each.statement, each.found) is None]
        return [each for each in symbol.binders if each not in outside]

    def makers(self, symbol: Symbol) -> list[Statement]:
        """The statements that bind a global or plainly change it, in its own module."""
        if symbol.unit not in self._changers:
            found = self._changers[symbol.unit] = {}
            for statement in symbol.unit.statements:
                for name in statement.part.changes if statement.part.kind != "main" else ():
                    found.setdefault(name, []).append(statement)
        changers = [] if symbol.home else self._changers[symbol.unit].get(symbol.name, [])
        makers = {*changers, *(each for each in symbol.binders if isinstance(each, Statement))}
        return sorted(makers, key=lambda each: each.number)

    def definitions(self, symbol: Symbol) -> list[Statement]:
        """The statements that make what a name may stand for, in whatever module."""
        return [maker for each in self.sources(symbol) for maker in self.makers(each)]

    def named_in(self, statement: Statement) -> list[Symbol]:
        """The stored definitions that a statement reads."""
        symbols = dict.fromkeys(use.symbol for use in self.uses(statement) if reads(use))
        return list(dict.fromkeys(source for each in symbols for source in self.sources(each)))

    def reached(self, symbols: Iterable[Symbol], depth: int = -1) -> list[Symbol]:
        """These definitions, and those that they name in turn, up to `depth` steps away."""
        return closure(
            symbols, lambda each: (one for maker in self.makers(each) for one in self.named_in(maker)), depth
        )

    def uses_within(self, symbols: Iterable[Symbol]) -> Iterator[Use]:
        """Each name in these definitions, and in those that they name in turn."""
        return (use for each in self.reached(symbols) for maker in self.makers(each) for use in self.uses(maker))

    def uses_of(self, symbol: Symbol) -> Iterator[Use]:
        """Each occurrence of a global in the modules, under any name."""
        names = [symbol.name]
        for name in names:
            for statement in self.mentions(name):
                aliases = {each.alias for each in imports_in(statement) if each.name == name}
                names += sorted(aliases.difference(names))
                named = (use for use in self.uses(statement) if use.ref.chain[use.links - 1] == name)
                yield from (use for use in named if symbol in self.chain(use.symbol))

    def stored_name(self, dotted: str) -> tuple[Unit, list[str]] | None:
        """The longest stored module that starts a dotted name such as `pkg.io.clean`, and the rest."""
        pieces = dotted.replace(":", ".").split(".")
        if not all(each.isidentifier() for each in pieces):
            return None
        for end in range(len(pieces), 0, -1):
            name = ".".join(pieces[:end])
            module = self.path.module(name) or self.path.module(f"src.{name}")
            if module and not module.outline.error:
                return self.unit(module), pieces[end:]
        return None


def is_star(binder: Statement | Binding) -> bool:
    return isinstance(binder, Binding) and binder.found.name == "*"


def imports_in(statement: Statement) -> list[Import]:
    return [*statement.part.imports, *statement.detail.imports]


def free_names(unit: Unit) -> list[str]:
    heads = (ref.chain[0] for statement in unit.statements for ref in statement.detail.refs)
    return [name for name in dict.fromkeys(heads) if name not in unit.sites]


@cache
def whole_words(*names: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")
