"""The hash tables of TensorFlow Recommenders Addons.

Its ops do not load into this TensorFlow. So each model is built with TensorFlow's own mutable
table, which gives the answers, and is then saved with the nodes that Addons would have written.
"""

import shutil

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same, tf1
from tensorflow.core.protobuf import saved_model_pb2

KEYS = np.int64([-(2**63), -1, 0, 7, 2**40, 2**63 - 1])
ROWS = np.random.default_rng(0).normal(size=(len(KEYS), 4)).astype("float32")
IDS = np.int64([[7, 2**40, 7], [3, -1, -(2**63)], [0, 0, 0], [2**63 - 1, 5, 0]])
ACTIONS = {
    "MutableHashTableOfTensorsV2": "OfTensors",
    "LookupTableFindV2": "Find",
    "LookupTableImportV2": "Import",
    "LookupTableInsertV2": "Insert",
    "LookupTableRemoveV2": "Remove",
    "LookupTableExportV2": "Export",
    "LookupTableSizeV2": "Size",
}


def layer(table, ids, fill=0.0):
    """As the Keras layer writes it, with a default for each distinct key."""
    distinct, places = tf.unique(tf.reshape(ids, [-1]))
    defaults = tf.fill([tf.shape(distinct)[0], 4], fill)
    rows = tf.gather(table.lookup(distinct, dynamic_default_values=defaults), places)
    return tf.reshape(rows, tf.concat([tf.shape(ids), [4]], 0))


def pooled(table, ids):
    filled, is_empty = tf.sparse.fill_empty_rows(tf.sparse.from_dense(ids), 0)
    distinct, places = tf.unique(filled.values)
    means = tf.sparse.segment_mean(table.lookup(distinct), places, filled.indices[:, 0])
    return tf1.where(tf.tile(tf.reshape(is_empty, [-1, 1]), [1, 4]), tf.zeros_like(means), means)


def lookups(table, ids):
    varying = tf.cast(ids[:, :1], "float32") * tf.ones([1, 4])
    return {
        "joined": tf.concat([layer(table, ids[:, 0]), layer(table, ids[:, 1], 0.5)], 1),
        "summed": tf.reduce_sum(layer(table, ids), 1),
        "pooled": pooled(table, ids),
        "varying": table.lookup(ids[:, 0], dynamic_default_values=varying),
        "defaults": tf.stack([layer(table, ids, float(fill)) for fill in range(6)]),
        "whole": tf.reduce_sum(table.export()[1], 0) * tf.cast(table.size(), "float32"),
    }


class Saved:
    def __init__(self, folder, build=lookups, kind="TFRA>Cuckoo", saves_table=True):
        """`build` gives an output for each signature."""
        self.folder, self.prefix = folder, f"{kind}HashTable"
        with tf.Graph().as_default(), tf1.Session() as session:
            table = tf.lookup.experimental.MutableHashTable(
                "int64", "float32", [1.0, 2.0, 3.0, 4.0], name="table", checkpoint=saves_table
            )
            ids = tf1.placeholder("int64", [None, None], "ids")
            outputs = build(table, ids)
            session.run([tf1.Variable(0).initializer, table.insert(KEYS, ROWS)])
            self.wanted = session.run(outputs, {ids: IDS})
            signatures = {
                name: tf1.saved_model.predict_signature_def({"ids": ids}, {"y": y})
                for name, y in outputs.items()
            }
            builder = tf1.saved_model.Builder(str(folder))
            builder.add_meta_graph_and_variables(session, ["serve"], signatures)
            builder.save()
        self.standard = shutil.copytree(folder, folder.with_name("standard"))
        self.model = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        self.graph = self.model.meta_graphs[0].graph_def
        for node in self.nodes():
            if node.op in ACTIONS:
                node.op = self.prefix + ACTIONS[node.op]
        self.node("table").attr["init_size"].i = 0

    def nodes(self):
        functions = self.graph.library.function
        return [*self.graph.node, *(node for each in functions for node in each.node_def)]

    def node(self, name):
        return next(node for node in self.nodes() if node.name == name)

    def load(self, signature, **options):
        (self.folder / "saved_model.pb").write_bytes(self.model.SerializeToString())
        return fuseline.load(self.folder, signature=signature, **options)

    def check(self, signature, **options):
        for fuse in (False, True):
            model = self.load(signature, fuse=fuse, **options)
            assert_same(model.run({"ids": IDS})["y"], self.wanted[signature])
        return model


