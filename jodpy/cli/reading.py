"""`jod get` and `jod doc`."""

import os
from typing import Annotated

import typer

from jodpy.api import reading
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    Name,
    Names,
    read_text,
)
from jodpy.errors import UsageError


def get(names: Names) -> None:
    """Print the source of words, methods, modules, texts or groups.

    Example: `jod get io.clean`
    """
    output.source(reading.get_bytes(*names))


def doc(
    name: Name,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT|FILE]", help="Set the document: Markdown in quotes, or its file.")
    ] = None,
    summary: Annotated[str | None, typer.Option("--summary", metavar="TEXT", help="Set the one-line summary.")] = None,
    file: Annotated[
        str | None, typer.Option("--file", metavar="FILE", help="Set the Markdown document; - is standard input.")
    ] = None,
    json: Json = False,
) -> None:
    """Show or set the summary and document of a word, method, module, text or group.

    Example: `jod doc clean --summary "Trim and title-case a name." --file clean.md`
    """
    if text is not None and file is not None:
        raise UsageError("the document is given twice", "Give a text or `--file`, not both.")
    document = read_text(file) if file is not None else text and _document(text)
    described = reading.doc(name, summary=summary, text=document)
    if json:
        return output.as_json(described)
    output.line(f"{described.name}: {described.summary}" if described.summary else described.name)
    if described.document and document is None:
        output.source(f"\n{described.document.rstrip()}\n".encode(), "markdown")


def _document(given: str) -> str:
    if given == "-" or os.path.isfile(given):
        return read_text(given)
    if len(given.split()) < 2 or given.endswith(".md"):  # more likely a second name, or a mistyped file
        raise UsageError(
            f"{given!r} is neither a file nor a sentence",
            'doc takes one name. Set its document with `--file FILE`, or its summary with `--summary "TEXT"`.',
        )
    return f"{given.rstrip()}\n"
