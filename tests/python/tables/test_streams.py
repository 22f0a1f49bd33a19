"""Model.predict on a model that keeps state."""

import random

import fuseline
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from digest_model import ENDLESS, digests, stream_digests
from fuseline.errors import DeadlineExceededError, FailedPreconditionError, InvalidArgumentError


@pytest.fixture(scope="module")
def model(digest_model):
    return fuseline.load(digest_model, threads=3)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_rows_are_the_calls_of_streams(model, make):
    rng = random.Random(0)
    keys, values = rng.choices(["a", "b", "NA"], k=2500), rng.choices(range(20), k=2500)
    table = make({"device": keys, "x": values})

    def answers(stream):
        return pa.table(model.predict(table, stream=stream))["y"].to_pylist()

    assert answers(True) == digests(values)
    assert answers("device") == stream_digests(keys, values)
    assert answers("x") == stream_digests(values, values)


def test_without_a_stream_only_a_write_is_refused(model):
    table = pd.DataFrame({"x": [1, 2]})
    with pytest.raises(FailedPreconditionError, match=r"stream=True.*stream=COLUMN"):
        model.predict(table)
    assert model.with_signature("peek").predict(table)["y"].tolist() == [1, 1]


def test_faults_are_named(model):
    table = pd.DataFrame({"device": ["a", None, "a"], "x": [1, 2, -3]})
    with pytest.raises(InvalidArgumentError, match="one column 'user' to stream by, found 0"):
        model.predict(table, stream="user")
    with pytest.raises(InvalidArgumentError, match=r"row 1: .*tells the streams apart"):
        model.predict(table, stream="device")
    with pytest.raises(InvalidArgumentError, match="make it text or integers, with no gaps"):
        model.predict(table.assign(device=[1, None, 1]), stream="device")  # pandas makes floats.
    with pytest.raises(InvalidArgumentError, match=r"row 2: .*a negative step"):
        model.predict(table, stream=True)


def test_the_timeout_ends_all_streams(model):
    table = pd.DataFrame({"device": range(4), "x": [ENDLESS] * 4})
    with pytest.raises(DeadlineExceededError):
        model.predict(table, stream="device", timeout=0.05)
