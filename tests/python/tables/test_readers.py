"""Model.predict on a pyarrow.RecordBatchReader."""

import itertools

import fuseline
import pyarrow as pa
import pytest
import tensorflow as tf
from digest_model import ENDLESS, stream_digests
from fuseline.errors import DeadlineExceededError, InvalidArgumentError


def reader(rows_in_batch, **columns):
    return pa.table(columns).to_reader(rows_in_batch)


def test_batches_are_scored_as_they_are_read(echo):
    counts = itertools.count()
    schema = pa.schema({"id": pa.int8(), "x": pa.int64()})
    endless = (pa.record_batch([[i] * min(i, 1), [i] * min(i, 1)], schema=schema) for i in counts)
    answers = echo(tf.int64).predict(
        pa.RecordBatchReader.from_batches(schema, endless), keep=["id"]
    )
    assert answers.schema == pa.schema({"id": pa.int8(), "y": pa.int64()})
    assert [answers.read_next_batch().to_pylist() for _ in range(2)] == [
        [{"id": 1, "y": 1}],
        [{"id": 2, "y": 2}],
    ]
    assert next(counts) == 3


def test_no_rows(echo):
    answers = echo(tf.int64).predict(reader(1, x=pa.array([], pa.int64()))).read_all()
    assert answers.equals(pa.table({"y": pa.array([], pa.int64())}))


def test_a_bad_row_counts_from_the_first_batch(echo):
    answers = echo(tf.int64).predict(reader(2, x=[0, 1, 2, 3.5]))
    with pytest.raises(InvalidArgumentError, match="row 3, column 'x'"):
        answers.read_all()


def test_the_first_batch_settles_whether_strings_are_text(echo):
    model = echo(tf.string)
    assert model.predict(reader(1, x=[b"\xff", b"a"])).read_all()["y"].to_pylist() == [
        b"\xff",
        b"a",
    ]
    with pytest.raises(InvalidArgumentError, match="a later one is not UTF-8"):
        model.predict(reader(1, x=[b"a", b"\xff"])).read_all()


def test_streams_go_on_from_batch_to_batch(digest_model):
    model, keys, values = fuseline.load(digest_model), list("abaab"), [3, 1, 4, 1, 5]
    answers = model.predict(reader(2, device=keys, x=values), stream="device").read_all()
    assert answers["y"].to_pylist() == stream_digests(keys, values)
    with pytest.raises(DeadlineExceededError):
        model.predict(reader(1, x=[1, ENDLESS]), stream=True, timeout=0.05).read_all()


def test_any_other_stream_gives_a_table(echo):
    class Query:
        def __arrow_c_stream__(self, requested_schema=None):
            return reader(1, x=[1, 2]).__arrow_c_stream__(requested_schema)

    assert echo(tf.int64).predict(Query()).equals(pa.table({"y": [1, 2]}))
