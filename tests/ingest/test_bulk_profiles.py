"""What DuckDB counts for `profile`."""

import json
from pathlib import Path

from etl.profile_command import profile


def columns_of(text, name="in.csv", **options):
    Path(name).write_text(text)
    return {column["name"]: column for column in json.loads(profile(name, json=True, **options))["columns"]}


def test_values_are_compared_as_their_type_and_not_as_text():
    found = columns_of(
        "n,at,zoned,tiny,ok\n"
        "10,2021-01-01T09:00:00,2021-01-01 09:00:00+02:00,1e-50,true\n"
        "10.0,2021-01-01 09:00:00,2021-01-01 07:00:00Z,1e300,TRUE\n"
        "9.5,2021-01-01 10:00:00,2021-01-01 08:00:00Z,1e-50,false\n",
        db="sqlite://",
    )
    assert {name: (column["distinct"], column["least"], column["greatest"]) for name, column in found.items()} == {
        "n": (2, "9.5", "10.0"),
        "at": (2, "2021-01-01 09:00:00", "2021-01-01 10:00:00"),
        "zoned": (2, "2021-01-01 07:00:00+00:00", "2021-01-01 08:00:00+00:00"),
        "tiny": (2, "1e-50", "1e+300"),
        "ok": (2, "false", "true"),
    }
    assert [found[name]["plot"][::15] for name in found] == [[1, 2], [2, 1], [2, 1], [2, 1], []]


def test_each_column_of_a_wide_file_has_its_own_counts():
    rows = [[f"c{index}" for index in range(70)], range(70), range(70), [""] * 69 + [100]]
    found = columns_of("".join(",".join(map(str, row)) + "\n" for row in rows), total_row="keep")
    assert [(column["commonest"][0], column["nulls"]) for column in found.values()] == [
        ([str(index), 2], index < 69) for index in range(70)
    ]


def test_a_file_with_no_rows_has_columns_with_no_values():
    assert [(column["distinct"], column["least"]) for column in columns_of("id,item\n").values()] == [(0, None)] * 2
    assert columns_of("[]", "in.json") == {}
