"""Inputs, outputs and schemas."""

import gzip
import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from etl.conversion import converter
from etl.database import connect
from etl.row_command import rows
from etl.schema_files import read_columns
from etl.schemas import schema
from etl.values import BadRow
from servers import postgres_server, postgres_url  # noqa: F401
from utils.errors import UserError

TYPED = """
    from datetime import UTC, date, datetime
    from decimal import Decimal
    return {
        "id": "007", "n": 3, "x": 0.1, "money": Decimal("1.50"), "ok": True, "none": None, "day": date(2024, 2, 29),
        "at": datetime(2024, 1, 2, 3, 4), "utc": datetime(2024, 1, 2, tzinfo=UTC), "tags": ["é"], "big": 10**20,
    }
"""


@pytest.mark.parametrize(
    "middle",
    [*"m.csv m.TSV m.jsonl m.csv.gz m.tsv.gz m.jsonl.gz m.parquet".split(), "sqlite:///m.db#t", "duckdb:///m.db#s.t"],
)
def test_awkward_text_survives_every_format(plugin, feed, read, middle):
    given = feed(300)
    rows(plugin(), "in.csv", middle)
    rows(plugin(), middle, "out.jsonl", workers=2)
    assert read("out.jsonl") == given


@pytest.mark.engine
def test_postgresql_is_read_and_written_with_types(plugin, feed, read, postgres_url):  # noqa: F811
    given = feed(3000)
    rows(plugin(), "in.csv", f"{postgres_url}#a", audit=postgres_url)
    rows(plugin(), f"{postgres_url}#a", f"{postgres_url}#b", workers=2, audit=postgres_url)
    rows(plugin(), f"{postgres_url}#b", "out.csv")
    rows(plugin(TYPED), "in.csv", f"{postgres_url}#typed")

    assert read("out.csv") == given
    with connect(postgres_url) as db:
        assert db.query("SELECT sum(money), sum(n), min(day) FROM typed") == [(4500, 9000, date(2024, 2, 29))]
        assert db.query("SELECT outcome, rows_written FROM etl_audit") == [("ok", 3000)] * 2
        assert "tiger" not in str(db.query("SELECT * FROM etl_audit"))


@pytest.mark.parametrize("out", ["out.csv", "out.tsv"])
def test_random_rows_are_written_as_the_standard_reader_reads_them(plugin, read, out):
    rng = random.Random(1)
    for names in ("a", "abc"):
        given = [
            {name: "".join(rng.choices('x ,\t"\r\n', k=rng.randrange(4))) for name in rng.sample(names, len(names))}
            for _ in range(120)
        ]
        Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))
        rows(plugin(), "in.jsonl", out, workers=2)
        assert read(out) == given


def test_typed_values_in_text_and_in_parquet(plugin, feed, read):
    feed(1)
    rows(plugin(TYPED), "in.csv", "out.csv.gz")
    rows(plugin(TYPED), "in.csv", "out.parquet")

    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode().splitlines()[1] == (
        '007,3,0.1,1.50,true,,2024-02-29,2024-01-02T03:04:00,2024-01-02T00:00:00+00:00,"[""é""]",100000000000000000000'
    )
    assert list(read("out.parquet")[0].values()) == [
        *("007", 3, 0.1, Decimal("1.5"), True, None, date(2024, 2, 29), datetime(2024, 1, 2, 3, 4)),
        *(datetime(2024, 1, 2, tzinfo=UTC), '["é"]', 10**20),
    ]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", "'n/a'", ["1", "n/a"]),
        ("None", "7", [None, 7]),
        ("Decimal('1.5')", "Decimal('0.125')", [Decimal("1.5"), Decimal("0.125")]),
        ("True", "2", ["true", "2"]),
    ],
)
def test_a_late_value_widens_its_column(plugin, feed, read, early, late, expected):
    feed(200)
    body = f"from decimal import Decimal\nreturn {{'v': {late} if row['n'] == '200' else {early}}}"
    rows(plugin(body), "in.csv", "out.parquet", workers=2)
    assert [row["v"] for row in read("out.parquet")[-2:]] == expected


@pytest.mark.parametrize("out", ["out.parquet", "out.jsonl"])
def test_values_of_the_plug_ins_own_classes_are_written_plainly(feed, read, out):
    feed(20)
    Path("plugin.py").write_text(
        "import enum, fractions, etl_base\n"
        "class Size(str, enum.Enum): BIG = 'big'\n"
        "class Rank(enum.IntEnum): TOP = 1\n"
        "class Etl(etl_base.EtlBase):\n"
        "    def transform_row(self, row): return {'a': Size.BIG, 'b': Rank.TOP, 'c': fractions.Fraction(1, 2)}"
    )
    rows("plugin.py", "in.csv", out, workers=2)
    assert read(out) == [{"a": "big", "b": 1, "c": 0.5}] * 20


