"""Replaces the text of a word or a module. What cannot be written in place is copied to the first dictionary."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from jodpy.analyze.codebase import Codebase
from jodpy.program.graph import Statement, Unit
from jodpy.refactor.bytes import with_text
from jodpy.refactor.draft import Draft, own_start
from jodpy.refactor.imports import add_lines
from jodpy.source.analyse import analyse
from jodpy.source.loose import import_line
from jodpy.source.model import Part
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.loose_words import put_loose
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath


def replace_word(
    path: DictionaryPath, change: Change, word: StoredWord, text: str, imports: Sequence[str] = ()
) -> bool:
    """Put `text` in the place of a word's statements, and say whether that changed anything.

    Those names in the statements `imports` that the module does not bind are imported too.
    """
    parts = analyse(text, place=word.name).outline.parts
    draft = Draft(Codebase(path))
    unit = draft.code.unit_of(word)
    statements = [each for each in unit.statements if each.number in word.parts]
    wanted = [found for line in imports for part in analyse(line).outline.parts for found in part.imports]
    if lines := [import_line(each) for each in wanted if each.alias not in unit.sites]:
        add_lines(draft, unit, lines, statements[0].part.code)
    _replace_statements(draft, statements, _pieces(text, parts))
    assert unit.module
    return replace_module(path, change, unit.module, dict(draft.texts()).get(unit, unit.text))


def add_word(path: DictionaryPath, change: Change, module: Module, text: str) -> bool:
    """Add `text` to a module, above its `__main__` block."""
    analyse(text, place=module.name)
    main = next(
        (each for each in Unit(module.name, module, is_entry=True).statements if each.part.kind == "main"), None
    )
    at = own_start(main) if main else len(module.text)
    pieces = (module.text[:at].rstrip("\n"), text.strip("\n"), module.text[at:].rstrip("\n"))
    return replace_module(path, change, module, "\n\n\n".join(filter(None, pieces)) + "\n")


def replace_module(path: DictionaryPath, change: Change, module: Module, text: str) -> bool:
    if text == module.text:
        return False
    if module.source.is_loose:
        return any(each.outcome != "unchanged" for each in put_loose(path, change, text.encode(), module.source.file))
    assert module.dictionary
    props = {key: value for key, value in module.props.items() if key != "file"}
    if module.dictionary.shipped:
        props["copy"] = True
    return change.put(module_entry(with_text(module.source, text), **props))


def _pieces(text: str, parts: Sequence[Part]) -> list[tuple[str, str]]:
    """Each statement of `text` with all its comments, and the blank lines above it."""
    starts = [0, *(each.start for each in parts[1:] if each.kind != "else" and text[each.start - 1] == "\n"), len(text)]
    chunks = [text[start:end] for start, end in pairwise(starts)]
    gaps = ["", *(each[len(each.rstrip("\n")) :] for each in chunks)]
    return [(gap, chunk.strip("\n")) for gap, chunk in zip(gaps, chunks, strict=False)]


def _replace_statements(draft: Draft, statements: list[Statement], pieces: list[tuple[str, str]]) -> None:
    """A word's statements may stand apart, with others between them, so each new one takes the place of its like."""
    unit = statements[0].unit
    spans = [(each.part.start, each.part.end) for each in statements]
    old = [unit.text[start:end] for start, end in spans]
    matcher = SequenceMatcher(None, old, [code for _, code in pieces], autojunk=False)
    for tag, first, last, new_first, new_last in matcher.get_opcodes():
        new = pieces[new_first:new_last]
        if tag == "insert" and first:
            draft.edit(unit, spans[first - 1][1], spans[first - 1][1], "".join(gap + code for gap, code in new))
        elif tag == "insert":
            draft.edit(unit, spans[0][0], spans[0][0], _joined(new) + pieces[new_last][0])
        elif tag != "equal":
            for position, span in enumerate(spans[first:last]):
                own = new[position:] if first + position == last - 1 else new[position : position + 1]
                if own:
                    draft.edit(unit, *span, _joined(own))
                else:
                    draft.remove(unit, *span)


def _joined(pieces: list[tuple[str, str]]) -> str:
    return "".join(gap + code for gap, code in pieces).lstrip("\n")
