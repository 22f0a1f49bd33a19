"""SavedModels and checkpoints: signatures, variables, tables and assets."""

import shutil

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from google.protobuf import text_format
from oracle import assert_same
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import utils_impl

tf1 = tf.compat.v1
FLOATS = tf.TensorSpec([None], tf.float32, "x")
WORDS = tf.TensorSpec([None], tf.string, "x")


@pytest.fixture
def session():
    config = tf1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), tf1.Session(config=config) as session:
        yield session


def save_module(folder, spec, functions, options=None, **attributes):
    """Each function of x becomes a signature with the output y."""
    module = tf.Module()
    module.attributes = attributes
    signatures = {
        name: tf.function(lambda x, f=f: {"y": f(x)}, input_signature=[spec], autograph=False)
        for name, f in functions.items()
    }
    tf.saved_model.save(module, str(folder), signatures, options)
    return folder


def save_session(session, folder, inputs, outputs, as_text=False, **options):
    signature = tf1.saved_model.build_signature_def(
        *(
            {k: utils_impl.build_tensor_info_internal(t) for k, t in side.items()}
            for side in (inputs, outputs)
        )
    )
    builder = tf1.saved_model.Builder(str(folder / "model"))
    builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature}, **options)
    builder.add_meta_graph(["serve", "gpu"], {"other": signature})
    builder.save(as_text)
    return folder / "model"


def answer(model, x):
    return model.run({"x": x})["y"].tolist()


def vocabulary_table(path, words=None):
    if words:
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(words))
    initializer = tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1)
    return tf.lookup.StaticHashTable(initializer, -1)


def test_signatures_share_the_file_and_outlive_it(tmp_path):
    a, b = tf.Variable([1.0, 2.0], name="same"), tf.Variable([10.0, 20.0], name="same")
    functions = {"add": lambda x: x + a, "scale": lambda x: x * b}
    path = save_module(tmp_path / "model", FLOATS, functions, a=a, b=b)
    with pytest.raises(errors.NotFoundError, match="serving_default, but found add, scale"):
        fuseline.load(path)
    model = fuseline.load(path / "saved_model.pb", signature="add")
    shutil.rmtree(path)
    assert list(model.signatures) == ["add", "scale"]
    assert answer(model, [1, 1]) == [2, 3]
    assert answer(model.with_signature("scale"), [1, 1]) == [10, 20]


def test_a_model_saved_without_signatures_does_not_offer_its_saver(tmp_path):
    path = save_module(tmp_path, FLOATS, {}, scale=tf.Variable(1.0))
    with pytest.raises(errors.NotFoundError, match="serving_default, but found none"):
        fuseline.load(path)


def test_tags_choose_the_graph(session, tmp_path):
    x = tf1.placeholder("float32")
    path = save_session(session, tmp_path, {"x": x}, {"y": -x})
    assert list(fuseline.load(path).signatures) == ["predict"]
    assert list(fuseline.load(path, tags=["gpu", "serve"]).signatures) == ["other"]
    with pytest.raises(errors.NotFoundError, match=r"\[train\], but found \[serve\], \[gpu, serve"):
        fuseline.load(path, tags=["train"])


@pytest.mark.parametrize("as_text", [False, True])
def test_sparse_and_ragged_ports_are_keyed_by_part(session, tmp_path, as_text):
    sparse = tf1.sparse_placeholder("float32", [None, None])
    ragged = tf1.ragged.placeholder("int32", ragged_rank=2, value_shape=[])
    outputs = {"dense": tf.sparse.to_dense(sparse), "twice": ragged * 2}
    path = save_session(session, tmp_path, {"s": sparse, "r": ragged}, outputs, as_text)
    got = fuseline.load(path).run(
        {"s/indices": [[0, 1]], "s/values": [5], "s/dense_shape": [1, 2]}
        | {"r/values": [1, 2], "r/row_splits": [0, 2], "r/row_splits_1": [0, 0, 2]}
    )
    assert {key: value.tolist() for key, value in got.items() if key != "twice"} == {
        "dense": [[0, 5]],
        "twice/values": [2, 4],
        "twice/row_splits": [0, 2],
        "twice/row_splits_1": [0, 0, 2],
    }


