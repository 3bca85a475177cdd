"""The index: all that is derived from the stored text. It is rebuilt, never migrated."""

import gc
import json
import os
import sqlite3
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from jodpy.errors import BadSource
from jodpy.source.model import ALIASED, ANALYSER_VERSION, LOCAL, Analysis, Import, Outline
from jodpy.source.module import Source, full_name

if TYPE_CHECKING:
    from jodpy.store.dictionary import Dictionary

# Raise the second number when the tables or views below change, or what `find_secrets` finds. The Python counts too,
# since it decides what parses and when an annotation runs.
INDEX_VERSION = f"{ANALYSER_VERSION}.8 python {sys.version_info.major}.{sys.version_info.minor}"

_PARALLEL_BYTES = 200_000  # below this, starting workers costs more than it saves

_SCHEMA = """
CREATE TABLE index_version (version TEXT);
CREATE TABLE index_modules (name TEXT PRIMARY KEY, last TEXT, extends INTEGER, imports TEXT, crc INTEGER, outline TEXT);
CREATE INDEX index_modules_last ON index_modules (last);
CREATE INDEX index_modules_extends ON index_modules (name) WHERE extends;
CREATE TABLE index_parts (module TEXT, number INTEGER, crc INTEGER, detail TEXT, PRIMARY KEY (module, number));
CREATE TABLE index_methods (module TEXT PRIMARY KEY, crc INTEGER, methods TEXT);
CREATE TABLE index_secrets (
    module TEXT, start INTEGER, end INTEGER, line INTEGER, label TEXT, PRIMARY KEY (module, start)
);
CREATE TABLE index_words (
    full_name TEXT, module TEXT, name TEXT, kind TEXT, line INTEGER, summary TEXT, parts TEXT,
    crc INTEGER, source TEXT
);
CREATE INDEX index_words_module ON index_words (module);
CREATE INDEX index_words_name ON index_words (name, full_name);
CREATE TABLE index_refs (module TEXT, word TEXT, target TEXT, PRIMARY KEY (module, word, target)) WITHOUT ROWID;
CREATE TABLE index_names (module TEXT, name TEXT, parts TEXT, PRIMARY KEY (module, name)) WITHOUT ROWID;
CREATE INDEX index_names_name ON index_names (name);
CREATE VIEW words AS
    SELECT w.full_name, iif(w.module GLOB '~*', NULL, w.module) AS module, w.name, w.kind, w.line,
        coalesce(json_extract(d.props, '$.summary'), w.summary) AS summary,
        CAST(c.data AS TEXT) AS document, w.source
    FROM index_words w
    LEFT JOIN entries d ON d.kind = 'doc' AND d.name = 'word:' || w.full_name AND d.until IS NULL
    LEFT JOIN contents c ON c.sha = d.sha;
CREATE VIEW refs AS
    SELECT iif(module GLOB '~*', word, module || '.' || word) AS word, target FROM index_refs WHERE word != '';
CREATE VIEW groups AS
    SELECT g.name, member.value AS word,
        member.value IN (SELECT value FROM json_each(g.props, '$.interface')) AS interface
    FROM entries g, json_each(g.props, '$.words') member WHERE g.kind = 'group' AND g.until IS NULL
"""


class Rows(NamedTuple):
    """One module's rows, ready to insert, so that worker processes do all but the SQL."""

    name: str
    extends: bool  # a loose word that may register itself with another as it is defined
    imports: list[str]
    outline: str
    details: list[str]
    words: list[tuple[str, str, str, str, int, str, str, str]]
    refs: list[tuple[str, str, str]]
    methods: str = "[]"
    names: Sequence[tuple[str, str, str]] = ()
    secrets: Sequence[tuple[str, int, int, int, str]] = ()  # where they stand, and never their values


def is_current(connection: sqlite3.Connection) -> bool:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'index_version'").fetchone():
        return False
    return bool(connection.execute("SELECT 1 FROM index_version WHERE version = ?", [INDEX_VERSION]).fetchone())


