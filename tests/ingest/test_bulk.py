"""Blocks that one pattern surveys and DuckDB reads give just what parsing them in Python does."""

import calendar
import csv
import os
import random
import re
from collections import Counter
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import pytest
from etl.bulk_csv import CsvRows, CsvStyle
from etl.bulk_survey import first_match, row_matcher
from etl.cells import cells_of
from etl.database import connect
from etl.inference import column_group
from etl.ingesting import ingest
from etl.load_command import loadcsv
from etl.pieces import DelimitedPiece, Source
from etl.profile_command import profile
from etl.spool import Intake, spool_part
from etl.survey import ISO_DATE, survey_column
from utils.errors import UserError
from utils.records import Block, Layout

# More rounds search further: JOD_BULK=2000.
ROUNDS = int(os.environ.get("JOD_BULK", "12"))
WORDS = ["Tea", "NA", "Nuts, salted", '12" Sub', "Käse; alt", "two\nlines", "a\r\nb", "c\rd", "緑茶", "a|b", " x ", "#"]
ODD_VALUES = [
    *("", " ", "NA", "-", "1O", "007", "-007", "-0", "1.", ".5", "1.000", "1,5", " 7", "+7", "1e3", "9" * 25, "true"),
    *("2021-02-29", "2024-02-29", "2021-04-31", "0000-01-01", "24:00:00", "9:30:00", "15/04/2021", "10:00:00.1234567"),
    *("2100-02-29", "2400-02-29", "0999-01-01", "2021-01-01 10:00:00+19:00", "2021-01-01T10:00:00+0200"),
    *("٣", "\ufeff1", '"', "\\", "\1", "\2", "\xa0", "c0", "C 0"),
]
ODD_LINES = [
    "",
    "  ",
    "# a comment",
    "{gaps}",
    "{header}",
    "\ufeff{header}",
    "{upper}",
    "{row}{mark}",
    "{row}{mark}9",
    "1{mark}2",
    "{row}\r",
]
ODD_FIELDS = ['12" Sub', ' "a"', '"a" ', '"a"b', '"open']


def moment(pick):
    return datetime(2020, 1, 1) + timedelta(pick.randrange(900), pick.randrange(86400), pick.randrange(10**6))


def word(pick):
    return pick.choice(WORDS)


MAKERS = [
    lambda pick: str(pick.randrange(-20, 1000)),
    lambda pick: f"{pick.uniform(-50, 200):.2f}",
    lambda pick: f"{pick.uniform(0, 20):.{pick.choice([0, 3])}f}",
    lambda pick: f"{pick.uniform(0, 20):.2f}".replace(".", ","),
    lambda pick: f"{pick.randrange(20000):05}",
    lambda pick: f"{moment(pick):%Y-%m-%d}",
    lambda pick: f"{moment(pick):%d.%m.%Y}",
    lambda pick: f"{moment(pick):%H:%M:%S}",
    lambda pick: moment(pick).isoformat(pick.choice(" T"), "milliseconds"),
    lambda pick: moment(pick).isoformat("T", "seconds") + pick.choice(["Z", "+00:00", "-03:30", "+14:00"]),
    lambda pick: pick.choice(["true", "false"]),
    word,
    lambda pick: pick.choice(WORDS + [""] * 30),
    lambda pick: "",
]


