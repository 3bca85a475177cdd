"""`jod run`."""

from typing import Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import stored_name
from jodpy.cli.recipe import recipe_options


@recipe_options(without="main require beside")
def run(
    name: Annotated[str, stored_name("NAME", "A function, module, group, macro or job file.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARGS]...", help="Its own arguments.")] = None,
    **recipe: Any,
) -> None:
    """Link and run a function, module, group or job file. Options for jod come before NAME.

    Example: `jod run reb "a   b"`
    """
    status = jodpy.run(name, *arguments or (), **recipe, restore=False, notify=output.notes)
    raise typer.Exit(status)
