"""`lit --since`: the document that a reviewer signs."""

import hashlib
import re
import subprocess
from pathlib import Path

import pytest
from documents import section, text, written

import jodpy


@pytest.fixture
def change(money):
    """Edits files, given as {name: (old, new)}, and returns the chapters and the page of what changed."""
    revision = jodpy.log()[0].revision

    def change(edits, **options):
        for name, (old, new) in edits.items():
            assert old in Path(name).read_text()
            Path(name).write_text(Path(name).read_text().replace(old, new))
        jodpy.sync()
        page = written("money", since=revision, **options)[1]
        chapters = (re.split("</h1>", chapter, maxsplit=1) for chapter in re.split(r'<h1 id="chapter-\d+">', page)[1:])
        return {title: re.findall(r'<code id="\w+-([^"]+)"', body) for title, body in chapters}, page

    return change


def test_a_change_is_marked_and_followed_to_the_words_and_tests_that_it_reaches(no_password, change):
    before = hashlib.sha256(jodpy.mls("money").text.encode()).hexdigest()

    chapters, page = change({"rates.py": ('RATES["GBP"] = 3', 'RATES["GBP"] = 4')})

    assert chapters == {
        "Changed": ["rates.RATES"],
        "Unchanged words that use the changes": ["rates.convert", "report.total"],
        "Tests that reach the changes": ["test_rates.test_convert"],
    }
    assert '7- RATES["GBP"] = 3 7+ RATES["GBP"] = 4' in text(section(page, "word-rates.RATES"))
    assert before in page
    assert hashlib.sha256(jodpy.mls("money").text.encode()).hexdigest() in page


def test_words_that_enter_and_leave_the_script_are_shown(change):
    chapters, page = change({"report.py": ("rates.DSN", "rates.unused()")}, tests=False)

    assert chapters == {"Changed": ["report.total"], "Added": ["rates.unused"], "Removed": ["rates.DSN"]}
    assert "hunter2" not in page


def test_a_changed_password_is_a_change_and_stays_masked(change):
    chapters, page = change({"rates.py": ("hunter2secret", "hunter3secret")})

    assert chapters["Changed"] == ["rates.DSN"]
    assert "hunter" not in page


def test_no_digest_is_shown_of_a_script_whose_password_has_gone(change):
    before = hashlib.sha256(jodpy.mls("money").text.encode()).hexdigest()

    _, page = change({"rates.py": ("etl:hunter2secret@", "")})

    assert before not in page
    assert hashlib.sha256(jodpy.mls("money").text.encode()).hexdigest() in page


def test_a_changed_import_is_a_change_to_the_words_that_use_it(change):
    chapters, _ = change({"report.py": ("import convert as change", "import unused as change")})

    assert chapters["Changed"] == ["report.total"]


def test_a_changed_outside_import_and_a_changed_text_are_shown(change):
    _, page = change({"rates.py": ("import logging", "import loguru as logging"), "daily.sql": ("1", "2")})

    assert re.search(r"- import logging \d+\+ import loguru as logging", text(page))
    assert "2- select 1 2+ select 2" in text(page)


def test_a_change_outside_the_script_is_none(no_password, change):
    chapters, page = change({"rates.py": ("def unused(): ...", "def unused(): return 1")})

    assert chapters == {}
    assert "The script is the same" in text(page)
    assert jodpy.lit("money", since=jodpy.log()[0].revision, out="none.pdf").pages


def test_a_long_word_shows_the_change_with_the_blocks_around_it(write):
    code = "class C:\n" + "    a = 1\n" * 20 + "    def f(self):\n" + "        b = 2\n" * 20 + "        return 1\n"
    jodpy.put(write({"m.py": code}))
    revision = jodpy.log()[0].revision
    jodpy.put(write({"m.py": code.replace("return 1", "return 2")}))

    listing = text(section(written("C", since=revision)[1], "word-m.C").partition("<pre>")[2])

    assert re.fullmatch(r"1 class C: ⋮ 22 def f\(self\): ⋮( \d+ b = 2){4} 43- return 1 43\+ return 2", listing)


