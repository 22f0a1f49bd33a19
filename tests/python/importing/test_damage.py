"""A bad file gives an error that names it, and never a crash or a hang."""

import os
import pickle
import shutil

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors

tf1 = tf.compat.v1
INDEX = "variables/variables.index"
DATA = "variables/variables.data-00000-of-00001"


def build():
    words = tf1.placeholder("string", [None], name="words")
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
    cut = tf1.fixed_size_partitioner(2)
    weights = tf1.get_variable("weights", [4, 2], partitioner=cut)
    rows = tf.gather(weights, tf.lookup.StaticHashTable(pairs, 0).lookup(words))

    def step(total, row):
        with tf.control_dependencies([tf.debugging.Assert(row[0] < 9, [row])]):
            return tf.cond(row[0] > 0, lambda: total + row, lambda: tf.function(tf.tanh)(total))

    return {"words": words}, {"sums": tf.scan(step, rows), "tag": tf.identity(tf1.Variable("t"))}


@pytest.fixture(scope="module", params=[1, 2], ids=["frames", "functions"])
def original(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "model"
    if request.param == 1:
        tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), tf1.Session() as session:
            tf1.set_random_seed(0)
            inputs, outputs = build()
            session.run(tf1.global_variables_initializer())
            init = tf1.tables_initializer()
            tf1.saved_model.simple_save(session, str(folder), inputs, outputs, init)
    finally:
        tf1.enable_control_flow_v2()
    return folder


@pytest.fixture
def model(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, DATA])
def test_a_missing_or_truncated_file_is_named(model, name):
    whole = (model / name).read_bytes()
    for size in (0, 1, len(whole) // 2, len(whole) - 1):
        (model / name).write_bytes(whole[:size])
        with pytest.raises(errors.DataLossError, match=name):
            fuseline.load(model)
    (model / name).unlink()
    with pytest.raises(errors.NotFoundError, match=name):
        fuseline.load(model)


@pytest.mark.parametrize("name", [INDEX, DATA])
def test_no_flipped_bit_in_a_checkpoint_changes_an_answer(model, name):
    inputs = {"words": ["a", "b", "c"]}
    wanted = fuseline.load(model).run(inputs)
    whole = (model / name).read_bytes()
    refusals = 0
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        (model / name).write_bytes(damaged)
        try:
            np.testing.assert_equal(fuseline.load(model).run(inputs), wanted)
        except errors.DataLossError as error:
            assert name in str(error)
            refusals += 1
    assert refusals > len(whole) // 6


INPUT = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


def function(name, body, result):
    signature = f'name: "{name}" input_arg {{ name: "a" }} output_arg {{ name: "b" }}'
    return f'function {{ signature {{ {signature} }} {body} ret {{ key: "b" value: "{result}" }} }}'


def calls(name, callee):
    """Calls `callee` twice in a row."""
    first = f'node_def {{ name: "c" op: "{callee}" input: "a" }}'
    return function(
        name, first + f'node_def {{ name: "d" op: "{callee}" input: "c:b:0" }}', "d:b:0"
    )


def constant(tensor):
    value = f'key: "value" value {{ tensor {{ {tensor} }} }}'
    return f'node {{ name: "y" op: "Const" attr {{ {value} }} }}'


CALL = 'node { name: "y" op: "f0" input: "x" }'
DOUBLINGS = "".join(calls(f"f{i}", f"f{i + 1}") for i in range(40)) + function("f40", "", "a")


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ('node { name: "y" op: "Neg" input: "y" }', errors.InvalidArgumentError, "cycle"),
        ('node { name: "y" op: "Identity" input: "y" }', errors.InvalidArgumentError, "cycle"),
        ('node { name: "y" op: "Neg" input: "z" }', errors.DataLossError, "y reads z"),
        ('node { name: "x" op: "Neg" }', errors.DataLossError, "two nodes are named x"),
        ('node { name: "y" op: "Exit" input: "x" }', errors.UnimplementedError, "control flow"),
        ('node { name: "y" op: "Merge" }', errors.UnimplementedError, "control flow"),
        ('node { name: "y"', errors.DataLossError, "line 1"),
        ("a {" * 5000, errors.DataLossError, "too deep"),
        ("a: " + "[" * 500_000, errors.DataLossError, "too deep"),
        (f"{CALL} library {{ {calls('f0', 'f0')} }}", errors.ResourceExhaustedError, "itself"),
        (f"{CALL} library {{ {DOUBLINGS} }}", errors.ResourceExhaustedError, "131072 calls"),
        (
            constant("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: 1"),
            errors.ResourceExhaustedError,
            "2 GiB",
        ),
        (constant('dtype: DT_FLOAT tensor_content: "abc"'), errors.DataLossError, "4 bytes"),
        (constant("dtype: DT_QINT8"), errors.UnimplementedError, "qint8"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_graphs_that_make_no_sense(tmp_path, text, error, words):
    (tmp_path / "bad.pbtxt").write_text(INPUT + text)
    with pytest.raises(error, match=rf"bad\.pbtxt: .*{words}"):
        fuseline.load(tmp_path / "bad.pbtxt", inputs=["x"], outputs=["y"])


def load_text(folder, text, **options):
    (folder / "graph.pbtxt").write_text(INPUT + text)
    return fuseline.load(folder / "graph.pbtxt", inputs=["x"], outputs=["y"], **options)


def test_thousands_of_indexed_branches_do_not_nest(tmp_path):
    branches = 'func { name: "same" }' * 20_000 + 'func { name: "negated" }'
    text = f"""
        node {{ name: "i" op: "Cast" input: "x" attr {{ key: "DstT" value {{ type: DT_INT32 }} }} }}
        node {{ name: "y" op: "Case" input: ["i", "x"]
                attr {{ key: "branches" value {{ list {{ {branches} }} }} }} }}
        library {{
            {function("same", "", "a")}
            {function("negated", 'node_def { name: "n" op: "Neg" input: "a" }', "n:y:0")} }}"""
    model = load_text(tmp_path, text, fuse=False)
    assert [model.run({"x": np.float32(x)})["y"] for x in (19_999, 20_000)] == [19_999, -20_000]
    with pytest.raises(errors.ResourceExhaustedError, match="nesting_depth=14"):
        load_text(tmp_path, text, limits=fuseline.Limits(nesting_depth=14))


def test_each_result_of_each_branch_counts_as_a_node(tmp_path):
    names = [f"b{i}" for i in range(300)]
    outputs = "".join(f'output_arg {{ name: "{name}" }}' for name in names)
    returns = "".join(f'ret {{ key: "{name}" value: "a" }}' for name in names)
    branches = 'func { name: "f" }' * 1000
    text = f"""
        node {{ name: "i" op: "Cast" input: "x" attr {{ key: "DstT" value {{ type: DT_INT32 }} }} }}
        node {{ name: "c" op: "Case" input: ["i", "x"]
                attr {{ key: "branches" value {{ list {{ {branches} }} }} }} }}
        node {{ name: "y" op: "AddN" input: {[f"c:{i}" for i in range(300)]} }}
        library {{ function {{
            signature {{ name: "f" input_arg {{ name: "a" }} {outputs} }} {returns} }} }}"""
    with pytest.raises(errors.ResourceExhaustedError, match="nodes=100000"):
        load_text(tmp_path, text, limits=fuseline.Limits(nodes=10**5))


def test_attributes_that_no_op_reads(tmp_path):
    def negation(attrs):
        return f'node {{ name: "y" op: "Neg" input: "x" {attrs} }}'

    huge = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 400000000 } } float_val: 1 }"
    text = negation(f'attr {{ key: "k" value {{ {huge} }} }}')
    model = load_text(tmp_path, text, limits=fuseline.Limits(load_memory=10**7))
    assert model.run({"x": np.float32(2)})["y"] == -2
    many = "".join(f'attr {{ key: "k{i}" value {{ i: 1 }} }}' for i in range(257))
    with pytest.raises(errors.DataLossError, match="may have 256 attributes"):
        load_text(tmp_path, negation(many))


