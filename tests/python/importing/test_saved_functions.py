"""SavedModels whose functions have no signatures, and Keras 3 models that were not exported."""

import json
import random
import shutil

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from commands import command
from fuseline import errors, verify
from mutation.test_files import damage_field
from oracle import assert_same
from serving.harness import PROGRAM, Server
from tensorflow.core.protobuf import saved_model_pb2

X = np.float32([[1, 2], [3, 4], [5, 6]])
MATRIX = tf.TensorSpec([None, 2])
WORDS = tf.TensorSpec([None], tf.string)


class Masked(tf.experimental.ExtensionType):
    __name__ = "functions.Masked"
    values: tf.Tensor
    mask: tf.Tensor


def module(**attributes):
    result = tf.Module()
    for name, value in attributes.items():
        setattr(result, name, value)
    return result


def traced(body, *calls):
    """Each call is a tuple of arguments, or a dict of them."""
    function = tf.function(body, autograph=False)
    for call in calls:
        args, kwargs = ((), call) if isinstance(call, dict) else (call, {})
        function.get_concrete_function(*args, **kwargs)
    return function


def lookups(folder):
    (folder / "words.txt").write_text("red\ngreen\nblue")
    file = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    pairs = tf.lookup.KeyValueTensorInitializer(["blue"], tf.constant([7], tf.int64))
    tables = [
        tf.lookup.StaticHashTable(file, -1),
        tf.lookup.StaticHashTable(pairs, -2, experimental_is_anonymous=True),
        tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -3),
        tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -4, "<empty>", "<gone>"),
    ]
    for i, table in enumerate(tables[2:]):
        table.insert(["red"], tf.constant([20 + i], tf.int64))
    text = tf.saved_model.Asset(str(folder / "words.txt"))

    def ids(words):
        return [table.lookup(words) for table in tables] + [tf.io.read_file(text)]

    return module(tables=tables, text=text, ids=traced(ids, (WORDS,)))


def functions(folder):
    # Their names do not tell them apart.
    a, b, c = (tf.Variable([i, -i], dtype=tf.float32, name="same") for i in (1, 20, 300))
    constant = tf.constant(np.arange(400, dtype=np.float32).reshape(2, 200))

    def pool(x, how="sum", *, training=False):
        return (tf.reduce_sum if how == "sum" else tf.reduce_max)(x, 0) + (c if training else b)

    def nests(pair, features, unused=None, **more):
        total = pair[0] - pair[1] + features["age"] * features["more"]["x"] * more["z"]
        return {"total": total, "parts": [pair[0], {"none": None, "x": pair[1]}]}

    def composites(ragged, sparse, masked):
        return ragged * 2, None, sparse * 3.0, Masked(masked.values + 1, ~masked.mask)

    return {
        "__call__": traced(lambda x, scale=2.5: x * scale + a, (MATRIX, tf.TensorSpec([]))),
        "variables_by_name": [c, b, a],
        "pool": traced(
            pool,
            *(
                {"x": MATRIX, "how": h, "training": t}
                for t in (True, False)
                for h in ("max", "sum")
            ),
        ),
        "step": traced(
            lambda x, state=None: x if state is None else x + state, (MATRIX, MATRIX), (MATRIX,)
        ),
        "widest": traced(lambda x: x @ constant, (X,), (MATRIX,), (X[:1],)),
        "by_dtype": traced(lambda x: -x, (MATRIX,), (tf.TensorSpec([], tf.int32),)),
        "only_trained": traced(lambda x, training=False: x * 0, (MATRIX, True)),
        "nests": traced(
            nests,
            {
                "pair": [tf.TensorSpec([None, 2], name="left"), MATRIX],
                "features": {"more": {"x": MATRIX}, "age": MATRIX},
                "z": MATRIX,
            },
        ),
        "clashing": traced(lambda u, v: u["x"] - v["x"], ({"x": MATRIX}, {"x": MATRIX})),
        "composites": traced(
            composites,
            (
                tf.RaggedTensorSpec([None, None, None, 2], ragged_rank=2),
                tf.SparseTensorSpec([None, 4]),
                Masked.Spec(MATRIX, tf.TensorSpec([None], tf.bool)),
            ),
        ),
        "by_variable": traced(lambda v: v + 1, (a,)),
        "heads": {"v1.0": [module(__call__=traced(lambda x: x + c, (MATRIX,)))]},
        "bare": traced(lambda x: x - b).get_concrete_function(MATRIX),
        "_private": traced(lambda x: x * c, (MATRIX,)),
        "never_traced": traced(lambda x: x),
        "nothing": traced(lambda: None, ()),
        "lookups": lookups(folder),
    }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    tf.saved_model.save(module(**functions(folder)), str(folder / "1"), signatures={})
    (folder / "words.txt").unlink()
    return folder / "1"


@pytest.fixture(scope="module")
def restored(path):
    return tf.saved_model.load(str(path))


