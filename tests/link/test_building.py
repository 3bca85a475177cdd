"""What surrounds the linked code: the header, options, files on disk, and explanations."""

import json
import os
import re
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

import linking
import pytest

import jodpy
from jodpy.errors import BadSource, JodError, Refusal, UsageError
from jodpy.link.recipe import Recipe
from jodpy.link.verify import verify

TAX = {
    "tax.py": '''
        from pathlib import Path

        RATE = 0.25  # Agreed with finance.
        ZIP = "00000"
        STRICT = False
        FOLDER = Path("/data") / "tax"
        KINDS = ["food"]
        KINDS.append("tools")
        LOW, HIGH = 1, 9

        def gross(net):
            """Add the tax."""
            return net * (1 + RATE)

        def settings():
            return ZIP, STRICT, FOLDER.name, KINDS, LOW, HIGH

        def spare():
            return 1
    ''',
    "bill.py": '''
        from tax import gross

        def total(amounts):
            """Sum with tax."""
            return sum(map(gross, amounts))
    ''',
}


@pytest.fixture
def tax(write):
    jodpy.put(write(TAX))


def loaded(built):
    names = {"__name__": "built"}
    exec(built.text, names)
    return names


def metadata(built):
    block = re.search(r"(?ms)^# /// script$(.*?)^# ///$", built.text)[1]
    return tomllib.loads(block.replace("\n# ", "\n"))


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def test_the_header_lists_the_interface_with_its_summaries(tax):
    jodpy.grp("billing", "total", "gross", iface=["total"])
    jodpy.doc("group:billing", summary="Bills with coding: latin-1 in them.")

    text = jodpy.mls("billing").text

    assert "# billing: Bills with coding: latin-1 in them.\n#\n# Interface:\n#   total  Sum with tax.\n#\n" in text
    assert "coding" not in "".join(text.splitlines()[:2])


def test_the_same_input_gives_the_same_bytes_in_any_process(tax, jod, monkeypatch):
    texts = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        texts.add(jod("mls", "tax", "total").stdout)
    assert texts == {jodpy.mls("tax", "bill.total").text}


def test_a_distribution_is_named_only_if_it_is_installed_or_declared(write):
    source = """
        import absent_driver, json
        from markdown_it import MarkdownIt
        try:
            import pygments
        except ImportError:
            pygments = None
        def run():
            return absent_driver, json, MarkdownIt, pygments
    """
    jodpy.put(write({"job.py": source}))

    built = jodpy.mls("job.run")
    assert metadata(built) == {"requires-python": ">=3.11", "dependencies": ["markdown-it-py"]}
    assert "absent_driver" in built.notes[-1]

    declared = jodpy.mls("job.run", require=["absent-driver>=2", "markdown-it-py<9"])
    assert metadata(declared)["dependencies"] == ["absent-driver>=2", "markdown-it-py<9"]
    with pytest.raises(UsageError, match="not a requirement"):
        jodpy.mls("job.run", require=['x"\nimport os'])


def test_a_scripts_own_metadata_block_counts_as_declared_and_is_not_repeated(write):
    source = '# /// script\n# dependencies = ["absent-driver==1"]\n# ///\nimport absent_driver\nabsent_driver.go()\n'
    jodpy.put(write({"job.py": source}))

    built = jodpy.mls(main="job")

    assert metadata(built)["dependencies"] == ["absent-driver==1"]
    assert built.text.count("# /// script") == 1


def test_define_replaces_a_noun_in_the_type_that_it_has(tax):
    values = ["ZIP=01234", "STRICT=true", "FOLDER=/srv/it's", "KINDS=['x']", "tax.LOW=-3"]

    assert loaded(jodpy.mls("settings", define=values))["settings"]() == ("01234", True, "it's", ["x"], -3, 9)
    assert loaded(jodpy.mls("settings", define=["ZIP=1.10"]))["settings"]()[0] == "1.10"


