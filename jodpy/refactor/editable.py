"""The things that `edit` can open, each with its text and the way to store a new one."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from jodpy.errors import BadSource, JodError, UnknownName
from jodpy.program.codebase import word_behind
from jodpy.program.methods import method_of, search_method
from jodpy.refactor.draft import is_name
from jodpy.refactor.replace import add_word, replace_method, replace_module, replace_word
from jodpy.source.analyse import analyse
from jodpy.store.changes import Change
from jodpy.store.entries import Document
from jodpy.store.loose_words import put_loose
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath, Found, split_kind


class Editable(NamedTuple):
    label: str
    suffix: str  # tells the editor the language
    text: str
    store: Callable[[Change, str], list[str]]  # returns what the user should know


def editable(path: DictionaryPath, name: str, doc: bool) -> Editable:
    found = path.search(name, to_change=True) if not name.startswith("method:") else None
    found = found or _method_or_imported(path, name)
    if found is None and not doc:
        return _new_word(path, name)
    if found is None:
        raise path.unknown(name)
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


def _copied(path: DictionaryPath, found: Found, what: str) -> list[str]:
    if found.dictionary is path.first:
        return []
    return [f"{what} was copied from {found.dictionary.name} to {path.first.name}, where it now hides the original"]


def _module_named(found: Found, name: str) -> Module:
    module = found.dictionary.module(name)
    assert module
    return module


def _refuse_to_overwrite(path: DictionaryPath, module: Module) -> None:
    """A user's own module may share its name with a shipped one, and must not give way to a copy of that."""
    if module.dictionary is not path.first and path.holder(module.name) is path.first:
        raise JodError(
            f"{path.first.name} has its own module {module.name}, so it cannot take a copy of this one",
            "Put another dictionary first on the path: `-d NAME`.",
        )


def _word(path: DictionaryPath, found: Found) -> Editable:
    word = found.word

    def store(change: Change, text: str) -> list[str]:
        if word.name not in [found.name for found in analyse(text, place=word.name).words]:
            raise BadSource(f"the text no longer defines {word.name}", "Use `jod rename` or `jod del` for that.")
        if module.source.is_loose:
            replace_module(path, change, module, text)
        else:
            replace_word(path, change, word, text)
        return _copied(path, found, f"module {word.module}")

    _refuse_to_overwrite(path, module := _module_named(found, word.module))
    return Editable(word.full_name, ".py", module.text if module.source.is_loose else word.source, store)


def _method(path: DictionaryPath, found: Found) -> Editable:
    def store(change: Change, text: str) -> list[str]:
        replace_method(path, change, method, text)
        return _copied(path, found, f"module {method.module.name}")

    _refuse_to_overwrite(path, (method := method_of(found)).module)
    return Editable(found.name, ".py", method.source, store)


def _module(path: DictionaryPath, found: Found) -> Editable:
    def store(change: Change, text: str) -> list[str]:
        replace_module(path, change, module, text)
        return _copied(path, found, f"module {found.name}")

    _refuse_to_overwrite(path, module := _module_named(found, found.name))
    return Editable(f"module {found.name}", ".py", module.text, store)


def _new_word(path: DictionaryPath, name: str) -> Editable:
    bare, kinds = split_kind(name)
    owner, _, last = bare.rpartition(".")
    if "word" not in kinds or not is_name(last):
        raise path.unknown(name)
    found = path.find(owner, ["module"]) if owner else None

    def store(change: Change, text: str) -> list[str]:
        if found is None:
            put_loose(path, change, text.encode(), last)
            return []
        module = _module_named(found, found.name)
        _refuse_to_overwrite(path, module)
        add_word(path, change, module, text)
        return _copied(path, found, f"module {found.name}")

    body = "assert ..." if last.startswith("test_") else '"""What it does, in one sentence."""'
    return Editable(f"{found.name}.{last}" if found else last, ".py", f"def {last}():\n    {body}\n", store)


def _header(path: DictionaryPath, found: Found) -> Editable:
    group = found.dictionary.group(found.name)
    assert group

    def store(change: Change, text: str) -> list[str]:
        analyse(text, place="the header")
        change.put(group._replace(header=text).entry())
        return _copied(path, found, f"group {group.name}")

    return Editable(f"the header of {group.name}", ".py", group.header, store)


def _text(path: DictionaryPath, found: Found) -> Editable:
    entry = found.dictionary.entry("text", found.name)
    assert entry
    try:
        old = entry.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise JodError(f"{found.name} is not UTF-8 text", "Edit its file, and `jod put` it again.") from None

    def store(change: Change, text: str) -> list[str]:
        mark = "\ufeff" if entry.data.startswith(b"\xef\xbb\xbf") else ""
        change.put(entry._replace(data=(mark + text.replace("\n", "\r\n" if "\r\n" in old else "\n")).encode()))
        return _copied(path, found, found.name)

    return Editable(found.name, PurePosixPath(found.name).suffix, old.replace("\r\n", "\n"), store)


def _document(path: DictionaryPath, found: Found) -> Editable:
    old = path.document(found)

    def store(change: Change, text: str) -> list[str]:
        new = old._replace(text=text if text.strip() else "")
        if new == Document():
            change.delete("doc", f"{found.kind}:{found.name}")
        else:
            change.put(new.entry(found.kind, found.name))
        return []

    return Editable(f"the document of {found.name}", ".md", old.text, store)
