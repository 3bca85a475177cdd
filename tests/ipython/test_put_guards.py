import pytest

import jodpy


def test_a_module_cell_is_refused_if_it_uses_a_literal_as_a_password(terminal):
    terminal.run("%load_ext jodpy")
    said = terminal.run("%%jod --as m\np = 'hunter2-xyz'\ndef f(): return dict(password=p)", ok=False).text
    assert "looks like a credential" in said
    assert "hunter2" not in said
    assert jodpy.ls() == []


def test_a_put_says_that_a_fetched_word_has_changed_in_the_dictionary(terminal):
    jodpy.put(text="def f(): return 1")
    terminal.run("%load_ext jodpy\n%jod get f\ndef g(): return f()")
    assert "note" not in terminal.run("%jod put g").text
    jodpy.put(text="def f(): return 5")
    assert "the stored f has changed" in terminal.run("%jod put g").text


def test_a_change_to_a_value_that_a_fetched_word_uses_must_be_put_too(terminal):
    jodpy.put(text="M = {'a': 1}\ndef f(): return M")
    terminal.run("%load_ext jodpy\n%jod get f M\nM['b'] = 2\ndef g(): return f()")
    assert "M was changed after it was fetched" in terminal.run("%jod put g", ok=False).text
    assert "M was changed" not in terminal.run("%jod put g M").text


def test_ordinary_logins_and_shared_inputs_are_not_refused(terminal):
    terminal.run("""
        import os
        os.environ["JOB_PASSWORD"] = "hunter2-xyz"
        AUTH = ("bob", os.environ["JOB_PASSWORD"])
        def connect(host, user, password): return host
        def f(): return connect("db", *AUTH), connect("db", "bob", os.environ["JOB_PASSWORD"])
        def lookup(table): return lambda key: table[key]
        M = {"a": 1}
        g = lookup(M)
    """)
    terminal.run("M.update(b=2)\ng = lookup(M)\n%load_ext jodpy")
    terminal.run("%jod put f g")
    assert "hunter2" not in jodpy.getrx("f", "g")
    assert terminal.restart().run("%load_ext jodpy\n%jod get g\nprint(g('b'))").text.split()[-1] == "2"


def test_a_needed_word_replaces_only_what_this_session_stored(terminal):
    jodpy.put(text="RATE = 1")
    terminal.run("%load_ext jodpy\nRATE = 2\ndef fee(x): return x * RATE")
    assert "would also change RATE, which is stored differently" in terminal.run("%jod put fee", ok=False).text
    assert jodpy.get("RATE") == "RATE = 1"

    terminal.run("%jod put fee RATE")
    terminal.run("RATE = 3\n%jod put fee")
    assert jodpy.get("RATE") == "RATE = 3\n"

    jodpy.put(text="RATE = 4")
    terminal.run("%jod put fee", ok=False)


def test_a_setting_is_kept_by_a_module_and_passed_over_only_on_purpose(terminal):
    terminal.run("%load_ext jodpy")
    cell = "import decimal\ndecimal.getcontext().prec = 4\ndef third(): return decimal.Decimal(1) / 3"
    assert "belongs to no word" in terminal.run(f"%%jod\n{cell}", ok=False).text
    terminal.run(f"%%jod --as money\n{cell}")
    terminal.run("def both(): return str(third() + decimal.Decimal(1) / 7)\n%jod put both")
    assert "is left out" in terminal.run("%%jod\ndef one(): return decimal.Decimal(1)").text

    assert terminal.restart().run("%load_ext jodpy\n%jod get both").ok
    assert terminal.value("both()") == "'0.4762'"


def test_an_unknown_call_whose_result_is_never_read_is_taken_for_set_up(terminal):
    terminal.run("%load_ext jodpy\nimport libcst\nchosen = libcst.parse_expression('1')")
    terminal.run("def parse(text): return libcst.parse_module(text)")

    assert "call of libcst.parse_expression" in terminal.run("%jod put parse", ok=False).text
    terminal.run("print(chosen)\n%jod put parse")


@pytest.mark.parametrize(
    ("cell", "what"),
    [
        ("tree = libcst.parse_expression('1')\nprint(tree)", "call of libcst.parse_expression"),
        ("libcst.parse_expression('1')", "call of libcst.parse_expression"),
        ("class Visitor(libcst.CSTVisitor): ...", "call of libcst.CSTVisitor"),
        ("import csv\ncsv.field_size_limit(csv.field_size_limit());", "call of csv.field_size_limit (In [2])"),
        ("import wcwidth", "import of wcwidth"),
    ],
)
def test_a_put_names_what_may_be_set_up_without_refusing(terminal, cell, what):
    terminal.run("%load_ext jodpy\nimport libcst\ndef parse(text): return libcst.parse_module(text)")
    terminal.run(cell)
    assert f"note: the session's {what} may be set-up" in terminal.run("%jod put parse").text


def test_trying_a_word_out_and_using_other_libraries_gives_no_note(terminal):
    terminal.run("%load_ext jodpy\nimport libcst, yaml\ndef parse(text): return libcst.parse_module(text)")
    terminal.run("print(parse('1'), libcst.parse_module('2'), yaml.compose('3'))")
    assert "note" not in terminal.run("%jod put parse").text


@pytest.mark.parametrize("cell", ["N = csv.TRAP = 1", "csv.TRAP, N = 1, 2", "setattr(csv, 'TRAP', 1)"])
def test_any_assignment_to_a_library_that_the_words_import_is_set_up(terminal, cell):
    terminal.run(f"%load_ext jodpy\nimport csv\n{cell}\ndef f(): return vars(csv)")
    assert "belongs to no word" in terminal.run("%jod put f", ok=False).text
