"""Keeps groups, their headers and documents in step with the words that they name."""

from typing import NamedTuple

from jodpy.analyze.codebase import Codebase, whole_words
from jodpy.program.graph import Symbol, Unit
from jodpy.refactor.draft import Draft
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Group


class Frame(NamedTuple):
    """A group's header or post-processor."""

    dictionary: Dictionary
    group: Group
    field: str


def frames(code: Codebase, names: set[str]) -> dict[Unit, Frame]:
    """A unit for each header and post-processor that mentions one of `names`."""
    found = {}
    for dictionary in code.dictionaries:
        for group in dictionary.groups():
            for field in ("header", "post"):
                if whole_words(*names).search(text := getattr(group, field)):
                    unit = code.loader.generated(f"the {field} of group {group.name}", text)
                    roots = _roots(code, group)
                    unit.links.update(
                        {each.name: (each.unit, each.name) for each in roots if each.name not in unit.sites}
                    )
                    code.loader.load_top(unit)
                    found[unit] = Frame(dictionary, group, field)
    return found


def replaces(code: Codebase, frame: Frame, noun: Symbol) -> bool:
    """Whether an assignment to the noun's name in this frame would replace it in the group's script."""
    if frame.field != "header":
        return False
    main = code.path.search(frame.group.main) if frame.group.main else None
    module = main and main.dictionary.module(main.word.module if main.kind == "word" else main.name)
    body = [each for statement in code.unit(module).statements for each in code.named_in(statement)] if module else []
    return noun in code.reached([*_roots(code, frame.group), *body])


def _roots(code: Codebase, group: Group) -> list[Symbol]:
    return [code.symbol_of(word) for word in map(code.path.word, group.words) if word]


def doubt_other_groups(draft: Draft, writable: Dictionary) -> None:
    for dictionary in (each for each in draft.code.dictionaries if each is not writable):
        for group in dictionary.groups():
            if _followed(group, draft.full_names) != _followed(group, {}) and not writable.has("group", group.name):
                reason = f"is in dictionary {dictionary.name}, which is not the one that is written"
                draft.doubt_at(f"group {group.name}", reason)


def follow_in_groups(
    change: Change, full_names: dict[str, str], texts: dict[tuple[str, str], str]
) -> list[tuple[Group, Group]]:
    """Write the new names, and the new `texts` by group and field. Returns each changed group, before and after."""
    changed = []
    for group in change.dictionary.groups():
        new = _followed(group, full_names)._replace(
            header=texts.get((group.name, "header"), group.header), post=texts.get((group.name, "post"), group.post)
        )
        if change.put(new.entry()):
            changed.append((group, new))
    return changed


def follow_in_documents(change: Change, draft: Draft) -> None:
    for old, new in draft.full_names.items():
        if entry := change.dictionary.entry("doc", f"word:{old}"):
            change.delete("doc", entry.name)
            kept = change.dictionary.entry("doc", f"word:{new}")
            if kept is None:
                change.put(entry._replace(name=f"word:{new}"))
            elif entry.data.strip() not in kept.data:
                change.put(kept._replace(data=b"\n\n".join(filter(None, [kept.data.rstrip(), entry.data]))))


def _followed(group: Group, full_names: dict[str, str]) -> Group:
    words, interface = (
        list(dict.fromkeys(full_names.get(name, name) for name in names)) for names in (group.words, group.interface)
    )
    main = full_names.get(group.main.removeprefix("word:"))
    return group._replace(words=words, interface=interface, main=f"word:{main}" if main else group.main)
