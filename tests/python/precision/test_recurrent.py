"""`precision=` on recurrent layers."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin

tf1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("ignore:.*rnn_cell")
ROWS, STEPS, WIDTH, UNITS = 5, 40, 72, 112
MOST_ERROR = {"float16": 1e-3, "int8": 0.03}


def layers(x, lengths):
    cells = tf1.nn.rnn_cell

    def run(name, cell, inputs=x):
        return tf1.nn.dynamic_rnn(cell, inputs, lengths, dtype=tf.float32, scope=name)[0]

    return (
        run("lstm", cells.BasicLSTMCell(UNITS)),
        run("projected", cells.LSTMCell(UNITS, use_peepholes=True, num_proj=48)),
        run("gru", cells.GRUCell(UNITS)),
        run("simple", cells.BasicRNNCell(UNITS)),
        tf_keras.layers.GRU(UNITS, return_sequences=True, name="reset_after")(x),
        run("few_inputs", cells.BasicLSTMCell(UNITS), x[:, :, :3]),
    )


@pytest.fixture(scope="module")
def twin():
    with Twin(layers, x=(tf.float32, [None, None, WIDTH]), lengths=(tf.int32, [None])) as built:
        yield built


def sequences():
    x = np.random.default_rng(0).standard_normal((ROWS, STEPS, WIDTH), np.float32)
    return {"x": x, "lengths": np.int32([STEPS, 0, 7, STEPS, 30])}


@pytest.mark.parametrize("precision", ["float16", "int8"])
def test_each_cell_is_close_to_tensorflow(twin, precision):
    model = twin.load(precision=precision)
    pairs = zip(twin.run(model, **sequences()), twin.check(**sequences()), strict=True)
    for found, expected in pairs:
        error = np.sqrt(np.mean((found - expected) ** 2)) / expected.std()
        assert 1e-5 < error < MOST_ERROR[precision]
    assert [each.format for each in model.weights] == [precision] * 6
    (partly,) = [each for each in model.weights if each.reason]
    assert partly.name.startswith("few_inputs") and partly.reason.startswith("input: ")


def test_a_sequence_gets_the_same_bits_alone_and_beside_a_nan(twin):
    model, inputs = twin.load(precision="int8", threads=2), sequences()
    inputs["x"][3, 10, 1] = np.nan
    together = twin.run(model, **inputs)
    for outputs in together:
        assert np.isfinite(outputs[3, :10]).all() and np.isnan(outputs[3, 10:]).all()
    for row in range(ROWS):
        alone = twin.run(model, **{key: value[row : row + 1] for key, value in inputs.items()})
        for found, expected in zip(alone, together, strict=True):
            np.testing.assert_array_equal(found[0], expected[row])
