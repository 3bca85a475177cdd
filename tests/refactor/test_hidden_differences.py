"""Refactorings that keep every name's meaning, and would still change what a job prints."""

import pytest

import jodpy

SWAPPED = "def f(x, y): return x - y\n", "def f(y, x): return y - x\n"
CALLER = "def h(%s): return %s\ndef f(): return h(x=1, y=5)\n"
DECORATOR = "def d(g): return lambda: g(x=1, y=3)\n@d\n"
COUNTER = "def make():\n n = 0\n def g():\n  nonlocal n\n  n += 1\n  return n\n return g\nf = make()\n"
SETTING = "import os\nos.environ['Z'] = '%s'\nf = os.environ['Z']\n"
ANNOTATED = "class T: x = %s\ndef f(x: 'T'): ...\n"
RATED = "R = 1\ndef f(): return R\n"
QUERY = "T = %s\ndef f(frame): return frame.query('x > @T')\n"
FALLBACK = (
    "try:\n from math import floor as h\nexcept ImportError:\n from math import ceil as h\ndef f(): return h(1.5)"
)
FRAME = "import pandas\nC = pandas.DataFrame()\ndef f(): return len(C)\n"
TUPLE = "import collections\nf = collections.namedtuple('f', 'x')\n"
MERGES = {
    "keywords through a variable": (*SWAPPED, "g = b.f; print(g(x=1, y=5))", "other names"),
    "keywords in a dict": (*SWAPPED, "print([g(**{'x': 1, 'y': 5}) for g in [b.f]])", "other names"),
    "keywords from a decorator": (*(DECORATOR + text for text in SWAPPED), "print(b.f())", "other names"),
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
    "environment": (SETTING % 1, SETTING % 2, "print(b.f)", "in the same order"),
    "earlier value": ("K = 1\nf = K + 0\nK = 2\n", "K = 1\nK = 2\nf = K + 0\n", "print(b.f)", "differ"),
    "string annotation": (ANNOTATED % 1, ANNOTATED % 2, "", "differ"),
    "setattr": (RATED, None, "setattr(b, 'R', 2); print(b.f())", "may set b.R"),
    "inner list": ("C = {'a': [1]}\ndef f(): return len(C['a'])\n", None, "x = b.C['a']; x.append(1)", "state"),
    "object": ("import types\nC = types.SimpleNamespace()\ndef f(): return C.r\n", None, "c = b.C; c.r = 2", "state"),
    "late global": ("def s():\n global G\n G = 1\ndef f(): return G\n", None, "b.s(); b.f()", "state"),
    "in place": (FRAME, None, "def g(): b.C.dropna(inplace=True)", "state"),
    "query": (QUERY % 1, QUERY % 2, "", "differ"),
    "fallback import": (FALLBACK, "from math import ceil as h\ndef f(): return h(1.5)\n", "print(b.f())", "differ"),
    "named tuple": (TUPLE, None, "print(isinstance(b.f(1), a.f))", "may tell"),
    "exec": (*(f"X = {x}\ndef f(): exec('print(X)')\n" for x in (1, 2)), "b.f()", "differ"),
    "local in a query": (*(f"def f(t, {p}): return t.query('x > @lo')\n" for p in ("lo, hi", "hi, lo")), "", "differ"),
    "own docstring": ("class f:\n def h(s): return s.__doc__\n", None, "", "read its docstring"),
    "inner class": ("def f():\n class A: ...\n return A\n", "def f():\n class B: ...\n return B\n", "", "differ"),
}
MOVES = {
    "environment": (SETTING % 1, "in the same order"),
    "decimal context": (
        "import decimal\ndecimal.getcontext().prec = 3\nf = decimal.Decimal(1) / 3\n",
        "in the same order",
    ),
    "import path": ("import sys\nsys.path.insert(0, 'lib')\nimport zz\ndef f(): return zz.X\n", "b.py would import zz"),
    "filled list": ("L = [1]\ndef add(): L.append(2)\nf = len(L)\nadd()\n", "in the same order"),
    "second import": ("from math import sin as s\nf = s(1)\nfrom math import cos as s\n", "last value"),
    "generator": ("R = 1\nf = (R for _ in 'a')\nX = sum(f)\nR = 2\n", "R before it has its last value"),
    "shared iterator": ("I = iter([1, 2])\nx = next(I)\nf = next(I)\n", "no longer run"),
    "fills what stays": ("L = []\ndef add(to): to.append(1)\nf = add(L)\ndef n(): return L\n", "no longer run"),
    "builtin or not": ("try: input = raw_input\nexcept NameError: pass\ndef f(): return input\n", "builtin"),
    "picked by module": ("def f(): ...\ndef own(g): return g.__module__ == 'a'\n", "by their module"),
    "frame": ("import sys\ndef who(): return sys._getframe(1).f_globals\ndef f(): return who()\n", "read the module"),
    "reload": ("f = []\ndef g():\n import importlib, a\n importlib.reload(a)\n", "reloading a"),
    "patch": ("from math import floor\nimport math\nmath.floor = id\ndef f(): return floor(1)\n", "other side"),
    "logger": (
        "import logging\nlog = logging.getLogger(__name__)\ndef f(): log.info(1)\nprint(f)",
        "log must move too, since b cannot import it from a; this logger would be named b and no longer a",
    ),
    "pandas query": (QUERY % 1, "may need T"),
    "DuckDB table": ("import duckdb\nT = load()\ndef f(): return duckdb.sql('select * from T')\n", "may need T"),
    "pickle": ("import pickle\nclass f: ...\ndef read(file): return pickle.load(file)\n", "pickle"),
}
F, K = "def f(): ...\n", "class f: ...\ndef make(): return f()\n"
VISITOR = "class V:\n def go(s, n):\n  key = 'on_' + type(n).__name__\n  return getattr(s, key, 0)\n def on_f(s): ..."
RENAMES = {
    "visitor": (K, VISITOR, "as a key"),
    "tag in a row": (K, "def row(event): return {'kind': event.__class__.__name__}", "as a key"),
    "handed far": (F, "def k(x): return x.__name__\ndef j(x): return k(x)\ndef i(x): return j(x)\ni(a.f)", "as a key"),
    "returned": (F + "def pick(): return f\n", "{a.pick().__name__: 1}", "as a key"),
    "column of pandas": (F, "frame.agg([a.f, 'max'])", "as a key"),
    "column of pandas, by a variable": (F + "ALL = [f, 'max']", "frame.agg(a.ALL)", "as a key"),
    "pickle": (K, "import pandas\npandas.read_pickle('old')", "pickle"),
    "given to a library": (F, "import argh\nargh.dispatch_commands([a.f])", "argh.dispatch_commands is given f"),
    "given to a method": (F, "def routes(app): app.add_url_rule('/', view_func=a.f)", "method add_url_rule is given"),
    "given in a list": (F + "ALL = [f]", "import argh\nargh.dispatch_commands(a.ALL)", "dispatch_commands is given f"),
    "given by a helper": (F, "import argh\ndef go(n, c):\n d = c\n argh.run(d)\ngo(1, a.f)", "argh.run is given f"),
    "base of a base": ("import orm\nclass B(orm.Model): ...\nclass f(B): ...", "", "orm.Model may know f"),
    "base that a library made": ("import orm\nB = orm.base()\nclass f(B): ...", "", "orm.base may know f"),
    "app from a factory": ("import web\ndef m(): return web.App()\nA = m()\n@A.get\n" + F, "", "web.App may know f"),
    "private attribute": (K, "a.make()._f__count = 0", "private attribute of f"),
    "own frame": ("import sys\ndef f(): return sys._getframe().f_code.co_name", "", "from the stack"),
    "caller's frame": ("import inspect\ndef w(): return inspect.stack()[1].function\ndef f(): w()", "", "the stack"),
    "settings by name": ("f = True", "def load(app): app.config.from_object('a')", "may load a, and read f"),
    "source text": (F + "def g2(): f()", "from inspect import getsource as text\ntext(a.g2)", "source text of g2"),
    "table of DuckDB": ("import duckdb\nf = load()\nduckdb.sql('select * from f')", "", "looked up by a string"),
    "composed name": (F, "getattr(a, f'f{suffix}')", "looked up"),
    "sys.modules": (F, "import sys\ngetattr(sys.modules[input()], 'f')", "any module"),
    "function's globals": (F, "a.h.__globals__['f']", "any module"),
    "loaded file": (F, "import importlib.util as u\nm = u.module_from_spec(spec)\nm.f()", "any module"),
    "quoted import": (F, "run(['python', '-c', 'from a import f; f()'])", "string names a.f"),
    "run file": (F, "exec(open('a.py').read())\nf()", "no statement defines"),
    "never defined": (F, "f()  # as after `%run a.py`", "no statement defines"),
    "own file": (F + "def size(): return len(open(__file__).read())", "", "source text of a"),
    "annotation as text": (K, "def g(x: 'a.f'): return g.__annotations__", "kept as text"),
    "sentinel": ("class S:\n def __reduce__(s): return 'f'\nf = S()", "", "pickle may look"),
    "pickled function": (F, "import pickle\nSTEPS = [a.f, pickle.load(file)]", "load a pickle"),
    "profiled": (F + "import cProfile\ncProfile.Profile().run('f()')", "", "string names a.f"),
    "other letters": (F, "a.\N{FULLWIDTH LATIN SMALL LETTER F}()", "Unicode"),
}
HARMLESS = {
    "other prefix": (F, "getattr(a, 'load_' + input())"),
    "other attribute": (F, "import sys\nsys.modules['a'].__all__"),
    "given to known code": (F, "def g(rows, frame): rows.sort(key=a.f); frame.apply(a.f); map(a.f, rows)"),
    "given to a stored method": (F, "class Steps:\n def enrol(s, step): ...\nSteps().enrol(a.f)"),
    "other parameter": (F, "import argh\ndef go(key, c): argh.run(c)\ngo(a.f, 1)"),
    "standard base of a base": ("import threading\nclass B(threading.Thread): ...\nclass f(B): ...", ""),
    "logger of that name": (F, "import logging\nlogging.getLogger('a')"),
    "caught error": (K, "try: ...\nexcept OSError as e: row = {'error': type(e).__name__}"),
    "folder of the file": (F + "import os\nRATES = open(os.path.dirname(__file__) + '/rates.csv')", ""),
    "names of fields": (K, "import dataclasses as d\ndef g(x: 'a.f'): return [c.name for c in d.fields(x)]"),
    "applied to a pickle": (F, "import pandas\npandas.read_pickle('old').apply(a.f)"),
    "other literal": (F, "def g(x): return x.__name__ == 'format'\ng(a.f)"),
}


