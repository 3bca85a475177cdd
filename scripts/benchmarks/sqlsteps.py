"""A 100-step job on PostgreSQL beside Easy SQL, and the memory that a large output takes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psycopg
from harness import JOD, Row, compare, once, peers

sys.path.append(str(Path(__file__).parents[2] / "tests"))

from servers import run_postgres

ORDERS = (
    "create table shop.orders as select n as id, n % 50 as city, n % 997 as amount from generate_series(1, 20000) n"
)
FIVE_STEPS = """
-- target=variables
select {n} * 10 as smallest, true as __create_output_table__
-- target=temp.big_{n}
select * from shop.orders where amount >= ${{smallest}}
-- target=log.kept_{n}
select count(*) as kept from big_{n}
-- target=check.in_range_{n}, if=bool(${{smallest}})
select min(amount) as actual, ${{smallest}} as expected from big_{n}
-- target=output.mart.totals_{n}
select city, sum(amount) as total from big_{n} group by city
"""
LARGE = """
-- target=output.mart.large
select n, md5(cast(n as text)) as digest from generate_series(1, ${count}) as n
"""


def measure(scratch: Path) -> Iterator[Row]:
    # Without its pinned pandas, which a run on PostgreSQL does not import.
    python = peers("--no-deps", "easy-sql-easy-sql==1.1.0", "sqlalchemy==1.4.54", "psycopg2-binary", "click")
    Path("job.sql").write_text("-- backend: postgres" + "".join(FIVE_STEPS.format(n=n) for n in range(20)))
    Path("large.sql").write_text(LARGE)
    subprocess.run([*JOD, "mls", "job.sql", "-o", "job.py"], check=True, capture_output=True)
    with run_postgres() as server:
        ours, theirs = (new_database(server, name) for name in ("ours", "theirs"))
        runs = [
            lambda: once([*JOD, "run", "job.sql"], env=os.environ | {"PG_URL": ours}),
            lambda: once([sys.executable, "job.py"], env=os.environ | {"PG_URL": ours}),
            lambda: once([python, "-m", "easy_sql.data_process", "-f", "job.sql"], env=os.environ | {"PG_URL": theirs}),
        ]
        compare(*runs, repeats=1)  # makes the tables, and fills the caches
        run, script, easy = compare(*runs)
        assert totals(ours) == totals(theirs)
        yield Row("100 SQL steps on PostgreSQL, `jod run`: time", run.seconds / easy.seconds, 1, "Easy SQL 1.1.0")
        yield Row("100 SQL steps on PostgreSQL, as a script: time", script.seconds / easy.seconds, 1, "Easy SQL 1.1.0")
        command = [*JOD, "run", "large.sql", "--db", ours, "--var", "__create_output_table__=1", "--var"]
        small, large = (once([*command, f"count={count}"]) for count in (1, 1_000_000))
        yield Row("SQL output of a million rows: memory", large.megabytes / small.megabytes, 1.1, "one row")


def new_database(server: str, name: str) -> str:
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"create database {name}")
    with psycopg.connect(url := f"{server}/{name}") as connection:
        connection.execute(f"create schema shop; {ORDERS}; analyze")
    return url


def totals(url: str) -> list[list[tuple]]:
    with psycopg.connect(url) as connection:
        return [connection.execute(f"select * from mart.totals_{n} order by 1").fetchall() for n in range(20)]
