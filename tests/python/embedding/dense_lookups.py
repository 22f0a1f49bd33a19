"""Lookups of dense ids, as today's libraries write them."""

import numpy as np
import tensorflow as tf

ROWS, WIDTH, LONGEST = 9, 5, 4
SPECS = {
    "history": ("int32", [None, LONGEST]),
    "weights": ("float32", [None, LONGEST]),
    "lengths": ("int32", [None, 1]),
    "item": ("int64", [None, 1]),
}


def good_feeds():
    rng = np.random.default_rng(0)
    feeds = []
    for batch in (3, LONGEST, 1):
        lengths = rng.integers(1, LONGEST + 1, (batch, 1), np.int32)
        is_real = np.arange(LONGEST) < lengths
        feeds.append(
            {
                "history": rng.integers(1, ROWS, is_real.shape, np.int32) * is_real,
                "weights": rng.uniform(0.5, 2, is_real.shape).astype(np.float32) * is_real,
                "lengths": lengths,
                "item": rng.integers(0, ROWS, (batch, 1)),
            }
        )
    return feeds


def table(rows=ROWS, width=WIDTH):
    seed = len(tf.compat.v1.get_default_graph().get_operations())
    return tf.constant(np.random.default_rng(seed).normal(0, 0.5, (rows, width)), tf.float32)


def wrapped(ids):
    return tf.where(ids < 0, ids + ROWS, ids)


def times_a_mask(history, **_):
    mask = tf.cast(tf.not_equal(history, 0), tf.float32)[..., None]
    return tf.reduce_sum(tf.gather(table(), history) * mask, 1) / tf.reduce_sum(mask, 1)


def where_a_mask(history, **_):
    mask = tf.expand_dims(tf.not_equal(history, 0), 2)
    return tf.reduce_sum(tf.where(mask, tf.gather(table(), wrapped(history)), 0.0), 1)


def up_to_lengths(history, weights, lengths, **_):
    mask = tf.transpose(tf.sequence_mask(lengths, LONGEST, tf.float32), (0, 2, 1))
    rows = tf.gather(table(), history) * tf.expand_dims(weights, -1)
    return tf.reduce_sum(rows * tf.tile(mask, [1, 1, WIDTH]), 1, keepdims=True)


def weighted_mean(history, weights, **_):
    weights = tf.expand_dims(weights, -1)
    sums = tf.reduce_sum(tf.gather(table(), wrapped(history)) * weights, -2)
    return tf.math.divide_no_nan(sums, tf.reduce_sum(weights, -2))


def mean_with_padding(history, weights, **_):
    return tf.reduce_mean(tf.gather(table(), history) * tf.expand_dims(weights, 2), 1)


def widened_mean(history, **_):
    rows = tf.gather(tf.cast(table(), tf.float16), history)
    return tf.reduce_mean(tf.cast(rows, tf.float32), 1)


POOLINGS = [
    times_a_mask,
    where_a_mask,
    up_to_lengths,
    weighted_mean,
    mean_with_padding,
    widened_mean,
]


def every_pooling(**inputs):
    return [pooling(**inputs) for pooling in POOLINGS]


def every_join(history, weights, lengths, item):
    fields = [tf.gather(table(), ids) for ids in (wrapped(item), lengths, item)]
    flat = [tf.reshape(field, [-1, WIDTH]) for field in fields]
    steps = [tf.gather(table(), history) for _ in range(2)]
    return [
        tf.concat(fields, 1),
        tf.concat(fields, 2),
        tf.stack(flat, 1),
        tf.concat([*flat, weights], 1),
        steps[0] + steps[1],
    ]


def hashed_lookups(history, weights, lengths, item):
    """A hash table that has every other key, read as Recommenders Addons' layers read theirs."""
    keys = np.arange(0, 20, 2, dtype=np.int64)
    rows = np.random.default_rng(0).normal(size=(len(keys), WIDTH)).astype("float32")
    hashed = tf.lookup.experimental.MutableHashTable("int64", "float32", rows[0] / 2)
    tf.compat.v1.add_to_collection("table_initializer", hashed.insert(keys, rows))

    def layer(ids):
        distinct, places = tf.unique(tf.reshape(ids, [-1]))
        found = tf.gather(hashed.lookup(distinct), places)
        return tf.reshape(found, tf.concat([tf.shape(ids), [WIDTH]], 0))

    pooled = tf.reduce_sum(layer(tf.cast(history, "int64")), 1)
    return [tf.concat([pooled, layer(item[:, 0]), weights], 1), lengths + 1]


def one_hot_layer(history, weights, lengths, item):
    def counts(ids, depth, binary):
        return tf.raw_ops.DenseBincount(
            input=ids, size=depth, weights=tf.zeros([0]), binary_output=binary
        )

    parts = [
        counts(history, ROWS - 2, binary=True),
        weights,
        counts(lengths, LONGEST + 1, binary=False),
        tf.one_hot(tf.reshape(item, [-1]), ROWS),
        tf.reduce_max(tf.one_hot(history, ROWS), 1),
        tf.reduce_sum(tf.one_hot(history, ROWS - 1), 1),
    ]
    return tf.nn.relu(tf.concat(parts, 1) @ table(4 * ROWS + 2 * LONGEST - 2) + 0.5)
