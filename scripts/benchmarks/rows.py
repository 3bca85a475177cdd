"""A row plug-in on one worker and on two, beside petl and a bare loop that do the same."""

import filecmp
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import JOD, Row, compare, once, peers

PLUGIN = """
from etl_base import EtlBase

class Etl(EtlBase):
    def transform_row(self, row):
        if row["category"] == "Household":
            return None
        row["total"] = round(float(row["price"]) * float(row["quantity"]), 2)
        del row["cashier"]
        return row
"""

BARE_LOOP = """
import csv

with open("in.csv", encoding="utf-8", newline="") as source, open("bare.csv", "w", encoding="utf-8", newline="") as out:
    reader, writer = csv.DictReader(source), csv.writer(out)
    writer.writerow([*(name for name in reader.fieldnames if name != "cashier"), "total"])
    for row in reader:
        if row["category"] != "Household":
            row["total"] = round(float(row["price"]) * float(row["quantity"]), 2)
            del row["cashier"]
            writer.writerow(row.values())
"""

PETL = """
import petl

table = petl.fromcsv("in.csv", encoding="utf-8").selectne("category", "Household")
table = table.addfield("total", lambda row: round(float(row["price"]) * float(row["quantity"]), 2))
table.cutout("cashier").tocsv("petl.csv", encoding="utf-8")
"""

SAME_ROWS = """
import csv, sys

readers = [csv.reader(open(name, encoding="utf-8", newline="")) for name in ("one.csv", "bare.csv", "petl.csv")]
sys.exit(any(not one == bare == petl for one, bare, petl in zip(*readers, strict=True)))
"""


def measure(scratch: Path) -> Iterator[Row]:
    Path("plugin.py").write_text(PLUGIN)
    once([*JOD, "mls", "rows", "-o", "rows.py"])
    script = [sys.executable, "rows.py", "plugin.py", "in.csv"]
    commands = [
        [*script, "one.csv"],
        [*script, "two.csv", "--workers", 2],
        [*JOD, "run", "rows", "plugin.py", "in.csv", "run.csv"],
        [peers("petl"), "-c", PETL],
        [sys.executable, "-c", BARE_LOOP],
    ]
    peaks = []
    for size, repeats in ((64, 3), (640, 1)):
        once([sys.executable, Path(__file__).parents[1] / "sales_feed.py", "in.csv", size])
        one, two, run, petl, bare = compare(*(partial(once, command) for command in commands), repeats=repeats)
        once([sys.executable, "-c", SAME_ROWS])
        assert filecmp.cmp("one.csv", "two.csv", shallow=False)
        peaks.append(max(one.megabytes, two.megabytes))
        what = f"row plug-in, {size} MB"
        yield Row(f"{what}, one worker", one.seconds / petl.seconds, 1, f"petl, {petl.seconds:.1f} s")
        yield Row(f"{what}, one worker", one.seconds / bare.seconds, None, f"a bare csv loop, {bare.seconds:.1f} s")
        yield Row(f"{what}, two workers", two.seconds / one.seconds, 0.65, f"one worker, {one.seconds:.1f} s")
        yield Row(f"{what}, under `jod run`", run.seconds / petl.seconds, None, "petl")
        yield Row(f"{what}, largest process (MB)", peaks[-1], 100, f"petl, {petl.megabytes:.0f} MB")
    yield Row("row plug-in, memory at 640 MB", peaks[1] / peaks[0], 1.1, "memory at 64 MB")