class Feed:
    """Makes up the files of one sender."""

    def __init__(self, seed):
        self.pick = pick = random.Random(seed)
        self.makers = pick.choices(MAKERS, k=pick.randint(2, 5))
        self.names = [f"c{index}" for index in range(len(self.makers))]
        self.mark, self.newline = pick.choice(",,;\t|"), pick.choice(["\n", "\r\n"])
        self.quoted, self.blank = pick.choice([0, 0, 0.3, 1]), pick.choice([0, 0, 0.1])

    def field(self, maker, odd):
        pick = self.pick
        value = pick.choice(ODD_VALUES) if pick.random() < odd else "" if pick.random() < self.blank else maker(pick)
        if pick.random() < odd / 8:
            return pick.choice(ODD_FIELDS)
        is_quoted = set(value) & set(f'"\r\n{self.mark}') or pick.random() < self.quoted
        return '"' + value.replace('"', '""') + '"' if is_quoted else value

    def line(self, odd):
        row = self.mark.join(self.field(maker, odd) for maker in self.makers)
        form = self.pick.choice(ODD_LINES) if self.pick.random() < odd else "{row}"
        gaps, header = self.mark * (len(self.names) - 1), self.mark.join(self.names)
        return form.format(row=row, mark=self.mark, gaps=gaps, header=header, upper=header.upper()) + self.newline

    def piece(self, rows, odd):
        text = "".join(self.line(odd) for _ in range(rows))
        return DelimitedPiece(
            self.names, Block(text, 5), Layout("f", self.mark, True, len(self.names), keeps_quoted_blank=True)
        )

    def write(self, name):
        header, odd = self.mark.join(self.names) + self.newline, self.pick.choice([0, 0.002, 0.01])
        Path(name).write_bytes((header + self.piece(150, odd).block.text).encode())
        return name


def read_by_duckdb(db, batches, delimiter, width):
    with CsvStyle(delimiter, [False] * width).query(batches) as query:
        return list(map(list, db.query(query.sql, query.parameters)))


