"""What a plug-in gives is what is written, and what is written is what is read back."""

import atexit
import gzip
import json
from pathlib import Path

import pytest
from etl.database import connect
from etl.load import load_rows
from etl.load_command import loadcsv
from etl.row_command import rows
from etl.rules import present
from etl.stages import pipeline, run_pipeline
from servers import postgres_server, postgres_url  # noqa: F401
from utils.errors import UserError

both = pytest.mark.parametrize("workers", [1, 2])


@pytest.mark.parametrize("answer", ["row | {'x': self.x}", "row.update(x=self.x) or row", "{'x': (self.x['a'],)}"])
def test_a_reused_value_is_written_as_it_was(plugin, feed, read, answer):
    feed(3)
    rows(plugin(f"self.x['a'].append(0)\nreturn {answer}", "self.x = {'a': []}"), "in.csv", "out.jsonl")
    assert [str(row["x"]).count("0") for row in read("out.jsonl")] == [1, 2, 3]


def test_a_reused_buffer_is_refused_or_copied(plugin, feed):
    feed(2)
    with pytest.raises(UserError, match="Make it bytes"):
        rows(plugin("return {'b': bytearray(1)}"), "in.csv", "out.csv")
    buffer, got = bytearray(), []
    run_pipeline("in.csv", transform=lambda row: buffer.append(0) or {"b": buffer}, load=lambda all: got.extend(all))
    assert got == [{"b": b"\0"}, {"b": b"\0\0"}]


@pytest.mark.parametrize("name", ["mid.csv", "mid.tsv"])
@pytest.mark.parametrize("columns", ["a", "ab", "abc"])
@pytest.mark.parametrize("values", [["", "x", " ", "", "y", ""], ["", ""], ["x", "\n", "\t"]])
def test_empty_rows_are_read_back(plugin, read, name, columns, values):
    given = [dict.fromkeys(columns, value) for value in values]
    Path("in.json").write_text(json.dumps(given))
    rows(plugin(), "in.json", name)
    assert rows(plugin(), name, "out.jsonl").read == len(given)
    assert read("out.jsonl") == read(name) == given
    assert loadcsv(Path(name), "t", "sqlite://") == f"t: {len(given)} rows loaded"


@pytest.mark.parametrize("schema", [None, "s.toml"])
@pytest.mark.parametrize(("name", "missing"), [("out.csv", ""), ("out.jsonl", None), ("out.parquet", None)])
def test_missing_values_of_pandas_are_null(plugin, feed, read, name, missing, schema):
    import pandas

    feed(2)
    Path("s.toml").write_text('[columns]\nt = "timestamp"\ni = "integer"\n')
    body = "import pandas as p\nreturn {'t': p.NaT, 'i': p.NA} if row['n'] == '1' else {'t': p.Timestamp(0), 'i': 1}"
    rows(plugin(body), "in.csv", name, schema=schema)
    assert read(name)[0] == {"t": missing, "i": missing}
    assert not present()(pandas.NaT)
    assert not present()(pandas.NA)


@pytest.mark.parametrize("bad", ['{"a": 1, "a": 2}', '{"b": [{"a": 1, "a": 2}]}'])
@pytest.mark.parametrize(("name", "text"), [("in.jsonl", '{"a": 0}\n%s\n'), ("in.json", '[{"a": 0},\n%s]')])
def test_a_repeated_key_is_refused(plugin, name, text, bad):
    Path(name).write_text(text % bad)
    with pytest.raises(UserError, match=r"row 2.*the key 'a' is repeated"):
        rows(plugin(), name, "out.csv")


@both
@pytest.mark.parametrize("error", ["GeneratorExit", "BaseException"])
def test_any_exception_names_its_row_and_line(plugin, feed, workers, error):
    feed(3)
    with pytest.raises(UserError, match=r"row 2 \(line \d+\).*plugin\.py:5"):
        rows(plugin(f"if row['n'] == '2': raise {error}\nreturn row"), "in.csv", "out.csv", workers)
    with pytest.raises(UserError, match=r"before the first row.*plugin\.py:3"):
        rows(plugin(before=f"raise {error}"), "in.csv", "out.csv", workers)


