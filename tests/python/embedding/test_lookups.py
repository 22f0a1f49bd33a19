from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from embedding.lookups import VOCABULARY, Lookup
from oracle import Twin, tf1

TF114_GRAPH = Path(__file__).parents[2] / "data" / "embedding" / "tf114_lookups.pb"


def check_batches(twin, batches, **tolerances):
    """The first must be answered. The others may have faults, which both may refuse."""
    answers = [twin.check(**batch, **tolerances) for batch in batches]
    assert answers[0] is not None


def expect_one_bag(lookup, seed=0, tolerance=None, **options):
    with Twin(lookup.build, **options, **lookup.specs()) as twin:
        tolerances = {"rtol": tolerance, "atol": tolerance} if tolerance else {}
        check_batches(twin, lookup.batches(seed), **tolerances)
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}, lookup
        assert not twin.fused.declined
        return twin.fused.fusions


@pytest.mark.parametrize("seed", range(24))
def test_a_random_lookup_becomes_one_op(seed):
    expect_one_bag(Lookup.draw(seed), seed)


@pytest.mark.parametrize("form", ["rank3", "ragged"])
def test_a_renamed_and_shuffled_graph_fuses_the_same(form):
    lookup = Lookup(safe=True, form=form, weighted=True, shards=5, max_norm=1.2)
    (named,) = expect_one_bag(lookup)
    (scrambled,) = expect_one_bag(lookup, scramble=True)
    assert scrambled.replaced == named.replaced
    assert scrambled.inputs.keys() == named.inputs.keys()


@pytest.mark.parametrize("weighted", [False, True])
def test_a_float16_table_stays_narrow(weighted):
    expect_one_bag(Lookup(safe=True, weighted=weighted, dtype="float16"), tolerance=4e-3)


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
def test_a_bfloat16_table_stays_narrow(combiner):
    lookup = Lookup(safe=True, combiner=combiner, dtype="bfloat16")
    with Twin(lookup.build, **Lookup().specs()) as twin:
        check_batches(twin, Lookup().batches(), rtol=2e-2, atol=2e-2)
        assert twin.fused.op_counts()["EmbeddingBag"] == 1
        assert twin.fused.op_counts().keys() <= {"EmbeddingBag", "Cast"}


@pytest.mark.parametrize("safe", [False, True])
def test_placeholders_that_were_saved_with_no_shape(safe):
    lookup = Lookup(safe=safe, weighted=True)
    specs = {key: (dtype, None) for key, (dtype, _) in lookup.specs().items()}
    with Twin(lookup.build, **specs) as twin:
        batches = list(lookup.batches())
        check_batches(twin, batches)
        assert twin.check(**batches[0] | {"ids": batches[0]["ids"][:, None]}) is None
        assert twin.fused.op_counts().keys() <= {"EmbeddingBag", "EnsureShape", "StridedSlice"}


def test_ragged_ids_and_weights_that_were_made_sparse():
    lookup = Lookup(form="ragged")

    def build(splits, ids, weights, **_):
        rows = tf.RaggedTensor.from_row_splits(ids, splits, validate=False)
        scales = rows.with_values(weights).to_sparse()
        return tf.nn.safe_embedding_lookup_sparse(tf.eye(VOCABULARY), rows.to_sparse(), scales)

    with Twin(build, **lookup.specs()) as twin:
        check_batches(twin, lookup.batches())
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}


@pytest.mark.parametrize("reduce", [tf.reduce_sum, tf.reduce_mean])
@pytest.mark.parametrize("splits_dtype", ["int32", "int64"])
def test_pooling_the_rows_of_a_ragged_gather(reduce, splits_dtype):
    def build(splits, ids):
        rows = tf.RaggedTensor.from_row_splits(ids, splits, validate=False)
        return reduce(tf.gather(tf.random.stateless_normal([VOCABULARY, 3], [1, 2]), rows), axis=1)

    with Twin(build, splits=(splits_dtype, [None]), ids=("int64", [None])) as twin:
        check_batches(
            twin,
            (
                {"splits": batch["splits"].astype(splits_dtype), "ids": batch["ids"]}
                for batch in Lookup().batches()
            ),
        )
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}


@pytest.mark.parametrize("may_be_negative", [False, True])
def test_an_unsorted_sum_fuses_only_if_it_drops_no_entry(may_be_negative):
    def build(ids, rows):
        rows = rows if may_be_negative else rows % 3
        return tf.math.unsorted_segment_sum(tf.gather(tf.eye(4), ids), rows, 5)

    with Twin(build, ids=("int64", [None]), rows=("int32", [None])) as twin:
        assert twin.check(ids=[3, 0, 1, 3], rows=np.int32([2, -1, 0, 2])) is not None
        assert bool(twin.fused.declined) == may_be_negative != bool(twin.fused.fusions)


