"""cuDNN's ops. TensorFlow runs them only on a GPU, so the answers are those of Keras's layers."""

import dataclasses

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from fuseline import errors
from oracle import assert_same
from tf_keras.src.layers.rnn import gru, lstm

tf1 = tf.compat.v1
UNITS, STEPS = 4, 5
LENGTHS = np.int32([5, 2, 1])
FUSED = {"lstm": "DynamicLSTM", "gru": "DynamicGRU", "rnn_tanh": "DynamicRNN"}


def normal(rng, *shape):
    return rng.normal(0, 0.5, shape).astype(np.float32)


@dataclasses.dataclass
class Stack:
    version: int = 3
    mode: str = "lstm"
    layers: int = 1
    directions: int = 1
    time_major: bool = True
    projection: int = 0
    input_mode: str = "linear_input"
    width: int = 3
    dtype: str = "float32"

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.gates = {"lstm": 4, "gru": 3}.get(self.mode, 1)
        self.outputs = self.projection or UNITS
        self.skips = self.input_mode != "linear_input" and self.width == UNITS
        self.matrices, self.biases = [], []
        for i in range(self.layers * self.directions):
            first = 0 if self.skips else self.width
            inputs = first if i < self.directions else self.outputs * self.directions
            shapes = [(UNITS, inputs)] * self.gates + [(UNITS, self.outputs)] * self.gates
            shapes += [(self.projection, UNITS)] * bool(self.projection)
            self.matrices.append([normal(rng, *shape) for shape in shapes])
            self.biases.append([normal(rng, UNITS) for _ in range(2 * self.gates)])
        self.x = normal(rng, len(LENGTHS), STEPS, self.width)
        self.h, self.c = (
            normal(rng, len(self.biases), len(LENGTHS), n) for n in (self.outputs, UNITS)
        )

    def attrs(self):
        direction = "bidirectional" if self.directions == 2 else "unidirectional"
        return {"rnn_mode": self.mode, "input_mode": self.input_mode, "direction": direction}

    def sizes(self):
        return {"num_layers": self.layers, "num_units": UNITS, "input_size": self.width}

    def params(self):
        pieces = {
            name: [piece.astype(self.dtype) for cell in cells for piece in cell]
            for name, cells in [("weights", self.matrices), ("biases", self.biases)]
        }
        if self.version < 3:
            return tf.raw_ops.CudnnRNNCanonicalToParams(**self.sizes(), **pieces, **self.attrs())
        return tf.raw_ops.CudnnRNNCanonicalToParamsV2(
            **self.sizes(), **pieces, **self.attrs(), num_proj=self.projection
        )

    def feeds(self):
        def state(by_cell):  # cuDNN reads it cell by cell, whatever its shape says.
            cells, batch, width = by_cell.shape
            return by_cell if self.time_major else by_cell.reshape(batch, cells, width)

        x = self.x.swapaxes(0, 1) if self.time_major else self.x
        values = {"x": x, "h": state(self.h), "c": state(self.c)}
        return {key: value.astype(self.dtype) for key, value in values.items()} | {"n": LENGTHS}

    def build(self, x, h, c, n, params=None, **more):
        operands = {"input": x, "input_h": h, "input_c": c}
        operands["params"] = self.params() if params is None else params
        if self.version == 3:
            more |= {"sequence_lengths": n, "time_major": self.time_major}
            more["num_proj"] = self.projection
        op = getattr(tf.raw_ops, ["CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"][self.version - 1])
        return op(**operands, **self.attrs(), **more)[: 3 if self.mode == "lstm" else 2]

    def keras_cell(self, i):
        """The cell, and its weights."""
        order = [0, 2, 1, 3] if self.projection else [1, 0, 2] if self.gates == 3 else None

        def joined(pieces, half):
            own = pieces[half * self.gates :][: self.gates]
            return np.concatenate([own[gate] for gate in order or range(self.gates)]).T

        kernel, recurrent = (joined(self.matrices[i], half) for half in (0, 1))
        biases = np.stack([joined(self.biases[i], half) for half in (0, 1)])
        if kernel.size == 0:
            kernel = np.tile(np.eye(UNITS), self.gates)
        if self.projection:
            cell = tf1.nn.rnn_cell.LSTMCell(UNITS, num_proj=self.projection, forget_bias=0)
            return cell, [np.concatenate([kernel, recurrent]), sum(biases), self.matrices[i][-1].T]
        if self.mode == "gru":
            return tf_keras.layers.GRUCell(UNITS), [kernel, recurrent, biases]
        if self.mode == "lstm":
            return tf_keras.layers.LSTMCell(UNITS), [kernel, recurrent, sum(biases)]
        return tf_keras.layers.SimpleRNNCell(UNITS, self.mode[4:]), [kernel, recurrent, sum(biases)]

    def in_keras(self):
        mask = tf.sequence_mask(LENGTHS if self.version == 3 else [STEPS] * 3, STEPS)
        turn = -1 if self.projection else 1  # That cell's state is (c, h).
        x, finals = tf.constant(self.x), []
        for first in range(0, len(self.biases), self.directions):
            sides = []
            for i in range(first, first + self.directions):
                cell, weights = self.keras_cell(i)
                layer = tf_keras.layers.RNN(cell, True, True, i > first, zero_output_for_mask=True)
                layer.build(x.shape)
                layer.set_weights(weights)
                state = [self.h[i], self.c[i]][: 1 + (self.mode == "lstm")][::turn]
                y, *state = layer(x, initial_state=list(map(tf.constant, state)), mask=mask)
                sides.append(y[:, ::-1] if i > first else y)
                finals.append(state[::turn])
            x = tf.concat(sides, 2)
        feeds = self.feeds()
        states = [
            np.reshape(s, feeds[k].shape)
            for k, s in zip("hc", zip(*finals, strict=True), strict=False)
        ]
        return [np.swapaxes(x, 0, 1) if self.time_major else x.numpy(), *states]


