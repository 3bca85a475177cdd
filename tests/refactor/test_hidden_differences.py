"""Refactorings that keep every name's meaning, and would still change what a job prints."""

import pytest

import jodpy

SWAPPED = "def f(x, y): return x - y\n", "def f(y, x): return y - x\n"
CALLER = "def h(%s): return %s\ndef f(): return h(x=1, y=5)\n"
DECORATOR = "def d(g): return lambda: g(x=1, y=3)\n@d\n"
COUNTER = "def make():\n n = 0\n def g():\n  nonlocal n\n  n += 1\n  return n\n return g\nf = make()\n"
SETTING = "import os\nos.environ['Z'] = '%s'\nf = os.environ['Z']\n"
ANNOTATED = "class T: x = %s\ndef f(x: 'T'): ...\n"
MERGES = {
    "keywords through a variable": (*SWAPPED, "g = b.f; print(g(x=1, y=5))", "other names"),
    "keywords in a dict": (*SWAPPED, "print([g(**{'x': 1, 'y': 5}) for g in [b.f]])", "other names"),
    "keywords from a decorator": (*(DECORATOR + each for each in SWAPPED), "print(b.f())", "other names"),
    "keywords to a helper": (CALLER % ("x, y", "x - y"), CALLER % ("y, x", "y - x"), "print(b.f())", "differ"),
    "docstring": ("def f(): 'one'\n", "def f(): 'two'\n", "print(b.f.__doc__)", "__doc__"),
    "class": ("class f: ...\n", None, "x = b.f()\nprint(isinstance(x, a.f))", "may tell"),
    "key": ("def f(): ...\n", None, "print(len({a.f: 1, b.f: 2}))", "may tell"),
    "alias of a list": ("f = [1]\n", None, "x = b.f; x.append(2); print(a.f)", "state"),
    "returned list": ("T = [1]\ndef f(): return T\n", None, "b.f().append(2); print(a.f())", "state"),
    "mutable default": ("def f(x=[0]): x[0] += 1; return x[0]\n", None, "print(a.f(), b.f())", "state"),
    "class counter": ("class f:\n n = 0\n def __init__(s): type(s).n += 1\n", None, "b.f(); print(a.f.n)", "state"),
    "generator": ("f = (i for i in range(9))\n", None, "print(next(a.f), next(b.f))", "state"),
    "closure": (COUNTER, None, "print(a.f(), b.f())", "state"),
    "environment": (SETTING % 1, SETTING % 2, "print(b.f)", "run first"),
    "earlier value": ("K = 1\nf = K + 0\nK = 2\n", "K = 1\nK = 2\nf = K + 0\n", "print(b.f)", "differ"),
    "string annotation": (ANNOTATED % 1, ANNOTATED % 2, "", "differ"),
    "inner class": ("def f():\n class A: ...\n return A\n", "def f():\n class B: ...\n return B\n", "", "differ"),
}
MOVES = {
    "environment": (SETTING % 1, "run first"),
    "decimal context": ("import decimal\ndecimal.getcontext().prec = 3\nf = decimal.Decimal(1) / 3\n", "run first"),
    "import path": ("import sys\nsys.path.insert(0, 'lib')\nimport zz\ndef f(): return zz.X\n", "run first"),
    "filled list": ("L = [1]\ndef add(): L.append(2)\nadd()\nf = len(L)\n", "before or after"),
    "second import": ("from math import sin as s\nf = s(1)\nfrom math import cos as s\n", "last value"),
}


@pytest.mark.parametrize("case", MERGES)
def test_merge_refuses(project, case):
    kept, copy, main, reason = MERGES[case]
    p = project({"a.py": kept, "b.py": copy or kept, "main.py": f"import a, b\n{main}\n"})
    p.refuses("merge", "a.f", "b.f", match=reason)


def test_merge_takes_a_table_that_is_only_read_and_a_function_that_is_handed_on(project):
    text = "T = {1: 2}\ndef f(%s): return T[%s] + len(T)\n"
    p = project({"a.py": text % ("x", "x"), "b.py": text % ("y", "y"), "main.py": "import b\nprint(*map(b.f, [1]))"})
    jodpy.merge("a.f", "b.f")
    p.works()


@pytest.mark.parametrize("case", MOVES)
def test_move_refuses(project, case):
    text, reason = MOVES[case]
    project({"a.py": text}).refuses("move", "a.f", "b", match=reason)


@pytest.mark.parametrize(
    "set_up", ["os.environ['Z'] = '1'", "decimal.getcontext().prec = 3", "c = decimal.getcontext(); c.prec = 3"]
)
def test_a_module_that_configures_a_library_is_still_imported(project, set_up):
    text = f"import decimal, os\n{set_up}\ndef f(): return os.getenv('Z'), decimal.Decimal(1) / 3\n"
    p = project({"p/__init__.py": "", "p/a.py": text, "main.py": "from p.a import f\nprint(f())\n"})
    jodpy.move("p.a.f", "p.b")
    p.works()


@pytest.mark.parametrize("main", ["from a import f\nprint(%s)", "import a\nprint(a.%s)"])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("f = []\ndef step(g): f.append(g.__name__)\n@step\ndef one(): ...\n", "f"),
        ("f = {}\ndef fill(d): d['a'] = 1\nfill(f)\n", "f"),
        ("class f: ...\nsetattr(f, 'k', 1)\n", "f.k"),
        ("class f:\n n = []\n def __init_subclass__(c): f.n.append(1)\nclass K(f): ...\n", "f.n"),
        ("import functools\n@functools.singledispatch\ndef f(x): ...\n@f.register\ndef _(x: int): return 1\n", "f(1)"),
    ],
)
def test_a_module_that_fills_a_moved_word_is_still_imported(project, main, text, shown):
    p = project({"a.py": text, "main.py": main % shown})
    jodpy.move("a.f", "b")
    p.works()


def test_imports_arrive_in_their_order(project):
    a = "import z\nimport y\ndef f(): return y.X + z.X\n"
    p = project({"a.py": a, "y.py": "X = 1\n", "z.py": "X = 1\n"})
    jodpy.move("a.f", "b")
    assert p["b.py"].startswith("import z\nimport y\n")


@pytest.mark.parametrize("fallback", ["m = None", "import z as m"])
def test_a_name_that_is_only_at_times_the_module(project, fallback):
    main = f"try:\n    import a as m\nexcept ImportError:\n    {fallback}\nprint(m.f)\n"
    project({"a.py": "f = 1\n", "z.py": "f = 2\n", "main.py": main}).refuses("rename", "a.f", "g", match="not always")


def test_a_new_name_that_python_looks_for(project):
    project({"a.py": "def f(name): ...\n"}).refuses("rename", "a.f", "__getattr__", match="a meaning")
