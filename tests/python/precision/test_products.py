"""`precision=` on whole models: their answers, their reports, and `verify`."""

import json
import pickle
import re

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import command, finished
from fuseline import _core, errors, verify
from oracle import Twin

tf1 = tf.compat.v1
ROWS, STEPS = 40, 30
MOST_ERROR = {"float16": 1e-3, "int8": 0.03}


def ranker(ids, price, history):
    """Every kind of layer that has constant products, each with an output of its own."""
    rng = np.random.default_rng(0)

    def weights(*shape, fan_in=None):
        values = rng.standard_normal(shape) / np.sqrt(fan_in or np.prod(shape[:-1]))
        return tf.constant(values, tf.float32)

    def dense(x, units, name):
        with tf.name_scope(name):
            return tf.nn.relu(tf.matmul(x, weights(x.shape[-1], units)) + weights(units, fan_in=9))

    fields = [tf.gather(weights(80, 64, fan_in=1), ids[:, i]) for i in range(4)]
    deep = dense(dense(tf.concat([*fields, price], 1), 96, "first"), 64, "second")
    with tf.name_scope("score"):
        score = tf.matmul(deep, weights(64, 1))
    steps = tf.gather(weights(50, 64, fan_in=1), history)
    with tf.name_scope("conv"):
        conv = tf.nn.conv1d(steps, weights(3, 64, 32), 1, "SAME")
    with tf.name_scope("attention"):
        q, k, v = (tf.einsum("btd,dhe->bthe", steps, weights(64, 2, 32, fan_in=99)) for _ in "qkv")
        shares = tf.nn.softmax(tf.einsum("bqhe,bkhe->bhqk", q, k) / 8)
        attended = tf.einsum("bhqk,bkhe->bqhe", shares, v)
    query = tf.tile(fields[3][:, None], [1, STEPS, 1])
    beside = dense(tf.concat([query, steps], 2), 64, "beside")
    masked = tf.where(history > 25, tf.reduce_sum(dense(steps, 64, "masked"), 2), 0.0)
    with tf.name_scope("select"):
        selected = tf.matmul(tf.cast(history, tf.float32), tf.eye(STEPS, 200)) @ tf.eye(200, 64)
    return score, deep, conv, attended, beside, masked, tf.cast(selected, tf.int32)


@pytest.fixture(scope="module")
def twin():
    specs = {"ids": (tf.int32, [None, 4]), "price": (tf.float32, [None, 2])}
    with Twin(ranker, history=(tf.int32, [None, STEPS]), **specs) as built:
        yield built


def candidates():
    rng = np.random.default_rng(1)
    ids = rng.integers(0, 50, (ROWS, 4), np.int32)
    ids[:, :2] = ids[0, :2]
    history = rng.integers(0, 50, (ROWS, STEPS), np.int32)
    return {"ids": ids, "price": rng.random((ROWS, 2), np.float32), "history": history}


def by_scope(model):
    return {each.name.split("/")[0]: each for each in model.weights if not each.is_table}


@pytest.mark.parametrize("precision", ["float16", "int8"])
@pytest.mark.parametrize("fuse", [True, False])
def test_each_layer_is_close_to_the_exact_one(twin, precision, fuse):
    model = twin.load(precision=precision, table_precision="exact", fuse=fuse)
    *floats, selected = twin.run(model, **candidates())
    *exact, exactly_selected = twin.run(twin.fused, **candidates())
    for found, expected in zip(floats, exact, strict=True):
        assert (
            0 < np.sqrt(np.mean((found - expected) ** 2)) < MOST_ERROR[precision] * expected.std()
        )
    np.testing.assert_array_equal(selected, exactly_selected)
    # Unfused, the filter of a convolution over one axis is reshaped in each call.
    for scope in ["first", "second", "attention", "beside", "masked"] + ["conv"] * fuse:
        assert by_scope(model)[scope].format == precision, scope


@pytest.mark.parametrize("threads", [1, 2])
def test_a_row_gets_the_same_answer_alone(twin, threads):
    model, inputs = twin.load(precision="int8", threads=threads), candidates()
    together = twin.run(model, **inputs)
    for row in range(ROWS):
        alone = twin.run(model, **{key: value[row : row + 1] for key, value in inputs.items()})
        for found, expected in zip(alone, together, strict=True):
            np.testing.assert_allclose(found[0], expected[row], 1e-6, 1e-6)


def test_the_report_says_what_stayed_wide(twin):
    exact, narrow = by_scope(twin.fused), by_scope(twin.load(precision="int8"))
    assert {(each.format.name, each.reason) for each in exact.values()} == {("float32", None)}
    assert (exact["second"].count, exact["second"].bytes) == (96 * 64, 96 * 64 * 4)
    assert narrow["second"].bytes < 0.3 * exact["second"].bytes
    assert narrow["second"].reason is None
    assert narrow["first"].reason.startswith("2 of its 258 inputs stay wide")
    assert (narrow["score"].format, narrow["select"].format) == ("float32", "float32")
    assert "too few outputs" in narrow["score"].reason
    assert "whole numbers" in narrow["select"].reason


