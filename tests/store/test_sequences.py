"""Random sequences of commands and edits, against what must hold after each one. JOD_SEQUENCES sets how many."""

import os
import random
import re
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.errors import JodError
from jodpy.store.path import DictionaryPath

# Each file is stored under one of two names, so that they keep taking each other's places.
FILES = {"one/a.py": "m", "one/b.py": "m", "two/m.py": "m", "one/q.sql": "q.sql", "two/q.sql": "q.sql"}
DUMPED = {"m": "dump/m.py", "q.sql": "dump/jod.d/texts/q.sql"}


def stored():
    with DictionaryPath() as path:
        return {entry.name: entry.data for entry in path.first.all_entries()}


def origin(data):
    return re.search(rb"# (\S+)", data)[1].decode()


class User:
    """Each text that the user writes is unique, and names the file from which it descends."""

    def __init__(self, seed):
        self.chance, self.numbers = random.Random(seed), count()
        for file in FILES:
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_bytes(self.text(file))

    def text(self, descent):
        return f"X = {next(self.numbers)}  # {descent}\n".encode()

    def edit_a_file(self):
        file = Path(self.chance.choice([*FILES, *DUMPED.values()]))
        if file.exists():
            file.write_bytes(self.text(origin(file.read_bytes())))

    def command(self):
        file, name = self.chance.choice(list(FILES.items()))
        replace, old = self.chance.random() < 0.7, stored().get(name)
        text = self.text(origin(old) if old else "typed")
        commands = [
            ("put", 6, lambda: put(file, as_name=name, replace=replace)),
            ("type", 3, lambda: put(text=text, as_name=name, as_text=name != "m", replace=True)),
            ("sync", 6, jodpy.sync),
            ("keep", 1, lambda: jodpy.sync(name, keep=self.chance.choice(["file", "stored"]))),
            ("undo", 4, jodpy.undo),
            ("undo N", 2, lambda: jodpy.undo(self.chance.randint(1, len(jodpy.log())))),
            ("del", 2, lambda: jodpy.delete(name)),
            ("backup", 0.5, jodpy.backup),
            ("restore", 0.5, jodpy.restore),
            ("dump", 2, lambda: jodpy.dump("dump")),
            ("load", 2, lambda: jodpy.load("dump")),
        ]
        [(label, _, command)] = self.chance.choices(commands, [weight for _, weight, _ in commands])
        return f"{label} {file}", command


def ever_stored(files):
    kept = set()
    for file in files:
        with closing(sqlite3.connect(file)) as connection:
            kept.update(data for (data,) in connection.execute("SELECT data FROM contents"))
    return kept


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("JOD_SEQUENCES", 2))))
def test_no_sequence_loses_work_or_writes_one_file_s_text_over_another(seed, home, tree):
    user, done = User(seed), []
    put(text="FIRST = 1\n")
    for _ in range(60):
        if user.chance.random() < 0.3:
            user.edit_a_file()
        label, command = user.command()
        done.append(label)
        files, entries = tree("."), stored()
        try:
            command()
        except JodError:
            assert (tree("."), stored()) == (files, entries), done
        now = tree(".")
        written = {data for data in (*files.values(), *entries.values()) if data.startswith(b"X = ")}
        if gone := written - {*now.values(), *ever_stored([home / "mine.jod"])}:
            assert label.startswith("restore"), done
            assert gone <= ever_stored(home.glob("backups/*-replaced.jod")), done
        for file in FILES:
            if now[file] != files[file] and not label.startswith("keep"):
                assert origin(now[file]) == origin(files[file]), done
