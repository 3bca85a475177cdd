"""One run of the job: its settings, its database and its locks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from etl.audit import AuditEntry, audited, new_run_id
from etl.commands import exit_on_signals, run_command
from etl.database import Database, connect, database_file
from sqlsteps.parsing import is_step_job, parse_job, read_job
from sqlsteps.running import run_sql_job
from utils.errors import UserError
from utils.files import sole_run
from utils.packages import built_in
from utils.secrets import url_secrets

from swiftprep.settings import Settings, names_sql_file, read_settings


def run_steps(db: Database, script: str) -> None:
    """Run an SQL step job, given as a file's name or as its text, within the database's transaction."""
    run_sql_job(read_job(script) if names_sql_file(script) else parse_job(script), db, report=False)


# How each kind of SQL is run. `--define SQL_KINDS=plain` builds a script without SQL step jobs.
SQL_KINDS: dict[str, Callable[[Database, str], None]] = {"plain": Database.run_script, "steps": run_steps}


@dataclass
class Job:
    """What every step of a run needs."""

    settings: Settings
    db: Database
    run_id: str = field(default_factory=new_run_id)

    def audited(
        self, name: str, file: str = "", checksum: str = "", atomic: bool = False
    ) -> AbstractContextManager[AuditEntry]:
        """Record a block as one step in the audit table. If `atomic`, its work in the database is all or nothing."""
        return audited(self.db, self.run_id, name, file, checksum, atomic=atomic)

    def run_sql(self, setting: str, scripts: Sequence[str]) -> None:
        """Run the SQL of a setting, and name that in any failure."""
        for script in scripts:
            kind = "steps" if names_sql_file(script) or is_step_job(script) else "plain"
            try:
                built_in(SQL_KINDS, kind, "SQL_KINDS")(self.db, script)
            except UserError as error:
                error.place = ", ".join(filter(None, [f"the {setting} SQL", error.place]))
                raise


def run_program(job: Job, command: Sequence[str]) -> None:
    """Run an outside program, which may open the database itself."""
    settings, log = job.settings, job.settings.work / "programs.log"
    secrets = url_secrets(settings.database) + url_secrets(settings.source)
    is_exclusive = job.db.engine == "duckdb"  # only one process at a time can have its file open
    if is_exclusive:
        job.db.close()
    try:
        run_command(command, timeout=settings.timeout, cwd=settings.folder, log=log, capture=False, secrets=secrets)
    finally:
        if is_exclusive:
            job.db.connection = connect(settings.database).connection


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
