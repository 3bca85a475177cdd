import csv
import io
import zipfile
from pathlib import Path


def clean_sales(archive: Path, target: Path) -> int:
    """Write the zip's sales as mysqlimport reads them, with tidy regions and plain amounts. Give the row count."""
    with zipfile.ZipFile(archive) as zipped, zipped.open("sales.csv") as member:
        rows = list(csv.DictReader(io.TextIOWrapper(member, "utf-8-sig", newline="")))
    lines = (f"{' '.join(row['region'].split()).title()}\t{row['amount'].replace(',', '')}\n" for row in rows)
    target.write_text("".join(lines), encoding="utf-8")
    return len(rows)
