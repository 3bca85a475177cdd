"""A project's dictionary follows its files, and its files follow the dictionary."""

import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.api.reading import get
from jodpy.errors import JodError, UnknownName
from jodpy.store.path import DictionaryPath
from jodpy.store.targets import follow_renames

CODE = {
    "lib.py": "RATE = 2\n\n\ndef gross(net):\n    return net * RATE\n",
    "job.py": "from lib import gross\n\n\ndef main():\n    print(gross(10))\n",
}


def entries():
    with DictionaryPath() as path:
        return path.first.all_entries()


def test_init_keeps_the_layout_of_pyproject(write, cli):
    before = b'\xef\xbb\xbf# Ours.\r\n[project]\r\nname   = "x"  # aligned\r\n\r\n[tool.ruff]\r\nline-length = 99\r\n'
    write({**CODE, "pyproject.toml": before}, ".")
    assert "2 modules, 3 words" in cli("init")
    assert Path("pyproject.toml").read_bytes() == before + b"\r\n[tool.jod]\r\n"
    assert "already" in cli("init")


def test_every_command_sees_edits_new_files_and_deletions(project, write):
    project(CODE)
    assert get("RATE") == "RATE = 2\n"
    for rate in "345":  # of the same size, and perhaps within one tick of the clock
        write({"lib.py": CODE["lib.py"].replace("2", rate)}, ".")
        assert get("RATE") == f"RATE = {rate}\n"
    write({"deep/er/new.py": "NEW = 1\n"}, ".")
    assert get("NEW") == "NEW = 1\n"
    write({".gitignore": "er/\n"}, ".")
    Path("lib.py").unlink()
    assert [row.name for row in jodpy.ls(kind="module")] == ["job"]
    assert get("RATE@1") == "RATE = 2\n"


def test_a_file_that_does_not_parse_stops_only_what_needs_it(project, write, printed_by, caplog):
    project({**CODE, "old.py": "print 'two'\n", "broken.ipynb": "{", "jod.d/groups/job.toml": "<<<<<<<"})
    assert printed_by(main="job.main") == "20"
    assert "old.py:1" in caplog.text
    assert "broken.ipynb" in caplog.text
    with pytest.raises(JodError, match=r"groups/job\.toml"):
        jodpy.mls("job")
    write({"lib.py": "def gross(:\n"}, ".")
    with pytest.raises(JodError, match=r"lib\.py:1"):
        jodpy.mls(main="job.main")


def test_a_refactoring_and_its_undo_write_the_files_at_once(project, files, write):
    project(CODE)
    before = files()
    jodpy.move("gross", "money.tax")
    assert "from money.tax import gross" in Path("job.py").read_text()
    write({"notes.py": "X = 1\n"}, ".")
    jodpy.undo()
    assert files() == before | {"notes.py": b"X = 1\n"}
    assert not Path("money").exists()
    with pytest.raises(JodError, match="nothing to undo"):
        jodpy.undo()
    with pytest.raises(JodError, match="delete them all"):
        jodpy.undo(1)


def test_a_refactoring_that_cannot_write_one_file_writes_none(project, files):
    project({**CODE, ".gitignore": "scratch.py\n"})
    before, stored = files(), entries()
    with pytest.raises(JodError, match="leaves that file out"):
        jodpy.move("gross", "scratch")
    assert (files(), entries()) == (before, stored)


KILLED = """
import os, jodpy
from jodpy.store import rewriting
write = rewriting._set
rewriting._set = lambda *arguments: (write(*arguments), os._exit(9))
jodpy.rename("gross", "with_tax")
"""


def test_the_next_command_takes_back_a_refactoring_that_was_killed(project, files):
    project(CODE)
    before = files()
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
    assert files() != before
    assert get("gross")
    assert files() == before


def test_groups_documents_and_loose_words_are_files(project, files, printed_by):
    project({**CODE, "notes.md": "Hello"})
    put(text="def twice(net): return 2 * gross(net)\nTWICE = 2\n")
    put(text="a\r\n", as_name="seed.csv", as_text=True)
    jodpy.grp("daily", "main", "twice", "notes.md", main="job.main")
    jodpy.doc("gross", summary="With tax.")
    jodpy.dpset(author="Data team")
    assert {"jod.d/groups/daily.toml", "jod.d/docs/word/lib.gross.md", "jod.d/texts/seed.csv"} < files().keys()
    before = entries()
    shutil.rmtree(".jod")
    assert entries() == before
    assert (printed_by("daily"), get("text:notes.md")) == ("20", "Hello")
    jodpy.delete("daily", "twice", "TWICE", "seed.csv", "main")
    assert files("jod.d").keys() == {"docs/word/lib.gross.md", "jod.toml"}
    assert Path("notes.md").exists()


