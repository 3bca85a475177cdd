"""Dump format 1: which file holds each entry, and what is in it.

jod.toml                  format, author, needs, requires, runners
pkg/io.py                 each module, as the file it came from
pkg/mail.txt              each data file of a package
jod.d/words/NAME.py       each loose word
jod.d/texts/NAME          each text
jod.d/groups/NAME.toml    words, interface, main, header, post
jod.d/docs/KIND/NAME.md   a `summary:` line, a blank line, then the document
jod.d/odd/                entries whose own file name would not work on every system
jod.d/.gitattributes      keeps git from converting the texts
jod.d/index.toml          for each file, what its place does not say: its import root, or an odd name
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from jodpy.errors import JodError
from jodpy.source.files import NEVER_SOURCE, SUFFIXES, module_name
from jodpy.source.module import LOOSE
from jodpy.store.database import newer_format
from jodpy.store.dictionary import digest
from jodpy.store.entries import ABOUT, FILE_KINDS, Document, Entry, Group, about_entry, stays_below
from jodpy.store.toml import parse, text_of

DUMP_FORMAT = 1  # apart from the dictionary's, so that a migration there changes no dump
MANIFEST = "jod.toml"
EXTRAS = "jod.d"
INDEX = f"{EXTRAS}/index.toml"
ATTRIBUTES = f"{EXTRAS}/.gitattributes"
KEEP_LINE_ENDINGS = b"# A text may be data, so git must not convert its line endings.\n* -text\n"

_PLACES = (
    ("module", re.compile(rf"{EXTRAS}/words/([^/]+)\.py"), rf"{LOOSE}\1"),
    ("text", re.compile(rf"{EXTRAS}/texts/(.+)"), r"\1"),
    ("group", re.compile(rf"{EXTRAS}/groups/([^/]+)\.toml"), r"\1"),
    ("doc", re.compile(rf"{EXTRAS}/docs/([^/]+)/(.+)\.md"), r"\1:\2"),
)
# Hidden names, the marks of a virtual environment, and all that Windows forbids.
_UNPORTABLE = re.compile(
    r'^$|^\.|^(pyvenv\.cfg|conda-meta)$|[. ]$|[\x00-\x1f\x7f<>:"\\|?*]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I
)
_LONGEST_NAME, _LONGEST_PATH = 200, 800  # bytes

# The type of each setting. A list or a table holds values of one type; the key `str` stands for any key.
_TYPES: dict[str, dict[str, Any]] = {
    "about": {
        "format": int,
        "author": str,
        "needs": [str],
        "requires": {str: str},
        "runners": {str: {"test_suffixes": [str], str: str}},
    },
    "group": {"words": [str], "interface": [str], "main": str, "header": str, "post": str},
    "index": {"kind": str, "name": str, "file": str, "root": str, "copy": (bool, str), "links": {str: str}},
}


# ---- from entries to files ----


def places_of(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Each entry by the place of its file."""
    places: dict[str, Entry] = {}
    taken: dict[str, str] = {}
    for entry in sorted(entries, key=lambda entry: (entry.kind == "data", entry[:2])):
        place = _natural_place(entry)
        if entry[:2] != ABOUT and not (_is_portable(place, entry) and _claim(place, taken)):
            place = _odd_place(entry, place)
        places[place] = entry
    return places


def files_of(places: Mapping[str, Entry]) -> dict[str, bytes]:
    """The files of a dump, by their places in it."""
    files = {MANIFEST: content_of(about_entry({}))} | {place: content_of(entry) for place, entry in places.items()}
    if any(entry.kind == "text" for entry in places.values()):
        files[ATTRIBUTES] = KEEP_LINE_ENDINGS
    return files | ({INDEX: toml_of(rows)} if (rows := index_of(places)) else {})


def index_of(places: Mapping[str, Entry]) -> dict[str, dict[str, Any]]:
    return {place: row for place in sorted(places) if (row := _index_row(places[place], place))}


def place_beside(entry: Entry, others: Iterable[str]) -> str:
    """The place of a new entry among files that keep theirs."""
    taken: dict[str, str] = {}
    for other in others:
        if other.startswith(f"{EXTRAS}/"):
            _claim(other, taken)
    place = _natural_place(entry)
    return place if _is_portable(place, entry) and _claim(place, taken) else _odd_place(entry, place)


def content_of(entry: Entry) -> bytes:
    if entry.kind == "about":
        return toml_of({"format": DUMP_FORMAT, **entry.props})
    if entry.kind == "group":
        return toml_of({key: entry.props[key] for key in _TYPES["group"] if key in entry.props})
    if entry.kind == "doc":
        summary = entry.props.get("summary", "")
        heading = f"summary: {summary}".rstrip() + ("\n\n" if entry.data else "\n")
        return heading.encode() + entry.data if summary or entry.data.startswith(b"summary:") else entry.data
    return entry.data


def _natural_place(entry: Entry) -> str:
    if entry.kind == "module":
        return f"{EXTRAS}/words/{entry.name[1:]}.py" if entry.source.is_loose else entry.file
    if entry.kind == "data":
        return entry.file
    folder = {"text": f"texts/{entry.name}", "group": f"groups/{entry.name}.toml"}
    document = f"docs/{entry.name.replace(':', '/', 1)}.md"
    return MANIFEST if entry[:2] == ABOUT else f"{EXTRAS}/{folder.get(entry.kind, document)}"


