import sys

import pytest
from servers import postgres_server, postgres_url  # noqa: F401
from sqlsteps.tests.conftest import JobDatabase

HEAVY = ("postgres", "clickhouse", "spark")


def pytest_generate_tests(metafunc):
    """A test that takes `db` runs on DuckDB, or on each engine that its function's `engines` lists."""
    if "db" in metafunc.fixturenames:
        names = getattr(metafunc.function, "engines", ["duckdb"])
        marks = {name: [pytest.mark.engine] * (name in HEAVY) for name in names}
        metafunc.parametrize("db", [pytest.param(name, marks=marks[name]) for name in names], indirect=True)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def db(request, tmp_path):
    name = request.param
    if name == "spark":
        target = request.getfixturevalue("spark")
        for schema in ("dw", "shop", "mart"):
            target.sql(f"drop schema if exists {schema} cascade")
    elif name == "postgres":
        target = request.getfixturevalue("postgres_url")
    else:
        target = f"{'chdb' if name == 'clickhouse' else name}:///{tmp_path}/test.db"
    return JobDatabase(name, target)
