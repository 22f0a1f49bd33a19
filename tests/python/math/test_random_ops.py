"""With the same seeds, random ops give TensorFlow's numbers."""

import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from oracle import Twin, assert_same, compare

raw = tf.raw_ops
SHAPE = [3, 97]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_stateless_uniform_is_exact(dtype):
    def build(seed):
        old = raw.StatelessRandomUniform(shape=SHAPE, seed=seed, dtype=dtype)
        return [old, tf.random.stateless_uniform(SHAPE, seed, dtype=dtype)]

    compare(build, [12, -5], rtol=0, atol=0)


def test_other_stateless_distributions():
    def build(seed):
        draws = [tf.random.stateless_normal, tf.random.stateless_truncated_normal]
        floats = [
            draw(SHAPE, seed, dtype=dtype) for draw in draws for dtype in ("float32", "float64")
        ]
        return floats + [
            tf.random.stateless_uniform(SHAPE, seed, -5, 99, t) for t in ("int32", "int64")
        ]

    compare(build, np.int32([3, 4]))


def test_stateless_classes():
    logits = np.float32([[0, 1, -np.inf, 2], [3, 0, 0, 1]])
    compare(lambda x: tf.random.stateless_categorical(x, 9, [1, 2]), logits)


def test_seeded_ops_follow_the_same_stream_from_call_to_call():
    def build(shape):
        seeds = {"shape": shape, "seed": 7, "seed2": 11}
        draws = [raw.RandomUniform, raw.RandomStandardNormal, raw.TruncatedNormal]
        floats = [draw(**seeds, dtype="float32") for draw in draws]
        order = raw.RandomShuffle(value=tf.range(shape[0] + 9), seed=7, seed2=11)
        return [*floats, order, raw.RandomUniformInt(**seeds, minval=0, maxval=1000)]

    with Twin(build, shape=("int32", [2])) as twin:
        first, second = twin.check(shape=SHAPE), twin.check(shape=SHAPE)
    assert not np.array_equal(first[0], second[0])


def test_unseeded_ops_differ_from_each_other():
    with Twin(lambda n: [tf.random.uniform([n]), tf.random.uniform([n])], n=("int32", [])) as twin:
        first, second = twin.run(twin.fused, n=np.int32(4000))
    assert not np.array_equal(first, second)
    assert first.min() >= 0 and first.max() < 1 and abs(first.mean() - 0.5) < 0.05


def test_classes_are_drawn_in_proportion():
    def build(logits):
        return raw.Multinomial(logits=logits, num_samples=4000, seed=1, seed2=2)

    with Twin(build, logits=("float32", [1, 3])) as twin:
        [drawn] = twin.run(twin.fused, logits=np.float32([[0, -np.inf, np.log(3)]]))
    assert_same(np.bincount(drawn[0]) / 4000, np.float64([0.25, 0, 0.75]), atol=0.03)


def test_dropout_that_keeps_everything_changes_nothing():
    def build(x, keep):
        floored = x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))
        return [floored, tf.nn.dropout(x, rate=1 - keep)]

    x = np.random.default_rng(0).normal(size=(100, 1000)).astype("f")
    for output in compare(build, x, np.float32(1), rtol=0, atol=0):
        assert np.array_equal(output, x)


def test_philox_may_be_named_and_seeds_split():
    def build(seed):
        bits = [
            raw.StatelessRandomUniformFullInt(shape=SHAPE, seed=seed, dtype=dtype)
            for dtype in ("int32", "uint32", "int64", "uint64")
        ]
        named = tf.random.stateless_uniform(SHAPE, seed, alg="philox")
        return [*bits, named, tf.random.split(seed, 3), tf.random.fold_in(seed, 7)]

    compare(build, np.int32([12, -5]), rtol=0, atol=0)


def test_another_algorithm_is_refused_at_load():
    with pytest.raises(errors.UnimplementedError, match="expected the Philox algorithm"):
        Twin(lambda x: tf.random.stateless_uniform([3], x, alg="threefry"), x=("int32", [2]))
