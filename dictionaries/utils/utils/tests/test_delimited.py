"""Reading and cleaning delimited text."""

import csv
import gzip
import io
import random
import re
from pathlib import Path

import pytest

from utils.batches import packed, packed_if_regular
from utils.cutting import cut_blocks
from utils.delimited import open_table
from utils.errors import UserError
from utils.records import Block, Layout, parse_block, split_rows
from utils.tables import cardinality, csv2tsv, readtd2, tab_lines

CSV_FILE, TSV_FILE = Path("in.csv"), Path("out.tsv")


def as_clean_text(content, **options):
    CSV_FILE.write_bytes(content.encode() if isinstance(content, str) else content)
    csv2tsv(CSV_FILE, TSV_FILE, **options)
    return TSV_FILE.read_bytes().decode()


@pytest.mark.parametrize(
    "text",
    [
        'id, item\n1, "Nuts, Salted"\n2, Gum\n',
        'id,item\n1,"Nuts, Salted"  \n"2" ,Gum\n',
        'id,item\r\r\n1,"Nuts, Salted"\r\r\n2,Gum\r\r\n',
        'Sales\nid,item\n1,"Nuts, Salted"\n2,Gum',
        'Sales\nA\nB\nC\n\nid,item\n1,"Nuts, Salted"\n2,Gum',
        "Sales, August\nStore 5\nPage 1\nDraft\n\nid;item\n1;Nuts, Salted\n2;Gum",
        'Sales, August\n\nid,item\n1,"Nuts, Salted"\n2,Gum',
        '"sep=|"\nid|item\n1|Nuts, Salted\n2|Gum',
        "\n" * 300 + 'id,item\n1,"Nuts, Salted"\n2,Gum',
        'id,item\n1,"Nuts, Salted"\n2,Gum\n\x1a',
    ],
)
def test_other_ways_of_saving_a_table(text):
    assert as_clean_text(text) == "id\titem\n1\tNuts, Salted\n2\tGum\n"


def test_titles_may_have_fields_of_their_own():
    assert as_clean_text("Report:,Sales,\nStore:,12,\n,,\na,b,c\n1,2,3\n") == "a\tb\tc\n1\t2\t3\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("price\n3,50\n2,10\n", "line 2.*\n.*--header-line"),
        ("name\nLee, Kim\nRoy, Ann\n", "line 2.*\n.*--header-line"),
        ("a,b\n1,2\n\nx,y,z\n3,4,5\n", "line 4"),
        ("Goods,,Money\nid,item,price\n1,Gum,2\n", "line 1.*\n.*--header-line"),
        ("a;b\n1;2\n3\n4;5;6\n", "line 3"),
        ('a,b\n1,"x"y\n', "line 2: text follows"),
        ('"a,b\n1,2\n', "line 1: a quote is never closed"),
        ("a,b\n" + "1,2\n" * 40000 + "1,\0\n", "line 40002.*NUL"),
        ("a;b,c\n1;2,é\0x\n", "NUL"),
        ("\n \n,,\n", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_ambiguous_or_damaged_is_refused(text, said):
    with pytest.raises(UserError, match=said):
        as_clean_text(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        'id,item,price\n1,"Big Sub,6.50\n2,Cola,1.25\n\n3,Pizza 16",14.00\n',
        'id;item;price\n1;";6,50\n2;";1,25\n',  # ditto marks
        'id\tprice\titem\n1\t6.50\t"Big Sub\n2\t14.00\tPizza 16"\n',
        'item,id\n"Big Sub,1,\nPizza 16",2,\n',
        'id, item, price\n1, "Big Sub, 6.50\n3, Pizza 16", 14.00\n',
    ],
)
def test_two_stray_quotes_do_not_merge_rows(text, end):
    count = len(list(filter(None, text.splitlines())))
    with pytest.raises(UserError, match=r"line 2: .* may be strays\n.*--quoted"):
        as_clean_text(text.replace("\n", end))
    assert as_clean_text(text.replace("\n", end), quoted=False).count("\n") == count
    assert as_clean_text(text.replace("\n", end), quoted=True).count("\n") == 2


