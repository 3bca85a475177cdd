"""Mangled modules and notebooks are analysed and linked, or refused. JOD_FUZZ sets how many of each are tried."""

import json
import os
import random
import re
import tomllib
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest

import jodpy
from jodpy.errors import BadSource, JodError
from jodpy.link.verify import global_names
from jodpy.source import notebook
from jodpy.source.model import LOCAL, WEAK
from jodpy.source.module import Source

COUNT = int(os.environ.get("JOD_FUZZ", "200"))
SAMPLES = [
    text
    for file in sorted(Path(__file__).parents[1].glob("link/*.toml"))
    for case in tomllib.loads(file.read_text(encoding="utf-8"))["case"]
    for name, text in case["files"].items()
    if name.endswith(".py") and text.strip()
]
NOISE = [
    *"( ) [ ] { } , : ; = * ** . @ ' \" # é ﬁ _ __x as global lambda async await del else not yield f'{x=}'".split(),
    *(" ", "\t", "\f", "\n", "\r", "\r\n", "\\\n", "\0", "\u2028", "\ufeff", "  # jod: uses x\n", "# %% cell 1\n"),
]
MAGICS = ["%time x = 1", "%%time", "%%bash", "!ls", "x = !ls", "x?", "??x", "%matplotlib inline", "  %pip install a"]


def mangled(rng):
    text = rng.choice(SAMPLES)
    for _ in range(rng.randint(1, 3)):
        pieces = text.splitlines(True) if rng.random() < 0.4 else re.findall(r"\w+|\W", text)
        at = rng.randrange(len(pieces) + 1)
        old, borrowed = "".join(pieces[at : at + 1]), rng.choice(rng.choice(SAMPLES).splitlines(True))
        wrapped = [f"({old})", f"( # é\n{old}\n)", f" \\\n{old}"]
        pieces[at : at + 1] = [rng.choice(["", rng.choice(NOISE) + old, borrowed + old, rng.choice(wrapped)])]
        text = "".join(pieces)
    return text


def mangled_notebook(rng):
    lines = (mangled(rng) if rng.random() < 0.3 else rng.choice(SAMPLES)).splitlines()
    for _ in range(rng.randint(0, 3)):
        lines.insert(rng.randrange(len(lines) + 1), rng.choice(MAGICS))
    cells = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in "\n".join(lines).split("\n\n")]
    book = {"cells": cells, "metadata": {"kernelspec": {"language": "python"}}}
    if rng.random() < 0.2:
        holder = rng.choice([book, book["metadata"], *cells])
        holder[rng.choice(list(holder))] = rng.choice([None, 1, "", "\ud800", [], [1], [[]], {}, {"a": 1}])
    data = json.dumps(book).encode()
    return data[: rng.randrange(len(data))] if rng.random() < 0.03 else data


def check_module(seed):
    source = Source("fuzzed", "fuzzed.py", mangled(random.Random(seed)).encode())
    analysis, text = source.analyse(), source.text()
    refs = [ref for detail in analysis.details for ref in detail.refs if not ref.flags & (LOCAL | WEAK)]
    for ref in refs:
        assert ref.chain[0].endswith(unicodedata.normalize("NFKC", text[ref.spans[0] : ref.spans[1]]))
    seen = {ref.chain[0] for detail in analysis.details for ref in detail.refs}
    read, bound = global_names(text)
    assert seen >= read - bound - {"__class__"}  # from 3.12, a comprehension's variables count as bound globals
    Path("fuzzed.py").write_bytes(source.data)
    try:
        jodpy.mls("fuzzed.py")
    except JodError as error:
        assert "fault in jodpy" not in str(error)  # noqa: PT017


def check_notebook(seed):
    data = mangled_notebook(random.Random(seed))
    source = Source("fuzzed", "fuzzed.ipynb", notebook.strip(data, "fuzzed.ipynb"))
    source.analyse()
    assert notebook.strip(source.data, "fuzzed.ipynb") == source.data


@pytest.mark.parametrize("check", [check_module, check_notebook])
def test_mangled_input_is_read_or_refused(check):
    for seed in range(COUNT):
        try:
            with suppress(BadSource):
                check(seed)
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
