from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get, get_bytes
from jodpy.errors import BadSource, JodError, UnknownName

JOB = "RATE = 1\n\n\ndef total(n: int):\n    return n * RATE\n\n\ndef spare(): ...\n"


def test_other_files_are_texts_named_by_their_path(write, monkeypatch):
    image = b"\x89PNG\r\n\0\xff"
    write({"sql/daily.sql": "select 1\n", "flow.png": image, "empty.md": ""}, ".")
    put("sql/daily.sql", "flow.png", "empty.md")
    assert [row[:2] for row in jodpy.ls()] == [("empty.md", "text"), ("flow.png", "text"), ("sql/daily.sql", "text")]
    assert (get("daily.sql"), get_bytes("flow.png"), get_bytes("empty.md")) == ("select 1\n", image, b"")
    monkeypatch.chdir("sql")
    assert put("daily.sql").revision is None


def test_texts_are_grouped_and_documented(write):
    put(write({"a.sql": "select 1\n", "b/c.yml": "x: 1\n", ".env": "KEY=1"}, "jobs"), as_text=True)
    jodpy.doc("a.sql", summary="The query.")
    assert jodpy.grp("g", "a.sql", "c.yml")[0].words == ["text:jobs/a.sql", "text:jobs/b/c.yml"]
    assert [row.summary for row in jodpy.hlpnl("g")] == ["The query.", ""]
    assert get("g") == "select 1\n\n\nx: 1\n"
    assert jodpy.grp("g", remove=["a.sql"])[0].words == ["text:jobs/b/c.yml"]


def test_setting_a_group_says_what_left_it_and_how_to_get_that_back(jod):
    put(text="A = 1\nB = 2\nC = 3\n")
    jodpy.grp("g", "A", "B", "C")

    assert jod("grp", "g", "--remove", "C").stderr == ""
    assert "removed A, B from g; `jod undo`" in jod("grp", "g", "C").stderr
    jodpy.undo()
    assert jodpy.grp("g")[0].words == ["A", "B"]


@pytest.mark.parametrize("name", ["../a", "/a", "a//b", "a\\b", "a\nb", "a@3", "a/.", "~a"])
def test_a_text_needs_a_plain_name(name):
    with pytest.raises(JodError, match="cannot name a text"):
        put(text="x", as_name=name, as_text=True)


def test_a_different_text_is_replaced_only_if_asked(write):
    put(text="one", as_name="a.sql", as_text=True)
    for other in ({"text": "two", "as_name": "a.sql", "as_text": True}, {}):
        with pytest.raises(JodError, match="different text"):
            put(*([] if other else [write({"a.sql": "two"}, ".") / "a.sql"]), **other)
    assert get("a.sql") == "one"


def test_a_macro_runs_with_stored_words(write, jod):
    put(write({"job.py": JOB}))
    macro = "import sys\nfrom job import total\nprint(total(int(sys.argv[1])))\n"
    jod("put", "-", "--text", "--as", "macros/show.py", stdin=macro)
    assert jodpy.ls("show", kind="module") == []
    assert jod("run", "show.py", "7").stdout == "7\n"


def test_a_header_replaces_nouns_and_a_post_processor_ends_the_script(write, capsys):
    put(write({"job.py": JOB}))
    jodpy.grp("g", "total", header="RATE = 5\n", post="print(total(2))\n")
    script = jodpy.mls("g").text
    exec(script, {})
    assert capsys.readouterr().out == "10\n"
    assert "RATE = 1" not in script
    assert script.endswith("print(total(2))\n")
    with pytest.raises(BadSource, match="the header:1"):
        jodpy.grp("g", header="RATE =")


def test_groups_are_set_extended_and_cut(write, cli):
    put(write({"job.py": JOB}))
    assert jodpy.grp("g", "job")[0].words == ["job.RATE", "job.total", "job.spare"]
    cli("grp", "g", "--remove", "RATE", "spare", "--iface", "total", "--main", "total")
    assert jodpy.grp("g")[0][3:6] == (["job.total"], ["job.total"], "word:job.total")
    cli("grp", "g", "--add", "RATE", "spare")
    assert len(jodpy.grp("g")[0].words) == 3
    assert jodpy.grp("group:g", main="")[0].main == ""
    assert "cannot be run" in cli("grp", "g", "--main", "RATE", status=2)
    assert "cannot name a group" in cli("grp", "../g", "total", status=2)
    assert "Did you mean job.total" in cli("grp", "g", "totl", status=1)
    assert "no group is named" in cli("grp", "h", status=1)


