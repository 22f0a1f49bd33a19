"""Files of releases that cannot be installed beside the tests, against their definitions."""

import fuseline
import h5py
import numpy as np
import pytest
from fuseline import errors
from keras_files.by_hand import BIAS, DENSE, KERNEL, answer_of, layer, write_h5

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(2, 4, 3)))
W, U, B = (np.float32(RNG.normal(size=shape)) for shape in [(3, 8), (2, 8), 8])
SHAPE = {"batch_input_shape": [None, None, 3]}


def lstm(x, gate):
    h = c = np.zeros((len(x), 2))
    for step in x.transpose(1, 0, 2):
        i, f, g, o = np.split(step @ W + h @ U + B, 4, axis=1)
        c = gate(f) * c + gate(i) * np.tanh(g)
        h = gate(o) * np.tanh(c)
    return h


def old_sequential(*layers):
    return {"class_name": "Sequential", "config": layers}


def assert_answers(path, want, x=X):
    for fuse in (False, True):
        model = fuseline.load(path, fuse=fuse)
        found = model.run({next(iter(model.inputs)): x})["output_0"]
        np.testing.assert_allclose(found, want, rtol=1e-4, atol=1e-5)
    return model


@pytest.mark.parametrize(("release", "slope"), [("2.2.4-tf", 1 / 5), ("3.3.3", 1 / 6)])
def test_hard_sigmoid_in_a_model_with_no_input_shape(release, slope, tmp_path):
    settings = {"units": 2, "activation": "tanh", "recurrent_activation": "hard_sigmoid"}
    path = write_h5(tmp_path / "m.h5", [layer("LSTM", "a", **settings)], {"a": [W, U, B]}, release)
    model = assert_answers(path, lstm(X, lambda x: np.clip(slope * x + 0.5, 0, 1)))
    assert list(model.inputs["a_input"].shape) == [None, None, 3]
    assert [(fusion.op, fusion.scope) for fusion in model.fusions] == [("DynamicLSTM", "a")]


@pytest.mark.parametrize("consume_less", ["cpu", "gpu"])
def test_keras_1_orders_its_gates_by_how_it_computes(consume_less, tmp_path):
    settings = {"output_dim": 2, "activation": "tanh", "inner_activation": "sigmoid", **SHAPE}
    layers = [layer("LSTM", "a", consume_less=consume_less, dropout_W=0.5, **settings)]
    by_gate = [np.split(whole, 4, axis=-1)[gate] for gate in (0, 2, 1, 3) for whole in (W, U, B)]
    weights = {"a": [W, U, B] if consume_less == "gpu" else by_gate}
    path = write_h5(tmp_path / "m.h5", layers, weights, "1.2.2")
    assert_answers(path, lstm(X, lambda x: 1 / (1 + np.exp(-x))))


def test_cudnn_transposes_each_gate_and_has_two_biases(tmp_path):
    def packed(whole):
        return np.hstack([gate.T.reshape(gate.shape) for gate in np.split(whole, 4, axis=1)])

    weights = {"a": [packed(W), packed(U), np.hstack([B - 1, np.ones_like(B)])]}
    path = write_h5(
        tmp_path / "m.h5", [layer("CuDNNLSTM", "a", units=2, **SHAPE)], weights, "2.2.4"
    )
    assert len(assert_answers(path, lstm(X, lambda x: 1 / (1 + np.exp(-x)))).fusions) == 1


@pytest.mark.parametrize(("release", "padding"), [("2.3.1", 2), ("2.2.4-tf", 0)])
def test_a_masked_step_of_bidirectional(release, padding, tmp_path):
    inner = layer("SimpleRNN", "rnn", units=1, use_bias=False, return_sequences=True)
    layers = [
        layer("Masking", "masking", mask_value=float("-inf"), batch_input_shape=[None, 2, 1]),
        layer("Bidirectional", "both", layer=inner, merge_mode="concat"),
    ]
    path = write_h5(tmp_path / "m.h5", layers, {"both": [np.ones((1, 1), "f4")] * 4}, release)
    assert_answers(path, [[[2, 2], [padding, 0]]], np.float32([[[2], [-np.inf]]]))


def test_theano_mirrors_kernels(tmp_path):
    conv = layer("Conv1D", "conv", filters=1, kernel_size=[2], use_bias=False, **SHAPE)
    kernel = np.float32([[[1], [0], [0]], [[0], [0], [0]]])
    path = write_h5(tmp_path / "m.h5", [conv], {"conv": [kernel]}, "2.1.2")
    assert_answers(path, X[:, :-1, :1])
    with h5py.File(path, "r+") as file:
        file.attrs["backend"] = b"theano"
    assert_answers(path, X[:, 1:, :1])


def test_the_batch_that_built_a_model_does_not_bind_it(tmp_path):
    layers = [layer("InputLayer", "dense_input", batch_shape=[32, 2]), DENSE]
    path = write_h5(tmp_path / "m.h5", layers, {"dense": [KERNEL, BIAS]}, "3.5.0")
    assert answer_of(fuseline.load(path)) == [6, 7, 8]


@pytest.mark.parametrize("release", ["1.2.2", "2.1.5"])
def test_an_old_sequential_in_a_sequential_has_no_name(release, tmp_path):
    layers = [old_sequential(DENSE), layer("Dropout", "dropout")]
    path = write_h5(tmp_path / "m.h5", layers, {"inner": [KERNEL, BIAS], "dropout": []}, release)
    assert_answers(path, [[6, 7, 8]], [[1, 1]])


