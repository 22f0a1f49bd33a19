"""Padded ids, one id for each row, and one-hot vectors, against TensorFlow."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
from embedding import dense_lookups
from embedding.dense_lookups import ROWS, SPECS, good_feeds
from oracle import Twin, assert_same, tf1


def check_good_and_bad(twin):
    for feed in good_feeds():
        assert twin.check(**feed) is not None
    feed = good_feeds()[0]
    twin.check(**{key: value[:0] for key, value in feed.items()})
    for key, value in feed.items():
        twin.check(**feed | {key: value[:1]})
        twin.check(**feed | {key: value[:2]})
        twin.check(**feed | {key: value * 0})
    for bad in (-1, -ROWS, -ROWS - 1, ROWS):
        for key in ("history", "item"):
            ids = feed[key].copy()
            ids[:, -1] = bad
            twin.check(**feed | {key: ids})


@pytest.mark.parametrize("pooling", dense_lookups.POOLINGS)
def test_padded_ids_become_a_bag(pooling):
    with Twin(pooling, scramble=True, **SPECS) as twin:
        assert [fusion.op for fusion in twin.fused.fusions] == ["EmbeddingBag"]
        assert not {"GatherV2", "Tile", "SelectV2"} & set(twin.fused.op_counts())
        check_good_and_bad(twin)


def test_one_id_lookups_run_with_their_joins():
    with Twin(dense_lookups.every_join, scramble=True, **SPECS) as twin:
        assert set(twin.fused.op_counts()) <= {"EmbeddingBagGroup", "Reshape"}
        check_good_and_bad(twin)


def test_one_hot_vectors_are_never_made():
    with Twin(dense_lookups.one_hot_layer, scramble=True, **SPECS) as twin:
        assert len(twin.fused.fusions) == 5
        assert not {"OneHot", "DenseBincount", "ConcatV2"} & set(twin.fused.op_counts())
        check_good_and_bad(twin)


def test_indicator_columns_into_a_layer():
    def build(history, weights, **_):
        fc = tf1.feature_column
        ids = fc.categorical_column_with_hash_bucket("history", 50, tf.int32)
        columns = [fc.indicator_column(ids), fc.numeric_column("weights", 4)]
        inputs = fc.input_layer({"history": history, "weights": weights}, columns)
        return inputs @ dense_lookups.table(54)

    with Twin(build, **SPECS) as twin:
        assert [fusion.pass_name for fusion in twin.fused.fusions] == ["OneHotProductPass"]
        check_good_and_bad(twin)


@pytest.mark.parametrize("mode", ["multi_hot", "count"])
def test_a_bag_of_words_into_a_layer(mode):
    def build(text):
        words = tf.strings.split(text)
        ids = tf.strings.to_hash_bucket_fast(words.values, 12)
        counts = tf.raw_ops.RaggedBincount(
            splits=words.row_splits,
            values=ids,
            size=np.int64(10),
            weights=tf.zeros([0], tf.int64),
            binary_output=mode == "multi_hot",
        )
        return tf.cast(counts, tf.float32) @ dense_lookups.table(10)

    with Twin(build, text=("string", [None])) as twin:
        assert "RaggedBincount" not in twin.fused.op_counts()
        for texts in (["a b a", "", "c d e f g h i j k l m b b"], ["a"], [""]):
            assert twin.check(text=np.array(texts, object)) is not None


def test_keras_pools_over_its_mask(tmp_path):
    ids = keras.Input((None,), dtype="int32", name="ids")
    rows = keras.layers.Embedding(ROWS, 3, mask_zero=True)(ids)
    network = keras.Model(ids, {"mean": keras.layers.GlobalAveragePooling1D()(rows)})
    network.export(tmp_path / "model", verbose=False)
    model = fuseline.load(tmp_path / "model")
    [fusion] = model.fusions
    assert fusion.op == "EmbeddingBag"
    batch = np.int32([[3, -1, 0], [0, 0, 0], [1, 0, 8]])
    assert_same(model.run({"ids": batch})["mean"], network(batch)["mean"].numpy())


@pytest.mark.parametrize(("rows", "limit"), [(12, 12), (3, 3), (13, 4)])
def test_shards_when_the_range_of_the_ids_decides_their_size(rows, limit):
    def build(history, **_):
        shards = [dense_lookups.table(len(part)) for part in np.array_split(range(rows), 3)]
        present = tf.sparse.from_dense(history)
        ids = tf.strings.to_hash_bucket_fast(tf.as_string(present.values), limit)
        return tf1.nn.embedding_lookup_sparse(shards, present.with_values(ids), None, "div")

    with Twin(build, **SPECS) as twin:
        assert twin.fused.op_counts()["EmbeddingBag"] == 1
        assert "DynamicStitch" not in twin.fused.op_counts()
        for feed in good_feeds():
            assert twin.check(**feed) is not None
