"""The conformance cases, through the command line's own function."""

import tomllib
from pathlib import Path

import pytest
from sql_engines import on
from sqlsteps.command import sqljob
from utils.errors import UserError

CASES = [
    case
    for name in ("cases.toml", "more_cases.toml")
    for case in tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))["case"]
]


@on("duckdb", "postgres")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(db, case, write, capsys):
    write({name: text.encode() for name, text in {**case.get("files", {}), "job.sql": case["job"]}.items()}, ".")
    db.query("; ".join(case.get("setup", [])))
    functions = [case["functions"]] if "functions" in case else []
    variables = {name: str(value) for name, value in case.get("vars", {}).items()}
    for _ in range(case.get("runs", 1)):
        failure = ""
        try:
            sqljob(Path("job.sql"), db=db.target, var=variables, functions=functions)
        except UserError as error:
            failure = str(error)
        assert (not failure) == case["ok"], failure
        output = "".join(capsys.readouterr()) + failure
        assert [text for text in case.get("says", []) if text not in output] == []
    if "query" in case:
        assert [["NULL" if v is None else str(v) for v in row] for row in db.query(case["query"])] == case["rows"]
