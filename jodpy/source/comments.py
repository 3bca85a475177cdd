"""What a module's comments say: directives, notices, types and summaries."""

import re
import tokenize
from collections.abc import Iterator

from jodpy.source.text import Locator, tokens_of

CELL_MARK = "# %% cell "
DIRECTIVES = ("keep", "body", "uses", "defines", "beside")

_DIRECTIVE = re.compile(rf"#\s*jod:\s*((?:{'|'.join(DIRECTIVES)})\b[^#]*)")
_NOTICE = re.compile(r"copyright|\(c\)\s*\d{4}|©|spdx-|licen[sc]ed? (under|to)|licen[sc]e:|all rights reserved", re.I)
_FILE_LINE = re.compile(r"#!|#.*coding[:=]\s*[-\w.]+|#\s*(ruff|flake8|mypy|pyright):")
_SCRIPT_BLOCK = re.compile(r"^# /// script$\n(?P<content>(?:^#(?: .*)?$\n)+?)^# ///$\n?", re.MULTILINE)
_PRAGMA = re.compile(r"(jod|type|fmt|pylint|pragma|ruff|pyright):|noqa|%%")
_TYPE_COMMENT = re.compile(r"#\s*type:\s*+(?!ignore)([^#\n]+)")
_SUMMARY_LENGTH = 160


def directives(source: str) -> list[list[str]]:
    """The words of each `# jod:` comment in one statement's text."""
    if not _DIRECTIVE.search(source):
        return []
    comments = [token.string for token in tokens_of(source) if token.type == tokenize.COMMENT]
    return [found.replace(",", " ").split() for comment in comments for found in _DIRECTIVE.findall(comment)]


def type_comments(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The span of the type in each `# type:` comment of the statement between two offsets."""
    if not _TYPE_COMMENT.search(text, start, end):
        return
    locator = Locator(f"({text[start:end]}", start - 1)
    for token in tokens_of(text[start:end]):
        if token.type == tokenize.COMMENT and (found := _TYPE_COMMENT.match(token.string)):
            offset = locator.starts[token.start[0] - 1] + token.start[1]
            yield offset + found.start(1), offset + found.end(1)


def head_length(gap: str) -> int:
    """How much of the comments above a module's first code is about the file, not that code."""
    offset = head = 0
    in_notice = False
    for line in gap.splitlines(keepends=True):
        offset += len(line)
        in_notice = bool(line.strip()) and (in_notice or bool(_NOTICE.search(line)))
        if in_notice or not line.strip() or _FILE_LINE.match(line):
            head = offset
    return head


def notice(head: str, docstring: str | None) -> str:
    """The copyright and licence text of a module, as comments."""
    lines = [line for line in without_script_block(head).splitlines() if not _FILE_LINE.match(line)]
    text = "\n".join(line for line in lines if not line.startswith(CELL_MARK)).strip()
    paragraphs = [paragraph for paragraph in (docstring or "").split("\n\n") if _NOTICE.search(paragraph)]
    quoted = [f"# {line.strip()}".rstrip() for paragraph in paragraphs for line in paragraph.strip().splitlines()]
    return "\n".join([text, *quoted] if _NOTICE.search(text) else quoted)


def without_script_block(comments: str) -> str:
    return _SCRIPT_BLOCK.sub("", comments)


def comment_summary(above: str, beside: str) -> str:
    """A summary from the comment that touches a statement, above it or else beside it."""
    for comment in (re.split(r"\n\s*\n", above)[-1], beside.partition("#")[2]):
        lines = [line.strip().lstrip("#:").strip() for line in comment.splitlines()]
        if text := summary("\n".join(line for line in lines if re.search(r"\w", line) and not _PRAGMA.match(line))):
            return text
    return ""


def summary(text: str) -> str:
    """The first sentence of the first paragraph, on one line."""
    paragraph = " ".join(re.split(r"\n\s*\n|>>>", text.strip(), maxsplit=1)[0].split())
    sentence = re.split(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?]) (?=[A-Z])", paragraph, maxsplit=1)[0]
    short = sentence if len(sentence) <= _SUMMARY_LENGTH else sentence[: _SUMMARY_LENGTH - 1].rstrip() + "…"
    return short.encode(errors="replace").decode()  # a docstring may hold lone surrogates
