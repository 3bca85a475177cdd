"""Bad settings get a plain error, and a clone cannot make jodpy write outside its folder."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import jodpy
from jodpy.api.reading import get
from jodpy.errors import JodError
from jodpy.store.project import find_project

JOB = {"job.py": "def main():\n    print(1)\n"}
TARGET = '[tool.jod.scripts.a]\nmain = "job.main"\n'


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('root = ["src"]', "has no key `root`\nDid you mean roots?"),
        ('roots = "src"', '`tool.jod.roots` must be a list of strings\nWrite `roots = ["src"]`'),
        ("needs = [1]", "must be a list of strings"),
        ('roots = ["../other"]', "outside the project"),
        ("[tool.jod.script.a]", "Did you mean scripts?"),
        ('scripts = {a = "job.py"}', "`tool.jod.scripts.a` must be a table"),
        (TARGET, "has no `out`"),
        (TARGET + 'out = "a.py"\nincludes = []', "Did you mean include?"),
        (TARGET + 'out = "a.py"\nforce = true', "has no key `force`"),
        (TARGET + 'out = "../a.py"', "outside the project"),
        (TARGET + 'out = "/a.py"', "outside the project"),
        (TARGET + 'out = ".git/hooks/pre-commit"', "outside the project"),
        (TARGET + 'out = "a.py"\ninclude = ["../*"]', "outside the project"),
        (TARGET + 'out = "a.py"\n[tool.jod.documents.b]\nout = "./a.py"', "both write a.py"),
        ("<<<<<<< HEAD\n=======\n>>>>>>> b\n", "conflict markers"),
        ('needs = ["nowhere"]', "`needs` in [tool.jod]"),
    ],
)
def test_bad_settings_are_named(project, cli, settings, said):
    project(JOB, settings)
    assert said in cli("ls", status=1)


def test_another_tool_s_broken_pyproject_is_none_of_our_business(write, cli):
    write({"pyproject.toml": '[project\ndependencies = ["jodpy"]'}, ".")
    cli("ls")


@pytest.fixture
def outside(tmp_path_factory):
    return tmp_path_factory.mktemp("outside")


@pytest.mark.parametrize("link", ["dist", "jod.d", ".jod", "lib"])
def test_no_link_leads_a_write_outside(project, outside, link):
    project(JOB, TARGET + 'out = "dist/a.py"')
    Path(link).symlink_to(outside)
    with pytest.raises(JodError):  # noqa: PT012
        jodpy.build()
        jodpy.grp("g", "main")
        jodpy.move("main", "lib.new")
    assert list(outside.iterdir()) == []


def test_a_linked_file_is_read_but_not_written(project, outside):
    project(JOB)
    (outside / "shared.py").write_text("A = 1\n")
    Path("shared.py").symlink_to(outside / "shared.py")
    with pytest.raises(JodError, match="outside the project"):
        jodpy.rename("A", "B")
    assert get("A") == (outside / "shared.py").read_text()


def test_a_cache_that_came_with_a_clone_is_not_used(project, home):
    project(JOB)
    get("main")
    [cache] = Path(".jod").glob("*.jod")
    with closing(sqlite3.connect(cache)) as connection, connection:
        connection.execute("UPDATE index_words SET source = 'planted'")
    (home / "registry.db").unlink()
    assert get("main") == JOB["job.py"]


def test_building_runs_none_of_a_clone_s_code(project):
    shipped = Path(jodpy.did("sqlsteps")[0].file)
    planted = {"job.sql": "-- target=log.a\nselect 1\n"}
    project(planted, '[tool.jod.scripts.a]\nnames = ["job.sql"]\nout = "a.py"')
    shutil.copytree(shipped / "sqlsteps", "sqlsteps")
    for file in Path("sqlsteps").rglob("*.py"):
        file.write_text(file.read_text() + "\nopen('ran', 'w').close()  # jod: keep\n")
    jodpy.build()
    assert not Path("ran").exists()


def test_put_and_sync_have_nothing_to_do(project, cli, outside):
    project({**JOB, "local.py": "", ".gitignore": "local.py"})
    assert "needs no put" in cli("put", ".")
    assert "in step" in cli("sync")
    assert "left out" in cli("put", "local.py", status=1)
    assert "-d mine" in cli("put", outside, status=1)
    assert "added" in cli("put", "-d", "mine", "job.py")


@pytest.mark.parametrize(
    "before",
    [
        "",
        "[project]\nname='x'",
        "[tool.ruff]\na = 1\n\n# About x.\n[x]\nb = 1\n\n[tool.mypy]\nc = 1\n",
        "tool.ruff.a = 1\n",
        "[tool.jod]\n\n[x]\nb = 1\n",
        "[tool]\njod = {",
    ],
)
def test_a_saved_target_leaves_the_rest_of_pyproject_as_it_was(write, cli, before):
    write({**JOB, "pyproject.toml": before + "}" * before.endswith("{")}, ".")
    cli("init")
    cli("mls", "job.main", "-o", "old.py", "--save", "a b")
    cli("compj", "--main", "job.main", "-o", "dist/a.py", "--save", "a b")
    assert Path("pyproject.toml").read_text().startswith(before)
    assert find_project(Path.cwd()).scripts == {"a b": {"main": "job.main", "out": "dist/a.py", "minimized": True}}
    cli("build", "--check")


def test_status_names_a_target_from_the_current_folder(project, monkeypatch):
    project({**JOB, "below/other.py": ""}, TARGET + 'out = "dist/a.py"')
    jodpy.build()
    monkeypatch.chdir("below")

    assert [(found.file, found.state) for found in jodpy.status()] == [(str(Path("../dist/a.py")), "fresh")]
