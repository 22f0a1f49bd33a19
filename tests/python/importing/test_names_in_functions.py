"""A tensor inside a function can be fed and fetched under the name that Fuseline prints."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf

X = np.array([[1.0, 2.0], [3.0, 4.0]], "float32")
SPEC = tf.TensorSpec([None, 2], "float32")


@tf.function
def block(x):
    return tf.add(tf.square(x, name="squared"), 1, name="out")


class Module(tf.Module):
    def __init__(self):
        self.scale = tf.Variable(3.0)

    @tf.function(input_signature=[SPEC])
    def first(self, x):
        with tf.control_dependencies([tf.debugging.assert_positive(x, message="not positive")]):
            hidden = tf.multiply(x, self.scale, name="hidden")
        with tf.name_scope("lower"):
            lower = block(hidden)
        with tf.name_scope("upper"):
            return {"y": block(lower)}

    @tf.function(input_signature=[SPEC])
    def second(self, x):
        hidden = tf.subtract(x, self.scale, name="hidden")
        (y,) = tf.while_loop(
            lambda y: tf.reduce_sum(y) < 100, lambda y: [tf.add(y, 9, name="step")], [hidden]
        )
        return {"y": y}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("functions"), Module()
    tf.saved_model.save(module, folder, {"a": module.second, "serving_default": module.first})
    return folder


def test_each_call_of_a_function_has_tensors_of_its_own(path):
    model = fuseline.load(path, outputs=["hidden:0", "lower/squared", "upper/squared:0"])
    assert list(model.inputs) == ["serving_default_x:0"]
    found = model.run({"serving_default_x": X})
    np.testing.assert_array_equal(found["hidden:0"], 3 * X)
    np.testing.assert_array_equal(found["lower/squared"], 9 * X**2)
    np.testing.assert_array_equal(found["upper/squared:0"], (9 * X**2 + 1) ** 2)
    with pytest.raises(fuseline.errors.InvalidArgumentError, match="not positive"):
        fuseline.load(path, outputs=["upper/out"]).run({"serving_default_x": -X})


def test_a_signature_says_whose_tensor_is_meant_and_keeps_its_keys(path):
    model = fuseline.load(path, signature="a", outputs=["hidden"])
    np.testing.assert_array_equal(model.run({"x": X})["hidden"], X - 3)


@pytest.mark.parametrize("fuse", [False, True])
def test_feeding_leaves_out_what_came_before_with_its_assertions(path, fuse):
    model = fuseline.load(path, signature="serving_default", inputs=["lower/out:0"], fuse=fuse)
    assert model.inputs["lower/out:0"].dtype == "float32"
    assert model.inputs["lower/out:0"].shape == (None, 2)
    np.testing.assert_array_equal(model.run({"lower/out:0": -X})["y"], X**2 + 1)


@pytest.mark.parametrize("side", ["inputs", "outputs"])
def test_a_tensor_in_a_loop_or_in_no_function_is_refused(path, side):
    with pytest.raises(fuseline.errors.InvalidArgumentError, match="inside a loop"):
        fuseline.load(path, signature="a", **{side: ["while/step:0"]})
    with pytest.raises(fuseline.errors.NotFoundError, match="no tensor named lower/hidden:0"):
        fuseline.load(path, **{side: ["lower/hidden"]})


def test_the_tensors_in_a_fusions_record(tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(4), keras.layers.LSTM(5), keras.layers.Dense(2)]
    network = keras.Sequential([keras.Input([6, 3]), *layers])
    network.export(tmp_path, verbose=False)
    whole = fuseline.load(tmp_path)
    (fusion,), (key,), (output,) = whole.fusions, whole.inputs, whole.outputs
    x = np.random.default_rng(0).normal(size=[2, 6, 3]).astype("float32")

    names = [*fusion.inputs.values(), *fusion.outputs.values()]
    found = fuseline.load(tmp_path, signature="serving_default", outputs=names).run({key: x})
    for weights in layers[1].get_weights():
        assert any(np.array_equal(weights, value) for value in found.values())
    fed = {fusion.inputs["x"]: found[fusion.inputs["x"]]}
    tail = fuseline.load(tmp_path, signature="serving_default", inputs=list(fed))
    np.testing.assert_allclose(tail.run(fed)[output], network(x), atol=1e-5)
