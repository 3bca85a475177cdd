"""Statements that change what a root gives, by every route that could be thought of, are never silently dropped."""

import subprocess
import sys
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import Refusal

_, *SECTIONS = Path(__file__).with_name("probes.txt").read_text(encoding="utf-8").split("\n== ")
PROBES = [pytest.param(*section.split("\n", 1), id=section.split()[0]) for section in SECTIONS]
# A library that is not stored, and of which jodpy knows nothing.
ADDON = """
import os
os.environ["ADDON"] = VERSION = "1"

class Tickets:
    taken = 0
    def take(self, *_):
        self.taken += 1
        return self.taken
    next, __hash__, __set_name__ = property(take), take, take

tickets = Tickets()

def kinds(base):
    return [kind.__name__ for kind in base.__subclasses__()]
"""


def result_of_f(folder, module, needs_libraries):
    code = f"import sys; sys.path[:0] = '.', '../library'\nfrom {module} import f\nprint(f())"
    options = ["-B", "-I"] if needs_libraries else ["-B", "-I", "-S"]
    done = subprocess.run([sys.executable, *options, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("heading", "code"), PROBES)
def test_a_library_keeps_it_and_a_script_keeps_it_or_asks(heading, code, write, tmp_path):
    source = f"L = []\n{code}\n" + ("" if "def f(" in code or ", f = " in code else "def f(): return L\n")
    folder = write({"lib/__init__.py": "", "lib/m.py": source, "script.py": source}, tmp_path / "src")
    write({"addon.py": ADDON}, tmp_path / "library")
    jodpy.put(folder)
    expected = result_of_f(folder, "script", " " in heading)

    for module in ("lib.m", "script"):
        try:
            text = jodpy.mls(f"word:{module}.f").text
        except Refusal as question:
            if module == "script" and "# jod: keep" in str(question):
                continue
            raise
        built = write({"built.py": text}, tmp_path / module)
        assert result_of_f(built, "built", " " in heading) == expected, text
