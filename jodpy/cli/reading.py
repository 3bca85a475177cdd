"""`jod get` and `jod doc`."""

from typing import Annotated

import typer

from jodpy.api import reading
from jodpy.cli import output
from jodpy.cli.options import Json, Name, Names, read_text


def get(names: Names) -> None:
    """Print the source of words, modules, texts or groups.

    Example: `jod get io.clean`
    """
    output.source(reading.get_bytes(*names))


def doc(
    name: Name,
    summary: Annotated[str | None, typer.Option("--summary", metavar="TEXT", help="Set the one-line summary.")] = None,
    file: Annotated[
        str | None, typer.Option("--file", metavar="FILE", help="Set the Markdown document; - is standard input.")
    ] = None,
    json: Json = False,
) -> None:
    """Show or set the summary and document of a word, module, text or group.

    Example: `jod doc clean --summary "Trim and title-case a name." --file clean.md`
    """
    described = reading.doc(name, summary=summary, text=None if file is None else read_text(file))
    if json:
        return output.as_json(described)
    output.line(f"{described.name}: {described.summary}" if described.summary else described.name)
    if described.document and file is None:
        output.source(f"\n{described.document.rstrip()}\n".encode(), "markdown")
