"""Layers as TensorFlow and Keras write them: what fuses, and that the answers stay."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin, assert_same
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype("f")


def frozen(model, shape):
    """A Keras model with random weights, as a function that adds its ops to the current graph."""
    model(np.zeros([size or 2 for size in shape], "f"))
    model.set_weights(
        [
            rng.uniform(0.2, 1, w.shape) * (1 if w.ndim == 1 else rng.normal(size=w.shape))
            for w in model.get_weights()
        ]
    )
    traced = tf.function(lambda x: model(x, training=False), autograph=False)
    concrete = traced.get_concrete_function(tf.TensorSpec(shape))
    function = convert_variables_to_constants_v2(concrete)
    graph_def = function.graph.as_graph_def()
    return lambda x: tf.import_graph_def(
        graph_def, {function.inputs[0].name: x}, [function.outputs[0].name]
    )


def fused_ops(build, shape):
    with Twin(build, x=("float32", shape)) as twin:
        for open_size in (0, 1, 5):
            answer = twin.check(x=normal(*[size or open_size for size in shape]), atol=1e-4)
            assert answer or open_size == 0
        return twin.fused.op_counts()


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
@pytest.mark.parametrize("shape", [[None, 6], [None, None, 6]], ids=["rows", "steps"])
def test_a_stack_of_keras_layers(library, shape):
    layers = library.layers
    model = library.Sequential(
        [
            layers.Dense(9),
            layers.BatchNormalization(),
            layers.Activation("relu"),
            layers.Dense(8, "swish"),
            layers.BatchNormalization(),
            layers.Dense(7, "tanh", use_bias=False),
            layers.LayerNormalization(),
            layers.Dense(12, "elu"),
            layers.LayerNormalization(epsilon=1e-9),
        ]
    )
    assert fused_ops(frozen(model, shape), shape) == {"Dense": 4, "LayerNorm": 2}


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
@pytest.mark.parametrize("shape", [[None, 6], [None, 4, 6]], ids=["rows", "steps"])
@pytest.mark.parametrize(
    "activation",
    [
        "gelu",
        "swish",
        lambda x: tf.nn.gelu(x, approximate=True),
        lambda x: x * (0.5 * (1.0 + tf.math.erf(x / tf.sqrt(2.0)))),
    ],
    ids=["gelu", "swish", "gelu_tanh", "gelu_erf"],
)
def test_a_residual_block_is_two_ops(library, shape, activation):
    x = library.Input(shape[1:])
    hidden = library.layers.Dense(40, activation)(x)
    model = library.Model(x, x + library.layers.Dense(6, activation)(hidden))
    assert fused_ops(frozen(model, shape), shape) == {"Dense": 2}


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
@pytest.mark.parametrize("shape", [[None, 5, 3], [None, 5, 4, 3]], ids=["1d", "2d"])
def test_batch_normalisation_folds_into_a_convolution(library, shape):
    layers = library.layers
    convolution = layers.Conv1D if len(shape) == 3 else layers.Conv2D
    model = library.Sequential([convolution(4, 2), layers.BatchNormalization()])
    counts = fused_ops(frozen(model, shape), shape)
    assert set(counts) <= {"Conv2D", "AddV2", "ExpandDims", "Squeeze"}
    assert counts["AddV2"] == 1


def test_layer_normalisation_by_hand_and_over_two_axes():
    def build(x):
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        x = tf.nn.batch_normalization(x, mean, variance, normal(4), normal(3, 4), 1e-12)
        mean = tf.reduce_mean(x, -1, True)
        variance = tf.reduce_mean(tf.square(x - mean), -1, True)
        return normal(4) * ((x - mean) / (variance + 1e-8) ** 0.5) + normal(4)

    assert fused_ops(build, [None, 3, 4]) == {"LayerNorm": 2}


@pytest.mark.parametrize("epsilon", [1e-9, -1e-3])
def test_layer_normalisation_that_clips_before_its_root(epsilon):
    def build(x):
        centred = x - tf.reduce_mean(x, -1, True)
        variance = tf.reduce_mean(tf.square(centred), -1, True)
        return centred / tf.sqrt(tf.maximum(variance + epsilon, 0)) * normal(4) + normal(4)

    assert (fused_ops(build, [None, 3, 4]) == {"LayerNorm": 1}) == (epsilon > 0)


@pytest.mark.parametrize("drift_axis", [-1, 1])
def test_layer_normalisation_that_corrects_its_variance(drift_axis):
    def build(x):
        centred = x - tf.reduce_mean(x, -1, True)
        drift = tf.reduce_mean(centred, drift_axis, True)
        variance = tf.maximum(tf.reduce_mean(centred**2, -1, True) - tf.square(drift), 0)
        return centred * (tf.math.rsqrt(variance + 0.1) * normal(4)) + normal(4)

    assert (fused_ops(build, [None, 3, 4]) == {"LayerNorm": 1}) == (drift_axis == -1)


@pytest.mark.parametrize("scaled", [False, True])
def test_batch_normalisation_with_global_statistics(scaled, tmp_path):
    """TensorFlow 2 no longer runs the op, so its replacement is the oracle."""
    x, mean, variance = normal(2, 1, 3, 4), normal(4), abs(normal(4))
    operands = [mean, variance, normal(4), normal(4)]
    with tf.Graph().as_default() as graph:
        names = [tf.compat.v1.placeholder("float32", x.shape, "x").name]
        names += [tf.constant(value).name for value in operands]
    graph_def = graph.as_graph_def()
    node = graph_def.node.add(name="y", op="BatchNormWithGlobalNormalization", input=names)
    node.attr["variance_epsilon"].f = 0.01
    node.attr["scale_after_normalization"].b = scaled
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    want = tf.nn.batch_norm_with_global_normalization(x, *operands, 0.01, scaled)
    for fuse in (False, True):
        assert_same(fuseline.load(tmp_path / "model.pb", fuse=fuse).run({"x:0": x})["y:0"], want)


def test_spellings_of_the_first_version():
    def build(x):
        y = x @ normal(4, 3)
        parameters = {"mean": normal(3), "variance": abs(normal(3)), "is_training": False}
        wide = tf.reshape(y, [-1, 1, 1, 3])
        wide, _, _ = tf.compat.v1.nn.fused_batch_norm(wide, normal(3), normal(3), **parameters)
        y = tf.reshape(wide, tf.shape(y))
        return tf.maximum(0.1 * y, y)

    assert fused_ops(build, [None, 4]) == {"Dense": 1}


def test_a_large_mean_is_subtracted_before_the_product():
    w = normal(3, 2)
    with Twin(lambda x: ((x - 1.6e9) / 1000.0) @ w, x=("float32", [None, 3])) as twin:
        assert twin.check(x=np.float32(1.6e9 + 1000 * normal(4, 3)))


def test_chains_follow_every_broadcast():
    def build(x, y):
        gate, value = tf.split(x, 2, -1)
        mixed = tf.sigmoid(gate) * y + tf.nn.leaky_relu(value - 1)
        return tf.where(mixed > y, tf.nn.gelu(mixed), x[..., 1:2] * tf.cast(y < 0, "float32"))

    with Twin(build, x=("float32", [None, None, 10]), y=("float32", [None] * 3)) as twin:
        for batch in (0, 1, 300):
            for y in [(batch, 3, 5), (1, 1, 5), (batch, 3, 1), (1, 1, 1), (batch, 1, 5)]:
                assert twin.check(x=normal(batch, 3, 10), y=normal(*y))
        assert twin.check(x=normal(1, 1, 10), y=normal(4, 2, 5))
        assert not twin.check(x=normal(2, 3, 10), y=normal(3, 3, 5))
        assert "Split" not in twin.fused.op_counts()


@pytest.mark.parametrize("shape", [(3000, 67), (2, 100_001)])
def test_results_do_not_depend_on_threads_or_chains(shape):
    def build(x, y):
        z = tf.tanh(x * y + 1) * tf.exp(x)
        return [z, tf.nn.softmax(z), tf.reduce_sum(z, 0), tf.reduce_sum(z, 1), tf.math.top_k(z, 5)]

    values = {"x": normal(*shape), "y": normal(shape[1])}
    with Twin(build, x=("float32", [None, None]), y=("float32", [None])) as twin:
        wanted = twin.run(twin.load(threads=1, fuse=False), **values)
        for fuse in (False, True):
            for got, want in zip(
                twin.run(twin.load(threads=3, fuse=fuse), **values), wanted, strict=True
            ):
                assert_same(got, want, rtol=0, atol=0)
