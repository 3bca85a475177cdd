"""Notebooks: only their code cells are stored, and the module's text is those cells joined."""

import ast
import json
import re
import warnings
from typing import Any

from jodpy.errors import BadSource
from jodpy.source.comments import CELL_MARK
from jodpy.source.text import line_of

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


def strip(data: bytes, place: str) -> bytes:
    """A notebook with only the sources of this one's code cells."""
    cells: list[dict[str, object]] = [
        {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": source.splitlines(True)}
        for source in code_cells(data, place)
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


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
    marks = [found for found in re.finditer(rf"^{CELL_MARK}(\d+)$", text, re.M) if line_of(text, found.start()) <= line]
    return f"code cell {marks[-1][1]}, line {line - line_of(text, marks[-1].start())}" if marks else f"line {line}"


def as_python(cell: str) -> str:
    """A cell with each line of IPython's own syntax replaced by a line of Python."""
    lines = re.split(r"\r\n?|\n", cell)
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
