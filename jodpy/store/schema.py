"""The stored format and its migrations. Never edit a released migration: add one."""

import sqlite3

from sqlite_utils import Database, Migrations

from jodpy.store.database import APPLICATION_ID

migrations = Migrations("jodpy")


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(Database(connection, recursive_triggers=False, execute_plugins=False))


@migrations()
def format_1(db: Database) -> None:
    db.table("revisions").create(
        {"id": int, "time": str, "command": str, "undoes": int}, pk="id", not_null=["time", "command"]
    )
    db.table("contents").create({"sha": str, "data": bytes}, pk="sha", not_null=["data"])
    # An entry is current from revision `since` until revision `until`, so nothing is overwritten.
    db.table("entries").create(
        {"id": int, "kind": str, "name": str, "sha": str, "props": str, "since": int, "until": int},
        pk="id",
        not_null=["kind", "name", "sha", "props", "since"],
    ).create_index(["kind", "name", "since"])
    db.table("entries").create_index(["since"]).create_index(["until"])
    db.execute("CREATE UNIQUE INDEX current_entries ON entries (kind, name) WHERE until IS NULL")
    # These two describe the machines that use it, so they are in neither the history nor a dump.
    db.table("files").create(
        {"kind": str, "name": str, "seal": str, "path": bytes, "sha": str}, pk=("kind", "name", "seal")
    )
    db.table("roots").create({"label": str, "seal": str, "folder": bytes}, pk=("label", "seal"))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")
