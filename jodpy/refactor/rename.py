"""Gives a word a new name."""

from jodpy.errors import UsageError
from jodpy.program.definitions import own_name_strings
from jodpy.refactor.aliases import Aliases
from jodpy.refactor.draft import Draft, Refused, Relocation
from jodpy.refactor.follow import follow
from jodpy.refactor.identity import check_identity
from jodpy.refactor.lookups import check_lost_names
from jodpy.refactor.targets import codebase_for, is_name, writable_word
from jodpy.store.path import DictionaryPath


def plan_rename(path: DictionaryPath, old: str, new: str) -> Draft:
    word = writable_word(path, old)
    owner, _, name = new.rpartition(".")
    if not is_name(name) or not f".{word.module}".endswith(f".{owner}" if owner else ""):
        raise UsageError(f"{new!r} is not a name for a word", "Give one Python name. `jod move` changes the module.")
    if name == word.name:
        raise UsageError(f"{word.full_name} already has that name")
    draft = Draft(codebase_for(path, word.module), f"renamed {word.full_name} to {name}")
    symbol = draft.code.symbol_of(word)
    if symbol.unit.is_loose and path.word(name):
        raise Refused(f"there is already a loose word {name}", "Choose another name, or use `jod merge`.")
    follow(draft, [aliases := Aliases(draft, Relocation(symbol, symbol.unit, name))])
    for span in own_name_strings(draft.code, symbol):
        draft.replace_name(symbol.unit, span, word.name, name)
    check_lost_names(aliases)
    check_identity(aliases)
    return draft
