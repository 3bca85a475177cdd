"""What a document holds. HTML is quick to write, and comes from the same templates as the PDF."""

import base64
import hashlib
import json
import re
from pathlib import Path

import pytest
from documents import code_links, section, text, written

import jodpy
from jodpy.errors import JodError, Refusal, UnknownName, UsageError


def overview(markdown):
    jodpy.doc("money", text=markdown)
    result, page = written("money")
    return [note for note in result.notes if "masked" not in note], page.split('id="interface"')[0]


def test_the_interface_comes_first_and_each_word_follows_its_first_user(money):
    assert written("money")[0].sections == [
        *("report.total", "rates.DSN", "rates.convert", "rates.RATES", "report.shadowing"),
        *("rates", "daily.sql", "test_rates.test_convert"),
    ]


def test_the_authors_order_is_the_groups(money):
    assert written("money", order="author")[0].sections[:2] == ["report.shadowing", "report.total"]


def test_links_in_code_come_from_references_and_never_from_spelling(money):
    _, page = written("money")

    assert code_links(section(page, "word-report.total")) == [
        ("word-rates.DSN", "DSN"),
        ("word-rates.convert", "change"),
    ]
    assert "href" not in section(page, "word-report.shadowing")


def test_a_section_says_what_it_uses_and_what_uses_and_tests_it(money):
    _, page = written("money")

    assert text(section(page, "word-rates.convert")).endswith(
        "Uses RATES §4. Used by total §1. Tested by test_convert §8."
    )
    assert 'href="#word-rates.RATES">RATES</a>.</p>' in section(page, "word-rates.convert")
    assert '7 RATES["GBP"] = 3' in text(section(page, "word-rates.RATES"))
    assert '4 logging.getLogger("rates")' in text(section(page, "module-rates"))
    assert "Standard librarylogging" in text(page)


def test_the_digest_is_that_of_the_script_with_the_same_options(no_password):
    result, page = written("total", define=["RATES={}"])

    assert result.sha256 == hashlib.sha256(jodpy.mls("total", define=["RATES={}"]).text.encode()).hexdigest()
    assert result.sha256 in page


@pytest.mark.parametrize("define", [[], ["DSN='db://u:{}@host'"]], ids=["in-the-code", "defined"])
def test_no_digest_depends_on_a_password(money, define):
    digests = []
    for password in ("hunter2secret", "hunter3secret"):
        Path("rates.py").write_text(Path("rates.py").read_text().replace("hunter2secret", password))
        jodpy.sync()
        page = written("money", define=[given.format(password) for given in define])[1]
        digests.append(set(re.findall(r"\b[0-9a-f]{64}\b", page)))

    assert digests[0] == digests[1] != set()


def test_an_omitted_package_is_only_named_and_the_script_is_the_same(no_password):
    result, page = written("total", omit=["rates"])

    assert result.sections == ["report.total", "rates.convert", "rates.DSN"]
    assert result.sha256 == written("total")[0].sha256
    assert ("word-rates.convert", "change") in code_links(section(page, "word-report.total"))
    assert "Multiply by" in text(section(page, "word-rates.convert"))
    assert "amount * RATES" not in text(page)
    with pytest.raises(JodError, match="no such module"):
        written("total", omit=["rate"])


def test_imports_get_a_section_only_if_no_word_names_them(write):
    files = {"a.py": "import vendor\ndef f(): return vendor.x", "b.py": "import plug  # jod: keep\ndef g(): ..."}
    jodpy.put(write(files))

    assert written("f", "g")[0].sections == ["a.f", "b.g", "b"]


def test_a_noun_that_the_header_replaces_is_shown_as_the_script_has_it(money):
    jodpy.grp("money", header="RATES = {'USD': 1}\n")

    result, page = written("money")

    assert "rates.RATES" not in result.sections
    assert "RATES = {'USD': 1}" in text(section(page, "module-header"))
    assert code_links(section(page, "word-rates.convert")) == [("module-header", "RATES")]


def test_an_earlier_revision_has_its_own_document(no_password):
    before = written("money")[0].sha256
    revision = jodpy.log()[0].revision
    jodpy.grp("money", remove=["shadowing"])

    result, _ = written(f"money@{revision}")

    assert "report.shadowing" in result.sections
    assert result.sha256 == hashlib.sha256(jodpy.mls(f"money@{revision}").text.encode()).hexdigest()
    assert written("money")[0].sha256 != before


def test_the_author_is_the_dictionarys(money):
    jodpy.dpset(author="Data Engineering")

    assert '<p class="author">Data Engineering</p>' in written("money")[1]


def test_a_whole_dictionary_needs_no_script(write):
    files = {"a.py": "'''A.'''\ndef main(): ...\nif __name__ == '__main__':\n    main()\n", "b.py": "def main(): ...\n"}
    jodpy.put(write(files))

    result, page = written()

    assert result.sections == ["a", "a.main", "b.main"]
    assert code_links(section(page, "module-a")) == [("word-a.main", "main")]
    listed = "".join(f"{hashlib.sha256(code.encode()).hexdigest()}  {name}\n" for name, code in files.items())
    assert result.sha256 == hashlib.sha256(listed.encode()).hexdigest()
    assert written("dictionary:mine")[0] == written("mine")[0] == result