def assert_outputs(found, wanted):
    assert sorted(found) == sorted(wanted)
    for key, value in wanted.items():
        assert_same(found[key], value.numpy())


def test_what_is_listed(path):
    assert list(fuseline.load(path).signatures) == [
        "__call__",
        "bare",
        "by_dtype",
        "by_dtype(x=float32[?,2])",
        "by_dtype(x=int32[])",
        "by_variable",
        "clashing",
        "composites",
        "heads.v1.0.0",
        "lookups.ids",
        "nests",
        "nothing",
        "only_trained",
        "pool",
        "pool(how=max)",
        "step",
        "step(state=tensor)",
        "widest",
    ]
    assert "Signature pool(how=max) (not loaded)" in command("inspect", path)


@pytest.mark.parametrize(
    ("name", "keys", "call"),
    [
        (None, ["x"], lambda root: root(X, 2.5)),
        ("pool", ["x"], lambda root: root.pool(X)),
        ("pool(how='max')", ["x"], lambda root: root.pool(X, "max")),
        ("pool(how=max,training=True)", ["x"], lambda root: root.pool(X, "max", training=True)),
        ("step", ["x"], lambda root: root.step(X)),
        ("step(state=tensor)", ["x", "state"], lambda root: root.step(X, X)),
        ("widest", ["x"], lambda root: root.widest(X)),
        ("by_dtype(x=float32[?,2])", ["x"], lambda root: root.by_dtype(X)),
        ("clashing", ["u/x", "v/x"], lambda root: root.clashing({"x": X}, {"x": X})),
        ("heads.v1.0.0.__call__", ["x"], lambda root: root.heads["v1.0"][0](X)),
        ("bare", ["x"], lambda root: root.bare(tf.constant(X))),
        ("_private", ["x"], lambda root: root._private(X)),
    ],
)
def test_a_name_chooses_a_function_and_its_trace(path, restored, name, keys, call):
    for fuse in (True, False):
        model = fuseline.load(path, signature=name, fuse=fuse)
        assert_outputs(model.run(dict.fromkeys(keys, X)), {"output_0": call(restored)})


def test_of_several_shapes_the_widest_is_taken(path):
    assert fuseline.load(path, signature="widest").inputs["x"].shape == (None, 2)


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("by_dtype", errors.InvalidArgumentError, r"one of by_dtype\(x=.*\), by_dtype\(x="),
        ("only_trained", errors.InvalidArgumentError, r"one of only_trained\(training=True\)"),
        ("pool(how=mean)", errors.InvalidArgumentError, r"pool\(how=max\)"),
        ("by_variable", errors.UnimplementedError, "other than dense, sparse and ragged"),
        ("never_traced", errors.NotFoundError, "but found __call__, bare"),
        ("lookups", errors.NotFoundError, "lookups.ids"),
        ("", errors.NotFoundError, "but found __call__"),
    ],
)
def test_refusals_say_what_there_is(path, name, error, words):
    with pytest.raises(error, match=words):
        fuseline.load(path, signature=name)


def test_nests_are_keyed_by_name(path, restored):
    inputs = {k: X**i for i, k in enumerate(["left", "pair_1", "age", "more/x", "z"])}
    wanted = restored.nests([X**0, X], {"age": X**2, "more": {"x": X**3}}, z=X**4)
    parts = {"parts/0": wanted["parts"][0], "parts/1/x": wanted["parts"][1]["x"]}
    assert_outputs(
        fuseline.load(path, signature="nests").run(inputs), {"total": wanted["total"]} | parts
    )


def test_composite_tensors_are_keyed_by_part(path, restored):
    ragged = tf.RaggedTensor.from_nested_row_splits(X, [[0, 2, 2], [0, 1, 3]])
    sparse = tf.SparseTensor([[0, 1], [1, 3]], [1.0, 2.0], [2, 4])
    masked = Masked(X, [True, False, True])

    def keyed(names, values):
        parts = [["values", "row_splits", "row_splits_1"], ["indices", "values", "dense_shape"]]
        keys = [f"{n}/{p}" for n, own in zip(names, [*parts, "01"], strict=True) for p in own]
        flat = [t for t in tf.nest.flatten(values, expand_composites=True) if t is not None]
        return dict(zip(keys, flat, strict=True))

    model = fuseline.load(path, signature="composites")
    inputs = keyed(["ragged", "sparse", "masked"], (ragged, sparse, masked))
    found = model.run({key: value.numpy() for key, value in inputs.items()})
    assert_outputs(
        {key: found[key] for key in model.outputs},
        keyed(["output_0", "output_2", "output_3"], restored.composites(ragged, sparse, masked)),
    )
    kinds = {key: spec.kind for key, spec in model.signature.composite_inputs.items()}
    assert kinds == {"ragged": "ragged", "sparse": "sparse"}


