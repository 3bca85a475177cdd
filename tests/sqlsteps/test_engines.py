"""What must hold on every engine."""

import shutil
import sqlite3
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from sql_engines import EVERY, TRANSACTIONAL, on
from sqlsteps.backend import Backend
from sqlsteps.processor import SqlProcessor
from sqlsteps.running import run_sql_job
from utils.errors import UserError

EVERY_KIND = Path(__file__).with_name("every_kind")
CREATE = "-- target=variables\nselect 1 as __create_output_table__\n"


def output(db, query, table="dw.t", **variables):
    db.run(f"{CREATE}-- target=output.{table}\n{query}", **variables)


def value(db, call):
    return db.run(f"-- target=variables\nselect '${{{call}}}' as found").variables["found"]


def assert_every_kind(db):
    about = [("100%; :x", "none", 0), ("O'Neill \\", "Oslo, Pune", 4), ("last", "none", 1)]
    assert sorted(db.query("select author, cities, kept_rows from mart.about")) == about
    sales = [("2024-01-01", "India", 900), ("2024-01-01", "Norway", 4200), ("2024-01-02", "Peru", 1)]
    assert sorted(db.query("select day, land, cents from mart.sales")) == sales


@on(*EVERY)
def test_a_job_with_every_step_kind_gives_the_same_tables(db):
    for _ in range(1 if db.name == "spark" else 2):
        run_sql_job(EVERY_KIND / "job.sql", db.target, {"who": "O'Neill \\"})
        assert_every_kind(db)


