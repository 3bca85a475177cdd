import random
import shutil
import subprocess
import sysconfig
import unicodedata
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError
from jodpy.store import layout
from jodpy.store.entries import Document, Entry, Group
from jodpy.store.path import DictionaryPath

FORMAT_1 = Path(__file__).parent / "format1"


def entries(name):
    with jodpy.using(name), DictionaryPath() as path:
        return path.first.all_entries()


@pytest.fixture
def round_trip(tree):
    """Dump, load into a new dictionary and dump again; check that nothing changed; return the files."""

    def round_trip():
        jodpy.dump("first")
        jodpy.newd("copy")
        with jodpy.using("copy"):
            assert jodpy.load("first").notes == []
            jodpy.dump("second")
        assert entries("copy") == entries("mine")
        assert tree("first") == tree("second")
        return tree("first")

    return round_trip


def test_everything_survives_the_trip(write, ipynb, round_trip):
    sources = {"pkg/__init__.py": b"", "pkg/io.py": b"\xef\xbb\xbfX = 1\r\n", "month-end é.py": b"def main(): ...\n"}
    put(write(sources | {"n.ipynb": ipynb("%time Y = 2")}, "one"))
    put(write({"other.py": "Z = 3\n"}, "two"))
    put(text="def loose():\n    return X\n")
    put(text=b"\0\xff", as_name="img/a.png", as_text=True)
    put(text=b"", as_name="empty.py", as_text=True)
    jodpy.grp("g", "X", "a.png", iface=["main"], main="main", header='X = """\\\\"""\n', post="# a\r\n")
    for name, summary, text in (("X", "One.", ""), ("g", "", "summary: no\n"), ("a.png", "An image.", "\n\nx")):
        jodpy.doc(name, summary=summary, text=text)
    jodpy.dpset(summary="Mine.", author="A", needs=["utils"], require={"yaml": "pyyaml"}, runner={".job": "loose"})
    files = round_trip()
    assert {name: files[name] for name in sources} == sources
    assert files["jod.d/texts/img/a.png"] == b"\0\xff"


def test_names_that_some_file_system_would_confuse_or_refuse(write, round_trip):
    modules = [
        "Io.py",
        "io.py",
        "Pkg/a.py",
        "pkg/b.py",
        "aux.py",
        "a:b.py",
        "jod.d/x.py",
        "JOD.TOML/y.py",
        "e\u0301.py",
    ]
    put(write(dict.fromkeys(modules, "class Row: ...\ndef row(): ...\n")))
    put(write({".hidden.py": "", "tool": "#!/usr/bin/python\n"}) / ".hidden.py", "src/tool")
    put(text="Big = 1\nbig = 2\ncon = 3\n" + "x" * 300 + " = 4\n")
    for name in ("a", "a/b", "A", ".gitignore", ".git/config", "nul.txt", "dot.", "q?", "__pycache__/x", "pyvenv.cfg"):
        put(text=name, as_name=name, as_text=True)
    for name in ("io.Row", "io.row", "text:a", "text:a/b", "text:q?"):
        jodpy.doc(name, text=name)
    for name in ("G", "g", "con", "v1."):
        jodpy.grp(name, "big")
    files = round_trip()
    assert len({unicodedata.normalize("NFC", name).casefold() for name in files}) == len(files)
    assert not [name for name in files if ":" in name or "?" in name or "/.g" in name[6:] or name == "aux.py"]


