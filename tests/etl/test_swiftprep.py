import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from random import Random

import pytest
from etl.audit import audit_log
from etl.database import connect
from servers import PASSWORD
from swiftprep.daily import convert_zip, dailyswift, process_queue, process_zip, queue_zips, run_batch_step, unpack_zip
from swiftprep.job import open_job
from swiftprep.listings import (
    list_loaded,
    list_never_loaded,
    list_zips,
    missing_columns,
    queue_sizes,
    scan_headers,
    show_log,
)
from swiftprep.settings import Settings, read_settings
from utils.dates import weekday
from utils.errors import UserError

ROOT = Path(__file__).parents[2]
ENGINES = ["duckdb", "sqlite", pytest.param("postgresql", marks=pytest.mark.engine)]
every_engine = pytest.mark.parametrize("url", ENGINES, indirect=True)


@pytest.fixture
def url(request):
    engine = getattr(request, "param", "sqlite")
    return request.getfixturevalue("postgres_url") if engine == "postgresql" else f"{engine}:///reports.db"


@pytest.fixture
def feed(url):
    return Settings(
        database=url,
        staging={"stage": "sales*.csv"},
        reporting=["sales"],
        setup=["CREATE TABLE IF NOT EXISTS sales (upc TEXT, qty INTEGER)"],
        update=["INSERT INTO sales SELECT upc, CAST(qty AS INTEGER) FROM stage"],
    )


def deliver(name, text="upc,qty\n007,1\n", folder="inbox", **members):
    """Put a zip in a folder, newer than any before it."""
    os.makedirs(folder, exist_ok=True)
    with zipfile.ZipFile(path := Path(folder, name), "w") as archive:
        for member, content in {"sales.csv": text, **members}.items():
            if content is not None:
                archive.writestr(member, content)
    os.utime(path, ns=(time.time_ns(),) * 2)
    return path


def sales(feed, table="sales"):
    with connect(feed.database) as db:
        return sorted(db.query(f"SELECT * FROM {table}"))


def first_fields(lines):
    return [line.split("\t")[0] for line in lines]


@every_engine
def test_a_zip_is_loaded_once_under_any_name(feed):
    deliver("a.zip", **{"east/SALES 2.CSV": "Title\n\nQTY;UPC\n2;008\n", "__MACOSX/._sales.csv": "\0"})
    dailyswift(feed)
    dailyswift(feed)
    shutil.copy("inbox/a.zip", "inbox/b.zip")
    for mode in ("partial", "full", "reindex"):
        dailyswift(feed, mode)
        assert sales(feed) == [("007", 1), ("008", 2)]
    assert (first_fields(list_loaded(feed)), list(list_never_loaded(feed))) == (["a.zip"], [])


@pytest.mark.parametrize("name", ["sales.csv", "Archive/sales.csv", "new folder\\sales (1).csv"])
def test_a_zip_that_is_made_again_is_not_loaded_twice(feed, name):
    feed = replace(feed, ignore=["*.txt"])
    deliver("a.zip")
    dailyswift(feed)
    extras = {"__MACOSX/._sales.csv": "\0", ".DS_Store": "\0", "Archive/": "", "README.txt": "Sent again."}
    deliver("Archive.zip", None, **{name: "upc,qty\n007,1\n", **extras})
    for mode in ("partial", "full"):
        dailyswift(feed, mode)
        assert sales(feed) == [("007", 1)]


def test_a_zip_may_lack_only_what_is_optional(feed):
    feed = replace(feed, staging={**feed.staging, "refunds": "refunds.csv"})
    deliver("a.zip")
    with pytest.raises(UserError, match=r"a\.zip: it has no file for refunds"):
        dailyswift(feed)
    dailyswift(replace(feed, optional=["refunds"]))
    deliver("b.zip", "upc\n008\n")
    with pytest.raises(UserError, match=r"b\.zip: sales\.csv: it has no column 'qty'"):
        dailyswift(replace(feed, optional=["refunds"]))
    dailyswift(replace(feed, optional=["refunds", "stage.QTY"]))
    assert sales(feed) == [("007", 1), ("008", None)]