def test_words_that_cannot_be_linked_get_a_document_that_says_so(write):
    jodpy.put(write({"a.py": "X = 1\ndef main(): return X\n", "b.py": "def main(): ...\n"}))

    result, page = written("a.main", "b.main")

    assert result.sections == ["a.main", "b.main", "a.X"]
    assert "both roots" in result.notes[0]
    assert "jod mls" not in page


def test_a_package_stands_for_all_its_modules(write):
    jodpy.put(write({"pkg/__init__.py": "from .io import read\n", "pkg/io.py": "def _open(): ...\ndef read(): ...\n"}))

    assert written("pkg")[0].sections == ["pkg", "pkg.io._open", "pkg.io.read"]
    assert written("pkg", order="interface")[0].sections == ["pkg", "pkg.io.read", "pkg.io._open"]


def test_a_shipped_dictionary_has_a_document():
    result, _ = written("utils")

    assert "utils.text.reb" in result.sections


def test_a_notebook_is_listed_without_its_outputs(write):
    cell = {"cell_type": "code", "source": ["def f(): ...\n"], "outputs": [{"text": "private"}], "metadata": {}}
    jodpy.put(write({"n.ipynb": json.dumps({"cells": [cell], "nbformat": 4, "metadata": {}})}))

    _, page = written()

    assert "def f(): ..." in text(page)
    assert "private" not in page


def test_a_loose_word_is_listed_with_its_imports(jod):
    jod("put", "-", stdin="import math\ndef area(r): return math.pi * r\ndef twice(r): return 2 * area(r)\n")

    for names in ((), ("twice",)):
        result, page = written(*names)
        assert sorted(result.sections) == ["area", "twice"]
        assert "import math" in text(section(page, "word-area"))
        assert code_links(section(page, "word-twice")) == [("word-area", "area")]


def test_no_stored_code_runs(write):
    jodpy.put(write({"job.py": "open('ran', 'w')\ndef f(): ...\n"}))

    written("job", main="job")

    assert not Path("ran").exists()


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_files_as_windows_saves_them_are_listed_alike(write, encode):
    jodpy.put(
        write({"é a.sql": encode("select 'é'\nfrom t\n"), "m.py": encode("É = 1\ndef f():\n\treturn 'é', É\n")})
        / "m.py"
    )
    jodpy.put("src/é a.sql")

    result, page = written()

    assert result.notes == []
    assert "1 select 'é' 2 from t" in text(page)
    assert code_links(section(page, "word-m.f")) == [("word-m.-c9-", "É")]


def test_characters_that_could_hide_code_are_spelled_out(write):
    jodpy.put(write({"m.py": "X = 1  # \u202e a\x0cb\n"}))

    assert "# <U+202E> a<U+000C>b" in text(written()[1])


def test_credentials_are_masked_everywhere(money, write):
    write({"conf.yml": "password: swordfish1\n", "m.py": "X = 1  # see ftp://u:swordfish2@host\n"}, ".")
    jodpy.put("conf.yml", "m.py")
    jodpy.doc("total", text='Set `password = "swordfish3"`.')

    pages = written()[1] + written("total", define=["DSN='db://u:swordfish4@host'"])[1]

    assert not re.search("swordfish|hunter2", pages)
    assert hashlib.sha256(b"password: swordfish1\n").hexdigest() not in pages


def test_raw_html_stays_text_and_only_web_links_lead_out(money):
    notes, page = overview("<script>x</script> [a](javascript:x) [b](file:///tmp/x) [c](https://example.org) [d](gone)")

    assert "&lt;script&gt;" in page
    assert re.findall(r'href="([^#][^"]*)"', page) == ["https://example.org"]
    assert len(notes) == 3
    assert all("leads nowhere" in note for note in notes)


def test_names_in_prose_link_to_their_sections(no_password):
    notes, page = overview("`convert()` `rates.RATES` `daily.sql` `unused` [x](word:total) [y](#more)\n\n# More\n")

    assert re.findall(r'href="#([^"]+)"', page) == [
        *("word-rates.convert", "word-rates.RATES", "text-daily.sql", "word-report.total", "overview-0--more")
    ]
    assert notes == []


def test_a_summary_keeps_what_only_looks_like_markup(money):
    jodpy.doc("total", summary="As __init__, *n* times a*b*c for $1$; see :func:`convert`.")

    summary = section(written("money")[1], "word-report.total").split("<div")[0]

    assert text(summary).endswith("As __init__, n times a*b*c for $1$; see convert.")
    assert "<em>n</em>" in summary
    assert 'href="#word-rates.convert"' in summary


