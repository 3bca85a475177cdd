"""Crashes, full disks, rivals and damage. Children are forked, since hundreds of fresh processes would be slow."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError
from jodpy.store import database, soundness
from jodpy.store.dictionary import Dictionary
from jodpy.store.path import DictionaryPath

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

REFUSED = 3
WRITES = {"execute", "executemany", "backup", "write", "flush", "fsync", "link", "replace", "unlink"}


def start(work):
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except (JodError, OSError):
        os._exit(REFUSED)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def finish(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def module(name, value):
    return f"{name.upper()} = {value}\n" + f"# {name} {value}\n" * 3000


@pytest.fixture(params=["put", "undo", "load", "restore", "sync"])
def trial(request, write, home, tree):
    """Runs a command in a child that `sabotage` has prepared, checks what is left, and returns its exit status."""
    for value in (1, 2):
        put(write({f"{name}.py": module(name, value) for name in "ab"}))
        if value == 1:
            jodpy.dump("dump")
            jodpy.backup("backup.jod")
    write({"a.py": module("a", 3), "c.py": module("c", 3)})
    if request.param == "sync":
        put(text=module("b", 4), as_name="b", replace=True)
    command = {
        "put": lambda: put("src"),
        "undo": jodpy.undo,
        "load": lambda: jodpy.load("dump", replace=True),
        "restore": lambda: jodpy.restore("backup.jod"),
        "sync": jodpy.sync,
    }[request.param]
    saved = {file: file.read_bytes() for file in [*Path("src").iterdir(), home / "mine.jod", home / "registry.db"]}

    def state():
        with DictionaryPath() as path:
            soundness.verify(path.first.connection, path.first.file)
            return path.first.all_entries(), path.first.word_sources(), len(jodpy.log())

    old, old_files = state(), tree("src")
    command()
    new, new_files = state(), tree("src")
    assert old != new

    def trial(sabotage):
        shutil.rmtree(home / "backups", ignore_errors=True)
        for file in (*home.glob("*-journal"), *Path("src").glob(".jod-*")):
            file.unlink()
        for file, data in saved.items():
            file.write_bytes(data)
        status = finish(start(lambda: (sabotage(), command())))
        left = state()
        assert left in (old, new)
        assert set(tree("src").values()) <= {*old_files.values(), *new_files.values()}
        for kept in home.glob("backups/*.jod"):
            soundness.check_file(kept)
        assert left == old or request.param != "restore" or list(home.glob("backups/*.jod"))
        if left == old and request.param == "sync":
            assert command().problems == []
            assert state() == new
        return status

    return trial


def killed_at(number):
    def sabotage():
        calls = itertools.count()

        def watch(frame, event, function):
            if event == "c_call" and function.__name__ in WRITES and next(calls) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)

    return sabotage


def limited_to(size, fatal):
    def sabotage():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return sabotage


@pytest.mark.parametrize("stride", [47, pytest.param(1, marks=pytest.mark.engine)])
def test_a_kill_between_any_two_writes_leaves_all_or_nothing(trial, stride):
    statuses = (trial(killed_at(number)) for number in itertools.count(0, stride))
    assert set(itertools.takewhile(bool, statuses)) == {-signal.SIGKILL}


@pytest.mark.parametrize("fatal", [True, False], ids=["killed in the middle of a write", "disk full"])
@pytest.mark.parametrize("stride", [160_000, pytest.param(8_000, marks=pytest.mark.engine)])
def test_a_write_that_is_cut_short_leaves_all_or_nothing(trial, fatal, stride):
    statuses = (trial(limited_to(size, fatal)) for size in itertools.count(1000, stride))
    assert set(itertools.takewhile(bool, statuses)) == {-signal.SIGXFSZ if fatal else REFUSED}


def test_sixteen_writers_on_a_new_home_all_land_while_others_read(write, monkeypatch):
    monkeypatch.setenv("JOD_HOME", "not/made/yet")
    folder = write({f"m{number}.py": f"X = {number}\n" for number in range(16)})
    writers = [start(lambda file=file: put(file)) for file in folder.iterdir()]
    readers = [start(lambda: [(jodpy.ls(), jodpy.log()) for _ in range(15)]) for _ in range(3)]
    assert [finish(pid) for pid in writers + readers] == [0] * 19
    assert [row.revision for row in jodpy.log()] == list(range(16, 0, -1))
    assert sorted(get(row.name) for row in jodpy.ls()) == sorted(f"X = {number}\n" for number in range(16))
    write({f"m{number}.py": "" for number in range(16)})
    assert len(jodpy.sync().steps) == 16


def test_writers_whose_paths_are_in_opposite_orders_do_not_deadlock():
    def work(*names):
        signal.alarm(60)
        with jodpy.using(*names):
            for number in range(8):
                put(text=f"def {names[0]}{number}(): return len\n")

    for name in "ab":
        jodpy.newd(name)
    assert [finish(pid) for pid in [start(lambda: work("a", "b")), start(lambda: work("b", "a"))]] == [0, 0]


def test_readers_take_their_locks_in_one_order(monkeypatch):
    """Or two readers and two committing writers could each wait for the next."""
    held, real = [], Dictionary._open

    def watched(dictionary):
        held.append((dictionary.name, [dictionary.name for dictionary in path.chosen if dictionary._connection]))
        return real(dictionary)

    for name in "ab":
        jodpy.newd(name)
    monkeypatch.setattr(Dictionary, "_open", watched)
    with jodpy.using("b", "a"), DictionaryPath() as path:
        path.word("missing")
    assert ("b", ["a"]) in held
    assert ("a", ["b"]) not in held


def test_a_large_file_is_checked_whole_only_after_something_else_touched_it(home, monkeypatch):
    put(text=os.urandom(3_000_000), as_name="big.bin", as_text=True)
    with monkeypatch.context() as patch:
        patch.setattr(database, "check_pages", lambda *_: pytest.fail("the whole file was read"))
        put(text="X = 1\n")
    time.sleep(0.02)  # a tick of the file system's clock
    with (home / "mine.jod").open("r+b") as file:
        file.seek(400 * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(JodError, match="is damaged"):
        put(text="Y = 1\n")


def sql(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(statement)


def other_database(file):
    file.unlink()
    sql(file, "CREATE TABLE customers (name)")


DAMAGE = {
    "is not a jodpy dictionary": lambda file: file.write_text("Dear diary,\n" * 100),
    "not a jodpy dictionary": lambda file: file.write_text("\n"),
    "is a database, but not": other_database,
    "has format 2": lambda file: sql(file, "PRAGMA user_version = 2"),
    "is damaged": lambda file: file.write_bytes(file.read_bytes()[:9000]),
    "damaged": lambda file: file.write_bytes((data := file.read_bytes())[:8192] + b"\xff" * (len(data) - 8192)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_file_that_is_not_a_sound_dictionary_is_refused_and_left_untouched(write, home, cli, message):
    put(write({"a.py": "X = 1\n"}))
    file = home / "mine.jod"
    DAMAGE[message](file)
    before, copy = file.read_bytes(), shutil.copy(file, "other.jod")
    for command in ("ls", "get X", "put src", "undo", "sync", "backup", "dump out", "del X", "log", "did", "grep X"):
        assert "mine.jod: " in (printed := cli(*command.split(), status=1))
        assert message in printed
    assert message in cli("regd", "other", copy, status=1)
    assert file.read_bytes() == Path(copy).read_bytes() == before


def test_a_changed_byte_in_stored_text_is_noticed(write, home, cli):
    put(write({"a.py": "X = 1  # unique\n"}))
    file = home / "mine.jod"
    file.write_bytes(file.read_bytes().replace(b"unique", b"uniquE"))
    for command in ("get a", "get X", "mls a.X", "dump out", "backup"):
        assert "is damaged" in cli(*command.split(), status=1)


def test_a_name_that_leads_out_of_the_folder_is_refused(home, cli):
    put(text="x", as_name="a.sql", as_text=True)
    sql(home / "mine.jod", "UPDATE entries SET name = '../../../../evil.sql'")
    assert "is damaged" in cli("dump", "a/b/out", status=1)
    assert list(Path().iterdir()) == []


def test_restore_verifies_first_and_keeps_what_it_replaces(home, cli):
    put(text="X = 1\n")
    backup = jodpy.backup("safe/").file
    assert backup.stat().st_mode & 0o777 == 0o600
    put(text="X = 2\n")
    good = backup.read_bytes()
    backup.write_bytes(good.replace(b"X = 1", b"X = 7"))
    assert "does not match its SHA-256" in cli("restore", backup, status=1)
    assert "is damaged" in cli("restore", backup, "--force", status=1)
    assert "has no bare.jod.sha256" in cli("restore", shutil.copy(backup, "bare.jod"), status=1)
    assert "exists already" in cli("backup", "bare.jod", status=1)
    assert get("X") == "X = 2\n"

    backup.write_bytes(good)
    kept = jodpy.restore("safe").kept
    assert get("X") == "X = 1\n"
    jodpy.restore(kept)
    assert (get("X"), get("X@1")) == ("X = 2\n", "X = 1\n")


@pytest.mark.parametrize("message", ["is not a jodpy dictionary", "is damaged", "damaged", "gone"])
def test_restore_brings_back_a_damaged_or_lost_dictionary(home, message):
    put(text="X = 1\n")
    jodpy.backup()
    file = home / "mine.jod"
    DAMAGE.get(message, Path.unlink)(file)
    before = file.exists() and file.read_bytes()
    kept = jodpy.restore().kept
    assert get("X") == "X = 1\n"
    assert (kept.read_bytes() if kept else False) == before


@pytest.mark.parametrize("damage", [DAMAGE["is not a jodpy dictionary"], lambda file: sql(file, "DROP TABLE paths")])
def test_a_damaged_registry_is_named_with_a_remedy_that_works(write, home, cli, damage):
    put(write({"a.py": "X = 1\n"}))
    damage(home / "registry.db")
    assert "registry.db: is damaged\nIt holds no code. Move it away" in cli("get", "X", status=1)
    (home / "registry.db").unlink()
    put("src")
    assert (get("X"), jodpy.sync().notes) == ("X = 1\n", [])


def test_a_damaged_index_is_named_and_does_not_stop_a_dump(home, cli):
    put(text="X = 1\n")
    sql(home / "mine.jod", "UPDATE index_words SET parts = '['")
    assert "mine.jod: is damaged: its index" in cli("ls", status=1)
    assert Path(jodpy.dump("out").folder, "jod.d/words/X.py").read_text() == "X = 1\n"


def test_a_damaged_cache_is_made_again(monkeypatch, cli):
    monkeypatch.setenv("JOD_HOME", "home")
    source = cli("get", "utils.text.reb")
    DAMAGE["is damaged"](next(Path("home/cache").glob("utils-*.jod")))
    assert "Run the command again" in cli("get", "utils.text.reb", status=1)
    assert cli("get", "utils.text.reb") == source


@pytest.mark.skipif(sys.platform != "linux", reason="only there is a large put shared among processes")
def test_a_worker_of_a_pool_can_put_much_code(write, tmp_path):
    text = "".join(f"def word_{number}():\n    return {'x' * 1000!r}\n" for number in range(150))
    folder = write({"one.py": text, "two.py": text}, tmp_path / "src")
    worker = multiprocessing.get_context("fork").Process(target=put, args=[folder], daemon=True)
    worker.start()
    worker.join()

    assert worker.exitcode == 0
    assert "def word_149" in str(get("two.word_149"))
