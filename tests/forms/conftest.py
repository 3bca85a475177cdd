import json
import os
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Built files unpack below the test's own folder, and no environment is active."""
    for name, folder in (("XDG_CACHE_HOME", "cache"), ("TMPDIR", "temporary")):
        (tmp_path / folder).mkdir(0o700)
        monkeypatch.setenv(name, str(tmp_path / folder))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache" / "jodpy"


@pytest.fixture
def bare():
    """Run a Python that sees no installed package, and return what it printed."""

    def bare(*arguments, status=0, **variables):
        command = [sys.executable, "-I", "-S", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env={**os.environ, **variables})
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return bare


class Environment:
    """A real virtual environment, into which a test installs small distributions as an installer would."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.site = Path(folder), next(Path(folder).glob("lib/*/site-packages"))

    def __fspath__(self):
        return str(self.folder / "bin/python")

    __str__ = __fspath__

    def install(self, name, files, *fields, version="1.0", tag="py3-none-any", origin=None, **more):
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        metadata = {
            "METADATA": "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields, ""]),
            "WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
            "INSTALLER": str(self.folder),
            **({"direct_url.json": json.dumps(origin)} if origin else {}),
            **{f"{key}.txt": text for key, text in more.items()},
        }
        files = files | {f"{info}/{file}": text for file, text in metadata.items()}
        files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
        for file, text in files.items():
            (self.site / file).parent.mkdir(parents=True, exist_ok=True)
            (self.site / file).write_text(textwrap.dedent(text))


@pytest.fixture
def environment():
    return Environment("environment")


@pytest.fixture
def make_environment():
    return Environment