def test_a_zip_does_not_count_as_loaded_by_empty_sql(feed):
    deliver("a.zip")
    with pytest.raises(UserError, match="no `update` SQL"):
        dailyswift(replace(feed, update=["\n"]))
    assert list(list_never_loaded(feed)) == ["a.zip"]


def test_a_setting_says_what_quotes_mean(feed):
    deliver("a.zip", 'upc,qty\n"7,1\n8",2\n')
    with pytest.raises(UserError, match="If no field is quoted, give `quoted = false`"):
        dailyswift(feed)
    Path("f.toml").write_text("quoted = false\nstaging.a = '*'")
    dailyswift(replace(feed, options=read_settings(Path("f.toml")).options))
    assert sales(feed) == [('"7', 1), ('8"', 2)]


def test_a_corrected_zip_keeps_its_turn_in_a_full_reload(feed):
    feed = replace(feed, update=["DELETE FROM sales WHERE upc IN (SELECT upc FROM stage)", *feed.update])
    for day, quantity in (("monday.zip", 1), ("tuesday.zip", 2)):
        deliver(day, f"upc,qty\n007,{quantity}\n")
        dailyswift(feed)
    deliver("monday.zip", "upc,qty\n007,1\n008,5\n")
    for _ in range(2):
        dailyswift(feed, "full")
        assert sales(feed) == [("007", 2), ("008", 5)]


def test_stage_only_and_the_queue(feed):
    for number in (1, 2, 3):
        deliver(f"{4 - number}.zip", f"upc,qty\n007,{number}\n")
    dailyswift(feed, "stage")
    assert (sales(feed, "stage"), sales(feed)) == ([("007", "3")], [])
    process_zip("1.zip", feed)
    assert list(list_never_loaded(feed)) == ["3.zip", "2.zip"]
    queue_zips(settings=feed)
    assert list(queue_sizes(feed)) == ["3.zip\t130\t14", "2.zip\t130\t14"]
    process_queue(feed)
    assert (len(sales(feed)), list(queue_sizes(feed))) == (3, [])
    assert first_fields(list_zips(feed)) == ["3.zip", "2.zip", "1.zip"]


def test_a_row_of_totals_can_be_dropped(feed):
    deliver("a.zip", "upc,qty\n007,2\nGrand Total:,2\n")
    dailyswift(replace(feed, options={"total_row": "drop"}))
    assert sales(feed) == [("007", 2)]


def test_reindexing_happens_on_its_weekday(feed):
    deliver("a.zip")
    for day, expected in (("", False), (weekday(date.today()), True)):
        dailyswift(replace(feed, reindex_day=day))
        assert any("\treindex\tok" in line for line in show_log(feed)) == expected


