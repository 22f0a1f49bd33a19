"""What can be read in two ways stops the run, and names the flag that settles it."""

import json

import pytest
import tensorflow as tf
from commands import command

tf1 = tf.compat.v1
LONG = 9000  # More rows than are looked at first, and than one chunk holds.


@pytest.fixture(scope="module")
def lenient(saved):
    """It has an answer for any row. Like many from TFX, it declares a list, but takes one fare."""

    def build():
        records = tf1.placeholder(tf.string, [None])
        features = {
            "fare": tf.io.VarLenFeature(tf.float32),
            "city": tf.io.FixedLenFeature([], tf.string, "?"),
        }
        parsed = tf.io.parse_example(records, features)
        fare = parsed["fare"]
        fare = tf.SparseTensor(fare.indices, fare.values, [fare.dense_shape[0], 1])
        return {"examples": records}, parsed | {"fare": tf.sparse.to_dense(fare, -1)[:, 0]}

    return saved(build)


@pytest.mark.parametrize("before", [0, 1, LONG])
@pytest.mark.parametrize(
    ("header", "row", "empty"),
    [
        ("city,fare", "a,1", ","),
        ("city\tfare", "a\t1", "\t"),
        ("city;id", "a;1", '"";""\r'),
        ("city", "a", ""),
        ("city", "a", "\r"),
    ],
)
def test_an_empty_row_among_the_data(score, lenient, header, row, empty, before):
    text = "\n".join([header, *[row] * before, empty, row, ""])
    said = score(text, "--skip-bad-rows", model=lenient, status=1).messages
    assert f"rows.csv:{before + 2}: this row is empty" in said
    assert "--empty-rows" in said
    for treatment, cities in [("skip", ["a"]), ("score", ["?", "a"])]:
        run = score(text, "--empty-rows", treatment, model=lenient)
        assert run.column("city") == ["a"] * before + cities


def test_blank_lines_and_empty_rows_at_the_end_are_no_rows(score, lenient):
    text = "city,fare\n\na,1\n \nb,2\n" + ",\n" * LONG + "\n"
    assert score(text, model=lenient).column("city") == ["a", "b"]
    assert len(score(text, "--empty-rows", "score", model=lenient).rows) == 2 + LONG
    assert score('city\na\n""\nb\n\n\n', model=lenient).column("city") == ["a", "?", "b"]


@pytest.mark.parametrize("between", [0, LONG])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("word", ["NA", "NULL", "\\N", "nan"])
def test_a_word_for_missing_numbers_among_text(score, word, order, between):
    rows = [f"1,2,{word}", *["1,2,a"] * between, f"1,{word},None"][::order]
    text = "\n".join(["unit_price,count,city", *rows])
    said = score(text, "--skip-bad-rows", status=1).messages
    assert f"rows.csv:2{':' if order == 1 else ' is a missing number'}" in said
    assert f"--missing '{word}'" in said
    for flag, city in [(word, "?"), ("", word)]:
        read = score(text, "--missing", flag).rows[::order]
        assert (read[0]["city"], read[-1]["city"], read[-1]["count"]) == (city, "None", -1)


def test_such_a_word_is_text_where_no_number_is_missing(score):
    run = score("unit_price,count,city,region\n1,NULL,NA,NA\n1,,b,EU\n")
    assert run.column("city") == ["NA", "b"]
    assert score("unit_price,city,region\n1,NA,NA\n").column("city") == ["NA"]


def test_numbers_that_are_not_read_show_it_too(score):
    assert "--missing" in score("unit_price,city,age\n1,NA,30\n1,a,NA\n", status=1).messages


def test_json_may_have_such_words(score):
    rows = [{"unit_price": 1, "city": "NA"}, {"unit_price": 1, "count": "NA"}]
    text = json.dumps(rows)
    assert "--missing" in score(text, name="rows.json", status=1).messages
    assert score(text, "--missing", "NA", name="rows.json").column("city") == ["?", "?"]


