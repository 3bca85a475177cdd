"""One plug-in under `jod run`, in stand-alone scripts, in Ruby and on Spark."""

import gzip
import os
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import pytest
from etl.row_command import rows
from etl.schemas import schema
from utils.errors import UserError

import jodpy

PLUGIN = """
from decimal import Decimal

from etl.rules import present
from etl_base import EtlBase


class Etl(EtlBase):
    def __init__(self):
        self.rate = Decimal("0.25")

    def before_action(self):
        print("ready")

    def transform_row(self, row):
        n = int(present().check(row["n"]))
        if n % 3 == 0:
            return None
        row["tax"] = n * self.rate
        del row["b"]
        if n > 2990:
            row["late"] = True
        return row
"""

# Runs a script where neither jodpy nor a dictionary's modules can be imported.
ALONE = (
    "import runpy, sys; sys.modules['jodpy'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
)


def alone(*arguments, status=0):
    done = subprocess.run([sys.executable, "-I", "-c", ALONE, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def built(tmp_path_factory, shipped_cache):
    """A folder with the plug-in, and job.py, which holds it and the runner."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "home").mkdir()
    (folder / "home" / "cache").symlink_to(shipped_cache)
    (folder / "tax.py").write_text(PLUGIN)
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.setenv("JOD_HOME", str(folder / "home"))
        jodpy.put("tax.py")
        jodpy.mls("rows", "tax.Etl", out=Path("job.py"))
    return folder


@pytest.fixture
def expected(feed):
    return [
        {"n": row["n"], "a": row["a"], "tax": f"{n / 4:.2f}", "late": "true" if n > 2990 else ""}
        for n, row in enumerate(feed(3000), 1)
        if n % 3
    ]


def test_jod_run_and_the_scripts_give_the_same_rows(jod, built, expected, read):
    done = jod("run", "rows", built / "tax.py", "in.csv", "1.csv", "--workers", 2)
    alone(built / "job.py", built / "tax.py", "in.csv", "2.csv")
    alone(built / "job.py", "Etl", "in.csv", "3.csv", "--workers", 2)

    assert (done.stdout, done.stderr.count("ready")) == ("read 3,000, written 2,000, skipped 1,000, rejected 0\n", 2)
    assert read("1.csv") == read("2.csv") == read("3.csv") == expected


def test_a_script_reports_a_failure_without_a_traceback(built):
    Path("in.csv").write_text("n,b\n1,x\n,y\n")
    for plugin in ("Etl", built / "tax.py"):
        message = alone(built / "job.py", plugin, "in.csv", "out.csv", status=1).stderr
        assert message.startswith("ready\nerror: in.csv, row 2 (line 3): '' must be present, at ")
        assert message.endswith(': n = int(present().check(row["n"]))\n')


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("stop(0)", "row 1 or a later one: SystemExit: 0, at plugin.py:5"),
        ("Timer(0, stop, [0]).start(); sleep(9)", "os._exit(0)"),
    ],
)
def test_a_plug_in_that_ends_the_process_fails_the_run(built, plugin, feed, body, said):
    feed(1)
    name = plugin(
        body,
        "global stop, Timer, sleep; from os import _exit as stop; from threading import Timer; from time import sleep",
    )
    assert said in alone(built / "job.py", name, "in.csv", "out.csv", status=1).stderr
    assert not Path("out.csv").exists()


def test_the_other_commands_link_and_run(jod, built, feed, read):
    feed(4)
    Path("stages.py").write_text("from etl.rules import *\nRULES = [column('n', between(1, 3))]")
    assert "decimal(38,2)" in jod("run", "schema", built / "tax.py", "in.csv").stdout
    assert "rejected 1" in jod("run", "pipeline", "stages.py", "in.csv", "out.csv", "--max-rejects", 1).stdout
    assert len(read("out.csv")) == 3


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_worker_and_no_file(built, plugin, feed, stop):
    feed(2000)
    name = plugin("import time\ntime.sleep(0.01)\nreturn row", "import os; os.write(2, b'%d\\n' % os.getpid())")
    command = [sys.executable, built / "job.py", name, "in.csv", "out.csv", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        workers = [int(process.stderr.readline()) for _ in range(2)]
        process.send_signal(stop)
        process.communicate(timeout=60)

    deadline = time.monotonic() + 10
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert sorted(os.listdir()) == ["in.csv", "plugin.py"]


def ruby(body, first="require 'etl_base'"):
    Path("plugin.rb").write_text(
        f"{first}\nclass Etl < EtlBase\n  def before_action; @rate = 0.25; puts 'prêt'; end\n"
        f"  def transform_row(row)\n{body}\n  end\nend\n"
    )
    return "plugin.rb"


@pytest.mark.engine
@pytest.mark.parametrize(
    ("first", "workers"),
    [("require 'etl_base'", 1), ("require_relative 'etl_base'", 2), ("require './etl_base.rb'", 1)],
)
def test_ruby_gives_the_same_rows(expected, read, capfd, monkeypatch, first, workers):
    monkeypatch.setenv("LC_ALL", "C")
    Path("money.rb").write_text("def money(x) = format('%.2f', x)")
    body = """
        n = row["n"].to_i
        return nil if n % 3 == 0
        row["tax"] = money(n * @rate)
        row.delete("b")
        row[:late] = true if n > 2990
        row
    """

    assert rows(ruby(body, f"{first}; require_relative 'money'; answers = nil"), "in.csv", "out.csv", workers) == (
        3000,
        2000,
        1000,
        0,
    )

    assert read("out.csv") == expected
    assert capfd.readouterr().err.count("prêt") == workers


@pytest.mark.engine
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0 if row['n'] == '7'; row", r"row 7 .*ZeroDivisionError: divided by 0, at plugin\.rb:5"),
        ("row['x'] = 1", "row 1 .*must return a Hash or nil, not Integer"),
        ("row[:n]; row", r'keys are strings: write row\["n"\]'),
        ("exit!(0) if row['n'] == '7'; row", "row 7 .*a worker died"),
        ("end end", "before the first row: SyntaxError.*plugin.rb:6"),
    ],
)
def test_a_ruby_failure_names_the_row_and_the_line(feed, body, message):
    feed()
    with pytest.raises(UserError, match=message):
        rows(ruby(body), "in.csv", "out.csv", 2)


@pytest.mark.engine
def test_ruby_rejects_rows_and_is_stopped_at_the_time_limit(feed, capfd):
    feed(10)
    assert rows(ruby("raise 'no' if row['n'] == '7'; row"), "in.csv", "out.csv", max_rejects=1) == (10, 9, 0, 1)
    with pytest.raises(UserError, match="time limit"):
        schema(ruby("puts Process.pid; sleep"), "in.csv", time_limit=3)
    assert not is_running(capfd.readouterr().err.split()[-1])


@pytest.mark.engine
def test_spark_gives_the_same_rows_under_jod_run(jod, built, expected, read):
    done = jod("run", "rows", built / "tax.py", "in.csv", "out.csv", "--engine", "spark")
    assert read("out.csv") == expected
    assert (done.stdout, "ready" in done.stderr) == ("read 3,000, written 2,000, skipped 1,000, rejected 0\n", True)
    assert sorted(os.listdir()) == ["in.csv", "out.csv"]


# Several runs in one process, since Java takes long to start.
SPARK_RUNS = """
import job
def run(source, target, **options):
    try:
        print(job.rows("Etl", source, target, engine="spark", **options))
    except job.UserError as error:
        print(error)
run("in [1].csv.gz", "out.parquet")
run("in.parquet", "parts.jsonl.gz/")
run("sqlite:///x.db#given", "sqlite:///x.db#spark")
run("bad.csv", "never.csv", encoding="cp1252")
run("bad.csv", "some.tsv", max_rejects=2, encoding="cp1252")
run("gone.csv", "never.csv")
"""


@pytest.mark.engine
def test_spark_reads_and_writes_each_format_from_the_one_script(built, plugin, expected, read):
    Path("job.py").write_bytes((built / "job.py").read_bytes())
    Path("runs.py").write_text(SPARK_RUNS)
    Path("in [1].csv.gz").write_bytes(gzip.compress(Path("in.csv").read_bytes()))
    Path("bad.csv").write_text("Title\r\n\r\nn;b;c\r\n1;x;café\r\nx;y;é\r\n3\r\n", encoding="cp1252")
    for target in ("in.parquet", "sqlite:///x.db#given"):
        rows(plugin(), "in.csv", target)
    for target in ("local.parquet", "local.jsonl"):
        rows(str(built / "tax.py"), "in.csv", target)

    done = subprocess.run([sys.executable, "-E", "runs.py"], capture_output=True, text=True)

    lines = done.stdout.splitlines()
    assert lines[:3] == ["read 3,000, written 2,000, skipped 1,000, rejected 0"] * 3, done.stderr
    assert read("out.parquet") == read("local.parquet")
    parts = sorted(Path("parts.jsonl.gz").glob("part-*"))
    assert b"".join(gzip.decompress(part.read_bytes()) for part in parts) == Path("local.jsonl").read_bytes()
    rows(plugin(), "sqlite:///x.db#spark", "table.csv")
    assert read("table.csv") == [row | {"late": row["late"] and "1"} for row in expected]
    assert lines[3].startswith("bad.csv, row 2 (line 5): ValueError")
    assert lines[4] == "read 3, written 1, skipped 0, rejected 2"
    assert read("some.tsv") == [{"n": "1", "c": "café", "tax": "0.25"}]
    assert lines[5].startswith("gone.csv: ")
    assert not Path("never.csv").exists()
