"""Made inputs are accepted, and reach the parts of a model that real ones would."""

import os

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import _core
from whole_models.cases import case_named, case_names

tf1 = tf.compat.v1
WORDS = [b"red", b"green", b"blue"]


def made(path, batch_size=24, length=None, seed=0, **selection):
    """The description, and the batches."""
    model = fuseline.load(path, threads=1, **selection)
    program = _core.Program(os.fsencode(path), model._origin.options())
    source = program.input_source(_core.InputOptions(batch_size, length, seed, {}))
    batches = []
    return source.for_each(model._core, batches.append).decode(), batches


@pytest.fixture
def make(tmp_path):
    """Makes inputs for build(**placeholders), and gives each one's batches by its name."""

    def make(build, options=None, **specs):
        with tf.Graph().as_default() as graph:
            feeds = {key: tf1.placeholder(*spec, name=key) for key, spec in specs.items()}
            outputs = [tensor.name for tensor in tf.nest.flatten(build(**feeds))]
        path = tmp_path / "graph.pb"
        path.write_bytes(graph.as_graph_def().SerializeToString())
        make.description, batches = made(path, inputs=list(specs), outputs=outputs, **options or {})
        return [[batch[key] for batch in batches] for key in specs]

    return make


def flat(batches):
    return np.concatenate([batch.ravel() for batch in batches])


def weights(rows):
    return tf.constant(np.ones((rows, 2), np.float32))


def word_ids(words):
    initializer = tf.lookup.KeyValueTensorInitializer(WORDS, tf.constant([0, 1, 2], tf.int64))
    return tf.lookup.StaticHashTable(initializer, -1).lookup(words)


def test_a_seed_decides_them(make):
    def values(seed):
        return flat(make(lambda x: -x, {"seed": seed}, x=("float32", [None, 3]))[0]).tolist()

    assert values(1) == values(1) != values(2)
    assert len(set(values(1))) == 8 * 24 * 3


@pytest.mark.parametrize(
    ("lookup", "limit"),
    [
        (lambda ids: tf.gather(weights(37), ids), 37),
        (lambda ids: tf.gather(weights(37), tf.add(ids, [0, 20])), 17),
        (lambda ids: tf.one_hot(ids, 13), 13),
        (lambda ids: tf1.nn.embedding_lookup([weights(n) for n in (8, 7, 7)], ids, "mod"), 21),
        (lambda ids: tf1.nn.embedding_lookup([weights(n) for n in (8, 7, 7)], ids, "div"), 22),
    ],
)
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_ids_cover_their_table(make, lookup, limit, dtype):
    (ids,) = make(lambda ids: lookup(tf.cast(ids, tf.int32)), ids=(dtype, [None, 2]))
    assert set(flat(ids)) == set(range(limit))


@pytest.mark.filterwarnings("ignore:.*BasicRNNCell")
@pytest.mark.parametrize(("time_major", "steps"), [(False, None), (True, None), (False, 5)])
def test_lengths_stay_within_the_steps(make, time_major, steps):
    def build(x, n):
        cell = tf1.nn.rnn_cell.BasicRNNCell(2)
        cell.build([None, 3])
        cell._kernel, cell._bias = weights(5), tf.zeros([2])
        return tf1.nn.dynamic_rnn(cell, x, n, dtype=tf.float32, time_major=time_major)[0]

    x, n = make(build, {"length": 9}, x=("float32", [None, steps, 3]), n=("int32", [None]))
    assert x[0].shape == ((9, 24, 3) if time_major else (24, steps or 9, 3))
    assert set(flat(n)) == set(range((steps or 9) + 1))
    assert all(lengths.max() == (steps or 9) for lengths in n)


def test_masks_and_padding_follow_the_lengths(make):
    ids, mask, n = make(
        lambda ids, mask, n: (tf.not_equal(ids, -1), ~mask, -n),
        ids=("int32", [None, None]),
        mask=("bool", [None, None]),
        n=("int32", [None]),
    )
    assert (mask[0] == (np.arange(16) < n[0][:, None])).all()
    assert (mask[0] == (ids[0] != -1)).all()


@pytest.mark.parametrize("rank", [2, 3])
def test_loose_sparse_parts_are_well_formed(make, rank):
    def build(a, b, c, d):
        ids, scales = tf.SparseTensor(a, b, c), tf.SparseTensor(a, d, c)
        return tf.nn.safe_embedding_lookup_sparse(weights(11), ids, scales)

    vector = [None]
    parts = make(
        build,
        a=("int64", [None, rank]),
        b=("int64", vector),
        c=("int64", [rank]),
        d=("float32", vector),
    )
    for indices, values, shape, scales in zip(*parts, strict=True):
        tf.sparse.to_dense(tf.SparseTensor(indices, values, shape))  # It checks order and bounds.
        assert shape[0] == 24 < len(values) == len(scales)
        assert values.max() == 10
        assert scales.min() > 0


