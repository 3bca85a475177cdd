"""The command that loads any file into a typed table, once."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from utils.errors import UserError, raise_all
from utils.files import file_checksum
from utils.options import check_keywords, named_values
from utils.progress import say
from utils.secrets import redact_url

from etl.audit import AuditEntry, audited, new_run_id, utc_now
from etl.commands import exit_on_signals
from etl.database import Database, connect, database_file
from etl.file_loading import FileOptions, save_rejects, spelling_in_words, spooled, typing_policy
from etl.load import Loaded, load_spool
from etl.locations import format_of
from etl.memory import LOADS_TABLE, LoadedFile, Memory, forget, loaded_files, recall, record_load, remember
from etl.pieces import Source
from etl.planning import stated_kinds
from etl.sources import local_file, matching_locations, open_sources
from etl.spool import Intake, Spool

# The options that are not remembered.
FOR_ONE_RUN = ("max_rejects", "_recalled")


class Ingested(NamedTuple):
    """What a run of `ingest` has done."""

    table: str
    files: int = 0
    rows: int = 0
    rejected: int = 0
    known: int = 0  # the files that were loaded already

    def __str__(self) -> str:
        parts = [
            f"{self.rows:,} rows loaded from {self.files:,} file{'s' * (self.files != 1)}",
            f"{self.rejected:,} rows rejected" if self.rejected else "",
            f"{self.known:,} already loaded" if self.known else "",
        ]
        return f"{self.table}: {', '.join(filter(None, parts))}"


def ingest(
    *sources: str, table: str, db: str = "duckdb:///etl.duckdb", again: bool = False, **options: Unpack[FileOptions]
) -> Ingested:
    """Load files into a typed table, each of them once, and all or nothing.

    Types and spellings are found from all of a column's values. What cannot be told is asked, and the answer is
    remembered for the table's later files.

    Args:
        sources: files, patterns and URLs: delimited text, workbooks, JSON, XML or Parquet, plain, gzipped or zipped
        table: the table to load; it is made if it is missing
        db: the database's URL: duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME
        again: load a file even if its rows are loaded already
    """
    check_keywords(options, FileOptions.__annotations__)
    stated_kinds(options)
    if not (locations := [match for source in sources for match in matching_locations(str(source))]):
        raise UserError("there is nothing to load", "Name a file, a pattern or a URL.")
    if database_file(db) == "":
        raise UserError("a database in memory would be lost when the run ends", "Name its file after ///.", db)
    given = cast(FileOptions, {name: value for name, value in options.items() if value is not None})
    with exit_on_signals(), connect(db) as database:
        if database.engine == "postgresql":  # the others let only one process write
            database.execute("SELECT pg_advisory_lock(hashtext('etl ingest'))")
        return Run(database, table, given, again, new_run_id()).load_all(locations)


def with_recalled(options: FileOptions, recalled: dict[str, Any]) -> FileOptions:
    """Add the options of earlier files to those of this run. Lists add up, unless one is given as empty text.

    >>> both = with_recalled({"type": ["a=text"], "key": [""]}, {"type": ["a=date", "b=date"], "key": ["a"]})
    >>> both["type"], both["key"]
    (['a=text', 'b=date'], [''])
    """
    both: dict[str, Any] = {**recalled, **options, "_recalled": recalled.keys() - options.keys()}
    for name in {"null", "optional", "rename", "type"} & recalled.keys() & options.keys():
        items = [*recalled[name], *both[name]] if all(both[name]) else []
        pairs = named_values(items, f"--{name}") if name in ("rename", "type") else None
        both[name] = list(map("=".join, pairs.items()) if pairs else dict.fromkeys(items))
    return cast(FileOptions, both)


def starts_with(path: str, earlier: LoadedFile) -> bool:
    """Tell whether a file is an earlier one with more at its end."""
    digest, left = hashlib.sha256(), earlier.size
    with open(path, "rb") as file:
        while chunk := file.read(min(left, 1 << 20)):
            digest.update(chunk)
            left -= len(chunk)
        return digest.hexdigest() == earlier.checksum and bool(file.read(1))


class Run(NamedTuple):
    """One run of `ingest`."""

    db: Database
    table: str
    options: FileOptions
    again: bool
    run_id: str

    def load_all(self, locations: Sequence[str]) -> Ingested:
        """Load each file in turn. A bad one does not hold up the rest, unless their order matters to a key."""
        done, failures = Ingested(self.table), list[UserError]()
        for location in locations:
            try:
                entry = self.load_location(location)
            except UserError as error:
                failures.append(error)
                if any(self.options.get("key") or recall(self.db, self.table).options.get("key") or ()):
                    break
                continue
            known = entry.detail.startswith("already")
            rows, rejected = done.rows + entry.rows_written, done.rejected + entry.rows_rejected
            done = Ingested(self.table, done.files + (not known), rows, rejected, done.known + known)
        if failures and len(locations) > 1:
            say(str(done))
        raise_all(failures)
        return done

    def load_location(self, location: str) -> AuditEntry:
        """Load one file, zip, table or query in one transaction with its entry in the audit table."""
        place, remarks = redact_url(location), list[str]()
        with ExitStack() as stack:
            entry = stack.enter_context(audited(self.db, self.run_id, "ingest", place, atomic=True))
            path = stack.enter_context(local_file(location))
            entry.checksum = "" if format_of(path) == "table" else file_checksum(Path(path))
            memory, earlier = recall(self.db, self.table), loaded_files(self.db, self.table)
            options = with_recalled(self.options, memory.options)
            part = options.get("sheet") or options.get("records") or ""
            same = [file for file in earlier if entry.checksum and (file.checksum, file.part) == (entry.checksum, part)]
            if same and not self.again:
                entry.detail = already_loaded(place, same[0])
                remarks.append(f"{place}: {entry.detail}")
            else:
                if not earlier:
                    forget(self.db, LOADS_TABLE, self.table)
                sources = stack.enter_context(open_sources(path, place, options, remarks.append))
                fresh = [self.load_source(source, options, memory, entry, path) for source in sources]
                memory.options = {name: value for name, value in options.items() if name not in FOR_ONE_RUN}
                remember(self.db, self.table, memory)
                if sources[0].location != path:  # a zip is known by its own bytes too
                    known = LoadedFile(place, 0, entry.checksum, part, "", 0, self.run_id, utc_now())
                    record_load(self.db, self.table, known)
                entry.detail = ("" if any(fresh) else "already loaded\n") + "\n".join(remarks[:100])
        for remark in remarks:
            say(remark)
        return entry

    def load_source(self, source: Source, options: FileOptions, memory: Memory, entry: AuditEntry, path: str) -> bool:
        """Load one source unless its rows are loaded already, and add its counts to the audit entry."""
        earlier, is_file = loaded_files(self.db, self.table), source.format != "table"
        with spooled(source._replace(for_typing=True), options, Intake(digests=True)) as spool:
            fingerprint = spool.fingerprint()
            twins = [file for file in earlier if file.fingerprint == fingerprint and spool.rows]
            if twins and not self.again:
                source.note(f"{source.place}: {already_loaded(source.place, twins[0])}")
                return False
            if is_file and not self.again and not any(options.get("key") or ()):
                check_not_grown(source, earlier)
            stated = cast(FileOptions, {name: value for name, value in options.items() if name in self.options})
            loaded = load_spool(self.db, self.table, spool, typing_policy(source), stated, memory)
            source.note(account(spool, loaded))
            save_rejects(self.db, self.table, self.run_id, spool, loaded.rejects, source.note)
        size = os.path.getsize(source.location) if is_file else 0
        checksum = entry.checksum if source.location == path else file_checksum(Path(source.location))
        part = options.get("sheet") or options.get("records") or ""
        file = LoadedFile(source.place, size, checksum, part, fingerprint, loaded.rows, self.run_id, utc_now())
        record_load(self.db, self.table, file)
        entry.rows_read += loaded.rows + len(loaded.rejects) + spool.skipped
        entry.rows_written += loaded.rows
        entry.rows_rejected += len(loaded.rejects)
        entry.rows_skipped += spool.skipped
        return True


def already_loaded(place: str, earlier: LoadedFile) -> str:
    """Say when a file's rows were loaded, and under what name if that was another."""
    return f"already loaded on {earlier.loaded[:10]}" + ("" if earlier.file == place else f", as {earlier.file}")


def check_not_grown(source: Source, earlier: Sequence[LoadedFile]) -> None:
    """Refuse a file that is the last one, or the last of its name, with rows added. Mention any other namesake."""
    with_rows = [file for file in earlier if file.row_count]
    namesakes = [file for file in with_rows if file.file == source.place]
    for file in {*namesakes[-1:], *with_rows[-1:]}:
        if file.size < os.path.getsize(source.location) and starts_with(source.location, file):
            cause = f"it begins with the {file.row_count:,} rows that were loaded from {file.file}"
            remedy = "Give --key, so that they are not doubled. If they are new rows, give --again."
            raise UserError(cause, remedy, source.place)
    for file in namesakes[-1:]:
        source.note(f"{source.place}: another file of this name was loaded on {file.loaded[:10]}, and its rows stay")


def account(spool: Spool, loaded: Loaded) -> str:
    """Say how many rows a source had, and how each of its columns was read."""
    described = [
        f"{column.name} {column.sql_type.lower()}"
        + (f" ({how})" if (how := spelling_in_words(column.conversion)) else "")
        for column in loaded.columns
    ]
    return f"{spool.place}: {loaded.rows:,} rows: {', '.join(described)}"
