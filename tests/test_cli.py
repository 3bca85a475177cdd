"""What all commands have in common."""

import inspect
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import jodpy
from jodpy.cli.commands import COMMANDS, application
from jodpy.cli.main import execute

NAMES = [name for modules in COMMANDS.values() for names in modules.values() for name in names.split()]
JOD = [sys.executable, "-m", "jodpy"]

# For each command: arguments that work in `project`; then its exit status with none, and with an unknown name or file.
TABLE = {
    "init": ("'my données'", 0, 0),
    "build": ("", 0, 1),
    "put": ("'my données'", 2, 1),
    "get": ("größe", 2, 1),
    "doc": ("größe --summary Größe", 2, 1),
    "grp": ("g größe", 0, 1),
    "ls": ("größe", 0, 0),
    "hlpnl": ("größe", 0, 1),
    "grep": ("größe", 2, 1),
    "mls": ("größe -o 'out é.py'", 2, 1),
    "compj": ("größe -o 'out é.py'", 2, 1),
    "getrx": ("größe", 2, 1),
    "why": ("größe A", 2, 2),
    "status": ("", 0, 1),
    "run": ("größe", 2, 1),
    "test": ("größe", 0, 1),
    "lit": ("größe -o 'out é.html'", 2, 2),
    "stats": ("größe", 0, 1),
    "uses": ("größe", 2, 1),
    "check": ("größe", 0, 1),
    "rename": ("A Ä", 2, 2),
    "move": ("A maße", 2, 2),
    "merge": ("A B", 2, 2),
    "edit": ("größe", 2, 0),
    "del": ("größe", 2, 1),
    "log": ("größe", 0, 1),
    "diff": ("größe", 0, 1),
    "undo": ("1", 0, 2),
    "sync": ("'my données'", 0, 1),
    "backup": ("'my copies é/'", 0, 0),
    "restore": ("'my copies é'", 1, 1),
    "dump": ("'my dump é'", 2, 0),
    "load": ("'my dump é'", 2, 1),
    "newd": ("données 'my données/'", 2, 0),
    "od": ("mine", 0, 1),
    "regd": ("mine", 0, 1),
    "did": ("mine", 0, 1),
    "dpset": ("--author Zoë", 0, 1),
}
PRINT_NO_DATA = {"get", "getrx", "run"}
# Options that only shape what is printed, or that the function takes in another form.
NOT_PARAMETERS = {"doc file", "stats words", "uses dot", "uses mermaid", "edit header", "backup listing"}
NOT_PARAMETERS |= {"test keyword", "test first", "test verbose", "lit no_tests"}


@pytest.fixture
def project(write, monkeypatch, request):
    monkeypatch.setenv("VISUAL", "true")
    source = 'A = 1\nB = 1\ndef größe():\n    """In 厘米.\n\n    >>> größe()\n    1\n    """\n    return A\n'
    jodpy.put(write({"père.py": source}, "my données"))
    if "restore" in request.node.name or "load" in request.node.name:
        jodpy.backup("my copies é/")
        jodpy.dump("my dump é")
    if "[build" in request.node.name:
        write({"pyproject.toml": '[tool.jod.scripts."é"]\nnames = ["größe"]\nout = "out é.py"'}, ".")


def command_of(name):
    group = typer.main.get_command(application())
    return group.get_command(typer.Context(group), name)


def options_of(name):
    return [
        parameter
        for parameter in command_of(name).params
        if parameter.param_type_name == "option" and parameter.expose_value
    ]


def good_arguments(name):
    return [name, *shlex.split(TABLE[name][0])]


def test_the_table_has_every_command():
    assert list(TABLE) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_command_has_help_and_a_function_with_its_options(name, capsys):
    assert execute([name, "--help"]) == 0
    usage, _, rest = capsys.readouterr().out.partition("Example:")
    assert f"jod {name}" in rest
    assert not any(noise in usage + rest for noise in ("<bool>", "<str>", "<int>", "[[", "x<=", "[default: ]"))
    assert [parameter.name for parameter in command_of(name).params if not parameter.help] == []

    function = getattr(jodpy, "delete" if name == "del" else name)
    parameters = [*inspect.signature(function).parameters]
    if "options" in parameters:  # those of `mls`
        parameters += inspect.signature(jodpy.mls).parameters
    extra = {option.name for option in options_of(name)} - {"json", *parameters}
    assert function.__doc__
    assert {f"{name} {parameter}" for parameter in extra} <= NOT_PARAMETERS


