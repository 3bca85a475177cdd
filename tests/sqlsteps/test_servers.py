"""What is particular to PostgreSQL, ClickHouse and Spark."""

import json
import os
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from servers import PASSWORD, run_http
from sql_engines import on
from sqlsteps.command import sqljob
from sqlsteps.processor import SqlProcessor
from sqlsteps.running import run_sql_job
from utils.errors import UserError

CHILDREN = "select relname from pg_class where relispartition order by 1"


def output(db, query, **variables):
    db.run(f"-- target=output.dw.t\n{query}", __create_output_table__=True, **variables)


@on("postgres")
def test_pg_url_is_honoured_and_its_password_is_not_shown(db, write, monkeypatch):
    write({"job.sql": "-- backend: postgres\n-- target=action.a\ncreate table kept as select 7 %% 4 as n"}, ".")
    monkeypatch.setenv("PG_URL", db.target.replace("postgresql:", "postgresql+psycopg2:"))
    sqljob(Path("job.sql"))
    assert db.query("select * from public.kept") == [(3,)]
    monkeypatch.setenv("PG_URL", f"{db.target}_missing")
    with pytest.raises(UserError, match="cannot connect") as failure:
        sqljob(Path("job.sql"))
    assert PASSWORD not in str(failure.value)


@on("postgres")
def test_range_partitions_are_named_by_their_values(db):
    output(db, "select date '2024-01-02' as day", __partition__day="")
    output(db, "select '2024-01-03' as day")
    assert db.query(CHILDREN) == [("t__2024_01_02",), ("t__2024_01_03",)]
    assert db.query("select pg_get_partkeydef('dw.t'::regclass), count(*) from dw.t") == [("RANGE (day)", 2)]


@on("postgres")
def test_a_users_own_partitions_and_columns(db):
    db.query("""
        create schema dw;
        create table dw.t (id int generated always as identity, day date, code varchar(2),
            twice int generated always as (id * 2) stored) partition by range (day);
        create table dw.january partition of dw.t for values from ('2024-01-01') to ('2024-02-01');
        insert into dw.t (day) values ('2024-01-01'), ('2024-01-02')
        """)
    output(db, "select 7 as id, '2024-01-02' as day, 'ab' as code")
    with pytest.raises(UserError, match="too long"):
        output(db, "select 8 as id, '2024-01-02' as day, 'abc' as code")
    assert db.query("select twice, code from dw.t order by day") == [(2, None), (14, "ab")]
    assert db.query(CHILDREN) == [("january",)]
    db.run("-- target=check.previous_partition_exists(dw.t, 2024-01-03)")


@on("postgres")
def test_an_overwrite_does_not_cascade_into_other_tables(db):
    db.query("""
        create schema dw; create table dw.t (n int primary key); insert into dw.t values (1);
        create table child (n int references dw.t on delete cascade); insert into child values (1)
        """)
    with pytest.raises(UserError, match="would change child"):
        output(db, "select 1 as n")
    assert db.query("select * from child") == [(1,)]


