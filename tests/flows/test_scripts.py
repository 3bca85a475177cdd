"""Flows under `jod run`, and as the scripts that `jod mls` builds."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
from flows.building import build_flow
from utils.errors import UserError


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_init_writes_a_starter_and_overwrites_nothing_unasked(jod):
    Path("etl.yml").write_text("mine")
    assert "already has etl.yml" in jod("run", "init", status=1).stderr
    assert (os.listdir(), Path("etl.yml").read_text()) == (["etl.yml"], "mine")
    jod("run", "init", "-f")
    assert jod("run", "etl.yml", "--var", "name=Ada").stdout.splitlines()[1].startswith("Hello Ada, it is 2")


def test_a_script_holds_only_its_own_mods_and_words(jod, write):
    files = {
        "one.py": "def clean(text):\n    return text.strip()\n",
        "loud.py": "def shout_mod(entry):\n    print(entry.text('say'))\n",
        "two.py": "def clean(text):\n    return text.upper()\n",
    }
    jod("put", write(files))
    jod("put", "-", stdin="def Flow(text):\n    return text + '!'\n")
    template = """
        variables: {rate: 1.10, text: " it's \\"é\\"\\t"}
        work:
          words:
            one.clean: {args: "{{ text }}", var: text}
            two.clean: {args: "{{ text }}", var: text}
            Flow: {args: "{{ text }}", var: text}
          shout:
            x: {say: "{{ text }} {{ rate }}"}
    """
    write({"my flöw.yml": template}, ".")
    jod("mls", "my flöw.yml", "-o", "flow.py")
    script = Path("flow.py").read_text(encoding="utf-8")
    assert not [
        name for name in ("commands_mod", "mysqls_mod", "dfuplus", "urllib.request", "lark", "duckdb") if name in script
    ]
    done = subprocess.run([sys.executable, "-I", "-S", "flow.py"], capture_output=True, encoding="utf-8")
    assert done.stdout == 'IT\'S "É"! 1.10\n', done.stderr


def test_a_script_can_leave_out_ssh(jod):
    Path("flow.yml").write_text("a: {commands: {x: {command: 'echo {{ n }} | cat'}}}")
    jod("mls", "flow.yml", "--define", "EXECUTORS=local", "-o", "flow.py")
    assert "paramiko" not in Path("flow.py").read_text(encoding="utf-8")
    command = [sys.executable, "flow.py", "--silent", "--var", "n=a=b"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "a=b\n"
    Path("settings.yml").write_text("etl: {executor: far}\nexecutors: {far: {type: remote}}")
    assert "built without remote" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("template", "message"), [("a: {words: {nothing: }}", "a > words > nothing"), ("a: {comands: }", "unknown mod")]
)
def test_a_template_with_an_unknown_name_is_not_built(jod, template, message):
    Path("flow.yml").write_text(template)
    assert message in jod("mls", "flow.yml", status=1).stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("commands: {x: ls}", "an entry must be a mapping"),
        ("commands: {x: {command: 'ls {{ a'}}", "is not closed"),
        ("commands: {x: {command: 'cat <<{{ env.A }}'}}", "cannot be kept as data"),
        ("tests: {x: {assertions: ['1 <']}}", "cannot read the assertion"),
    ],
)
def test_building_refuses_what_could_never_run(entry, message):
    Path("flow.yml").write_text(f"etlSets: {{other: a}}\na: {{{entry}}}")
    with pytest.raises(UserError, match=message):
        build_flow("flow.yml", {}.__getitem__)


def test_building_names_what_the_script_will_need(jod, write):
    template = """
        a:
          sqljobs: {x: {file: job.sql, vars: {day: "{{ day }}"}}}
          mysqlimports: {t.csv: }
    """
    write({"flow.yml": template}, ".")
    said = jod("mls", "flow.yml", "-o", "flow.py").stderr
    assert [text for text in ("will need job.sql", "--var day=", "needs `db_name`") if text not in said] == []


def test_a_script_runs_with_its_standard_streams_closed(jod):
    Path("flow.yml").write_text("a: {commands: {x: {command: echo 1, var: n}, y: {command: 'echo {{ n }} > out'}}}")
    jod("mls", "flow.yml", "-o", "flow.py")
    subprocess.run(["sh", "-c", '"$0" flow.py <&- >&- 2>&-', sys.executable], check=True)
    assert Path("out").read_text() == "1\n"


def test_ctrl_c_stops_the_running_command():
    Path("flow.yml").write_text("a: {commands: {x: {command: 'sleep 60 & echo $! > p; mv p pid; wait'}}}")
    with subprocess.Popen([sys.executable, "-m", "jodpy", "run", "flow.yml"], stderr=subprocess.PIPE) as process:
        wait_for(Path("pid").exists)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"interrupted\n", 130)
    state = ["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()]
    wait_for(lambda: subprocess.run(state, capture_output=True).stdout[:1] in (b"", b"Z"))


def test_a_row_plug_in_runs_under_jod_run(jod, write):
    plugin = """
        from etl_base import EtlBase

        class Etl(EtlBase):
            def transform_row(self, row):
                return {**row, "name": row["name"].title()} if row["name"] else None
    """
    template = """
        work:
          rowjobs:
            tidy: {plugin: tidy.py, source: in.csv, target: "{{ out }}", workers: 2, var: counts}
          commands:
            say: {command: "echo {{ counts.written }} of {{ counts.read }}"}
    """
    write({"tidy.py": plugin, "flow.yml": template, "in.csv": "id,name\n01,ada\n02,\n"}, ".")
    assert jod("run", "flow.yml", "--var", "out=out.csv").stdout == "1 of 2\n"
    assert Path("out.csv").read_text().splitlines() == ["id,name", "01,Ada"]


def test_a_row_jobs_remedy_names_its_key(jod, write):
    template = "a: {rowjobs: {x: &x {plugin: cat, source: in.csv, target: 'sqlite:///a.db#t'}, y: *x}}"
    write({"flow.yml": template, "in.csv": "id,name\n01,ada\n"}, ".")
    assert 'Give `old_rows: "append"`' in jod("run", "flow.yml", status=1).stderr


def test_an_sql_job_runs_from_a_script(jod, write):
    job = """
        -- target=temp.picked
        select '${day}' as day
        -- target=variables
        select true as __create_output_table__
        -- target=output.main.days
        select * from picked
    """
    template = """
        etlAudit: sqlite:///audit.db
        work:
          rowjobs:
          commands:
            day: {command: echo 2024-01-02, var: day}
          sqljobs:
            save: {file: job.sql, db: "duckdb:///out.duckdb", vars: {day: "{{ day }}"}}
    """
    write({"job.sql": job, "flow.yml": template}, ".")
    jod("mls", "flow.yml", "-o", "flow.py")
    subprocess.run([sys.executable, "-I", "flow.py"], check=True)
    assert b"flow.yml" in Path("audit.db").read_bytes()
    with duckdb.connect("out.duckdb") as db:
        assert db.execute("SELECT day FROM days").fetchall() == [("2024-01-02",)]


def test_a_script_holds_its_sql_jobs_and_plug_ins(jod, write):
    plugin = """
        from etl_base import EtlBase
        from utils import %s

        class Etl(EtlBase):
            def transform_row(self, row):
                return {**row, "name": %s(row["name"])}
    """
    job = """
        -- config: easy_sql.func_file_path=flows.py
        -- include=part.sql
        -- target=variables
        select true as __create_output_table__
        -- target=output.main.sums
        select n * ${twice(%d)} as n from one
    """
    template = """
        work:
          rowjobs:
            first: {plugin: loud.py, source: in.csv, target: mid.csv}
            second: {plugin: back.py, source: mid.csv, target: out.csv, workers: 2}
          sqljobs:
            a: {file: a/job.sql, db: "sqlite:///a.db"}
            b: {file: b/job.sql, db: "sqlite:///b.db"}
    """
    files = {
        "loud.py": plugin % ("loud", "loud"),
        "back.py": plugin % ("back", "back"),
        "utils.py": "def loud(text):\n    return text.upper()\ndef back(text):\n    return text[::-1]\n",
        "flow.yml": template,
    }
    for folder, number in [("a", 2), ("b", 3)]:
        files[f"{folder}/job.sql"] = job % number
        files[f"{folder}/part.sql"] = f"-- target=temp.one\nselect {number} as n\n"
        files[f"{folder}/flows.py"] = f"def twice(n):\n    return int(n) * 2 + {number}\n"
    write(files, "source")
    assert "will need" not in jod("mls", "source/flow.yml", "-o", "flow.py").stderr
    shutil.rmtree("source")
    Path("in.csv").write_text("id,name\n01,ann\n")
    subprocess.run([sys.executable, "-I", "flow.py"], check=True)
    assert Path("out.csv").read_text().splitlines() == ["id,name", "01,NNA"]
    sums = [sqlite3.connect(file).execute("SELECT n FROM sums").fetchall() for file in ("a.db", "b.db")]
    assert sums == [[(12,)], [(27,)]]


@pytest.mark.engine
def test_a_script_holds_its_ruby_plug_in(jod, write):
    plugin = "class Etl < EtlBase\n  def transform_row(row) = row.merge('name' => \"#{row['name']}\\té\")\nend\n"
    write({"tidy.rb": plugin, "flow.yml": "a: {rowjobs: {x: {plugin: tidy.rb, source: in.csv, target: out.csv}}}"}, ".")
    jod("mls", "flow.yml", "-o", "flow.py")
    Path("tidy.rb").unlink()
    Path("in.csv").write_text("id,name\n01,ada\n")
    subprocess.run([sys.executable, "-I", "flow.py"], check=True)
    assert Path("out.csv").read_text(encoding="utf-8").splitlines() == ["id,name", "01,ada\té"]


def test_a_job_that_the_flow_may_write_is_read_when_it_runs(capsys, write):
    template = "a: {commands: {x: {command: cp new.sql job.sql}}, sqljobs: {x: {file: job.sql}, y: {file: big.sql}}}"
    big = "-- backend: spark\n-- target=log.big\nselect 1"
    write({"job.sql": "-- target=log.old\nselect 1", "big.sql": big, "flow.yml": template}, ".")
    sources = build_flow("flow.yml", {}.__getitem__)
    assert "will need job.sql where it runs" in capsys.readouterr().err
    assert "log.old" not in "".join(sources.values())
    assert "pyspark" in sources["__main__"]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"job.sql": "-- target=log.a\n-- include=made.sql"}, "there is no file made.sql"),
        ({"job.sql": "-- target=log.a\n-- include=made.sql", "made.sql": "select 'old'"}, "names made.sql"),
        ({"f.py": "import g", "g.py": "HERE = __file__"}, "g.py uses __file__"),
        ({"p.py": "import json\nRATES = json.load(open('rates.json'))"}, ""),
    ],
)
def test_a_script_holds_no_code_that_would_be_stale(capsys, write, files, why):
    template = """
        a:
          commands: {x: {command: echo select 1 > made.sql}}
          sqljobs: {x: {file: job.sql}}
          rowjobs: {x: {plugin: p.py, source: in.csv, target: out.csv}}
    """
    job = "-- config: easy_sql.func_file_path=f.py\n-- target=log.a\nselect 1"
    write({"flow.yml": template, "job.sql": job, "f.py": "", "p.py": "", **files}, ".")
    build_flow("flow.yml", {}.__getitem__)
    said = capsys.readouterr().err
    assert why in said
    assert said.count("will need") == bool(why)


def test_a_held_plug_in_loads_afresh_when_its_entry_runs(jod, write):
    plugin = """
        import yaml
        RATE, SEEN = yaml.safe_load(open("rate").read()), []

        class Etl:
            def before_action(self): pass
            def transform_row(self, row):
                SEEN.append(row)
                return {"total": RATE * len(SEEN)}
    """
    template = """
        work:
          for_each: {rate: [2, 3]}
          commands: {set: {command: "echo {{ rate }} > rate"}}
          rowjobs: {x: {plugin: rated.py, source: in.csv, target: "out{{ rate }}.csv"}}
    """
    write({"rated.py": plugin, "flow.yml": template, "in.csv": "id\n1\n"}, ".")
    jod("mls", "flow.yml", "-o", "flow.py")
    Path("rated.py").unlink()
    subprocess.run([sys.executable, "-I", "flow.py"], check=True)
    assert [Path(f"out{rate}.csv").read_text().split() for rate in (2, 3)] == [["total", "2"], ["total", "3"]]


def test_a_script_of_commands_loads_no_slow_module(jod):
    Path("flow.yml").write_text("a: {commands: {x: {command: 'echo {{ n }} | cat'}}}")
    jod("mls", "flow.yml", "-o", "flow.py")
    command = [sys.executable, "-I", "-S", "-X", "importtime", "flow.py", "--var", "n=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "subprocess" in loaded
    assert not loaded & {"asyncio", "decimal", "hashlib", "logging", "socket", "tempfile"}