def test_define_reads_the_type_of_a_computed_noun(write):
    source = """
        import datetime, os, pathlib
        DRY = os.getenv("DRY") == "1"
        PIN = os.environ.get("PIN", "1")
        DAY = datetime.date(2020, 1, 1)
        OUT = pathlib.Path("out")
        LOG = OUT / "log"
        CACHED = os.path.exists("cache")
        NAME = pathlib.Path("name.txt").read_text()
        def show():
            return DRY, PIN, DAY.month, LOG.suffix, CACHED, NAME
    """
    jodpy.put(write({"job.py": source}))

    built = jodpy.mls("job.show", define="DRY=false PIN=12 DAY=2021-02-03 LOG=x.log CACHED=False NAME=a".split())

    assert loaded(built)["show"]() == (False, "12", 2, ".log", False, "a")


@pytest.mark.parametrize(
    ("define", "message"),
    [("RAET=1", "no such noun"), ("ZIP=1", "does not use"), ("RATE", "NOUN=VALUE"), ("RATE=os.system('x')", "float")],
)
def test_a_define_that_would_do_nothing_or_run_code_is_refused(tax, define, message):
    with pytest.raises(UsageError, match=message):
        jodpy.mls("total", define=[define])


def test_a_groups_header_replaces_nouns_and_its_post_processor_ends_the_script(tax):
    header = "# Norway.\nfrom fractions import Fraction\nRATE = Fraction(1, 2)\n"
    jodpy.grp("norway", "total", header=header, post="EXAMPLE = total([2])\n")

    built = jodpy.mls("norway")

    assert loaded(built)["EXAMPLE"] == 3
    assert "# Norway." in built.text
    assert "0.25" not in built.text
    assert loaded(jodpy.mls("norway", define=["tax.RATE=1"]))["EXAMPLE"] == 4


def test_a_module_from_another_root_is_reported_and_can_stay_an_import(write):
    jodpy.put(write({"helpers.py": "def one():\n    return 1\n"}, "library"))
    jodpy.put(write({"job.py": "import helpers\ndef run():\n    return helpers.one()\n"}))

    linked, external = jodpy.mls("job.run"), jodpy.mls("job.run", external=["helpers"])

    assert linked.words == ["helpers.one", "job.run"]
    assert "--external helpers" in linked.notes[0]
    assert external.words == ["job.run"]
    assert "import helpers\n" in external.text


def test_own_root_comes_before_the_standard_library_and_other_roots_after_it(write):
    files = {"csv.py": "def reader(_):\n    return 'own'\n", "mine.py": "import csv\nA = csv.reader([])\n"}
    jodpy.put(write(files, "one"), write({"other.py": "import csv\nB = list(csv.reader(['a,b']))\n"}, "two"))

    names = loaded(jodpy.mls("mine.A", "other.B"))

    assert (names["A"], names["B"]) == ("own", [["a", "b"]])


def test_a_users_own_utils_does_not_break_shipped_words(write):
    jodpy.put(write({"utils.py": "def shout(text):\n    return text.upper()\n"}))

    names = loaded(jodpy.mls("reb", "shout"))

    assert names["shout"](names["reb"]("a   b")) == "A B"


def test_loose_words_link_in_an_order_that_loads():
    jodpy.put(text="def even(n):\n    return n == 0 or odd(n - 1)\ndef odd(n):\n    return n != 0 and even(n - 1)\n")
    jodpy.put(text="SEEN = []\ndef note(f):\n    SEEN.append(f.__name__)\n    return f\n@note\ndef step(): pass\n")
    jodpy.put(text="def report():\n    return TEN, SEEN, reb(' a  b')\nTEN = even(10)\n")

    assert loaded(jodpy.mls("report"))["report"]() == (True, ["step"], "a b")


def test_a_loose_word_gets_the_words_that_its_queries_name():
    jodpy.put(text="import pandas as pd\nLIMIT = 1\nSALES = pd.DataFrame({'n': [1, 2]})\n")
    jodpy.put(text="def large(frame):\n    return frame.query('n > @LIMIT')\n")
    jodpy.put(text="import duckdb\ndef total():\n    return duckdb.sql('select sum(n) from SALES').fetchall()\n")

    assert "LIMIT = 1" in jodpy.mls("large").text
    assert loaded(jodpy.mls("total"))["total"]() == [(3,)]


def test_the_calls_of_a_script_that_were_kept_and_dropped_are_listed(write):
    source = "import logging\nlogging.basicConfig()\ndef tidy(): pass\nprint(tidy())\n"
    jodpy.put(write({"job.py": source}))

    (note,) = jodpy.mls("tidy").notes

    assert note.splitlines()[1:] == ["  kept    job.py:2: logging.basicConfig()", "  dropped job.py:4: print(tidy())"]


