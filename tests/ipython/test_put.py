import json

import pytest

import jodpy


@pytest.fixture
def session(prompt):
    prompt.run("%load_ext jodpy")
    return prompt


def names():
    return sorted(each.name for each in jodpy.ls())


def test_put_lists_what_it_stored_and_a_second_put_changes_nothing(session):
    session.run("RATE = 2\ndef total(x): return x * RATE")

    assert session.run("%jod put total  # it's done").text.split() == (
        "added RATE added total mine: 2 words stored (revision 1)".split()
    )
    assert "mine: nothing changed" in session.run("%jod put total").text
    assert json.loads(session.run("%jod put total --json").text)["revision"] is None


def test_a_put_in_the_defining_cell_sees_only_what_has_run(session):
    session.run("def f(): return 1\n%jod put f\ndef f(): return 2")

    assert jodpy.get("f") == "def f(): return 1\n"


def test_a_cell_without_history_is_found_by_its_code(session):
    session.run("from math import pi\ndef f(): return int(pi)", history=False)
    session.run("%jod put f")

    assert jodpy.getrx("f").startswith("from math import pi")


def test_running_a_definition_again_settles_a_tie(session):
    session.run("def tag(n): return lambda c: c")
    session.run("@tag(1)\nclass C: pass")
    session.run("if True:\n    @tag(2)\n    class C: pass")
    assert "could have been defined by" in session.run("%jod put C", ok=False).text

    session.run("@tag(2)\nclass C: pass")
    session.run("%jod put C")

    assert jodpy.get("C").startswith("@tag(2)")


def test_a_failed_cell_counts_up_to_the_line_that_failed(session):
    session.run("%xmode Minimal\ndef tag(n): return lambda c: c")
    session.run("@tag(1)\nclass C: pass")
    session.run("@tag(2)\nclass C: pass\n@tag(1 / 0)\nclass C: pass\n@tag(4)\nclass C: pass", ok=False)
    session.run("%xmode Context\n%jod put C")

    assert jodpy.get("C").startswith("@tag(2)")


def test_the_cell_magic_runs_the_cell_and_stores_its_words_as_typed(session):
    session.run("LIMIT = 3")
    said = session.run("""
        %%jod
        import sqlite3, time
        # When it started.
        STARTED = time.time()
        db = sqlite3.connect(":memory:")
        def f(): return LIMIT
        for n in range(2): pass
        print("ran", f())
    """).text

    assert "ran 3" in said
    assert names() == ["LIMIT", "STARTED", "db", "f"]
    assert jodpy.get("STARTED") == "import time\n\n\n# When it started.\nSTARTED = time.time()\n"
    assert "print" not in jodpy.getrx("f", "db")

    session.run("def g(): return db, STARTED\n%jod put g")
    assert "time.time()" in jodpy.getrx("g")
    jodpy.delete("g", "db")
    assert "g uses db, which no open dictionary holds" in session.run("%jod put g", ok=False).text


def test_the_cell_magic_writes_out_a_value_that_a_call_changed(session):
    session.run("%%jod\nSEEN = []\ndef fill(): SEEN.append(1)\nfill()")

    assert jodpy.get("SEEN") == "SEEN = [1]\n"


def test_the_cell_magic_does_not_keep_text_that_would_give_another_value(session):
    session.run("""
        %%jod
        from functools import singledispatch
        def size(): return len(A)
        A = [1]
        B = size()
        A.append(2)
        @singledispatch
        def show(x): return "any"
        @show.register
        def _(x: int): return "int"
    """)

    jodpy.get("A", "B", "show", into=(words := {}))
    assert (words["A"], words["B"], words["show"](1)) == ([1, 2], 1, "int")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%jod\ndef f(): pass\n1 / 0", "nothing was stored"),
        ("%%jod\nprint(1)", "defines no word"),
        ("%%jod\nPASSWORD = 'hunter2-xyz'", "from the environment"),
        ("%%jod --as job\nPASSWORD = 'hunter2-xyz'", "from the environment"),
        ("%%jod --as job\nx = !echo", "shell command"),
        ("PASSWORD = 'hunter2-xyz'\nimport jodpy; jodpy.put('PASSWORD')", "from the environment"),
        ("clean = 1\n%jod put claen", "Did you mean clean?"),
        ("from math import sqrt\n%jod put sqrt", "sqrt is imported"),
        ("import json\n%jod put json", "json is imported"),
        ("%jod put", "error: missing argument"),
        ("%jod put -", "no standard input"),
        ("%jod put 'f", "no closing quotation"),
        ("%jod get nothing", "is named 'nothing'"),
        ("%jod putt", "Did you mean put?"),
    ],
)
def test_a_refusal_fails_the_cell_stores_nothing_and_echoes_no_secret(session, cell, message):
    said = session.run(cell, ok=False).text

    assert message in said
    assert "hunter2" not in said
    assert "jodpy/" not in said or "1 / 0" in cell
    assert names() == []


