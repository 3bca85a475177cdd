"""The run-time that unpacks carried files."""

import os
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from jodpy.link.carry.model import Carried
from jodpy.link.forms import packing


def preamble(own, installed=None):
    carried = [Carried("", own, False, ""), Carried("", installed or {}, True, "")]
    return packing.preamble(SimpleNamespace(carried=carried, is_shared=False))


@pytest.fixture
def script():
    code = preamble({"pkg/__init__.py": b"from lib import V\n"}, {"lib.py": b"V = 'ours'"})
    Path("built.py").write_text(f"{code}\nimport pkg\nprint(pkg.V, _jod_files)\n")
    return "built.py"


def test_any_bytes_come_back_and_the_users_text_is_readable(bare):
    chance = random.Random(1)
    pieces = [
        b"'",
        b"'''",
        b'"',
        b'"""',
        b"\\",
        b"\n",
        b"\r",
        b"\f",
        b"\xff",
        "é\u2028".encode(),
        b"# /// script\n",
        b"a",
    ]
    files = {f"f{n}": b"".join(chance.choices(pieces, k=chance.randrange(7))) for n in range(600)}
    files |= {"d/plain.py": b'def f():\n    """Split."""\n    return "\\t"\n', "binary": b"\0\1"}
    code = preamble(files)
    Path("built.py").write_text(f"{code}\nprint(_jod_files)", encoding="utf-8")

    folder = Path(bare("built.py").strip())

    assert {name: (folder / name).read_bytes() for name in files} == files
    assert files["d/plain.py"].decode() in code
    assert "\n# /// script" not in code


def test_it_unpacks_once_into_the_users_cache(script, bare, cache):
    said = bare(script)
    (folder,) = cache.iterdir()
    (folder / "mark").touch()

    assert bare(script) == said == f"ours {folder}\n"
    assert (folder / "mark").exists()


@pytest.mark.parametrize("opened", ["folder", "parent", "cache", "link", "owner"])
def test_a_folder_that_another_user_could_write_is_not_trusted(script, bare, cache, opened):
    folder = Path(bare(script).split()[1])
    (folder / "lib.py").write_text("V = 'planted'")
    if opened == "link":
        folder.symlink_to(folder.rename("elsewhere").absolute())
    elif opened == "owner":
        if os.geteuid():
            pytest.skip("only root can give a folder away")
        os.chown(folder, 12345, 12345)
    else:
        {"folder": folder, "parent": cache, "cache": cache.parent}[opened].chmod(0o777)

    assert bare(script).startswith("ours ")
    assert list(Path("temporary").iterdir()) == []


def test_without_a_cache_a_private_folder_serves_the_children_too_and_is_removed(script, bare):
    with Path(script).open("a") as file:
        file.write("import subprocess, sys\nsys.argv[1:] or subprocess.run([sys.executable, __file__, 'x'])")

    parent, child = bare(script, XDG_CACHE_HOME=str(Path(script).absolute() / "not a folder")).splitlines()

    assert parent == child
    assert parent.startswith(f"ours {Path('temporary').absolute()}")
    assert list(Path("temporary").iterdir()) == []


def test_a_new_cache_is_private_whatever_the_umask(script, tmp_path):
    variables = {"HOME": str(tmp_path), "XDG_CACHE_HOME": ""}
    subprocess.run([sys.executable, script], env=variables, umask=0, check=True)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob(".cache/jodpy/*")] == [0o700]


def test_many_processes_start_at_once(script, cache):
    started = [subprocess.Popen([sys.executable, "-I", "-S", script], stdout=subprocess.PIPE) for _ in range(8)]
    said = {process.communicate()[0].decode() for process in started}

    (folder,) = cache.iterdir()
    assert said == {f"ours {folder}\n"}


def test_a_kill_during_unpacking_leaves_nothing_that_is_used(script, bare, cache):
    killed = "import os, pathlib, runpy; pathlib.Path.write_bytes = lambda *_: os._exit(9); runpy.run_path('built.py')"
    bare("-c", killed, status=9)
    assert [path.suffix for path in cache.iterdir()] == [".part"]

    assert bare(script).startswith("ours ")
    assert [path.suffix for path in cache.iterdir()] == [""]
