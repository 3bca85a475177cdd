"""Writes a document as HTML, and reads its parts back."""

import html
import re
from pathlib import Path

import jodpy


def written(*names, **options):
    result = jodpy.lit(*names, out="out.html", **options)
    page = Path("out.html").read_text("utf-8")
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(ids)
    return result, page[page.index("<main>") : page.index("</main>")]


def section(page, anchor):
    return page.split(f'id="{anchor}"')[1].split("</section>")[0].partition(">")[2]


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def code_links(markup):
    return re.findall(r'<a class="use" href="#([^"]+)">([^<]+)</a>', markup.split("<pre>")[1])
