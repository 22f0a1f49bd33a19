"""Sparse, ragged and extension-type arguments and results of traced functions."""

import fuseline as tf
import numpy as np
import pytest

TABLE = tf.constant([[1, 2], [3, 4], [5, 6], [7, 8]], tf.float32)
SPARSE_IDS = tf.SparseTensorSpec([None, None], tf.int32)
RAGGED = tf.RaggedTensorSpec([None, None], tf.int32)
ROWS = tf.ragged.constant([[0, 1], [3], [2]])


class Scaled(tf.experimental.ExtensionType):
    rows: tf.RaggedTensor
    scale: int = 1


@pytest.mark.parametrize(
    "lookup", [tf.nn.embedding_lookup_sparse, tf.nn.safe_embedding_lookup_sparse]
)
@pytest.mark.parametrize(("spec", "ids"), [(SPARSE_IDS, ROWS.to_sparse()), (RAGGED, ROWS)])
def test_a_lookup_is_one_embedding_bag(lookup, spec, ids):
    traced = tf.function(lambda ids: lookup(TABLE, ids, None, "sum"), input_signature=[spec])
    assert traced(ids).numpy().tolist() == [[4, 6], [7, 8], [5, 6]]
    assert traced.model.op_counts() == {"EmbeddingBag": 1}
    assert [fusion.op for fusion in traced.model.fusions] == ["EmbeddingBag"]


def test_weights_in_other_rows_are_refused_in_the_call():
    @tf.function(input_signature=[RAGGED, tf.RaggedTensorSpec([None, None])])
    def pooled(ids, weights):
        return tf.nn.embedding_lookup_sparse(TABLE, ids, weights, "sum")

    weights = tf.ragged.constant([[0.1, 1.0], [0.5], [2.0]])
    np.testing.assert_allclose(pooled(ROWS, weights), [[3.1, 4.2], [3.5, 4], [10, 12]], rtol=1e-6)
    for other in weights[::-1], weights[1:]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            pooled(ROWS, other)


def test_neighbouring_lookups_are_grouped():
    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.int32)] * 2)
    def joined(*columns):
        bags = [tf.sparse.from_dense(ids) for ids in columns]
        return tf.concat([tf.nn.safe_embedding_lookup_sparse(TABLE, ids) for ids in bags], 1)

    assert joined([[1, 3, 0]], [[0, 0, 0]]).numpy().tolist() == [[5, 6, 0, 0]]
    assert joined.model.op_counts()["EmbeddingBagGroup"] == 1
    assert [fusion.op for fusion in joined.model.fusions] == ["EmbeddingBag"] * 2


def test_a_sum_over_ragged_embeddings_fuses():
    @tf.function(input_signature=[RAGGED])
    def pooled(ids):
        return tf.reduce_sum(tf.nn.embedding_lookup(TABLE, ids), 1)

    assert pooled(tf.ragged.constant([[0, 1], []])).numpy().tolist() == [[4, 6], [0, 0]]
    assert pooled.model.op_counts()["EmbeddingBag"] == 1


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("from_row_splits", [0, 1, 3], [[], [1, 3], [0, 2, 1, 3], [0, 2]]),
        ("from_row_lengths", [1, 2], [[4, -1], [2], [2**62] * 4 + [3]]),
        ("from_value_rowids", [0, 1, 1], [[1, 0, 1], [-1, 0, 0], [0, 1]]),
    ],
)
def test_factories_check_in_each_call(name, good, bad):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)] * 2)
    def make(values, partition):
        return getattr(tf.RaggedTensor, name)(values, partition).flat_values

    assert make([5, 6, 7], good).numpy().tolist() == [5, 6, 7]
    for partition in bad:
        with pytest.raises(tf.errors.InvalidArgumentError):
            make([5, 6, 7], partition)


def test_sizes_of_1_broadcast_in_the_call():
    add = tf.function(tf.add, input_signature=[RAGGED, tf.TensorSpec([None, None], tf.int32)])
    pairs = tf.ragged.constant([[1, 2], [3, 4]])
    for x in pairs, pairs[:1]:
        for y in [[10]], [[10], [20]], [[10, 20]], [[10, 20], [30, 40]]:
            assert add(x, y).to_list() == (x.to_tensor() + y).numpy().tolist()
    for y in [[1, 2, 3]], [[1], [2], [3]]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            add(pairs, y)


def test_a_trace_knows_what_the_specs_say():
    specs = [tf.SparseTensorSpec([None, 3]), tf.RaggedTensorSpec([2, None, 4], ragged_rank=1)]

    @tf.function(input_signature=specs)
    def look(s, r):
        assert [tf.type_spec_from_value(each) for each in (abs(r), s * 2.0)] == specs[::-1]
        assert tf.sparse.to_dense(tf.sparse.transpose(s)).shape == [3, None]
        assert r.to_tensor().shape == [2, None, 4] and "shape=(2, None, 4)" in repr(r)
        with pytest.raises(tf.errors.UnimplementedError, match="cannot be traced"):
            tf.matmul(r, r, transpose_b=True)
        with pytest.raises(TypeError):
            r.to_list()
        return s

    s = tf.sparse.from_dense([[0.0, 1.0, 0.0]])
    assert look(s, tf.RaggedTensor.from_row_lengths(tf.ones([1, 4]), [0, 1])).shape == [1, 3]


def test_an_extension_type_goes_through_a_loop_and_a_branch():
    @tf.function
    def doubled(x, times):
        def step(i, x):
            return i + 1, Scaled(x.rows * x.scale, x.scale)

        _, y = tf.while_loop(lambda i, x: i < times, step, (0, x))
        return tf.cond(x == y, lambda: Scaled(-y.rows, y.scale), lambda: y)

    assert doubled(Scaled(ROWS, 2), tf.constant(3)) == Scaled(ROWS * 8, 2)
    assert doubled(Scaled(ROWS, 1), tf.constant(3)) == Scaled(-ROWS, 1)