@pytest.mark.parametrize("case", RENAMES)
def test_rename_refuses(project, case):
    text, user, reason = RENAMES[case]
    project({"a.py": text, "user.py": f"import a\n{user}\n"}).refuses("rename", "a.f", "g", match=reason)


@pytest.mark.parametrize("case", HARMLESS)
def test_reflection_that_cannot_mean_the_word_is_no_obstacle(project, case):
    text, user = HARMLESS[case]
    project({"a.py": text, "user.py": f"import a\n{user}\n"})
    assert "a" in jodpy.rename("a.f", "g").modules


def test_a_test_that_goes_over_all_names_is_an_obstacle_only_if_a_namesake_stays(project):
    p = project({"a.py": F + "def h(): ...", "b.py": F, "test_a.py": "import a\ndef test_all(): assert vars(a)"})
    p.refuses("rename", "a.f", "g", match="looked up")
    assert jodpy.rename("a.h", "g").notes == ["the tests in test_a go over all the names in a, so run them"]


def test_a_class_says_that_its_name_shows(project):
    project({"a.py": K})
    assert jodpy.rename("a.f", "g").notes == [
        "reprs and messages that said f will say g",
        "pickles that were saved with a.f in them will no longer load",
    ]


@pytest.mark.parametrize("case", MERGES)
def test_merge_refuses(project, case):
    kept, copy, main, reason = MERGES[case]
    p = project({"a.py": kept, "b.py": copy or kept, "main.py": f"import a, b\n{main}\n"})
    p.refuses("merge", "a.f", "b.f", match=reason)


