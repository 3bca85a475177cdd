"""Counts what a script holds."""

import tokenize
from typing import NamedTuple

from jodpy.analyze.measures import Measures, measure
from jodpy.analyze.named import readable_groups
from jodpy.link.forms.minimize import minimize
from jodpy.link.forms.output import Output
from jodpy.link.script import HeldWord, Script, join_chunks
from jodpy.program.codebase import Codebase
from jodpy.source.text import tokens_of
from jodpy.store.dictionary import StoredWord

_LAYOUT = {"COMMENT", "NL", "NEWLINE", "INDENT", "DEDENT", "ENDMARKER"}
_LARGEST_SHOWN = 5


class WordSize(NamedTuple):
    name: str
    kind: str
    bytes: int


class CarriedSize(NamedTuple):
    """A package, a module or some data that a script holds as files."""

    name: str
    files: int
    bytes: int  # unpacked
    reason: str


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
    carried_words: int  # those in the user's own carried modules, needed or not
    carried: list[CarriedSize]


def statistics(script: Script) -> Statistics:
    linked = [word for word in script.words if word.statements]
    modules, carried_words = script.carried_modules, script.carried_words
    homes = ((word.module.dictionary, word.full_name) for word in linked)
    words = [*filter(None, (dictionary.word(name) for dictionary, name in homes if dictionary)), *carried_words]
    chunk_bytes = {chunk.statement: len(chunk.text.encode()) for chunk in script.chunks}
    in_script = {word.full_name: sum(map(chunk_bytes.__getitem__, word.statements)) for word in linked}
    size_of = {word.full_name: in_script.get(word.full_name) or len(word.source.encode()) for word in words}
    sizes = [WordSize(word.full_name, word.kind, size_of[word.full_name]) for word in words]
    nouns = (word for word in linked if word.kind == "noun")
    noun = max(nouns, key=lambda word: in_script[word.full_name], default=None)
    built, minimized = Output(script).data, len(Output(script, minimized=True).data)
    measures, (in_groups, foreign) = _measures(script, words), _shared(script, words)
    return Statistics(
        words=len(words),
        kinds=measures.kinds,
        script_bytes=len(built),
        script_lines=built.count(b"\n"),
        minimized_bytes=minimized,
        largest_noun=noun.full_name if noun else "",
        minimized_bytes_without_largest_noun=minimized - (_minimized_share(script, noun) if noun else 0),
        mean_bytes_per_word=round(minimized / len(words), 1) if words else 0.0,
        tokens=sum(map(count_tokens, [script.code, *(module.text for module in modules if not module.outline.error)])),
        own_words=len(words) - len(in_groups | foreign),
        shared_words=len(in_groups | foreign),
        shared_with_groups=len(in_groups),
        from_other_dictionaries=len(foreign),
        largest_words=sorted(sizes, key=lambda size: -size.bytes)[:_LARGEST_SHOWN],
        measures=measures,
        carried_words=len(carried_words),
        carried=[
            CarriedSize(carried.name, len(carried.files), sum(map(len, carried.files.values())), carried.reason)
            for carried in script.carried
        ],
    )


def _measures(script: Script, words: list[StoredWord]) -> Measures:
    path, holders = script.plan.path, {word.dictionary for word in words}
    searched = [dictionary for dictionary in path.dictionaries if dictionary in holders or not dictionary.shipped]
    return measure(Codebase(path, searched), words)


def count_tokens(code: str) -> int:
    """Python's tokens, less comments and layout. An f-string is one token on every version."""
    total = depth = 0
    for token in tokens_of(code):
        kind = tokenize.tok_name[token.type]
        total += not depth and kind not in _LAYOUT
        depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
    return total


def _minimized_share(script: Script, word: HeldWord) -> int:
    """The size of a linked word, as `compj` would write it alone."""
    return len(minimize(join_chunks([chunk for chunk in script.chunks if chunk.statement in word.statements])).encode())


def _shared(script: Script, words: list[StoredWord]) -> tuple[set[str], set[str]]:
    """The words that other groups hold too, and those from another dictionary than the first thing asked for."""
    plan = script.plan
    asked = {(found.dictionary, found.name) for found in plan.groups}
    groups = ((holder, group) for holder in plan.path.dictionaries for group in readable_groups(holder))
    members = {name for holder, group in groups if (holder, group.name) not in asked for name in group.words}
    homes = [found.dictionary for found in plan.groups] + [wanted.module.dictionary for wanted in plan.wanted.values()]
    home = next(iter(homes), plan.path.first)
    foreign = {word.full_name for word in words if word.dictionary is not home}
    return members.intersection(word.full_name for word in words), foreign
