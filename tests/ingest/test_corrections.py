"""Files that correct, replace or only resemble those that are loaded."""

import os
import zipfile
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest
from etl.database import connect
from etl.ingesting import ingest
from etl.profile_command import profile
from utils.errors import UserError

DB = "sqlite:///t.db"
SUFFIXES = ["-corrige", " (1)", " corrigé", "_v2", ".new"]


def write(name, *rows, header="id,day,amount"):
    """Write a file. In its rows, @2 stands for the 2nd of March."""
    Path(name).write_text("\n".join([header, *rows, ""]).replace("@", "2026-03-0"), "utf-8")
    return name


def load(*names, db=DB, **options):
    return ingest(*names, table="t", db=db, **options)


def amounts(url=DB):
    with connect(url) as db:
        return sorted(amount for (amount,) in db.query("SELECT amount FROM t"))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("option", [{"key": ["id"]}, {"replace": ["day"]}], ids=str)
def test_a_name_comes_before_those_that_extend_it(suffix, option):
    names = [write(f"s_2026-03-02{suffix}.csv", "1,@2,7"), write("s_2026-03-02.csv", "1,@2,5")]
    with pytest.raises(UserError, match="wins"):
        load("*.csv", **option)
    load(*names, order="name", again=True)
    assert amounts() == [7]


def test_the_members_of_a_zip_are_ordered_too():
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write(write("s-new.csv", "1,@2,7"))
        archive.write(write("s.csv", "1,@2,5"))
    load("all.zip", key=["id"], order="name")
    assert amounts() == [7]


@pytest.mark.parametrize("option", [{"key": ["id"]}, {"replace": ["day"]}], ids=str)
def test_an_original_does_not_undo_its_correction(option):
    load(write("s_2026-03-02-new.csv", "1,@2,7"), **option)
    with pytest.raises(UserError, match="named like a correction"):
        load(write("s_2026-03-02.csv", "1,@2,5"))
    assert amounts() == [7]


def test_a_key_must_be_unique_in_the_table(url):
    load(write("a.csv", "1,@2,5", "1,@3,6"), db=url)
    with pytest.raises(UserError, match=r"(?s)not unique in the table: 2 rows have '1'.*drop the table"):
        load(write("b.csv", "1,@2,7"), db=url, key=["id"])
    load("b.csv", db=url, key=["id", "day"])
    assert amounts(url) == [6, 7]


@pytest.mark.parametrize("name", ["s_2026-03-02_corrected.csv", "s_2026-03-02.csv", "fix_02.03.2026.csv"])
@pytest.mark.parametrize("second", ["2,@2,21", "2,@2,20"])
def test_a_correction_is_not_added_in_silence(url, name, second):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@2,20"), db=url, repeats="drop")
    with pytest.raises(UserError, match=r"(?s)line 2: it seems to correct.*`--replace day`.*`--key id`"):
        load(write(name, "1,@2,11", second), db=url)
    assert amounts(url) == [10, 20]


def test_a_correction_is_known_by_several_columns():
    load(write("s.csv", "1,a,1.5", "1,b,2.5", "2,a,9.5", header="id,item,amount"))
    with pytest.raises(UserError, match="--key id item"):
        load(write("s (1).csv", "1,a,1.0", "1,b,2.0", "2,a,9.0", header="id,item,amount"))
    assert load("s (1).csv", repeats="keep").rows == 3


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ("a_2026-03-02.csv", "b_2026-03-02.csv", ["1,@2,B,11", "2,@2,B,21"]),
        ("s_2026-03-02_part1.csv", "s_2026-03-02_part2.csv", ["3,@2,A,10", "4,@2,A,20"]),
        ("s_2026-03-02.csv", "s_2026-03-02_part2.csv", ["3,@2,A,10", "4,@2,A,20"]),
        ("s.csv", "s (1).csv", ["1,@3,A,10", "2,@3,A,20"]),
    ],
)
def test_other_shops_parts_and_days_are_just_added(first, second, rows):
    load(write(first, "1,@2,A,10", "2,@2,A,20", header="id,day,shop,amount"))
    assert load(write(second, *rows, header="id,day,shop,amount")).rows == 2


