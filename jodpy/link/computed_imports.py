"""Works out which stored modules a call such as `import_module(f"readers.{kind}")` may name."""

import ast
import re
from typing import NamedTuple

from jodpy.program.graph import Unit
from jodpy.program.loader import Loader
from jodpy.source.model import LATE, Import

_NOT_FOR_IMPORT = re.compile(r"(^|\.)(tests?|test_\w+|conftest|__main__|setup)(\.|$)")


class Guess(NamedTuple):
    stored: list[str]  # the stored modules that it may be
    exact: str = ""  # the name, if it is written out
    has_clue: bool = True  # False if the name could be anything


def named_import(module: str) -> Import:
    """The import that a call with this name amounts to."""
    return Import(module, "", "", 0, 0, LATE, 0)


def guess_modules(loader: Loader, unit: Unit, arguments: list[ast.expr]) -> Guess:
    if arguments and isinstance(arguments[0], ast.Attribute) and arguments[0].attr == "__module__":
        return Guess([])  # one that is loaded already; for stored code, the script itself
    start, complete = _known_start(arguments[0], unit) if arguments else ("", False)
    if start.startswith("."):
        package, known = _known_start(arguments[1], unit) if len(arguments) > 1 else ("", False)
        level = len(start) - len(start.lstrip("."))
        start, complete = (f"{package.rsplit('.', level - 1)[0]}.{start[level:]}", complete) if known else ("", False)
    if complete:
        name = start.rstrip(".")
        return Guess([name] if is_stored(loader, unit, name) else [], name)
    dictionary = unit.module.dictionary if unit.module else None
    if dictionary is None or (not start and (dictionary.shipped or unit.is_loose)):
        return Guess([], has_clue=bool(start))
    assert unit.module
    names = [name for name in dictionary.names("module") if name.startswith(start) and not _NOT_FOR_IMPORT.search(name)]
    beside = [name for name in names if dictionary.root_of(name) == unit.module.props.get("root", "")]
    return Guess(
        [name for name in (names if "." in start else beside) if is_stored(loader, unit, name)], "", bool(start)
    )


def is_stored(loader: Loader, unit: Unit, name: str) -> bool:
    return bool(name) and len(loader.find(unit, name) or ()) > name.count(".")


def _known_start(node: ast.expr, unit: Unit) -> tuple[str, bool]:
    """The text that a string expression surely starts with, and whether that is all of it."""
    match node:
        case ast.Constant(value=str(text)):
            return text, True
        case ast.Name(id="__name__") if not unit.is_entry and not unit.is_loose:
            return unit.name, True
        case ast.Name(id="__package__") if unit.module:
            return unit.module.source.package, True
        case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
            return _known_start(value, unit)
        case ast.JoinedStr(values=pieces):
            return _joined(pieces, unit)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _joined([left, right], unit)
        case ast.BinOp(left=first, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=first, attr="format")):
            return re.split(r"[%{]", _known_start(first, unit)[0])[0], False
    return "", False


def _joined(pieces: list[ast.expr], unit: Unit) -> tuple[str, bool]:
    text = ""
    for piece in pieces:
        start, complete = _known_start(piece, unit)
        text += start
        if not complete:
            return text, False
    return text, True
