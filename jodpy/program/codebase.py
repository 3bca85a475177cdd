"""The program that whole dictionaries make up, for the commands that read code and build nothing."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from jodpy.errors import UnknownName, did_you_mean
from jodpy.program import reflective
from jodpy.program.graph import Statement, Symbol, Unit, Use
from jodpy.program.methods import classes_named, method_names, methods_of
from jodpy.program.program import Program
from jodpy.program.reading import ReadingLoader, ReadingResolver
from jodpy.program.reflection import Reflection
from jodpy.program.snippets import Embedded, embedded_code
from jodpy.program.traversal import closure
from jodpy.source.model import WEAK
from jodpy.source.module import Source
from jodpy.source.text import line_end, line_of, line_start
from jodpy.store import index
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.entries import Entry
from jodpy.store.modules import Module
from jodpy.store.path import KINDS, DictionaryPath, split_kind

_WORD = re.compile(r"\w+")
_NOT_IN_WORDS = bytes(byte if (chr(byte).isalnum() and byte < 128) or byte == ord("_") else 32 for byte in range(256))
_SCANS_BEFORE_INDEXING = 15  # an index of all words costs as much as this many searches of the text


class Snippet(NamedTuple):
    """Where the code of a doctest's unit stands."""

    host: Unit
    embedded: Embedded


class Reference(NamedTuple):
    use: Use  # `use.span` is where it stands in its module's text
    word: StoredWord


class _Spelled(NamedTuple):
    """The occurrences of one spelling, by each global that they may stand for."""

    uses: dict[Symbol, list[Use]]
    aliases: dict[Symbol, list[str]]  # the other names that imports give it