@every_engine
def test_a_correction_needs_a_full_reload_which_is_all_or_nothing(feed):
    deliver("a.zip")
    dailyswift(feed)
    deliver("b.zip", "upc,qty\n008,2\n")
    dailyswift(feed)
    deliver("a.zip", "upc,qty\n007,5\n")
    with pytest.raises(UserError, match="--mode full"):
        dailyswift(feed)
    with pytest.raises(UserError, match="the update SQL"):
        dailyswift(replace(feed, update=[*feed.update, "SELECT * FROM nowhere"]), "full")
    assert sales(feed) == [("007", 1), ("008", 2)]
    dailyswift(feed, "full")
    assert sales(feed) == [("007", 5), ("008", 2)]
    os.remove("inbox/b.zip")
    with pytest.raises(UserError, match=r"would lose the rows of b\.zip"):
        dailyswift(feed, "full")
    dailyswift(feed, "full", forget=True)
    assert sales(feed) == [("007", 5)]


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"sales.csv": "upc,qty\n1,2\n1,2,3\n"}, "bad.zip: sales.csv, line 3"),
        ({"sales.csv": "upc,pieces\n1,2\n"}, r'`rename = \["pieces=qty"\]`'),
        ({"sales.csv": "upc,qty\n001,many\n002,x\n", "sales2.csv": "upc,qty\n1,2,3\n"}, "sales2.csv, line 2"),
        ({"sales.csv": ("upc,qty\n" + "Молоко и хлеб,1\n").encode("cp1251")}, "with `encoding`"),
        ({"refunds.csv": "a\n1\n", "sales2.csv": "upc\n1\n"}, "bad.zip: refunds.csv: no staging table"),
        ({"sales.csv": "upc,qty\n1,2\nTotal,2\n"}, "looks like a total"),
        ({"sales.csv": "upc,qty\n001,2\n", "old/sales.csv": "upc,qty\n001,2\n"}, "old/sales.csv: it is a copy of"),
        ({"../sales.csv": ""}, "outside the folder"),
        ({}, "bad.zip: it is truncated"),
    ],
)
def test_a_bad_zip_is_named_and_does_not_hold_up_the_next_day(feed, members, said):
    deliver("a.zip")
    dailyswift(feed)
    bad = deliver("bad.zip", **members)
    bad.write_bytes(bad.read_bytes()[: None if members else 50])
    with pytest.raises(UserError, match=said):
        dailyswift(feed)
    assert "\tfailed\t" in list(show_log(feed))[-1]
    deliver("c.zip", "upc,qty\n009,1\n")
    with pytest.raises(UserError, match=said):
        dailyswift(feed)
    assert (sales(feed), list(list_never_loaded(feed))) == ([("007", 1), ("009", 1)], ["bad.zip"])
    bad.unlink()
    dailyswift(feed)


def test_headers_missing_columns_and_single_steps(feed):
    deliver("a.zip")
    process_zip("a.zip", feed)
    deliver("b.zip", "UPC,promo\n1, x\n")
    assert [line.split("\t")[1] for line in scan_headers(feed)] == ["upc", "qty", "promo"]
    assert list(missing_columns(feed)) == ["stage\tpromo\tb.zip: sales.csv"]
    assert Path(unpack_zip("b.zip", feed)).read_text() == "UPC,promo\n1, x\n"
    assert Path(convert_zip("b.zip", feed).removesuffix("\t1")).read_text() == "UPC\tpromo\n1\tx\n"


@pytest.mark.parametrize("reused", [False, True])
def test_a_name_that_the_source_uses_again(feed, reused):
    feed = replace(feed, source="outgoing", reused_names=reused)
    deliver("day.zip", folder="outgoing")
    dailyswift(feed)
    dailyswift(feed)
    deliver("day.zip", "upc,qty\n007,2\n", folder="outgoing")
    dailyswift(feed, "partial" if reused else "full")
    assert sales(feed) == ([("007", 1), ("007", 2)] if reused else [("007", 2)])
    assert len(list(Path("inbox").rglob("*.zip"))) == 2


@every_engine
def test_runs_do_not_overlap_even_from_another_work_folder(feed):
    deliver("a.zip")
    with open_job(feed):
        for other in (feed, replace(feed, work=Path("other"))):
            with pytest.raises(UserError, match="another run"):
                dailyswift(other)


