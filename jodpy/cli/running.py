"""`jod run`."""

from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.building import Carry, Declare, Include, Python
from jodpy.cli.options import (
    Define,
    External,
    Stored,
    stored_name,
)


def run(
    name: Annotated[str, stored_name("NAME", "A function, module, group, macro or job file.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARGS]...", help="Its own arguments.")] = None,
    define: Define = None,
    external: External = None,
    carry: Carry = None,
    include: Include = None,
    declare: Declare = None,
    python: Python = "",
    stored: Stored = False,
) -> None:
    """Link and run a function, module, group or job file. Options for jod come before NAME.

    Example: `jod run reb "a   b"`
    """
    status = jodpy.run(
        name,
        *arguments or (),
        define=define or (),
        external=external or (),
        carry=carry or (),
        include=include or (),
        declare=declare or (),
        python=python,
        stored=stored,
        restore=False,
        notify=output.notes,
    )
    raise typer.Exit(status)
