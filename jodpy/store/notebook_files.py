"""Writes stored code back into a notebook's file. Tools spell JSON in many ways, so only what changed is rewritten."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from jodpy.source.notebook import code_cells

_GAP = re.compile(r"[\s,:]*")


class _Value(NamedTuple):
    value: Any
    start: int
    end: int


def with_cells(original: bytes, stored: bytes, place: str) -> bytes:
    """The notebook file `original` with the code of `stored`. Its other cells, outputs and metadata keep every byte."""
    encoding = json.detect_encoding(original)
    file = _File(original.decode(encoding))
    old, new = code_cells(original, place), code_cells(stored, place)
    code = [cell for cell in file.cells if cell.value["cell_type"] == "code"]
    places = [cell.start for cell in code] + [len(file.text)]
    texts = {cell.start: [file.text[cell.start : cell.end]] for cell in file.cells}  # what stands in each one's place
    texts[places[-1]] = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        sources = new[new_start:new_end]
        for number in range(start, end):
            if not sources:
                texts[places[number]].pop()
            elif (source := sources.pop(0)) != old[number]:
                texts[places[number]][-1] = file.edited_cell(code[number], source)
        texts[places[end]][:0] = map(file.new_cell, sources)
    return file.with_cells([text for cells in texts.values() for text in cells]).encode(encoding, "backslashreplace")


def keeps_outputs(original: bytes, rewritten: bytes) -> bool:
    """Whether each cell that has more than code, such as outputs or tags, is still there."""
    return not _more_than_code(original) - _more_than_code(rewritten)


def _more_than_code(notebook: bytes) -> Counter[str]:
    cells = json.loads(notebook)["cells"]
    extras = ([cell.get(key) for key in ("outputs", "metadata", "attachments")] for cell in cells)
    return Counter(json.dumps(extra, sort_keys=True) for extra in extras if any(extra))


class _File:
    def __init__(self, text: str) -> None:
        self.text = text
        self.fields = self._fields(text.index("{"))
        self.cells = list(self._values(self.fields["cells"].start))
        self.layout = re.match(r"\s*{(\r?\n)([ \t]*)", text)
        self.is_escaped = text.isascii() and bool(re.search(r"\\u(?!00[0-7])[0-9a-fA-F]{4}", text))

    def edited_cell(self, cell: _Value, source: str) -> str:
        old = self._fields(cell.start)["source"]
        spelled = self._spelled(source if isinstance(old.value, str) else source.splitlines(True), depth=3)
        return self.text[cell.start : old.start] + spelled + self.text[old.end : cell.end]

    def new_cell(self, source: str) -> str:
        has_ids = "nbformat_minor" in self.fields and self.fields["nbformat_minor"].value >= 5
        cell: dict[str, object] = {"cell_type": "code", "execution_count": None}
        cell |= {"id": os.urandom(4).hex()} if has_ids else {}
        return self._spelled(cell | {"metadata": {}, "outputs": [], "source": source.splitlines(True)}, depth=2)

    def with_cells(self, cells: list[str]) -> str:
        inside = self.fields["cells"].start + 1
        start, end = (self.cells[0].start, self.cells[-1].end) if self.cells else (inside, inside)
        comma = self.text[self.cells[0].end : self.cells[1].start] if self.cells[1:] else f",{self.text[inside:start]}"
        return self.text[:start] + comma.join(cells) + self.text[end:]

    def _spelled(self, value: object, depth: int) -> str:
        newline, indent = self.layout.groups() if self.layout else ("", None)
        text = json.dumps(value, indent=indent, ensure_ascii=self.is_escaped)
        return text.replace("\n", newline + (indent or "") * depth)

    def _fields(self, start: int) -> dict[str, _Value]:
        values = self._values(start)
        return {key.value: next(values) for key in values}

    def _values(self, start: int) -> Iterator[_Value]:
        """The items of the array, or the keys and values of the object, that opens at `start`."""
        end = start + 1
        while (gap := _GAP.match(self.text, end)) and self.text[gap.end()] not in "]}":
            value, end = json.JSONDecoder().raw_decode(self.text, gap.end())
            yield _Value(value, gap.end(), end)
