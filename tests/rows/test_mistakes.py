"""Slips and odd data that must not end in a wrong result, lost data or litter."""

import os
import re
from decimal import Decimal, localcontext
from pathlib import Path

import pytest
from etl.conversion import converter
from etl.database import connect
from etl.row_command import rows
from etl.rules import as_rule, between, matches, none_of, present
from etl.stages import pipeline, run_pipeline
from etl.values import BadRow, parse_json
from servers import postgres_server, postgres_url  # noqa: F401
from utils.errors import UserError
from utils.parallel import parallel_map

both = pytest.mark.parametrize("workers", [1, 2])
files = pytest.mark.parametrize("url", ["sqlite:///new.db", "duckdb:///new.db"])


@both
@pytest.mark.parametrize("stop", ["import sys; sys.exit(0)", "import os; os._exit(0)", "raise MemoryError"])
def test_no_allowance_covers_a_plug_in_that_stops(plugin, feed, workers, stop):
    feed(9)
    with pytest.raises(UserError, match=r"row 4 .*(SystemExit|MemoryError).*plugin\.py:5"):
        rows(plugin(f"if row['n'] == '4': {stop}\nreturn row"), "in.csv", "out.csv", workers, max_rejects=99)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("rows", "class Etl:\n    def before_action(self): pass\n    def transform_row(self, row): end()"),
        ("pipeline", "def load(records): end()"),
    ],
)
def test_native_code_that_ends_the_process_fails_the_run(jod, feed, command, code):
    feed(3)
    Path("p.py").write_text(f"import ctypes\ndef end(): ctypes.CDLL(None).exit(0)\n{code}\n")
    assert "native code ended" in jod("run", command, "p.py", "in.csv", "out.csv", status=1).stderr
    assert not Path("out.csv").exists()


@pytest.mark.engine
def test_no_allowance_covers_ruby_that_exits(feed):
    feed(9)
    Path("p.rb").write_text("class Etl < EtlBase\n def transform_row(row)\n exit if row['n'] == '4'\n row\n end\nend")
    with pytest.raises(UserError, match=r"row 4 .*status 0"):
        rows("p.rb", "in.csv", "out.csv", max_rejects=99)


@files
@pytest.mark.parametrize("body", ["1 / 0", "return {'a': 1, 'A': 2}"])
def test_a_failed_run_makes_no_database(plugin, feed, url, body):
    feed(3)
    name, before = plugin(body), set(os.listdir())
    with pytest.raises(UserError):
        rows(name, "in.csv", f"{url}#t")
    with pytest.raises(UserError, match="does not exist"):
        rows(name, f"{url}#t", "out.csv")
    assert set(os.listdir()) == before


@pytest.mark.parametrize("url", ["duckdb://", "sqlite:///", "sqlite:///:memory:"])
def test_a_target_in_memory_is_refused(plugin, feed, url):
    feed(3)
    with pytest.raises(UserError, match="in memory"):
        rows(plugin(), "in.csv", f"{url}#t")


def check_binary(plugin, url):
    name = plugin("return {'b': bytes(range(256)) if row['n'] == '1' else None}")
    rows(name, "in.csv", f"{url}#blobs")
    rows(name, "in.csv", f"{url}#blobs", old_rows="append")
    with connect(url) as db:
        assert db.query("SELECT b FROM blobs") == [(bytes(range(256)),), (None,)] * 2


@files
def test_bytes_reach_a_database_file(plugin, feed, url):
    feed(2)
    check_binary(plugin, url)


@pytest.mark.engine
def test_bytes_reach_postgresql(plugin, feed, postgres_url):  # noqa: F811
    feed(2)
    check_binary(plugin, postgres_url)