class Codebase(Program):
    """It searches `dictionaries`, and loads a module only when asked about it. Names may lead anywhere on the path."""

    def __init__(self, path: DictionaryPath, dictionaries: Iterable[Dictionary] | None = None) -> None:
        super().__init__(ReadingResolver(ReadingLoader(path)))
        own = (dictionary for dictionary in path.dictionaries if not dictionary.shipped or dictionary in path.chosen)
        self.dictionaries = list(own if dictionaries is None else dictionaries)
        self.snippets: dict[Unit, Snippet] = {}
        self._embedded: dict[Unit, list[Unit]] = {}
        self._by_word: dict[Unit, dict[str, list[Statement]]] = {}
        self._by_spelling: dict[str, _Spelled] = {}
        self._reflections_into: dict[Unit, list[Reflection]] = {}
        self._imports: dict[Unit, list[Unit]] = {}
        self._scans = 0

    # ---- modules ----

    @cached_property
    def _entries(self) -> list[tuple[Dictionary, Entry]]:
        """Each module that no other of these shadows."""
        found: dict[tuple[str, bool], tuple[Dictionary, Entry]] = {}
        for dictionary in self.dictionaries:
            for entry in dictionary.entries("module"):
                found.setdefault((entry.name, dictionary.shipped or "copy" in entry.props), (dictionary, entry))
        return list(found.values())

    @cached_property
    def _visible(self) -> set[tuple[Dictionary, str]]:
        return {(dictionary, entry.name) for dictionary, entry in self._entries}

    @cached_property
    def _entries_by_word(self) -> dict[bytes, list[int]]:
        by_word: dict[bytes, list[int]] = {}
        for number, (_, entry) in enumerate(self._entries):
            for word in set(_searchable(entry).translate(_NOT_IN_WORDS).split()):
                by_word.setdefault(word, []).append(number)
        return by_word

    def _entries_with(self, word: str) -> Iterable[int]:
        """At least the entries that have `word` as a whole word."""
        self._scans += 1
        if not word.isascii():
            return range(len(self._entries))
        if self._scans > _SCANS_BEFORE_INDEXING:
            return self._entries_by_word.get(word.encode(), ())
        return [number for number, (_, entry) in enumerate(self._entries) if word.encode() in entry.data]

    def _modules(self, entries: Iterable[tuple[Dictionary, Entry]]) -> list[Module]:
        return list(filter(None, (dictionary.module(entry.name) for dictionary, entry in entries)))

    def modules(self, *holding: str) -> list[Module]:
        """All the modules, or at least those whose text has one of `holding`."""
        wanted = [text.encode() if text.isascii() else b"" for text in holding or [""]]
        return self._modules(pair for pair in self._entries if any(text in pair[1].data for text in wanted))

    def modules_beyond_ascii(self) -> list[Module]:
        return self._modules(pair for pair in self._entries if not pair[1].data.isascii())

    def unit(self, module: Module) -> Unit:
        unit = self.loader.unit(module)
        if unit not in self.loader.tops:
            self.loader.load_top(unit)
        return unit

    def units(self, *holding: str) -> list[Unit]:
        """As `modules`, loaded, less those that this Python cannot read."""
        return [self.unit(module) for module in self.modules(*holding) if not module.outline.error]

    def star_importers(self) -> list[Unit]:
        found = (holder.module(name) for holder in self.dictionaries for name in holder.modules_mentioning("*"))
        return [self.unit(module) for module in found if module]

    def stored_name(self, dotted: str) -> tuple[Unit, list[str]] | None:
        """The longest stored module that starts a dotted name such as `pkg.io.clean`, and the rest."""
        pieces = dotted.replace(":", ".").split(".")
        if all(piece.isidentifier() for piece in pieces):
            for end in range(len(pieces), 0, -1):
                name = ".".join(pieces[:end])
                module = self.path.module(name) or self.path.module(f"src.{name}")
                if module and not module.outline.error:
                    return self.unit(module), pieces[end:]
        return None

    def imports_of(self, unit: Unit) -> list[Unit]:
        """The stored modules that a module may load, now or later."""
        if unit not in self._imports:
            late = (
                loaded
                for statement in unit.statements
                if statement.part.kind != "import" and "import" in statement.code  # which saves reading its detail
                for found in statement.detail.imports
                if not found.flags & WEAK
                for loaded in self.loader.load_late(statement, found)
            )
            linked = [module for module, _ in unit.links.values()]
            self._imports[unit] = list(dict.fromkeys([*unit.imported, *self.loader.packages_of(unit), *linked, *late]))
        return self._imports[unit]

    @cached_property
    def importers(self) -> dict[Unit, list[Unit]]:
        """The inverse of `imports_of`."""
        importers: dict[Unit, list[Unit]] = {}
        for unit in self.units():
            for imported in self.imports_of(unit):
                importers.setdefault(imported, []).append(unit)
        return importers

    def dependents(self, units: Iterable[Unit]) -> list[Unit]:
        """These modules, and those that import them at any remove."""
        return closure(units, lambda unit: self.importers.get(unit, ()))

    # ---- doctests ----

    def embedded(self, host: Unit) -> list[Unit]:
        """A unit for each doctest in `host`, whose free names are the host's."""
        if host not in self._embedded:
            self._embedded[host] = [self._snippet(host, code) for code in embedded_code(host.text, host.is_notebook)]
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
        doctests = self.embedded(statement.unit) if ">>>" in statement.code else []
        return [unit for unit in doctests if part.start <= self.snippets[unit].embedded.lines[0].start <= part.end]

    def host(self, unit: Unit) -> Unit:
        return self.snippets[unit].host if unit in self.snippets else unit

    def place(self, unit: Unit, offset: int) -> tuple[str, str]:
        """Where an offset is, as messages name it, and the line that stands there."""
        if snippet := self.snippets.get(unit):
            return self.place(snippet.host, snippet.embedded.host_offset(offset))
        text = unit.text
        return unit.place(line_of(text, offset)), text[line_start(text, offset) : line_end(text, offset)].strip()

    # ---- searches ----

    def mentioning(self, unit: Unit, *names: str) -> list[Statement]:
        """The statements whose text, comments included, has one of `names` as a whole word."""
        if unit not in self._by_word:
            by_word = self._by_word[unit] = {}
            for statement in unit.statements:
                for word in _words_in(unit.text[statement.part.start : statement.part.end]):
                    by_word.setdefault(word, []).append(statement)
        if len(names) == 1:
            return self._by_word[unit].get(names[0], [])
        found = {statement for name in names for statement in self._by_word[unit].get(name, ())}
        return sorted(found, key=lambda statement: statement.number)

    def mentions(self, *names: str) -> list[Statement]:
        """The same in all the modules."""
        return list(self.iter_mentions(*names))

    def iter_mentions(self, *names: str) -> Iterator[Statement]:
        """As `mentions`, for a search that may stop early."""
        numbers = sorted({number for name in names for number in self._entries_with(name)})
        modules = (module for module in self._modules(self._entries[n] for n in numbers) if not module.outline.error)
        return (statement for module in modules for statement in self.mentioning(self.unit(module), *names))

    def spellings(self, *names: str) -> list[str]:
        """These names, and those under which anything that has one of them is imported."""
        found = dict.fromkeys(names)
        new = list(found)
        while new:
            imports = [imported for statement in self.mentions(*new) for imported in statement.imports]
            aliases = (imported.alias for imported in imports if imported.last_name in found)
            new = [alias for alias in dict.fromkeys(aliases) if alias not in found and alias != "*"]
            found.update(dict.fromkeys(new))
        return list(found)

    def uses_of(self, symbol: Symbol) -> list[Use]:
        """Each occurrence of a global in the modules, under any name."""
        names = closure([symbol.name], lambda name: self._spelled(name).aliases.get(symbol, ()))
        return [use for name in names for use in self._spelled(name).uses.get(symbol, ())]

    def naming(self, name: str) -> Iterator[Statement]:
        """The statements in which a reference, or an import that renames, spells `name`. The index knows them."""
        for dictionary in self.dictionaries:
            for module_name, numbers in index.parts_naming(dictionary, name):
                if (dictionary, module_name) in self._visible and (module := dictionary.module(module_name)):
                    yield from filter(None, map(self.unit(module).by_number.get, numbers))

    def _spelled(self, name: str) -> _Spelled:
        if name not in self._by_spelling:
            found = self._by_spelling[name] = _Spelled({}, {})
            for statement in self.naming(name):
                self._add_spelled(found, statement, name)
        return self._by_spelling[name]

    def _add_spelled(self, found: _Spelled, statement: Statement, name: str) -> None:
        uses = [use for use in self.resolver.uses_spelled(statement, name) if use.ref.chain[use.links - 1] == name]
        for use in uses:
            for symbol in self.chain(use.symbol):
                found.uses.setdefault(symbol, []).append(use)
        for imported in statement.imports:
            if imported.name == name != imported.alias:
                for symbol in self.chain(self.resolver.binding(statement, imported).symbol):
                    found.aliases.setdefault(symbol, []).append(imported.alias)

    # ---- reflection ----

    @cached_property
    def module_reflections(self) -> list[Reflection]:
        """Wherever code finds modules by their names or through frames. Many of these may reach any module."""
        imports = (found for statement in self.mentions(*reflective.FINDS_MODULES) for found in statement.imports)
        members = [found.alias for found in imports if found.module.partition(".")[0] in reflective.FINDS_MODULES]
        statements = self.mentions(*self.spellings(*reflective.FINDS_MODULES, *members))
        return [found for statement in statements for found in self.reflections(statement) if found.modules.globs]

    def reflections_into(self, module: Unit) -> list[Reflection]:
        """The reflection that is known to reach `module`. See `module_reflections` for what may reach any."""
        if module not in self._reflections_into:
            statements = [*module.statements, *self.mentions(*self.spellings(module.label.rpartition(".")[2]))]
            statements += (found.statement for found in self.module_reflections)
            self._reflections_into[module] = [
                found
                for statement in dict.fromkeys(statements)
                for found in self.reflections(statement)
                if module in found.units
            ]
        return self._reflections_into[module]

    # ---- words ----

    def unit_of(self, word: StoredWord) -> Unit:
        module = word.dictionary.module(word.module)
        assert module
        return self.unit(module)

    def symbol_of(self, word: StoredWord) -> Symbol:
        return self.resolver.own_symbol(self.unit_of(word), word.name)

    def statements(self, word: StoredWord) -> list[Statement]:
        return list(filter(None, map(self.unit_of(word).by_number.get, word.parts)))

    def words_behind(self, symbol: Symbol) -> list[StoredWord]:
        """The words that a name may stand for, through any number of imports."""
        homes = ((source.unit.module.dictionary, source) for source in self.sources(symbol) if source.unit.module)
        return list(filter(None, (dictionary.word(source.full_name) for dictionary, source in homes if dictionary)))

    def in_statement(self, statement: Statement) -> Iterator[Reference]:
        """Each name in a statement that stands for a stored word, its own definition included."""
        return (Reference(use, word) for use in self.uses(statement) for word in self.words_behind(use.symbol))

    def used_by(self, word: StoredWord) -> list[StoredWord]:
        """The other words that `word` names."""
        named = dict.fromkeys(symbol for statement in self.statements(word) for symbol in self.named_in(statement))
        found = {used.full_name: used for symbol in named for used in self.words_behind(symbol)}
        return [used for name, used in found.items() if name != word.full_name]

    def outside_names(self, word: StoredWord) -> list[str]:
        """The dotted names from outside libraries that `word` uses."""
        return self.library_names(use for statement in self.statements(word) for use in self.uses(statement))


