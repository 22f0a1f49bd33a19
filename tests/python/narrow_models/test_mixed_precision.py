"""Models in float16 and bfloat16 fuse as they do in float32, and keep what their dtype means."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin, assert_same

TOLERANCES = {"float16": 1e-2, "bfloat16": 8e-2}
IDS = np.int32([[3, 7, 1, 19, 4], [5, 2, 0, 0, 0], [11, 0, 0, 0, 0]])
FUSED = ("Attention", "Dense", "DynamicGRU", "DynamicLSTM", "LayerNorm")
UNFUSED = {"BatchMatMulV2", "Einsum", "MatMul", "Scan", "While"}
PLAIN = {"recurrent_initializer": "zeros"}  # The default has no kernel for bfloat16.
rng = np.random.default_rng(0)


def every_layer(lib, policy):
    def layer(name, *arguments, **settings):
        return getattr(lib.layers, name)(*arguments, dtype=policy, **settings)

    ids = lib.Input((5,), dtype="int32")
    x = layer("Embedding", 20, 8, mask_zero=True)(ids)
    attended = layer("MultiHeadAttention", 2, 4)(x, x)
    x = layer("LayerNormalization")(layer("Add")([x, attended]))
    steps = layer("LSTM", 8, return_sequences=True, **PLAIN)(layer("Dense", 8, "gelu")(x))
    windows = layer("Conv1D", 4, 3, activation="relu")(layer("Embedding", 20, 8)(ids))
    joined = layer("Concatenate")(
        [layer("GRU", 6, **PLAIN)(steps), layer("GlobalMaxPooling1D")(windows)]
    )
    model = lib.Model(ids, {"attended": attended, "y": layer("Dense", 3, "softmax")(joined)})
    for weight in model.trainable_weights:
        weight.assign(tf.cast(rng.normal(0, 0.4, weight.shape), weight.dtype))
    return model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("lib", "policy"),
    [(keras, "mixed_float16"), (keras, "bfloat16"), (tf_keras, "mixed_float16")],
    ids=["keras3-mixed_float16", "keras3-bfloat16", "keras2-mixed_float16"],
)
def test_keras_layers_fuse(lib, policy, tmp_path):
    model = every_layer(lib, policy)
    module = tf.Module()
    module.kept = [getattr(w, "_value", w) for w in model.variables]
    call = tf.function(model.__call__, autograph=False)
    serve = tf.function(lambda ids: call(ids), autograph=False).get_concrete_function(
        tf.TensorSpec([None, 5], tf.int32, "ids")
    )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(tmp_path), serve, options)

    fused = fuseline.load(tmp_path)
    counts = fused.op_counts()
    assert all(op in counts for op in FUSED) and not UNFUSED & counts.keys(), counts
    assert counts["Cast"] <= 8, counts
    wanted = serve(tf.constant(IDS))
    tolerance = TOLERANCES[policy.removeprefix("mixed_")]
    for loaded in (fused, fuseline.load(tmp_path, fuse=False)):
        for key, found in loaded.run({"ids": IDS}).items():
            assert_same(found, wanted[key].numpy(), tolerance, tolerance)


def weights(dtype, *shape):
    return tf.cast(np.float32(rng.normal(0, 0.5, shape)), dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_digits_that_matter_are_rounded(dtype):
    def build(x):
        half = tf.cast(x, dtype)
        product = half @ tf.cast(np.eye(2), dtype)
        wide = tf.cast(half, tf.float32)
        noise = tf.random.stateless_uniform([3, 2], [1, 2], dtype=dtype)
        return [
            tf.cast(half + 1, tf.int32),
            tf.equal(half, 2048),
            tf.strings.as_string(wide),
            tf.bitcast(half, tf.int16),
            tf.raw_ops.Bucketize(input=wide, boundaries=[0.1, 2048.5]),
            tf.math.is_inf(tf.cast(x * 100, dtype)),
            product > 2048,
            tf.math.is_inf(tf.cast(product * 100, tf.float32)),
            noise @ tf.cast(np.eye(2), dtype),
        ]

    with Twin(build, x=("float32", [3, 2])) as twin:
        assert twin.check(x=np.float32([[2049, 0.1], [2048.7, 1], [-3, 700]]), rtol=0, atol=0)
        assert "MatMul" not in twin.fused.op_counts()


@pytest.mark.parametrize(
    ("dtype", "penalty"),
    [("float16", 65504), ("float16", 1e4), ("float16", 1e9), ("bfloat16", 1e4), ("bfloat16", 1e9)],
)
def test_masks_swallow_scores_and_overflow_as_in_16_bits(dtype, penalty):
    def build(x, mask):
        x = tf.cast(x, dtype)
        scores = tf.matmul(x @ weights(dtype, 4, 4), x, transpose_b=True)
        hidden = 1 - mask[:, None]
        spellings = [
            scores + tf.cast(hidden * -penalty, dtype),
            scores * 0.5 - tf.cast(hidden, dtype) * tf.cast(penalty, dtype),
        ]
        return [tf.nn.softmax(masked) @ x for masked in spellings]

    mask = np.float32([[1, 1, 0], [0, 0, 0], [1, 1, 1]])
    with Twin(build, x=("float32", [None, 3, 4]), mask=("float32", [None, 3])) as twin:
        x = np.float32(rng.normal(0, 0.7, (3, 3, 4)))
        assert twin.check(x=x, mask=mask, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype] / 2)


def test_a_narrow_table_is_pooled_as_it_is():
    def build(ids, weights_of_ids):
        table = weights("float16", 20, 4)
        at = tf.where(ids > 0)
        shape = tf.shape(ids, tf.int64)
        sparse = [tf.SparseTensor(at, tf.gather_nd(v, at), shape) for v in (ids, weights_of_ids)]
        bags = tf.nn.embedding_lookup_sparse(table, *sparse, combiner="mean", max_norm=1.0)
        means = tf.reduce_mean(tf.gather(table, ids), 1)
        return tf.concat([bags, means], 1) @ weights("float16", 8, 2)

    with Twin(build, ids=("int32", [None, 5]), weights_of_ids=("float32", [None, 5])) as twin:
        assert twin.check(ids=IDS, weights_of_ids=np.float32(IDS % 3 + 1), rtol=1e-2, atol=5e-3)
        assert [fusion.op for fusion in twin.fused.fusions] == ["EmbeddingBag"] * 2
        assert {w.format.name for w in twin.fused.weights if w.is_table} == {"float16"}


def test_large_weights_are_held_in_16_bits_if_that_changes_none():
    exact = np.float32(np.float16(rng.normal(0, 0.1, (600, 1000))))
    changed = exact.copy()
    changed[-1, -1] = 0.1
    x = np.float32(rng.normal(size=(7, 600)))
    with Twin(lambda x: [x @ exact, x @ changed], x=("float32", [None, 600])) as twin:
        assert twin.check(x=x)
        first, second = twin.run(twin.fused, x=x)
        assert first[:, :-1].tolist() == second[:, :-1].tolist()
        formats = sorted(weights.format.name for weights in twin.fused.weights)
        assert formats == ["float16", "float32"]


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_large_recurrent_weights_are_held_in_16_bits_if_that_changes_none(kind, tmp_path):
    ids = keras.Input((5,), dtype="int32", name="ids")
    x = keras.layers.Embedding(20, 8)(ids)
    layer = getattr(keras.layers, kind)(450, return_sequences=True, **PLAIN)
    model = keras.Model({"ids": ids}, {"y": layer(x)})
    for weight in model.weights:
        weight.assign(np.float32(np.float16(rng.normal(0, 0.05, weight.shape))))
    model.save(tmp_path / "model.keras")
    loaded = fuseline.load(tmp_path / "model.keras")
    assert [w.format.name for w in loaded.weights if not w.is_table] == ["float16"]
    loaded.save(tmp_path / "model.fuseline")
    for rows in (IDS[:1], np.tile(IDS, (7, 1))):
        wanted = model({"ids": rows})["y"].numpy()
        for each in (loaded, fuseline.load(tmp_path / "model.fuseline")):
            assert_same(each.run({"ids": rows})["y"], wanted)


def test_state_keeps_its_dtype(tmp_path):
    module = tf.Module()
    module.h = tf.Variable(tf.zeros([1, 4], tf.float16))
    w = weights("float16", 4, 4)

    @tf.function(input_signature=[tf.TensorSpec([1, 4], tf.float16, "x")], autograph=False)
    def step(x):
        grown = tf.cond(x[0, 0] > 0, lambda: tf.tanh((module.h + x) @ w), lambda: module.h + x)
        return {"y": module.h.assign(grown).read_value()}

    tf.saved_model.save(module, str(tmp_path), step)
    session = fuseline.load(tmp_path).session()
    for x in np.float16([[[1, 2, 0, -1]], [[-1, 0, 0.5, 1]], [[0.5, 1, 1, 0]]]):
        assert_same(session.run({"x": x})["y"], step(x)["y"].numpy(), 1e-2, 5e-3)
    assert [np.asarray(value).dtype for value in session.state.values()] == [np.float16]
