"""`jod stats` and `jod uses`."""

import jodpy
from jodpy.cli import output
from jodpy.cli.options import AnyNames, Json, Main, Name, Stored


def stats(names: AnyNames = None, main: Main = "", stored: Stored = False, json: Json = False) -> None:
    """Count what a script would hold.

    Example: `jod stats etl --json`
    """
    found = jodpy.stats(*names or (), main=main, stored=stored)
    if json:
        return output.as_json(found)
    shared = f"{found.shared_with_groups} with other groups, {found.from_other_dictionaries} from other dictionaries"
    rows = [
        ("words", found.words, ", ".join(output.count(number, kind) for kind, number in found.kinds.items())),
        ("  own", found.own_words, ""),
        ("  shared", found.shared_words, shared),
        ("script bytes", found.script_bytes, output.count(found.script_lines, "line")),
        ("minimized bytes", found.minimized_bytes, ""),
        ("  without the largest noun", found.minimized_bytes_without_largest_noun, found.largest_noun),
        ("  mean per word", round(found.mean_bytes_per_word), ""),
        ("tokens", found.tokens, ""),
    ]
    largest = [(f"  {each.name}", each.bytes, each.kind) for each in found.largest_words]
    cells = [(label, f"{number:>9,}", remark) for label, number, remark in rows + largest]
    output.table([*cells[: len(rows)], ("largest words, in bytes", "", ""), *cells[len(rows) :]])


def uses(name: Name, json: Json = False) -> None:
    """Show the words that a word uses, and those that use it.

    Example: `jod uses clean`
    """
    usage = jodpy.uses(name)
    if json:
        return output.as_json(usage)
    output.line(usage.name)
    sides = (("uses", usage.uses), ("imports", usage.outside), ("used by", usage.used_by))
    output.table((f"  {label}", each) for label, names in sides for each in names)
