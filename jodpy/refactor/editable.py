"""The things that `edit` can open, each with its text and the way to store a new one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from jodpy.errors import BadSource, JodError, UnknownName
from jodpy.program.codebase import word_behind
from jodpy.program.methods import method_of, search_method
from jodpy.refactor.replace import add_word, replace_method, replace_module, replace_word
from jodpy.refactor.targets import is_name
from jodpy.source.analyse import analyse
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary
from jodpy.store.loose_words import put_loose
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found, split_kind

_Replace = Callable[[Change, Module, str], bool]


class Editable(NamedTuple):
    label: str
    suffix: str  # tells the editor the language
    text: str
    store: Callable[[Change, str], object]
    notes: Sequence[str] = ()  # what the user should know once it is stored


def editable(path: DictionaryPath, name: str, doc: bool) -> Editable:
    found = None if name.startswith("method:") else path.search(name, to_change=True)
    found = found or _method_or_imported(path, name)
    if found is None and doc:
        raise path.unknown(name)
    if found is None:
        return _new_word(path, name)
    kinds = {"word": _word, "method": _method, "module": _module, "group": _header, "text": _text}
    return (_document if doc else kinds[found.kind])(path, found)


def _method_or_imported(path: DictionaryPath, name: str) -> Found | None:
    if method := search_method(path, name):
        return method.found
    try:
        word = word_behind(path, name)
    except UnknownName:
        return None
    return Found("word", word.full_name, word.dictionary)


def _in_module(path: DictionaryPath, module: Module | None, label: str, text: str, replace: _Replace) -> Editable:
    """A user's own module may share its name with a shipped one, and must not give way to a copy of that."""
    assert module
    if module.dictionary is not path.first and path.holder(module.name) is path.first:
        cause = f"{path.first.name} has its own module {module.name}, so it cannot take a copy of this one"
        raise JodError(cause, "Put another dictionary first on the path: `-d NAME`.")
    notes = _copied(path, module.dictionary, f"module {module.name}")
    return Editable(label, ".py", text, lambda change, new: replace(change, module, new), notes)


def _copied(path: DictionaryPath, holder: Dictionary | None, what: str) -> list[str]:
    if holder is None or holder is path.first:
        return []
    return [f"{what} was copied from {holder.name} to {path.first.name}, where it now hides the original"]


def _word(path: DictionaryPath, found: Found) -> Editable:
    def replace(change: Change, module: Module, text: str) -> bool:
        if word.name not in [defined.name for defined in analyse(text, place=word.name).words]:
            raise BadSource(f"the text no longer defines {word.name}", "Use `jod rename` or `jod del` for that.")
        return replace_module(path, change, module, text) if loose else replace_word(path, change, word, text)

    module = found.dictionary.module((word := found.word).module)
    loose = module if module and module.source.is_loose else None
    return _in_module(path, module, word.full_name, loose.text if loose else word.source, replace)


def _method(path: DictionaryPath, found: Found) -> Editable:
    method = method_of(found)
    return _in_module(path, method.module, found.name, method.source, partial(replace_method, path, method.method))


def _module(path: DictionaryPath, found: Found) -> Editable:
    module, replace = found.dictionary.module(found.name), partial(replace_module, path)
    return _in_module(path, module, f"module {found.name}", module.text if module else "", replace)


def _new_word(path: DictionaryPath, name: str) -> Editable:
    bare, kinds = split_kind(name)
    owner, _, last = bare.rpartition(".")
    if "word" not in kinds or not is_name(last):
        raise path.unknown(name)
    body = "assert ..." if last.startswith("test_") else '"""What it does, in one sentence."""'
    text, found = f"def {last}():\n    {body}\n", path.find(owner, ["module"]) if owner else None
    if found is None:
        return Editable(last, ".py", text, lambda change, new: put_loose(path, change, new.encode(), last))
    return _in_module(path, found.dictionary.module(found.name), f"{found.name}.{last}", text, partial(add_word, path))


def _header(path: DictionaryPath, found: Found) -> Editable:
    group, notes = found.dictionary.group(found.name), _copied(path, found.dictionary, f"group {found.name}")
    assert group

    def store(change: Change, text: str) -> None:
        analyse(text, place="the header")
        change.put(group._replace(header=text).entry())

    return Editable(f"the header of {group.name}", ".py", group.header, store, notes)


def _text(path: DictionaryPath, found: Found) -> Editable:
    entry, notes = found.dictionary.entry("text", found.name), _copied(path, found.dictionary, found.name)
    assert entry
    try:
        old = entry.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise JodError(f"{found.name} is not UTF-8 text", "Edit its file, and `jod put` it again.") from None

    def store(change: Change, text: str) -> None:
        mark = "\ufeff" if entry.data.startswith(b"\xef\xbb\xbf") else ""
        change.put(entry._replace(data=(mark + text.replace("\n", "\r\n" if "\r\n" in old else "\n")).encode()))

    return Editable(found.name, PurePosixPath(found.name).suffix, old.replace("\r\n", "\n"), store, notes)


def _document(path: DictionaryPath, found: Found) -> Editable:
    def store(change: Change, text: str) -> None:
        change.set_or_delete(old._replace(text=text if text.strip() else "").entry(found.kind, found.name))

    old = path.document(found)
    return Editable(f"the document of {found.name}", ".md", old.text, store)