def test_a_project_is_compared_with_a_commit(write):
    write({"m.py": "RATE = 1\ndef f(): return RATE\n"}, ".")
    jodpy.init()
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    write({"m.py": "RATE = 2\ndef f(): return RATE\n"}, ".")

    assert "1- RATE = 1 1+ RATE = 2" in text(written("f", since="HEAD")[1])


def test_a_changed_data_file_shows_its_lines_unless_it_has_grown_too_large(write):
    write({"m.py": "def f(): ...\n", "sla.yaml": "days: 2\n", "same.yaml": "a: 1\n", "grown.yaml": "a: 1\n"}, ".")
    jodpy.init()
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    write({"sla.yaml": "days: 5\n", "grown.yaml": "a: 1\n" * 5000}, ".")

    result, page = written("f", include=["*.yaml"], since="HEAD")

    assert result.sections == ["sla.yaml"]
    assert "1- days: 2 1+ days: 5" in text(page)
    assert "grown.yaml" in text(page).partition("Changed in the file")[2]


def test_a_change_in_carried_code_is_followed_to_the_linked_words(write):
    files = {
        "pkg/__init__.py": "from pathlib import Path\nFUEL = 2\nZONES = Path(__file__).with_name('z.csv').read_text()",
        "pkg/prices.py": "from pkg import FUEL\ndef price(): return FUEL",
        "pkg/z.csv": "a,1\n",
        "job.py": "from pkg.prices import price\ndef main(): print(price())\n",
    }
    jodpy.put(write(files))
    jodpy.put(write({name: content.replace("2", "3").replace("1", "4") for name, content in files.items()}))

    result, page = written("main", carry=["pkg"], since=1)

    assert result.sections == ["pkg.FUEL", "pkg.prices.price", "job.main"]
    assert "pkg/z.csv" in text(page).partition("Changed in the file")[2]
    assert "No longer in the file" not in page


def test_a_file_without_history_is_not_said_to_be_unchanged(write):
    job = "from pathlib import Path\ndef query(): return (Path(__file__).parent / 'q.sql').read_text()\n"
    write({"job.py": job, "q.sql": "select 1"}, ".")
    jodpy.put("job.py")
    Path("q.sql").write_text("select 2")

    done, page = written("query", since=1, include=["q.sql"])

    assert "may have changed: <code>q.sql</code>" in page
    assert "the same as at revision" not in page
    assert "q.sql is not stored, so a change to it cannot be shown" in done.notes


@pytest.fixture
def priced(write):
    """A project with the saved script `invoice`, whose price has changed in a settings file since the last commit."""
    job = "from pathlib import Path\ndef main(): print((Path(__file__).parents[2] / 'config/price.yaml').read_text())\n"
    write({"src/shop/__init__.py": "", "src/shop/job.py": job, "config/price.yaml": "fuel: 12\n"}, ".")
    jodpy.init()
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    write({"config/price.yaml": "fuel: 15\n"}, ".")
    jodpy.mls(main="shop.job.main", include=["config/price.yaml"], out="dist/job.pyz", save="invoice")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["invoice"], {}),
        ([], {"built": "../dist/job.pyz"}),
        ([], {"main": "shop.job.main", "include": ["../config/price.yaml"]}),
    ],
)
def test_a_changed_setting_is_shown_however_the_script_is_named(priced, monkeypatch, names, options):
    monkeypatch.chdir("src")

    result, page = written(*names, since="HEAD", **options)

    assert result.sections == ["config/price.yaml"]
    assert "1- fuel: 12 1+ fuel: 15" in text(page)
    assert "then built by" not in page


def test_a_saved_script_s_document_has_its_digest_and_size(priced):
    result, page = written("invoice")

    built = Path("dist/job.pyz").read_bytes()
    assert result.sha256 == hashlib.sha256(built).hexdigest()
    assert f"Bytes{len(built):,}" in text(page)
    assert "_jod_data" not in page


def test_changes_are_not_listed_without_saying_that_data_was_not_compared(priced):
    with pytest.raises(jodpy.JodError, match="--include"):
        written("shop.job.main", since="HEAD")
    assert "Not compared: data files" in text(written("shop", since="HEAD")[1])


def test_a_saved_script_gives_its_document_its_name(priced):
    jodpy.lit("invoice", out="book.html")
    assert "<title>invoice</title>" in Path("book.html").read_text(encoding="utf-8")
