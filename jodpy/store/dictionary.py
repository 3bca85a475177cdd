"""Reads one dictionary. Reads go through plain sqlite3, which is quick to import."""

import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jodpy.errors import BadSource, JodError
from jodpy.source.module import LOOSE
from jodpy.store import database
from jodpy.store.entries import ABOUT, ENTRY_KINDS, FILE_KINDS, Document, Entry, Group, stays_below
from jodpy.store.modules import Module

if TYPE_CHECKING:
    from jodpy.store.changes import Change
    from jodpy.store.home import Home
    from jodpy.store.project import Project

_EMPTY_SHA = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"  # spares `get` importing hashlib
_WORD = """
    SELECT full_name, module, w.name, w.kind, line, coalesce(json_extract(d.props, '$.summary'), summary), parts
    FROM index_words w LEFT JOIN entries d ON d.kind = 'doc' AND d.name = 'word:' || full_name AND d.until IS NULL
"""


class StoredWord(NamedTuple):
    full_name: str
    module: str
    name: str
    kind: str
    line: int
    summary: str
    parts: Sequence[int]
    dictionary: "Dictionary"

    @property
    def source(self) -> str:
        sql = "SELECT crc, source FROM index_words WHERE name = ? AND full_name = ?"
        return self.dictionary.indexed_text(sql, self.name, self.full_name)


class FileLink(NamedTuple):
    """The file that an entry came from, and the hash of its content when the two last agreed."""

    path: Path
    sha: str

    def agrees_with(self, kind: str, data: bytes) -> bool:
        """Whether the file, which would now be stored as `data`, is unedited."""
        return is_checkout_of(data, self.sha) if kind == "module" else digest(data) == self.sha


