"""The table of outside calls is checked against the real libraries."""

import argparse
import collections
import configparser
import contextlib
import copy
import decimal
import hashlib
import importlib.util
import io
import itertools
import logging
import operator
import os
import pickle
import pkgutil
import random
import re
import string
import subprocess
import sys
import typing
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jodpy.effects import SideEffect, is_plain_definer, outside_call
from jodpy.effects.intrinsics import Intrinsics
from jodpy.effects.libraries import NOTICED_BY, QUIET
from jodpy.effects.table import mutating_methods, table

Point = collections.namedtuple("Point", "x y")
# What stands for the classes that have no name of their own to import.
STAND_INS = {
    "collections.namedtuple.type": Point,
    "collections.namedtuple": Point(1, 2),
    "hashlib.hash": hashlib.md5(),
    "logging.Logger": logging.getLogger("table"),
    "typing.NewType": typing.NewType("Id", int),
}
ONLY_IN_IPYTHON_OR_LATER = {"builtins.__ipython__", "builtins.display", "typing.override", "builtins.bytearray.resize"}


def resolve(dotted):
    owner, _, name = dotted.rpartition(".")
    with contextlib.suppress(ImportError, AttributeError):
        return pkgutil.resolve_name(dotted)
    return getattr(STAND_INS.get(owner), name, None)


def is_installed(dotted):
    return importlib.util.find_spec(dotted.partition(".")[0]) is not None


def test_every_listed_name_exists():
    known = table()
    names = {*known.calls, *known.constants, *known.inert, *known.modelled, *known.bases} - ONLY_IN_IPYTHON_OR_LATER

    missing = [name for name in names if is_installed(name) and resolve(name) is None]

    assert set(missing) <= {"os.altsep", "numpy.newaxis"}  # which are None


def test_the_modelled_calls_are_those_that_have_handlers():
    assert table().modelled == Intrinsics().intrinsics.keys()


def test_every_method_of_a_container_is_listed():
    container = table().kinds["container"]
    classes = map(resolve, container.classes)
    methods = {name for cls in classes for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name))}

    assert {name for name in methods if not table().methods(container, name)} <= {*dir(bytes), "take_bytes"}


def test_questions_by_name():
    assert outside_call("dotenv.load_dotenv").does == SideEffect.CONFIGURE
    assert outside_call("os.path.join").is_harmless
    assert not outside_call("heapq.heappush").is_harmless
    assert not outside_call("os.path.join_all").is_harmless
    assert {"append", "update", "sort"} <= mutating_methods()
    assert "copy" not in mutating_methods()
    assert is_plain_definer("dataclasses.dataclass")
    assert not is_plain_definer("atexit.register")


# ---- Running the calls that are said to leave things alone ----

ARGUMENTS = [
    lambda: "a",
    lambda: 2,
    lambda: [2, 1],
    lambda: {"a": [1]},
    lambda: 0.5,
    lambda: len,
    lambda: b"YQ==",
    lambda: {1},
    lambda: [[2, 1], [0, 3]],
    lambda: "2021-03-04",
    lambda: "1",
]
ARRAYS = [lambda: np.array([[2.0, 1.0], [0.5, 3.0]]), lambda: 1, lambda: 0]
FRAMES = [
    lambda: pd.DataFrame({"a": [2, 1], "b": [0.5, 3.0]}),
    lambda: pd.Series([2, 1], name="a"),
    lambda: "a",
    lambda: 1,
    lambda: abs,
    lambda: {"a": "float"},
    lambda: [1, 2],
]
RECEIVERS = {
    "pandas.DataFrame": FRAMES[0],
    "pandas.Series": FRAMES[1],
    "pandas.Series.str": lambda: pd.Series(["a b", "c"]),
    "pandas.Series.dt": lambda: pd.Series(pd.to_datetime(["2021-03-04"])),
    "numpy.ndarray": ARRAYS[0],
    "collections.Counter": lambda: collections.Counter("aab"),
    "collections.deque": lambda: collections.deque([2, 1]),
    "builtins.tuple": lambda: (2, [1]),
    "builtins.frozenset": lambda: frozenset({1}),
    "re.Pattern": lambda: re.compile("a"),
    "string.Template": lambda: string.Template("$a"),
    "pathlib.Path": lambda: Path("a/b.txt"),
    "decimal.Decimal": lambda: decimal.Decimal("1.5"),
    "configparser.ConfigParser": lambda: configparser.ConfigParser({"a": "1"}, default_section="a"),
    "argparse.ArgumentParser": argparse.ArgumentParser,
    "io.StringIO": lambda: io.StringIO("a"),
}
LEAVES_ALONE = [
    name
    for name, call in table().calls.items()
    if not call.changes and not call.does & ~SideEffect.ENVIRONMENT and is_installed(name) and resolve(name)
]


