"""`jod stats` and `jod uses`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json, Name
from jodpy.cli.recipe import recipe_options
from jodpy.errors import UsageError

if TYPE_CHECKING:
    from jodpy.analyze.measures import Measures
    from jodpy.analyze.statistics import Statistics
    from jodpy.analyze.usage import Graph

_Row = tuple[str, str, str]


@recipe_options()
def stats(
    names: AnyNames = None,
    words: Annotated[bool, typer.Option("--words", help="Show the measures of each word and method instead.")] = False,
    json: Json = False,
    **recipe: Any,
) -> None:
    """Count what a script would hold, or without names what the open dictionaries hold.

    Example: `jod stats etl --json`
    """
    from jodpy.analyze.measures import Measures

    found = jodpy.stats(*names or (), **recipe)
    measures = found if isinstance(found, Measures) else found.measures
    if json:
        flat = found._asdict() | measures._asdict()
        output.as_json({key: value for key, value in flat.items() if key != "measures"})
    elif words or (found is measures and names and not any(map(os.path.isdir, names))):  # they name methods
        _show_words(measures)
    else:
        kinds = ", ".join(output.count(number, kind) for kind, number in measures.kinds.items())
        sizes = [_row("lines", measures.source_lines)] if isinstance(found, Measures) else _size_rows(found)
        parts = [] if isinstance(found, Measures) else _part_rows(found)
        output.table([_row("words", measures.words, kinds), *sizes, *_measure_rows(measures), *parts])


def _show_words(measures: "Measures") -> None:
    """Each class is followed by its methods."""
    places = {row.name: place for place, row in enumerate(measures.per_word)}

    def place(name: str) -> int:
        return places[name] if name in places else place(name.rpartition(".")[0])

    cells = (
        (
            *row[:4],
            "-" if row.fan_in is None else row.fan_in,
            row.fan_out,
            *("yes" if mark else "no" for mark in row[6:]),
        )
        for row in sorted([*measures.per_word, *measures.per_method], key=lambda row: place(row.name))
    )
    output.table(cells, ("word", "kind", "lines", "complexity", "fan-in", "fan-out", "documented", "tested"))


def _row(label: str, number: float, remark: str = "", style: str = ",") -> _Row:
    return label, f"{number:>9{style}}", remark


def _size_rows(found: "Statistics") -> list[_Row]:
    shared = f"{found.shared_with_groups} with other groups, {found.from_other_dictionaries} from other dictionaries"
    return [
        _row("  own", found.own_words),
        _row("  shared", found.shared_words, shared),
        *([_row("  carried", found.carried_words, "in modules that are carried whole")] if found.carried_words else []),
        _row("script bytes", found.script_bytes, output.count(found.script_lines, "line")),
        _row("minimized bytes", found.minimized_bytes),
        _row("  without the largest noun", found.minimized_bytes_without_largest_noun, found.largest_noun),
        _row("  mean per word", round(found.mean_bytes_per_word)),
        _row("tokens", found.tokens),
    ]


def _part_rows(found: "Statistics") -> list[_Row]:
    sections = {
        "largest words, in bytes": [_row(f"  {size.name}", size.bytes, size.kind) for size in found.largest_words],
        "carried, in bytes": [
            _row(f"  {size.name}", size.bytes, f"{output.count(size.files, 'file')}; {size.reason}")
            for size in found.carried
        ],
    }
    return [row for heading, rows in sections.items() if rows for row in [(heading, "", ""), *rows]]


def _measure_rows(measures: "Measures") -> list[_Row]:
    def highest(label: str, field: str) -> _Row:
        top = max(measures.per_word, key=lambda row: getattr(row, field), default=None)
        return _row(label, value := getattr(top, field, 0), top.name if top and value else "")

    return [
        _row("mean complexity", measures.mean_complexity),
        highest("  highest", "complexity"),
        highest("highest fan-in", "fan_in"),
        highest("highest fan-out", "fan_out"),
        _row("documented", measures.documented, style=".0%"),
        _row("tested", measures.tested, style=".0%"),
    ]


def uses(
    name: Name,
    callees: Annotated[bool, typer.Option("--callees", help="Show only what it uses.")] = False,
    callers: Annotated[bool, typer.Option("--callers", help="Show only what uses it.")] = False,
    depth: Annotated[int, typer.Option("--depth", metavar="N", help="Stop after N steps; 0 goes all the way.")] = 0,
    dot: Annotated[bool, typer.Option("--dot", help="Print the graph for Graphviz.")] = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the graph for Mermaid.")] = False,
    json: Json = False,
) -> None:
    """Show what a word, method, module or group uses, and what uses it.

    Example: `jod uses clean --callers`
    """
    if dot + mermaid + json > 1:
        raise UsageError("there can be only one form of output", "Give one of `--dot`, `--mermaid` and `--json`.")
    usage = jodpy.uses(name, depth=depth, callees=callees or not callers, callers=callers or not callees)
    if json:
        return output.as_json(usage)
    if dot or mermaid:
        return output.source((usage.dot() if dot else usage.mermaid()).encode(), "dot" if dot else "text")
    output.line(usage.name)
    _tree("holds", {}, usage.words if usage.words != [usage.name] else [])
    _tree("uses", usage.callees, usage.uses)
    _tree("imports", {}, usage.outside)
    _tree("used by", usage.callers, usage.used_by)
    _tree("possibly used by", {}, usage.possibly_used_by)
    _tree("in groups", {}, [group for group in usage.groups if group != name.removeprefix("group:")])


def _tree(heading: str, graph: "Graph", starts: list[str]) -> None:
    from jodpy.analyze.usage import tree

    is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    through, branch, last = ("│  ", "├─ ", "└─ ") if is_unicode else ("|  ", "|- ", "`- ")
    if starts:
        output.line(f"  {heading}")
    for (*above, more), name, repeated in tree(graph, starts):
        lead = "".join(through if goes_on else "   " for goes_on in above) + (branch if more else last)
        output.line(f"  {lead}{name}{' (see above)' if repeated else ''}")
