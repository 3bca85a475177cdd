import csv
import os
import random
import signal
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from etl.audit import audit_log, audited
from etl.database import DatabaseError, connect
from etl.load import load_rows
from etl.load_command import loadcsv
from etl.queries import read_table
from servers import PASSWORD
from utils.errors import UserError


@pytest.fixture(params=["duckdb", "sqlite", pytest.param("postgresql", marks=pytest.mark.engine)])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"{request.param}:///d é.db"


@pytest.fixture
def db(url):
    with connect(url) as db:
        yield db


def contents(db, table):
    with read_table(db, table) as (columns, rows):
        return columns, list(rows)


@pytest.mark.parametrize(("width", "nulls"), [(1, [None]), (3, []), (3, [None])])
def test_any_text_comes_back_as_it_went(db, width, nulls):
    pick, pieces = random.Random(1), [*"\"',\t\n\r\\. é#%?", "007", "NULL", "\\N", "\r\n", "\\.\n", *"\1\2\x1f\ufeffne"]
    values = ["".join(pick.choices(pieces, k=pick.randrange(4))) for _ in range(500)] + nulls * 100
    rows = [tuple(pick.choices(values, k=width)) for _ in range(1200)]
    columns = ['size "XL"; --', "100% ?", "select"][:width]
    assert load_rows(db, 'odd "table" %s', columns, rows) == 1200
    assert contents(db, 'odd "table" %s') == (columns, rows)


def test_the_command_loads_a_file(jod, write):
    write({"in.csv": ",upc\n1,007\n"}, ".")
    assert jod("run", "loadcsv", "in.csv", "sales").stdout == "sales: 1 rows loaded\n"
    with pytest.raises(UserError, match="has rows already"):
        loadcsv(Path("in.csv"), "sales")
    loadcsv(Path("in.csv"), "sales", old_rows="replace")
    with connect("duckdb:///etl.duckdb") as db:
        assert contents(db, "sales") == (["column_1", "upc"], [("1", "007")])


def test_a_large_table_of_text_is_parsed_elsewhere_and_loads_whole(url, db):
    rows = [(f"{n:06}", "\1" if n == 7 else f'"{"x" * 200}",\n' * (n % 2)) for n in range(45000)]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "note"), *rows])
    assert loadcsv(Path("in.csv"), "t", url) == "t: 45,000 rows loaded"
    assert contents(db, "t")[1] == rows


@pytest.mark.parametrize("end", ["", "\n,,\n", (" " * 99 + "\n") * 6000], ids=len)
def test_a_closing_total_is_not_loaded_unasked(end):
    Path("in.csv").write_text(f'item,qty,note\nTotal,1,"a\nb"\nGum,2,\n, Grand Total: ,3{end}')
    with pytest.raises(UserError, match=r"line 5: .* looks like a total"):
        loadcsv(Path("in.csv"), "t", "sqlite://")
    for total_row, count in (("drop", 2), ("keep", 3)):
        assert loadcsv(Path("in.csv"), "t", "sqlite://", total_row=total_row) == f"t: {count} rows loaded"


def test_a_long_value(db):
    load_rows(db, "t", ["a"], [["é" * 3_000_000]])
    assert db.query("SELECT length(a) FROM t") == [(3_000_000,)]


def test_typed_columns_match_by_name_and_take_empty_text_as_null(db):
    db.execute("CREATE TABLE t (n BIGINT, day DATE, price DECIMAL(9, 2), other TEXT DEFAULT 'x')")
    load_rows(db, "t", ["Price", "n", "day"], [[Decimal("1.25"), 2**60 + 1, date(2021, 1, 2)], ["", "", ""]])
    first, second = contents(db, "t")[1]
    assert [*map(str, first)] == [str(2**60 + 1), "2021-01-02", "1.25", "x"]
    assert second == (None, None, None, "x")


def test_a_fraction_is_never_rounded_into_an_integer(db):
    try:
        load_rows(db, "t", ["n"], [["1.5"]], types={"n": "INTEGER"})
    except UserError:
        assert not db.columns("t")
    else:
        assert db.query("SELECT n FROM t") == [(1.5,)]


def test_no_number_is_rounded_to_fit_a_float_or_money(db):
    cases = [("DOUBLE PRECISION", good, bad) for good, bad in [("0.1", "9007199254740993"), (0.1 + 0.2, "1e400")]]
    cases += [("DOUBLE PRECISION", "0.10000000000000001", Decimal("99999999999999.99"))]
    cases += {
        "duckdb": [("FLOAT", "19.99", "16777217"), ("REAL", "1e10", "1234567.89")],
        "postgresql": [
            ("REAL", "19.99", "1234567.89"),
            ("MONEY", "$1,234.50", "$1,234.505"),
            ("NUMERIC(5,-2)", "300", "350"),
        ],
        "sqlite": [
            ("DECIMAL(30,2)", 2**60 + 1, "99999999999999.99"),
            ("INTEGER", True, "2,50"),
            ("BIGINT", " 7", 2**64 + 1),
        ],
    }[db.engine]
    for number, (kind, good, bad) in enumerate(cases):
        assert load_rows(db, f"t{number}", ["v"], [[good], [None], [""]], types={"v": kind}) == 3
        with pytest.raises(UserError, match=r"row 2, .*cannot hold"):
            load_rows(db, f"t{number}", ["v"], [[good], [bad]])