class Loaded:
    """A graph over placeholders for `feeds`, whose batch and steps may vary."""

    def __init__(self, folder, build, feeds):
        with tf.Graph().as_default() as graph:
            placeholders = {
                key: tf1.placeholder(value.dtype, self._open_shape(value), key)
                for key, value in feeds.items()
            }
            self.outputs = [tf.identity(y).name for y in build(**placeholders)]
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        names = {"inputs": [f"{key}:0" for key in feeds], "outputs": self.outputs}
        self.fused = fuseline.load(folder / "graph.pb", **names)
        self.unfused = fuseline.load(folder / "graph.pb", fuse=False, **names)

    @staticmethod
    def _open_shape(value):
        return [None if n in (3, 5) and i < 2 else n for i, n in enumerate(value.shape)]

    def check(self, feeds, wanted, **tolerances):
        for model in (self.fused, self.unfused):
            found = model.run({f"{key}:0": value for key, value in feeds.items()})
            for name, value in zip(self.outputs, wanted, strict=True):
                assert_same(found[name], value, **tolerances)

    def refuse(self, feeds, error=errors.InvalidArgumentError):
        for model in (self.fused, self.unfused):
            with pytest.raises(error):
                model.run({f"{key}:0": value for key, value in feeds.items()})


@pytest.mark.parametrize(
    "stack",
    [
        Stack(version=1, layers=2, directions=2),
        Stack(version=1, mode="rnn_tanh", input_mode="auto_select", layers=2),
        Stack(version=2, mode="gru", layers=2),
        Stack(version=2, mode="rnn_relu", directions=2),
        Stack(time_major=False),
        Stack(mode="gru", layers=2, directions=2, time_major=False),
        Stack(projection=2, layers=2, directions=2),
        Stack(input_mode="skip_input", width=UNITS, layers=2),
        Stack(mode="gru", input_mode="auto_select", width=UNITS, directions=2, dtype="float16"),
    ],
    ids=str,
)
def test_each_cell_becomes_a_fused_layer(tmp_path, stack):
    feeds = stack.feeds()
    loaded = Loaded(tmp_path, stack.build, feeds)
    tolerances = {"rtol": 2e-3, "atol": 2e-3} if stack.dtype == "float16" else {}
    loaded.check(feeds, [y.astype(stack.dtype) for y in stack.in_keras()], **tolerances)
    fused = [fusion.op for fusion in loaded.fused.fusions]
    assert fused == [FUSED.get(stack.mode, "DynamicRNN")] * stack.layers * stack.directions
    loaded.refuse(feeds | {"h": np.concatenate([feeds["h"]] * 2, int(stack.time_major))})
    if stack.version == 3:
        for lengths in ([5, 6, 1], [5, -1, 1], [5, 1]):
            loaded.refuse(feeds | {"n": np.int32(lengths)})


