"""No value is changed on its way into a column or a variable."""

import os
from pathlib import Path

import pytest
from sql_engines import on
from utils.errors import UserError

CONVERTING = ("duckdb", "postgres", "clickhouse", "spark")
DOUBLE = {"postgres": "double precision"}


def stored(db, type_name, value):
    """Write one value to a column of a type, and give the text that it has there, or None if it is refused."""
    name = f"dw.t{os.urandom(4).hex()}"
    clauses = {"clickhouse": "engine = MergeTree order by tuple()", "spark": "using parquet"}.get(db.name, "")
    schema = "database" if db.name == "clickhouse" else "schema"
    job = f"""
        -- target=action.make
        create {schema} if not exists dw; create table {name} (v {type_name}) {clauses}
        -- target=output.{name}
        select {value.replace("DOUBLE", DOUBLE.get(db.name, "double"))} as v
        -- target=variables
        select cast(v as {"string" if db.name == "spark" else "text"}) as kept from {name}
        """
    try:
        return db.run(job).variables["kept"]
    except UserError as error:
        if "step 2" not in str(error):
            raise
        return None


@on(*CONVERTING)
def test_an_output_is_refused_sooner_than_rounded(db):
    wanted = {
        ("int", "2.5"): None,
        ("int", "cast(2.5 as DOUBLE)"): None,
        ("int", "'2.5'"): None,
        ("int", "2.0"): "2",
        ("int", "'007'"): "7",
        ("decimal(9, 2)", "cast(1.005 as decimal(9, 3))"): None,
        ("decimal(9, 2)", "'1.005'"): None,
        ("decimal(9, 2)", "cast(10 as DOUBLE) / 3"): None,
        ("decimal(9, 2)", "cast(1.15 as DOUBLE)"): "1.15",
        ("decimal(9, 2)", "cast(0.1 as DOUBLE) + cast(0.21 as DOUBLE)"): "0.31",
        ("real", "cast(1234567.89 as DOUBLE)"): None,
        ("real", "cast(20000.1 as DOUBLE)"): "20000.1",
        (DOUBLE.get(db.name, "double"), "9007199254740993"): None,
        ("boolean", "2"): None,
        ("date", "'15/04/21'"): None,
        ("date", "'03.04.2021'"): None,
        ("date", "'2024-02-30'"): None,
        ("date", "'2024-01-02 09:30:00'"): None,
        ("date", "cast('2024-01-02 09:30:00' as timestamp)"): None,
        ("date", "cast('2024-01-02 00:00:00' as timestamp)"): "2024-01-02",
        ("date", "'2024-01-02'"): "2024-01-02",
        ("timestamp", "'2024-01-02 09:30:00'"): "2024-01-02 09:30:00",
    }
    assert {case: stored(db, *case) for case in wanted} == wanted


@on(*CONVERTING)
def test_each_engines_own_types(db):
    wanted = {
        "duckdb": {
            ("int[]", "[1.5]"): None,
            ("int[][]", "[[1.0], [null]]"): "[[1], [NULL]]",
            ("struct(a int)", "{'a': 1.5}"): None,
            ("timestamp_s", "timestamp '2024-01-02 03:04:05.5'"): None,
            ("timestamp", "'2024-01-02 03:04:05+07:13'"): None,
            ("date", "'infinity'"): "infinity",
        },
        "postgres": {
            ("int[]", "array[1.5]"): None,
            ("int[]", "array[1.0]"): "{1}",
            ("cents", "1.005"): None,
            ("cents", "1.5"): "1.50",
            ("money", "1.005"): None,
            ("timestamp", "'2024-01-02 03:04:05+07:13'::text"): None,
            ("timestamp", "timestamptz '2024-01-02 03:04:05'"): "2024-01-02 03:04:05",
        },
        "clickhouse": {
            ("Date", "'1950-05-05'"): None,
            ("Date", "toDate32('2200-05-05')"): None,
            ("DateTime", "'1950-05-05 01:02:03'"): None,
            ("Array(UInt8)", "[300]"): None,
            ("Array(Date)", "['1950-05-05']"): None,
            ("Array(Date)", "['2000-05-05']"): "['2000-05-05']",
            ("Map(String, Date)", "map('a', toDate32('2200-05-05'))"): None,
            ("LowCardinality(Nullable(String))", "1"): "1",
            ("Nullable(Date)", "toNullable('2000-05-05')"): "2000-05-05",
        },
        "spark": {("array<int>", "array(1.5)"): None, ("array<int>", "array(1.0)"): "[1]"},
    }[db.name]
    if db.name == "postgres":
        db.query("create domain price as numeric(9, 2); create domain cents as price")
    assert {case: stored(db, *case) for case in wanted} == wanted


