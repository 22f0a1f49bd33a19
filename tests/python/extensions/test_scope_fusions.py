"""Patterns that are written naturally, against what TensorFlow and Keras write."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from fuseline import errors, verify
from oracle import assert_same

X = np.random.default_rng(0).normal(size=(2, 5, 6)).astype("float32")


class Gated(tf_keras.layers.Layer):
    """A cell with one gate, which none of Fuseline's own passes takes."""

    def __init__(self, units):
        super().__init__()
        self.state_size = units
        self.of_input = tf_keras.layers.Dense(2 * units, bias_initializer="random_normal")
        self.of_state = tf_keras.layers.Dense(2 * units, use_bias=False)

    def call(self, x, states):
        z = self.of_input(x) + self.of_state(states[0])
        gate = tf.sigmoid(z[:, : self.state_size] / self.state_size)
        h = (1 - gate) * tf.nn.softplus(z[:, self.state_size :]) + states[0] * gate
        return h, [h]


def gated(x, h, w, u, b):
    gate, candidate = fuseline.split(x @ w + h @ u + b, 2, axis=-1)
    gate = fuseline.sigmoid(gate / h.shape[-1])
    return gate * h + (1 - gate) * fuseline.nn.softplus(candidate)


GATED_TYPES = [fuseline.TensorSpec(s) for s in ([None, 3], [None, 2], [3, 4], [2, 4], [4])]


def dense_swish(x, w, b):
    z = x @ w + b
    return z * fuseline.sigmoid(z)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module, folder = tf.Module(), tmp_path_factory.mktemp("fusions")
    swish = {"activation": "swish", "bias_initializer": "random_normal"}
    module.layers = {
        "narrow": tf_keras.layers.RNN(Gated(3), name="narrow"),
        "wide": tf_keras.layers.RNN(Gated(8), name="wide"),
        "lstm": tf_keras.layers.LSTM(4),
        "keras2": tf_keras.layers.Dense(4, **swish),
        "keras3": keras.layers.Dense(7, **swish),
    }
    wanted = {key: layer(X).numpy() for key, layer in module.layers.items()}
    module.weights = [weight.value for weight in module.layers["keras3"].weights]
    layers = module.__dict__.pop("layers")
    module.weights += [w for key in layers if key != "keras3" for w in layers[key].weights]
    serve = tf.function(lambda x: {key: layer(x) for key, layer in layers.items()})
    signature = serve.get_concrete_function(tf.TensorSpec([None, None, 6], name="x"))
    tf.saved_model.save(module, str(folder), signature)
    return folder, wanted


def loaded(saved, pattern, replacement=None, disable_passes=(), **rule):
    extension = fuseline.Extension("mine")
    extension.fusion("ScopeMinePass", pattern=pattern, **rule)(replacement or pattern)
    return fuseline.load(saved[0], extensions=extension, disable_passes=disable_passes)


def own(records):
    return [record for record in records if record.pass_name == "ScopeMinePass"]


def test_a_cell_matches_in_any_size_and_its_replacement_runs(saved):
    model = loaded(saved, gated, input_signature=GATED_TYPES)
    for key, found in model.run({"x": X}).items():
        assert_same(found, saved[1][key])
    narrow, wide = sorted(own(model.fusions), key=lambda fusion: fusion.scope)
    assert "narrow/while" in narrow.scope and "wide/while" in wide.scope
    assert list(wide.inputs) == ["x", "h", "w", "u", "b"]
    assert not own(model.declined)
    assert "DynamicLSTM" in model.op_counts()

    def constant(x, h, w, u, b):
        return h * 0 + float(w.numpy().size)

    found = loaded(saved, gated, constant, input_signature=GATED_TYPES).run({"x": X})
    assert (found["narrow"] == 36).all() and (found["wide"] == 96).all()


def test_a_dense_layer_matches_as_each_keras_writes_it(saved):
    model = loaded(saved, dense_swish)
    assert len(own(model.fusions)) == 2
    for key, found in model.run({"x": X}).items():
        assert_same(found, saved[1][key])
    assert not own(loaded(saved, dense_swish, disable_passes=["ScopeMinePass"]).fusions)


def test_a_models_own_spec_serves_as_an_example(saved):
    examples = [fuseline.load(saved[0]).inputs["x"], *map(fuseline.TensorSpec, ([6, 4], [4]))]
    assert len(own(loaded(saved, dense_swish, input_signature=examples).fusions)) == 2


def test_a_condition_and_a_near_miss_show_in_declined(saved):
    def is_wide(x, w, b):
        assert x.value is None and x.shape.as_list() == [None, None, 6] and x.dtype == "float32"
        return w.value.shape[1] > 5

    model = loaded(saved, dense_swish, condition=is_wide)
    assert len(own(model.fusions)) == 1
    assert any("condition refuses" in miss.reason for miss in own(model.declined))

    def other_rate(x, h, w, u, b):
        gate, candidate = fuseline.split(x @ w + h @ u + b, 2, axis=-1)
        gate = fuseline.sigmoid(gate / 3)
        return gate * h + (1 - gate) * fuseline.nn.softplus(candidate)

    (miss,) = own(loaded(saved, other_rate).declined)
    assert "wide/while" in miss.scope and "expects the constant float32[]{0.33" in miss.reason


def test_mistakes_name_the_pass(saved):
    label = "extension 'mine', pass 'ScopeMinePass'"
    with pytest.raises(
        errors.InvalidArgumentError, match=f"{label}, its pattern: .*input_signature"
    ):
        loaded(saved, gated)
    with pytest.raises(errors.InvalidArgumentError, match=rf"\(Mul\): {label}: expected result 0"):
        loaded(saved, dense_swish, lambda x, w, b: x)
    with pytest.raises(errors.InvalidArgumentError, match=f"{label}, its condition") as caught:
        loaded(saved, dense_swish, condition=lambda *operands: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(errors.InvalidArgumentError, match="one of Fuseline's own passes"):
        fuseline.Extension("mine").fusion("DenseFusionPass", pattern=gated)(gated)
    with pytest.raises(TypeError, match=f"{label}: its pattern must name each operand"):
        loaded(saved, lambda *operands: operands[0])
    with pytest.raises(TypeError, match="'mine': expected a function for 'ScopeMinePass'"):
        loaded(saved, gated, "gated")


@pytest.mark.parametrize(("replacement", "status"), [("softplus(x)", 0), ("tanh(x)", 1)])
def test_verify_checks_a_pass(tmp_path, replacement, status):
    serve = tf.function(lambda x: tf.nn.softplus(x), input_signature=[tf.TensorSpec([None, 2])])
    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    script = tmp_path / "mine.py"
    script.write_text(
        "from fuseline import Extension, tanh\n"
        "from fuseline.nn import softplus\n"
        "extension = Extension('mine')\n"
        f"extension.fusion('ScopeMinePass', pattern=softplus)(lambda x: {replacement})\n"
    )
    assert verify._main([str(tmp_path), "--seconds", "0", "--extensions", str(script)]) == status
