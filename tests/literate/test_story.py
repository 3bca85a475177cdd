"""Docstrings, methods, modules and notebooks in a document."""

import ast
import hashlib
import inspect
import json
import re
from pathlib import Path

import pytest
from documents import code_links, section, text, written

import jodpy
from jodpy.errors import JodError

STYLES = {
    "google": """Scale it.

        Args:
            n (int): How many,
                at most.
            *rest: Others.

        Returns:
            The product.
        """,
    "numpy": """Scale it.

        Parameters
        ----------
        n : int
            How many,
            at most.
        *rest
            Others.

        Returns
        -------
        The product.
        """,
    "sphinx": """Scale it.

        :param n: How many,
            at most.
        :type n: int
        :param *rest: Others.
        :returns: The product.
        """,
}


def documented(write, docstring):
    jodpy.put(write({"m.py": f'def scale(n, *rest):\n        """{docstring}"""\n        return n\n'.encode()}))
    return section(written("scale")[1], "word-m.scale")


@pytest.mark.parametrize("style", STYLES)
def test_a_docstring_is_prose_and_is_shown_once(write, style):
    prose, _, listing = documented(write, STYLES[style]).partition("<pre>")

    assert text(prose).count("Scale it.") == 1
    assert [text(item) for item in re.findall("<li>(.*?)</li>", prose, re.DOTALL)] == [
        "n (int): How many, at most.",
        "*rest: Others.",
    ]
    assert re.search(r"Returns:? The product\.$", text(prose))
    assert re.fullmatch(r"1 def scale\(n, \*rest\): \d+ return n", text(listing))


def test_what_a_docstring_lays_out_by_hand_keeps_its_lines(write):
    page = documented(
        write, "Sum up.\n\nname    total\na_b_c   f[1](2)\n\n>>> 2 * 3 * 4\n24\n\nNot $5, [a](b), __x__ or \\\\."
    )

    examples = [re.sub("<[^>]*>", "", block) for block in re.findall('<pre class="example">(.*?)</pre>', page, re.S)]
    assert examples == ["name    total\na_b_c   f[1](2)", "&gt;&gt;&gt; 2 * 3 * 4\n24"]
    assert "Not $5, [a](b), __x__ or \\." in text(page)


@pytest.mark.parametrize("name", ["argparse", "statistics", "doctest", "pandas.core.reshape.melt"])
def test_no_word_of_a_real_docstring_is_lost(write, name):
    source = inspect.getsource(__import__(name, fromlist=["_"]))
    definitions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.Module)]
    docstrings = list(filter(None, map(ast.get_docstring, definitions)))
    code = "".join(f"def f{number}():\n    {docstring!r}\n" for number, docstring in enumerate(docstrings))
    jodpy.put(write({"m.py": code.encode()}))

    page = written()[1]

    for number, docstring in enumerate(docstrings):
        shown = text(section(page, f"word-m.f{number}")).lower()
        said = re.sub(r":\w+:|\.\. [\w-]+::.*", "", docstring).lower()
        assert [word for word in re.findall(r"[a-z]\w+", said) if word not in shown] == []


@pytest.mark.parametrize("docstring", ["Use password='hunter2'.", "a \u202e b"])
def test_a_docstring_that_hides_something_stays_in_the_listing(write, docstring):
    listing = documented(write, f"Scale.\n\n{docstring}").partition("<pre>")[2]

    assert re.search(r"\*{8}|&lt;U\+202E&gt;", listing)


def test_a_modules_docstring_opens_its_words(money):
    for order in ("interface", "module"):
        page = written("money", order=order)[1]
        assert page.count("Money in several currencies.") == 1
        opened = page.split("Money in several currencies.")[1]
        assert re.search(r'<code id="\w+-(\w+)', opened)[1] == "rates"
        assert len(re.findall(r'<code id="\w+-rates', opened)) == 4


def test_the_module_order_has_a_chapter_for_each_module_and_is_the_default_for_many_words(money, write):
    result, page = written("money", order="module")

    assert re.findall(r'<h1 id="chapter-\d+">(.*?)<', page) == ["report", "rates", "Texts", "test_rates"]
    assert result.sections[:6] == [
        "report.total",
        "report.shadowing",
        "rates",
        "rates.DSN",
        "rates.RATES",
        "rates.convert",
    ]
    jodpy.put(write({"many.py": "".join(f"N{number} = 1\n" for number in range(51))}, "."))
    assert re.findall(r'<h1 id="chapter-\d+">(.*?)<', written("many")[1]) == ["many"]


