import json

import pytest

import jodpy
from jodpy.analyze import duplicates
from jodpy.api.putting import put
from jodpy.program.traversal import components

TOTAL = """
RATE = %s

def %s(rows):
    result = 0
    for %s in rows:
        if %s["amount"] > 0 and not %s.get("void"):
            result += round(%s["amount"] * RATE, 2)%s
    return result
"""


def total(rate="1.2", name="total", row="row", more=""):
    return TOTAL % (rate, name, row, row, row, row, more)


def found(only):
    return [(finding.kind, finding.is_fault, finding.names) for finding in jodpy.check(only=[only])]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(): return totl\ntotal = 1", "totl is not defined. Did you mean total?"),
        ("from lib import nope", "lib has no nope"),
        ("import lib\ndef f(): return lib.nope", "lib has no nope"),
        ("def f():\n    from pkg.nope import x", "there is no stored module pkg.nope"),
        ("__all__ = ['gone']", "`__all__` lists gone, which is not defined"),
        ("if __name__ == '__main__':\n    mian()", "mian is not defined"),
        ("X = Y + 1\nY = 2", "Y is used before it is defined"),
        ("import lib\nprint(getattr(lib, input()), lib.nope)", "lib has no nope"),
    ],
)
def test_a_name_that_nothing_defines_is_a_fault(store, code, message):
    store({"a.py": code, "lib.py": "X = 1", "pkg/__init__.py": ""})
    assert [(finding.message, finding.place[:5]) for finding in jodpy.check() if finding.is_fault] == [
        (message, "a.py:")
    ]


@pytest.mark.parametrize(
    "code",
    [
        "try:\n    unicode\nexcept NameError:\n    pass",
        "try:\n    from lib import nope\nexcept ImportError:\n    nope = None",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from pandas import Frame\ndef f(x: 'Frame'): ...",
        "from pandas import *\nread_csv",
        "def a():\n    global X\n    X = 1\ndef b(): return X, __file__, __name__",
        "import lib\nlib.Y = 1\nprint(lib.Y, lib.__file__)",
        "globals().update(x=1)\nprint(x)",
        "def f(): return args\nif __name__ == '__main__':\n    args = 1",
        "import pkg\nfrom pkg import sub\npkg.sub.Z",
        "def f():\n    try:\n        get_ipython\n    except NameError:\n        return\n    get_ipython()",
        "import builtins\nbuiltins.tr = str\ndef f(): return tr",
        "from pkg._compiled import fast",
        "import lib\ndef f():\n    lib.Y = {}\n    return lib.Y",
        "class C:\n    x = 1\n    y = x\nx = len('')\nlen = 1",
    ],
)
def test_code_that_works_has_no_fault(store, code):
    store({"a.py": code, "lib.py": "X = 1", "pkg/__init__.py": "__all__ = ['sub']", "pkg/sub.py": "Z = 1"})
    assert not [finding for finding in jodpy.check() if finding.is_fault]


def test_a_name_for_type_checkers_alone_is_defined_for_them(store):
    guard = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    "
    store({"a.py": guard + "Row = dict\ndef f(row: 'Row'): ...", "b.py": guard + "from a import Row"})
    assert found("unresolved") == []


def test_a_group_that_holds_what_is_gone_is_a_fault(store):
    store({"a.py": "def f(): ...\ndef g(): ..."})
    jodpy.grp("job", "f", "g", main="g")
    store({"a.py": "def f(): ..."})
    assert [finding.message for finding in jodpy.check(only=["group"])] == [
        "a.g is not stored",
        "a.g is not stored, and is its entry point",
    ]


def test_a_cycle_is_a_fault_only_if_an_import_fails(store):
    store(
        {
            "a.py": "from b import g\ndef f(): ...",
            "b.py": "from a import f\ndef g(): ...",
            "c.py": "import d\ndef f(): return d",
            "d.py": "import c\ndef g(): return c.f()",
            "pkg/__init__.py": "from . import one, two",
            "pkg/one.py": "from . import two",
            "pkg/two.py": "def late():\n    from . import one",
        }
    )
    assert found("cycle") == [("cycle", True, ["a", "b"]), ("cycle", False, ["c", "d"])]


def test_a_cycle_through_a_package_is_a_fault_if_it_fails(store):
    store({"a.py": "from pkg.sub import g\ndef f(): ...", "pkg/__init__.py": "from a import f", "pkg/sub.py": "g = 1"})
    assert found("cycle") == [("cycle", True, ["a", "pkg"])]


def test_a_package_that_makes_its_own_modules_has_no_fault(store):
    store(
        {
            "a.py": "import pkg.made\nfrom pkg import too",
            "pkg/__init__.py": "import sys\nsys.meta_path.append(object())",
        }
    )
    assert found("unresolved") == [("unresolved", False, ["pkg.made"]), ("unresolved", False, ["too"])]


