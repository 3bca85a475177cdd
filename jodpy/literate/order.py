"""The reading order of a document, in chapters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jodpy.literate.pieces import Key, Piece, Subject

ORDERS = ("interface", "module", "author")
MANY_WORDS = 50  # more than this in one run are hard to find one's way in
_CHAPTERS = {"module": "Statements outside words", "library": "Words from libraries", "text": "Texts", "test": "Tests"}


class Part(NamedTuple):
    title: str
    is_module: bool
    keys: list[Key]


def default_order(subject: Subject) -> str:
    pieces = subject.pieces.values()
    words = sum(piece.word is not None and piece.kind != "test" for piece in pieces)
    return "module" if subject.modules or words > MANY_WORDS or any(piece.before for piece in pieces) else "interface"


def arrange(subject: Subject, uses: Mapping[Key, Sequence[Key]], order: str) -> list[Part]:
    """`uses` is of whole words. A method follows its class in every order."""
    pieces = {key: piece for key, piece in subject.pieces.items() if not piece.owner}
    interface = dict.fromkeys(key for key in subject.interface if key in pieces and order != "author")
    glossary = dict.fromkeys(key for key, piece in pieces.items() if piece.kind == "library")
    # Chapters follow one interface word down before the next, so that the main job is told without a break.
    main = subject.script.plan.main if subject.script and order != "author" else None
    roots = [*interface, *(key for key, piece in pieces.items() if piece.kind == "module" and piece.module is main)]
    keys = _top_down(roots, uses, first={} if order == "module" else interface) | dict.fromkeys(pieces)
    keys = {key: None for key in keys if key not in glossary} | glossary
    if order == "module":
        parts = _by_module(subject, keys, lambda piece: min((part.number for part in piece.statements), default=0))
    elif subject.modules:
        parts = _by_module(subject, pieces, lambda piece: (piece.kind != "module", piece.key not in interface))
    else:
        parts = _by_role(subject, keys, interface)
    methods: dict[Key | None, list[Key]] = {}
    for key, piece in subject.pieces.items():
        methods.setdefault(piece.owner, []).append(key)
    return [part._replace(keys=[key for word in part.keys for key in (word, *methods.get(word, ()))]) for part in parts]


def _by_role(subject: Subject, keys: Iterable[Key], interface: Mapping[Key, None]) -> list[Part]:
    rest = "Supporting words" if interface else "Words"
    chapters: dict[str, list[Key]] = {title: [] for title in ("Interface words", rest, *_CHAPTERS.values())}
    for key in keys:
        role = "Interface words" if key in interface else rest
        chapters[_CHAPTERS.get(subject.pieces[key].kind, role)].append(key)
    return [Part(title, False, members) for title, members in chapters.items() if members]


def _by_module(subject: Subject, keys: Iterable[Key], rank: Callable[[Piece], Any]) -> list[Part]:
    """A script's packages and modules come as its interface needs them. Whole modules come first, by name."""
    chapters: dict[tuple[str, bool], list[Piece]] = {}
    for key in keys:
        chapters.setdefault(_module_chapter(subject.pieces[key]), []).append(subject.pieces[key])
    packages = [name.partition(".")[0] for name, _ in chapters]
    titles = sorted(chapters, key=lambda title: packages.index(title[0].partition(".")[0]))
    if subject.modules:
        titles.sort(key=lambda title: (title[0] not in subject.modules, title))
    titles.sort(key=lambda title: (all(piece.is_of_tests for piece in chapters[title]), not title[1]))
    ranked = {title: sorted(pieces, key=rank) if title[1] else pieces for title, pieces in chapters.items()}
    return [Part(*title, [piece.key for piece in ranked[title]]) for title in titles]


def _top_down(roots: Sequence[Key], uses: Mapping[Key, Sequence[Key]], first: Iterable[Key]) -> dict[Key, None]:
    """Those that come `first`, then each word directly after the first that needs it."""
    order = dict.fromkeys(first)
    pending = [word for root in reversed(roots) for word in (*reversed(uses[root]), root)]
    while pending:
        if (key := pending.pop()) not in order:
            order[key] = None
            pending += reversed(uses[key])
    return order


def _module_chapter(piece: Piece) -> tuple[str, bool]:
    if piece.module is None:
        return _CHAPTERS[piece.kind], False
    if piece.key[0] is None:
        return "Added to the script", False
    return ("Loose words", False) if piece.module.source.is_loose else (piece.module.name, True)
