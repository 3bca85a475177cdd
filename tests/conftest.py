import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytest_plugins = ["servers"]

# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shipped_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch, shipped_cache):
    """Each test has its own JOD_HOME and working folder. The shipped dictionaries are indexed only once."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "cache").symlink_to(shipped_cache)
    monkeypatch.setenv("JOD_HOME", str(folder))
    for name in ("JOD_PATH", "PG_URL", "CLICKHOUSE_URL"):  # no test may reach a developer's own server
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(shipped_cache / "xdg"))  # where built files unpack
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def write():
    """Write files, given as {relative name: text or bytes}, below a folder, and return that."""

    def write(files, folder="src"):
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return Path(folder)

    return write


@pytest.fixture
def jod():
    """Run the real command in a process of its own, and check its exit status and that it shows no traceback."""

    def jod(*arguments, status=0, stdin="", **options):
        command = [sys.executable, "-m", "jodpy", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr or arguments[0] in ("run", "test"), done.stderr
        return done

    return jod