def test_an_option_is_spelled_alike_wherever_it_is():
    spellings = {}
    for option in (option for name in NAMES for option in options_of(name)):
        spellings.setdefault(option.name, set()).add((*option.opts, option.metavar))
    # `edit --doc` and `--header` choose what to edit, `dpset --require` names the import, `regd --remove` is a flag.
    # `ls --since` takes a time, and `lit --since` a revision.
    differing = {name for name, found in spellings.items() if len(found) > 1}
    assert differing == {"doc", "header", "require", "remove", "since"}


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_get_a_message_and_the_right_status(name, project, capfd, home):
    _, bare, unknown = TABLE[name]
    before = (home / "mine.jod").read_bytes()
    cases = [
        (["--wrong"], 2),
        (["no/such.py"], None),
        (["\udcff"], None),
        ([""], 2),
        (["-d", ""], 2),
    ]
    for arguments, expected in [*cases, (["nothing"], unknown), ([], bare)]:
        status = execute([name, *arguments])
        printed = capfd.readouterr()
        assert status in ([0, 1, 2] if expected is None else [expected]), (arguments, printed)
        assert not status or name == "grep" or (printed.err.startswith("error: ") and not printed.out), arguments
        assert not status or (home / "mine.jod").read_bytes() == before


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", NAMES)
def test_ctrl_c_changes_nothing_and_the_command_then_works_and_has_json(name, project, capfd, monkeypatch, home):
    before = (home / "mine.jod").read_bytes()
    with monkeypatch.context() as patch:
        for step in ("begin_reading", "commit"):
            patch.setattr(f"jodpy.store.database.{step}", interrupt)
        assert execute(good_arguments(name)) == 130
    assert (capfd.readouterr().err, (home / "mine.jod").read_bytes()) == ("", before)

    has_json = name not in PRINT_NO_DATA
    assert execute([*good_arguments(name), *["--json"] * has_json]) == 0
    assert not has_json or isinstance(json.loads(capfd.readouterr().out), list | dict)


def sampled(*quick):
    """A process for each command is slow, so most run only with the engines."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.engine) for name in NAMES]


@pytest.mark.parametrize("name", sampled("get", "run"))
def test_a_closed_pipe_is_no_error_worth_a_message(name, project):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*JOD, *good_arguments(name)], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)

    assert done.returncode in (0, 141)
    assert not any(word in done.stderr for word in ("error", "Error", "Traceback")), done.stderr


@pytest.mark.parametrize("bare", [False, True], ids=["C", "C without UTF-8"])
@pytest.mark.parametrize("name", sampled("doc"))
def test_accents_and_spaces_work_in_the_c_locale(name, bare, project, jod):
    environment = {**os.environ, "LC_ALL": "C"} | ({"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"} if bare else {})
    done = jod(*good_arguments(name), env=environment, encoding="utf-8")

    assert "\\" not in done.stdout
    assert name != "doc" or jodpy.doc("größe").summary == "Größe"


def test_closed_streams_and_a_full_disk_give_no_traceback(project):
    def shell(line):
        return subprocess.run(["sh", "-c", f"{shlex.join(JOD)} {line}"], capture_output=True, text=True)

    assert shell("put - <&-").stderr.startswith("error: ")
    assert shell("get A >&-").stderr == ""
    assert not Path("/dev/full").exists() or shell("ls >/dev/full").stderr.startswith("error: ")


@pytest.mark.parametrize("typed", ["doc A --summary", "dpset --author", "newd new --summary", "grp g A --header"])
def test_bytes_that_are_not_text_are_refused_and_not_garbled(typed, project, capfd):
    assert execute([*typed.split(), "X = 'caf\udce9'"]) == 1
    assert "not UTF-8" in capfd.readouterr().err
    assert len(jodpy.log()) == 1


def test_counts_are_read_without_pydantic(project):
    code = (
        "import sys; from jodpy.cli.main import execute; execute(['log', '-n', '1']); print('pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "False"
    assert [execute(["log", "-n", count]) for count in ("-1", "x", "9" * 30)] == [2, 2, 2]


def test_wrong_usage_and_unknown_names_suggest_what_was_meant(jod):
    assert "Did you mean stats" in jod("stat", status=2).stderr
    assert "Did you mean utils.text.allwhitetrim?" in jod("get", "alwhitetrim", status=1).stderr
    assert jod("--version").stdout == f"jodpy {jodpy.__version__}\n"


@pytest.mark.parametrize("line", ["jod get tidy_n", "jod grp g --add tidy_n"])
def test_the_shell_completes_stored_names(jod, line):
    jodpy.put(text="def tidy_names(): pass\n")
    typed = {"_JOD_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    environment = {**os.environ, **typed}

    assert jod(env=environment).stdout.split() == ["tidy_names"]


def test_colour_is_for_terminals_only(jod):
    import pty

    assert "\033" not in jod("get", "reb").stdout
    reader, writer = pty.openpty()
    subprocess.run([*JOD, "get", "reb"], stdout=writer, check=True, env={**os.environ, "TERM": "xterm", "NO_COLOR": ""})
    assert b"\033[" in os.read(reader, 10_000)
    os.close(reader)
    os.close(writer)


def test_ctrl_c_stops_a_run_without_a_traceback():
    jodpy.put(text="import time\ndef wait():\n    print('ready', flush=True)\n    while True: time.sleep(0.1)\n")
    with subprocess.Popen([*JOD, "run", "wait"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
