"""Keeps a build from using stored code whose file has moved on."""

import hashlib

from jodpy.errors import BadSource, FileEdited
from jodpy.source.files import read_source, shown
from jodpy.store.modules import Module


def refuse_if_edited(modules: list[Module]) -> None:
    if edited := [path for module in modules if (path := _edited_file(module))]:
        more = f" (and {len(edited) - 1} more)" if len(edited) > 1 else ""
        raise FileEdited(
            f"was edited after it was put{more}",
            "Store the change with `jod sync`, or use the stored code with `--stored`.",
            edited[0],
        )


def _edited_file(module: Module) -> str:
    link = module.dictionary.file_link("module", module.name) if module.dictionary else None
    if link is None or not link.path.is_file():
        return ""
    try:
        data = read_source(link.path)
    except BadSource:
        return shown(link.path)
    return "" if data == module.source.data or hashlib.sha256(data).hexdigest() == link.sha else shown(link.path)
