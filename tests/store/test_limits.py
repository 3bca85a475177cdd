"""Input past a limit is refused under a memory cap, and input within it works."""

import os
import resource
from pathlib import Path

import pytest

import jodpy
from jodpy.api.putting import put
from jodpy.errors import JodError
from jodpy.source.text import MAX_SOURCE_BYTES
from jodpy.store import backups
from jodpy.store.patches import unified


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("typed", ["put big.sql", "load .", "doc A --file /dev/zero", "restore big.jod"])
def test_too_many_bytes_are_refused(typed, jod, write):
    put(text="A = 1\n")
    write({"jod.toml": "", "big.sql": "", "big.py": "", "big.jod": ""}, ".")
    for name, size in (("big.sql", MAX_SOURCE_BYTES), ("big.py", 1 << 33), ("big.jod", backups.MAX_BYTES)):
        os.truncate(name, size + 1)
    assert "is larger than" in jod(*typed.split(), status=1, preexec_fn=capped).stderr


@pytest.mark.engine
def test_a_text_of_the_largest_size_survives_a_dump_and_a_backup(jod):
    Path("big.bin").write_bytes(data := os.urandom(MAX_SOURCE_BYTES))
    for typed in ("put big.bin", "dump out", "backup", "del big.bin", "restore", "load out"):
        jod(*typed.split(), preexec_fn=capped)
    assert Path("out/jod.d/texts/big.bin").read_bytes() == data


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("needs = " + "[" * 100_000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "more than 100 parts"),
        ("[" + "'a' . " * 100_000 + "a]", "more than 100 parts"),
        ("x = {" + "a." * 100_000 + "a = 1}", "more than 100 parts"),
    ],
    ids=["lists", "key", "table", "inline"],
)
def test_settings_that_nest_without_end_are_refused(text, message, write):
    with pytest.raises(JodError, match=message):
        jodpy.load(write({"jod.toml": text}))


def test_a_diff_with_too_many_places_shows_both_sides_whole():
    def lines(every):
        return "".join(f"{number}{'' if number % every else '!'}\n" for number in range(1, 30_000))

    assert unified(lines(10**9), lines(2), "a", "b").count("\n") == 3 + 2 * 29_999
    assert unified(lines(10**9), lines(10_000), "a", "b").count("\n") == 2 + 2 * 9
