import json

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.source import notebook

LIB = "def old(x=1):\n    return x + 1\n"


def test_every_kind_of_import_follows(project):
    p = project(
        {
            "pkg/__init__.py": "from .lib import old\n__all__ = ['old', 'older']\nolder = 1\n",
            "pkg/lib.py": LIB,
            "star.py": "from pkg import *\nA = old()\n",
            "main.py": """
                import pkg.lib, pkg.lib as lib, star
                from pkg import (
                    older,  # old stays in comments
                    old,
                )
                from pkg.lib import old as alias
                def inner():
                    from pkg.lib import old
                    return old()
                if __name__ == "__main__":
                    print(pkg.lib.old(), pkg.old(), lib . old(), old(), alias(), inner(), star.old(), f"{old()} old")
            """,
        }
    )
    jodpy.rename("lib.old", "new")
    p.expect(
        {
            "pkg/__init__.py": "from .lib import new\n__all__ = ['new', 'older']\nolder = 1\n",
            "pkg/lib.py": LIB.replace("old", "new"),
            "star.py": "from pkg import *\nA = new()\n",
            "main.py": """
                import pkg.lib, pkg.lib as lib, star
                from pkg import (
                    older,  # old stays in comments
                    new,
                )
                from pkg.lib import new as alias
                def inner():
                    from pkg.lib import new
                    return new()
                if __name__ == "__main__":
                    print(pkg.lib.new(), pkg.new(), lib . new(), new(), alias(), inner(), star.new(), f"{new()} old")
            """,
        }
    )


def test_a_scripts_own_words_follow_into_both_branches_of_its_main_test(project):
    main = LIB + "if __name__ == '__main__':\n    print(old())\nelse:\n    old(2)\n"
    p = project({"main.py": main})
    jodpy.rename("old", "new")
    p.expect({"main.py": main.replace("old", "new")})


def test_other_things_of_the_same_name_are_left_alone(project):
    other = """
        import lib
        def old(old=0):
            return dict(old=old)["old"]
        class C:
            old = 3
        print(old(), C.old, C().old, [old for old in "a"], lib.%s())
    """
    p = project({"lib.py": LIB, "main.py": other % "old"})
    jodpy.rename("lib.old", "new")
    p.expect({"lib.py": LIB.replace("old", "new"), "main.py": other % "new"})


def test_annotations_follow_even_when_only_type_checkers_import_them(project):
    user = """
        from typing import TYPE_CHECKING, Literal, Optional, cast
        if TYPE_CHECKING:
            from rows import Row
        def f(a: "Row", b: Optional["Row"], c: "list[Row]") -> "Row | None":
            return cast("Row", a)
    """
    p = project({"rows.py": "class Row: ...\n", "main.py": user})
    jodpy.rename("Row", "Record")
    p.expect({"rows.py": "class Record: ...\n", "main.py": user.replace("Row", "Record")})


def test_doctests_follow_but_prose_does_not(project):
    lib = '''
        """The old way.

        >>> from lib import %(n)s
        >>> for x in (1,):
        ...     %(n)s(x)
        2
        """
        def %(n)s(x):
            """>>> %(n)s(1) + %(n)s(2)
            5
            """
            return x + 1
        def other():
            """
            >>> import lib
            >>> old = 3
            >>> old
            3
            >>> not Python at all
            >>> 1 + \\
                lib.%(n)s(1)
            >>> import lib; _ = lib.%(n)s(old)"""
    '''
    p = project({"lib.py": lib % {"n": "old"}})
    jodpy.rename("old", "new")
    p.expect({"lib.py": lib % {"n": "new"}})


def test_stores_and_patterns_follow(project):
    main = """
        import lib
        def bump():
            lib.LIMIT += 1
        bump(); lib.reset(); bump()
        match 1:
            case lib.LIMIT: print("one")
    """
    lib = "LIMIT = 5\ndef reset():\n    global LIMIT\n    LIMIT = 0\n"
    p = project({"lib.py": lib, "main.py": main})
    jodpy.rename("LIMIT", "CAP")
    p.expect({"lib.py": lib.replace("LIMIT", "CAP"), "main.py": main.replace("LIMIT", "CAP")})


def test_a_name_with_a_fallback_keeps_its_local_spelling(project):
    main = "try:\n    from lib import old\nexcept ImportError:\n    old = None\nprint(old())\n"
    p = project({"lib.py": LIB, "main.py": main})
    jodpy.rename("lib.old", "new")
    p.expect({"lib.py": LIB.replace("old", "new"), "main.py": main.replace("import old", "import new as old")})
    jodpy.rename("main.old", "maybe")
    assert "import new as maybe" in p["main.py"]
    p.works()


