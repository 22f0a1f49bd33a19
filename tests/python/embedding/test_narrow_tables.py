"""Tables and retrieval indexes in 8 and 16 bits, against TensorFlow's float32."""

import itertools

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same, tf1

ROWS, WIDTH = 600, 20
RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(ROWS, WIDTH)).astype("float32")
TABLE[0] = 0
IDS = RNG.integers(0, ROWS, (9, 6)) * (RNG.random((9, 6)) < 0.8)
IDS[:, 0], IDS[3] = IDS[:, 0] | 1, 0
QUERIES = RNG.normal(size=(9, WIDTH)).astype("float32")
INPUTS = {"ids": IDS, "queries": QUERIES}
ERRORS = {"int8": 0.01, "float16": 0.0005}


def lookups(ids, queries):
    table = tf1.Variable(TABLE)
    other = tf1.Variable(TABLE[::-1] * 2)
    shards = [tf1.Variable(part) for part in np.split(TABLE, 2)]
    hashed = tf.lookup.experimental.MutableHashTable("int64", "float32", np.zeros(WIDTH, "float32"))
    tf1.add_to_collection("fill", hashed.insert(np.arange(1, ROWS, 2), TABLE[1::2]))
    sparse = tf.sparse.from_dense(ids)
    weights = sparse.with_values(tf.cast(sparse.values % 3 + 1, "float32"))
    distinct, places = tf.unique(ids[:, 1])
    _, looped = tf.while_loop(
        lambda i, _: i < tf.shape(ids)[1],
        lambda i, state: (i + 1, tf.tanh(state) / 2 + tf.gather(table, ids[:, i])),
        (0, queries),
    )
    filters = RNG.normal(size=(2, WIDTH, 3)).astype("float32")
    return {
        "gather": tf.gather(table, ids),
        "padded": tf.reduce_sum(tf.gather(table, ids), 1),
        "sparse": tf.nn.safe_embedding_lookup_sparse(table, sparse, weights, default_id=5),
        "clipped": tf.nn.safe_embedding_lookup_sparse(table, sparse, max_norm=2.0),
        "sharded": tf.nn.safe_embedding_lookup_sparse(shards, sparse, weights, "sqrtn"),
        "sharded_gather": tf.nn.embedding_lookup(shards, ids),
        "counted": tf.sparse.segment_sum(table, ids[0], ids[0] * 0 + 1, num_segments=3),
        "group": tf.concat([tf.gather(table, ids[:, 0]), tf.gather(other, ids[:, 1]), queries], 1),
        "loop": looped,
        "convolution": tf.nn.conv1d(tf.gather(table, ids), filters, 1, "SAME"),
        "hash_table": tf.concat(
            [
                tf.gather(hashed.lookup(distinct), places),
                hashed.lookup(ids[:, 0] - 1, dynamic_default_values=tf.fill([WIDTH], 0.3)),
            ],
            1,
        ),
        "derived": tf.gather(tf.nn.l2_normalize(other, 1), ids),
        "index": tf.math.top_k(tf.matmul(queries, table, transpose_b=True), 5).values,
        "columns": tf.math.top_k(queries @ tf1.Variable(TABLE.T) + TABLE[:, 0], 5).values,
        "tied": tf.matmul(tf.gather(other, ids[:, 0]), other, transpose_b=True),
        "first_rows": tf.gather(table, tf.range(WIDTH))[:, 0] + queries,
        "positions": tf.gather(table, tf.range(tf.shape(ids)[1])[None]),
        "numbers": tf.gather(tf1.Variable(np.round(TABLE * 3000)), ids),
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model with a signature for each lookup, and TensorFlow's answers."""
    folder = tmp_path_factory.mktemp("narrow") / "model"
    with tf.Graph().as_default(), tf1.Session() as session:
        feeds = {
            "ids": tf1.placeholder("int64", [None, None]),
            "queries": tf1.placeholder("float32", [None, WIDTH]),
        }
        outputs = lookups(**feeds)
        session.run([tf1.global_variables_initializer(), tf1.get_collection("fill")])
        signatures = {
            name: tf1.saved_model.predict_signature_def(feeds, {"y": y})
            for name, y in outputs.items()
        }
        builder = tf1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
        return folder, session.run(outputs, {feeds[key]: INPUTS[key] for key in feeds})


def answer(model):
    return model.run(INPUTS)["y"]


def tables_of(model):
    return [weights for weights in model.weights if weights.is_table]


@pytest.mark.parametrize("precision", ERRORS)
def test_every_kind_of_lookup_is_narrowed_and_fuses_as_before(saved, precision):
    folder, wanted = saved
    exact = fuseline.load(folder, signature="gather")
    fused, unfused = (
        fuseline.load(folder, signature="gather", table_precision=precision, fuse=fuse)
        for fuse in (True, False)
    )
    for name in sorted(wanted.keys() - {"tied", "numbers", "first_rows", "positions"}):
        model = fused.with_signature(name)
        error = np.sqrt(np.mean((answer(model) - wanted[name]) ** 2)) / wanted[name].std()
        assert ERRORS[precision] / 100 < error < ERRORS[precision], name
        assert {table.format.name for table in tables_of(model)} == {precision}, name
        assert "Widen" not in model.op_counts(), name
        assert model.fusion_counts() == exact.with_signature(name).fusion_counts(), name
        if name != "derived":
            assert_same(answer(unfused.with_signature(name)), answer(model), atol=2e-4)
    assert not answer(fused)[3].any()
    assert tables_of(fused)[0].bytes == ROWS * (WIDTH + 4 if precision == "int8" else 2 * WIDTH)
    assert not {"Unique", "LookupTableFindV2"} & {*fused.with_signature("hash_table").op_counts()}
    with pytest.raises(fuseline.errors.InvalidArgumentError, match=r"600 is outside \[0, 600\)"):
        fused.run({**INPUTS, "ids": [[ROWS]]})


def test_tables_that_stay_wide_are_exact(saved):
    folder, wanted = saved
    first = fuseline.load(folder, signature="group", table_precision="int8")
    assert np.array_equal(answer(first.with_signature("numbers")), wanted["numbers"])
    assert "whole numbers" in tables_of(first.with_signature("numbers"))[0].reason
    for name in "first_rows", "positions":
        assert np.array_equal(answer(first.with_signature(name)), wanted[name]), name
    assert "by position" in tables_of(first.with_signature("positions"))[0].reason
    unfused = fuseline.load(folder, signature="group", table_precision="int8", fuse=False)
    tied = unfused.with_signature("tied")
    assert_same(answer(tied), wanted["tied"])
    assert tables_of(tied)[0].reason.startswith("another op needs it in float32")


def test_the_order_of_signatures_changes_no_answer(saved):
    folder, _ = saved
    names = ["group", "tied", "index", "columns", "hash_table"]
    models = {name: fuseline.load(folder, signature=name, table_precision="int8") for name in names}
    for first, second in itertools.product(names, names):
        later = models[first].with_signature(second)
        assert np.array_equal(answer(later), answer(models[second])), (first, second)


def test_a_compiled_file_gives_the_same_answers(saved, tmp_path):
    folder, wanted = saved
    model = fuseline.load(folder, signature="gather", table_precision="int8")
    model.save(tmp_path / "narrow.fuseline")
    mapped = fuseline.load(tmp_path / "narrow.fuseline", signature="gather", mmap=True)
    for name in wanted:
        before, after = model.with_signature(name), mapped.with_signature(name)
        assert np.array_equal(answer(after), answer(before)), name
        assert [table.bytes for table in tables_of(after)] == [
            table.bytes for table in tables_of(before)
        ], name


def test_a_table_that_keras_quantized_stays_in_8_bits(tmp_path):
    ids, history = keras.Input((), dtype="int32"), keras.Input((None,), dtype="int32")
    layers = [keras.layers.Embedding(50, 12) for _ in range(2)]
    summed = keras.ops.sum(layers[1](history), 1)
    model = keras.Model([ids, history], keras.layers.Concatenate()([layers[0](ids), summed]))
    for layer in layers:
        layer.quantize("int8")
    model.export(tmp_path / "model", verbose=False)

    loaded = fuseline.load(tmp_path / "model")
    inputs = [np.int32([3, -1]), np.int32([[1, 49, -50], [7, 7, 0]])]
    keys = sorted(loaded.inputs, key=lambda key: len(loaded.inputs[key].shape))
    (got,) = loaded.run(dict(zip(keys, inputs, strict=True))).values()
    wanted = model(inputs).numpy()
    assert_same(got, wanted, atol=1e-7)
    assert np.array_equal(got[:, :12], wanted[:, :12])
    assert loaded.op_counts() == {"EmbeddingBagGroup": 1}
    assert [table.format.name for table in tables_of(loaded)] == ["int8", "int8"]
