"""jodpy never overwrites bytes of a user's file that cannot be had again. JOD_SEQUENCES sets how many runs try it."""

import json
import os
import random
import re
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path, PureWindowsPath

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import FileEdited, JodError
from jodpy.store import database, rewriting
from jodpy.store.path import DictionaryPath

OLD = 'def connect():\n    return "hunter2-old"\n\n\ndef other(): ...\n'
NEW = OLD.replace('"hunter2-old"', "'a day of new work'")


def actions(*names, **options):
    return {step.name: step.action for step in jodpy.sync(*names, **options).steps}


def rename_module(old, new):
    with DictionaryPath() as path, path.changing("rename") as change:
        entry = path.find(old, ["module"]).dictionary.entry("module", old)
        if path.holder(new):
            raise JodError("is taken")
        file = new.replace(".", "/") + Path(entry.file).suffix
        change.move(entry, entry._replace(name=new, props={**entry.props, "file": file}))


@pytest.fixture
def two_versions(write):
    for text in (OLD, NEW):
        put(write({"db.py": text}))


def test_a_purged_word_stays_in_its_file_and_can_be_put_again(two_versions, cli):
    jodpy.delete("connect", purge=True)
    assert "purged" in cli("sync", status=1)
    put("src/db.py")
    assert get("db") == Path("src/db.py").read_text() == NEW


@pytest.mark.parametrize("name", ["connect", "db"])
def test_old_versions_are_purged_and_the_current_one_is_kept(two_versions, home, cli, name):
    cli("del", "--purge", "--keep-current", name)
    assert b"hunter2" not in (home / "mine.jod").read_bytes()
    assert (get("db"), get("other@1"), actions()) == (NEW, "def other(): ...\n", {})


def test_a_dump_that_holds_purged_text_is_replaced_only_by_force(two_versions, cli):
    jodpy.dump("dump")
    jodpy.delete("connect", purge=True)
    assert "purged" in cli("dump", "dump", status=1)


def test_del_refuses_while_a_file_is_edited(write):
    put(write({"lib.py": "def f(): ...\n", "user.py": ""}))
    write({"user.py": "from lib import f\n"})
    with pytest.raises(FileEdited, match=r"user\.py"):
        jodpy.delete("f")


def test_a_refactoring_reaches_all_its_files_or_none(write, tree):
    put(write({"a.py": "def f(): ...\nH = 2\n", "c.py": "X = 1\n"}))
    jodpy.move("f", "c")
    before = tree(write({"c.py": "X = 2\n"}))
    assert actions() == actions("a") == {"a": "held", "c": "conflict"}
    assert tree("src") == before
    write({"c.py": "X = 1\n"})
    assert actions("a") == {"a": "write", "c": "write"}


def test_a_write_that_fails_takes_the_others_back(write, tree):
    before = tree(folder := write({"a.py": "A", "b.py": "B", "plain": ""}))
    rewrites = [rewriting.Rewrite(folder / "a.py", b"A", b"2"), rewriting.Rewrite(folder / "plain/c.py", None, b"C")]
    with pytest.raises(FileExistsError), rewriting.rewriting(rewrites):
        pass
    assert tree(folder) == before


def test_a_notebook_is_saved_before_a_cell_with_outputs_goes(write, ipynb):
    for cells in (["X = 1"], ["X = 1", "print(2)"]):
        put(write({"n.ipynb": ipynb(*cells)}))
    jodpy.undo()
    assert "n.ipynb.orig" in jodpy.sync().notes[0]
    assert Path("src/n.ipynb.orig").read_bytes() == ipynb("X = 1", "print(2)")


def test_a_renamed_module_s_file_moves_and_moves_back(write, tree, ipynb):
    before = tree(write({"old/a.py": "A = 1\n", "old/n.ipynb": ipynb("md:Text", "X = 1")}))
    put("src")
    rename_module("old.a", "new.b")
    rename_module("old.n", "new.m")
    assert actions() == {"new.b": "move", "new.m": "move"}
    assert tree("src") == {"new/b.py": before["old/a.py"], "new/m.ipynb": before["old/n.ipynb"]}
    assert not Path("src/old").exists()
    jodpy.undo()
    jodpy.undo()
    jodpy.sync()
    assert (tree("src"), actions()) == (before, {})


def test_prune_forgets_deleted_files(write):
    put(write({"a.py": "A = 1\n", "b.py": ""}))
    Path("src/a.py").unlink()
    assert (actions(), actions(prune=True), actions()) == ({"a": "missing"}, {"a": "prune"}, {})
    assert [row.name for row in jodpy.ls(kind="module")] == ["b"]


