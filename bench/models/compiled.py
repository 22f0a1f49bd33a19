"""Measures what a compiled file gains: the time to a first answer, and the bytes of a table.

The first answer is timed as in startup.py, with the file in the page cache. For the rest it makes
a model of one embedding table, in a temporary folder.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fuseline
import numpy as np
from startup import MB, measure
from workload import Workloads

WIDTH = 64
PROCESSES = 3
PAGE_ROWS = 4096 // (4 * WIDTH)


def first_answer(path: str, folder: str, how: str) -> None:
    inputs = next(iter(Workloads(Path(folder)).read_calls().values()))[0].inputs
    start = time.perf_counter()
    model = fuseline.load(path, threads=1, mmap=how == "mapped")
    model.run(inputs)
    print(time.perf_counter() - start)


def worker(*arguments: object) -> list[str]:
    return [sys.executable, __file__, "--worker", *map(str, arguments)]


def compare_first_answers(folder: Path, scratch: Path, rounds: int) -> None:
    path = scratch / "model.fuseline"
    fuseline.load(Workloads(folder).saved_model).save(path)

    def from_file(how: str) -> float:
        return float(subprocess.check_output(worker("first_answer", path, folder, how)))

    ways = {
        "TensorFlow": lambda: measure("tensorflow", folder)[0],
        "Fuseline, SavedModel": lambda: measure("fuseline", folder)[0],
        "Fuseline, compiled": lambda: from_file("read"),
        "Fuseline, compiled and mapped": lambda: from_file("mapped"),
    }
    samples = [[way() for way in ways.values()] for _ in range(rounds)]
    medians = list(map(statistics.median, zip(*samples, strict=True)))
    print(f"| {folder.name} | first answer, ms | times as fast |\n| --- | --: | --: |")
    for name, seconds in zip(ways, medians, strict=True):
        print(f"| {name} | {1e3 * seconds:,.1f} | {medians[0] / seconds:,.0f} |")


def save_table(path: Path, rows: int, precision: str | None = None) -> Path:
    table = np.random.default_rng(0).random((rows, WIDTH), np.float32)

    @fuseline.function(input_signature=[fuseline.TensorSpec([None], fuseline.int64)])
    def look_up(ids: fuseline.Tensor) -> fuseline.Tensor:
        return fuseline.gather(table, ids)

    look_up.model.save(path)
    if precision is not None:
        fuseline.load(path, precision=precision, mmap=True).save(path)
    return path


def compare_table_bytes(scratch: Path) -> None:
    print(f"\n| a table of width {WIDTH} | file, MB | of float32 |\n| --- | --: | --: |")
    sizes = {
        precision: save_table(scratch / "table.fuseline", 100_000, precision).stat().st_size
        for precision in ("exact", "float16", "int8")
    }
    for precision, size in sizes.items():
        print(f"| {precision} | {size / MB:.1f} | {size / sizes['exact']:.1%} |")


def touch_table(path: str, rows: str) -> None:
    """Reads every page of the table. Once all have, says how much memory it has for itself."""
    model = fuseline.load(path, threads=1, mmap=True)
    ids = np.arange(0, int(rows), PAGE_ROWS)
    for part in np.array_split(ids, len(ids) // 4096 + 1):
        model.run({"ids": part})
    print(flush=True)
    sys.stdin.readline()
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()[1:]
    sizes = {line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines}
    print(json.dumps([sizes["Rss"], sizes["Pss"]]), flush=True)
    sys.stdin.read()


def measure_sharing(scratch: Path, table_bytes: float) -> None:
    rows = int(table_bytes) // (4 * WIDTH)
    path = save_table(scratch / "large.fuseline", rows)
    command = worker("touch_table", path, rows)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    processes = [subprocess.Popen(command, **pipes) for _ in range(PROCESSES)]
    for process in processes:
        process.stdout.readline()
    sizes = []
    for process in processes:
        process.stdin.write("\n")
        sizes.append(json.loads(process.stdout.readline()))
    for process in processes:
        process.communicate()
    resident, proportional = np.sum(sizes, 0) / MB
    print(f"\n{PROCESSES} processes have read a mapped table of {table_bytes / MB:,.0f} MB.")
    print(f"Together they have {resident:,.0f} MB resident, and use {proportional:,.0f} MB (Pss).")


def main() -> None:
    if sys.argv[1:2] == ["--worker"]:
        {"first_answer": first_answer, "touch_table": touch_table}[sys.argv[2]](*sys.argv[3:])
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder that build.py wrote")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--table-bytes", type=float, default=2e9, help="of the shared table")
    parser.add_argument("--scratch", default=os.curdir, help="where to make the temporary folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        compare_first_answers(args.model, Path(scratch), args.rounds)
        compare_table_bytes(Path(scratch))
        measure_sharing(Path(scratch), args.table_bytes)


if __name__ == "__main__":
    main()
