"""`jod run`."""

from typing import Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import stored_name
from jodpy.cli.recipe import recipe_options
from jodpy.errors import UsageError
from jodpy.link.recipe import Recipe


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
    options = [word.partition("=")[0] for word in arguments or () if word.startswith("--")]
    if status == UsageError.exit_code and (misplaced := [word for word in options if word[2:] in Recipe._fields]):
        output.notes([f"if `{misplaced[0]}` is meant for jod, put it before {name}"])
    raise typer.Exit(status)
