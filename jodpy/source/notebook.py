"""Notebooks: only their code cells are stored, and the module's text is those cells joined."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

from jodpy.errors import BadSource
from jodpy.source.comments import CELL_MARK
from jodpy.source.text import parse

# The name that stands in for a magic or shell command. Nothing defines it, so a build that
# needs such a line is refused, and is not quietly left without it.
MAGIC = "__ipython__"

_LINE_MAGIC = re.compile(r"(?P<indent>\s*)(?P<target>[\w., ]+=\s*)?(?P<magic>[%!?].*|[\w.]+\?\??\s*)")
_SESSION_ONLY = re.compile(
    r"%(matplotlib|(re)?load_ext|autoreload|aimport|config|pylab|who\w*|history|xmode|pdb|precision|jod)\b"
    r"|[%!]\s*(pip3?|conda|mamba|uv)\s|\?|[\w.]+\?"
)
_TIMED_LINE = re.compile(r"%time\s+(?P<code>.+)")
_PYTHON_CELL = re.compile(r"%%(time|capture|prun|jod)\b")
_MAGIC_CALL = re.compile(rf"""(?P<before>.*?){MAGIC}\((?P<literal>'.*'|".*")\)""")
_FOREIGN_CELL = re.compile(rf"""^{MAGIC}\((?P<literal>'%%.*'|"%%.*")\)(?P<comments>(\n#.*)*)""", re.MULTILINE)
_NEWLINE = re.compile(r"\r\n?|\n")


def strip(data: bytes, place: str) -> bytes:
    """A notebook with only the sources of this one's code cells."""
    return _notebook(code_cells(data, place))


def _notebook(sources: Iterable[str]) -> bytes:
    cells = [_code_cell(source) for source in sources]
    return _serialised({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, 1)


def _code_cell(source: str) -> dict[str, object]:
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "outputs": [],
        "source": source.splitlines(True),
    }


def _serialised(notebook: object, indent: int | str | None) -> bytes:
    return (json.dumps(notebook, indent=indent, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def code_cells(data: bytes, place: str) -> list[str]:
    remedy = "Open it in Jupyter and save it again."
    try:
        notebook: Any = json.loads(data)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
        cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except json.JSONDecodeError as error:
        raise BadSource(f"is not a notebook: {error.msg}", remedy, f"{place}:{error.lineno}") from None
    except (KeyError, TypeError, AttributeError, UnicodeError, RecursionError):
        raise BadSource("is not a notebook in format 4", remedy, place) from None
    if not str(language).lower().startswith("python"):
        raise BadSource(f"is a notebook in {language}, not Python", "Leave it out.", place)
    return cells


def to_text(data: bytes, place: str) -> str:
    """The cells as one Python module. Each cell keeps its number of lines."""
    cells = code_cells(data, place)
    return "".join(f"{CELL_MARK}{number}\n{as_python(cell)}\n\n" for number, cell in enumerate(cells, 1))


def cell_place(text: str, line: int) -> str:
    """Where a line of the joined text is, as a notebook's reader would look for it."""
    above = text.split("\n", line)[:line]
    for within, each in enumerate(reversed(above)):
        if each.startswith(CELL_MARK) and (cell := each.removeprefix(CELL_MARK)).isdigit():
            return f"code cell {cell}, line {within}"
    return f"line {line}"


def as_python(cell: str) -> str:
    """A cell with each line of IPython's own syntax replaced by a line of Python."""
    lines = _NEWLINE.split(cell)
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if _PYTHON_CELL.match(lines[first]):
        lines[first] = f"# {lines[first]}"
    elif lines[first].startswith("%%"):
        return "\n".join([*lines[:first], f"{MAGIC}({lines[first]!r})", *(f"# {line}" for line in lines[first + 1 :])])
    # Only the parser can tell a magic from a line of a long string or a `%` operator.
    while (number := _bad_line(lines)) is not None and (found := _LINE_MAGIC.fullmatch(lines[number])):
        lines[number] = found["indent"] + _python_for(found["target"] or "", found["magic"], bool(found["indent"]))
    return "\n".join(lines)


def _python_for(target: str, magic: str, in_block: bool) -> str:
    if timed := _TIMED_LINE.fullmatch(magic):
        return target + timed["code"]
    if not target and _SESSION_ONLY.match(magic):
        return f"pass  # {magic}" if in_block else f"# {magic}"
    return f"{target}{MAGIC}({magic!r})"


def _bad_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    except (ValueError, RecursionError, MemoryError):
        pass  # reported when the whole text is parsed
    return None


def is_scaffolding(line: str) -> bool:
    """Whether a comment in the joined text is not the author's: a cell's mark, or a magic."""
    return line.startswith((CELL_MARK, "# %", "# !", "# ?")) or bool(re.fullmatch(r"# [\w.]+\?+\s*", line))


def with_text(data: bytes, text: str) -> bytes:
    """The stored notebook `data`, changed so that its joined text is `text`, with its magics put back."""
    cells = code_cells(data, "the notebook")
    above, *bodies = _cell_texts(text, len(cells))
    edited = [above.strip("\n")] if above.strip() else []
    for cell, body in zip(cells, bodies, strict=True):
        edited += _edited_cells(cell, body)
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


def _edited_cells(cell: str, body: str) -> list[str]:
    """The cell whose Python is now `body`. Code that was added around a cell in another language gets its own."""
    python, body = as_python(cell).strip("\n"), body.strip("\n")
    if python == body:
        return [cell]
    if cell.lstrip().startswith("%%") and (found := _FOREIGN_CELL.search(body)):
        count = len(_NEWLINE.split(cell.lstrip())) - 1  # more comments than that were added, and are Python's
        comments = re.findall(r"\n#.*", found["comments"])[:count]
        foreign = "\n".join([ast.literal_eval(found["literal"]), *(line[3:] for line in comments)])
        before, after = body[: found.start()], body[found.start("comments") + sum(map(len, comments)) :]
        return [each for each in (before.strip("\n"), foreign, after.strip("\n")) if each]
    typed = cell.strip("\r\n")
    lines = _with_magics(_NEWLINE.split(typed), as_python(typed).split("\n"), body.split("\n"))
    opening = cell.lstrip().partition("\n")[0]
    if _PYTHON_CELL.match(opening) and opening in lines:  # a cell magic works only on the first line
        lines.insert(0, lines.pop(lines.index(opening)))
    return [cell.replace(typed, "\n".join(lines), 1) if typed and body else "\n".join(lines)]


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
            magic = _LINE_MAGIC.fullmatch(was) if was != python else None
            if magic and _TIMED_LINE.fullmatch(magic["magic"]):
                lead = r"^\s*([\w., ]+=\s*)?" if magic["target"] else r"^\s*"
                close = [block.index(each) for each in get_close_matches(python, block, 1, 0.4)]
                for place in [offset] if len(block) == end - start else close:
                    block[place] = re.sub(lead, r"\g<0>%time ", block[place])
        calls = ((line, _MAGIC_CALL.fullmatch(line)) for line in block)
        lines += [call["before"] + ast.literal_eval(call["literal"]) if call else line for line, call in calls]
    return lines


def _code(text: str) -> str:
    return ast.dump(parse(text, "the notebook"))
