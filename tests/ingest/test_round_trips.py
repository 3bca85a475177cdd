"""Typed tables, written in many local spellings and formats, come back exactly or are refused."""

import csv
import gzip
import io
import json
import os
import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
from etl.database import connect
from etl.ingesting import ingest
from utils.errors import UserError

# More rounds search further: JOD_TABLES=2000.
ROUNDS = int(os.environ.get("JOD_TABLES", "40"))
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y"]
WORDS = ["Tea", "NA", "Nuts, salted", '12" Sub', "Käse; alt", "two\nlines", "緑茶", "a|b", "# 1", "it's"]


def number(pick, point, group, places):
    """Make a number, and its text."""
    value = Decimal(pick.randrange(10 ** pick.choice([1, 3, 4, 7, 14]))).scaleb(-places) * pick.choice([1, 1, -1])
    return value + 0, f"{abs(value):,.{places}f}".translate({44: group, 46: point})


def column(pick, point, rows):
    """Make a column's values, each with its text."""
    kind = pick.choice(["number", "number", "date", "timestamp", "code", "text", "boolean"])
    if kind == "number":
        group = pick.choice(["", "", "'", " ", "," if point == "." else "."])
        places, sign = pick.choice([0, 0, 1, 2, 3, 4]), pick.choice(["-%s", "-%s", "(%s)", "%s-", "\u2212%s"])
        unit = pick.choice(["%s", "%s", "%s", "$%s", "%s €", "CHF %s"])
        made = [number(pick, point, group, places) for _ in range(rows)]
        return [(value, (sign if value < 0 else "%s") % (unit % text)) for value, text in made]
    if kind in ("date", "timestamp"):
        form, span = pick.choice(DATES), pick.choice([10, 9000])
        days = [date(2001, 1, 1) + timedelta(pick.randrange(span)) for _ in range(rows)]
        if kind == "timestamp":
            form += pick.choice([" %H:%M:%S", " %I:%M:%S %p"])
            days = [datetime(*day.timetuple()[:3]) + timedelta(seconds=pick.randrange(86400)) for day in days]
        return [(day, day.strftime(form)) for day in days]
    if kind == "boolean":
        return [(truth, str(truth)) for truth in pick.choices([True, False], k=rows)]
    texts = [f"0{pick.randrange(9999):04}" if kind == "code" else pick.choice(WORDS) for _ in range(rows)]
    return [(text, text) for text in texts]


def write(pick, name, point, header, rows):
    """Write rows of (value, text) in some format. Workbooks and JSON may have the values themselves."""
    form, texts = pick.choice(["csv"] * 4 + ["xlsx", "json", "xml"]), [[text for _, text in row] for row in rows]
    if form == "xlsx":
        book, side = openpyxl.Workbook(), pick.randrange(2)
        for row in [header, *([cell[side] for cell in row] for row in rows)]:
            book.active.append(row)
        book.save(path := f"{name}.xlsx")
    elif form == "json":
        Path(path := f"{name}.json").write_text(json.dumps([dict(zip(header, row, strict=True)) for row in texts]))
    elif form == "xml":
        fields = (
            "".join(f"<{key}>{escape(text)}</{key}>" for key, text in zip(header, row, strict=True)) for row in texts
        )
        Path(path := f"{name}.xml").write_text(f"<all><row>{'</row><row>'.join(fields)}</row></all>", "utf-8")
    else:
        file = io.StringIO(pick.choice(["", "", "Report\r\n\r\n", "# made today\r\n"]), newline="")
        file.seek(0, 2)
        delimiter = pick.choice(";\t|" + "," * 3 * (point == "."))
        csv.writer(file, delimiter=delimiter, quoting=pick.randrange(2)).writerows([header, *texts])
        data = file.getvalue().encode(pick.choice(["utf-8", "utf-8-sig", "utf-16"]))
        Path(path := f"{name}.csv").write_bytes(pick.choice([bytes, gzip.compress])(data))
    return path


def as_stored(value):
    if isinstance(value, Decimal):
        return format(value.normalize(), "f")
    return "NULL" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def test_a_table_comes_back_exactly_or_is_refused(url, stored):
    refused = 0
    for seed in range(rounds := ROUNDS // (4 if url.startswith("duckdb") else 1)):
        pick = random.Random(seed)
        point, count = pick.choice(".,"), pick.choice([1, 2, 5, 30])
        columns = [[(f"k{n}", f"k{n}") for n in range(count)], *(column(pick, point, count) for _ in range(3))]
        rows = [
            [row[0], *(cell if pick.random() > 0.1 else (None, "") for cell in row[1:])]
            for row in zip(*columns, strict=True)
        ]
        try:
            ingest(write(pick, seed, point, ["id", "a", "b", "c"], rows), table="t", db=url)
        except UserError as error:
            refused, remedy = refused + 1, error.remedy
            if "--" not in remedy:
                raise
            continue
        assert stored()[1] == sorted("|".join(as_stored(value) for value, _ in row) for row in rows), seed
        with connect(url) as db:
            db.execute("DROP TABLE t")
    assert refused < rounds / 2