@pytest.mark.parametrize("lookup", ["embedding_lookup_sparse", "safe_embedding_lookup_sparse"])
def test_long_rows_with_a_stray_entry_anywhere(lookup):
    def build(indices, ids):
        return getattr(tf.nn, lookup)(tf.eye(5), tf.SparseTensor(indices, ids, [3, 299]), None)

    indices = np.stack([np.repeat([0, 2], [41, 160]), np.arange(201)], 1)
    ids = np.arange(201) % 5
    with Twin(build, indices=("int64", [None, 2]), ids=("int64", [None])) as twin:
        assert twin.check(indices=indices, ids=ids) is not None
        for entry in [*range(36, 48), *range(70, 78), 199]:
            strayed = indices.copy()
            strayed[entry, 0] = 1
            twin.check(indices=strayed, ids=ids)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_very_wide_rows_in_shards(dtype):
    shards = np.split(np.random.default_rng(0).standard_normal((4, 2051)).astype(dtype), 2)

    def build(ids):
        sparse = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], ids, [3, 2])
        return tf.nn.safe_embedding_lookup_sparse([*map(tf.constant, shards)], sparse, default_id=1)

    with Twin(build, ids=("int64", [3])) as twin:
        assert twin.check(ids=[3, 0, 2]) is not None
        assert twin.fused.fusions


def test_the_record_names_the_saved_tensors():
    (fusion,) = expect_one_bag(Lookup(safe=True, weighted=True))
    assert (fusion.pass_name, fusion.scope) == ("ScopeEmbeddingLookupPass", "embedding_lookup")
    assert fusion.inputs.keys() == {"params", "ids", "indices", "dense_shape", "weights"}
    assert fusion.inputs["params"] == "Const:0"


def test_sparse_ids_of_unknown_rank():
    lookup = Lookup(safe=True, weighted=True)
    specs = lookup.specs() | {"indices": ("int64", [None, None]), "shape": ("int64", [None])}
    with Twin(lookup.build, **specs) as twin:
        check_batches(twin, lookup.batches())
        check_batches(twin, Lookup(form="rank3").batches())
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}


@pytest.mark.parametrize("partition", ["div", "mod"])
def test_a_dense_lookup_reads_its_shards_in_place(partition):
    shards = np.array_split(np.arange(26.0).reshape(VOCABULARY, 2), 3)

    def build(ids):
        return tf1.nn.embedding_lookup([tf.constant(shard) for shard in shards], ids, partition)

    with Twin(build, ids=("int32", [None, 2])) as twin:
        assert twin.check(ids=[[12, 0], [4, 5], [9, 4]])
        assert twin.check(ids=[[0, 13]]) is None
        assert twin.check(ids=[[-1, 0]]) is None
        assert twin.fused.op_counts()["EmbeddingLookup"] == 1


def test_the_graphs_of_tensorflow_1_14():
    def build(splits, **inputs):
        graph = tf1.GraphDef.FromString(TF114_GRAPH.read_bytes())
        return tf1.import_graph_def(graph, inputs, [f"lookup_{i}:0" for i in range(4)])

    with Twin(build, **Lookup().specs()) as twin:
        answers = [twin.check(**batch) for batch in Lookup().batches()]
        assert any(answer and np.isnan(answer[0]).any() for answer in answers)
        assert twin.fused.op_counts() == {"EmbeddingBag": 4}


def test_bags_of_one_concatenation_or_sum_run_as_one_op():
    columns = [Lookup(safe=True, combiner=c, item=(n,)) for c, n in [("sum", 3), ("mean", 16)]]
    terms = [Lookup(safe=True, weighted=w, default_id=4, item=(2,)) for w in (False, True)]

    def build(dense, **inputs):
        first, second = (column.build(**inputs) for column in columns)
        return tf.concat([first, dense, second], 1), terms[0].build(**inputs) + terms[1].build(
            **inputs
        )

    with Twin(build, dense=("float32", [None, 2]), **Lookup().specs()) as twin:
        batches = [batch | {"dense": np.ones((6, 2), np.float32)} for batch in Lookup().batches()]
        check_batches(twin, batches)
        assert twin.check(**batches[0] | {"dense": np.ones((5, 2), np.float32)}) is None
        assert twin.fused.op_counts()["EmbeddingBagGroup"] == 2
        assert [fusion.op for fusion in twin.fused.fusions] == ["EmbeddingBag"] * 4


@pytest.mark.parametrize("widened", [False, True])
def test_float16_bags_that_are_stacked_run_as_one_op(widened):
    columns = [Lookup(safe=True, combiner=c, dtype="float16") for c in ("sum", "mean", "sqrtn")]

    def build(**inputs):
        bags = [column.build(**inputs) for column in columns]
        return tf.stack([tf.cast(bag, tf.float32) if widened else bag for bag in bags], 1)

    with Twin(build, **columns[0].specs()) as twin:
        answers = [twin.check(**batch, rtol=2e-3) for batch in columns[0].batches()]
        assert answers[0][0].shape == (6, 3, 5)
        assert twin.fused.op_counts() == {"EmbeddingBagGroup": 1, "Reshape": 1}


