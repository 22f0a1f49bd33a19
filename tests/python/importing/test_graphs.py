"""GraphDefs: their forms, which part of one is imported, and what is refused."""

import re
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import _core, errors
from google.protobuf import text_format
from oracle import assert_same
from tensorflow.python.framework import function as legacy_function
from tensorflow.python.framework import op_def_registry

tf1 = tf.compat.v1


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def load(graph, tmp_path):
    """Loads the default graph as it stands, or another."""

    def load(graph_def=None, **options):
        path = tmp_path / "model.pb"
        path.write_bytes((graph_def or graph.as_graph_def()).SerializeToString())
        return fuseline.load(path, **options)

    return load


def placeholder(name, shape=(None,), dtype="float32"):
    return tf1.placeholder(dtype, shape, name=name)


@pytest.mark.parametrize("name", ["model.pbtxt", "misnamed.pb"])
def test_text_with_a_byte_order_mark_and_windows_line_ends(graph, tmp_path, name):
    with tf.device("/cpu:0"):
        tf.cond(placeholder("p", [], "bool"), lambda: tf.constant("é\0"), lambda: tf.constant(""))
        tf.raw_ops.Complex(real=1.0, imag=2.0)
    text = "# exported\n" + text_format.MessageToString(graph.as_graph_def(add_shapes=True))
    (tmp_path / name).write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert (
        fuseline.load(tmp_path / name).run({"p": True})["cond/Identity:0"].item() == "é\0".encode()
    )


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint16", "int64", "uint64", "bool"]
)
def test_constants_packed_listed_and_repeated(load, dtype):
    values = np.array([[1, 0, 100], [3, 3, 3]]).astype(dtype)
    constants = [
        tf.constant(values),
        tf1.constant(values.ravel()[:4].tolist(), dtype, [2, 3]),
        tf.constant(values[1, 0], dtype, [5, 3]),
        tf.constant(values[:0]),
    ]
    outputs = load(outputs=[c.name for c in constants]).run({})
    for constant in constants:
        assert_same(outputs[constant.name], tf.get_static_value(constant))


def test_a_file_large_enough_to_be_mapped(load):
    table = np.arange(9_000_000, dtype=np.int32)
    tf.gather(table, placeholder("ids", dtype="int32"), name="rows")
    assert load().run({"ids": [0, 8_999_999]})["rows:0"].tolist() == [0, 8_999_999]


def test_inputs_and_outputs_are_inferred(load):
    x, y = placeholder("x"), placeholder("y")
    scale = tf1.placeholder_with_default(2.0, [], name="scale")
    tf.multiply(x, scale, name="doubled")
    tf1.summary.scalar("mean", tf.reduce_mean(tf.add(x, y, name="sum")))
    tf.identity(y, name="copy")
    tf.constant(1.0, name="stray")

    assert list(load().outputs) == ["doubled:0", "copy:0"]
    assert list(load().inputs) == ["x:0", "y:0"]
    assert list(load(inputs=["x:0"]).outputs) == ["doubled:0"]
    assert list(load(outputs=["doubled:0"]).inputs) == ["x:0"]
    assert load(outputs=["doubled"]).run({"x": [1]})["doubled"] == [2]
    assert load(inputs=["x", "scale"]).run({"x": [1], "scale": 5})["doubled:0"] == [5]


def test_a_placeholder_in_front_of_a_pipeline_is_an_input(load):
    batches = tf1.data.make_initializable_iterator(tf.data.Dataset.range(9).batch(2))
    tf.negative(tf1.placeholder_with_default(batches.get_next(), [None], name="x"), name="y")
    assert load().run({"x": [1]})["y:0"].tolist() == [-1]
    for missing in ("x:1", "y:1"):
        with pytest.raises(errors.OpError, match=f"no tensor named {missing}|y has no output 1"):
            load(outputs=[missing])


def test_any_tensor_can_be_fed(load):
    spectrum = tf.raw_ops.AudioSpectrogram(
        input=placeholder("audio", [None, 1]), window_size=4, stride=2, name="spectrum"
    )
    loud = tf.greater(tf.reshape(spectrum, [-1, 3]), 1.0, name="loud")
    tf.reduce_any(loud, 1, name="any")

    model = load(inputs=["spectrum:0"], outputs=["any:0"])
    assert model.inputs["spectrum:0"].dtype == "float32"
    assert model.run({"spectrum:0": [[[0, 2, 0]]]})["any:0"].tolist() == [True]
    spec = load(inputs=["loud:0"], outputs=["any:0"]).inputs["loud:0"]
    assert (spec.dtype, spec.shape) == ("bool", (None, 3))


