"""Loads fuseline-server over both protocols, beside TensorFlow's in-process calls, as Markdown.

The server and TensorFlow take turns on one core, and the load comes from another: wrk for REST, and
h2load (Debian's nghttp2-client) for gRPC. Answers are checked against TensorFlow's before they are
timed. With --baseline, another build of the server takes its turns too. Then it swaps the model's
version 20 times under load, overloads the server, and sends it a burst with batching on.
"""

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

sys.path.insert(0, str(Path(__file__).parent / "models"))
from engines import ENGINES
from server_overload import report_burst, report_overload
from server_process import (
    CHANNEL_OPTIONS,
    HOST,
    LOOPBACK,
    PREDICT_METHOD,
    Server,
    as_base64,
    predict_message,
    serving,
)
from workers import Worker
from workload import Arrays, Call, Workloads

SWAPS = 20

WRK_SCRIPT = """
function init(args)
  wrk.method, wrk.body = "POST", io.open(args[1]):read("*a")
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


Load = tuple[str, str, int]  # A workload, a protocol and so many connections.


@dataclass(frozen=True)
class Figures:
    per_second: float
    p50_microseconds: float
    p99_microseconds: float


def check(found: Arrays, call: Call) -> None:
    for key, wanted in call.outputs.items():
        np.testing.assert_allclose(found[key], wanted, 1e-4, 1e-5)


def as_features(record: bytes) -> dict[str, Any]:
    features = {}
    for name, feature in tf.train.Example.FromString(record).features.feature.items():
        values = getattr(feature, feature.WhichOneof("kind")).value
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
        features[name] = values[0] if len(values) == 1 else values
    return features


def write_rest_body(server: Server, call: Call, spell: Callable[[bytes], dict[str, Any]]) -> Path:
    (records,), (output,) = call.inputs.values(), call.outputs
    body = json.dumps({"instances": list(map(spell, records))}).encode()
    with LOOPBACK.open(f"{server.url}:predict", body) as reply:
        check({output: np.array(json.load(reply)["predictions"])}, call)
    path = server.scratch / f"{spell.__name__}_{len(records)}.json"
    path.write_bytes(body)
    return path


def write_grpc_message(server: Server, call: Call) -> Path:
    message = predict_message(call.inputs)
    with grpc.insecure_channel(f"{HOST}:{server.grpc_port}", CHANNEL_OPTIONS) as channel:
        reply = predict_pb2.PredictResponse.FromString(channel.unary_unary(PREDICT_METHOD)(message))
    check({key: tf.make_ndarray(tensor) for key, tensor in reply.outputs.items()}, call)
    path = server.scratch / f"message_{len(message)}"
    path.write_bytes(struct.pack(">BI", 0, len(message)) + message)
    return path


def start_wrk(
    server: Server, body: Path, connections: int, seconds: int
) -> "subprocess.Popen[str]":
    (server.scratch / "post.lua").write_text(WRK_SCRIPT)
    load = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
    script = ["-s", server.scratch / "post.lua", f"{server.url}:predict", "--", body]
    return server.start_client("wrk", *load, *script)


def wrk_results(wrk: "subprocess.Popen[str]") -> tuple[int, Figures]:
    last_line = wrk.communicate()[0].splitlines()[-1]
    requests, microseconds, p50, p99, failures = map(int, last_line.split())
    if failures:
        raise RuntimeError(f"{failures} of {requests} REST requests failed")
    return requests, Figures(requests / microseconds * 1e6, p50, p99)


def load_rest(server: Server, body: Path, connections: int, seconds: int) -> Figures:
    return wrk_results(start_wrk(server, body, connections, seconds))[1]


def load_grpc(server: Server, message: Path, connections: int, seconds: int) -> Figures:
    log = server.scratch / "h2load.tsv"
    log.unlink(missing_ok=True)
    load = [f"-c{connections}", f"-D{seconds}", "-d", message, f"--log-file={log}"]
    headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    url = f"http://{HOST}:{server.grpc_port}{PREDICT_METHOD}"
    report = server.start_client("h2load", *load, *headers, url).communicate()[0]
    microseconds = np.loadtxt(log, usecols=2)
    # h2load does not read gRPC's status, but a refusal has no data.
    data_bytes = int(re.findall(r"\((\d+)\) data", report)[0])
    if " 0 failed" not in report or data_bytes < len(microseconds):
        raise RuntimeError(f"gRPC requests failed:\n{report}")
    return Figures(len(microseconds) / seconds, *np.percentile(microseconds, [50, 99]))


def loads_for(server: Server, files: Workloads, seconds: int) -> dict[Load, Callable[[], Figures]]:
    loads: dict[Load, Callable[[], Figures]] = {}
    for workload, calls in files.read_calls().items():
        senders = {
            "REST, Examples": (load_rest, write_rest_body(server, calls[0], as_base64)),
            "REST, JSON features": (load_rest, write_rest_body(server, calls[0], as_features)),
            "gRPC": (load_grpc, write_grpc_message(server, calls[0])),
        }
        for protocol, (load, path) in senders.items():
            for connections in (1, 16) if workload == "b1" else (4,):
                loads[workload, protocol, connections] = partial(
                    load, server, path, connections, seconds
                )
    return loads


def report_speed(servers: list[Server], files: Workloads, rounds: int, seconds: int) -> None:
    """The first server is the subject, and a second is its baseline."""
    loads = [loads_for(server, files, seconds) for server in servers]
    samples: list[dict[Load, list[Figures]]] = [defaultdict(list) for _ in servers]
    call_seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        engines = [engine for engine in ENGINES if engine.startswith("tensorflow")]
        workers = {e: stack.enter_context(closing(Worker(e, files.folder, 1))) for e in engines}
        for _ in range(rounds):
            for engine, worker in workers.items():
                for workload, call_time in worker.time_each().items():
                    call_seconds[workload][engine].append(call_time)
            for key in loads[0]:
                for own_loads, own_samples in zip(loads, samples, strict=True):
                    own_samples[key].append(own_loads[key]())

    print("| workload | calls | connections | a second | x TensorFlow | p50, µs | p99, µs |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    for workload, by_engine in call_seconds.items():
        fastest = min(map(statistics.median, by_engine.values()))
        cells = f"{1 / fastest:,.0f} | 1.0 | {fastest * 1e6:,.0f}"
        print(f"| {workload} | TensorFlow, in process | | {cells} | |")
        for (name, protocol, connections), figures in samples[0].items():
            if name == workload:
                rate, p50, p99 = np.median([list(vars(each).values()) for each in figures], axis=0)
                cells = f"{rate:,.0f} | {rate * fastest:.1f} | {p50:,.0f} | {p99:,.0f}"
                print(f"| {workload} | {protocol} | {connections} | {cells} |")
    for baseline in samples[1:]:
        print("\n| workload | calls | connections | x baseline |\n| --- | --- | --: | --: |")
        for key, figures in samples[0].items():
            pairs = zip(figures, baseline[key], strict=True)
            ratio = statistics.median(own.per_second / other.per_second for own, other in pairs)
            print("|", " | ".join(map(str, key)), f"| {ratio:.2f} |")


def report_swaps(server: Server, files: Workloads) -> None:
    versions, model = server.scratch / "versions", Path(files.saved_model).resolve()
    broken = shutil.copytree(model, server.scratch / "half_copied")
    for weights in broken.glob("variables/*.data-*"):
        os.truncate(weights, weights.stat().st_size // 2)

    body = write_rest_body(server, files.read_calls()["b1"][0], as_base64)
    with start_wrk(server, body, connections=4, seconds=600) as wrk:
        try:
            time.sleep(2)
            before, serving_version = server.resident_megabytes(), 0
            for version in range(1, SWAPS + 1):
                is_broken = version == SWAPS // 2
                (versions / str(version)).symlink_to(broken if is_broken else model)
                server.wait_for(version if is_broken else serving_version, "END")
                serving_version = serving_version if is_broken else version
            time.sleep(2)
            after = server.resident_megabytes()
        finally:
            wrk.send_signal(signal.SIGINT)
        requests, figures = wrk_results(wrk)
    print(
        f"\n{SWAPS} swaps, one of them broken: no failure in {requests:,} requests, a p99 of",
        f"{figures.p99_microseconds:,.0f} µs, {before:.0f} MiB before and {after:.0f} MiB after",
        f"({after / before - 1:+.1%}).",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where bench/models/build.py wrote")
    parser.add_argument("--model", default="wide_deep", help="one that takes Examples")
    parser.add_argument("--server", default="fuseline-server", help="the program")
    parser.add_argument("--baseline", help="another build of it, to compare its speed with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each load in each round")
    parser.add_argument("--only", choices=["speed", "swaps", "overload", "burst"])
    args = parser.parse_args()
    if missing := [p for p in (args.server, "wrk", "h2load", "taskset") if not shutil.which(p)]:
        parser.error(f"cannot find {', '.join(missing)}")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("the server and the load need a core each")

    os.sched_setaffinity(0, cores[:1])  # The server and TensorFlow inherit it.
    files = Workloads(args.folder / args.model)
    if args.only in (None, "speed"):
        with ExitStack() as stack:
            programs = filter(None, [args.server, args.baseline])
            servers = [stack.enter_context(serving(p, files, cores[-1])) for p in programs]
            report_speed(servers, files, args.rounds, args.seconds)
    for name, report, flags in [
        ("swaps", report_swaps, []),
        ("overload", report_overload, []),
        ("burst", report_burst, ["--enable_batching"]),
    ]:
        if args.only in (None, name):
            with serving(args.server, files, cores[-1], *flags) as server:
                report(server, files)


if __name__ == "__main__":
    main()
