"""`jod run job.sql`, `jod mls job.sql` and `jod run sqllint`."""

import signal
import subprocess
import sys
from _thread import interrupt_main
from pathlib import Path
from threading import Timer

import pytest
from sql_engines import on
from sqlsteps.command import sqljob
from sqlsteps.linting import sqllint
from sqlsteps.parsing import read_job
from utils.errors import UserError

WRITE = "-- target=variables\nselect 1 as __create_output_table__\n-- target=output.dw.t\nselect '${a}' as a\n"


def test_a_stored_job_runs_with_no_set_up(jod, write):
    write({"job.sql": "-- include=write.sql\n-- target=log.back\nselect * from dw.t", "write.sql": WRITE}, ".")
    jod("put", "job.sql", "write.sql")
    for name in ("job.sql", "write.sql"):
        Path(name).unlink()
    done = jod("run", "job.sql", "-v", "a=x+%2Cy")
    assert done.stdout == "back:\na\n----\nx ,y\n\n"
    assert "| select 'x ,y' as a" in done.stderr
    assert "3 succeeded" in done.stderr
    assert Path("jod.duckdb").exists()


def test_a_script_carries_packages_and_awkward_text(jod, write):
    files = {
        "job.sql": "-- config: easy_sql.func_file_path=lib/my-utils.py, utils.py\n-- target=log.a\n"
        'select ${seven()} * ${two()} as n, \'"""\\n\n# /// script\n\' as "text"',
        "lib/my-utils.py": "from maths import SEVEN\n__all__ = ['seven']\ndef seven(): return SEVEN\ndef len(): ...",
        "lib/maths/__init__.py": "from .numbers import SEVEN",
        "lib/maths/numbers.py": "SEVEN = 7",
        "utils.py": "def two(): return 2",
    }
    write(files, ".")
    jod("mls", "job.sql", "-o", "out/job.py")
    done = subprocess.run(
        [sys.executable, "-I", "job.py", "--db", "sqlite://"], cwd="out", capture_output=True, text=True
    )
    assert '14 | """\\n\n# /// script\n' in done.stdout, done.stderr


@pytest.mark.parametrize(("url", "module"), [("chdb://", "chdb.session"), ("spark", "pyspark.sql")])
def test_a_missing_driver_names_its_install_command(write, monkeypatch, url, module):
    monkeypatch.setitem(sys.modules, module, None)
    write({"job.sql": WRITE}, ".")
    with pytest.raises(UserError, match=f"pip install '{module.partition('.')[0]}'"):
        sqljob(Path("job.sql"), db=url)


def test_lint_and_fix(write, capsys):
    write(
        {"job.sql": "-- target=template.t\n,  x\n-- target=temp.a\nSELECT  ${f(a,  b)} AS n from @{t}\n\n-- last\n"},
        ".",
    )
    with pytest.raises(UserError, match="2 findings"):
        sqllint(Path("job.sql"))
    assert "job.sql:4: LT01" in capsys.readouterr().out
    sqllint(Path("job.sql"), fix=True)
    tidy = "-- target=template.t\n,  x\n-- target=temp.a\nSELECT ${f(a,  b)} AS n FROM @{t}\n\n-- last\n"
    assert Path("job.sql").read_text() == tidy


def test_a_fix_changes_no_meaning(write):
    kept = f"-- target=temp.b\nselect {'a' * 60} -- target=temp.the_name_that_it_had\nfrom t\n"
    write({"job.sql": f"-- target=temp.a\nselect  'jod7x' as a, 2.${{n}}, 1${{n}}\n{kept}"}, ".")
    with pytest.raises(UserError, match="1 finding"):
        sqllint(Path("job.sql"), fix=True)
    job = read_job("job.sql")
    assert job.steps[0].body.split() == ["select", "'jod7x'", "as", "a,", "2.${n},", "1${n}"]
    assert Path("job.sql").read_text().endswith(kept)


@on("sqlite")
def test_ctrl_c_stops_a_long_query(db, request):
    slow = "with recursive r(n) as (select 1 union all select n + 1 from r where n < 2e7) select max(n) from r"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background process ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt) as stop:
        db.run(f"-- target=func.soon()\n-- target=log.a\n{slow}", {"soon": Timer(0.3, interrupt_main).start})
    assert "interrupted" in str(stop.value.__context__)


@on("postgres")
def test_a_job_that_names_no_backend_runs_at_the_url_that_is_set(db, write, monkeypatch, capsys):
    write({"job.sql": WRITE}, ".")
    monkeypatch.setenv("PG_URL", db.target)
    sqljob(Path("job.sql"), var={"a": "1"})
    assert "runs on postgres, at PG_URL" in capsys.readouterr().err
    monkeypatch.setenv("CLICKHOUSE_URL", "chdb://")
    with pytest.raises(UserError, match="both PG_URL and CLICKHOUSE_URL"):
        sqljob(Path("job.sql"), var={"a": "2"})
    sqljob(Path("job.sql"), var={"a": "3"}, db="duckdb")
    assert db.query("select * from dw.t") == [("1",)]


