import subprocess
import sys
from pathlib import Path

import pytest

import jodpy

MONEY = '''\
"""Money."""
import re
from   decimal import Decimal   # odd spacing stays

import rates
from rates import VAT as TAX

SIGN = re.compile("[$]")  # what to drop


class Amount:
    """A stored class."""

    cents = 100


# Reads a price.
def parse(text):
    return Decimal(SIGN.sub("", text)) * TAX * rates.ONE


def total(texts):
    return sum(map(parse, texts))
'''


@pytest.fixture
def session(prompt, write):
    jodpy.put(write({"money.py": MONEY, "rates.py": "VAT = 2\nONE = 1\n"}))
    prompt.run("%load_ext jodpy")
    return prompt


def own_names(session):
    return session.value("sorted(each for each in get_ipython().run_line_magic('who_ls', ''))")


def test_a_word_put_in_one_session_runs_in_another_and_in_a_script(terminal, kernel):
    kernel.run("import re\nSPACE = re.compile(r'\\s+')\ndef squeeze(text: str): return SPACE.sub(' ', text)")
    kernel.run("%load_ext jodpy\n%jod put squeeze")

    terminal.run("%load_ext jodpy\n%jod get squeeze\n%jod mls --main squeeze -o squeeze.py")

    assert terminal.value("squeeze('a   b')") == "'a b'"
    assert subprocess.check_output([sys.executable, "-I", "squeeze.py", "a   b"], text=True) == "a b\n"


def test_get_keeps_what_words_need_out_of_the_session(session):
    session.run("SIGN = 'mine'; total = 0; sum = None")

    said = session.run("%jod get total").text

    assert said == "defined total\nreplaced total\n"
    assert own_names(session) == "['SIGN', 'sum', 'total']"
    assert session.value("total(['$1']), SIGN") == "(Decimal('2'), 'mine')"


def test_get_takes_a_group_without_running_its_ending(session):
    jodpy.grp("prices", "parse", "Amount", post="raise SystemExit('the job')")
    session.run("%jod get prices")

    assert own_names(session) == "['Amount', 'parse']"


def test_getrx_defines_what_words_need_and_they_follow_the_session(session):
    session.run("import re; SIGN = 'mine'")

    assert "replaced SIGN\n" in session.run("%jod getrx total").text
    session.run("def parse(text): return 5")
    assert session.value("total('ab'), Decimal(1)") == "(10, Decimal('1'))"


def test_a_getrx_that_fails_leaves_the_session_as_it_was(session):
    jodpy.put(text="A = 1\nB = A / 0\n")
    session.run("A = 'mine'; sum = 0")

    failure = session.run("%jod getrx B", ok=False).text
    assert "B = A / 0" in failure
    assert "typer" not in failure
    assert "Run `del sum`" in session.run("%jod getrx total", ok=False).text
    assert (own_names(session), session.value("A")) == ("['A', 'sum']", "'mine'")


def test_help_tracebacks_and_the_debugger_show_the_stored_source(session):
    session.run("%jod get parse Amount SIGN")

    assert "# Reads a price.\ndef parse(text):" in session.run("parse??").text
    assert "cents = 100" in session.run("Amount??").text
    assert "# what to drop" in session.run("SIGN??").text
    failure = session.run("parse(None)", ok=False).text
    assert "jod:mine/money.py:19" in failure
    assert 'return Decimal(SIGN.sub("", text))' in failure
    debugged = session.run("""
        import io, sys
        from IPython.core.debugger import Pdb
        debugger = Pdb(stdin=io.StringIO("ll\\nq\\n"), stdout=sys.stdout)
        debugger.use_rawinput = False
        debugger.reset(); debugger.interaction(None, sys.last_traceback)
    """).text
    assert "18 def parse(text):" in debugged


def edit(session, name, old, new):
    cell = session.run(f"%jod get --edit {name}").next_input
    assert old in cell
    session.run(cell.replace(old, new))


def test_an_edited_word_goes_back_into_its_module_and_no_other_byte_changes(session):
    edit(session, "parse", "* TAX", "* TAX * 10")
    assert session.value("parse('$1')") == "Decimal('20')"

    assert "changed  money.parse" in session.run("%jod put parse").text
    assert jodpy.get("module:money") == MONEY.replace("* TAX", "* TAX * 10")
    assert "nothing changed" in session.run("%jod put parse").text


