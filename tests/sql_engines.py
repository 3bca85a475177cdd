"""Says which engines a test of SQL jobs runs on, through the `db` fixture."""

TRANSACTIONAL = ("duckdb", "sqlite", "postgres")
EVERY = (*TRANSACTIONAL, "clickhouse", "spark")


def on(*names):
    def mark(test):
        test.engines = names
        return test

    return mark