def test_siblings_in_one_module_and_type_variables_are_not_copies(store):
    variable = "from typing import TypeVar\nT = TypeVar('T')\n"
    store({"a.py": variable + total() + total("2", "gross", more=" + 1"), "b.py": variable})
    assert found("duplicate") == []


def test_components_need_no_recursion():
    ring = {number: [(number + 1) % 5000] for number in range(5000)} | {-1: [0, -2], -2: [-3], -3: [-2, 7]}
    assert sorted(map(len, components([-1], ring.__getitem__))) == [2, 5000]


def test_words_that_are_reached_indirectly_are_not_dead(store):
    store(
        {
            "steps.py": """
                import atexit, functools, flask
                app = flask.Flask("x")
                STEPS = {}
                def step(f):
                    STEPS[f.__name__] = f
                    return f
                @step
                def registered(): return helper()
                def helper(): ...
                @app.route("/")
                def page(): ...
                @atexit.register
                def bye(): ...
                class Base:
                    def __init_subclass__(cls): STEPS[cls.__name__] = cls
                class Plugin(Base): ...
                def by_string(): ...
                @functools.cache
                def unused(): return only_for_unused()
                def only_for_unused(): return unused()
            """,
            "any.py": "def anything(): ...",
            "api.py": "__all__ = ['exported']\ndef exported(): ...\ndef grouped(): ...\ndef tested(): ...\nOLD = 1",
            "test_api.py": "from api import tested\ndef test_it(): tested()",
            "job.py": "import sys, any, steps\nsteps.STEPS[sys.argv[1]]\n"
            "getattr(steps, 'by_string'), getattr(any, sys.argv[1])",
        }
    )
    jodpy.grp("g", "grouped")
    assert [finding[2][0] for finding in found("dead")] == ["api.OLD", "steps.unused", "steps.only_for_unused"]


def test_words_with_no_summary_or_test(store):
    a = 'def f():\n    """Eff.\n\n    >>> f()\n    """\n    g()\ndef g(): ...\n# Aitch.\ndef h(): ...\n'
    store({"a.py": a})
    assert (found("summary"), found("untested")) == ([("summary", False, ["a.g"])], [("untested", False, ["a.h"])])


def test_duplicates_are_compared_with_what_they_depend_on(store):
    store(
        {
            "a.py": total(),
            "b.py": "# A copy.\n" + total(),
            "c.py": total(name="gross", row="line"),
            "d.py": total("1.19"),
        }
    )
    assert [(finding.kind, finding.message) for finding in jodpy.check(only=["duplicate"])] == [
        ("identical", "a.RATE, b.RATE, c.RATE"),
        ("renamed", "a.total, b.total, c.gross"),
        ("drifted", "a.total, b.total, c.gross, d.total (they depend on a.RATE, d.RATE, which differ)"),
    ]


def test_an_edited_copy_has_drifted_even_under_another_name(store):
    store(
        {"a.py": total(), "b.py": total("2", "gross", more="\n            print(result)"), "c.py": "def total(): ..."}
    )
    assert found("duplicate") == [("drifted", False, ["a.total", "b.gross"])]


def test_copies_that_call_each_other_and_import_differently_are_identical(store):
    code = "def even(n): return n == 0 or odd(%s(n) - 1)\ndef odd(n): return n != 0 and even(n - 1)\n"
    store({"a.py": "import math\n" + code % "math.floor", "b.py": "from math import floor\n" + code % "floor"})
    assert found("duplicate") == [("identical", False, [f"a.{name}", f"b.{name}"]) for name in ("even", "odd")]


def test_duplicates_are_found_without_comparing_all_pairs(store, monkeypatch):
    compared = []
    alike = duplicates._are_alike
    monkeypatch.setattr(duplicates, "_are_alike", lambda *pair: compared.append(1) or alike(*pair))
    words = [
        f"def f{n}(x): return [x.a{n}(y, {n}, k{n}=[y.b{n}, {n + 1}]) for y in x.c{n} if y.d{n} > '{n}']\n"
        for n in range(600)
    ]
    store({"a.py": "".join(words), "b.py": words[7]})
    assert found("duplicate") == [("identical", False, ["a.f7", "b.f7"])]
    assert len(compared) < 20 * len(words)


def test_the_command_lists_credentials_without_them_and_fails_only_for_faults(store, jod):
    store({"a.py": "X = 1\nDB_PASSWORD = 'hunter2'\n"})
    shown = jod("check").stdout
    assert "a.py:2: the value of DB_PASSWORD looks like a credential" in shown
    assert "hunter2" not in shown
    put(text="def f(): return nope")
    assert json.loads(jod("check", "--json", status=1).stdout)[0]["names"] == ["nope"]
    assert not any(finding.is_fault for finding in jodpy.check("a"))


