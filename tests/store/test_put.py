import os
import unicodedata
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get, get_bytes
from jodpy.errors import AmbiguousName, BadSource, JodError, UnknownName


def names(*patterns, **filters):
    return [row.name for row in jodpy.ls(*patterns, **filters)]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf# mark\nNAME = 'caf\xc3\xa9'\n",
        b"# crlf\r\nNAME = 'caf\xc3\xa9'\r\n",
        b"# cr\rNAME = 'caf\xc3\xa9'\r",
        b"# coding: cp1252\nNAME = 'caf\xe9'\n",
        b"if True:\n\tNAME = 'caf\xc3\xa9'",
        b"\x0c\n'\xe2\x80\xa8'\nNAME = 'caf\xc3\xa9'\n\n\n",
    ],
)
def test_source_as_people_save_it_is_kept_byte_for_byte(write, data):
    put(write({"m.py": data}))
    assert get_bytes("m") == data
    assert "NAME = 'café'" in get("NAME")


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("month-end.py", "month_end"),
        ("my report (2).py", "my_report__2_"),
        ("2024.jan.py", "2024_jan"),
        (unicodedata.normalize("NFD", "été.py"), "été"),
        ("a@3.py", "a_3"),
        ("tool.pyw", "tool"),
        ("REPORT.PY", "REPORT"),
    ],
)
def test_odd_file_names_become_module_names(write, file, module):
    put(write({file: "X = 1\n"}) / file)
    assert get(f"{module}.X") == "X = 1\n"


