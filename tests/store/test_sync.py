import json
import random
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.source import notebook
from jodpy.source.module import Source
from jodpy.store.entries import module_entry
from jodpy.store.notebook_files import with_cells
from jodpy.store.path import DictionaryPath


def actions(*names, **options):
    return {step.name: step.action for step in jodpy.sync(*names, **options).steps}


def hot_fix(module, text):
    put(text=text, as_name=module, replace=True)


def refactor(name, edit):
    with DictionaryPath() as path, path.changing("refactor") as change:
        entry = path.first.entry("module", name)
        change.put(entry._replace(data=notebook.with_text(entry.data, edit(entry.source.text()))))


@pytest.fixture
def project(write):
    put(write({"a.py": "A = 1\n", "b.py": "B = 1\n", "c.py": "C = 1\n"}))


def test_changes_go_both_ways_after_a_preview(project, write, tree):
    write({"a.py": "import new\nA = 2\n", "new.py": "", "unrelated.py": ""})
    hot_fix("b", "B = 2\n")
    Path("src/b.py").chmod(0o751)
    before = tree("src")
    preview = jodpy.sync(dry_run=True)
    assert [(step.action, "+A = 2" in step.patch, "+B = 2" in step.patch) for step in preview.steps] == [
        ("store", True, False),
        ("write", False, True),
    ]
    assert (tree("src"), get("A")) == (before, "A = 1\n")

    assert actions() == {"a": "store", "b": "write", "new": "store"}
    assert (get("A"), Path("src/b.py").read_text()) == ("A = 2\n", "B = 2\n")
    assert Path("src/b.py").stat().st_mode & 0o777 == 0o751
    assert jodpy.sync()[1:] == (None, [], [])


@pytest.mark.parametrize("keep", ["file", "stored"])
def test_a_conflict_loses_neither_side(project, write, cli, keep):
    write({"a.py": "A = 'file'\n", "b.py": "B = 2\n", "a.py.orig": "older"})
    hot_fix("a", "A = 'stored'\n")
    assert "src/a.py and module a both changed" in cli("sync", status=1)
    assert (get("A"), Path("src/a.py").read_text(), get("B")) == ("A = 'stored'\n", "A = 'file'\n", "B = 2\n")

    cli("sync", "src/a.py", "--keep", keep)
    assert get("A") == Path("src/a.py").read_text() == f"A = '{keep}'\n"
    assert get("A@2") == "A = 'stored'\n"
    assert keep == "file" or Path("src/a.py.orig1").read_text() == "A = 'file'\n"
    assert Path("src/a.py.orig").read_text() == "older"
    assert actions() == {}


def test_the_same_change_on_both_sides_is_no_conflict(project, write):
    write({"a.py": "A = 2\n"})
    hot_fix("a", "A = 2\n")
    assert actions() == {}
    write({"a.py": "A = 3\n"})
    assert actions() == {"a": "store"}


def test_broken_missing_and_deleted_are_reported_and_left(project, write, cli, tree):
    jodpy.delete("c")
    write({"a.py": "A = (\n"})
    Path("src/b.py").unlink()
    before = tree("src")
    assert actions(dry_run=True) == {"a": "bad", "b": "missing", "c": "deleted"}
    assert "src/a.py:1" in cli("sync", status=1)
    assert (tree("src"), get("A", "B")) == (before, "A = 1\n\n\nB = 1\n")
    assert actions("b", keep="stored") == {"b": "create"}
    jodpy.undo()
    hot_fix("c", "C = 2\n")
    assert actions("c") == {"c": "write"}  # the undo brought back its link too


def test_texts_are_kept_in_step(write):
    put(write({"q.sql": "select 1"}, ".") / "q.sql")
    write({"q.sql": "select 2"}, ".")
    assert (actions(), get("q.sql")) == ({"q.sql": "store"}, "select 2")
    jodpy.undo()
    assert (actions(), Path("q.sql").read_text()) == ({"q.sql": "write"}, "select 1")