def rebuild(connection: sqlite3.Connection, sources: Sequence[Source]) -> None:
    derived = "SELECT type, name FROM sqlite_master WHERE (type = 'table' AND name GLOB 'index_*') OR name IN (?, ?, ?)"
    for kind, name in connection.execute(derived, ["words", "refs", "groups"]).fetchall():
        quoted = name.replace('"', '""')
        connection.execute(f'DROP {"VIEW" if kind == "view" else "TABLE"} IF EXISTS "{quoted}"')
    for statement in _SCHEMA.split(";"):
        connection.execute(statement)
    connection.execute("INSERT INTO index_version VALUES (?)", [INDEX_VERSION])
    for rows in tolerant_rows(sources):
        insert(connection, rows)


def tolerant_rows(sources: Sequence[Source]) -> Iterator[Rows]:
    """The rows of modules that are stored already, and so must be kept even if this Python cannot read them."""
    for source, rows in zip(sources, analyse_all([(source, "") for source in sources]), strict=True):
        yield unreadable(source, rows) if isinstance(rows, BadSource) else rows


def insert(connection: sqlite3.Connection, rows: Rows) -> None:
    name = rows.name
    module = (name, name.rpartition(".")[2], rows.extends, json.dumps(rows.imports), *_with_crc(rows.outline))
    connection.execute("INSERT INTO index_modules VALUES (?, ?, ?, ?, ?, ?)", module)
    details = [(name, number, *_with_crc(detail)) for number, detail in enumerate(rows.details)]
    connection.executemany("INSERT INTO index_parts VALUES (?, ?, ?, ?)", details)
    connection.execute("INSERT INTO index_methods VALUES (?, ?, ?)", (name, *_with_crc(rows.methods)))
    words = [(*word[:-1], *_with_crc(word[-1])) for word in rows.words]
    connection.executemany("INSERT INTO index_words VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", words)
    connection.executemany("INSERT INTO index_refs VALUES (?, ?, ?)", rows.refs)
    connection.executemany("INSERT INTO index_names VALUES (?, ?, ?)", rows.names)
    connection.executemany("INSERT INTO index_secrets VALUES (?, ?, ?, ?, ?)", rows.secrets)


def _with_crc(text: str) -> tuple[int, str]:
    """What `get` prints and the linker trusts carries a checksum, since SQLite checks only its own structure."""
    return zlib.crc32(text.encode()), text


def remove(connection: sqlite3.Connection, module: str) -> None:
    connection.execute("DELETE FROM index_modules WHERE name = ?", [module])
    for table in ("index_parts", "index_methods", "index_words", "index_refs", "index_names", "index_secrets"):
        connection.execute(f"DELETE FROM {table} WHERE module = ?", [module])


def parts_naming(dictionary: "Dictionary", name: str) -> list[tuple[str, list[int]]]:
    """Each module, with the numbers of its parts, in which a reference or a renaming import spells `name`."""
    rows = dictionary.query("SELECT module, parts FROM index_names WHERE name = ? ORDER BY module", name)
    return [(module, list(map(int, numbers.split()))) for module, numbers in rows]