@every_engine
def test_an_outside_loader_is_checked_by_its_row_count(feed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setenv("URL", feed.database)
    code = (
        "import os, sys, etl.database as d, etl.load as l; rows = [x.split() for x in open(sys.argv[2])];"
        " l.load_rows(d.connect(os.environ['URL']), sys.argv[1], rows[0], rows[1:])"
    )
    deliver("a.zip")
    with pytest.raises(UserError, match="took 0 of its 1 rows"):
        dailyswift(replace(feed, loader=["true"]))
    dailyswift(replace(feed, loader=[sys.executable, "-c", code, "{table}", "{file}"]), "full")
    assert sales(feed) == [("007", 1)]


def test_a_batch_step(feed):
    feed = replace(feed, steps={"cube": ["sh", "-c", "echo no cube; exit 4"]})
    with pytest.raises(UserError, match="status 4\nno cube"):
        run_batch_step("cube", feed)
    assert "\nno cube\n" in Path("work/programs.log").read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("imbox = 'a'", "no setting 'imbox'"),
        ("timeout = 'long'", "timeout must be float"),
        ("inbox = 'a'", "at least one table"),
        ("[staging]\na = '*'\ninbox = 'x'", "inbox stands below"),
        ("update = 'x'\n[staging]\na = '*'", "reporting must list"),
        ("source = '${NOT_SET}'\n[staging]\na = '*'", "NOT_SET"),
        ("update = 'x; COMMIT;'\nreporting = ['a']\n[staging]\na = '*'", "must not commit"),
        ("database = 'duckdb://'\nstaging.a = '*'", "in memory"),
        ("inbox = '~no-such-user'\nstaging.a = '*'", "home directory"),
        ("total_row = 'yes'", "must be 'refuse' or 'drop' or 'force' or 'keep'"),
        ("staging.a = '*'\nonly.a.inbox = 'x'", "no setting 'inbox'"),
        ("a = ", r"feed\.toml: Invalid"),
    ],
)
def test_bad_settings_are_named(text, said):
    Path("feed.toml").write_text(text)
    with pytest.raises(UserError, match=said):
        read_settings(Path("feed.toml"))


def test_paths_start_at_the_settings_file(write):
    folder = write({"f.toml": "\ufeffsetup = 'a.sql'\r\n[staging]\r\na = '*'", "a.sql": "SELECT 1"}).absolute()
    feed = read_settings(folder / "f.toml")
    assert (feed.setup, feed.inbox, feed.database) == (
        ["SELECT 1"],
        folder / "inbox",
        f"duckdb:///{folder}/swiftprep.duckdb",
    )


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    command = [sys.executable, "-m", "jodpy", "mls", "swiftprep", "-o", folder / "swiftprep.py"]
    subprocess.run(command, check=True, env={**os.environ, "JOD_HOME": str(folder)})
    return [sys.executable, "-I", folder / "swiftprep.py"]


@every_engine
def test_the_next_run_finishes_the_work_of_one_that_was_killed(feed, script):
    deliver("a.zip")
    dailyswift(feed)
    deliver("b.zip", "upc,qty\n008,2\n")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2e9) SELECT count(*) FROM n"
    started = {"duckdb": "COPY (SELECT 1) TO 'started'", "sqlite": "ATTACH 'started' AS started"}
    engine = feed.database.partition(":")[0]
    slow = [started[engine], endless] if engine in started else ["SELECT pg_sleep(3)"]
    given = {"database": feed.database, "reporting": feed.reporting, "update": feed.update + slow}
    lines = [f"{name} = {json.dumps(value)}" for name, value in given.items()]
    Path("swiftprep.toml").write_text("\n".join([*lines, "staging.stage = '*.csv'"]))

    def is_sleeping():
        with connect(feed.database) as db:
            return db.query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    with subprocess.Popen(script) as run:
        try:
            while not (Path("started").exists() if engine in started else is_sleeping()):
                assert run.poll() is None
                time.sleep(0.02)
        finally:
            run.kill()
    assert sales(feed) == [("007", 1)]
    while engine not in started and is_sleeping():
        time.sleep(0.1)
    deliver("c.zip", "upc,qty\n009,3\n")
    dailyswift(feed)
    assert sales(feed) == [("007", 1), ("008", 2), ("009", 3)]
    with connect(feed.database) as db:
        assert [entry.file for entry in audit_log(db) if entry.outcome == "running"] == ["b.zip"]