def test_a_member_that_is_gone_is_not_taken_for_another(write):
    put(write({"job.py": JOB}))
    put(text="def total(): ...\n")
    jodpy.grp("g", "total")
    jodpy.undo(2)
    with pytest.raises(UnknownName, match="group g holds total, which is not stored"):
        get("g")
    with pytest.raises(JodError, match="not stored"):
        jodpy.mls("g")
    assert jodpy.grp("g", remove=["total"])[0].words == []


def test_grep_finds_code_summaries_and_documents(write):
    put(write({"job.py": f"import os\n{JOB}", "q.sql": "select\n  rate from t\n"}, "."), "q.sql")
    jodpy.doc("spare", summary="A spare rate.", text="Intro\nThe rate is low.\n")
    assert [(hit.name, hit.field, hit.line) for hit in jodpy.grep(r"\brate\b", ignore_case=True)] == [
        ("job.RATE", "code", 2),
        ("job.total", "code", 6),
        ("job.spare", "summary", 0),
        ("job.spare", "document", 2),
        ("q.sql", "code", 2),
    ]
    assert [hit[:2] for hit in jodpy.grep("^import")] == [("job", "module")]
    assert [hit.name for hit in jodpy.grep("rate", within=["document"])] == ["job.spare"]
    assert [hit.name for hit in jodpy.grep("n * R", fixed=True)] == ["job.total"]


def test_ranked_search_stems_and_puts_names_first(cli):
    put(text="def other():\n    return 'parsing a date'\ndef parse_dates(): ...\nclass DateParser: ...\nX = 'date'\n")
    assert [hit.name for hit in jodpy.grep("parse date", rank=True)] == ["parse_dates", "other"]
    assert "DateParser" in [hit.name for hit in jodpy.grep("date pars*", rank=True)]
    assert "Nothing matches" in cli("grep", "--rank", 'NEAR( "x AND -y:', status=1)
    assert "not a regular expression" in cli("grep", "(", status=2)


def test_grep_sees_no_deleted_text(write):
    put(write({"job.py": JOB}))
    Path("src/job.py").write_text("X = 1\n")
    put("src")
    assert jodpy.grep("total") == jodpy.grep("total", rank=True) == []


@pytest.mark.parametrize(
    ("typed", "words", "interface"),
    [
        ("g --iface a b", "abc", "ab"),
        ("g a b d --iface a b", "abd", "ab"),
        ("g a b --iface a --main a", "ab", "a"),
        ("--json g a b --iface=a", "ab", "a"),
        ("g --iface=a,b --iface c", "abc", "abc"),
        ("g --add d e --remove a b --iface e", "cde", "e"),
    ],
)
def test_names_belong_to_the_option_that_they_follow(cli, typed, words, interface):
    put(text="".join(f"def {name}(): ...\n" for name in "abcde"))
    jodpy.grp("g", "a", "b", "c")
    cli("grp", *typed.split())
    [group] = jodpy.grp("g")
    assert (group.words, group.interface) == (list(words), list(interface))


def test_headers_and_documents_may_be_typed_in_place(cli):
    put(text="A = 1\nB = 2\n")
    cli("grp", "g", "A", "--header", "A = 5", "--post", "print(A)")
    assert jodpy.grp("g")[0][-2:] == ("A = 5\n", "print(A)\n")
    assert "no such file" in cli("grp", "g", "--header", "header (1).py", status=1)
    assert "Did you mean --iface" in cli("grp", "g", "--ifac", "A", status=2)
    assert "--add needs a name" in cli("grp", "g", "--add", status=2)
    cli("doc", "A", "The first letter.")
    assert "neither a file nor a sentence" in cli("doc", "A", "B", status=2)
    assert jodpy.doc("A").document == "The first letter.\n"


def test_a_file_s_name_leads_to_its_module(write, cli):
    put(write({"pkg/month-end.py": "A = 1\n"}))
    for command in ("get", "log", "diff", "grp g", "del --force"):
        assert ("A = 1" if command == "get" else "pkg.month_end") in cli(*command.split(), "src/pkg/month-end.py")