def test_any_entries_come_back_from_their_files():
    chance = random.Random(4)

    def text(*pieces):
        return "".join(chance.choices(pieces, k=chance.randint(1, 5)))

    for _ in range(150):
        prose = ["summary:", "\n", "\r", " ", "x", '"""', "\\", "\ufeff", "\t", "\x7f", "'", "\u2028", "\x0b"]
        names = {text("a", "A", ".", "/a", " ", ":", ".md", "é", "con").lstrip("/") for _ in range(6)} - {".", ".."}
        names = {name for name in names if not {".", ".."} & set(name.split("/"))}
        given = [Entry("text", name, text(*prose).encode(), {}) for name in names]
        given += [Group(name, [text(*prose)], header=text(*prose)).entry() for name in names]
        given += [Document(text(*prose), text(*prose)).entry("text", name) for name in names]
        files = layout.files_of(layout.places_of(given))
        rows = layout.index_rows(files.pop(layout.INDEX, b""), "")
        del files[layout.MANIFEST]
        files.pop("jod.d/.gitattributes", None)
        read = [layout.entry_of(place, data, rows.get(place, {}), place) for place, data in files.items()]
        assert sorted(read, key=lambda row: row[:2]) == sorted(given, key=lambda row: row[:2])


def test_a_change_to_one_word_changes_one_file(write):
    put(write({"a.py": "X = 1\n", "b.py": "Y = 1\n"}))
    jodpy.grp("g", "X")
    jodpy.dump("out")
    put(write({"a.py": "X = 2\n"}))
    assert jodpy.dump("out").written == ["a.py"]


def test_stale_files_go_and_other_people_s_stay(write, tree):
    put(write({"pkg/a.py": "X = 1\n", "b.py": ""}))
    jodpy.dump("out")
    write({"README.md": "mine", ".git/config": "mine", "setup.py": "mine"}, "out")
    jodpy.delete("pkg.a")
    done = jodpy.dump("out", force=True)
    assert sorted(tree("out")) == [".git/config", "README.md", "b.py", "jod.d/index.toml", "jod.toml", "setup.py"]
    assert not Path("out/pkg").exists()
    assert "setup.py is not in the dictionary" in done.notes[0]


def test_dump_replaces_only_its_own_unedited_files(write, tree):
    put(write({"a.py": "X = 1\n", "b.py": "Y = 1\n"}))
    with pytest.raises(JodError, match="jodpy did not write it"):
        jodpy.dump(write({"b.py": "theirs"}, "theirs"))
    assert tree("theirs") == {"b.py": b"theirs"}
    jodpy.dump("out")
    write({"a.py": "X = 'hot fix'\n"}, "out")
    for change in (lambda: None, lambda: jodpy.delete("a")):
        change()
        with pytest.raises(JodError, match="was edited"):
            jodpy.dump("out")
    assert jodpy.dump("out", force=True).removed == ["a.py"]


def test_load_takes_edits_and_deletions_but_never_a_change_in_the_dictionary(write):
    put(write({"a.py": "X = 1\n", "b.py": "Y = 1\n"}))
    jodpy.dump("out")
    write({"a.py": "X = 2\n"}, "out")
    Path("out/b.py").unlink()
    put(text="NEW = 1\n")
    jodpy.load("out")
    assert [(row.name, get(row.name)) for row in jodpy.ls()] == [("NEW", "NEW = 1\n"), ("a.X", "X = 2\n")]
    put(text="X = 3\n", as_name="a", replace=True)
    with pytest.raises(JodError, match="different in the dictionary"):
        jodpy.load("out")
    jodpy.load("out", replace=True)
    assert get("X") == "X = 2\n"


