"""One user among candidates gets TensorFlow's answers, repeated in each row or given once."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Twin, assert_same, tf1

STEPS, ROWS = 40, 256
USER = {"history": ("int32", [None, STEPS]), "profile": ("float32", [None, 40])}
CANDIDATE = {"item": ("int32", [None]), "price": ("float32", [None, 1])}


def ranker(history, profile, item, price):
    layers = tf_keras.layers
    table = layers.Embedding(50, 32, mask_zero=True)
    steps = layers.GRU(32, return_sequences=True)(table(history))
    steps = layers.MultiHeadAttention(2, 16)(steps, steps)
    query = table(item)
    hidden = layers.Dense(96, "tanh")(steps * query[:, None] + steps)
    pooled = tf.reduce_sum(tf.nn.softmax(layers.Dense(1)(hidden * hidden), 1) * steps, 1)
    joined = tf.concat([query, profile, pooled, price], 1)
    return layers.Dense(1)(layers.Dense(128, "relu")(joined)), steps[:, -1]


@pytest.fixture(scope="module")
def twin():
    with Twin(ranker, **USER, **CANDIDATE) as twin:
        yield twin


def draw(rng, rows):
    history = rng.integers(1, 50, (rows, STEPS)) * (np.arange(STEPS) < rng.integers(1, STEPS))
    return {
        "history": history.astype("int32"),
        "profile": rng.normal(size=(rows, 40)).astype("float32"),
        "item": rng.integers(1, 50, rows).astype("int32"),
        "price": rng.normal(size=(rows, 1)).astype("float32"),
    }


def with_equal_rows(inputs, keys):
    return inputs | {key: inputs[key][:1].repeat(len(inputs[key]), 0) for key in keys}


def test_equal_nearly_equal_and_unrelated_rows_on_any_number_of_threads(twin):
    rng = np.random.default_rng(0)
    models = [twin.load(threads=threads) for threads in (1, 3)]
    for trial in range(16):
        inputs = draw(rng, ROWS if trial % 2 else 3)
        inputs = with_equal_rows(inputs, [key for key in inputs if rng.random() < 0.6])
        if trial % 4 > 1:
            inputs["history"][-1, 0] = inputs["history"][-1, 0] % 49 + 1
        assert twin.check(**inputs, atol=1e-4) is not None
        for one, three in zip(*(twin.run(model, **inputs) for model in models), strict=True):
            assert_same(one, three, rtol=0, atol=0)


def test_a_shared_history_needs_memory_for_one_row():
    def build(history, item):
        wide = tf.math.cumsum(tf.tile(history, [1, 100_000]), 1)
        return wide[:, -1] * item

    inputs = {"history": np.ones((100, 4), "float32"), "item": np.arange(100, dtype="float32")}
    limits = fuseline.Limits(call_memory=20 << 20)
    with Twin(build, history=("float32", [None, 4]), item=("float32", [None])) as twin:
        assert_same(twin.run(twin.load(limits=limits), **inputs)[0], inputs["item"] * 400_000)
        with pytest.raises(fuseline.errors.ResourceExhaustedError):
            twin.run(twin.load(limits=limits, disable_passes=["SharedRowsPass"]), **inputs)


def test_a_bad_id_in_the_users_side_is_refused_as_without_sharing(twin):
    inputs = draw(np.random.default_rng(1), 5)
    inputs["history"][0, 0] = 77
    inputs = with_equal_rows(inputs, USER)
    messages = []
    for model in (twin.fused, twin.load(disable_passes=["SharedRowsPass", "RowBlocksPass"])):
        with pytest.raises(fuseline.errors.InvalidArgumentError, match="77") as refusal:
            twin.run(model, **inputs)
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    "count",
    [
        lambda rows: rows * 2,
        lambda rows: rows - 1,
        lambda rows: rows * rows,
        lambda rows: rows > 2,
        lambda rows: tf.cast(rows, tf.int16),
    ],
)
def test_a_branch_counts_all_of_the_equal_rows(count):
    def build(x):
        rows = tf.shape(x)[0]
        return tf.cond(rows > 0, lambda: (tf.tanh(x), count(rows)), lambda: (x, count(rows * 0)))

    with Twin(build, x=("float32", [None, 3])) as twin:
        assert twin.check(x=np.ones((5, 3))) is not None


def test_a_size_of_many_dynamic_axes_counts_all_of_the_equal_rows():
    def build(x):
        return tf.size(tf.tile(tf.tanh(x), [tf.shape(x)[1], 1, 1, 1, 1, 1]))

    with Twin(build, x=("float32", [None] * 6)) as twin:
        assert twin.check(x=np.ones((3, 2, 2, 2, 2, 2))) == [192]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_timeout_holds_within_the_last_block_of_rows(threads):
    def build(words, ids):
        buckets = tf.strings.to_hash_bucket_fast(tf.gather(words, ids), 9)
        vectors = tf.gather(tf1.get_variable("table", [9, 8]), buckets)
        return tf.reduce_sum(tf.cumsum(tf.tanh(vectors), 1), [1, 2])

    ids = np.zeros((64, 2048), "int32")
    ids[-1] = 1  # This row has 32 GB to hash.
    with Twin(build, words=("string", [2]), ids=("int32", [None, 2048])) as twin:
        model = twin.load(threads=threads)
        with pytest.raises(fuseline.errors.DeadlineExceededError):
            model.run({"words": [b"a", bytes(16 << 20)], "ids": ids}, timeout=0.1)


def test_a_user_that_the_graph_repeats():
    def build(user, items):
        count = tf.shape(items)[0]
        tiled, repeated = tf.tile(user, [count, 1]), tf.repeat(user, count, 0)
        spread = tf.broadcast_to(user, tf.shape(items))
        return tf.concat([tf.tanh(tiled), tf.exp(repeated), tf.square(spread), items], 1)

    rng = np.random.default_rng(2)
    with Twin(build, user=("float32", [None, 3]), items=("float32", [None, 3])) as twin:
        for users, items in [(1, 4), (1, 1), (1, 0), (2, 2)]:
            got = twin.check(user=rng.normal(size=(users, 3)), items=rng.normal(size=(items, 3)))
            assert (got is not None) == (users == 1)


@pytest.mark.parametrize("join", [tf.add_n, lambda bags: tf.concat(bags, 1)])
def test_a_users_bag_among_the_candidates_bags(join):
    def build(history, weights, tags):
        table = tf1.get_variable("table", [9, 20])
        weighted = tf.reduce_sum(tf.gather(table, history) * weights[..., None], 1)
        return join([weighted, tf.reduce_mean(tf.gather(table, tags), 1)])

    rng = np.random.default_rng(5)
    ids = ("int32", [None, 4])
    with Twin(build, history=ids, weights=("float32", [None, 4]), tags=ids) as twin:
        assert "EmbeddingBagGroup" in twin.fused.op_counts()
        inputs = {key: rng.integers(0, 9, (6, 4)) for key in ("history", "weights", "tags")}
        for keys in (["history"], ["history", "weights"], ["tags"]):
            assert twin.check(**with_equal_rows(inputs, keys)) is not None
        inputs["tags"][0, 2] = 9
        assert twin.check(**with_equal_rows(inputs, ["tags"])) is None


def serialized(**features):
    example = tf.train.Example()
    for name, values in features.items():
        feature = example.features.feature[name]
        if name in ("tags", "words"):
            feature.bytes_list.value.extend(values)
        else:
            feature.int64_list.value.extend(values)
    return example.SerializeToString()


def test_features_that_all_examples_share():
    fc = tf1.feature_column
    tags, words = (fc.categorical_column_with_hash_bucket(key, 20) for key in ("tags", "words"))
    seen = fc.categorical_column_with_identity("seen", 9)
    columns = [fc.embedding_column(tags, 4), fc.indicator_column(seen)]
    columns += [fc.embedding_column(fc.crossed_column(["tags", "words"], 30), 4)]
    columns += [fc.embedding_column(words, 4), fc.numeric_column("age", 2, 0, tf.int64)]

    def build(records):
        features = tf.io.parse_example(records, fc.make_parse_example_spec(columns))
        return fc.input_layer(features, columns), features["tags"]

    user = {"tags": [b"a", b"bc"], "seen": [3, 1, 3], "age": [30, 1]}
    items = [{"words": [b"x"]}, {"words": [b"y", b"z"]}, {}, {"words": [b"x"]}]
    overriding = [*items, {"tags": [b"a"], "age": [7, 7]}, {"seen": [9]}, *items]
    with Twin(build, records=("string", [None])) as twin:
        for candidates in (items, [{}] * 3, overriding[:5] + items, overriding):
            assert twin.check(records=[serialized(**user | item) for item in candidates])
            assert twin.check(
                records=[serialized(**user) + serialized(**item) for item in candidates]
            )


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_context_stands_for_its_repeated_rows(twin, rows):
    inputs = with_equal_rows(draw(np.random.default_rng(3), 5), USER)
    context = {"history": inputs["history"][0].tolist(), "profile:0": inputs["profile"][:1]}
    inputs = {key: value[:rows] for key, value in inputs.items()}
    for model in (twin.fused, twin.unfused):
        found = model.run({key: inputs[key] for key in CANDIDATE}, context=context)
        for key, want in model.run(inputs).items():
            assert_same(found[key], want, rtol=0, atol=0)


def test_a_context_for_a_model_that_mixes_rows():
    def build(x, name, scale):
        return tf.cumsum(x) * scale, tf.strings.reduce_join(name)

    specs = {"x": ("float32", [None]), "name": ("string", None), "scale": ("float32", [])}
    with Twin(build, **specs) as twin:
        found = twin.fused.run({"name": ["a", "b", "c"]}, context={"x": 2, "scale": 10})
        assert found["output_0:0"].tolist() == [20, 40, 60]
        found = twin.fused.run({"x": [1, 2], "scale": 1}, context={"name": ["a", "b"]})
        assert found["output_1:0"] == b"abab"


@pytest.mark.parametrize(
    ("change", "context", "cause"),
    [
        ({}, {"history": np.ones((2, STEPS), "int32")}, "expected one row"),
        ({}, {"history": [1, 2]}, "expected one row"),
        ({}, {"history": [0.5] * STEPS}, "history"),
        ({}, {"item": 1}, "both in the context and beside it"),
        ({}, {"nobody": 1}, "no input 'nobody'"),
        ({"item": [1, 2]}, {"history": [1] * STEPS}, "equally many rows"),
    ],
)
def test_a_context_that_does_not_fit_is_refused(twin, change, context, cause):
    inputs = draw(np.random.default_rng(4), 3) | change
    del inputs["history"]
    with pytest.raises(fuseline.errors.InvalidArgumentError, match=cause):
        twin.fused.run(inputs, context=context)


def test_inputs_of_a_fixed_batch_tell_a_context_its_rows(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([3, 1])])
    def join(user, item):
        return {"y": tf.concat([user, item], 1)}

    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=join)
    y = fuseline.load(tmp_path).run({"item": [[1], [2], [3]]}, context={"user": [7, 8]})["y"]
    assert y.tolist() == [[7, 8, 1], [7, 8, 2], [7, 8, 3]]
