"""Resolved references between stored words, for the features that read code but build nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from jodpy.errors import UnknownName
from jodpy.link.plan import find_wanted
from jodpy.program.finder import Shelf
from jodpy.program.graph import Binding, Namespace, Outside, Statement, Symbol, Unit, Use
from jodpy.program.loader import Loader
from jodpy.program.resolve import Resolver, Target
from jodpy.source.model import READ, WEAK, Ref
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


class Reference(NamedTuple):
    use: Use  # `use.span` is where it stands in its module's text
    word: StoredWord


class _ReadingLoader(Loader):
    """Gives each module its `__main__` block, which a reader sees although an import would not run it."""

    def _unit(self, shelf: Shelf, name: str, module: Module | None) -> Unit:
        is_new = module not in self._units
        unit = super()._unit(shelf, name, module)
        if is_new and module and any(part.kind == "main" for part in module.outline.parts):
            as_entry = Unit(name, module, is_entry=True).statements
            unit.statements = [Statement(unit, each.number, each.part) for each in as_entry]
        return unit


class _ReadingResolver(Resolver):
    """Also resolves what a script can leave alone: imports for type checkers, and stores through a module."""

    def own_symbol(self, unit: Unit, name: str) -> Symbol:
        is_new = name not in unit.symbols
        symbol = super().own_symbol(unit, name)
        if is_new and "TYPE_CHECKING" in unit.text:
            guarded = [each for each in unit.statements if each.part.kind == "statement" and name in each.code]
            symbol.binders[:0] = [
                self._binding(statement, found, found.name, symbol)
                for statement in guarded
                for found in statement.detail.imports
                if found.flags & WEAK and (found.scope, found.alias) == (0, name)
            ]
        return symbol

    def _local(self, statement: Statement, scope: int, name: str) -> Symbol:
        symbol = super()._local(statement, scope, name)
        if not symbol.binders:
            own = [found for found in statement.detail.imports if (found.scope, found.alias) == (scope, name)]
            symbol.binders = [self._binding(statement, found, found.name, symbol) for found in own]
        return symbol

    def target(self, binding: Binding) -> Target:
        self.loader.load_late(binding.statement, binding.found)
        return super().target(binding)

    def member(self, unit: Unit, name: str) -> Symbol | Unit:
        found = super().member(unit, name)
        if isinstance(found, Symbol) and not found.is_defined and (child := self.loader.child(unit, name)):
            self.loader.load_top(child)  # some other module may have imported it
            return child
        return found

    def _use(self, statement: Statement, ref: Ref) -> Use:
        use = super()._use(statement, ref)
        if isinstance(use.symbol, Namespace) and use.rest:
            member = self.member(use.symbol.unit, use.rest[0])
            if isinstance(member, Symbol) and member.is_defined:
                return use._replace(symbol=member, links=use.links + 1)
        return use


class References:
    def __init__(self, path: DictionaryPath) -> None:
        self.path = path
        self.loader = _ReadingLoader(path)
        self.resolver = _ReadingResolver(self.loader)
        self._words: dict[Symbol, list[StoredWord]] = {}

    def unit(self, module: Module) -> Unit:
        unit = self.loader.unit(module)
        self.loader.load_top(unit)
        return unit

    def statements(self, word: StoredWord) -> list[Statement]:
        module = word.dictionary.module(word.module)
        assert module
        numbers = set(word.parts)
        return [each for each in self.unit(module).statements if each.number in numbers]

    def in_statement(self, statement: Statement) -> Iterator[Reference]:
        """Each name in a statement that stands for a stored word, its own definition included."""
        for use in self.resolver.uses(statement):
            yield from (Reference(use, word) for word in self.words_behind(use.symbol))

    def words_behind(self, symbol: Symbol) -> list[StoredWord]:
        """The words that a name may stand for, through any number of imports."""
        if symbol not in self._words:
            found = self._words.setdefault(symbol, [])
            module = symbol.unit.module
            if any(isinstance(each, Statement) for each in symbol.binders) and module and module.dictionary:
                found += filter(None, [module.dictionary.word(symbol.full_name)])
            targets = [self.resolver.target(each) for each in symbol.binders if isinstance(each, Binding)]
            found += [word for each in targets if isinstance(each, Symbol) for word in self.words_behind(each)]
        return self._words[symbol]

    def used_by(self, word: StoredWord) -> list[StoredWord]:
        """The other words that `word` names."""
        found = (
            each.word for statement in self.statements(word) for each in self.in_statement(statement) if reads(each.use)
        )
        return list({each.full_name: each for each in found if each.full_name != word.full_name}.values())

    def outside_names(self, word: StoredWord) -> list[str]:
        """The dotted names from outside libraries that `word` uses."""
        uses = [use for statement in self.statements(word) for use in self.resolver.uses(statement)]
        origins = [(self.resolver.origin(use.symbol), use.rest[:1]) for use in uses]
        return sorted(
            {
                ".".join([each.dotted, *([] if each.name else rest)])
                for each, rest in origins
                if isinstance(each, Outside)
            }
        )

    def modules_that_may_use(self, word: StoredWord) -> list[Module]:
        """Every module that mentions the word's name, or a name under which it is imported."""
        names, modules = [word.name], dict[Module, None]()
        for name in names:
            for dictionary in (
                self.path.dictionaries
                if word.dictionary.shipped
                else [each for each in self.path.dictionaries if not each.shipped]
            ):
                for module in filter(None, map(dictionary.module, dictionary.modules_mentioning(name))):
                    modules[module] = None
                    renamed = [
                        each.alias for part in module.outline.parts for each in part.imports if each.name == name
                    ]
                    names += [alias for alias in dict.fromkeys(renamed) if alias not in names]
        return [module for module in modules if not module.outline.error]

    def users_of(self, word: StoredWord) -> list[StoredWord]:
        """The other words that name `word`."""
        users = []
        for module in self.modules_that_may_use(word):
            assert module.dictionary
            using = {
                statement.number
                for statement in self.unit(module).statements
                if any(each.word == word and reads(each.use) for each in self.in_statement(statement))
            }
            words = module.dictionary.words_of(module.name)
            users += [
                each
                for each in words
                if using.intersection(each.parts) and each != word and not self.path.is_shadowed(each)
            ]
        return users


def word_behind(path: DictionaryPath, name: str) -> StoredWord:
    """The word that `module.name` stands for, where the module only imports it."""
    wanted, references = find_wanted(path, name), References(path)
    words = references.words_behind(references.resolver.symbol(references.unit(wanted.module), wanted.name))
    if not words:
        raise UnknownName(f"{name} is imported from outside, and is not a stored word")
    return words[-1]


def reads(use: Use) -> bool:
    """Whether this is more than the name's own definition."""
    return bool(use.ref.flags & READ or use.rest or use.links > 1 or use.ref.scope)