def test_why_shows_the_chain_to_a_word_or_a_statement(tax):
    assert [tuple(step) for step in jodpy.why("total", "RATE")] == [
        ("is a root", "bill.total", "bill.py:3"),
        ("uses", "tax.gross", "tax.py:11"),
        ("uses", "tax.RATE", "tax.py:3"),
    ]
    assert jodpy.why("settings", "tax:8")[-1] == ("may be changed by", '`KINDS.append("tools")`', "tax.py:8")
    with pytest.raises(JodError, match=r"tax\.spare is not in"):
        jodpy.why("total", "spare")


def test_status_names_the_words_through_which_a_script_is_stale(tax):
    jodpy.mls("total", out="bill.py", define=["RATE=0.5"])

    edit("src/tax.py", "def spare():\n    return 1", "def added(): pass\n\ndef spare():\n    return 2")
    jodpy.put("src")
    assert jodpy.status() == [("bill.py", "fresh", "")]
    jodpy.mls("total", out="bill.py", define=["RATE=0.5"], check=True)

    edit("src/tax.py", "1 + RATE", "RATE + 1")
    assert jodpy.status("bill.py") == [("bill.py", "stale", "src/tax.py was edited, and waits for `jod sync`")]
    jodpy.put("src")
    assert jodpy.status() == [("bill.py", "stale", "gross")]
    with pytest.raises(JodError, match="is stale: gross"):
        jodpy.mls("total", out="bill.py", define=["RATE=0.5"], check=True)


def test_a_script_edited_by_hand_is_reported_and_not_overwritten(tax):
    jodpy.mls("total", out="bill.py")
    Path("bill.py").write_bytes(Path("bill.py").read_bytes().replace(b"\n", b"\r\n"))
    assert jodpy.status("bill.py")[0].state == "fresh"

    edit("bill.py", "0.25", "0.3")
    assert jodpy.status("bill.py")[0].state == "edited"
    for file, message in (("bill.py", "was edited"), ("src/tax.py", "did not write it")):
        with pytest.raises(JodError, match=message):
            jodpy.mls("total", out=file)
    assert "0.3" in Path("bill.py").read_text()

    jodpy.mls("total", out="bill.py", force=True)
    assert jodpy.status("bill.py")[0].state == "fresh"


def test_a_build_is_refused_once_a_file_is_edited_but_not_once_it_is_gone(tax):
    edit("src/tax.py", "0.25", "0.5")
    with pytest.raises(Refusal, match=r"(?s)src/tax\.py.*jod sync.*--stored"):
        jodpy.mls("total")
    assert "0.25" in jodpy.mls("total", stored=True).text

    Path("src/tax.py").unlink()
    assert "0.25" in jodpy.mls("total").text


def test_any_recipe_survives_its_line_in_the_header():
    define, require = ["A=two\nlines \\n 'q' \u2028"], ["x>=1; os_name=='nt'"]
    recipe = Recipe(["größe", "a b"], "module:x", define, ["pkg"], require, True, ["c"], ["*.sql"], ["m"], ["m:1 keep"])

    assert len(recipe.command().splitlines()) == 1
    assert Recipe.from_command(recipe.command()) == recipe


def test_the_last_check_catches_unbound_names_and_bad_syntax():
    verify("def top(a):\n    return [a + b for b in LIST], len, maybe\nLIST = []\n", {"maybe"}, str)
    with pytest.raises(Refusal, match="leave lost unbound"):
        verify("def f():\n    return lost\n", (), str)
    with pytest.raises(Refusal, match="2: the script would not compile"):
        verify("x = 1\nawait x\n", (), str)


def test_compj_keeps_annotations_names_and_metadata(write):
    source = '''
        from dataclasses import dataclass
        @dataclass
        class Sale:
            """One sale."""
            units: int  # sold
        def double(sale: Sale, /, **options) -> int:
            doubled_units = sale.units * 2
            return doubled_units, options
    '''
    jodpy.put(write({"sales.py": source}))

    built = jodpy.compj("sales")
    names = loaded(built)

    assert names["double"](names["Sale"](2), sale=1) == (4, {"sale": 1})
    assert names["double"].__annotations__["return"] is int
    assert metadata(built)["dependencies"] == []
    assert not re.search("sold|One sale|doubled_units", built.text)


