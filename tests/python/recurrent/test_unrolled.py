"""Layers that were unrolled, and cells that take one step at a time."""

import collections

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin
from recurrent.stacks import SPECS, WIDTH, StackBuilder, cells, draw_feeds, tf1

STEPS = 4
UNROLLED = SPECS | {"x": (tf.float32, [None, STEPS, WIDTH])}


def fused_ops(twin):
    return collections.Counter(fusion.op for fusion in twin.fused.fusions)


def check_batches(twin):
    rng = np.random.default_rng(0)
    for batch in (1, 6):
        assert twin.check(**draw_feeds(rng, batch, STEPS), rtol=1e-3, atol=1e-4) is not None
    # Whether these are answered depends on the cells.
    for rows, states in [(0, 0), (1, 3), (3, 1), (3, 2)]:
        feeds = draw_feeds(rng, rows, STEPS) | {"state": draw_feeds(rng, states, 1)["state"]}
        twin.check(**feeds, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_static_rnn_is_one_op_for_each_layer(seed):
    builder = StackBuilder(seed)

    def build(x, state, **_):
        steps = tf.unstack(x, axis=1)
        if builder.flip(0.3):
            pair = builder.cell(), builder.cell()
            return tf1.nn.static_bidirectional_rnn(*pair, steps, dtype=tf.float32)
        cell = builder.stacked_cell()
        initial = builder.like(cell.state_size, state) if builder.flip() else None
        return tf1.nn.static_rnn(cell, steps, initial, tf.float32)

    with Twin(build, scramble=seed == 0, **UNROLLED) as twin:
        check_batches(twin)
        assert fused_ops(twin) == builder.expected
        assert twin.fused.declined == []


@pytest.mark.parametrize("implementation", [1, 2])
def test_keras_layers_with_unroll(implementation):
    def build(x, state, **_):
        options = {"unroll": True, "implementation": implementation, "return_sequences": True}
        x = tf_keras.layers.GRU(8, reset_after=implementation == 2, **options)(x, state)
        return tf_keras.layers.Bidirectional(tf_keras.layers.LSTM(3, **options))(x)

    with Twin(build, **UNROLLED) as twin:
        check_batches(twin)
        assert fused_ops(twin) == {"DynamicGRU": 1, "DynamicLSTM": 2}


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_model_of_one_step(kind):
    def build(x, state, **_):
        cell = getattr(tf_keras.layers, f"{kind}Cell")(4)
        return cell(x[:, 0], tf.split(state, 2, 1) if kind == "LSTM" else [state[:, :4]])

    with Twin(build, **UNROLLED) as twin:
        check_batches(twin)
        assert fused_ops(twin) == {f"Dynamic{kind}": 1}


def test_the_cells_of_a_decoder_that_feeds_on_its_output():
    def build(x, state, **_):
        cell = cells.MultiRNNCell([cells.LSTMCell(4), cells.GRUCell(WIDTH)])

        def step(count, token, states):
            output, states = cell(tf.concat([token, x[:, 1]], 1), states)
            return count + 1, tf.nn.softmax(output), states

        start = 0, x[:, 0], tf.nest.map_structure(lambda size: state[:, :size], cell.state_size)
        return tf.while_loop(lambda n, y, _: (n < 5) & (tf.reduce_max(y) < 9), step, start)

    with Twin(build, **UNROLLED) as twin:
        check_batches(twin)
        assert fused_ops(twin) == {"DynamicLSTM": 1, "DynamicGRU": 1}


def test_a_first_c_with_more_rows_than_the_first_input():
    def build(first, second, third, h, c):
        state = cells.LSTMStateTuple(c, h)
        return tf1.nn.static_rnn(cells.LSTMCell(2), [first, second, third], state)

    names = ["first", "second", "third", "h", "c"]
    values = np.random.default_rng(0).normal(size=(5, 3, 2)).astype(np.float32)
    feeds = dict(zip(names, values, strict=True))
    with Twin(build, **dict.fromkeys(names, (tf.float32, [None, 2]))) as twin:
        assert fused_ops(twin) == {"DynamicLSTM": 2}
        assert twin.check(**feeds) is not None
        assert twin.check(**feeds | {"first": values[0, :1], "h": values[3, :1]}) is not None
