"""Random chains of shape arithmetic and data movement keep TensorFlow's answers and refusals."""

import numpy as np
import pytest
import tensorflow as tf
from arrays.single_op import Random
from oracle import Twin


def size(r, x, axis):
    """One of the ways that models spell a size."""
    shape = tf.shape(x)
    return r.pick(
        lambda: shape[axis],
        lambda: tf.unstack(shape)[axis],
        lambda: tf.gather(shape, axis),
        lambda: tf.reduce_prod(tf.slice(shape, [axis], [1])),
        lambda: tf.cast(tf.shape(x, tf.int64)[axis], tf.int32),
    )()


def step(r, x, other):
    """Keeps the rank at 3."""
    a, b, c = (size(r, x, axis) for axis in range(3))
    return r.pick(
        lambda: tf.transpose(x, r.rng.permutation(3)),
        lambda: tf.reshape(tf.reshape(x, [a * b, c]), [a, b, c]),
        lambda: tf.reshape(x, r.pick([a, -1, c], [-1, b, 1], [b, a, c], [-1, 2, c], [a, b, 2])),
        lambda: tf.reshape(x, tf.concat([tf.shape(other)[:2], [-1]], 0)),
        lambda: tf.squeeze(tf.expand_dims(x, r.int(0, 1)), [r.int(0, 1)]),
        lambda: tf.tile(x, r.pick([1, 1, 1], [1, 2, 1], [size(r, other, 0), 1, 1])),
        lambda: x * tf.ones(tf.shape(r.pick(x, other))),
        lambda: x + tf.zeros_like(tf.exp(r.pick(x, other))),
        lambda: tf.broadcast_to(x[:1], [a, b, c]),
        lambda: x[: r.pick(a, b, 2), :: r.pick(1, -1)],
        lambda: tf.slice(x, [0, 0, 0], [r.pick(a, b, -1), -1, c]),
        lambda: tf.stack([x, r.pick(-x, other)])[r.int(0, 1)],
        lambda: tf.concat([x, tf.concat([-x, r.pick(x, other)], 2)], 2)[..., r.int(0, 5) :],
        lambda: tf.gather(x, tf.range(r.pick(a, b))),
        lambda: tf.boolean_mask(x, tf.range(a) >= r.int(0, 1)),
        lambda: tf.where(r.pick(a, c) >= r.int(0, 3), x, r.pick(-x, other)),
        lambda: tf.cast(tf.cast(x, r.pick(tf.float64, tf.int32)), tf.float32),
    )()


@pytest.mark.parametrize("seed", range(30))
def test_random_chain(seed):
    r = Random(seed)

    def build(x):
        y = x
        for _ in range(3):
            try:
                y = step(r, y, x)
            except ValueError:  # TensorFlow can tell already that the shapes do not fit.
                continue
        return y, tf.shape(y)

    with Twin(build, x=("float32", [None, None, 4])) as twin:
        for shape in ([1, 1, 4], [2, 2, 4], [2, 3, 4], [3, 1, 4], [0, 2, 4], [2, 0, 4], [0, 0, 4]):
            twin.check(x=r.values(shape, "float32") / np.float32(2))


def test_no_shape_arithmetic_is_left_to_run():
    def build(x, dense_shape):
        rows = tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]), 4])
        sizes = tf.concat([tf.cast(dense_shape, tf.int32)[:1], [-1]], 0)
        return tf.reshape(rows, sizes), tf.fill([tf.shape(rows)[0], tf.shape(x)[0]], 1.5)

    with Twin(build, x=("float32", [None, None, 4]), dense_shape=("int64", [2])) as twin:
        x = Random(0).values([2, 3, 4], "float32")
        assert twin.check(x=x, dense_shape=np.int64([3, 9])) is not None
        assert twin.check(x=x, dense_shape=np.int64([5, 9])) is None
        assert twin.fused.op_counts() == {"ReshapeToSizes": 2, "FillSizes": 1}


def test_empty_strings_are_not_taken_for_zeros():
    def build(words):
        blank = tf.zeros_like(words)
        return tf.where(tf.not_equal(words, blank), words + "!", blank)

    with Twin(build, words=("string", [None])) as twin:
        assert twin.check(words=np.array([b"a", b""], object))[0].tolist() == [b"a!", b""]


def test_a_reader_in_a_branch_says_nothing_of_the_rank_outside():
    def build(x, flag):
        return x + 1, tf.cond(flag, lambda: tf.unique(x).y, lambda: x)

    with Twin(build, x=("int32", None), flag=("bool", [])) as twin:
        assert twin.check(x=np.int32([[1, 1]]), flag=False) is not None
        assert twin.check(x=np.int32([[1, 1]]), flag=True) is None


@pytest.mark.parametrize("declared", [[None, None], [None, None, 4], [None, None, None]])
def test_what_minus_one_stands_for_in_an_empty_batch(declared):
    def build(x):
        flat = tf.reshape(x, [tf.shape(x)[0], -1])
        return flat, tf.shape(flat), tf.reshape(flat, tf.shape(x))

    with Twin(build, x=("float32", declared)) as twin:
        for batch, size in [(0, 0), (0, 3), (2, 0), (2, 3)]:
            shape = [batch] + [each or size for each in declared[1:]]
            assert twin.check(x=np.ones(shape, np.float32)) is not None
