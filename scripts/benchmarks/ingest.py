"""A typed load into DuckDB, and a profile, beside DuckDB's own `read_csv`, pandas and dlt.

FEED_MEGABYTES="64" picks the sizes. dlt is timed only up to 64 MB.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers

OWN = """import duckdb; duckdb.connect("out.duckdb").sql("CREATE TABLE t AS FROM read_csv('feed.csv')")"""
# The same table. With fewer options, codes lose their zeros, the category NA is NULL, and times stay text.
PANDAS = """
import duckdb, pandas
codes = dict.fromkeys(["sale_id", "store_id", "upc"], str)
frame = pandas.read_csv("feed.csv", dtype=codes, keep_default_na=False, na_values=[""])
duckdb.connect("out.duckdb").sql('''CREATE TABLE t AS SELECT * REPLACE (
    sale_date::DATE AS sale_date, sale_time::TIME AS sale_time,
    quantity::DECIMAL(15,3) AS quantity, price::DECIMAL(15,2) AS price
) FROM frame''')
"""
# dlt's quickest way with CSV files. Its tutorial's `read_csv` takes minutes at 64 MB.
DLT = """
import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb
pipeline = dlt.pipeline("feed", pipelines_dir="dlt", destination=dlt.destinations.duckdb("out.duckdb"))
files = filesystem(bucket_url=".", file_glob="feed.csv")
pipeline.run((files | read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)).with_name("t"))
"""
TOTALS = """
import duckdb
[(rows, revenue)] = duckdb.connect("out.duckdb").sql("SELECT count(*), sum(quantity * price) FROM t").fetchall()
print(f"feed.csv: {rows:,} rows, revenue {revenue:,}")
"""


def afresh(*command: object) -> Timing:
    Path("out.duckdb").unlink(missing_ok=True)
    shutil.rmtree("dlt", ignore_errors=True)
    return once(command, env={**os.environ, "RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": "dlt"})


def measure(scratch: Path) -> Iterator[Row]:
    python = peers("pandas", "dlt[duckdb,filesystem,parquet]")
    for command in ("ingest", "profile"):
        once([*JOD, "run", command, "--help"])  # a shipped program is linked on first use
    for size in map(int, os.environ.get("FEED_MEGABYTES", "64 640").split()):
        generator = Path(__file__).parents[1] / "sales_feed.py"
        made = subprocess.check_output([sys.executable, generator, "feed.csv", str(size)], text=True)
        own, profile, ours = compare(
            partial(afresh, sys.executable, "-c", OWN),
            partial(afresh, *JOD, "run", "profile", "feed.csv"),
            partial(afresh, *JOD, "run", "ingest", "feed.csv", "--table", "t", "--db", "duckdb:///out.duckdb"),
            repeats=3 if size < 200 else 1,
        )
        loaded = subprocess.check_output([sys.executable, "-c", TOTALS], text=True)
        if loaded.rstrip("0\n") != made.rstrip("0\n"):
            raise SystemExit(f"ingest gave {loaded}and the feed's maker counted {made}")
        what = f"`ingest`, {size} MB"
        yield Row(what, ours.seconds / own.seconds, 3, f"DuckDB's `read_csv`, {own.seconds:.1f} s")
        yield Row(f"{what}: MB of memory", ours.megabytes, 1000, f"DuckDB's {own.megabytes:,.0f}")
        for peer, code in {"pandas": PANDAS, **({"dlt": DLT} if size <= 64 else {})}.items():
            theirs = afresh(python, "-c", code)
            against = f"{peer}, {theirs.seconds:.1f} s and {theirs.megabytes:,.0f} MB"
            yield Row(what, ours.seconds / theirs.seconds, 1, against)
        against = f"`ingest`, {ours.seconds:.1f} s; it took {profile.megabytes:,.0f} MB"
        yield Row(f"`profile`, {size} MB", profile.seconds / ours.seconds, 1, against)
