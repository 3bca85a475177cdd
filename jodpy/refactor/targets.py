"""Checks the words and the new names that a command is given."""

import keyword
import unicodedata

from jodpy.errors import UsageError
from jodpy.program import stdlib
from jodpy.program.codebase import Codebase, word_behind
from jodpy.refactor.draft import Refused
from jodpy.store.dictionary import Dictionary, StoredWord
from jodpy.store.path import DictionaryPath


def is_name(text: str) -> bool:
    """Whether Python would take `text` as a name, and keep its spelling."""
    return text.isidentifier() and not keyword.iskeyword(text) and unicodedata.is_normalized("NFKC", text)


def writable_word(path: DictionaryPath, name: str) -> StoredWord:
    found = path.search(name, ["word"])
    if other := None if found else path.search(name):
        remedy = f"To rename the module, say `module:{other.name}`." if other.kind == "module" else ""
        raise Refused(f"{other.name} is a {other.kind}, not a word", f"Name a function, a class or a value. {remedy}")
    word = found.word if found else word_behind(path, name)
    require_writable(path, word.full_name, word.dictionary)
    return word


def require_writable(path: DictionaryPath, name: str, holder: Dictionary) -> None:
    if holder is not path.first:
        remedy = f"`jod edit {name}` makes a copy." if holder.read_only else f"Put it first: `-d {holder.name}`."
        raise Refused(f"{name} is in dictionary {holder.name}, and only {path.first.name} is written", remedy)


def require_module_name(path: DictionaryPath, name: str) -> None:
    """Refuse a name that a new module cannot have."""
    first, pieces, remedy = path.first, name.split("."), "Choose another name."
    if not all(map(is_name, pieces)):
        raise UsageError(f"{name!r} is not a module's name", "Give one like `helpers` or `pkg.helpers`.")
    for package in filter(None, (first.module(".".join(pieces[:end])) for end in range(1, len(pieces)))):
        if not package.source.is_package:
            raise UsageError(f"{package.name} is not a package, so it cannot hold {name}", remedy)
    if stdlib.is_standard(name) and not first.module(pieces[0]):
        raise UsageError(f"{name} would hide a module of the standard library", remedy)
    if first.root_of(pieces[0]) is None and (users := first.modules_importing(pieces[:1])):
        raise UsageError(f"{name} would hide the {pieces[0]} that {users[0]} imports", remedy)


def codebase_for(path: DictionaryPath, *modules: str) -> Codebase:
    """The code that may use these modules. Shipped code can use only the copies that `edit` made of it."""
    is_copy = any(module.props.get("copy") for module in map(path.first.module, modules) if module)
    return Codebase(path, [dictionary for dictionary in path.dictionaries if is_copy or not dictionary.shipped])
