"""Keeps a build from using stored code whose file has moved on."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jodpy.errors import BadSource, FileEdited, first_few
from jodpy.source.files import import_root, shown, stored_form
from jodpy.store.built import has_mark
from jodpy.store.dictionary import Dictionary, FileLink
from jodpy.store.modules import Module


class Held(NamedTuple):
    """A module, text or data file that a build uses, with its stored bytes."""

    dictionary: Dictionary
    kind: str
    name: str
    data: bytes


def refuse_if_edited(modules: Iterable[Module], others: Iterable[Held] = ()) -> list[str]:
    """Refuse if a file was edited, or the current folder has a different copy. Returns notes on files that are gone."""
    stored = list(modules)
    used = [
        Held(module.dictionary, "module", module.name, module.source.data) for module in stored if module.dictionary
    ]
    links = {
        held: link
        for held in (*others, *used)
        if held.dictionary.can_be_stale and (link := held.dictionary.file_link(held.kind, held.name))
    }
    if edited := [shown(link.path) for held, link in links.items() if _differs(held, link.path, link)]:
        more = f" (and {len(edited) - 1} more)" if edited[1:] else ""
        remedy = "Store the change with `jod sync`, or use the stored code with `--stored`."
        raise FileEdited(f"was edited after it was put{more}", remedy, edited[0])
    for held in (held for held in (*others, *used) if held.dictionary.can_be_stale and held not in links):
        _refuse_edit_elsewhere(held)
    files, folders = {module.name: module.source.file for module in stored}, _current_folders()
    for held, link in links.items():
        if held.kind == "module" and held.name in files:
            _refuse_other_copy(held, link, files[held.name], folders)
    if gone := [shown(link.path) for link in links.values() if not link.path.exists()]:
        return [
            f"{first_few(gone)} {'are' if gone[1:] else 'is'} gone, so the stored code was used;"
            " `jod put --replace` a file that has moved, or forget deleted ones with `jod sync --prune`"
        ]
    return []


def _refuse_edit_elsewhere(held: Held) -> None:
    """In a dictionary that was copied or moved, `sync` cannot store the change."""
    link = held.dictionary.foreign_link(held.kind, held.name)
    if link and os.access(link.path, os.R_OK) and _differs(held, link.path, link):
        remedy = "Store the change with `jod put --replace`, or use the stored code with `--stored`."
        raise FileEdited(f"was edited after it was put into {held.dictionary.name}", remedy, shown(link.path))


def _differs(held: Held, file: Path, link: FileLink) -> bool:
    if not file.is_file():
        return False
    try:
        data = stored_form(held.kind, file)
    except BadSource:
        return True
    return data != held.data and not link.agrees_with(held.kind, data)


def _current_folders() -> list[Path]:
    """The current folder, and the import root and the repository that it is in."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return list(dict.fromkeys([here, import_root(here), top]))


def _refuse_other_copy(held: Held, link: FileLink, file: str, folders: list[Path]) -> None:
    """As in a second checkout, whose user means the code that they see."""
    depth = file.count("/") + 1
    if depth > len(link.path.parents) or folders[0].is_relative_to(link.path.parents[depth - 1]):
        return
    endings = [link.path.parts[-length:] for length in range(depth, min(depth + 3, len(link.path.parts)))]
    for copy in (folder.joinpath(*ending) for folder in folders for ending in endings):
        if _differs(held, copy, link) and not has_mark(copy):
            raise FileEdited(
                f"differs from the stored module {held.name}, which came from {shown(link.path)}",
                "To use this copy, make its folder a project with `jod init`, or store it with `jod put --replace`.\n"
                "To use the stored code, give `--stored`.",
                shown(copy),
            )
