"""`fuseline verify` and `python -m fuseline.verify`."""

import re
import subprocess
import sys

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO, command, finished
from fuseline import _core, verify
from fuseline._tensorflow_model import TensorFlowModel

tf1 = tf.compat.v1
NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("expected", "found", "words"),
    [
        ([1000.0, 0.0], [1000.09, 9e-6], r"0\.09 +ok"),
        ([1000.0, 0.0], [1000.09, 2e-5], r"0\.09 +DIFFERS in 1, at worst A 0 and B 2e-05"),
        ([NAN, INF, -INF], [NAN, INF, -INF], "2 +0 +ok, besides 1 NaN in both"),
        ([NAN, 1.0], [NAN, 1.0], "1 +0 +ok, besides 1 NaN in both"),
        ([NAN, 1.0], [1.0, NAN], "inf +DIFFERS in 2"),
        ([INF, INF], [-INF, 1e300], "DIFFERS in 2"),
        ([2**62], [2**62 + 1], f"A {2**62} and B {2**62 + 1}"),
        ([True], [False], "A true and B false"),
        ([b"a", b"\x1b"], [b"a", b"b"], r'A "\\x1b" and B "b"'),
        ([[1, 2]], [1, 2], r"A int64\[1,2\] and B int64\[2\]"),
        (np.zeros(0), np.zeros(0, np.float32), r"A float64\[0\] and B float32\[0\]"),
    ],
)
def test_what_counts_as_a_difference(expected, found, words):
    comparison = _core.Comparison(1e-4, 1e-5)
    agrees = comparison.add({"y": np.array(expected)}, {"y": np.array(found)})
    comparison.add({"y": np.array(expected)[:0]}, {"y": np.array(expected)[:0]})
    assert re.search(words, comparison.text("A", "B").decode())
    assert agrees == comparison.agrees() == ("ok" in words)


def test_fused_against_unfused():
    assert "8 batches of 5 rows of length 0 to 7; synthetic, seed 3" in command(
        "verify", DEMO, "--batch-size", 5, "--length", 7, "--seed", 3
    )
    # Fused kernels round otherwise, so with no tolerance the floats differ and the tags do not.
    text = finished("verify", DEMO, "--rtol", 0, "--atol", 0, status=1).stdout.decode()
    assert re.search(r"confidence +float32 +4,096 +[\d.]+e-0\d +DIFFERS", text)
    assert re.search(r"tags +string +4,096 +- +ok", text)
    assert "random" not in text


def test_every_row_of_a_file_is_compared(tmp_path):
    (tmp_path / "rows.csv").write_text("words\n" + "Oslo|to|Rome\n" * 70)
    flags = ["--input", tmp_path / "rows.csv", "--list-separator", "|"]
    assert re.search(r"70 rows of .*tags +string +210 ", command("verify", DEMO, *flags), re.DOTALL)
    (tmp_path / "rows.csv").write_text("words\n")
    assert "at least one row" in command("verify", DEMO, *flags, status=1)


@pytest.mark.parametrize("name", ["verify", "bench"])
def test_a_row_that_the_model_refuses_is_placed(tmp_path, name):
    with tf.Graph().as_default() as graph:
        tf.gather([1.0, 2.0], tf1.placeholder(tf.int32, [None], name="id"))
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (tmp_path / "rows.csv").write_text("id\n" + "1\n" * 40 + "\n7\n0\n")
    (tmp_path / "call.json").write_text('{"id": [0, 7]}')
    for file, place in [("rows.csv", "rows.csv:43: "), ("call.json", "call.json: ")]:
        assert place in command(name, tmp_path / "graph.pb", "--input", tmp_path / file, status=1)


@pytest.mark.parametrize(
    "flags",
    [
        ["--rtol", "nan"],
        ["--atol", "-1"],
        ["--batch-size", "0"],
        ["--seed", "-1"],
        ["--input", "a.csv", "--seed", "1"],
        ["--input", ""],
        ["--limits", "memory=1"],
        ["--limits", "nodes=many"],
    ],
)
def test_bad_usage(flags):
    command("verify", DEMO, *flags, status=2)
    with pytest.raises(SystemExit, match="2"):
        verify._main([str(DEMO), *flags])