def test_bytes_are_not_changed_to_fit_duckdb(plugin, feed):
    feed(2)
    rows(plugin(), "in.csv", "duckdb:///d.db#t")
    with pytest.raises(UserError, match=r"cannot hold .* it is binary"):
        rows(plugin("return {'A': b'x'}"), "in.csv", "duckdb:///d.db#t", old_rows="append")
    with pytest.raises(UserError, match="empty bytes"):
        rows(plugin("return {'a': b''}"), "in.csv", "duckdb:///d.db#u")


@both
def test_stop_iteration_does_not_cut_a_map_short(workers):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(parallel_map(lambda text: next(iter(text)), ["a", "", "c"], workers))


@pytest.mark.parametrize(
    "text", ["99999999999999.99", "9007199254740993.0", "1e400", "1e-400", "0.1234567890123456789"]
)
def test_json_numbers_keep_their_digits(text):
    with localcontext(prec=4):  # as a plug-in may set it
        assert parse_json(text).as_tuple() == Decimal(text).as_tuple()


@pytest.mark.parametrize(
    "text", ["0.0", "0.00", "-0e0", "0.30000000000000004", "0.10000000000000001", "2.5" + "0" * 20]
)
def test_json_floats_stay_floats(text):
    assert type(parse_json(text)) is float


def test_a_command_keeps_long_numbers(feed, read):
    feed(1)
    rows("""echo '{"x": 99999999999999.99}'""", "in.csv", "out.csv")
    assert read("out.csv") == [{"x": "99999999999999.99"}]


def test_nanoseconds_are_not_dropped(plugin, read):
    import pyarrow.parquet

    table = pyarrow.table({"at": pyarrow.array([1_000_000_001], pyarrow.timestamp("ns"))})
    pyarrow.parquet.write_table(table, "in.parquet")
    rows(plugin(), "in.parquet", "out.parquet")
    assert read("out.parquet") == [{"at": "1970-01-01T00:00:01.000000001"}]
    assert converter("timestamp")("2024-01-02 03:04:05.123456000").microsecond == 123456
    with pytest.raises(BadRow):
        converter("timestamp")("2024-01-02 03:04:05.1234567")


async def later():
    pass


def lazy():
    yield


@pytest.mark.parametrize("function", [later, lazy])
@pytest.mark.parametrize("stage", ["prior", "load", "after"])
def test_a_stage_that_does_not_run_is_refused(feed, stage, function):
    feed(2)
    with pytest.raises(UserError, match="did not run"):
        run_pipeline("in.csv", "out.csv", **{stage: function})


def test_a_before_action_that_does_not_run_is_refused(plugin, feed):
    feed(2)
    with pytest.raises(UserError, match="`before_action` did not run"):
        rows(plugin(before="yield"), "in.csv", "out.csv")


@pytest.mark.parametrize("whole", ["text", b"bytes", {"items": [1]}])
def test_an_extract_that_gives_one_thing_is_refused(whole):
    with pytest.raises(UserError, match="extract gave one"):
        run_pipeline(extract=lambda: whole, load=lambda records: list(records))


def test_a_used_iterator_is_not_retried():
    records = ({"n": int(text)} for text in ["x", "2"])
    with pytest.raises(UserError, match="cannot start again"):
        run_pipeline("", "out.csv", extract=lambda: records, wait=0)


def files_below(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir()}


def test_load_changes_the_targets_companions_only_if_it_succeeds(write):
    def load(records, target):
        Path(target).with_suffix(".last").replace(Path(target).with_suffix(".older"))
        for record in records:
            for path in (Path(target), Path(target).with_suffix(".log")):
                with path.open("a") as file:
                    file.write(record)
            assert record == "b"

    before = {"all.txt": "a", "all.log": "a", "all.last": "x", "all.csv": "input", "other.txt": "y"}
    untouched = (write(before, "out") / "all.csv").stat().st_ino
    with pytest.raises(UserError, match="load failed"):
        run_pipeline("", "out/all.txt", extract=lambda: ["c"], load=load)
    assert files_below("out") == before
    run_pipeline("", "out/all.txt", extract=lambda: ["b"], load=load)
    assert files_below("out") == {
        "all.txt": "ab",
        "all.log": "ab",
        "all.older": "x",
        "all.csv": "input",
        "other.txt": "y",
    }
    assert Path("out/all.csv").stat().st_ino == untouched


