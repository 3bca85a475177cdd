"""`jod check`."""

import textwrap
from itertools import groupby
from typing import Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json

_HEADINGS = {
    "unresolved": "unresolved names",
    "group": "broken groups",
    "cycle": "import cycles",
    "secret": "credentials",
    "identical": "identical duplicates",
    "renamed": "renamed duplicates",
    "drifted": "drifted duplicates",
    "dead": "dead words",
    "summary": "no summary",
    "untested": "no test",
}
_NAMES_ONLY = ("dead", "summary", "untested")
_NAMES_SHOWN = 40


def check(
    names: AnyNames = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--only",
            metavar="CHECKS",
            help="Any of unresolved, group, cycle, secret, duplicate, dead, summary and untested, joined by commas.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Find broken, copied, dead, undocumented and untested words. The exit status is 1 only for what cannot work.

    Example: `jod check --only duplicate`
    """
    findings = jodpy.check(*names or (), only=[name.strip() for each in only or () for name in each.split(",")])
    faults = sum(each.is_fault for each in findings)
    if json:
        output.as_json(findings)
    for (kind, is_fault), grouped in [] if json else groupby(findings, lambda each: each[:2]):
        found = list(grouped)
        output.line(f"{'FAULT: ' if is_fault else ''}{_HEADINGS[kind]} ({len(found)})")
        if kind in _NAMES_ONLY and not only:
            more = f" and more: `jod check --only {kind}`" if len(found) > _NAMES_SHOWN else ""
            listed = ", ".join(each.names[0] for each in found[:_NAMES_SHOWN]) + more
            output.line(textwrap.indent(textwrap.fill(listed, 98, break_long_words=False), "  "))
        else:
            for each in found:
                output.line(f"  {each.place}: {each.message}" if each.place else f"  {each.message}")
    if not json:
        output.line(f"{output.count(faults, 'fault')}, {output.count(len(findings) - faults, 'remark')}")
    if faults:
        raise typer.Exit(1)
