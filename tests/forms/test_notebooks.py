"""Notebooks as people have them: any cell that IPython runs is stored, and is built or refused."""

import json

import pytest

import jodpy
from jodpy.errors import Refusal
from jodpy.source import notebook


def ipynb(*cells):
    """A cell that starts with `md:` is Markdown, and one that starts with `skip:` has the tag."""

    def cell(source):
        tags = ["jod-skip"] * source.startswith("skip:")
        kind = "markdown" if source.startswith("md:") else "code"
        text = source.removeprefix("md:").removeprefix("skip:")
        return {"cell_type": kind, "source": text, "metadata": {"tags": tags}, "outputs": ["PRIVATE"]}

    return json.dumps({"cells": list(map(cell, cells)), "nbformat": 4}).encode()


CELLS = [
    "!pip install a \\\n   b",
    "  x = 1\n  if x:\n      y = 2",
    "\n\tx = 1\n\ty = '''\n\ta'''",
    "d = {}\nd['a'] = !ls\nd['b'], e = %sx ls",
    "pip install pandas",
    "cd ../data",
    ">>> def f():\n...     return 1\n>>> f()",
    "In [1]: x = (1 +\n   ...: 2)",
    "for n in range(2):\n    !echo it's {n} \\\n  more\n    %time n",
    "x = (1\n% 2)\ns = '''\n!not a command\n'''\ny = x != 2",
    "np.*load*?",
    "%%time\n!ls\nx = 1",
    "%%time",
    "%%timeit -n 1\nx = 1",
    "%%sql\nselect 'a",
    "%timeit -n 3 -r2 y = 1",
    "x = %timeit -o 1",
    "%time %run a.py",
    "/print 1",
    "%prun -r max(1, 2)",
    "# A comment.\r\n" * 60,
    "import json\nfrom __future__ import (\n    annotations,\n)",
    "async with a as b:\n    await b",
]


@pytest.mark.parametrize("cell", CELLS)
def test_a_cell_that_ipython_takes_is_stored_and_survives_a_rename(write, cell):
    transformer = pytest.importorskip("IPython.core.inputtransformer2").TransformerManager()
    assert cell.startswith(("pip", "cd", "import")) or transformer.check_complete(f"{cell}\n\n")[0] != "invalid"
    file = write({"n.ipynb": ipynb("md:# Title", cell, "def old(): pass", "skip:not Python at all")}) / "n.ipynb"
    jodpy.put(file)
    stored = notebook.strip(file.read_bytes(), "")
    text = notebook.to_text(stored, "")

    edited = notebook.with_text(stored, text.replace("old", "new"))

    assert edited == stored.replace(b"old", b"new")
    assert notebook.cell_place(text, text[: text.index("def old")].count("\n") + 1) == "code cell 2, line 1"


@pytest.mark.parametrize(
    ("cells", "prints"),
    [
        (["pip install x", "!pip install a \\\n b", "   x = 2\n   y = 3", ">>> print(x * y)"], "6\n"),
        (["import json", "from __future__ import annotations\ndef f(x: Later): return x", "print(f(1))"], "1\n"),
        (["%watermark -v\n%debug\n%pwd\n%env", "%%html\n<b>a</b>", "%%prun -s time\nx = 1", "print(x)"], "1\n"),
        (
            ["xs = [2, 1]", "%timeit -n 2 -r1 xs.sort()", "%prun -l 5 xs.append(3)", "%timeit xs = 0", "print(xs)"],
            "[1, 2, 3]\n",
        ),
        (
            ["%env A=north pole\n%set_env B 1", "import os as system\nos = 1\nprint(*map(system.getenv, 'AB'))"],
            "north pole 1\n",
        ),
        (["skip:!rm data\nprint('password')", "print(1)"], "1\n"),
        (["display([1], 'a')", "def show(): display(2)\nshow()"], "[1]\n'a'\n2\n"),
        (["def display(x): print('own')", "display(1)"], "own\n"),
        (
            [
                "import asyncio\nasync def loop(): return asyncio.get_running_loop()\nn = 1",
                "a, b = await asyncio.gather(loop(), loop())\nc: object = await loop()",
                "async with asyncio.Lock():\n    n += 1\ndef get(): return n",
                "print(a is b is c, get())",
            ],
            "True 2\n",
        ),
    ],
)
def test_a_notebook_builds_and_runs(write, bare, cells, prints):
    jodpy.put(write({"n.ipynb": ipynb(*cells)}))

    assert "password" not in jodpy.mls(main="n", out="built.py").text
    assert bare("built.py") == prints


def test_a_word_gets_what_env_set(write, bare):
    jodpy.put(write({"n.ipynb": ipynb("%env REGION=north", "!ls", "import os\ndef f(): return os.getenv('REGION')")}))
    jodpy.mls(main="n.f", out="built.py")
    assert bare("built.py") == "north\n"


@pytest.mark.parametrize("magic", ["%run setup.py", "%env REGION=$region", "%cd data", "%store -r RATE", "%dotenv"])
def test_a_magic_that_changes_the_session_is_never_dropped(write, magic):
    jodpy.put(write({"n.ipynb": ipynb(magic, "def f(): return 1")}))
    with pytest.raises(Refusal, match="code cell 1, line 1"):
        jodpy.mls("n.f")


def test_markdown_is_stored_with_its_place_and_outputs_are_not():
    stored = notebook.strip(ipynb("md:# A", "md:B", "x = 1", "y = 2", "md:C", "z = 3", "md:D"), "")
    text = notebook.to_text(stored, "")

    assert b"PRIVATE" not in stored
    assert notebook.markdown(stored) == {0: "# A\n\nB", text.index("# %% cell 3"): "C", len(text): "D"}


@pytest.mark.parametrize("opening", ["%%timeit -qn3", "%%timeit -r 1 -v x", "%%bash --out=x", "%%bash --ou x"])
def test_a_cell_magic_that_later_cells_may_rely_on_stops_the_build(write, opening):
    jodpy.put(write({"n.ipynb": ipynb("x = {}", f"{opening}\nx[1] = 2", "def f(): return x")}))
    with pytest.raises(jodpy.JodError, match="works only in IPython"):
        jodpy.mls("f")
