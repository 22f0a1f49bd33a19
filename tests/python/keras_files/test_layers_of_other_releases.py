"""Layers as releases that cannot be installed beside the tests wrote and ran them."""

import shutil

import fuseline
import h5py
import keras
import numpy as np
import pytest
from keras_files.against_keras import padded_steps, randomize, saved
from keras_files.by_hand import BIAS, KERNEL, layer, write_h5

RNG = np.random.default_rng(0)


def answers(path, **inputs):
    fused, unfused = (fuseline.load(path, fuse=fuse).run(inputs) for fuse in (True, False))
    for key in fused:
        np.testing.assert_allclose(fused[key], unfused[key], rtol=1e-4, atol=1e-5)
    return fused


def under_release(path, release):
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = release
    return path


@pytest.mark.parametrize("mode", ["sum", "mul", "ave", "max", "concat", "dot", "cos"])
def test_keras_1_merges_the_models_that_start_a_sequential(mode, tmp_path):
    def branch(name):
        dense = layer("Dense", name, output_dim=3, batch_input_shape=[None, 2])
        return {"class_name": "Sequential", "config": [dense]}

    settings = {"mode_type": "raw", "concat_axis": -1, "dot_axes": [1, 1]}
    merge = layer("Merge", "merge", mode=mode, layers=[branch("a"), branch("b")], **settings)
    weights = {"a": [KERNEL, BIAS], "b": [-KERNEL, BIAS]}
    x, y = np.float32(RNG.normal(size=(2, 4, 2)))
    found = answers(write_h5(tmp_path / "m.h5", [merge], weights, "1.2.2"), a_input=x, b_input=y)
    a, b = x @ KERNEL + BIAS, BIAS - y @ KERNEL
    dot = lambda u, v: (u * v).sum(1, keepdims=True)  # noqa: E731
    wanted = {
        "sum": a + b,
        "mul": a * b,
        "ave": (a + b) / 2,
        "max": np.maximum(a, b),
        "concat": np.hstack([a, b]),
        "dot": dot(a, b),
        "cos": (dot(a, b) / np.sqrt(dot(a, a) * dot(b, b)))[:, None],
    }
    np.testing.assert_allclose(found["output_0"], wanted[mode], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("filters_first", [False, True])
@pytest.mark.parametrize("backend", ["tensorflow", "theano"])
def test_keras_1_convolution(backend, filters_first, tmp_path):
    x, kernel = (np.float32(RNG.normal(size=shape)) for shape in [(1, 5, 3), (2, 1, 3, 4)])
    settings = {"nb_filter": 4, "filter_length": 2, "border_mode": "same", "bias": False}
    layers = [layer("Convolution1D", "c", batch_input_shape=[None, 5, 3], **settings)]
    stored = kernel.transpose(3, 2, 0, 1) if filters_first else kernel
    path = write_h5(tmp_path / "m.h5", layers, {"c": [stored]}, "1.1.0")
    neighbour = np.pad(x, [(0, 0), (0, 1), (0, 0)])[:, 1:]
    if backend == "theano":
        neighbour = np.pad(x, [(0, 0), (1, 0), (0, 0)])[:, :-1]
        with h5py.File(path, "r+") as file:
            file.move("model_weights/c/w0:0", "model_weights/c/c_W")
            file["model_weights/c"].attrs["weight_names"] = [np.bytes_("c_W")]
    wanted = x @ kernel[0, 0] + neighbour @ kernel[1, 0]
    np.testing.assert_allclose(answers(path, c_input=x)["output_0"], wanted, rtol=1e-4, atol=1e-5)


def test_masks_in_early_keras_3(tmp_path):
    L, a, b = keras.layers, keras.Input((6, 4), name="a"), keras.Input((6, 4), name="b")
    x, y = L.Masking()(a), L.Masking()(b)
    attention = L.MultiHeadAttention(2, 3, use_bias=False, dropout=0.1)
    outputs = {
        "product": L.Multiply()([x, y]),
        "mean": L.GlobalAveragePooling1D()(L.Add()([x, y])),
        "attention": attention(L.Masking()(a), b),
        "one_hot": L.CategoryEncoding(3, "one_hot")(keras.ops.argmax(a[:, :1, :3], 2)),
    }
    model = keras.Model([a, b], outputs)
    randomize(model, RNG)
    a, b = padded_steps(RNG, 3, 6, 4), padded_steps(RNG, 3, 6, 4)
    found = answers(under_release(saved(model, tmp_path, "h5"), "3.3.3"), a=a, b=b)

    np.testing.assert_allclose(found["product"], a * b, rtol=1e-6)
    np.testing.assert_allclose(found["mean"], (a + b).mean(1), rtol=1e-4, atol=1e-6)
    # A masked query weighs all the values alike, as a query of zeros does.
    np.testing.assert_allclose(found["attention"], attention(a, b), rtol=1e-4, atol=1e-5)
    assert found["one_hot"].shape == (3, 1, 3)


def test_grouped_query_attention_under_its_exported_name(tmp_path):
    x = keras.Input((3, 4), name="x")
    model = keras.Model(x, keras.layers.GroupQueryAttention(3, 4, 2)(x, x))
    config = saved(model, tmp_path).with_name("unzipped") / "config.json"
    shutil.unpack_archive(tmp_path / "model.keras", config.parent, "zip")
    config.write_text(config.read_text().replace("GroupedQuery", "GroupQuery"))
    x = padded_steps(RNG, 2, 3, 4)
    np.testing.assert_allclose(answers(config.parent, x=x)["output_0"], model(x), atol=1e-5)


def test_gelu_before_keras_had_one_is_refused(tmp_path):
    layers = [layer("Activation", "a", activation="gelu", batch_input_shape=[None, 2])]
    with pytest.raises(fuseline.errors.UnimplementedError, match="the author's own function"):
        fuseline.load(write_h5(tmp_path / "m.h5", layers, {}, "2.2.4"))


def test_tensorflow_op_layers(tmp_path):
    def op(name, kind, constants, **attrs):
        node = {"op": kind, "attr": attrs}
        return layer("TensorFlowOpLayer", name, node_def=node, constants=constants)

    layers = [
        layer("InputLayer", "x", batch_input_shape=[None, 1, 3], dtype="int64"),
        op("a", "Mul", {"0": 2}, T={"type": "DT_INT64"}),
        op("b", "Cast", {}, DstT={"type": "DT_DOUBLE"}),
        op("c", "Squeeze", {}, squeeze_dims={"list": {"i": ["1"]}}),
        op("d", "MirrorPad", {"1": [[0, 0], [1, 0]]}, mode={"s": "UkVGTEVDVA=="}),
        op("e", "AddV2", {"1": 0.1}, T={"type": "DT_DOUBLE"}),
    ]
    found = answers(write_h5(tmp_path / "m.h5", layers, {}, "2.4.0"), x=[[[1, 2, 3]]])
    assert found["output_0"].tolist() == [[4.1, 2.1, 4.1, 6.1]]
    layers[-1] = op("e", "ReadFile", {})
    with pytest.raises(fuseline.errors.UnimplementedError, match="ReadFile"):
        fuseline.load(write_h5(tmp_path / "m.h5", layers, {}, "2.4.0"))
