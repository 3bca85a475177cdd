"""Row plug-ins, schemas and pipelines."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from utils.errors import UserError

from etl.database import connect
from etl.row_command import rows
from etl.row_job import transform_rows
from etl.rules import (
    all_of,
    among,
    any_of,
    between,
    column,
    matches,
    none_of,
    of_type,
    one_of,
    present,
    reads_as,
    satisfies,
)
from etl.schema_files import read_columns
from etl.schemas import schema
from etl.stages import pipeline, run_pipeline


@pytest.fixture
def unchanging_plugin():
    """A plug-in file that gives each row back."""
    Path("same.py").write_text(
        "import etl_base\nclass Etl(etl_base.EtlBase):\n def transform_row(self, row): return row"
    )
    return "same.py"


def test_a_schema_reads_local_spellings_only_when_told(unchanging_plugin):
    Path("in.csv").write_text("day;n\n03/04/2021;1.000\n")
    schema(unchanging_plugin, "in.csv", out="s.toml")
    assert read_columns("s.toml") == {"day": "string", "n": "string"}
    Path("s.toml").write_text('[columns]\nday = "date"\nn = "integer"\n')
    for options, asked in [({}, "--dates dmy"), ({"dates": "dmy"}, "--decimal ,")]:
        with pytest.raises(UserError, match=asked):
            rows(unchanging_plugin, "in.csv", "out.csv", schema="s.toml", **options)
    rows(unchanging_plugin, "in.csv", "out.csv", schema="s.toml", dates="dmy", decimal=",")
    assert Path("out.csv").read_text() == "day,n\n2021-04-03,1000\n"


def test_a_total_is_not_loaded_into_a_table(unchanging_plugin):
    Path("in.csv").write_text("store,item,qty\nA,x,10\nB,y,27\n,,37\n")
    with pytest.raises(UserError, match="--total-row"):
        transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t")
    assert transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t", total_row="drop") == (3, 2, 1, 0)


def test_headings_and_a_repeated_header_are_not_loaded_into_a_table(unchanging_plugin):
    Path("in.csv").write_text("item,qty,price\nFruit,,\nFig,2,3.50\nitem,qty,price\nDairy,,\nMilk,7,1.20\n")
    with pytest.raises(UserError, match="--headings"):
        transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t")
    assert transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t", headings="aisle") == (5, 2, 3, 0)
    rows(unchanging_plugin, "sqlite:///shop.db#select item, aisle from t", "out.csv")
    assert Path("out.csv").read_text() == "item,aisle\nFig,Fruit\nMilk,Dairy\n"


def test_a_first_row_of_words_does_not_name_a_new_tables_columns(unchanging_plugin):
    Path("in.csv").write_text("Ann,Oslo\nBob,Rome\n")
    with pytest.raises(UserError, match="--columns"):
        transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t")
    assert transform_rows(unchanging_plugin, "in.csv", "sqlite:///shop.db#t", columns="who,where").written == 2


def test_a_column_gets_its_type_on_the_first_day_that_fills_it(unchanging_plugin):
    for text in ('{"id": 1, "fee": null}', '{"id": 2, "fee": 9}\n{"id": 3, "fee": 10}'):
        Path("in.jsonl").write_text(text)
        rows(unchanging_plugin, "in.jsonl", "sqlite:///shop.db#t", old_rows="append")
    rows(unchanging_plugin, "sqlite:///shop.db#select max(fee) as fee from t", "out.csv")
    assert Path("out.csv").read_text() == "fee\n10\n"


def test_typed_values_reach_a_table_exactly():
    record = {"day": date(2024, 2, 29), "money": Decimal("12345678901234567.89"), "tags": ["a"], "ok": True}
    run_pipeline("", "sqlite:///shop.db#t", extract=lambda: [record], audit=None)
    with connect("sqlite:///shop.db") as db:
        assert db.query("SELECT * FROM t") == [("2024-02-29", "12345678901234567.89", '["a"]', 1)]


def test_a_pipeline_reads_a_url_and_keeps_its_rejects():
    Path("in.csv").write_text("n\n1\n7\n")
    Path("stages.py").write_text(
        "from etl.rules import between, column\nRULES = [column('n', between(1, 3))]\n"
        "def load(records, target):\n    with open(target, 'w') as file: print(*records, file=file)"
    )
    assert pipeline("stages.py", Path("in.csv").absolute().as_uri(), "out.txt", max_rejects=1) == (2, 1, 0, 1)
    assert Path("out.txt").read_text() == "{'n': '1'}\n"
    assert '"data":{"n":"7"}' in Path("out.txt.rejects.jsonl").read_text()


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (all_of(present(), matches("[a-z]+")), "tea", "7"),
        (any_of(among("kg", "g"), of_type(int)), 5, "lb"),
        (one_of(between(0, 5), satisfies(lambda value: value % 2, "odd")), 7, 3),
        (column("day", none_of("NULL"), reads_as("date")), {"day": "2024-02-29"}, {"day": "2023-02-29"}),
    ],
)
def test_a_rule_passes_or_gives_its_reason(rule, good, bad):
    assert rule.check(good) == good
    with pytest.raises(ValueError, match="must"):
        rule.check(bad)