def test_a_module_made_in_the_dictionary_is_written_beside_its_neighbours(project, write):
    for name, file in (("pkg.new", "pkg/new.py"), ("hook", ".git/hook.py"), ("mine", "mine.py")):
        with DictionaryPath() as path, path.changing("move") as change:
            change.put(module_entry(Source(name, file, b"N = 1\n"), root="src"))
    write({"mine.py": "unrelated = 1\n"})
    jodpy.load(write({"jod.toml": "", "far.py": "", "jod.d/index.toml": '["far.py"]\nroot = "src"\n'}, "dump"))
    assert actions() == {"pkg.new": "create", "mine": "conflict"}
    assert Path("src/pkg/new.py").read_text() == "N = 1\n"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_notebook_is_written_back_with_all_else_intact(write, ipynb, newline):
    def saved(name):
        cells = ["md:# Title", f"%matplotlib inline\ndef {name}(): ...\n", "%%bash\nls", f"x = !ls\n%time y = {name}()"]
        return ipynb(*cells, "md:End").replace(b"\n", newline)

    put(write({"n.ipynb": saved("old")}))
    write({"n.ipynb": saved("old").replace(b"PRIVATE", b"RERUN")})
    assert actions() == {}
    refactor("n", lambda text: text.replace("old", "new"))
    assert actions() == {"n": "write"}
    assert Path("src/n.ipynb").read_bytes() == saved("new").replace(b"PRIVATE", b"RERUN")


def test_code_added_to_a_notebook_never_lands_in_another_language_s_cell(write, ipynb):
    put(write({"n.ipynb": ipynb("md:Top", "%%bash\nls", "%%time\nx = 1")}))
    refactor(
        "n", lambda text: text.replace("cell 1\n", "cell 1\nimport os\n").replace("cell 2\n", "cell 2\nimport re\n")
    )
    jodpy.sync()
    cells = json.loads(Path("src/n.ipynb").read_bytes())["cells"]
    assert ["".join(cell["source"]) for cell in cells] == [
        "md:Top",
        "import os",
        "%%bash\nls",
        "%%time\nimport re\nx = 1",
    ]
    assert [len(cell.get("outputs", ())) for cell in cells] == [0, 0, 1, 1]
    assert len({cell["id"] for cell in cells}) == 4


def test_a_copied_dictionary_touches_no_file_of_the_original(project, home, tree):
    jodpy.regd("copy", shutil.copy(home / "mine.jod", "copy.jod"))
    before = tree("src")
    with jodpy.using("copy"):
        hot_fix("a", "A = 2\n")
        assert actions() == {}
    assert tree("src") == before


def test_links_that_someone_else_wrote_are_not_followed(project, home, write, tree):
    victim = write({"a.py": "A = 1\n"}, "outside").absolute()
    hot_fix("a", "A = 'evil'\n")
    with closing(sqlite3.connect(home / "mine.jod")) as connection, connection:
        connection.execute("UPDATE files SET path = ? || '/' || name || '.py'", [str(victim)])
        connection.execute("UPDATE roots SET folder = ?", [str(victim)])
    assert actions() == {}
    assert tree(victim) == {"a.py": b"A = 1\n"}


def test_links_survive_moving_the_home(project, home, write, monkeypatch):
    monkeypatch.setenv("JOD_HOME", shutil.copytree(home, "moved", symlinks=True))
    write({"a.py": "A = 2\n"})
    assert actions() == {"a": "store"}


def test_an_edit_inside_a_magic_cell_is_not_commented_out(ipynb):
    stored = notebook.strip(ipynb("%%timeit -n old\nold()\n\n  old()\n"), "")
    edited = notebook.with_text(stored, notebook.to_text(stored, "").replace("old", "new") + "# Why.\nx = 1\n")
    assert notebook.code_cells(edited, "") == ["%%timeit -n new\nnew()\n\n  new()\n", "# Why.\nx = 1"]


