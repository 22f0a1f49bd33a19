"""JSON, TFRecord and npz as rows."""

import base64
import io
import json

import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO, command

ROWS = [
    {"id": 7, "unit_price": 1.5, "city": "Zürich", "tags": ["a", "b"]},
    {"id": 8, "unit_price": 2.0, "count": 3, "sizes": [0.5], "codes": [-1, 2**62]},
]
MISSING = {"count": -1, "city": "?", "tags": [], "sizes": [], "codes": []}
WANT = [MISSING | row for row in ROWS]


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


def example(row):
    record = tf.train.Example()
    for name, values in row.items():
        values = values if isinstance(values, list) else [values]
        feature = record.features.feature[name]
        if isinstance(values[0], str):
            feature.bytes_list.value.extend(value.encode() for value in values)
        else:
            is_float = isinstance(values[0], float)
            (feature.float_list if is_float else feature.int64_list).value.extend(values)
    return record.SerializeToString()


@pytest.fixture
def tfrecord(tmp_path):
    def tfrecord(records, compression=""):
        with tf.io.TFRecordWriter(str(tmp_path / "written"), compression) as writer:
            for record in records:
                writer.write(record)
        return (tmp_path / "written").read_bytes()

    return tfrecord


JSON = {
    "lines": lines(ROWS),
    "utf-16, crlf and blank lines": lines(ROWS).replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": lines(ROWS, indent=2),
    "other spellings": lines(
        [
            {"ID": 7, "Unit Price": "1.5", "city": "Zürich", "tags": ["a", "b"], "count": None},
            ROWS[1] | {"count": 3.0, "sizes": 0.5, "city": float("nan"), "note": {"a": [1]}},
        ]
    ),
}


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows"])
@pytest.mark.parametrize("form", JSON)
def test_json_rows(score, form, name):
    assert score(JSON[form], "--keep", "id", name=name).rows == WANT


def test_a_kept_value_stays_what_it_was(score):
    ids = [10**30, 0.1, "007", None, True, [[], ["[", 2]], {"a": {"{": []}, "b": 1}]
    text = lines({"id": value, "unit_price": 1} for value in ids)
    assert score(text, "--keep", "id", name="rows.jsonl").column("id") == ids


def test_a_rest_request_is_rows(score):
    assert score(json.dumps({"instances": ROWS}), "--keep", "id", name="a.json").rows == WANT


def test_one_object_is_a_row_unless_it_is_named_tensors(score):
    assert score(lines(ROWS[:1]), "--keep", "id", name="a.json").rows == WANT[:1]
    row, tensors = '{"words": ["to", "Rome"]}', '{"words": [["to", "Rome"]]}'
    answers = [command("run", DEMO, "--input", "-", stdin=text) for text in (row, tensors)]
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"unit_price": 1', "malformed JSON"),
        ('{"unit_price": 1} 2', "malformed JSON"),
        ('{"unit_price": 1, "id": [1 2]}', "malformed JSON"),
        ("[1]", "expected a JSON object"),
        ('{"city": "Oslo"}', "column 'unit_price': it has no value"),
        ('{"unit_price": 1, "unit_price": 2}', "column 'unit_price': it is given twice"),
        ('{"unit_price": 1, "city": 1.5}', "column 'city': expected text"),
        ('{"unit_price": 1, "tags": ["a", null]}', "column 'tags': expected a value, found null"),
        ('{"unit_price": 1, "sizes": [1, [2]]}', "column 'sizes': expected lists nested to one"),
        ('{"unit_price": 1, "ctiy": "Oslo"}', "the key 'ctiy' looks like a misspelling of 'city'"),
    ],
)
def test_a_bad_line_spoils_no_other(score, line, words):
    text = lines(ROWS[:1]) + f"\n{line}\n" + lines(ROWS[1:])
    run = score(text, "--keep", "id", "--skip-bad-rows", name="rows.jsonl")
    assert f"rows.jsonl:3: {words}" in run.messages
    assert run.rows == WANT


