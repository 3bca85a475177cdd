"""What a merge leaves behind is named as such, and nothing goes ahead without it."""

from pathlib import Path

import pytest

import jodpy

CODE = {"lib.py": "def gross(net):\n    return net * 2\n\n\ndef other():\n    return 1\n"}


def conflicted(ours, theirs):
    return f"<<<<<<< HEAD\n{ours}=======\n{theirs}>>>>>>> feature\n"


@pytest.fixture(params=["conflict", "cut short"])
def damaged(request, ipynb):
    text = ipynb("import lib\nlib.gross(1)").decode()
    line = '    "lib.gross(1)"\n'
    assert line in text
    return text.replace(line, conflicted('    "1"\n', line)) if request.param == "conflict" else text[:-20]


def test_a_damaged_notebook_is_a_fault_and_stops_a_rename_of_what_it_mentions(project, damaged, cli, ipynb):
    project({**CODE, "n.ipynb": damaged})

    assert "n.ipynb:" in cli("check", status=1)
    assert "n.ipynb" in cli("rename", "gross", "total", status=1)
    assert "n.ipynb" in cli("rename", "module:lib", "tools", status=1)
    assert "n.ipynb" in cli("mls", "--main", "n", status=1)
    assert "n.ipynb" in cli("mls", "n", status=1)
    assert "n.ipynb" in cli("grp", "job", "n", status=1)
    cli("rename", "other", "one")
    assert Path("n.ipynb").read_text(encoding="utf-8") == damaged
    assert not any(b"PRIVATE" in file.read_bytes() for file in Path(".jod").iterdir())

    Path("n.ipynb").write_bytes(ipynb("import lib\nlib.gross(1)"))
    cli("rename", "gross", "total")
    assert b"lib.total(1)" in Path("n.ipynb").read_bytes()


def test_a_damaged_notebook_stops_no_reading_and_is_never_written(project, damaged, cli, ipynb):
    project({**CODE, "n.ipynb": ipynb("X = 1")})
    cli("ls")
    Path("n.ipynb").write_text(damaged, encoding="utf-8")

    for command in ("grep gross", "stats", "log", "diff", "uses gross", "mls gross", "hlpnl", "lit -o all.html"):
        cli(*command.split())
    cli("del", "module:n", status=1)
    cli("undo", 2, status=1)
    assert Path("n.ipynb").read_text(encoding="utf-8") == damaged


def test_a_conflict_in_a_module_or_a_built_file_is_called_one(project, cli):
    project({"job.py": "print(1)\n"})
    jodpy.mls("job.py", out="dist/job.py", save="job")
    built = Path("dist/job.py")
    built.write_text(built.read_text().replace("print(1)\n", conflicted("print(1)\n", "print(2)\n")))
    assert "dist/job.py: has a merge conflict" in cli("build", status=1)

    Path("job.py").write_text("import os\n" + conflicted("print(1)\n", "print(2)\n"))
    assert "job.py:2: has a merge conflict" in cli("build", "--force", status=1)


def test_undo_after_a_change_by_git_points_to_git(project, cli):
    project(CODE)
    cli("rename", "gross", "total")
    Path("lib.py").write_text("X = 1\n")
    assert "with git" in cli("undo", status=1)


def test_a_target_is_not_silently_taken_for_a_shipped_namesake(project, cli, caplog):
    targets = "".join(f"scripts.{name} = {{ names = ['gross'], out = '{name}.py' }}\n" for name in ("weekday", "mine"))
    project(CODE, targets)

    assert "jod build weekday" in cli("mls", "weekday") + caplog.text
    assert "jod build mine" in cli("mls", "mine", status=1)