@pytest.mark.parametrize("kind", ["TFRA>Cuckoo", "TFRA>Hkv", "TfraCuckoo"])
def test_a_table_in_the_checkpoint(tmp_path, kind):
    saved = Saved(tmp_path / "model", kind=kind)
    models = {name: saved.check(name) for name in saved.wanted}
    for name, op in [("joined", "EmbeddingBagGroup"), ("summed", "EmbeddingBag")]:
        assert models[name].op_counts()[op] == 1
    assert models["pooled"].op_counts()["EmbeddingBag"] == 1
    for name in ("joined", "summed", "pooled"):
        assert not {"Unique", "LookupTableFindV2", "SparseFillEmptyRows"} & {
            *models[name].op_counts()
        }
    assert "not one constant row" in models["varying"].declined[0].reason
    assert "too many different defaults" in models["defaults"].declined[0].reason


def test_other_forms_of_a_lookup(tmp_path):
    def build(table, ids):
        numbered = tf.cast(tf.range(tf.size(ids) * 4), "float32")
        tf.reshape(numbered, [-1, 4], "matrix")
        shaped = tf.reshape(numbered, tf.concat([tf.shape(ids), [4]], 0))
        rows = tf.raw_ops.LookupTableFindV2(
            table_handle=table.resource_handle, keys=ids, default_value=shaped, name="find"
        )
        is_there = tf.reduce_any(tf.equal(ids[..., None], KEYS), -1)
        return {"rows": rows, "exists": tf.identity(is_there, "exists")}

    saved = Saved(tmp_path / "model", build)
    saved.node("find").op += "WithExists"
    saved.node("find").input[2] = "matrix"
    saved.node("exists").input[0] = "find:1"
    saved.check("rows")
    saved.check("exists")


def with_files(folder, name, saved_folder=None, is_restored=True, in_branch=True):
    """A model that loads its table from files. A saver does so in a branch."""

    def build(table, ids):
        def load():
            place = tf1.placeholder_with_default("", []) + "" if saved_folder is None else None
            where = tf.constant(saved_folder) if place is None else place
            marks = [table.resource_handle, where, tf.constant(name)]
            with tf.control_dependencies(tf.identity_n(marks, "load")):
                return tf.constant(0)

        is_listed = tf.size(tf.io.matching_files("none")) > 0
        tf.identity(tf.cond(is_listed, load, lambda: 1) if in_branch else load(), "loaded")
        return {"rows": layer(table, ids)}

    saved = Saved(folder, build, saves_table=False)
    load = next(node for node in saved.nodes() if node.name.endswith("load"))
    load.op = saved.prefix + "LoadFromFileSystem"
    if is_restored:
        saved.node(saved.model.meta_graphs[0].saver_def.restore_op_name).input.append("^loaded")
    return saved, load


def write_shards(folder, *names):
    folder.mkdir(exist_ok=True)
    for i, name in enumerate(names):
        KEYS[i :: len(names)].tofile(folder / f"{name}-keys")
        ROWS[i :: len(names)].tofile(folder / f"{name}-values")