def test_a_float_column_takes_measurements_and_quotients(db):
    values = [["-122.4194155"], [1 / 3], [Decimal(100) / 3], ["3.14159265358979323846"]]
    for table, kind in [("single", "REAL"), ("double", "DOUBLE PRECISION")]:
        assert load_rows(db, table, ["v"], values, types={"v": kind}) == 4


def test_a_load_is_all_or_nothing(db):
    def failing():
        yield from ([str(number)] for number in range(2000))
        raise UserError("bad row")

    db.execute("CREATE TABLE t (a TEXT PRIMARY KEY)")
    load_rows(db, "t", ["a"], [["old"]])
    for rows in (failing(), [["x"], ["x"]], [["x"], ["y", "z"]]):
        with pytest.raises(UserError):
            load_rows(db, "t", ["a"], rows, replace=True)
    with pytest.raises(UserError):
        load_rows(db, "fresh", ["a"], failing())
    assert (contents(db, "t")[1], db.columns("fresh")) == ([("old",)], {})
    load_rows(db, "t", ["a"], [["old"], ["new"]], replace=True)
    assert sorted(contents(db, "t")[1]) == [("new",), ("old",)]


@pytest.mark.parametrize(
    ("columns", "said"),
    [(["a", "promo"], "no column 'promo'"), (["a", "A"], "two columns"), (["a", ""], "needs a name")],
)
def test_bad_columns_are_named(db, columns, said):
    load_rows(db, "t", ["a"], [])
    with pytest.raises(UserError, match=said):
        load_rows(db, "t", columns, [["1", "2"]])


def test_a_table_in_a_schema(db):
    table = "main.t" if db.engine == "sqlite" else "staging.t"
    load_rows(db, table, ["a"], [["1"]])
    assert contents(db, table) == (["a"], [("1",)])


def test_a_script_stays_in_its_transaction(db):
    with pytest.raises(DatabaseError), db.transaction():
        db.run_script("CREATE TABLE t (a TEXT); -- a;\nINSERT INTO t VALUES (';%?'); SELECT nothing FROM t;")
    assert not db.columns("t")


def test_ctrl_c_stops_a_long_statement_in_sqlite():
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e8) SELECT max(i) FROM n"
    with connect("sqlite://") as db:
        db.connection.create_function("soon", 0, threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start)
        with pytest.raises(KeyboardInterrupt) as caught, db.transaction():
            db.run_script(f"CREATE TABLE t AS SELECT soon(); {slow}")
        assert (str(caught.value.__context__), db.columns("t")) == ("interrupted", {})


def test_the_audit_table_records_a_failure_and_undoes_its_work(db):
    def stage(fail):
        with audited(db, "run", "load", "in.csv", "abc", atomic=True) as entry:
            entry.rows_written = load_rows(db, "t", ["a"], [["1"]])
            assert not fail, "it broke"

    stage(False)
    with pytest.raises(AssertionError):
        stage(True)
    assert [(e.outcome, e.rows_written, e.detail[:8]) for e in audit_log(db)] == [
        ("ok", 1, ""),
        ("failed", 0, "it broke"),
    ]
    assert db.query("SELECT count(*) FROM t") == [(1,)]


@pytest.mark.parametrize(
    "url", ["mysql://ann:tiger@host/d", "sales.db", "sqlite:///no/such/folder", "duckdb:///no/such"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(UserError) as caught:
        connect(url)
    assert "tiger" not in str(caught.value)


@pytest.mark.engine
def test_a_wrong_password_is_not_shown(postgres_url):
    with pytest.raises(DatabaseError, match="authentication failed") as caught:
        connect(postgres_url.replace(PASSWORD, "wrong-one"))
    assert "wrong-one" not in str(caught.value)


@pytest.mark.engine
def test_replacing_rows_never_deletes_those_of_another_table(postgres_url):
    with connect(postgres_url) as db:
        db.execute("CREATE TABLE item (id TEXT PRIMARY KEY); INSERT INTO item VALUES ('a')")
        db.execute("CREATE TABLE sale (item TEXT REFERENCES item ON DELETE CASCADE); INSERT INTO sale VALUES ('a')")
        with pytest.raises(UserError, match="foreign key"):
            load_rows(db, "item", ["id"], [["a"]], replace=True)
        assert db.query("SELECT * FROM sale") == [("a",)]
