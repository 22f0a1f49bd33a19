"""The fused ops, called directly, against plain loops."""

import fuseline as tf
import numpy as np
import pytest

RNG = np.random.default_rng(0)
BATCH, STEPS, WIDTH, UNITS = 3, 4, 2, 5
LENGTHS = np.int32([4, 0, 2])


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def walk(cell, x, states, reverse):
    states = [state.copy() for state in states]
    output = np.zeros((BATCH, STEPS, UNITS), np.float32)
    for row, length in enumerate(LENGTHS):
        for t in range(length)[:: -1 if reverse else 1]:
            for state, new in zip(states, cell(x[row, t], *(s[row] for s in states)), strict=True):
                state[row] = new
            output[row, t] = states[0][row]
    return output, *states


def check(layer, op, x, wanted, time_major):
    def run(x, lengths):
        output, *states = layer(tf.transpose(x, [1, 0, 2]) if time_major else x, lengths)
        return tf.transpose(output, [1, 0, 2]) if time_major else output, *states

    specs = [tf.TensorSpec([None, None, WIDTH]), tf.TensorSpec([None], tf.int32)]
    traced = tf.function(run, input_signature=specs)
    for function in run, traced:
        for found, want in zip(function(x, LENGTHS), wanted, strict=True):
            np.testing.assert_allclose(found, want, atol=1e-5)
    assert [fusion.op for fusion in traced.model.fusions] == [op]


@pytest.mark.parametrize(("time_major", "reverse"), [(False, False), (True, True)])
def test_lstm(time_major, reverse):
    x, w, b = floats(BATCH, STEPS, WIDTH), floats(WIDTH + UNITS, 4 * UNITS), floats(4 * UNITS)
    h0, c0 = floats(BATCH, UNITS), floats(BATCH, UNITS)

    def cell(x, h, c):
        i, j, f, o = np.split(np.concatenate([x, h]) @ w + b, 4)
        c = sigmoid(f + 1) * c + sigmoid(i) * np.tanh(j)
        return sigmoid(o) * np.tanh(c), c

    def layer(x, lengths):
        return tf.raw_ops.DynamicLSTM(
            x, w, b, lengths, h0, c0, time_major=time_major, reverse=reverse
        )

    check(layer, "DynamicLSTM", x, walk(cell, x, [h0, c0], reverse), time_major)


@pytest.mark.parametrize(("reset_after", "reverse"), [(False, True), (True, False)])
def test_gru(reset_after, reverse):
    x, w, b = floats(BATCH, STEPS, WIDTH), floats(WIDTH + UNITS, 3 * UNITS), floats(3 * UNITS)
    h0, bias = floats(BATCH, UNITS), floats(3 * UNITS)

    def cell(x, h):
        xr, xu, xc = np.split(x @ w[:WIDTH] + b, 3)
        hr, hu, hc = np.split(h @ w[WIDTH:] + bias, 3)
        r, u = sigmoid(xr + hr), sigmoid(xu + hu)
        hc = r * hc if reset_after else np.split((r * h) @ w[WIDTH:] + bias, 3)[2]
        return [u * h + (1 - u) * np.tanh(xc + hc)]

    def layer(x, lengths):
        return tf.raw_ops.DynamicGRU(x, w, b, lengths, h0, bias, reset_after, reverse=reverse)

    check(layer, "DynamicGRU", x, walk(cell, x, [h0], reverse), False)


def test_a_bag_keeps_its_empty_rows():
    def bag(ids, splits):
        return tf.raw_ops.EmbeddingBag(np.float32([[1], [2], [4]]), ids, splits, [1, 3], "mean")

    for function in bag, tf.function(bag):
        found = function(tf.constant([0, 2]), tf.constant([0, 0, 2, 2]))
        assert found.numpy().tolist() == [[0], [3.25], [0]]
        for ids, splits in ([0, 3], [0, 0, 2, 2]), ([0, 2], [0, 2, 1, 2]), ([0, 2], [0, 0, 1, 3]):
            with pytest.raises(tf.errors.InvalidArgumentError):
                function(tf.constant(ids), tf.constant(splits))


def test_weights_that_do_not_fit_are_refused():
    for layer in tf.raw_ops.DynamicLSTM, tf.raw_ops.DynamicGRU:
        for w, b in (floats(7, 12), floats(12)), (floats(12), floats(12)), (floats(5, 12), 0.0):
            with pytest.raises(tf.errors.InvalidArgumentError):
                layer(floats(BATCH, STEPS, WIDTH), w, b)