def test_tables_and_assets_outlive_the_files(path, restored, tmp_path):
    words = ["blue", "red", "pink"]
    wanted = {f"output_{i}": y for i, y in enumerate(restored.lookups.ids(tf.constant(words)))}
    model = fuseline.load(shutil.copytree(path, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    assert_outputs(model.with_signature("lookups.ids").run({"words": words}), wanted)

    # What was loaded and saved again makes its tables in functions.
    again = module(kept=restored.lookups, ids=restored.lookups.ids)
    tf.saved_model.save(again, str(tmp_path / "again"), signatures={})
    assert_outputs(fuseline.load(tmp_path / "again").run({"words": words}), wanted)


def test_keras_models_are_listed_without_their_layers(tmp_path):
    layers = tf_keras.layers
    ids, age = layers.Input([], dtype="int32", name="ids"), layers.Input([2], name="age")
    hidden = layers.Dropout(0.5)(layers.Embedding(5, 2)(ids) + age)
    towers = [tf_keras.Model({"ids": ids, "age": age}, layers.BatchNormalization()(hidden))]
    root = module(towers=towers, double=traced(lambda x: 2 * x, (MATRIX,)))
    tf.saved_model.save(root, str(tmp_path), signatures={})

    with pytest.raises(errors.NotFoundError, match=r"but found double, towers\.0; name one"):
        fuseline.load(tmp_path)
    listed = json.loads(command("inspect", tmp_path, "--json"))["signatures"]
    assert list(listed) == ["double", "towers.0"]
    inputs = {"ids": np.int32([1, 4, 0]), "age": X}
    model = fuseline.load(tmp_path, signature="towers.0")
    assert_outputs(model.run(inputs), {"output_0": towers[0](inputs)})


def test_a_function_beside_signatures(tmp_path):
    scale, shift = tf.Variable(3.0), tf.Variable(4.0)
    root = module(all=[scale, shift], both=traced(lambda x: x * scale + shift, (MATRIX,)))
    tf.saved_model.save(root, str(tmp_path), traced(lambda x: x * scale).get_concrete_function(X))
    assert list(fuseline.load(tmp_path).signatures) == ["serving_default"]
    with pytest.raises(errors.NotFoundError, match="serving_default; its saved functions are both"):
        fuseline.load(tmp_path, signature="other")
    model = fuseline.load(tmp_path, signature="both")
    assert_same(model.run({"x": X})["output_0"], X * 3 + 4)
    assert_same(model.with_signature("serving_default").run({"x": X})["output_0"], X * 3)


def compare_with_tensorflow(path, *flags):
    assert verify._main([str(path), "--seconds", "0", *flags]) == 0


@pytest.mark.parametrize("name", ["__call__", "pool(how=max)", "heads.v1.0.0", "nests", "bare"])
def test_verify(path, name):
    compare_with_tensorflow(path, "--signature", name)


def test_keras_3_saved_directly(tmp_path):
    layers = [keras.layers.Dense(2), keras.layers.BatchNormalization(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input([2]), *layers])
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.5, 2, w.shape) for w in model.weights])
    tf.saved_model.save(model, str(tmp_path / "signed"))
    assert_outputs(fuseline.load(tmp_path / "signed").run({"inputs": X}), {"output_0": model(X)})
    compare_with_tensorflow(tmp_path / "signed")

    root = module(model=model, embed=traced(lambda x: model(x), (MATRIX,)))
    tf.saved_model.save(root, str(tmp_path / "unsigned"), signatures={})
    embed = fuseline.load(tmp_path / "unsigned", signature="embed")
    assert_outputs(embed.run({"x": X}), {"output_0": model(X)})


@pytest.mark.skipif(PROGRAM is None, reason="fuseline-server was not built")
def test_the_server(path, restored):
    with Server(model_base_path=path.parent) as server:
        assert_outputs(server.predict({"x": X}), {"output_0": restored(X, 2.5)})

        def over_rest(name):
            body = {"signature_name": name, "inputs": X.tolist()}
            return server.rest("/v1/models/default:predict", body)

        assert over_rest("pool(how=max)") == (200, {"outputs": [25, -14]})
        assert "name one of by_dtype(" in over_rest("by_dtype")[1]["error"]


def test_damaged_objects_give_an_answer_or_an_error(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / "copy")
    whole = (path / "saved_model.pb").read_bytes()
    rng = random.Random(0)
    refusals = []
    for _ in range(150):
        saved = saved_model_pb2.SavedModel.FromString(whole)
        for _ in range(4):
            damage_field(saved.meta_graphs[0].object_graph_def, rng)
        (copy / "saved_model.pb").write_bytes(saved.SerializeToString())
        try:
            fuseline.load(copy).run({"x": X})
        except errors.OpError as error:
            refusals.append(type(error))
    assert 0 < len(refusals) < 150
    assert errors.InternalError not in refusals