@pytest.mark.engine
@every_engine
def test_the_script_takes_zips_from_ftp_to_the_right_totals(url, script, ftp_server):
    rows, revenue = 0, 0
    for day in "12":
        make = [sys.executable, ROOT / "scripts/sales_feed.py", ftp_server.folder / f"día {day}.zip", "1", day]
        words = subprocess.check_output(make, text=True).replace(",", "").split()
        rows, revenue = rows + int(words[-4]), revenue + Decimal(words[-1])
    subprocess.run([*script, "write_settings"], check=True)
    settings = Path("swiftprep.toml").read_text().replace("duckdb:///sales.duckdb", url)
    Path("swiftprep.toml").write_text(f'source = "{ftp_server.url.replace(PASSWORD, "${SECRET}")}"\n{settings}')
    for arguments in ([], [], ["dailyswift", "--mode", "full"]):
        subprocess.run([*script, *arguments], check=True, env={"SECRET": PASSWORD, "LC_ALL": "C"})
        with connect(url) as db:
            [(count, total)] = db.query("SELECT sum(sales), sum(revenue) FROM daily_totals")
        assert (count, round(Decimal(total), 4)) == (rows, revenue)
    assert PASSWORD not in subprocess.check_output([*script, "show_log"], text=True, env={"SECRET": PASSWORD})


def test_a_zip_is_not_loaded_again_when_its_fingerprint_has_changed(feed):
    extra = {"sales-old.csv": "upc,qty\n001,5\n"}
    deliver("gone.zip", "upc,qty\n002,1\n")
    dailyswift(feed)
    Path("inbox/gone.zip").unlink()
    deliver("a.zip", **extra)
    dailyswift(feed)
    deliver("again.zip", **extra)
    dailyswift(replace(feed, ignore=["*-old.csv"]))
    assert sales(feed) == [("001", 5), ("002", 1), ("007", 1)]


DAY = "day,upc,qty\n2021-04-03,007,10.50\n2021-04-03,008,2.00\n2021-04-03,009,1.25\n2021-04-03,010,7.00\n"


@every_engine
@pytest.mark.parametrize(
    "text",
    [
        "day,upc,qty\n4/3/2021,7,10.5\n4/3/2021,8,2\n4/3/2021,9,1.25\n4/3/2021,10,7\n",
        "day;upc;qty\n03.04.2021;7;10,5\n03.04.2021;8;2\n03.04.2021;9;1,25\n03.04.2021;10;7\n",
        DAY.replace("7.00", "8.00"),
    ],
    ids=["saved-again", "saved-again-in-german", "corrected"],
)
def test_a_delivery_that_comes_again_changed_is_refused(feed, text):
    feed = replace(feed, update=["INSERT INTO sales SELECT upc, 1 FROM stage"], options={"type": ["upc=text"]})
    deliver("a.zip", DAY)
    dailyswift(feed)
    deliver("b.zip", text)
    for mode in ("partial", "full"):
        with pytest.raises(UserError, match=r"b\.zip: sales\.csv: it repeats rows of a\.zip"):
            dailyswift(feed, mode)
        assert len(sales(feed)) == 4
    os.remove("inbox/a.zip")
    dailyswift(feed, "full", forget=True)
    assert (len(sales(feed)), first_fields(list_loaded(feed))) == (4, ["b.zip"])


@pytest.mark.parametrize("allowed", ["stores", "b.zip"])
def test_a_table_or_a_delivery_may_be_allowed_to_repeat_rows(feed, allowed):
    feed, stores = replace(feed, staging={**feed.staging, "stores": "stores.csv"}), {"stores.csv": "id\n1\n2\n"}
    deliver("a.zip", **stores)
    deliver("b.zip", "upc,qty\n008,2\n", **stores)
    with pytest.raises(UserError, match=f'add "{allowed}"'):
        dailyswift(feed)
    for mode in ("partial", "full"):
        dailyswift(replace(feed, may_repeat=[allowed]), mode)
        assert sales(feed) == [("007", 1), ("008", 2)]