def test_a_value_that_is_loaded_as_written_is_what_its_conversion_gives(url, monkeypatch):
    pick = random.Random(0)
    rows = [[maker(pick) for maker in MAKERS] for _ in range(200)]
    with open("in.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([[f"c{index}" for index in range(len(MAKERS))], *rows])
    ingest("in.csv", table="as_written", db=url)
    monkeypatch.setattr("etl.converting.needs_no_conversion", lambda *_: False)
    ingest("in.csv", table="converted", db=url)
    with connect(url) as db:
        assert db.query(
            "SELECT count(*) FROM (SELECT * FROM as_written INTERSECT SELECT * FROM converted) AS alike"
        ) == [(200,)]


def test_the_pattern_of_dates_knows_the_calendar():
    for year, month, day in product([1900, 1996, 2000, 2023, 2024, 2100], range(14), range(33)):
        is_real = 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
        assert bool(re.fullmatch(ISO_DATE, f"{year}-{month:02}-{day:02}")) == is_real


def test_a_block_that_matches_has_the_rows_forms_and_lines_that_parsing_finds():
    matched = 0
    with connect() as db:
        for seed in range(rounds := 25 * ROUNDS):
            feed = Feed(seed)
            matcher = row_matcher(feed.piece(20, 0), feed.names)
            piece = feed.piece(8, 0.04) if seed % 50 else feed.piece(1200, 0)
            if not (surveyed := matcher(content := piece.block.text.encode())):
                continue
            part = spool_part(Path("part"), cells := cells_of(piece), Intake())
            assert (surveyed[0], 0, []) == (part.rows, part.rejects, part.headers), seed
            for maker, (name, forms) in zip(feed.makers, surveyed[1].items(), strict=True):
                if maker is word:  # there NA and the like count as text
                    assert forms.total() == part.rows, seed
                else:
                    assert forms == part.forms[name], seed
            given, rows = CsvRows(content, part.rows), list(map(list, cells.lists()))
            assert read_by_duckdb(db, [given], feed.mark, len(feed.names)) == rows, seed
            numbered = read_by_duckdb(db, [given.numbered(5, feed.mark)], feed.mark, len(feed.names) + 1)
            assert numbered == [[*row, str(line)] for row, line in zip(rows, cells.lines(), strict=True)], seed
            matched += 1
    assert rounds / 4 < matched < rounds


@pytest.mark.parametrize("empty_is_null", [[False], [True], [True, False, True], [True, True]])
def test_duckdb_reads_any_text_back_in_order_across_files(monkeypatch, empty_is_null):
    monkeypatch.setattr("etl.bulk_csv.FILE_BYTES", 200)
    pick, characters, style = random.Random(0), '",;\r\n\0\1\2\\\ufeff #a', CsvStyle(";", empty_is_null)
    texts = [None] * 20 + ["".join(pick.choices(characters, k=pick.randrange(4))) for _ in range(200)]
    rows = [pick.choices(texts, k=len(empty_is_null)) for _ in range(600)]
    batches = (style.written(rows[start : start + 3]) for start in range(0, len(rows), 3))
    with connect() as db, style.query(batches) as query:
        assert db.query(query.sql, query.parameters) == [
            tuple(None if is_null and not value else value for value, is_null in zip(row, empty_is_null, strict=True))
            for row in rows
        ]


def outcome(seed, capsys):
    """Load two days of a feed, and give all that a user could see of it."""
    feed, url, seen = Feed(seed), "duckdb:///t.db", []
    options = feed.pick.choice([{}, {"max_rejects": 20}, {"max_rejects": 20, "total_row": "drop"}])
    for file in (feed.write("one.csv"), feed.write("two.csv")):
        try:
            if seed % 4:
                seen.append(ingest(file, table="t", db=url, **options))
            else:
                seen.append(loadcsv(file, "t", url, "append", **options))
        except UserError as error:
            seen.append((error.place, error.cause, error.remedy))
    wanted = {
        "t": "*",
        "etl_audit": "file, checksum, rows_read, rows_written, rows_skipped, rows_rejected, outcome, detail",
        "etl_rejects": "file, line, column_name, reason, data",
        "etl_loads": "file, row_count",
        "etl_tables": "*",
    }
    with connect(url) as db:
        for table in filter(db.columns, wanted):
            seen += [
                db.columns(table),
                db.query(f"SELECT CAST(COLUMNS(*) AS TEXT) FROM (SELECT {wanted[table]} FROM {table})"),
            ]
            db.execute(f"DROP TABLE {table}")
    return [*seen, capsys.readouterr()]


@pytest.fixture
def surveys(monkeypatch):
    """Have small files treated as large ones are, and count the blocks that match and that do not."""
    counts = Counter()

    def counted(*arguments):
        counts[bool(result := first_match(*arguments))] += 1
        return result

    monkeypatch.setattr("etl.bulk_survey.first_match", counted)
    monkeypatch.setattr("etl.bulk_csv.FILE_BYTES", 1000)
    monkeypatch.setattr(Source, "share", lambda *_: 300)
    monkeypatch.setattr("etl.ingesting.HASHED_BYTES", 0)
    return counts


def profiled(file):
    try:
        return profile(file, json=True)
    except UserError as error:
        return str(error)


def test_profiles_are_the_same_either_way(surveys, monkeypatch):
    for seed in range(ROUNDS // 2):
        in_bulk = profiled(file := Feed(seed).write("one.csv"))
        with monkeypatch.context() as patch:
            patch.setattr(Intake, "matcher", lambda *_: None)
            assert in_bulk == profiled(file), seed
    assert surveys[True] > surveys[False]


def test_tables_accounts_and_audit_entries_are_the_same_either_way(surveys, monkeypatch, capsys):
    for seed in range(ROUNDS):
        in_bulk = outcome(seed, capsys)
        with monkeypatch.context() as patch:
            patch.setattr(Intake, "matcher", lambda *_: None)
            assert in_bulk == outcome(seed, capsys), seed
    assert surveys[True] > surveys[False] > 0


@pytest.mark.parametrize(
    "header", ["Item Name,city", "\ufeffItem Name,city", '\ufeff"Item Name","city"', "ITEM_NAME,City"]
)
def test_the_header_of_a_joined_file_is_left_out_in_any_spelling(surveys, header):
    rows = [f"Tea {number}g,Lyon\n" for number in range(600)]
    Path("all.csv").write_text("".join(["Item Name,city\n", *rows[:555], f"{header}\n", *rows[555:]]), "utf-8")
    assert ingest("all.csv", table="t").rows == 600
    assert surveys[True]


@pytest.mark.parametrize("period", [20, 25, 40, 50])
def test_misfits_at_even_steps_do_not_make_a_column_text(period):
    for rows in (32 * period, 40 * period, 60 * period):
        assert column_group(survey_column(["7" if row % period else "page" for row in range(rows)])) == "number"


def test_the_end_of_a_day_is_no_time_on_any_python():
    assert [form.family for form in survey_column(["23:00:00", "24:00:00"])] == ["time", "string"]
