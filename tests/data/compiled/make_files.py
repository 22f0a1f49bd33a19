"""Writes compiled files of the current format, each with the answers that its source model gave.

    PYTHONPATH=build/python:tests/python python tests/data/compiled/make_files.py 1

These stand for the files that users keep, so one that has been released is never written again.
"""

import json
import sys
import tempfile
from pathlib import Path

import fuseline as fl
import numpy as np
import tensorflow as tf
from compiled.golden import build_extension, to_json
from compiled.models import CALLS, answers, save_everything
from keras_files.by_hand import layer, write_h5

tf1 = tf.compat.v1
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(0, 0.5, shape).astype("f")


def saved_model(folder):
    path = save_everything(folder / "model")
    ragged = fl.load(path, signature="ragged")
    values, splits = ragged.signature.composite_inputs["rows"].parts
    calls = [("ragged", {values: np.float32([1, 2, 3]), splits: np.int64([0, 2, 2, 3])}), *CALLS]
    return ragged, fl.load(path, signature="ragged", fuse=False), calls


def graph(folder):
    """Named tensors, a default, each kind of write, and the attributes that the importer adds."""
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder("float32", [None], "x")
        ids = tf1.placeholder_with_default(np.int64([2, 0, 2]), [None], "ids")
        outputs = {"bucket": tf.raw_ops.Bucketize(input=x, boundaries=[0.5, 2.5])}
        outputs["gathered"] = tf.raw_ops.Gather(params=tf.ensure_shape(x, [3]), indices=ids)
        outputs["squeezed"] = tf.squeeze(x[None, :, None], [0, 2])
        handle, flow = tf.raw_ops.TensorArrayV3(size=1, dtype=tf.float32, dynamic_size=True)
        flow = tf.raw_ops.TensorArrayScatterV3(
            handle=handle, indices=[2, 0, 1], value=x, flow_in=flow
        )
        outputs["size"] = tf.raw_ops.TensorArraySizeV3(handle=handle, flow_in=flow)
        outputs["parsed"] = tf.raw_ops.ParseSingleExample(
            serialized=b"",
            dense_defaults=[4.0],
            num_sparse=1,
            sparse_keys=["b"],
            dense_keys=["a"],
            sparse_types=[tf.int64],
            dense_shapes=[[]],
        ).dense_values[0]
        for name in "update", "add", "sub", "mul", "div", "min", "max":
            variable = tf1.Variable([1.5, 2.5, 3.5], use_resource=False, name=name)
            outputs[name] = getattr(tf1, f"scatter_{name}")(variable, ids, x)
        for name in "assign_add", "assign_sub":
            variable = tf1.Variable([1.5, 2.5, 3.5], use_resource=False, name=name)
            outputs[name] = getattr(tf1, name)(variable, x)
        table = tf.lookup.experimental.MutableHashTable("int64", "float32", [7.0], name="table")
        outputs["rows"] = table.lookup(ids)
        names = [tf.identity(value, f"out/{name}").name for name, value in outputs.items()]
        session.run([tf1.global_variables_initializer(), table.insert(np.int64([2]), [[5.0]])])
        saver = tf1.train.Saver()
        saver.save(session, str(folder / "model"), write_meta_graph=False)
        meta = saver.export_meta_graph()
    (node,) = (node for node in meta.graph_def.node if node.op == "LookupTableFindV2")
    node.op = "TFRA>CuckooHashTableFindWithExists"
    node.attr.pop("_output_shapes", None)
    (folder / "model.meta").write_bytes(meta.SerializeToString())
    options = {"inputs": ["x:0", "ids:0"], "outputs": [*names, f"{node.name}:1"]}
    feeds = [{"x:0": np.float32([1, 2, 3])}, {"x:0": normal(3), "ids:0": np.int64([1, 0, 1])}]
    models = [fl.load(folder / "model.meta", fuse=fuse, **options) for fuse in (True, False)]
    return *models, [(None, inputs) for inputs in feeds]


def keras_file(folder):
    first = layer("GRU", "gru", units=3, return_sequences=True, batch_input_shape=[2, None, 2])
    second = layer("SimpleRNN", "rnn", units=2, stateful=True, go_backwards=True)
    weights = {
        "gru": [normal(2, 9), normal(3, 9), normal(2, 9)],
        "rnn": [normal(3, 2), normal(2, 2), normal(2)],
    }
    first["config"]["reset_after"] = True
    path = write_h5(folder / "model.h5", [first, second], weights)
    calls = [(None, {"gru_input": normal(2, steps, 2)}) for steps in (3, 1)]
    return fl.load(path), fl.load(path, fuse=False), calls