def test_an_array_that_is_cut_short_is_refused(score):
    run = score(json.dumps(ROWS)[:-1], "--skip-bad-rows", name="rows.json", status=1)
    assert "rows.json:1: malformed JSON: the array of rows is cut short" in run.messages


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tfrecord(score, tfrecord, compression):
    contents = tfrecord(map(example, ROWS), compression)
    assert score(contents, "--keep", "id", name="part-00000").rows == WANT


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize(("level", "window_bits"), [(0, 15), (1, 15), (5, 9), (9, 12)])
def test_zlib_records_with_any_settings(score, tfrecord, count, level, window_bits):
    options = tf.io.TFRecordOptions("ZLIB", compression_level=level, window_bits=window_bits)
    contents = tfrecord(map(example, ROWS[:count]), options)
    assert score(contents, "--keep", "id", name="a.tfrecord").rows == WANT[:count]


@pytest.mark.parametrize("start", [b"PK", b"\x1f\x8b", b"\x78\x9c", b"\x78\x01", b"\xff\xfe"])
def test_a_first_length_may_look_like_another_format(score, tfrecord, start):
    size = int.from_bytes(start, "little")
    rows = ({"unit_price": 1.0, "city": "a" * length} for length in range(size - 64, size))
    row = next(row for row in rows if len(example(row)) == size)
    assert score(tfrecord([example(row)]), name="part-0").column("city") == [row["city"]]


def test_bad_tfrecords(score, tfrecord):
    def messages(contents, *flags, status=1):
        return score(contents, *flags, name="a.tfrecord", status=status).messages

    whole = tfrecord(map(example, ROWS))
    assert "a.tfrecord:2: expected a TFRecord record, found one that is cut" in messages(whole[:-1])
    assert "a.tfrecord:1: expected a TFRecord" in messages(whole.replace(b"rich", b"poor"))
    assert "misspelling of 'city'" in messages(
        tfrecord([example({"unit_price": 1.0, "City": "a"})])
    )
    records = [example(ROWS[0])] * 20 + [example({"unit_price": "text"})] + [example(ROWS[1])] * 9
    skipped = messages(tfrecord(records), "--skip-bad-rows", status=0)
    assert "a.tfrecord:21: " in skipped
    assert "skipped 1 bad row, and scored 29" in skipped


def test_serialized_examples_as_a_column(score):
    rows = [{"examples": {"b64": base64.b64encode(example(row)).decode()}} for row in ROWS]
    assert score(lines(rows), name="rows.jsonl").column("codes") == [[], [-1, 2**62]]


def test_npz_arrays_as_features(score):
    buffer = io.BytesIO()
    np.savez(buffer, id=[7, 8], unit_price=[1.5, 2], tags=[["a", "b"], ["c", "d"]])
    run = score(buffer.getvalue(), "--keep", "id", name="rows.npz")
    assert run.column("id") == [7, 8]
    assert run.column("tags") == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize("shape", [(10**15, 0), (1, 10**15, 0)])
def test_npz_arrays_that_are_empty_yet_endless(score, shape):
    buffer = io.BytesIO()
    np.savez(buffer, unit_price=np.zeros(shape, "i1"))
    assert "it is empty, but" in score(buffer.getvalue(), name="rows.npz", status=1).messages


def test_an_npz_member_that_claims_too_much(score):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, unit_price=[1.5])
    contents = bytearray(buffer.getvalue())
    size_field = contents.rindex(b"PK\1\2") + 24
    contents[size_field : size_field + 4] = (2**31).to_bytes(4, "little")
    assert "more bytes than it can hold" in score(contents, name="rows.npz", status=1).messages


def test_an_empty_output_is_not_written_without_end(score, saved):
    def build():
        x = tf.compat.v1.placeholder("float32", [None, None])
        return {"x": x}, {"y": -x}

    tensors = json.dumps({"x": {"shape": [10**15, 0], "data": []}})
    assert "empty lists" in score(tensors, name="x.json", model=saved(build), status=1).messages


def test_a_flag_names_the_format(score, shop):
    text = "unit_price\n2.5\n"
    assert score(text, "--input-format", "csv", name="a.json").column("unit_price") == [2.5]
    assert json.loads(command("run", shop, "--input", "-", stdin=text))["unit_price"] == 2.5
