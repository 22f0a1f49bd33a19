"""The engines that compare.py times, each set up in the way that suits it best.

An engine loads a model and returns a binder. That does whatever conversion a caller could do ahead
of time, and returns the call to time. An engine raises NotApplicableError for a model that is not
of its kind. Any other error is reported as a refusal.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
from workload import Arrays, Workloads

CONVERSION_SECONDS = 300

Binder = Callable[[Arrays], Callable[[], Arrays]]


class NotApplicableError(Exception):
    pass


def fuseline(files: Workloads, threads: int, precision: str | None = None) -> Binder:
    import fuseline

    model = fuseline.load(files.saved_model, threads=threads, precision=precision)
    return lambda inputs: partial(model.run, inputs)


def tensorflow(
    files: Workloads, threads: int, inline: bool = False, onednn: bool = False
) -> Binder:
    """A Session's callable, with Grappler on: TensorFlow Serving's path, less the network."""
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(onednn))
    import tensorflow.compat.v1 as tf
    from tensorflow.core.protobuf import config_pb2

    config = tf.ConfigProto(
        intra_op_parallelism_threads=threads, inter_op_parallelism_threads=-1 if inline else threads
    )
    session = tf.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        graph = tf.saved_model.load(session, ["serve"], files.saved_model)
    signature = graph.signature_def["serving_default"]
    feeds, fetches = sorted(signature.inputs), sorted(signature.outputs)
    options = config_pb2.CallableOptions(
        feed=[signature.inputs[key].name for key in feeds],
        fetch=[signature.outputs[key].name for key in fetches],
    )
    call = session._make_callable_from_options(options)

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        arrays = [inputs[key] for key in feeds]
        return lambda keep_open=session: dict(zip(fetches, call(*arrays), strict=True))

    return bind


def xla(files: Workloads, threads: int) -> Binder:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    loaded = tf.saved_model.load(files.saved_model)
    compiled = tf.function(lambda x: loaded.signatures["serving_default"](**x), jit_compile=True)

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        tensors = {key: tf.constant(array) for key, array in inputs.items()}
        return partial(compiled.get_concrete_function(tensors), tensors)

    return bind


def openvino(files: Workloads, threads: int) -> Binder:
    """Its own reader of SavedModels, held to float32."""
    import openvino as ov

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    core = ov.Core()
    model = core.compile_model(core.read_model(files.saved_model), "CPU", settings)
    request = model.create_infer_request()
    ports = {name: port for port in model.outputs for name in port.names}

    def run(inputs: Arrays) -> Arrays:
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return {name: results[port] for name, port in ports.items()}

    return lambda inputs: partial(run, inputs)


def onnx_session(model: bytes | str, threads: int, int8: bool):
    """`int8` is dynamic quantisation with 7-bit weights, which do not saturate on AVX2."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    if not int8:
        return ort.InferenceSession(model, options)
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    source = onnx.load_from_string(model) if isinstance(model, bytes) else model
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "int8.onnx")
        quantize_dynamic(source, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True)
        return ort.InferenceSession(path, options)