@pytest.mark.parametrize("command", ["sync", "backup", "ls", "put src"])
def test_an_emptied_dictionary_is_not_taken_for_a_new_one(two_versions, home, cli, command):
    jodpy.backup()
    (home / "mine.jod").write_bytes(b"")
    assert "jod restore" in cli(*command.split(), status=1)
    jodpy.restore()
    assert get("db") == NEW


@pytest.mark.skipif(os.name != "posix", reason="modes")
def test_a_private_file_stays_private_in_a_dump(write):
    write({"private.py": "A = 1\n", "open.py": "B = 1\n"})
    put("src")
    put(text="PASSWORD = 'Sup3rS3cretPw'\n")
    jodpy.dump("dump")
    Path("src/private.py").chmod(0o600)
    jodpy.dump("dump")
    modes = [Path("dump", name).stat().st_mode & 0o777 for name in ("private.py", "jod.d/words/PASSWORD.py", "open.py")]
    assert modes == [0o600, 0o600, Path("src/open.py").stat().st_mode & 0o777]


def test_any_path_can_name_a_dictionary():
    assert database.address_of(PureWindowsPath(r"\\server\share\a.jod")) == "file:////server/share/a.jod?mode=rw"
    assert database.address_of(PureWindowsPath(r"C:\50%\a.jod")) == "file:///C:/50%25/a.jod?mode=rw"
    jodpy.newd("odd", "what? #1 é%20.jod")
    assert Path("what? #1 é%20.jod").stat().st_size


class User:
    """Each thing that the user writes, be it code, an output or prose, holds a mark that is nowhere else."""

    def __init__(self, seed):
        self.chance, self.numbers = random.Random(seed), count()
        Path("src").mkdir()
        for name in ("a.py", "b.py", "n.ipynb"):
            self.edit(Path("src", name))

    def mark(self):
        return f"mark{next(self.numbers)}x"

    def edit(self, file):
        word = f"{self.chance.choice('fgh')}_{file.stem} = '{self.mark()}'\n"
        if file.suffix == ".py":
            lines = file.read_text().splitlines(True) if file.exists() else []
            return file.write_text("".join(line for line in lines if line[:3] != word[:3]) + word)
        book = json.loads(file.read_bytes()) if file.exists() else {"cells": [], "nbformat": 4, "nbformat_minor": 4}
        book["cells"] += [
            {"cell_type": "markdown", "metadata": {}, "source": self.mark()},
            {"cell_type": "code", "metadata": {}, "source": word, "outputs": [{"text": self.mark()}]},
        ]
        return file.write_text(json.dumps(book))

    def command(self):
        module, other = self.chance.sample("abcn", 2)
        word = f"{self.chance.choice('fgh')}_{module}"
        commands = [
            ("put", 3, lambda: put("src", replace=self.chance.random() < 0.5)),
            ("sync", 8, lambda: jodpy.sync(prune=self.chance.random() < 0.2)),
            ("keep", 2, lambda: jodpy.sync(module, keep=self.chance.choice(["file", "stored"]))),
            ("undo", 3, jodpy.undo),
            ("undo N", 1, lambda: jodpy.undo(self.chance.randint(1, len(jodpy.log())))),
            ("del", 2, lambda: jodpy.delete(self.chance.choice([word, word, module]))),
            ("purge", 2, lambda: jodpy.delete(self.chance.choice([word, word, module]), purge=True)),
            ("purge past", 1, lambda: jodpy.delete(word, purge=True, keep_current=True)),
            ("move", 2, lambda: jodpy.move(word, other)),
            ("rename module", 1, lambda: rename_module(module, other)),
        ]
        [(label, _, command)] = self.chance.choices(commands, [weight for _, weight, _ in commands])
        return f"{label} {word} {other}", command


def marks(contents):
    return {mark for data in contents for mark in re.findall(rb"mark\d+x", data)}


def history():
    with DictionaryPath() as path, closing(sqlite3.connect(path.first.file)) as connection:
        return [data for (data,) in connection.execute("SELECT data FROM contents")]


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("JOD_SEQUENCES", 2))))
def test_what_was_in_a_file_before_a_command_can_be_had_after_it(seed, tree):
    user, done = User(seed), []
    put("src")
    for _ in range(50):
        sources = sorted(file for file in Path("src").glob("*") if file.suffix in (".py", ".ipynb"))
        if sources and user.chance.random() < 0.25:
            user.edit(user.chance.choice(sources))
        label, command = user.command()
        done.append(label)
        before = marks(tree("src").values())
        with suppress(JodError):
            command()
        assert before <= marks([*tree("src").values(), *history()]), done