def test_merge_refuses_copies_that_import_a_setting_at_different_times(project):
    copy, main = "from s import MODE\ndef f(): return MODE\n", "import a, s\ns.MODE = 2\nimport b\nprint(a.f(), b.f())"
    project({"s.py": "MODE = 1", "a.py": copy, "b.py": copy, "main.py": main}).refuses(
        "merge", "a.f", "b.f", match="MODE changes"
    )


def test_merge_refuses_copies_on_either_side_of_a_patch(project):
    copy, patch = "from os import getpid\ndef f(): return getpid()\n", "import os\nsetattr(os, 'getpid', int)"
    files = {"a.py": copy, "b.py": copy, "h.py": patch, "main.py": "import a, h, b\nprint(a.f(), b.f())"}
    project(files).refuses("merge", "a.f", "b.f", match="other side")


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
        ("f = []\nclass T:\n def __class_getitem__(c, k): f.append(1)\ndef g(x=T[0]): ...\n", "f"),
        ("f = []\nclass T:\n def __class_getitem__(c, k): f.append(1)\ndef g(x: T[0]): ...\n", "f"),
        ("class f:\n n = []\n def __init_subclass__(c): f.n.append(1)\nclass K(f): ...\n", "f.n"),
        ("import functools\n@functools.singledispatch\ndef f(x): ...\n@f.register\ndef _(x: int): return 1\n", "f(1)"),
    ],
)
def test_a_module_that_fills_a_moved_word_is_still_imported(project, main, text, shown):
    p = project({"a.py": text, "main.py": main % shown})
    jodpy.move("a.f", "b")
    p.works()


