import json
import os
import sys
from pathlib import Path

import pytest

import jodpy
from jodpy.cli.commands import COMMANDS

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def words():
    jodpy.put(text=f'def clean(text: str):\n    """Drops {MARKUP} \x1b[2J tags."""\n    return text.strip()\n')
    jodpy.grp("cleaning", "clean")
    jodpy.doc("clean", text=f"# Use\n\n{MARKUP} [a](javascript:alert(1)) ![b](b.png)\n\n```python\nclean('<b>')\n```\n")


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("%jod hlpnl", "<table>"),
        ("%jod stats clean", "script bytes"),
        ("%jod get --show clean", '<span style="color'),
        ("%jod mls clean", '<span style="color'),
        ("%jod doc clean", "<h1>Use</h1>"),
        ("jodpy.hlpnl()", "<table>"),
        ("jodpy.stats('clean')", "script bytes"),
        ("jodpy.get('clean')", '<span style="color'),
        ("jodpy.mls('clean')", '<span style="color'),
        ("jodpy.doc('clean')", "<h1>Use</h1>"),
    ],
)
def test_a_notebook_gets_html_with_users_text_escaped_and_a_terminal_gets_text(kernel, terminal, cell, shown):
    rich, plain = (each.run(f"%load_ext jodpy\nimport jodpy\n{cell}") for each in (kernel, terminal))

    assert shown in rich.html
    assert not [each for each in ("<img", "<b>", 'href="javascript') if each in rich.html]
    assert "clean" in plain.text
    assert "clean" in rich.text
    assert not [each for each in ("<table", "<span") if each in plain.text + rich.text]
    assert "\x1b[2J" not in rich.text


def test_other_lists_look_as_they_did(kernel):
    kernel.run("%load_ext jodpy\nclass Rows(list):\n    def _repr_html_(self): return '<i>rows</i>'")

    assert [kernel.run(each).html for each in ("[1]", "(1,)", "Rows()")] == ["", "", "<i>rows</i>"]


@pytest.mark.engine
def test_every_command_is_a_magic(prompt):
    prompt.run("%load_ext jodpy")
    for name in (name for modules in COMMANDS.values() for names in modules.values() for name in names.split()):
        assert "Example" in prompt.run(f"%jod {name} --help").text
    assert "hlpnl" in prompt.run("%jod").text


def test_run_leaves_the_session_whole(prompt):
    prompt.run("%load_ext jodpy\nimport sys; before = sys.modules['__main__'], sys.argv; text = 'a b'")

    assert prompt.run("%jod run clean ' {text} '").text == "a b\n"
    assert prompt.value("before == (sys.modules['__main__'], sys.argv)") == "True"


def test_a_dictionary_can_be_chosen_for_one_command(prompt):
    jodpy.newd("other")
    prompt.run("%load_ext jodpy\nA = 1; B = 2\n%jod -d other put A\n%jod put B -d other")

    assert [each["name"] for each in json.loads(prompt.run("%jod -d other ls --json").text)] == ["A", "B"]
    assert [each.name for each in jodpy.ls()] == ["clean"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%jod hl", ["hlpnl"]),
        ("%jod get cleani", ["cleaning"]),
        ("%jod -d mine mls group:cleani", ["cleaning"]),
        ("%jod get utils.text.re", ["utils.text.reb"]),
        ("%jod get --ed", ["--edit"]),
        ("%jod mls clean --def", ["--define"]),
        ("%jod put live_", ["live_word"]),
    ],
)
def test_completion(prompt, typed, offered):
    prompt.run("%load_ext jodpy\nlive_word = 1")

    assert set(offered) <= set(prompt.complete(typed))


@pytest.mark.engine
def test_the_ipython_command_on_a_terminal(ipython_environment):
    import pexpect

    environment = ipython_environment | {
        "JOD_HOME": os.environ["JOD_HOME"],
        "TERM": "xterm",
        "PROMPT_TOOLKIT_NO_CPR": "1",
    }
    arguments = ["-m", "IPython", "--no-banner", "--colors=nocolor", "--ext=jodpy"]
    with pexpect.spawn(sys.executable, arguments, env=environment, encoding="utf-8", timeout=120) as child:
        for typed, expected in [("", r"In \[1\]"), ("N = 6 * 7\r", r"In \[2\]"), ("%jod put N\r", "1 word stored")]:
            child.send(typed)
            child.expect(expected)
        child.expect(r"In \[3\]")
        child.send("%jod get --edit clean\r")
        child.expect(r"In \[4\].*strip")

    assert jodpy.get("N") == "N = 6 * 7\n"


@pytest.mark.engine
def test_the_example_notebook_runs(ipython_environment):
    import nbclient
    import nbformat

    notebook = nbformat.read(Path(__file__).parents[2] / "docs" / "example.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)

    nbclient.NotebookClient(notebook, timeout=180, startup_timeout=180).execute(env=ipython_environment)

    printed = "".join(each.get("text", "") for cell in notebook.cells for each in cell.get("outputs", ()))
    assert printed.count("1234.50") == 3  # live, fetched, and from the script after the edit
