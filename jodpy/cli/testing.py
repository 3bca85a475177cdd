"""`jod test`."""
# ruff: noqa: PT028  (`test` is a command, not a test)

import shlex
import sys
from typing import Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json, complete_name, split_names
from jodpy.cli.recipe import recipe_options


@recipe_options(without="main require include beside")
def test(
    names: AnyNames = None,
    affected: Annotated[
        list[str] | None,
        typer.Option(
            "--affected", metavar="A,B", autocompletion=complete_name, help="Run only the tests that reach these words."
        ),
    ] = None,
    keyword: Annotated[str, typer.Option("-k", metavar="EXPRESSION", help="Choose tests as pytest's -k does.")] = "",
    first: Annotated[bool, typer.Option("-x", help="Stop at the first failure.")] = False,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Name each test.")] = False,
    pytest: Annotated[str, typer.Option("--pytest", metavar="ARGS", help="More arguments for pytest.")] = "",
    json: Json = False,
    **recipe: Any,
) -> None:
    """Run stored tests, suites, doctests and jobs' test cases under pytest, against the linked script.

    Example: `jod test --affected clean`
    """
    try:
        more = shlex.split(pytest)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--pytest") from None
    tested = jodpy.test(
        *names or (),
        affected=split_names(affected),
        **recipe,
        pytest=[*(["-k", keyword] if keyword else []), *["-x"] * first, "-v" if verbose else "-q", *more],
        out=sys.stderr if json else None,
    )
    if json:
        output.as_json(tested)
    for result in tested.unlinked:
        output.error(f"the tests of {result.name} {result.detail}")
    failed = [result for result in tested.results if not result.is_fine]
    for result in (result for result in failed if result.name == "pytest"):
        output.error(f"pytest: {result.detail}")
    if failed:  # modules may run apart, so pytest's last report need not say so
        output.note(f"{len(failed):,} of {output.count(len(tested.results), 'test')} did not pass")
    if not tested.ok:
        raise typer.Exit(1)