def test_timed_lines_stay_timed(ipynb):
    stored = notebook.strip(ipynb("%time old(1)\n%timeit old(2)\nx = %time old(3)"), "")
    edited = notebook.with_text(stored, notebook.to_text(stored, "").replace("old", "new"))
    assert notebook.code_cells(edited, "") == ["%time new(1)\n%timeit new(2)\nx = %time new(3)"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_only_a_module_s_own_name_must_be_text(write):
    folder = write({"a.py": "A = 1\n", "b\udce9.py": ""}, "caf\udce9")
    assert "not UTF-8" in put(folder, skip_bad=True).notes[0]
    hot_fix("a", "A = 2\n")
    assert (actions(), (folder / "a.py").read_text()) == ({"a": "write"}, "A = 2\n")


def test_a_checkout_with_other_line_endings_is_no_conflict(project, write):
    write({"a.py": b"A = 1\r\n", "b.py": b"B = 9\r\n"})
    hot_fix("a", "A = 2\n")
    hot_fix("b", "B = 2\n")
    assert actions() == {"a": "write", "b": "conflict"}


@pytest.mark.parametrize("name", ["tools.py", "query.sql"])
def test_undoing_a_replacement_gives_back_the_first_file_and_leaves_the_second(write, tree, name):
    one, two = write({name: "A = 1\n"}, "one") / name, write({name: "B = 2\n"}, "two") / name
    stored = name.removesuffix(".py")
    put(one, as_name=stored)
    put(two, as_name=stored, replace=True)
    undone = jodpy.undo().revision
    assert actions() == {}
    assert (one.read_text(), two.read_text()) == ("A = 1\n", "B = 2\n")
    jodpy.undo(undone)
    two.write_text("B = 3\n")
    assert (actions(), get(stored), one.read_text()) == ({stored: "store"}, "B = 3\n", "A = 1\n")


def test_sync_says_what_it_cannot_compare(project, home, cli):
    jodpy.regd("moved", shutil.copy(home / "mine.jod", "moved.jod"))
    assert "not compared with any file" in cli("-d", "moved", "sync")
    cli("-d", "moved", "put", "src")
    assert cli("-d", "moved", "sync") == "moved: all files are in step\n"


@pytest.mark.parametrize(
    "spelled",
    [
        lambda book: json.dumps(book, indent=1) + "\n",
        lambda book: json.dumps(book),
        lambda book: "\ufeff" + json.dumps(book, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
        lambda book: json.dumps(book, indent=2, ensure_ascii=False).replace("<", "\\u003c").replace("0.5", "5.0E-1"),
    ],
    ids=["escapes", "one line", "Windows", "other spellings"],
)
def test_a_notebook_keeps_the_way_that_its_json_is_spelled(write, ipynb, spelled):
    def saved(name):
        return spelled(
            json.loads(ipynb("md:Größe < 1 😀", f"{name} = 'é'\nprint({name})", "x = 1")) | {"z": 0.5}
        ).encode()

    put(write({"n.ipynb": saved("old")}))
    refactor("n", lambda text: text.replace("old", "new"))
    jodpy.sync()
    assert Path("src/n.ipynb").read_bytes() == saved("new")


def test_any_code_cells_can_take_the_place_of_any_others(ipynb):
    chance = random.Random(1)
    for _ in range(300):
        old, new = (chance.choices(["a", "b", "c\nd", "", "md:x"], k=chance.randint(0, 5)) for _ in range(2))
        written = with_cells(ipynb(*old), stored := notebook.strip(ipynb(*new), ""), "")
        assert notebook.code_only(written, "") == notebook.code_only(stored, "")
        assert written.count(b"md:x") == old.count("md:x")


def test_a_new_module_is_not_written_over_the_file_of_a_deleted_namesake(project):
    jodpy.delete("a")
    hot_fix("a", "UNRELATED = 1\n")
    jodpy.sync()
    assert Path("src/a.py").read_text() == "A = 1\n"


def test_a_notebook_that_was_stored_without_its_markdown_is_not_taken_for_edited(write, ipynb):
    write({"n.ipynb": notebook.code_only(ipynb("old = 1"), "")})
    put("src")
    write({"n.ipynb": ipynb("md:Text", "old = 1")})
    jodpy.rename("old", "new")
    assert actions() == {"n": "write"}
    assert Path("src/n.ipynb").read_bytes() == ipynb("md:Text", "new = 1")


def test_a_build_from_a_copied_dictionary_notices_an_edited_file(write, home):
    jodpy.put(write({"rates.py": "RATE = 1\n"}))
    Path("copy.jod").write_bytes((home / "mine.jod").read_bytes())
    jodpy.regd("copy", "copy.jod")
    with jodpy.using("copy"):
        assert "RATE = 1" in jodpy.mls("RATE").text
        write({"rates.py": "RATE = 2\n"})
        with pytest.raises(jodpy.JodError, match=r"rates.py: was edited after it was put into copy"):
            jodpy.mls("RATE")
        jodpy.put("src/rates.py", replace=True)
        assert "RATE = 2" in jodpy.mls("RATE").text