def word_behind(path: DictionaryPath, name: str) -> StoredWord:
    """The word that `module.name` stands for, where the module may only import it."""
    if found := path.search(name, ["word"]):
        return found.word
    code = Codebase(path)
    if not (symbol := imported_symbol(code, split_kind(name)[0])):
        raise _unknown(code, name)
    if not (words := code.words_behind(symbol)):
        raise UnknownName(f"{name} is imported from outside, and is not a stored word")
    return words[-1]


def _unknown(code: Codebase, name: str) -> UnknownName:
    """The error for a name that stands for nothing. If it starts with a class, the answer is among its methods."""
    owner, _, member = split_kind(name, [*KINDS, "method"])[0].rpartition(".")
    classes = classes_named(code.path, owner) if owner else []
    if len(classes) != 1 or classes[0].kind != "class":
        return code.path.unknown(name)
    ancestors = (word for base in code.ancestry(code.symbol_of(classes[0])) for word in code.words_behind(base))
    inherited = (found for word in ancestors for found in methods_of(word) if found.full_name.endswith(f".{member}"))
    if (method := next(inherited, None)) and method.owner == classes[0]:
        cause = f"{method.full_name} is a method, and this command takes only top-level functions, classes and values"
        return UnknownName(cause, "`jod edit` changes a method, and `jod uses` looks for its callers.")
    if method:
        return UnknownName(f"{classes[0].full_name} has no {member} of its own, but inherits it: {method.full_name}")
    hint = did_you_mean(f"{owner}.{member}", method_names(code.path, f"{owner}."))
    return UnknownName(
        f"{classes[0].full_name} has no method {member}", f"{hint}`jod ls '{owner}.*'` lists its methods."
    )


def imported_symbol(code: Codebase, full_name: str) -> Symbol | None:
    """The global with this full name, which its module may define or only import."""
    owner, _, last = full_name.rpartition(".")
    module = code.path.module(owner) if owner else None
    symbol = code.resolver.symbol(code.unit(module), last) if module else None
    return symbol if symbol and symbol.is_defined else None


def free_names(unit: Unit) -> list[str]:
    heads = (ref.chain[0] for statement in unit.statements for ref in statement.detail.refs)
    return [name for name in dict.fromkeys(heads) if name not in unit.sites]


@cache
def whole_words(*names: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})\b")


def _words_in(text: str) -> set[str]:
    # The same as the regular expression, several times as fast.
    return set(text.encode().translate(_NOT_IN_WORDS).decode().split() if text.isascii() else _WORD.findall(text))


def _searchable(entry: Entry) -> bytes:
    """A notebook's JSON would join the `n` of each escaped newline to the next word."""
    return entry.data.replace(b"\\n", b" ").replace(b"\\t", b" ") if entry.source.is_notebook else entry.data
