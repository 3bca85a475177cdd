"""The manual is true: its `console` examples run as shown, its links lead somewhere, and the reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command with its continuation lines and here-document, then its output.
STEP = re.compile(
    r"^\$ (?P<command>(?:[^\n]*\\\n)*[^\n]*<<-?'?(?P<end>\w+)'?[^\n]*\n.*?^(?P=end)$|(?:[^\n]*\\\n)*[^\n]*)\n"
    r"(?P<output>(?:(?!\$ )[^\n]*\n)*)",
    re.MULTILINE | re.DOTALL,
)
MARK = "\x1e"


def steps(page):
    return [step for block in BLOCK.findall(page.read_text(encoding="utf-8")) for step in STEP.finditer(block)]


def is_as_shown(shown, found):
    pieces = [re.escape(" ".join(piece.split())) for piece in shown.split("...")]
    return re.fullmatch(".*".join(pieces), " ".join(found.split())) is not None


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=lambda page: page.name)
def test_examples_run_as_shown(page, tmp_path):
    examples = steps(page)
    script = "".join(f"{step['command']}\nprintf '{MARK}%s{MARK}' $?\n" for step in examples)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1"}
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1 </dev/null\n{script}"], capture_output=True, text=True, env=environment, timeout=600
    )

    *results, _ = done.stdout.split(MARK)
    for step, output, status in zip(examples, results[::2], results[1::2], strict=True):
        said = f"$ {step['command']}\n{output}"
        assert status == "0" or re.search("error:|failed|Traceback", step["output"]), said
        assert not step["output"].strip() or is_as_shown(step["output"], output), said


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?ms)^ *(`{3,}).*?^ *\1|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")

    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_command_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "reference.py"], encoding="utf-8")

    assert generated == (ROOT / "docs" / "commands.md").read_text(encoding="utf-8"), (
        "run: python scripts/reference.py > docs/commands.md"
    )
