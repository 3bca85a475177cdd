import json

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.source import notebook


def test_imports_are_mended_on_both_sides(project):
    p = project(
        {
            "a.py": """
                import json
                import re
                from decimal import Decimal, getcontext

                SIGN = "$"


                # ---- money ----

                # Touches it.
                def parse(text):
                    return Decimal(re.sub(",", "", text).lstrip(SIGN))


                def show():
                    return json.dumps(getcontext().prec)
            """,
            "b.py": '"""Money."""\nimport re\n\nX = re.I\n',
            "main.py": "from a import parse, show  # both\nprint(parse('$1,000'), show())\n",
        }
    )
    jodpy.move("parse", "b")
    p.expect(
        {
            "a.py": """
                import json
                from decimal import getcontext

                SIGN = "$"


                # ---- money ----


                def show():
                    return json.dumps(getcontext().prec)
            """,
            "b.py": '''
                """Money."""
                import re
                from decimal import Decimal
                from a import SIGN

                X = re.I


                # Touches it.
                def parse(text):
                    return Decimal(re.sub(",", "", text).lstrip(SIGN))
            ''',
            "main.py": "from a import show  # both\nfrom b import parse  # both\nprint(parse('$1,000'), show())\n",
        }
    )


def test_a_word_leaves_a_script_with_what_it_needs(project):
    main = "import sys\n\nTAB = '-'\n\n\ndef cut(s):\n    return s.split(TAB)\n\n\n"
    main += "print(cut('a-b'), TAB, sys.path[:0])\n"
    p = project({"main.py": main})
    assert "also moved TAB" in jodpy.move("cut", "lib").notes[0]
    p.expect(
        {
            "main.py": "import sys\nfrom lib import cut, TAB\n\n\nprint(cut('a-b'), TAB, sys.path[:0])\n",
            "lib.py": "TAB = '-'\n\n\ndef cut(s):\n    return s.split(TAB)\n",
        }
    )


@pytest.mark.parametrize(
    "main",
    [
        "import pkg.a\nprint(pkg.a.f())",
        "import pkg.a as a\nprint(a.f(), a.g())",
        "from pkg import a\nb = 1\nprint(a.f(), b)",
        "from pkg.a import *\nprint(f(), g())",
        "from pkg.a import (\n    g,  # stays\n    f as h,\n)\nprint(h(), g())",
        "def run(b=0):\n    from pkg import a\n    return a.f()\nprint(run())",
        "if True: from pkg.a import f, g; print(f(), g())",
        "try:\n    from pkg.a import f\nexcept ImportError:\n    f = None\nprint(f())",
    ],
)
@pytest.mark.parametrize("module", ["pkg.b", "other"])
def test_every_kind_of_user_still_works(project, main, module):
    a = "from .c import C\ndef f():\n    from . import c\n    return C + c.C\ndef g():\n    return 2\n"
    p = project({"pkg/__init__.py": "", "pkg/a.py": a, "pkg/c.py": "C = 1\n", "main.py": main})
    jodpy.move("pkg.a.f", module)
    assert p["pkg/a.py"] == "def g():\n    return 2\n"
    p.works()


def test_the_new_module_stops_importing_it_and_has_it_in_time(project):
    b = "from a import f as alias\n\nK = 2\nX = alias() * K\n"
    p = project({"a.py": "def f():\n    return 1\n", "b.py": b, "main.py": "import b\nprint(b.X)\n"})
    jodpy.move("f", "b")
    p.expect({"a.py": "", "b.py": "K = 2\n\n\ndef f():\n    return 1\n\n\nX = f() * K\n"})


def test_a_librarys_star_import_comes_along(project):
    p = project({"a.py": "from spark import *\n\n\ndef f():\n    return col(1)\n", "b.py": "from spark import *\n"})
    jodpy.move("f", "b")
    jodpy.move("f", "c")
    assert p["c.py"] == "from spark import *\n\n\ndef f():\n    return col(1)\n"