def test_any_word_may_be_named_as_missing(score):
    (row,) = score("unit_price,count,city\n1,-999,-\n", "--missing=-999,-").rows
    assert (row["count"], row["city"]) == (-1, "?")


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_comma_before_three_digits(score, delimiter):
    text = f'unit_price{delimiter}city\n"1,250"{delimiter}a\n'
    assert "--decimal-mark" in score(text, status=1).messages
    assert score(text, "--decimal-mark", ",").column("unit_price") == [1.25]
    assert score(text, "--decimal-mark", ".").column("unit_price") == [1250]


def test_a_point_before_three_digits_among_semicolons(score):
    text = "unit_price;city\n1.250;a\n"
    assert "--decimal-mark" in score(text, status=1).messages
    assert score(text, "--decimal-mark", ",").column("unit_price") == [1250]
    assert score(text.replace(";", ",")).column("unit_price") == [1.25]


def test_other_numbers_settle_it(score):
    assert score("unit_price;count\n1.234;1.000\n2,5;7\n").rows[0]["count"] == 1000
    assert score("unit_price;sizes\n1.250;1,5\n2.5;\n").column("unit_price") == [1.25, 2.5]


@pytest.mark.parametrize("last", ["2,5\t1", "1.234,5\t1", "2\t1,0"])
def test_a_late_decimal_comma_puts_an_early_point_in_doubt(shop, last):
    text = "unit_price\tcount\n1.250\t1\n" + "3\t1\n" * LONG + last
    said = command("run", shop, "--input", "-", "--skip-bad-rows", stdin=text, status=1)
    assert "standard input:2: '1.250' has two readings" in said
    assert f"standard input:{LONG + 3} has the other decimal mark" in said
    assert "--decimal-mark" in said


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_late_decimal_comma_after_whole_numbers_is_read(score, delimiter):
    text = f"unit_price{delimiter}city\n" + f"3{delimiter}a\n" * LONG + f"2,5{delimiter}a\n"
    assert score(text).rows[-1]["unit_price"] == 2.5


@pytest.mark.parametrize("before", [0, LONG])
def test_a_comma_where_the_model_takes_a_list_of_floats(score, before):
    text = "unit_price\tsizes\n" + "1\t3\n" * before + "1\t1,5\n"
    assert "--decimal-mark or --list-separator" in score(text, status=1).messages
    assert score(text, "--decimal-mark", ",").rows[-1]["sizes"] == [1.5]
    assert score(text, "--list-separator", ",").rows[-1]["sizes"] == [1, 5]


def test_a_comma_where_the_model_refuses_a_list(score, lenient):
    assert score("city\tfare\na\t1,5\nb\t1 250\n", model=lenient).column("fare") == [1.5, 1250]


@pytest.mark.parametrize(
    ("column", "cell"), [("codes", "1,0"), ("codes", "1,2,3"), ("sizes", "1 250")]
)
def test_other_numbers_that_may_be_lists(score, column, cell):
    assert "--list-separator" in score(f"unit_price;{column}\n0,5;{cell}\n", status=1).messages


@pytest.mark.parametrize("before", [1, LONG])
@pytest.mark.parametrize("second", ["id,city", "ID,City", '\ufeff"id","city"', "fare,id,city"])
def test_a_second_header_that_differs(score, lenient, second, before):
    text = "city,id\n" + "Oslo,1\n" * before + f"{second}\n2,Rome\n"
    said = score(text, "--skip-bad-rows", model=lenient, status=1).messages
    assert f"rows.csv:{before + 2}: " in said
    assert "--input one by one" in said


def test_a_row_may_hold_the_names_of_columns(score, lenient):
    assert score("city,id\ncity,1\nid,x\n", model=lenient).column("city") == ["city", "id"]
    run = score("city,id\nid,city\n", "--repeated-headers", "score", model=lenient)
    assert run.column("city") == ["id"]


def test_the_header_again_in_one_column_of_text(score, lenient):
    text = "city\nOslo\ncity\nRome\n"
    assert "--repeated-headers" in score(text, model=lenient, status=1).messages
    for treatment, count in [("skip", 2), ("score", 3)]:
        assert len(score(text, "--repeated-headers", treatment, model=lenient).rows) == count
    assert score("unit_price\n1\nunit_price\n2\n").column("unit_price") == [1, 2]


