"""`grp`: list, show and change groups."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jodpy.errors import JodError, UnknownName, UsageError, did_you_mean, first_few
from jodpy.source.module import LOOSE, Source
from jodpy.store.entries import Group
from jodpy.store.notices import notify
from jodpy.store.path import DictionaryPath, Found

_GROUP_NAME = re.compile(r"\w[\w.-]{0,99}")


class GroupInfo(NamedTuple):
    name: str
    dictionary: str
    summary: str
    words: Sequence[str]
    interface: Sequence[str]
    main: str
    header: str
    post: str


def grp(
    group: str = "",
    *names: str,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    iface: Sequence[str] | None = None,
    main: str | None = None,
    header: str | None = None,
    post: str | None = None,
) -> list[GroupInfo]:
    """All the groups; or one, after setting its words to `names` and making the other changes.

    A module's name stands for all its words. Interface words join the group if they are not in
    it. An empty `iface`, `main`, `header` or `post` clears that setting.
    """
    group = group.removeprefix("group:")
    changes = names or add or remove or any(setting is not None for setting in (iface, main, header, post))
    if changes and not group:
        raise UsageError("the group's name is missing", "It comes first, as in `jod grp etl --add clean tidy`.")
    if changes and not _GROUP_NAME.fullmatch(group):
        raise UsageError(f"{group!r} cannot name a group", "Use up to 100 letters, digits, `_`, `-` and `.`.")
    with DictionaryPath() as path:
        if not group:
            return [
                _info(path, Found("group", name, dictionary))
                for dictionary in path.dictionaries
                for name in dictionary.names("group")
            ]
        if not changes:
            return [_info(path, path.find(group, ["group"]))]
        with path.changing(f"grp {group}") as change:
            old = _starting_point(path, group, may_be_new=bool(names or add or iface or main), is_set=bool(names))
            words = [*(_expand(path, names) if names else old.words), *_expand(path, add)]
            interface = (
                [name for name in old.interface if name in words] if iface is None else _expand(path, iface, words)
            )
            gone = _members(path, remove, words)
            new = Group(
                group,
                [name for name in dict.fromkeys([*words, *interface]) if name not in gone],
                [name for name in dict.fromkeys(interface) if name not in gone],
                old.main if main is None else main and _entry_point(path, main, words),
                old.header if header is None else _checked(header, "header"),
                old.post if post is None else _checked(post, "post-processor"),
            )
            change.put(new.entry())
            info = _info(path, Found("group", group, path.first))
    expected = {*new.words, *gone}
    if dropped := [name.removeprefix("text:") for name in old.words if name not in expected]:
        remedy = f"`jod undo` takes this back, and `jod grp {group} --add NAME` adds without removing"
        notify(f"removed {first_few(dropped, 20)} from {group}; {remedy}")
    return [info]


def _starting_point(path: DictionaryPath, name: str, may_be_new: bool, is_set: bool) -> Group:
    """The group as it is. One from further down the path is copied up, but a shipped one only to be adjusted."""
    found = path.search(name, ["group"]) if may_be_new else path.find(name, ["group"])
    if found is None or (is_set and found.dictionary.shipped):
        return Group(name)
    return found.dictionary.group(name) or Group(name)


def _expand(path: DictionaryPath, names: Sequence[str], members: Sequence[str] = ()) -> list[str]:
    """The full names of the words that `names` stand for. An ending that fits one of `members` means that one."""
    words: list[str] = []
    for name in filter(None, names):
        among = _ending_in(name, members)
        words += among if len(among) == 1 else _words(path, name)
    return words


def _words(path: DictionaryPath, name: str) -> list[str]:
    found = path.search(name, ["module", "word", "text"]) or path.search(name)
    if found is None:
        from jodpy.link.plan import find_wanted

        return [find_wanted(path, name).full_name]
    if found.kind == "module":
        from jodpy.program.loader import require_readable

        require_readable(found.dictionary.module(found.name))
        return [word.full_name for word in found.dictionary.words_of(found.name)]
    if found.kind == "group":
        return list(_info(path, found).words)
    return [found.name if found.kind == "word" else f"text:{found.name}"]


def _members(path: DictionaryPath, names: Sequence[str], words: Sequence[str]) -> set[str]:
    """The members that `names` stand for. They need not be stored any more."""
    gone: set[str] = set()
    for name in names:
        among = _ending_in(name, words)
        if len(among) > 1:
            raise JodError(f"{name!r} could be {' or '.join(among)}", "Give one of those names.")
        of_module = [member for member in words if member.rpartition(".")[0] == name.removeprefix("module:")]
        found = among or of_module
        if not found and path.search(name):
            found = [word for word in _words(path, name) if word in words]
        if not found:
            raise UnknownName(f"the group does not hold {name}", did_you_mean(name, words))
        gone.update(found)
    return gone


def _ending_in(name: str, words: Sequence[str]) -> list[str]:
    name = name.removeprefix("word:")
    exact = [member for member in words if member in (name, f"text:{name}")]
    return list(dict.fromkeys(exact or [member for member in words if member.endswith(f".{name}")]))


def _entry_point(path: DictionaryPath, name: str, words: Sequence[str]) -> str:
    from jodpy.link.signature import may_be_run

    among = _ending_in(name, words)
    found = path.find(f"word:{among[0]}" if len(among) == 1 else name, ["module", "word"])
    if found.kind == "word" and not may_be_run(found.word.source):
        raise UsageError(f"{found.name} is a {found.word.kind}, so it cannot be run", "Name a function or a module.")
    return f"{found.kind}:{found.name}"


def _checked(code: str, label: str) -> str:
    Source(LOOSE + label, f"the {label}", code.encode()).analyse()
    return code


def _info(path: DictionaryPath, found: Found) -> GroupInfo:
    group = found.dictionary.group(found.name)
    assert group
    summary = path.document(found).summary
    return GroupInfo(
        group.name,
        found.dictionary.name,
        summary,
        list(group.words),
        list(group.interface),
        group.main,
        group.header,
        group.post,
    )
