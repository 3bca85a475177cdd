"""A dictionary as a folder of ordinary files. The shipped dictionaries are kept in this form.

jod.toml                      format, needs, runners
pkg/io.py                     each module, as the file it came from
jod.d/groups/NAME.toml        words, interface, main, header, post
jod.d/docs/KIND/NAME.md       a `summary:` line, a blank line, then the document
jod.d/texts/NAME              each text
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from jodpy.source.files import SUFFIXES, SourceFile
from jodpy.store.entries import Document, Entry, Group, module_entry

MANIFEST = "jod.toml"
EXTRAS = "jod.d"
_ABOUT = ("needs", "requires", "runners")


def read_dump(folder: Path) -> Iterator[Entry]:
    manifest = tomllib.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    yield Entry("about", "dictionary", b"", {key: manifest[key] for key in _ABOUT if key in manifest})
    extras = folder / EXTRAS
    for path in sorted(folder.rglob("*")):
        if path.suffix in SUFFIXES and not path.is_relative_to(extras):
            yield module_entry(SourceFile(path, folder).read())
    for path in sorted(extras.glob("groups/*.toml")):
        yield Group(path.stem, **tomllib.loads(path.read_text(encoding="utf-8"))).entry()
    for path in sorted(extras.glob("docs/*/*.md")):
        yield _document(path.read_text(encoding="utf-8")).entry(path.parent.name, path.stem)
    for path in sorted(extras.glob("texts/**/*")):
        if path.is_file():
            yield Entry("text", path.relative_to(extras / "texts").as_posix(), path.read_bytes(), {})


def _document(text: str) -> Document:
    first, _, rest = text.partition("\n")
    if first.startswith("summary:"):
        return Document(first.removeprefix("summary:").strip(), rest.removeprefix("\n"))
    return Document("", text)