def days(*numbers, rows=3000):
    return "day,upc,qty\n" + "".join(f"2021-04-{day:02},{upc},1\n" for day in numbers for upc in range(rows))


@pytest.mark.parametrize(
    ("header", "spelled"),
    [
        ("day,upc,qty", "2021-04-{day:02},{upc},1"),
        ("qty;day;upc", "1,00;{day:02}.04.2021;{upc:05}"),
        ("day,upc,qty,promo", "4/{day}/2021,{upc},1,no"),
        ("day,upc", "2021-04-{day:02},{upc}"),
    ],
    ids=["as-it-was", "respelled", "with-a-new-column", "less-a-column"],
)
def test_one_row_from_the_middle_of_an_old_delivery_is_refused(feed, header, spelled):
    feed = replace(feed, optional=["qty"])
    for day in (1, 2):
        deliver(f"{day}.zip", days(day))
    dailyswift(feed)
    rows = [(3, upc) for upc in range(100)] + [(1, 1417)] + [(4, upc) for upc in range(100)]
    deliver("3.zip", "\n".join([header, *(spelled.format(day=day, upc=upc) for day, upc in rows)]))
    for mode in ("partial", "full"):
        with pytest.raises(UserError, match=r"it repeats rows of 1\.zip"):
            dailyswift(feed, mode)
    assert len(sales(feed)) == 6000


@pytest.mark.parametrize("days", [("2021-03-04", "2021-04-03"), ("3/4/2021", "4/3/2021")])
def test_the_fourth_of_march_is_not_the_third_of_april(feed, days):
    for number, day in enumerate(days):
        deliver(f"{number}.zip", f"day,upc,qty\n{day},007,1\n{day},008,1\n")
    dailyswift(feed)
    assert len(sales(feed)) == 4


def test_a_new_time_of_export_does_not_hide_a_repeat(feed):
    for hour in (10, 11):
        rows = (f"2021-04-01,{upc},1,2021-04-02 {hour}:30:00" for upc in range(3))
        deliver(f"{hour}.zip", "\n".join(["day,upc,qty,exported", *rows]))
    with pytest.raises(UserError, match=r"it repeats rows of 10\.zip"):
        dailyswift(feed)


def undated(rows):
    return "upc,qty\n" + "".join(f"{upc},{qty}\n" for upc, qty in rows)


@pytest.mark.parametrize("kinds", [10, 5000], ids=["few-kinds-of-row", "many-kinds-of-row"])
def test_rows_with_no_date_may_be_alike_by_chance_but_files_may_not_overlap(feed, kinds):
    random = Random(1)
    rows = [(random.randrange(kinds), random.randint(1, 2)) for _ in range(3000)]
    for start in range(0, 2500, 500):
        deliver(f"{start}.zip", undated(rows[start : start + 500]))
    dailyswift(feed)
    deliver("late.zip", undated(rows[440:500] + rows[2500:]))
    with pytest.raises(UserError, match=r"it repeats rows of 0\.zip"):
        dailyswift(feed)
    assert len(sales(feed)) == 2500


def test_one_repeated_row_is_refused_if_a_column_identifies_the_rows(feed):
    deliver("a.zip", undated((upc, 1) for upc in range(30)))
    deliver("b.zip", undated((upc, 1) for upc in (31, 32, 17, 33)))
    with pytest.raises(UserError, match=r"it repeats rows of a\.zip"):
        dailyswift(feed)


def test_codes_that_have_lost_their_zeros_are_asked_about(feed):
    deliver("a.zip", "upc,qty\n00123,1\n")
    deliver("b.zip", "upc,qty\n456,2\n")
    with pytest.raises(UserError, match=r"(?s)b\.zip.*leading zeros.*upc=text"):
        dailyswift(feed)
    dailyswift(replace(feed, options={"type": ["upc=text"]}))
    assert sales(feed) == [("00123", 1), ("456", 2)]


