"""The tool that tests jobs."""

import json
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook, load_workbook
from sql_engines import TRANSACTIONAL, on
from sqlsteps.cases import read_cases
from sqlsteps.testing import check_case_file, sqltest
from utils.errors import UserError

JOB = """
    -- prepare-sql: this is not run
    -- include=fee.sql
    -- target=temp.big
    select * from shop.orders where amount >= ${double(${least})}
    -- target=output.mart.totals
    select city, day, amount + fee as amount, 1 as unlisted from big cross join fees where fee = ${fee}
    """


SHEET = [
    ["A title above the first case"],
    ["CASE", "fees are added"],
    ["VARS", "least"],
    [None, 2],
    ["INCLUDES", "fee.sql", "-- target=variables\nselect 1 as fee"],
    ["FUNCS", "funcs.py"],
    ["INPUT", "shop.orders", "city", "day:date", "amount:decimal(9,2)"],
    [None, "trimmed", " O'slo ", datetime(2024, 1, 2), 12.5],
    [None, "no city", "null", "2024-01-03", 4],
    [None, "too small", 7, 45292, 3],
    [],
    ["INPUT", "fees", "fee:int"],
    [None, "the one", 1],
    ["OUTPUT", "mart.totals", "amount:double", "City", "day:date"],
    [None, None, 5, None, "2024-01-03"],
    [None, None, 13.5, "O'slo", "2024-01-02"],
    ["OUTPUT", "big", "amount:decimal(9,2)"],
    [None, None, 12.5],
    [None, None, 4],
]


@pytest.fixture
def workbook(write):
    def workbook(sheet=SHEET, job=JOB):
        write({"job.sql": job, "funcs.py": "def double(n): return int(n) * 2"}, ".")
        book = Workbook()
        book.active.append(["CASE", "not on a suit sheet"])
        cases = book.create_sheet("Suit 1")
        for row in sheet:
            cases.append(row)
        book.save("job.xlsx")
        return "job.xlsx"

    return workbook


@on(*TRANSACTIONAL, "clickhouse")
def test_cases_pass_in_both_layouts_and_touch_no_real_table(db, workbook, capsys):
    real = "-- target=output.shop.orders\nselect 1 as real_row"
    db.run(real, __create_output_table__=True)
    sqltest([Path(workbook())], convert_json=True)
    assert read_cases("job.json") == read_cases("job.xlsx")
    sqltest([Path("job.xlsx"), Path("job.json")], db.target)
    assert capsys.readouterr().out.endswith("job.json: fees are added\n2 passed\n")
    assert db.query("select * from shop.orders") == [(1,)]
    if db.name == "postgres":
        assert db.query("select datname from pg_database where datname like 'jod_test%'") == []


@pytest.mark.engine
def test_cases_on_spark(workbook, jod):
    assert "1 passed" in jod("run", "sqltest", workbook(), "--db", "spark").stdout


def test_stored_cases_run_under_jod_test(workbook, jod):
    jod("put", workbook([*SHEET, ["CASE", "wrong"], *SHEET[2:-1]]), "job.sql", "funcs.py")
    Path("job.sql").unlink()
    Path("elsewhere").mkdir()
    shown = jod("test", status=1, cwd="elsewhere").stdout
    assert "case wrong failed" in shown
    assert "fees are added failed" not in shown


def test_a_failure_shows_the_rows_that_differ(workbook):
    with pytest.raises(UserError) as failure:
        check_case_file(workbook(job=JOB.replace("amount + fee", "least(amount + fee, 9)")))
    assert str(failure.value).splitlines() == [
        "job.xlsx: case fees are added failed",
        "  rows of mart.totals: 1 missing (-), 1 unexpected (+), 1 as expected",
        "    | amount | City    | day",
        "  --+--------+---------+-----------",
        '  - | 13.5   | "O\'slo" | 2024-01-02',
        '  + | 9.00   | "O\'slo" | 2024-01-02',
    ]


@pytest.mark.parametrize(
    ("row", "cells", "says"),
    [
        (7, [None, None, "Oslo"], "row 8: this row of input has no remark"),
        (12, [None, "half", 1.5], "row 13: `1.5` does not fit fee:int"),
        (11, ["INPUT", "fees", "fee"], "row 12: .* no column with a type"),
        (11, ["IMPUT", "fees"], "row 12: unknown label IMPUT"),
        (13, ["OUTPUT", "mart.other", "amount:double"], "wrote mart.other 0 times"),
        (16, ["CASE", "empty"], "case empty needs at least one INPUT"),
    ],
)
def test_mistakes_in_a_workbook_are_named(workbook, row, cells, says):
    with pytest.raises(UserError, match=says):
        check_case_file(workbook([*SHEET[:row], cells, *SHEET[row + 1 :]]))


def test_a_stray_cell_far_away_costs_little_and_a_packed_flood_is_refused(workbook):
    cases = read_cases(workbook())
    book = load_workbook("job.xlsx")
    book["Suit 1"]["XFD20000"] = " "
    book.save("job.xlsx")
    assert read_cases("job.xlsx") == cases
    with ZipFile("job.xlsx", "a", ZIP_DEFLATED, compresslevel=1) as packed:
        packed.writestr("xl/more.xml", bytes(50_000_000))
    with pytest.raises(UserError, match="more than 50,000,000 bytes"):
        read_cases("job.xlsx")


@on("duckdb", "postgres", "clickhouse")
def test_json_with_its_job_inside_arrays_and_dates(db):
    def table(name, *values):
        columns = {"columns": '["tags", "at"]', "column_types": '["array<string>", "timestamp"]'}
        return {"name": name, **columns, "value_descriptions": [], "values": values}

    case = {"name": "a", "sql_file_path": None, "sql_file_content": "-- target=temp.b\nselect * from a", "vars": {}}
    case["inputs"] = [table("a", '[["x", "y"], {"$date": 1704164645000}]')]
    case["outputs"] = [table("b", '["y | x", {"$date": "2024-01-02T03:04:05Z"}]')]
    Path("a.json").write_text(json.dumps([case]))
    check_case_file("a.json", db.target)
    Path("a.json").write_text(json.dumps([case | {"outputs": [table("b")]}]))
    with pytest.raises(UserError, match="1 unexpected"):
        check_case_file("a.json", db.target)


@pytest.mark.engine
def test_a_case_that_needs_ansi_mode_off_passes_on_spark_with_a_warning(jod):
    def table(name, *rows):
        return {"name": name, "columns": '["v"]', "column_types": '["string"]', "values": list(map(json.dumps, rows))}

    case = {"name": "mixed", "sql_file_content": "-- target=temp.b\nselect 2 as v union all select v from a"}
    Path("job.json").write_text(
        json.dumps([case | {"inputs": [table("a", ["1"])], "outputs": [table("b", ["1"], ["2"])]}])
    )
    assert "ANSI mode off" in jod("run", "sqltest", "job.json", "--db", "spark").stderr
