"""Cleaning, counting and loading an unruly CSV, beside a bare `csv` loop, petl, pandas and DuckDB.

FEED_MEGABYTES="64" picks the sizes.
"""

import filecmp
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers

BARE_LOOP = """
import csv
with open("feed.csv", newline="", encoding="utf-8") as source, open("bare.tsv", "w", encoding="utf-8") as out:
    for row in csv.reader(source):
        out.write("\\t".join([" ".join(field.split()) for field in row]) + "\\n")
"""
PETL = "import petl, sqlite3; table = petl.fromcsv('feed.csv', 'utf-8'); "
PANDAS = "import pandas, sqlite3; table = pandas.read_csv('feed.csv', dtype=str, na_filter=False); "
DUCKDB = "import duckdb; table = \"read_csv('feed.csv', all_varchar=true, quote='\\\"', escape='\\\"')\"; "

# Each job: our arguments, our limit as a ratio to the bare loop, and what each peer runs.
JOBS = {
    "csv2tsv": (
        ["csv2tsv", "feed.csv", "ours.tsv"],
        1.3,
        {
            "petl": PETL
            + "table.convertall(lambda v: ' '.join(v.split())).totsv('out', 'utf-8', quotechar=None, quoting=3)",
            "pandas": PANDAS
            + "table.map(lambda v: ' '.join(v.split())).to_csv('out', sep='\\t', index=False, quoting=3)",
            "DuckDB": DUCKDB + r"""duckdb.sql(rf"COPY (SELECT trim(regexp_replace(COLUMNS(*), '\s+', ' ', 'g')) """
            r"""FROM {table}) TO 'out' (DELIMITER '\t', QUOTE '')")""",
        },
    ),
    "cardinality": (
        ["cardinality", "feed.csv"],
        1.2,
        {
            "petl": PETL + "print([len(set(table.values(name))) for name in table.header()])",
            "pandas": PANDAS + "print(table.nunique())",
            "DuckDB": DUCKDB + "print(duckdb.sql(f'SELECT count(DISTINCT COLUMNS(*)) FROM {table}').fetchall())",
        },
    ),
    "SQLite load": (
        ["loadcsv", "feed.csv", "sales", "--db", "sqlite:///out"],
        1.5,
        {
            "petl": PETL
            + "db = sqlite3.connect('out'); db.execute(f'CREATE TABLE t {table.header()}'); table.todb(db, 't')",
            "pandas": PANDAS + "table.to_sql('t', sqlite3.connect('out'), index=False)",
        },
    ),
    "DuckDB load": (
        ["loadcsv", "feed.csv", "sales", "--db", "duckdb:///out"],
        None,
        {"DuckDB": DUCKDB + "duckdb.connect('out').sql(f'CREATE TABLE t AS FROM {table}')"},
    ),
}


def afresh(*command: object) -> Timing:
    Path("out").unlink(missing_ok=True)
    return once(command)


def measure(scratch: Path) -> Iterator[Row]:
    python = peers("petl", "pandas", "duckdb")
    for size in map(int, os.environ.get("FEED_MEGABYTES", "64 640").split()):
        generator = Path(__file__).parents[1] / "sales_feed.py"
        subprocess.run([sys.executable, generator, "feed.csv", str(size)], check=True, stdout=subprocess.DEVNULL)
        for command in ("csv2tsv", "cardinality", "loadcsv"):
            once([*JOD, "run", command, "--help"])  # a shipped program is linked on first use
        runs = [partial(afresh, *JOD, "run", *arguments) for arguments, _, _ in JOBS.values()]
        bare, *ours = compare(partial(afresh, sys.executable, "-c", BARE_LOOP), *runs, repeats=3 if size < 200 else 1)
        if not filecmp.cmp("ours.tsv", "bare.tsv", shallow=False):
            raise SystemExit("csv2tsv and the bare loop disagree")
        against = f"wall time of a bare csv loop, {bare.seconds:.1f} s"
        yield Row(f"csv2tsv, {size} MB: MB of memory", ours[0].megabytes, 100, "its largest process")
        for (job, (_, limit, others)), timing in zip(JOBS.items(), ours, strict=True):
            yield Row(f"{job}, {size} MB", timing.seconds / bare.seconds, limit, against)
            for peer, code in others.items():
                theirs = afresh(python, "-c", code)
                note = f"the same loop; it took {theirs.megabytes:,.0f} MB to our {timing.megabytes:,.0f}"
                yield Row(f"{job}, {size} MB, by {peer}", theirs.seconds / bare.seconds, None, note)
