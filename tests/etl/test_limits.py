"""Input past a stated limit is refused, and input within it is read, in 1 GB of memory."""

import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

# How each kind of file is read.
READERS = {
    ".csv": "from utils.tables import csv2tsv; csv2tsv(path, Path('out.tsv'))",
    ".zip": "from utils.zips import unzip; unzip(path, Path('out'))",
    ".toml": "from swiftprep.settings import read_settings; read_settings(path)",
    "": "from etl.stages import run_pipeline; run_pipeline(path, 'out.csv', audit=None)",
}
MILLION = 1_000_000


def last_words(name):
    """Read a file under the cap, and give the error, if any."""
    code = f"from pathlib import Path; path = Path({name!r}); {READERS.get(Path(name).suffix, READERS[''])}"
    done = subprocess.run(
        [sys.executable, "-c", code],
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    os.remove(name)
    return done.stderr.rpartition("UserError: ")[2]


@pytest.mark.parametrize(
    ("name", "start", "repeated", "times", "said"),
    [
        ("open.csv", 'a,b\n1,"', "x" * 99 + "\n", 400_000, "line 2: a row has over 32,000,000 characters"),
        ("wide.csv", "", "a,", 20_000, "line 1: a row has over 20,000 fields"),
        ("row.csv", "a,b\n", "ab,", 10 * MILLION, "line 2: a row has over 20,000 fields"),
        ("lines.csv", "a,b\n", '"a\n",', MILLION, "a row has over 20,000 fields"),
        ("row.jsonl", '{}\n{"a": "', "x", 33 * MILLION, "line 2: a row has over 32,000,000 characters"),
        ("deep.jsonl", '{"a": ', "[", 100_000, "this is not JSON"),
        ("power.jsonl", "", '{"a": 1e999999999}', 1, "an exponent of over three digits"),
        ("long.toml", "", "#", 10 * MILLION + 1, "over the limit of 10,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_too_much_is_refused(name, start, repeated, times, said):
    Path(name).write_text(start + repeated * times)
    assert said in last_words(name)


@pytest.mark.engine  # it takes seconds
def test_the_longest_and_widest_row_is_read():
    Path("in.csv").write_text("a," * 19_999 + "b\n" + "1," * 19_999 + f'"{"x," * 15_900_000}"\n')
    assert last_words("in.csv") == ""
    assert os.path.getsize("out.tsv") == 2 * 40_000 + 31_800_000 - 1
    os.remove("out.tsv")


def test_rows_that_keep_bringing_new_columns_are_refused():
    Path("in.jsonl").write_text("".join(f'{{"{number}":1}}\n' for number in range(30_000)))
    assert "different columns" in last_words("in.jsonl")


@pytest.mark.parametrize(
    ("method", "size", "said"),
    [
        (zipfile.ZIP_DEFLATED, 10**11, "over the limit of 10,000 MB"),
        (zipfile.ZIP_DEFLATED, 1, "damaged"),
        (zipfile.ZIP_BZIP2, 1, "not packed by Deflate"),
    ],
)
def test_a_zip_is_held_to_its_stated_size(method, size, said):
    with zipfile.ZipFile("a.zip", "w", method) as archive:
        archive.writestr("a.csv", bytes(MILLION))
        archive.getinfo("a.csv").file_size = size
    assert said in last_words("a.zip")