def test_a_group_s_file_keeps_its_comments(project, files):
    project({**CODE, "jod.d/groups/g.toml": '# For finance.\nwords = ["lib.RATE"]\n'})
    jodpy.rename("RATE", "TAX")
    assert files("jod.d/groups") == {"g.toml": b'# For finance.\nwords = ["lib.TAX"]\n'}
    jodpy.delete("group:g")
    assert list(files("jod.d/groups")) == ["g.toml.orig"]


def test_a_deleted_notebook_is_kept_with_its_outputs(project, files, ipynb):
    project({"n.ipynb": ipynb("X = 1")})
    jodpy.delete("n")
    assert files()["n.ipynb.orig"] == ipynb("X = 1")


def test_purge_erases_only_what_no_file_holds(project, write):
    project({"db.py": "PW = 'hunter2'\n"})
    with pytest.raises(JodError, match="still in the project's files"):
        jodpy.delete("PW", purge=True)
    write({"db.py": "PW = None\n"}, ".")
    jodpy.delete("PW", purge=True, keep_current=True)
    assert not any(b"hunter2" in file.read_bytes() for file in Path(".jod").iterdir())


def test_targets_and_entry_points_follow_a_rename(project):
    settings = '[tool.jod.scripts.a]\nmain = "job.main"  # ours\nout = "a.py"\n[project.scripts]\nj = "job:main"\n'
    project(CODE, settings)
    with DictionaryPath() as path, path.changing("rename") as change:
        follow_renames(change, lambda name: name.replace("job.main", "jobs.daily.go"))
    renamed = settings.replace("job.main", "jobs.daily.go").replace("job:main", "jobs.daily:go")
    assert Path("pyproject.toml").read_text() == f"[tool.jod]\n{renamed}"
    jodpy.undo()
    assert Path("pyproject.toml").read_text() == f"[tool.jod]\n{settings}"


def test_a_moved_folder_keeps_its_history(write, monkeypatch):
    monkeypatch.chdir(write({**CODE, "pyproject.toml": "[tool.jod]"}, "old"))
    jodpy.rename("gross", "with_tax")
    monkeypatch.chdir(Path.cwd().rename("../new"))
    jodpy.undo()
    assert Path("lib.py").read_text() == CODE["lib.py"]


def test_a_project_sees_only_itself_and_what_it_needs(project, write, printed_by):
    put(text="def shout(): print('hi')\n", as_name="tools")
    project({"job.py": "from tools import shout\nmain = shout\n", "inner/pyproject.toml": "[tool.jod]"})
    write({"inner/other.py": "OTHER = 1\n"}, ".")
    for name in ("tools", "OTHER"):
        with pytest.raises(UnknownName):
            get(name)
    project({"job.py": "from tools import shout\ndef main(): shout()\n"}, 'needs = ["mine"]')
    assert printed_by(main="job.main") == "hi"


def test_exclude_leaves_files_out_and_can_bring_ignored_ones_in(project):
    code = {"scratch/a.py": "", "pkg/__init__.py": "", "pkg/_version.py": "", ".gitignore": "_version.py"}
    project(code, 'exclude = ["scratch/**", "!pkg/_version.py"]')
    assert [row.name for row in jodpy.ls(kind="module")] == ["pkg", "pkg._version"]


def test_a_project_whose_cache_cannot_be_kept_is_still_read(project):
    project({**CODE, ".jod": "a file"})
    assert get("RATE") == "RATE = 2\n"
    with pytest.raises(JodError, match="can only be read"):
        jodpy.rename("RATE", "TAX")


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOD_SEQUENCES", 2))))
def test_after_any_edits_the_cache_is_what_a_fresh_clone_would_make(project, write, seed):
    chance = random.Random(seed)
    places = "a.py src/a.py src/p/__init__.py src/p/b.py src/p/d.txt x/p/__init__.py x/c.py q.sql n.md".split()
    texts = ["", "A = 1\n", "import p\nB = 2\n", "from src.p import b\n", "from . import a\n", "def f(:\n"]
    project({})
    steps = [
        lambda: write({chance.choice(places): chance.choice(texts)}, "."),
        lambda: write({chance.choice(places): chance.choice(texts)}, "."),
        lambda: write({chance.choice(places): chance.choice(texts)}, "."),
        lambda: Path(chance.choice(places)).unlink(missing_ok=True),
        lambda: write({".gitignore": chance.choice(["", "x/", "*.txt"])}, "."),
        lambda: jodpy.grp("g", chance.choice(["A", "B", "n.md"])),
        lambda: jodpy.move(chance.choice("AB"), chance.choice(["a", "p.b", "new"])),
        lambda: jodpy.delete(chance.choice(["A", "a", "p.b", "q.sql"])),
        jodpy.undo,
    ]
    for _ in range(40):
        with suppress(JodError):
            chance.choice(steps)()
        kept = entries()
        Path(".jod").rename(".kept")
        assert entries() == kept
        shutil.rmtree(".jod")
        Path(".kept").rename(".jod")
