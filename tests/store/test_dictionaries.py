import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError


def opened():
    return [row.name for row in jodpy.od() if row.state != "shipped"]


def listed(**filters):
    return [(row.name, row.dictionary) for row in jodpy.ls(**filters) if row.dictionary in ("a", "b", "mine")]


@pytest.fixture
def two():
    for name, text in (("a", "X = 'a'\n"), ("b", "X = 'b'\nY = 'b'\n")):
        jodpy.newd(name)
        with jodpy.using(name):
            put(text=text, as_name="m")


def test_a_path_holds_for_a_folder_and_those_below_it(two, monkeypatch, tmp_path):
    Path("project/deep").mkdir(parents=True)
    monkeypatch.chdir("project")
    jodpy.od("b", "a")
    monkeypatch.chdir("deep")
    assert opened() == ["b", "a"]
    jodpy.od("a")
    assert opened() == ["a"]
    jodpy.od(reset=True)
    jodpy.regd("b", remove=True)
    assert opened() == ["a"]
    monkeypatch.chdir(tmp_path)
    assert opened() == ["mine"]
    monkeypatch.setenv("JOD_PATH", "a,mine")
    assert opened() == ["a", "mine"]


def test_a_module_shadows_one_further_down(two):
    jodpy.od("a,b")
    assert get("X") == "X = 'a'\n"
    assert listed() == [("m.X", "a")]
    assert listed(shadowed=True) == [("m.X", "b"), ("m.Y", "b")]
    assert [hit.dictionary for hit in jodpy.grep("X")] == ["a"]


def test_ls_covers_all_registered_dictionaries_groups_and_the_ungrouped(two):
    jodpy.od("b")
    jodpy.grp("g", "Y")
    assert listed(everywhere=True) == [("m.X", "b"), ("m.Y", "b"), ("m.X", "a")]
    assert listed(group="g") == [("m.Y", "b")]
    assert listed(ungrouped=True) == [("m.X", "b")]
    assert listed(kind="group") == [("g", "b")]


def test_needed_dictionaries_open_too(two):
    jodpy.dpset("a", needs=["b"])
    jodpy.dpset("b", needs=["a", "utils"])
    jodpy.od("a")
    assert opened() == ["a", "b"]
    jodpy.regd("b", remove=True)
    with pytest.raises(JodError, match="a needs b, which is not registered"):
        get("X")
    jodpy.dpset("a", needs=[])
    assert get("X") == "X = 'a'\n"


def test_settings_are_shown_cleared_and_undone(cli):
    put(text="def go(file): ...\n")
    Path("about.md").write_text("# Long\n")
    cli("dpset", "--summary", "Short.", "--doc", "about.md", "--require", "yaml=pyyaml>=6", "--runner", "JOB=go")
    [info] = jodpy.did("mine")
    assert (info.summary, info.document, info.words) == ("Short.", "# Long\n", 1)
    assert (info.requires, info.runners) == ({"yaml": "pyyaml>=6"}, {".job": {"run": "go"}})
    assert jodpy.dpset(require={"yaml": ""}).requires == {}
    jodpy.undo()
    assert "yaml=pyyaml>=6" in cli("did", "mine")
    assert "not a requirement" in cli("dpset", "--require", "x=a b", status=2)


def test_a_read_only_dictionary_refuses_every_write(two, home, cli):
    jodpy.od("a")
    backup = jodpy.backup().file
    jodpy.dump("out")
    jodpy.dpset(read_only=True)
    before = (home / "a.jod").read_bytes()
    Path("n.py").write_text("N = 1\n")
    for command in (
        "put n.py",
        "del X",
        "undo",
        "sync",
        "load out",
        f"restore {backup}",
        "grp g X",
        "dpset --author x",
    ):
        assert "read-only" in cli(*command.split(), status=1)
    assert (home / "a.jod").read_bytes() == before
    cli("dpset", "--writable")
    cli("put", "n.py")