def test_outputs_count_against_the_limit_on_nodes(tmp_path):
    text = 'node { name: "y" op: "Unpack" input: "x" attr { key: "num" value { i: 5000 } } }'
    with pytest.raises(errors.ResourceExhaustedError, match="tensors are over the limit nodes=999"):
        load_text(tmp_path, text, limits=fuseline.Limits(nodes=999))


@pytest.mark.parametrize(
    "node",
    [
        f'name: "n" op: "Neg" input: "a" attr {{ key: "k" value {{ s: "{"s" * 200_000}" }} }}',
        'name: "n" op: "Neg" input: "a"' + ' input: "^a"' * 5000,
    ],
    ids=["attributes", "edges"],
)
def test_what_inlining_copies_is_limited(tmp_path, node):
    doublings = "".join(calls(f"f{i}", f"f{i + 1}") for i in range(11))
    last = function("f11", f"node_def {{ {node} }}", "n:y:0")
    with pytest.raises(errors.ResourceExhaustedError, match="more work than the limit nodes="):
        load_text(
            tmp_path,
            f"{CALL} library {{ {doublings} {last} }}",
            limits=fuseline.Limits(nodes=10**5),
        )


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, DATA])
def test_a_large_file_that_git_did_not_fetch(model, name):
    (model / name).write_text(f"version git-lfs/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    with pytest.raises(errors.DataLossError, match=f"{name}: .*Git LFS pointer"):
        fuseline.load(model)


def test_things_that_are_no_model(tmp_path):
    with pytest.raises(errors.NotFoundError, match=r"expected saved_model\.pb"):
        fuseline.load(tmp_path)
    with pytest.raises(errors.NotFoundError, match=r"absent\.pb"):
        fuseline.load(tmp_path / "absent.pb")
    for contents, words in [
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"\x08\x08\x12\x04tool\x3a\x03\x12\x01g\x42\x02\x10\x0d", "ONNX model; load"),
        (pickle.dumps({}), "pickle"),
        (b"<html></html>", "line 1"),
    ]:
        (tmp_path / "other").write_bytes(contents)
        with pytest.raises(errors.DataLossError, match=f"other: .*{words}"):
            fuseline.load(tmp_path / "other")
    (tmp_path / "model.onnx").touch()
    with pytest.raises(errors.NotFoundError, match=r"found model\.onnx, an ONNX model; load"):
        fuseline.load(tmp_path)
    os.mkfifo(tmp_path / "pipe.pb")
    with pytest.raises(errors.InvalidArgumentError, match="regular file"):
        fuseline.load(tmp_path / "pipe.pb")
