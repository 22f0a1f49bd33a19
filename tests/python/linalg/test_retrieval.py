"""The top k of a product, as two-tower models retrieve."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from model.test_weights import MEASURE
from oracle import Twin

rng = np.random.default_rng(0)


def whole_numbers(*shape):
    """Their products are exact, so every tie is one in TensorFlow too."""
    return rng.integers(-3, 4, shape).astype("f")


SPELLINGS = {
    "recommenders": lambda q, c: tf.matmul(q, c, transpose_b=True),
    "keras_rs": lambda q, c: q @ tf.transpose(c),
    "einsum": lambda q, c: tf.einsum("bd,nd->bn", q, c),
    "biased": lambda q, c: tf.nn.bias_add(tf.matmul(q, c, transpose_b=True), c[:, 0]),
}


@pytest.mark.parametrize("items", [300, 60_000])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ties_go_to_the_earlier_candidate(spelling, items):
    def build(q, k):
        return tf.math.top_k(SPELLINGS[spelling](q, tf.constant(whole_numbers(items, 18))), k)

    specs = {"q": ("float32", [None, 18]), "k": ("int32", [])}
    with Twin(build, scramble=items < 1000, **specs) as twin:
        assert [fusion.op for fusion in twin.fused.fusions] == ["TopKProduct"]
        for batch, k in [(1, 1), (2, 300), (19, 40), (0, 5), (3, 0)]:
            assert twin.check(q=whole_numbers(batch, 18), k=k)
        for k in (-1, items + 1):
            assert not twin.check(q=whole_numbers(2, 18), k=k)


def test_candidates_may_be_fed():
    specs = dict.fromkeys("qc", ("float32", [None, None]))
    with Twin(lambda q, c: tf.math.top_k(SPELLINGS["recommenders"](q, c), 4), **specs) as twin:
        (fusion,) = twin.fused.fusions
        assert fusion.pass_name == "ScopeRetrievalPass"
        assert twin.check(q=whole_numbers(5, 7), c=whole_numbers(90, 7))
        assert not twin.check(q=whole_numbers(5, 7), c=whole_numbers(90, 6))
        assert not twin.check(q=whole_numbers(5, 7), c=whole_numbers(3, 7))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_is_passed_over(dtype):
    queries, candidates = whole_numbers(3, 7).astype(dtype), whole_numbers(90, 7).astype(dtype)
    queries[1, 0] = candidates[50, 2] = np.nan
    specs = dict.fromkeys("qc", (dtype, [None, 7]))
    with Twin(lambda q, c: tf.math.top_k(SPELLINGS["recommenders"](q, c), 4), **specs) as twin:
        assert twin.check(q=queries, c=candidates)


def test_a_softmax_before_the_top_k_is_a_near_miss():
    def build(q):
        return tf.math.top_k(tf.nn.softmax(q @ rng.normal(size=(7, 90)).astype("f")), 4)

    with Twin(build, q=("float32", [None, 7])) as twin:
        assert twin.check(q=whole_numbers(5, 7))
        assert ["Softmax" in miss.reason for miss in twin.fused.declined] == [True]


@pytest.mark.parametrize("spelling", ["recommenders", "keras_rs"])
def test_an_index_that_is_looked_up_too_is_in_memory_once(spelling, tmp_path):
    module = tf.Module()
    module.items = tf.Variable(whole_numbers(200_000, 64))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def similar(ids):
        scores = SPELLINGS[spelling](tf.gather(module.items, ids), module.items)
        return {"items": tf.math.top_k(scores, 10).indices}

    tf.saved_model.save(module, str(tmp_path), similar)
    command = [sys.executable, "-c", MEASURE, tmp_path]
    held = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert max(held) < 1.15 * module.items.numpy().nbytes
