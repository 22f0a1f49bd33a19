"""A mapped load leaves tables, vocabularies and indexes in the file."""

import os
import re
import signal
import threading
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from compiled.layout import Layout
from fuseline import errors
from oracle import assert_same

ROWS = 1 << 18
WORDS = np.array([b"a word that is number %d" % i for i in range(ROWS)], object)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    rng = np.random.default_rng(0)
    root = tf.Module()
    root.table = tf.Variable(rng.random((ROWS, 16), "f"))
    root.index = tf.Variable(rng.random((ROWS, 16), "f"))
    root.items = tf.Variable(rng.permutation(ROWS))
    root.words = tf.Variable(WORDS)
    pairs = root.words, tf.range(ROWS, dtype=tf.int64)
    root.ids = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    root.ids.insert(*pairs)
    root.names = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "")
    root.names.insert(*pairs[::-1])

    @tf.function(
        input_signature=[tf.TensorSpec([None, None], tf.string), tf.TensorSpec([None] * 2)]
    )
    def retrieve(words, weights):
        rows = tf.gather(root.table, root.ids.lookup(words))
        query = tf.reduce_sum(rows * weights[..., None], 1)
        best = tf.math.top_k(tf.matmul(query, root.index, transpose_b=True), 3).indices
        return {"names": root.names.lookup(tf.gather(root.items, best))}

    folder = tmp_path_factory.mktemp("large")
    tf.saved_model.save(root, str(folder), retrieve)
    return folder


def resident_bytes(path):
    mapping = Path("/proc/self/smaps").read_text().partition(str(path))[2]
    return 1024 * int(re.search(r"Rss: *(\d+)", mapping)[1])


@pytest.mark.parametrize("precision", [None, "int8"])
def test_nothing_large_is_read_or_copied(original, precision, tmp_path):
    inputs = {"words": WORDS[[[5, -1], [77, 0]]], "weights": np.float32([[1, -1], [2, 0]])}
    model = fuseline.load(original, precision=precision)
    want = model.run(inputs)["names"]
    frugal = fuseline.Limits(load_memory=1 << 20)
    path = tmp_path / "model.fuseline"
    model.save(path)
    for options in {}, {"disable_passes": ["RowBlocksPass"]}:  # From the cache, and without it.
        mapped = fuseline.load(path, mmap=True, limits=frugal, **options)
        # The system maps some pages around each one that is read.
        assert resident_bytes(path) < path.stat().st_size / 4, options
        assert_same(mapped.run(inputs)["names"], want)
        del mapped
        assert str(path) not in Path("/proc/self/maps").read_text()
    with pytest.raises(errors.ResourceExhaustedError, match="load_memory"):
        fuseline.load(path, limits=frugal)


def test_packed_weights_come_from_the_cache(tmp_path):
    kernel = np.random.default_rng(0).normal(size=(500, 1000)).astype("f")
    path, x = tmp_path / "model.fuseline", kernel.T[:3]
    fuseline.function(lambda x: x @ kernel, [fuseline.TensorSpec([None, 500])]).model.save(path)
    frugal = fuseline.Limits(load_memory=1 << 20)
    for model in fuseline.load(path), fuseline.load(path, mmap=True, limits=frugal):
        assert_same(model.run({"x": x})["output_0"], x @ kernel, atol=1e-3)
    with pytest.raises(errors.ResourceExhaustedError, match="load_memory"):
        fuseline.load(path, mmap=True, limits=frugal, disable_passes=["RowBlocksPass"])


@pytest.fixture
def heeding_ctrl_c():
    """A job in the background starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_the_save_of_a_huge_file(compiled, tmp_path, heeding_ctrl_c):
    layout = Layout.read(compiled)
    layout.directory.blobs.add(dtype=4, count=1 << 38)
    path = layout.write(tmp_path / "model.fuseline")
    os.truncate(path, path.stat().st_size + (1 << 38))  # A hole, which takes no room.
    model = fuseline.load(path, mmap=True)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.save(tmp_path / "again.fuseline")
    assert list(tmp_path.iterdir()) == [path]
    path.unlink()
