import os
import random
import re
import zipfile
from contextlib import nullcontext, suppress
from pathlib import Path

import openpyxl
import pytest
from etl.database import connect
from etl.ingesting import ingest
from utils.errors import UserError


def test_a_merged_label_is_in_each_row_and_a_merged_amount_in_one(url, stored):
    book = openpyxl.Workbook()
    for row in [[], ["region", "item", "freight"], ["N", "Tea", 12.5], [None, "Jam"], ["S", "Oat", 7]]:
        book.active.append([None, *row])
    for cells in ("B3:B4", "D3:D4", "B5:B6", "C5:C6", "D5:D6"):
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    ingest("a.xlsx", table="t", db=url)
    assert stored()[1] == ["N|Jam|NULL", "N|Tea|12.5", "S|Oat|7"]


def test_a_postcode_keeps_the_zeros_that_its_format_shows(url, stored):
    book = openpyxl.Workbook()
    for row in [["zip", "n"], [1067, 5], [80331, 6]]:
        book.active.append(row)
    book.active["A2"].number_format = book.active["A3"].number_format = "00000"
    book.save("a.xlsx")
    ingest("a.xlsx", table="t", db=url)
    assert stored() == ("zip text, n integer", ["01067|5", "80331|6"])


def book_with_saved_value(saved):
    book = openpyxl.Workbook()
    for row in [["n", "twice"], [2, "=A2*2"]]:
        book.active.append(row)
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("a.xlsx", "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, re.sub(r"<v ?/>|<v></v>", f"<v>{saved}</v>", plain.read(name).decode()))
    return "a.xlsx"


@pytest.mark.parametrize("saved", ["0", "4"])
def test_a_formula_gives_its_saved_value_unless_that_is_a_programs_zero(saved):
    with pytest.raises(UserError, match="without its value") if saved == "0" else nullcontext():
        assert ingest(book_with_saved_value(saved), table="t", db="sqlite:///t.db").rows == 1


def ods_cell(shown, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}>{shown and f'<text:p>{shown}</text:p>'}</table:table-cell>"


def write_ods(*pairs):
    rows = "".join(f"<table:table-row>{first}{second}</table:table-row>" for first, second in pairs)
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text"))
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<content {spaces}><table:table table:name="S">{rows}</table:table></content>')
    return "a.ods"


def test_an_ods_file_gives_a_merged_label_to_each_row_and_keeps_the_zeros_that_it_shows(url, stored):
    merged = ods_cell("Tea", 'office:value-type="string" table:number-rows-spanned="2"')
    codes = [ods_cell(f"{code:05}", f'office:value-type="float" office:value="{code}"') for code in (1067, 80331)]
    book = write_ods((ods_cell("item"), ods_cell("zip")), (merged, codes[0]), ("<table:covered-table-cell/>", codes[1]))
    ingest(book, table="t", db=url)
    assert stored()[1] == ["Tea|01067", "Tea|80331"]


@pytest.mark.parametrize(("saved", "shown"), [(None, ""), ("0", ""), ("0", "0"), ("4", "")])
def test_a_formula_in_an_ods_file_needs_a_value(saved, shown):
    value = f'office:value-type="float" office:value="{saved}"' if saved else ""
    formula = ods_cell(shown, f'table:formula="of:=2*2" {value}')
    book = write_ods((ods_cell("item"), ods_cell("n")), (ods_cell("Tea"), formula))
    with nullcontext() if shown or saved == "4" else pytest.raises(UserError, match=r"line 2: .* without its value"):
        assert ingest(book, table="t", db="sqlite:///t.db").rows == 1


@pytest.mark.parametrize(("name", "saved"), [("unsaved_formulas.xls", "NULL"), ("zero_formulas.xls", "0")])
def test_a_formula_in_an_xls_file_needs_a_value(name, saved, url, stored):
    book = str(Path(__file__).with_name(name))  # as xlwt and Apache POI write them
    with pytest.raises(UserError, match=r"line 2: .* without its value"):
        ingest(book, table="t", db=url)
    ingest(book, table="t", db=url, trust_formulas=True)
    assert stored()[1] == [f"Jam|5|{saved}|x", f"Tea|2|{saved}|NULL"]


def test_a_formula_that_a_program_saved_as_zero_can_be_left_empty(url, stored):
    ingest(book_with_saved_value("0"), table="t", db=url, null=["="])
    assert stored()[1] == ["2|NULL"]


def test_an_xlsb_file_is_refused():
    with zipfile.ZipFile("a.xlsb", "w") as book:
        book.writestr("xl/workbook.bin", b"")
    with pytest.raises(UserError, match=r"save it as \.xlsx"):
        ingest("a.xlsb", table="t", db="sqlite:///t.db")


def test_a_postcode_in_an_xls_file_keeps_its_zeros(url, stored):
    ingest(str(Path(__file__).with_name("postcodes.xls")), table="t", db=url)
    assert stored()[1] == ["01067|3", "80331|12"]


def test_a_merged_file_may_return_to_an_earlier_version(url, stored):
    for price in (5, 6, 5):
        Path("prices.csv").write_text(f"id,price\n1,{price}\n")
        ingest("prices.csv", table="t", db=url, key=["id"])
        assert stored()[1] == [f"1|{price}"]


def monthly_prices():
    for price, month in enumerate(["jan", "feb", "mar", "apr"], 1):
        Path(f"{month}.csv").write_text(f"id,price\n1,{price}\n")
        os.utime(f"{month}.csv", (1e9, 1e9 + price * 86400))


def test_files_with_no_dates_in_their_names_are_merged_in_the_order_that_is_stated(url, stored):
    monthly_prices()
    with pytest.raises(UserError, match="--order time"):
        ingest("*.csv", table="t", db=url, key=["id"])
    ingest("*.csv", table="t", db=url, order="time", again=True)
    assert stored()[1] == ["1|4"]
    Path("may.csv").write_text("id,price\n1,5\n")
    assert (ingest("*.csv", table="t", db=url).files, stored()[1]) == (1, ["1|5"])


def test_an_older_file_does_not_undo_a_newer_one(url, stored):
    monthly_prices()
    ingest("feb.csv", table="t", db=url, key=["id"])
    with pytest.raises(UserError, match=r"feb\.csv is loaded and was modified later"):
        ingest("jan.csv", table="t", db=url)
    assert stored()[1] == ["1|2"]


def test_ordinary_days_have_neither_totals_nor_repeats():
    chance = random.Random(1)
    for day in range(1, 29):
        rows = [
            f"2021-02-{day:02},{chance.choice('ABC')},item {row},2021,"
            f"{chance.randint(1, 9)},{chance.uniform(-9, 99):.2f}"
            for row in range(chance.choice([3, 6, 20, 500]))
        ]
        Path("day.csv").write_text("\n".join(["day,store,item,year,qty,price", *rows]))
        assert ingest("day.csv", table="t", db="sqlite:///t.db").rows == len(rows)


def test_one_repeated_row_in_the_middle_of_two_files_is_asked(url):
    for name, ids in {"a.csv": range(1000), "b.csv": [*range(2000, 2400), 500, *range(3000, 3400)]}.items():
        Path(name).write_text("id,item\n" + "".join(f"{number},Tea\n" for number in ids))
    ingest("a.csv", table="t", db=url)
    with pytest.raises(UserError, match="line 402: the table has this row already"):
        ingest("b.csv", table="t", db=url)
    assert ingest("b.csv", table="t", db=url, repeats="drop").rows == 800


def test_a_copy_of_a_file_too_large_to_hash_is_known_by_its_rows(url, monkeypatch):
    monkeypatch.setattr("etl.ingesting.HASHED_BYTES", 0)
    Path("a.json").write_text('[{"n": 1, "tags": ["x"]}, {"n": null, "tags": []}]')
    Path("b.json").write_text('[{"tags": []}, {"n": 1, "tags": ["x"]}]')
    assert str(ingest("*.json", table="t", db=url)) == "t: 2 rows loaded from 1 file, 1 already loaded"


def test_a_file_that_was_ignored_in_a_zip_can_be_loaded_later(url, stored):
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("a.csv", "item,n\nTea,2\n")
        archive.writestr("b.csv", "item,n\nJam,5\n")
    for ignore, rows in [(["b*"], ["Tea|2"]), (None, ["Tea|2"]), ([""], ["Jam|5", "Tea|2"])]:
        ingest("all.zip", table="t", db=url, ignore=ignore)
        assert stored()[1] == rows


def test_short_pivot_tables_with_no_grand_total_never_load_their_subtotals():
    chance = random.Random(2)
    for number in range(60):
        lines, total = [], 0
        for region in ("North", "South", "East")[: chance.randint(2, 3)]:
            sales = {item: chance.randint(4, 60) for item in chance.sample(["Tea", "Jam", "Gum"], chance.randint(2, 3))}
            group = [f"{region},{sum(sales.values())}", *(f"{item},{n}" for item, n in sales.items())]
            lines, total = lines + group[:: 1 if number % 2 else -1], total + sum(sales.values())
        Path("a.csv").write_text("\n".join(["label,n", *lines]))
        ingest("a.csv", table=f"t{number}", db="sqlite:///t.db", total_row="force")
        with connect("sqlite:///t.db") as db:
            assert db.query(f"SELECT sum(n) FROM t{number}") == [(total,)], lines


def test_drop_takes_no_row_from_tiny_tables_of_data():
    chance = random.Random(4)
    for number in range(300):
        rows = [[chance.choice("NSEW"), f"item {row}", chance.choice("1112235")] for row in range(chance.randint(3, 6))]
        chance.choice(rows)[1] = chance.choice(["", "other"])
        Path("a.csv").write_text("\n".join(["area,item,n", *map(",".join, rows)]))
        with suppress(UserError):
            assert ingest("a.csv", table=f"t{number}", db="sqlite:///t.db", total_row="drop").rows == len(rows), rows


def test_a_total_is_found_among_hundreds_of_rows():
    people = random.Random(3).sample(range(10_000, 900_000), 250)
    rows = [f"land {number},{count}" for number, count in enumerate(people)]
    Path("a.csv").write_text("\n".join(["land,people", *rows[:9], f"World,{sum(people)}", *rows[9:]]))
    with pytest.raises(UserError, match=r"line 11: .* looks like a total"):
        ingest("a.csv", table="t", db="sqlite:///t.db")