def test_a_zip_may_not_hold_a_file_beside_its_correction(feed):
    deliver("a.zip", days(1, rows=10), **{"sales corrected.csv": days(1, rows=10).replace("7,1", "7,2")})
    with pytest.raises(UserError, match=r"(?s)or nearly so.*may_repeat"):
        dailyswift(feed)


@pytest.mark.parametrize("allowed", ["a.zip", "stage"])
def test_files_of_one_zip_may_be_alike_if_that_is_allowed(feed, allowed):
    deliver("a.zip", "upc,qty\na,0\nb,0\nc,0\nd,4\n", **{"sales south.csv": "upc,qty\na,0\nb,0\nc,0\nd,9\n"})
    dailyswift(replace(feed, may_repeat=[allowed]))
    assert len(sales(feed)) == 8


def test_the_same_bytes_for_another_table_are_another_delivery(feed):
    setup = [f"CREATE TABLE IF NOT EXISTS {table} (upc TEXT, qty INTEGER)" for table in ("stage", "refunds", "sales")]
    update = ["INSERT INTO sales SELECT * FROM stage UNION ALL SELECT upc, -qty FROM refunds"]
    staging = {**feed.staging, "refunds": "refunds*"}
    Path("inbox").mkdir()
    for name in ("sales.csv", "refunds.csv"):
        Path("inbox", name).write_text("upc,qty\n007,1\n")
    for mode in ("partial", "partial", "full"):
        dailyswift(replace(feed, setup=setup, update=update, staging=staging, optional=[*staging]), mode)
        assert sales(feed) == [("007", -1), ("007", 1)]


@pytest.mark.parametrize(
    ("setting", "usual", "odd", "exception"),
    [
        ("footer_lines = 1", "Tea,1\nGum,2\nEnd of file\n", "Tea,3\nGum,4\n", "footer_lines = 0"),
        ("total_row = 'drop'", "Tea,1\nGum,2\nTotal,3\n", "Tea,101\nGum,204\nOil,305\n", "total_row = 'keep'"),
    ],
)
def test_a_setting_for_all_files_drops_no_row_of_data(feed, setting, usual, odd, exception):
    def run(mode, more=""):
        Path("f.toml").write_text(f"{setting}\nstaging.a = '*'\n{more}")
        given = read_settings(Path("f.toml"))
        dailyswift(replace(feed, options=given.options, only=given.only), mode)

    deliver("a.zip", f"upc,qty\n{usual}")
    deliver("b.zip", f"upc,qty\n{odd}")
    with pytest.raises(UserError, match=r'under \[only\."b\.zip: sales\.csv"\]'):
        run("partial")
    for mode, name in (("partial", "b.zip: sales.csv"), ("full", "b.zip")):
        run(mode, f'[only."{name}"]\n{exception}')
        assert len(sales(feed)) == 2 + odd.count("\n")


@every_engine
def test_a_full_reload_does_not_double_a_table_that_is_not_listed(feed):
    setup = [*feed.setup, "CREATE TABLE IF NOT EXISTS codes (upc TEXT)"]
    feed = replace(feed, setup=setup, update=[*feed.update, "insert into codes select upc from stage"])
    deliver("a.zip")
    dailyswift(feed)
    with pytest.raises(UserError, match="List codes in `reporting`"):
        dailyswift(feed, "full")
    assert sales(feed, "codes") == [("007",)]


@pytest.mark.parametrize("mode", ["partial", "full"])
def test_a_snapshot_that_comes_back_is_not_taken_for_a_copy(feed, mode):
    feed = replace(feed, update=["DELETE FROM sales", *feed.update], may_repeat=["stage"])
    for name, quantity in (("mon.zip", 1), ("mon again.zip", 1), ("tue.zip", 2)):
        deliver(name, f"upc,qty\n007,{quantity}\n")
        dailyswift(feed, mode)
    deliver("wed.zip", "upc,qty\n007,1\n")
    with pytest.raises(UserError, match=r"wed\.zip: it has the rows of mon\.zip"):
        dailyswift(feed, mode)
    for _ in range(2):
        dailyswift(replace(feed, may_repeat=["stage", "wed.zip"]), mode)
        assert (sales(feed), first_fields(list_loaded(feed))) == ([("007", 1)], ["mon.zip", "tue.zip", "wed.zip"])


