"""The remote executor, against a real sshd."""

import gzip
import json
import os
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import paramiko
import pytest
from servers import PASSWORD, QuietHandler, http_server, run_http, sshd  # noqa: F401

pytestmark = pytest.mark.engine


@pytest.fixture
def far(sshd):  # noqa: F811
    """Make the test's sshd the default executor, with any of its settings changed."""

    def far(**changes):
        login = {"host": sshd.host, "port": sshd.port, "username": sshd.username}
        files = {"privateKey": str(sshd.key), "knownHosts": str(sshd.known_hosts)}
        executors = {"far": {"type": "remote", **login, **files, **changes}}
        Path("settings.yml").write_text(json.dumps({"etl": {"executor": "far"}, "executors": executors}))

    far()
    return far


def test_commands(far, flow, sshd, capfd):  # noqa: F811
    far(privateKey=sshd.key.read_text())
    Path("a 'b").mkdir()
    value = "$(touch ran) 'a' \"é\"\n"
    template = """
        work:
          commands:
            where: {command: 'printf %s "${SSH_CONNECTION%% *}"', var: where}
            passed_over: {test: "false", command: exit 1}
            failed: {command: echo oops >&2; exit 3, ignore_errors: true}
            large: {command: head -c 3000000 /dev/zero | wc -c; cat, var: large}
            value:
              cwd: "{{ here }}/a 'b"
              env: {A: "{{ v }}"}
              command: printf %s "{{ v }}$A$HOME" > out
    """
    found = flow(template, variables={"v": value, "here": Path.cwd()})["vars"]
    assert (found["where"], found["large"]) == ("127.0.0.1", "3000000\n")
    assert Path("a 'b/out").read_text(encoding="utf-8") == value * 2
    assert capfd.readouterr().err == "oops\n"


def test_much_output_comes_whole(far, flow):
    result = flow("work: {commands: {x: {command: seq 500000; seq 100000 >&2, var: out}}}", echo=False)
    assert result["vars"]["out"].split() == [str(n + 1) for n in range(500_000)]


def test_a_failed_cd_stops_the_command(far, refused):
    assert "ended with status" in refused(
        f"work: {{commands: {{x: {{cwd: /no/such, command: ': ; >{Path.cwd()}/ran'}}}}}}"
    )
    assert not Path("ran").exists()


def test_files(far, flow, refused, http_server):  # noqa: F811
    (http_server.folder / "é b").write_text("got")
    variables = {"here": Path.cwd(), "site": http_server.url}
    template = """
        work:
          files:
            "{{ here }}/new/$(a)": {content: é, mode: 0640}
            "{{ here }}/new/b": {source: "{{ site }}/%s"}
    """
    flow(template % "é b", variables=variables)
    assert "404" in refused(template % "gone", variables=variables)
    assert {file.name: file.read_text(encoding="utf-8") for file in Path("new").iterdir()} == {"$(a)": "é", "b": "got"}
    assert stat.S_IMODE(os.stat("new/$(a)").st_mode) == 0o640


@pytest.mark.parametrize(("changed", "message"), [(False, "host key is not known"), (True, "host key has changed")])
def test_the_host_key_is_checked(far, refused, sshd, changed, message):  # noqa: F811
    other = f"[{sshd.host}]:{sshd.port} {sshd.key.with_suffix('.pub').read_text()}"
    Path("known").write_text(other if changed else "")
    far(knownHosts="known")
    assert message in refused(f"work: {{commands: {{x: {{command: touch {Path.cwd()}/ran}}}}}}")
    assert not Path("ran").exists()


def test_a_refused_password_is_not_shown(far, refused, monkeypatch):
    monkeypatch.setenv("SSH_PASSWORD", "tiger-s3cret")
    far(privateKey=None, password="{{ env.SSH_PASSWORD }}")
    message = refused("work: {commands: {x: {command: ls}}}")
    assert ("cannot log in" in message, "tiger" in message) == (True, False)


class PasswordHost(paramiko.ServerInterface):
    """An SSH server that takes a password. OpenSSH would need that of an account on this machine."""

    def get_allowed_auths(self, username):
        return "password"

    def check_auth_password(self, username, password):
        return paramiko.AUTH_SUCCESSFUL if (username, password) == ("ann", PASSWORD) else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        threading.Thread(target=self.run, args=[channel, command], daemon=True).start()
        return True

    def run(self, channel, command):
        with subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
            channel.sendall(shell.stdout.readline())
            channel.sendall(shell.communicate(channel.makefile("rb").read())[0])
        channel.send_exit_status(shell.returncode)
        channel.close()


def test_a_password_logs_in(far, flow, monkeypatch):
    key = paramiko.ECDSAKey.generate()
    monkeypatch.setenv("SSH_PASSWORD", PASSWORD)

    def serve():
        transport = paramiko.Transport(listener.accept()[0])
        transport.add_server_key(key)
        transport.start_server(server=PasswordHost())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        threading.Thread(target=serve, daemon=True).start()
        Path("known").write_text(f"[127.0.0.1]:{port} {key.get_name()} {key.get_base64()}\n")
        far(port=port, username="ann", privateKey=None, password="{{ env.SSH_PASSWORD }}", knownHosts="known")
        assert flow("work: {commands: {x: {command: echo in, var: said}}}")["vars"] == {"said": "in\n"}


def test_ctrl_c_stops_the_remote_command(far):
    command = "sleep 60 & echo $! > p; mv p pid; wait"
    Path("flow.yml").write_text(json.dumps({"a": {"commands": {"x": {"cwd": os.getcwd(), "command": command}}}}))
    with subprocess.Popen([sys.executable, "-m", "jodpy", "run", "flow.yml"]) as process:
        while not Path("pid").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    state = subprocess.run(["ps", "-o", "stat=", "-p", Path("pid").read_text().strip()], capture_output=True)
    assert state.stdout[:1] in (b"", b"Z")


def test_a_download_is_judged_as_a_local_one_is(far, flow, refused):
    class Answers(QuietHandler):
        def do_GET(self):
            body = gzip.compress(str(self.headers["X-Key"]).encode())
            self.wfile.write(b"HTTP/1.0 %s X\r\nContent-Encoding: gzip\r\n\r\n%s" % (self.path[1:].encode(), body))

    template = f"work: {{files: {{'{Path.cwd()}/a': {{source: '%s', headers: {{X-Key: k}}}}}}}}"
    with run_http(Answers) as url:
        flow(template % f"{url}/200")
        assert "status 202" in refused(template % f"{url}/202")
    assert Path("a").read_text() == "k"


def test_a_failed_line_or_the_time_limit_ends_a_command(far, refused):
    assert "status 1" in refused('work: {commands: {a: {command: "false\\ntrue"}}}')
    assert "over 0.2 seconds" in refused("work: {commands: {a: {command: sleep 60, timeout: 0.2}}}")