def test_a_read_only_share_is_read_even_with_an_old_index(tmp_path, monkeypatch, tree):
    file = jodpy.newd("team", "share/").file
    with jodpy.using("team"):
        put(text="X = 1\n")
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("UPDATE index_version SET version = 'old'")
            connection.execute("DELETE FROM index_words")
        before = tree("share")
        # Permissions do not bind root, who may be running this.
        monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(file.parent))
        assert get("X") == get("X@1") == "X = 1\n"
        assert jodpy.did("team")[0].state == "read-only"
        with pytest.raises(JodError, match="read-only"):
            put(text="Y = 1\n")
        assert tree("share") == before


def test_a_dictionary_that_moved_is_not_quietly_made_again():
    jodpy.newd("project", "a b/é.jod")
    jodpy.od("project")
    put(text="X = 1\n")
    shutil.move("a b", "moved")
    with pytest.raises(JodError, match="is gone"):
        put(text="Y = 1\n")
    assert jodpy.regd("project")[0].state == "gone"
    jodpy.regd("project", "moved/é.jod")
    assert get("X") == "X = 1\n"


def test_bad_and_taken_names_are_refused(two, cli, home):
    for name, status in (("a", 1), ("A", 1), ("mine", 1), ("utils", 1), ("x,y", 2), ("../x", 2), ("", 2)):
        cli("newd", name, status=status)
    assert "exists already" in cli("newd", "c", home / "a.jod", status=1)
    assert "registered already, as a" in cli("regd", "c", home / "a.jod", status=1)
    shutil.copy(home / "a.jod", "copy.jod")
    assert "already a dictionary b" in cli("regd", "b", "copy.jod", status=1)
    assert "no dictionary is named 'c'" in cli("od", "c", status=1)
    assert opened() == ["mine"]


def test_the_documented_views(write, home):
    put(write({"m.py": "import os\nX = 1\ndef f():\n    'Does.'\n    return os.sep * X\n"}))
    jodpy.grp("g", "X", iface=["f"])
    jodpy.doc("f", text="Long.")
    with closing(sqlite3.connect(home / "mine.jod")) as connection:
        rows = connection.execute("SELECT full_name, module, name, kind, line, summary, document FROM words").fetchall()
        assert rows == [("m.X", "m", "X", "noun", 2, "", None), ("m.f", "m", "f", "function", 3, "Does.", "Long.")]
        assert sorted(connection.execute("SELECT word, target FROM refs")) == [("m.f", "m.X"), ("m.f", "os.sep")]
        assert connection.execute("SELECT * FROM groups").fetchall() == [("g", "m.X", 0), ("g", "m.f", 1)]


def test_the_user_s_own_word_comes_before_a_shipped_name(write):
    put(write({"daily.py": "def rows(): return 1\n", "my/utils/text.py": "def reb(): ...\n"}))
    assert get("rows") == "def rows(): return 1\n"
    assert jodpy.doc("group:rows").kind == "group"
    assert jodpy.doc("utils.text.reb").name == "utils.text.reb"


def test_a_new_group_takes_nothing_from_a_shipped_one_of_its_name():
    put(text="def f(): ...\n")
    assert jodpy.grp("rows")[0].main
    assert jodpy.grp("rows", "f")[0][3:] == (["f"], [], "", "", "")


def test_the_manual_s_queries_give_what_they_say(write, home):
    put(write({"m.py": "import subprocess\ndef f(): subprocess.run([])\ndef g():\n    'Calls.'\n    f()\n"}))
    for group in "ab":
        jodpy.grp(group, "f")
    page = (Path(__file__).parents[2] / "docs" / "sql-views.md").read_text(encoding="utf-8")
    queries = page.split("```sql\n")[1].split("```")[0].strip().split("\n\n")
    with closing(sqlite3.connect(home / "mine.jod")) as connection:
        assert [[row[0] for row in connection.execute(query)] for query in queries] == [["m.f"]] * 4
