"""Keras layers, cells and activations that an Extension gives, against Keras."""

import warnings

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from fuseline import errors
from oracle import assert_same

IDS = np.int32([[3, 1, 4, 0, 0], [0, 2, 0, 5, 6], [1, 1, 1, 1, 1]])


def model_of(lib):
    layers = lib.layers
    register = lib.saving.register_keras_serializable("tests")

    @register
    class Halve(layers.Layer):
        """Keeps every so many steps, of the mask too, and has a layer inside."""

        def __init__(self, stride, **settings):
            super().__init__(**settings)
            self.stride, self.inner = stride, layers.Dense(4)

        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(shape[-1],))
            self.inner.build(shape)

        def call(self, x, shift=0.0):
            return self.inner(x * self.scale)[:, :: self.stride] + shift

        def compute_mask(self, x, mask=None):
            return None if mask is None else mask[:, :: self.stride]

        def get_config(self):
            return super().get_config() | {"stride": self.stride}

    class Mix(layers.Layer):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.supports_masking = True

        def call(self, pair):
            return [pair[0] * pair[1], pair[0] - pair[1]]

    @register
    class Leaky(layers.Layer):
        """A cell with states of two widths, and an output that is neither."""

        def __init__(self, units, **settings):
            super().__init__(**settings)
            self.units, self.state_size, self.output_size = units, [units, 1], 2

        def build(self, shape):
            self.kernel = self.add_weight(name="kernel", shape=(shape[-1], self.units))
            self.decay = self.add_weight(name="decay", shape=(self.units,))

        def call(self, x, states):
            h = tf.tanh(x @ self.kernel + self.decay * states[0])
            return h[:, :2] + states[1], [h, states[1] + 1]

        def get_config(self):
            return super().get_config() | {"units": self.units}

    @register
    def bent(x):
        return x + tf.square(x)

    ids = lib.Input([None], dtype="int32", name="ids")
    x = layers.Embedding(7, 4, mask_zero=True)(ids)
    product, difference = Mix()([x, layers.Dense(4, activation=bent)(x)])
    halved = Halve(2)(product, shift=0.5)
    nested = lib.Sequential([lib.Input([None, 4]), layers.Dense(4), Halve(1), layers.Dense(2)])
    shifted = layers.Lambda(lambda x, by: x + by, arguments={"by": 3.0}, name="shifted")
    outputs = {
        "pooled": layers.GlobalAveragePooling1D()(halved),
        "nested": nested(difference),
        "both": layers.Bidirectional(layers.RNN(Leaky(3), return_sequences=True))(difference),
        "last": layers.RNN(Leaky(5))(difference),
        "shifted": shifted(x),
    }
    model = lib.Model(ids, outputs)
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.5, weight.shape) for weight in model.get_weights()])
    return model


def extension_with(**replaced):
    def halve(x, *, weights, stride, shift=0.0):
        scale, kernel, bias = weights
        return ((x * scale) @ kernel + bias)[:, ::stride] + shift

    def leaky(x, states, weights):
        h = fuseline.tanh(x @ weights[0] + weights[1] * states[0])
        return h[:, :2] + states[1], [h, states[1] + 1]

    def every(x, mask, stride):
        return None if mask is None else mask[:, ::stride]

    functions = {"halve": halve, "leaky": leaky, "mask": every} | replaced
    extension = fuseline.Extension("mine")
    extension.layer("tests>Halve", compute_mask=functions["mask"])(functions["halve"])
    extension.layer("Mix", supports_masking=True)(lambda xs: [xs[0] * xs[1], xs[0] - xs[1]])
    extension.layer("shifted")(lambda x, by: x + by)
    extension.cell("Leaky", state_size=lambda units: [units, 1])(functions["leaky"])
    extension.activation("bent")(lambda x: x + x * x)
    return extension


@pytest.fixture(scope="module", params=[keras, tf_keras], ids=["keras3", "keras2"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    with warnings.catch_warnings(action="ignore"):
        model = model_of(request.param)
        for container in ("keras", "h5"):
            model.save(folder / f"model.{container}")
        return folder, model(tf.constant(IDS))


@pytest.mark.parametrize("container", ["keras", "h5"])
def test_they_answer_as_keras_does(saved, container):
    folder, wanted = saved
    for fuse in (False, True):
        model = fuseline.load(folder / f"model.{container}", fuse=fuse, extensions=extension_with())
        found = model.run({"ids": IDS})
        for key, want in wanted.items():
            assert_same(found[key], want.numpy())


@pytest.mark.parametrize(
    ("replaced", "words"),
    [
        ({"halve": lambda x, rate: x}, "layer 'tests>Halve': .* asks for 'rate'.* stride"),
        ({"mask": lambda x: x}, "layer 'tests>Halve': expected a mask of bools"),
        ({"leaky": lambda x, states: x}, "cell 'Leaky': expected an output and 2 states"),
        ({"leaky": lambda x, states: [x, x, x]}, r"cell 'Leaky': expected state 0 to be float32\["),
    ],
)
def test_a_mistake_names_the_layer_and_the_extension(saved, replaced, words):
    with pytest.raises(
        errors.InvalidArgumentError, match=rf"layer '.*\): extension 'mine', {words}"
    ):
        fuseline.load(saved[0] / "model.keras", extensions=extension_with(**replaced))


def test_a_refusal_mentions_extensions(saved):
    with pytest.raises(errors.UnimplementedError, match=r"Halve.* in an Extension"):
        fuseline.load(saved[0] / "model.h5")