def test_an_old_placeholder_with_an_empty_shape_takes_any(graph, load):
    tf.negative(placeholder("x", []), name="y")
    graph_def = graph.as_graph_def()
    assert load(graph_def).inputs["x:0"].shape == ()
    graph_def.versions.producer = 21
    assert load(graph_def).run({"x": [[1, 2]]})["y:0"].tolist() == [[-1, -2]]


def test_a_function_called_by_its_own_name(load):
    @legacy_function.Defun(tf.float32)
    def halves(x):
        return x[:1], x[1:]

    tf.function(lambda x: tf.subtract(*halves(x)))(placeholder("x"))
    assert [y.tolist() for y in load().run({"x": [5, 1, 2]}).values()] == [[4, 3]]


def test_a_long_chain(load):
    graph_def = tf1.GraphDef()
    graph_def.node.add(name="n0", op="Placeholder").attr["dtype"].type = tf.int32.as_datatype_enum
    for i in range(60_000):
        op = "Identity" if i < 30_000 else "Neg"
        graph_def.node.add(name=f"n{i + 1}", op=op, input=[f"n{i}"])
    assert load(graph_def, fuse=False).run({"n0": 7}) == {"n60000:0": 7}


def test_unsupported_ops_are_reported_together(load):
    x = placeholder("x", [2, 2])
    root = tf.function(lambda x: tf.linalg.cholesky(x, name="root"))(x)
    tf.add(root, tf.linalg.inv(x, name="first") + tf.linalg.inv(-x, name="second"), name="y")
    tf.linalg.det(x)
    with pytest.raises(errors.UnimplementedError) as refusal:
        load(outputs=["y"])
    assert ": Cholesky (at root), MatrixInverse (at first, second); to run" in str(refusal.value)


def test_a_file_cannot_name_an_internal_op(graph, load):
    tf.negative(placeholder("x"), name="y")
    graph_def = graph.as_graph_def()
    graph_def.node[-1].op = "DynamicLSTM"
    with pytest.raises(errors.UnimplementedError, match=r"DynamicLSTM \(at y\)"):
        load(graph_def)


def test_bad_selections_name_the_tensor(load):
    x = placeholder("x")
    tf.add(x, placeholder("labels"), name="loss")
    switch = tf.raw_ops.Switch(data=x, pred=placeholder("p", [], "bool"))
    tf.negative(switch[1], name="inside")
    with pytest.raises(errors.InvalidArgumentError, match="not among the inputs: labels:0"):
        load(inputs=["x"], outputs=["loss"])
    with pytest.raises(errors.NotFoundError, match=r"model\.pb.*no tensor named lost"):
        load(outputs=["lost"])
    with pytest.raises(errors.InvalidArgumentError, match="loss has no output 1"):
        load(outputs=["loss:1"])
    with pytest.raises(errors.InvalidArgumentError, match="inside:0 lies inside a loop or branch"):
        load(outputs=["inside"])
    with pytest.raises(errors.NotFoundError, match="signature named serve, but found none"):
        load(signature="serve")


def test_output_names_agree_with_tensorflow():
    """A function names its nodes' outputs, so the importer lists them for each op with several."""
    source = Path(__file__).parents[3] / "src/import/saved/output_names.cc"
    text = re.sub(r'"\s+"', "", source.read_text())
    listed = {
        op: outputs.split()
        for ops, outputs in re.findall(r'\{"([^"]+)",\s+"([^"]+)"\}', text)
        for op in ops.split()
    }
    supported = {op for _, name, aliases, *_ in _core.registered_ops() for op in [name, *aliases]}
    for op in sorted(supported | set(listed)):
        outputs = getattr(op_def_registry.get(op), "output_arg", [])
        spelled = [f"{a.name}*{a.number_attr or a.type_list_attr}".rstrip("*") for a in outputs]
        if len(spelled) > 1:
            assert [name for name in listed.get(op, []) if name in spelled] == spelled, op


def test_operands_have_tensorflows_names():
    definitions = {
        name: (op_def_registry.get(name), operands)
        for family, name, _, operands, is_internal in _core.registered_ops()
        if family != "text"  # tests/text has their definitions.
        if not is_internal and name != "GatherTree"  # That one is TensorFlow Addons'.
    }
    assert len(definitions) > 300
    for name, (definition, operands) in definitions.items():
        assert operands == [
            arg.name + ("..." if arg.number_attr or arg.type_list_attr else "")
            for arg in definition.input_arg
        ], name