@pytest.mark.parametrize(
    ("file", "data", "place"),
    [
        ("bad.py", b"x = 1\ndef f(:\n", "src/bad.py:2"),
        ("bad.py", b"x = 1\ny = '\xe9'\n", "src/bad.py:2"),
        ("bad.py", b"x = 1\n\0\n", "src/bad.py:2"),
        ("bad.py", b"x = 1\nreturn\n", "src/bad.py:2"),
        ("bad.py", b"# coding: nonsense\n", "src/bad.py:1"),
        ("bad.py", b"# coding: hex\n", "src/bad.py:1"),
        ("bad.py", "x = 1\n".encode("utf-16"), "src/bad.py:1"),
        ("bad.py", b"x = " + b"(" * 5000, "src/bad.py"),
        ("bad.ipynb", b'{\n"cells": [,', "src/bad.ipynb:2"),
        ("bad.ipynb", b"[]", "src/bad.ipynb"),
        ("bad.ipynb", b"", "src/bad.ipynb"),
        ("bad.ipynb", b'{"cells": [{"cell_type": "code", "source": "x = 1\\ny ="}]}', "code cell 1, line 2"),
        ("bad.ipynb", b'{"cells": [{"cell_type": "code", "source": "x = \\"\\ud800\\""}]}', "src/bad.ipynb"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_stored(write, file, data, place):
    folder = write({"good.py": "GOOD = 1\n", file: data})
    with pytest.raises(BadSource) as refusal:
        put(folder)
    assert place in refusal.value.place
    assert names() == []
    assert jodpy.log() == []

    assert place in put(folder, skip_bad=True).notes[0]
    assert names() == ["good.GOOD"]


def test_paths_that_cannot_be_put_are_refused_by_name(cli):
    os.mkfifo("pipe.py")
    Path("empty").mkdir()
    Path("loop.py").symlink_to("loop.py")
    assert "nope.py: there is no such file" in cli("put", "nope.py", status=1)
    assert "PATH is empty" in cli("put", "", status=2)
    assert "no such file" in cli("put", "loop.py", status=1)
    assert "not a regular file" in cli("put", "pipe.py", status=1)
    assert "holds no Python files" in cli("put", "empty", status=1)
    assert "cannot be mixed" in cli("put", "-", "empty", status=2)


def test_a_folder_gives_no_hidden_ignored_or_installed_files_and_no_outputs(write, ipynb, home):
    files = dict.fromkeys(["a.py", ".hid/b.py", "local.py", "env/c.py", "build/d.py", "notes.txt"], "X = 1\n")
    rules = {".gitignore": "local.py\nbuild/\n!\n[\n\\\n", "env/pyvenv.cfg": ""}
    put(write(files | rules | {"n.ipynb": ipynb("md:Title", "Y = 2")}))
    assert names() == ["a.X", "n.Y"]
    assert b"PRIVATE" not in (home / "mine.jod").read_bytes()
    assert (home / "mine.jod").stat().st_mode & 0o777 == 0o600


def test_a_file_brings_the_neighbours_that_it_imports(write):
    folder = write({"job.py": "from pkg import io\n", "pkg/__init__.py": "", "pkg/io.py": "", "other.py": ""})
    put(folder / "job.py")
    assert names(kind="module") == ["job", "pkg", "pkg.io"]


def test_a_put_that_changes_nothing_makes_no_revision(write):
    folder = write({"a.py": "X = 1\n"})
    assert [put(folder).revision, put(folder).revision, put(folder / "a.py").revision] == [1, None, None]


def test_another_file_cannot_replace_a_module_unless_asked(write):
    put(write({"a.py": "X = 1\n"}, "one"))
    other = write({"a.py": "X = 2\n"}, "two") / "a.py"
    with pytest.raises(JodError, match=r"came from one/a\.py"):
        put(other)
    put(other, as_name="b")
    assert (get("a.X"), get("b.X")) == ("X = 1\n", "X = 2\n")
    put(other, replace=True)
    assert get("a.X") == "X = 2\n"


def test_a_put_never_reverts_a_hot_fix(write):
    folder = write({"a.py": "X = 1\n", "job.py": "import a\n"})
    put(folder)
    put(text="X = 2\n", as_name="a", replace=True)
    with pytest.raises(JodError, match="would revert"):
        put(folder)
    put(folder / "job.py")
    put(folder / "job.py", replace=True)
    assert get("a.X") == "X = 2\n"


def test_two_files_for_one_module_are_refused(write):
    with pytest.raises(JodError, match="would be module a_b"):
        put(write({"a-b.py": "", "a_b.py": ""}))


def test_loose_words_carry_their_own_imports_and_comments():
    put(text="import os, re\n\n# Separates.\nSEP = os.sep\n\ndef blank(s):\n    return re.match(SEP, s)\n")
    assert "import os\n" in get("SEP")
    assert "# Separates.\nSEP = os.sep\n" in get("SEP")
    assert "import re\n" in get("blank")
    assert "import os" not in get("blank")


def test_a_loose_word_keeps_the_meaning_first_found(write):
    put(write({"a.py": "RATE = 1\n"}, "one"))
    put(text="def rate():\n    return RATE\n")
    put(write({"b.py": "RATE = 2\n"}, "two"))
    space = {}
    exec(jodpy.mls("rate").text, space)
    assert space["rate"]() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "defines no word"), ("import os\n", "defines no word"), ("X = 1\nprint(2)\n", "belongs to no word")],
)
def test_input_that_is_not_words_is_refused(text, message):
    with pytest.raises(BadSource, match=message):
        put(text=text)
    assert names() == []


def test_replacing_one_of_two_words_in_a_statement_is_refused():
    put(text="a, b = 1, 2\n")
    with pytest.raises(JodError, match="would be lost"):
        put(text="b = 3\n")
    assert get("a", "b") == "a, b = 1, 2\n"


def test_names_resolve_by_exact_name_then_ending(write):
    put(write({"pkg/__init__.py": "from .io import clean\n", "pkg/io.py": "def clean(): 1\n", "x.py": "clean = 2\n"}))
    assert get("io.clean") == get("pkg.clean") == "def clean(): 1\n"
    with pytest.raises(AmbiguousName, match=r"pkg\.io\.clean\n  x\.clean"):
        get("clean")
    with pytest.raises(UnknownName, match=r"Did you mean pkg\.io\.clean"):
        get("cleen")
    put(text="clean = 3\n")
    assert get("clean") == "clean = 3\n"


