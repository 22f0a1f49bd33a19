"""Times loading a large vocabulary of strings and looking words up in it, beside TensorFlow.

Each engine runs on one thread, in a process of its own. Every call has other words, a tenth of them
unknown, so that no call finds its entries in cache.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

CALLS = 20
ENGINES = ("fuseline", "tensorflow")


def word(number: int) -> bytes:
    return b"item-%012x" % (number * 0x9E3779B97F4B % 2**48)


def save(folder: Path, size: int) -> None:
    import tensorflow as tf

    with (folder / "words.txt").open("wb") as file:
        file.writelines(word(number) + b"\n" for number in range(size))
    index = tf.lookup.TextFileIndex
    words = tf.lookup.TextFileInitializer(
        str(folder / "words.txt"), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(words, -1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(words: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"ids": module.table.lookup(words)}

    tf.saved_model.save(module, str(folder / "model"), serve)


def load(engine: str, path: str) -> Callable[[np.ndarray], Callable[[], np.ndarray]]:
    """Returns a function that prepares a call. TensorFlow converts its input outside the timing."""
    library = importlib.import_module(engine)
    if engine == "fuseline":
        model = library.load(path, threads=1)
        return lambda words: lambda: model.run({"words": words})["ids"]
    library.config.threading.set_intra_op_parallelism_threads(1)
    library.config.threading.set_inter_op_parallelism_threads(1)
    module = library.saved_model.load(path)

    def prepare(words: np.ndarray) -> Callable[[], np.ndarray]:
        tensor = library.constant(words)
        return lambda: module.signatures["serving_default"](words=tensor)["ids"].numpy()

    return prepare


def measure(engine: str, folder: Path, size: int, lookups: int) -> tuple[float, float]:
    importlib.import_module(engine)
    start = time.perf_counter()
    prepare = load(engine, str(folder / "model"))
    load_seconds = time.perf_counter() - start

    call_seconds = []
    for numbers in np.random.default_rng(0).integers(0, size * 10 // 9, (CALLS, lookups)):
        call = prepare(np.array([word(number) for number in numbers.tolist()], object))
        start = time.perf_counter()
        ids = call()
        call_seconds.append(time.perf_counter() - start)
        np.testing.assert_array_equal(ids, np.where(numbers < size, numbers, -1))
    return load_seconds, statistics.median(call_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000_000)
    parser.add_argument("--lookups", type=int, default=15_000)
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    if args.worker:
        engine, folder = args.worker
        print(json.dumps(measure(engine, Path(folder), args.size, args.lookups)))
        return

    print(f"| engine | load, s | {args.lookups:,} lookups, ms |\n| --- | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder), args.size)
        for engine in ENGINES:
            command = [sys.executable, *sys.argv, "--worker", engine, folder]
            finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
            load_seconds, call_seconds = json.loads(finished.stdout)
            print(f"| {engine} | {load_seconds:.2f} | {call_seconds * 1e3:.2f} |")


if __name__ == "__main__":
    main()
