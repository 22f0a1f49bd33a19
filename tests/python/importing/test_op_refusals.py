"""Ops that stand for a call, and what the refusal of an op says to do."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from oracle import Twin

tf1 = tf.compat.v1


def test_a_batch_function_is_a_call():
    def build(x, y):
        weights = tf1.get_variable("kernel", [3, 2], use_resource=True)

        @tf.nondifferentiable_batch_function(1, 8, 10, allowed_batch_sizes=[4, 8], autograph=False)
        def batched(a, b):
            return tf.nn.relu(a @ weights), a - b

        return batched(x, y)

    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    with Twin(build, x=("float32", [None, 3]), y=("float32", [None, 3])) as twin:
        assert twin.check(x=x, y=x.T) is not None
        assert twin.fused.op_counts()["Dense"] == 1


def graph_with(folder, *ops, dtype=tf.float32):
    with tf.Graph().as_default() as graph:
        y = tf1.placeholder(dtype, [None], name="x")
        for _ in ops:
            y = tf.raw_ops.Snapshot(input=y)
    graph_def = graph.as_graph_def()
    for node, op in zip(graph_def.node[1:], ops, strict=True):
        node.op = op
    (folder / "graph.pb").write_bytes(graph_def.SerializeToString())
    return folder / "graph.pb"


@pytest.mark.parametrize(
    ("ops", "advice"),
    [
        (["Scann>ScannSearchBatched"], "BruteForce"),
        (["TFRA>RedisTableFind"], "CuckooHashTableCreator"),
        (["RFFTND"], "fft2d"),
        (["XlaCallModule"], "native_serialization=False"),
        (
            ["TensorSliceDataset", "ReduceDataset"],
            r"\); to leave out an input pipeline[^;]*;[^;]*$",
        ),
        (["EagerPyFunc", "MyOwnOp"], "py_function.*; to run the rest of the model, name"),
    ],
)
def test_an_unsupported_op_comes_with_advice(tmp_path, ops, advice):
    with pytest.raises(errors.UnimplementedError, match=advice):
        fuseline.load(graph_with(tmp_path, *ops))


def test_so_does_a_dtype_that_an_op_lacks(tmp_path):
    with pytest.raises(
        errors.UnimplementedError, match=r"string is not supported.*name the tensors"
    ):
        fuseline.load(graph_with(tmp_path, "Tanh", dtype=tf.string))
