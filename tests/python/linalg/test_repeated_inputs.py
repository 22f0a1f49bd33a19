"""Dense layers over a concatenation with a tiled part, as in attention units and rankers."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype("f")


def tiled(query, steps):
    return tf.tile(query[:, None], [1, steps, 1])


def unfolded(query, steps):
    return tf.reshape(tf.tile(query, [1, steps]), [-1, steps, 5])


def broadcast(query, steps):
    return tf.broadcast_to(query[:, None], [tf.shape(query)[0], steps, 5])


def repeated(query, steps):
    return tf.repeat(query[:, None], steps, 1)


def alternating(query, steps):
    """Tiled along the batch and then folded, so the rows of a sequence differ."""
    return tf.reshape(tf.tile(query, [steps, 1]), [-1, steps, 5])


@pytest.mark.parametrize("flattened", [False, True])
@pytest.mark.parametrize("spread", [tiled, unfolded, broadcast, alternating])
def test_an_attention_unit(spread, flattened):
    w, b = normal(23, 19), normal(19)

    def build(query, keys):
        queries = spread(query, tf.shape(keys)[1])
        pairs = tf.concat([keys, queries, keys[..., :3], queries * keys, queries], -1)
        return tf.sigmoid((tf.reshape(pairs, [-1, 23]) if flattened else pairs) @ w + b)

    with Twin(build, query=("float32", [None, 5]), keys=("float32", [None, None, 5])) as twin:
        assert ("RepeatedDense" in twin.fused.op_counts()) == (spread is not alternating)
        for batch, steps in [(0, 3), (1, 1), (3, 7), (5, 61)]:
            assert twin.check(query=normal(batch, 5), keys=normal(batch, steps, 5))


def split_and_joined(query, steps):
    return tf.concat(tf.split(query[:, None], 1, 1) * steps, 1)


def stacked(query, steps):
    return tf.stack([query] * steps, 1)


def dice(x):
    width = x.shape[-1]
    p = tf.sigmoid(
        tf.nn.batch_normalization(x, normal(width), 1 + normal(width) ** 2, None, None, 1e-9)
    )
    return normal(width) * (1.0 - p) * x + p * x


@pytest.mark.parametrize("spread", [split_and_joined, stacked, repeated, unfolded])
def test_din_stores_no_pair_and_skips_its_padding(spread, monkeypatch, capfd):
    steps = 40

    def build(query, keys, live):
        queries = spread(query, steps)
        x = tf.concat([queries, keys, queries - keys, queries * keys], -1)
        for units in (19, 8):
            x = dice(tf.tensordot(x, normal(x.shape[-1], units) / 4, 1) + normal(units))
        scores = tf.transpose(tf.tensordot(x, normal(8, 1), 1), [0, 2, 1])
        return tf.nn.softmax(tf.where(live[:, None], scores, tf.ones_like(scores) * -1e9)) @ keys

    monkeypatch.setenv("FUSELINE_PRINT_IR", "MaskedRowsPass")
    specs = {"keys": ("float32", [None, steps, 5]), "live": ("bool", [None, steps])}
    with Twin(build, query=("float32", [None, 5]), **specs) as twin:
        assert capfd.readouterr().err.count("has_mask=true") == 5
        ops = twin.fused.op_counts()
        assert (ops["RepeatedDense"], ops["Dice"]) == (1, 2)
        assert not ops.keys() & {"ConcatV2", "Sub", "Tile", "Pack"}
        lengths = np.arange(steps) < np.array([[0], [31], [40], [33], [35], [38]])
        for live in (lengths, lengths[:, ::-1], normal(6, steps) > 0, lengths[1:2]):
            assert twin.check(query=normal(6, 5), keys=normal(6, steps, 5), live=live) is not None
        for queries, histories in [(1, 6), (6, 1)]:
            feeds = {"query": normal(queries, 5), "keys": normal(histories, steps, 5)}
            assert twin.check(**feeds, live=lengths) is None


def test_one_user_beside_many_items():
    w = normal(9, 4)

    def build(user, items):
        return tf.concat([tf.tile(user, [tf.shape(items)[0], 1]), items], 1) @ w

    with Twin(build, user=("float32", [1, 5]), items=("float32", [None, 4])) as twin:
        assert "RepeatedDense" in twin.fused.op_counts()
        for count in (0, 1, 200):
            assert twin.check(user=normal(1, 5), items=normal(count, 4))
