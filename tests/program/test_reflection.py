"""Each case is the code of `app.main`, and what its reflection reaches: kind, stored modules (or `*`), and names."""

import pytest

from jodpy.api.putting import put
from jodpy.program.codebase import Codebase
from jodpy.store.path import DictionaryPath

PACKAGE = {
    "app/__init__.py": "",
    "app/compat.py": "from importlib import import_module as load",
    "app/readers/__init__.py": "",
    "app/readers/csv.py": "def read(): ...",
    "app/readers/tsv.py": "def read(): ...",
    "app/rules.py": "def rule_a(): ...",
}
BOTH = "app.readers.csv app.readers.tsv"
CASES = {
    "def f(k): return globals()[k]": ["GLOBALS app.main *"],
    "def f(k): return globals().get(f'rule_{k}')": ["GLOBALS app.main rule_*"],
    "def f(k): globals()['a' if k else 'b'] = 1": ["GLOBALS app.main a b writes"],
    "def f(k): return f'{globals()[\"a\"]}'": ["GLOBALS app.main a"],
    "g = globals": ["GLOBALS app.main * writes"],
    "def f(x): return locals(), vars(x), dir(x)": [],
    "names = dir()": ["GLOBALS app.main *"],
    "def globals(): ...\nglobals()": [],
    "def f(): return eval('A * b')": ["EVAL app.main A b"],
    "def f(): return eval('A', {})": ["EVAL"],
    "import builtins as b\ndef f(s): b.exec(s)": ["IMPORT * *", "EVAL app.main * writes"],
    "from . import rules\ndef f(k): return getattr(rules, 'rule_%s' % k)": ["MODULE_OBJECT app.rules rule_*"],
    "from . import rules as r\ndef f(): return vars(r)['rule_a'], r.rule_a": ["MODULE_OBJECT app.rules rule_a"],
    "from . import rules\ndef f(g): return g(rules)": ["MODULE_OBJECT app.rules * writes"],
    "from .compat import load\ndef f(k): return load('app.readers.' + k).read": [
        f"IMPORT {BOTH} read",
        "DOTTED_NAME app.readers *",
        f"DOTTED_NAME {BOTH} *",
    ],
    "def f(k):\n from importlib import import_module as i\n m = i(f'.readers.{k}', __package__)\n return m.read()": [
        f"IMPORT {BOTH} read"
    ],
    "import importlib\ndef f(k): return importlib.import_module(k).run": ["IMPORT * run"],
    "import importlib\ndef f(): return importlib.import_module('json').dumps": ["IMPORT dumps"],
    "import importlib\nload = importlib.import_module": ["IMPORT * *"],
    "try: from importlib import import_module\nexcept ImportError: import_module = None\nimport_module('app')": [
        "IMPORT app"
    ],
    "def f(k):\n try: import importlib\n except ImportError: importlib = None": ["IMPORT * * writes"],
    "import sys\ndef f(k): return getattr(sys.modules[__name__], k)": ["MODULE_TABLE app.main *"],
    "import sys\nFROZEN = getattr(sys, 'frozen', False)": [],
    "import sys\ns = sys": ["MODULE_TABLE * * writes"],
    "def f(g): return g.__globals__['a']": ["FRAME * a"],
    "from inspect import stack as s, signature\ndef f(): return s(), signature(f)": ["FRAME"],
    "def f(c): return getattr(c, '__module__'), c().__name__": ["MODULE_NAME", "DEFINITION"],
    "from . import rules\nHERE = __file__, rules.__file__, __spec__": [
        "FILE app.main",
        "FILE app.rules",
        "LOCATION app.main",
    ],
    "from importlib.resources import files\nDATA = files(__package__)": ["RESOURCES app"],
    "NAMES = 'app.rules:rule_a', 'app.yaml', 'os.path'": ["DOTTED_NAME app.rules rule_a"],
    "import logging\nlog = logging.getLogger('app.rules')": [],
    "LIMIT = 1\ndef f(df): return df.query('a >  @LIMIT')": ["CALLER_NAMES app.main LIMIT"] * 2,  # call and text
    "LIMIT, Q = 1, 'a > @LIMIT'\ndef f(df): return df.query(Q)": [
        "CALLER_NAMES app.main LIMIT",
        "CALLER_NAMES app.main *",
    ],
    "import duckdb, pandas\nsales = pandas.DataFrame()\nx = 1\ndef f(c): return c.sql('select x from t, SALES')": [
        "CALLER_NAMES app.main sales"
    ],
    "import pandas\nsales = pandas.DataFrame()\ndef f(c): return c.execute('select * from sales')": [],
    "from duckdb import sql\nimport pandas\nsales = pandas.DataFrame()\nsql('from sales')": [
        "CALLER_NAMES app.main sales"
    ],
    "try: from . import rules\nexcept ImportError: rules = None\nif rules: getattr(rules, 'a')": [
        "MODULE_OBJECT app.rules a"
    ],
    "import app.readers.csv\ndef f(k): return getattr(app.readers, k).read": [
        "MODULE_OBJECT app.readers *",
        "MODULE_OBJECT * *",
    ],
    "__import__('sys').modules, __import__('sys').argv": ["IMPORT * * writes", "IMPORT argv"],
    "names = locals": ["GLOBALS app.main * writes"],
    "import inspect\ndef f(frame: inspect.FrameInfo): ...": [],
    "from __future__ import annotations\ndef f(folder: Annotated[str, Option(__file__)]): ...": ["FILE app.main"],
    "class A: table = __module__": ["MODULE_NAME"],
    "class A: __module__ = 'pkg'": ["MODULE_NAME writes"],
    "import unittest\nunittest.main()": ["CALLER_NAMES app.main *"],
    "import builtins\nbuiltins.say = print": ["BUILTINS say writes"],
    "import warnings\nwarnings.filterwarnings('ignore', module=r'app\\.rules')": ["MODULE_NAME app.rules"],
    "import warnings\nwarnings.filterwarnings('ignore')": [],
}


def described(found):
    modules = ["*"] if found.modules.is_any else [unit.name for unit in found.units]
    return " ".join([found.kind.name, *modules, *found.names.globs, *["writes"] * found.may_write])


@pytest.mark.parametrize("code", CASES)
def test_reflection_is_found_from_resolved_names(write, code):
    put(write(PACKAGE | {"app/main.py": code}))
    with DictionaryPath() as path:
        codebase = Codebase(path)
        statements = codebase.unit(path.module("app.main")).statements
        found = [reflection for statement in statements for reflection in codebase.reflections(statement)]

        assert list(map(described, found)) == CASES[code]
        for reflection in found:
            assert reflection in codebase.module_reflections or not reflection.modules.is_any
            assert all(reflection in codebase.reflections_into(unit) for unit in reflection.units)
