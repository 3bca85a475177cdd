"""The audit table: one row for each stage of each run."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, fields

from etl.database import Database, DatabaseError

# The table in which runs are recorded.
AUDIT_TABLE = "etl_audit"


@dataclass
class AuditEntry:
    """One stage of one run, with a field for each column of the audit table. Times are ISO text in UTC."""

    run_id: str
    stage: str
    file: str = ""
    checksum: str = ""
    rows_read: int = 0
    rows_written: int = 0
    rows_skipped: int = 0
    rows_rejected: int = 0
    started: str = ""
    finished: str = ""
    outcome: str = "running"  # then "ok" or "failed"; it stays so if the run is killed
    detail: str = ""


def utc_now() -> str:
    """Give the time as text that sorts in order."""
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}+00:00"


def new_run_id() -> str:
    """Make a name for a run that is unique, and sorts by time."""
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"


def storable(value: object) -> object:
    """Take out of a file's name or a message what no database takes as text."""
    return value.replace("\0", "").encode(errors="replace").decode() if isinstance(value, str) else value


def record_entry(db: Database, entry: AuditEntry) -> None:
    """Write an entry to the audit table, in place of any earlier state of it."""
    row = asdict(entry)
    columns = ", ".join(f"{name} {'BIGINT' if name.startswith('rows_') else 'TEXT'}" for name in row)
    values = list(map(storable, row.values()))
    with db.transaction():
        db.execute(f"CREATE TABLE IF NOT EXISTS {AUDIT_TABLE} ({columns})")
        same = f"run_id = {db.mark} AND started = {db.mark}"
        db.execute(f"DELETE FROM {AUDIT_TABLE} WHERE {same}", [values[0], entry.started])
        db.execute(f"INSERT INTO {AUDIT_TABLE} VALUES ({', '.join([db.mark] * len(values))})", values)


@contextmanager
def audited(
    db: Database | None, run_id: str, stage: str, file: str = "", checksum: str = "", *, atomic: bool = False
) -> Iterator[AuditEntry]:
    """Record a stage's start, and then its end or the cause of its failure. The block fills in the counts.

    With `atomic`, the block's work on `db` and its "ok" are one transaction. With no database, nothing is recorded.
    """
    entry = AuditEntry(run_id=run_id, stage=stage, file=file, checksum=checksum, started=utc_now())
    if db is None:
        yield entry
        return
    record_entry(db, entry)
    try:
        with db.transaction() if atomic else nullcontext():
            yield entry
            entry.outcome, entry.finished = "ok", utc_now()
            record_entry(db, entry)
    except BaseException as error:
        entry.outcome, entry.finished, entry.detail = "failed", utc_now(), str(error) or type(error).__name__
        entry.rows_written = 0 if atomic else entry.rows_written
        with suppress(DatabaseError):  # the first failure is the one to report
            record_entry(db, entry)
        raise


def audit_log(db: Database) -> list[AuditEntry]:
    """Read the audit table, oldest entry first."""
    if not db.columns(AUDIT_TABLE):
        return []
    columns = ", ".join(column.name for column in fields(AuditEntry))
    return [AuditEntry(*row) for row in db.query(f"SELECT {columns} FROM {AUDIT_TABLE} ORDER BY started")]
