"""Damaged dumps, dictionaries and registries get a message, never a traceback. The seeds end at JOD_FUZZ."""

import os
import random
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.cli.main import execute
from jodpy.errors import JodError
from jodpy.store.path import DictionaryPath

FORMAT_1 = Path(__file__).parent / "format1"
SEEDS = range(int(os.environ.get("JOD_FUZZ_FROM", 0)), int(os.environ.get("JOD_FUZZ", 4)))
PIECES = [
    *rb'[ ] { } " """ = . .. / \ # ~ : @1 \u0000 \ud800 true 1 -1 1e999 null [] {} "" 2026-01-01 summary:'.split(),
    *rb'"~" "~a.b" "module" "text" "doc" "group" "about" "a:b" "." "x/" "word:" "n.ipynb" "mine"'.split(),
    *[b"\n%s = " % key for key in b"kind name file root copy links format needs main words".split()],
    *(b"\0", b"\xff", b"\r", b"\n", b"\xef\xbb\xbf", b"<<<<<<< HEAD\n", b'\n["jod.toml"]\n'),
]
NAMES = ["~", "~x", ".py", "a.b.py", "__init__.py", "x.ipynb", "a b", "a@1", "e\u0301", "a\\b", "a\n.py", "\udcff.toml"]
COMMANDS = [
    *("ls", "ls --since 1d --all", "hlpnl", "get report", "get RATE", "get RATE@1", "grp", "grep R", "did", "regd"),
    *("log", "log RATE", "diff", "diff RATE", "doc report", "mls report", "uses RATE", "check", "status", "sync"),
    *("undo", "put a.py", "del RATE --force", "del RATE --force --purge", "dump out", "load out", "backup", "od"),
]


def damaged(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        spans = [found.span() for found in re.finditer(rb'"[^"\n]*"|\w+|[^\w\s]|.+', data)] or [(0, 0)]
        start, end = chance.choice(spans)
        piece = chance.choice([b"", data[slice(*chance.choice(spans))], *chance.choices(PIECES, k=4)])
        data = data[:start] + piece + chance.choice([data[end:]] * 6 + [data[start:]] * 3 + [b""])
    return data


def damage_dump(folder, chance):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    file = chance.choice([*files, *[folder / "jod.d/index.toml"] * 6])
    if (luck := chance.random()) < 0.75:
        file.write_bytes(damaged(file.read_bytes(), chance))
    elif luck < 0.92:
        file.rename(chance.choice(files).with_name(chance.choice([*NAMES, file.name])))
    else:
        file.unlink()
        chance.choice([file.mkdir, lambda: file.symlink_to(file.name), lambda: os.mkfifo(file), lambda: None])()


def damage_database(file, chance):
    """As a bad disk would, or someone with an SQL prompt."""
    if chance.random() < 0.4:
        data = bytearray(file.read_bytes())
        for place in chance.choices([place for place, byte in enumerate(data) if byte], k=chance.choice([1, 3, 30])):
            data[place] ^= 1 << chance.randrange(8)
        return file.write_bytes(data)
    with closing(sqlite3.connect(file)) as connection, suppress(sqlite3.Error), connection:
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        table, column = chance.choice(connection.execute(columns).fetchall())
        [old] = chance.choice(connection.execute(f"SELECT {column} FROM {table}").fetchall() or [[0]])
        text = damaged(old if isinstance(old, bytes) else str(old).encode(), chance)
        new = chance.choice([None, 7, text, *[text.decode(errors="replace")] * 4])
        statements = [f"DELETE FROM {table} WHERE {column} = :old", f"DROP TABLE {table}"]
        statements += [f"UPDATE {table} SET {column} = :new WHERE {column} = :old"] * 10
        connection.execute(chance.choice(statements), {"old": old, "new": new})


def entries():
    with DictionaryPath() as path:
        return path.first.all_entries()


def try_commands(chance):
    for command in chance.sample(COMMANDS, 5):
        assert execute(command.split()) in (0, 1, 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_dump_is_refused_whole_or_survives_another_trip(seed, home):
    chance = random.Random(seed)
    damage_dump(shutil.copytree(FORMAT_1 / "dump", Path("dump")), chance)
    try:
        jodpy.load("dump", keep_bad=chance.random() < 0.5)
    except JodError:
        assert jodpy.log() == []
        return
    loaded = entries()
    jodpy.dump("again")
    (home / "mine.jod").unlink()
    jodpy.load("again", keep_bad=True)
    assert entries() == loaded
    try_commands(chance)


@pytest.mark.parametrize("name", ["mine.jod", "registry.db"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_database_gives_no_traceback(seed, name, home, write):
    chance = random.Random(seed)
    shutil.copy(FORMAT_1 / "dictionary.jod", home / "mine.jod")
    put(write({"a.py": "A = 1\n"}, ".") / "a.py")
    jodpy.od("mine")
    jodpy.dpset(read_only=False)
    jodpy.mls("A", out="script.py")
    jodpy.dump("out")
    damage_database(home / name, chance)
    try_commands(chance)