def test_notebooks_follow_with_their_magics(project):
    def book(name):
        cells = [
            f"%matplotlib inline\nfrom lib import {name}",
            f"%time x = {name}(1000000)\n%timeit -n 3 {name}(2)",
            f"%%timeit\n{name}()",
        ]
        return cells, json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})

    p = project({"lib.py": LIB, "explore.ipynb": book("old")[1]})
    jodpy.rename("old", "new")
    assert notebook.code_cells(p.files["explore.ipynb"], "") == book("new")[0]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf# caf\xc3\xa9\r\ndef old():\r\n\treturn '\xc3\xa9', old\r\n",
        b"# coding: cp1252\n# \x80\ndef old(): return '\xe9', old",
        b"A = 1\r\n\x0c\ndef old():  \n    return old\r\n\r\n\nB = 2\r",
    ],
)
def test_all_other_bytes_stay(project, data):
    p = project({"lib.py": data})
    jodpy.rename("old", "newer")
    assert p.files["lib.py"] == data.replace(b"old", b"newer")


def test_groups_headers_and_documents_follow(project):
    project({"lib.py": "LIMIT = 1\ndef old():\n    return LIMIT\n"})
    jodpy.grp("job", "old", iface=["old"], main="old", header="LIMIT = 7\n", post="print(old())\n")
    jodpy.doc("old", text="Long.")
    jodpy.rename("old", "new")
    jodpy.rename("LIMIT", "CAP")
    assert jodpy.grp("job")[0][3:] == (["lib.new"], ["lib.new"], "word:lib.new", "CAP = 7\n", "print(new())\n")
    assert jodpy.doc("new").document == "Long."


def test_loose_words_follow_and_can_be_renamed(project, capsys):
    project({"lib.py": LIB})
    put(text="def twice():\n    return old(old())\ndef top():\n    return twice()\n")
    jodpy.rename("old", "new")
    jodpy.rename("twice", "double")
    assert jodpy.run("top") == 0
    assert capsys.readouterr().out == "3\n"
    assert "def double():\n    return new(new())" in jodpy.mls("top").text


def test_a_named_tuple_keeps_its_own_name_in_step(project):
    p = project(
        {"main.py": "import collections, pickle\nRow = collections.namedtuple('Row', 'a')\npickle.dumps(Row(1))\n"}
    )
    jodpy.rename("Row", "Line")
    assert "Line = collections.namedtuple('Line', 'a')" in p["main.py"]
    p.works()


@pytest.mark.parametrize(
    ("user", "new", "message"),
    [
        ("from lib import old\nnew = 1\n", "new", "user.py:2: user already has a new"),
        ("from lib import old\ndef f(new):\n    return old(new)\n", "new", "user.py:3: old would be captured"),
        ("from lib import old\nprint(len([]))\n", "len", "user.py:2: this len would be captured"),
        ("from lib import old\nclass C:\n    def f(self): return old()\n", "__new", "user.py:3: old would no longer"),
        ("from lib import old\nfrom math import *\nold()\n", "floor", "user.py"),
        ("", "class", "not a name"),
        ("", "other.new", "not a name"),
    ],
)
def test_captures_and_collisions_are_refused_even_by_force(project, user, new, message):
    project({"lib.py": LIB, "user.py": user}).refuses("rename", "old", new, match=message, force=True)


@pytest.mark.parametrize(
    "user",
    [
        "import lib\ngetattr(lib, 'old')()",
        "import lib as h, sys\ngetattr(h, sys.argv[1])()",
        "import lib\nvars(lib)['old']",
        "import lib\nm = lib; m.old()",
        "from lib import old\nglobals()['old']()",
        "from lib import *\neval('old()')",
        "import sys; from lib import old\ngetattr(sys.modules[__name__], 'old')",
        "import importlib\nimportlib.import_module('lib').old()",
        "from unittest import mock\nmock.patch('lib.old')",
        "from unittest import mock; import lib\nmock.patch.object(lib, 'old')",
        "from lib import old\nSTEPS = {f.__name__: f for f in [old]}",
        "from lib import old; STEPS = [old]\ndef find(name): return [f for f in STEPS if f.__name__ == name]",
        "from lib import old\nprint(f'{old=}')",
        "from lib import old; '''\n>>> old(\\'a\\')\n'''",
        "from lib import old; '''\n>>> old = old()\n'''",
        "from lib import old\ndef f(frame): return frame.query('a > @old')",
    ],
)
def test_a_word_that_a_string_may_reach_is_refused_with_the_place(project, user):
    p = project({"lib.py": LIB, "user.py": user})
    assert user.split("\n")[1] in p.refuses("rename", "old", "new", match="user.py:2")
    assert jodpy.rename("old", "new", force=True).doubts
    assert "def new" in p["lib.py"]


