"""Keeps groups, their headers and documents in step with the words and modules that they name."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Symbol, Unit
from jodpy.refactor.draft import Draft
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Group


class GroupCode(NamedTuple):
    """A group's header or post-processor."""

    dictionary: Dictionary
    group: Group
    field: str


def load_group_code(draft: Draft, *names: str) -> None:
    """Give a unit to each header and post-processor that mentions one of `names`."""
    code = draft.code
    for dictionary in code.dictionaries:
        for group in dictionary.groups():
            for field in ("header", "post"):
                if whole_words(*names).search(text := getattr(group, field)):
                    unit = code.loader.generated(f"the {field} of group {group.name}", text)
                    free = (root for root in _roots(code, group) if root.name not in unit.sites)
                    unit.links.update({root.name: (root.unit, root.name) for root in free})
                    code.loader.load_top(unit)
                    draft.group_code[unit] = GroupCode(dictionary, group, field)


def replaces(code: Codebase, header: GroupCode, noun: Symbol) -> bool:
    """Whether an assignment to the noun's name in this code would replace it in the group's script."""
    if header.field != "header":
        return False
    main = code.path.search(header.group.main) if header.group.main else None
    module = main and main.dictionary.module(main.word.module if main.kind == "word" else main.name)
    body = [named for statement in code.unit(module).statements for named in code.named_in(statement)] if module else []
    return noun in code.reached([*_roots(code, header.group), *body])


def _roots(code: Codebase, group: Group) -> list[Symbol]:
    return [code.symbol_of(word) for word in map(code.path.word, group.words) if word]


def renamed_target(draft: Draft, name: str) -> str:
    """A build target may name a word or a module by an ending of its full name, which then no longer finds it."""
    folders = {
        old[: dot + 1] for old in (*draft.full_names, *draft.module_names) for dot in range(len(old)) if old[dot] == "."
    }
    for folder in ("", *sorted(folders)):
        if (new := draft.renamed(folder + name)) != folder + name and not (folder and draft.code.path.search(name)):
            return new
    return name


def follow_in_groups(change: Change, draft: Draft, texts: Mapping[Unit, str]) -> dict[str, str]:
    """Store the new names, and the new `texts` of their code. Returns the diff of each group that changed."""
    fields = {(code.group.name, code.field): texts[unit] for unit, code in draft.group_code.items() if unit in texts}
    diffs = {}
    for dictionary in draft.code.dictionaries:
        for group in dictionary.groups():
            new = _followed(group, draft)
            if dictionary is change.dictionary:
                header, post = (fields.get((group.name, field), getattr(group, field)) for field in ("header", "post"))
                if change.put((new := new._replace(header=header, post=post)).entry()):
                    diffs[group.name] = diff(_shown(group), _shown(new), f"group:{group.name}", f"group:{group.name}")
            elif _shown(new) != _shown(group) and not change.dictionary.has("group", group.name):
                reason = f"is in dictionary {dictionary.name}, which is not the one that is written"
                draft.risk_at(f"group {group.name}", reason)
    return diffs


def follow_in_documents(change: Change, draft: Draft) -> None:
    """The document of a word that was merged is added to the kept word's."""
    gone = [old.name for old, _, new in draft.relocations if new != old.name]
    for entry in list(change.dictionary.entries("doc")):
        for old in (old for old in gone if re.search(rf"[`(:.]{old}[`()]", entry.data.decode())):
            draft.note(f"the document of {draft.renamed(entry.name)} still says {old}; prose is not rewritten")
        if (name := draft.renamed(entry.name)) != entry.name:
            change.delete("doc", entry.name)
            if (kept := change.dictionary.entry("doc", name)) is None:
                change.put(entry._replace(name=name))
            elif entry.data.strip() not in kept.data:
                change.put(kept._replace(data=b"\n\n".join(filter(None, [kept.data.rstrip(), entry.data]))))


def _followed(group: Group, draft: Draft) -> Group:
    words, interface = (list(dict.fromkeys(map(draft.renamed, names))) for names in (group.words, group.interface))
    return group._replace(words=words, interface=interface, main=draft.renamed(group.main))


def _shown(group: Group) -> str:
    members = (f"{name} (interface)" if name in group.interface else name for name in group.words)
    return "\n".join(filter(None, [*members, group.main and f"main = {group.main}", group.header, group.post]))


def diff(old: str, new: str, old_label: str, new_label: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    lines = difflib.unified_diff(before, after, f"a/{old_label}", f"b/{new_label}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
