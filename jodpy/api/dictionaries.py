"""`newd`, `regd`, `od`, `did` and `dpset`: making, registering, opening and describing dictionaries."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jodpy.errors import JodError, UsageError
from jodpy.source.module import LOOSE
from jodpy.store import history, soundness
from jodpy.store.changes import Change, changing, is_writable
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import OWN_DOCUMENT, Document, about_entry, one_line
from jodpy.store.home import DEFAULT, Home
from jodpy.store.path import DictionaryPath, is_made, using
from jodpy.store.project import find_project
from jodpy.store.shipped import ShippedDictionary, shipped_dictionaries

_NAME = re.compile(r"\w[\w-]{0,59}")


class Registered(NamedTuple):
    name: str
    state: str  # writable, read-only, shipped (with jodpy) or gone
    file: Path


class DictionaryInfo(NamedTuple):
    name: str
    state: str
    file: Path
    revision: int
    words: int
    modules: int
    groups: int
    texts: int
    summary: str
    document: str
    author: str
    needs: Sequence[str]
    requires: Mapping[str, str]
    runners: Mapping[str, Mapping[str, Any]]


def newd(name: str, file: str | os.PathLike[str] | None = None, *, summary: str = "") -> Registered:
    """Make and register a dictionary: in the home, in a folder, or as the file given."""
    home = Home()
    _check_free(home, name)
    target = Path(file or home.folder).absolute()
    if file is None or target.is_dir() or os.fspath(file).endswith(("/", os.sep)):
        target /= f"{name}.jod"
    if os.path.lexists(target) and (not target.is_file() or target.stat().st_size):
        raise JodError("exists already", f"If it is a dictionary, register it: `jod regd {name} FILE`.", str(target))
    target.unlink(missing_ok=True)
    dictionary = Dictionary(name, _normal(target))
    with changing(dictionary, f"newd {name}") as change:
        change.set_or_delete(Document(summary).entry(*OWN_DOCUMENT))
    home.register(name, dictionary.file)
    return _registered(dictionary)


def regd(
    name: str = "", file: str | os.PathLike[str] | None = None, *, read_only: bool = False, remove: bool = False
) -> list[Registered]:
    """All the registered dictionaries; or one, after registering `file` under its name.

    `remove` forgets a dictionary and leaves its file.
    """
    home = Home()
    if ((file is not None or remove) and not name) or (remove and file is not None) or (read_only and file is None):
        raise UsageError(
            "regd takes NAME FILE, or NAME --remove", "To lock a dictionary: `jod dpset NAME --read-only`."
        )
    if not name:
        return [_registered(dictionary) for dictionary in home.dictionaries().values()]
    if file is not None:
        _register(home, name, _normal(Path(file)), read_only)
    dictionary = home.dictionary(name)
    if remove and name == DEFAULT:
        raise JodError(f"{DEFAULT} is the default dictionary, and is always registered")
    if remove:
        home.unregister(name)
    return [_registered(dictionary)]


def _register(home: Home, name: str, file: Path, read_only: bool) -> None:
    known = {known.name: known for known in home.dictionaries().values() if known.file.exists()}
    soundness.check_file(file)
    twin = next((other.name for other in known.values() if other.file.samefile(file)), None)
    if twin and twin != name:
        raise JodError(f"is registered already, as {twin}", place=str(file))
    if not twin and (name in known or name not in home.dictionaries()):  # one whose file is gone may be pointed anew
        _check_free(home, name)
    home.register(name, file, read_only)


def _check_free(home: Home, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a dictionary", "Use up to 60 letters, digits, `_` and `-`.")
    if any(shipped.name == name.casefold() for shipped in shipped_dictionaries(home.cache)):
        raise JodError(f"{name} is the name of a built-in dictionary", "Choose another name.")
    if twin := next((other for other in home.dictionaries() if other.casefold() == name.casefold()), None):
        raise JodError(f"there is already a dictionary {twin}", "Choose another name.")


def _normal(file: Path) -> Path:
    return Path(os.path.abspath(file))


def od(*names: str, reset: bool = False) -> list[Registered]:
    """The path, after opening `names` for the current folder and those below it.

    `reset` lets the folder follow those above it again.
    """
    if names and reset:
        raise UsageError("--reset takes no names")
    wanted = list(dict.fromkeys(piece.strip() for name in names for piece in name.split(",") if piece.strip()))
    if wanted and find_project(Path.cwd()):
        raise JodError("a project chooses its own dictionaries", "Name them in `needs` in [tool.jod], or give `-d`.")
    if reset:
        Home().set_path(Path.cwd(), [])
    with using(*wanted), DictionaryPath() as path:
        opened = [_registered(dictionary) for dictionary in _whole_path(path)]
    if wanted:
        path.home.set_path(Path.cwd(), wanted)
    return opened


def _whole_path(path: DictionaryPath) -> list[Dictionary]:
    return list(dict.fromkeys([*path.chosen, *path.dictionaries]))


def did(*names: str) -> list[DictionaryInfo]:
    """What each of these dictionaries holds and says of itself; by default, each one on the path."""
    with using(*names), DictionaryPath() as path:
        return [_info(dictionary) for dictionary in (path.chosen if names else _whole_path(path))]


def dpset(
    name: str = "",
    *,
    summary: str | None = None,
    doc: str | None = None,
    author: str | None = None,
    needs: Sequence[str] | None = None,
    require: Mapping[str, str] | None = None,
    runner: Mapping[str, str] | None = None,
    read_only: bool | None = None,
) -> DictionaryInfo:
    """Change the settings that are given, in the dictionary `name` or the first on the path.

    `require` maps import names to requirements, and `runner` file suffixes to the words that
    run such files. An empty value clears a setting.
    """
    with using(*filter(None, [name])), DictionaryPath() as path:
        dictionary = path.first
        if read_only is not None and dictionary.shipped:
            raise JodError(f"dictionary {dictionary.name} is built in, and always read-only")
        if read_only is not None and dictionary.project:
            raise JodError("a project's dictionary follows its files, and cannot be locked")
        if read_only is False:
            dictionary.read_only = False
        if any(setting is not None for setting in (summary, doc, author, needs, require, runner)):
            with path.changing("dpset") as change:
                old = dictionary.document(*OWN_DOCUMENT)
                change.set_or_delete(old.updated(summary, doc).entry(*OWN_DOCUMENT))
                _set_about(path, change, author, needs, require or {}, runner or {})
        if read_only is not None:
            path.home.register(dictionary.name, dictionary.file, read_only)
            dictionary.read_only = read_only
        return _info(dictionary)


def _set_about(
    path: DictionaryPath,
    change: Change,
    author: str | None,
    needs: Sequence[str] | None,
    requires: Mapping[str, str],
    runners: Mapping[str, str],
) -> None:
    about = change.dictionary.about()
    if author is not None:
        about["author"] = one_line(author)
    if needs is not None:
        about["needs"] = [path.named(needed).name for needed in dict.fromkeys(needs) if needed != path.first.name]
    about["requires"] = _merged(about.get("requires"), {key: _requirement(line) for key, line in requires.items()})
    words = {key: word and {"run": path.find(word, ["word"]).name} for key, word in runners.items()}
    about["runners"] = _merged(about.get("runners"), {f".{key.lstrip('.').lower()}": words[key] for key in words})
    change.set_or_delete(about_entry(about))


def _merged(old: Mapping[str, Any] | None, new: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in {**(old or {}), **new}.items() if value}


def _requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return text and str(Requirement(text))
    except InvalidRequirement:
        raise UsageError(f"{text!r} is not a requirement", "Give one such as `pyyaml>=6`.") from None


def _registered(dictionary: Dictionary) -> Registered:
    if isinstance(dictionary, ShippedDictionary):
        return Registered(dictionary.name, "shipped", dictionary.folder)
    is_gone = is_made(dictionary) and not dictionary.project and not dictionary.file.exists()
    state = "gone" if is_gone else "writable" if is_writable(dictionary) else "read-only"
    return Registered(dictionary.name, state, dictionary.file)


def _info(dictionary: Dictionary) -> DictionaryInfo:
    name, state, file = _registered(dictionary)
    if not is_made(dictionary):
        return DictionaryInfo(name, state, file, 0, 0, 0, 0, 0, "", "", "", [], {}, {})
    about, document = dictionary.about(), dictionary.document(*OWN_DOCUMENT)
    return DictionaryInfo(
        name,
        state,
        file,
        revision=0 if dictionary.shipped else history.latest(dictionary),
        words=dictionary.count_words(),
        modules=sum(not module.startswith(LOOSE) for module in dictionary.names("module")),
        groups=len(dictionary.names("group")),
        texts=len(dictionary.names("text")),
        summary=document.summary,
        document=document.text,
        author=about.get("author", ""),
        needs=about.get("needs", []),
        requires=about.get("requires", {}),
        runners=about.get("runners", {}),
    )
