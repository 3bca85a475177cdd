"""A job's options, errors and reports."""

import os
import shlex
from pathlib import Path

import pytest
from etl.audit import audit_log
from etl.database import connect
from utils.errors import UserError

from sqlsteps.command import sqljob
from sqlsteps.debugger import SqlProcessorDebugger
from sqlsteps.linting import sqllint
from sqlsteps.packing import pack_sql_job

WRITE = "-- target=variables\nselect 1 as __create_output_table__\n-- target=output.dw.t\nselect '${a}' as a\n"


def test_a_dry_run_makes_no_file(write_files):
    action = "create table jod.main.t (n int); copy t to 'out.csv'; attach 'new.db'"
    write_files({"job.sql": f"{WRITE}-- target=action.a\n{action}"})
    sqljob(Path("job.sql"), var={"a": "1"}, dry_run=True)
    assert [path.name for path in Path().iterdir()] == ["job.sql"]


@pytest.mark.parametrize(
    ("backend", "says"),
    [
        ("postgres", "PG_URL is not set"),
        ("clickhouse", "CLICKHOUSE_URL is not set"),
        ("maxcompute", "maxcompute backend is not supported"),
        ("bigquery", "bigquery backend is not supported"),
        ("flink", "flink backend is not supported"),
        ("oracle://ann:secret@host", r"ann:\*\*\*@host: this is not a known backend"),
    ],
)
def test_backends_that_cannot_be_used(write_files, backend, says):
    write_files({"job.sql": f"-- backend: {backend}\n-- target=log.a\nselect 1"})
    with pytest.raises(UserError, match=says):
        sqljob(Path("job.sql"))
    sqljob(Path("job.sql"), db="sqlite://")


def test_an_error_in_a_function_names_its_line(write_files):
    write_files({"jobs/job.sql": "-- target=func.f()", "jobs/f.py": "def f():\n    return 1 / 0"})
    with pytest.raises(UserError, match=r"job.sql:1: step 1 .* f raised ZeroDivisionError at jobs/f.py:2"):
        sqljob(Path("jobs/job.sql"), functions=["f.py"])


def test_the_spark_command_is_quoted(write_files, capsys):
    write_files({"job.sql": f"-- config: spark.app.name=a b\n{WRITE}"})
    sqljob(Path("job.sql"), print_command=True, var={"a": "$(x); y"})
    words = ["spark-submit", "--conf", "spark.app.name=a b", "job_job.py", "--db", "spark", "--var=a=$(x); y"]
    assert shlex.split(capsys.readouterr().out)[-7:] == words


def test_an_error_in_loading_a_function_file_names_its_line(write_files):
    write_files({"job.sql": "-- target=func.f()", "f.py": "import os\nimport no_such_module"})
    with pytest.raises(UserError, match=r"ModuleNotFoundError at f\.py:2"):
        sqljob(Path("job.sql"), functions=["f.py"])


def test_a_plain_step_keeps_the_database_s_quotation(job_db):
    with pytest.raises(UserError, match="LINE 1: select nope"):
        job_db.run("-- target=log.a\nselect nope")


def test_date_format_on_duckdb_refuses_a_pattern_that_engines_read_differently(job_db):
    with pytest.raises(UserError, match="knows only"):
        job_db.run("-- target=log.a\nselect date_format(date '2024-01-02', 'HH:mm')")


def test_a_job_for_spark_gets_a_hint(write_files):
    write_files({"job.sql": "-- target=log.a\nselect x from (select 1) lateral view explode(array(1)) t as x"})
    with pytest.raises(UserError, match="--db spark"):
        sqljob(Path("job.sql"))


@pytest.mark.parametrize("url", ["duckdb:///a.db", "sqlite:///a.db"])
def test_each_step_is_audited_when_asked(write_files, url):
    job = "-- target=output.main.t\nselect 1 as n\n-- target=log.b, if=bool()\n-- target=check.bool()"
    write_files({"job.sql": job})
    with pytest.raises(UserError):
        sqljob(Path("job.sql"), db=url, audit=url, var={"__create_output_table__": "1"})
    with connect(url) as job_db:
        assert [(entry.stage, entry.outcome, entry.rows_written, entry.detail[:7]) for entry in audit_log(job_db)] == [
            ("step 1 (output.main.t)", "ok", 1, ""),
            ("step 2 (log.b)", "ok", 0, "skipped"),
            ("step 3 (check.bool())", "failed", 0, "job.sql"),
        ]


def test_the_debugger_stops_between_steps_and_keeps_nothing(write_files):
    write_files({"job.sql": "-- target=variables\nselect ${n} + 1 as m\n-- target=action.a\ncreate table t (n int)"})
    with SqlProcessorDebugger("job.sql", vars={"n": 1}) as job:
        job.step_on()
        assert (job.vars["m"], job.left_step_count) == ("2", 1)
        job.run()
    assert os.listdir() == ["job.sql"]


def test_a_packed_job_holds_its_includes_and_function_files(write_files):
    job = "-- config: easy_sql.func_file_path=json.py\n-- include=part.sql"
    write_files({"job.sql": job, "part.sql": "-- target=log.part\nselect 1", "json.py": "import rates", "rates.py": ""})
    sources = pack_sql_job("job.sql")
    assert (sorted(sources), "log.part" in sources["__main__"]) == (["__main__", "job_json", "rates"], True)


def test_lint_reports_a_line_of_the_job(write_files, capsys):
    pytest.importorskip("sqlfluff")
    write_files({"job.sql": "-- target=log.a\nselect ${n}   from t\n"})
    with pytest.raises(UserError, match="finding"):
        sqllint(Path("job.sql"))
    assert "job.sql:2: LT01" in capsys.readouterr().out


def test_the_report_names_a_column_that_the_table_lacks(job_db):
    job = job_db.run("-- target=action.a\ncreate table t (n int)\n-- target=output.main.t\nselect 1 as N, 2 as totl")
    assert job.reports[1].messages == ["1 row written", "the table has no column totl, so that was left out"]


def test_steps_inside_a_comment_do_not_run(job_db):
    with pytest.raises(UserError, match="<job>:2: this comment is still open"):
        job_db.run("/* a */\n/*\n-- target=action.a\ncreate table t (n int)\n-- target=log.b\nselect 1\n*/")
    with pytest.raises(UserError, match=r"step 1 .* not closed"):
        job_db.run("-- target=log.a, if=bool(false)\nselect 1 /*\n-- target=action.b\ncreate table t (n int)")


def test_prepare_sql_in_an_included_file_is_named(write_files, capsys):
    write_files({"job.sql": "-- include=a.sql", "a.sql": "-- prepare-sql: select 1\n-- target=log.a\nselect 1"})
    sqljob(Path("job.sql"))
    assert "a.sql:1: only the main file's" in capsys.readouterr().err
