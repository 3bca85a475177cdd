import os
import re
import tomllib
from pathlib import Path

import pytest
from utils.errors import UserError
from utils.tables import cardinality, csv2tsv

CASES = tomllib.loads(Path(__file__).with_name("feeds.toml").read_text("utf-8"))["case"]
IN, OUT = Path("in.csv"), Path("out.tsv")


def converted(content, **options):
    IN.write_bytes(content.encode() if isinstance(content, str) else content)
    csv2tsv(IN, OUT, **options)
    return OUT.read_bytes().decode()


def padded(case, key, part):
    pad = case.get("pad")
    return case[key].replace("<PAD>", pad[part] * pad["times"]) if pad else case[key]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_feeds(case):
    content = padded(case, "text", "row").encode(case.get("encoding", "utf-8"))
    options = {"encoding": case["options"][1]} if "options" in case else {}
    try:
        outcome = converted(content, **options)
    except UserError as error:
        outcome = error
    if isinstance(outcome, UserError):
        assert all(re.search(rf"{part}\b", str(outcome)) for part in case["refuse"])
        assert os.listdir() == ["in.csv"]
    else:
        assert outcome == padded(case, "tsv", "out")


def test_a_large_file_on_several_cores_keeps_its_order_counts_and_line_numbers():
    rows = [f'{number:07},"{"x" * 90}\n{number % 7}"\n' for number in range(45000)]
    lines = converted("id,note\n" + "".join(rows)).splitlines()
    assert [line[:7] for line in lines[1:]] == [row[:7] for row in rows]
    assert cardinality(IN) == (45000, [("id", 45000), ("note", 7)])
    with pytest.raises(UserError, match="line 90002"):
        converted("id,note\n" + "".join(rows) + "1,2,3\n")


def test_a_column_of_many_values_is_counted_exactly():
    IN.write_text("key,kind\n" + "".join(f"{number % 120000},{'x' * (number % 2)}\n" for number in range(150000)))
    assert cardinality(IN) == (150000, [("key", 120000), ("kind", 2)])


def test_the_commands(jod):
    Path("día 1.csv").write_text("a;b\n1;x\n2;x\n")
    assert jod("run", "cardinality", "día 1.csv").stdout == "2 rows\n2\ta\n1\tb\n"
    assert jod("run", "csv2tsv", "/dev/stdin", "/dev/stdout", stdin="a,b\n1, x\n").stdout == "a\tb\n1\tx\n"
    assert re.match("error: gone.csv: No such file", jod("run", "csv2tsv", "gone.csv", OUT, status=1).stderr)
