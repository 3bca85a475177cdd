"""The commands that mean more in a session than in a terminal. All others are the CLI's own."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from jodpy.api import reading
from jodpy.cli import output
from jodpy.cli.commands import application
from jodpy.cli.options import Json, Names, Replace, Stored
from jodpy.ipython import display, fetching, putting
from jodpy.ipython.session import Session

AsName = Annotated[str, typer.Option("--as", metavar="NAME", show_default=False, help="Store it whole as this module.")]
Edit = Annotated[bool, typer.Option("--edit", "-e", help="Bring the source into a new cell.")]
Live = Annotated[list[str], typer.Argument(metavar="NAME...", help="The session's words, or else files.")]
Show = Annotated[bool, typer.Option("--show", help="Only show the source; define nothing.")]


class Commands:
    def __init__(self, session: Session) -> None:
        self.session = session

    def put(self, names: Live, replace: Replace = False, json: Json = False) -> None:
        """Store live functions, classes and values, with all that they need. Files are stored as by `jod put`.

        Example: `%jod put clean RATES`
        """
        (output.as_json if json else display.report_put)(putting.put_live(self.session, names, replace))

    def get(self, names: Names, edit: Edit = False, show: Show = False, stored: Stored = False) -> None:
        """Define words, modules' words or groups. What they need stays out of the session.

        Example: `%jod get --edit clean`
        """
        if show or fetching.are_texts(names):
            output.source(reading.get_bytes(*names))
        elif edit:
            self.edit(names, stored)
        else:
            display.report_got(self.session, fetching.fetch(self.session, names, stored))

    def getrx(self, names: Names, show: Show = False, stored: Stored = False) -> None:
        """Define words and all that they need.

        Example: `%jod getrx etl`
        """
        if show:
            from jodpy.cli import building

            return building.getrx(names, stored)
        display.report_got(self.session, fetching.fetch_all(self.session, names, stored))

    def edit(self, names: Names, stored: Stored = False) -> None:
        """Bring words into a new cell. Run it, and `%jod put` them back.

        Example: `%jod edit clean`
        """
        got = fetching.fetch_to_edit(self.session, names, stored)
        display.report_got(self.session, got)
        self.session.shell.set_next_input(got.source)

    def cell(self, text: str) -> Callable[..., None]:
        def run_and_store(as_name: AsName = "", replace: Replace = False) -> None:
            """Run the cell, and store the words that it defines as they are typed.

            Example: `%%jod --as steps`
            """
            if not self.session.shell.run_cell(text).success:
                output.error("the cell failed, so nothing was stored")
                raise typer.Exit(1)
            display.report_put(putting.put_cell(self.session, text, as_name, replace))

        return run_and_store

    def find(self, name: str) -> Any:
        """The session's own command of this name, if it has one. A terminal keeps the user's editor for `edit`."""
        is_own = name in ("put", "get", "getrx") or (name == "edit" and display.is_notebook(self.session.shell))
        return as_command(getattr(self, name)) if is_own else None


def as_command(function: Callable[..., None]) -> Any:
    single = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    single.command(context_settings={"help_option_names": ["-h", "--help"]})(function)
    command = typer.main.get_command(single)
    command.params += [parameter for parameter in _cli_group().params if parameter.name == "dictionaries"]
    return command


def _cli_group() -> Any:
    return typer.main.get_command(application())


def cli_command(name: str) -> Any:
    group = _cli_group()
    return group.get_command(group.context_class(group), name)


def command_names() -> list[str]:
    group = _cli_group()
    return list(group.list_commands(group.context_class(group)))


def split_command(arguments: list[str]) -> tuple[str, list[str]]:
    """The command, and its arguments with any `-d NAMES` that stood before it."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in ("-d", "--dictionaries") else 1
    return "".join(arguments[at : at + 1]), [*arguments[:at], *arguments[at + 1 :]]
