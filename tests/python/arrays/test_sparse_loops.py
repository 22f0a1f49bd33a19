"""tf.map_fn over sparse tensors, and into them."""

import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from oracle import Twin

SPECS = {"indices": ("int64", [None, 3]), "values": ("float32", [None]), "shape": ("int64", [3])}
INDICES = np.int64([[0, 0, 1], [0, 1, 0], [2, 0, 2], [2, 1, 1], [2, 1, 2]])
VALUES = np.float32([1, -2, 0, np.inf, 5])


def to_dense(rows):
    return tf.map_fn(lambda row: tf.sparse.reduce_sum(row, 0), rows, fn_output_signature=tf.float32)


def to_sparse(rows):
    return tf.map_fn(lambda row: tf.sparse.transpose(row * 2.0), rows)


def of_several_sizes(rows):
    def words(size):
        return tf.sparse.from_dense(tf.strings.as_string(tf.range(size)))

    sizes = tf.cast(rows.indices[:, 2], tf.int32)
    return tf.map_fn(words, sizes, fn_output_signature=tf.SparseTensorSpec([None], tf.string))


def nested(rows):
    def sums(row):
        return tf.map_fn(lambda r: tf.reduce_sum(r.values), row, fn_output_signature=tf.float32)

    return tf.map_fn(sums, rows, fn_output_signature=tf.float32)


@pytest.mark.parametrize(
    ("body", "control_flow"),
    [
        (to_dense, 1),
        (to_dense, 2),
        (to_sparse, 1),
        (to_sparse, 2),
        (of_several_sizes, 2),
        (nested, 2),
    ],
)
def test_map_fn(body, control_flow):
    def build(indices, values, shape):
        return body(tf.SparseTensor(indices, values, shape))

    with Twin(build, control_flow=control_flow, **SPECS) as twin:
        for rows in (3, 4):
            assert twin.check(indices=INDICES, values=VALUES, shape=[rows, 2, 3]) is not None
        twin.check(indices=INDICES[:0], values=VALUES[:0], shape=[1, 2, 3])
        twin.check(indices=INDICES[::-1], values=VALUES, shape=[3, 2, 3])
        twin.check(indices=INDICES[[0, 0]], values=VALUES[:2], shape=[3, 2, 3])
        twin.check(indices=INDICES, values=VALUES, shape=[2, 2, 3])
        twin.check(indices=INDICES, values=VALUES[:2], shape=[3, 2, 3])


def test_strings_are_refused_at_load():
    def build(indices, values, shape):
        return tf.io.serialize_sparse(tf.SparseTensor(indices, values, shape))

    with pytest.raises(errors.UnimplementedError, match="pass their indices, values and shape"):
        Twin(build, **SPECS)
