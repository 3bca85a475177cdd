"""Arguments and options that several commands share."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from jodpy.errors import JodError


def complete_name(incomplete: str) -> list[str]:
    """The stored names, and their endings, that start with what was typed."""
    from jodpy.program.methods import method_names
    from jodpy.store.path import DictionaryPath

    try:
        with DictionaryPath() as path:
            names = [*path.known_names(), *method_names(path, incomplete)]
    except JodError:
        return []
    endings = [name.rpartition(".")[2] for name in names] if incomplete else []
    return [name for name in dict.fromkeys([*names, *endings]) if name.startswith(incomplete)]


def read_bytes(file: str) -> bytes:
    """The bytes of a file, or of standard input for `-`, unless there are more than can be stored."""
    from jodpy.source.text import MAX_SOURCE_BYTES
    from jodpy.store.entries import require_storable

    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
        data = stream.read(MAX_SOURCE_BYTES + 1)
    require_storable(data, _place(file))
    return data


def read_text(file: str) -> str:
    from jodpy.store.toml import text_of

    return text_of(read_bytes(file), _place(file))


def _place(file: str) -> str:
    return "<input>" if file == "-" else file


def split_names(values: Sequence[str] | None) -> list[str]:
    """The names given to an option that may be repeated, or take several joined by commas."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def stored_name(metavar: str, text: str) -> Any:
    """An argument that the shell completes from the open dictionaries."""
    return typer.Argument(metavar=metavar, autocompletion=complete_name, help=text)


Name = Annotated[str, stored_name("NAME", "A word, module, text or group.")]
Names = Annotated[list[str], stored_name("NAME...", "Words, modules, texts or groups.")]
AnyNames = Annotated[list[str] | None, stored_name("[NAME]...", "Words, modules, texts or groups.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, typer.Option("-n", "--dry-run", help="Show what would change, and change nothing.")]
Limit = Annotated[int | None, typer.Option("-n", "--limit", metavar="N", help="List only the first N.")]
Everywhere = Annotated[bool, typer.Option("--all", help="Include every registered and built-in dictionary.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace what is stored, even if it changed there.")]
Stored = Annotated[bool, typer.Option("--stored", help="Use the stored code even if its file was edited since.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that jodpy did not write, or that was edited.")]
