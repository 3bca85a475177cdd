"""One run of the job: its settings, its database and its locks."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from etl.audit import AuditEntry, audited, new_run_id
from etl.commands import exit_on_signals, run_command
from etl.database import Database, connect
from etl.locations import database_file
from utils.errors import UserError
from utils.files import sole_run
from utils.secrets import url_secrets

from swiftprep.settings import Settings, read_settings


def say(message: str) -> None:
    """Tell the operator what is happening."""
    print(message, file=sys.stderr, flush=True)


@dataclass
class Job:
    """What every stage of a run needs."""

    settings: Settings
    db: Database
    run_id: str = field(default_factory=new_run_id)

    def stage(
        self, name: str, file: str = "", checksum: str = "", atomic: bool = False
    ) -> AbstractContextManager[AuditEntry]:
        """Record a block in the audit table. If `atomic`, its work in the database is all or nothing."""
        return audited(self.db, self.run_id, name, file, checksum, atomic=atomic)

    def run_sql(self, setting: str, scripts: Sequence[str]) -> None:
        for script in scripts:
            try:
                self.db.run_script(script)
            except UserError as error:
                error.place = f"the {setting} SQL"
                raise

    def run_program(self, command: Sequence[str]) -> None:
        """Run an outside program, which may open the database itself."""
        settings, exclusive = self.settings, self.db.engine == "duckdb"
        secrets = url_secrets(settings.database) + url_secrets(settings.source)
        if exclusive:  # only one process at a time can have a DuckDB file open
            self.db.close()
        try:
            log = settings.work / "programs.log"
            run_command(command, timeout=settings.timeout, cwd=settings.folder, log=log, capture=False, secrets=secrets)
        finally:
            if exclusive:
                self.db.connection = connect(settings.database).connection


def work_lock(settings: Settings) -> AbstractContextManager[None]:
    """Keep other runs out of the work folder."""
    return sole_run(settings.work / "swiftprep.lock")


@contextmanager
def open_job(settings: Settings | Path) -> Iterator[Job]:
    """Start a run that has the work folder and the database to itself, or refuse if another is at work."""
    settings = read_settings(settings)
    with exit_on_signals(), work_lock(settings), ExitStack() as stack:
        if file := database_file(settings.database):
            stack.enter_context(sole_run(Path(f"{Path(file).resolve()}.lock")))
        db = stack.enter_context(connect(settings.database))
        if db.engine == "postgresql":
            lock_server(db)
        yield Job(settings, db)


def lock_server(db: Database) -> None:
    """Keep runs on other machines out of a PostgreSQL schema, until this connection ends."""
    [(locked,)] = db.query("SELECT pg_try_advisory_lock(hashtext(concat('swiftprep ', current_schema())))")
    if not locked:
        raise UserError("another run is at work in the database", "Try again when it has finished.")
