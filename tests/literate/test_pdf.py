"""Reads PDFs back, and checks what is printed against where things really are."""

import os
import random
import re
import sys
from pathlib import Path

import pypdf
import pytest

import jodpy
from jodpy.errors import JodError
from jodpy.literate import pdf

WORDS = 45


class Printed:
    def __init__(self, file):
        self.reader = pypdf.PdfReader(file, strict=True)
        self.labels = self.reader.page_labels
        self.text = {label: page.extract_text() for label, page in zip(self.labels, self.reader.pages, strict=True)}
        self.all = "\n".join(self.text.values())
        self.places = {
            name: self.labels[self.reader.get_destination_page_number(target)]
            for name, target in self.reader.named_destinations.items()
        }

    def links(self, label):
        page = self.reader.pages[self.labels.index(label)]
        return [
            annotation["/Dest"]
            for annotation in (link.get_object() for link in page.get("/Annots", ()))
            if "/Dest" in annotation
        ]

    def pages_matching(self, pattern):
        return [label for label, text in self.text.items() if label.isdigit() and re.search(pattern, text)]

    def home(self, name):
        [label] = self.pages_matching(rf"§\d+ ?{name} +(function|noun) in")
        return label

    def pieces(self, label):
        """Each piece of text on a page, with the name of its font."""
        found = []
        self.reader.pages[self.labels.index(label)].extract_text(
            visitor_text=lambda text, _, __, font, ___: found.append((text, str(font and font["/BaseFont"])))
        )
        return found


def many_words():
    """Functions of uneven length that call each other. Some lines are long, and some are not ASCII."""
    rng, code = random.Random(7), []
    for number in range(WORDS):
        calls = [f"    w{rng.randrange(WORDS):02}(x)" for _ in range(rng.choice([1, 3, 9, 25]))]
        calls[0] += rng.choice(["", "  # héllo Ελλάδα Россия", f" + {' + '.join(['x'] * 40)} + w00(x)"])
        code.append("\n".join([f"def w{number:02}(x):", f'    """Step {"abcde"[number % 5]}."""', *calls]))
    return "\n\n\n".join(code) + "\n"


@pytest.mark.parametrize(
    ("paper", "size"), [("a4", (595, 842)), pytest.param("letter", (612, 792), marks=pytest.mark.engine)]
)
def test_every_page_number_is_true_and_no_link_dangles(write, paper, size):
    jodpy.put(write({"steps.py": many_words()}) / "steps.py")
    jodpy.grp("all", "steps", iface=["w44", "w20", "w03"])
    jodpy.doc("all", text="Starts at `w44`.\n\n" + "Filler.\n\n" * 60 + "## Later\n")

    written = jodpy.lit("all", out="all.pdf", paper=paper)

    assert written.notes == []
    book, names = Printed("all.pdf"), [f"w{number:02}" for number in range(WORDS)]
    assert {(round(page.mediabox.width), round(page.mediabox.height)) for page in book.reader.pages} == {size}
    assert written.pages == len(book.labels) > 12
    homes = {name: book.home(name) for name in names}
    assert homes == {name: book.places[f"word-steps.{name}"] for name in names}
    assert all(target in book.places for label in book.labels for target in book.links(label))
    for label in book.labels[1:]:
        assert re.search(rf"all\s+·.*\s{label}$", book.text[label], re.MULTILINE), "the folio is the viewer's label"

    contents = book.text["ii"]
    assert dict(re.findall(r"\d+ (w\d\d) ·+ +(\d+)", contents)) == homes
    parts = re.findall(r"^([A-Z][a-z ]+?)[ .]+(\w+)$", contents, re.MULTILINE)
    assert len(parts) == 10
    for title, label in parts:
        assert re.search(rf"^{title}$", book.text[label], re.MULTILINE), title
    interface = dict(re.findall(r"(w\d\d) Step \w\. (\d+)", book.text[book.places["interface"]]))
    assert interface == {name: homes[name] for name in ("w44", "w20", "w03")}

    index_page = book.places["index"]
    for label in (label for label in book.labels if label.isdigit() and int(label) < int(index_page)):
        used = set(re.findall(r"(w\d\d)\(x\)", book.text[label]))
        margin = re.findall(r"(w\d\d) +fn +(\d+)", book.text[label])
        assert margin == sorted((name, homes[name]) for name in used if homes[name] != label)

    index = dict(re.findall(r"(w\d\d)((?:,\s+\d+)+)", book.text[index_page]))
    assert {name: re.findall(r"\d+", pages) for name, pages in index.items()} == {
        name: book.pages_matching(rf"{name}\(x\)") for name in names
    }
    bold = [text.strip() for text, font in book.pieces(index_page) if "Code-Bold" in font and text.strip()]
    assert bold == [homes[name] for name in names]
    numbered = [target for target in book.links(index_page) if target.startswith("page-")]
    assert numbered
    assert all(book.places[target] == target.removeprefix("page-") for target in numbered)

    marks = [mark for level in book.reader.outline if isinstance(level, list) for mark in level if "§" in mark.title]
    assert {mark.title[-3:]: book.labels[book.reader.get_destination_page_number(mark)] for mark in marks} == homes


def test_the_title_page_names_the_script_and_the_code_is_all_there(money):
    written = jodpy.lit("money", out="money.pdf", author="Data Engineering", paper="Letter")

    book = Printed("money.pdf")
    assert "jod mls money" in book.text["i"]
    assert written.sha256 in book.text["i"]
    assert "Data Engineering" in book.text["i"]
    assert book.reader.pages[-1].mediabox.width == 612
    assert book.reader.metadata.author == "Data Engineering"
    assert re.search(r"^ *12 +return amount \* RATES\[currency\]$", book.all, re.MULTILINE)
    assert "etl:********@db" in book.all
    assert "hunter2" not in book.all


