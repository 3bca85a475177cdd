"""`jod mls`, `compj`, `getrx`, `why` and `status`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import Force, Json, Names, Stored, stored_name
from jodpy.cli.recipe import Python, recipe_options

if TYPE_CHECKING:
    from jodpy.api.building import Built


def _builder(minimized: bool, text: str) -> Callable[..., None]:
    @recipe_options()
    def command(
        names: Annotated[list[str] | None, stored_name("[NAME]...", "Groups, words, modules, or one job file.")] = None,
        out: Annotated[
            Path | None,
            typer.Option("-o", "--out", metavar="FILE", help="Write a .py, .pyz or .zip, and not to standard output."),
        ] = None,
        check: Annotated[bool, typer.Option("--check", help="Write nothing; fail if FILE is not up to date.")] = False,
        save: Annotated[str, typer.Option("--save", metavar="NAME", help="Add it to what `jod build` builds.")] = "",
        force: Force = False,
        json: Json = False,
        **recipe: Any,
    ) -> None:
        out = None if out == Path("-") else out
        built = jodpy.mls(*names or (), out=out, **recipe, force=force, check=check, minimized=minimized, save=save)
        if json:
            return output.as_json(built)
        output.notes(built.notes)
        if out is None:
            return output.source(built.text.encode())
        output.note(f"{out}: {'fresh' if check else _summary(built, out)}")

    command.__doc__ = text
    return command


def _summary(built: "Built", out: Path) -> str:
    """It counts words as `stats` and `lit` do."""
    total, packages = len(built.words) + built.carried_words, output.count(len(built.carried), "carried package")
    facts = [output.count(total, "word")] if total or not built.carried else []
    if built.carried:
        facts.append(f"{built.carried_words:,} of them in {packages}" if built.carried_words else packages)
    if not built.has_entry_point and out.suffix.lower() != ".zip":  # whose host calls a function
        facts.append("no entry point (see --main)")
    return ", ".join([*facts, output.count(built.size, "byte")])


mls = _builder(
    False,
    """Build a stand-alone script from groups, words, modules or a job file.

    Example: `jod mls etl -o etl.py`
    """,
)
compj = _builder(
    True,
    """Build the same script as `mls`, minimized.

    Example: `jod compj etl -o etl.min.py`
    """,
)


def getrx(names: Names, stored: Stored = False) -> None:
    """Print words with all that they need, ready to run.

    Example: `jod getrx clean`
    """
    from jodpy.api import building

    output.source(building.getrx(*names, stored=stored).encode())


@recipe_options(without="require python")
def why(
    group: Annotated[str, stored_name("GROUP", "What the script is built from.")],
    word: Annotated[str, stored_name("WORD", "A word, or MODULE:LINE for a statement.")],
    json: Json = False,
    **recipe: Any,
) -> None:
    """Show the chain that pulls a word or statement into a script.

    Example: `jod why etl RATES`
    """
    first, *rest = steps = jodpy.why(group, word, **recipe)
    if json:
        return output.as_json(steps)
    output.table(
        [(f"{first.what} {first.how}", first.place), *((f"  {step.how} {step.what}", step.place) for step in rest)]
    )


def status(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Scripts; by default, all that were built.")
    ] = None,
    python: Python = "",
    stored: Stored = False,
    json: Json = False,
) -> None:
    """Show which built scripts are stale, through which words, and which were edited by hand.

    Example: `jod status etl.py`
    """
    statuses = jodpy.status(*files or (), stored=stored, python=python)
    if json:
        return output.as_json(statuses)
    output.table(statuses, ("script", "state", "detail"), "No script has been built yet.")