@pytest.mark.parametrize("weighted", [False, True])
def test_reading_the_shape_keeps_no_step_running(weighted):
    lookup = Lookup(safe=True, weighted=weighted)

    def build(**inputs):
        pooled = lookup.build(**inputs)
        return pooled, tf.shape(pooled)

    with Twin(build, **lookup.specs()) as twin:
        assert twin.check(**next(lookup.batches()))
        assert twin.fused.op_counts() == {"EmbeddingBag": 1, "Sizes": 1}


def test_ragged_ids_with_a_fixed_number_of_rows():
    lookup = Lookup(safe=True, form="ragged")
    with Twin(lookup.build, **lookup.specs() | {"splits": ("int64", [7])}) as twin:
        assert twin.check(**next(lookup.batches()))
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}


def lookup_as_in_tensorflow_1_1(indices, shape, ids, weights, splits):
    """One mask prunes, ListDiff finds the empty rows, and arithmetic picks a place in a shard."""
    kept = tf.reshape(tf.where((ids >= 0) & (weights > 0)), [-1])
    indices, ids, weights = (tf.gather(part, kept) for part in (indices, ids, weights))
    every_row = tf.cast(tf.range(tf.cast(shape[0], tf.int32)), tf.int64)
    empty = tf.raw_ops.ListDiff(x=every_row, y=indices[:, 0]).out
    is_empty = tf1.sparse_to_dense(empty, tf.expand_dims(shape[0], -1), True, False)
    column = tf.reshape(empty, [-1, 1])
    indices = tf.concat([indices, tf.concat([column, tf.zeros_like(column)], 1)], 0)

    def filled(values, filler):
        values = tf.concat([values, tf.fill(tf.shape(empty), tf.cast(filler, values.dtype))], 0)
        return tf.sparse.reorder(tf.SparseTensor(indices, values, shape))

    ids, weights = filled(ids, 0), tf.reshape(filled(weights, 1).values, [-1, 1])
    rows, ids = tf.cast(ids.indices[:, 0], tf.int32), ids.values
    shard = tf.maximum(ids // 7, (ids - 1) // 6)
    in_first = tf.cast(shard < 1, tf.int64)
    place = in_first * (ids % 7) + (1 - in_first) * ((ids - 1) % 6)
    places, entries = (
        tf.dynamic_partition(part, tf.cast(shard, tf.int32), 2)
        for part in (place, tf.range(tf.size(ids)))
    )
    shards = np.array_split(np.arange(26, dtype=np.float32).reshape(VOCABULARY, 2), 2)
    found = tf.dynamic_stitch(entries, list(map(tf.gather, shards, places)))
    mean = tf.math.segment_sum(found * weights, rows) / tf.math.segment_sum(weights, rows)
    return tf1.where(tf.tile(tf.reshape(is_empty, [-1, 1]), [1, 2]), tf.zeros_like(mean), mean)


@pytest.mark.parametrize("fixed_shape", [False, True])
def test_the_spelling_of_tensorflow_1_1(fixed_shape):
    def build(shape, **inputs):
        shape = tf.constant([6, 9], tf.int64) if fixed_shape else shape
        return lookup_as_in_tensorflow_1_1(shape=shape, **inputs)

    with Twin(build, **Lookup().specs()) as twin:
        answers = [twin.check(**batch) for batch in Lookup().batches()]
        assert answers[0] is not None
        assert twin.fused.op_counts() == {"EmbeddingBag": 1}


def test_a_bad_id_is_named_with_its_range():
    with Twin(Lookup().build, **Lookup().specs()) as twin:
        batch = next(Lookup().batches())
        batch["ids"][2] = 1007
        message = r"embedding_lookup_sparse \(EmbeddingBag\): id 1007 is outside \[0, 13\)"
        with pytest.raises(fuseline.errors.InvalidArgumentError, match=message):
            twin.run(twin.fused, **batch)


def test_threads_change_no_bit():
    lookup = Lookup(weighted=True, item=(70,))
    rng = np.random.default_rng(0)
    rows = np.sort(rng.integers(0, 3000, 60000))
    batch = next(lookup.batches()) | {
        "indices": np.stack([rows, rows], 1),
        "ids": rng.integers(0, VOCABULARY, len(rows)),
        "weights": rng.random(len(rows), np.float32),
    }
    with Twin(lookup.build, **lookup.specs()) as twin:
        (one,), (three,) = (twin.run(twin.load(threads=n), **batch) for n in (1, 3))
        assert one.tobytes() == three.tobytes()