def traced_models(body, specs, **options):
    return [fl.function(body, specs, fuse=fuse, **options).model for fuse in (True, False)]


def traced(_folder):
    """Each form of the lookups and recurrent layers."""
    shards = [normal(4, 3), normal(3, 3)]
    lstm, gru = (normal(5, 8), normal(8)), (normal(5, 6), normal(6))
    state, recurrent_bias = normal(2, 2), normal(6)
    old = fl.compat.v1.nn

    def body(ids, weights, splits, x, lengths):
        ragged = fl.RaggedTensor.from_row_splits(ids, splits)
        sparse = ragged.to_sparse()
        shifted, sparse_weights = sparse.with_values(ids - 1), sparse.with_values(weights)
        layers = {
            "lstm": fl.raw_ops.DynamicLSTM(x, *lstm),
            "lstm_back": fl.raw_ops.DynamicLSTM(
                x, *lstm, lengths, state, -state, 0.5, reverse=True
            ),
            "lstm_by_time": fl.raw_ops.DynamicLSTM(x, *lstm, time_major=True),
            "gru": fl.raw_ops.DynamicGRU(x, *gru, time_major=True),
            "gru_back": fl.raw_ops.DynamicGRU(
                x, *gru, lengths, state, recurrent_bias, reset_after=True, reverse=True
            ),
        }
        return layers | {
            "div": fl.nn.embedding_lookup(shards, ids, max_norm=0.75),
            "mod": old.embedding_lookup(shards, ids),
            "splits": fl.raw_ops.EmbeddingBag(shards, ids, splits, weights, "mean"),
            "trimmed": fl.nn.embedding_lookup_sparse(shards, ragged, None, "sqrtn"),
            "sorted": old.embedding_lookup_sparse(shards, sparse, None, combiner="sum", max_norm=1),
            "safe": fl.nn.safe_embedding_lookup_sparse(
                shards, shifted, sparse_weights, default_id=2
            ),
            "pruned": fl.nn.safe_embedding_lookup_sparse(shards, shifted, combiner="sum"),
            "reshaped": fl.sparse.reshape(sparse, [-1]).indices,
        }

    inputs = {
        "ids": np.int64([0, 6, 3, 4, 1]),
        "weights": np.float32([1, 2, -1, 0.5, 3]),
        "splits": np.int64([0, 3, 3, 5, 5]),
        "x": normal(2, 4, 3),
        "lengths": np.int32([4, 2]),
    }
    specs = [fl.TensorSpec([None, *x.shape[1:]], x.dtype) for x in inputs.values()]
    return *traced_models(body, specs), [(None, inputs)]


def narrow(precision):
    def make(_folder):
        table = normal(128, 64)
        specs = [fl.TensorSpec([None], fl.int64)]
        models = traced_models(lambda ids: fl.gather(table, ids), specs, precision=precision)
        return *models, [(None, {"ids": np.int64([127, 0])})]

    return make


def kernel(folder):
    extension = build_extension(folder)
    models = traced_models(lambda x: extension.call("Scale", x, factor=3), [fl.TensorSpec([None])])
    return *models, [(None, {"x": np.float32([1, -2])})]


MAKERS = {
    "saved_model": saved_model,
    "graph": graph,
    "keras": keras_file,
    "traced": traced,
    "kernel": kernel,
    "int8": narrow("int8"),
    "float16": narrow("float16"),
}


def main():
    target = Path(__file__).with_name(sys.argv[1])
    target.mkdir(exist_ok=True)
    for name, make in MAKERS.items():
        path = target / f"{name}.fuseline"
        if path.exists():
            continue
        with tempfile.TemporaryDirectory() as folder:
            model, unfused, calls = make(Path(folder))
        lines = [
            json.dumps({"signature": signature, "inputs": to_json(inputs), "outputs": to_json(got)})
            for (signature, inputs), got in zip(calls, answers(unfused, calls), strict=True)
        ]
        path.with_suffix(".jsonl").write_text("\n".join(lines) + "\n")
        model.save(path)


if __name__ == "__main__":
    main()
