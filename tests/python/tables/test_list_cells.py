"""Cells that hold lists: as text, as NumPy arrays and as Arrow tensors."""

import io
import itertools
import json

import fuseline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from commands import command
from fuseline.errors import InvalidArgumentError
from oracle import tf1

JSON_LINES = ["--input", "-", "--input-format", "jsonl"]
WORDS = ["red", "it's", 'a "b", c', "é\\ \n\x7f", "[x]"]
SPELLED = [
    ("words", json.dumps(WORDS), WORDS),
    ("words", str(WORDS), WORDS),
    ("words", str(tuple(WORDS)), WORDS),
    ("words", "('red',)", ["red"]),
    ("words", str(np.array(WORDS * 9)), WORDS * 9),
    ("words", str([word.encode() for word in WORDS]), WORDS),
    ("words", "[np.str_('red'), np.str_('blue')]", ["red", "blue"]),
    ("words", " [] ", []),
    ("words", "{'red'}", ["red"]),
    ("words", "{'a: b', 'c'}", ["a: b", "c"]),
    ("words", "set()", []),
    ("words", repr(np.array(WORDS * 9)), WORDS * 9),
    ("words", "array([], shape=(0,), dtype=object)", []),
    ("words", "{name}", ["{name}"]),
    ("words", '{"a": 1, "b": 2}', ['{"a": 1, "b": 2}']),
    ("numbers", "array([1. , 2.5], dtype=float32)", [1, 2.5]),
    ("numbers", "{1,5}", [1, 5]),
    ("words", "[1 2]", ["1", "2"]),
    ("words", "[UNK]", ["[UNK]"]),
    ("words", "[urgent] call me, [thanks]", ["[urgent] call me, [thanks]"]),
    ("words", "('tis so)", ["('tis so)"]),
    ("numbers", "[1.5,2]", [1.5, 2]),
    ("numbers", str(np.array([1.0, -2.5, np.inf])), [1, -2.5, np.inf]),
    ("numbers", str(np.arange(99) * 2.0**10), (np.arange(99) * 2.0**10).tolist()),
    ("numbers", "[np.float64(1.5), np.int64(2)]", [1.5, 2]),
]
REFUSED = [
    ("numbers", str(np.arange(2000)), "whole list"),
    ("numbers", "[1,5 2,5]", "malformed JSON"),
    ("numbers", "[1 2", "JSON list"),
    ("words", "[red, shoes]", "text in quotes"),
    ("words", "[red,shoes]", "text in quotes"),
    ("words", "{red,shoes}", "text in quotes"),
    ("words", "[[red,shoes],[hat]]", "text in quotes"),
    ("words", "['it''s']", "JSON list"),
    ("words", "['a', 'b' 'c']", "JSON list"),
    ("words", "[None, 'a']", "text in quotes"),
]


@pytest.fixture(scope="module")
def folders(save):
    def echo(name, dtype):
        x = tf1.placeholder(dtype, [None, None])
        return {name: x}, {"y": tf.identity(x)}

    return {
        "words": save(lambda: echo("words", tf.string)),
        "numbers": save(lambda: echo("numbers", tf.float32)),
    }


def as_csv(name, text):
    return pd.DataFrame({name: [text], "id": 1}).to_csv(index=False)


@pytest.mark.parametrize(("name", "text", "want"), SPELLED, ids=range(len(SPELLED)))
def test_text_spells_the_same_list_in_a_file_and_in_a_frame(folders, name, text, want):
    file = as_csv(name, text)
    flags = ["--input", "-", "--input-format", "csv"]
    assert json.loads(command("run", folders[name], *flags, stdin=file))["y"] == want
    line = json.dumps({name: text, "id": 1})
    assert json.loads(command("run", folders[name], *JSON_LINES, stdin=line))["y"] == want
    frame = pd.read_csv(io.StringIO(file))
    model = fuseline.load(folders[name])
    for table in (frame, frame.astype("category"), pl.DataFrame({name: [text]})):
        assert list(model.predict(table)["y"][0]) == want


