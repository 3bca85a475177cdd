"""How refactorings meet the user's files."""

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
