"""Inputs that TensorFlow accepts, and that the passes over loops presume will not come."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin

tf1 = tf.compat.v1
cells = tf1.nn.rnn_cell
SEQUENCES = (tf.float32, [None, None, 4])
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_one_row_of_input_meets_a_larger_state_or_mask(kind):
    def build(x, state, mask):
        layer = getattr(tf_keras.layers, kind)(3, return_sequences=True, return_state=True)
        start = [state] * (2 if kind == "LSTM" else 1)
        return layer(x, initial_state=start), layer(x, initial_state=start, mask=mask)

    specs = {"state": (tf.float32, [None, 3]), "mask": (tf.bool, [None, None])}
    with Twin(build, x=SEQUENCES, **specs) as twin:
        assert twin.fused.op_counts()[f"Dynamic{kind}"] == 2
        mask = normal(2, 5) > 0
        assert twin.check(x=normal(1, 5, 4), state=normal(2, 3), mask=mask) is not None
        assert twin.check(x=normal(3, 5, 4), state=normal(2, 3), mask=mask) is None


def test_a_state_of_one_row_grows_to_the_batch_only_if_there_is_a_step():
    def build(x, state):
        cell = tf_keras.layers.GRUCell(3)
        cell.build((None, 4))

        def step(i, h):
            return i + 1, cell(x[i], [h])[0]

        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, state])[1]

    with Twin(build, x=SEQUENCES, state=(tf.float32, [None, 3])) as twin:
        assert twin.fused.op_counts()["DynamicGRU"] == 1
        for steps, rows in [(2, 5), (0, 1)]:
            (h,) = twin.check(x=normal(steps, 5, 4), state=normal(1, 3))
            assert h.shape == (rows, 3)


def test_work_that_left_its_loop_refuses_nothing_if_the_loop_takes_no_step():
    def build(x, other):
        def step(i, total):
            return i + 1, tf.tanh(total + x[i] * other)

        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, other])[1]

    with Twin(build, x=SEQUENCES, other=(tf.float32, [None, 4])) as twin:
        assert twin.check(x=normal(5, 2, 4), other=normal(2, 4)) is not None
        assert twin.check(x=normal(0, 3, 4), other=normal(2, 4)) is not None
        assert twin.check(x=normal(1, 3, 4), other=normal(2, 4)) is None


def test_a_dropout_rate_of_open_shape_may_have_a_number_for_each_unit():
    def build(x, keep):
        cell = cells.DropoutWrapper(cells.GRUCell(4), keep, keep)
        return tf1.nn.dynamic_rnn(cell, x, dtype=tf.float32)

    with Twin(build, x=SEQUENCES, keep=(tf.float32, None)) as twin:
        assert "While" not in twin.fused.op_counts()
        for shape in [(), (4,), (2, 1)]:
            assert twin.check(x=normal(2, 5, 4), keep=np.ones(shape, np.float32)) is not None
