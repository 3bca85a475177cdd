"""Every way into a table asks before 123 joins codes such as 00123."""

from pathlib import Path

import pytest
from etl.load_command import loadcsv
from etl.row_command import rows
from utils.errors import UserError

PLUGIN = """
from etl_base import EtlBase

class Etl(EtlBase):
    def transform_row(self, row):
        return row
"""


def by_loadcsv(url, **options):
    loadcsv(Path("in.csv"), "t", url, "append", **options)


def by_rows(url, **options):
    Path("same.py").write_text(PLUGIN)
    rows("same.py", "in.csv", f"{url}#t", old_rows="append", **options)


@pytest.mark.parametrize("load", [by_loadcsv, by_rows])
@pytest.mark.parametrize(("first", "second"), [("00123", "456"), ("123", "00123")])
def test_a_load_asks_and_takes_the_answer(url, stored, load, first, second):
    Path("in.csv").write_text(f"sku,qty\n{first},2\n")
    load(url)
    Path("in.csv").write_text(f"sku,qty\n{second},3\n")
    with pytest.raises(UserError, match=r"(?s)leading zeros.*--type sku=text"):
        load(url)
    load(url, type=["sku=text"])
    assert stored()[1] == sorted([f"{first}|2", f"{second}|3"])
