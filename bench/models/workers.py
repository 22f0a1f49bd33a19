"""Times engines side by side on one model.

Each engine lives in its own process, pinned to the same cores and paused while another is timed.
They take turns over several rounds, so that a noisy neighbour hits them all alike. An engine whose
outputs differ from TensorFlow's gets no time, though an 8-bit one may be off by MOST_INT8_ERROR. An
engine runs under this Python, or under the one that PYTHON_<FAMILY> names, such as
PYTHON_PYTORCH.
"""

import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from engines import ENGINES, INT8_ENGINES, NotApplicableError, family_of
from workload import Workloads

SECONDS_PER_TURN = 0.12
MOST_INT8_ERROR = 0.1


@dataclass(frozen=True)
class Timings:
    seconds: dict[str, dict[str, float]]  # Medians, by workload and then by engine.
    refusals: dict[str, str]  # Why, by engine.
    errors: dict[str, float]  # Of each 8-bit engine, in its worst output.


def take_turn(calls: Iterator[Callable[[], object]]) -> float:
    """The median time of a call, after one that warms the caches."""
    next(calls)()
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 3 or time.perf_counter() < deadline:
        run, start = next(calls), time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def error_of(answers: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Of floats, the RMS error over the standard deviation. Of lists of ids, the share missed."""
    if answers[0][1].dtype.kind != "f":
        rows = itertools.chain.from_iterable(zip(*pair, strict=True) for pair in answers)
        return statistics.mean(1 - float(np.isin(right, row).mean()) for row, right in rows)
    found, expected = (np.concatenate(side, axis=None) for side in zip(*answers, strict=True))
    return float(np.sqrt(np.mean(np.square(found - expected))) / expected.std())


def checked_calls(
    engine: str, files: Workloads, threads: int
) -> tuple[dict[str, Iterator[Callable]], float]:
    """The calls of each workload, and an 8-bit engine's error."""
    bind = (ENGINES | INT8_ENGINES)[engine](files, threads)
    cycles, rounded = {}, defaultdict(list)
    for workload, calls in files.read_calls().items():
        bound = [bind(call.inputs) for call in calls]
        for call, run in zip(calls, bound, strict=True):
            outputs = run()
            for key, expected in call.outputs.items():
                if engine.endswith("-int8"):
                    rounded[key].append((np.asarray(outputs[key]).copy(), expected))
                else:
                    np.testing.assert_allclose(np.asarray(outputs[key]), expected, 1e-4, 1e-5)
        cycles[workload] = itertools.cycle(bound)
    error = max(map(error_of, rounded.values()), default=0.0)
    if not error <= MOST_INT8_ERROR:
        raise RuntimeError(f"its error is {error:.1%}")
    return cycles, error


def serve(engine: str, files: Workloads, threads: int) -> None:
    """Announces its workloads, or why it has none, and then times each that is asked for."""
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Engines chatter on stdout.
    cycles, rounding, refusal = {}, 0.0, None
    try:
        cycles, rounding = checked_calls(engine, files, threads)
    except NotApplicableError:
        pass
    except Exception as error:
        refusal = f"{type(error).__name__}: {' '.join(str(error).split())}"
    print(json.dumps([list(cycles), refusal, rounding]), file=channel)
    if not cycles:
        return
    for line in sys.stdin:
        print(take_turn(cycles[line.strip()]), file=channel)


class Worker:
    def __init__(self, engine: str, folder: Path, threads: int) -> None:
        python = os.environ.get(f"PYTHON_{family_of(engine).upper()}", sys.executable)
        self.process = subprocess.Popen(
            [python, __file__, engine, str(folder), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            bufsize=1,
        )
        self.error = 0.0
        if greeting := self.process.stdout.readline():
            self.workloads, self.refusal, self.error = json.loads(greeting)
        else:
            self.give_up()
        self.process.send_signal(signal.SIGSTOP)

    def give_up(self) -> None:
        self.workloads, self.refusal = [], f"it ended with the code {self.process.wait()}"

    def time_each(self) -> dict[str, float]:
        """Seconds by workload, or nothing if the engine crashes."""
        self.process.send_signal(signal.SIGCONT)
        seconds = {}
        try:
            for workload in self.workloads:
                print(workload, file=self.process.stdin)
                seconds[workload] = float(self.process.stdout.readline())
        except (BrokenPipeError, ValueError):
            self.give_up()
            return {}
        self.process.send_signal(signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def measure(folder: Path, engines: list[str], threads: int, rounds: int) -> Timings:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        workers = {e: stack.enter_context(closing(Worker(e, folder, threads))) for e in engines}
        for _ in range(rounds):
            for engine, worker in workers.items():
                for workload, seconds in worker.time_each().items():
                    samples[workload][engine].append(seconds)
    medians = {
        workload: {engine: statistics.median(times) for engine, times in by_engine.items()}
        for workload, by_engine in samples.items()
    }
    refusals = {engine: worker.refusal for engine, worker in workers.items() if worker.refusal}
    return Timings(medians, refusals, {e: worker.error for e, worker in workers.items()})


if __name__ == "__main__":
    serve(sys.argv[1], Workloads(Path(sys.argv[2])), int(sys.argv[3]))
