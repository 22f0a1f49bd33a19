"""Models that Keras has quantised to int8, as SavedModels and as its own files."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from oracle import assert_same, compare

pytestmark = pytest.mark.filterwarnings("ignore")
rng = np.random.default_rng(0)
IDS = np.int32([[3, 7, 1, 19, 4], [5, 2, 0, 0, 0], [11, -2, 0, 0, 0]])
STEPS = {"Abs", "BatchMatMulV2", "BiasAdd", "Einsum", "Max", "Round"}


def quantized(model, *mode, **settings):
    for weight in model.weights:
        weight.assign(rng.normal(0, 0.4, weight.shape))
    model.quantize(*mode, **settings)
    return model


def transformer(length):
    ids = keras.Input((length,), dtype="int32", name="ids")
    x = layers.Embedding(20, 8)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.Dense(20, "gelu")(x)
    x = layers.EinsumDense("abc,dce->abde", (length, 2, 3), "relu", "de")(x)
    x = layers.EinsumDense("abcd,ecd->abe", (length, 4))(x)
    return keras.Model({"ids": ids}, {"y": layers.Dense(1, "sigmoid", use_bias=False)(x)})


@pytest.mark.parametrize("length", [5, None])
def test_products_fuse_in_both_kinds_of_file(length, tmp_path):
    model = quantized(transformer(length), "int8")
    model.export(str(tmp_path / "saved"), verbose=False)
    model.save(tmp_path / "model.keras")
    wanted = model({"ids": IDS})["y"].numpy()
    for name in ("saved", "model.keras"):
        fused = fuseline.load(tmp_path / name)
        counts = fused.op_counts()
        assert (counts["QuantizedDense"], counts["Attention"]) == (8, 1), counts
        assert not STEPS & counts.keys(), counts
        for loaded in (fused, fuseline.load(tmp_path / name, fuse=False)):
            assert_same(loaded.run({"ids": IDS})["y"], wanted)


def two_layers():
    x = keras.Input((37,), name="x")
    return keras.Model({"x": x}, {"y": layers.Dense(19)(layers.Dense(70, "relu")(x))})


def test_dense_layers_give_the_same_bits(tmp_path):
    model = quantized(two_layers(), "int8")
    model.export(str(tmp_path / "saved"), verbose=False)
    x = np.float32(rng.normal(size=(150, 37)) * 10.0 ** rng.integers(-9, 9, (150, 1)))
    x[3], x[5, 7] = 0, np.nan
    for container in ("keras", "h5"):
        model.save(tmp_path / f"model.{container}")
    for name in ("saved", "model.keras", "model.h5"):
        loaded = fuseline.load(tmp_path / name)
        assert loaded.op_counts() == {"QuantizedDense": 2}
        assert loaded.run({"x": x[:0]})["y"].shape == (0, 19)
        for rows in (x, x[:1], np.repeat(x[:1], 60, 0)):
            assert_same(loaded.run({"x": rows})["y"], model({"x": rows})["y"].numpy(), 0, 0)


def test_shared_rows_and_large_batches(tmp_path):
    user, item = keras.Input((3, 24), name="user"), keras.Input((40,), name="item")
    taste = layers.Dense(64, "relu")(layers.Flatten()(layers.Dense(16, "relu")(user)))
    x = layers.Dense(64)(item) + taste
    x = layers.Dense(300, "relu")(layers.Concatenate()([x, taste]))
    x = layers.Dense(300)(layers.Dense(300, "relu")(x)) + x
    model = quantized(keras.Model({"user": user, "item": item}, {"y": layers.Dense(2)(x)}), "int8")
    model.save(tmp_path / "model.keras")
    shared = np.float32(rng.normal(size=(1, 3, 24)))
    for count in (49, 2001):
        items = np.float32(rng.normal(size=(count, 40)))
        items[1::7] = 0
        rows = {"user": np.repeat(shared, count, 0), "item": items}
        wanted = model(rows)["y"].numpy()
        for threads in (1, 2):
            loaded = fuseline.load(tmp_path / "model.keras", threads=threads)
            assert loaded.op_counts()["QuantizedDense"] == 7
            assert loaded.fusion_counts()["QuantizedDense"] == 7
            assert_same(loaded.run(rows)["y"], wanted, 0, 0)
            assert_same(loaded.run({"item": items}, context={"user": shared})["y"], wanted, 0, 0)


def test_a_quantized_model_with_a_mixed_policy(tmp_path):
    stack = [layers.Dense(n, "tanh", dtype="mixed_bfloat16") for n in (16, 4)]
    model = quantized(keras.Sequential([keras.Input((8,), name="x"), *stack]), "int8")
    model.export(str(tmp_path / "saved"), verbose=False)
    model.save(tmp_path / "model.keras")
    x = np.float32(rng.normal(size=(9, 8)))
    for name in ("saved", "model.keras"):
        loaded = fuseline.load(tmp_path / name)
        assert loaded.op_counts() == {"QuantizedDense": 2, "Cast": 1}
        (found,) = loaded.run({"x": x}).values()
        assert_same(found, model(x).numpy(), 4e-2, 4e-2)


@pytest.fixture(params=["float32", "mixed_bfloat16"])
def global_policy(request):
    keras.config.set_dtype_policy(request.param)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.mark.usefixtures("global_policy")
def test_a_mask_that_depends_on_the_global_policy(tmp_path):
    mixed = {"dtype": "mixed_bfloat16"}

    def saved(pool, has_dropout=False):
        ids = keras.Input((5,), dtype="int32", name="ids")
        x = layers.Embedding(20, 8, mask_zero=True, **mixed)(ids)
        x = layers.Dropout(0.1, **mixed)(x) if has_dropout else x
        x = layers.Add(**mixed)([x, layers.MultiHeadAttention(2, 4, **mixed)(x, x)])
        model = quantized(keras.Model(ids, pool(**mixed)(x)), "int8")
        model.save(tmp_path / "model.keras")
        return model

    saved(layers.GlobalAveragePooling1D)
    with pytest.raises(fuseline.errors.UnimplementedError, match=r"Embedding 'embedding.*global"):
        fuseline.load(tmp_path / "model.keras")
    for pool, has_dropout in (layers.Flatten, False), (layers.GlobalAveragePooling1D, True):
        wanted = saved(pool, has_dropout)(IDS).numpy()
        found = fuseline.load(tmp_path / "model.keras").run({"ids": IDS})["output_0"]
        assert_same(found, wanted, 4e-2, 4e-2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mode": "int4"}, "mode int4"),
        ({"mode": "float8"}, "mode float8"),
        (
            {"config": keras.quantizers.Int8QuantizationConfig(activation_quantizer=None)},
            "activation_quantizer",
        ),
    ],
)
def test_other_modes_are_refused_by_name(settings, cause, tmp_path):
    quantized(two_layers(), **settings).save(tmp_path / "model.keras")
    with pytest.raises(fuseline.errors.UnimplementedError, match=f"layer 'dense.*{cause}"):
        fuseline.load(tmp_path / "model.keras")


def test_plain_products_with_int8_constants():
    w = np.int8(rng.integers(-128, 128, (67, 21)))
    w[:, 0] = -128

    def build(a):
        sums = tf.matmul(a, w, output_type=tf.int32)
        return sums, tf.matmul(a, w.T, transpose_b=True, output_type=tf.int32)

    a = np.int8(rng.integers(-128, 128, (2, 7, 67)))
    a[0, 0] = -128
    compare(build, a)
    compare(build, a[:0], known_shapes=False)