class Dictionary:
    """One dictionary file. All its reads see one revision, until it is closed."""

    shipped = False
    has_links = True  # whether the table `files` says where its entries came from
    can_be_stale = True  # whether its entries and their files can differ
    project: "Project | None" = None

    def __init__(self, name: str, file: Path, read_only: bool = False, home: "Home | None" = None) -> None:
        self.name, self.file, self.read_only, self.home = name, file, read_only, home
        self._connection: sqlite3.Connection | None = None
        self._is_in_memory = False
        self._modules: dict[str, Module | None] = {}

    # ---- the connection ----

    @property
    def connection(self) -> sqlite3.Connection:
        return self.open()

    def open(self) -> sqlite3.Connection:
        """Start to read, unless that has begun. Commits wait from now until `close`."""
        if self._connection is None:
            self._connection = self._open()
        return self._connection

    def _open(self) -> sqlite3.Connection:
        from jodpy.store import index

        if not self.file.is_file():
            raise JodError(
                f"the file of dictionary {self.name!r} is gone",
                "Say where it is with `jod regd NAME FILE`, or bring it back with `jod restore`.",
                str(self.file),
            )
        database.refuse_emptied(self.file)
        connection = database.connect(self.file)
        try:
            database.begin_reading(connection)
            if database.format_of(connection, self.file) == database.FORMAT_VERSION and index.is_current(connection):
                return connection
            from jodpy.store.changes import upgraded

            return upgraded(connection, self)
        except BaseException as error:
            connection.close()
            if isinstance(error, sqlite3.Error):
                raise database.explain(error, self.file) from None
            raise

    def adopt(self, connection: sqlite3.Connection) -> None:
        """Read through a connection that is writing, so that reads see its changes."""
        self.close()
        self._connection = connection

    def keep_in_memory(self, connection: sqlite3.Connection) -> None:
        """Read a database that has no file. It holds no lock and could not be opened again, so it is never closed."""
        import weakref

        self.adopt(connection)
        self._is_in_memory = True
        weakref.finalize(self, connection.close)

    def changing(self, command: str) -> AbstractContextManager["Change"]:
        from jodpy.store.changes import changing

        return changing(self, command)

    def forget(self, module: str) -> None:
        self._modules.pop(module, None)

    def close(self) -> None:
        if self._is_in_memory:
            return
        if self._connection is not None:
            self._connection.close()
        self._connection = None
        self._modules.clear()

    def query(self, sql: str, *arguments: object) -> list[Any]:
        try:
            return self.connection.execute(sql, arguments).fetchall()
        except sqlite3.Error as error:
            raise database.explain(error, self.file) from None
        except (UnicodeEncodeError, OverflowError):
            return []  # a name with undecodable bytes or a huge number, which nothing stored can have

    def indexed_text(self, sql: str, *arguments: object) -> str:
        """The text of the one (crc, text) row that the index must have."""
        match self.query(sql, *arguments):
            case [(crc, str(text))] if crc == zlib.crc32(text.encode()):
                return text
        raise database.damaged(self.file, "its index is not as it was written")

    def is_own_file(self, file: Path) -> bool:
        """Whether `file` is a dictionary's or the home's. Even to read it could release SQLite's lock."""
        in_home = self.home is not None and file.is_relative_to(self.home.folder)
        return (
            in_home or file.name.endswith((".jod", ".jod-journal")) or (self.file.exists() and file.samefile(self.file))
        )

    def may_hold(self, name: str) -> bool:
        """False only if nothing here has this exact name. It may save opening the file."""
        return True

    # ---- entries ----

    def entry(self, kind: str, name: str) -> Entry | None:
        return next(iter(self.entries_where("kind = ? AND name = ? AND until IS NULL", kind, name)), None)

    def entries(self, kind: str) -> list[Entry]:
        return self.entries_where("kind = ? AND until IS NULL ORDER BY name", kind)

    def all_entries(self) -> list[Entry]:
        return [entry for kind in ENTRY_KINDS for entry in self.entries(kind)]

    def entries_where(self, condition: str, *arguments: object) -> list[Entry]:
        sql = f"SELECT kind, name, data, props, sha FROM entries LEFT JOIN contents USING (sha) WHERE {condition}"
        return [self._checked(*row) for row in self.query(sql, *arguments)]

    def _checked(self, kind: str, name: str, data: bytes, props: str, sha: str) -> Entry:
        try:
            entry = Entry(kind, name, data, dict(json.loads(props)))
            is_whole = sha == _EMPTY_SHA if data == b"" else sha == digest(data)
            if is_whole and (kind not in FILE_KINDS or stays_below(entry.file)):
                return entry
        except (ValueError, TypeError, KeyError):
            pass
        raise database.damaged(self.file, f"{kind} {name} is not as it was stored")

    def names(self, kind: str) -> list[str]:
        rows = self.query("SELECT name FROM entries WHERE kind = ? AND until IS NULL ORDER BY name", kind)
        return [name for (name,) in rows]

    def has(self, kind: str, name: str) -> bool:
        return bool(self.query("SELECT 1 FROM entries WHERE kind = ? AND name = ? AND until IS NULL", kind, name))

    def has_copies(self) -> bool:
        """Whether it has a module that takes the place of a shipped one."""
        copies = "kind = 'module' AND until IS NULL AND json_extract(props, '$.copy')"
        return bool(self.query(f"SELECT 1 FROM entries WHERE {copies} LIMIT 1"))

    def group(self, name: str) -> Group | None:
        entry = self.entry("group", name)
        return Group.from_entry(entry) if entry else None

    def groups(self) -> list[Group]:
        return [Group.from_entry(entry) for entry in self.entries("group")]

    def document(self, kind: str, name: str) -> Document:
        return Document.from_entry(self.entry("doc", f"{kind}:{name}"))

    def about(self) -> dict[str, Any]:
        entry = self.entry(*ABOUT)
        return dict(entry.props) if entry else {}

    def file_link(self, kind: str, name: str) -> FileLink | None:
        rows = self.query("SELECT seal, path, sha FROM files WHERE kind = ? AND name = ?", kind, name)
        ours = (
            FileLink(Path(os.fsdecode(path)), sha)
            for seal, path, sha in rows
            if seal and seal == self.seal(kind, name, path)
        )
        return next(ours, None)

    def foreign_link(self, kind: str, name: str) -> FileLink | None:
        """A link from another home, or from before this file moved. It is good only for noticing an edit."""
        rows = self.query("SELECT path, sha FROM files WHERE kind = ? AND name = ?", kind, name) if self.home else []
        return next((FileLink(Path(os.fsdecode(path)), sha) for path, sha in rows), None)

    def target_of(self, kind: str, name: str) -> Path | None:
        """Where the file of an entry that was renamed has yet to go."""
        link = self.file_link(f"{kind}>", name)
        return link.path if link else None

    def remembers(self, data: bytes) -> bool:
        """Whether these bytes can be had again from the history, perhaps with other line endings."""
        return any(self.has_content(digest(form)) for form in _checkouts(data))

    def holds_bytes(self, data: bytes) -> bool:
        """Whether some entry now has these bytes."""
        return bool(self.query("SELECT 1 FROM entries WHERE sha = ? AND until IS NULL", digest(data)))

    def has_content(self, sha: str) -> bool:
        """False for bytes that were never stored, or were purged."""
        return bool(self.query("SELECT 1 FROM contents WHERE sha = ?", sha))

    def file_links(self) -> dict[tuple[str, str], FileLink]:
        """By kind and name. A link outlasts its entry until the next sync."""
        return {key: link for key in self.linked_anywhere() if (link := self.file_link(*key))}

    def linked_anywhere(self) -> list[tuple[str, str]]:
        """The kind and name of each entry that has a file in this home or in another."""
        return self.query(f"SELECT DISTINCT kind, name FROM files WHERE kind IN {FILE_KINDS} ORDER BY kind, name")

    def entries_from(self, file: Path) -> list[tuple[str, str]]:
        """The kind and name of each entry that stands for this file."""
        keys = self.query(f"SELECT kind, name FROM files WHERE kind IN {FILE_KINDS} AND path = ?", bytes(file))
        return [key for key in keys if self.has(*key) and (link := self.file_link(*key)) and link.path == file]

    def module_files(self) -> list[tuple[str, str, str]]:
        """The name, the root's label and the file of each module that stood in a folder."""
        return self.query(f"""
            SELECT name, coalesce(json_extract(props, '$.root'), ''), json_extract(props, '$.file') FROM entries
            WHERE kind = 'module' AND until IS NULL AND name NOT GLOB '{LOOSE}*' AND json_type(props, '$.copy') IS NULL
        """)

    def root_folders(self) -> dict[str, Path]:
        """The folder of each import root that was put from this home."""
        rows = self.query("SELECT label, seal, folder FROM roots")
        return {
            label: Path(os.fsdecode(path))
            for label, seal, path in rows
            if seal and seal == self.seal("root", label, path)
        }

    def files_of_root(self, label: str) -> list[tuple[str, str, str]]:
        """The place, kind and name of each module and data file of an import root."""
        sql = f"""
            SELECT json_extract(props, '$.file'), kind, name FROM entries WHERE kind = 'module' AND until IS NULL
                AND coalesce(json_extract(props, '$.root'), '') = ?1 AND name NOT GLOB '{LOOSE}*'
            UNION ALL SELECT substr(name, length(?1) + 2), kind, name FROM entries
                WHERE kind = 'data' AND until IS NULL AND name > ?1 || '/' AND name < ?1 || '0'
        """
        return self.query(sql, label)

    def seal(self, kind: str, name: str, path: bytes) -> str:
        return self.home.seal(self.file, kind, name, path) if self.home else ""

    def texts_ending(self, ending: str) -> list[str]:
        return [name for name in self.names("text") if name.endswith(f"/{ending}")]

    # ---- modules ----

    def module(self, name: str) -> Module | None:
        if name not in self._modules:
            module = None
            if entry := self.entry("module", name):
                outline = self.indexed_text("SELECT crc, outline FROM index_modules WHERE name = ?", name)
                module = Module.indexed(entry.source, outline, entry.props, self)
            self._modules[name] = module
        return self._modules[name]

    def detail(self, module: str, number: int) -> str:
        return self.indexed_text("SELECT crc, detail FROM index_parts WHERE module = ? AND number = ?", module, number)

    def root_of(self, name: str) -> str | None:
        """The import root of the module `name`, or of a module in the folder `name`; None if there is neither."""
        sql = """
            SELECT coalesce(json_extract(props, '$.root'), '') FROM entries INDEXED BY current_entries
            WHERE kind = 'module' AND until IS NULL AND name >= ?1 AND name < ?1 || '/'
                AND (name = ?1 OR name >= ?1 || '.') ORDER BY name LIMIT 1
        """
        rows = self.query(sql, name)
        return str(rows[0][0]) if rows else None

    def modules_ending(self, ending: str) -> list[str]:
        rows = self.query("SELECT name FROM index_modules WHERE last = ? ORDER BY name", ending.rpartition(".")[2])
        return [name for (name,) in rows if name.endswith(f".{ending}")]

    def modules_in(self, package: str) -> list[str]:
        rows = self.query("SELECT name FROM index_modules WHERE name > ?1 || '.' AND name < ?1 || '/'", package)
        return [name for (name,) in rows]

    def imports_of(self, module: str) -> list[str]:
        """The dotted names in a module's import statements."""
        rows = self.query("SELECT imports FROM index_modules WHERE name = ?", module)
        return list(json.loads(rows[0][0])) if rows else []

    def all_imports(self) -> list[str]:
        return [name for (name,) in self.query("SELECT DISTINCT value FROM index_modules, json_each(imports)")]

    def modules_importing(self, tops: Collection[str]) -> list[str]:
        """The modules that import a name whose first piece is one of these."""
        sql = """
            SELECT DISTINCT name FROM index_modules, json_each(imports) imported
            WHERE substr(imported.value, 1, instr(imported.value || '.', '.') - 1) IN (SELECT value FROM json_each(?))
        """
        return [name for (name,) in self.query(sql, json.dumps(sorted(tops)))]

    def modules_holding(self, text: bytes) -> list[str]:
        sql = "SELECT name FROM entries JOIN contents USING (sha) WHERE kind = 'module' AND until IS NULL"
        return [name for (name,) in self.query(f"{sql} AND instr(data, ?)", text)]

    def extending_words(self) -> list[str]:
        """The loose words that have decorators or bases, and so may register themselves."""
        return [name for (name,) in self.query("SELECT name FROM index_modules WHERE extends ORDER BY name")]

    def modules_mentioning(self, name: str) -> list[str]:
        """The modules in which `name` is a link of some dotted name."""
        sql = "SELECT DISTINCT module FROM index_refs WHERE instr('.' || target || '.', ?)"
        return [module for (module,) in self.query(sql, f".{name}.")]

    def loose_words_mentioning(self, names: Sequence[str]) -> list[str]:
        sql = f"""
            SELECT DISTINCT module FROM index_refs WHERE module >= '{LOOSE}' AND module GLOB '{LOOSE}*'
                AND substr(target, 1, instr(target || '.', '.') - 1) IN (SELECT value FROM json_each(?))
        """
        return [module for (module,) in self.query(sql, json.dumps(names))]

    # ---- words ----

    def word(self, full_name: str) -> StoredWord | None:
        return next(self._words("WHERE w.name = ? AND full_name = ?", full_name.rpartition(".")[2], full_name), None)

    def words_ending(self, ending: str) -> list[StoredWord]:
        found = self._words("WHERE w.name = ? ORDER BY full_name", ending.rpartition(".")[2])
        return [word for word in found if word.full_name.endswith(f".{ending}")]

    def words_of(self, module: str) -> list[StoredWord]:
        return list(self._words("WHERE module = ? ORDER BY w.rowid", module))

    def word_sources(self) -> dict[str, str]:
        return dict(self.query("SELECT full_name, source FROM index_words"))

    def count_words(self, module: str | None = None) -> int:
        clause, arguments = ("", []) if module is None else ("WHERE module = ?", [module])
        return int(self.query(f"SELECT count(*) FROM index_words {clause}", *arguments)[0][0])

    def word_names(self) -> list[str]:
        return [name for (name,) in self.query("SELECT full_name FROM index_words")]

    def words(self) -> list[StoredWord]:
        return list(self._words(f"ORDER BY ltrim(module, '{LOOSE}'), w.rowid"))

    def _words(self, clause: str, *arguments: object) -> Iterator[StoredWord]:
        for *columns, parts in self.query(f"{_WORD} {clause}", *arguments):
            yield StoredWord._make((*columns, json.loads(parts), self))


def digest(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()


def is_checkout_of(data: bytes, sha: str | None) -> bool:
    """Whether `data` is the source with this hash, perhaps with its line endings converted, as git does."""
    if any(digest(form) == sha for form in _checkouts(data)):
        return True
    if not data.startswith(b'{\n "cells"'):
        return False
    from jodpy.source.notebook import code_only

    with suppress(BadSource):  # 0.2.0 stored a notebook without its Markdown
        return digest(code_only(data, "")) == sha
    return False


def _checkouts(data: bytes) -> Iterator[bytes]:
    yield data
    yield (plain := data.replace(b"\r\n", b"\n"))
    yield plain.replace(b"\n", b"\r\n")
