"""Products of a ranker's fields with each other, and Einsum as a layer."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin

rng = np.random.default_rng(0)
FIELDS, WIDTH = 19, 6


def normal(*shape):
    return rng.normal(size=shape).astype("f")


def gathered_dots(x):
    dots = tf.reshape(x @ tf.transpose(x, [0, 2, 1]), [tf.shape(x)[0], FIELDS**2])
    return tf.gather(dots, np.flatnonzero(np.tri(FIELDS, k=-1)), axis=1)


def masked_dots(x, with_self=False):
    dots = tf.matmul(x, x, transpose_b=True)
    ones = tf.ones_like(dots)
    mask = (
        tf.linalg.band_part(ones, -1, 0) if with_self else ones - tf.linalg.band_part(ones, 0, -1)
    )
    count = FIELDS * (FIELDS + (1 if with_self else -1)) // 2
    return tf.reshape(tf.boolean_mask(dots, mask), [tf.shape(x)[0], count])


def bilinear(x):
    pairs = itertools.combinations(tf.split(x, FIELDS, 1)[:5], 2)
    return tf.concat([tf.tensordot(a, normal(WIDTH, WIDTH), (-1, 0)) * b for a, b in pairs], 1)


def factorisation_machine(x):
    return tf.square(tf.reduce_sum(x, 1, True)) - tf.reduce_sum(x * x, 1, True)


def mixture(x):
    return tf.reduce_sum(x * tf.nn.softmax(x[:, :, 0])[:, :, None], 1)


@pytest.mark.parametrize(
    ("build", "op"),
    [
        (gathered_dots, "PairwiseDots"),
        (masked_dots, "PairwiseDots"),
        (lambda x: masked_dots(x, with_self=True), "PairwiseDots"),
        (bilinear, "BilinearPairs"),
        (factorisation_machine, "SumOfProducts"),
        (mixture, "SumOfProducts"),
    ],
)
def test_interactions_become_one_op(build, op):
    with Twin(build, scramble=True, x=("float32", [None, FIELDS, WIDTH])) as twin:
        counts = twin.fused.op_counts()
        assert counts.get(op) == 1, counts
        assert not {"Mul", "BatchMatMulV2", "Where"} & set(counts)
        for batch in (0, 1, 70):
            assert twin.check(x=normal(batch, FIELDS, WIDTH))


@pytest.mark.parametrize(
    ("equation", "output_shape", "bias_axes"),
    [
        ("abcd,def->abcef", [None, 2, 4, 5], "ef"),
        ("abcd,cde->abe", [None, 5], "e"),
        ("...d,de->...e", [5], "e"),
        ("abcd,efcd->abef", [None, 4, 5], "f"),
    ],
)
def test_einsum_layers_become_dense_with_their_epilogue(equation, output_shape, bias_axes):
    def build(x):
        return tf_keras.layers.EinsumDense(equation, output_shape, "tanh", bias_axes)(x)

    with Twin(build, x=("float32", [None, None, 2, 3])) as twin:
        assert set(twin.fused.op_counts()) - {"ReshapeToSizes"} == {"Dense"}
        for rows in [(3, 7), (0, 7), (3, 0)]:
            assert twin.check(x=normal(*rows, 2, 3))