@on("duckdb", "postgres", "clickhouse")
def test_a_database_error_quotes_no_value_and_no_part_of_a_password(db):
    job = "-- target=temp.a\nselect '${other}' as a, nope, '${api_token}' as b"
    with pytest.raises(UserError, match="nope") as failure:
        db.run(job, other="unrelated", api_token="hunter" * 50)
    shown = f"{failure.value}{failure.value.__cause__}"
    assert [secret for secret in ("unrelated", "hunter") if secret in shown] == []


def test_a_function_file_needs_no_easy_sql(jod, write):
    functions = """
        from easy_sql.logger import logger
        from easy_sql.sql_processor.backend import (
            Backend,
            SparkBackend as OnSpark,
        )
        from easy_sql.sql_processor.backend.rdb import RdbBackend

        def kinds(backend: Backend, step):
            from easy_sql.sql_processor.step import Step
            logger.info("%s %s %s", isinstance(backend, RdbBackend), isinstance(backend, OnSpark), type(step) is Step)
        """
    job = "-- config: easy_sql.func_file_path=f.py\n-- target=func.kinds(${__backend__}, ${__step__})"
    write({"job.sql": job, "f.py": functions}, ".")
    assert "True False True" in jod("run", "job.sql", "--db", "sqlite://").stderr
    jod("mls", "job.sql", "-o", "out/job.py")
    command = [sys.executable, "-I", "job.py", "--db", "sqlite://"]
    assert "True False True" in subprocess.run(command, cwd="out", capture_output=True, text=True).stderr


def test_a_failure_shows_no_other_variable_and_no_password(write, capsys):
    job = "-- target=variables\nselect 'plain-private' as a\n-- target=log.b\nselect cast('${db_password}' as int)"
    write({"job.sql": job}, ".")
    with pytest.raises(UserError, match=r"job.sql:3: step 2 \(log.b\): .*'\*\*\*'") as failure:
        sqljob(Path("job.sql"), var={"db_password": "hunter22", "other": "unrelated"})
    shown = f"{failure.value}{failure.value.__cause__}{capsys.readouterr()}"
    assert [secret for secret in ("plain-private", "hunter22", "unrelated") if secret in shown] == []


def test_a_report_hides_passwords_that_are_written_in_the_job(write, capsys):
    job = "-- target=temp.a\nselect 'pg://ann:one1@h', 'user=a password=two2 x=1' -- password 'th''ree'"
    write({"job.sql": job}, ".")
    sqljob(Path("job.sql"))
    assert "select 'pg://ann:***@h', 'user=a password=*** x=1' -- password '***'" in capsys.readouterr().err


def test_a_variable_that_nothing_reads_is_named(write, capsys):
    write({"job.sql": "-- target=log.a\nselect ${smallest:1}, '${conn}'"}, ".")
    sqljob(Path("job.sql"), var={"day": "1", "conn": "Server=h;PWD=tiger"})
    said = capsys.readouterr().err
    assert ("does not read the variable day" in said, "tiger" in said) == (True, False)
    for slip, meant in [("smalest", "smallest"), ("__savemode__", "__save_mode__")]:
        with pytest.raises(UserError, match=f"Did you mean {meant}"):
            sqljob(Path("job.sql"), var={slip: "5"})


def test_every_spelling_of_the_options(jod, write):
    write({"job.sql": "-- target=log.a\nselect '${a} ${b} ${c} ${d}' as said"}, ".")
    done = jod("run", "job.sql", "--db=sqlite://", "-q", "-v", "a=1,b=2", "--var", "c==", "--vars", "d=%2C")
    assert ("1 2 = ," in done.stdout, done.stderr) == (True, "")
    assert "spark-submit" in jod("run", "job.sql", "-p").stdout
    for wrong in (["--var", "a"], ["--var", "a b=1"], ["-v", "a"]):
        assert "NAME=VALUE" in jod("run", "job.sql", *wrong, status=2).stderr


def test_a_script_holds_only_the_steps_and_functions_that_its_job_names(jod, write):
    write({"job.sql": "-- target=log.a, if=partition_not_exists(main.t, 1)\nselect 7 as n"}, ".")
    jod("mls", "job.sql", "-o", "job.py")
    script = Path("job.py").read_text(encoding="utf-8")
    assert not [name for name in ("def write_output", "def move_file", "ydata", "def check_rows") if name in script]
    assert "7" in subprocess.run([sys.executable, "job.py", "--db", "sqlite"], capture_output=True, text=True).stdout


def test_a_script_holds_and_requires_only_the_chosen_engine(jod, write):
    write({"job.sql": "-- target=log.a\nselect 1 as n"}, ".")
    jod("mls", "job.sql", "--define", "ENGINES=sqlite", "-o", "job.py")
    script = Path("job.py").read_text(encoding="utf-8")
    assert "# dependencies = []" in script
    assert not [name for name in ("import duckdb", "psycopg", "pyspark", "class ClickHouseEngine") if name in script]
    done = [
        subprocess.run([sys.executable, "-IS", "job.py", *db], capture_output=True, text=True)
        for db in ([], ["--db=duckdb"])
    ]
    assert ("on sqlite" in done[0].stderr, "built without duckdb" in done[1].stderr) == (True, True)
    assert "Choose among duckdb" in jod("mls", "job.sql", "--define", "ENGINES=oracle", status=2).stderr
