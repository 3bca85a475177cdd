from decimal import Decimal

import pytest
from etl.column_types import type_of_column
from etl.database import connect


@pytest.fixture(params=["duckdb", "sqlite", pytest.param("postgresql", marks=pytest.mark.engine)])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else f"{request.param}:///t.db"


def shown(value, family):
    if value is None:
        return "NULL"
    if family in ("decimal", "float"):
        return format(Decimal(str(value)).normalize(), "f")
    return str(bool(value)).lower() if family == "boolean" else str(value)


@pytest.fixture
def stored(url):
    """Read the table t as its columns with their families of type, and its sorted rows as text."""

    def stored():
        with connect(url) as db:
            families = {name: type_of_column(sql, db.engine).family for name, sql in db.columns("t").items()}
            rows = db.query("SELECT * FROM t") if families else []
        types = ", ".join(f"{name} {family.replace('string', 'text')}" for name, family in families.items())
        return types, sorted("|".join(map(shown, row, families.values())) for row in rows)

    return stored
