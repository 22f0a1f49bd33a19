"""What ends a load or a call that would take too much: Limits, and Ctrl-C."""

import signal
import subprocess
import sys

import fuseline
import numpy as np
import pyarrow
import pytest
import tensorflow as tf
from commands import DEMO, command
from fuseline import Limits, errors
from oracle import Twin, tf1

MB = 1 << 20


def count_to(n):
    """Never ends for an odd n."""
    return tf1.while_loop(lambda i: tf.not_equal(i, n), lambda i: i + 2, [np.int64(0)])


@pytest.fixture(scope="module")
def endless_init(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endless") / "model"
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.int64, [], name="x")
        count = tf1.get_variable("count", initializer=count_to(1), collections=["local_variables"])
        tf1.saved_model.simple_save(
            session, str(folder), {"x": x}, {"y": x + count}, legacy_init_op=count.initializer
        )
    return folder


@pytest.mark.parametrize("fuse", [True, False])
def test_call_memory_counts_what_is_held_together(fuse):
    def stacked_ranges(n):
        return tf.reduce_sum(tf.stack([tf.range(i, n + i) for i in range(4)]), 1)

    with Twin(stacked_ranges, n=("int32", [])) as twin:
        model = twin.load(fuse=fuse, limits=Limits(call_memory=6 * MB))
        # The four parts take 4 MB, and so does their stack.
        with pytest.raises(errors.ResourceExhaustedError, match=rf"Pack\).*call_memory={6 * MB}"):
            twin.run(model, n=MB // 4)
        with pytest.raises(errors.ResourceExhaustedError, match=r"int32\[2000000000\]"):
            twin.run(model, n=2_000_000_000)
        assert twin.run(model, n=3)[0].tolist() == [3, 6, 9, 12]


def test_call_memory_forgets_what_is_freed():
    def churn(n):
        def step(i, total):
            return i + 1, total + tf.reduce_max(tf.range(i, n + i))

        return tf1.while_loop(lambda i, _: i < 50, step, [0, 0])[1]

    with Twin(churn, n=("int32", [])) as twin:
        model = twin.load(limits=Limits(call_memory=3 * MB))
        assert twin.run(model, n=MB // 4) == twin.check(n=MB // 4)


def test_call_memory_ends_a_loop_that_grows():
    def grow(x):
        items = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        _, items = tf1.while_loop(
            lambda i, _: i >= 0,
            lambda i, a: (i + 1, a.write(i, x * tf.cast(i, x.dtype))),
            [0, items],
        )
        return items.size()

    with Twin(grow, x=("float32", [None])) as twin:
        model = twin.load(limits=Limits(call_memory=8 * MB))
        with pytest.raises(errors.ResourceExhaustedError, match="call_memory"):
            twin.run(model, x=np.ones(1000, np.float32))


def test_load_memory_counts_all_weights():
    def weighted(x):
        return [x + tf1.get_variable(f"w{i}", [MB // 4]) for i in range(8)]

    with Twin(weighted, x=("float32", [])) as twin:
        with pytest.raises(errors.ResourceExhaustedError, match=r"w\d.*load_memory"):
            twin.load(limits=Limits(load_memory=6 * MB))
        assert len(twin.run(twin.load(limits=Limits(load_memory=10 * MB)), x=1.0)) == 8


def test_a_failed_allocation_is_an_error():
    with Twin(lambda n: tf.reduce_max(tf.range(n)), n=("int64", [])) as twin:
        model = twin.load(limits=Limits(call_memory=1 << 62))
        with pytest.raises(errors.ResourceExhaustedError, match=r"could not allocate|no room for"):
            twin.run(model, n=1 << 55)


def test_nodes_and_nesting():
    def nested(x):
        def level(depth):
            return tf1.cond(x > depth, lambda: level(depth + 1), lambda: x) if depth < 4 else -x

        return level(0)

    for control_flow in (1, 2):
        with Twin(nested, control_flow=control_flow, x=("int32", [])) as twin:
            with pytest.raises(errors.ResourceExhaustedError, match="nesting_depth=3"):
                twin.load(limits=Limits(nesting_depth=3))
            with pytest.raises(errors.ResourceExhaustedError, match="nodes=10"):
                twin.load(limits=Limits(nodes=10))
            assert twin.run(twin.load(limits=Limits(nesting_depth=4, nodes=200)), x=9) == [-9]


def test_an_endless_init_op_is_ended(endless_init):
    with pytest.raises(errors.DeadlineExceededError, match=r"init op .*setup_timeout=0\.05"):
        fuseline.load(endless_init, limits=Limits(setup_timeout=0.05))


def test_init_ops_share_one_timeout(tmp_path):
    """With a timeout for each of the thousand signatures, this would take over a quarter hour."""
    with tf.Graph().as_default(), tf1.Session() as session:
        x = tf1.placeholder(tf.int64, [], name="x")
        count = tf1.get_variable("count", initializer=count_to(1), collections=["local_variables"])
        describe = tf1.saved_model.predict_signature_def
        signatures = dict.fromkeys(map(str, range(1000)), describe({"x": x}, {"y": x + count}))
        signatures["serving_default"] = describe({"x": x}, {"y": -x})
        builder = tf1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, main_op=count.initializer
        )
        builder.save()
    program = f"""
import fuseline
model = fuseline.load({str(tmp_path / "model")!r}, limits=fuseline.Limits(setup_timeout=1))
print(model.run({{"x": 3}})["y"])
model.with_signature("999")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.stdout == b"-3\n"
    assert b"ran past the limit setup_timeout=1" in done.stderr


def test_a_fold_past_its_time_is_left_to_each_call():
    square = np.random.default_rng(0).standard_normal((64, 64)).astype(np.float32)
    with Twin(lambda x: x + tf.matmul(square, square), x=("float32", [])) as twin:
        hurried = twin.load(limits=Limits(setup_timeout=1e-9))
        assert twin.fused.op_counts().keys() < hurried.op_counts().keys()
        np.testing.assert_array_equal(twin.run(hurried, x=1.0), twin.run(twin.fused, x=1.0))


@pytest.mark.parametrize(
    "limits",
    [
        {"call_memory": 0},
        {"load_memory": -1},
        {"nesting_depth": 257},
        {"nodes": 1.5},
        {"nodes": "many"},
        {"setup_timeout": float("nan")},
    ],
)
def test_limits_that_make_no_sense(limits):
    with pytest.raises(errors.InvalidArgumentError, match=next(iter(limits))):
        fuseline.load(DEMO, limits=Limits(**limits))


def test_the_command_takes_limits():
    assert "nodes=20" in command("inspect", DEMO, "--limits", "call_memory=1e9,nodes=20", status=1)
    assert "no limit 'size'" in command("inspect", DEMO, "--limits", "size=1", status=2)


def interrupted(statement, setup=""):
    """What a program prints when Ctrl-C is pressed during `statement`, which never ends."""
    program = f"""
import fuseline, os, signal, threading
{setup}
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(0.2, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()
    {statement}
except KeyboardInterrupt:
    print(fuseline.load({str(DEMO)!r}).run({{"words": [["Oslo"]]}})["tags"].shape)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    return (done.stdout + done.stderr).decode()


def test_ctrl_c_ends_a_call():
    with Twin(count_to, n=("int64", [])) as twin:
        load = f"fuseline.load({str(twin.path)!r}, inputs=['n'], outputs=['output_0'])"
        assert interrupted(f"{load}.run({{'n': 1}})") == "(1, 1)\n"


def test_ctrl_c_ends_the_calls_on_all_of_a_tables_threads():
    with Twin(count_to, n=("int64", [])) as twin:
        load = f"fuseline.load({str(twin.path)!r}, inputs=['n'], outputs=['output_0'], threads=3)"
        call = f"{load}.predict(table)"
        assert (
            interrupted(call, "import pyarrow; table = pyarrow.table({'n': [1] * 5000})")
            == "(1, 1)\n"
        )


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_timeout_ends_the_calls_on_all_of_a_tables_threads(rows):
    with Twin(count_to, n=("int64", [])) as twin:
        model = fuseline.load(twin.path, inputs=["n"], outputs=["output_0"], threads=3)
    with pytest.raises(errors.DeadlineExceededError):
        model.predict(pyarrow.table({"n": [1] * rows}), timeout=0.02)
    assert model.predict(pyarrow.table({"n": [4]}), timeout=1e3)[0].to_pylist() == [4]


def test_ctrl_c_ends_a_load(endless_init):
    load = f"fuseline.load({str(endless_init)!r}, limits=fuseline.Limits(setup_timeout=1e6))"
    assert interrupted(load) == "(1, 1)\n"