def test_an_export_stays_an_export(project):
    p = project({"a.py": "__all__ = ['f']\n\n\ndef f():\n    return 1\n", "main.py": "from a import *\nprint(f())\n"})
    jodpy.move("f", "b")
    p.expect({"a.py": "from b import f\n\n__all__ = ['f']\n", "b.py": "def f():\n    return 1\n"})


def test_a_module_that_sets_something_up_is_still_imported(project):
    p = project({"a.py": "print('set up')\ndef f():\n    return 1\n", "main.py": "from a import f\nprint(f())\n"})
    jodpy.move("f", "b")
    assert p["main.py"] == "import a\nfrom b import f\nprint(f())\n"
    p.works()


def test_doctests_on_both_sides_still_pass(project):
    a = '''
        import math
        def f():
            """
            >>> f() + g() + math.floor(0.5)
            3
            """
            return 1
        def g():
            """
            >>> f()
            1
            """
            return 2
    '''
    p = project({"a.py": a})
    jodpy.move("f", "b")
    assert "    >>> from b import f\n    >>> f()\n" in p["a.py"]
    assert [result.outcome for result in jodpy.test().results] == ["passed", "passed"]


@pytest.mark.parametrize("b", [None, "X = 1\n"])
def test_annotations_that_were_never_evaluated_still_are_not(project, b):
    a = """
        from __future__ import annotations
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from nowhere import Frame
        class Node:
            def f(self, other: Node, frame: Frame | None) -> int: ...
    """
    p = project({"a.py": a, "main.py": "from a import Node\nprint(Node.__name__)\n"} | ({"b.py": b} if b else {}))
    jodpy.move("Node", "b")
    assert "if TYPE_CHECKING:\n    from nowhere import Frame\n" in p["b.py"]
    p.works()


def test_a_word_leaves_a_notebook(project):
    cells = ["import re", "# Digits.\ndef f(s):\n    return re.findall('1', s)", "f('11')"]
    p = project({"n.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})})
    jodpy.move("f", "lib")
    assert p["lib.py"] == f"import re\n\n\n{cells[1]}\n"
    assert notebook.code_cells(p.files["n.ipynb"], "") == ["from lib import f", "", "f('11')"]


def test_a_loose_word_gets_a_module_and_groups_follow(project, capsys):
    p = project({"a.py": "A = 1\n"})
    put(text="B = 2\ndef f():\n    return A + B\ndef top():\n    return f()\n")
    jodpy.grp("job", "f")
    jodpy.move("f", "lib")
    assert p["lib.py"] == "from a import A\n\n\nB = 2\n\n\ndef f():\n    return A + B\n"
    assert jodpy.grp("job")[0].words == ["lib.f"]
    assert (jodpy.run("top"), capsys.readouterr().out) == (0, "3\n")


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("def f(): ...", "def f(): 1", "b already has a f"),
        ("import json\ndef f(): return json", "json = 1", "json, which is something else in b"),
        ("def f(): return len([])", "def len(x): ...", "len would no longer"),
        ("N = 0\ndef f(): return N\ndef bump():\n    global N\n    N += 1", "", "N gets a new value"),
        ("def f(): return args\nif __name__ == '__main__':\n    args = 1", "", "args is also set here"),
        ("def f(): return __file__", "", "would read the __file__ of b"),
        ("R = []\ndef step(g):\n    R.append(g)\n@step\ndef f(): ...", "", "would no longer run when a is loaded"),
        ("def f(): ...\ndef g(): f()", "print('job')", "b.py:1: this would now run when a is loaded"),
        (
            "def f(): ...\ndef g(): f()",
            "import sys\nassert sys.platform == 'win32'",
            "b.py:2: this would now run when a",
        ),
        ("assert WINDOWS\nimport winreg\ndef f(): winreg.x", "X = 1", "b.py would import winreg"),
        ("def f(): ...\nX = f()", "from a import X", "import cycle"),
    ],
)
def test_a_move_that_would_change_something_is_refused(project, a, b, message):
    project({"a.py": a, "b.py": b}).refuses("move", "a.f", "b", match=message)


