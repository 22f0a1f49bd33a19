"""Model.predict, for each kind of table."""

import signal
import subprocess
import sys
from pathlib import Path

import fuseline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from fuseline.errors import InvalidArgumentError
from oracle import assert_same, tf1

DEMO = Path(__file__).parents[3] / "examples/demo/model"
KINDS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "table": pa.table,
    "batch": pa.record_batch,
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def as_lists(table):
    if isinstance(table, pd.DataFrame):
        return pa.Table.from_pandas(table, preserve_index=False).to_pydict()
    return pa.table(table).to_pydict()


@pytest.fixture(scope="module")
def shop(save):
    def build():
        records = tf1.placeholder(tf.string, [None])
        specs = {
            "price": tf.io.FixedLenFeature([], tf.float32, -1.0),
            "quantity": tf.io.FixedLenFeature([], tf.int64, 1),
            "labels": tf.io.VarLenFeature(tf.string),
        }
        parsed = tf.io.parse_example(records, specs)
        labels = tf.RaggedTensor.from_sparse(parsed["labels"])
        return {"examples": records}, {
            "total": parsed["price"] * tf.cast(parsed["quantity"], tf.float32),
            "joined": tf.strings.reduce_join(labels, axis=1, separator="+"),
        }

    return fuseline.load(save(build))


ORDERS = {
    "id": [7, 8, 9],
    "price": [1.5, None, 2.0],
    "quantity": [2, 3, None],
    "labels": [["a", "b"], None, []],
}


@every_kind
def test_columns_become_features_and_nulls_are_missing(shop, make):
    got = shop.predict(make(ORDERS), keep="id")
    assert type(got) is type(make(ORDERS))
    assert list(as_lists(got).items()) == [
        ("id", [7, 8, 9]),
        ("joined", ["a+b", "", ""]),
        ("total", [3, -3, 2]),
    ]
    assert as_lists(shop.predict(make(ORDERS)[:0], "total")) == {"total": []}


@every_kind
def test_taxi_trips_get_tensorflows_answers(taxi, make):
    model = fuseline.load(taxi.path, signature="predict")
    taxi.check(as_lists(model.predict(make(taxi.columns))))


def test_sequences_get_the_answers_that_tensorflow_gives_each_alone():
    words = ["Book", "a", "flight", "from", "Lisbon", "to", "New", "York", "on", "Friday"]
    rows = [words[start:][:length] for length in (3, 1, 5) for start in range(4)]
    serve = tf.saved_model.load(str(DEMO)).signatures["serving_default"]
    got = as_lists(fuseline.load(DEMO).predict(pl.DataFrame({"words": rows})))
    for i, row in enumerate(rows):
        for key, want in serve(words=tf.constant([row])).items():
            want = want.numpy()[0]
            want = np.array([x.decode() for x in want], object) if want.dtype == object else want
            assert_same(np.array(got[key][i], want.dtype), want)


def test_serialized_examples_pass_through(shop):
    example = tf.train.Example()
    example.features.feature["price"].float_list.value.append(4)
    got = shop.predict(pa.table({"examples": [example.SerializeToString(), b""]}))
    assert got["total"].to_pylist() == [4, -1]


def test_parquet_is_scored_from_a_stream_of_batches(shop, tmp_path):
    pq.write_table(pa.table(ORDERS), tmp_path / "orders.parquet")
    file = pq.ParquetFile(tmp_path / "orders.parquet")
    stream = pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches(2))
    assert shop.predict(stream).read_all()["total"].to_pylist() == [3, -3, 2]


@pytest.mark.parametrize("threads", [1, 3])
def test_many_rows_keep_their_order_and_a_bad_one_its_number(save, threads):
    def build():
        ids = tf1.placeholder(tf.int64, [None])
        return {"ids": ids}, {"half": tf.gather(np.arange(9000) / 2, ids)}

    model = fuseline.load(save(build), threads=threads)
    ids = np.random.default_rng(0).integers(0, 9000, 9000)
    table = pa.table({"ids": pa.chunked_array(np.split(ids, [1, 700, 1024, 1024, 5000]))})
    assert np.array_equal(model.predict(table)["half"], ids / 2)
    ids[[4321, 8000]] = 9000
    with pytest.raises(InvalidArgumentError, match=r"^row 4321: .*9000"):
        model.predict(pa.table({"ids": ids}))


def test_sparse_and_ragged_values_are_lists(save):
    def build():
        sparse = tf1.sparse_placeholder(tf.float32, [None, None])
        ragged = tf1.ragged.placeholder(tf.int64, 2, [])
        return {"s": sparse, "r": ragged}, {"twice": sparse * 2, "next": ragged + 1}

    table = pa.table({"s": [[1.0], [2.0, 3.0], []], "r": [[[1, 2], []], [], [[3]]]})
    got = fuseline.load(save(build)).predict(table).to_pydict()
    assert got["next"] == [[[2, 3], []], [], [[4]]]
    assert got["twice/values"] == [[2], [4, 6], []]
    assert got["twice/indices"] == [[[0, 0]], [[0, 0], [0, 1]], []]


def test_outputs_without_a_row_for_each_row(save):
    def build():
        ids = tf1.sparse_placeholder(tf.int64, [None, None])
        return {"ids": ids}, {
            "bag": tf.nn.embedding_lookup_sparse(tf.eye(2), ids, None, combiner="sum"),
            "distinct": tf.unique(ids.values).y,
            "sum": tf.reduce_sum(ids.values),
        }

    got = fuseline.load(save(build)).predict(pa.table({"ids": [[1, 1], [0, 1], []]}))
    got.validate(full=True)
    assert got.to_pydict() == {
        "bag": [[0, 2], [1, 1], None],
        "distinct": [[1], [0, 1], []],
        "sum": [2, 1, 0],
    }


