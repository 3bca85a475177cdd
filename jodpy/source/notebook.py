"""Notebooks: the text of their code and Markdown cells is stored, and the module's text is the code cells joined."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from jodpy.errors import BadSource
from jodpy.source.comments import CELL_MARK
from jodpy.source.magics import KEEP, LINE_MAGIC, MEASURED_LINE, NEWLINE, PYTHON_CELL, as_python, plain
from jodpy.source.magics import MAGIC as MAGIC
from jodpy.source.text import parse

SKIP_TAGS = ("jod-skip", "skip-execution")  # the second is nbclient's

_MAGIC_CALL = re.compile(rf"""(?P<before>.*?)(?:(?:pass  )?# )?{MAGIC}\((?P<literal>'.*'|".*")\)(?:{KEEP})?""")
_FOREIGN_CELL = re.compile(
    rf"""^(?:# )?{MAGIC}\((?P<literal>'%%.*'|"%%.*")\)(?:{KEEP})?(?P<comments>(\n#.*)*)""", re.MULTILINE
)
_CONFLICT = re.compile(r"^<{7}.*?\n(?P<ours>.*?)^={7}\s*?\n(?P<theirs>.*?)^>{7}.*?$", re.MULTILINE | re.DOTALL)
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_SOURCE = re.compile(rf'"(?:source|input)"\s*:\s*(\[(?:[\s,]*+{_STRING})*+|{_STRING})')
_UNREADABLE = "jod_unreadable"


class Damaged(BadSource):
    """A notebook whose cells cannot be read."""


class Cell(NamedTuple):
    source: str
    kind: str = "code"  # or markdown
    skipped_by: str = ""  # the tag that leaves it out


def strip(data: bytes, place: str) -> bytes:
    """A notebook with only the text of this one's code and Markdown cells: no outputs, attachments or metadata."""
    return _notebook(_cells(data, place))


def stand_in(data: bytes, fault: Damaged) -> bytes:
    """What a project stores for a damaged notebook: the fault, and the names that its cells seem to spell.

    Reading it raises the fault, so it counts as a module that does not parse. Its own bytes would hold outputs.
    """
    text = data.decode(errors="replace")
    sources = (source for side in ("ours", "theirs") for source in _SOURCE.findall(_CONFLICT.sub(rf"\g<{side}>", text)))
    names = sorted(set(re.findall(r"\w+", re.sub(r"\\.", " ", " ".join(sources)))))
    line = re.search(r"(:\d+)?$", fault.place)
    return json.dumps({_UNREADABLE: [fault.cause, fault.remedy, line and line[0]], "names": names}).encode()


def code_only(data: bytes, place: str) -> bytes:
    """As `strip`, with nothing but the code. Version 0.2.0 stored notebooks so."""
    return _notebook(map(Cell, code_cells(data, place)))


def _notebook(cells: Iterable[Cell]) -> bytes:
    return _serialised({"cells": list(map(_as_json, cells)), "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, 1)


def _as_json(cell: Cell) -> dict[str, object]:
    metadata, source = {"tags": [cell.skipped_by]} if cell.skipped_by else {}, cell.source.splitlines(True)
    if cell.kind != "code":
        return {"cell_type": cell.kind, "metadata": metadata, "source": source}
    return {"cell_type": "code", "execution_count": None, "metadata": metadata, "outputs": [], "source": source}


def _serialised(notebook: object, indent: int | str | None) -> bytes:
    return (json.dumps(notebook, indent=indent, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _cells(data: bytes, place: str) -> list[Cell]:
    remedy = "Open it in Jupyter and save it again."
    try:
        notebook: Any = json.loads(data)
        if _UNREADABLE in notebook:
            cause, remedy, line = notebook[_UNREADABLE]
            raise Damaged(cause, remedy, place + line)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
        cells = [_cell(cell) for cell in notebook["cells"] if cell["cell_type"] in ("code", "markdown")]
    except json.JSONDecodeError as error:
        cause = f"is not a notebook: {error.msg}"
        if re.search(rb"(?m)^<{7} ", data):
            cause, remedy = "has a merge conflict", "Settle it, and run the command again."
        raise Damaged(cause, remedy, f"{place}:{error.lineno}") from None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        raise Damaged("is not a notebook in format 4", remedy, place) from None
    if not str(language).lower().startswith("python"):
        raise BadSource(f"is a notebook in {language}, not Python", "Leave it out.", place)
    return cells


def _cell(cell: dict[str, Any]) -> Cell:
    tags = (cell.get("metadata") or {}).get("tags") or ()
    return Cell("".join(cell["source"]), cell["cell_type"], next((tag for tag in SKIP_TAGS if tag in tags), ""))


def code_cells(data: bytes, place: str) -> list[str]:
    return [cell.source for cell in _cells(data, place) if cell.kind == "code"]


def to_text(data: bytes, place: str) -> str:
    """The code cells as one Python module. Each cell keeps its number of lines."""
    return _joined(*_translated(_cells(data, place)))


def markdown(data: bytes) -> dict[int, str]:
    """Each run of Markdown cells, by the offset in the module's text before which it stands."""
    cells = _cells(data, "the notebook")
    head, bodies = _translated(cells)
    passages: dict[int, list[str]] = {}
    offset, code = len(head), enumerate(bodies, 1)
    for cell in cells:
        if cell.kind == "code":
            offset += len(_marked(*next(code)))
        elif cell.source.strip() and not cell.skipped_by:
            passages.setdefault(offset, []).append(cell.source.strip())
    return {offset: "\n\n".join(texts) for offset, texts in passages.items()}


def _joined(head: str, bodies: list[str]) -> str:
    return head + "".join(_marked(number, body) for number, body in enumerate(bodies, 1))


def _marked(number: int, body: str) -> str:
    return f"{CELL_MARK}{number}\n{body}\n\n"


def _translated(cells: list[Cell]) -> tuple[str, list[str]]:
    """The Python of each code cell, and above them the `__future__` imports that a module cannot have so late."""
    bodies = ["" if cell.skipped_by else as_python(cell.source) for cell in cells if cell.kind == "code"]
    head, is_late = dict[str, None](), False
    for number, body in enumerate(bodies if any("__future__" in body for body in bodies) else ()):
        lines = body.split("\n")
        for position, node in enumerate(_statements(body)):
            is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
            if is_future and is_late and ";" not in "".join(lines[node.lineno - 1 : node.end_lineno]):
                head[f"{ast.unparse(node)}\n"] = None
                for line in range(node.lineno - 1, node.end_lineno or 0):
                    lines[line] = f"# {lines[line]}"
            is_docstring = number == position == 0 and isinstance(getattr(node, "value", None), ast.Constant)
            is_late |= not is_future and not (is_docstring and isinstance(node, ast.Expr))
        bodies[number] = "\n".join(lines)
    return "".join(head), bodies


def _statements(code: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # reported when the whole text is parsed


def cell_place(text: str, line: int) -> str:
    """Where a line of the joined text is, as a notebook's reader would look for it."""
    above = text.split("\n", line)[:line]
    for within, text_line in enumerate(reversed(above)):
        if text_line.startswith(CELL_MARK) and (cell := text_line.removeprefix(CELL_MARK)).isdigit():
            return f"code cell {cell}, line {within}"
    return f"line {line}"


def is_scaffolding(line: str) -> bool:
    """Whether a comment in the joined text is not the author's: a cell's mark, or a magic."""
    return line.startswith((CELL_MARK, "# %", "# !", "# ?", f"# {MAGIC}(")) or bool(
        re.fullmatch(r"# [\w.]+\?+\s*", line)
    )


def with_text(data: bytes, text: str) -> bytes:
    """The stored notebook `data`, changed so that its joined text is `text`, with its magics put back."""
    cells = _cells(data, "the notebook")
    head, before = _translated(cells)
    above, *after = _cell_texts(text.replace(head, "", 1), len(before))
    edited, bodies = [Cell(above.strip("\n"))] if above.strip() else [], zip(before, after, strict=True)
    for cell in cells:
        edited += _edited_cells(cell, *next(bodies)) if cell.kind == "code" else [cell]
    result = _notebook(edited)
    if _code(to_text(result, "the notebook")) != _code(text):
        raise BadSource("this change cannot be made in a notebook's cells", "Make it in Jupyter, then `jod sync`.")
    return result


def _cell_texts(text: str, count: int) -> list[str]:
    """What stands above the first cell's mark, then below each. A cell whose mark is gone is empty."""
    marks = {f"{CELL_MARK}{number}": number for number in range(1, count + 1)}
    cells: list[list[str]] = [[] for _ in range(count + 1)]
    current = 0
    for line in text.split("\n"):
        if marks.get(line, 0) > current:
            current = marks[line]
        else:
            cells[current].append(line)
    return ["\n".join(lines) for lines in cells]


def _edited_cells(cell: Cell, before: str, after: str) -> list[Cell]:
    """The cell whose Python was `before` and is now `after`. Code that cannot go into it gets cells of its own."""
    if before.strip("\n") == (after := after.strip("\n")):
        return [cell]
    if cell.skipped_by:
        return [cell, Cell(after)]
    source = plain(cell.source)
    if source.lstrip().startswith("%%") and (found := _FOREIGN_CELL.search(after)):
        count = len(NEWLINE.split(source.lstrip())) - 1  # more comments than that were added, and are Python's
        comments = re.findall(r"\n#.*", found["comments"])[:count]
        foreign = "\n".join([ast.literal_eval(found["literal"]), *(line[3:] for line in comments)])
        above, below = after[: found.start()], after[found.start("comments") + sum(map(len, comments)) :]
        return [Cell(text) for text in (above.strip("\n"), foreign, below.strip("\n")) if text]
    typed = source.strip("\r\n")
    old = before.lstrip("\n").split("\n")[: len(NEWLINE.split(typed))]
    lines = _with_magics(NEWLINE.split(typed), old, after.split("\n")) if typed.strip() else after.split("\n")
    opening = source.lstrip().partition("\n")[0]
    if PYTHON_CELL.match(opening) and opening in lines:  # a cell magic works only on the first line
        lines.insert(0, lines.pop(lines.index(opening)))
    return [Cell(source.replace(typed, "\n".join(lines), 1) if typed and after else "\n".join(lines))]


def _with_magics(typed: list[str], old: list[str], new: list[str]) -> list[str]:
    """The lines `new`, with those that stand for IPython's syntax as they were typed. `old` is `typed` as Python."""
    from difflib import SequenceMatcher, get_close_matches

    lines = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            lines += typed[start:end]
            continue
        block = new[new_start:new_end]
        for offset, (was, python) in enumerate(zip(typed[start:end], old[start:end], strict=True)):
            magic = LINE_MAGIC.fullmatch(was) if was != python else None
            if magic and MAGIC not in python and (measured := MEASURED_LINE.fullmatch(magic["magic"])):
                start_of_code = re.compile(r"\s*([^=]+=\s*)?" if magic["target"] else r"\s*")
                close = [block.index(line) for line in get_close_matches(python, block, 1, 0.4)]
                for place in [offset] if len(block) == end - start else close:
                    code = start_of_code.sub("", block[place], count=1)
                    block[place] = block[place].removesuffix(code) + measured["lead"] + code
        calls = ((line, _MAGIC_CALL.fullmatch(line)) for line in block)
        lines += [call["before"] + ast.literal_eval(call["literal"]) if call else line for line, call in calls]
    return lines


def _code(text: str) -> str:
    return ast.dump(parse(text, "the notebook"))
