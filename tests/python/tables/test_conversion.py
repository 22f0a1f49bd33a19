"""A value that the model's dtype would change is refused, by whichever way it comes."""

import io
import json
import subprocess

import fuseline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from commands import PATH
from fuseline.errors import InvalidArgumentError
from oracle import tf1


@pytest.fixture(scope="module")
def models(save):
    """By dtype, the folder of a model that gives x back as y."""

    def echo(dtype):
        x = tf1.placeholder(dtype, [None])
        return {"x": x}, {"y": tf.identity(x)}

    return {dtype: save(lambda: echo(dtype)) for dtype in DTYPES}  # noqa: B023


def from_table(make):
    return lambda path, x: list(fuseline.load(path).predict(make({"x": x}))["y"].to_numpy())


def from_file(kind, write):
    def score(path, x):
        flags = ["--input", "-", "--input-format", kind, "--keep", "id"]
        done = subprocess.run(
            ["fuseline", "run", path, *flags],
            input=write(pd.DataFrame({"x": x, "id": 0})),
            capture_output=True,
            env={"PATH": PATH},
        )
        if done.returncode == 1:
            raise InvalidArgumentError(done.stderr.decode())
        return [json.loads(line)["y"] for line in done.stdout.splitlines()]

    return score


def as_npz(frame):
    out = io.BytesIO()
    np.savez(out, **frame)
    return out.getvalue()


def as_json_lines(frame):
    return "\n".join(map(json.dumps, frame.to_dict("records"))).encode()


