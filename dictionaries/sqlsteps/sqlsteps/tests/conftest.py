"""Fixtures for the tests of SQL jobs."""

from pathlib import Path
from textwrap import dedent

import pytest

from sqlsteps.backend import Backend
from sqlsteps.processor import SqlProcessor


class JobDatabase:
    """A database, on which each call is a session of its own."""

    def __init__(self, name, target):
        self.name, self.target = name, target

    def run(self, job, functions=None, dry_run=False, **variables):
        processor = SqlProcessor(self.target, dedent(job).lstrip("\n"), variables=variables)
        processor.register_funcs(functions or {})
        processor.run(dry_run, report=False)
        return processor

    def query(self, sql):
        with Backend(self.target) as backend:
            return [tuple(row) for row in backend.exec_sql(sql).collect()]

    def has(self, table):
        with Backend(self.target) as backend:
            return backend.table_exists(table)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Run each test in a folder of its own, and away from the user's servers."""
    monkeypatch.chdir(tmp_path)
    for name in ("PG_URL", "CLICKHOUSE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def job_db(tmp_path):
    """An empty DuckDB database."""
    return JobDatabase("duckdb", f"duckdb:///{tmp_path}/test.db")


@pytest.fixture
def write_files():
    """Write files, given as {relative name: text or bytes}."""

    def write(files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())

    return write
