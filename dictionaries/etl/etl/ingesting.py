"""The command that loads any file into a typed table, once."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from utils.errors import UserError, raise_all
from utils.files import file_checksum
from utils.framing import Note
from utils.options import check_keywords, for_files, named_values
from utils.progress import say
from utils.secrets import redact_url
from utils.text import counted

from etl.audit import AuditEntry, audited, new_run_id, utc_now
from etl.bulk_survey import row_matcher
from etl.commands import exit_on_signals
from etl.database import Database, connect, database_file
from etl.file_loading import FileOptions, save_rejects, spelling_in_words, spooled, typing_policy
from etl.load import Loaded, Move, load_spool
from etl.load_options import stated_kinds
from etl.locations import format_of
from etl.memory import LOADS_TABLE, LoadedFile, Memory, forget, loaded_files, recall, record_load, remember
from etl.overlaps import Appender, Repeats
from etl.pieces import Source
from etl.replacing import Replacer
from etl.sources import local_file, matching_locations, open_sources
from etl.spool import Intake, Spool
from etl.versions import Order, check_age, check_order, check_return, modified_time, newest_versions, oldest_first

# The options that are not remembered.
FOR_ONE_RUN = ("max_rejects", "_shared")
# The most bytes in a file whose rows are hashed. For a larger one, it is quicker to ask the database.
HASHED_BYTES = 4_000_000


class IngestOptions(FileOptions, total=False):
    """All the options of `ingest` that are remembered, or that say how a file is read.

    Attributes:
        repeats: what to do with rows that the table holds already (default: refuse)
        replace: first delete the table's rows that have one of the file's values in these columns, such as its day
        order: with --key or --replace, how the files go from oldest to newest, if their names have no dates
    """

    repeats: Repeats | None
    replace: list[str] | None
    order: Order | None


class Ingested(NamedTuple):
    """What a run of `ingest` has done."""

    table: str
    files: int = 0
    rows: int = 0
    rejected: int = 0
    known: int = 0  # the files that were loaded already
    updated: int = 0  # how many of the rows took the place of one with the same key
    deleted: int = 0  # the earlier rows that --replace took out

    def __str__(self) -> str:
        parts = [
            f"{counted(self.rows, 'row')} loaded from {counted(self.files, 'file')}",
            f"{self.rows - self.updated:,} added, {self.updated:,} updated" if self.updated else "",
            f"{counted(self.deleted, 'earlier row')} deleted" if self.deleted else "",
            f"{self.rejected:,} rejected" if self.rejected else "",
            f"{self.known:,} already loaded" if self.known else "",
        ]
        return f"{self.table}: {', '.join(filter(None, parts))}"


def ingest(
    *sources: str, table: str, db: str = "duckdb:///etl.duckdb", again: bool = False, **options: Unpack[IngestOptions]
) -> Ingested:
    """Load files into a typed table, each of them once, and all or nothing.

    Types and spellings are found from all of a column's values. What cannot be told is asked, and the answer is
    remembered for the table's later files.

    Args:
        sources: files, patterns and URLs: delimited text, workbooks, JSON, XML or Parquet, plain, gzipped or zipped
        table: the table to load; it is made if it is missing
        db: the database's URL: duckdb:///FILE, sqlite:///FILE or postgresql://USER@HOST/NAME
        again: load a file even if its rows are loaded already; to load the very same file twice, name it alone
    """
    check_keywords(options, IngestOptions.__annotations__)
    stated_kinds(options)
    if not (locations := [match for source in sources for match in matching_locations(str(source))]):
        remedy = (
            "Name a file, a pattern or a URL before the options, since one such as --rename takes all that follows."
        )
        raise UserError("there is nothing to load", remedy)
    if database_file(db) == "":
        raise UserError("a database in memory would be lost when the run ends", "Name its file after ///.", db)
    given = cast(IngestOptions, {name: value for name, value in options.items() if value is not None})
    with exit_on_signals(), connect(db) as database:
        if database.engine == "postgresql":  # the others let only one process write
            database.execute("SELECT pg_advisory_lock(hashtext('etl ingest'))")
        locations = oldest_first(locations, given.get("order", recall(database, table).options.get("order")) or None)
        return Run(database, table, locations, for_files(given, len(locations)), again, new_run_id()).load_all()


def with_recalled(options: IngestOptions, recalled: dict[str, Any]) -> IngestOptions:
    """Add the options of earlier files to those of this run. Lists add up, unless one is given as empty text.

    >>> both = with_recalled({"type": ["a=text"], "key": [""]}, {"type": ["a=date", "b=date"], "key": ["a"]})
    >>> both["type"], both["key"]
    (['a=text', 'b=date'], [''])
    """
    if options.get("columns"):  # given alone, it says that the file has no header
        recalled = {
            name: value for name, value in recalled.items() if name != "header_line" or "columns" not in recalled
        }
    shared = {*options.get("_shared", ()), *(recalled.keys() - options.keys())}
    # A job that gives the same option every day says no more of today's file than the memory does.
    shared |= {"encoding"} if options.get("encoding") == recalled.get("encoding") else set()
    shared |= {"total_row"} if options.get("total_row") == recalled.get("total_row") == "drop" else set()
    both: dict[str, Any] = {**recalled, **options, "_shared": shared}
    for name in (
        {"ignore", "is_data", "not_data", "null", "optional", "rename", "type"} & recalled.keys() & options.keys()
    ):
        items = [*recalled[name], *both[name]] if all(both[name]) else []
        pairs = named_values(items, f"--{name}") if name in ("rename", "type") else None
        both[name] = list(map("=".join, pairs.items()) if pairs else dict.fromkeys(items))
    return cast(IngestOptions, both)


def to_remember(options: IngestOptions, recalled: dict[str, Any]) -> dict[str, Any]:
    """Pick the options for later files. Where rows were dropped before, `keep` is an exception for one file.

    >>> to_remember({"total_row": "keep", "headings": "keep", "max_rejects": 5}, {"total_row": "drop"})
    {'total_row': 'drop', 'headings': 'keep'}
    """
    kept = {name: value for name, value in options.items() if name not in FOR_ONE_RUN}
    if kept.get("total_row") == "force":
        kept["total_row"] = "drop"
    exceptions = [name for name in ("total_row", "headings", "repeats") if kept.get(name) == "keep"]
    return kept | {name: recalled[name] for name in exceptions if recalled.get(name, "") not in ("", "refuse")}


def changes_rows(options: Mapping[str, Any]) -> bool:
    """Tell whether a file may update or delete the rows of earlier ones, so that their order matters."""
    return any(options.get("key") or ()) or any(options.get("replace") or ())


class Run(NamedTuple):
    """One run of `ingest`."""

    db: Database
    table: str
    locations: Sequence[str]
    options: IngestOptions
    again: bool
    run_id: str

    def load_all(self) -> Ingested:
        """Load each file in turn. A bad one does not hold up the rest, unless their order matters."""
        done, failures = Ingested(self.table), list[UserError]()
        for location in self.locations:
            is_made_late = bool(failures) and not self.db.columns(self.table)
            try:
                attempt = self.load_location(location)
            except UserError as error:
                failures.append(error)
                if changes_rows({**recall(self.db, self.table).options, **self.options}):
                    break
                continue
            if is_made_late and self.db.columns(self.table):
                say(
                    f"{self.table}: its columns are those of {redact_url(location)}, as no earlier file was loaded."
                    " If that file is unlike the others, drop the table and start with a usual one."
                )
            done = attempt.added_to(done)
        if failures and len(self.locations) > 1:
            say(str(done))
        raise_all(failures)
        return done

    def load_location(self, location: str) -> "Attempt":
        """Load one file, zip, table or query in one transaction with its audit entry."""
        place, remarks = redact_url(location), list[str]()
        with audited(self.db, self.run_id, "ingest", place, atomic=True) as entry, local_file(location) as path:
            entry.checksum = "" if format_of(path) == "table" else file_checksum(Path(path))
            memory = recall(self.db, self.table)
            options = with_recalled(self.options, memory.options)
            attempt = Attempt(self, options, memory, entry, remarks.append, [], [], modified_time(location))
            is_new = attempt.load_file(path, place)
            entry.detail = ("" if is_new else "already loaded\n") + "\n".join(remarks[:100])
        for remark in remarks:
            say(remark)
        return attempt


class Attempt(NamedTuple):
    """The load of one file, zip, table or query."""

    run: Run
    options: IngestOptions  # those of the run, with the remembered ones
    memory: Memory
    entry: AuditEntry
    note: Note
    updates: list[int]  # how many rows each source has updated by their key
    deletions: list[int]  # and how many it has deleted to replace them
    modified: float

    def added_to(self, done: Ingested) -> Ingested:
        """Add this load's counts to those of the run."""
        known = self.entry.detail.startswith("already loaded\n")
        return done._replace(
            files=done.files + (not known),
            rows=done.rows + self.entry.rows_written,
            rejected=done.rejected + self.entry.rows_rejected,
            known=done.known + known,
            updated=done.updated + sum(self.updates),
            deleted=done.deleted + sum(self.deletions),
        )

    def record(self, place: str, checksum: str = "", is_zip: bool = False) -> LoadedFile:
        """Start a file's row in the table of loads. A zip's member that was ignored before may be wanted now."""
        ignored = self.options.get("ignore") or () if is_zip else ()
        part = " ".join(filter(None, [self.options.get("sheet") or self.options.get("records"), *ignored]))
        return LoadedFile(place, checksum, part, "", 0, self.run.run_id, utc_now(), self.modified)

    def load_file(self, path: str, place: str) -> bool:
        """Load each source in a file, unless the same bytes are loaded already. Tell whether any had new rows."""
        db, table, loads = self.run.db, self.run.table, loaded_files(self.run.db, self.run.table)
        record = self.record(place, self.entry.checksum, format_of(path) == "zip")
        earlier = [] if self.run.again else loads
        if changes_rows(self.options):  # then another file, or another version of this one, may have changed the rows
            earlier = [file for file in newest_versions(earlier) if file.file == place]
        elif self.run.again and len(self.run.locations) > 1:  # it may be meant for another file, and would double this
            earlier = [file for file in loads if file.file == place]
        for file in earlier:
            if file.checksum and (file.checksum, file.part) == (record.checksum, record.part):
                self.note(already_loaded(place, file) + ("; --again loads it only by itself" if self.run.again else ""))
                return False
        if not loads:
            forget(db, LOADS_TABLE, table)
        with open_sources(path, place, self.options, self.note) as sources:
            if sources[0].location == path:
                are_new = [self.load_source(sources[0], record)]
            else:
                record_load(db, table, record)
                are_new = [self.load_source(member, self.record(member.place)) for member in self.in_order(sources)]
        self.memory.options = to_remember(self.options, self.memory.options)
        remember(db, table, self.memory)
        return any(are_new)

    def in_order(self, members: list[Source]) -> list[Source]:
        """Sort a zip's members from oldest to newest, if that matters."""
        if not changes_rows(self.options):
            return members
        by_place = {member.place: member for member in members}
        return [by_place[place] for place in oldest_first([*by_place], self.options.get("order") or "name")]

    def load_source(self, source: Source, record: LoadedFile) -> bool:
        """Load one source, unless an earlier file had just its rows. Tell whether it had new ones."""
        db, table, is_merged = self.run.db, self.run.table, changes_rows(self.options)
        is_hashed = is_merged or source.format == "table" or os.path.getsize(source.location) <= HASHED_BYTES
        intake = Intake(digests=is_hashed, make_matcher=row_matcher if db.engine == "duckdb" else None)
        earlier = [] if self.run.again else loaded_files(db, table)
        with spooled(
            source._replace(for_typing=True), self.options, intake, not db.columns(table), self.memory
        ) as spool:
            record = record._replace(fingerprint=spool.fingerprint() if is_hashed and spool.rows else "")
            current = newest_versions(earlier) if is_merged else earlier
            twins = [file for file in current if record.fingerprint and file.fingerprint == record.fingerprint]
            if not twins:
                return self.load_rows(spool, source, record, earlier)
        if is_merged:
            check_return(record, twins, earlier)
            record_load(db, table, record)  # so that it is not asked about after later files
        self.note(already_loaded(source.place, twins[0]))
        return False

    def load_rows(self, spool: Spool, source: Source, record: LoadedFile, earlier: Sequence[LoadedFile]) -> bool:
        """Add a source's rows to the table, and their counts to the audit entry. Tell whether any was new."""
        run, entry = self.run, self.entry
        stated = cast(IngestOptions, {name: value for name, value in self.options.items() if name in run.options})
        stated["_shared"] = source.options.get("_shared", ())
        old_count = run.db.row_count(run.table) + sum(self.deletions) if changes_rows(self.options) else None
        append = self.mover(record, earlier)
        loaded = load_spool(run.db, run.table, spool, typing_policy(source), stated, self.memory, append=append)
        if is_new := bool(loaded.rows or loaded.rejects or not spool.rows):
            self.note(account(spool, loaded))
        if old_count is not None and (
            updated := old_count + loaded.rows - sum(self.deletions) - run.db.row_count(run.table)
        ):
            self.updates.append(updated)
            self.check_newer(record, loaded_files(run.db, run.table))
        save_rejects(run.db, run.table, run.run_id, spool, loaded.rejects, self.note)
        record_load(run.db, run.table, record._replace(row_count=loaded.rows))
        entry.rows_read += loaded.rows + len(loaded.rejects) + spool.skipped
        entry.rows_written += loaded.rows
        entry.rows_rejected += len(loaded.rejects)
        entry.rows_skipped += spool.skipped
        return is_new

    def mover(self, record: LoadedFile, earlier: Sequence[LoadedFile]) -> Move | None:
        """Choose what moves a source's rows to the table, unless they are just added or merged by their key."""
        run, key = self.run, self.options.get("key")
        if any(columns := self.options.get("replace") or ()):
            check = None if run.again and len(run.locations) == 1 else partial(self.check_newer, record)
            loads = loaded_files(run.db, run.table)
            return Replacer(run.table, columns, key, record, loads, self.memory, check, self.deletions.append).replace
        if run.again or any(key or ()) or not run.db.has_rows(run.table):
            return None
        return Appender(record, earlier, self.options.get("repeats") or "refuse").append

    def check_newer(self, record: LoadedFile, earlier: Sequence[LoadedFile]) -> None:
        """Refuse a source that changes rows, unless it is newer than the loads that they may be from."""
        run, order = self.run, self.options.get("order") or None
        places = set(map(redact_url, run.locations))
        listed = [file for file in earlier if {file.file, file.file.partition(": ")[0]} & places]
        loads = [file for file in newest_versions(listed) if file.row_count]
        if run.again:  # then the later files have yet to take their turn, and a file that is named alone is insisted on
            loads = [file for file in loads if file.run_id == run.run_id]
            earlier = [file for file in earlier if file not in listed and len(places) > 1]
        check_order(record, loads, order)
        check_age(record, [file for file in earlier if file.row_count], order)


def already_loaded(place: str, earlier: LoadedFile) -> str:
    """Say when a file's rows were loaded, and under what name if that was another."""
    return f"{place}: already loaded on {earlier.loaded[:10]}" + (
        "" if earlier.file == place else f", as {earlier.file}"
    )


def account(spool: Spool, loaded: Loaded) -> str:
    """Say how many rows a source had, and how its columns were read if they are new or have a local spelling."""
    described = []
    for column in loaded.columns:
        if (how := spelling_in_words(column.conversion)) or column.old_type is None:
            described.append(f"{column.name} {column.sql_type.lower()}" + (f" ({how})" if how else ""))
    return ": ".join(filter(None, [spool.place, counted(loaded.rows, "row"), ", ".join(described)]))