@pytest.mark.parametrize("above", ["city\nOslo\n", "city,Oslo\nday,1\n\n", "town,id\nOslo,1\n"])
def test_rows_above_the_best_header_are_not_taken_for_a_title(score, lenient, above):
    text = above + "city,fare\nRome,2\n"
    assert "--header-line" in score(text, model=lenient, status=1).messages
    run = score(text, "--header-line", above.count("\n") + 1, model=lenient)
    assert run.column("city") == ["Rome"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("id,city\n1,a", "city,key\nb,k"),
        ("id,city\nx,a", "key,city\ny,b"),
        ("id,city\n1,a", "id,fare\n2,3"),
        ("city\na", "CITY\nb"),
        ("city\na", "fare\n3"),
        ("city,\na,", "City,\nb,"),
        (",city\n,a", ",city\n,b"),
        ("city\n" + "a\n" * 200 + "a", "id,city\n2,b"),
    ],
    ids=range(8),
)
def test_a_second_header_with_one_known_name_is_no_row(score, lenient, first, second):
    said = score(f"{first}\n{second}\n", "--skip-bad-rows", model=lenient, status=1).messages
    assert "--repeated-headers" in said


@pytest.mark.parametrize(
    "file", [",city\n0,a\n", "\ufeffid,city\n0,a\n,\n,\n", "City,id,\na,0,\n\n", ",id,city\n,0,a\n"]
)
def test_concatenated_files_read_like_one(score, lenient, file):
    assert score(file * 3, model=lenient).column("city") == ["a"] * 3


@pytest.mark.parametrize(
    "text",
    [
        "Oslo,1\ncity,fare\nRome,2\n",
        "1,Oslo\n\ncity,fare\nRome,2\n",
        "Oslo,NA\ncity,fare\nRome,2\n",
        "x,Oslo\nid,city\ny,Rome\n",
        "a,Oslo,b\ncity,fare,id,day\nRome,2,3,4\n",
        "city\n\nOslo\n\ncity,fare\nRome,2\n",
        "city\nbig, city\nOslo, Norway\n",
        "Oslo\nLima\ncity\nRome\n",
        "3\nfare\n2\n",
        "Oslo\n" * 11 + "city,fare\nRome,2\n",
    ],
    ids=range(10),
)
def test_what_may_be_a_row_is_no_title(score, lenient, text):
    assert "--header-line" in score(text, model=lenient, status=1).messages


@pytest.mark.parametrize(
    "text",
    [
        "Exported,today\nSource,shop\ncity,fare\nRome,2\n",
        "Trips, March 2024\nBy day, hour, and place\nid,city\nx,Rome\n",
        "Year,2024,\n,Trips,\nid,city,fare\n7,Rome,2\n",
        "Trips\ncity\nRome\n",
        "Trips\nMarch\n\ncity\nRome\n",
    ],
    ids=range(5),
)
def test_an_ordinary_title_is_left_out(score, lenient, text):
    assert score(text, model=lenient).column("city") == ["Rome"]


@pytest.mark.parametrize(
    ("row", "want"), [("1.250\t2,5", 1250), ("1,250\t2,5", 1.25), ("1,250\t2.5", 1250)]
)
def test_a_column_that_is_not_read_shows_the_decimal_mark(score, row, want):
    assert score(f"unit_price\tweight\n{row}\n").column("unit_price") == [want]


def test_a_column_that_is_not_read_can_put_a_point_in_doubt(score):
    late = "unit_price\tweight\n1.250\t1\n" + "3\t1\n" * LONG + "3\t2,5\n"
    for text in (late, 'unit_price,ids\n1.250,"1,2"\n'):
        assert "--decimal-mark" in score(text, status=1).messages
    assert score("unit_price\tnote\n1.250\t2,5\n3\tlate\n").column("unit_price") == [1.25, 3]
