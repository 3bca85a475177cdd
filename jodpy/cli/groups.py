"""`jod grp`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json, complete_name, read_text


def _names(flag: str, text: str) -> object:
    return typer.Option(
        flag, metavar="NAME", autocompletion=complete_name, help=f"{text} Repeat it, or join names with commas."
    )


def grp(
    group: Annotated[str, typer.Argument(metavar="[GROUP]", autocompletion=complete_name, show_default=False)] = "",
    names: AnyNames = None,
    add: Annotated[list[str] | None, _names("--add", "Add words.")] = None,
    remove: Annotated[list[str] | None, _names("--remove", "Take words out.")] = None,
    iface: Annotated[list[str] | None, _names("--iface", "Set the interface words.")] = None,
    main: Annotated[
        str | None, typer.Option("--main", metavar="NAME", help="Set the entry point: a function or a module.")
    ] = None,
    header: Annotated[
        str | None, typer.Option("--header", metavar="FILE", help="Set the Python that starts the script.")
    ] = None,
    post: Annotated[
        str | None, typer.Option("--post", metavar="FILE", help="Set the Python that ends the script.")
    ] = None,
    json: Json = False,
) -> None:
    """List groups, show one, or set one. An empty value clears a setting.

    Example: `jod grp etl read_rows clean --iface clean --main clean`
    """
    words = list(names or ())
    added, removed, interface = (split_names(each) for each in (add, remove, iface))
    # In `--add a b` the shell sees `b` as a name for the group itself. It must not replace the words.
    if words and (added or removed):
        if added and removed:
            raise typer.BadParameter("with both --add and --remove, give each name its own option")
        (added or removed).extend(words)
        words = []
    groups = jodpy.grp(
        group,
        *words,
        add=added,
        remove=removed,
        iface=None if iface is None else interface,
        main=main,
        header=header and read_text(header),
        post=post and read_text(post),
    )
    if json:
        return output.as_json(groups[0] if group else groups)
    if not group:
        rows = ((each.name, len(each.words), each.dictionary, each.summary) for each in groups)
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


def split_names(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
