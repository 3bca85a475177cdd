"""What a dictionary holds. Every kind of thing is an entry, so history and dumps treat all alike.

| kind   | name                  | data              | props                               |
|--------|-----------------------|-------------------|-------------------------------------|
| module | `pkg.io`, `~clean`    | its source        | file, root, links, copy             |
| text   | `sql/daily.sql`       | its bytes         |                                     |
| data   | `ROOT/pkg/mail.txt`   | its bytes         |                                     |
| group  | `etl`                 |                   | words, interface, main, header, post |
| doc    | `word:pkg.io.clean`   | Markdown          | summary                             |
| about  | `dictionary`          |                   | author, needs, requires, runners    |

Data is a package's file that is not code. Its name starts with the label of its import root.
The dictionary's own document is the doc `dictionary:about`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from jodpy.errors import JodError
from jodpy.source.module import LOOSE, Source
from jodpy.source.text import MAX_SOURCE_BYTES

ENTRY_KINDS = ("about", "module", "text", "data", "group", "doc")
FILE_KINDS = ("module", "text", "data")  # those that stand for a file
ABOUT = ("about", "dictionary")
OWN_DOCUMENT = ("dictionary", "about")


class Entry(NamedTuple):
    kind: str
    name: str
    data: bytes
    props: Mapping[str, Any]

    @property
    def source(self) -> Source:
        return Source(self.name, self.props["file"], self.data)

    @property
    def file(self) -> str:
        """The file that a module, text or data entry stands for, below its root."""
        if self.kind == "data":
            return self.name.partition("/")[2]
        return str(self.props["file"]) if self.kind == "module" else self.name

    def root_above(self, path: Path) -> Path | None:
        """The import root, if this entry's file is at `path`. None if it was stored under another name."""
        pieces = tuple(self.file.split("/"))
        return path.parents[len(pieces) - 1] if path.parts[-len(pieces) :] == pieces else None


def as_shown(kind: str, name: str) -> tuple[str, str]:
    """An entry's kind and name as users know them."""
    if kind == "module" and name.startswith(LOOSE):
        return "word", name.removeprefix(LOOSE)
    if kind == "data":
        return "data file", name.partition("/")[2]
    return {"doc": "document", "about": "setting"}.get(kind, kind), name


def stays_below(file: str) -> bool:
    """Whether a name, joined to a folder, is a file in that folder."""
    path = PurePath(file)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in file


def require_storable(data: bytes, place: str) -> None:
    if len(data) > MAX_SOURCE_BYTES:
        raise JodError(f"is larger than {MAX_SOURCE_BYTES >> 20} MB", "Keep data out of dictionaries.", place)


def about_entry(settings: Mapping[str, Any]) -> Entry:
    return Entry(*ABOUT, b"", _without_empty(settings))


def module_entry(source: Source, **props: Any) -> Entry:
    return Entry("module", source.name, source.data, _without_empty({"file": source.file, **props}))


def data_entry(root: str, place: str, data: bytes) -> Entry:
    return Entry("data", f"{root}/{place}", data, {})


class Group(NamedTuple):
    """A named list of words. All names are full names; `module:NAME` may stand as `main`."""

    name: str
    words: Sequence[str] = ()
    interface: Sequence[str] = ()
    main: str = ""
    header: str = ""  # Python that starts the script; its assignments replace stored nouns
    post: str = ""  # Python that ends it

    @classmethod
    def from_entry(cls, entry: Entry) -> "Group":
        if fault := entry.props.get("fault"):  # a project's file that does not parse
            raise JodError(*fault)
        return cls(entry.name, **{key: value for key, value in entry.props.items() if key in cls._fields[1:]})

    def without(self, gone: Collection[str]) -> "Group":
        """The group without these members, and without an entry point such as `word:NAME` that is among them."""
        return self._replace(
            words=[name for name in self.words if name not in gone],
            interface=[name for name in self.interface if name not in gone],
            main="" if self.main in gone else self.main,
        )

    def entry(self) -> Entry:
        fields = zip(self._fields[1:], self[1:], strict=True)
        props = {key: value if isinstance(value, str) else list(value) for key, value in fields}
        return Entry("group", self.name, b"", _without_empty(props))


class Document(NamedTuple):
    """What was written about a word, module, text, group or dictionary."""

    summary: str = ""
    text: str = ""

    @classmethod
    def from_entry(cls, entry: Entry | None) -> "Document":
        return cls(entry.props.get("summary", ""), entry.data.decode()) if entry else cls()

    def updated(self, summary: str | None, text: str | None) -> "Document":
        return Document(self.summary if summary is None else summary, self.text if text is None else text)

    def entry(self, kind: str, name: str) -> Entry:
        # One form of line ending, so that a document is the same after any editor or checkout.
        text = re.sub(r"\r\n?", "\n", self.text).lstrip("\ufeff").encode()
        return Entry("doc", f"{kind}:{name}", text, _without_empty({"summary": one_line(self.summary)}))


def one_line(text: str) -> str:
    return " ".join(text.split())


def _without_empty(props: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in props.items() if value}