def test_an_edit_brings_its_new_imports_and_helpers_into_the_module(session):
    session.run("import math\ndef double(x): return x * math.floor(2.5)")
    edit(session, "total", "sum(map(parse, texts))", "double(sum(map(parse, texts)))")
    session.run("%jod put total")
    session.run("def double(x): return x * math.floor(3.5)\n%jod put total")

    exec(jodpy.mls("total").text, script := {})
    assert script["total"](["$1"]) == 6
    assert [each.name for each in jodpy.ls("double")] == ["money.double"]


def test_an_edit_of_a_comment_or_of_a_computed_value_is_kept_as_typed(session):
    edit(session, "VAT", "VAT = 2", "VAT = 2  # since May")
    edit(session, "SIGN", '"[$]"', "str(__import__('os').sep)")
    session.run("%jod put VAT SIGN")

    assert jodpy.get("rates.VAT") == "VAT = 2  # since May\n"
    assert jodpy.get("SIGN") == "SIGN = re.compile(str(__import__('os').sep))  # what to drop\n"


def test_an_edit_keeps_every_statement_of_the_word(session, write):
    text = "import sys\n\nif sys.maxsize:\n    def f(): return 1\nelse:\n    def f(): return 2\nf.kind = 'a'\n"
    jodpy.put(write({"branches.py": text}))
    edit(session, "f", "return 1", "return 3")
    session.run("%jod put f")

    assert "return 3\nelse:\n    def f(): return 2" in jodpy.get("module:branches")
    assert jodpy.get("module:branches").count("f.kind") == 1


def test_an_edited_loose_word_keeps_its_imports_and_links(session):
    jodpy.put(
        text="from math import pi\nfrom rates import ONE\n\n\n# Round.\ndef area(r): return int(pi * r * VAT) * ONE\n"
    )
    edit(session, "area", "pi * r", "pi * r * r")
    session.run("%jod put area")

    assert jodpy.get("area").startswith("from math import pi\nfrom rates import ONE\n\n\n# Round.\n")
    exec(jodpy.mls("area").text, script := {})
    assert script["area"](2) == 25
    assert [each.name for each in jodpy.ls() if "VAT" in each.name] == ["rates.VAT"]


def test_a_word_with_lazy_annotations_can_be_edited(session, write):
    text = "from __future__ import annotations\n\nclass Node:\n    def next(self) -> Node: return 1\n"
    jodpy.put(write({"nodes.py": text}))
    session.run("%jod get --edit Node")
    edit(session, "Node", "return 1", "return 2")
    session.run("%jod put Node")

    assert jodpy.get("module:nodes") == text.replace("return 1", "return 2")


def test_an_edit_does_not_revert_what_was_stored_meanwhile(session, write):
    edit(session, "VAT", "2", "3")
    jodpy.put(write({"rates.py": "VAT = 4\nONE = 1\n"}) / "rates.py")

    assert "was changed in the dictionary" in session.run("%jod put VAT", ok=False).text
    session.run("%jod put VAT --replace")
    assert jodpy.get("VAT") == "VAT = 3\n"


def test_an_edit_is_refused_if_a_name_means_something_else_in_the_module(session):
    session.run("from fractions import Fraction as Decimal")
    edit(session, "total", "sum(", "Decimal(1) + sum(")

    assert (
        "Decimal means one thing in the session and another in module money"
        in session.run("%jod put total", ok=False).text
    )
    assert jodpy.get("module:money") == MONEY


def test_fetched_words_are_not_copied_by_a_put(session):
    session.run("%jod getrx total\ndef gross(texts): return total(texts) + Decimal(1)")

    assert session.run("%jod put gross total").text.split()[:4] == ["added", "gross", "unchanged", "money.total"]
    exec(jodpy.mls("gross").text, script := {})
    assert script["gross"](["$1"]) == 3


def test_a_fetched_class_that_was_patched_is_not_passed_off_as_unchanged(session):
    session.run("%jod get Amount")
    session.run("Amount.cents = 1")

    assert "was changed after it was fetched" in session.run("%jod put Amount", ok=False).text


def test_a_redefined_word_changes_its_module_only_when_it_is_named(session):
    session.run("%jod get VAT")
    session.run("VAT = 3\ndef gross(x): return x * VAT")

    assert "would also change rates.VAT" in session.run("%jod put gross", ok=False).text
    assert "changed  rates.VAT" in session.run("%jod put gross VAT").text