@pytest.mark.parametrize(
    ("files", "user"),
    [
        (
            {"a.py": "import boot\ndef f(): return hex\n", "boot.py": "import builtins\nbuiltins.hex = 1"},
            "from a import f",
        ),
        ({"a.py": "import gone\ndef f(): return 1\n"}, "try:\n from a import f\nexcept ImportError:\n f = int"),
        (
            {"a.py": "from c import lazy\ndef f(): return 1\n", "c.py": "def __getattr__(n): print(n[0])"},
            "from a import f",
        ),
        ({"a.py": "print('a')\ndef f(): return 1\n", "b.py": "from a import f\n"}, "from b import f"),
    ],
)
def test_what_the_old_module_does_as_it_loads_still_happens(project, files, user):
    p = project({**files, "main.py": f"{user}\nprint(f())\n"})
    jodpy.move("a.f", "b")
    p.works()


def test_an_import_with_a_fallback_is_not_the_plain_import(project):
    chosen = "try:\n import cmath as math\nexcept ImportError:\n import math\n"
    uses = "def %s(): return math.sqrt(4)\n"
    p = project({"a.py": "import math\n" + uses % "f", "b.py": chosen, "c.py": "from b import math\n" + uses % "g"})
    p.refuses("move", "a.f", "b", match="something else")
    jodpy.move("c.g", "b")
    assert p["b.py"] == f"{chosen}\n\n{uses % 'g'}"


def test_a_word_that_is_imported_late_does_not_bring_its_library_forward(project):
    p = project({"a.py": "import openpyxl\ndef f(): return openpyxl\n", "b.py": "def g():\n from a import f\n f()\n"})
    p.refuses("move", "a.f", "b", match="is optional")


def test_a_submodule_that_is_reached_through_its_package_is_imported(project):
    a = "import logging as log\nimport logging.handlers\ndef f(): return log.handlers.MemoryHandler(5).capacity\n"
    p = project({"a.py": a, "main.py": "from a import f\nprint(f())"})
    jodpy.move("a.f", "b")
    p.works()


def test_moved_code_does_not_hide_a_module_of_its_new_package(project):
    p = project({"p/__init__.py": "", "p/csv.py": "import csv\ndef f(): return csv.reader"})
    p.refuses("move", "p.csv.f", "p", match="csv, which is a module in p")


def test_imports_arrive_in_their_order(project):
    a = "import z\nimport y\ndef f(): return y.X + z.X\n"
    p = project({"a.py": a, "y.py": "X = 1\n", "z.py": "X = 1\n"})
    jodpy.move("a.f", "b")
    assert p["b.py"].startswith("import z\nimport y\n")


@pytest.mark.parametrize("fallback", ["m = None", "import z as m"])
def test_a_name_that_is_only_at_times_the_module(project, fallback):
    main = f"try:\n    import a as m\nexcept ImportError:\n    {fallback}\nprint(m.f)\n"
    project({"a.py": "f = 1\n", "z.py": "f = 2\n", "main.py": main}).refuses("rename", "a.f", "g", match="not always")


def test_a_test_must_keep_a_name_that_pytest_finds(project):
    project({"test_a.py": "def test_f(): ...\n"}).refuses("rename", "test_f", "f", match="would not find")


def test_a_module_that_a_command_line_may_name_from_afar(project):
    job = "import subprocess\nPYTHON = ['python', '-m']\nSTEPS = ['step']\nsubprocess.run(PYTHON + STEPS)"
    project({"step.py": F, "job.py": job}).refuses("rename", "module:step", "other", match="a string may name")


