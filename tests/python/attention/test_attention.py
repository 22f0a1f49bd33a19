import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from attention import blocks
from oracle import Twin, assert_same


def fused_attention(model):
    return [fusion for fusion in model.fusions if fusion.op == "Attention"]


@pytest.mark.parametrize("steps", [None, 19])
@pytest.mark.parametrize("block", blocks.EVERY_BLOCK, ids=lambda block: block.__name__)
def test_each_library_fuses_and_keeps_its_answers(block, steps):
    rng = np.random.default_rng(0)
    with Twin(block, scramble=steps is None, **blocks.specs(steps)) as twin:
        assert len(fused_attention(twin.fused)) == 1, twin.fused.declined
        assert not {"Softmax", "Split", "Tile", "Transpose"} & set(twin.fused.op_counts())
        for batch, length in [(4, 19), (1, 19), (0, 19), (2, steps or 1)]:
            assert twin.check(**blocks.draw_feeds(rng, batch, length)) is not None

        feeds = blocks.draw_feeds(rng, 3, 19)
        for lengths in ([5], [5, 6]):
            twin.check(x=feeds["x"], lengths=lengths)
        twin.check(x=feeds["x"][:1], lengths=[5, 6])
        feeds["x"][1, -1] = np.nan
        twin.check(x=feeds["x"], lengths=[19, 3, 0])


def numbered_rows(y, last):
    return tf.gather_nd(y, tf.stack([tf.range(tf.shape(y)[0]), last], 1))


PICKS = {
    "first": lambda y, last: y[:, 0],
    "last": lambda y, last: y[:, -1, :],
    "last_two": lambda y, last: y[..., -2:, :],
    "gather": lambda y, last: tf.gather(y, last, batch_dims=1),
    "gather_nd": numbered_rows,
    "take_along_axis": lambda y, last: keras.ops.take_along_axis(y, last[:, None, None], 1),
}


@pytest.mark.parametrize("steps", [None, 5])
@pytest.mark.parametrize("pick", PICKS)
def test_only_the_queries_that_are_read_are_computed(pick, steps, monkeypatch, capfd):
    def build(x, lengths):
        lengths = blocks.lengths_in(x)
        return PICKS[pick](blocks.transformer(x, lengths), lengths - 1)

    rng = np.random.default_rng(0)
    with Twin(build, **blocks.specs(steps)) as twin:
        monkeypatch.setenv("FUSELINE_PRINT_IR", "end")
        assert len(fused_attention(twin.load())) == 1
        lines = capfd.readouterr().err.splitlines()
        (attention,) = (line for line in lines if "= Attention(" in line)
        if pick != "last_two" or steps:
            assert attention.split("#")[-1].split(",")[1] in ("1", "2")

        feeds = blocks.draw_feeds(rng, 4, 5)
        feeds["x"][:, 0, 0] = 1
        assert twin.check(**feeds) is not None
        feeds["x"][0, :, 0] = 0
        twin.check(**feeds)


KERAS_LAYERS = {
    "plain": lambda: keras.layers.MultiHeadAttention(2, 4, name="attention"),
    "with_dropout": lambda: keras.layers.MultiHeadAttention(2, 4, dropout=0.1, name="attention"),
    "grouped": lambda: keras.layers.GroupQueryAttention(3, 4, 2, name="attention"),
}


@pytest.mark.parametrize("kind", KERAS_LAYERS)
@pytest.mark.parametrize("steps", [None, 6])
def test_an_exported_keras_model(kind, steps, tmp_path):
    ids = keras.Input([steps], dtype="int32", name="ids")
    x = keras.layers.Embedding(9, 8, mask_zero=True)(ids)
    model = keras.Model(ids, KERAS_LAYERS[kind]()(x, x, use_causal_mask=True))
    model.export(tmp_path / "model", verbose=False)

    loaded = fuseline.load(tmp_path / "model")
    (record,) = fused_attention(loaded)
    assert record.pass_name == "ScopeAttentionPass"
    assert "/attention" in record.scope
    assert {"query", "key", "value", "mask"} <= set(record.inputs)
    batch = np.int32([[1, 2, 3, 4, 5, 6], [7, 8, 0, 0, 0, 0], [0, 0, 0, 0, 1, 2], [0] * 6])
    (got,) = loaded.run({"ids": batch}).values()
    assert_same(got, model(batch))


def test_weights_that_are_returned_are_a_near_miss():
    def build(x, lengths):
        shares = tf.nn.softmax(tf.matmul(x, x, transpose_b=True))
        return shares @ x, shares

    with Twin(build, **blocks.specs()) as twin:
        (miss,) = twin.fused.declined
        assert miss.pass_name == "ScopeAttentionPass"
        assert miss.reason == "the weights are also an output"
        assert twin.check(**blocks.draw_feeds(np.random.default_rng(0), 2, 3))


@pytest.mark.parametrize(
    "clear", [lambda w, m: w * tf.cast(m, "float32"), lambda w, m: tf.where(m, w, 0.0)]
)
def test_a_mask_after_the_softmax_may_broadcast_one_key(clear):
    def build(query, key, value, mask):
        return clear(tf.nn.softmax(tf.matmul(query, key, transpose_b=True)), mask) @ value

    rng = np.random.default_rng(0)
    rows = (tf.float32, [None, None, 4])
    with Twin(build, query=rows, key=rows, value=rows, mask=(tf.bool, [None] * 3)) as twin:
        assert len(fused_attention(twin.fused)) == 1
        query, key, value = rng.normal(size=(3, 2, 5, 4)).astype(np.float32)
        mask = rng.random((2, 5, 5)) < 0.7
        for keys in (1, 5):
            assert twin.check(query=query, key=key[:, :keys], value=value, mask=mask) is not None
