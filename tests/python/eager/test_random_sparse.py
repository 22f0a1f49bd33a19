"""Chains of functions of random sparse tensors against TensorFlow, eager and traced."""

import numpy as np
import pytest


def scaled(tf, s):
    return s * tf.cast(tf.range(s.dense_shape[1]), tf.float32)


STEPS = [
    scaled,
    lambda tf, s: tf.abs(s) / tf.fill([1, 1], 2.0),
    lambda tf, s: tf.sparse.transpose(s),
    lambda tf, s: tf.sparse.reshape(s, s.dense_shape[::-1]),
    lambda tf, s: tf.sparse.retain(s, s.values > 0),
    lambda tf, s: tf.sparse.fill_empty_rows(s, 9.0)[0],
    lambda tf, s: tf.sparse.concat(0, [s, tf.sparse.transpose(s)], expand_nonconcat_dims=True),
    lambda tf, s: tf.sparse.concat(1, [s, s]),
    lambda tf, s: tf.sparse.from_dense(tf.sparse.to_dense(s) - 1),
]


@pytest.mark.parametrize("seed", range(16))
def test_chains_agree(agree_traced, seed):
    rng = np.random.default_rng(seed)
    dense = rng.integers(-2, 3, rng.integers(1, 5, 2)).astype(np.float32)
    steps = [STEPS[i] for i in rng.integers(len(STEPS), size=4)]

    def program(tf, feed):
        s = tf.sparse.from_dense(feed(dense))
        for step in steps:
            s = step(tf, s)
        product = tf.sparse.sparse_dense_matmul(s, tf.sparse.to_dense(s), adjoint_b=True)
        return s, product, tf.shape(s), tf.size(s)

    assert agree_traced(program)


@pytest.mark.parametrize("seed", range(12))
def test_lookups_in_shards_agree(agree_traced, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(13, 3)).astype(np.float32)
    strategy = ["mod", "div"][seed % 2]
    shards = [table[i::5] for i in range(5)] if strategy == "mod" else np.array_split(table, 5)
    lengths = rng.integers(1, 4, 4)
    ids = rng.integers(13, size=lengths.sum())
    weights = rng.uniform(0.5, 2, ids.shape).astype(np.float32)
    combiner, max_norm = ["sum", "mean", "sqrtn"][seed % 3], [None, 1.0][rng.integers(2)]

    def program(tf, feed):
        nn, params = tf.compat.v1.nn, [tf.constant(shard) for shard in shards]
        rows = tf.RaggedTensor.from_row_lengths(feed(ids), feed(lengths))
        scales = tf.RaggedTensor.from_row_lengths(feed(weights), feed(lengths))
        bags = (rows, scales) if seed < 6 else (rows.to_sparse(), scales.to_sparse())
        fewer = bags[0].with_values(bags[0].values - 4)
        return [
            nn.embedding_lookup(params, rows, strategy, None, True, max_norm),
            nn.embedding_lookup_sparse(params, *bags, strategy, None, combiner, max_norm),
            nn.safe_embedding_lookup_sparse(params, fewer, bags[1], combiner, 2, None, strategy),
        ]

    assert agree_traced(program)


def test_partitions_are_stitched_together_again(agree_traced):
    def program(tf, feed):
        data, owners = feed(np.float32([[1, 2], [3, 4], [5, 6]])), feed(np.int32([2, 0, 2]))
        parts = tf.dynamic_partition(data, owners, 3)
        places = tf.dynamic_partition(tf.range(tf.size(owners)), owners, 3)
        return parts, tf.dynamic_stitch(places, parts), tf.dynamic_stitch([1, [0, 1]], [7, [8, 9]])

    assert agree_traced(program)
    assert not agree_traced(lambda tf, feed: tf.dynamic_stitch([feed(np.int32([-1]))], [[1]]))
    assert not agree_traced(lambda tf, feed: tf.dynamic_partition([1], feed(np.int32([2])), 2))
