"""Arguments and options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jodpy.errors import JodError


def complete_name(incomplete: str) -> list[str]:
    """The stored names, and their endings, that start with what was typed."""
    from jodpy.store.path import DictionaryPath

    try:
        with DictionaryPath() as path:
            names = path.known_names()
    except JodError:
        return []
    endings = [name.rpartition(".")[2] for name in names] if incomplete else []
    return [name for name in dict.fromkeys([*names, *endings]) if name.startswith(incomplete)]


def read_text(file: str) -> str:
    """The text of a file, or of standard input for `-`."""
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise JodError("is not UTF-8 text", "Save it as UTF-8.", "standard input" if file == "-" else file) from None


Name = Annotated[str, typer.Argument(metavar="NAME", autocompletion=complete_name, help="A word, module or group.")]
Names = Annotated[
    list[str], typer.Argument(metavar="NAME...", autocompletion=complete_name, help="Words, modules or groups.")
]
AnyNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME]...", autocompletion=complete_name, help="Words, modules or groups."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Stored = Annotated[bool, typer.Option("--stored", help="Use the stored code even if its file was edited since.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that jodpy did not write, or that was edited.")]
Main = Annotated[
    str,
    typer.Option(
        "--main",
        metavar="NAME",
        autocompletion=complete_name,
        show_default=False,
        help="The entry point: a module or a function.",
    ),
]
Define = Annotated[
    list[str] | None, typer.Option("--define", metavar="NOUN=VALUE", help="Replace a stored noun's value.")
]
External = Annotated[
    list[str] | None, typer.Option("--external", metavar="MODULE", help="Keep a stored module an import.")
]
