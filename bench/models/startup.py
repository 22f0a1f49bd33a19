"""Measures the time from load to first answer, and memory, each time in a new process.

The time leaves out importing the engine. The peak memory is the whole process's, Python included.
The memory held is what the load and the call have added to it for good.
User CPU time leaves out the system's work on new pages, which a virtual machine makes uneven.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from engines import ENGINES
from workload import Workloads

MB = 1e6


def status_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def first_answer(engine: str, files: Workloads) -> None:
    inputs = next(iter(files.read_calls().values()))[0].inputs
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    importlib.import_module(engine)
    before = status_bytes("RssAnon")
    start, user_start = time.perf_counter(), os.times().user
    call = ENGINES[engine](files, 1)(inputs)
    call()
    seconds, user_seconds = time.perf_counter() - start, os.times().user - user_start
    held = status_bytes("RssAnon") - before
    print(json.dumps([seconds, user_seconds, status_bytes("VmHWM"), held]))


def measure(engine: str, folder: Path) -> tuple[float, float, int, int]:
    command = [sys.executable, __file__, "--worker", engine, str(folder)]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    return tuple(json.loads(finished.stdout.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="folders that build.py wrote")
    parser.add_argument("--engines", default="fuseline,tensorflow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        first_answer(args.worker, Workloads(args.models[0]))
        return

    engines = args.engines.split(",")
    print(
        "| model | weights, MB | engine | seconds | user CPU seconds | peak memory, MB | held, MB |"
    )
    print("| --- | --: | --- | --: | --: | --: | --: |")
    for folder in args.models:
        weights = sum(path.stat().st_size for path in folder.glob("model/variables/*.data-*"))
        rounds = [[measure(engine, folder) for engine in engines] for _ in range(args.rounds)]
        for engine, samples in zip(engines, zip(*rounds, strict=True), strict=True):
            seconds, user, peak, held = map(statistics.median, zip(*samples, strict=True))
            model = f"{folder.name} | {weights / MB:,.0f}"
            memory = f"{peak / MB:,.0f} | {held / MB:,.0f}"
            print(f"| {model} | {engine} | {seconds:.2f} | {user:.2f} | {memory} |")


if __name__ == "__main__":
    main()
