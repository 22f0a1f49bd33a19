"""A fuseline-server to measure, and the requests for it."""

import base64
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import predict_pb2
from workload import Arrays, Workloads

HOST = "127.0.0.1"
PREDICT_METHOD = "/tensorflow.serving.PredictionService/Predict"
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0)]
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Server:
    pid: int
    grpc_port: int
    rest_port: int
    scratch: Path
    client_core: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.rest_port}/v1/models/model"

    def state_of(self, version: int) -> dict[str, Any]:
        try:
            with LOOPBACK.open(f"{self.url}/versions/{version}") as reply:
                return json.load(reply)["model_version_status"][0]
        except urllib.error.URLError:
            return {}

    def wait_for(self, version: int, state: str) -> None:
        deadline = time.monotonic() + 60
        while self.state_of(version).get("state") != state:
            if time.monotonic() > deadline:
                raise TimeoutError(f"version {version} never became {state}")
            time.sleep(0.02)

    def resident_megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    @contextmanager
    def as_client(self) -> Iterator[None]:
        """Moves this process's threads to the clients' core meanwhile."""

        def move_to(cores: set[int]) -> None:
            for thread in os.listdir("/proc/self/task"):
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cores)

        before = os.sched_getaffinity(0)
        move_to({self.client_core})
        try:
            yield
        finally:
            move_to(before)

    def start_client(self, *command: object) -> "subprocess.Popen[str]":
        pinned = ["taskset", "-c", self.client_core, *command]
        return subprocess.Popen(list(map(str, pinned)), stdout=subprocess.PIPE, text=True)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(program: str, files: Workloads, client_core: int, *more_flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "versions").mkdir()
        (scratch / "versions/0").symlink_to(Path(files.saved_model).resolve())
        grpc_port, rest_port = free_port(), free_port()
        flags = [f"--host={HOST}", f"--port={grpc_port}", f"--rest_api_port={rest_port}"]
        flags += ["--model_name=model", f"--model_base_path={scratch}/versions"]
        flags += ["--max_num_load_retries=0", *more_flags]
        with subprocess.Popen([program, *flags], stderr=subprocess.DEVNULL) as process:
            try:
                server = Server(process.pid, grpc_port, rest_port, scratch, client_core)
                server.wait_for(0, "AVAILABLE")
                yield server
            finally:
                process.terminate()


def as_base64(record: bytes) -> dict[str, Any]:
    return {"b64": base64.b64encode(record).decode()}


def predict_message(inputs: Arrays) -> bytes:
    tensors = {key: tf.make_tensor_proto(array) for key, array in inputs.items()}
    request = predict_pb2.PredictRequest(model_spec={"name": "model"}, inputs=tensors)
    return request.SerializeToString()
