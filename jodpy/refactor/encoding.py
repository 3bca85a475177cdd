"""Turns a module's new text back into bytes, in the encoding and with the line endings that it had."""

import io
import re
import tokenize
from difflib import SequenceMatcher

from jodpy.errors import JodError
from jodpy.source import notebook
from jodpy.source.module import Source

_NEWLINE = re.compile(r"\r\n|\r|\n")


def with_text(source: Source, text: str) -> Source:
    if source.is_notebook:
        return source._replace(data=notebook.with_text(source.data, text))
    encoding = tokenize.detect_encoding(io.BytesIO(source.data).readline)[0]
    try:
        return source._replace(data=_with_endings(source.data.decode(encoding), text).encode(encoding))
    except UnicodeEncodeError as error:
        raise JodError(
            f"is in {encoding}, which has no {error.object[error.start]!r}", "Save it as UTF-8 first.", source.file
        ) from None


def _with_endings(old: str, text: str) -> str:
    endings = _NEWLINE.findall(old) or ["\n"]
    if old.endswith("\r") and not text.endswith("\n"):
        text += "\n"  # Python's decoder swallowed it, waiting for a line feed
    if len(set(endings)) == 1:
        return text.replace("\n", endings[0])
    # In a file of mixed endings, each line keeps its own, and a new line takes that of the line that it displaces.
    *lines, last = text.split("\n")
    kept = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, _NEWLINE.split(old), lines, False).get_opcodes():
        for offset, line in enumerate(lines[new_start:new_end]):
            kept.append(line + endings[min(start + offset, max(start, end - 1), len(endings) - 1)])
    return "".join(kept) + last
