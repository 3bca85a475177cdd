import gzip
import re
import tomllib
import zipfile
from pathlib import Path

import openpyxl
import pytest
from etl.database import connect
from etl.ingesting import ingest
from utils.errors import UserError

CASES = [
    case
    for file in sorted(Path(__file__).parent.glob("*cases.toml"))
    for case in tomllib.loads(file.read_text("utf-8"))["case"]
]


def lay_out(case):
    for name, text in case.get("files", {}).items():
        data = text.encode(case.get("encoding", "utf-8"))
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    for name, sheets in case.get("books", {}).items():
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append([None if cell == "" else cell for cell in row])
        book.save(name)
    for name, members in case.get("zips", {}).items():
        with zipfile.ZipFile(name, "w") as archive:
            for member in members:
                archive.write(member)


def run(arguments, url):
    """Call `ingest` as its command line would, and give the error if there is one."""
    sources, *given = (part.strip("\0").split("\0") for part in "\0".join(arguments).split("--"))
    options = {}
    for name, *values in given:
        is_list = name in ("null", "type", "rename", "optional", "key", "ignore", "not-data", "is-data")
        value = values if is_list else not values or (int(values[0]) if values[0].isdigit() else values[0])
        options[name.replace("-", "_")] = value
    try:
        print(ingest(*sources, table="t", db=url, **options))
    except UserError as error:
        return str(error)


def lacking(said, parts):
    return [part for part in parts if not re.search(re.escape(part) + r"(?!(?<=\d)\d)", said, re.IGNORECASE)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, url, stored, capsys):
    lay_out(case)
    if "setup" in case:
        with connect(url) as db:
            db.execute(case["setup"])
    *earlier, last = case.get("runs") or [[*case.get("zips", case.get("books", case.get("files")))]]
    assert not any(run(arguments, url) for arguments in earlier)
    before, _ = stored() if "refuse" in case else None, capsys.readouterr()

    if error := run(last, url):
        assert "refuse" in case, error
        assert (lacking(error, case["refuse"]), stored()) == ([], before), error
    else:
        types, rows = stored()
        assert (types, rows) == (case.get("types", types), sorted(case.get("rows", ["a refusal"])))
        assert not lacking("".join(capsys.readouterr()), case.get("says", []))


def test_it_is_said_when_a_later_file_makes_the_table(capsys):
    lay_out({"files": {"a.csv": "day,qty\n03/04/2021,2\n", "b.csv": "day,quantity\n2021-04-04,3\n"}})
    assert "--dates" in run(["*.csv"], "sqlite:///t.db")
    assert "its columns are those of b.csv" in "".join(capsys.readouterr())