def test_a_long_number_is_never_rounded(plugin):
    Path("in.jsonl").write_text('{"v":9007199254740993}\n{"v":0.5}\n')
    with pytest.raises(UserError, match="v: 9007199254740993 does not fit the type float"):
        rows(plugin(), "in.jsonl", "out.parquet")
    Path("in.jsonl").write_text('{"v":12345678901234567890.12}\n')
    rows(plugin(), "in.jsonl", "out.csv")
    assert Path("out.csv").read_text() == "v\n12345678901234567890.12\n"


def test_with_no_rows_the_header_stays(plugin, feed):
    feed(3)
    assert rows(plugin("return None"), "in.csv", "out.csv") == (3, 0, 3, 0)
    assert Path("out.csv").read_text() == "n,a,b\n"


def test_what_cannot_be_found_can_be_stated(plugin, read):
    Path("in.txt").write_text('a~b\nid~size\n"ř~12"\n', encoding="cp1250")
    rows(plugin(), "in.txt", "out.jsonl", encoding="cp1250", delimiter="~", quoted=False, header_line=2)
    assert read("out.jsonl") == [{"id": '"ř', "size": '12"'}]


def test_any_name_and_any_number_of_columns(plugin, read):
    names = ["key1", "{x}'; 1/0 #", *map(str, range(3000))]
    Path("in.csv").write_text(f"{','.join(names)}\n" * 2)
    rows(plugin(), "in.csv", "out.jsonl", header_line=1)
    assert read("out.jsonl") == [dict(zip(names, names, strict=True))]


def test_a_repeated_name_is_numbered(plugin, read):
    Path("in.csv").write_text("a,b,a\n1,2,3\n")
    rows(plugin(), "in.csv", "out.jsonl")
    assert read("out.jsonl") == [{"a": "1", "b": "2", "a_2": "3"}]


def test_a_spreadsheets_padding_is_not_a_column(plugin, read):
    Path("in.csv").write_text("Sales;;;\r\n;;;\r\nid; café;;\r\n007;é;;\r\n8;è;;\r\n", encoding="utf-8-sig")
    rows(plugin(), "in.csv", "out.jsonl")
    assert read("out.jsonl") == [{"id": "007", "café": "é"}, {"id": "8", "café": "è"}]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.csv", b"a,b\n1,2\n3,4\n5\n", r"row 3 \(line 4\): the header has 2"),
        ("in.csv", b'a,b\n1,2\n3,"4\n', "line 3: a quote is never closed"),
        ("in.jsonl", b'{"a":1}\n\n{"a":\n', r"row 2 \(line 3\): this is not JSON"),
        ("in.jsonl", b"[1]\n", "not a JSON object"),
        ("in.jsonl", b"[" * 100_000, "this is not JSON"),
        ("in.jsonl.gz", gzip.compress(b'{"a":1}\n' * 99, mtime=0)[:-9], "cut short"),
        ("in.json", b'[{"a":1},]', "not a JSON list"),
        ("in.parquet", b"a,b\n", "in.parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_by_name(plugin, name, data, message):
    Path(name).write_bytes(data)
    with pytest.raises(UserError, match=message):
        rows(plugin(), name, "out.csv")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("gone.csv", "out.csv", "gone.csv: No such file"),
        ("in.csv", "./in.csv", "would replace the input"),
        ("in.csv", "out.xlsx", "format cannot be told"),
        ("in.csv", "sqlite:///x.db", "no table is named"),
        ("sqlite:///x.db#t", "out.csv", "there is no table t"),
        ("in.csv", "s3://bucket/out.csv", "need --engine spark"),
    ],
)
def test_a_wrong_location_is_explained(plugin, feed, source, target, message):
    feed()
    with pytest.raises(UserError, match=message):
        rows(plugin(), source, target)


def test_a_tables_rows_are_kept_unless_asked(plugin, feed):
    def count():
        with closing(sqlite3.connect("x.db")) as db:
            return db.execute("SELECT count(*) FROM t").fetchone()[0]

    feed(5)
    rows(plugin(), "in.csv", "sqlite:///x.db#t")
    with pytest.raises(UserError, match="has rows already"):
        rows(plugin(), "in.csv", "sqlite:///x.db#t")
    rows(plugin(), "in.csv", "sqlite:///x.db#t", old_rows="append")
    with pytest.raises(UserError, match="no column 'new'"):
        rows(plugin("return {'new': 1}"), "in.csv", "sqlite:///x.db#t", old_rows="replace")
    assert count() == 10
    rows(plugin("return row if row['n'] == '1' else None"), "sqlite:///x.db#t", "sqlite:///x.db#t", old_rows="replace")
    assert count() == 2