@pytest.mark.parametrize("field", ["12 Main St\nBoise, ID", "paid 1,200\nin cash", "a\nb", "1,2,3\n4,5,6\n7,8"])
def test_lines_in_a_field_are_not_taken_for_rows(field):
    assert as_clean_text(f'id,note\n1,"{field}"\n') == f"id\tnote\n1\t{' '.join(field.split())}\n"


@pytest.mark.parametrize(
    "row",
    [
        '1,"12 High St,\nLondon, UK",5',
        '1,"Hi,\r\n\r\nthanks, Ann",5',
        '1,"Paid 1,200\nthanks, Bob",5',
        '1,"a,b\nsaid ""c"",d",5',
        '"1","a,b\nc,d","5"',
    ],
)
def test_an_address_or_a_note_as_wide_as_its_row_is_one_field(row):
    assert as_clean_text(f"id,note,n\n{row}\n2,x,3\n").count("\n") == 3


def test_options_overrule_the_guesses():
    assert as_clean_text("x~y\nSales\n1~2\n3~4\n", delimiter="~", header_line=3) == "1\t2\n3\t4\n"
    assert as_clean_text('a,b\n"1,2\n', quoted=False) == 'a\tb\n"1\t2\n'


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Köln,£4.50"),
        ("cp1250", "Łódź,Świeży chleb"),
        ("cp1250", "Maďarová,Gdańsk"),
        ("mac-roman", "José,Gérard"),
        ("cp1251", "Москва,Молоко"),
        ("cp1253", "Αθήνα,Γάλα"),
        ("cp1254", "İstanbul,Yoğurt şekerli"),
        ("cp850", "Española,Jalapeño"),
        ("mac-roman", "Köln,Käse und Brötchen"),
        ("cp932", "東京,おにぎり"),
        ("gbk", "北京,牛奶和面包"),
        ("cp949", "서울,우유"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(encoding, words):
    text = "city,item\n" + f"{words}\n" * 3
    with pytest.raises(UserError, match=r"line 2.*\n.*--encoding.*cp1252"):
        as_clean_text(text.encode(encoding))
    assert as_clean_text(text.encode(encoding), encoding=encoding) == text.replace(",", "\t")


def test_commas_in_every_line_may_be_no_delimiter():
    assert as_clean_text("Name, first;Price, EUR\nLee, Kim;1,5\n") == "Name, first\tPrice, EUR\nLee, Kim\t1,5\n"


def test_a_long_first_field_does_not_hide_the_delimiter():
    assert as_clean_text('id;note\n1;"' + "a, b\n" * 9000 + 'c"\n') == "id\tnote\n1\t" + "a, b " * 9000 + "c\n"


@pytest.mark.parametrize("gap", [1, 9000])
def test_a_file_of_two_encodings_is_refused(gap):
    with pytest.raises(UserError, match=f"line {gap + 2}: .*\n.*--encoding"):
        as_clean_text(("a,b\n" + "1,Crème brûlée\n" * gap).encode() + "2,Crème brûlée\n".encode("cp1252") * 5)


def test_gzip_is_read_unless_it_is_cut_short():
    zipped = gzip.compress("a,b\n1,é\n".encode())
    assert as_clean_text(zipped) == "a\tb\n1\té\n"
    with pytest.raises(UserError, match="cut short"):
        as_clean_text(zipped[:-6])


def test_a_failure_keeps_the_old_output():
    as_clean_text("a,b\n1,2\n")
    with pytest.raises(UserError):
        as_clean_text("a,b\n1,2,3\n")
    assert TSV_FILE.read_text() == "a\tb\n1\t2\n"


def test_blocks_stay_small_when_every_row_spans_lines():
    text = '1,"12 Long Street Name\nNY"\n' * 2000
    for size in range(100, 130):
        assert max(len(block.text) for block in cut_blocks(io.StringIO(text), Layout(""), size=size)) < 200


def test_a_clean_file_reads_back_with_its_quotes():
    as_clean_text('a,b\n"""Big"" Sub","""x"""\n')
    assert list(readtd2(TSV_FILE)) == [["a", "b"], ['"Big" Sub', '"x"']]
    with open_table(TSV_FILE) as table:
        assert list(table.rows()) == [['"Big" Sub', '"x"']]


@pytest.mark.parametrize("spaced", [False, True])
def test_blocks_are_cut_only_where_the_standard_parser_ends_a_row(spaced):
    pick, layout = random.Random(1), Layout("", spaced=spaced)
    for _ in range(4000):
        text = "".join(pick.choices(['"', '"', ",", "\n", "\r\n", "\r", "a", " "], k=pick.randrange(25)))
        try:
            whole = list(csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=spaced))
        except csv.Error:
            continue
        blocks = list(cut_blocks(io.StringIO(text, newline=""), layout, size=pick.randrange(1, 6)))
        assert [row for block in blocks for row in split_rows(block.text, layout)] == whole, text