def test_loose_ragged_parts_are_well_formed(make):
    def build(a, b):
        return tf.reduce_sum(tf.gather(weights(11), tf.RaggedTensor.from_row_splits(a, b)), axis=1)

    values, splits = make(build, a=("int64", [None]), b=("int64", [None]))
    assert len(splits[0]) == 25 < splits[0][-1] == len(values[0])


def test_strings_reach_the_vocabulary_and_beyond(make):
    (texts,) = make(
        lambda x: word_ids(tf.strings.split(tf.strings.lower(x), "|").values), x=("string", [None])
    )
    words = b"|".join(flat(texts)).split(b"|")
    assert 0.8 < np.mean([word in WORDS for word in words]) < 1
    assert set(WORDS) < set(words)


def test_each_feature_of_an_example_suits_its_use(make):
    spec = {
        "colour": tf.io.VarLenFeature(tf.string),
        "age": tf.io.FixedLenFeature([], tf.float32),
        "slots": tf.io.FixedLenFeature([2], tf.int64),
    }

    def build(x):
        parsed = tf.io.parse_example(x, spec)
        buckets = tf.raw_ops.Bucketize(input=parsed["age"], boundaries=[18, 19, 65])
        return word_ids(parsed["colour"].values), buckets, tf.gather(weights(23), parsed["slots"])

    parsed = tf.io.parse_example(flat(make(build, x=("string", [None]))[0]), spec)
    assert set(WORDS) < set(parsed["colour"].values.numpy())
    assert set(np.digitize(parsed["age"], [18, 19, 65])) == {0, 1, 2, 3}
    assert set(parsed["slots"].numpy().ravel()) == set(range(23))


def test_csv_lines_have_their_columns(make):
    def build(x):
        count, price, colour = tf.io.decode_csv(x, [[0], [0.0], [""]], ";")
        return tf.gather(weights(3), count), tf.math.log(price), word_ids(colour)

    rows = [line.split(b";") for line in flat(make(build, x=("string", [None]))[0])]
    counts, prices, colours = zip(*rows, strict=True)
    assert set(counts) == {b"0", b"1", b"2"}
    assert min(map(float, prices)) > 0
    assert set(WORDS) < set(colours)


def test_dropout_and_training_are_off(make):
    def build(x, keep, rate, training):
        return tf1.nn.dropout(x, keep), tf1.nn.dropout(x, rate=rate), ~training

    scalar = ("float32", [])
    _, *flags = make(build, x=("float32", [None]), keep=scalar, rate=scalar, training=("bool", []))
    assert [flag[0].item() for flag in flags] == [1, 0, False]


@pytest.mark.parametrize(("declared", "shape"), [(None, (24, 30)), ([None, None, 5], (24, 6, 5))])
def test_a_reshape_gives_an_open_size(make, declared, shape):
    (x,) = make(lambda x: tf.reshape(x, [-1, 10, 3]), x=("float32", declared))
    assert x[0].shape == shape


def test_a_fixed_batch_is_kept_and_reported(make):
    x, y = make(lambda x, y: tf.concat([x, y], 1), x=("float32", [2, 3]), y=("float32", [None, 3]))
    assert x[0].shape == y[0].shape
    assert "2 rows (the model fixes the batch size)" in make.description


def test_it_asks_for_a_file_when_it_cannot_guess(make):
    def build(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x > 1000), ["in metres"])]):
            return -x

    with pytest.raises(fuseline.errors.FailedPreconditionError, match=r"--input.*in metres"):
        make(build, x=("float32", [None]))
    with pytest.raises(fuseline.errors.ResourceExhaustedError):
        make(lambda x: -x, {"length": 60_000}, x=("float32", [None, None, None]))


def parsed(x, size):
    return tf.io.parse_example(x, {"a": tf.io.FixedLenFeature([size], "int64")})["a"]


@pytest.mark.parametrize(
    ("build", "spec"),
    [
        (tf.identity, ("float32", [2**40])),
        (tf.identity, ("string", [None, 2**23])),
        (lambda x: parsed(x, 2**30), ("string", [None])),
    ],
    ids=["rows", "strings", "feature"],
)
def test_a_declared_size_cannot_exhaust_memory(make, build, spec):
    with pytest.raises(fuseline.errors.ResourceExhaustedError, match="too many synthetic inputs"):
        make(lambda x: build(x), x=spec)


def test_each_kind_of_model_gets_inputs():
    for name in case_names("cases/*"):
        case = case_named(name)
        description, _ = made(case.model, 3, 4, **case.load)
        assert "3 rows" in description or "fixes the batch size" in description, name
        assert "no integer but" not in description, name
