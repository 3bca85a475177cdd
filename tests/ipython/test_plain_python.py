import inspect
import subprocess
import sys

import pytest

import jodpy
from jodpy.api import putting

PROGRAM = """
import sys
from dataclasses import dataclass
from jodpy import get, put
from pkg.tools import shout

RATE = 2  # the rate

@dataclass
class Row:
    n: int = 1

def total(row):
    return row.n * RATE

put(total, "Row", shout)
put("pkg")
assert "IPython" not in sys.modules
"""


def test_a_program_puts_its_own_and_imported_words_without_ipython(write):
    tools = "from .marks import BANG\n\ndef shout(text):\n    return text + BANG\n"
    write({"program.py": PROGRAM, "pkg/__init__.py": "", "pkg/tools.py": tools, "pkg/marks.py": "BANG = '!'\n"}, ".")
    subprocess.run([sys.executable, "program.py"], check=True)

    assert jodpy.get("RATE") == "RATE = 2  # the rate\n"
    jodpy.get("total", "Row", "shout", into=(names := {}))
    assert (names["total"](names["Row"]()), names["shout"]("a"), sorted(names)) == (2, "a!", ["Row", "shout", "total"])


def test_put_takes_every_option_that_a_put_of_files_does():
    assert list(inspect.signature(jodpy.put).parameters)[1:] == list(inspect.signature(putting.put).parameters)[1:]


def test_getting_source_runs_nothing():
    jodpy.put(text="N = 1 / 0\n")

    assert (jodpy.get("N"), jodpy.getrx("N")) == ("N = 1 / 0\n", "N = 1 / 0\n")
    assert "N" not in globals()


def test_the_plain_prompt_is_a_session():
    jodpy.put(text="def f(): return 42\n")
    typed = "from jodpy import get\n_ = get('f')\nprint(f())\n"

    assert (
        subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True).stdout == "defined f\n42\n"
    )


def test_what_has_no_global_name_is_refused():
    def local():
        return 1

    with pytest.raises(jodpy.JodError, match="local has no global name"):
        jodpy.put(local)
