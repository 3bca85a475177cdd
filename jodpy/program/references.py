"""The old place of program/codebase.py."""

from jodpy.program.codebase import Codebase, Reference, word_behind
from jodpy.program.graph import Use
from jodpy.store.dictionary import StoredWord
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

__all__ = ["Reference", "References", "reads", "word_behind"]


class References(Codebase):
    def __init__(self, path: DictionaryPath) -> None:
        super().__init__(path, path.dictionaries)

    def modules_that_may_use(self, word: StoredWord) -> list[Module]:
        units = dict.fromkeys(statement.unit for statement in self.mentions(*self.spellings(word.name)))
        return [unit.module for unit in units if unit.module]


def reads(use: Use) -> bool:
    return use.reads