def convert_to_onnx(files: Workloads) -> None:
    command = ["timeout", str(CONVERSION_SECONDS), sys.executable, "-m", "tf2onnx.convert"]
    command += ["--opset", "18", "--saved-model", files.saved_model, "--output", files.onnx_model]
    # To catch errors it would copy every table before each step, which takes minutes.
    environment = os.environ | {"TF2ONNX_CATCH_ERRORS": "FALSE"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as converter:
        for line in converter.stderr:
            # It would go on for minutes, to write a file that cannot run.
            if "Unsupported ops" in line:
                converter.terminate()
                raise RuntimeError(line)
    if converter.returncode != 0:
        raise RuntimeError(f"the converter failed or timed out, with code {converter.returncode}")


def tf2onnx(files: Workloads, threads: int, int8: bool = False) -> Binder:
    """ONNX Runtime on the whole model, as tf2onnx converts it."""
    if not files.onnx_model.exists():
        convert_to_onnx(files)
    session = onnx_session(str(files.onnx_model), threads, int8)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: lambda: dict(zip(names, session.run(None, inputs), strict=True))


def peer_weights(files: Workloads) -> Arrays:
    if not files.weights_file.exists():
        raise NotApplicableError
    return dict(np.load(files.weights_file))


def recurrent_layer(
    weights: Arrays, lstm_order: list[int], gru_order: list[int]
) -> tuple[str, list[np.ndarray]]:
    """The kind, and W, R and their two biases, with the gates in the given order on axis 0."""
    if "gru_kernel" in weights:
        kind, order = "GRU", gru_order
        parts = [weights["gru_kernel"], weights["recurrent_kernel"], *weights["bias"]]
    elif "lstm_kernel" in weights:
        kind, order, units = "LSTM", lstm_order, len(weights["bias"]) // 4
        bias = weights["bias"] + np.repeat(np.float32([0, 0, 1, 0]), units)  # forget_bias
        parts = [weights["lstm_kernel"][:-units], weights["lstm_kernel"][-units:], bias, 0 * bias]
    else:
        raise NotApplicableError
    return kind, [
        np.concatenate([np.split(p.T, len(order))[gate] for gate in order]) for p in parts
    ]


def time_major(inputs: Arrays) -> np.ndarray:
    return np.ascontiguousarray(inputs["x"].transpose(1, 0, 2))


def onnxruntime(files: Workloads, threads: int, int8: bool = False) -> Binder:
    """One LSTM or GRU node. Its input is made time-major ahead of time, which favours it."""
    kind, (w, r, *biases) = recurrent_layer(peer_weights(files), [0, 3, 2, 1], [0, 1, 2])
    if int8 and kind == "GRU":
        raise NotApplicableError
    from onnx import TensorProto, helper, numpy_helper

    attributes = {"hidden_size": r.shape[1]} | ({"linear_before_reset": 1} if kind == "GRU" else {})
    weights = {"W": w, "R": r, "B": np.concatenate(biases)}
    graph = helper.make_graph(
        [helper.make_node(kind, ["x", *weights], ["y"], **attributes)],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["T", "B", w.shape[1]])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array[None], name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    session = onnx_session(model.SerializeToString(), threads, int8)

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        feed = {"x": time_major(inputs)}
        return lambda: {"y": session.run(None, feed)[0][:, 0].transpose(1, 0, 2)}

    return bind


def pytorch(files: Workloads, threads: int) -> Binder:
    """oneDNN's LSTM and FBGEMM's bag. Layouts and offsets are made ahead, which favours it."""
    weights = peer_weights(files)
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    if "table" in weights:
        return pytorch_bag(weights["table"])
    kind, parts = recurrent_layer(weights, [0, 2, 1, 3], [1, 0, 2])
    layer = getattr(torch.nn, kind)(parts[0].shape[1], parts[1].shape[1]).eval()
    for parameter, value in zip(layer.parameters(), parts, strict=True):
        parameter.copy_(torch.from_numpy(value))

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        x = torch.from_numpy(time_major(inputs))
        return lambda: {"y": layer(x)[0].transpose(0, 1)}

    return bind


def pytorch_bag(rows: np.ndarray) -> Binder:
    import torch

    # NumPy asks for huge pages, and this adds cache-line alignment.
    space = np.empty(rows.size + 16, np.float32)
    table = torch.from_numpy(space[-space.ctypes.data % 64 // 4 :][: rows.size].reshape(rows.shape))
    table.copy_(torch.from_numpy(rows))

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        offsets = np.searchsorted(inputs["indices"][:, 0], np.arange(inputs["dense_shape"][0]))
        scales = torch.from_numpy(inputs["weights"]) if "weights" in inputs else None
        call = partial(
            torch.nn.functional.embedding_bag,
            torch.from_numpy(inputs["ids"]),
            table,
            torch.from_numpy(offsets),
            mode="mean" if scales is None else "sum",
            per_sample_weights=scales,
        )
        return lambda: {"pooled": call()}

    return bind


def pytorch_int8(files: Workloads, threads: int) -> Binder:
    """FBGEMM's bag over 8-bit rows. It only sums, so a mean is given as weights, made ahead."""
    weights = peer_weights(files)
    if "table" not in weights:
        raise NotApplicableError
    import torch

    torch.set_num_threads(threads)
    packed = torch.ops.quantized.embedding_bag_byte_prepack(torch.from_numpy(weights["table"]))
    table = torch.from_numpy(packed.numpy().copy())  # NumPy asks for huge pages.

    def bind(inputs: Arrays) -> Callable[[], Arrays]:
        rows = inputs["indices"][:, 0]
        splits = np.searchsorted(rows, np.arange(inputs["dense_shape"][0] + 1))
        scales = inputs.get("weights", np.float32(1 / np.diff(splits)[rows]))
        call = partial(
            torch.ops.quantized.embedding_bag_byte_rowwise_offsets,
            table,
            torch.from_numpy(inputs["ids"]),
            torch.from_numpy(splits),
            per_sample_weights=torch.from_numpy(scales),
            include_last_offset=True,
        )
        return lambda: {"pooled": call()}

    return bind


def family_of(engine: str) -> str:
    """Engines of one family are settings of one program."""
    return engine.split("-")[0]


ENGINES: dict[str, Callable[[Workloads, int], Binder]] = {
    "fuseline": fuseline,
    "serial": lambda files, _threads: fuseline(files, 1),
    "tensorflow": tensorflow,
    "tensorflow-inline": partial(tensorflow, inline=True),
    "tensorflow-onednn": partial(tensorflow, inline=True, onednn=True),
    "xla": xla,
    "onnxruntime": onnxruntime,
    "pytorch": pytorch,
    "openvino": openvino,
    "tf2onnx": tf2onnx,
}
INT8_ENGINES: dict[str, Callable[[Workloads, int], Binder]] = {
    "fuseline-int8": partial(fuseline, precision="int8"),
    "onnxruntime-int8": partial(onnxruntime, int8=True),
    "pytorch-int8": pytorch_int8,
    "tf2onnx-int8": partial(tf2onnx, int8=True),
    "float32": fuseline,
}
PEER_NAMES = {
    "tensorflow": "TensorFlow",
    "xla": "XLA",
    "onnxruntime": "ONNX Runtime",
    "pytorch": "PyTorch",
    "openvino": "OpenVINO",
    "tf2onnx": "tf2onnx",
}