def write_tower(path, release, names, first="dense", width=1):
    """Lists x + 1 and then 3 * x, for a tower of an inner model and the layer dense_1."""

    def dense(name, units):
        return layer("Dense", name, units=units, batch_input_shape=[None, 1])

    base = layer("Sequential", "base", layers=[dense(first, 1)])
    tower = layer("Sequential", "tower", layers=[base, dense("dense_1", width)])
    weights = [np.float32(values) for values in ([[1]], [1], [[3] * width], [0] * width)]
    with h5py.File(write_h5(path, [tower], {"tower": weights}, release), "r+") as file:
        file["model_weights/tower"].attrs["weight_names"] = names
        for i, name in enumerate(names):
            file["model_weights/tower"].move(f"w{i}:0", name)
    return path


def scoped(*scopes):
    return [f"{scope}/{name}:0" for scope in scopes for name in ("kernel", "bias")]


@pytest.mark.parametrize(
    ("release", "first", "names", "is_frozen"),
    [
        ("2.2.4", "dense", scoped("dense_1", "dense"), True),
        ("2.2.4", "dense", scoped("dense_1", "dense_1_1"), False),
        ("2.0.8", "dense", scoped("dense_1_1", "dense_1"), True),
        ("2.1.6", "block/dense", scoped("dense_1_2", "block/dense_2"), True),
        ("1.2.2", "dense", ["dense_1_W:0", "dense_1_b:0", "dense_W_1:0", "dense_b_1:0"], True),
        ("1.0.8", "dense", ["dense_1_W", "dense_1_b", "dense_W", "dense_b"], True),
        ("1.2.2", "dense", ["dense_W", "dense_b", "dense_1_W", "dense_1_b"], False),
    ],
)
def test_names_show_a_frozen_model_that_its_config_does_not(
    release, first, names, is_frozen, tmp_path
):
    path = write_tower(tmp_path / "m.h5", release, names, first)
    assert_answers(path, [[2 * 3 + 1 if is_frozen else (2 + 1) * 3]], [[2]])


def test_renamed_layers_are_refused_only_if_two_orders_fit(tmp_path):
    names = scoped("one", "other")
    with pytest.raises(errors.UnimplementedError, match=r"'tower'.*'base' in it was frozen"):
        fuseline.load(write_tower(tmp_path / "m.h5", "2.2.4", names))
    assert_answers(write_tower(tmp_path / "m.h5", "2.2.4", names, width=2), [[9, 9]], [[2]])
    assert_answers(write_tower(tmp_path / "m.h5", "2.15.0", names), [[9]], [[2]])


def test_merged_models_share_inputs_and_lose_their_masks(tmp_path):
    def merge(name, mode, *branches):
        return layer("Merge", name, mode=mode, layers=branches)

    rows = {"input_dim": 2, "output_dim": 1, "mask_zero": True}
    a, b = (old_sequential(layer("Embedding", name, **rows)) for name in "ab")
    total = old_sequential(layer("SimpleRNN", "total", output_dim=1, bias=False))
    layers = [merge("outer", "sum", old_sequential(merge("inner", "mul", a, b)), b), total]
    table, one = np.float32([[10], [2]]), np.ones((1, 1), "f4")
    weights = {"a": [table], "b": [table], "sequential_5": [one, one]}
    model = fuseline.load(write_h5(tmp_path / "m.h5", layers, weights, "1.2.2"))
    found = model.run({"a_input": [[1, 0]], "b_input": [[1, 1]]})["output_0"]
    assert found.item() == (2 * 2 + 2) + (10 * 2 + 2)


def test_unknown_classes_are_listed_together(tmp_path):
    layers = [
        DENSE,
        layer("Lambda", "square", function=["4wEAAAA=", None, None]),
        layer("TimeDistributed", "each", layer=layer("CRF", "crf")),
        layer("Attention", "pooling", step_dim=5),
    ]
    listed = r"CRF \('crf'\), Lambda \('square'\), a custom Attention \('pooling'\)"
    with pytest.raises(errors.UnimplementedError, match=f"{listed}.*never executed.*SavedModel"):
        fuseline.load(write_h5(tmp_path / "m.h5", layers, {}))


def test_unknown_settings_are_listed_together_unless_they_are_off(tmp_path):
    def load(**settings):
        layers = [DENSE, layer("Masking", "a", **settings), layer("Masking", "b", **settings)]
        return fuseline.load(write_h5(tmp_path / "m.h5", layers, {"dense": [KERNEL, BIAS]}))

    assert answer_of(load(gain=None, squash=False, gain_initializer="ones")) == [6, 7, 8]
    with pytest.raises(errors.UnimplementedError, match=r"gain=2 of layer 'a'.*2 of layer 'b'"):
        load(gain=2)


def test_a_standard_name_with_other_weights(tmp_path):
    with pytest.raises(errors.UnimplementedError, match=r"'dense'.*found 3.*custom layer"):
        fuseline.load(write_h5(tmp_path / "m.h5", [DENSE], {"dense": [KERNEL, BIAS, BIAS]}))


def test_limits_on_the_graph(tmp_path):
    nested = DENSE
    for depth in range(9):
        nested = layer("Sequential", f"level{depth}", layers=[nested])
    path = write_h5(tmp_path / "m.h5", [nested], {"level8": [KERNEL, BIAS]})
    assert list(fuseline.load(path).inputs) == ["level8_input"]
    for limit in "nesting_depth", "nodes":
        with pytest.raises(errors.ResourceExhaustedError, match=f"{limit}=8"):
            fuseline.load(path, limits=fuseline.Limits(**{limit: 8}))