@pytest.mark.parametrize(
    "lib",
    [
        "R = {}\ndef step(f):\n    R[f.__name__] = f\n    return f\n@step\ndef old(): ...",
        "R = []\ndef step(f):\n    R.append(f)\n    return f\n@step\ndef old(): ...\nN = {f.__name__: f for f in R}",
        "class B:\n    R = {}\n    def __init_subclass__(c): B.R[c.__name__.lower()] = c\nclass old(B): ...",
        "class B: ...\nclass old(B): ...\nR = {c.__name__: c for c in B.__subclasses__()}",
        "import pytest\n@pytest.fixture\ndef old(): ...",
        "import click\n@click.command()\ndef old(): ...",
        'class old(Exception):\n    """\n    >>> old(1)\n    old(1)\n    """',
    ],
)
def test_a_word_that_is_known_by_its_own_name_is_refused(project, lib):
    project({"lib.py": lib}).refuses("rename", "old", "new", match="lib.py:")


@pytest.mark.parametrize(
    "lib",
    [
        "open = open",
        "real = open\ndef open(): ...",
        "import sys\nif sys.flags.debug:\n    open = print\ndef f(): return open",
    ],
)
def test_a_name_that_is_sometimes_the_builtin_is_refused(project, lib):
    project({"lib.py": lib}).refuses("rename", "lib.open", "new", match="may still be the builtin", force=True)


def test_a_name_that_a_star_supplies_before_it_is_redefined(project):
    p = project({"base.py": LIB, "lib.py": "from base import *\nfirst = old\ndef old(): ..."})
    p.refuses("rename", "lib.old", "new", match="lib.py:2")
    jodpy.rename("base.old", "_new")
    assert p["lib.py"].startswith("from base import *\nfrom base import _new as old\n")


def test_a_word_that_a_later_star_import_replaces_is_refused(project):
    p = project({"base.py": LIB, "lib.py": "def old(): ...\nfrom base import *\nX = old()\n"})
    p.refuses("rename", "lib.old", "new", match="lib.py:2: this may replace old", force=True)


def test_strings_that_cannot_reach_the_word_are_no_obstacle(project):
    lib = """
        import functools
        def logged(f):
            @functools.wraps(f)
            def inner(row):
                if not row:
                    raise ValueError(f.__name__)
                return f(row)
            return inner
        @logged
        def total(row):
            return row["total"]
        other = 1
    """
    p = project({"lib.py": lib, "main.py": "import lib\nprint(lib.total({'total': getattr(lib, 'other')}))\n"})
    jodpy.rename("total", "amount")
    assert 'row["total"]' in p["lib.py"]
    p.works()


def test_force_changes_the_strings_that_surely_name_the_word(project):
    main = "import lib, pkgutil\nprint(getattr(lib, 'old')(), pkgutil.resolve_name('lib:old')())\n"
    p = project({"lib.py": LIB, "main.py": main})
    jodpy.rename("old", "new", force=True)
    p.expect({"lib.py": LIB.replace("old", "new"), "main.py": main.replace("old", "new")})


def test_a_user_in_another_dictionary_is_refused(project, write):
    p = project({"lib.py": LIB})
    jodpy.newd("team")
    with jodpy.using("team"):
        put(write({"job.py": "from lib import old\n"}, "team"))
    with jodpy.using("mine", "team"):
        p.refuses("rename", "old", "new", match="job.py:1: is in dictionary team")
    with jodpy.using("team", "mine"), pytest.raises(jodpy.JodError, match="only team is written"):
        jodpy.rename("old", "new")


def test_a_dry_run_shows_the_diff_and_a_real_one_is_one_revision(project, jod):
    p = project({"lib.py": LIB, "main.py": "from lib import old\nprint(old())\n"})
    shown = jod("rename", "old", "new", "--dry-run").stdout
    assert "-from lib import old\n-print(old())\n+from lib import new\n+print(new())\n" in shown
    assert p.files == p.first
    assert jod("rename", "old", "new").stdout == "renamed lib.old to new: 2 modules changed (revision 2)\n"


def test_a_document_that_refers_to_the_old_name_is_named(project):
    project({"a.py": "def price(): ...\ndef total(): ...\n"})
    jodpy.doc("a.total", text="Adds up each `price`.")
    jodpy.doc("module:a", text="The price is right.")
    assert jodpy.rename("price", "fee").notes == [
        "the document of word:a.total still says price; prose is not rewritten"
    ]


def test_a_computed_query_stops_the_rename_of_what_it_is_likely_to_name(project):
    lib = "LIMIT = 1\ndef odd(n): ...\ndef tidy(n): ...\ndef pick(frame, rule): return frame.query(rule)\n"
    p = project({"lib.py": lib, "rules.py": "RULE = '@odd(n)'\n"})

    p.refuses("rename", "LIMIT", "MOST", match="lib.py:4")
    p.refuses("rename", "odd", "uneven", match="lib.py:4")
    assert "if its input says @tidy" in "".join(jodpy.rename("tidy", "clean").notes)
