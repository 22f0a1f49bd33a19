"""Delimited text, as people save it."""

import csv
import gzip
import io
import json
import random

import pytest
from commands import DEMO

HEADER = "unit_price,count,city,tags,sizes,codes"
CLEAN = f"""{HEADER}
1234.5,3,Zürich,"[""a"",""b, c""]","[1.5,2]",7
-0.25,,"two
""lines\"\"",,0.5,"[1,2]"
"""
SEMICOLONS = """unit_price;count;city;tags;sizes;codes
1234,5;3;Zürich;["a","b, c"];[1.5,2];7
-0,25;;"two
""lines\"\"";;0,5;[1,2]
"""
WANT = [
    {"unit_price": 1234.5, "count": 3, "city": "Zürich"}
    | {"tags": ["a", "b, c"], "sizes": [1.5, 2], "codes": [7]},
    {"unit_price": -0.25, "count": -1, "city": 'two\n"lines"'}
    | {"tags": [], "sizes": [0.5], "codes": [1, 2]},
]


def rewritten(change=list, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(map(change, csv.reader(io.StringIO(CLEAN))))
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    "gzip in two members": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\u202f234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "semicolons with points": rewritten(delimiter=";"),
    "sep line": "sep=|\n" + rewritten(delimiter="|"),
    "tabs in utf-16": rewritten(delimiter="\t").encode("utf-16"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "backslashes": CLEAN.replace('""a""', r"\"a\"")
    .replace('""b, c""', r"\"b, c\"")
    .replace('""lines""', r"\"lines\""),
    "header as words": CLEAN.replace(HEADER, "Unit Price , COUNT,City,Tags,Sizes,Codes"),
    "spaces after commas": SEMICOLONS.replace(";", "; "),
    "title": 'Orders "by city"\ncity,all\n,,,,,\n\n' + CLEAN,
    "details of the export": "Exported,today\nSource,shop\n\n" + CLEAN,
    "blank rows": CLEAN.replace(",7\n", ",7\n\n,,,,,\n  \n") + ",,,,,\n\n",
    "header again in capitals": CLEAN.replace(",7\n", f",7\n{HEADER.upper()}\n"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "header again": CLEAN.replace(",7\n", f",7\n\ufeff{HEADER}\n"),
    "columns reversed, and one more": rewritten(lambda row: ["x", *row[::-1]]),
    "empty last column": rewritten(lambda row: [*row, ""]),
    "delimiter after each row": rewritten(lambda row: row if "city" in row else [*row, ""]),
    "other numbers": CLEAN.replace(",3,", ",3.0,")
    .replace("1234.5", "1.2345E+3")
    .replace("-0.25,", "\u22120.25,NA"),
    "NaN for no integer": CLEAN.replace("-0.25,", "-0.25,nan"),
    "lists as pandas writes them": CLEAN.replace('""a"",""b, c""', "'a', 'b, c'"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_like_the_clean_one(score, form):
    assert score(SAVED[form]).rows == WANT


def test_any_text_survives_quoting(score):
    rng = random.Random(0)
    pieces = [*'a,;"\t\n[]\\é😀', " x", '""']
    cities = ["".join(rng.choices(pieces, k=rng.randint(1, 200))) for _ in range(3000)]
    out = io.StringIO()
    csv.writer(out).writerows([("city", "unit_price"), *zip(cities, range(3000), strict=True)])
    assert score(out.getvalue()).column("city") == cities


def test_list_separator(score):
    text = "unit_price;tags;sizes;city\n1;a | b|;1,5|2;x|y\n2;[];3;[urgent] z\n"
    run = score(text, "--list-separator", "|")
    assert run.column("tags") == [["a", "b"], []]
    assert run.column("sizes") == [[1.5, 2], [3]]
    assert run.column("city") == ["x|y", "[urgent] z"]


def test_one_column(score):
    assert score("unit_price\n1,5\n\n2,25\n").column("unit_price") == [1.5, 2.25]


def test_tsv_needs_no_quoting(score):
    run = score('unit_price\tcity\n1\t"Big" Apple\n2\t"Oslo\n', name="rows.TSV")
    assert run.column("city") == ['"Big" Apple', '"Oslo']


def test_stray_quotes_in_tsv_join_no_rows(score):
    text = 'unit_price\tcity\n1\t"Oslo\n2\tRome\n3\t6"\n4\t"two\nlines"\n'
    assert score(text, name="rows.tsv").column("city") == ['"Oslo', "Rome", '6"', "two\nlines"]


@pytest.mark.parametrize("title", ["Words\n", "Words,\n,\n"])
def test_a_title_may_be_the_name_of_the_only_input(score, title):
    run = score(title + "id,words\n7,Oslo\n", "--keep", "id", model=DEMO)
    assert run.column("id") == ["7"]


def test_a_column_to_keep_may_lie_past_the_end_of_the_rows(score):
    assert score("unit_price,city,,\n1,a\n2,b\n", "--keep", "").column("") == [None, None]


@pytest.mark.parametrize("start", ["PKG_ID", "PK", "x^2", "x y", "HK", "80th", "BZh", "ARROW1"])
def test_text_may_start_like_an_archive(score, start):
    assert score(f"{start},unit_price\na,2\n", name="rows").column("unit_price") == [2]


def test_a_last_row_is_a_row_whatever_it_is_called(score):
    run = score("city,unit_price,count\nOslo,3,1\nRome,9,2\nTotal,7,\n")
    assert run.column("city") == ["Oslo", "Rome", "Total"]


def test_a_carriage_return_within_a_line_is_text(score):
    assert score('unit_price,city\n1,"a\rb\rc\rd\re\rf"\n').column("city") == ["a\rb\rc\rd\re\rf"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("abc,1,x,,,", "column 'unit_price': expected a number, found 'abc'"),
        (",1,x,,,", "column 'unit_price': it has no value"),
        ("1e99,1,x,,,", "column 'unit_price': '1e99' does not fit"),
        ('"2,5",1,x,,,', "column 'unit_price': expected a number with a decimal point"),
        ("1,1.5,x,,,", "column 'count': expected an integer, found '1.5'"),
        ("1,9223372036854775808,x,,,", "column 'count': 9223372036854775808 does not fit"),
        ("1,1.70311E+11,x,,,", "column 'count': expected an integer in full"),
        ('1,"[1,2]",x,,,', "column 'count': expected one value"),
        ('1,1,x,"[""a"",",,', "column 'tags': malformed JSON"),
        ('1,1,x,,"[[1],[2]]",', "column 'sizes': expected lists nested 1 deep"),
        ('1,1,x,,,"101,202"', "column 'codes': '101,202' may be one number or a list"),
        ('1,1,"x,,,', "column 'city': its opening quote is never closed"),
        ("1,1,x", "expected 6 cells, as in the header, found 3"),
        ("1,1,x,y,,,", "expected 6 cells, as in the header, found 7"),
    ],
)
def test_a_bad_row_stops_the_run_or_is_skipped(score, row, words):
    text = "Title\n" + CLEAN + row + '\n9,,"last",,,\n'
    assert f"rows.csv:6: {words}" in score(text, status=1).messages
    run = score(text, "--skip-bad-rows")
    assert run.rows[:2] == WANT
    assert run.column("city")[2:] == ["last"]
    assert f"rows.csv:6: {words}" in run.messages
    assert "skipped 1 bad row, and scored 3" in run.messages


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("", "found nothing"),
        (
            "unit_price,ctiy\n1,a\n",
            "rows.csv:1: the column 'ctiy' looks like a misspelling of 'city'",
        ),
        (
            "price,city\n1,a\n",
            "no column for 'unit_price', which the model needs; it does not read",
        ),
        ("unit_price,Count (pcs)\n1,2\n", "looks like a misspelling of 'count'"),
        ("1.5,Oslo\n", "expected columns that the model reads ('city', 'codes'"),
        ("unit_price,city,City\n1,a,b\n", "the columns 'city' and 'City' both stand for 'city'"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (CLEAN.encode("utf-16")[:-3], "expected UTF-16LE text"),
        (b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "save the sheet as CSV"),
    ],
)
def test_a_bad_file_is_explained(score, contents, words):
    assert words in score(contents, status=1).messages


def test_what_is_not_read_is_noted(score):
    assert score(CLEAN.replace("Zürich", " OSLO")).messages == ""
    assert "line 2 is taken for the header" in score("Orders\n" + CLEAN).messages
    assert "empty rows are left out" in score(SAVED["blank rows"]).messages
    run = score("unit_price,town,tag\n1,Oslo,x\n", "--keep", "tag")
    assert "no column for 'city', 'codes'" in run.messages
    assert "it does not read 'town'" in run.messages
    assert json.loads(run.output)["tag"] == "x"
