"""How refactorings meet the user's files."""

import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest

import jodpy

FILES = {"a.py": "def f(): ...\n", "b.py": "def f(): ...\n", "other.py": "X = 1\n"}


@pytest.mark.parametrize(
    "command", [("rename", "a.f", "g"), ("rename", "module:a", "c"), ("move", "a.f", "c"), ("merge", "a.f", "b.f")]
)
def test_no_refactoring_works_on_stale_text(project, command):
    p = project(FILES)
    Path("src/other.py").write_text("from a import f\nfrom b import f as h\n")
    p.refuses(*command, force=True, match="other.py: was edited after it was put")
    jodpy.sync()
    assert "other" in getattr(jodpy, command[0])(*command[1:]).modules


def test_an_edit_is_kept_as_a_draft_if_a_file_changes_meanwhile(project):
    def editor(file):
        file.write_text("def f(): return 1\n")
        Path("src/a.py").write_text(FILES["a.py"] + "Y = 2\n")

    p = project(FILES)
    p.refuses("edit", "a.f", editor=editor, match=r"(?s)a.py: was edited.*kept in")
    p.refuses("edit", "a.f", editor=pytest.fail, match="a.py: was edited")
    jodpy.sync()
    jodpy.edit("a.f", editor=lambda _: None)
    assert p["a.py"] == "def f(): return 1\nY = 2\n"


TARGETS = """[project]
name = "etl"
scripts.load = "etl.jobs.daily:run"

[tool.jod.scripts.daily]
main = "etl.jobs.daily"  # every night
out = "dist/daily.py"

[tool.jod.scripts.library]
names = ["daily.run"]
out = "dist/library.py"
"""
ETL = {
    "pyproject.toml": TARGETS,
    "etl/__init__.py": "",
    "etl/jobs/__init__.py": "",
    "etl/jobs/daily.py": "def run():\n    print('ran')\n\n\nif __name__ == '__main__':\n    run()\n",
    "main.py": "from etl.jobs.daily import run\nrun()\n",
}


def on_disk():
    files = (file for file in Path().rglob("*") if file.is_file() and ".jod" not in file.parts)
    return {file.as_posix(): file.read_text() for file in files}


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        (("rename", "module:etl.jobs", "etl.tasks"), {"etl.jobs": "etl.tasks"}),
        (("rename", "module:daily", "night"), {"jobs.daily": "jobs.night", '"daily.run': '"etl.jobs.night.run'}),
        (("rename", "daily.run", "start"), {":run": ":start", '"daily.run': '"etl.jobs.daily.start'}),
        (("move", "daily.run", "etl.core"), {"jobs.daily:": "core:", '"daily.run': '"etl.core.run'}),
    ],
)
def test_in_a_project_files_and_targets_change_at_once_and_undo_restores_them(write, command, changes):
    write(ETL, ".")
    getattr(jodpy, command[0])(*command[1:])
    assert on_disk()["pyproject.toml"] == reduce(lambda text, change: text.replace(*change), changes.items(), TARGETS)
    assert subprocess.run([sys.executable, "-B", "main.py"], capture_output=True, text=True).stdout == "ran\n"
    jodpy.undo()
    assert on_disk() == ETL


def test_a_setting_that_cannot_follow_stops_a_module_rename(write):
    files = ETL | {"pyproject.toml": TARGETS + '\n[tool.setuptools]\npackages = ["etl", "etl.jobs"]\n'}
    write(files, ".")
    with pytest.raises(jodpy.JodError, match=r"pyproject.toml:14: this may name etl.jobs"):
        jodpy.rename("module:etl.jobs", "etl.tasks")
    assert on_disk() == files


def test_a_file_that_does_not_parse_stops_only_what_it_mentions(write):
    write(ETL | {"broken.py": "from etl.jobs.daily import run\nrun(\n", "other.py": "X = 1\n"}, ".")
    with pytest.raises(jodpy.JodError, match=r"broken.py:1: this may name run"):
        jodpy.rename("daily.run", "start")
    assert jodpy.rename("X", "Y").modules == ["other"]