@pytest.mark.parametrize("earlier", [{}, {"replace": ["day"]}, {"key": ["id"]}], ids=str)
def test_a_day_is_replaced_after_later_days(url, earlier):
    os.utime(write("s_2026-03-02.csv", "1,@2,10", "2,@2,20", "3,@2,45"), (1e9, 1e9))
    os.utime(write("s_2026-03-03.csv", "4,@3,40"), (1e9, 1e9))
    load("*.csv", db=url, **earlier)
    write("s_2026-03-03_new.csv", "4,@3,41")
    assert load("*.csv", db=url, replace=["day"]).deleted == 1
    write("s_2026-03-02_new.csv", "1,@2,11", "2,@2,20")
    assert str(load("*.csv", db=url)) == "t: 2 rows loaded from 1 file, 3 earlier rows deleted, 3 already loaded"
    assert (load("*.csv", db=url).files, amounts(url)) == (0, [11, 20, 41])


def test_an_older_export_does_not_replace_a_newer_one(url):
    load(write("s_2026-03-02.csv", "1,@1,10", "2,@2,20"), db=url, replace=["day"])
    load(write("s_2026-03-03.csv", "2,@2,22", "3,@3,30"), db=url)
    with pytest.raises(UserError, match="later date"):
        load(write("s_2026-03-02_new.csv", "1,@1,11", "2,@2,21"), db=url)
    assert amounts(url) == [10, 22, 30]


@pytest.mark.parametrize("earlier", [{}, {"replace": ["day", "id"]}], ids=str)
def test_one_shop_does_not_replace_another(url, earlier):
    load(write("a_2026-03-02.csv", "1,@2,10"), write("b_2026-03-02.csv", "2,@2,20"), db=url, **earlier)
    for name in ("b_2026-03-02_new.csv", "c_2026-03-02.csv"):
        with pytest.raises(UserError, match=r"may be from a_2026-03-02\.csv"):
            load(write(name, "2,@2,21"), db=url, replace=["day"])
    load("b_2026-03-02_new.csv", db=url, replace=["day", "id"])
    assert amounts(url) == [10, 21]


def test_a_late_row_replaces_its_day_only_if_the_user_insists():
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@2,20", "3,@2,45"), replace=["day"])
    with pytest.raises(UserError, match="would delete 3 rows with day '2026-03-02', and has 0 of them"):
        load(write("s_2026-03-03.csv", "4,@2,5", "5,@3,6"))
    assert (load("s_2026-03-03.csv", again=True).deleted, amounts()) == (3, [5, 6])


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        (["1,@2,5", "2,,6"], "day", "line 3: day has no value"),
        (["1,@2,5"], "days", "--replace names 'days'"),
        (["1,@2 09:00,5", "2,@2 10:00,6"], "day", "times of day"),
        (["1,@2,5", "1,@2,6"], "day", "here and on line 2"),
    ],
)
def test_a_file_that_fails_deletes_nothing(url, rows, column, message):
    load(write("s.csv", "1,@2,10"), db=url, key=["id"])
    with pytest.raises(UserError, match=message):
        load(write("s.csv", *rows), db=url, replace=[column])
    assert amounts(url) == [10]


