"""Replaces the text of a word or a module. What cannot be written in place is copied to the first dictionary."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from jodpy.errors import BadSource
from jodpy.program.codebase import Codebase
from jodpy.program.graph import Unit
from jodpy.program.splice import Edit, splice
from jodpy.refactor.draft import Draft, NewImport, own_comments
from jodpy.source.analyse import analyse
from jodpy.source.model import Method
from jodpy.store.changes import Change
from jodpy.store.dictionary import StoredWord
from jodpy.store.entries import module_entry
from jodpy.store.loose_words import put_loose
from jodpy.store.modules import Module
from jodpy.store.path import DictionaryPath

_ANY_CLASS = "class _:\n"


def replace_word(
    path: DictionaryPath, change: Change, word: StoredWord, text: str, imports: Sequence[str] = ()
) -> bool:
    """Put `text` in the place of a word's statements, and say whether that changed anything.

    Those names in the statements `imports` that the module does not bind are imported too.
    """
    new_parts = analyse(text, place=word.name).outline.parts
    pieces = _pieces(text, [part.start for part in new_parts if part.kind != "else"])
    unit = Codebase(path).unit_of(word)
    assert unit.module
    spans = [(part.start, part.end) for part in map(unit.module.outline.parts.__getitem__, word.parts)]
    text = splice(unit.text, 0, len(unit.text), _replacements(unit.text, spans, pieces))
    wanted = [found for line in imports for found in analyse(line).imports if found.alias not in unit.sites]
    if wanted:
        from jodpy.refactor.tree import rewrite  # late: libcst is slow to load

        draft = Draft(Codebase(path))
        edited = Unit(unit.name, Module.unstored(unit.module.source.with_text(text)), is_entry=True)
        for found in wanted:
            draft.add_import(edited, NewImport.like(found), spans[0][0])
        text = rewrite(draft)[edited].text
    return replace_module(path, change, unit.module, text)


def replace_method(path: DictionaryPath, method: Method, change: Change, module: Module, text: str) -> bool:
    """Put `text`, indented as the method is, in its place. It may define further methods."""
    name = method.name.rpartition(".")[2]
    if _indentation(text) != _indentation(method.source(module.text)):
        raise BadSource("the text is no longer indented as its class is", "Keep the method's indentation.", name)
    try:
        analysis = analyse(_ANY_CLASS + text, place=name)
    except BadSource as error:
        line = error.place.rpartition(":")[2]
        raise BadSource(error.cause, error.remedy, f"{name}:{int(line) - 1}" if line.isdigit() else name) from None
    spans = next((found.spans for found in analysis.methods if found.name == f"_.{name}"), None)
    if not spans or len(analysis.outline.parts) > 1:
        raise BadSource(f"the text must define {name}, and stay inside its class", "Edit the whole class for that.")
    pieces = _pieces(text, [start - len(_ANY_CLASS) for start, _ in spans])
    edits = _replacements(module.text, method.spans, pieces)
    return replace_module(path, change, module, splice(module.text, 0, len(module.text), edits))


def _indentation(text: str) -> str:
    code = next((line for line in text.split("\n") if line.strip()[:1] not in ("", "#")), "")
    return code.removesuffix(code.lstrip())


def add_word(path: DictionaryPath, change: Change, module: Module, text: str) -> bool:
    """Add `text` to a module, above its `__main__` block."""
    analyse(text, place=module.name)
    mains = (block for block in Unit(module.name, module, is_entry=True).statements if block.part.kind == "main")
    starts = (main.part.code - sum(len(line) + 1 for line in own_comments(main)) for main in mains)
    at = next(starts, len(module.text))
    pieces = (module.text[:at].rstrip("\n"), text.strip("\n"), module.text[at:].rstrip("\n"))
    return replace_module(path, change, module, "\n\n\n".join(filter(None, pieces)) + "\n")


def replace_module(path: DictionaryPath, change: Change, module: Module, text: str) -> bool:
    if text == module.text:
        return False
    if module.source.is_loose:
        return any(word.outcome != "unchanged" for word in put_loose(path, change, text.encode(), module.source.file))
    assert module.dictionary
    props = {key: value for key, value in module.props.items() if key != "file"}
    if module.dictionary.shipped:
        props["copy"] = True
    return change.put(module_entry(module.source.with_text(text), **props))


def _pieces(text: str, starts: list[int]) -> list[tuple[str, str]]:
    """Each statement of `text` with all its comments, and the blank lines above it."""
    starts = [0, *(start for start in starts[1:] if text[start - 1] == "\n"), len(text)]
    chunks = [text[start:end] for start, end in pairwise(starts)]
    gaps = ["", *(chunk[len(chunk.rstrip("\n")) :] for chunk in chunks)]
    return [(gap, chunk.strip("\n")) for gap, chunk in zip(gaps, chunks, strict=False)]


def _replacements(text: str, spans: Sequence[Sequence[int]], pieces: list[tuple[str, str]]) -> Iterator[Edit]:
    """A word's statements may stand apart, with others between them, so each new one takes the place of its like."""
    matcher = SequenceMatcher(None, [text[start:end] for start, end in spans], [code for _, code in pieces], False)
    for tag, first, last, new_first, new_last in matcher.get_opcodes():
        new = pieces[new_first:new_last]
        if tag == "insert" and first:
            yield Edit(spans[first - 1][1], spans[first - 1][1], "".join(gap + code for gap, code in new))
        elif tag == "insert":
            yield Edit(spans[0][0], spans[0][0], _joined(new) + pieces[new_last][0])
        elif tag != "equal":
            for position, (start, end) in enumerate(spans[first:last]):
                own = new[position:] if first + position == last - 1 else new[position : position + 1]
                if own or text[end : end + 1] not in ("", "\n"):  # a statement that shares its line leaves `pass`
                    yield Edit(start, end, _joined(own) or "pass")
                else:
                    yield Edit(len(text[:start].rstrip("\n")), end, "")


def _joined(pieces: list[tuple[str, str]]) -> str:
    return "".join(gap + code for gap, code in pieces).lstrip("\n")
