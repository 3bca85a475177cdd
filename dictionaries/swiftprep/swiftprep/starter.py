"""Settings to start from."""

from pathlib import Path
from typing import Annotated

from utils.errors import UserError
from utils.files import write_atomically

from swiftprep.settings import SETTINGS_FILE

# Settings for a feed of item sales from tills. The SQL runs as it is on DuckDB, PostgreSQL and SQLite.
STARTER_SETTINGS = """\
database = "duckdb:///sales.duckdb"  # or "postgresql://ann@host/sales"
# source = "ftp://ann:${FTP_PASSWORD}@host/outgoing"
inbox = "inbox"
reindex_day = "Sunday"
reporting = ["item_sales", "daily_totals"]

# A value that does not fit a staging table's type is refused, where a CAST in `update` might round it.
setup = '''
CREATE TABLE IF NOT EXISTS stage_sales (
    sale_id TEXT, store_id TEXT, city TEXT, sale_date DATE, sale_time TIME, upc TEXT, item TEXT, category TEXT,
    quantity DECIMAL(12, 3), price DECIMAL(12, 2), cashier TEXT, note TEXT
);
CREATE TABLE IF NOT EXISTS item_sales (
    sale_id TEXT, store_id TEXT, sale_date DATE, upc TEXT, item TEXT, category TEXT,
    quantity DECIMAL(12, 3), price DECIMAL(12, 2), zip TEXT
);
CREATE TABLE IF NOT EXISTS daily_totals (sale_date DATE, store_id TEXT, sales BIGINT, revenue DECIMAL(18, 5));
'''

update = '''
INSERT INTO item_sales
SELECT sale_id, store_id, sale_date, upc, item, category, quantity, price, (SELECT zip FROM current_zip)
FROM stage_sales;

DELETE FROM daily_totals WHERE sale_date IN (SELECT sale_date FROM stage_sales);
INSERT INTO daily_totals
SELECT sale_date, store_id, count(*), sum(quantity * price)
FROM item_sales WHERE sale_date IN (SELECT sale_date FROM stage_sales)
GROUP BY sale_date, store_id;
'''

[staging]
stage_sales = "*.csv"
"""


def write_settings(
    settings: Annotated[Path, "FILE", "the file to write (default: swiftprep.toml)"] = SETTINGS_FILE,
) -> None:
    """Write settings for a feed of item sales, to edit into your own."""
    if settings.exists():
        raise UserError("the file exists already", "Name another with --settings.", str(settings))
    write_atomically(settings, STARTER_SETTINGS)
