"""A shipped program is linked once. Nothing but the time may show that."""

import os
import sys

import pytest


@pytest.fixture
def programs(home):
    (home / "cache").unlink()  # the one that all tests share
    return lambda: sorted((home / "cache").glob("program-*"))


def test_a_second_run_uses_the_cache_and_a_damaged_one_is_made_again(jod, programs):
    assert jod("run", "reb", "a   b").stdout == "a b\n"
    [file] = programs()
    whole, made = file.read_bytes(), file.stat().st_ino

    assert jod("run", "reb", " c  d").stdout == "c d\n"
    assert file.stat().st_ino == made

    for damaged in (b"", whole[:-40], whole.replace(b" +", b" *")):
        file.write_bytes(damaged)
        assert jod("run", "reb", "a   b").stdout == "a b\n"
        assert file.read_bytes() != damaged


def test_an_edited_copy_runs_in_place_of_the_cached_program(jod, write, programs):
    jod("run", "reb", "a   b")
    editor = "import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\n"
    editor += 'file.write_text(file.read_text().replace(\'" +", " "\', \'" +", "_"\'))\n'
    command = f"{sys.executable} {write({'editor.py': editor}).absolute()}/editor.py"
    jod("edit", "reb", env={**os.environ, "EDITOR": command, "VISUAL": command})

    assert jod("run", "reb", "a   b").stdout == "a_b\n"


def test_a_users_own_program_is_never_cached(jod, write, programs):
    jod("put", write({"job.py": "def hello(): print('hello')"}))

    assert jod("run", "hello").stdout == "hello\n"
    assert programs() == []