def test_checkpoint_keys_follow_the_saver_and_not_the_names(session, tmp_path):
    values = {
        "a": np.float32([1, 2]),
        "b": np.float32([3, 4]),
        "c": np.array([b"", b"\0x"], object),
    }
    with tf.device("/cpu:1"):
        a = tf1.Variable(values["a"], name="a", use_resource=False)
    b, c = tf1.Variable(values["b"], name="b"), tf1.Variable(values["c"], name="c")
    fetches = {name: tf.identity(v).name for name, v in zip("abc", [a, b, c], strict=True)}
    session.run(tf1.global_variables_initializer())
    tf1.train.Saver({"b": a, "a": b, "c": c}, sharded=True).save(session, str(tmp_path / "ckpt"))

    assert len(list(tmp_path.glob("*.data-*"))) == 2
    got = fuseline.load(tmp_path / "ckpt", outputs=fetches.values()).run({})
    for name, tensor in fetches.items():
        assert_same(got[tensor], values[name])


@pytest.mark.parametrize(
    ("saved", "wanted"), [((3, 1), (3, 1)), ((3, 2), (2, 3)), ((2, 1), None), (None, (1, 2))]
)
def test_a_variable_may_be_cut_otherwise_than_it_was_saved(tmp_path, saved, wanted):
    """Offsets past 63 and 8191 take longer keys."""
    values = np.arange(20000 * 3, dtype=np.int32).reshape(20000, 3)

    def build(parts):
        axis = 0 if parts is None or parts[0] >= parts[1] else 1
        cut = parts and tf1.fixed_size_partitioner(max(parts), axis)
        initializer = tf1.constant_initializer(7)
        variable = tf1.get_variable("v", values.shape, "int32", initializer, partitioner=cut)
        return tf.identity(variable, name="whole"), tf1.train.Saver()

    with tf.Graph().as_default(), tf1.Session() as session:
        _, saver = build(saved)
        parts = tf1.global_variables()
        for part, value in zip(parts, np.array_split(values, len(parts)), strict=True):
            session.run(part.initializer, {part.initializer.inputs[1]: value})
        saver.save(session, str(tmp_path / "ckpt"), write_meta_graph=False)
    with tf.Graph().as_default():
        build(wanted)[1].export_meta_graph(str(tmp_path / "ckpt.meta"))
    assert_same(fuseline.load(tmp_path / "ckpt.meta", outputs="whole").run({})["whole"], values)