def test_a_sample_drafts_the_schema_that_a_run_enforces(plugin, feed, read, capfd):
    feed(5)
    schema(plugin(TYPED, "print('ready')"), "in.csv", sample=2, save_sample="sample.json")

    assert " ".join(read_columns("plugin.schema.toml").values()) == (
        "string integer float decimal(38,2) boolean string date timestamp timestamptz json decimal(38,0)"
    )
    shown = capfd.readouterr()
    assert (shown.out.count("2024-02-29"), "ready" in shown.out, "ready" in shown.err) == (2, False, True)
    assert [row["n"] for row in json.loads(Path("sample.json").read_text())] == ["1", "2"]
    rows(plugin(TYPED), "in.csv", "free.parquet")
    rows(plugin(TYPED), "in.csv", "held.parquet", schema="plugin.schema.toml")
    assert read("held.parquet") == read("free.parquet")


def test_an_edited_sample_is_run_and_an_edited_schema_is_not_lost(plugin):
    Path("sample.json").write_text('[{"a": 1}, {"a": 2.5, "b \\"x\\"": true}]')
    schema(plugin(), "sample.json", out="s.toml")
    assert read_columns("s.toml") == {"a": "float", 'b "x"': "boolean"}

    Path("s.toml").write_text("# mine")
    with pytest.raises(UserError, match="--force"):
        schema(plugin(), "sample.json", out="s.toml")
    assert Path("s.toml").read_text() == "# mine"


def test_a_schema_orders_converts_and_refuses(plugin, read):
    Path("s.toml").write_text('\ufeff[columns]\nday = "date"\nqty = "integer"\nnew = "string"\n')
    Path("in.jsonl").write_text('{"qty":"12","day":"2024-01-02"}\n{"qty":1.5}\n{"qty":""}\n{"other":1}\n')

    assert rows(plugin(), "in.jsonl", "out.jsonl", schema="s.toml", max_rejects=2) == (4, 2, 0, 2)

    assert Path("out.jsonl").read_text().splitlines()[0] == '{"day":"2024-01-02","qty":12,"new":null}'
    assert [(reject["row"], reject["reason"]) for reject in read("out.jsonl.rejects.jsonl")] == [
        (2, "qty: 1.5 does not fit the type integer: it is not a whole number"),
        (4, "column 'other' is not in the schema"),
    ]


@pytest.mark.parametrize("text", ["a = 1", "[columns]", "[columns]\na = 'int'", "[columns]\na = 'decimal(2,5)'", "["])
def test_a_bad_schema_file_is_named(text):
    Path("s.toml").write_text(text)
    with pytest.raises(UserError, match=r"s\.toml"):
        read_columns("s.toml")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *[("integer", value) for value in ("1.5", "1,000", "1_0", True, 2**63, "1e999999999", float("nan"))],
        *[("decimal(4,2)", value) for value in ("1.234", "100", "NaN")],
        *[("float", value) for value in ("1,5", "1e999", "12345678901234567891")],
        *[("date", value) for value in ("03/04/2021", datetime(2021, 1, 1, 12), 20210304)],
        ("timestamp", "2021-01-01T00:00Z"),
        ("timestamptz", "2021-01-01T00:00"),
        ("boolean", "maybe"),
    ],
)
def test_a_conversion_that_would_lose_something_fails(kind, value):
    with pytest.raises(BadRow):
        converter(kind)(value)


def test_the_sample_run_has_limits(plugin, feed):
    feed(1)
    with pytest.raises(UserError, match=r"time limit of 0\.2 seconds"):
        schema(plugin("import time\ntime.sleep(60)"), "in.csv", time_limit=0.2)
    feed(20_000)
    with pytest.raises(UserError, match="time limit"):  # with more rows than a pipe holds
        schema(plugin(before="import time; time.sleep(60)"), "in.csv", sample=20_000, time_limit=0.2)
    feed(1)
    with pytest.raises(UserError, match=r"MemoryError.*plugin\.py:5"):
        schema(plugin("return {'n': len(bytearray(300 << 20))}"), "in.csv", memory_limit=100)
    schema(plugin("return {'n': len(bytearray(30 << 20))}"), "in.csv", memory_limit=100)
    assert read_columns("plugin.schema.toml") == {"n": "integer"}