def test_a_link_in_code_lies_on_its_name(money):
    jodpy.lit("total", out="total.pdf")

    book = Printed("total.pdf")
    links = [link.get_object() for link in book.reader.pages[book.labels.index("1")]["/Annots"]]
    places = [(link["/Dest"].rpartition(".")[2], link["/Rect"]) for link in links]
    [(dsn, change)] = [
        (above, below)
        for first, above in places
        for second, below in places
        if (first, second) == ("DSN", "convert") and above[3] == pytest.approx(below[1]) and above[0] > below[0]
    ]
    letter = (dsn[2] - dsn[0]) / len("DSN")
    assert (change[2] - change[0]) / letter == pytest.approx(len("change"), abs=0.01)
    assert (dsn[0] - change[0]) / letter == pytest.approx(len("print(rates.") - len("return sum("), abs=0.01)


@pytest.mark.engine
def test_the_same_dictionary_gives_the_same_bytes(money, jod):
    jodpy.doc("money", text="$x^2$ is `total`.")
    for seed in ("1", "2"):
        jod("lit", "money", "-o", f"{seed}.pdf", env={**os.environ, "PYTHONHASHSEED": seed, "LC_ALL": "C"})

    assert Path("1.pdf").read_bytes() == Path("2.pdf").read_bytes()


def test_latin_greek_and_cyrillic_need_no_font_of_the_machine(money):
    sample = "Žluťoučký ɐ Tiếng Việt Ελλάδα ἀρχή Россия Ѣ"
    jodpy.doc("money", text=f"{sample} *{sample}* **{sample}** `{sample}`")

    assert not [note for note in jodpy.lit("money", out="money.pdf").notes if "font" in note]

    book = Printed("money.pdf")
    assert all("+Jod-" in font for label in book.labels for text, font in book.pieces(label) if text.strip())


def test_what_cannot_be_printed_is_reported_and_no_file_is_read(money, write):
    Path("private.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"><text y="9">classified</text></svg>')
    inner = f'<image href="{Path("private.svg").resolve().as_uri()}" width="90" height="20"/>'
    write({"a.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="20">{inner}</svg>'}, ".")
    write({"broken.png": b"no picture"}, ".")
    jodpy.put("a.svg", "broken.png")
    jodpy.doc("money", text="\U0010fffd ![](a.svg) ![](broken.png) ![](private.svg)")

    notes = "\n".join(jodpy.lit("money", out="money.pdf").notes)

    assert "no font has U+10FFFD" in notes
    assert "broken.png" in notes
    assert "'private.svg' is left out" in notes
    assert "disallowed protocol" in notes
    assert "classified" not in Printed("money.pdf").all


@pytest.mark.engine
def test_a_crowded_margin_says_how_many_more_there_are(write):
    names = [f"n{number}" for number in range(100)]
    code = "".join(f"{name} = 1\n" for name in names) + f"def f(): return {', '.join(names)}\n"
    jodpy.put(write({"wide.py": code}) / "wide.py")

    jodpy.lit("wide.f", out="f.pdf", paper="letter", order="interface")

    book = Printed("f.pdf")
    away = [name for name in names if book.home(name) != "1"]
    assert len(re.findall(r"n\d+ +noun +\d+", book.text["1"])) + int(
        re.search(r"and (\d+) more", book.text["1"])[1]
    ) == len(away)


def test_custom_css_reaches_the_listings(money, write):
    folder = write({"custom.css": ".keyword { color: #ff0000; }"}, "style")

    jodpy.lit("money", out="money.pdf", templates=folder)

    book = Printed("money.pdf")
    assert b"1 0 0 rg" in book.reader.pages[book.labels.index("1")].get_contents().get_data()


def test_progress_only_rises(money):
    seen = []

    jodpy.lit("total", out="total.pdf", progress=lambda done, total: seen.append(done / total))

    assert seen == sorted(set(seen))
    assert seen[0] < 0.1 < 0.9 < seen[-1]


def test_too_long_a_pdf_is_refused(money, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_LINES", 10)

    with pytest.raises(JodError, match="the limit is 10"):
        jodpy.lit("money", out="money.pdf")


def test_without_pango_only_pdf_fails(money, write, jod):
    # What importing WeasyPrint does on such a machine.
    site = write({"weasyprint.py": "print('advice'); raise OSError('cannot load library libpango-1.0-0')"}, "site")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site.resolve()), *sys.path])}

    failed = jod("lit", "money", "-o", "money.pdf", status=1, env=env)
    jod("lit", "money", "-o", "money.html", env=env)

    assert re.search(r"Install it with: .*pango", failed.stderr)
    assert (failed.stdout, Path("money.pdf").exists()) == ("", False)


def test_wide_tables_and_long_names_stay_on_the_page():
    name = "_".join(["long"] * 25)
    jodpy.put(text=f"def {name}(): ...\ndef f(): {name}()")
    jodpy.doc("f", text="|h" * 6 + "\n" + "|-" * 6 + "\n" + "|`customer_identifier_normalised`" * 5 + "|last")
    jodpy.lit("f", out="wide.pdf")

    starts = []
    for page in pypdf.PdfReader("wide.pdf").pages:
        page.extract_text(visitor_text=lambda text, cm, tm, *_: starts.append((tm[4] * cm[0] + cm[4], text)))
    assert [text for x, text in starts if x > 580 and text.strip()] == []
    assert "last" in "".join(text for _, text in starts)
