"""`jod grp`."""

import os
import re
from typing import Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    complete_name,
    read_text,
    split_names,
    stored_name,
)


def _members(option: str, text: str) -> Any:
    return typer.Option(option, metavar="NAME...", autocompletion=complete_name, help=text)


def grp(
    group: Annotated[str, stored_name("[GROUP]", "Without one, all are listed.")] = "",
    names: Annotated[
        list[str] | None, stored_name("[NAME]...", "Set its members. A module stands for its words.")
    ] = None,
    add: Annotated[list[str] | None, _members("--add", "Add members.")] = None,
    remove: Annotated[list[str] | None, _members("--remove", "Take members out.")] = None,
    iface: Annotated[list[str] | None, _members("--iface", "Set the interface words.")] = None,
    main: Annotated[
        str | None, typer.Option("--main", metavar="NAME", help="Set the entry point: a function or module.")
    ] = None,
    header: Annotated[
        str | None, typer.Option("--header", metavar="FILE|CODE", help="Set the Python that starts the script.")
    ] = None,
    post: Annotated[
        str | None, typer.Option("--post", metavar="FILE|CODE", help="Set the Python that ends the script.")
    ] = None,
    json: Json = False,
) -> None:
    """List groups, show one, or set one. An empty value clears a setting.

    Example: `jod grp etl read_rows clean --iface clean --main clean`
    """
    groups = jodpy.grp(
        group,
        *names or (),
        add=split_names(add),
        remove=split_names(remove),
        iface=None if iface is None else split_names(iface),
        main=main,
        header=header and _code(header),
        post=post and _code(post),
    )
    if json:
        return output.as_json(groups[0] if group else groups)
    if not group:
        rows = ((group.name, len(group.words), group.dictionary, group.summary) for group in groups)
        return output.table(rows, ("group", "words", "dictionary", "summary"))
    shown = groups[0]
    output.line(f"{shown.name}: {shown.summary or output.count(len(shown.words), 'word')}")
    output.table((f"  {name}", "interface" if name in shown.interface else "") for name in shown.words)
    if shown.main:
        output.line(f"entry point: {shown.main.partition(':')[2]}")
    for label, code in (("header", shown.header), ("post-processor", shown.post)):
        if code:
            output.line(f"{label}:")
            output.source(f"{code.rstrip()}\n".encode())


def _code(given: str) -> str:
    """The Python in a file, or `given` itself if it looks like no file's name."""
    is_file = os.path.exists(given) or given.endswith(".py") or not re.search(r"[=(#\n]|^(import|from) ", given)
    return read_text(given) if is_file else f"{given.rstrip()}\n"
