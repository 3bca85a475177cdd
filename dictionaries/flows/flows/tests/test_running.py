"""Settings, results, listeners, a user's mod and the command line."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from flows.entries import Status
from flows.walking import FlowError


def test_a_listener_hears_of_each_activity_even_one_that_fails(run_template):
    heard = []
    with pytest.raises(FlowError) as caught:
        run_template(
            "etl: [a, b, a]\na:\nb: {commands: {x: {command: exit 3}}}",
            on_activity=lambda name, error, result, *place: heard.append((name, str(error), result["status"], *place)),
        )
    failure = "flow.yml: b > commands > x: the command ended with status 3"
    assert heard == [("a", "None", "continue", 0, 3), ("b", failure, "stop", 1, 3)]
    assert caught.value.result["status"] == 1


@pytest.mark.parametrize(
    ("answer", "status", "count"), [(None, 0, 4), (Status.SKIP, 0, 2), (Status.STOP, 1, 1), ("exit", 2, 1)]
)
def test_a_users_mod_is_one_function(run_template, answer, status, count):
    def shout(entry):
        entry.vars["count"] += 1
        entry.executor.write_file(entry.key, f"{entry.activity} {entry.text('text')} {entry.settings['*']['text']}")
        return answer

    result = run_template(
        "variables: {count: 0}\netl: [w, w]\nw: {shout: {a: {text: '{{ count }}'}, b: }}",
        mods={"shout": shout},
        settings={"mods": {"shout": {"*": {"text": "usual"}}}},
    )
    assert (result["status"], result["vars"]["count"]) == (status, count)
    assert Path("a").read_text() == f"w {[1, 2, 2, 3][count - 1]} usual"


def test_a_mod_cannot_be_registered_twice(refusal_of):
    assert "already a mod named files" in refusal_of("a:", mods={"files": print})


def test_one_selector_gives_the_defaults_and_the_entry_wins(run_template):
    seen = {}
    defaults = {"a": {"x": "key"}, "one": {"x": "activity", "y": "activity"}, "*": {"x": "any"}}
    run_template(
        "etl: [one, two]\none: {note: {a: , b: {x: own}}}\ntwo: {note: {c: }, commands: {x: {command: exit 1}}}",
        mods={"note": lambda entry: seen.update({entry.key: entry.fields})},
        settings={"mods": {"note": defaults, "commands": {"disabled": True}}},
    )
    assert seen == {"a": {"x": "key"}, "b": {"x": "own", "y": "activity"}, "c": {"x": "any"}}


def test_settings_yml_is_read_and_an_activity_may_name_any_executor(flow_command, capfd):
    Path("settings.yml").write_text("etl: {executor: a}\nexecutors: {a: {type: local, echo: false}, b: {type: local}}")
    template = """
        etl: [one, two]
        one: {commands: {x: {command: echo one}}}
        two: {executor: b, description: ignored, steps: {commands: {x: {command: echo two}}}}
    """
    assert flow_command(template, silent=True) == 0
    assert capfd.readouterr() == ("two\n", "")
    assert flow_command(template, settings="gone.yml") == 1
    assert "cannot read gone.yml" in capfd.readouterr().err
    assert flow_command(template, log=Path("settings.yml/log")) == 1
    Path("settings.yml").write_text("etl: {executer: far}")
    assert flow_command(template) == 1
    assert "the default executor must be given" in capfd.readouterr().err


def test_a_dry_run_shows_the_entries_and_runs_nothing(flow_command, capfd):
    template = """
        variables: {files: [a, b]}
        work:
          commands:
            day: {command: touch ran, var: day}
            "load {{ files }}": {command: "load {{ files }} {{ day }}"}
          mysqls:
            count: {execute: SELECT 1, password: "{{ env.DB_PASSWORD }}"}
    """
    assert flow_command(template, dry_run=True) == 0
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


def test_json_and_the_audit_table(flow_command, capfd):
    template = "etl: [a, b]\na: {commands: {x: {command: echo hi}}}\nb: {commands: {x: {command: 'false'}}}"
    assert flow_command(template + "\netlAudit: '{{ db }}'", json=True, var={"db": "sqlite:///audit.db"}) == 1
    result = json.loads(capfd.readouterr().out)
    assert (result["status"], result["activities"][0]["state"]["commands"]["state"][0]["results"]["result"]) == (
        1,
        "hi\n",
    )
    with closing(sqlite3.connect("audit.db")) as db:
        rows = db.execute("SELECT file, stage, outcome FROM etl_audit ORDER BY started").fetchall()
    assert rows == [("flow.yml", "a", "ok"), ("flow.yml", "b", "failed")]


def test_a_command_gets_the_present_environment_and_a_session_of_its_own(run_template, monkeypatch):
    result = run_template(
        "work: {set: {x: }, commands: {x: {command: 'kill -0 -$$ && printf $LATE', var: seen}}}",
        mods={"set": lambda _: monkeypatch.setenv("LATE", "yes")},
    )
    assert result["vars"] == {"seen": "yes"}


def test_what_would_be_passed_over_is_named(flow_command, capfd):
    template = "variables: {least: 1}\none: {commands: {a: {command: 'echo {{ least }}'}}}\ntwo: {commands: {}}"
    assert (flow_command(template, var={"day": "1"}), flow_command(template, var={"lest": "5"})) == (0, 1)
    said = capfd.readouterr().err
    assert all(text in said for text in ("and not two", "does not name the var day", "Did you mean 'least'?"))


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("command: 'touch ran; rm -r data/{{ a.b }}'", "the folder above"),
        ("command: 'touch ran; ls {{ empty }}/*'", "start at the root"),
        ("command: touch ran, test: [ -f flow.yml ]", "Put quotes round"),
    ],
)
def test_what_would_act_on_the_wrong_path_or_never_run_is_refused(refusal_of, entry, says):
    assert says in refusal_of(f"variables: {{a: {{b: ~}}, empty: ''}}\nwork: {{commands: {{x: {{{entry}}}}}}}")
    assert not Path("ran").exists()


def test_a_failure_inside_a_pipeline_ends_the_flow(refusal_of):
    assert "status 3" in refusal_of("work: {commands: {x: {command: '(exit 3) | cat'}}}")
