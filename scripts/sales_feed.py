"""Makes up unruly item sales for the demo, the tests and the benchmark: sales_feed.py OUT.csv|OUT.zip MEGABYTES."""

import csv
import io
import random
import sys
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, TextIO

COLUMNS = "sale_id store_id city sale_date sale_time upc item category quantity price cashier note".split()
CITIES = ["Lyon", "Québec, QC", "Köln", "L'Aquila", "Málaga", "Portland, OR", "Leeds"]
GOODS = ["Crème fraîche", 'Pizza 16"', "Olives, pitted", "Rye  bread", "Tea", "Piñata", "Oats", "Soap"]
MAKERS = ["Northway", "Müller & Sohn", "Hill, Dale", "D'Or", "Own brand", "Bluebird"]
CATEGORIES = ["Bakery", "Chilled", "Tins, jars", "Household", "Drinks", "NA"]
TILLS = ["Till 1", "Till 2", " Till 3 ", "Café", "Self, east", "Kiosk"]
REMARKS = ["returned", "box", "was", '"damp"', "déjà", "vu,", "swapped", "for", "#4", "\t", "\r\n", "\n\n", "   "]


class Totals(NamedTuple):
    rows: int
    revenue: Decimal


def write_sales(file: TextIO, megabytes: float, day: int = 1) -> Totals:
    """Write one day of January, the same each time, and count it apart from any reader."""
    pick, writer = random.Random(day), csv.writer(file)
    stores = [(f"{number:05}", pick.choice(CITIES)) for number in range(1, 241)]
    goods = [
        (f"{pick.randrange(10**10):012}", f"{pick.choice(MAKERS)} {pick.choice(GOODS)} {number % 90}0g")
        for number in range(int(min(megabytes, 10) * 1500) + 10)
    ]
    rows, revenue, size = 0, Decimal(0), writer.writerow(COLUMNS)
    while size < megabytes * 1e6:
        rows += 1
        quantity, price = pick.choice(["1", "1", "2", "6", "-1", "0.250"]), f"{pick.randrange(20, 4000) / 100:.2f}"
        when = f"2021-01-{day:02}", "{:02}:{:02}:{:02}".format(rows // 3600 % 24, *divmod(rows % 3600, 60))
        note = " ".join(pick.choices(REMARKS, k=pick.randrange(10, 100))) if rows % 50 == 0 else ""
        sold = *pick.choice(goods), pick.choice(CATEGORIES), quantity, price, pick.choice(TILLS)
        size += writer.writerow([f"{day:02}{rows:08}", *pick.choice(stores), *when, *sold, note])
        revenue += Decimal(quantity) * Decimal(price)
    return Totals(rows, revenue)


def write_feed(path: Path, megabytes: float, day: int = 1) -> Totals:
    """Write a CSV file, or a zip that holds one below a title."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix != ".zip":
        with path.open("w", encoding="utf-8", newline="") as file:
            return write_sales(file, megabytes, day)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        io.TextIOWrapper(archive.open("Item Sales.csv", "w"), "utf-8-sig", newline="") as file,
    ):
        file.write("Item Sales Report\r\n\r\n")
        return write_sales(file, megabytes, day)


if __name__ == "__main__":
    totals = write_feed(Path(sys.argv[1]), float(sys.argv[2]), *map(int, sys.argv[3:]))
    print(f"{sys.argv[1]}: {totals.rows:,} rows, revenue {totals.revenue:,}")
