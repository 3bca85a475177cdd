"""Code that is long, deep or mangled."""

import ast
import random
import warnings

import jodpy
from jodpy.program.snippets import embedded_code

DOCTEST = '''def f():
    """Prose.

    >>> if f(): \\
    ...     print("""a""")
    a
    >>> f()"""
__ipython__('%timeit -n 3 f()')
'''
PIECES = [">>> ", "... ", '"""', "'''", "\n", "\\\n", "    ", "\t", "(", "é", "\0", "return", "# ", "if x:"]


def test_mangled_doctests_give_code_that_parses_and_maps_back():
    chance = random.Random(1)
    for _ in range(500):
        text = DOCTEST
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.choice([0, 1, 5]) :]
        for embedded in embedded_code(text, is_notebook=True):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(embedded.code)
            assert all(line.code == "pass" or text.startswith(line.code, line.start) for line in embedded.lines)


def test_copies_as_deep_as_python_allows_are_found_and_merged(store):
    text = f"def f(x): return {' + '.join('x' * 900)}\n"
    store({"a.py": text, "b.py": text})
    assert [finding.names for finding in jodpy.check(only=["duplicate"])] == [["a.f", "b.f"]]
    assert jodpy.merge("a.f", "b.f").modules == ["b"]


def test_two_long_chains_are_told_apart_by_their_last_link(store):
    chain = "".join(f"def f{number + 1}(): return f{number}()\n" for number in range(150))
    store({name: f"def f0(): return {last}\n{chain}" for name, last in {"a.py": 1, "b.py": 1, "c.py": 2}.items()})
    same = [finding.names for finding in jodpy.check(only=["duplicate"]) if finding.kind == "identical"]
    assert sorted(same) == sorted([f"a.f{number}", f"b.f{number}"] for number in range(151))
