"""The language: headers, references, calls, templates, includes and special variables."""

import pytest
from sql_engines import on
from utils.errors import UserError


@on("duckdb", "sqlite", "postgres", "spark")
def test_udf_files_last_only_for_the_run(db, write):
    bodies = {
        "duckdb": "def twice(): return 'create macro twice(n) as n * 2'",
        "postgres": "def twice(): return ['create function twice(int) returns int return $1 * 2']",
    }
    write({"udfs.py": "from os.path import join\n" + bodies.get(db.name, "def twice(n): return n * 2")}, ".")
    job = "-- target=variables\nselect twice(4) as n"
    assert db.run(f"-- config: easy_sql.udf_file_path=udfs.py\n{job}").variables == {"n": "8"}
    if db.name != "spark":
        with pytest.raises(UserError, match="twice"):
            db.run(job)