def test_a_patch_that_would_miss_the_moved_code_is_refused(project):
    files = {"a.py": "def read(): ...\ndef f(): return read()", "test_a.py": "def test(m): m.setattr('a.read', int)"}
    project(files).refuses("move", "f", "b", match="test_a.py:1: a string names a.read")


PATCHED = {
    "a.py": "def read(): return 1\ndef f(): return read()",
    "main.py": "from unittest.mock import patch\nimport a\nwith patch('a.read', int):\n    print(a.f())",
}


def test_a_patch_still_reaches_the_users_that_stay_behind(project):
    p = project(PATCHED)
    jodpy.move("a.read", "b")
    assert "def read" in p["b.py"]
    assert p.run(p.files) == "0\n"


@pytest.mark.parametrize(
    "change",
    [
        {"c.py": "import a\ndef g(): return a.read()"},
        {"c.py": "def g():\n    from a import read\n    return read()"},
        {"a.py": "def read(n=1): return n and read(n - 1)\ndef f(): return read()"},
    ],
)
def test_a_patch_that_would_miss_another_user_is_refused(project, change):
    project(PATCHED | change).refuses("move", "a.read", "b", match="a string names a.read")


@pytest.mark.parametrize(
    ("module", "message"), [("a", "already in"), ("a.b", "not a package"), ("csv", "standard"), ("x-y", "not a module")]
)
def test_a_bad_module_is_refused(project, module, message):
    project({"a.py": "def f(): ..."}).refuses("move", "f", module, match=message)


def test_a_package_names_its_submodule_without_importing_it(project):
    init = "from .a import g\nX = a.f()\n"
    p = project({"p/__init__.py": init, "p/a.py": "def f(): return 1\ng = 2\n", "main.py": "import p\nprint(p.X)"})
    jodpy.move("p.a.f", "p.b")
    p.works()


def test_a_script_keeps_its_requirements(project):
    block = "# /// script\n# dependencies = []\n# ///\n"
    p = project({"main.py": block + "def f(): return 1\nprint(f())\n"})
    jodpy.move("f", "b")
    assert (p["main.py"].startswith(block), p["b.py"]) == (True, "def f(): return 1\n")


def test_the_new_module_may_be_given_by_its_file(project):
    p = project({"a.py": "def f(): ...\ndef g(): ...\n"})
    p.refuses("move", "a.g", "elsewhere.py", match="outside the import root")
    jodpy.move("a.f", "src/lib/parsing.py")
    assert p["lib/parsing.py"] == "def f(): ...\n"


LISTED_IMPORTS = """\
from a import (  # helpers
    # first
    f,  # one
    # second
    g,  # two
    # third
    h,  # three
)
"""


@pytest.mark.parametrize(
    ("word", "above", "beside"), [("f", "first", "one"), ("g", "second", "two"), ("h", "third", "three")]
)
def test_comments_stay_with_the_imported_names_that_they_are_about(project, word, above, beside):
    p = project({"a.py": "f = 1\ng = 2\nh = 3\n", "main.py": LISTED_IMPORTS})
    assert jodpy.move(f"a.{word}", "b").notes == []
    rest = LISTED_IMPORTS.replace(f"    # {above}\n    {word},  # {beside}\n", "")
    assert p["main.py"] == f"{rest}from b import {word}  # {above}  # {beside}\n"


def test_an_import_takes_its_comment_along(project):
    p = project(
        {"a.py": "import json  # keeps the order\nf = json.dumps\ng = 1\n", "main.py": "from a import f, g  # noqa\n"}
    )
    jodpy.move("a.f", "b")
    assert p["b.py"].startswith("import json  # keeps the order\n")
    assert p["main.py"] == "from a import g  # noqa\nfrom b import f  # noqa\n"


def test_a_comment_that_is_deleted_with_its_import_gets_a_note(project):
    project({"a.py": "f = 1\n", "b.py": "from a import f  # for now\nprint(f)\n"})
    assert jodpy.move("a.f", "b").notes == ["the comment at b.py:1 was deleted with its code; see `jod diff`"]
