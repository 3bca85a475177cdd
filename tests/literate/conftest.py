from pathlib import Path

import pytest

import jodpy

MONEY = {
    "rates.py": '''
        """Money in several currencies."""
        import logging

        logging.getLogger("rates").setLevel(logging.INFO)
        DSN = "postgresql://etl:hunter2secret@db/prod"
        RATES = {"EUR": 2}  # What one unit is worth.
        RATES["GBP"] = 3


        def convert(amount, currency):
            """Multiply by the entry in `RATES`."""
            return amount * RATES[currency]


        def unused(): ...
    ''',
    "report.py": '''
        import rates
        from rates import convert as change


        def total(rows):
            """Add up the rows."""
            print(rates.DSN, "convert")  # convert
            return sum(change(*row) for row in rows)


        def shadowing(total):
            """Takes a `total`."""
            return total
    ''',
    "test_rates.py": """
        from rates import convert, unused


        def test_convert():
            assert convert(1, "EUR") == 2


        def test_unused():
            assert unused() is None
    """,
    "daily.sql": "-- target=output.totals\nselect 1\n",
}


@pytest.fixture
def money(write, monkeypatch):
    """The group `money`, of two words and a text, whose interface is `report.total`."""
    monkeypatch.chdir(write(MONEY))
    jodpy.put(*MONEY)
    jodpy.grp("money", "shadowing", "total", "daily.sql", iface=["total"])


@pytest.fixture
def no_password(money):
    """The same with no credential, so that a document gives its script's digest."""
    Path("rates.py").write_text(Path("rates.py").read_text().replace("etl:hunter2secret@", ""))
    jodpy.sync()
