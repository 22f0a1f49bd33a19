"""What a SavedModel's main op leaves behind is what TensorFlow's loader would."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_same, tf1

KEY = np.int64([1])


@pytest.fixture
def agrees(tmp_path):
    """`build` takes x and gives the output and the main op. Returns the answer."""

    def check(build, x=np.float32(1), **options):  # noqa: B008
        with tf.Graph().as_default(), tf1.Session() as session:
            fed = tf1.placeholder(tf.as_dtype(x.dtype))
            y, main_op = build(fed)
            session.run(tf1.global_variables_initializer())
            session.run(tf1.get_collection("before_saving"))
            signature = tf1.saved_model.predict_signature_def({"x": fed}, {"y": y})
            assets = tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS)
            builder = tf1.saved_model.Builder(str(tmp_path / "model"))
            builder.add_meta_graph_and_variables(
                session, ["serve"], {"predict": signature}, assets, main_op=main_op, **options
            )
            builder.save()
        with tf.Graph().as_default(), tf1.Session() as session:
            tf1.saved_model.load(session, ["serve"], str(tmp_path / "model"))
            want = session.run(y.name, {fed.name: x})
        assert_same(fuseline.load(tmp_path / "model").run({"x": x})["y"], want)
        return want.tolist()

    return check


def in_turn(*steps):
    """Each step is given the result of the one before, and waits for it."""
    result = None
    for step in steps:
        with tf.control_dependencies([] if result is None else [result]):
            result = step(result)
    return tf.group(result)


def mutable_table(saved_value):
    table = tf.lookup.experimental.MutableHashTable("int64", "float32", -1.0)
    tf1.add_to_collection("before_saving", table.insert(KEY, [saved_value]))
    return table


@pytest.mark.parametrize("use_resource", [True, False])
def test_each_read_sees_the_writes_before_it(agrees, use_resource):
    def build(x):
        a, b, c = (tf1.Variable(v, use_resource=use_resource) for v in (1.0, 2.0, 3.0))
        main_op = in_turn(
            lambda _: tf1.assign(b, tf.add(a.read_value(), 10)),
            lambda _: tf1.assign(a, tf.multiply(a.read_value(), 7)),
            lambda _: tf1.assign_add(a, 2.0),
            lambda last: tf1.assign(c, last + b.read_value()),
            lambda _: tf1.assign_sub(a, 4.0),
        )
        return x * tf.stack([a, b, c]), main_op

    assert agrees(build) == [5, 11, 20]


def test_two_variables_swap(agrees):
    def build(x):
        a, b = tf1.Variable(1.0), tf1.Variable(2.0)
        old = a.read_value()
        main_op = in_turn(lambda _: old, lambda _: a.assign(b), lambda _: b.assign(old))
        return x * tf.stack([a, b]), main_op

    assert agrees(build) == [2, 1]


def test_tables_and_variables_read_each_other_as_they_are_then(agrees):
    def build(x):
        table, v = mutable_table(9.0), tf1.Variable([1.0])
        main_op = in_turn(
            lambda _: table.insert(KEY + 1, v.read_value()),
            lambda _: v.assign(table.lookup(KEY)),
            lambda _: table.insert(KEY, [5.0]),
        )
        return x * tf.concat([v, table.lookup(np.int64([1, 2]))], 0), main_op

    assert agrees(build) == [9, 5, 1]


@pytest.mark.parametrize("make_main_op", [tf.no_op, lambda: None], ids=["idle", "absent"])
def test_an_initializer_that_the_loader_does_not_run_changes_no_table(agrees, make_main_op):
    def build(x):
        table = mutable_table(9.0)
        tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, table.insert(KEY, [5.0]))
        return x * table.lookup(KEY), make_main_op()

    assert agrees(build) == [9]


def test_the_main_op_displaces_the_legacy_init_op(agrees):
    def build(x):
        a, b = tf1.Variable(1.0), tf1.Variable(2.0)
        tf1.add_to_collection("saved_model_main_op", tf.group(a.assign(5.0)))
        tf1.add_to_collection("legacy_init_op", tf.group(b.assign(6.0)))
        return x * tf.stack([a, b]), None

    assert agrees(build) == [5, 2]


def test_a_signature_reads_the_right_one_of_two_assets_of_one_name(agrees, tmp_path):
    def build(x):
        paths = []
        for word in ("one", "two"):
            (tmp_path / word).mkdir()
            (tmp_path / word / "labels.txt").write_text(word)
            paths.append(tf.constant(str(tmp_path / word / "labels.txt")))
            tf1.add_to_collection(tf1.GraphKeys.ASSET_FILEPATHS, paths[-1])
        read = tf.function(tf.io.read_file, autograph=False)
        return x + tf.stack([read(path) for path in paths]), None

    assert agrees(build, np.array(b"", object)) == [b"one", b"two"]
