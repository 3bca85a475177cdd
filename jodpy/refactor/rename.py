"""Gives a word a new name."""

import keyword
import unicodedata

from jodpy.errors import UsageError
from jodpy.refactor import own_name, strings
from jodpy.refactor.chain import Chain
from jodpy.refactor.commit import Proposal, codebase_for, writable_word
from jodpy.refactor.draft import Draft, Refused, Shift
from jodpy.refactor.follow import follow
from jodpy.refactor.groups import frames
from jodpy.refactor.imports import Imports
from jodpy.store.path import DictionaryPath


def is_name(text: str) -> bool:
    """Whether Python would take `text` as a name, and keep its spelling."""
    return text.isidentifier() and not keyword.iskeyword(text) and unicodedata.is_normalized("NFKC", text)


def propose_rename(path: DictionaryPath, old: str, new: str) -> Proposal:
    word = writable_word(path, old)
    owner, _, name = new.rpartition(".")
    if not is_name(name) or not f".{word.module}".endswith(f".{owner}" if owner else ""):
        raise UsageError(f"{new!r} is not a name for a word", "Give one Python name. `jod move` changes the module.")
    if name == word.name:
        raise UsageError(f"{word.full_name} already has that name")
    draft = Draft(code := codebase_for(path, [word]))
    symbol, imports = code.symbol_of(word), Imports(draft)
    if symbol.unit.is_loose and path.word(name):
        raise Refused(f"there is already a loose word {name}", "Choose another name, or use `jod merge`.")
    shift, framed = Shift(symbol, symbol.unit, name), frames(code, {word.name})
    chain = Chain(draft, shift, framed, is_rename=True)
    follow(chain, imports)
    imports.flush()
    own_name.follow_own_name(draft, symbol, name)
    strings.doubt_lost_names(chain)
    own_name.doubt_own_name(draft, symbol, name, word.kind)
    return Proposal(f"renamed {word.full_name} to {name}", draft, [shift], framed)
