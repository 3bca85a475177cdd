from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get, get_bytes
from jodpy.errors import JodError
from jodpy.source.cutting import without_words
from jodpy.source.module import Source
from jodpy.source.notebook import code_cells
from jodpy.store.entries import Group


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("A = 1\nX = 2\nB = 3\n", "A = 1\nB = 3\n"),
        ("A = 1\n\n\n# own\n@staticmethod\ndef X():\n    pass  # too\n\n\nB = 3\n", "A = 1\n\n\nB = 3\n"),
        ("A = 1\n\n\n# Section é\n\n# own\nX = 2\n\n\nB = 3\n", "A = 1\n\n\n# Section é\n\n\nB = 3\n"),
        ("A = 'é'\n\n\nX = 2", "A = 'é'\n"),
        ("X = 2\n\n\nB = 3\n", "B = 3\n"),
        ("X = 2\n", ""),
        ("A = 1\n\nX = 2\nB = 3\n", "A = 1\n\nB = 3\n"),
        ("A = 1\nX = 2\n\n\ndef B(): ...\n", "A = 1\n\n\ndef B(): ...\n"),
        ("A = 'é'; X = 2; B = 3\n", "A = 'é'; B = 3\n"),
        ("A = 1; X = 2\n", "A = 1\n"),
        ("X = 2; X += 1; B = 3\n", "B = 3\n"),
        ("X = 2; X += 1\nB = 3\n", "B = 3\n"),
        ("X = {}\nA = 1\nX['k'] = 2\n# end\n", "A = 1\n# end\n"),
    ],
)
@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [("", "utf-8", "\n"), ("", "utf-8-sig", "\r\n"), ("# coding: cp1252\n", "cp1252", "\r\n"), ("", "utf-8", "\r")],
)
def test_deleting_a_word_keeps_all_other_bytes(before, after, head, encoding, newline):
    def saved(text):
        return (head + text).replace("\n", newline).encode(encoding)

    if head and before.startswith("X = 2\n\n"):
        after = "\n\n" + after
    assert without_words(Source("m", "m.py", saved(before)), ["X"]).data == saved(after)


def test_deleting_is_one_revision_that_undo_takes_back(write):
    data = b"A = 1\r\nX = 2\nB = 3\r"
    put(write({"m.py": data}))
    jodpy.doc("X", summary="Two.")
    jodpy.grp("g", "A", "X")
    jodpy.delete("X", force=True)
    assert (get_bytes("m"), jodpy.grp("g")[0].words) == (b"A = 1\r\nB = 3\r", ["m.A"])
    jodpy.undo()
    assert (get_bytes("m"), jodpy.doc("X").summary, jodpy.grp("g")[0].words) == (data, "Two.", ["m.A", "m.X"])


def test_a_word_in_use_is_refused_naming_every_user(write):
    files = {
        "m.py": "__all__ = ['X']\nX = 1\ndef near(): return X\ndef local(X): return X\n",
        "a.py": "import m\ndef far(): return m.X\n",
        "b.py": "from m import X as Y\n",
        "c.py": "from m import *\nprint(X)\n",
        "d.py": "X = 5\ndef own(): return X\n",
    }
    put(write(files))
    put(text="import m\ndef loose(): return m.X\n")
    jodpy.grp("g", "m.X")
    with pytest.raises(JodError) as refusal:
        jodpy.delete("m.X")
    users = {line.strip() for line in refusal.value.cause.splitlines()[1:]}
    assert users == {"m.__all__", "m.near", "a.far", "b.py:1", "c.py:2", "loose", "group g"}
    jodpy.delete("m.X", force=True)
    assert "X = 1" not in get("m")


def test_a_word_goes_with_its_users(write):
    put(write({"m.py": "X = 1\ndef f(): return X + f()\n", "a.py": "import m\n"}))
    jodpy.delete("X", "f")
    with pytest.raises(JodError, match=r"a\.py:1"):
        jodpy.delete("m")
    jodpy.delete("m", "a")
    assert jodpy.ls(kind="module") == []


def test_a_statement_that_makes_other_words_is_never_cut(write):
    put(write({"m.py": "a, b = 1, 2\n"}))
    with pytest.raises(JodError, match=r"also makes m\.b"):
        jodpy.delete("a", force=True)
    jodpy.delete("a", "b")
    assert get("m") == ""


def test_only_the_first_dictionary_is_changed():
    with pytest.raises(JodError, match="built into jodpy"):
        jodpy.delete("utils.text.reb")


