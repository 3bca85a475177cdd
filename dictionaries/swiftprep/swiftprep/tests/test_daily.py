"""A feed's days, on SQLite."""

import json
import os
import sys
import time
import zipfile
from pathlib import Path

import pytest
from etl.database import connect
from utils.errors import UserError

from swiftprep.daily import convert_zip, dailyswift, process_queue, process_zip, queue_zips, run_batch_step, unpack_zip
from swiftprep.listings import (
    list_loaded,
    list_never_loaded,
    list_zips,
    missing_columns,
    queue_sizes,
    scan_headers,
    show_log,
)
from swiftprep.settings import read_settings
from swiftprep.starter import write_settings


def set_feed(more="", update="INSERT INTO sales SELECT day, qty FROM stage"):
    Path("swiftprep.toml").write_text(f"""
        database = "sqlite:///shop.db"
        reporting = ["sales"]
        setup = ["CREATE TABLE IF NOT EXISTS stage (day DATE, qty INT)",
                 "CREATE TABLE IF NOT EXISTS sales (day DATE, qty INT)"]
        update = "{update}"
        {more}
        staging.stage = "sales*"
    """)


def send_day(name, text, folder="inbox"):
    """Deliver a file, newer than any before it. A zip holds the text as sales.csv."""
    os.makedirs(folder, exist_ok=True)
    if (path := Path(folder, name)).suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("sales.csv", text)
    else:
        path.write_text(text)
    os.utime(path, ns=(time.time_ns(),) * 2)


def reported_quantities():
    with connect("sqlite:///shop.db") as db:
        return [qty for (qty,) in db.query("SELECT qty FROM sales")]


def test_missed_days_are_caught_up_oldest_first_in_any_format():
    set_feed()
    send_day("z.zip", "day,qty\n2021-04-01,1\n")
    send_day("sales 2.csv", "day,qty\n2021-04-02,2\n")
    send_day("sales 3.json", '[{"day": "2021-04-03", "qty": 3}]')
    send_day("a.zip", "day,qty\n2021-04-04,4\n")
    for mode in ("partial", "partial", "full"):
        dailyswift(mode=mode)
        assert reported_quantities() == [1, 2, 3, 4]


def test_a_resent_file_is_known_by_its_rows():
    set_feed()
    send_day("a.zip", "day,qty\n2021-04-01,1\n2021-04-01,2\n")
    send_day("b.zip", "qty;day\r\n2;2021-04-01\r\n1; 2021-04-01\r\n")
    send_day("sales.csv", "day,qty\n2021-04-01,1\n2021-04-01,2\n")
    for mode in ("partial", "full"):
        dailyswift(mode=mode)
        assert (reported_quantities(), list(list_never_loaded())) == ([1, 2], [])


def test_a_bad_day_fails_every_run_and_holds_up_no_other():
    set_feed()
    send_day("a.zip", 'day,qty\n"2021-04-01\n",1\nsoon,1\n')
    send_day("b.zip", "day,qty\n2021-04-02,10\n")
    for _ in range(2):
        with pytest.raises(UserError, match=r"a\.zip: sales\.csv, line 4, column 'day'"):
            dailyswift()
        assert reported_quantities() == [10]
    set_feed("max_rejects = 1")
    dailyswift()
    assert reported_quantities() == [10, 1]


def test_the_options_of_ingest_are_settings():
    set_feed()
    send_day("a.zip", "day;pieces\n03/04/2021;1.000\n")
    for more, asked in [("", 'rename = \\["pieces=qty"\\]'), ('rename.pieces = "qty"', 'dates = "dmy"')]:
        set_feed(more)
        with pytest.raises(UserError, match=asked):
            dailyswift()
    set_feed('rename.pieces = "qty"\ndates = "dmy"\ndecimal = ","')
    dailyswift()
    assert reported_quantities() == [1000]


def test_a_new_column_is_staged_unless_the_update_cannot_take_it():
    set_feed(update="INSERT INTO sales SELECT * FROM stage")
    send_day("a.zip", "day,qty,promo\n2021-04-01,1,yes\n")
    send_day("b.zip", "day,qty\n2021-04-02,2\n")
    with pytest.raises(UserError, match="new column 'promo'"):
        dailyswift()
    assert reported_quantities() == [2]
    set_feed()
    for mode in ("partial", "full"):
        dailyswift(mode=mode)
        assert sorted(reported_quantities()) == [1, 2]


def test_an_update_may_be_a_step_job_whose_checks_count():
    Path("report.sql").write_text(
        "-- target=output.main.sales\nselect * from stage;\n"
        "-- target=check.no_negative\nselect count(*) as actual, 0 as expected from stage where qty < 0;\n"
    )
    set_feed(update="report.sql")
    send_day("a.zip", "day,qty\n2021-04-01,-5\n")
    send_day("b.zip", "day,qty\n2021-04-02,2\n")
    with pytest.raises(UserError, match=r"(?s)a\.zip.*no_negative"):
        dailyswift()
    assert (reported_quantities(), list(list_never_loaded())) == ([2], ["a.zip"])


def test_the_commands_fetch_load_and_list():
    set_feed('source = "outgoing"')
    send_day("a.zip", "day,qty\n2021-04-01, 1\n", "outgoing")
    dailyswift()
    assert "a.zip" in next(list_loaded())
    assert "stage\tqty\ta.zip: sales.csv" in scan_headers()
    assert any("report\tok" in line for line in show_log())
    assert Path(convert_zip("a.zip").split("\t")[0]).read_text() == "day\tqty\n2021-04-01\t1\n"


def test_a_correction_of_an_older_file_at_the_source_is_noticed():
    set_feed('source = "outgoing"')
    send_day("a.zip", "day,qty\n2021-04-01,1\n", "outgoing")
    send_day("b.zip", "day,qty\n2021-04-02,2\n", "outgoing")
    dailyswift()
    send_day("a.zip", "day,qty\n2021-04-01,10\n", "outgoing")
    for _ in range(2):
        with pytest.raises(UserError, match="a different file of this name"):
            dailyswift()
    dailyswift(mode="full")
    assert reported_quantities() == [10, 2]


def test_deliveries_can_be_looked_at_and_loaded_one_by_one():
    set_feed()
    send_day("a.zip", "day,qty\n2021-04-01,1\n")
    send_day("b.zip", "day,qty,promo\n2021-04-02,2,yes\n")
    process_zip("a.zip")
    assert [line.split("\t")[0] for line in list_zips()] == ["a.zip", "b.zip"]
    assert list(missing_columns()) == ["stage\tpromo\tb.zip: sales.csv"]
    assert Path(unpack_zip("b.zip")).read_text().endswith("2,yes\n")
    queue_zips()
    assert list(queue_sizes()) == ["b.zip\t147\t31"]
    process_queue()
    assert (reported_quantities(), list(queue_sizes())) == ([1, 2], [])


def test_a_batch_step_is_logged():
    set_feed(f"steps.cube = {json.dumps([sys.executable, '-c', 'print(6 * 7)'])}")
    run_batch_step("cube")
    assert "42" in Path("work/programs.log").read_text().splitlines()


def test_the_starter_settings_can_be_read_and_replace_no_others():
    write_settings()
    assert read_settings(Path("swiftprep.toml")).staging == {"stage_sales": "*.csv"}
    with pytest.raises(UserError, match="exists already"):
        write_settings()