def test_a_new_name_that_python_looks_for(project):
    project({"a.py": "def f(name): ...\n"}).refuses("rename", "a.f", "__getattr__", match="a meaning")


@pytest.mark.parametrize(("word", "module"), [("excel.read", "job"), ("job.export", "excel")])
def test_an_optional_library_stays_optional_in_a_move(project, word, module):
    excel = "import absent\ndef write(): return absent.write()\ndef read(): return absent.read()\n"
    job = "def export(wanted):\n if wanted:\n  from excel import write\n  write()\n"
    project({"excel.py": excel, "job.py": job}).refuses("move", word, module, match="is optional")


def test_a_word_that_asks_only_about_its_caller_can_move(project):
    who = "import sys\ndef who(): return sys._getframe(1).f_globals['__name__']\n"
    p = project({"a.py": who, "main.py": "from a import who\nprint(who())\n"})
    jodpy.move("a.who", "b")
    p.works()


PRECISION = "import decimal\ndecimal.getcontext().prec = 3\n"
THIRD = "from decimal import Decimal\nf = Decimal(1) / 3\n"
TRIED = "try:\n import a\nexcept Exception:\n a = None\n"
LISTED = "import pkgutil, p\ndef names(package): return pkgutil.iter_modules(package.__path__)\nnames(p)"
# The files, and the reason for which `f` cannot move from `a` to `b`.
MOVES_AMONG_MODULES = {
    "set up by a third": ({"a": THIRD, "b": "X = 1", "h": PRECISION, "j": "import b, h\nfrom a import f"}, "h.py:2"),
    "set up by a caller": (
        {
            "a": THIRD,
            "b": "X = 1",
            "j": "import b, decimal\ndef g():\n decimal.getcontext().prec = 3\n from a import f",
        },
        "is optional",
    ),
    "meant to fail": ({"a": "import os\nf = os.environ['TOKEN']\nX = 1", "j": TRIED}, "tests whether a loads"),
    "library meant to fail": ({"a": "import absent\ndef f(): absent.go()", "j": TRIED}, "tests whether a loads"),
    "put off": ({"a": "f = int('x')", "b": "def g():\n from a import f\n return f"}, "is optional"),
    "module as data": ({"a": "class f:\n def key(s): return type(s).__module__ + '.csv'"}, "used as a key"),
    "sentinel": ({"a": "class f:\n def __reduce__(s): return 'ONE'\nONE = f()"}, "pickle may look"),
    "made by a lookup": (
        {"h": "globals()['round'] = len", "a": "from h import *\ndef f(): round([])"},
        "may set a.round",
    ),
    "frames further down": (
        {
            "h": "import sys\ndef _up(): sys._getframe(2).f_globals\ndef note(): _up()",
            "a": "import h\ndef f(): h.note()",
        },
        "read the module",
    ),
    "names of the new module": ({"a": F, "b": "def known(): return list(globals())"}, "would now find"),
    "names of a plug-in": ({"a": F, "b": "X = 1", "j": "import b\nprint(dir(b))"}, "would now find"),
    "relative import": ({"a": "def f(n): __import__(n, globals(), level=1)"}, "read the module"),
    "builtin of a dataclass": (
        {"a": "from dataclasses import dataclass\n@dataclass(frozen=True)\nclass f: ...", "b": "type = 'full'"},
        "generated methods",
    ),
    "set through a star": ({"a": "f = 1\nfrom s import *", "s": "X = 1", "j": "import s\ns.f = 2"}, "star import"),
    "file by a string": ({"a": "def f(): return globals()['__file__']"}, "may need __file__"),
    "builtin in a string": ({"a": "def f(): return eval('max')", "b": "def max(): ..."}, "may need max"),
    "warning": ({"a": "import warnings\ndef f(): warnings.warn('x')", "b": "if __name__ == '__main__': ..."}, "shows"),
    "copied value": (
        {"a": "from b import N\ndef f(): return N", "b": "N = 1\ndef up():\n global N\n N += 1"},
        "N changes",
    ),
    "loaded too soon": (
        {"a": "import time\ndef f():\n time.tzset()\n import b", "b": "from time import tzname"},
        "calls above",
    ),
    "fallback in a cycle": ({"a": "import c\nf = 5", "c": "try: from a import f\nexcept ImportError: f = 1"}, "itself"),
    "value taken too soon": (
        {
            "a": "from time import tzname\ndef f(): return tzname",
            "j": "import time\ndef g():\n time.tzset()\n from a import f",
        },
        "time.tzname may now be imported",
    ),
    "secret for all": ({"a": "import os\nf = os.environ['KEY']", "b": "X = 1", "j": "import b"}, "without its input"),
    "file for all": ({"a": "f = open('rates').read()", "b": "X = 1", "j": "import b"}, "without its input"),
    "library for all": (
        {"a": "import gspread\ndef f(): gspread.go()", "b": "X = 1", "j": "import b"},
        "import gspread",
    ),
    "given by the host": ({"a": "def f(): return spark.table('t')"}, "no statement defines spark"),
    "future feature": ({"a": "from __future__ import division\ndef f(): return division"}, "no statement defines"),
    "maybe unset": ({"a": "import b\ndef f(): return b.C", "b": "def s():\n global C\n C = 1"}, "NameError"),
    "hook of tests": (
        {"a": "import unittest\ndef setUpModule(): ...\nclass f(unittest.TestCase): ..."},
        "applies only",
    ),
    "own file": ({"a": "import inspect\ndef f(): return inspect.getfile(f)"}, "read the module"),
    "module of a function": ({"a": F, "j": "import a\nprint(a.f.__module__)"}, "name of the word's module"),
    "quoted alias": ({"a": "from typing import List\nf = List['f']"}, "quoted name"),
    "alias in a string": (
        {"a": "class f: ...\nRef = 'f'", "j": "import typing\ndef hints(x): return typing.get_type_hints(x)"},
        "quoted name",
    ),
    "deleted module": ({"a": F, "j": "import a\ndef g(): return a.f()\ndel a"}, "may have been deleted"),
    "half loaded": ({"a": "f = 1\nimport c\nf = 2", "c": "from a import f"}, "imports itself"),
    "set by a function": (
        {"a": "def s():\n global G\n G = 1\ndef f(): return G\nprint(1)"},
        "only inside this function",
    ),
}


