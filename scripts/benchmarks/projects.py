"""What keeping a project of Django's size up to date adds to a command."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import JOD, Row, Timing, compare, once, peers


def measure(scratch: Path) -> Iterator[Row]:
    python = peers("vulture", "django==5.2")
    django = python.parent.parent / "lib" / f"python3.{sys.version_info.minor}" / "site-packages" / "django"
    project = scratch / "project"
    shutil.copytree(django, project / "django", ignore=shutil.ignore_patterns("__pycache__"))
    (project / ".gitignore").write_text("__pycache__/\n*.pyc\n/build/\n/dist/\n.venv\n")
    first = once([*JOD, "init"], cwd=project)
    file = project / "django" / "utils" / "text.py"

    def get() -> Timing:
        return once([*JOD, "get", "django.utils.text.capfirst"], cwd=project)

    def get_after_an_edit() -> Timing:
        draft = file.with_name("text.py~")  # as editors save
        draft.write_bytes(file.read_bytes() + b"# Edited.\n")
        draft.replace(file)
        time.sleep(0.1)
        return get()

    typer, edited, unchanged = compare(
        lambda: once([sys.executable, "-c", "import typer"]), get_after_an_edit, get, repeats=11
    )
    size = f"{sum(1 for _ in (project / 'django').rglob('*')):,} files and folders"
    against = f"`import typer`, {typer.seconds * 1000:.0f} ms"
    yield Row(f"get in a project of {size}, nothing changed", unchanged.seconds / typer.seconds, 3, against)
    yield Row("get in that project, after an edit to one file", edited.seconds / typer.seconds, 5, against)
    yield Row("init of that project, in seconds", first.seconds, None, "")