def test_tests_can_be_left_out(money):
    for names in (["money"], []):
        assert [name for name in written(*names, tests=False)[0].sections if "test" in name] == []


CLIENT = '''
LIMIT = 3


class Client:
    """Talks to the server."""

    retries = 2

    # Kept short.
    def fetch(self):
        """Get one page."""
        return LIMIT, self.size
BODY
    timeout = 5

    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value): ...
'''.replace("BODY", "        pass\n" * 40)


def test_a_long_class_is_set_method_by_method(write):
    jodpy.put(write({"m.py": CLIENT}))

    result, page = written("Client")

    assert result.sections == ["m.Client", "m.Client.fetch", "m.Client.size", "m.LIMIT"]
    assert code_links(section(page, "word-m.Client.fetch")) == [
        ("word-m.LIMIT", "LIMIT"),
        ("word-m.Client.size", "size"),
    ]
    assert "Client.fetch" in text(page.split('id="index"')[1])
    listed = sorted(int(number) for number in re.findall(r'"number"> *(\d+) ', page))
    code = [line for line in enumerate(CLIENT.lstrip().split("\n"), 1) if line[1].strip() and '"""' not in line[1]]
    assert [number for number in listed if number in dict(code)] == list(dict(code))


def notebook(*cells):
    kinds = {"#": "markdown", "*": "markdown"}
    made = [{"cell_type": kinds.get(cell[0], "code"), "source": cell, "metadata": {}} for cell in cells]
    return json.dumps({"cells": made, "nbformat": 4, "metadata": {}}).encode()


def test_a_notebooks_markdown_stands_between_its_code(write):
    cells = ["# Sales", "rows = [1]", "*Define*", "def total(): return sum(rows)", "*Extend*", "rows += [2]", "*End*"]
    jodpy.put(write({"n.ipynb": notebook(*cells, "import json", "*Unrelated*", "other = 1")}))

    whole, script = (text(written(name)[1].split('id="chapter-1"')[1]) for name in ("n", "total"))

    for shown in (whole, script):
        assert re.search(r"Sales.*rows = \[1\].*Define.*def total.*Extend.*rows \+= \[2\]", shown)
    assert re.search(r"End.*import json.*Unrelated.*other = 1", whole)
    assert "Unrelated" not in script


def test_carried_code_and_data_are_listed_with_their_digests(write):
    files = {
        "pkg/__init__.py": "from pathlib import Path\nRATES = Path(__file__).with_name('rates.csv').read_text()\n",
        "pkg/rates.csv": "EUR,2\n",
        "job.py": "import pkg\ndef main(): print(pkg.RATES)\n",
    }
    jodpy.put(write(files))

    result, page = written("main", carry=["pkg"], require=["tabulate==0.9.0"])

    assert "pkg.RATES" in result.sections
    for name in ("pkg/__init__.py", "pkg/rates.csv"):
        assert hashlib.sha256(files[name].encode()).hexdigest() in page
    assert "tabulate==0.9.0" in text(page)


@pytest.mark.parametrize("out", ["out.html", "out.pdf"])
def test_a_document_can_be_checked_without_writing_it(money, out):
    with pytest.raises(JodError, match="is missing"):
        jodpy.lit("money", out=out, check=True)
    jodpy.lit("money", out=out)
    jodpy.lit("money", out=out, check=True)
    before = Path(out).read_bytes()

    jodpy.doc("total", text="More.")

    with pytest.raises(JodError, match="is stale"):
        jodpy.lit("money", out=out, check=True)
    assert Path(out).read_bytes() == before


def test_an_archives_distributions_are_listed(write):
    jodpy.put(write({"job.py": "import mdurl\ndef main(): print(mdurl.encode('a b'))\n"}))
    jodpy.mls(main="job.main", out="job.pyz")

    result, page = written(main="job.main", built="job.pyz")

    assert result.sha256 == hashlib.sha256(Path("job.pyz").read_bytes()).hexdigest()
    assert re.search(r"mdurl [\d.]+distribution[0-9a-f]{64}", text(page))


JOB = {
    "jobs/late.py": """
        from pathlib import Path
        def report(days: int = 2): print((Path(__file__).parent / "../sql/late.sql").read_text(), days)
    """,
    "jobs/cost.py": "def cost(): print(1)\nif __name__ == '__main__': cost()\n",
    "sql/late.sql": "select * from parcels\n",
    "conf/sla.yaml": "days: 2\npassword: hunter2secret\n",
}
LATE = {"main": "report", "include": ["sql/*.sql"]}