@pytest.mark.parametrize("style", ["functions", "nouns", "modules", "loose"])
def test_a_long_chain_hits_no_recursion_limit(write, style):
    count = 10_000 if style == "functions" else 1_100
    step = "w{n} = [w{m}]\n" if style == "nouns" else "def w{n}():\n    return w{m}\n"
    steps = [step.format(n=n, m=n - 1) for n in range(1, count)]
    if style == "loose":
        jodpy.put(text="w0 = 0\n" + "".join(steps))
    elif style == "modules":
        files = {f"m{n}.py": f"from m{n - 1} import w{n - 1}\n{text}" for n, text in enumerate(steps, 1)}
        jodpy.put(write({"m0.py": "w0 = 0\n", **files}))
    else:
        jodpy.put(write({"chain.py": "w0 = 0\n" + "".join(steps)}))

    assert len(jodpy.mls(f"w{count - 1}").words) == count


def test_huge_literals_and_long_expressions_are_linked(write):
    table = repr({f"key{n}": [n, "é" * 240] for n in range(10_000)})
    source = f"TABLE = {table}\nTABLE['more'] = 1\nONE = 1\nSUM = {' + '.join(['ONE'] * 900)}\n"
    assert len(source.encode()) > 5_000_000
    jodpy.put(write({"data.py": source}))

    jodpy.mls("data", out="built.py")

    code = "import built; print(len(built.TABLE), built.SUM)"
    assert subprocess.check_output([sys.executable, "-B", "-c", code], text=True) == "10001 900\n"


