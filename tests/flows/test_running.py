"""Settings, results, listeners, a user's mod and the command line."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from flows.entries import Status
from flows.walking import FlowError
from servers import PASSWORD


def test_a_listener_hears_of_each_activity_even_one_that_fails(flow):
    heard = []
    with pytest.raises(FlowError) as caught:
        flow(
            "etl: [a, b, a]\na:\nb: {commands: {x: {command: exit 3}}}",
            on_activity=lambda name, error, result, *place: heard.append((name, str(error), result["status"], *place)),
        )
    failure = "flow.yml: b > commands > x: the command ended with status 3"
    assert heard == [("a", "None", "continue", 0, 3), ("b", failure, "stop", 1, 3)]
    assert caught.value.result["status"] == 1


@pytest.mark.parametrize(
    ("answer", "status", "count"), [(None, 0, 4), (Status.SKIP, 0, 2), (Status.STOP, 1, 1), ("exit", 2, 1)]
)
def test_a_users_mod_is_one_function(flow, answer, status, count):
    def shout(entry):
        entry.vars["count"] += 1
        entry.executor.write_file(entry.key, f"{entry.activity} {entry.text('text')} {entry.settings['*']['text']}")
        return answer

    result = flow(
        "variables: {count: 0}\netl: [w, w]\nw: {shout: {a: {text: '{{ count }}'}, b: }}",
        mods={"shout": shout},
        settings={"mods": {"shout": {"*": {"text": "usual"}}}},
    )
    assert (result["status"], result["vars"]["count"]) == (status, count)
    assert Path("a").read_text() == f"w {[1, 2, 2, 3][count - 1]} usual"


def test_a_mod_cannot_be_registered_twice(refused):
    assert "already a mod named files" in refused("a:", mods={"files": print})


def test_one_selector_gives_the_defaults_and_the_entry_wins(flow):
    seen = {}
    defaults = {"a": {"x": "key"}, "one": {"x": "activity", "y": "activity"}, "*": {"x": "any"}}
    flow(
        "etl: [one, two]\none: {note: {a: , b: {x: own}}}\ntwo: {note: {c: }, commands: {x: {command: exit 1}}}",
        mods={"note": lambda entry: seen.update({entry.key: entry.fields})},
        settings={"mods": {"note": defaults, "commands": {"disabled": True}}},
    )
    assert seen == {"a": {"x": "key"}, "b": {"x": "own", "y": "activity"}, "c": {"x": "any"}}


def test_settings_yml_is_read_and_an_activity_may_name_any_executor(main, capfd):
    Path("settings.yml").write_text("etl: {executor: a}\nexecutors: {a: {type: local, echo: false}, b: {type: local}}")
    template = """
        etl: [one, two]
        one: {commands: {x: {command: echo one}}}
        two: {executor: b, description: ignored, steps: {commands: {x: {command: echo two}}}}
    """
    assert main(template, "--silent") == 0
    assert capfd.readouterr() == ("two\n", "")
    assert main(template, "--settings", "gone.yml") == 1
    assert "cannot read gone.yml" in capfd.readouterr().err
    assert main(template, "--log", "settings.yml/log") == 1
    Path("settings.yml").write_text("etl: {executer: far}")
    assert main(template) == 1
    assert "the default executor must be given" in capfd.readouterr().err


def test_a_dry_run_shows_the_entries_and_runs_nothing(main, capfd):
    template = """
        variables: {files: [a, b]}
        work:
          commands:
            day: {command: touch ran, var: day}
            "load {{ files }}": {command: "load {{ files }} {{ day }}"}
          mysqls:
            count: {execute: SELECT 1, password: abc}
    """
    assert main(template, "--dry-run") == 0
    assert capfd.readouterr().out.splitlines()[3:] == [
        "work > commands > load a",
        "    command: load a {{ day }}",
        "work > commands > load b",
        "    command: load b {{ day }}",
        "work > mysqls > count",
        "    execute: SELECT 1",
        "    password: ***",
    ]
    assert not Path("ran").exists()


@pytest.mark.parametrize("option", ["--json", "--silent", "--dry-run"])
def test_passwords_reach_no_command_line_output_log_or_audit(main, capfd, monkeypatch, option):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    Path("token").write_text("t0k3n-value")
    template = """
        etlAudit: sqlite:///audit.db
        work:
          commands:
            read: {command: cat token, var: api_token}
            use:
              command: cat /proc/$$/cmdline > seen; echo {{ env.DB_PASSWORD }} {{ api_token }} | tee got >&2; exit 1
    """
    main(template, option, "--log", "log")
    kept = [Path(name).read_text("latin-1") for name in ("seen", "log", "audit.db") if Path(name).exists()]
    everything = "".join([*capfd.readouterr(), *kept])
    assert ("***" in everything, PASSWORD in everything, "t0k3n" in everything) == (True, False, False)
    assert option == "--dry-run" or Path("got").read_text() == f"{PASSWORD} t0k3n-value\n"


def test_json_and_the_audit_table(main, capfd):
    template = "etl: [a, b]\na: {commands: {x: {command: echo hi}}}\nb: {commands: {x: {command: 'false'}}}"
    assert main(template + "\netlAudit: '{{ db }}'", "--json", "--var", "db=sqlite:///audit.db") == 1
    result = json.loads(capfd.readouterr().out)
    assert (result["status"], result["activities"][0]["state"]["commands"]["state"][0]["results"]["result"]) == (
        1,
        "hi\n",
    )
    with closing(sqlite3.connect("audit.db")) as db:
        rows = db.execute("SELECT file, stage, outcome FROM etl_audit ORDER BY started").fetchall()
    assert rows == [("flow.yml", "a", "ok"), ("flow.yml", "b", "failed")]


def test_a_command_gets_the_present_environment_and_a_session_of_its_own(flow, monkeypatch):
    result = flow(
        "work: {set: {x: }, commands: {x: {command: 'kill -0 -$$ && printf $LATE', var: seen}}}",
        mods={"set": lambda _: monkeypatch.setenv("LATE", "yes")},
    )
    assert result["vars"] == {"seen": "yes"}


def test_a_password_from_the_environment_or_the_template_reaches_no_log(main, monkeypatch, capfd):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    main("w: {commands: {a: {command: 'echo $DB_PASSWORD; echo mysql -uann -pWritten1 db'}}}", "--log", "log")
    said = Path("log").read_text() + "".join(capfd.readouterr())
    assert (PASSWORD in said, "Written1" in said, Path("log").stat().st_mode & 0o077) == (False, False, 0)


def test_what_would_be_passed_over_is_named(main, capfd):
    template = "variables: {least: 1}\none: {commands: {a: {command: 'echo {{ least }}'}}}\ntwo: {commands: {}}"
    assert (main(template, "--var", "day=1"), main(template, "--var", "lest=5")) == (0, 1)
    said = capfd.readouterr().err
    assert all(text in said for text in ("and not two", "does not name the var day", "Did you mean 'least'?"))
