"""Counts what a script holds."""

import io
import tokenize
from collections import Counter
from typing import NamedTuple

from jodpy.analyze.codebase import Codebase
from jodpy.analyze.measures import Measures, measure
from jodpy.link.header import sealed
from jodpy.link.minimize import minimize
from jodpy.link.script import HeldWord, Script, join_chunks

_LAYOUT = {"COMMENT", "NL", "NEWLINE", "INDENT", "DEDENT", "ENDMARKER"}
_LARGEST_SHOWN = 5


class WordSize(NamedTuple):
    name: str
    kind: str
    bytes: int


class Statistics(NamedTuple):
    words: int
    kinds: dict[str, int]
    script_bytes: int
    script_lines: int
    minimized_bytes: int
    largest_noun: str
    minimized_bytes_without_largest_noun: int
    mean_bytes_per_word: float  # of the minimized script
    tokens: int
    own_words: int
    shared_words: int
    shared_with_groups: int  # members of another group too
    from_other_dictionaries: int
    largest_words: list[WordSize]
    measures: Measures


def statistics(script: Script) -> Statistics:
    sizes = sorted(_sizes(script), key=lambda pair: -pair[1].bytes)
    noun = next((word for word, size in sizes if size.kind == "noun"), None)
    minimized = _minimized_bytes(script, None)
    in_groups, foreign = _shared(script)
    shared = len(in_groups | foreign)
    return Statistics(
        words=len(sizes),
        kinds=dict(Counter(size.kind for _, size in sizes).most_common()),
        script_bytes=len(script.text.encode()),
        script_lines=script.text.count("\n"),
        minimized_bytes=minimized,
        largest_noun=noun.full_name if noun else "",
        minimized_bytes_without_largest_noun=_minimized_bytes(script, noun) if noun else minimized,
        mean_bytes_per_word=round(minimized / len(sizes), 1) if sizes else 0.0,
        tokens=count_tokens(script.code),
        own_words=len(sizes) - shared,
        shared_words=shared,
        shared_with_groups=len(in_groups),
        from_other_dictionaries=len(foreign),
        largest_words=[size for _, size in sizes[:_LARGEST_SHOWN]],
        measures=_measures(script),
    )


def _measures(script: Script) -> Measures:
    path, homes = script.plan.path, [(each.module.dictionary, each.full_name) for each in script.words]
    words = [word for dictionary, name in homes if dictionary and (word := dictionary.word(name))]
    holders = {word.dictionary for word in words}
    return measure(Codebase(path, [each for each in path.dictionaries if each in holders or not each.shipped]), words)


def count_tokens(code: str) -> int:
    """Python's tokens, less comments and layout. An f-string is one token on every version."""
    total = depth = 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        kind = tokenize.tok_name[token.type]
        total += not depth and kind not in _LAYOUT
        depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
    return total


def _sizes(script: Script) -> list[tuple[HeldWord, WordSize]]:
    chunk_bytes = {chunk.statement: len(chunk.text.encode()) for chunk in script.chunks}
    return [
        (word, WordSize(word.full_name, word.kind, sum(map(chunk_bytes.__getitem__, word.statements))))
        for word in script.words
    ]


def _minimized_bytes(script: Script, without: HeldWord | None) -> int:
    """The size of what `compj` writes."""
    gone = set(without.statements) if without else set()
    code = join_chunks([chunk for chunk in script.chunks if chunk.statement not in gone])
    header = script.header._replace(recipe=script.header.recipe._replace(minimized=True))
    return len(sealed(f"{header.text()}\n{minimize(code)}").encode())


def _shared(script: Script) -> tuple[set[str], set[str]]:
    """The words that other groups hold too, and those from another dictionary than the first thing asked for."""
    plan, words = script.plan, script.words
    asked = {(each.dictionary, each.name) for each in plan.groups}
    groups = [group for each in plan.path.dictionaries for group in each.groups() if (each, group.name) not in asked]
    members = {name for group in groups for name in group.words}
    homes = [each.dictionary for each in plan.groups] + [each.module.dictionary for each in plan.wanted.values()]
    home = next(iter(homes), plan.path.first)
    foreign = {word.full_name for word in words if word.module.dictionary is not home}
    return members.intersection(word.full_name for word in words), foreign