def test_pandas_keeps_its_index_and_columns_that_arrow_lacks(shop):
    frame = pd.DataFrame({**ORDERS, 5: [object(), 1, "a"]}, index=["b", "a", "b"])
    frame = frame.astype({"quantity": "Int8", "price": "category"})
    got = shop.predict(frame, "total", keep=[5])
    assert got.index.equals(frame.index) and list(got.columns) == [5, "total"]
    assert got[5].tolist() == frame[5].tolist() and got["total"].tolist() == [3, -3, 2]
    sparse = pd.DataFrame(ORDERS).astype({"price": "Sparse[float]"})
    assert shop.predict(sparse)["total"].tolist() == [3, -3, 2]


def test_a_nan_of_pandas_is_a_value_where_nothing_can_be_missing(echo):
    assert np.isnan(echo("float32").predict(pd.DataFrame({"x": [1, np.nan]}))["y"][1])
    got = echo("float32", None).predict(pd.DataFrame({"x": [[np.nan, 1], np.nan]}))["y"]
    assert_same(got[0], np.float32([np.nan, 1]))
    assert got[1].size == 0


def test_cells_of_pandas_must_be_of_one_type(echo):
    with pytest.raises(InvalidArgumentError, match="must be of one type"):
        echo("string").predict(pd.DataFrame({"x": ["a", 7]}))


@every_kind
def test_blank_text_is_a_missing_number(echo, make):
    got = echo("int32", None).predict(make({"x": ["3", "", "NA"]}))
    assert as_lists(got)["y"] == [[3], [], []]


@every_kind
def test_a_word_for_missing_numbers_is_text_only_if_no_number_uses_it(shop, make):
    def orders(word):
        return make(
            {
                "price": ["1"] * 2000 + [word],
                "quantity": 1 + np.zeros(2001),
                "labels": ["NA"] + ["a"] * 2000,
            }
        )

    assert as_lists(shop.predict(orders("NULL")))["joined"][0] == "NA"
    with pytest.raises(InvalidArgumentError, match="column 'labels': 'NA' may be a word"):
        shop.predict(orders("NA"))


def test_a_cell_of_pandas_may_be_a_matrix(echo):
    cells = [None, np.ones((3, 2)), np.arange(2).reshape(1, 2)]
    got = echo("int32", None, 2).predict(pd.DataFrame({"x": cells}))
    assert as_lists(got)["y"] == [[], [[1, 1]] * 3, [[0, 1]]]


def test_polars_has_types_of_its_own(echo):
    for dtype in (pl.Categorical, pl.Enum(["b", "a"])):
        frame = pl.DataFrame({"x": ["a", "b", "a"]}, {"x": dtype})
        assert echo("string").predict(frame[1:])["y"].to_list() == ["b", "a"]
    frame = pl.DataFrame({"x": np.arange(12).reshape(3, 2, 2)})
    assert echo("int32", None, 2).predict(frame[1:])["y"].to_list() == frame["x"][1:].to_list()
    with pytest.raises(InvalidArgumentError, match="Object"):
        echo("string").predict(pl.DataFrame({"x": [object()]}))


@every_kind
def test_columns_are_checked(shop, make):
    misspelt = make({"price": [1.0], "quantty": [2], "labels": [["a"]]})
    with pytest.raises(InvalidArgumentError, match=r"quantty.*quantity"):
        shop.predict(misspelt)
    with pytest.warns(UserWarning, match="quantity") as caught:
        assert as_lists(shop.predict(misspelt, keep=["quantty"]))["total"] == [1]
    assert caught[0].filename == __file__
    with pytest.raises(InvalidArgumentError, match="one column 'key' to keep, found 0"):
        shop.predict(make(ORDERS), keep=["key"])
    with pytest.raises(InvalidArgumentError, match="'total' has the name of an output"):
        shop.predict(make({**ORDERS, "total": [1, 2, 3]}), keep=["total"])


def test_what_is_no_table_is_refused(shop):
    for value, hint in [(ORDERS, "Model.run"), (pl.LazyFrame(ORDERS), "collect"), (3, "int")]:
        with pytest.raises(TypeError, match=hint):
            shop.predict(value)
    with pytest.raises(InvalidArgumentError, match="column 'price'"):
        shop.predict(pd.DataFrame({**ORDERS, "price": [1.5, "free", 2]}))


def test_a_signal_stops_a_long_table():
    def interrupt(*_):
        raise TimeoutError

    # Hours of work, in a few bytes.
    words = pa.RunEndEncodedArray.from_arrays([10**8], [["to"] * 50])
    table, model = pa.table({"words": words}), fuseline.load(DEMO)
    usual = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            model.predict(table)
    finally:
        signal.signal(signal.SIGALRM, usual)


def test_the_libraries_are_optional_and_polars_needs_no_pyarrow():
    program = f"""
import sys, fuseline
assert not {{"pandas", "polars", "pyarrow", "pyspark"}} & set(sys.modules)
sys.modules["pyarrow"] = None
import polars
tags = fuseline.load({str(DEMO)!r}).predict(polars.DataFrame({{"words": [["to", "Rome"]]}}))
assert tags["tags"].to_list() == [["-", "TO"]]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