def test_each_table_of_a_group_has_its_own_name():
    def lookups(ids):
        tables = np.random.default_rng(0).standard_normal((2, 9, 4), np.float32)
        return tf.concat([tf.gather(tables[i], ids, name=f"table_{i}") for i in range(2)], 1)

    with Twin(lookups, ids=(tf.int32, [None])) as grouped:
        assert "EmbeddingBagGroup" in grouped.fused.fusion_counts()
        assert {each.name for each in grouped.fused.weights} == {"table_0", "table_1"}


def test_large_positions_do_not_drown_the_embeddings():
    rng = np.random.default_rng(0)
    table, positions, kernel = rng.standard_normal((3, 64, 64), np.float32)

    def encoded(ids):
        x = tf.gather(table, ids) + 30 * tf.gather(positions, tf.range(STEPS)[None])
        y = tf.tensordot(x, kernel, 1)
        return y, tf.where(ids[..., None] > 9, tf.nn.relu(x @ kernel.T + table[0]), 0.0)

    ids = rng.integers(0, 64, (ROWS, STEPS), np.int32)
    with Twin(encoded, ids=(tf.int32, [None, STEPS])) as built:
        model = built.load(precision="int8")
        assert {each.format.name for each in model.weights} == {"int8"}
        for found, exact in zip(
            built.run(model, ids=ids), built.run(built.fused, ids=ids), strict=True
        ):
            assert np.sqrt(np.mean((found - exact) ** 2)) < 0.02 * np.sqrt(
                64
            )  # Of the items' part.


def test_the_options(twin):
    model = twin.load(precision="int8")
    assert pickle.loads(pickle.dumps(model)).weights == model.weights
    assert twin.load(precision="exact").weights == twin.fused.weights
    assert by_scope(twin.load(table_precision="int8")) == by_scope(twin.fused)
    with pytest.raises(errors.InvalidArgumentError, match=r"table_precision: .* found 'int4'"):
        twin.load(table_precision="int4")
    assert "int4" in command("inspect", twin.path, "--precision", "int4", status=2)


def test_inspect_shows_weights_and_every_fusion(twin):
    model = fuseline.load(twin.path, precision="int8")
    report = json.loads(command("inspect", twin.path, "--precision", "int8", "--json"))
    assert [fuseline.StoredWeights(**each) for each in report["weights"]] == model.weights
    counts = model.fusion_counts()
    assert report["fusion_counts"] == counts
    assert counts["Dense"] == model.op_counts()["Dense"]
    assert counts["RepeatedDense"] == counts["Attention"] == 1
    assert twin.unfused.fusion_counts() == {}
    text = command("inspect", twin.path, "--precision", "int8")
    assert f"Fusions: {sum(counts.values())}\n" in text
    assert re.search(r"256 +float32 +Dense +score/\S+ +it has too few outputs", text)
    exact = sum(fuseline.load(twin.path).fusion_counts().values())
    assert f"with {exact} fusions" in command("verify", twin.path)


def test_verify_measures_the_error(twin, capsys):
    flags = [twin.path, "--precision", "int8", "--outputs", "output_0"]
    line = r"output_0\S* +float32 +256 +([\d.]+)% +[\d.]+ +[\d.]+% of top 10 rows +[\d.]+%\n"
    text = command("verify", *flags)
    assert "with 2 of 3 layers in int8" in text
    assert 0.1 < float(re.search(line, text)[1]) < 4
    assert b"DIFFERS" in finished("verify", *flags, "--atol", 1e-4, status=1).stdout
    assert "The answers agree" in command("verify", *flags, "--atol", 1)
    assert verify._main([*map(str, flags), "--seconds", "0"]) == 0
    assert re.search(line, capsys.readouterr().out)[1] == re.search(line, text)[1]


@pytest.mark.parametrize(
    ("exact", "found", "words"),
    [
        ([1.0, 3.0], [1.1, 2.9], r"2 +10.0% +0.1 +100% of top 1 row +0%"),
        ([1.0, 2.0, 3.0, 4.0], [1.0, 2.0, 4.0, 3.0], r" 0% of top 1 row +16.7%"),
        ([1.0, 1.0, 2.0], [2.0, 1.0, 2.0], r" 25.0%\n"),
        ([[1.0, 2.0], [4.0, 3.0]], [[2.0, 1.0], [4.0, 3.0]], r"50.0% of top 1 +0%"),
        ([[1, 2, 3, 4]], [[2, 1, 3, 9]], r"75.0% differ +- +75.0% of top 4"),
        ([b"a", b"b"], [b"a", b"c"], r"50.0% differ"),
        ([np.nan, 1.0, 2.0], [np.nan, 1.0, 2.0], r" 2 +0% .* 1 more are not finite in both"),
        ([np.nan], [np.nan], "NOT COMPARED"),
        ([1.0, 2.0], [1.0, np.inf], "NOT FINITE on one side in 1"),
        ([[1, 2]], [[1]], "another shape in 1 call"),
    ],
)
def test_the_measures_of_error(exact, found, words):
    deviation = _core.Deviation()
    deviation.add({"y": np.array(exact)}, {"y": np.array(found)})
    assert re.search(words, deviation.text().decode())
    assert deviation.is_measured() == ("NOT" not in words)
