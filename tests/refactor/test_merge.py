from pathlib import Path

import pytest

import jodpy

CLEAN = "import re\n\nGAP = %r\n\n\ndef %s(%s):\n    return re.sub(GAP, '', %s)\n"


def clean(name="clean", parameter="text", gap=" "):
    return CLEAN % (gap, name, parameter, parameter)


def test_callers_move_and_the_copies_go(project):
    p = project(
        {
            "a.py": clean(),
            "b.py": clean("tidy", "s") + "\n\ndef run():\n    return tidy('b b')\n",
            "c.py": clean(),
            "main.py": "import b\nfrom b import tidy\nfrom c import clean\n"
            "print(tidy('1 2'), clean('3 4'), b.tidy('5 6'), b.run())\n",
        }
    )
    jodpy.grp("job", "a.clean", "tidy", "c.clean")
    jodpy.merge("a.clean", "tidy", "c.clean")
    assert p["b.py"] == "from a import clean\n\nGAP = ' '\n\n\ndef run():\n    return clean('b b')\n"
    assert p["c.py"] == "GAP = ' '\n"
    assert jodpy.grp("job")[0].words == ["a.clean"]
    p.works()


def test_a_user_of_both_ends_with_one_import(project):
    main = "from a import clean\nfrom b import tidy\nprint(clean('a b'), tidy('c d'))\n"
    p = project({"a.py": clean(), "b.py": clean("tidy"), "main.py": main})
    jodpy.merge("clean", "tidy")
    assert p["main.py"] == "from a import clean\nprint(clean('a b'), clean('c d'))\n"


def test_where_the_kept_name_is_taken_the_old_one_stays(project):
    p = project({"a.py": clean(), "main.py": clean("tidy") + "clean = tidy('a b')\nprint(clean)\n"})
    jodpy.merge("a.clean", "tidy")
    assert "from a import clean as tidy\n" in p["main.py"]
    p.works()


def test_copies_in_one_module(project):
    a = "__all__ = ['f', 'g']\ndef f(x): return x\ndef g(y): return y\n"
    p = project({"a.py": a, "main.py": "from a import f, g\nprint(f(1), g(2))\n"})
    jodpy.merge("f", "g")
    p.expect({"a.py": "__all__ = ['f']\ndef f(x): return x\n", "main.py": "from a import f\nprint(f(1), f(2))\n"})


def test_equal_text_with_other_constants_is_refused_with_their_diff(project):
    p = project({"a.py": clean(), "b.py": clean(gap="-")})
    assert "-GAP = ' '\n+GAP = '-'" in p.refuses("merge", "a.clean", "b.clean", match="differ in what they depend on")
    jodpy.merge("a.clean", "b.clean", force=True)
    assert "def" not in p["b.py"]


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("def f(): return 1", "def f(): return 1.0", r"-def f\(\): return 1\n\+def"),
        ("def f(a, b): return a - b", "def f(a, b): return b - a", "differ"),
        (
            "from math import floor as r\ndef f(x): return r(x)",
            "from math import ceil as r\ndef f(x): return r(x)",
            "imports",
        ),
        ("def f(): return __name__", "def f(): return __name__", "differ"),
        ("f, g = 1, 2", "g, f = 1, 2", "differ"),
        ("def f(a): return a", "def f(b): return b\nf(b=1)", "other names for its parameters"),
        ("S = set()\ndef f(x): S.add(x)", "S = set()\ndef f(x): S.add(x)", "each copy has its own"),
        ("N = object()\ndef f(x): return x is N", "N = object()\ndef f(x): return x is N", "each copy has its own"),
        ("def f(seen=[]): seen.append(1)", "def f(seen=[]): seen.append(1)", "each copy has its own"),
        ("class E(Exception): ...\ndef f(): raise E", "class E(Exception): ...\ndef f(): raise E", "another class"),
        ("def f(): ...\nprint('job')", "def f(): ...\nf()", "would now run when b"),
        ("import b\ndef f(): ...", "def f(): ...\nf()", "import"),
        ("def f(): ...", "def f(): ...\nglobals()[input()]\nimport b\ngetattr(b, 'f')", "b.py"),
    ],
)
def test_a_merge_that_could_change_a_result_is_refused(project, a, b, message):
    project({"a.py": a, "b.py": b}).refuses("merge", "a.f", "b.f", match=message)


def test_a_word_cannot_be_kept_where_it_cannot_be_imported(project):
    p = project({"month-end.py": "def f(): ...\n", "b.py": "def f(): ...\nf()\n"})
    p.refuses("merge", "month_end.f", "b.f", match="would have to import month-end.py")


def test_copies_in_separate_jobs_may_hand_their_tables_to_a_library(project):
    tidy = "COLUMNS = ['id']\ndef tidy(frame):\n    return frame.select(COLUMNS)\n"
    p = project(
        {"lib.py": tidy, "daily.py": "from lib import tidy\ntidy(load())\n", "weekly.py": tidy + "tidy(load())\n"}
    )
    assert jodpy.merge("lib.tidy", "weekly.tidy", dry_run=True).modules == ["weekly"]
    Path("src/both.py").write_text("import daily, weekly\n")
    jodpy.put("src")
    p.first = p.files
    p.refuses("merge", "lib.tidy", "weekly.tidy", match="COLUMNS holds state")


def test_what_only_the_copy_used_is_named(project):
    text = "PHONE = '1'\ndef f(): return PHONE\n"
    project({"a.py": text, "b.py": text, "main.py": "import b\nprint(b.f())"})
    assert [note[:29] for note in jodpy.merge("a.f", "b.f").notes] == ["nothing uses b.PHONE any more"]


def test_comments_that_only_the_copy_had_are_mentioned(project):
    project({"a.py": "def f(): ...\n", "b.py": "# Agreed with finance.\ndef f(): ...\n"})
    assert jodpy.merge("a.f", "b.f").notes == ["the comment at b.py:1 was deleted with its code; see `jod diff`"]


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("from a import h\n", "from a import h, f, g\n"),
        ("from a import h  # noqa\n", "from a import h  # noqa\nfrom a import f, g\n"),
        ("from a import h as h\n", "from a import h as h\nfrom a import f, g\n"),
        ("from a import h\nimport os\n", "from a import h\nimport os\nfrom a import f, g\n"),
    ],
)
def test_one_merge_after_another_adds_to_one_import(project, first, expected):
    copies = "def f(): return 1\ndef g(): return 2\n"
    p = project({"a.py": f"{copies}h = k = 3\n", "main.py": f"{first}{copies}print(f(), g(), h)\n"})
    jodpy.merge("a.f", "main.f")
    jodpy.merge("a.g", "main.g")
    assert p["main.py"] == f"{expected}print(f(), g(), h)\n"
    p.works()