@pytest.mark.parametrize("url", ["duckdb", pytest.param("postgresql", marks=pytest.mark.engine)], indirect=True)
def test_durations_can_be_summed_as_the_message_says(url):
    book = openpyxl.Workbook()
    for row in [["n", "Hours"], [1, timedelta(hours=7.5)], [5, timedelta(hours=26)], [3, timedelta(hours=1)]]:
        book.active.append(row)
    book.save("h.xlsx")
    with pytest.raises(UserError, match=r"(?s)a duration.*`--type Hours=text`"):
        load("h.xlsx", db=url)
    with pytest.raises(UserError, match="Use text, integer"):
        load("h.xlsx", db=url, type=["Hours=interval"])
    load("h.xlsx", db=url, type=["Hours=text"])
    with connect(url) as db:
        assert db.query('SELECT sum(extract(epoch FROM CAST("Hours" AS INTERVAL))) / 3600 FROM t') == [(34.5,)]


def test_a_row_is_quoted_as_its_file_has_it():
    write("s.csv", "Tea;1\xa0000,25", "Jam;79,50", "Total;1\xa0079,75", header="item;amount")
    with pytest.raises(UserError, match="'Total;1 079,75' looks like a total"):
        load("s.csv")


def test_profile_says_that_it_does_not_use_what_a_table_remembers():
    Path("s.csv").write_bytes("item,n\nCafé,2\n".encode("cp1252"))
    with pytest.raises(UserError, match="does not use the options that t remembers"):
        profile("s.csv", table="t")


@pytest.mark.parametrize("name", ["s_2026-03-02_part2.csv", "s_2026-03-02.csv", "s_2026-03-03.csv"])
@pytest.mark.parametrize("rows", [["3,@2,A,10", "4,@2,A,20"], ["3,@2,A,7", "1,@3,A,8"], ["1,@2,B,11", "2,@2,B,21"]])
def test_a_day_is_not_replaced_by_other_rows(url, name, rows):
    header = "id,day,shop,amount"
    load(write("s_2026-03-02.csv", "1,@2,A,10", "2,@2,A,20", header=header), db=url, replace=["day"])
    with pytest.raises(UserError, match="would delete 2 rows with day '2026-03-02', and has 0 of them"):
        load(write(name, *rows, header=header), db=url)
    assert amounts(url) == [10, 20]


@pytest.mark.parametrize(
    ("header", "old", "new", "expected"),
    [
        ("day,amount", ["@1,5", "@2,6"], ["@1,7", "@2,8"], [7, 8]),
        ("id,day,amount", ["1,@1,5", "2,@1,6", "1,@2,3"], ["1,@1,7", "2,@1,8", "1,@2,9"], [7, 8, 9]),
        ("item,day,amount", [",@2,5", ",@2,5", "a,@2,6"], [",@2,5", ",@2,5", "a,@2,7"], [5, 5, 7]),
    ],
    ids=["a row a day", "ids start again each day", "no id"],
)
def test_a_correction_needs_no_unique_id(url, header, old, new, expected):
    load(write("s.csv", *old, header=header), db=url, replace=["day"])
    load(write("s_new.csv", *new, header=header), db=url)
    assert amounts(url) == expected


def test_a_correction_of_one_part_does_not_delete_the_other(url):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@2,20"), db=url, replace=["day"])
    load(write("s_2026-03-02_part2.csv", "3,@2,45"), db=url, replace=[""])
    with pytest.raises(UserError, match=r"would delete 3 rows .* has 2 of them"):
        load(write("s_2026-03-02_v2.csv", "1,@2,11", "2,@2,20"), db=url, replace=["day"])
    load(write("s_2026-03-02_v2.csv", "1,@2,11", "2,@2,20", "3,@2,45"), db=url, replace=["day"])
    assert amounts(url) == [11, 20, 45]


def test_rows_that_the_user_added_are_not_deleted_in_silence(url):
    with connect(url) as db:
        db.execute("CREATE TABLE t (id INTEGER, day DATE, amount INTEGER)")
        db.execute("INSERT INTO t VALUES (1, '2026-03-02', 10), (99, '2026-03-02', 3)")
    with pytest.raises(UserError, match="has 1 of them"):
        load(write("s.csv", "1,@2,11", "2,@2,20"), db=url, replace=["day"])
    assert (load("s.csv", db=url, replace=["day"], again=True).deleted, amounts(url)) == (2, [11, 20])