def test_tables_formulas_and_stored_images_are_shown(money, write):
    write({"img/a b.svg": "<svg/>"}, ".")
    jodpy.put("img/a b.svg")

    notes, page = overview("| a |\n|---|\n| $x^2$ |\n\n![b](<img/a b.svg>) ![c](other.png) $5 or $6, $\\frac{1}{$")

    assert re.search(r'<td><img class="formula" src="data:image/svg\+xml;base64,', page)
    assert '<img src="data:image/svg+xml;base64,PHN2Zy8+" alt="b">' in page
    assert "[image: c] $5 or $6, \\frac{1}{" in text(page)
    assert ["other.png" in notes[0], "formula" in notes[1]] == [True, True]


@pytest.mark.parametrize("originals", ["built-in", "shipped"])
def test_a_template_is_replaced_file_by_file(money, write, home, originals):
    write({"title.html": '<p id="title">Ours: {{ book.title }}</p>'}, home / "templates")
    change = '{% extends "' + originals + '/section.html" %}{% block relations %}Reviewed.{% endblock %}'

    _, page = written("money", templates=write({"section.html": change}, "mine"), title="<A>")

    assert "Ours: &lt;A&gt;" in page
    assert text(section(page, "word-rates.convert")).endswith("RATES[currency] Reviewed.")


@pytest.mark.parametrize(
    "template",
    [
        "\n{% if %}",
        "\n{{ book.missing }}",
        "\n{{ asset('logo.png') }}",
        "\n{{ asset('../rates.py') }}",
        "\n{{ run.__globals__ }}",
    ],
)
def test_a_broken_template_is_named(money, write, template):
    with pytest.raises(JodError, match=r"title\.html:2: "):
        written("money", templates=write({"title.html": template.encode()}, "mine"))


@pytest.mark.parametrize("name", ["out.html", "out.pdf"])
def test_only_an_unedited_document_is_replaced(money, name):
    file = Path(name)
    file.write_bytes(b"mine")
    with pytest.raises(JodError, match="jodpy did not write it"):
        jodpy.lit("DSN", out=file)
    assert file.read_bytes() == b"mine"
    jodpy.lit("DSN", out=file, force=True)
    jodpy.lit("DSN", out=file)

    file.write_bytes(file.read_bytes() + b"a reviewer's note")

    with pytest.raises(JodError, match="was edited"):
        jodpy.lit("DSN", out=file)


@pytest.mark.parametrize("names", [(), ("money",)])
@pytest.mark.parametrize("file", ["rates.py", "daily.sql"])
def test_a_file_edited_since_its_put_is_refused(money, names, file):
    Path(file).write_text("changed = 1\n")

    with pytest.raises(Refusal, match="edited after it was put"):
        written(*names)
    assert "changed" not in written(*names, stored=True)[1]


@pytest.mark.parametrize(
    ("names", "options", "error", "message"),
    [
        (["totl"], {}, UnknownName, "report.total"),
        (["dictionary:none"], {}, JodError, "no open dictionary"),
        (["money"], {"out": "money.docx"}, UsageError, "neither a PDF"),
        (["money"], {"paper": "a5"}, UsageError, "a4 or letter"),
        (["money"], {"templates": "gone"}, JodError, "not a folder"),
    ],
)
def test_wrong_usage_is_explained(money, names, options, error, message):
    with pytest.raises(error, match=message):
        jodpy.lit(*names, **{"out": "out.html", **options})


def test_an_empty_dictionary_is_explained():
    with pytest.raises(JodError, match="nothing to document"):
        written()


def test_masks_are_printed_in_prose_and_cover_the_title_the_author_and_svg(money, write):
    write({"a.svg": '<svg xmlns="http://www.w3.org/2000/svg"><text>ftp://a:hunter2svg@h</text></svg>'}, ".")
    jodpy.put("a.svg")
    jodpy.doc("money", text='password="hunter2a" or password="hunter2b" ![](a.svg) and $$x^2$$')
    _, page = written("money", title="ftp://a:hunter2c@h", author="password='hunter2d'")

    assert "password=“********” or password=“********” and" in text(page)
    assert "$" not in text(page)
    images = [base64.b64decode(image).decode() for image in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    assert "hunter2" not in "".join([Path("out.html").read_text("utf-8"), *images])


def test_a_package_comes_before_what_it_needs_and_offers_its_own_functions(write):
    files = {"pkg/__init__.py": "__all__ = ['sub']\ndef parse(): ...", "pkg/sub.py": "from aid import f\ng = f"}
    jodpy.put(write(files | {"aid.py": "def f(): ..."}))
    result, page = written("pkg")

    assert result.sections[-1] == "aid.f"
    assert "parse" in page.split('id="interface"')[1].split("</table>")[0]


def test_a_nouns_comment_is_not_printed_twice(money):
    assert text(section(written("money")[1], "word-rates.RATES")).count("What one unit is worth.") == 1


def test_a_dict_says_that_the_script_has_only_some_of_its_entries(write):
    jodpy.put(write({"forms.py": "READERS = {'a': int, 'b': str}\ndef read(key): return READERS[key]"}))
    said = "has only the entries that"

    assert said in section(written("read", define=["READERS=a"])[1], "word-forms.READERS")
    assert said not in written("read")[1]
