"""Runs the real fuseline-server on loopback, and makes small models for it."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import fuseline
import grpc
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
)

tf1 = tf.compat.v1
ROOT = Path(__file__).parents[3]
DEMO = ROOT / "examples/demo/model"
PROGRAM = shutil.which(
    "fuseline-server",
    path=f"{Path(fuseline.__file__).parents[2] / 'bin'}{os.pathsep}{os.environ['PATH']}",
)
PATIENCE = 60  # Seconds. Only a test that is failing waits so long.


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def sockets_at(port):
    """The address, the peer's port and the kernel's state of each IPv4 socket on a local port."""
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, local, remote, state, *_ = line.split()
        address, own_port = local.split(":")
        if int(own_port, 16) == port:
            yield socket.inet_ntoa(bytes.fromhex(address)[::-1]), int(remote[-4:], 16), state


def listening_addresses(port):
    return [address for address, _, state in sockets_at(port) if state == "0A"]


def connected_ports(port):
    """Of the clients that the server on `port` has not hung up on."""
    return [peer for _, peer, state in sockets_at(port) if state == "01"]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not come to hold"
        time.sleep(0.01)
    return result


class Server:
    """A server process with both ports open. Each keyword is a flag; True stands for a bare one."""

    def __init__(self, *arguments, wait=True, launcher=(), program=PROGRAM, **flags):
        port, rest_port = free_ports(2)
        flags = {"port": port, "rest_api_port": rest_port} | flags
        self.port, self.rest_port = flags["port"], flags["rest_api_port"]
        spelled = [f"--{k}" if v is True else f"--{k}={v}" for k, v in flags.items()]
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            command = self.command(*launcher, program, *spelled, *arguments)
            self.process = subprocess.Popen(command, stderr=log)
        self.channel = self.connect()
        self.prediction = prediction_service_pb2_grpc.PredictionServiceStub(self.channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(self.channel)
        try:
            if wait:
                self.wait_for_log("ready on")
        except BaseException:
            self.process.kill()
            raise

    def command(self, *words):
        return words

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()
        was_running = self.process.poll() is None
        try:
            status = self.stop()
            assert status == 0 if was_running else status >= 0, self.log
        finally:
            self.process.kill()
            self._folder.cleanup()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    @contextlib.contextmanager
    def paused(self):
        """None of the server's clocks starts meanwhile, while the kernel keeps what is sent."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def connect(self):
        """A gRPC channel with a connection of its own."""
        options = ["use_local_subchannel_pool", 1], ["enable_http_proxy", 0]
        return grpc.insecure_channel(
            f"127.0.0.1:{self.port}", [(f"grpc.{name}", value) for name, value in options]
        )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for_log(self, text, count=1):
        def is_there():
            has_ended = self.process.poll() is not None
            found = self.log.count(text) >= count
            assert found or not has_ended, self.log
            return found

        wait_until(is_there)

    def resident_bytes(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")

    def peak_bytes(self):
        """The most memory that it has held, without the program's own code."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak, code = (int(status.partition(key)[2].split()[0]) for key in ("VmHWM:", "RssFile:"))
        return (peak - code) * 1024

    def rest(self, path, body=None, headers=None):
        """The status and the reply, parsed if it is JSON. With a body, it is a POST."""
        if body is not None and not isinstance(body, (bytes, str)):
            body = json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=PATIENCE)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        is_json = reply.getheader("Content-Type", "").startswith("application/json")
        return reply.status, json.loads(text) if is_json else text

    def predict(self, inputs, timeout=PATIENCE, **spec):
        """Over gRPC, as a dict of arrays."""
        reply = self.prediction.Predict(predict_request(inputs, **spec), timeout)
        return {key: tf.make_ndarray(tensor) for key, tensor in reply.outputs.items()}

    def states(self, name="default"):
        """Each known version's state, such as {1: "AVAILABLE"}."""
        request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": name})
        versions = self.models.GetModelStatus(request, PATIENCE).model_version_status
        return {version.version: version.State.Name(version.state) for version in versions}


@contextlib.contextmanager
def refused(code, text=""):
    """Expects a gRPC call to fail with the code of this name."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    assert text in caught.value.details()


def once_answered(call):
    """The result of a gRPC call, which is repeated while a tight limit or a stall fails it."""

    def attempt():
        with contextlib.suppress(grpc.RpcError):
            return [call()]

    return wait_until(attempt)[0]


def batches_of(rows, folder, more=""):
    """Flags under which a request holds its thread until others have filled its batch."""
    fields = f"max_batch_size {{ value: {rows} }} batch_timeout_micros {{ value: 600000000 }}"
    parameters = write(folder / "batching", f"{fields} {more}")
    return {"enable_batching": True, "batching_parameters_file": parameters}


def model_spec(name="default", version=None, label=None, signature=""):
    spec = {"name": name, "signature_name": signature, "version_label": label}
    return spec if version is None else spec | {"version": {"value": version}}


def predict_request(inputs, outputs=(), **spec):
    request = predict_pb2.PredictRequest(model_spec=model_spec(**spec), output_filter=outputs)
    for key, value in inputs.items():
        is_proto = hasattr(value, "tensor_content")
        request.inputs[key].CopyFrom(value if is_proto else tf.make_tensor_proto(value))
    return request


def save_model(folder, build):
    """Saves a graph without variables, whole or not at all.

    `build` makes it, and returns {signature: (inputs, outputs)}, or with a method name as third.
    """
    with tf.Graph().as_default() as graph:
        signatures = {}
        for name, (inputs, outputs, *method) in build().items():
            inputs, outputs = (
                {key: tf1.saved_model.build_tensor_info(tensor) for key, tensor in ports.items()}
                for ports in (inputs, outputs)
            )
            method = f"tensorflow/serving/{method[0] if method else 'predict'}"
            signatures[name] = tf1.saved_model.build_signature_def(inputs, outputs, method)
    meta_graph = {
        "meta_info_def": {"tags": ["serve"]},
        "graph_def": graph.as_graph_def(),
        "signature_def": signatures,
    }
    draft = folder.with_name(f"{folder.name}.draft")
    draft.mkdir(parents=True)
    model = saved_model_pb2.SavedModel(meta_graphs=[meta_graph])
    (draft / "saved_model.pb").write_bytes(model.SerializeToString())
    return draft.rename(folder)


def save_adder(folder, amount):
    """y = x + amount, over a float32 vector."""

    def build():
        x = tf1.placeholder("float32", [None])
        return {"serving_default": ({"x": x}, {"y": x + amount})}

    return save_model(folder, build)


def endless(x):
    """Ends only if `x` is 0 throughout."""
    return tf.while_loop(lambda y: tf.reduce_any(tf.not_equal(y, 0)), lambda y: [-y], [x])[0]


def example(**floats):
    record = tf.train.Example()
    for name, value in floats.items():
        record.features.feature[name].float_list.value.append(value)
    return record


def save_scorer(folder):
    """Scores an Example as 2 x + bias, where bias may be left out."""

    def build():
        records = tf1.placeholder("string", [None])
        wanted = {"x": None, "bias": [0.0]}
        wanted = {k: tf.io.FixedLenFeature([1], "float32", v) for k, v in wanted.items()}
        features = tf.io.parse_example(records, wanted)
        y = 2 * features["x"] + features["bias"]
        scores = tf.concat([-y, y], 1)
        classes = tf.tile([["no", "yes"]], [tf.shape(records)[0], 1])
        inputs = {"inputs": records}
        return {
            "classify": (inputs, {"classes": classes, "scores": scores}, "classify"),
            "regress": (inputs, {"outputs": y}, "regress"),
            "scores": (inputs, {"scores": scores}),
            "wide": (inputs, {"outputs": scores}),
        }

    return save_model(folder, build)


def write_warmup(folder, logs):
    (folder / "assets.extra").mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as file:
        for log in logs:
            file.write(prediction_log_pb2.PredictionLog(**log).SerializeToString())


def model_config(**models):
    """The text of a model config file. A model is its base path, or that and more of its fields."""
    text = ""
    for name, model in models.items():
        path, more = model if isinstance(model, tuple) else (model, "")
        text += (
            f'config {{ name: "{name}" base_path: "{path}" model_platform: "tensorflow" {more} }}\n'
        )
    return f"model_config_list {{\n{text}}}\n"


def write(path, text):
    """Replaces a file in one step, and returns its path."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text)
    return draft.replace(path)
