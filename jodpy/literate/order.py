"""The reading order of a document, in chapters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jodpy.literate.subject import Key, Piece, Subject

ORDERS = ("interface", "author")
_CHAPTERS = {"module": "Statements outside words", "text": "Texts", "test": "Tests"}


class Part(NamedTuple):
    title: str
    is_module: bool
    keys: list[Key]


def arrange(subject: Subject, uses: Mapping[Key, Sequence[Key]], order: str) -> list[Part]:
    pieces = subject.pieces
    interface = dict.fromkeys(key for key in subject.interface if key in pieces and order == "interface")
    keys = _top_down(list(interface), uses) if order == "interface" and not subject.modules else {}
    chapters: dict[tuple[str, bool], list[Key]] = {}
    if subject.modules:
        # A module's chapter opens with its docstring and imports.
        for key in sorted(pieces, key=lambda key: (key[1] != "module", key not in interface)):
            chapters.setdefault(_module_chapter(pieces[key]), []).append(key)
        # What was asked for comes before what it only needs, and modules before loose words and texts.
        titles = sorted(chapters, key=lambda each: (not each[1], each[0] not in subject.modules, each))
    else:
        rest = "Supporting words" if interface else "Words"
        for key in keys | dict.fromkeys(pieces):
            title = _CHAPTERS.get(pieces[key].kind) or ("Interface words" if key in interface else rest)
            chapters.setdefault((title, False), []).append(key)
        titles = [(title, False) for title in ("Interface words", rest, *_CHAPTERS.values())]
    return [Part(*title, chapters[title]) for title in titles if title in chapters]


def _top_down(interface: Sequence[Key], uses: Mapping[Key, Sequence[Key]]) -> dict[Key, None]:
    """The interface, then each word directly after the first that needs it."""
    order = dict.fromkeys(interface)
    pending = [used for key in reversed(interface) for used in reversed(uses[key])]
    while pending:
        if (key := pending.pop()) not in order:
            order[key] = None
            pending += reversed(uses[key])
    return order


def _module_chapter(piece: Piece) -> tuple[str, bool]:
    if piece.module is None:
        return "Texts", False
    return ("Loose words", False) if piece.module.source.is_loose else (piece.module.name, True)
