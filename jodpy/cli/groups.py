"""`jod grp`."""

import os
import re
from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import Json, complete_name, read_text
from jodpy.errors import UsageError, did_you_mean

_LISTS = ("--add", "--remove", "--iface")
_LISTS_HELP = (
    "Its members. `--add NAME...` and `--remove NAME...` change them; `--iface NAME...` sets the interface words."
)


def grp(
    group: Annotated[str, typer.Argument(metavar="[GROUP]", autocompletion=complete_name, show_default=False)] = "",
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", autocompletion=complete_name, help=_LISTS_HELP)
    ] = None,
    main: Annotated[
        str | None, typer.Option("--main", metavar="NAME", help="Set the entry point: a function or a module.")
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
    group, lists = _parsed([group, *(names or ())])
    groups = jodpy.grp(
        group,
        *lists[""],
        add=split_names(lists.get("--add")),
        remove=split_names(lists.get("--remove")),
        iface=split_names(lists["--iface"]) if "--iface" in lists else None,
        main=main,
        header=header and _code(header),
        post=post and _code(post),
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


# Typer gives an option one value, and would take the `b` of `--iface a b` for the group's only member.
grp.settings = {"ignore_unknown_options": True}  # type: ignore[attr-defined]


def _parsed(arguments: list[str]) -> tuple[str, dict[str, list[str]]]:
    """The group, and the names that follow each option in _LISTS; its members follow none."""
    lists: dict[str, list[str]] = {"": []}
    option = ""
    for argument in arguments:
        if argument.startswith("-"):
            option, equals, value = argument.partition("=")
            if option not in _LISTS:
                close = did_you_mean(option, [*_LISTS, "--main", "--header", "--post", "--json"])
                raise UsageError(f"grp has no option {option}", f"{close}See `jod grp --help`.")
            lists.setdefault(option, []).extend([value] if equals else [])
        else:
            lists[option].append(argument)
            option = option if lists[""] else ""  # before the group, an option takes one value
    if bare := [option for option, names in lists.items() if not names]:
        raise UsageError(f"{bare[0] or 'grp'} needs a name", "For example: `jod grp etl --add clean tidy`.")
    return lists[""].pop(0), lists


def _code(given: str) -> str:
    """The Python in a file, or `given` itself if it looks like no file's name."""
    is_file = os.path.exists(given) or given.endswith(".py") or not re.search(r"[=(#\n]|^(import|from) ", given)
    return read_text(given) if is_file else f"{given.rstrip()}\n"


def split_names(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
