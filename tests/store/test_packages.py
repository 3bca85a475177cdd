"""A folder put stores the data of packages and installed distributions, and leaves out what git does."""

import random
import subprocess
from pathlib import Path

import pytest

import jodpy
from jodpy.store.packages import ImportRoot
from jodpy.store.path import DictionaryPath
from jodpy.store.walking import files_in, is_ignored

OWN = {
    "job.py": "import pkg",
    "big.csv": "1",
    "raw/day.csv": "2",
    "pkg/__init__.py": "",
    "pkg/sql/q.sql": "select 1",
    "pkg/logo.png": b"\x89PNG\0\xff",
    "pkg/.env": "KEY=1",
    "pkg/local.ini": "x",
    ".gitignore": "local.ini",
}
SITE = {
    "fast/__init__.py": "",
    "fast/.libs/z.so": b"\0",
    "fast/template.py": "print 'two'",
    "_fast.so": b"\x7fELF",
    "fast-1.0.dist-info/METADATA": "Name: Fast\nVersion: 1.0\nRequires-Dist: six>=1\n",
}
SITE["fast-1.0.dist-info/RECORD"] = "".join(f"{place},,\n" for place in [*SITE, "../../bin/fast"])


def files(module, *arguments, **options):
    with DictionaryPath() as path:
        return {file.place: file.read() for file in ImportRoot.of(path.module(module)).files(*arguments, **options)}


def test_a_package_s_data_is_stored_and_other_files_are_not(write):
    jodpy.put(write(OWN))
    assert list(files("pkg", on_disk=False)) == ["job.py", "pkg/__init__.py", "pkg/logo.png", "pkg/sql/q.sql"]
    assert files("pkg", "pkg")["pkg/logo.png"] == OWN["pkg/logo.png"]
    assert files("job")["big.csv"] == b"1"


def test_data_follows_its_files(write):
    jodpy.put(write(OWN))
    Path("src/pkg/logo.png").unlink()
    jodpy.put(write({"pkg/sql/q.sql": "select 2"}))
    assert files("pkg", "pkg", on_disk=False) == {"pkg/__init__.py": b"", "pkg/sql/q.sql": b"select 2"}
    write({"pkg/sql/q.sql": "select 3"})
    jodpy.sync()
    assert files("pkg", "pkg/sql") == {"pkg/sql/q.sql": b"select 3"}


def test_data_is_dumped_beside_its_modules_and_loaded_again(write):
    jodpy.put(write(OWN))
    before = files("pkg", on_disk=False)
    jodpy.dump("dump")
    assert Path("dump/pkg/sql/q.sql").read_text() == "select 1"
    jodpy.newd("other")
    with jodpy.using("other"):
        jodpy.load("dump")
        assert files("pkg") == before


@pytest.mark.parametrize("folder", ["site-packages", "site-packages/fast"])
def test_an_installed_distribution_is_stored_whole(write, folder):
    write(SITE, "site-packages")
    jodpy.put(folder)
    assert files("fast", on_disk=False).keys() == SITE.keys()
    with DictionaryPath() as path:
        found = ImportRoot.of(path.module("fast")).distribution_of("_fast.so")
    assert (found.name, found.version, found.requires, found.places) == ("Fast", "1.0", ["six>=1"], sorted(SITE))


def test_the_ignored_files_are_those_that_git_ignores(write):
    places = ["a.py", "b.txt", "pkg/a.py", "pkg/b.txt", "pkg/sub/a.py", "pkg/sub/pkg/c.py", "sub/c.py", "x y/[a].py"]
    folder = write(dict.fromkeys(places, "")).resolve()
    subprocess.run(["git", "init", "-q", folder], check=True)
    patterns = r"* */ *.py pkg pkg/ /pkg pkg/* pkg/** pkg/**/ **/sub pkg/**/a.py pkg/a.py sub/ a.py /a.py [ab].* ?.py"
    patterns = [*patterns.split(), "**", "**/", "x y", r"\[a\].py", "[!a].py", "a.py  ", "[", "#a.py", "pkg/*/"]
    chance = random.Random(1)
    for _ in range(120):
        for place in (".gitignore", "pkg/.gitignore"):
            lines = [chance.choice(["", "!"]) + chance.choice(patterns) for _ in range(chance.randrange(4))]
            (folder / place).write_text("\n".join(lines))
        command = ["git", "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
        listed = set(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.split("\0"))
        wanted = sorted(listed & set(places))
        rules = [(folder / place).read_text() for place in (".gitignore", "pkg/.gitignore")]
        assert sorted(file.relative_to(folder).as_posix() for file in files_in(folder)) == wanted, rules
        assert sorted(place for place in places if not is_ignored(folder / place)) == wanted, rules


def test_a_file_that_was_added_to_git_is_not_ignored(write):
    folder = write(
        {".gitignore": "lib/", "lib/deep/added.py": "", "lib/deep/other.py": "", "lib/more.py": ""}
    ).resolve()
    for command in (["init", "-q"], ["add", "-f", "lib/deep/added.py"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    assert list(files_in(folder)) == [folder / "lib/deep/added.py"]
    assert [is_ignored(folder / "lib/deep" / name) for name in ("added.py", "other.py")] == [False, True]


def test_only_so_much_data_is_stored(write, monkeypatch):
    monkeypatch.setattr("jodpy.store.folders.MOST_DATA_BYTES", 7)
    assert "1 largest" in jodpy.put(write(OWN)).notes[0]
    assert files("pkg", "pkg/sql", on_disk=False) == {}
    assert files("pkg", "pkg/sql") == {"pkg/sql/q.sql": b"select 1"}


@pytest.mark.parametrize("is_project", [False, True])
@pytest.mark.parametrize("name", ["db.ini", "q.sql"])
def test_the_past_of_a_data_file_can_be_purged(write, is_project, name):
    for text in ("hunter2", "nothing"):
        write({"pkg/__init__.py": "", f"pkg/{name}": text})
        jodpy.init() if is_project else jodpy.put("src")
    jodpy.delete(f"src/pkg/{name}", purge=True, keep_current=True)
    assert b"hunter2" not in jodpy.od()[0].file.read_bytes()
    assert files("pkg", on_disk=False)[f"pkg/{name}"] == b"nothing"