@pytest.mark.parametrize("case", MOVES_AMONG_MODULES)
def test_move_among_modules_refuses(project, case):
    files, reason = MOVES_AMONG_MODULES[case]
    project({f"{name}.py": text for name, text in files.items()}).refuses("move", "a.f", "b", match=reason)


def test_a_package_whose_modules_are_listed_gets_no_new_one(project):
    project({"p/__init__.py": "", "p/a.py": F, "j.py": LISTED}).refuses("move", "a.f", "p.b", match="list the modules")


def test_classes_are_merged_only_if_no_program_holds_both(project):
    counter, add = "class f:\n total = 0\n", "def add(k): k.total += 1\n"
    p = project({"a.py": counter, "b.py": counter, "j.py": f"import a, b\n{add}add(a.f); add(b.f)"})
    p.refuses("merge", "a.f", "b.f", match="j has both")


def test_subclasses_that_a_library_may_list_are_not_merged(project):
    copy, job = "from base import Base\nclass f(Base): ...\n", "import a, b, base, lib\ndef g(): lib.find(base.Base)"
    p = project({"base.py": "class Base: ...", "a.py": copy, "b.py": copy, "j.py": job})
    p.refuses("merge", "a.f", "b.f", match="no longer run")


def test_a_class_that_each_job_has_copied_is_merged(project):
    row = "from dataclasses import dataclass\n@dataclass\nclass Row:\n    total: int = 0\n"
    job = row + "if __name__ == '__main__':\n    print(Row(1))\n"
    p = project({"rows.py": row, "main.py": job, "other.py": job})
    jodpy.merge("rows.Row", "main.Row", "other.Row")
    p.works()


def test_a_star_import_that_may_not_supply_the_word(project):
    lib = "import sys\n__all__ = []\ndef f(): ...\nif sys.flags.debug:\n __all__.append('f')"
    project({"a.py": lib, "j.py": "def f(): ...\nfrom a import *\nf()"}).refuses("rename", "a.f", "g", match="at times")


def test_an_import_that_is_passed_on_by_stars_stays(project):
    a, main = "from math import e\ndef f(): return e\n", "from c import e\nprint(e)"
    p = project({"a.py": a, "b.py": "from a import *", "c.py": "from b import *", "main.py": main})
    jodpy.move("a.f", "d")
    p.works()


