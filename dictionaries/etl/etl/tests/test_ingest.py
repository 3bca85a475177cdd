"""Loading files into typed tables."""

import json
import zipfile
from pathlib import Path

import pytest
from utils.errors import UserError

from etl.audit import audit_log
from etl.database import connect
from etl.ingesting import ingest
from etl.load import load_rows
from etl.load_command import loadcsv
from etl.profile_command import profile
from etl.queries import read_table

SHOP_URL = "sqlite:///shop.db"


def ingest_text(text, name="in.csv", **options):
    Path(name).write_text(text, "utf-8")
    return ingest(name, table="t", db=SHOP_URL, **options)


def shop_rows(table="t"):
    with connect(SHOP_URL) as db, read_table(db, table) as (_, rows):
        return list(rows)


def test_a_local_report_becomes_a_typed_table_once():
    report = "Umsatz\n\nTag;Kunde;Betrag\n03.04.2021;Ann;1.234,50\n05.04.2021;Bob;(12,00)\n;;1.222,50\n"
    with pytest.raises(UserError, match=r"line 6: .* looks like a total"):
        ingest_text(report)
    assert str(ingest_text(report, total_row="drop")) == "t: 2 rows loaded from 1 file"
    assert ingest_text(report).known == 1
    assert shop_rows() == [("2021-04-03", "Ann", 1234.5), ("2021-04-05", "Bob", -12)]
    with connect(SHOP_URL) as db:
        counts = [(entry.outcome, entry.rows_read, entry.rows_skipped) for entry in audit_log(db)]
    assert counts == [("failed", 0, 0), ("ok", 3, 1), ("ok", 0, 0)]


def test_a_bad_file_does_not_hold_up_the_others():
    for name, text in {"1.csv": "n\n1\n", "2.csv": "n\nx\n", "3.csv": "n\n3\n"}.items():
        Path(name).write_text(text)
    with pytest.raises(UserError, match=r"2\.csv, line 2, column 'n'"):
        ingest("*.csv", table="t", db=SHOP_URL)
    assert shop_rows() == [(1,), (3,)]


@pytest.mark.parametrize("count", [2, 3000])
def test_a_corrected_file_does_not_double_its_other_rows(count):
    text = "id,n\n" + "".join(f"{number},7\n" for number in range(1, count + 1))
    ingest_text(text)
    with pytest.raises(UserError, match="line 2: it seems to correct"):
        ingest_text(corrected := text.replace("\n1,7", "\n1,8"))
    ingest_text(corrected, key=["id"])
    assert sum(n for _, n in shop_rows()) == 7 * count + 1


def test_rejects_are_kept_with_their_lines():
    assert ingest_text('id,note,n\n1,"a\nb",5\n2,c,6\n3,d,7\n4,e,1O\n5\n', max_rejects=2).rejected == 2
    kept = [(row[3], row[4], json.loads(row[6])) for row in shop_rows("etl_rejects")]
    assert kept == [(6, "n", {"id": "4", "note": "e", "n": "1O"}), (7, "", ["5"])]


def test_a_table_that_is_dropped_or_emptied_is_loaded_again():
    for sql in ("DROP TABLE t", "DELETE FROM t", "SELECT 1"):
        assert ingest_text("n\n1\n").rows == 1
        with connect(SHOP_URL) as db:
            db.execute(sql)


def test_widening_keeps_the_users_indexes_and_views():
    ingest_text("id,n\n1,10\n", key=["id"])
    with connect(SHOP_URL) as db:
        db.run_script("CREATE INDEX by_n ON t (n); CREATE VIEW v AS SELECT sum(n) FROM t")
        ingest_text("id,n\n1,9\n2,0.5\n")
        assert db.query("SELECT * FROM v") == [(9.5,)]
        assert db.query("SELECT name FROM pragma_index_list('t')") == [("by_n",)]


def test_a_column_that_the_user_has_made_again_is_theirs():
    ingest_text("n\n10\n")
    with connect(SHOP_URL) as db:
        db.run_script("DROP TABLE t; CREATE TABLE t (n BIGINT)")
    with pytest.raises(UserError, match="not a whole number"):
        ingest_text("n\n10.49\n")


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("in.json", '{"page": 1, "data": [{"id": "07", "n": 2.5}]}', {}),
        ("in.jsonl", '{"id": "07", "n": 2.5}\n', {}),
        ("in.xml", "<all><row id='07'><n>2.5</n></row></all>", {}),
        ("in.txt", "07 2.5\n", {"widths": "3,3", "columns": "id,n"}),
    ],
)
def test_each_format_gives_the_same_row(name, text, options):
    ingest_text(text, name, **options)
    with zipfile.ZipFile("again.zip", "w") as archive:
        archive.write(name)
    assert ingest("again.zip", table="t", db=SHOP_URL).known == 1
    assert shop_rows() == [("07", 2.5)]


def test_a_query_keeps_its_types():
    with connect("sqlite:///from.db") as db:
        load_rows(db, "a", ["code", "n"], [["12", 1], ["13", 2]], types={"n": "INTEGER"})
    ingest("sqlite:///from.db#SELECT * FROM a WHERE n > 1", table="t", db=SHOP_URL)
    assert shop_rows() == [("13", 2)]


def test_loadcsv_makes_text_and_converts_for_typed_columns():
    Path("in.csv").write_text("day;n\n15/04/2021;1.000,5\n")
    with connect(SHOP_URL) as db:
        db.execute("CREATE TABLE typed (day DATE, n DECIMAL(9,2))")
    for table in ("t", "typed"):
        loadcsv(Path("in.csv"), table, SHOP_URL)
    assert (shop_rows(), shop_rows("typed")) == ([("15/04/2021", "1.000,5")], [("2021-04-15", 1000.5)])


def test_a_profile_shows_what_ingest_would_ask():
    Path("tools.csv").write_text("tool,v\na,1.1\nb,1.10\n")
    assert "column 'v': '1.10' may be a version" in profile("tools.csv")


def test_a_profile_shows_all_of_a_columns_spelling():
    Path("prices.csv").write_text("item;price\nTea;12,50 EUR\nJam;3,10 EUR\n")
    assert "DECIMAL(15,2) (decimal comma, in EUR)" in profile("prices.csv")


def test_a_profile_describes_each_column():
    Path("sales.csv").write_text("day,<b>,qty\n03/04/2021,x,9\n05/04/2021,x,10\n,y,1O\n06/04/2021,z,10\n")
    found = json.loads(profile("sales.csv", json=True))
    day, _, qty = found["columns"]
    assert (day["type"], day["nulls"], "--dates" in day["question"]) == ("DATE", 1, True)
    assert (qty["distinct"], qty["least"], qty["greatest"], qty["commonest"][0]) == (2, "9", "10", ["10", 2])
    assert [(misfit["line"], misfit["value"]) for misfit in qty["misfits"]] == [(4, "1O")]
    assert found["create_table"].startswith('CREATE TABLE "sales" (\n    "day" DATE,')
    assert "2021-04-03  2021-04-06" in profile("sales.csv", dates="dmy")
    profile("sales.csv", out=Path("sales.html"))
    page = Path("sales.html").read_text()
    assert ("<b>" in page, "&lt;b&gt;" in page, "<rect" in page) == (False, True, True)