def test_a_snapshot_that_comes_back_under_a_reused_name_is_noticed(feed):
    feed = replace(feed, source="outgoing", reused_names=True, may_repeat=["stage"], pattern="day.zip")
    for quantity in (1, 2, 2):
        deliver("day.zip", f"upc,qty\n007,{quantity}\n", folder="outgoing")
        dailyswift(feed)
    deliver("day.zip", "upc,qty\n007,1\n", folder="outgoing")
    for _ in range(2):
        with pytest.raises(UserError, match="it has the rows of day-"):
            dailyswift(feed)
    assert len(list(list_zips(feed))) == 3


def test_a_plain_file_may_lack_only_what_is_optional(feed):
    Path("inbox").mkdir()
    Path("inbox/sales 1.csv").write_text("upc,qty\n001,1\n")
    with pytest.raises(UserError, match=r"sales 1\.csv: it has no file for stores"):
        dailyswift(replace(feed, staging={**feed.staging, "stores": "stores*.csv"}))


def test_a_full_reload_does_not_forget_another_feeds_deliveries(feed):
    deliver("a.zip")
    dailyswift(feed)
    deliver("b.zip", "upc,qty\n008,2\n", folder="other")
    other = replace(feed, inbox=Path("other"), staging={"refunds": "*.csv"}, reporting=[], update=["SELECT 1"])
    with pytest.raises(UserError, match=r"a\.zip was loaded into this database by another feed"):
        dailyswift(other, "full", forget=True)


@pytest.mark.engine
@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_a_full_reload_does_not_cascade_into_other_tables(feed):
    notes = "CREATE TABLE IF NOT EXISTS notes (upc TEXT REFERENCES sales ON DELETE CASCADE)"
    feed = replace(feed, setup=["CREATE TABLE IF NOT EXISTS sales (upc TEXT PRIMARY KEY, qty INTEGER)", notes])
    deliver("a.zip")
    with pytest.raises(UserError, match="emptying sales would change notes"):
        dailyswift(feed, "full")
    dailyswift(replace(feed, reporting=["notes", "sales"]), "full")
    assert sales(feed) == [("007", 1)]


def test_a_first_row_of_words_does_not_become_the_header_of_a_new_staging_table(feed):
    deliver("a.zip", "Ann,Oslo\nBob,Rome\nCarla,Lisbon\n")
    with pytest.raises(UserError, match="may be the header, or the first row"):
        dailyswift(feed, "stage")


def test_a_ledger_and_an_audit_table_of_the_last_release_still_work():
    shutil.copytree(Path(__file__).with_name("swiftprep-0.2.0"), ".", dirs_exist_ok=True)
    with closing(sqlite3.connect("shop.db")) as db:
        db.executescript(Path("shop.sql").read_text())
    feed = read_settings(Path("swiftprep.toml"))
    history = list(show_log(feed, last=0))
    Path("inbox/mon.zip").rename("inbox/mon again.zip")
    deliver("tue resent.zip", "upc,qty\r\n012,10\r\n007,2\r\n")
    deliver("mon resent.zip", "qty;upc\n1;007\n10;012\n")
    deliver("wed.zip", "upc,qty\n007,4\n")

    dailyswift(feed)

    assert sum(qty for _, qty, _ in sales(feed)) == 27
    assert first_fields(list_loaded(feed)) == ["mon.zip", "tue.zip", "wed.zip"]
    assert set(history) < set(show_log(feed, last=0))
    deliver("tue saved again.zip", "upc,qty\n7,2\n12,10\n")
    with pytest.raises(UserError, match=r"it repeats rows of tue\.zip"):
        dailyswift(replace(feed, options={"type": ["upc=text"]}))