def analyse_all(jobs: Sequence[tuple[Source, str]]) -> Iterator[Rows | BadSource]:
    """The rows or the fault of each (source, place), in order, using every core if that pays."""
    import threading

    # Only fork: a spawned worker would run the caller's main module again.
    workers = 1
    if sys.platform == "linux" and threading.active_count() == 1:
        workers = min(len(os.sched_getaffinity(0)), len(jobs), 8)
    if workers < 2 or sum(len(source.data) for source, _ in jobs) < _PARALLEL_BYTES or _is_daemon():
        yield from map(_try_rows, jobs)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    import jodpy.source.analyse  # noqa: F401  (once, before the fork)

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (os.getpid(),))
    try:
        yield from pool.map(_try_rows, jobs, chunksize=max(1, len(jobs) // 200))
    finally:
        pool.shutdown(cancel_futures=True)


def _is_daemon() -> bool:
    """A worker of a pool, such as one of Celery's, may start no processes."""
    import multiprocessing

    return multiprocessing.current_process().daemon


def _start_worker(parent: int) -> None:
    import signal
    import threading
    import time

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _try_rows(job: tuple[Source, str]) -> Rows | BadSource:
    # A syntax tree is many small objects with no cycles; collecting meanwhile doubles the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return rows_of(*job)
    except BadSource as error:
        return error
    finally:
        if collecting:
            gc.enable()


def rows_of(source: Source, place: str = "") -> Rows:
    from jodpy.source.secrets import find_secrets

    analysis, text, name = source.analyse(place), source.text(), source.name
    parts = analysis.outline.parts
    imports = analysis.imports
    words = [
        (
            full_name(name, word.name),
            name,
            word.name,
            word.kind,
            word.line,
            word.summary,
            _dumps(word.parts),
            join_parts([text[parts[number].start : parts[number].end] for number in word.parts]),
        )
        for word in analysis.words
    ]
    return Rows(
        name,
        source.is_loose and any(part.active and part.kind in ("function", "class") for part in parts),
        sorted({target for imported in imports for target in (imported.module, _target(imported))}),
        _dumps(analysis.outline),
        [_dumps(detail) for detail in analysis.details],
        words,
        [(name, *pair) for pair in _references(name, analysis, imports)],
        _dumps(analysis.methods),
        [(name, spelling, " ".join(numbers)) for spelling, numbers in sorted(_parts_by_name(analysis).items())],
        [(name, *secret) for secret in find_secrets(text, python=True)],
    )


def unreadable(source: Source, error: BadSource) -> Rows:
    """Rows for a module that this Python cannot parse. Its text stays; a build that needs it says why it cannot."""
    outline = Outline([], None, "", None, True, False, f"{error.place}: {error.cause}")
    return Rows(source.name, False, [], _dumps(outline), [], [], [])


def join_parts(texts: Sequence[str]) -> str:
    return ("\n\n\n" if any("\n" in text for text in texts) else "\n").join(texts) + "\n"


def _target(found: Import) -> str:
    return f"{found.module}.{found.name}" if found.name else found.module


def _bound_by(found: Import) -> str:
    """The dotted name of what an import binds, which for `import a.b` is `a`."""
    return _target(found) if found.name or found.flags & ALIASED else found.alias


def _parts_by_name(analysis: Analysis) -> dict[str, list[str]]:
    """For each name that a reference or a renaming import spells, the numbers of the parts that do."""
    numbers: dict[str, list[str]] = {}
    for number, (part, detail) in enumerate(zip(analysis.outline.parts, analysis.details, strict=True)):
        renamed = {found.name for found in (*part.imports, *detail.imports) if found.name not in ("", found.alias)}
        for name in renamed.union(*(ref.chain for ref in detail.refs)):
            numbers.setdefault(name, []).append(str(number))
    return numbers


def _references(module: str, analysis: Analysis, imports: list[Import]) -> set[tuple[str, str]]:
    """(word, dotted name) for all that the module mentions, with its own imports spelled out."""
    meaning = {word.name: full_name(module, word.name) for word in analysis.words}
    meaning |= {imported.alias: _bound_by(imported) for imported in imports}
    owners: dict[int, list[str]] = {}
    for word in analysis.words:
        for number in word.parts:
            owners.setdefault(number, []).append(word.name)
    pairs = {("", _target(imported)) for imported in imports}
    for number, detail in enumerate(analysis.details):
        chains = {tuple(ref.chain) for ref in detail.refs if ref.chain[0] in meaning or not ref.flags & LOCAL}
        pairs.update(
            (owner, ".".join((meaning.get(head, head), *rest)))
            for owner in owners.get(number, [""])
            for head, *rest in chains
            if head != owner
        )
    return pairs


_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