@pytest.mark.parametrize("name", ["s_2026-03-02.csv", "s_2026-03-02_new.csv"])
@pytest.mark.parametrize("rows", [["1,@2,10", "2,@2,20"], ["1,@2,10"], ["1,@3,10", "2,@3,20"], []])
def test_a_correction_does_not_leave_a_day_of_its_original_behind(url, name, rows):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@9,20"), db=url, replace=["day"])
    with pytest.raises(UserError, match=r"seems to correct s_2026-03-02\.csv, whose rows with day .* would stay"):
        load(write(name, *rows), db=url)
    assert amounts(url) == [10, 20]


def test_a_correction_loads_once_the_rows_that_it_lacks_are_deleted(url):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@9,20"), db=url, replace=["day"])
    with connect(url) as db:
        db.execute("DELETE FROM t WHERE id = 2")
    load(write("s_2026-03-02_new.csv", "1,@2,10", "2,@2,21"), db=url)
    assert amounts(url) == [10, 21]


def test_the_first_use_of_replace_leaves_no_rows_of_the_original_behind(url):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@9,20"), db=url)
    with pytest.raises(UserError, match="1 row of which would stay"):
        load(write("s_2026-03-02_new.csv", "1,@2,10", "2,@2,20"), db=url, replace=["day"])


def test_an_export_of_the_last_days_keeps_the_days_before(url):
    load(write("s.csv", "1,@1,10", "2,@2,20", "3,@2,5"), db=url, replace=["day"])
    load(write("s.csv", "2,@2,21", "3,@2,5", "4,@3,40", "5,@3,1"), db=url)
    load(write("s.csv", "2,@2,21", "3,@2,5", "4,@3,40", "6,@4,2"), db=url)
    load(write("s.csv", "2,@2,21", "4,@3,40", "6,@4,2"), db=url)
    assert amounts(url) == [2, 10, 21, 40]


def test_an_export_that_begins_at_noon_does_not_delete_the_morning(url):
    load(write("s_2026-03-02.csv", "1,@2,10", "2,@2,20", "3,@2,45"), db=url, replace=["day"])
    with pytest.raises(UserError, match="has 2 of them"):
        load(write("s_2026-03-03.csv", "2,@2,20", "3,@2,45", "4,@3,6"), db=url)


def test_a_mended_date_is_not_doubled_but_a_key_moves_its_row(url):
    load(write("s.csv", "1,@2,10", "2,@9,20"), db=url, replace=["day"])
    with pytest.raises(UserError, match="'2026-03-09' would stay"):
        load(write("s_new.csv", "1,@2,10", "2,@2,21"), db=url)
    load("s_new.csv", db=url, key=["id"])
    assert amounts(url) == [10, 21]


def test_each_shop_corrects_its_own_file():
    header = "id,day,shop,amount"
    load(write("s_2026-03-02.csv", "1,@2,A,10", header=header), replace=["day"])
    with pytest.raises(UserError, match="has 0 of them"):
        load(write("s_2026-03-02_b.csv", "1,@2,B,20", header=header))
    load("s_2026-03-02_b.csv", replace=["day", "shop"])
    load(write("s_2026-03-02_b_new.csv", "1,@2,B,21", header=header))
    assert amounts() == [10, 21]


@pytest.mark.parametrize("option", [{"key": ["id"]}, {"replace": ["day"]}], ids=str)
def test_loading_a_pattern_again_does_not_undo_a_correction_that_it_misses(option):
    load(write("s_1.csv", "1,@2,10"), write("s_2.csv", "2,@3,20"), order="name", **option)
    load(write("s_1_new.csv", "1,@2,11"))
    with pytest.raises(UserError, match="named like a correction"):
        load("s_?.csv", again=True)
    load("*.csv", again=True)
    assert amounts() == [11, 20]
