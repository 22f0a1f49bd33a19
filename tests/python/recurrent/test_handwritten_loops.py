"""Loops that no standard layer of this TensorFlow writes: older Keras's, and people's own."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin, tf1, weights

cells = tf1.nn.rnn_cell
UNITS = 3
SEQUENCES = (tf.float32, [None, None, UNITS])
LENGTHS = (tf.int32, [None])
X = np.random.default_rng(0).normal(size=(4, 5, UNITS)).astype(np.float32)
N = np.int32([3, 0, 4, 1])


def fused_ops(twin):
    return sorted(fusion.op for fusion in twin.fused.fusions)


def old_keras_rnn(step, x, state_count):
    """As Keras 1 wrote it: arrays of open shape, and the last output read back from the list."""
    zeros = tf.tile(tf.reduce_sum(tf.zeros_like(x), (1, 2))[:, None], [1, UNITS])
    x = tf.transpose(x, [1, 0, 2])
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)

    def body(time, outputs, *states):
        states = step(inputs.read(time), *states)
        return time + 1, outputs.write(time, states[0]), *states

    outputs = tf.TensorArray(tf.float32, steps, infer_shape=False, clear_after_read=False)
    start = [0, outputs] + [zeros] * state_count
    end, outputs, *_ = tf.while_loop(lambda time, *_: time < steps, body, start)
    y = tf.ensure_shape(outputs.stack(), [None, None, UNITS])
    return tf.transpose(y, [1, 0, 2]), outputs.read(end - 1)


def hard_sigmoid(x):
    return tf.clip_by_value(0.2 * x + 0.5, 0, 1)


def test_older_keras_with_the_input_multiplied_before_the_loop():
    def layer(x):
        ones = tf.tile(tf.ones_like(tf.reshape(x[:, 0, 0], (-1, 1))), (1, UNITS))
        recurrent = [weights(UNITS, UNITS) for _ in range(4)]

        def step(z, h, c):
            shares = tf.split(z, 4, 1)
            i, f, g, o = (z + (h * ones) @ r for z, r in zip(shares, recurrent, strict=True))
            c = hard_sigmoid(f) * c + hard_sigmoid(i) * tf.tanh(g)
            return hard_sigmoid(o) * tf.tanh(c), c

        return old_keras_rnn(step, tf.einsum("bti,ij->btj", x, weights(UNITS, 4 * UNITS)), 2)

    with Twin(lambda x: layer(layer(x)[0]), control_flow=1, x=SEQUENCES) as twin:
        assert twin.check(x=X) is not None
        assert twin.check(x=X[:, :0]) is None
        assert fused_ops(twin) == ["DynamicLSTM"] * 2
        assert "While" not in twin.fused.op_counts()


def test_gates_that_also_read_a_context_and_a_second_sequence():
    def build(x, context):
        w, r = weights(3 * UNITS, 3 * UNITS), weights(UNITS, 3 * UNITS)

        def step(row, h):
            xr, xu, xc = tf.split(tf.concat([row, context, tf.abs(row)], 1) @ w, 3, 1)
            hr, hu, hc = tf.split(h @ r, 3, 1)
            update = tf.nn.relu6(xu + hu + 3) / 6
            return [h + update * (tf.tanh(xc + tf.nn.relu6(xr + hr + 3) / 6 * hc) - h)]

        return old_keras_rnn(step, x, 1)

    with Twin(build, x=SEQUENCES, context=(tf.float32, [None, UNITS])) as twin:
        assert twin.check(x=X, context=X[:, 0]) is not None
        assert twin.check(x=X, context=X[:3, 0]) is None
        assert twin.check(x=X, context=X[:1, 0]) is None
        assert fused_ops(twin) == ["DynamicGRU"]


def test_older_keras_repeats_its_initial_state_until_the_mask_lets_a_step_through():
    def build(x, mask, h0):
        cell = cells.GRUCell(UNITS)

        def step(h, inputs):
            return tf1.where(tf.tile(inputs[1], [1, UNITS]), cell(inputs[0], h)[0], h)

        cell.build(h0.shape)
        y = tf.scan(step, (x, mask), h0)
        return y, y[-1]

    specs = {"mask": (tf.bool, [4, None, 1]), "h0": (tf.float32, [None, UNITS])}
    with Twin(build, x=(tf.float32, [4, None, UNITS]), **specs) as twin:
        mask = np.bool_([[0, 1, 0, 1, 0], [0, 0, 0, 1, 1], [1, 1, 0, 1, 0], [1, 0, 0, 1, 0]])
        assert twin.check(x=X, mask=mask[..., None], h0=-X[0]) is not None
        assert twin.fused.op_counts() == {"DynamicGRU": 1}


class BlockCell(cells.RNNCell):
    output_size = UNITS

    def __init__(self, is_gru):
        super().__init__()
        self.is_gru = is_gru

    @property
    def state_size(self):
        return UNITS if self.is_gru else (UNITS, UNITS)

    def call(self, x, state):
        if self.is_gru:
            matrices = {"w_ru": weights(2 * UNITS, 2 * UNITS), "w_c": weights(2 * UNITS, UNITS)}
            biases = {"b_ru": weights(2 * UNITS), "b_c": weights(UNITS)}
            h = tf.raw_ops.GRUBlockCell(x=x, h_prev=state, **matrices, **biases).h
            return h, h
        step = tf.raw_ops.LSTMBlockCell(x=x, cs_prev=state[0], h_prev=state[1], **block_weights())
        return step.h, (step.cs, step.h)


def block_weights():
    peepholes = {name: weights(UNITS) for name in ("wci", "wcf", "wco")}
    options = {"use_peephole": True, "cell_clip": 0.6}
    return {"w": weights(2 * UNITS, 4 * UNITS), "b": weights(4 * UNITS), **peepholes, **options}


def test_block_cells_of_both_kinds_in_one_loop():
    def build(x, n):
        stack = cells.MultiRNNCell([BlockCell(is_gru) for is_gru in (True, False, True, False)])
        return tf1.nn.dynamic_rnn(stack, x, n, dtype=tf.float32)

    with Twin(build, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.check(x=X, n=N) is not None
        assert fused_ops(twin) == ["DynamicGRU"] * 2 + ["DynamicLSTM"] * 2


@pytest.mark.parametrize("op", ["BlockLSTM", "BlockLSTMV2"])
def test_a_block_layer_that_runs_to_the_end(op):
    def build(x):
        steps = tf.cast(tf.shape(x)[0], tf.int64)
        start = {"cs_prev": x[0], "h_prev": -x[0]}
        layer = getattr(tf.raw_ops, op)(seq_len_max=steps, x=x, **start, **block_weights())
        return layer.h, layer.cs[-1]

    with Twin(build, x=SEQUENCES) as twin:
        assert twin.check(x=X) is not None
        assert fused_ops(twin) == ["DynamicLSTM"]


def test_a_block_layer_that_stops_early():
    def build(x, steps):
        start = {"cs_prev": x[0], "h_prev": -x[0]}
        return tf.raw_ops.BlockLSTM(seq_len_max=steps, x=x, **start, **block_weights()).h

    with Twin(build, x=SEQUENCES, steps=(tf.int64, [])) as twin:
        for steps in (0, 2, 4):
            assert twin.check(x=X, steps=np.int64(steps)) is not None
        with pytest.raises(fuseline.errors.InvalidArgumentError, match="within the sequence"):
            twin.run(twin.fused, x=X, steps=np.int64(5))  # TensorFlow aborts on this.
        assert fused_ops(twin) == ["DynamicLSTM"]


def test_a_block_layer_whose_states_are_gathered_at_each_length():
    def build(x, n):
        c, h = x[0], -x[0]
        steps = tf.cast(tf.reduce_max(n), tf.int64)
        layer = tf.raw_ops.BlockLSTM(seq_len_max=steps, x=x, cs_prev=c, h_prev=h, **block_weights())
        mask = tf.transpose(tf.sequence_mask(n, tf.shape(x)[0], tf.float32), [1, 0])
        y = layer.h * tf.tile(tf.expand_dims(mask, -1), [1, 1, UNITS])
        ends = tf.stack([n, tf.range(tf.shape(x)[1])], 1)
        histories = [tf.concat([tf.expand_dims(a, 0), b], 0) for a, b in [(c, layer.cs), (h, y)]]
        return y, [tf.gather_nd(history, ends) for history in histories]

    with Twin(build, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.check(x=X, n=np.int32([3, 0, 2, 1, 3])) is not None
        assert twin.check(x=X, n=np.int32([3, -1, 2, 1, 3])) is None
        assert twin.check(x=X, n=np.int32([3])) is None
        assert fused_ops(twin) == ["DynamicLSTM"]
        assert "GatherNd" not in twin.fused.op_counts()


def test_a_fed_batch_size_whose_shape_the_file_does_not_declare():
    def build(x, batch):
        start = tf.tile(weights(1, UNITS), [batch, 1])
        return tf1.nn.dynamic_rnn(cells.GRUCell(UNITS), x, tf.fill([batch], 2), start)

    with Twin(build, control_flow=1, x=SEQUENCES, batch=(tf.int32, None)) as twin:
        assert twin.check(x=X, batch=np.int32(4)) is not None
        assert twin.check(x=X, batch=np.int32([4])) is None
        assert fused_ops(twin) == ["DynamicGRU"]


def test_a_row_choice_that_leaves_its_loop_still_refuses_another_batch():
    def build(x, flags):
        return tf.map_fn(lambda row: tf1.where(flags, row, -row), x)

    with Twin(build, x=SEQUENCES, flags=(tf.bool, [None])) as twin:
        assert twin.check(x=X, flags=np.bool_([1, 0, 0, 1, 1])) is not None
        assert twin.check(x=X, flags=np.bool_([1])) is None
        assert "While" not in twin.fused.op_counts()


def test_lengths_that_are_constants():
    def build(x):
        pair = cells.BasicLSTMCell(2), cells.GRUCell(2)
        return tf1.nn.bidirectional_dynamic_rnn(*pair, x, N, dtype=tf.float32)

    with Twin(build, control_flow=1, x=(tf.float32, X.shape)) as twin:
        assert twin.check(x=X) is not None
        assert twin.fused.op_counts() == {"DynamicLSTM": 1, "DynamicGRU": 1}


@pytest.mark.parametrize(
    ("read", "fuses"),
    [
        (lambda x, t: x[:, t], True),
        (lambda x, t: tf.gather(x, t, axis=1), True),
        (lambda x, t: x[:, t - 1], False),
        (lambda x, t: x[::-1, t], False),
    ],
)
def test_a_loop_that_indexes_its_input_and_has_its_own_length_test(read, fuses):
    def build(x, n):
        cell = cells.GRUCell(UNITS)
        cell.build(x.shape[1:])

        def body(t, h):
            return t + 1, tf1.where(t > n, h, cell(read(x, t), h)[0])

        return tf.while_loop(lambda t, _: t < tf.shape(x)[1], body, [0, x[:, 0]])

    with Twin(build, control_flow=1, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.check(x=X, n=N) is not None
        assert twin.check(x=X, n=N[:1]) is None
        assert ("While" not in twin.fused.op_counts()) == fuses


def test_layers_that_pack_all_their_states_into_one_tensor():
    def build(x, n):
        layers = [cells.BasicLSTMCell(units, state_is_tuple=False) for units in (2, 4)]
        stack = cells.MultiRNNCell([*layers, cells.GRUCell(1)], state_is_tuple=False)
        return tf1.nn.dynamic_rnn(stack, x, n, dtype=tf.float32)

    with Twin(build, control_flow=1, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.check(x=X, n=N) is not None
        assert fused_ops(twin) == ["DynamicGRU", "DynamicLSTM", "DynamicLSTM"]


class AttentionGatedCell(cells.RNNCell):
    state_size = output_size = UNITS

    def call(self, step, h):
        x, score = step[:, :-1], step[:, -1:]
        gates = tf.concat([x, h], 1) @ weights(2 * UNITS - 1, 2 * UNITS) + weights(2 * UNITS)
        reset, update = tf.split(tf.sigmoid(gates), 2, 1)
        candidate = tf.tanh(tf.concat([x, reset * h], 1) @ weights(2 * UNITS - 1, UNITS))
        h = (1 - update * score) * h + update * score * candidate
        return h, h


@pytest.mark.parametrize("dialect", [1, 2])
def test_a_gru_whose_update_gate_is_scaled_by_attention(dialect):
    def build(x, n):
        below = cells.ResidualWrapper(cells.GRUCell(UNITS))
        stack = cells.MultiRNNCell([below, AttentionGatedCell()])
        return tf1.nn.dynamic_rnn(stack, x, n, dtype=tf.float32)

    with Twin(build, control_flow=dialect, x=SEQUENCES, n=LENGTHS) as twin:
        for lengths in (N, N * 9, -N):
            assert twin.check(x=X, n=lengths) is not None
        assert twin.check(x=X, n=N[:1]) is None
        assert fused_ops(twin) == ["DynamicGRU"] * 2
        assert "While" not in twin.fused.op_counts()


def test_lengths_that_are_a_squeezed_column():
    def build(x, n):
        stack = [cells.LSTMCell(UNITS), cells.ResidualWrapper(cells.LSTMCell(UNITS))]
        return tf1.nn.dynamic_rnn(cells.MultiRNNCell(stack), x, tf.squeeze(n), dtype=tf.float32)

    with Twin(build, x=SEQUENCES, n=(tf.int32, [None, 1])) as twin:
        assert fused_ops(twin) == ["DynamicLSTM"] * 2
        assert "While" not in twin.fused.op_counts()
        for rows, lengths in [(X, N), (X[:1], N[:1]), (X, N[:1])]:
            assert twin.check(x=rows, n=lengths[:, None]) is not None
        assert twin.check(x=X[:1], n=N[:, None]) is None


def test_simple_cells_among_others_in_one_loop_and_as_keras_writes_them():
    def build(x, n):
        kinds = [cells.BasicRNNCell, cells.LSTMCell, cells.GRUCell, cells.BasicRNNCell]
        stack = cells.MultiRNNCell([kind(UNITS) for kind in kinds])
        y, _ = tf1.nn.dynamic_rnn(stack, x, n, dtype=tf.float32)
        layer = tf_keras.layers.SimpleRNN(3, "relu", return_sequences=True)
        return tf_keras.layers.Bidirectional(layer)(y, mask=x[..., 0] > 0)

    with Twin(build, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.fused.op_counts()["DynamicRNN"] == 4
        assert "While" not in twin.fused.op_counts()
        assert twin.check(x=X, n=N) is not None


def test_keras_over_ragged_rows():
    def build(x, n):
        rows = tf.RaggedTensor.from_tensor(x, n)
        y = tf_keras.layers.LSTM(UNITS, return_sequences=True)(rows)
        return y.flat_values, tf_keras.layers.GRU(UNITS, go_backwards=True)(rows)

    with Twin(build, x=SEQUENCES, n=LENGTHS) as twin:
        assert twin.check(x=X, n=N) is not None
        assert fused_ops(twin) == ["DynamicGRU", "DynamicLSTM"]


def test_an_input_whose_shape_the_file_does_not_declare():
    def build(x, n):
        x = tf.identity(x)
        x.set_shape([None, None, UNITS])
        return tf1.nn.dynamic_rnn(cells.LSTMCell(UNITS), x, n, dtype=tf.float32)

    with Twin(build, control_flow=1, x=(tf.float32, None), n=(tf.int32, None)) as twin:
        assert twin.check(x=X, n=N) is not None
        assert twin.check(x=X[..., :2], n=N) is None
        assert twin.check(x=X, n=np.int32(2)) is not None
        assert twin.check(x=X[0], n=N) is None
        assert twin.check(x=X, n=N[None]) is None
        assert fused_ops(twin) == ["DynamicLSTM"]