def test_the_shipped_utils_have_no_fault():
    with jodpy.using("utils"):
        assert [finding for finding in jodpy.check(only=["unresolved", "group", "cycle"]) if finding.is_fault] == []


@pytest.mark.parametrize(
    "main",
    [
        "def now(g): g()\n@now\ndef f(): ...",
        "def f(): ...\nclass C:\n    x = f()\nC",
        "def f(): ...\ndef g(x=f()): ...",
        "import sys\ndef f(*error): ...\nsys.excepthook = f",
        "import orm\nclass Base(orm.Model): ...\nclass Table(Base): ...",
        "import orm\nBase = orm.base()\nclass Table(Base): ...",
        "import atexit\nclass Hooks:\n    def add(s, f): atexit.register(f)\nH = Hooks()\n@H.add\ndef f(): ...",
        "import atexit\ndef f(): ...\nclass g:\n    atexit.register(f)",
        "ALL = []\ndef meta(name, bases, body): ALL.append(name)\nclass C(metaclass=meta): ...\nprint(ALL)",
        "from lib import f\ndef h(): ...\nf.hook = h\nf()",
        "import os\nos.system('python -c \"from lib import f; f()\"')",
        "import setuptools\nsetuptools.setup(entry_points={'console_scripts': ['tool = lib:f']})",
        "import flask\nflask.Flask('x').config.from_object('lib')",
        "F = 3\ninput().query('a > @F')",
        "import timeit\ndef f(): ...\ntimeit.timeit('f()', 'from __main__ import f')",
        "try:\n    import lib\nexcept ImportError:\n    lib = None\nlib.f()",
    ],
)
def test_what_runs_without_a_plain_call_is_not_dead(store, main):
    store({"main.py": main, "lib.py": "def f(): ..."})
    dead = {finding[2][0] for finding in jodpy.check(only=["dead"])}
    assert dead - {"main.g"} == (set() if "lib" in main else {"lib.f"})


def test_a_computed_import_does_not_make_every_word_tested(store):
    loader = "def load(name): return __import__(name)\n"
    store({"lib.py": loader + "def other(): ...", "test_lib.py": "from lib import load\ndef test_a(): load('os')"})
    assert [finding[2] for finding in jodpy.check(only=["untested"])] == [["lib.other"]]


def dead():
    return [finding.names[0] for finding in jodpy.check(only=["dead"])]


@pytest.mark.parametrize(
    "load",
    [
        "importlib.import_module(sys.argv[1]).run()",
        "print(importlib.import_module(sys.argv[1]))\nplug = importlib.import_module(sys.argv[1])\nplug.run()",
        "plug = importlib.import_module(f'app.{sys.argv[1]}')\nplug.run()",
    ],
)
def test_a_computed_import_spares_only_what_it_may_load(store, load):
    store(
        {
            "app/__init__.py": "",
            "app/main.py": f"import importlib, sys\nfrom app import both, tools\ntools.used(both.X)\n{load}",
            "app/tools.py": "def used(x): ...\ndef forgotten(): ...",
            "app/both.py": "X = 1\ndef run(): ...",
            "app/plug.py": "def run(): return _helper()\ndef _helper(): ...\ndef _old(): ...",
        }
    )
    assert dead() == ["app.plug._old", "app.tools.forgotten"]


def test_a_name_in_a_cast_or_a_type_comment_is_used(store):
    main = "from typing import cast\nimport kinds\n"
    main += "def f(x):\n    # type: (kinds.Row) -> a row\n    return cast('kinds.Tag', x)"
    store({"kinds.py": "class Row: ...\nclass Tag: ...\nclass Old: ...", "main.py": f"{main}\nf(1).cast('kinds')"})
    assert (dead(), found("unresolved")) == (["kinds.Old"], [])


def test_a_decorator_that_hands_its_function_on_keeps_it_alive_and_a_wrapper_does_not(store):
    code = """
        import blinker, functools, time
        def receiver(signal):
            def connect(function):
                signal.connect(function)
                return function
            return connect
        def timed(function):
            @functools.wraps(function)
            def wrapper(request):
                request.log(request, time.time())
                return function(request)
            return wrapper
        @receiver(blinker.signal("saved"))
        def handler(): ...
        @timed
        def unused(request): ...
    """
    store({"a.py": code})
    assert dead() == ["a.timed", "a.unused"]