@pytest.mark.parametrize(
    ("cell", "vendor", "masked", "backwards"),
    [
        ("lstm", "cuda", False, False),
        ("lstm", "cuda", True, True),
        ("lstm", "rocm", True, False),
        ("gru", "cuda", True, False),
        ("gru", "cuda", False, True),
        ("gru", "rocm", True, True),
    ],
)
def test_what_keras_writes_on_a_gpu(tmp_path, monkeypatch, cell, vendor, masked, backwards):
    build_info = {"is_cuda_build": vendor == "cuda", "is_rocm_build": vendor == "rocm"}
    monkeypatch.setattr(lstm.tf.sysconfig, "get_build_info", lambda: build_info)
    rng = np.random.default_rng(0)
    if cell == "lstm":
        on_gpu, on_cpu, states, bias = lstm.gpu_lstm, lstm.standard_lstm, 2, (16,)
    else:
        on_gpu, on_cpu, states, bias = gru.gpu_gru, gru.standard_gru, 1, (2, 12)
    weights = [normal(rng, *shape) for shape in [(3, bias[-1]), (UNITS, bias[-1]), bias]]
    feeds = {"x": normal(rng, 3, STEPS, 3), "mask": np.arange(STEPS) < LENGTHS[:, None]}

    def layer(function, x, mask, **more):
        zeros = [tf.zeros([tf.shape(x)[0], UNITS])] * states
        constants = map(tf.constant, weights)
        mask = mask if masked else None
        options = {"go_backwards": backwards, "sequence_lengths": None, "return_sequences": True}
        return function(x, *zeros, *constants, mask, False, **options, **more)[1:-1]

    loaded = Loaded(tmp_path, lambda **inputs: layer(on_gpu, **inputs), feeds)
    tensors = {key: tf.constant(value) for key, value in feeds.items()}
    loaded.check(feeds, layer(on_cpu, **tensors, zero_output_for_mask=True))
    assert [fusion.op for fusion in loaded.fused.fusions] == [FUSED[cell]]
    assert not {"Transpose", "ReverseSequence"} & set(loaded.fused.op_counts())


def test_a_checkpoint_of_canonical_weights_restores_the_opaque_ones(tmp_path):
    """As tf.contrib.cudnn_rnn's saver wires it."""
    stack = Stack(version=1, layers=2)
    pieces = [piece for cell in stack.matrices + stack.biases for piece in cell]
    keys = [f"piece_{i}" for i in range(len(pieces))]
    whole = {"tensor_names": keys, "shape_and_slices": [""] * len(keys)}
    tf.raw_ops.SaveV2(prefix=str(tmp_path / "model"), tensors=pieces, **whole)
    feeds = {key: stack.feeds()[key] for key in "xhc"}
    with tf.Graph().as_default():
        variable = tf.raw_ops.VariableV2(shape=None, dtype=tf.float32)
        inputs = [tf1.placeholder(tf.float32, v.shape, key) for key, v in feeds.items()]
        y = stack.build(*inputs, None, tf.identity(variable))[0]
        prefix = tf.constant("model")
        read = tf.raw_ops.RestoreV2(prefix=prefix, dtypes=[tf.float32] * len(keys), **whole)
        params = tf.raw_ops.CudnnRNNCanonicalToParams(
            **stack.sizes(), weights=read[:16], biases=read[16:]
        )
        restore = tf.raw_ops.Assign(ref=variable, value=params, validate_shape=False)
        saver = tf1.train.SaverDef(
            filename_tensor_name=prefix.name, restore_op_name=restore.op.name
        )
        tf1.train.export_meta_graph(str(tmp_path / "model.meta"), saver_def=saver)
    model = fuseline.load(tmp_path / "model.meta", outputs=[y.name])
    assert_same(model.run({f"{k}:0": v for k, v in feeds.items()})[y.name], stack.in_keras()[0])
    assert model.op_counts()["DynamicLSTM"] == 2


def test_parameters_are_taken_apart_as_they_were_joined(tmp_path):
    stack = Stack(layers=2, directions=2, projection=2)
    pieces = [piece for cell in stack.matrices + stack.biases for piece in cell]
    feeds = {"params": np.concatenate([piece.ravel() for piece in pieces])}

    def build(params):
        described = stack.sizes() | stack.attrs() | {"num_proj": 2}
        weights, biases = tf.raw_ops.CudnnRNNParamsToCanonicalV2(
            params=params, num_params_weights=36, num_params_biases=32, **described
        )
        size = tf.raw_ops.CudnnRNNParamsSize(T=tf.float32, S=tf.int32, **described)
        return [*weights, *biases, size]

    Loaded(tmp_path, build, feeds).check(feeds, [*pieces, np.int32([feeds["params"].size])])


def test_dropout_between_layers_is_refused_only_in_training(tmp_path):
    stack = Stack(layers=2)

    def with_dropout(training):
        def build(**inputs):
            return stack.build(**inputs, dropout=0.5, is_training=training)

        return Loaded(tmp_path, build, stack.feeds())

    with_dropout(False).check(stack.feeds(), stack.in_keras())
    with_dropout(True).refuse(stack.feeds(), errors.UnimplementedError)
