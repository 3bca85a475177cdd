"""`jod lit`."""

import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from jodpy.api import literate
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Force, Json, split_names
from jodpy.cli.recipe import recipe_options


@recipe_options()
def lit(
    out: Annotated[Path, typer.Option("-o", "--out", metavar="FILE", help="The .pdf or .html file to write.")],
    names: AnyNames = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The title; by default, the names.")] = "",
    author: Annotated[str, typer.Option(metavar="TEXT", help="The author; by default, the dictionary's.")] = "",
    order: Annotated[
        str,
        typer.Option(metavar="interface|module|author", help="The order of the words; for many, module by default."),
    ] = "",
    omit: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", callback=split_names, help="Only name these packages' words, without their code."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Show only what changed after it; in a project, git's too.")
    ] = None,
    no_tests: Annotated[bool, typer.Option("--no-tests", help="Leave out the tests.")] = False,
    paper: Annotated[str, typer.Option(metavar="a4|letter", help="The size of a PDF's pages.")] = "a4",
    templates: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Its files replace the templates of the same names.")
    ] = None,
    built: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Describe this built file, such as a .pyz. It needs no names.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail if FILE is not up to date.")] = False,
    save: Annotated[str, typer.Option("--save", metavar="NAME", help="Add it to what `jod build` builds.")] = "",
    force: Force = False,
    json: Json = False,
    **recipe: Any,
) -> None:
    """Write a literate document of groups, words, modules or texts; with no name, of the whole dictionary.

    Example: `jod lit etl -o etl.pdf`
    """
    with output.progress("Typesetting") as progress, literate.not_collecting():
        written = literate.lit(
            *names or (),
            out=out,
            title=title,
            author=author,
            order=order,
            omit=omit or (),
            since=since,
            tests=not no_tests,
            paper=paper,
            templates=templates,
            **recipe,
            built=built,
            force=force,
            check=check,
            save=save,
            progress=progress,
        )
        gc.freeze()  # or Python would spend a tenth of the time freeing the pages' boxes, only to exit
    if json:
        return output.as_json(written)
    if check:
        return output.note(f"{out}: fresh")
    output.notes(written.notes)
    pages = f", {output.count(written.pages, 'page')}" if written.pages else ""
    output.note(f"{out}: {output.count(len(written.sections), 'section')}{pages}")