@pytest.fixture
def job(write):
    write(JOB, ".")
    jodpy.init()


@pytest.mark.parametrize(
    ("names", "options", "out"),
    [((), LATE, "late.pyz"), (["jobs/cost.py"], {}, "cost.py"), (["cost"], {"minimized": True}, "small.py")],
)
def test_a_built_file_alone_is_described_from_any_folder(job, monkeypatch, names, options, out):
    jodpy.mls(*names, **options, out=f"dist/{out}")
    monkeypatch.chdir("dist")

    result = jodpy.lit(built=out, out="doc.html", save="manual")

    assert result.sha256 == hashlib.sha256(Path(out).read_bytes()).hexdigest()
    assert ("jobs.late.report" in result.sections) != ("jobs.cost.cost" in result.sections)
    assert [target.state for target in jodpy.build(check=True)] == ["fresh"]


def test_a_built_file_that_cannot_be_described_is_refused(job):
    jodpy.mls(**LATE, out="dist/late.py")
    Path("sql/late.sql").write_text("select 1\n")

    refusals = {"dist/late.py": "is stale: sql/late.sql", "dist/no.py": "is missing", "jobs/cost.py": "not a script"}
    for built, cause in refusals.items():
        with pytest.raises(JodError, match=cause):
            jodpy.lit(built=built, out="doc.html")
    with pytest.raises(JodError, match="from its header"):
        jodpy.lit(built="dist/late.py", include=["conf/*"], out="doc.html")
    assert "not dist/late.py as it is now" in jodpy.lit(**LATE, built="dist/late.py", out="doc.html").notes[0]


def test_small_data_files_are_listed_without_credentials_or_what_jodpy_adds(job, write):
    write({"conf/big.csv": "1,2\n" * 5001, "conf/api_key.txt": "hunter3secret\n"}, ".")
    write({"conf/users.csv": "name,password\nbob,hunter4secret\n"}, ".")

    result, page = written(main="report", include=["sql/*.sql", "conf/*"])

    assert result.sections == ["jobs.late.report", "command line", "conf/sla.yaml", "sql/late.sql"]
    for shown in ("select * from parcels", "days: 2 2 password: ********", "conf/big.csv", "up to 20,000 bytes"):
        assert shown in text(page)
    for hidden in ("hunter", ".keep", "add_argument"):
        assert hidden not in text(page)


@pytest.mark.parametrize("out", ["out.html", "out.pdf"])
def test_a_document_is_stale_only_when_what_it_describes_changes_and_says_why(job, out):
    jodpy.lit(**LATE, out=out, save="manual")

    def checked():
        return next((target.state, target.detail) for target in jodpy.build(check=True))

    jodpy.grp("other", "report")
    assert checked() == ("fresh", "")
    jodpy.doc("report", text="More.")
    assert "prose" in checked()[1]
    Path("sql/late.sql").write_text("select 1\n")
    assert checked() == ("stale", "the code or data that it describes changed")


def test_a_projects_document_is_the_same_in_a_checkout_with_crlf(write):
    write({"m.py": "def f():\n    return 1\n"}, ".")
    jodpy.init()
    jodpy.lit("f", out="f.html")

    for file in map(Path, ("m.py", "f.html")):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))

    assert jodpy.lit("f", out="f.html", check=True).sections == ["m.f"]


def test_a_document_is_saved_as_a_target(write):
    write({"m.py": "def f(): ...\n"}, ".")
    jodpy.init()

    jodpy.lit("f", out="f.html", title="F", tests=False, save="manual")

    assert [(target.name, target.state) for target in jodpy.build(check=True)] == [("manual", "fresh")]


def test_a_password_is_not_saved_with_a_document(write):
    write({"m.py": "PASSWORD = ''\n"}, ".")
    jodpy.init()

    with pytest.raises(JodError, match="holds a password"):
        jodpy.lit("PASSWORD", out="m.html", define=["PASSWORD=hunter2"], save="manual")
    assert "hunter2" not in Path("pyproject.toml").read_text()


def test_a_job_that_is_a_module_is_told_from_its_main_block_down(write):
    job = "RATE = 2\ndef cost(): return RATE\ndef main(): print(cost())\nif __name__ == '__main__':\n    main()\n"
    jodpy.put(write({"job.py": job}))

    assert written(main="job")[0].sections == ["job.main", "job.cost", "job.RATE", "job"]
