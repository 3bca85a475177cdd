"""A script holds, and requires, only the parts that --define chooses."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

LEAN = ["DATABASES=sqlite", "READERS=csv", "SOURCES=file"]


@pytest.mark.parametrize(
    ("group", "more"),
    [
        ("ingest", []),
        ("swiftprep", ["SQL_KINDS=plain", "LOADERS=own"]),
        ("rows", ["ROW_ENGINES=local", "WRITERS=csv", "PLUGINS=python"]),
    ],
)
def test_no_driver_is_imported(jod, group, more):
    jod("mls", group, "-o", "lean.py", *(f"--define={choice}" for choice in LEAN + more))
    drivers = "duckdb|psycopg|pyarrow|pyspark|paramiko|python_calamine|xlrd|defusedxml|chdb"
    assert re.findall(rf"(?m)^\s*(?:import|from) ({drivers})", Path("lean.py").read_text()) == []


def test_a_part_that_was_left_out_is_named(jod):
    jod("mls", "ingest", "-o", "lean.py", *(f"--define={choice}" for choice in LEAN))
    Path("a.json").write_text('[{"n": 1}]')
    command = [sys.executable, "lean.py", "a.json", "--table", "t", "--db", "sqlite:///t.db"]
    assert "--define READERS=csv,json" in subprocess.run(command, capture_output=True, text=True).stderr
