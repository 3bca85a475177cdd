"""Input that is too large, and random Markdown. Set JOD_DOCUMENTS to search further."""

import io
import os
import random
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from PIL import Image

import jodpy
from jodpy.literate.listing import Run, wrapped
from jodpy.literate.prose import MAX_DOCUMENT, MAX_PARAGRAPH, Context, Prose

CAPPED = """
import resource, jodpy
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for text in ("word " * 10**6, "[*a " * 20_000, "|a" * 200 + "\\n" + "|-" * 200 + "\\n|x" * 100):
    jodpy.doc("N", text=text)
    try:
        jodpy.lit("N", out="n.pdf")
    except jodpy.JodError as error:
        print(error.cause)
"""
PIECES = [
    *("*", "**", "_", "`", "```", "~~", "$", "$$", "\\", "[", "](", ")", "![", "|", "|-|-|", "# ", "> ", "- ", "1. "),
    *("\n", "\n", "\n\n", "    ", "\t", " ", "a", "N", "é", "東", "\u202e", "\0", "&amp;", "&#60;", '"', "'", "{0}"),
    *("<script>", "<img src=x onerror=y>", "<", ">", "javascript:x", "file:///x", "https://h/", "data:image/png;"),
    *("x.png", "\\frac{", "}", "^", "a_long.name_that_can_be_broken", "\n|a|b|\n|-|-|\n", " password='hunter2xyz' "),
]
TAGS = "p a em strong s code span wbr pre img br hr blockquote ul ol li table thead tbody tr th td h2 h3 h4 h5 h6"


def prose(notes):
    return Prose(notes, wrap=True)


def context(image=None):
    return Context("N", "own", lambda name: "word-N" * (name == "N"), lambda name: image)


def test_prose_past_a_limit_is_refused_under_a_memory_cap():
    jodpy.put(text="N = 1")
    causes = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True).stdout

    assert ["over 500,000" in causes, "paragraph of over 10,000" in causes, "limit is 60,000" in causes] == [True] * 3


def test_prose_just_within_the_limits_is_shown():
    text = "\n\n".join(["w" * MAX_PARAGRAPH] * (MAX_DOCUMENT // MAX_PARAGRAPH - 1))

    assert prose([]).document(text, context(), 2)[0].count("<p>") == 49


@pytest.mark.parametrize("nest", [r"\frac{1}{%s}", r"\left(%s\right)", "x^{%s}"])
def test_a_deep_formula_is_shown_as_text(nest):
    def shown(depth, tex="x"):
        return shown(depth - 1, nest % tex) if depth else prose(notes).document(f"${tex}$", context(), 2)[0]

    notes = []
    assert "<img" in shown(4)
    assert "<code>" in shown(40)
    assert notes[0].endswith("it is nested over 8 deep")


def test_a_huge_image_is_left_out():
    Image.new("1", (8000, 8000)).save(file := io.BytesIO(), "PNG")

    assert "<img" not in prose(notes := []).image("a.png", "", context(file.getvalue()))
    assert "50,000,000 pixels" in notes[0]


class Checker(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        for name, value in attributes:
            assert name in ("class", "id", "href", "rel", "src", "alt", "title", "style", "start")
            assert name != "href" or value.startswith(("#", "https:"))
            assert name != "src" or value.startswith("data:image/")


def test_random_markdown_stays_text_and_random_lines_wrap_whole():
    pick, parser = random.Random(1), prose([])
    for _ in range(int(os.environ.get("JOD_DOCUMENTS", "300"))):
        text = "".join(pick.choices(PIECES, k=pick.randrange(40)))
        html = parser.document(text, context(), 2)[0] + parser.summary(text, context())

        Checker().feed(str(html))
        assert "hunter2xyz" not in html, repr(text)
        rows = wrapped([Run(line := text.replace("\n", ""))], 24)
        assert "".join(row[-1].text for row in rows) == line