@pytest.mark.parametrize(
    "command", [("rename", "prep.f", "g"), ("move", "prep.f", "b"), ("rename", "module:prep", "b")]
)
def test_an_import_that_may_be_of_the_module_stops_the_change(project, command):
    user = "import os, sys\nsys.path.append(os.environ['LIB'])\nfrom prep import f\n"
    p = project({"lib/prep.py": "def f(): ...\n", "jobs/daily.py": user})
    p.refuses(*command, match=r"daily.py:3: this import may be of lib.prep")


MAIN = "\nif __name__ == '__main__':\n    print(f())\n"
LIB = {"lib.py": "def f(): return 1\n"}
RENAME, RENAME_MODULE = ("rename", "lib.f", "g"), ("rename", "module:lib", "tools")
# A project's files, a refactoring, and why it would break a job.
BROKEN_JOBS = {
    "shell script": (LIB | {"run.sh": "python -c 'from lib import f; f()'"}, RENAME, "run.sh:1"),
    "crontab": (LIB | {"deploy/crontab": "0 5 * * * python /srv/jobs/lib.py"}, RENAME_MODULE, "crontab:1"),
    "large script": (LIB | {"run.sh": "python lib.py\n" + "#\n" * 200_000}, RENAME_MODULE, "run.sh:1"),
    "any suffix": (LIB | {"Dockerfile.prod": "CMD python -m lib"}, RENAME_MODULE, "Dockerfile.prod:1"),
    "Makefile": (LIB | {"Makefile": "all:\n\tpython -m lib"}, RENAME_MODULE, "Makefile:2"),
    "workflow": (LIB | {".github/workflows/a.yml": "run: python lib.py"}, RENAME_MODULE, "a.yml:1"),
    "handler": (LIB | {"template.yaml": "Handler: lib.f"}, ("move", "lib.f", "b"), "template.yaml:1"),
    "ignored module": (LIB | {".gitignore": "my.py", "my.py": "import lib as a\na.f()"}, RENAME, "my.py:2"),
    "no suffix": (LIB | {"nightly": "#!/usr/bin/env python\nfrom lib import *\nf()"}, RENAME, "nightly:3"),
    "stub": (LIB | {"lib.pyi": "def f() -> int: ..."}, RENAME, "lib.pyi:1"),
    "stub of a module": (LIB | {"lib.pyi": "def f() -> int: ..."}, RENAME_MODULE, "lib.pyi: is not stored"),
    "up from a folder": ({"a/job.py": LIB["lib.py"] + MAIN}, ("move", "a.job.f", "common"), "run as a file"),
    "across folders": (
        {f"{folder}/{folder}job.py": LIB["lib.py"] + MAIN for folder in "ab"},
        ("merge", "ajob.f", "bjob.f"),
        "run as a file",
    ),
    "helper leaves": (
        {"a/job.py": "from lib import f" + MAIN, "a/lib.py": LIB["lib.py"]},
        ("rename", "module:a.lib", "b.lib"),
        "run as a file",
    ),
}


@pytest.mark.parametrize("case", BROKEN_JOBS)
def test_a_job_that_would_no_longer_start_stops_the_change(write, case):
    files, (command, *names), reason = BROKEN_JOBS[case]
    write(files | {"pyproject.toml": "[tool.jod]\n"}, ".")
    with pytest.raises(jodpy.JodError, match=reason):
        getattr(jodpy, command)(*names)


@pytest.mark.parametrize("script", ["src/bin/run.sh", "deploy/run.sh", ".circleci/config.yml"])
def test_outside_a_project_the_whole_repository_is_searched(write, script):
    write({".git/HEAD": "", "src/lib.py": LIB["lib.py"], script: "python -m lib"}, ".")
    jodpy.put("src/lib.py")
    with pytest.raises(jodpy.JodError, match=f"{script}:1"):
        jodpy.rename("module:lib", "tools")


def test_files_that_still_work_are_no_obstacle(write):
    others = {"run.sh": "python -c 'from job import f'", "out.yaml": "file: lib.csv\nfolder: lib/\n"}
    write(LIB | others | {"job.py": LIB["lib.py"] + MAIN, "pyproject.toml": "[tool.jod]\n"}, ".")
    assert jodpy.move("job.f", "common").modules == ["common", "job"]
    assert jodpy.rename("module:lib", "tools").modules == ["tools"]