@pytest.fixture
def against_tensorflow(capsys):
    def run(*arguments, status=0):
        assert verify._main(["--seconds", "0", "--threads", "1", *map(str, arguments)]) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    """One model with a variable and a vocabulary in each format, moved after it was saved."""
    folder = tmp_path_factory.mktemp("formats") / "saved"
    folder.mkdir()
    (folder / "words.txt").write_text("red\ngreen\nblue\n")
    with tf.Graph().as_default(), tf1.Session() as session:
        words = tf1.placeholder(tf.string, [None], name="words")
        file = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
        ids = tf.lookup.StaticHashTable(file, 3).lookup(words)
        y = tf.gather(tf1.Variable([0.5, 1.5, 2.5, 3.5]), ids, name="y")
        session.run([tf1.global_variables_initializer(), tf1.tables_initializer()])
        tf1.train.Saver().save(session, str(folder / "model.ckpt"))
        kept = ["y", "init_all_tables"]
        frozen = tf1.graph_util.convert_variables_to_constants(session, session.graph_def, kept)
        (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
        (folder / "frozen.pbtxt").write_text(str(frozen))
        for version, as_text in [("versions/7", False), ("text", True)]:
            tf1.get_default_graph().clear_collection("saved_model_main_op")
            builder = tf1.saved_model.Builder(str(folder / version))
            builder.add_meta_graph_and_variables(
                session,
                ["other"],
                {"only": tf1.saved_model.predict_signature_def({"words": words}, {"y:0": y})},
                assets_collection=tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
                main_op=tf1.tables_initializer(),
            )
            builder.save(as_text)
    return folder.rename(folder.with_name("moved"))


@pytest.mark.parametrize(
    "name", ["frozen.pb", "frozen.pbtxt", "model.ckpt.meta", "model.ckpt", ".", "versions", "text"]
)
def test_tensorflow_runs_each_format(against_tensorflow, formats, name):
    assert re.search(r"y:0 +float32 +256 +0 +ok", against_tensorflow(formats / name))


def test_both_are_timed_on_a_file(against_tensorflow, tmp_path):
    (tmp_path / "rows.txt").write_text("words\nOslo|to|Rome\n", encoding="utf-16-le")
    flags = ["--input-format", "csv", "--encoding", "UTF-16LE", "--list-separator", "|"]
    text = against_tensorflow(DEMO, "--input", tmp_path / "rows.txt", *flags, "--seconds", 0.01)
    assert re.search(r"tags +string +3 ", text)
    assert re.search(r"Median call: TensorFlow [\d.]+ .?s, Fuseline [\d.]+ .?s", text)


def test_limits_are_taken(against_tensorflow):
    assert "nodes=10" in against_tensorflow(DEMO, "--limits", "nodes=10", status=1)
    assert "load_memory" in command("verify", DEMO, "--limits", "load_memory=1000", status=1)


def test_a_random_model_is_called_that(against_tensorflow, tmp_path):
    with tf.Graph().as_default() as graph:
        tf1.placeholder(tf.float32, [None]) + tf.random.uniform([])
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert "The model is random" in against_tensorflow(tmp_path / "graph.pb", status=1)
    text = finished("verify", tmp_path / "graph.pb", status=1).stdout.decode()
    assert "The model is random" in text


def test_nan_against_nan_is_no_evidence(against_tensorflow, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.sqrt(-1 - tf.abs(tf1.placeholder(tf.float32, [None], name="x")))
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    fused = finished("verify", path, status=1).stdout.decode()
    for text in (fused, against_tensorflow(path, status=1)):
        assert "NOT COMPARED" in text
        assert "Nothing is known of 1 of 1 output" in text


@pytest.mark.parametrize(("dtype", "rtol"), [("float16", 0.01), ("bfloat16", 0.08)])
def test_the_narrowest_float_sets_the_tolerance(against_tensorflow, tmp_path, dtype, rtol):
    with tf.Graph().as_default() as graph:
        tf.cast(tf.tanh(tf.cast(tf1.placeholder(tf.float32, [None], name="x"), dtype)), tf.float32)
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    assert f"(rtol {rtol}, atol 0.5)" in command("verify", path, "--atol", 0.5)
    assert f"(rtol {rtol}, " in against_tensorflow(path)


def test_it_says_what_is_missing(against_tensorflow, tmp_path):
    assert "absent" in against_tensorflow(tmp_path / "absent", status=1)
    hidden = (
        "import runpy, sys; sys.modules['tensorflow'] = None;"
        "runpy.run_module('fuseline.verify', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", hidden, DEMO], capture_output=True, text=True)
    assert done.returncode == 1
    assert "TensorFlow is not installed" in done.stderr


def test_a_tokenizer_needs_tensorflow_text(tmp_path, monkeypatch):
    graph = tf1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = tf.string.as_datatype_enum
    graph.node.add(name="y", op="CaseFoldUTF8", input=["x"])
    path = tmp_path / "model.pb"
    path.write_bytes(graph.SerializeToString())
    signature = fuseline.load(path, inputs=["x"], outputs=["y"]).signature
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    with pytest.raises(RuntimeError, match="pip install tensorflow-text"):
        TensorFlowModel(str(path), signature, tags=None, threads=None, asset_dirs=())
