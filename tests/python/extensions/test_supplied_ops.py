"""Ops that an Extension gives, against TensorFlow's own kernels for them."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from fuseline import errors
from oracle import assert_same

MISH = Path(__file__).parents[3] / "examples/extending/mish.pbtxt"
X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")


def cross(a, b):
    def turned(x, by):
        return fuseline.gather(x, [by, (by + 1) % 3, (by + 2) % 3], axis=-1)

    return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1)


def log_determinant(matrices):
    determinant = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
    return fuseline.sign(determinant), fuseline.math.log(fuseline.abs(determinant))


def mish(x):
    return x * fuseline.tanh(fuseline.math.softplus(x))


def extension_of(name="mine", **ops):
    extension = fuseline.Extension(name)
    for op, function in ops.items():
        extension.op(op)(function)
    return extension


class Module(tf.Module):
    signature = (tf.TensorSpec([None, 3], name="x"),)

    @tf.function(input_signature=signature)
    def several(self, x):
        sign, size = tf.linalg.slogdet(tf.stack([x[:, :2], x[:, 1:]], axis=1))
        joined = tf.concat([x, x * x, x], axis=1)
        return {"sign": sign, "size": size, "joined": joined, "leaky": tf.nn.leaky_relu(x)}

    @tf.function(input_signature=signature)
    def looped(self, x):
        def step(i, rows):
            turned = tf.cond(i > 0, lambda: tf.linalg.cross(rows, rows + 1), lambda: rows)
            return i + 1, tf.concat([rows, tf.nn.elu(turned)], axis=0)

        shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
        return {
            "rows": tf.while_loop(lambda i, _: i < 3, step, (0, tf.ones([1, 3]) * x[0]), shapes)[1]
        }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    module, folder = Module(), tmp_path_factory.mktemp("ops")
    tf.saved_model.save(module, str(folder), {"several": module.several, "looped": module.looped})
    return folder


@pytest.mark.parametrize("fuse", [False, True])
def test_outputs_lists_defaults_and_loops(path, fuse):
    def elu(x):
        # Its rows are 1 only in the loop's first step.
        rows = x.shape[0] or fuseline.shape(x)[0]
        return fuseline.reshape(fuseline.where(x > 0, x, fuseline.exp(x) - 1), [rows, 3])

    extension = extension_of(
        Cross=cross,
        Elu=elu,
        LogMatrixDeterminant=log_determinant,
        LeakyRelu=lambda x, alpha: fuseline.maximum(x, alpha * x),
    )
    extension.op("ConcatV2", inputs=["values*N", "axis"])(fuseline.concat)
    several = fuseline.load(path, signature="several", fuse=fuse, extensions=[extension])
    looped = several.with_signature("looped")
    for model, function in [(several, Module().several), (looped, Module().looped)]:
        found = model.run({"x": X})
        for key, wanted in function(X).items():
            assert_same(found[key], wanted.numpy())
    assert not {"Elu", "LeakyRelu", "Kernel"} & {*several.op_counts(), *looped.op_counts()}


def test_a_graph_without_definitions_needs_the_names_of_outputs(tmp_path):
    graph = tf.function(lambda x: Module().several(x)["size"])
    traced = graph.get_concrete_function(*Module.signature)
    tf.io.write_graph(traced.graph.as_graph_def(), str(tmp_path), "graph.pb", as_text=False)

    def load(outputs):
        extension = fuseline.Extension("mine")
        extension.op("LogMatrixDeterminant", outputs=outputs)(log_determinant)
        return fuseline.load(tmp_path / "graph.pb", outputs="Identity:0", extensions=extension)

    found = load(["sign", "log_abs_determinant"]).run({"x:0": X})["Identity:0"]
    assert_same(found, traced(X).numpy())
    with pytest.raises(errors.InvalidArgumentError, match="list the names as its `outputs`"):
        load([])
    with pytest.raises(errors.InvalidArgumentError, match="'log_abs_determinant', which is not"):
        load(["sign", "size"])


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a, b: (a, b), "expected 1 results, but it gives 2"),
        (
            lambda a, b: a[:, :2],
            r"expected result 0 to be float32\[.,3\], but it is float32\[.,2\]",
        ),
        (lambda a, b: None, "TypeError: expected it to return tensors"),
        (lambda a, b, axis: a, "TypeError: the function asks for 'axis'.* may ask for T"),
        (lambda a, b: a if a[0, 0] > 0 else b, ".*cond"),
    ],
)
def test_a_mistake_names_the_node_the_extension_and_the_op(path, function, words):
    with pytest.raises(
        errors.OpError, match=rf"Cross \(Cross\): extension 'mine', op 'Cross': {words}"
    ):
        fuseline.load(path, signature="looped", extensions=extension_of(Cross=function))


def test_a_wrong_dtype_is_traced_to_the_extension(path):
    extension = extension_of(
        LogMatrixDeterminant=lambda x: [x[:, 0, 0] > 0] * 2, Cross=lambda a, b: a > b
    )
    with pytest.raises(errors.InvalidArgumentError, match=r"'mine'.* float32.*, but it is bool"):
        fuseline.load(path, signature="several", extensions=extension)
    with pytest.raises(
        errors.InvalidArgumentError, match="results of extension 'mine', op 'Cross'"
    ):
        fuseline.load(path, signature="looped", extensions=extension)


def test_an_exception_is_the_cause_and_an_interruption_passes(path):
    def raising(error):
        def function(*inputs):
            raise error

        return function

    failure = KeyError("lost")
    extension = extension_of(Cross=raising(failure), LogMatrixDeterminant=log_determinant)
    model = fuseline.load(path, signature="several", extensions=extension)
    with pytest.raises(errors.InvalidArgumentError, match="KeyError: 'lost'") as caught:
        model.with_signature("looped")
    assert caught.value.__cause__ is failure
    with pytest.raises(KeyboardInterrupt):
        fuseline.load(MISH, extensions=extension_of(**{"Addons>Mish": raising(KeyboardInterrupt)}))


def test_an_extension_belongs_to_one_load_as_it_was_then(path):
    extension = extension_of(LogMatrixDeterminant=log_determinant)
    model = fuseline.load(path, signature="several", extensions=extension)
    extension.op("Cross")(cross)
    with pytest.raises(errors.UnimplementedError, match=r"Cross .* in an Extension"):
        model.with_signature("looped")
    with pytest.raises(errors.UnimplementedError, match="LogMatrixDeterminant"):
        fuseline.load(path, signature="several")
    with pytest.raises(errors.InvalidArgumentError, match="'mine' and 'yours' both give the op"):
        fuseline.load(path, extensions=[extension, extension_of("yours", Cross=cross)])
    with pytest.raises(errors.InvalidArgumentError, match=r"'Const': .* cannot be replaced"):
        fuseline.load(MISH, extensions=extension_of(Const=mish))


def test_a_fork_waits_for_a_function_that_is_being_traced(path):
    is_tracing, is_forking = threading.Event(), threading.Event()

    def slow_cross(a, b):
        is_tracing.set()
        is_forking.wait()
        return cross(a, b)

    extension = extension_of(Cross=slow_cross, LogMatrixDeterminant=log_determinant)
    model = fuseline.load(path, signature="several", extensions=extension)
    compiling = threading.Thread(target=model.with_signature, args=["looped"])
    compiling.start()
    is_tracing.wait()
    is_forking.set()
    if (child := os.fork()) == 0:
        os._exit(0)
    compiling.join()
    assert os.waitpid(child, 0)[1] == 0
    assert model.with_signature("looped").outputs


def test_a_model_keeps_its_functions_and_is_collected_with_them(path):
    class Owner:
        def __init__(self):
            ops = {"Cross": lambda a, b: self.cross(a, b), "LogMatrixDeterminant": log_determinant}
            self.cross = cross
            self.model = fuseline.load(path, signature="several", extensions=extension_of(**ops))

    owner = Owner()
    assert owner.model.with_signature("looped").outputs
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


def test_python_exits_while_a_daemon_thread_is_in_a_function():
    script = """