def test_a_hand_written_dump_needs_no_index(write):
    manifest = '# Mine.\nneeds = ["utils"]\n[requires]\nyaml = "pyyaml"\n[runners.".x"]\nrun = "p.go"\npack = "p.go"\n'
    files = {
        "jod.toml": b"\xef\xbb\xbf" + manifest.replace("\n", "\r\n").encode(),
        "p/__init__.py": "def go(): ...\n",
        "p/__pycache__/junk.py": "(",
        ".venv/junk.py": "(",
        "jod.d/groups/g.toml": 'words = ["p.go"]\nmain = "word:p.go"\n',
        "jod.d/docs/group/g.md": b"summary: Goes.\r\n\r\nLong.\r\n",
    }
    jodpy.load(write(files))
    [info] = jodpy.did("mine")
    assert (info.needs, info.requires) == (["utils"], {"yaml": "pyyaml"})
    assert info.runners == {".x": {"run": "p.go", "pack": "p.go"}}
    assert jodpy.doc("g")[2:] == ("Goes.", "Long.\n")
    with pytest.raises(JodError, match=r"jod\.toml"):
        jodpy.dump("src")  # its comment would be lost


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("jod.toml", "format = 2\nnew = 1\n", "has format 2"),
        ("jod.toml", "needs = 'a'\n", "`needs` must be a list"),
        ("jod.toml", "[runners.x]\nrun = 1\n", "`runners.x.run` must be a string"),
        ("jod.toml", "<<<<<<< HEAD\n", "not valid TOML"),
        ("jod.d/groups/g.toml", "word = []\n", "unknown setting `word`"),
        ("jod.d/groups/g.toml", "words = [1]\n", "must be a string"),
        ("jod.d/docs/word/a.X.md", b"\xff", "not UTF-8"),
        ("jod.d/index.toml", '["a.py"]\nfile = "../../evil.py"\n', "cannot be the module"),
        ("jod.d/index.toml", '["a.py"]\nkind = "text"\nname = "/etc/evil"\n', "cannot be the text"),
        ("jod.d/index.toml", '["a.py"]\nkind = "about"\nname = "x"\n', "cannot be the about"),
        ("a/__init__.py", "", "is module a, and so is"),
        ("b.py", "<<<<<<< HEAD\n", r"b\.py:1"),
    ],
)
def test_a_bad_dump_is_refused_and_nothing_is_stored(write, file, content, message):
    with pytest.raises(JodError, match=message):
        jodpy.load(write({"jod.toml": "", "a.py": "X = 1\n", file: content}))
    assert jodpy.log() == []


def test_source_that_this_python_cannot_read_can_be_kept(write, round_trip):
    jodpy.load(write({"jod.toml": "", "a.py": "from the future\n"}), keep_bad=True)
    jodpy.dump("out")
    jodpy.delete("a")
    jodpy.undo()
    assert Path("out/a.py").read_text() == get("a") == "from the future\n"


def test_links_lead_neither_load_nor_dump_outside_the_folder(write, tree):
    write({"secret.py": "KEY = 1\n"}, "outside")
    folder = write({"jod.toml": ""}, "out")
    (folder / "a.py").symlink_to("../outside/secret.py")
    (folder / "pkg").symlink_to("../outside")
    with pytest.raises(JodError, match="outside the dump"):
        jodpy.load(folder)
    put(write({"pkg/x.py": ""}))
    with pytest.raises(JodError, match="outside the dump"):
        jodpy.dump(folder, force=True)
    assert tree("outside") == {"secret.py": b"KEY = 1\n"}


def test_reading_someone_s_dump_or_dictionary_runs_no_code(write, cli, home):
    trap = "open('ran', 'w')\nX = open('ran', 'w')\n"
    group = f'words = ["a.X"]\nheader = """{trap}"""\n'
    jodpy.load(write({"jod.toml": '[runners.".x"]\nrun = "a.X"\n', "a.py": trap, "jod.d/groups/g.toml": group}))
    jodpy.regd("theirs", shutil.copy(home / "mine.jod", "theirs.jod"))
    for command in ("ls", "get g", "hlpnl", "grep X", "did", "log", "diff", "sync", "dump out", "backup"):
        cli("-d", "theirs", *command.split())
    cli("-d", "theirs", "mls", "--main", "a")
    assert not Path("ran").exists()


def test_the_format_1_dictionary_and_dump_still_open(tree):
    jodpy.regd("old", shutil.copy(FORMAT_1 / "dictionary.jod", "old.jod"))
    jodpy.load(FORMAT_1 / "dump")
    assert entries("mine") == entries("old")
    with jodpy.using("old"):
        assert get("RATE@1") == "RATE = 1\n"
        space = {}
        exec(jodpy.mls("report").text, space)
        assert space["doubled"](10) == 100
        assert jodpy.undo().revision == len(jodpy.log())
    jodpy.dump("out")
    Path("out/jod.d/.gitattributes").unlink()
    assert tree("out") == tree(FORMAT_1 / "dump")