def test_moved_code_does_not_reach_its_new_module_through_the_package(project):
    files = {"p/__init__.py": "", "p/a.py": "import p.b\nf = [p.b.X]\n", "p/b.py": "X = 1\n"}
    p = project(files | {"main.py": "from p.a import f\nprint(f)"})
    jodpy.move("a.f", "p.b")
    p.works()


def test_a_builtin_that_a_function_reads_before_a_star_import_hides_it(project):
    user = "def top(): return max(1, 2)\nX = top()\nfrom a import *\n"
    project({"a.py": "def max(): ...", "j.py": user}).refuses("rename", "a.max", "g", match="still be the builtin")


def test_a_late_import_still_fails_for_its_caller(project):
    main = "def run():\n from a import f\ntry: run()\nexcept KeyError: print('no key')"
    p = project({"a.py": "import os\nKEY = os.environ['NO_SUCH_KEY']\n" + F, "main.py": main})
    jodpy.move("a.f", "b")
    p.works()


BORROWED = {
    "a.py": "import json\nimport urllib.request\ndef f(): return %s\n",
    "quoting.py": "import urllib\ndef quote(): return urllib.request.pathname2url('a b')\n",
}


@pytest.mark.parametrize("value", ["1", "json.dumps(1)"])
def test_a_submodule_that_another_module_of_the_program_relies_on_is_still_loaded(project, value):
    main = "from a import f\nfrom quoting import quote\nprint(f(), quote())"
    p = project({**BORROWED, "a.py": BORROWED["a.py"] % value, "main.py": main})
    jodpy.move("a.f", "b")
    p.works()


def test_a_submodule_that_only_another_program_relies_on_is_not_imported(project):
    p = project({**BORROWED, "a.py": BORROWED["a.py"] % "json.dumps(1)", "main.py": "from a import f\nprint(f())"})
    jodpy.move("a.f", "b")
    assert "urllib" not in p["b.py"]


@pytest.mark.parametrize(("set_up", "source"), [("", "decimal"), ("getcontext().prec = 3\n", "util")])
def test_a_name_from_a_star_import_comes_from_its_library_unless_that_is_set_up(project, set_up, source):
    util = f"from decimal import Decimal, getcontext\n{set_up}"
    p = project({"util.py": util, "main.py": "from util import *\ndef f(): return Decimal(1) / 3\nprint(f())\n"})
    jodpy.move("main.f", "common")
    assert p["common.py"].startswith(f"from {source} import Decimal\n")
    p.works()


def test_merge_refuses_a_table_that_the_kept_module_fills_as_it_loads(project):
    copy = "R = {'x': 1}\ndef f(): return R['x']\n"
    p = project({"a.py": f"{copy}def fill(): R['x'] = 5\nfill()", "b.py": copy, "main.py": "import b\nprint(b.f())"})
    p.refuses("merge", "a.f", "b.f", match="holds state")


@pytest.mark.parametrize(("module", "reason"), [("helpers", "would not look"), ("test_b", "db applies only")])
def test_a_test_does_not_move_away_from_pytest_or_its_fixtures(project, module, reason):
    tests = "import pytest\n@pytest.fixture\ndef db(): ...\ndef test_f(db): ...\ndef test_g(): ...\n"
    project({"test_a.py": tests}).refuses("move", "test_f", module, match=reason)
    assert "test_b" in jodpy.move("test_g", "test_b").modules


def test_a_library_that_is_imported_only_for_its_effect_is_still_loaded(project):
    p = project({"a.py": "import plug_in\n" + F, "job.py": "from a import f\nf()\n"})
    jodpy.move("a.f", "b")
    assert p["job.py"] == "import a\nfrom b import f\nf()\n"


def test_a_program_that_no_longer_loads_an_unknown_library_gets_a_note(project):
    project({"a.py": "import plug_in\ndef f(): plug_in.go()\ndef g(): ...", "job.py": "from a import g\ng()\n"})
    assert jodpy.move("a.f", "b").notes == ["job no longer imports plug_in; add that if it set something up"]


@pytest.mark.parametrize(
    "job", ["app.config.from_object('step')", "for name in ['step']: run(['python', f'{name}.py'])"]
)
def test_a_module_that_is_loaded_only_by_its_name(project, job):
    project({"step.py": F, "job.py": job}).refuses("rename", "module:step", "other", match="may (load|name)")