def test_a_variable_spread_over_data_files_by_size(tmp_path):
    values = np.arange(300 * 70, dtype=np.float32).reshape(300, 70)
    rows = tf.Variable(values)
    policy = tf.train.experimental.MaxShardSizePolicy(30_000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    path = save_module(tmp_path, FLOATS, {"add": lambda x: x + rows}, options, rows=rows)
    assert len(list(path.glob("variables/*.data-*"))) > 2
    assert answer(fuseline.load(path), [0]) == values.tolist()


def test_a_variable_that_nothing_restores_is_named(session, tmp_path):
    x = tf1.placeholder("float32", name="x")
    y = x * tf1.Variable(2.0, name="scale", collections=[tf1.GraphKeys.LOCAL_VARIABLES])
    (tmp_path / "graph.pb").write_bytes(session.graph_def.SerializeToString())
    with pytest.raises(errors.FailedPreconditionError, match=r"scale has no value.*frozen"):
        fuseline.load(tmp_path / "graph.pb", outputs=[y.name])
    init = tf1.local_variables_initializer()
    path = save_session(session, tmp_path, {"x": x}, {"y": y}, legacy_init_op=init)
    assert answer(fuseline.load(path), 3) == 6


def test_a_meta_graph_without_a_saver_is_restored_by_name(session, tmp_path):
    scale = tf1.Variable(2.0, name="scale")
    tf.multiply(tf1.placeholder("float32", name="x"), scale, name="y")
    tf1.add_to_collection("saved_model_main_op", scale.initializer)
    session.run(scale.assign(5.0))
    tf1.train.export_meta_graph(str(tmp_path / "bare.meta"))
    saver = tf1.train.Saver()
    saver.save(session, str(tmp_path / "bare"), write_meta_graph=False)
    saver.save(session, str(tmp_path / "whole"))
    for name in ("bare", "whole"):
        assert answer(fuseline.load(tmp_path / name, inputs="x", outputs="y"), 3) == 15


def test_an_update_is_state_only_where_it_could_show(tmp_path):
    state, calls = tf.Variable(0.0, name="state"), tf.Variable(0, name="calls")
    total = tf.Variable(0.0, name="total")

    def after(update):
        return lambda x: (update(), x + 1)[1]

    def in_a_loop(x):
        return tf.while_loop(lambda x: x[0] < 9, lambda x: [x + total.assign_add(1.0)], [x])[0]

    functions = {
        "counts": after(lambda: calls.assign_add(1)),
        "writes": after(lambda: state.assign(1.0)),
        "reads": lambda x: x + state,
        "accumulates": in_a_loop,
    }
    path = save_module(tmp_path, FLOATS, functions, state=state, calls=calls, total=total)
    model = fuseline.load(path, signature="counts")
    assert answer(model, [1]) == [2]
    for signature, variable in [("writes", "state"), ("accumulates", "total")]:
        with pytest.raises(errors.FailedPreconditionError, match=f"write the state '{variable}'"):
            answer(model.with_signature(signature), [1])
    assert answer(model.with_signature("reads"), [1]) == [1]


def test_tables_come_from_the_checkpoint_and_grow_only_in_a_session(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, 0, "<empty>", "<gone>")
    table.insert(["a", "b"], tf.constant([1, 2], tf.int64))
    dense.insert(["b"], tf.constant([10], tf.int64))
    functions = {
        "find": lambda x: table.lookup(x) + dense.lookup(x),
        "learn": lambda x: (table.insert(x, table.lookup(x)), x)[1],
    }
    path = save_module(tmp_path, WORDS, functions, table=table, dense=dense)
    assert answer(fuseline.load(path, signature="find"), ["a", "b", "c"]) == [1, 12, -1]
    with pytest.raises(errors.FailedPreconditionError, match="would write the state"):
        answer(fuseline.load(path, signature="learn"), ["c"])


def test_assets_of_one_name_stay_apart(tmp_path):
    first = vocabulary_table(tmp_path / "one/words.txt", "ab")
    second = vocabulary_table(tmp_path / "two/words.txt", "ba")
    functions = {"both": lambda x: first.lookup(x) * 10 + second.lookup(x)}
    path = save_module(tmp_path / "model", WORDS, functions, first=first, second=second)
    assert answer(fuseline.load(path), ["a", "b"]) == [1, 10]


@pytest.mark.parametrize("as_text", [False, True])
def test_assets_in_a_collection(session, tmp_path, as_text):
    x = tf1.placeholder("string")
    first = vocabulary_table(tmp_path / "one/words.txt", "ab").lookup(x)
    y = first * 10 + vocabulary_table(tmp_path / "two/words.txt", "ba").lookup(x)
    assets = tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS)
    options = {"assets_collection": assets, "main_op": tf1.tables_initializer()}
    path = save_session(session, tmp_path, {"x": x}, {"y": y}, as_text, **options)
    assert answer(fuseline.load(path), ["a", "b"]) == [1, 10]


def test_assets_are_read_only_from_allowed_folders(session, tmp_path):
    words = tmp_path / "elsewhere/words.txt"
    x = tf1.placeholder("string", name="x")
    tf.identity(vocabulary_table(words, "ab").lookup(x), name="y")
    path = tmp_path / "model/graph.pb"
    path.parent.mkdir()
    graph_def = session.graph_def
    (node,) = [node for node in graph_def.node if str(words) in str(node.attr.get("value"))]

    for spelled in [str(words), "../elsewhere/words.txt", "C:\\data\\words.txt"]:
        node.attr["value"].tensor.string_val[:] = [spelled.encode()]
        path.write_bytes(graph_def.SerializeToString())
        with pytest.raises(errors.NotFoundError, match=r"words\.txt.*asset_dirs"):
            fuseline.load(path, outputs="y")
        assert answer(fuseline.load(path, outputs="y", asset_dirs=[words.parent]), ["b"]) == [1]

    (path.parent / "words.txt").symlink_to(words)
    with pytest.raises(errors.FailedPreconditionError, match="is a link to"):
        fuseline.load(path, outputs="y")


