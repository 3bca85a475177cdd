"""Real servers on loopback, as fixtures."""

import getpass
import http.server
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

PASSWORD = "tiger-s3cret"


class Served(NamedTuple):
    url: str  # with no closing slash
    folder: Path


class Sshd(NamedTuple):
    host: str
    port: int
    username: str
    key: Path
    known_hosts: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    assert found, f"{name} is not installed: run scripts/test --engines"
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, ready, stop=signal.SIGTERM, **options):
    """Run a server for a block, which starts once `ready()` is true."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 90
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode(errors='replace')}")
                time.sleep(0.05)
            yield process
        finally:
            process.send_signal(stop)
            process.wait(60)


@contextmanager
def run_postgres():
    """Start a new PostgreSQL cluster, and give its URL without a database's name."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    with tempfile.TemporaryDirectory(prefix="jodpy-pg-") as folder:
        port, owner = free_port(), {"cwd": folder}
        Path(folder, "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # it refuses to run as root
            owner |= {"user": "postgres", "group": "postgres"}
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, "postgres")
        settings = "-D data -U jod --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync".split()
        subprocess.run([program("initdb", *folders), *settings], check=True, stdout=subprocess.DEVNULL, **owner)
        server = [program("postgres", *folders), *f"-D data -h 127.0.0.1 -p {port} -F -k".split(), ""]
        probe = [program("pg_isready", *folders), *f"-q -h 127.0.0.1 -p {port}".split()]
        with running(server, lambda: subprocess.run(probe).returncode == 0, signal.SIGINT, **owner):
            yield f"postgresql://jod:{PASSWORD}@127.0.0.1:{port}"


@pytest.fixture(scope="session")
def postgres_server():
    with run_postgres() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """The URL, with its password, of an empty database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{postgres_server}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """OpenSSH with SFTP, which lets the present user in by a key of its own."""
    folder, port = tmp_path_factory.mktemp("sshd"), free_port()
    for name in ("host", "user"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "Subsystem sftp internal-sftp\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with running([program("sshd"), "-D", "-e", "-f", folder / "config"], partial(listens, port)):
        yield Sshd("127.0.0.1", port, getpass.getuser(), folder / "user", folder / "known_hosts")


@pytest.fixture
def ftp_server(tmp_path_factory):
    """An FTP server for an empty folder. Its URL holds a user and a password."""
    folder, port = tmp_path_factory.mktemp("ftp"), free_port()
    options = ["-i", "127.0.0.1", "-p", str(port), "-d", folder, "-u", "ann", "-P", PASSWORD]
    with running([sys.executable, "-m", "pyftpdlib", *options], partial(listens, port)):
        yield Served(f"ftp://ann:{PASSWORD}@127.0.0.1:{port}", folder)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A file with a key and a self-signed certificate for 127.0.0.1. Clients trust it if SSL_CERT_FILE names it."""
    folder = tmp_path_factory.mktemp("tls")
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *options.split(), "-keyout", "key", "-out", "cert"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key").read_text() + (folder / "cert").read_text())
    return folder / "both.pem"


@pytest.fixture
def ftps_server(tmp_path_factory, certificate, monkeypatch):
    """vsftpd for an empty folder, with its default demand that data connections resume the TLS session."""
    folder, port, config = tmp_path_factory.mktemp("ftps"), free_port(), tmp_path_factory.mktemp("vsftpd") / "config"
    settings = f"""listen=YES listen_address=127.0.0.1 listen_port={port} run_as_launching_user=YES seccomp_sandbox=NO
        anonymous_enable=YES ftp_username=nobody anon_root={folder} ssl_enable=YES allow_anon_ssl=YES
        force_anon_data_ssl=YES anon_world_readable_only=NO rsa_cert_file={certificate}"""
    config.write_text("\n".join(settings.split()) + "\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with running([program("vsftpd"), config], partial(listens, port)):
        yield Served(f"ftps://127.0.0.1:{port}", folder)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def run_http(handler, certificate=None):
    """Serve HTTP with a handler class, or HTTPS if there is a certificate, and give the URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def http_server(tmp_path_factory):
    """An HTTP server for an empty folder."""
    folder = tmp_path_factory.mktemp("http")
    with run_http(partial(QuietHandler, directory=folder)) as url:
        yield Served(url, folder)


@pytest.fixture
def https_server(tmp_path_factory, certificate, monkeypatch):
    """An HTTPS server for an empty folder."""
    folder = tmp_path_factory.mktemp("https")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with run_http(partial(QuietHandler, directory=folder), certificate) as url:
        yield Served(url, folder)