DTYPES = ["int64", "float16", "bfloat16", "float32"]
ROW_READERS = {
    "pandas": from_table(pd.DataFrame),
    "polars": from_table(pl.DataFrame),
    "arrow": from_table(pa.table),
    "csv": from_file("csv", lambda frame: frame.to_csv(index=False).encode()),
    "jsonl": from_file("jsonl", as_json_lines),
    "npz": from_file("npz", as_npz),
}
READERS = ROW_READERS | {
    "array": lambda path, x: fuseline.load(path).run({"x": x})["y"].tolist(),
    "list": lambda path, x: fuseline.load(path).run({"x": x.tolist()})["y"].tolist(),
    "tensor": lambda path, x: fuseline.load(path).run({"x": fuseline.constant(x)})["y"].tolist(),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
every_row_reader = pytest.mark.parametrize("read", ROW_READERS.values(), ids=ROW_READERS)


@every_reader
def test_ids_that_lost_digits_in_a_float64_are_refused(models, read):
    with pytest.raises(InvalidArgumentError, match=r"lost its last digits|found float"):
        read(models["int64"], np.float64([7, 12345678901234567]))


# Written out in full, as in CSV and JSON, a float32 cannot be told from a sound number.
@pytest.mark.parametrize("reader", sorted(READERS.keys() - {"csv", "jsonl"}))
def test_ids_that_lost_digits_in_a_float32_are_refused(models, reader):
    read, ids = READERS[reader], np.float32([7, 17031368200])
    with pytest.raises(InvalidArgumentError, match=r"lost its last digits|found float"):
        read(models["int64"], ids)


@every_row_reader
def test_ids_that_a_float_holds_are_read(models, read):
    for ids in (
        np.float64([1704067200000]),
        np.float64([17031369000, 2**53 - 1]),
        np.float32([1 - 2**24]),
    ):
        assert read(models["int64"], ids) == ids.astype(np.int64).tolist()


@pytest.mark.parametrize(
    "text", ["1.2345e+06", "1.23457e+06", "1.6777216E+07", "12345678901234568.0"]
)
def test_the_text_of_a_rounded_id_is_refused(models, text):
    for reader in ("csv", "pandas"):
        with pytest.raises(InvalidArgumentError, match="lost its last digits"):
            READERS[reader](models["int64"], [text])


def test_each_width_of_float_has_its_own_limit(echo):
    for ids in (np.float16([2048]), np.float32([2**24])):
        for column in (ids, pa.array(ids).dictionary_encode() if ids.itemsize > 2 else ids, [ids]):
            with pytest.raises(InvalidArgumentError, match=f"the {ids.dtype} .* last digits"):
                echo("int64", None).predict(pa.table({"x": column}))


@pytest.mark.parametrize(
    "cells",
    [
        [1, np.float32(2**24)],
        [np.float16(2048), np.float32(1)],
        [[1.0, np.float32(2**24)]],
        [np.float32([2**24]), np.float64([1])],
    ],
    ids=range(4),
)
def test_a_narrow_float_among_other_objects_keeps_its_limit(echo, cells):
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    with pytest.raises(InvalidArgumentError, match=r"column 'x': .*lost its last digits"):
        echo("int64", None).predict(frame)
    assert len(echo("float32", None).predict(frame)) == len(cells)


def test_a_narrow_float_does_not_limit_its_neighbours(echo):
    frame = pd.DataFrame({"x": pd.Series([np.float32(7), 2.0**40 + 1], dtype=object)})
    assert echo("int64").predict(frame)["y"].tolist() == [7, 2**40 + 1]


def test_an_integer_output_with_nulls_keeps_its_digits_in_pandas(save):
    def build():
        ids = tf1.sparse_placeholder(tf.int64, [None, None])
        return {"ids": ids}, {"top": tf.math.segment_max(ids.values, ids.indices[:, 0])}

    frame = pd.DataFrame({"ids": [[2**60 + 1], []]}, index=["b", "a"])
    top = fuseline.load(save(build)).predict(frame)["top"]
    assert (top.dtype, top["b"], top.isna().tolist()) == ("Int64", 2**60 + 1, [False, True])


def test_a_decimal_keeps_a_long_id(echo):
    column = pa.array([12345678901234567], pa.decimal128(25, 2))
    assert echo("int64").predict(pa.table({"x": column}))["y"].to_pylist() == [12345678901234567]


@every_reader
@pytest.mark.parametrize(
    ("dtype", "largest", "too_large"),
    [("float16", 65504, 70000), ("bfloat16", 2.0**127, 3.4e38), ("float32", 2.0**127, 1e39)],
)
def test_a_finite_value_stays_finite(models, read, dtype, largest, too_large):
    found = np.array(read(models[dtype], np.array([-largest, np.inf])), np.float32)
    assert found.tolist() == [-largest, np.inf]
    with pytest.raises(InvalidArgumentError, match=f"does not fit the dtype {dtype}"):
        read(models[dtype], np.array([1, -too_large]))


def test_a_long_double_stays_finite(echo):
    assert echo("float64").run({"x": np.longdouble([1.5])})["y"].tolist() == [1.5]
    with pytest.raises(InvalidArgumentError, match="does not fit"):
        echo("float64").run({"x": np.longdouble([1e300]) ** 2})


class Masking:
    def __array__(self, dtype=None, copy=None):
        return np.ma.masked_equal([[1.0, -999.0]], -999)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", np.ma.masked_equal(np.float32([[1, -999]]), -999)),
        ("int64", np.ma.masked_equal([[1, 0, -999]], -999)[:, ::2]),
        ("float32", [np.ma.masked_equal([1.0, -999.0], -999)]),
        ("float32", ([1.0, np.ma.masked],)),
        ("float32", Masking()),
        ("string", np.ma.masked_equal([["a", "?"]], "?")),
        ("string", np.ma.array([["a", "?"]], object, mask=[[0, 1]])),
    ],
    ids=range(7),
)
def test_masked_values_are_refused(echo, dtype, value):
    with pytest.raises(InvalidArgumentError, match=r"input 'x': .*masked"):
        echo(dtype, None).run({"x": value})
    with pytest.raises(ValueError, match="masked"):
        fuseline.constant(value)


def test_a_masked_cell_is_refused_and_an_empty_mask_is_not(echo):
    model = echo("int64", None)
    with pytest.raises(InvalidArgumentError, match=r"column 'x': .*masked"):
        model.predict(pd.DataFrame({"x": [np.arange(3), np.ma.masked_equal([1, 9], 9)]}))
    assert model.run({"x": np.ma.masked_equal([[1, 2]], 9)})["y"].tolist() == [[1, 2]]


def test_the_values_of_a_sparse_input_convert_like_dense_ones(save):
    def build():
        x = tf1.sparse_placeholder(tf.float32, [None])
        return {"x": x}, {"y": tf.identity(x.values)}

    def run(values):
        return model.run({"x": tf1.SparseTensorValue([[0]], values, [1])})["y"].tolist()

    model = fuseline.load(save(build))
    assert run([0.5]) == [0.5]
    with pytest.raises(InvalidArgumentError, match=r"x/values.*does not fit"):
        run([1e39])
    with pytest.raises(InvalidArgumentError, match="masked"):
        run(np.ma.masked_equal([9.0], 9))