def test_a_file_that_does_not_parse_is_reported_and_its_importers_are_still_checked(write, jod):
    write({"old.py": "from lib import kept\nprint 'x'", "lib.py": "def kept(): ..."})
    write({"job.py": "from old import anything\nprint(anything, nope)"})
    findings = jodpy.check("src", only=["syntax", "unresolved", "dead"])
    assert [(finding.kind, finding.place.rpartition("/")[2]) for finding in findings] == [
        ("syntax", "old.py:2"),
        ("unresolved", "job.py:2"),
    ]
    assert "FAULT: files that do not parse (1)" in jod("check", "src", status=1).stdout


def test_check_stats_and_uses_take_files_that_are_not_stored(write):
    write(
        {"job.py": "from lib import f\nprint(f(), nope)", "lib.py": "def f(): return g()\ndef g(): ...\ndef h(): ..."}
    )
    assert [finding.names for finding in jodpy.check("src/job.py") if finding.is_fault] == [["nope"]]
    assert jodpy.stats("src").words == 3
    assert jodpy.uses("src/job.py").uses == ["lib.f"]
    write({"job.py": "from lib import f\nprint(f())"})
    assert jodpy.stats("src/job.py").words == 2
    assert jodpy.ls() == []


def test_an_import_that_could_be_of_a_stored_module_is_a_fault(store):
    store({"jobs/daily.py": "from helpers import clean\nimport pandas", "shared/x/helpers.py": "def clean(): ..."})
    [fault] = [finding for finding in jodpy.check() if finding.is_fault]
    assert (fault.place, fault.names) == ("jobs/daily.py:1", ["helpers"])
    assert "could be shared.x.helpers" in fault.message


def test_a_small_renamed_copy_joins_copies_of_one_name(write):
    code = "def {}(s): return s.strip().lower()\n"
    jodpy.put(write({f"{module}.py": code.format(name) for module, name in zip("abc", ["f", "f", "g"], strict=True)}))

    assert [list(found.names) for found in jodpy.check(only=["duplicate"])] == [["a.f", "b.f", "c.g"]]


def test_a_registry_is_found_however_a_decorator_reaches_it(store):
    code = """
        USED = {}
        UNUSED = {}
        def table(): return USED
        def step(function):
            steps = table()
            steps[function.__name__] = function
        def old_step(function): UNUSED[function.__name__] = function
        @step
        def first(): ...
        @old_step
        def second(): ...
        print(USED)
    """
    store({"a.py": code})
    assert {"a.first", "a.second"}.intersection(dead()) == {"a.second"}


def test_what_a_script_a_notebook_or_a_framework_starts_is_not_dead(write):
    words = "".join(f"def {name}(): ...\n" for name in ("handler", "serve", "clean", "work", "old"))
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": "%run app.py\nclean()"}]})
    others = {"template.yaml": "Handler: app.handler", "Dockerfile": "CMD gunicorn app:serve", "n.ipynb": notebook}
    others["supervisord.conf"] = "command = python -c 'import app; app.work()'"
    write(others | {"app.py": f"import airflow\n{words}DAG = airflow.DAG()", "pyproject.toml": "[tool.jod]"}, ".")
    assert dead() == ["app.old"]


def test_a_file_is_checked_with_the_scripts_beside_it(write):
    write({"lib.py": "def used(): ...\ndef old(): ...", "job.py": "from lib import used\nused()"})
    assert [finding.names for finding in jodpy.check("src/lib.py", only=["dead"])] == [["lib.old"]]


def test_an_edited_copy_is_found_by_its_name_though_the_original_has_a_renamed_copy(store):
    code = "def %s(s):\n    s = s.strip()%s\n    s = s.replace('.', '').replace(',', '.')\n    return float(s)\n"
    store({"a.py": code % ("parse", ""), "b.py": code % ("tonum", ""), "c.py": code % ("tonum", ".lstrip('$')")})
    assert found("duplicate") == [
        ("renamed", False, ["a.parse", "b.tonum"]),
        ("drifted", False, ["a.parse", "b.tonum", "c.tonum"]),
    ]


def test_a_folder_that_was_never_stored_gets_no_clean_bill(write, caplog):
    write({"job.py": "print(undefined)\n"}, ".")
    with pytest.raises(jodpy.JodError, match=r"(?s)nothing is stored.*jod init"):
        jodpy.check()
    with pytest.raises(jodpy.JodError, match="jod init"):
        jodpy.rename("tonum", "to_number")
    jodpy.put(text="A = 1")
    jodpy.check()
    assert "holds none of the Python files in this folder" in caplog.text


def test_a_missing_name_is_reported_for_each_module_that_uses_it(store):
    store({"db.py": "def g(): return old(), old()", "job.py": "import db\nprint(db.old())"})

    assert sorted(finding.place for finding in jodpy.check(only=["unresolved"])) == ["db.py:1", "job.py:2"]
