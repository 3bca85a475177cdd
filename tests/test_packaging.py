"""Installed away from the checkout, jodpy has its dictionaries and templates."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]

pytestmark = pytest.mark.engine  # pip fetches the build backend


@pytest.fixture
def checkout(tmp_path):
    for name in ("jodpy", "dictionaries", "docs_templates"):
        shutil.copytree(ROOT / name, tmp_path / "checkout" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "checkout")
    return tmp_path / "checkout"


def installed_jod(*requirement):
    subprocess.run([*PIP, "install", "--no-deps", "--target", "site", *requirement], check=True)
    start = "import site, sys; old = sys.path[:]; site.addsitedir('site'); sys.path.sort(key=old.__contains__)"
    code = f"{start}; import jodpy.cli.main as m; print(m.__file__, file=sys.stderr); m.main()"

    def jod(*arguments):
        environment = {**os.environ, "PYTHONPATH": ""}
        done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        assert done.stderr.startswith(str(Path.cwd()))
        return done.stdout

    return jod


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_is_whole(checkout, source):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "-w", "dist", checkout], check=True)
        jod = installed_jod(*Path("dist").glob("*.whl"))
    else:
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            subprocess.run([*GIT, *command], cwd=checkout, check=True)
        jod = installed_jod(f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)

    assert jod("run", "reb", " a   b") == "a b\n"
    jod("lit", "reb", "-o", "reb.pdf")
    assert Path("reb.pdf").read_bytes().startswith(b"%PDF")


def test_an_editable_install_sees_changes_to_shipped_words(checkout):
    jod = installed_jod("-e", checkout)
    assert jod("run", "reb", " a   b") == "a b\n"

    with (checkout / "dictionaries/utils/utils/text.py").open("a") as file:
        file.write("\n\ndef brand_new():\n    return 42\n")

    assert jod("run", "brand_new") == "42\n"