@pytest.mark.parametrize("quoted", [False, True])
def test_regular_rows_are_packed_as_the_standard_parser_reads_them(quoted):
    pick, taken = random.Random(4), 0
    pieces = ['"', '"', '""', '","', ",", ",", "\n", "\r\n", "\r", "a", "é", " ", "\2"]
    for _ in range(12000):
        text = "".join(pick.choices(pieces, k=pick.randrange(10))) + pick.choice(["\n", '"\n', "\r\n", ""])
        layout = Layout("", quoted=quoted, width=pick.randrange(1, 4))
        if (quick := packed_if_regular(text, layout)) is not None:
            assert quick == packed(parse_block(Block(text, 1), layout)), text
            taken += 1
    assert taken > 150


def test_any_text_is_read_or_refused_and_never_crashes():
    pick, pieces = random.Random(2), ['"', ",", ";", "\t", "\n", "\n", "\r", "a", " ", "1", "\1", "sep="]
    for _ in range(300):
        CSV_FILE.write_text("".join(pick.choices(pieces, k=pick.randrange(30))))
        try:
            with open_table(CSV_FILE) as table:
                assert all(len(row) == len(table.header) for row in table.rows())
        except UserError:
            continue


def test_cleaning_all_fields_at_once_is_the_same_as_one_by_one():
    pick = random.Random(3)
    for _ in range(2000):
        rows = [["".join(pick.choices("ab  \t\n\xa0\x1f\1", k=pick.randrange(4))) for _ in "123"] for _ in "12"]
        assert tab_lines(packed(rows) or rows) == "".join(
            "\t".join(" ".join(f.split()) for f in row) + "\n" for row in rows
        )


def test_a_block_can_be_parsed_alone():
    CSV_FILE.write_text("a,b\n 007 ,x\n")
    with open_table(CSV_FILE) as table:
        assert [parse_block(block, table.layout) for block in table.blocks] == [[[" 007 ", "x"]]]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("# by the till, at noon\nSales\nid,item\n1,Tea\n", ["line 1", "line 2"]),
        ("Shop;North\nDay;3.4.2021\nTill;7\n\nid;item;x\n1;Tea;\n", ["line 1", "line 2", "line 3"]),
        ("id,item\n1,Tea\n\nSource: the till, at noon\n", ["line 4"]),
    ],
)
def test_whatever_is_left_out_is_shown(text, shown, capsys):
    assert as_clean_text(text).replace("\tx", "").split() == ["id", "item", "1", "Tea"]
    assert re.findall(r"line \d+", capsys.readouterr().err) == shown


def test_short_rows_are_padded_and_notes_are_counted_when_told():
    assert (
        as_clean_text('a,b\n1\n2,3\n"x",y,"z\n', short_rows="pad", footer_lines=1, not_data=["x"])
        == "a\tb\n1\t\n2\t3\n"
    )


def test_other_quoting_keeps_its_line_numbers():
    with pytest.raises(UserError, match="line 4"):
        as_clean_text("'a','b'\n'1','x\ny'\n'2','3','4'\n", quote="'")


@pytest.mark.parametrize("content", [b"PK\3\4a,b", b"%PDF-1.4\n", b'[{"a": 1}]', b"<?xml version='1.0'?><a/>"])
def test_a_file_of_another_kind_is_named(content):
    with pytest.raises(UserError, match="not delimited text"):
        as_clean_text(content)


def test_distinct_values_are_counted():
    CSV_FILE.write_text("a;b\n1;x\n2;x\n")
    assert str(cardinality(CSV_FILE)) == "2 rows\n2\ta\n1\tb"
