import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from etl.commands import CommandError, run_command

# Holds a lock for as long as it lives, in a grandchild of the caller.
HOLDING = "import fcntl, time; f = open('lock', 'w'); fcntl.flock(f, fcntl.LOCK_EX); open('up', 'w'); time.sleep(60)"
HOLDER = f'"{sys.executable}" -c "{HOLDING}"; true'


def wait_for_holder_to_end():
    started = time.monotonic()
    with open("lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
    assert time.monotonic() - started < 30


def test_output_status_and_empty_input():
    assert run_command("cat; echo out; echo err >&2; exit 3", check=False)[:3] == (3, "out\n", "err\n")
    assert run_command(["printf", "%s", "$HOME; 'x'"]).stdout == "$HOME; 'x'"
    assert len(run_command(["cat"], stdin=b"x" * 3_000_000).stdout) == 3_000_000


def test_a_failure_is_logged_and_shown_without_secrets(capfd):
    with pytest.raises(CommandError, match="status 2") as caught:
        run_command("printf tig; sleep 0.05; echo er; exit 2 # tiger", log=Path("log"), echo=True, secrets=["tiger"])
    assert Path("log").read_text().endswith("# ***\n***\n[ended with status 2]\n")
    assert "tiger" not in str(caught.value)
    assert capfd.readouterr().out == "***\n"


def test_a_missing_program_is_named():
    with pytest.raises(CommandError, match="cannot start no-such-program"):
        run_command(["no-such-program"])


@pytest.mark.parametrize("command", [HOLDER, f"exec >/dev/null 2>&1; {HOLDER}"], ids=["open", "closed"])
def test_the_time_limit_stops_children_too(command):
    with pytest.raises(CommandError, match=r"over 0\.5 seconds"):
        run_command(command, timeout=0.5)
    wait_for_holder_to_end()


def test_a_program_left_in_the_background_is_not_waited_for():
    pid = int(run_command("sleep 60 & echo $!", timeout=30).stdout)
    os.kill(pid, signal.SIGKILL)  # fails if it has ended
    assert pid


def test_a_program_left_in_the_background_can_go_on_writing():
    run_command("(while [ ! -f go ]; do sleep 0.05; done; echo more && touch lived) &", timeout=30)
    Path("go").touch()
    run_command("while [ ! -f lived ]; do sleep 0.05; done", timeout=30)


def test_a_program_need_not_read_its_input():
    assert run_command(["true"], stdin=b"x" * 1_000_000).status == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_children_too(number):
    code = "import signal, etl.commands; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code += f"; etl.commands.run_command({HOLDER!r})"
    with subprocess.Popen([sys.executable, "-c", code], env={"PYTHONPATH": os.pathsep.join(sys.path)}) as caller:
        while not Path("up").exists():
            assert caller.poll() is None
            time.sleep(0.02)
        caller.send_signal(number)
    assert caller.returncode
    wait_for_holder_to_end()


def test_a_pipeline_ends_quietly_after_a_library_has_blocked_sigpipe():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])

    run_command("{ yes 2> err; } | head -1")

    assert Path("err").read_text() == ""