def check_loaders_lose_nothing(url):
    cases = [
        ("DECIMAL(10,2)", "1.500", "1.005"),
        ("DECIMAL(10,2)", "-1.25", "1e-3"),
        ("BIGINT", "-12", "9007199254740993.5"),
        ("DATE", "2024-01-02 00:00:00", "2024-01-02 10:00:00"),
        ("DATE", "2024-01-02", "2024-01-02T00:00:00.5"),
        ("TIMESTAMP", "2024-01-02T03:04:05.123456", "2024-01-02 03:04:05+02:00"),
        ("TIMESTAMP(0)", "2024-01-02 03:04:05.000", "2024-01-02 03:04:05.6"),
        ("TIMESTAMPTZ", "2024-01-02 03:04:05Z", "2024-01-02 03:04:05.1234567Z"),
        ("TIME", "03:04:05", "2024-01-02 03:04:05"),
    ]
    for number, (kind, good, bad) in enumerate(cases):
        with connect(url) as db:
            assert load_rows(db, f"t{number}", ["v"], [[good], [None], [""]], types={"v": kind}) == 3
            with pytest.raises(UserError, match=r"row 2, .*cannot hold"):
                load_rows(db, f"t{number}", ["v"], [[good], [bad]])
        Path("in.csv").write_text(f"v\n{good}\n{bad}\n")
        with pytest.raises(UserError, match=r"line 3, .*cannot hold"):
            loadcsv(Path("in.csv"), f"t{number}", url, "append", delimiter=",")


def test_no_loader_rounds_for_duckdb():
    check_loaders_lose_nothing("duckdb:///d.db")


@pytest.mark.engine
def test_no_loader_rounds_for_postgresql(postgres_url):  # noqa: F811
    check_loaders_lose_nothing(postgres_url)


def test_workers_save_a_plug_ins_files(plugin, feed):
    feed(40)
    name = plugin("print(row['n'], file=LOG); print(row['n'], file=ZIP)")
    files = "import gzip, os\nLOG = open('log', 'a')\nZIP = gzip.open(f'{os.getpid()}.gz', 'wt')\n"
    Path(name).write_text(files + Path(name).read_text())
    rows(name, "in.csv", "out.csv", 2)
    zipped = b"".join(gzip.decompress(file.read_bytes()) for file in Path().glob("*.gz"))
    assert sorted(map(int, Path("log").read_text().split())) == sorted(map(int, zipped.split())) == [*range(1, 41)]


SAVED_AT_EXIT = """
import atexit
SEEN, LOG = [], open('log', 'a')
@atexit.register
def save(): LOG.write(''.join(SEEN))
"""


def test_each_worker_runs_the_plug_ins_exit_handlers_and_not_the_programs(plugin, feed, request):
    feed(40)
    name = plugin("SEEN.append(row['n'] + ' ')")
    Path(name).write_text(SAVED_AT_EXIT + Path(name).read_text())
    atexit.register(too_soon := Path("too-soon").touch)
    request.addfinalizer(lambda: atexit.unregister(too_soon))
    rows(name, "in.csv", "out.csv", 2)
    assert sorted(map(int, Path("log").read_text().split())) == [*range(1, 41)]
    assert not Path("too-soon").exists()


def test_an_exit_handler_that_would_miss_what_the_workers_did_is_refused(feed):
    feed(40)
    Path("s.py").write_text(SAVED_AT_EXIT + "def transform(row): SEEN.append(row['n'])\n")
    with pytest.raises(UserError, match="`save` would not see what the workers do to `SEEN`"):
        pipeline("s.py", "in.csv", "out.csv", 2)


def test_what_prior_sets_is_refused_where_workers_would_not_see_it(feed, monkeypatch):
    feed(40)
    Path("s.py").write_text(
        "RATES = {}\ndef prior(): RATES['1'] = 2\ndef rate(n): return RATES.get(n, 1)\n"
        "def transform(row): return {'rate': rate(row['n'])}\n"
    )
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: "spawn")
    with pytest.raises(UserError, match="`prior` has changed `RATES`"):
        pipeline("s.py", "in.csv", "out.csv", 2)


def test_workers_save_a_pipelines_file_once(feed):
    feed(40)
    Path("s.py").write_text(
        "LOG = open('log', 'w')\ndef prior(): print(0, file=LOG)\n"
        "def transform(row): print(row['n'], file=LOG)\ndef after(): LOG.close()\n"
    )
    pipeline("s.py", "in.csv", "out.csv", 2)
    assert sorted(map(int, Path("log").read_text().split())) == [*range(41)]
