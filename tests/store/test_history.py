import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError, UnknownName, UsageError


@pytest.fixture
def job(write):
    """Revisions 1 to 3: RATE changes in the second, and `total` in the third."""
    for rate, operator in ((1, "*"), (2, "*"), (2, "+")):
        put(write({"job.py": f"RATE = {rate}\n\n\ndef total(n):\n    return n {operator} RATE\n"}))


def total_of(*names):
    space = {}
    exec(jodpy.mls(*names).text, space)
    return space["total"](10)


def test_the_log_of_a_word_has_only_its_own_changes(job):
    jodpy.doc("total", summary="Sums.")
    assert [row.revision for row in jodpy.log()] == [4, 3, 2, 1]
    assert [row.revision for row in jodpy.log("total")] == [4, 3, 1]
    assert [row.revision for row in jodpy.log("RATE", limit=1)] == [2]


def test_a_name_is_read_at_its_revision_with_all_that_it_needs(job, cli):
    jodpy.grp("g", "total")
    put(text="RATE = 100\n\n\ndef total(n):\n    return n + RATE\n", as_name="job", replace=True)
    Path("src/job.py").write_text("edited = True\n")
    assert get("RATE@1", "RATE") == "RATE = 1\n\n\nRATE = 100\n"
    assert [total_of(name) for name in ("total@1", "job.total@2", "word:total@3", "g@4", "job@1")] == [
        10,
        20,
        12,
        12,
        10,
    ]
    assert jodpy.uses("total@1").uses == ["job.RATE"]
    assert [row.name for row in jodpy.hlpnl("g@4")] == ["job.total"]
    assert [row.name for row in jodpy.ls("job.RA*@1")] == ["job.RATE"]
    assert "job.total" in cli("grp", "g@4")
    assert "no group, module, word or text was named 'g' at revision 3" in cli("get", "g@3", status=1)
    assert "no revision 99" in cli("get", "total@99", status=1)


def test_revisions_are_never_mixed_or_changed(job):
    for mixed in (["RATE", "total@1"], ["RATE@2", "total@1"]):
        with pytest.raises(UsageError, match="another revision"):
            jodpy.mls(*mixed)
    for change in (lambda: jodpy.doc("total@1", summary="x"), lambda: jodpy.grp("g", "total@1")):
        with pytest.raises(UsageError, match="not changed"):
            change()


def test_a_revision_counts_in_the_dictionary_that_holds_the_name(job):
    jodpy.newd("top")
    with jodpy.using("top", "mine"):
        put(text="X = 1\n")
        assert (get("RATE@1"), get("X@1")) == ("RATE = 1\n", "X = 1\n")
        assert total_of("job.total@1") == 10
        put(text="def total(n): ...\n")
        with pytest.raises(UnknownName, match="at revision 1"):
            get("total@1")  # not the word further down, as it is now


def test_diff_shows_revisions_and_names(job):
    def changed(*sides):
        lines = "".join(patch.text for patch in jodpy.diff(*sides)).splitlines()
        return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]

    operator = ["-    return n * RATE", "+    return n + RATE"]
    assert changed() == changed(3) == changed("total") == changed("total@1") == operator
    assert changed("2") == changed("RATE") == changed("RATE@1", "RATE@3") == ["-RATE = 1", "+RATE = 2"]
    assert changed(2, 1) == ["-RATE = 2", "+RATE = 1"]
    assert changed(1, 3) == changed("job@1") == ["-RATE = 1", "+RATE = 2", *operator]
    assert jodpy.diff("RATE@2") == []


def test_diff_shows_every_kind_of_change(write):
    put(write({"a.py": b"X = 1\n"}))
    put(write({"a.py": b"X = 1\r\n"}))
    assert "line endings" in jodpy.diff()[0].text
    jodpy.grp("g", "X")
    assert '+    "a.X",' in jodpy.diff()[0].text
    put(text=b"\xff\0", as_name="a.png", as_text=True)
    assert "2 bytes that are not text" in jodpy.diff()[0].text


def test_undo_is_a_revision_and_walks_further_back(job):
    assert jodpy.undo()[1::2] == (4, "undo 3")
    assert total_of("total@4") == 20
    put(text="X = 1\n")
    assert [jodpy.undo().command for _ in range(3)] == ["undo 5", "undo 2", "undo 1"]
    assert jodpy.ls() == []
    with pytest.raises(JodError, match="nothing to undo"):
        jodpy.undo()
    assert get("X@5") == "X = 1\n"


def test_undoing_an_undo_brings_the_change_back(job):
    jodpy.undo(jodpy.undo().revision)
    assert total_of("total") == 12
    assert jodpy.undo().command == "undo 3"


def test_an_older_revision_is_undone_only_if_nothing_built_on_it(job):
    with pytest.raises(JodError, match="module job changed again"):
        jodpy.undo(2)
    put(text="X = 1\n")
    jodpy.undo(3)
    assert (total_of("total"), get("X")) == (20, "X = 1\n")


def test_a_deleted_word_is_still_in_the_log(job):
    jodpy.delete("total")
    with pytest.raises(UnknownName):
        get("total")
    assert [row.changes[0].outcome for row in jodpy.log("total")] == ["deleted", "changed", "added"]
    assert "-def total(n):" in jodpy.diff("total")[0].text


def test_ls_by_age_counts_each_word_s_own_last_change(job, home):
    with closing(sqlite3.connect(home / "mine.jod")) as connection, connection:
        connection.execute("UPDATE revisions SET time = '2020-01-0' || id || 'T12:00:00+00:00' WHERE id < 3")
    assert [row.name for row in jodpy.ls(since="7d")] == ["job.total"]
    assert [row.name for row in jodpy.ls(before="7d", since="2020-01-02T00:00Z")] == ["job.RATE"]
    assert [row.name for row in jodpy.ls(since="1h", kind="module")] == ["job"]
    with pytest.raises(UsageError, match="not an age"):
        jodpy.ls(since="soon")


def test_the_other_dictionaries_go_back_to_the_same_time(write):
    jodpy.newd("lib")
    with jodpy.using("lib"):
        put(text="RATE = 1", as_name="rates")
    put(text="from rates import RATE\ndef total(n): return n * RATE", as_name="job")
    with jodpy.using("lib"):
        put(text="RATE = 2", as_name="rates", replace=True)

    with jodpy.using("mine", "lib"):
        assert (total_of("total@1"), total_of("total")) == (10, 20)