@on(*CONVERTING)
def test_a_variable_keeps_what_pythons_types_cannot(db):
    values = {
        "duckdb": {
            "interval 1 month": "1 month",
            "timestamp_ns '2024-01-02 03:04:05.123456789'": "2024-01-02 03:04:05.123456789",
            "'infinity'::date": "infinity",
        },
        "postgres": {
            "interval '1 month'": "1 mon",
            """'{"n": 12345678901234567.89, "a": null}'::jsonb""": '{"a": null, "n": 12345678901234567.89}',
        },
        "clickhouse": {"toDateTime64('2024-01-02 03:04:05.123456789', 9)": "2024-01-02 03:04:05.123456789"},
        "spark": {"interval 1 month": "INTERVAL '1' MONTH", "timestamp '2024-01-02 03:04:05'": "2024-01-02 03:04:05"},
    }[db.name]
    columns = ", ".join(f"{sql} as v{at}" for at, sql in enumerate(values))
    zone = "-- target=action.zone\nset time zone '+07:13'\n" if db.name == "spark" else ""
    try:
        assert list(db.run(f"{zone}-- target=variables\nselect {columns}").variables.values()) == list(values.values())
    finally:
        if zone:
            db.query("set time zone local")


@pytest.mark.parametrize(
    "step",
    [
        "action.a\nexplain analyze copy (select 1) to 'a.csv'",
        "action.a\nwith x as (copy (select 1) to 'a.csv') select 1",
        "action.a\nprepare p as copy (select 1) to 'a.csv'",
        "action.a\nexplain analyze export database 'a.csv'",
        "action.a\npragma enable_profiling; set profiling_output = 'a.csv'; select 1",
        "log.a\nwith x as (copy (select 1) to 'a.csv') select 1",
        "variables\nwith x as (with y as (select 1) copy y to 'a.csv') select 1",
    ],
)
def test_a_dry_run_writes_no_file(db, step):
    assert "left out" in db.run(f"-- target={step}", dry_run=True).reports[0].messages[0]
    assert not Path("a.csv").exists()


@on("sqlite", "postgres", "spark", "clickhouse")
def test_statements_that_hold_semicolons_or_odd_comments(db):
    action = {
        "sqlite": """create table t (end int); create trigger g after insert on t
            begin update t set end = case when new.end then 6 end; select 1; end; insert into t values (1)""",
        "postgres": """create table t (n int); create table u (n int);
            create rule r as on insert to u do also (insert into t values (1); update t set n = 6);
            create function f() returns int begin atomic select 1; select case when true then 2 end; end;
            insert into u values (f())""",
        "spark": """begin declare n int default 5; if n > 1 then set n = 6; end if; select n; end;
            create temp view t as select 6""",
        "clickhouse": "create temporary table t as select // it's; here\n length('${path}')",
    }[db.name]
    job = db.run(f"-- target=action.a\n{action}\n-- target=variables\nselect * from t", path="C:\\new")
    assert list(job.variables.values())[-1] == "6"


@on("clickhouse")
def test_a_udf_may_have_a_name_that_clickhouse_has_taken(db, write):
    sql = "CREATE FUNCTION IF NOT EXISTS translate AS (text, old, new) -> replaceAll(text, old, new)"
    write({"udf.py": f"def translate():\n    return {sql!r}\n"}, ".")
    job = "-- config: easy_sql.udf_file_path=udf.py\n-- target=variables\nselect translate('translate(', 'an', '') as v"
    assert db.run(job).variables["v"] == "trslate("