@on("duckdb", "postgres", "clickhouse")
def test_a_job_as_a_script_needs_none_of_its_files(db, jod):
    shutil.copytree(EVERY_KIND, "my jobs")
    jod("mls", "my jobs/job.sql", "-o", "job.py")
    shutil.rmtree("my jobs")
    script = Path("job.py").read_text()
    assert "import jodpy" not in script
    assert "pyspark" not in script.partition("\n# ///\n")[0]
    command = [sys.executable, "-I", "job.py", "--db", db.target, "--var", "who=O'Neill \\"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_every_kind(db)


@on(*EVERY)
def test_a_view_is_lazy_and_keeps_its_sources_when_their_names_are_used_again(db):
    output(db, "select 1 as n")
    found = db.run("""
        -- target=temp.a
        select n from dw.t
        -- target=temp.b
        select sum(n) as total from a
        -- target=variables
        select total as before from b
        -- target=temp.a
        select n * 100 as n from a
        -- target=temp.A
        select n + 1 as n from a
        -- target=output.dw.t
        select n + 1 as n from dw.t
        -- target=action.more
        -- one row from elsewhere
        insert into dw.t values (5)
        -- target=variables
        select (select total from b) as b, (select sum(n) from A) as a
        """).variables
    assert found == {"before": "1", "b": "7", "a": "702"}


@on(*EVERY)
def test_a_view_can_hide_the_table_that_it_reads(db):
    engine = "engine = Log" if db.name == "clickhouse" else ""
    db.query(f"drop table if exists orders; create table orders (n int) {engine}; insert into orders values (1), (2)")
    found = db.run("""
        -- target=temp.everything
        select * from orders
        -- target=temp.orders
        select * from orders where n > 1
        -- target=variables
        select (select count(*) from orders) as few, (select count(*) from everything) as every
        """).variables
    assert found == {"few": "1", "every": "2"}
    assert db.query("select count(*) from orders") == [(2,)]


@on("duckdb", "sqlite")
def test_a_table_named_with_its_schema_is_never_a_temp_view(db):
    db.query("create table orders (n int); insert into orders values (1), (2), (3)")
    found = db.run("""
        -- target=temp.early
        select count(*) as n from main.orders
        -- target=temp.orders
        select * from "main"."orders" where n > 1
        -- target=output.main.orders
        select * from orders union all select * from MAIN.orders
        -- target=variables
        select (select count(*) from main.orders) as every, (select n from early) as early, 'main.orders' as t
        """).variables
    assert found == {"every": "5", "early": "5", "t": "main.orders"}


@on(*TRANSACTIONAL)
@pytest.mark.parametrize("order", [1, -1])
def test_a_lasting_view_never_reads_a_temp_view(db, order):
    db.query("""
        create table orders (n int); insert into orders values (1), (2);
        create view inner_view as select * from orders; create view report as select count(*) as n from inner_view;
        create view unrelated as with orders as (select 5 as orders) select orders from orders
        """)
    steps = ["-- target=temp.orders\nselect 1 as n\n", "-- target=temp.total\nselect n from report\n"]
    assert db.run(f"{steps[0]}-- target=variables\nselect * from unrelated").variables == {"orders": "5"}
    job = "".join(steps[::order]) + "-- target=variables\nselect n from total"
    if db.name == "duckdb":
        with pytest.raises(UserError, match=r"view test\.main\.report read the temp view orders"):
            db.run(job)
    else:
        assert db.run(job).variables == {"n": "2"}


@on(*TRANSACTIONAL)
def test_a_table_that_an_output_made_does_not_round_later_decimals(db):
    rates = ["0.5", "0.25", "112.125", "0.5"]
    for day, rate in enumerate([*rates, "0.0625"]):
        output(db, f"select {rate} as rate", __partition__day=day)
    output(db, "select 0.03125 as rate, '4' as day")
    assert [float(rate) for (rate,) in db.query("select rate from dw.t order by day")] == [*map(float, rates), 0.03125]


@on("duckdb", "postgres")
def test_a_declared_column_keeps_its_type(db):
    db.query("create schema dw; create table dw.t (price decimal(9, 2))")
    output(db, "select round(1.256, 2) as price")
    with pytest.raises(UserError, match=r"1\.256 would be stored as 1\.26"):
        output(db, "select 1.256 as price")
    assert db.query("select * from dw.t") == [(Decimal("1.26"),)]


@pytest.mark.parametrize("table", ["dw.t;", "dw.${name}", "dw.t -- daily"])
def test_a_misread_name_makes_no_table(db, table):
    with pytest.raises(UserError, match="is not a table's name"):
        output(db, "select 1 as n", table)


@on(*EVERY)
def test_values_stay_text_between_quotes(db):
    texts = ["it's", "\\", "\\'; drop table x; --", 'a"b', "two\nlines;\n\n", "${x} @{y} %s %% :z ?", "é😀", "$$"]
    query = ", ".join(f"'${{v{index}}}' as r{index}" for index in range(len(texts)))
    found = db.run(f"-- target=variables\nselect {query}", **{f"v{i}": text for i, text in enumerate(texts)}).variables
    assert [found[f"r{index}"] for index in range(len(texts))] == texts


@on("duckdb", "postgres", "clickhouse", "spark")
def test_values_are_exact(db):
    job = db.run("""
        -- target=variables
        select cast('12.50' as decimal(9, 2)) as price, cast('1234567890123456789012' as decimal(30, 0)) as id,
            cast('2024-02-29' as date) as day, true as flag, null as nothing, cast(0 as decimal(20, 10)) as zero
        -- target=list_variables
        select cast('1.5' as decimal(3, 1)) as prices, cast('2024-02-29' as date) as days
        """)
    assert list(job.variables.values()) == [
        "12.50",
        "1234567890123456789012",
        "2024-02-29",
        "True",
        None,
        "0.0000000000",
    ]
    assert job.context.list_vars == {"prices": [Decimal("1.5")], "days": [date(2024, 2, 29)]}


@on(*EVERY)
def test_a_failed_output_leaves_the_table_and_an_empty_one_empties_it(db):
    db.query("create database dw" if db.name == "clickhouse" else "create schema dw")
    column = {"sqlite": "n int check (n = n + 0)", "clickhouse": "n Int32"}.get(db.name, "n int")
    db.query(f"create table dw.t ({column}) {'engine = MergeTree order by n' * (db.name == 'clickhouse')}")
    output(db, "select 1 as n, null as unused")
    for query in ("select 'many' as n", "select 2 as other", "select n from nowhere", "select 2 as n, 3 as n"):
        with pytest.raises(UserError, match=r"<job>:3: step 2 \(output.dw.t\)"):
            output(db, query)
        assert db.query("select * from dw.t") == [(1,)]
    output(db, "select 1 as n where 1 = 0")
    assert db.query("select * from dw.t") == []


@on(*EVERY)
def test_partitions(db):
    output(
        db, "select 1 as n, 'EU-1' as area union all select 2, 'eu_1' union all select 3, 'EU' ", __partition__area=""
    )
    output(
        db,
        "select 20 as n, 'eu_1' as area union all select 4, 'it''s'".replace(
            "''", "\\'" if db.name == "spark" else "''"
        ),
    )
    output(db, "select 5 as n", __partition__area="EU", __save_mode__="append")
    with pytest.raises(UserError, match="area = EU, but the partition being written is EU-1"):
        output(db, "select 6 as n, 'EU' as area", __partition__area="EU-1")
    with pytest.raises(UserError, match="partitioned by area, not by n"):
        output(db, "select 6 as n, 'EU' as area", __partition__n="6")
    assert sorted(db.query("select n, area from dw.t")) == [
        (1, "EU-1"),
        (3, "EU"),
        (4, "it's"),
        (5, "EU"),
        (20, "eu_1"),
    ]
    output(db, "select 1 as n where 1 = 0", __partition__area="EU")
    assert sorted(db.query("select n from dw.t")) == [(1,), (4,), (20,)]
    listed = "-- target=list_variables\nselect 1 as n where 'EU' in (${get_partition_values_as_joined_str(dw.t)})"
    assert db.run(listed).context.list_vars == {"n": [1]}
    assert (
        value(db, "get_first_partition(dw.t)}/${get_last_partition(dw.t)}/${get_partition_col(dw.t)") == "EU/it's/area"
    )


@on(*EVERY)
@pytest.mark.parametrize("day", ["1", ""])
def test_an_overwrite_deletes_no_row_that_an_earlier_partition_variable_spares(db, day):
    for _ in range(2):
        output(db, "select 'south' as area, 1 as day", __partition__area="south", __partition__day=day)
    with pytest.raises(UserError, match="by day alone, even where area is not north"):
        output(db, "select 'north' as area, 1 as day", __partition__area="north", __partition__day=day)
    output(db, "select 'north' as area, 1 as day", __partition__area="", __partition__day=day)
    assert db.query("select area from dw.t") == [("north",)]


@on(*EVERY)
def test_partitions_of_numbers_and_of_null(db):
    for _ in range(2):
        output(db, "select 1 as n, 9 as k union all select 2, 10 union all select 3, null", __partition__k=None)
    output(db, "select 4 as n, 10 as k", __partition__k="10")
    assert sorted(db.query("select n, k from dw.t")) == [(1, 9), (3, None), (4, 10)]
    assert value(db, "get_last_partition(dw.t)}/${get_partition_or_first_partition(dw.t, 10)") == "10/10"
    assert value(db, "partition_exists(dw.missing, 1)") == "False"


@on(*TRANSACTIONAL, "clickhouse")
def test_a_new_table_forgets_the_partitions_of_one_that_was_dropped(db):
    output(db, "select 1 as n where 1 = 0", __partition__k="a")
    db.query("drop table dw.t")
    output(db, "select 1 as n, 'a' as k")
    output(db, "select 2 as n, 'b' as k")
    assert db.query("select * from dw.t") == [(2, "b")]


@on("duckdb", "sqlite")
def test_a_dynamic_write_keeps_more_than_a_thousand_partitions(db):
    numbers = "with recursive r(n) as (select 1 union all select n + 1 from r where n < 1200) select n from r"
    for _ in range(2):
        output(db, numbers, __partition__n="")
    assert db.query("select count(*) from dw.t") == [(1200,)]


@on(*EVERY)
def test_a_dry_run_writes_nothing_that_lasts(db):
    output(db, "select 1 as n")
    Path("in.txt").touch()
    before = sorted(Path().iterdir())
    job = f"""
        -- prepare-sql: insert into dw.t values (2)
        -- target=action.change
        create {"database" if db.name == "clickhouse" else "schema"} shop; insert into dw.t values (3); commit
        -- target=func.sneak(${{__backend__}})
        -- target=func.move_file(in.txt, out.txt)
        -- target=output.dw.t
        select 5 as n
        -- target=output.dw.other
        select 6 as n
        """
    db.run(job, {"sneak": lambda backend: backend.exec_native_sql("insert into dw.t values (4)")}, dry_run=True)
    assert db.query("select * from dw.t") == [(1,)]
    assert not db.has("dw.other")
    assert sorted(Path().iterdir()) == before


@on(*TRANSACTIONAL)
def test_a_dry_run_sees_its_own_actions_even_after_an_error(db):
    job = """
        -- prepare-sql: create table t (n int primary key)
        -- target=action.fill
        insert into t values (1)
        -- target=func.stumble(${__backend__})
        -- target=variables
        select count(*) as n from t
        """

    def stumble(backend):
        with pytest.raises(UserError):
            backend.exec_native_sql("insert into t values (1)")

    assert db.run(job, {"stumble": stumble}, dry_run=True).variables == {"n": "1"}
    assert not db.has("t")


@on("duckdb", "postgres")
def test_a_dry_run_leaves_sequences_as_they_were(db):
    db.query("create schema dw; create sequence dw.ids; create sequence other start 10 increment by 5")
    db.query("create table t (id int default nextval('dw.ids'), n int); insert into t (n) values (0)")
    job = """-- target=action.fill
        insert into t (n) values (1), (2)
        -- target=temp.drawn
        select nextval('other') as n
        -- target=variables
        select (select max(id) from t) as id, n from drawn
        """
    with Backend(db.target) as backend:
        (dry := SqlProcessor(backend, job)).run(dry_run=True, report=False)
        assert dry.variables == {"id": "3", "n": "10"}
        assert tuple(backend.exec_sql("select nextval('dw.ids') as a, nextval('other') as b").first()) == (2, 10)


@on("postgres")
def test_a_dry_run_follows_triggers_to_sequences_and_locks_no_others(db):
    db.query("""
        create table t (id int generated always as identity, n int);
        create table log (id serial); create table u (id serial);
        create function note() returns trigger
            as $$ begin insert into log default values; return new; end $$ language plpgsql;
        create trigger noted after insert on t for each row execute function note()
        """)
    job = (
        "-- target=log.u\nselect * from u\n-- target=action.a\ninsert into t (n) values (1)\n-- target=func.meanwhile()"
    )
    db.run(job, {"meanwhile": lambda: db.query("set lock_timeout = 5000; insert into u default values")}, dry_run=True)
    assert db.query("select sequencename from pg_sequences where last_value is not null") == [("u_id_seq",)]


@on("postgres")
def test_a_dry_run_leaves_out_what_would_advance_the_sequence_of_another_role(db):
    db.query("create table t (id serial); grant all on t, t_id_seq to pg_monitor")
    done = db.run("-- target=action.a\nset role pg_monitor; insert into t default values", dry_run=True)
    assert "1 statement left out" in str(done.reports[0].messages)
    assert db.query("select nextval('t_id_seq')") == [(1,)]


@on(*EVERY)
def test_a_dry_run_can_verify_the_columns(db):
    output(db, "select cast(1 as int) as n")
    names, types = {"__dry_run_verify_output_schema__": 1}, {"__dry_run_verify_output_schema_type__": "true"}
    output(db, "select cast(2 as int) as n", dry_run=True, **types)
    output(db, "select 'a' as n", dry_run=True, **names)
    with pytest.raises(UserError, match=r"lacks .*dw.t's column n"):
        output(db, "select 1 as m", dry_run=True, **names)
    with pytest.raises(UserError, match="types are not those"):
        output(db, "select cast('a' as varchar(9)) as n", dry_run=True, **types)


@on(*TRANSACTIONAL)
def test_an_overwrite_keeps_keys_defaults_and_odd_names(db):
    db.query("""
        create schema dw; create table dw.t (id int primary key, "Order By" text default 'x');
        create table dw.t__temp as select 7 as n; insert into dw.t values (1, 'old')
        """)
    output(db, """select 1 as ID, 'new' as "order by" """)
    with pytest.raises(UserError, match=r"(?i)constraint"):
        output(db, """select 2 as id, 'a' as "Order By" union all select 2, 'b'""")
    db.query("insert into dw.t (id) values (3)")
    assert sorted(db.query("select * from dw.t")) == [(1, "new"), (3, "x")]
    assert db.query("select * from dw.t__temp") == [(7,)]


@on(*TRANSACTIONAL)
def test_a_jobs_own_transaction(db):
    output(db, "select 1 as n")
    with pytest.raises(UserError, match="began a transaction and did not end it"):
        db.run("-- target=action.a\nbegin; delete from dw.t")
    db.run("-- target=action.a\nbegin\n-- target=output.dw.t\nselect 2 as n\n-- target=action.b\nrollback")
    assert db.query("select * from dw.t") == [(1,)]


@on(*TRANSACTIONAL)
def test_a_job_that_is_killed_between_delete_and_insert_leaves_the_table(db, write):
    output(db, "select 1 as n")
    stall = """
        import pathlib, time

        def stall_inserts(backend):
            send = backend.engine.send

            def stalling(sql, limit=None):
                if sql.startswith("insert"):
                    pathlib.Path("deleted").touch()
                    time.sleep(100)
                return send(sql, limit)

            backend.engine.send = stalling
        """
    write(
        {
            "f.py": stall,
            "job.sql": "-- target=func.stall_inserts(${__backend__})\n-- target=output.dw.t\nselect 2 as n",
        },
        ".",
    )
    code = f"import sys; sys.path[:0] = {sys.path}; from sqlsteps.running import run_sql_job"
    code += "; run_sql_job('job.sql', sys.argv[1], functions=['f.py'])"
    with subprocess.Popen([sys.executable, "-c", code, db.target]) as job:
        while not Path("deleted").exists():
            assert job.poll() is None
            time.sleep(0.02)
        job.kill()
    assert db.query("select * from dw.t") == [(1,)]


@on(*TRANSACTIONAL)
def test_a_callers_connection_stays_open_and_as_it_was(db):
    if db.name == "postgres":
        import psycopg

        connection = psycopg.connect(db.target, row_factory=psycopg.rows.dict_row)
    else:
        connection = {"duckdb": duckdb, "sqlite": sqlite3}[db.name].connect(db.target.partition(":///")[2])
    run_sql_job(EVERY_KIND / "job.sql", connection, {"who": "O'Neill \\"})
    assert getattr(connection, "autocommit", False) is not True
    with pytest.raises(Exception, match="totals"):
        connection.execute("select * from totals")
    connection.close()
    assert_every_kind(db)


@on(*TRANSACTIONAL)
def test_a_callers_transaction_is_theirs_to_end(db):
    output(db, "select 1 as n")
    with Backend(db.target) as owner:
        connection = owner.engine.connection
        connection.execute("begin")
        Path("job.sql").write_text("-- target=output.dw.t\nselect 2 as n")
        run_sql_job("job.sql", connection)
        assert connection.execute("select * from dw.t").fetchall() == [(2,)]
        connection.execute("rollback")
    assert db.query("select * from dw.t") == [(1,)]


def test_a_partition_that_would_be_rounded_replaces_no_other(db):
    output(db, "select 2 as day, 10 as n")
    with pytest.raises(UserError, match=r"1\.5 would be stored as 2"):
        output(db, "select 20 as n", __partition__day="1.5")
    assert db.query("select day, n from dw.t") == [(2, 10)]
