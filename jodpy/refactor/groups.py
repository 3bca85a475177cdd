"""Keeps groups, their headers and documents in step with the words and modules that they name."""

import re
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from jodpy.program.codebase import Codebase, whole_words
from jodpy.program.graph import Symbol, Unit
from jodpy.refactor.draft import Draft
from jodpy.store.changes import Change
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Group
from jodpy.store.patches import unified

NOT_WRITTEN = "is in dictionary {}, which is not the one that is written"


class GroupCode(NamedTuple):
    """A group's header or post-processor."""

    dictionary: Dictionary
    group: Group
    field: str


def units_naming(draft: Draft, *names: str) -> list[Unit]:
    """All the code that may mention one of `names`: modules, their doctests, and groups' code."""
    code, hosts = draft.code, draft.code.units(*names)
    for dictionary in code.dictionaries:
        for group, field in product(dictionary.groups(), ("header", "post")):
            held, text = GroupCode(dictionary, group, field), getattr(group, field)
            if whole_words(*names).search(text) and held not in draft.group_code.values():
                unit = code.loader.generated(f"the {field} of group {group.name}", text)
                free = (root for root in _roots(code, group) if root.name not in unit.sites)
                unit.links.update({root.name: (root.unit, root.name) for root in free})
                code.loader.load_top(unit)
                draft.group_code[unit] = held
    return [*hosts, *(doctest for host in hosts for doctest in code.embedded(host)), *draft.group_code]


def overrides(draft: Draft, symbol: Symbol, noun: Symbol) -> bool:
    """Whether `symbol` is assigned in a group's header, and so takes the noun's place in the group's script."""
    code, header = draft.code, draft.group_code.get(symbol.unit)
    if not (header and header.field == "header" and symbol.name == noun.name and code.makers(symbol)):
        return False
    main = code.path.search(header.group.main) if header.group.main else None
    module = main and main.dictionary.module(main.word.module if main.kind == "word" else main.name)
    body = [named for statement in code.unit(module).statements for named in code.named_in(statement)] if module else []
    return noun in code.reached([*_roots(code, header.group), *body])


def _roots(code: Codebase, group: Group) -> list[Symbol]:
    return [code.symbol_of(word) for word in map(code.path.word, group.words) if word]


def renamed_target(draft: Draft, name: str) -> str:
    """A build target may name a word or a module by an ending of its full name, which then no longer finds it."""
    changed = (*draft.full_names, *draft.module_names)
    for prefix in sorted({"", *(old[: dot.end()] for old in changed for dot in re.finditer(r"\.", old))}):
        if (new := draft.renamed(prefix + name)) != prefix + name and not (prefix and draft.code.path.search(name)):
            return new
    return name


def follow_in_groups(change: Change, draft: Draft, texts: Mapping[Unit, str]) -> dict[str, str]:
    """Store the new names, and the new `texts` of their code. Returns the diff of each group that changed."""
    fields = {(code.group.name, code.field): texts[unit] for unit, code in draft.group_code.items() if unit in texts}
    diffs = {}
    for dictionary in draft.code.dictionaries:
        for group in dictionary.groups():
            words, interface = ([*dict.fromkeys(map(draft.renamed, old))] for old in (group.words, group.interface))
            new = group._replace(words=words, interface=interface, main=draft.renamed(group.main))
            if dictionary is change.dictionary:
                header, post = (fields.get((group.name, field), getattr(group, field)) for field in ("header", "post"))
                if change.put((new := new._replace(header=header, post=post)).entry()):
                    diffs[group.name] = diff(_shown(group), _shown(new), f"group:{group.name}", f"group:{group.name}")
            elif _shown(new) != _shown(group) and not change.dictionary.has("group", group.name):
                draft.risk(f"group {group.name}", NOT_WRITTEN.format(dictionary.name))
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


def _shown(group: Group) -> str:
    members = (f"{name} (interface)" if name in group.interface else name for name in group.words)
    lines = (*members, group.main and f"main = {group.main}", group.header, group.post)
    return "".join(f"{line}\n" for line in lines if line)


def diff(old: str, new: str, old_file: str, new_file: str) -> str:
    moved = f"rename from {old_file}\nrename to {new_file}\n" if old_file != new_file else ""
    return moved + unified(old, new, f"a/{old_file}", f"b/{new_file}")
