"""Keeps a build from using stored code whose file has moved on."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from jodpy.errors import BadSource, FileEdited
from jodpy.source.files import read_bytes, read_source, shown
from jodpy.store.dictionary import Dictionary
from jodpy.store.modules import Module


class Held(NamedTuple):
    """A module or text that a build uses, with its stored bytes."""

    dictionary: Dictionary
    kind: str
    name: str
    data: bytes


def refuse_if_edited(modules: Iterable[Module], others: Iterable[Held] = ()) -> None:
    stored = [Held(each.dictionary, "module", each.name, each.source.data) for each in modules if each.dictionary]
    if edited := list(filter(None, map(_edited_file, [*others, *stored]))):
        more = f" (and {len(edited) - 1} more)" if len(edited) > 1 else ""
        raise FileEdited(
            f"was edited after it was put{more}",
            "Store the change with `jod sync`, or use the stored code with `--stored`.",
            edited[0],
        )


def _edited_file(held: Held) -> str:
    link = held.dictionary.file_link(held.kind, held.name)
    if link is None or not link.path.is_file():
        return ""
    try:
        data = read_source(link.path) if held.kind == "module" else read_bytes(link.path)
    except BadSource:
        return shown(link.path)
    return "" if data == held.data or hashlib.sha256(data).hexdigest() == link.sha else shown(link.path)