@pytest.mark.parametrize(("name", "text", "words"), REFUSED, ids=range(len(REFUSED)))
def test_a_list_that_is_cut_or_unclear_is_refused_in_both(folders, name, text, words):
    flags = ["--input", "-", "--input-format", "csv"]
    assert words in command("run", folders[name], *flags, stdin=as_csv(name, text), status=1)
    line = json.dumps({name: text})
    assert words in command("run", folders[name], *JSON_LINES, stdin=line, status=1)
    with pytest.raises(InvalidArgumentError, match=f"row 0, column '{name}': .*{words}"):
        fuseline.load(folders[name]).predict(pd.DataFrame({name: [text]}))


def test_text_is_no_list_within_a_list_as_bytes_or_for_one_string(echo):
    for cell in (["['a']"], b"['a']"):
        assert echo("string", None).predict(pa.table({"x": [cell]}))["y"].to_pylist() == [["['a']"]]
    table = pa.table({"x": ["['a']"]})
    assert echo("string").predict(table)["y"].to_pylist() == ["['a']"]
    assert echo("string", 1).predict(table)["y"].to_pylist() == [["a"]]


def test_a_matrix_may_be_text_as_numpy_prints_it(echo):
    matrix = np.arange(6).reshape(3, 2)
    texts = [
        str(matrix),
        repr(matrix),
        str(list(matrix)),
        "[array([0, 1]) array([2, 3]) array([4, 5])]",
    ]
    got = echo("int32", None, 2).predict(pa.table({"x": texts}))
    assert got["y"].to_pylist() == [matrix.tolist()] * 4


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_an_arrow_tensor_is_read_in_its_logical_order(echo, order):
    stored = np.arange(72).reshape(3, 2, 3, 4)
    rows = np.array([row.transpose(order) for row in stored])
    kind = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], dim_names=list("abc"), permutation=order)
    column = pa.ExtensionArray.from_storage(
        kind, pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    )

    def answers(column, *shape):
        return echo("int64", *shape).predict(pa.table({"x": column}))["y"].to_pylist()

    assert answers(column[1:], None, None, None) == rows[1:].tolist()
    assert answers(column, 24) == rows.reshape(3, 24).tolist()
    assert answers(pa.ListArray.from_arrays([0, 3], column), *[None] * 4) == [rows.tolist()]


def test_a_period_of_pandas_is_no_number(echo):
    with pytest.raises(InvalidArgumentError, match="dates or times"):
        echo("int64").predict(pd.DataFrame({"x": pd.period_range("2020-01", periods=2, freq="M")}))


EMPTY = np.array([])


@pytest.mark.parametrize(
    ("dtype", "rank", "cells"),
    [
        ("float32", 1, [EMPTY, np.float32([1, 2])]),
        ("int64", 1, [np.int64([2**60 + 1]), EMPTY]),
        ("string", 1, [EMPTY, np.array(["a"]), np.array(["b"], object)]),
        ("string", 1, [EMPTY, EMPTY]),
        ("int64", 2, [EMPTY, np.int64([[2**60 + 1, 2]]), [], np.zeros((0, 2))]),
        ("int64", 2, [np.zeros((0, 2)), np.int64([[2**60 + 1, 2]])]),
        ("int64", 2, [np.ones((1, 2), int), np.ones((2, 3), int), np.ones((2, 0), int)]),
    ],
    ids=range(7),
)
def test_the_dtype_of_an_empty_array_does_not_matter(echo, dtype, rank, cells):
    got = echo(dtype, *[None] * rank).predict(pd.DataFrame({"x": pd.Series(cells, dtype=object)}))
    assert pa.array(got["y"]).to_pylist() == [np.asarray(cell).tolist() for cell in cells]