def test_a_notebook_keeps_its_cells_and_magics(write, ipynb):
    put(write({"n.ipynb": ipynb("A = 1", "%matplotlib inline\n# own\nX = 2\nB = 3", "%%bash\nls", "Y = 4")}))
    jodpy.delete("X", "Y")
    jodpy.dump("out")
    cells = code_cells(Path("out/n.ipynb").read_bytes(), "")
    assert cells == ["A = 1", "%matplotlib inline\nB = 3", "%%bash\nls", ""]


def traces(home, *needles):
    files = [file for file in home.iterdir() if file.is_file()]
    return [needle for needle in needles if any(needle.encode() in file.read_bytes() for file in files)]


@pytest.mark.parametrize("deleted_first", [False, True])
def test_purging_a_word_leaves_no_trace_and_keeps_the_rest_of_the_history(write, home, deleted_first):
    for number in (1, 2):
        put(write({"m.py": f"KEEP = {number}\n\n# hush{number}\nTOKEN = 'hunter{number}' + '{'pad' * 3000}'\n"}))
    jodpy.doc("TOKEN", summary="sesame", text="open wide")
    jodpy.grp("g", "KEEP", "TOKEN")
    if deleted_first:
        jodpy.delete("TOKEN", force=True)
    secrets = ["TOKEN", "hunter1", "hunter2", "hush1", "hush2", "sesame", "open wide", "padpad"]
    assert traces(home, *secrets) == secrets

    jodpy.delete("TOKEN", purge=True, force=True)

    assert traces(home, *secrets) == []
    assert (get("m@1"), get("m")) == ("KEEP = 1\n", "KEEP = 2\n")
    assert [jodpy.undo().command for _ in range(3)] == ["undo 4", "undo 2", "undo 1"]
    assert traces(home, *secrets) == []


def test_purging_modules_texts_groups_and_loose_words(write, home):
    put(write({"vault-keys.py": "PIN = 'hunter1'\n", "creds.yml": "hunter2"}, ".") / "vault-keys.py", "creds.yml")
    put(text="LOOSEPIN = 'hunter3'\n")
    put(text="LOOSEPIN = 'hunter4'\n")
    jodpy.doc("PIN", text="hunter5")
    jodpy.grp("hidden", "PIN", "creds.yml", header="H = 'hunter6'")
    jodpy.delete("vault_keys", "creds.yml", "LOOSEPIN", "hidden", purge=True)
    assert traces(home, "hunter", "PIN", "vault", "creds", "hidden") == []


def test_a_purge_says_where_the_same_text_still_is(write):
    put(write({"a.py": "TOKEN = 'hunter2'\n", "b.py": "X = 1\nTOKEN = 'hunter2'\n"}))
    assert "module:b" in jodpy.delete("a.TOKEN", purge=True).notes[0]


def test_a_purge_follows_a_word_back_through_renames_and_moves(write, home):
    put(write({"a.py": "OLD = 'hunter1'\nGONE = 'kept'\n", "b.py": "B = 1\n"}))
    put(write({"a.py": "OLD = 'hunter2'\nGONE = 'kept'\n"}))
    put(write({"a.py": "NEW = 'hunter2'\n"}))
    put(write({"a.py": "", "b.py": "B = 1\nNEW = 'hunter2'\n"}))
    assert jodpy.delete("NEW", purge=True).notes == []
    assert traces(home, "hunter", "OLD", "NEW") == []
    assert get("a@1") == "GONE = 'kept'\n"


def test_purging_a_module_rewrites_each_group_once(write, monkeypatch):
    put(write({"m.py": "".join(f"W{number} = 1\n" for number in range(50))}))
    jodpy.grp("g", "m")
    calls, real = [], Group.without
    monkeypatch.setattr(Group, "without", lambda *arguments: calls.append(1) or real(*arguments))
    jodpy.delete("m", force=True, purge=True)
    assert len(calls) < 5
    assert jodpy.grp("g@2")[0].words == []


@pytest.mark.parametrize(
    ("name", "user"),
    [("a.f", "import a\ngetattr(a, 'f')()"), ("module:a", "import importlib\nimportlib.import_module('a')")],
)
def test_what_a_string_looks_up_is_in_use(write, name, user):
    put(write({"a.py": "def f(): ...\n", "b.py": user}))
    with pytest.raises(JodError, match=r"b.py:2"):
        jodpy.delete(name)


def test_deleting_the_copy_of_a_shipped_module_brings_back_the_original(monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i '$a def mine(): ...\\ndef reb(): mine()'")
    jodpy.edit("utils.text")
    put(text="def user(): return mine(), one_line('a')")
    with pytest.raises(JodError, match=r"utils\.text is used by:\s+user\n"):
        jodpy.delete("module:utils.text")

    jodpy.delete("user", "module:utils.text")

    assert "def mine" not in get("utils.text")