@pytest.mark.parametrize("is_restored", [True, False])
def test_a_table_that_a_saver_wrote_to_files(tmp_path, is_restored):
    saved, _ = with_files(tmp_path / "model", "t_mht_1of1_rank0_size1", is_restored=is_restored)
    with pytest.raises(fuseline.errors.NotFoundError, match=r"size1-keys.*asset_dirs"):
        saved.load("rows")

    folder = tmp_path / "model/variables/TFRADynamicEmbedding"
    write_shards(folder, "t_mht_1of1_rank0_size2", "t_mht_1of1_rank1_size2")
    saved.check("rows")

    # Once there are files for its own number of processes, it reads only those.
    (-ROWS[1::2]).tofile(folder / "t_mht_1of1_rank1_size2-values")
    write_shards(folder, "t_mht_1of1_rank0_size1")
    saved.check("rows")

    for values, cause in [(ROWS[1:], "6 keys, but.*5 values"), (ROWS.ravel()[1:], "16 bytes each")]:
        values.tofile(folder / "t_mht_1of1_rank0_size1-values")
        with pytest.raises(fuseline.errors.DataLossError, match=cause):
            saved.load("rows")


def test_files_outside_the_model_are_read_only_if_the_caller_names_their_folder(tmp_path):
    elsewhere = tmp_path / "tables"
    write_shards(elsewhere, "t_mht_1of2", "t_mht_2of2")
    saved, load = with_files(tmp_path / "model", "t_mht_1of1", str(elsewhere), in_branch=False)
    load.attr["load_entire_dir"].b = True
    with pytest.raises(fuseline.errors.NotFoundError, match="asset_dirs"):
        saved.load("rows")
    saved.check("rows", asset_dirs=[elsewhere])

    (tmp_path / "model/tables").symlink_to(elsewhere)
    with pytest.raises(fuseline.errors.FailedPreconditionError, match="outside the model's folder"):
        saved.load("rows")


def with_writes(table, ids):
    keys = ids[:, 0]
    rows = tf.cast(ids[:, 1:2] % 10, "float32") * [1, -1, 2, -2]
    writes = {
        "insert": table.insert(keys + 1, rows),
        "remove": table.remove(keys),
        "import": tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle, keys=keys, values=rows
        ),
    }
    outputs = {"read": layer(table, tf.concat([ids, ids + 1], 1), 0.5), "size": table.size()}
    for name, write in writes.items():
        with tf.control_dependencies([write]):
            outputs[name] = table.lookup(keys + 1)
    return outputs


@pytest.mark.parametrize("kind", ["TFRA>Cuckoo", "TFRA>Hkv"])
def test_a_table_that_calls_write(tmp_path, kind):
    saved = Saved(tmp_path / "model", with_writes, kind)
    for node in saved.nodes():
        if node.op == "TFRA>HkvHashTableInsert":
            node.input.append("ids")  # Its scores.
    models = [saved.load("read", fuse=fuse) for fuse in (True, False)]
    sessions = [model.session() for model in models]
    with tf1.Session(graph=tf.Graph()) as oracle:
        signatures = tf1.saved_model.load(oracle, ["serve"], str(saved.standard)).signature_def
        for write in ("insert", "remove", "insert", "import"):
            for name in (write, "read", "size"):
                wanted = oracle.run(signatures[name].outputs["y"].name, {"ids:0": IDS[:3]})
                for session in sessions:
                    assert_same(session.run({"ids": IDS[:3]}, signature=name)["y"], wanted)
    with pytest.raises(fuseline.errors.FailedPreconditionError, match="session"):
        models[0].with_signature("insert").run({"ids": IDS})


@pytest.mark.parametrize("action", ["Accum", "Clear"])
def test_other_writes_are_refused(tmp_path, action):
    def build(table, ids):
        with tf.control_dependencies([table.insert(KEYS, -ROWS, name="write")]):
            return {"rows": table.lookup(ids)}

    saved = Saved(tmp_path / "model", build)
    write = next(n for n in saved.nodes() if n.name.startswith("write") and "Insert" in n.op)
    write.op = saved.prefix + action
    with pytest.raises(fuseline.errors.UnimplementedError, match=action):
        saved.load("rows")
