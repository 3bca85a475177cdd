"""What the refactorings ask about statements."""

import contextlib

import pytest

import jodpy
from jodpy.effects.queries import Queries
from jodpy.program.codebase import Codebase
from jodpy.store.path import DictionaryPath

SET_UP = """
import decimal, logging, os, random, re
ROWS = [1]
def add(): ROWS.append(2)
"""


@pytest.fixture
def load(write):
    def load(source):
        jodpy.put(write({"m.py": source}))
        path = stack.enter_context(DictionaryPath())
        code = Codebase(path)
        return Queries(path), code, code.unit(path.module("m"))

    with contextlib.ExitStack() as stack:
        yield load


@pytest.mark.parametrize(
    ("first", "second", "matters"),
    [
        ("add()", "N = len(ROWS)", True),
        ("N = len(ROWS)", "M = sorted(ROWS)", False),
        ("decimal.getcontext().prec = 3", "N = decimal.Decimal(1) / 3", True),
        ("logging.basicConfig()", "N = re.compile('a')", False),
        ("os.environ['A'] = 'b'", "N = os.getenv('A')", True),
        ("logging.basicConfig()", "N = decimal.Decimal('1.2')", False),
        ("C = decimal.getcontext()\nC.prec = 3", "N = decimal.Decimal(1) / 3", True),
        ("print(1)", "print(2)", True),
        ("print(1)", "N = os.getenv('A')", False),
        ("A = random.random()", "B = random.random()", True),
        ("A = logging.getLogger('a')", "B = logging.getLogger('b')", False),
        ("os.nice(0)", "N = open('a').read()", True),
        ("random.seed(ROWS)", "N = 1 + 2", False),
        ("assert os.getenv('A')", "os.remove('a')", True),
    ],
)
def test_whether_the_order_of_two_statements_matters(load, first, second, matters):
    queries, _, unit = load(f"{SET_UP}{first}\n{second}\n")

    assert queries.may_affect(*unit.statements[-2:]) == matters
    assert queries.may_affect(*reversed(unit.statements[-2:])) == matters


@pytest.mark.parametrize(
    ("source", "holds"),
    [
        ("T = {1: 2}\ndef get(key): return len(T) + (key in T)", False),
        ("import re\nT = re.compile('a')\ndef get(text): return T.match(text)", False),
        ("import logging\nT = logging.getLogger('a')\ndef note(): T.info('x')", False),
        ("T = {}\ndef put(key): T[key] = 1", True),
        ("T = []\ndef get(): return T", True),
        ("T = []\ndef give(function): function(T)", True),
        ("def T(seen=[]): seen.append(1)", True),
        ("import functools\n@functools.cache\ndef T(): return []", True),
        ("class T:\n    n = 0\n    def __init__(self): type(self).n += 1", True),
        ("class T:\n    def __init__(self): self.rows = []", False),
        ("class T:\n    total = 0\ndef add(cls): cls.total += 1\nadd(T)", True),
        ("T = iter([1])\ndef take(): return next(T)", True),
    ],
)
def test_whether_a_global_holds_state(load, source, holds):
    queries, code, unit = load(source)

    assert bool(queries.holds_state(code.resolver.own_symbol(unit, "T"), unit.statements)) == holds