def snapshot(value):
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_csv()
    with contextlib.suppress(TypeError, AttributeError, pickle.PicklingError):
        return pickle.dumps(copy.deepcopy(value))
    return repr(value)


def process_state(dotted):
    """Its module's public globals, and the settings that libraries share."""
    module = sys.modules[dotted.partition(".")[0]]
    public = {name: value for name, value in vars(module).items() if name[0] != "_" and name != "modules"}
    tables = {name: repr(value) for name, value in public.items() if isinstance(value, list | dict | set | str | int)}
    settings = (dict(os.environ), os.getcwd(), list(sys.path), decimal.getcontext().prec, list(logging.root.handlers))
    return tables, settings, random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]


def trials(dotted):
    """Each way to call it with a few sample arguments: the function, and how to make the arguments."""
    owner, _, name = dotted.rpartition(".")
    samples = {"numpy": ARRAYS, "pandas": FRAMES}.get(dotted.partition(".")[0], ARGUMENTS)
    is_method = owner in RECEIVERS
    path = f"{owner.rpartition('.')[2]}.{name}" if owner.startswith("pandas.Series.") else name
    function = (lambda first, *rest: operator.attrgetter(path)(first)(*rest)) if is_method else resolve(dotted)
    for count in range(3):
        for makers in itertools.product(samples, repeat=count):
            yield function, ([RECEIVERS[owner]] if is_method else []) + list(makers)


def check_call(dotted):
    """Whether any sample call worked."""
    call, worked, before = outside_call(dotted), 0, process_state(dotted)
    for function, makers in trials(dotted):
        arguments = [make() for make in makers]
        if call.positional is not None and len(arguments) > call.positional:
            continue
        try:
            result = function(*arguments)
            list(itertools.islice(result, 5) if call.lazy else ())
        except Exception:
            continue
        assert list(map(snapshot, arguments)) == [snapshot(make()) for make in makers], dotted
        if call.gives == "value" and not dotted.endswith("__iter__"):
            assert not isinstance(result, list | dict | set | bytearray | Iterator), dotted
        if call.gives == "numpy" and not call.shares:
            assert not any(np.shares_memory(result, given) for given in arguments), dotted
        if call.gives == "pandas" and not call.shares and isinstance(result, pd.DataFrame | pd.Series):
            assert not any(result is given for given in arguments), dotted
        if (worked := worked + 1) == 4:
            break
    assert process_state(dotted) == before, dotted
    return worked > 0


@pytest.mark.parametrize("library", ["numpy", "pandas", "others"])
def test_harmless_calls_leave_their_arguments_and_their_modules_as_they_were(library):
    tops = {name: name.partition(".")[0] for name in LEAVES_ALONE}
    names = [name for name, top in tops.items() if library == (top if top in ("numpy", "pandas") else "others")]

    with warnings.catch_warnings(action="ignore"):
        ran = [name for name in names if check_call(name)]

    assert len(ran) > 0.85 * len(names), sorted(set(names) - set(ran))


# ---- Importing the libraries that are said to be quiet ----

IMPORT_ALL = """
import builtins, csv, decimal, importlib.util, locale, logging, mimetypes, os, random, signal, sqlite3, sys, warnings
import xml.etree.ElementTree as ET

def state():
    return {
        "mimetypes": dict(mimetypes.types_map),
        "xml.etree": dict(ET._namespace_map),
        "random.seed": random.getstate(),
        "anything else": repr([
            os.environ, sys.path, sys.stdout, sys.excepthook, vars(builtins), signal.getsignal(signal.SIGINT),
            logging.root, logging.root.handlers, logging.getLoggerClass(), warnings.showwarning, csv.list_dialects(),
            decimal.getcontext(), locale.setlocale(locale.LC_ALL), sqlite3.adapters, sqlite3.converters,
        ]),
    }

# Asked here, as other tests put the packages that setuptools vendors on pytest's own path.
for module in [name for name in sys.argv[1:] if importlib.util.find_spec(name.partition(".")[0])]:
    before = state()
    __import__(module)
    for name, value in state().items():
        if value != before[name]:
            print(module.partition(".")[0], name, sep=":")
"""


def test_importing_a_quiet_library_leaves_the_others_as_they_were():
    # A standard module may be listed and yet fail to load, as tkinter does without Tk.
    names = [*sorted(QUIET - sys.stdlib_module_names), "rich.console"]

    command = [sys.executable, "-c", IMPORT_ALL, *names]
    changes = [line.split(":") for line in subprocess.check_output(command, text=True).splitlines()]

    assert [(library, name) for library, name in changes if name not in NOTICED_BY.get(library, ())] == []