def test_a_table_may_be_filled_twice_but_not_never(session, tmp_path):
    x = tf1.placeholder("string", name="x")
    table = tf.raw_ops.HashTable(key_dtype="string", value_dtype="int32", name="colours")
    y = tf.raw_ops.LookupTableFind(table_handle=table, keys=x, default_value=-1, name="y")
    path = tmp_path / "graph.pb"
    path.write_bytes(session.graph_def.SerializeToString())
    with pytest.raises(errors.FailedPreconditionError, match="table colours is never filled"):
        fuseline.load(path)

    for _ in range(2):
        tf.raw_ops.InitializeTable(table_handle=table, keys=["red"], values=[4])
    path.write_bytes(session.graph_def.SerializeToString())
    assert fuseline.load(path).run({"x": ["red", "tan"]})[y.name].tolist() == [4, -1]


def test_a_second_generation_model_as_text(tmp_path):
    table = vocabulary_table(tmp_path / "words.txt", "ab")
    rows = tf.Variable([[1.0], [2.0]])
    functions = {"embed": lambda x: tf.gather(rows, table.lookup(x))}
    path = save_module(tmp_path / "model", WORDS, functions, table=table, rows=rows)
    message = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    (path / "saved_model.pb").unlink()
    (path / "saved_model.pbtxt").write_text(text_format.MessageToString(message))
    assert answer(fuseline.load(path), ["b", "a"]) == [[2], [1]]


def test_an_input_with_a_default_may_be_left_out(session, tmp_path):
    x, scale = tf1.placeholder("float32"), tf1.placeholder_with_default(2.0, [])
    shift = tf1.placeholder("float32", [])
    inputs = {"x": x, "scale": scale, "shift": shift}
    file = save_session(session, tmp_path, inputs, {"y": x * scale + shift}) / "saved_model.pb"
    with pytest.raises(errors.InvalidArgumentError, match="'shift' is missing"):
        answer(fuseline.load(file), 3)

    message = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    defaults = message.meta_graphs[0].signature_def["predict"].defaults
    defaults["shift"].CopyFrom(tf.make_tensor_proto(10.0))
    for contents in (message.SerializeToString(), text_format.MessageToBytes(message)):
        file.write_bytes(contents)
        assert answer(fuseline.load(file), 3) == 16
        assert fuseline.load(file).run({"x": 3, "scale": 1, "shift": 1})["y"] == 4


def test_a_table_that_the_signature_fills(session, tmp_path):
    x = tf1.placeholder("string")
    table = tf1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [3]), -1)
    session.graph.clear_collection(tf1.GraphKeys.TABLE_INITIALIZERS)
    with tf.control_dependencies([table.initializer]):
        y = table.lookup(x)
    path = save_session(session, tmp_path / "fills", {"x": x}, {"y": y})
    assert answer(fuseline.load(path), ["a", "b"]) == [3, -1]
    path = save_session(session, tmp_path / "reads", {"x": x}, {"y": table.lookup(x)})
    with pytest.raises(errors.FailedPreconditionError, match="never filled"):
        fuseline.load(path)


def test_an_anonymous_table(tmp_path):
    pairs = tf.lookup.KeyValueTensorInitializer(["a"], [3])
    table = tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)
    path = save_module(tmp_path, WORDS, {"find": table.lookup}, table=table)
    assert answer(fuseline.load(path), ["a", "b"]) == [3, -1]


def test_an_asset_may_be_read_whole_but_no_file_that_a_caller_names(tmp_path):
    (tmp_path / "suffix.txt").write_text("!")
    asset = tf.saved_model.Asset(tmp_path / "suffix.txt")
    functions = {
        "asset": lambda x: x + tf.io.read_file(asset),
        "any": lambda x: tf.io.read_file(x[0]),
    }
    path = save_module(tmp_path / "model", WORDS, functions, asset=asset)
    assert answer(fuseline.load(path, signature="asset"), ["a"]) == [b"a!"]
    with pytest.raises(errors.UnimplementedError, match=r"ReadFile.*expected constant inputs"):
        fuseline.load(path, signature="any")
