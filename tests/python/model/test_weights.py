"""A loaded model has each of its weights in memory once."""

import json
import shutil
import subprocess
import sys

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

# Matrices from 0.25 to 8 MB, as each size takes another way through the allocator.
WIDTHS = [1024, 2048, 1024, 1024, 512, 512, 1000, 512, 512, 256, 256, 1024, 1536, 1]
SPEC = tf.TensorSpec([None, WIDTHS[0]], name="x")
X = np.random.default_rng(0).normal(size=(3, WIDTHS[0])).astype("f")

# Prints the memory that is held after the load, and after each further signature.
MEASURE = """
import json, re, sys
import fuseline

def resident():
    return 1024 * int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])

before = resident()
models = [fuseline.load(sys.argv[1], threads=1)]
held = [resident() - before]
for name in models[0].signatures:
    models.append(models[0].with_signature(name))
    held.append(resident() - before)
print(json.dumps(held))
"""


def memory_held(path):
    command = [sys.executable, "-c", MEASURE, path]
    return np.array(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


@pytest.fixture(scope="module")
def network():
    x = hidden = keras.Input(WIDTHS[:1], name="x")
    for i, width in enumerate(WIDTHS[1:]):
        hidden = keras.layers.Dense(width, [None, "relu", "gelu"][i % 3])(hidden)
        if i < 2:  # Before an activation, and after one.
            hidden = keras.layers.BatchNormalization()(hidden)
    return keras.Model(x, hidden)


def save_frozen(network, path):
    function = tf.function(network).get_concrete_function(SPEC)
    path.write_bytes(
        convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString()
    )


def save_with_signatures(network, path):
    first = keras.Model(network.input, network.layers[1].output)
    functions = {
        "serving_default": lambda x: {"y": network(x)},
        "first": lambda x: {"y": first(x)},
        "squashed": lambda x: {"y": tf.sigmoid(network(x))},
    }
    module = tf.Module()
    module.weights = [weight.value for weight in network.weights]
    signatures = {name: tf.function(f).get_concrete_function(SPEC) for name, f in functions.items()}
    tf.saved_model.save(module, str(path), signatures)


def export(network, path):
    network.export(str(path), verbose=False)


def save_compiled(network, path):
    save_with_signatures(network, path.with_name("original"))
    fuseline.load(path.with_name("original")).save(path)


@pytest.mark.parametrize("save", [save_frozen, save_with_signatures, export, save_compiled])
def test_dense_layers_hold_little_more_than_their_weights(network, save, tmp_path):
    save(network, tmp_path / "model")
    ratios = memory_held(tmp_path / "model") / (4 * network.count_params())
    assert ratios.min() > 0.95 and ratios.max() <= 1.15, ratios


def test_a_layer_over_one_hot_vectors_holds_its_weights_once(tmp_path):
    ids, numbers = keras.Input((1,), dtype="int32"), keras.Input((8,))
    parts = [keras.layers.CategoryEncoding(size, "one_hot")(ids) for size in (30_000, 20_000)]
    hidden = keras.layers.Dense(256)(keras.layers.Concatenate()([parts[0], numbers, parts[1]]))
    network = keras.Model([ids, numbers], hidden)
    export(network, tmp_path / "model")
    assert len(fuseline.load(tmp_path / "model").fusions) == 2
    ratios = memory_held(tmp_path / "model") / (4 * network.count_params())
    assert ratios.min() > 0.95 and ratios.max() <= 1.15, ratios


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16])
@pytest.mark.parametrize("fuse", [True, False])
def test_later_signatures_get_packed_weights_back_without_the_files(dtype, fuse, tmp_path):
    module = tf.Module()
    module.w = tf.Variable(tf.cast(X.reshape(-1, 48), dtype))
    spec = tf.TensorSpec([2, 64], name="x")
    functions = {
        "serving_default": lambda x: {"y": tf.cast(tf.cast(x, dtype) @ module.w, tf.float32)},
        "rows": lambda x: {"y": tf.cast(tf.gather(module.w, tf.argsort(x)), tf.float32)},
    }
    signatures = {name: tf.function(f).get_concrete_function(spec) for name, f in functions.items()}
    tf.saved_model.save(module, str(tmp_path / "model"), signatures)
    model = fuseline.load(tmp_path / "model", fuse=fuse)
    shutil.rmtree(tmp_path / "model")

    x = X[:2, :64]
    rows = model.with_signature("rows")
    assert_same(rows.run({"x": x})["y"], signatures["rows"](x)["y"].numpy(), rtol=0, atol=0)
    again = rows.with_signature("serving_default")
    assert_same(again.run({"x": x})["y"], model.run({"x": x})["y"], rtol=0, atol=0)


def test_a_frozen_graph_keeps_no_constant_that_it_does_not_need(tmp_path):
    words = np.array([b"%0200d" % i for i in range(50_000)], object)
    with tf.Graph().as_default() as graph:
        tf.constant(np.arange(4e6, dtype="f"), name="unused")
        pairs = tf.lookup.KeyValueTensorInitializer(words, np.arange(len(words)))
        word = tf.compat.v1.placeholder(tf.string, [None], "word")
        ids = tf.lookup.StaticHashTable(pairs, -1).lookup(word)
        tf.gather(words[:1000][::-1], ids, name="y")
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert memory_held(tmp_path / "model.pb")[0] < 1.8 * 200 * len(words)

    fuseline.load(tmp_path / "model.pb").save(tmp_path / "model.fuseline")
    found = fuseline.load(tmp_path / "model.fuseline").run({"word:0": words[:1]})
    assert found["y:0"].tolist() == [words[999]]
