"""Files of test cases for jobs."""

import json
from pathlib import Path

import pytest
from utils.errors import UserError

from sqlsteps.cases import read_cases
from sqlsteps.testing import check_case_file, sqltest


@pytest.mark.parametrize("wrong", [{"func_file_paths": [1]}, {"sql_file_content": True}, {"includes": {"a.sql": []}}])
def test_json_of_the_wrong_shape_is_refused(wrong):
    Path("a.json").write_text(json.dumps([{"name": "a", "inputs": [], "outputs": []} | wrong]))
    with pytest.raises(UserError, match="stands where text should"):
        read_cases("a.json")


def test_a_case_passes_or_shows_the_rows_that_differ(write_files, capsys):
    def table(name, *values):
        rows = [json.dumps([value]) for value in values]
        return {"name": name, "columns": '["n"]', "column_types": '["int"]', "values": rows}

    job = "-- target=output.mart.doubled\nselect n * 2 as n from shop.numbers"
    case = {"sql_file_content": job, "inputs": [table("shop.numbers", 1, 2)]}
    cases = [{"name": str(last), **case, "outputs": [table("mart.doubled", 2, last)]} for last in (4, 5)]
    write_files({"job.json": json.dumps(cases)})
    with pytest.raises(UserError, match="1 failed, 1 passed"):
        sqltest([Path("job.json")])
    assert "1 missing (-), 1 unexpected (+), 1 as expected" in capsys.readouterr().out
    with pytest.raises(UserError, match="case 5 failed"):
        check_case_file("job.json")
