import csv
import json
import random
import sys
import textwrap
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[2] / "dictionaries" / name) for name in ("utils", "etl")]

AWKWARD = ["", "007", " padded ", "NA", "a,b", 'say "hi"', '"', "two\nlines", "cr\rlf\r\n", "tab\t", "é\u2028ü", "\\N"]


@pytest.fixture
def plugin():
    """Write a plug-in whose `transform_row` has this body, which starts on line 5."""

    def plugin(body="return row", before="pass", name="plugin.py"):
        head = f"from etl_base import EtlBase\nclass Etl(EtlBase):\n    def before_action(self): {before}\n"
        method = "    def transform_row(self, row):\n" + textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
        Path(name).write_text(head + method + "\n", encoding="utf-8")
        return name

    return plugin


@pytest.fixture
def feed():
    """Write in.csv with a number and awkward text in each row, and give the rows."""

    def feed(count=60):
        rng = random.Random(count)
        made = [{"n": str(n), "a": rng.choice(AWKWARD), "b": rng.choice(AWKWARD)} for n in range(1, count + 1)]
        with open("in.csv", "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["n", "a", "b"])
            writer.writeheader()
            writer.writerows(made)
        return made

    return feed


@pytest.fixture
def read():
    """Read an output back without the product's reader."""

    def read(name):
        if str(name).endswith(".parquet"):
            import pyarrow.parquet

            return pyarrow.parquet.read_table(name).to_pylist()
        with open(name, encoding="utf-8", newline="") as file:
            if str(name).endswith(".jsonl"):
                return list(map(json.loads, file))
            return list(csv.DictReader(file, delimiter="\t" if str(name).endswith(".tsv") else ",", strict=True))

    return read