NESTED = {
    "operators": lambda depth: "A = 1\nX = " + " + ".join(["A"] * depth),
    "calls": lambda depth: "A = ''\nX = A" + ".strip()" * (depth // 2),
    "elif": lambda depth: "A = 1\nif A: X = 0\n" + "elif A: X = 1\n" * depth,
}


@pytest.mark.parametrize("source", NESTED.values(), ids=NESTED)
def test_code_nested_to_the_limit_is_built_and_far_past_it_refused(source):
    jodpy.put(text=source(1_000), as_name="deep")
    assert "X" in loaded(jodpy.compj("deep.X"))
    with pytest.raises(BadSource, match="nested too deeply"):
        jodpy.put(text=source(200_000), as_name="deeper")


def test_too_much_code_is_refused_before_it_is_parsed(write, jod):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    done = jod("put", write({"big.py": b"X = 1\n" * 3_000_000}), status=1, preexec_fn=cap)

    assert "more than 16 MB of code" in done.stderr


def test_names_are_listed_once_through_a_lattice_of_star_imports(write):
    files = {f"{side}{n}.py": f"from a{n + 1} import *\nfrom b{n + 1} import *\n" for n in range(30) for side in "ab"}
    jodpy.put(write({**files, "a30.py": "Y = 1\n", "b30.py": "Z = 2\n", "top.py": "import a0\nX = dir(a0)\n"}))

    assert {"Y", "Z"} <= set(loaded(jodpy.mls("top.X"))["X"])


def test_a_script_without_a_suffix_is_a_job_file_and_its_build_can_be_repeated(write, jod):
    launcher = "#!/usr/bin/env python\nimport kit\nif __name__ == '__main__':\n    print(kit.ONE)\n"
    folder = write({"bin/kit": launcher, "kit/__init__.py": "ONE = 1\n"})
    jodpy.put(folder / "kit")

    jod("mls", "src/bin/kit", "-o", "built.py")

    assert linking.python("built.py") == "1\n"
    assert "fresh" in jod("status", "built.py").stdout


def test_an_ignored_module_of_a_package_cannot_be_external(write):
    files = {"kit/__init__.py": "from kit.version import version\n", "kit/version.py": "version = 1\n"}
    folder = write(files | {".gitignore": "version.py\n"})
    subprocess.run(["git", "init", "-q", folder], check=True)
    jodpy.put(folder)

    with pytest.raises(Refusal, match=r"version\.py is imported, but is left out") as refusal:
        jodpy.mls("kit.version")
    assert "--external" not in str(refusal.value)


def test_the_note_on_a_carried_class_names_the_line_that_shows_it(write):
    jodpy.put(write({"rows.py": "class Row:\n    def kind(self):\n        return str(type(self))\n"}))

    assert "into text (rows.py:3)" in jodpy.mls("rows.Row").notes[0]


def test_a_job_file_finds_a_package_that_was_put_with_its_src_folder(write, jod):
    files = {
        "pyproject.toml": "[project]",
        "src/shop/__init__.py": "from .tax import RATE",
        "src/shop/tax.py": "RATE = 2",
    }
    folder = write(files)
    jodpy.put(folder)
    Path("nightly.py").write_text("from shop import RATE\nprint(RATE)\n")

    jod("mls", "nightly.py", "-o", "built.py")

    assert linking.python("built.py") == "2\n"


@pytest.mark.parametrize("out", ["jobs.py", "jobs.pyz"])
def test_a_carried_script_runs_though_another_module_has_the_name_of_its_folder(write, out):
    jodpy.put(write({"jobs/daily.py": "if __name__ == '__main__':\n    print(sorted(globals())[0][:2])\n"}))
    Path("dist").mkdir()
    Path("dist/jobs.py").write_text("")

    jodpy.mls(main="jobs.daily", out=Path("dist", out), force=True)

    done = subprocess.run(
        [sys.executable, Path("dist", out)], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": "dist"}
    )
    assert done.stdout == "__\n", done.stderr


def test_many_packages_with_one_cause_share_a_note(write):
    files = {f"step{number}.py": "" for number in range(9)}
    jodpy.put(write(files | {"job.py": "def run(name):\n    return __import__(name)\n"}))

    notes = [note for note in jodpy.mls("job.run").notes if "carried whole" in note]

    assert len(notes) == 1
    assert "5 more are carried whole" in notes[0]


@pytest.mark.parametrize("out", ["src/shop/job.pyz", "src/shop/job.zip"])
def test_an_archive_inside_a_carried_package_does_not_travel_in_the_next(write, out):
    source = "from importlib.resources import files\nprint((files('shop') / 'q.sql').read_text())\n"
    folder = write({"shop/__init__.py": "", "shop/cli.py": source, "shop/q.sql": "select 1"})
    jodpy.put(folder)
    jodpy.mls(main="shop.cli", out=out)
    jodpy.put(folder)

    assert not jodpy.mls(main="shop.cli", out=out).changed


def test_a_job_file_that_imports_unstored_steps_by_name_is_refused_until_they_are_put(write, jod):
    source = "import importlib\nfor step in 'a'.split():\n    print(importlib.import_module(f'steps.{step}').N)\n"
    folder = write({"run.py": source, "steps/__init__.py": "", "steps/a.py": "N = 1\n"})

    assert "steps/a.py, which is not stored" in jod("mls", "src/run.py", "-o", "built.py", status=1).stderr
    jodpy.put(folder)
    jod("mls", "src/run.py", "-o", "built.py")
    assert linking.python("built.py") == "1\n"


def test_a_launcher_in_this_folder_that_is_a_link_finds_the_neighbours_of_its_target(write, jod):
    write({"run.py": "#!/usr/bin/env python\nfrom helper import N\nprint(N)\n", "helper.py": "N = 1\n"})
    Path("tool").symlink_to("src/run.py")

    jod("mls", "./tool", "-o", "built.py")

    assert linking.python("built.py") == "1\n"


def test_a_notebook_of_a_project_may_import_through_src(write, jod):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": "from src.shop import N\nprint(N)"}
    notebook = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    write({"shop/__init__.py": "N = 1\n"})
    Path("study.ipynb").write_text(notebook)
    jod("init")

    jod("mls", "study.ipynb", "-o", "built.py")

    assert linking.python("built.py") == "1\n"


def test_a_file_is_read_with_the_neighbours_that_changed_after_its_put(write, jod):
    jodpy.put(write({"job.py": "from helper import N\nprint(N)\n", "helper.py": "N = 1\n"}))
    Path("src/helper.py").write_text("N = 2\n")

    jod("mls", "src/job.py", "-o", "built.py")

    assert linking.python("built.py") == "2\n"