import sys, threading, time, fuseline
extension, is_tracing = fuseline.Extension("mine"), threading.Event()
@extension.op("Addons>Mish")
def endless(x):
    is_tracing.set()
    while True:
        time.sleep(0.001)
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
sys.slow_exit = SlowExit()
options = {"extensions": extension}
threading.Thread(target=fuseline.load, args=sys.argv[1:], kwargs=options, daemon=True).start()
is_tracing.wait()
"""
    subprocess.run([sys.executable, "-c", script, MISH], check=True, timeout=60)


def test_a_session_runs_no_python_when_another_signature_writes_a_weight(tmp_path):
    module = tf.Module()
    module.axis = tf.Variable([0.0, 0, 1])
    functions = {
        "turn": lambda x: tf.linalg.cross(x, x * 0 + module.axis),
        "aim": lambda x: module.axis.assign(x[0]),
    }
    traced = {
        k: tf.function(f).get_concrete_function(*Module.signature) for k, f in functions.items()
    }
    tf.saved_model.save(module, str(tmp_path), traced)
    traces = []
    extension = extension_of(Cross=lambda a, b: traces.append(a.shape) or cross(a, b))
    session = fuseline.load(tmp_path, signature="turn", extensions=extension).session()
    traces.clear()
    session.run({"x": X}, signature="aim")
    assert_same(session.run({"x": X})["output_0"], np.cross(X, X[0]))
    assert not traces


def test_calls_run_no_python_and_a_model_pickles():
    traces = []
    counted = extension_of(**{"Addons>Mish": lambda x: traces.append(x.shape) or mish(x)})
    wanted = fuseline.load(MISH, extensions=counted).run({"x:0": X})["y:0"]
    assert traces == [fuseline.TensorShape([None, 3])]
    assert_same(wanted, 2 * X * np.tanh(np.log1p(np.exp(2 * X))))
    model = fuseline.load(MISH, extensions=extension_of(**{"Addons>Mish": fuseline.math.softplus}))
    assert_same(pickle.loads(pickle.dumps(model)).run({"x:0": X})["y:0"], np.log1p(np.exp(2 * X)))


def test_inputs_of_unknown_rank(tmp_path):
    with tf.Graph().as_default() as graph:
        a, b = (tf.compat.v1.placeholder("float32", name=name) for name in "ab")
        tf.reduce_sum(tf.linalg.cross(a, b), name="y")
        tf.identity(tf.linalg.cross(a, b), name="z")
    path = tf.io.write_graph(graph, str(tmp_path), "unranked.pb", as_text=False)

    def loaded(function):
        return fuseline.load(path, extensions=extension_of(Cross=function))

    def repeated(a, b):
        return fuseline.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, mish(x)), (0, a))[1] - b

    for function in cross, repeated:
        model = loaded(function)
        assert model.outputs["z:0"].shape is None
        for a in X[0], X, X.reshape(2, 1, 2, 3):
            want = function(fuseline.constant(a), fuseline.constant(a * a)).numpy()
            found = model.run({"a:0": a, "b:0": a * a})
            assert_same(found["z:0"], want)
            np.testing.assert_allclose(found["y:0"], want.sum(), atol=1e-5)
    for function in (
        lambda a, b: a - fuseline.reduce_mean(b),
        lambda a, b: a if a.ndim == b.ndim else b,
    ):
        with pytest.raises(errors.UnimplementedError, match="op 'Cross': the rank of input 0"):
            loaded(function)
