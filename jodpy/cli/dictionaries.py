"""`jod newd`, `jod od`, `jod regd`, `jod did` and `jod dpset`."""

import os
from typing import Annotated

import typer

from jodpy.api import dictionaries
from jodpy.api.dictionaries import DictionaryInfo, Registered
from jodpy.cli import output
from jodpy.cli.options import (
    Json,
    read_text,
    split_names,
)
from jodpy.errors import UsageError

DictionaryNames = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Dictionaries.")]
OptionalName = Annotated[str, typer.Argument(metavar="[NAME]", help="A dictionary.")]


def newd(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits, `_` and `-`.")],
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE|DIR]", help="Where to keep it; by default, in JOD_HOME.")
    ] = None,
    summary: Annotated[str, typer.Option("--summary", metavar="TEXT", help="Its one-line summary.")] = "",
    json: Json = False,
) -> None:
    """Make a dictionary and register it.

    Example: `jod newd sales ./sales.jod`
    """
    made = dictionaries.newd(name, file, summary=summary)
    if json:
        return output.as_json(made)
    output.line(f"{made.name}: {made.file}")
    output.note(f"Open it in this folder with `jod od {made.name}`.")


def od(
    names: DictionaryNames = None,
    reset: Annotated[bool, typer.Option("--reset", help="Use the path of the folder above again.")] = False,
    json: Json = False,
) -> None:
    """Show the path, or open dictionaries for this folder and those below it. The first takes the writes.

    Example: `jod od sales mine`
    """
    _show_registered(dictionaries.od(*names or (), reset=reset), json)
    if names and os.environ.get("JOD_PATH"):
        output.notes(["JOD_PATH is set, and overrides this path"])


def regd(
    name: OptionalName = "",
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="Its existing file.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Never write to it.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Forget it. Its file stays.")] = False,
    json: Json = False,
) -> None:
    """List the registered dictionaries, or register an existing file.

    Example: `jod regd team /mnt/share/team.jod --read-only`
    """
    rows = dictionaries.regd(name, file, read_only=read_only, remove=remove)
    if remove and not json:
        return output.line(f"{name} is no longer registered; its file is {rows[0].file}")
    _show_registered(rows, json)


def _show_registered(rows: list[Registered], json: bool) -> None:
    return output.as_json(rows) if json else output.table(rows, ("dictionary", "state", "file"))


def did(names: DictionaryNames = None, json: Json = False) -> None:
    """Count what the dictionaries on the path hold, or describe those named.

    Example: `jod did sales`
    """
    rows = dictionaries.did(*names or ())
    if json:
        return output.as_json(rows)
    if not names:
        cells = ((row.name, row.state, row.words, row.modules, row.groups, row.texts, row.summary) for row in rows)
        return output.table(cells, ("dictionary", "state", "words", "modules", "groups", "texts", "summary"))
    for row in rows:
        _describe(row)


def _describe(info: DictionaryInfo) -> None:
    output.line(f"{info.name}: {info.summary}" if info.summary else info.name)
    counts = {"word": info.words, "module": info.modules, "group": info.groups, "text": info.texts}
    facts = {
        "file": f"{info.file} ({info.state})",
        "holds": ", ".join(output.count(number, noun) for noun, number in counts.items()),
        "revision": info.revision,
        "author": info.author,
        "needs": ", ".join(info.needs),
        "requires": ", ".join(f"{name}={requirement}" for name, requirement in info.requires.items()),
        "runners": ", ".join(info.runners),
    }
    output.table((f"  {label}", value) for label, value in facts.items() if value)
    if info.document:
        output.source(f"\n{info.document.rstrip()}\n".encode(), "markdown")


def dpset(
    name: OptionalName = "",
    summary: Annotated[str | None, typer.Option("--summary", metavar="TEXT", help="Its one-line summary.")] = None,
    doc: Annotated[
        str | None, typer.Option("--doc", metavar="FILE", help="Its Markdown document; - is standard input.")
    ] = None,
    author: Annotated[str | None, typer.Option("--author", metavar="TEXT", help="Its author, for title pages.")] = None,
    needs: Annotated[
        list[str] | None, typer.Option("--needs", metavar="A,B", help="The dictionaries that open with it.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option("--require", metavar="IMPORT=REQUIREMENT", help="What a script that imports this must install."),
    ] = None,
    runner: Annotated[
        list[str] | None, typer.Option("--runner", metavar="SUFFIX=WORD", help="The word that runs such job files.")
    ] = None,
    read_only: Annotated[bool | None, typer.Option("--read-only/--writable", help="Refuse or allow writes.")] = None,
    json: Json = False,
) -> None:
    """Change a dictionary's settings; by default, those of the first on the path. An empty value clears one.

    Example: `jod dpset sales --needs team --require yaml=pyyaml`
    """
    info = dictionaries.dpset(
        name,
        summary=summary,
        doc=doc and read_text(doc),
        author=author,
        needs=None if needs is None else split_names(needs),
        require=_pairs("--require", require),
        runner=_pairs("--runner", runner),
        read_only=read_only,
    )
    return output.as_json(info) if json else _describe(info)


def _pairs(option: str, values: list[str] | None) -> dict[str, str] | None:
    if bad := [value for value in values or () if value.find("=") < 1]:
        raise UsageError(f"{option} takes KEY=VALUE, not {bad[0]!r}")
    return None if values is None else dict(value.split("=", 1) for value in values)
