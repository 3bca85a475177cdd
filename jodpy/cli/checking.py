"""`jod check`."""

import textwrap
from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import (
    AnyNames,
    Json,
    split_names,
)

if TYPE_CHECKING:
    from jodpy.analyze.findings import Finding

_HEADINGS = {
    "syntax": "files that do not parse",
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
_LACKS = {"summary": "a summary", "untested": "a test"}  # so common that they would drown the other findings


def check(
    names: AnyNames = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--only",
            metavar="A,B",
            help="Run only these checks: syntax, unresolved, group, cycle, secret, duplicate, dead, summary, untested.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Find broken, copied, dead, undocumented and untested words. The exit status is 1 only for what cannot work.

    Example: `jod check --only duplicate`
    """
    findings = jodpy.check(*names or (), only=split_names(only))
    if json:
        output.as_json(findings)
    else:
        _show(findings, in_full=bool(only), only_counted=() if names or only else tuple(_LACKS))
    if any(finding.is_fault for finding in findings):
        raise typer.Exit(1)


def _show(findings: list["Finding"], in_full: bool, only_counted: tuple[str, ...]) -> None:
    counts = Counter(finding.kind for finding in findings)
    lacking = ", ".join(f"{counts[kind]:,} without {_LACKS[kind]}" for kind in only_counted if counts[kind])
    findings = [finding for finding in findings if finding.kind not in only_counted]
    for (kind, is_fault), grouped in groupby(findings, lambda finding: finding[:2]):
        found = list(grouped)
        output.line(f"{'FAULT: ' if is_fault else ''}{_HEADINGS[kind]} ({len(found)})")
        if kind in _NAMES_ONLY and not in_full:
            more = f" and more: `jod check --only {kind}`" if len(found) > _NAMES_SHOWN else ""
            listed = ", ".join(finding.names[0] for finding in found[:_NAMES_SHOWN]) + more
            output.line(textwrap.indent(textwrap.fill(listed, 98, break_long_words=False), "  "))
            if kind == "dead":
                output.line("  (nothing stored leads to these; a saved script, a group or `__all__` keeps a word live)")
        else:
            for finding in found:
                output.line(f"  {finding.place}: {finding.message}" if finding.place else f"  {finding.message}")
    faults = sum(finding.is_fault for finding in findings)
    total = f"{output.count(faults, 'fault')}, {output.count(len(findings) - faults, 'remark')}"
    output.line(f"{total}; {lacking} (name a module, or use --only, to list them)" if lacking else total)
