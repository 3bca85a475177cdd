"""Reads a built file, and says how it differs from what would be built now."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from jodpy.errors import BadSource, first_few
from jodpy.link.carry.model import FOLDER, listed_once
from jodpy.link.forms import header, packing
from jodpy.link.forms.packing import JOB, Files
from jodpy.link.recipe import Recipe
from jodpy.store import built

_NAMES_SHOWN = 12
_FILES_SHOWN = 3  # of one top folder
# Compressed bytes differ between builds of zlib. The digest on the statement's first line stands for them.
_PACKED = re.compile(r"(?<=},\nb')UEs[\w+/=]*(?='\)$)", re.MULTILINE)


class BuiltFile:
    """A script, or an archive, whose first file has the header."""

    def __init__(self, files: Files) -> None:
        (self.name, first), *others = files.items()
        self.others = dict(others)
        # A checkout with CRLF does not count as an edit.
        self.text = first.decode(errors="surrogateescape").replace("\r\n", "\n")

    @classmethod
    def read(cls, file: Path) -> "BuiltFile":
        if file.suffix.lower() in (".pyz", ".zip"):
            import zipfile
            import zlib

            try:
                with zipfile.ZipFile(file) as archive:
                    return cls({name: archive.read(name) for name in archive.namelist()})
            except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError):
                pass  # it is not one of ours, which its lack of a header shows
        return cls({"": file.read_bytes()})

    @property
    def recipe(self) -> Recipe | None:
        return header.recipe_of(self.text)

    @property
    def is_unedited(self) -> bool:
        intact = not self.name or header.contents_of(self.text) == packing.digest(self.others)
        return intact and built.is_unedited(self.text)

    @property
    def objection(self) -> tuple[str, str]:
        """Why a file that is not as jodpy wrote it may not be replaced, and the remedy."""
        if built.BUILT not in self.text:
            return "exists, and jodpy did not write it", "Choose another name, or replace it with `--force`."
        if re.search(r"(?m)^<{7} ", self.text):
            return "has a merge conflict", "Settle the conflicts in its sources, then replace it with `--force`."
        return "was edited after jodpy wrote it", "Make that change in its sources, then replace it with `--force`."

    def is_same(self, other: "BuiltFile") -> bool:
        return self.name == other.name and _essence(self.text) == _essence(other.text)


def compare(old: BuiltFile, new: BuiltFile) -> tuple[str, str]:
    """`fresh`, `edited` or `stale`, with the words and files that differ."""
    if not old.is_unedited:
        return "edited", "it does not match its fingerprint"
    if old.is_same(new):
        return "fresh", ""
    try:
        starred = _starred(new)
        changed = [name for name in dict.fromkeys(_differences(old, new)) if name not in starred]
    except BadSource as error:
        return "stale", error.cause
    if starred and not changed and _head(old) == _head(new):
        return "fresh", ""
    return "stale", first_few(changed, _NAMES_SHOWN) or "its header or order changed"


def _starred(new: BuiltFile) -> set[str]:
    """The nouns that have stars for a password, because the build was repeated from a header."""
    from jodpy.source.secrets import MASK

    defines = (new.recipe or Recipe()).define
    nouns = tuple(define.partition("=")[0].rpartition(".")[2] for define in defines if MASK in define)
    statements = _statements(_code(new)) if nouns else {}
    return {name for name, texts in statements.items() if name.endswith(nouns) and MASK in texts[0]}


def _head(file: BuiltFile) -> str:
    return built.unsealed(file.text).partition("\n# ///\n")[0].replace(header.contents_of(file.text), "")


def _essence(text: str) -> str:
    return _PACKED.sub("", built.unsealed(text))


def _code(file: BuiltFile) -> str:
    return _essence(file.others[JOB].decode() if JOB in file.others else file.text)


def _differences(old: BuiltFile, new: BuiltFile) -> Iterator[str]:
    before, after = _statements(_code(old)), _statements(_code(new))
    changed = [name for name in {**after, **before} if before.get(name) != after.get(name)]
    yield from (name for name in changed if name != FOLDER)
    yield from _by_folder(_changed(old.others, new.others))
    if FOLDER in changed and not old.name:
        yield from _changed(_readable_files(before), _readable_files(after)) or ["carried files"]


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    places = (place for place in sorted({*old, *new} - {JOB}) if old.get(place) != new.get(place))
    return list(listed_once({place: new.get(place) for place in places}).values())


def _by_folder(places: list[str]) -> Iterator[str]:
    """A top folder stands for its files if many changed, as in a new version of a library."""
    for top, group in groupby(sorted(places), lambda place: place.partition("/")[0]):
        files = list(group)
        yield from [top.removesuffix(".dist-info")] if files[_FILES_SHOWN:] or top.endswith(".dist-info") else files


def _readable_files(statements: dict[str, list[str]]) -> dict[str, str]:
    tables = (node for node in ast.walk(ast.parse(statements.get(FOLDER, [""])[0])) if isinstance(node, ast.Dict))
    return next(map(ast.literal_eval, tables), {})


def _statements(script: str) -> dict[str, list[str]]:
    """The text that makes each name of a script."""
    from jodpy.source.analyse import analyse

    texts: dict[str, list[str]] = {}
    for part in analyse(script).outline.parts:
        code = script[part.start : part.end]
        if FOLDER in part.binds:
            texts[FOLDER] = [code]
        elif not any(name.startswith("_jod_") for name in part.binds):
            text = "\n".join(line for line in code.splitlines() if not line.startswith("# ---- ")).strip()
            other = "imports" if part.kind in ("import", "future") else "top-level statements"
            for name in [other] if part.kind == "main" else (*part.binds, *part.changes) or [other]:
                texts.setdefault(name, []).append(text)
    return texts