def test_a_cell_stored_as_a_module_keeps_the_order_of_its_registry(session):
    session.run("""
        %%jod --as steps
        STEPS = []
        def step(f):
            STEPS.append(f)
            return f
        @step
        def z(x): return x + 1
        @step
        def a(x): return x * 2
    """)
    session.run("def order(): return [each.__name__ for each in STEPS]\n%jod put order")

    exec(jodpy.mls("order").text, script := {})
    assert script["order"]() == ["z", "a"]


def test_files_are_put_as_in_a_terminal(session, write):
    write({"daily.py": "def clean(): pass\n"})
    session.run("job = 1\n%jod put src/daily.py --as job")
    assert names() == ["job.clean"]

    assert "Write word:src or ./src" in session.run("src = 1\n%jod put src", ok=False).text
    assert "either files or" in session.run("%jod put job ./src", ok=False).text
    session.run("%jod put word:src")
    assert jodpy.get("word:src") == "src = 1\n"


def test_a_pulled_in_word_does_not_change_what_other_sessions_stored(session):
    jodpy.put(text="RATE = 1\ndef tax(x): return x * RATE\n")
    session.run("RATE = 2\ndef fee(x): return x + RATE")

    assert "is used by tax" in session.run("%jod put fee", ok=False).text
    assert names() == ["RATE", "tax"]
    assert "changed  RATE" in session.run("%jod put fee RATE").text


def test_names_keep_the_meaning_that_they_have_in_the_session(session, write):
    jodpy.put(write({"a.py": "def clean(): return 'a'\n", "b.py": "def clean(): return 'b'\n"}))
    jodpy.put(text="def max(*_): return 'stored'\n")
    session.run("%jod get b.clean\ndef f(): return clean(), max(1, 2)\n%jod put f")
    exec(jodpy.mls("f").text, script := {})
    assert script["f"]() == ("b", 2)

    session.restart().run("%load_ext jodpy")
    session.run("def clean(): return 'own'\ndef f(): return clean(), max(1, 2)\n%jod put f")
    exec(jodpy.mls("f").text, script := {})
    assert script["f"]() == ("own", 2)


def test_put_tells_of_what_a_script_would_lack(session, write):
    write({"nearby_helpers.py": "def one(): return 1\n"}, ".")
    session.run("import sys, os; sys.path.append(os.getcwd()); sys.modules.pop('nearby_helpers', None)")
    said = session.run("from nearby_helpers import one\ndef f(): return one() + later()\n%jod put f").text

    assert "f uses later, which is defined neither" in said
    assert "`%jod put nearby_helpers.py` stores it" in said


def test_a_word_can_be_put_from_inside_another_module(prompt):
    prompt.run("import jodpy\nclass E(Exception): pass\ndef f(): raise E")
    prompt.run("import cProfile; cProfile.Profile().runcall(jodpy.put, f)")

    assert names() == ["E", "f"]


def test_the_functions_need_no_extension(prompt):
    prompt.run("from jodpy import put, get, getrx, grp, mls, hlpnl")
    prompt.run("RATES = {'a': 2}\nN = 5\ndef total(k):\n    'Adds up.'\n    return RATES[k]")
    prompt.run("put(total, RATES, 'N'); grp('sums', 'total')")

    prompt.restart().run("from jodpy import get, getrx, hlpnl, mls; get('sums')")
    assert prompt.value("total('a'), 'RATES' in globals(), hlpnl('sums')[0].summary") == "(2, False, 'Adds up.')"
    prompt.run("getrx('total'); mls('sums', out='sums.py')")
    assert prompt.value("RATES") == "{'a': 2}"


@pytest.mark.parametrize("change", ["setattr(K, 'ra' + 'tes', [1])", "def fill(cls): cls.rates.append(1)\nfill(K)"])
def test_a_cell_is_not_stored_without_what_its_other_statements_did_to_a_class(terminal, change):
    terminal.run("%load_ext jodpy")
    terminal.run(f"%%jod\nclass K:\n    rates = []\n{change}")

    exec(jodpy.mls("K").text, script := {})

    assert script["K"].rates == [1]
