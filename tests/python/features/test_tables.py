"""Lookup tables: how they are filled at load, and what they answer."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin

tf1 = tf.compat.v1
raw = tf.raw_ops
WORDS = np.array([["red", "", "東京"], ["blue", "Red", "green"]], dtype=object)
NUMBERS = np.int64([0, 1, 2, -5, 2**40])
SPECS = {"words": ("string", [None, 3]), "numbers": ("int64", [None])}


def constant_table(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def test_tables_from_constants():
    def build(words, numbers):
        colours = ["red", "green", "東京", "red"]
        ids = tf.constant([4, -1, 9, 4], tf.int64)
        with_oov = tf.lookup.StaticVocabularyTable(
            tf.lookup.KeyValueTensorInitializer(colours, ids), 3
        )
        names = constant_table(tf.constant([2**40, 1], tf.int64), ["big", "one"], "other")
        return [
            with_oov.lookup(words),
            with_oov.size(),
            names.lookup(numbers),
            constant_table(colours, [0.5, 1.5, 2.5, 0.5], -1.0).lookup(words),
            constant_table([1, -5], [10, 20], 0).lookup(tf.cast(numbers, tf.int32)),
            tf.sort(names.export()[0]),
        ]

    with Twin(build, **SPECS) as twin:
        assert twin.check(words=WORDS, numbers=NUMBERS)


def test_a_table_that_outgrows_the_cache_and_is_filled_in_steps():
    known = np.array([b"word%d" % i for i in range(0, 60_000, 2)], object)
    positions = np.arange(len(known))

    def build(words, numbers):
        growing = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "none")
        inserted = []
        for step in np.split(positions, [1, 10, 5000]):
            with tf.control_dependencies(inserted):
                inserted = [growing.insert(step * 2, known[step])]
        tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, inserted[0])
        return constant_table(known, positions, -1).lookup(words), growing.lookup(numbers)

    numbers = np.random.default_rng(0).integers(0, 61_000, 999)
    words = np.array([b"word%d" % i for i in numbers], object).reshape(-1, 3)
    with Twin(build, **SPECS) as twin:
        twin.session.run(twin.session.graph.get_collection(tf1.GraphKeys.TABLE_INITIALIZERS))
        ids, _ = twin.check(words=words, numbers=numbers)
    assert 400 < (ids >= 0).sum() < 600


def test_tables_from_files(tmp_path):
    path = tmp_path / "vocabulary.txt"
    path.write_bytes("red\t2\t0.5\r\n東京\t-5\t1e3\nblue\t1\t-2".encode())
    whole, line = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER

    def table(default, *columns, **options):
        return tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(path), *columns, **options), default
        )

    def build(words, numbers):
        return [
            table(-1, tf.string, 0, tf.int64, line, value_index_offset=10).lookup(words),
            table(-1, tf.string, 0, tf.int64, 1, vocab_size=2).lookup(words),
            table(0, tf.int64, 1, tf.float32, 2).lookup(numbers),
            table("?", tf.int64, line, tf.string, whole).lookup(numbers),
        ]

    with Twin(build, **SPECS) as twin:
        assert twin.check(words=WORDS, numbers=NUMBERS)


def test_first_version_ops_and_a_second_initializer():
    def build(words, numbers):
        table = raw.HashTable(key_dtype=tf.string, value_dtype=tf.int64)
        for _ in range(2):
            values = tf.constant([3, 8], tf.int64)
            fill = raw.InitializeTable(table_handle=table, keys=["red", "blue"], values=values)
            tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, fill)
        found = raw.LookupTableFind(table_handle=table, keys=words, default_value=numbers[0])
        return found, raw.LookupTableSize(table_handle=table)

    with Twin(build, **SPECS) as twin:
        assert twin.check(words=WORDS, numbers=NUMBERS)


def test_mutable_tables_are_restored_from_the_checkpoint(tmp_path):
    module = tf.Module()
    module.rows = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    module.rows.insert(["red", "blue"], [[1.0, 2.0], [3.0, 4.0]])
    module.dense = tf.lookup.experimental.DenseHashTable(
        tf.int64, tf.int64, 7, empty_key=-100, deleted_key=-200, initial_num_buckets=16
    )
    module.dense.insert(np.int64([1, 2, 2**40]), np.int64([10, 20, 30]))
    module.dense.remove(np.int64([2]))

    @tf.function(input_signature=[tf.TensorSpec(s[1], s[0], name=k) for k, s in SPECS.items()])
    def serve(words, numbers):
        return {
            "rows": module.rows[words],
            "ids": module.dense[numbers],
            "size": module.dense.size(),
        }

    tf.saved_model.save(module, str(tmp_path), signatures=serve)
    got = fuseline.load(tmp_path).run({"words": WORDS, "numbers": NUMBERS})
    for key, want in serve(WORDS, NUMBERS).items():
        assert got[key].tolist() == want.numpy().tolist()


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ("a\n\nb\n", {}, "line 2 is empty"),
        ("", {}, "found an empty file"),
        ("a\nb\na\n", {}, "two values for the key"),
        ("a\n", {"vocab_size": 2}, "expected 2 lines, found 1"),
    ],
)
def test_a_bad_vocabulary_file_is_refused_at_load(tmp_path, contents, options, message):
    path = tmp_path / "words.txt"
    path.write_text("a\nb\n")

    def build(words):
        initializer = tf.lookup.TextFileInitializer(
            str(path), tf.string, -2, tf.int64, -1, **options
        )
        return tf.lookup.StaticHashTable(initializer, -1).lookup(words)

    with Twin(build, words=SPECS["words"]) as twin:
        (twin.path / "assets" / "words.txt").write_text(contents)
        with pytest.raises(fuseline.errors.OpError, match=f"words.txt.*{message}"):
            twin.load()


@pytest.mark.parametrize("contents", [b"a\rb\nc\r\n", b"a\r\r\nc\r", b"\ra\nc\n\r"])
def test_a_line_loses_only_the_carriage_return_that_ends_it(tmp_path, contents):
    (tmp_path / "words").write_bytes(contents)

    def build(words):
        lines = tf.lookup.TextFileInitializer(str(tmp_path / "words"), "string", -2, "int64", -1)
        return tf.lookup.StaticHashTable(lines, -1).lookup(words)

    with Twin(build, words=("string", [None])) as twin:
        assert twin.check(words=np.array(["a\rb", "ab", "a", "a\r", "\ra", "c", "c\r"], object))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_an_offset_is_added_to_int32_columns_alone(tmp_path, dtype):
    (tmp_path / "pairs").write_text("1\t10\n")

    def build(keys):
        columns = dtype, 0, dtype, 1
        pairs = tf.lookup.TextFileInitializer(
            str(tmp_path / "pairs"), *columns, value_index_offset=3
        )
        return tf.lookup.StaticHashTable(pairs, -1).lookup(keys)

    with Twin(build, keys=(dtype, [None])) as twin:
        (found,) = twin.check(keys=np.array([1, 4], dtype))
        assert found.tolist() == ([-1, 13] if dtype == "int32" else [10, -1])


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("dtype", ["int64", "string"])
def test_a_dense_table_takes_keys_that_are_vectors(tmp_path, dtype, width):
    def keys(*rows):
        numbers = tf.constant(rows, tf.int64)[:, :width]
        return tf.as_string(numbers) if dtype == "string" else numbers

    module = tf.Module()
    empty, deleted = keys([-1, -1], [-2, -2]).numpy()
    module.table = tf.lookup.experimental.DenseHashTable(dtype, "int64", -1, empty, deleted, 8)
    module.table.insert(keys([1, 23], [4, 5]), np.int64([10, 20]))

    @tf.function(input_signature=[tf.TensorSpec([None, width], dtype, "x")])
    def serve(x):
        found = module.table.lookup(x)
        return {"found": found, "size": module.table.size(), "shape": tf.shape(found)}

    tf.saved_model.save(module, str(tmp_path), signatures=serve)
    x = keys([4, 5], [12, 3], [1, 23], [1, 5])
    got = fuseline.load(tmp_path).run({"x": x.numpy()})
    for key, want in serve(x).items():
        assert got[key].tolist() == want.numpy().tolist()
