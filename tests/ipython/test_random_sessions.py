"""Random sessions of factories, aliases and changes. Set JOD_SESSIONS to other seeds, such as 1000-1300."""

import os
import random

import pytest

import jodpy

START = """
import heapq
def copying(d):
    own = {k: list(v) for k, v in d.items()}
    return lambda: repr(own)
def holding(d): return lambda: repr(d)
def both(d):
    size = len(d["k"])
    return lambda: (size, repr(d))
def gathering(d):
    seen = list(d["k"])
    def more():
        seen.append(N)
        return repr(seen)
    return more
def counting(d):
    n = N
    def step():
        nonlocal n
        n += 1
        return n
    return step
def logging(d):
    def log():
        d["k"].append(0)
        return len(d["k"])
    return log
def sized(d):
    size = len(d["k"])
    return lambda f: lambda: (size, f())
def twice(h): return lambda: (h(), h())
def grow(d): d["k"].append(7)
def grow_a(): A["k"] += [8]
def bump():
    global N
    N += 1
N = 1
A = {"k": [1]}
B = {"k": [2, 3]}
f = holding(A)
g = copying(B)
"""
CELLS = [
    *("{f} = {factory}({d})", "{f} = {factory}({d})", "{f} = {factory}({{'k': [N]}})", "{f} = {g}", "{f}()", "{f}()"),
    *("{d} = {e}", "{d} = dict({e})", "{d} = {{'k': [{n}]}}", "{d} = {{'k': {e}['k']}}", "N = {n}", "N += 1", "bump()"),
    *("{d}['k'].append({n})", "{d}['k'] = [{n}]", "{d}.update(k=[{n}])", "grow({d})", "grow_a()", "print({d})"),
    *("x = {d}['k']\nx.append({n})\ndel x", "for v in {d}.values(): v.append({n})", "heapq.heappush({d}['k'], {n})"),
    *("[each() for each in (f, g)]", "list(map(grow, [{d}]))", "x = {d}['k']\nx += [{n}]", "{d}['k'][0] += 1"),
    *("{f} = twice({g})", "{f} = [{factory}({d})][0]", "f, g = map({factory}, (A, B))", "{f} = lambda: repr({d})"),
    "def {f}(d={d}): return repr(d), N",
    "def {f}(seen=[]):\n    seen.append(N)\n    return repr(seen)",
    "def {f}(): return repr({d})",
    "def table(): return {d}\ntable()['k'].append({n})",
    "import operator\nx = operator.getitem({d}, 'k')",
    "x.append({n})",
    "if N:\n    {f} = {factory}({d})\n    grow({e})",
    "for _ in 'ab':\n    {f}()\n    {d}['k'].sort(reverse=True)",
    "class K:\n    seen = list({d}['k'])\n    def more(self):\n        self.seen.append(N)\n"
    "        return repr(self.seen)\ndef {f}(): return K().more()",
    "@sized({d})\ndef {f}(): return N",
    "class S:\n    size = len({d}['k'])\n    table = {d}\ndef {f}(): return S.size, repr(S.table)",
]
CHECK = "[(f(), g()) for _ in 'ab']"


def cells(seed):
    pick = random.Random(seed).choice
    typed = ["N = 1", 'A = {"k": [1]}', "g = copying(B)"]
    for _ in range(pick(range(1, 7))):
        factory = pick(["copying", "holding", "both", "gathering", "counting", "logging"])
        cell = pick(CELLS).format(
            f=pick("fg"), g=pick("fg"), d=pick("AB"), e=pick("AB"), n=pick("456"), factory=factory
        )
        typed.append(cell := pick([cell, cell, cell, pick(typed)]))  # an earlier cell may be run again
        yield pick([cell] * 8 + [f"{cell}\n1 / 0", f"1 / 0\n{cell}", f"%%time\n{cell}"])


@pytest.mark.engine
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("JOD_SESSIONS", "0-40").split("-"))))
def test_a_random_session_is_stored_as_it_behaves_or_is_refused(terminal, seed):
    terminal.run(f"%load_ext jodpy\n{START}" if seed % 2 else START)
    for cell in cells(seed):
        terminal.run(cell, ok=None)

    terminal.run("%load_ext jodpy")
    put = terminal.run("%jod put f g", ok=None)

    assert put.ok or put.text.startswith("error: "), put.text
    if put.ok:
        exec(jodpy.mls("f", "g").text, script := {})
        assert repr(eval(CHECK, script)) == terminal.value(CHECK), repr(list(cells(seed)))