def test_a_new_word_that_only_shares_a_name_is_stored_loose(session):
    session.run("%jod get reb VAT")
    session.run("del VAT")
    session.run("VAT = 3\ndef reb(): pass\n%jod put reb VAT")

    assert {"reb", "VAT", "rates.VAT"} <= {each.name for each in jodpy.ls()}
    assert "utils.text.reb" not in {each.name for each in jodpy.ls()}


def test_a_name_that_shares_its_statement_is_never_lost(session, write):
    jodpy.put(write({"pair.py": "LOW, HIGH = 1, 2\n"}))
    jodpy.put(text="LEFT, RIGHT = 1, 2\n")
    session.run("%jod get LOW")
    assert "HIGH, which would be lost" in session.run("LOW = 0\n%jod put LOW", ok=False).text

    for name in ("HIGH", "RIGHT"):
        edit(session, name, "2", "3")
        session.run(f"%jod put {name}")

    assert (jodpy.get("module:pair"), jodpy.get("RIGHT")) == ("LOW, HIGH = 1, 3\n", "LEFT, RIGHT = 1, 3\n")


@pytest.mark.parametrize("command", ["get", "getrx", "get --edit"])
def test_a_carried_word_is_fetched_and_known_as_stored(prompt, write, command):
    code = "import sys\nRATE = 2\ndef scaled(n):\n    return n * sys.modules[__name__].RATE, eval('RATE')\n"
    jodpy.put(write({"reflective.py": code}))
    prompt.run("%load_ext jodpy")

    prompt.run(f"%jod {command} scaled")
    prompt.run("def twice(n): return scaled(n)[0] * 2")
    prompt.run("%jod put twice")

    assert prompt.value("scaled(3)") == "(6, 2)"
    assert sorted(row.name for row in jodpy.ls()) == ["reflective.RATE", "reflective.scaled", "twice"]


def test_a_put_in_a_project_writes_its_files(prompt, write):
    write({"rates.py": "RATE = 2\n"}, ".")
    jodpy.init()
    prompt.run("%load_ext jodpy")
    write({"rates.py": "RATE = 3\n"}, ".")

    prompt.run("%jod get RATE")
    prompt.run("def scaled(n): return n * RATE")
    prompt.run("%jod put scaled")

    assert prompt.value("scaled(1)") == "3"
    assert "def scaled" in Path("jod.d/words/scaled.py").read_text()


SHARED = """\
class Row: pass
SEEN = []
def note(kind): SEEN.append(kind)
note("start")
def make(): note("made"); return Row()
def is_row(thing): return isinstance(thing, Row), SEEN
"""


def test_words_that_are_fetched_one_by_one_share_their_classes_and_values(session, write):
    jodpy.put(write({"rows/__init__.py": SHARED}))
    session.run("%jod get make\nrow = make()\n%jod get is_row\n%jod get Row")

    assert session.value("is_row(row), type(row) is Row") == "((True, ['start', 'made']), True)"

    assert "rows.Row was loaded afresh" in session.run("%jod get is_row").text
    assert session.value("is_row(row)") == "(False, ['start'])"


def test_a_later_get_does_not_disturb_earlier_words_with_names_of_its_own(session, write):
    jodpy.put(write({"a.py": "N = 1\ndef one(): return N, max(1, 2)\n", "b.py": "N = 2\ndef two(): return N\n"}))
    jodpy.put(text="def max(*_): return 'stored'\ndef three(): return max()\n")
    session.run("%jod get one\n%jod get three\n%jod get two")

    assert session.value("one(), two(), three()") == "((1, 2), 2, 'stored')"


def test_a_change_to_a_fetched_value_shows_in_what_was_made_from_it(session):
    jodpy.put(text="M = {'a': 1}\ndef grow(): M['a'] += 1\n")
    session.run("%jod get M grow\ndef mk(table):\n    n = table['a']\n    return lambda: n\ng = mk(M)")
    session.run("grow()")

    assert "g was defined with an earlier M" in session.run("%jod put g M", ok=False).text


def test_a_put_says_which_fetched_words_keep_the_old_helper(session):
    jodpy.put(text="def heavy(): return 1\ndef report(): return heavy()\n")
    said = session.run("%jod get report\ndef heavy(): return 2\n%jod put heavy").text

    assert "report still uses the old heavy in this session" in said
    assert session.run("%jod get report\nprint(report())").text.split()[-1] == "2"