@pytest.mark.engine
def test_the_standard_library_survives_the_trip(round_trip):
    library = Path(sysconfig.get_path("stdlib"))
    report = put(library, skip_bad=True)
    files = round_trip()
    modules = [name for name in files if not name.startswith("jod.")]
    assert len(modules) > 500
    assert all(files[name] == (library / name).read_bytes() for name in modules)
    for note in report.notes:  # only what Python itself refuses was skipped
        file = Path(note.removeprefix("skipped ").partition(":")[0])
        with pytest.raises((SyntaxError, ValueError)):
            compile(file.read_bytes(), file, "exec", dont_inherit=True)


@pytest.mark.parametrize("loss", ["made anew", "restored"])
def test_a_dictionary_that_lost_work_does_not_wipe_it_from_the_dump(write, tree, home, loss):
    put(text="OLD = 1\n")
    jodpy.backup()
    put(text="PRECIOUS = 1\n")
    jodpy.dump("out")
    before = tree("out")
    (home / "mine.jod").unlink()
    jodpy.restore() if loss == "restored" else put(text="OLD = 1\n")
    put(text="NEW = 1\n")
    with pytest.raises(JodError, match="may be the only copy"):
        jodpy.dump("out")
    assert tree("out") == before
    jodpy.load("out")
    assert jodpy.dump("out")[3:5] == (["jod.d/words/NEW.py"], [])


def test_a_pull_and_a_change_in_the_dictionary_come_together(write):
    put(write({"a.py": "X = 1\n", "b.py": "Y = 1\n"}))
    jodpy.dump("out")
    put(write({"a.py": "X = 'mine'\n"}))
    write({"b.py": "Y = 'theirs'\n"}, "out")
    assert {row.name: row.outcome for row in jodpy.load("out").stored} == {"a": "kept", "b": "changed"}
    assert jodpy.dump("out").written == ["a.py"]
    assert (get("X"), get("Y")) == ("X = 'mine'\n", "Y = 'theirs'\n")
    put(text="X = 'mine again'\n", as_name="a", replace=True)
    write({"a.py": "X = 'theirs'\n"}, "out")
    with pytest.raises(JodError, match="different in the dictionary"):
        jodpy.load("out")


def test_a_checkout_with_other_line_endings_is_no_edit_except_in_a_text(write, tree):
    put(write({"a.py": "X = 1\n"}))
    jodpy.grp("g", "X")
    jodpy.dump("out")
    dumped = tree("out")
    write({name: data.replace(b"\n", b"\r\n") for name, data in dumped.items()}, "out")
    jodpy.dump("out")
    assert tree("out") == dumped
    put(text="a,b\n", as_name="t.csv", as_text=True)
    jodpy.dump("out")
    write({"jod.d/texts/t.csv": b"a,b\r\n"}, "out")
    with pytest.raises(JodError, match="was edited"):
        jodpy.dump("out")


def test_git_does_not_convert_the_texts_of_a_dump():
    put(text=b"a,b\r\n1,2\n", as_name="t.csv", as_text=True)
    jodpy.dump("out")
    git = "git -c core.autocrlf=input -c user.name=a -c user.email=a@b"
    subprocess.run(
        f"cd out; {git} init; {git} add .; {git} commit -m a; {git} clone . ../clone", shell=True, check=True
    )
    assert Path("clone/jod.d/texts/t.csv").read_bytes() == b"a,b\r\n1,2\n"


def test_a_pull_does_not_bring_back_what_was_renamed_or_deleted(write):
    put(text="def tidy(): ...\nOLD = 1\nTHEIRS = 1\n")
    jodpy.dump("out")
    jodpy.rename("tidy", "neat")
    jodpy.delete("OLD")
    write({"jod.d/words/THEIRS.py": "THEIRS = 2\n"}, "out")
    jodpy.load("out")
    assert ([row.name for row in jodpy.ls()], get("THEIRS")) == (["THEIRS", "neat"], "THEIRS = 2\n")
    assert jodpy.dump("out").removed == ["jod.d/words/OLD.py", "jod.d/words/tidy.py"]