def test_reading_takes_the_group_first_and_changing_asks(write):
    put(write({"daily.py": "A = 1\nB = 2\n"}))
    jodpy.grp("daily", "A")
    assert (get("daily"), get("module:daily")) == ("A = 1\n", "A = 1\nB = 2\n")
    with pytest.raises(AmbiguousName, match="group:daily\n  module:daily"):
        jodpy.doc("daily", summary="Which?")


@pytest.mark.parametrize("command", ["get", "doc", "del", "sync"])
def test_nonsense_names_are_unknown(cli, command):
    put(text="X = 1\n")
    for name in (".", "word:", "~", "@", "@1", "a@", "a..b", "%", "\udcff", "x@" + "9" * 30, "x@²"):
        assert "error:" in cli(command, name, status=2 if (command, name) == ("del", "@1") else 1)


def test_summaries_default_to_the_source_and_can_be_set(write):
    put(write({"m.py": '"""The module."""\n# The rate.\nRATE = 1\ndef f():\n    """Does it. More."""\n'}))
    assert [row.summary for row in jodpy.hlpnl("m")] == ["The rate.", "Does it."]
    assert jodpy.doc("m").summary == "The module."
    jodpy.doc("f", summary=" Set\nhere. ", text="\ufeff# Long\r\n")
    assert jodpy.doc("f")[2:] == ("Set here.", "# Long\n")
    assert jodpy.hlpnl("f")[0].summary == "Set here."
    assert jodpy.doc("f", summary="")[2:] == ("Does it.", "# Long\n")


def test_reading_leaves_no_trace(home, cli):
    for command in ("ls", "log", "diff", "sync", "did", "od", "regd", "grp"):
        cli(command)
    assert [file.name for file in home.iterdir()] == ["cache"]


def test_a_notebook_and_its_paired_script_are_both_stored(write, ipynb):
    put(write({"explore.ipynb": ipynb("X = 1"), "explore.py": "X = 2\n"}))
    assert (get("explore.X"), get("explore_ipynb.X").splitlines()[-1]) == ("X = 2\n", "X = 1")


def test_a_folder_put_passes_over_the_dumps_and_scripts_that_were_written_into_it(write):
    put(write({"a.py": "def f(): ...\n"}))
    put(text="LOOSE = 1\n")
    jodpy.dump("src/kept")
    jodpy.dump("src")
    jodpy.mls("f", out="src/built.py")
    report = put("src")
    assert (report.revision, len(report.notes)) == (None, 3)
    with open("src/built.py", "a") as script:
        script.write("HOT_FIX = 1\n")
    assert [row.name for row in put("src").stored] == ["a", "built"]
    assert "kept.a" not in [row.name for row in jodpy.load("src").stored]


def test_a_moved_folder_is_told_how_to_go_on(write, cli):
    put(write({"a.py": "X = 1\n"}))
    Path("src").rename("moved")
    assert "If it has only moved, give `--replace`" in cli("put", write({"a.py": "X = 2\n"}, "moved"), status=1)


def test_a_dictionary_kept_in_a_project_is_not_stored_in_itself(write, cli):
    jodpy.newd("project", write({"q.sql": "select 1"}, "."))
    assert "project.jod, which is the dictionary itself" in cli("-d", "project", "put", "--text", ".")
    assert cli("-d", "project", "ls").split() == ["q.sql", "text", "project"]


def test_a_put_says_when_a_copy_takes_the_place_of_a_file(write):
    put(write({"a.py": "A = 1\n"}, "one"))
    assert put(write({"a.py": "A = 1\n"}, "two")).notes == ["sync now follows two/a.py in place of one/a.py"]