@on("postgres")
def test_overwrites_at_the_same_time_do_not_add_up(db):
    output(db, "select 0 as n")
    query = "select generate_series(1, 20000) as n"
    threads = [threading.Thread(target=output, args=[db, query]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert db.query("select count(*) from dw.t") == [(20000,)]


@on("postgres")
def test_sql_functions_are_made_when_named_and_leave_nothing(db, capsys):
    leftovers = "select nspname from pg_namespace where nspname like 'jod%' union all select extname from pg_extension"
    job = db.run(r"""
        -- target=temp.v
        select trim_all(E' a v\t\n') as a, (split('x,y', ','))[2] as b, get_json_object('{"k": [5]}', '$.k.0') as c,
            date_format(from_unixtime(1700000000), 'YYYY') as d, sha1('abc') as e
        -- target=variables
        select * from v
        """)
    assert list(job.variables.values()) == ["a v", "y", "5", "2023", "a9993e364706816aba3e25717850c26c9cd0d89d"]
    assert db.query(leftovers) == [("plpgsql",)]
    db.run("-- target=action.a\ncreate view lasting as select trim_all(' a ') as a")
    assert "is kept" in capsys.readouterr().err
    assert db.query("select * from lasting") == [("a",)]


@on("duckdb", "spark")
def test_text_functions(db):
    job = db.run("-- target=variables\nselect trim_all('\t a b ') as a, remove_all_whitespaces(' a\nb') as b")
    assert job.variables == {"a": "a b", "b": "ab"}


@on("clickhouse")
def test_clickhouse_spoils_no_value_and_keeps_the_tables_own_engine(db):
    db.query("""
        create database dw;
        create table dw.t (n UInt8, day Date) engine = ReplacingMergeTree partition by toYYYYMM(day) order by n;
        insert into dw.t values (1, '2024-01-01'), (2, '2024-02-01')
        """)
    for number in ("300", "null"):
        with pytest.raises(UserError):
            output(db, f"select {number} as n, '2024-02-02' as day")
    output(db, "select 3 as n, '2024-02-02' as day")
    assert db.query("select n from dw.t order by n") == [(1,), (3,)]
    assert db.query("select name, engine from system.tables where database = 'dw'") == [("t", "ReplacingMergeTree")]


@on("clickhouse")
def test_clickhouse_replaces_a_table_whole_or_refuses(db):
    db.query("create database dw")
    for engine in ("Log", "TinyLog", "Join(ANY, LEFT, n)"):
        db.query(f"create or replace table dw.t (n UInt8) engine = {engine} comment 'mine'")
        output(db, "select 1 as n")
        output(db, "select n + 1 as n from dw.t")
        assert db.query("select n from dw.t") == [(2,)]
        assert db.query("select engine_full, comment from system.tables where database = 'dw'") == [(engine, "mine")]
    db.query("create or replace table dw.t (n UInt8) engine = File(CSV); insert into dw.t values (1)")
    with pytest.raises(UserError, match="is a File table"):
        output(db, "select 2 as n")
    assert db.query("select n from dw.t") == [(1,)]


@on("spark")
def test_spark_keeps_the_new_rows_of_an_overwrite_that_fails(db):
    db.query("create schema dw; create table dw.t (n int) using csv options (compression 'unknown')")
    with pytest.raises(UserError, match="The new ones are in") as caught:
        output(db, "select 7 as n")
    assert db.query(f"select * from {caught.value.remedy.split()[-1].rstrip('.')}") == [(7,)]


@on("clickhouse")
def test_an_overwrite_leaves_no_materialized_view_stale(db):
    output(db, "select 1 as n")
    db.query("create materialized view dw.seen engine = Log as select n from dw.t")
    output(db, "select 2 as n", __save_mode__="append")
    with pytest.raises(UserError, match="materialized view seen"):
        output(db, "select 3 as n")
    assert (db.query("select sum(n) from dw.t"), db.query("select n from dw.seen")) == ([(3,)], [(2,)])


@pytest.mark.engine
def test_clickhouse_over_http(monkeypatch, write):
    """The real engine answers, behind a front that speaks the part of its HTTP interface that jobs use."""
    from chdb.session import Session

    class Front(BaseHTTPRequestHandler):
        def do_POST(self):
            settings, sql = (
                dict(parse_qsl(urlsplit(self.path).query)),
                self.rfile.read(int(self.headers["Content-Length"])),
            )
            assert bool(sessions) == ("session_check" in settings)
            sessions.add(settings["session_id"])
            try:
                assert self.headers["Authorization"] == f"Basic {b64encode(b'ann:a@b').decode()}"
                status, body = 200, engine.query(sql.decode(), settings["default_format"]).bytes()
            except Exception as error:
                status, body = 400, str(error).encode()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    sessions = set()
    with Session() as engine, run_http(Front) as url:
        monkeypatch.setenv("CLICKHOUSE_URL", url.replace("http://", "clickhouse://ann:a%40b@"))
        run_sql_job(Path(__file__).with_name("every_kind") / "job.sql", "clickhouse")
        assert engine.query("select sum(cents) from mart.sales").bytes() == b"5101\n"
        assert len(sessions) == 1
        sessions.clear()
        with pytest.raises(UserError, match=r"nowhere.*UNKNOWN_TABLE"):
            SqlProcessor(f"{os.environ['CLICKHOUSE_URL']}/mart", "-- target=log.a\nfrom sales, nowhere select 1").run()
        sessions.clear()
        monkeypatch.setattr("etl.engines.clickhouse_links.OLDEST_CLICKHOUSE", (99, 1))
        with pytest.raises(UserError, match=r"need 99\.1 or later"):
            SqlProcessor("clickhouse", "-- target=log.a\nselect 1")


@on("spark")
def test_cache_broadcast_and_sparks_own_functions(db, spark):
    spark.range(1).createOrReplaceTempView("small")
    job = """
        -- target=cache.big
        select id from range(3)
        -- target=broadcast.small
        select 1 as id
        -- target=variables
        select true as __no_cache__, 'a,b' as names, 1 as a, 2 as b
        -- target=cache.plain
        select id * 2 as id from range(4)
        -- target=func.look()
        -- target=func.unpersist(big)
        -- target=func.repartition(plain, 3)
        -- target=check.has_parts(3)
        -- target=func.coalesce(plain, 2)
        -- target=check.has_parts(2)
        -- target=func.repartition_by_column(plain, id)
        -- target=func.set_shuffle_partitions(1)
        -- target=func.write_csv(small, HERE/csv)
        -- target=func.rename_csv_output(file://HERE/csv, HERE/out/small.csv)
        -- target=func.write_json_local(small, small.json)
        -- target=func.update_json_local(${__context__}, ${names}, , x.y, vars.json)
        -- target=variables
        select '${call_java(java.util.Objects, isNull)}' as java
        """

    def look():
        assert (spark.catalog.isCached("big"), spark.catalog.isCached("plain")) == (True, False)
        assert "broadcast" in spark.table("small")._jdf.queryExecution().analyzed().toString()

    functions = {"look": look, "has_parts": lambda count: spark.table("plain").rdd.getNumPartitions() == int(count)}
    assert db.run(job.replace("HERE", str(Path.cwd())), functions).variables["java"] == "False"
    assert Path("out/small.csv").read_text() == "id\n1\n"
    assert json.loads(Path("small.json").read_text()) == [{"id": 1}]
    assert json.loads(Path("vars.json").read_text()) == {"x": {"y": {"a": "1", "b": "2"}}}
    assert db.query("select id from small") == [(0,)]
    assert not spark.catalog.tableExists("big")


@on("spark", "duckdb")
@pytest.mark.engine
def test_a_saved_model_predicts(db, spark):
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import SQLTransformer

    stage = SQLTransformer(statement="select *, x * 2 as prediction from __THIS__")
    Pipeline(stages=[stage]).fit(spark.range(1)).save(model := str(Path("model").absolute()))
    call = "model_predict(${model}, a, ${features}, id, )\n-- target=output.dw.t\nselect * from a"
    if db.name != "spark":
        call = "model_predict_with_local_spark(${model}, a, dw.t, ${features}, id, )"
    job = f"-- target=temp.a\nselect 'k' as id, 4 as x\n-- target=func.{call}"
    db.run(job, model=model, features="id, x", __create_output_table__=True)
    assert db.query("select * from dw.t") == [("k", 8.0)]
