"""`grep`: search code, texts, summaries and documents."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jodpy.api.listing import in_scope
from jodpy.errors import UsageError
from jodpy.source.module import LOOSE, full_name
from jodpy.store import fulltext
from jodpy.store.dictionary import Dictionary
from jodpy.store.entries import Document, Entry
from jodpy.store.path import DictionaryPath

FIELDS = ("code", "summary", "document")


class Hit(NamedTuple):
    name: str
    kind: str  # word, method, module, text, group or dictionary
    dictionary: str
    field: str  # one of FIELDS
    line: int  # within the module, text or document; 0 for a summary
    text: str


class _Item(NamedTuple):
    name: str
    kind: str
    dictionary: str
    code: list[tuple[int, str]]  # numbered lines
    summary: str
    document: str

    def lines(self, field: str) -> list[tuple[int, str]]:
        if field == "summary":
            return [(0, self.summary)] if self.summary else []
        return self.code if field == "code" else _numbered(self.document)


def grep(
    pattern: str,
    *,
    within: Sequence[str] = (),
    ignore_case: bool = False,
    fixed: bool = False,
    rank: bool = False,
    limit: int | None = None,
    everywhere: bool = False,
) -> list[Hit]:
    """The lines that match a regular expression; or with `rank`, the things that hold all its words, best first.

    `within` chooses among code, summary and document. `everywhere` also searches the built-in
    dictionaries, and those that are registered but not open.
    """
    if unknown := [field for field in within if field not in FIELDS]:
        raise UsageError(f"{unknown[0]!r} cannot be searched", f"Choose among {', '.join(FIELDS)}.")
    fields = [field for field in FIELDS if field in within or not within]
    expression = None if rank else _compiled(re.escape(pattern) if fixed else pattern, ignore_case)
    with DictionaryPath() as path:
        items = [item for dictionary in in_scope(path, everywhere) for item in _items(path, dictionary)]
    if expression is None:
        return _ranked(pattern, items, fields)[:limit]
    return [hit for item in items for hit in _matches(item, expression, fields)][:limit]


def _compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}", "`--fixed` takes it as it is.") from None


def _matches(item: _Item, expression: re.Pattern[str], fields: Sequence[str]) -> list[Hit]:
    hits = [
        Hit(*item[:3], field, *line) for field in fields for line in item.lines(field) if expression.search(line[1])
    ]
    # A summary that comes from a docstring or a comment was found there already.
    in_code = [hit.text for hit in hits if hit.field == "code"]
    return [hit for hit in hits if hit.field != "summary" or not any(hit.text in line for line in in_code)]


def _ranked(query: str, items: list[_Item], fields: Sequence[str]) -> list[Hit]:
    def text(item: _Item, field: str) -> str:
        return "\n".join(line for _, line in item.lines(field)) if field in fields else ""

    rows = ((item.name, text(item, "summary"), text(item, "document"), text(item, "code")) for item in items)
    return [Hit(*items[place][:3], "summary", 0, items[place].summary) for place in fulltext.ranked(query, rows)]


def _items(path: DictionaryPath, dictionary: Dictionary) -> Iterator[_Item]:
    """All that is not shadowed. A document counts where it is stored, even if it describes a thing further down."""
    documents = {entry.name: Document.from_entry(entry) for entry in dictionary.entries("doc")}
    for kind in ("module", "text"):
        for entry in dictionary.entries(kind):
            is_hidden = path.hides(dictionary, kind, entry.name)
            for thing, name, code, summary in _things(dictionary, entry):
                document = documents.pop(f"{thing}:{name}", Document())
                if not is_hidden:
                    yield _Item(name, thing, dictionary.name, code, document.summary or summary, document.text)
    for group in dictionary.groups():
        code = _numbered("\n".join(filter(None, [group.header, group.post])))
        yield _Item(group.name, "group", dictionary.name, code, *documents.pop(f"group:{group.name}", Document()))
    for label, document in documents.items():
        kind, _, name = label.partition(":")
        yield _Item(dictionary.name if kind == "dictionary" else name, kind, dictionary.name, [], *document)


def _things(dictionary: Dictionary, entry: Entry) -> Iterator[tuple[str, str, list[tuple[int, str]], str]]:
    """(kind, name, lines, summary) for a text, or for a module, its words and its methods. No line is in two."""
    module = dictionary.module(entry.name) if entry.kind == "module" else None
    if module is None or module.outline.error:
        yield entry.kind, entry.name, [] if b"\0" in entry.data else _numbered(entry.data.decode(errors="replace")), ""
        return
    unclaimed, words = dict(_numbered(module.text)), []
    starts = [0, *(found.end() for found in re.finditer("\n", module.text))]
    spans = [_lines_of(starts, part.start, part.end) for part in module.outline.parts]
    methods = []
    for method in module.methods:
        numbers = [number for span in method.spans for number in _lines_of(starts, *span)]
        lines = [(number, unclaimed.pop(number)) for number in numbers if number in unclaimed]
        methods.append(("method", full_name(module.name, method.name), lines, method.summary))
    for word in dictionary.words_of(module.name):
        numbers = [number for part in word.parts for number in spans[part]]
        lines = [(number, unclaimed.pop(number)) for number in numbers if number in unclaimed]
        words.append(("word", word.full_name, lines, word.summary))
    if module.name.startswith(LOOSE) and words:
        words[0][2][:0] = unclaimed.items()
    else:
        yield "module", module.name, list(unclaimed.items()), ""
    yield from sorted([*words, *methods], key=lambda thing: thing[2][0][0] if thing[2] else 0)


def _lines_of(starts: list[int], start: int, end: int) -> range:
    return range(bisect(starts, start), bisect(starts, end) + 1)


def _numbered(text: str) -> list[tuple[int, str]]:
    return list(enumerate(re.split(r"\r?\n", text.removesuffix("\n")), 1)) if text else []