def _is_portable(place: str, entry: Entry) -> bool:
    pieces = place.split("/")
    is_ordinary = entry.kind == "data" or (entry.kind == "module" and not entry.source.is_loose)
    return (
        not (is_ordinary and pieces[0].casefold() in (EXTRAS, MANIFEST))
        and not (is_ordinary and pieces[-1] == MANIFEST)
        and not (is_ordinary and set(pieces) & set(NEVER_SOURCE))
        and not any(_UNPORTABLE.search(piece) or len(piece.encode()) > _LONGEST_NAME for piece in pieces)
        and "__pycache__" not in pieces
        and len(place.encode()) <= _LONGEST_PATH
        and unicodedata.is_normalized("NFC", place)
    )


def _claim(place: str, taken: dict[str, str]) -> bool:
    """Take a place and its folders, unless a file system that ignores case would confuse one with another."""
    wanted = {str(folder).casefold(): f"{folder}/" for folder in PurePosixPath(place).parents}
    if place.casefold() in taken or any(taken.get(key, spelled) != spelled for key, spelled in wanted.items()):
        return False
    taken.update(wanted | {place.casefold(): place})
    return True


def _odd_place(entry: Entry, natural: str) -> str:
    suffix = re.search(r"\.[A-Za-z0-9]{1,8}$", natural)
    readable = re.sub(r"[^A-Za-z0-9]+", "_", entry.name)[-60:]
    unique = digest(f"{entry.kind}:{entry.name}".encode())[:12]
    return f"{EXTRAS}/odd/{readable}-{unique}{suffix[0] if suffix else ''}"


def _index_row(entry: Entry, place: str) -> dict[str, Any]:
    kind, name = implied(place) or ("", "")
    row: dict[str, Any] = {} if (kind, name) == entry[:2] else {"kind": entry.kind, "name": entry.name}
    if entry.kind == "module":
        default = {"file": _implied_file(place, entry.name)}
        row |= {key: value for key, value in sorted(entry.props.items()) if value != default.get(key)}
    return row


def toml_of(table: Mapping[str, Any]) -> bytes:
    import tomli_w

    # A string on several lines is easier to review, but cannot keep a carriage return.
    return tomli_w.dumps(table, multiline_strings="\\r" not in repr(table)).encode()


# ---- from files to entries ----


def implied(place: str) -> tuple[str, str] | None:
    """The kind and name of the entry that a file holds, if its place says."""
    if place == MANIFEST:
        return ABOUT
    if not place.startswith(f"{EXTRAS}/"):
        return ("module", module_name(place)) if place.lower().endswith(SUFFIXES) else None
    found = ((kind, match.expand(name)) for kind, pattern, name in _PLACES if (match := pattern.fullmatch(place)))
    return next(found, None)


def _implied_file(place: str, name: str) -> str:
    return f"{name[1:]}.py" if name.startswith(LOOSE) else place


def index_rows(data: bytes, shown: str) -> dict[str, dict[str, Any]]:
    return _settings(data, {str: _TYPES["index"]}, shown)


def entry_of(place: str, data: bytes, row: Mapping[str, Any], shown: str) -> Entry:
    """The entry in a file, given that file's row of the index."""
    kind, name = (row.get("kind"), row["name"]) if "name" in row else implied(place) or (None, "")
    if kind == "about" and place == MANIFEST:
        return _about(data, shown)
    if kind == "group" and name:
        return Group(name, **_settings(data, _TYPES["group"], shown)).entry()
    if kind == "doc" and ":" in name:
        return _document(text_of(data, shown)).entry(*name.split(":", 1))
    props = {"file": _implied_file(place, name)} | {key: row[key] for key in row if key not in ("kind", "name")}
    entry = Entry(str(kind), name, data, props if kind == "module" else {})
    if kind not in FILE_KINDS or not name or not stays_below(entry.file) or (kind == "module" and "/" in name):
        raise JodError(f"cannot be the {kind or 'entry'} {name!r}", f"Mend its table in {INDEX}.", shown)
    return entry


def _about(data: bytes, shown: str) -> Entry:
    settings = _settings(data, _TYPES["about"], shown)
    return about_entry({key: value for key, value in settings.items() if key != "format"})


def _document(text: str) -> Document:
    first, _, rest = text.partition("\n")
    if first.startswith("summary:"):
        return Document(first.removeprefix("summary:"), rest.removeprefix("\n"))
    return Document("", text)


def _settings(data: bytes, shape: Mapping[Any, Any], shown: str) -> dict[str, Any]:
    settings = parse(data, shown)
    if isinstance(version := settings.get("format"), int) and version > DUMP_FORMAT:
        raise newer_format(version, DUMP_FORMAT, shown)
    _check_shape(settings, shape, "", shown)
    return settings


def is_well_formed(entry: Entry) -> bool:
    """Whether an entry is of a known kind, with settings of the right types."""
    shapes = _TYPES | {"module": _TYPES["index"], "text": {}, "data": {}, "doc": {"summary": str}}
    try:
        _check_shape(entry.props, shapes[entry.kind], "", "")
    except (JodError, KeyError):
        return False
    return True


def _check_shape(value: Any, shape: Any, key: str, shown: str) -> None:
    expected = type(shape) if isinstance(shape, list | dict) else shape
    if not isinstance(value, expected):
        wanted = {list: "a list", dict: "a table", int: "a number"}.get(expected, "a string")
        raise JodError(f"`{key}` must be {wanted}", place=shown)
    for item in value if expected is list else ():
        _check_shape(item, shape[0], f"{key}[]", shown)
    for name in value if expected is dict else ():
        if name not in shape and str not in shape:
            raise JodError(f"has an unknown setting `{name}`", f"The settings here are {', '.join(shape)}.", shown)
        _check_shape(value[name], shape.get(name) or shape[str], f"{key}.{name}".lstrip("."), shown)