def test_load_cannot_replace_any_other_file_beside_the_target(write):
    def load(records, target):
        for path in (Path(target), Path(target).with_name("history")):
            path.write_text("new")

    write({"history": "old"}, "out")
    with pytest.raises(UserError, match="load wrote history, which would replace"):
        run_pipeline("", "out/all.txt", extract=lambda: iter(()), load=load)
    assert files_below("out") == {"history": "old"}


@pytest.mark.parametrize(
    "slip",
    [
        lambda: present() and between(0, 5),
        lambda: none_of([matches("x"), "y"]),
        lambda: none_of([re.compile("x")]),
        lambda: as_rule(lambda value: between(0, 5))(9),
    ],
)
def test_a_rule_that_would_pass_everything_is_refused(slip):
    with pytest.raises(TypeError):
        slip()


def test_a_union_of_types_is_a_rule():
    assert list(map(as_rule(int | None), [1, None, "1"])) == [True, True, False]


def check_nothing_is_rounded(plugin, url):
    with connect(url) as db:
        db.execute("CREATE TABLE exact (amount DECIMAL(9,2), day DATE, moment TIMESTAMP)")
    head = "from datetime import UTC, datetime\nreturn "
    for answer in ("{'Amount': '1.005'}", "{'day': datetime(2024, 1, 1, 9)}", "{'moment': datetime.now(UTC)}"):
        with pytest.raises(UserError, match=r"does not fit|cannot hold"):
            rows(plugin(head + answer), "in.csv", f"{url}#exact")
    rows(plugin(head + "{'amount': 1.5, 'day': '2024-01-01', 'moment': datetime.now()}"), "in.csv", f"{url}#exact")
    with connect(url) as db:
        assert db.query("SELECT amount FROM exact") == [(Decimal("1.50"),)]


def test_duckdb_columns_round_nothing(plugin, feed):
    feed(1)
    check_nothing_is_rounded(plugin, "duckdb:///d.db")


@pytest.mark.engine
def test_postgresql_columns_round_nothing(plugin, feed, postgres_url):  # noqa: F811
    feed(1)
    check_nothing_is_rounded(plugin, postgres_url)


def test_rejects_replace_only_older_rejects(plugin, feed):
    feed(1)
    for _ in range(2):
        assert rows(plugin("1 / 0"), "in.csv", "out.csv", max_rejects=1).rejected == 1
    with pytest.raises(UserError, match="a file of another kind"):
        rows(plugin(), "in.csv", "out.csv", max_rejects=1, rejects="plugin.py")


@pytest.mark.parametrize("slip", ["def tranform(row): pass", "def transform_row(row): pass", "rules = [{'n': '0'}]"])
def test_a_misspelt_stage_is_refused(feed, slip):
    feed(1)
    Path("stages.py").write_text(f"def after(): pass\n{slip}\n")
    with pytest.raises(UserError, match="is never used"):
        pipeline("stages.py", "in.csv", "out.csv")


def test_a_helper_may_be_named_like_a_stage(feed):
    feed(1)
    Path("stages.py").write_text("from json import loads\ndef transform(row): return {'n': loads(row['n'])}\n")
    assert pipeline("stages.py", "in.csv", "out.csv").written == 1


@pytest.mark.engine
def test_a_file_that_spark_would_pass_over_is_refused(jod):
    for name in ("1.csv", "_2.csv"):
        Path(name).write_text("n\n1\n")
    done = jod("run", "rows", "cat", f"{Path.cwd().as_uri()}/*.csv", "out.tsv", "--engine", "spark", status=1)
    assert "_2.csv: Spark passes over" in done.stderr
