"""Model's Python interface: what it takes, what it gives back, and what it refuses."""

import concurrent.futures
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from only_dlpack import OnlyDLPack
from oracle import Twin, assert_same, tf1

DEMO = Path(__file__).parents[3] / "examples/demo"
X = np.float32([[1, 2, 3], [4, 5, 6]])
IDS = np.int32([2, 0])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    module = tf.Module()
    module.table = tf.Variable(np.arange(12, dtype=np.float32).reshape(4, 3))

    def score(x, ids):
        return {"sum": x + tf.gather(module.table, ids), "twice": 2 * x, "same": x}

    def weights():
        return {"table": module.table.read_value()}

    specs = tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([None], tf.int32, name="ids")
    signatures = {
        "serving_default": tf.function(score, autograph=False).get_concrete_function(*specs),
        "weights": tf.function(weights, autograph=False).get_concrete_function(),
    }
    folder = tmp_path_factory.mktemp("model")
    tf.saved_model.save(module, str(folder), signatures)
    return folder


@pytest.fixture(scope="module")
def model(path):
    return fuseline.load(path)


def assert_answers(model, x=X, ids=IDS):
    assert_same(model.run({"x": x, "ids": ids})["sum"], np.float32([[7, 9, 11], [4, 6, 8]]))


def test_describes_its_signatures(model):
    assert {key: (spec.dtype, spec.shape) for key, spec in model.inputs.items()} == {
        "x": ("float32", (None, 3)),
        "ids": ("int32", (None,)),
    }
    assert set(model.outputs) == {"sum", "twice", "same"}
    assert set(model.signatures) == {"serving_default", "weights"}


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        OnlyDLPack,
        lambda a: OnlyDLPack(np.asfortranarray(a)),
        tf.constant,
        lambda a: a.astype(a.dtype.newbyteorder(">")),
        lambda a: a.astype(np.int64),
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: np.frombuffer(b"?" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    ],
    ids=[
        "list",
        "fortran",
        "dlpack",
        "dlpack fortran",
        "tensorflow",
        "swapped",
        "int64",
        "strided",
        "unaligned",
    ],
)
def test_takes_arrays_in_any_form(model, convert):
    assert_answers(model, convert(X), convert(IDS))


def test_takes_bfloat16_by_dlpack(model):
    assert_answers(model, OnlyDLPack(fuseline.constant(X, fuseline.bfloat16)))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": X}, "'ids' is missing"),
        ({"x": X, "ids": IDS, "y": X}, "no input 'y'"),
        ({"x": X, "ids": [0.5, 1]}, "'ids'.*int32.*float"),
        ({"x": X, "ids": [2**40, 1]}, "'ids'.*1099511627776"),
        ({"x": [["a", "b", "c"]], "ids": IDS}, "'x'.*float32.*str"),
        ({"x": [[1, 2, 3], [4]], "ids": IDS}, "'x'"),
        ({"x": None, "ids": IDS}, "'x'"),
        ({"x": X[0], "ids": IDS}, r"'x'.*\[\?,3\].*\[3\]"),
        ({"x": X[:, :2], "ids": IDS}, r"'x'.*\[\?,3\].*\[2,2\]"),
        ({"x": X, "ids": [0, 4]}, r"Gather.*4.*\[0, 4\)"),
    ],
)
def test_refuses_bad_input_and_stays_usable(model, inputs, words):
    with pytest.raises(errors.InvalidArgumentError, match=words):
        model.run(inputs)
    assert_answers(model)


def test_outputs_share_nothing_with_inputs_or_weights(model):
    x = X.copy()
    model.run({"x": x, "ids": IDS})["same"][:] = -1
    assert_same(x, X)
    model.with_signature("weights").run({})["table"][:] = -1
    assert_answers(model)


def test_chosen_outputs_need_only_their_own_inputs(model):
    outputs = model.run({"x": X}, outputs=["twice"])
    assert list(outputs) == ["twice"]
    assert_same(outputs["twice"], 2 * X)
    with pytest.raises(errors.InvalidArgumentError, match="no output 'thrice'"):
        model.run({"x": X}, outputs=["thrice"])


def test_refuses_bad_options(path, model):
    with pytest.raises(errors.NotFoundError, match=r"nothing.*serving_default"):
        model.with_signature("nothing")
    with pytest.raises(errors.InvalidArgumentError, match="threads"):
        fuseline.load(path, threads=0)
    with pytest.raises(errors.InvalidArgumentError, match="NoSuchPass"):
        fuseline.load(path, disable_passes=["NoSuchPass"])


def test_a_timeout_stops_an_endless_loop():
    def count_to(n):
        return tf1.while_loop(lambda i: tf.not_equal(i, n), lambda i: i + 2, [np.int64(0)])

    with Twin(count_to, n=("int64", [])) as twin:
        with pytest.raises(errors.DeadlineExceededError):
            twin.fused.run({"n:0": 1}, timeout=0.02)
        assert twin.check(n=6) == [6]


def test_callers_and_thread_counts_get_the_same_bits():
    words = np.random.default_rng(0).choice(["to", "from", "oslo", "friday", "x"], (300, 12))
    alone = fuseline.load(DEMO / "model", threads=1).run({"words": words})["confidence"]
    shared = fuseline.load(DEMO / "model", threads=3)
    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        for outputs in callers.map(shared.run, [{"words": words}] * 12):
            assert outputs["confidence"].tobytes() == alone.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_works_in_the_child_of_a_fork():
    inputs = {"words": np.full((300, 12), "oslo")}
    model = fuseline.load(DEMO / "model", threads=2)
    wanted = model.run(inputs)["confidence"].tobytes()

    def answer():
        os._exit(model.run(inputs)["confidence"].tobytes() != wanted)

    child = multiprocessing.get_context("fork").Process(target=answer)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_fork_waits_for_a_signature_that_another_thread_compiles():
    script = f"""
import os, signal, threading, fuseline
model = fuseline.load({str(DEMO / "model")!r}, threads=1)
done = threading.Event()
def fork_often():
    for _ in range(50):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            model.with_signature("serving_default")
            os._exit(0)
        if os.waitpid(child, 0)[1] != 0: os._exit(1)
    done.set()
threading.Thread(target=fork_often).start()
while not done.is_set(): model.with_signature("serving_default")
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], timeout=300, check=True)


def test_the_example_runs_without_tensorflow():
    program = (
        "import runpy, sys; sys.modules['tensorflow'] = None; "
        f"runpy.run_path({str(DEMO / 'tag.py')!r}, run_name='__main__')"
    )
    shown = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert shown.stdout == "Oslo: FROM\nto: -\nRome: TO\n"


@pytest.mark.parametrize("order", ["fuseline, tensorflow", "tensorflow, fuseline"])
def test_imports_beside_tensorflow_in_either_order(order):
    program = (
        f"import {order}, grpc; path = {str(DEMO / 'model')!r}; words = [['Oslo', 'to', 'Rome']]\n"
        "ours = fuseline.load(path).run({'words': words})['tags']\n"
        "model = tensorflow.saved_model.load(path)\n"
        "theirs = model.signatures['serving_default'](words=tensorflow.constant(words))['tags']\n"
        "assert ours.tolist() == theirs.numpy().tolist() == [[b'FROM', b'-', b'TO']]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
