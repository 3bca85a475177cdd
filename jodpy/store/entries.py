"""What a dictionary holds. Every kind of thing is an entry, so history and dumps treat all alike.

| kind   | name                  | data              | props                               |
|--------|-----------------------|-------------------|-------------------------------------|
| module | `pkg.io`, `~clean`    | its source        | file, root, links, copy             |
| text   | `daily.sql`           | its bytes         |                                     |
| group  | `etl`                 |                   | words, interface, main, header, post |
| doc    | `word:pkg.io.clean`   | Markdown          | summary                             |
| about  | `dictionary`          |                   | needs, runners                      |
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jodpy.source.module import Source


class Entry(NamedTuple):
    kind: str
    name: str
    data: bytes
    props: Mapping[str, Any]

    @property
    def source(self) -> Source:
        return Source(self.name, self.props["file"], self.data)


def module_entry(source: Source, **props: Any) -> Entry:
    return Entry("module", source.name, source.data, _without_empty({"file": source.file, **props}))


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
        return cls(entry.name, **{key: value for key, value in entry.props.items() if key in cls._fields[1:]})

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

    def entry(self, kind: str, name: str) -> Entry:
        return Entry("doc", f"{kind}:{name}", self.text.encode(), _without_empty({"summary": self.summary}))


def _without_empty(props: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in props.items() if value}
