import subprocess
import sys
from pathlib import Path

import pytest
from store.conftest import cli, ipynb  # noqa: F401

import jodpy


@pytest.fixture
def project(write):
    """Make the current folder a project with these files, and these lines in its `[tool.jod]`."""

    def project(files, settings=""):
        write({**files, "pyproject.toml": f"[tool.jod]\n{settings}"}, ".")

    return project


@pytest.fixture
def files():
    """The files below a folder, without hidden ones."""

    def files(folder="."):
        found = (file.relative_to(folder) for file in Path(folder).rglob("*") if file.is_file())
        shown = (file for file in found if not any(piece.startswith((".", "__pycache__")) for piece in file.parts))
        return {file.as_posix(): Path(folder, file).read_bytes() for file in shown}

    return files


@pytest.fixture
def python():
    def python(*arguments, **options):
        done = subprocess.run([sys.executable, "-B", *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return python


@pytest.fixture
def printed_by(python, tmp_path_factory):
    """What the script that is built with these arguments prints, where none of its sources are."""

    def printed_by(*names, **options):
        out = tmp_path_factory.mktemp("out") / "out.py"
        jodpy.mls(*names, out=out, **options)
        return python("-I", out, cwd=out.parent)

    return printed_by
