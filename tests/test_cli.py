"""What all commands have in common."""

import json
import os
import signal
import subprocess
import sys

import pytest

import jodpy
from jodpy.cli.commands import COMMANDS
from jodpy.cli.main import execute

NAMES = [name for modules in COMMANDS.values() for names in modules.values() for name in names.split()]
JOD = [sys.executable, "-m", "jodpy"]


@pytest.mark.parametrize("name", NAMES)
def test_a_command_has_an_example_and_a_function(name, capsys):
    assert execute([name, "--help"]) == 0
    usage, _, rest = capsys.readouterr().out.partition("Example:")
    assert f"jod {name}" in rest
    assert "<bool>" not in rest
    assert "[[" not in usage
    assert getattr(jodpy, "delete" if name == "del" else name).__doc__


@pytest.mark.parametrize("arguments", [[], ["nothing"], ["no/such.py"], ["nothing", "more"], ["\udcff"], ["--wrong"]])
@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_get_a_message_and_change_nothing(name, arguments, capsys, monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.delenv("VISUAL", raising=False)
    jodpy.put(text="A = 1\n")

    status = execute([name, *arguments])

    captured = capsys.readouterr()
    assert status in (0, 1, 2)
    assert status == 0 or captured.err or captured.out
    assert name in ("undo", "newd") or jodpy.get("A") == "A = 1\n"


@pytest.mark.parametrize(
    "command",
    ["ls", "hlpnl", "grp", "grp g", "grep A", "uses A", "why g A", "status", "stats g", "log", "did", "doc A", "check"],
)
def test_listings_have_json(command, capsys):
    jodpy.put(text="A = 1\n")
    jodpy.grp("g", "A")

    assert execute([*command.split(), "--json"]) == 0
    assert isinstance(json.loads(capsys.readouterr().out), list | dict)


def test_wrong_usage_and_unknown_names_suggest_what_was_meant(jod):
    assert "Did you mean stats" in jod("stat", status=2).stderr
    assert "Did you mean utils.text.allwhitetrim?" in jod("get", "alwhitetrim", status=1).stderr
    assert jod("--version").stdout == f"jodpy {jodpy.__version__}\n"


def test_the_shell_completes_stored_names(jod):
    jodpy.put(text="def tidy_names(): pass\n")
    environment = {**os.environ, "_JOD_COMPLETE": "complete_bash", "COMP_WORDS": "jod get tidy_n", "COMP_CWORD": "2"}

    assert jod(env=environment).stdout.split() == ["tidy_names"]


def test_colour_is_for_terminals_only(jod):
    import pty

    assert "\033" not in jod("get", "reb").stdout
    reader, writer = pty.openpty()
    subprocess.run([*JOD, "get", "reb"], stdout=writer, check=True, env={**os.environ, "TERM": "xterm", "NO_COLOR": ""})
    assert b"\033[" in os.read(reader, 10_000)
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("command", ["ls --all", "get reb", "mls reb", "run reb x"])
def test_a_closed_pipe_is_no_error_worth_a_message(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*JOD, *command.split()], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)

    assert done.stderr == ""


def test_ctrl_c_stops_a_run_without_a_traceback():
    jodpy.put(text="import time\ndef wait():\n    print('ready', flush=True)\n    time.sleep(60)\n")
    with subprocess.Popen([*JOD, "run", "wait"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130


def test_accents_and_spaces_work_in_the_c_locale(write, jod, tmp_path):
    write({"größe.py": '# Maße\ndef größe():\n    """Größe in 厘米."""\n    return "é"\n'}, "my données")
    environment = {**os.environ, "LC_ALL": "C", "JOD_HOME": str(tmp_path / "my höme")}

    jod("put", "my données", env=environment)
    jod("mls", "word:größe", "-o", "my données/out é.py", env=environment)

    assert "厘米" in jod("hlpnl", env=environment, encoding="utf-8").stdout
    assert "fresh" in jod("status", env=environment, encoding="utf-8").stdout
