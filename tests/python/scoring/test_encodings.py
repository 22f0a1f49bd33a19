"""Text is UTF-8, or what a byte-order mark or a flag declares."""

import json

import pytest


def as_csv(cities):
    return "unit_price,city\n" + "".join(f"1,{city}\n" for city in cities)


def as_json_lines(cities):
    rows = ({"unit_price": 1, "city": city} for city in cities)
    return "\n" + "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize("before", [1, 9000])
@pytest.mark.parametrize("write", [as_csv, as_json_lines])
@pytest.mark.parametrize(
    ("city", "encoding"),
    [("Zürich", "cp1252"), ("Częstochowa", "cp1250"), ("Москва", "cp1251"), ("東京", "shift_jis")],
)
def test_an_encoding_is_named_and_never_guessed(score, city, encoding, write, before):
    cities = ["Oslo"] * before + [city]
    contents = write(cities).encode(encoding)
    said = score(contents, "--skip-bad-rows", name="rows", status=1).messages
    assert f"rows:{before + 2}: expected UTF-8" in said
    assert "--encoding" in said
    assert score(contents, "--encoding", encoding, name="rows").column("city") == cities


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.json", "rows"])
@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be", "utf-32le"])
def test_wide_text_without_a_mark_needs_the_flag(score, encoding, name):
    text = as_json_lines(["Oslo", "Rome"]).lstrip() if "json" in name else as_csv(["Oslo", "Rome"])
    assert "--encoding" in score(text.encode(encoding), name=name, status=1).messages
    run = score(text.encode(encoding), "--encoding", encoding, name=name)
    assert run.column("city") == ["Oslo", "Rome"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Orders\n\nZürich\nunit_price\n1\n", "rows.csv"),
        ('unit_price,unread\n1,"a\nZürich"\n', "rows.csv"),
        ('{\n"unit_price": 1,\n"city": "Zürich"\n}', "rows.json"),
    ],
    ids=["title", "second line of a cell", "one object"],
)
def test_the_line_is_that_of_the_bytes(score, text, name):
    assert f"{name}:3: expected UTF-8" in score(text.encode("cp1252"), name=name, status=1).messages


def test_bytes_that_the_named_encoding_lacks(score):
    said = score(b"unit_price,city\n1,a\n2,\x81\n3,b\n", "--encoding", "cp1252", status=1).messages
    assert "rows.csv:3: expected cp1252 text" in said


def test_a_last_letter_that_could_take_an_accent_is_not_held_back(score):
    contents = "unit_price,city\n1,חיפה".encode("cp1255")
    assert score(contents, "--encoding", "cp1255").column("city") == ["חיפה"]
