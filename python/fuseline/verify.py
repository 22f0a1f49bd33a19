"""Compares Fuseline's answers and speed with TensorFlow's: `python -m fuseline.verify MODEL`.

It exits with 0 if they agree, 1 if they differ or on a bad model or input, and 2 on bad usage.
With --precision it measures the error, which counts as a difference only past --rtol and --atol.
"""

import argparse
import importlib.util
import math
import os
import runpy
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuseline import _core, errors
from fuseline._extension import Extension
from fuseline._origin import Origin
from fuseline.model import Limits, Model, Signature, _assignments

if TYPE_CHECKING:
    from fuseline._keras_model import KerasModel
    from fuseline._tensorflow_function import TensorFlowFunction
    from fuseline._tensorflow_model import TensorFlowModel

__all__: list[str] = []

_Batch = dict[str, Any]

_MOST_TIMED_BATCHES = 8
_TIMING_ROUNDS = 5


class _Failure(Exception):
    """Ends the command with a message."""


def _number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"expected {least} to {most}, found {text}")
        return value

    return number


def _limits(text: str) -> list[tuple[str, float]]:
    pairs = [assignment.partition("=")[::2] for assignment in text.split(",")]
    for name, _ in pairs:
        if name not in Limits.__annotations__:
            raise argparse.ArgumentTypeError(f"there is no limit {name!r}")
    return [(name, float(value)) for name, value in pairs]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fuseline.verify",
        description="Compare Fuseline's answers and speed with TensorFlow's.",
    )
    size = _number(float, 0, sys.float_info.max)
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="a SavedModel folder, a Keras file, a GraphDef or a .meta file",
    )
    add("--input", metavar="FILE", help="a file, folder or pattern; default: synthetic inputs")
    add("--batch-size", metavar="N", type=_number(int, 1, 2**20), default=32, help="default: 32")
    add("--length", metavar="N", type=_number(int, 1, 2**16), help="length of synthetic sequences")
    add(
        "--seed",
        metavar="N",
        type=_number(int, 0, 2**64 - 1),
        help="seed for synthetic inputs; default: 0",
    )
    add("--rtol", metavar="X", type=size, help="default: 1e-4, or more for 16-bit floats")
    add("--atol", metavar="X", type=size, help="default: 1e-5, or more for 16-bit floats")
    add("--seconds", metavar="S", type=size, default=1, help="how long to time each; default: 1")

    names: dict[str, Any] = {"action": "extend", "type": lambda text: text.split(",")}
    add = parser.add_argument_group("reading --input, as fuseline run does").add_argument
    formats = ["csv", "tsv", "jsonl", "json", "tfrecord", "npz", "parquet"]
    add("--input-format", choices=formats, default="")
    add("--encoding", metavar="NAME", default="", help="default: UTF-8, or by byte-order mark")
    add("--decimal-mark", metavar="MARK", choices=[".", ","], default="", help="a point or a comma")
    add("--list-separator", metavar="TEXT", default="", help="separator of the values in a cell")
    add(
        "--missing", metavar="WORD,", help="words that mean a missing value, in any column", **names
    )
    add("--header-line", metavar="N", type=_number(int, 1, 2**62), help="which line is the header")
    add("--empty-rows", choices=["skip", "score"], default="")
    add("--repeated-headers", choices=["skip", "score"], default="")
    add("--keep", metavar="COLUMN,", default=[], help="columns that are not model inputs", **names)

    add = parser.add_argument_group("loading").add_argument
    add("--signature", metavar="NAME", help="or a saved function; default: as in load")
    add("--tags", metavar="TAG,", help="which graph of a SavedModel", **names)
    add("--inputs", metavar="NAME,", help="tensors to feed, by name", **names)
    add("--outputs", metavar="NAME,", help="tensors to fetch, by name", **names)
    add(
        "--threads",
        metavar="N",
        type=_number(int, 1, 1024),
        help="threads for each engine; default: all",
    )
    precisions = ["exact", "float16", "int8"]
    add("--precision", choices=precisions, help="narrow the weights of products and tables")
    add("--table-precision", choices=precisions, help="the same for tables alone")
    add("--no-fuse", dest="fuse", action="store_false", help="run the graph as it was saved")
    add("--disable-passes", metavar="PASS,", default=[], help="compiler passes to skip", **names)
    add("--asset-dirs", metavar="DIR", action="append", default=[], help="a folder with assets")
    add("--limits", metavar="NAME=N,", action="extend", type=_limits, default=[], help="as in load")
    add(
        "--extensions",
        metavar="PATH",
        action="append",
        default=[],
        help="a native extension, or a Python file whose global Extensions are used; it is run",
    )
    return parser


def _extensions_in(path: str) -> list[Extension]:
    if not path.endswith(".py"):
        return [Extension.open(path)]
    if not os.path.isfile(path):
        raise _Failure(f"{path}: there is no such file")
    found = [each for each in runpy.run_path(path).values() if isinstance(each, Extension)]
    if not found:
        raise _Failure(f"{path}: expected a global fuseline.Extension, but found none")
    return found


def _median_seconds(
    runs: Sequence[Callable[[_Batch], object]], batches: Sequence[_Batch], seconds: float
) -> list[float]:
    """The runs alternate, so that a change in the machine's load affects all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(_TIMING_ROUNDS):
        for run, own in zip(runs, times, strict=True):
            now = -math.inf
            deadline = time.perf_counter() + seconds / _TIMING_ROUNDS
            while now < deadline:
                batch = batches[len(own) % len(batches)]
                start = time.perf_counter()
                run(batch)
                now = time.perf_counter()
                own.append(now - start)
    return [statistics.median(own) for own in times]


def _origin(flags: argparse.Namespace) -> Origin:
    return Origin(
        path=flags.model,
        signature=flags.signature,
        tags=flags.tags,
        inputs=flags.inputs,
        outputs=flags.outputs,
        threads=flags.threads,
        precision=flags.precision,
        table_precision=flags.table_precision,
        fuse=flags.fuse,
        disable_passes=flags.disable_passes,
        asset_dirs=flags.asset_dirs,
        limits=tuple(_assignments(Limits(**dict(flags.limits)))),
        extensions=tuple(each for path in flags.extensions for each in _extensions_in(path)),
    )


def _input_options(flags: argparse.Namespace, shapes: dict[str, list[int]]) -> _core.InputOptions:
    options = _core.InputOptions(flags.batch_size, flags.length, flags.seed or 0, shapes)
    if flags.input:
        options.read_from(
            os.fsencode(flags.input),
            flags.input_format,
            flags.encoding,
            flags.header_line,
            flags.decimal_mark,
            flags.list_separator,
            flags.missing,
            flags.empty_rows,
            flags.repeated_headers,
            flags.keep,
        )
    return options


def _load_peer(
    flags: argparse.Namespace, signature: Signature
) -> "TensorFlowModel | TensorFlowFunction | KerasModel":
    from fuseline._tensorflow_function import TensorFlowFunction, is_saved_function
    from fuseline._tensorflow_model import REFUSALS, TensorFlowModel

    file, *_, is_keras = _core.model_files(os.fsencode(flags.model), flags.tags)
    if is_keras:
        from fuseline._keras_model import KerasModel

        if flags.outputs:
            raise _Failure("Keras gives only the model's own outputs, so leave out --outputs")
        try:
            return KerasModel(Path(os.fsdecode(file)), signature, threads=flags.threads)
        except Exception as error:  # On another release's file, Keras may raise anything.
            raise _Failure(f"Keras cannot load {flags.model}: {_reason(error)}") from error
    try:
        if is_saved_function(signature):
            folder = Path(os.fsdecode(file)).parent
            return TensorFlowFunction(folder, signature, tags=flags.tags, threads=flags.threads)
        return TensorFlowModel(
            flags.model,
            signature,
            tags=flags.tags,
            threads=flags.threads,
            asset_dirs=flags.asset_dirs,
        )
    except REFUSALS as error:
        raise _Failure(f"TensorFlow cannot load {flags.model}: {_reason(error)}") from error


def _verify(flags: argparse.Namespace) -> bool:
    if importlib.util.find_spec("tensorflow") is None:
        raise _Failure(
            "TensorFlow is not installed. Install it (pip install tensorflow), or compare fused "
            "with unfused: fuseline verify MODEL"
        )
    origin = _origin(flags)
    program = _core.Program(os.fsencode(origin.path), origin.options())
    model = Model(program.compile(fuse=flags.fuse), origin)
    if not model.outputs:
        raise _Failure(f"{model.signature.name} has no output to compare; name another --signature")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from fuseline._tensorflow_model import REFUSALS

    peer = _load_peer(flags, model.signature)
    tolerance = program.tolerance(flags.rtol, flags.atol)
    comparison = _core.Comparison(*tolerance)
    deviation = _core.Deviation()
    is_narrow = bool({flags.precision, flags.table_precision} - {None, "exact"})
    must_agree = not is_narrow or flags.rtol is not None or flags.atol is not None
    timed: list[_Batch] = []
    is_random = False
    stream = model.session()  # TensorFlow, too, keeps what one batch writes for the next.

    def compare(batch: _Batch) -> None:
        nonlocal is_random
        try:
            expected = peer.run(batch)
        except REFUSALS as error:
            raise _Failure(f"{peer.name} refused the input: {_reason(error)}") from error
        try:
            answers = stream.run(batch)
        except errors.OpError as error:
            raise _Failure(f"only Fuseline refused the input: {error}") from error
        found = {key: answers[key] for key in expected}
        if is_narrow:
            deviation.add(expected, found)
        if not comparison.add(expected, found) and not is_random:
            if model.stateful:
                first, second = (model.session().run(batch) for _ in range(2))
            else:
                first, second = expected, peer.run(batch)
            is_random = not _core.Comparison(*tolerance).add(first, second)
        if len(timed) < _MOST_TIMED_BATCHES:
            timed.append(batch)

    # Synthetic inputs are validated on the unfused model, so that they cannot avoid a fusion's bug.
    source = program.input_source(_input_options(flags, peer.input_shapes()))
    given = source.for_each(model._core if flags.input else program.compile(fuse=False), compare)
    print(f"Fuseline {_core.__version__} against {peer.name} {peer.version}")
    print(f"Inputs: {given.decode(errors='backslashreplace')}\n")
    reports = [deviation.text()] if is_narrow else []
    if must_agree:
        reports.append(comparison.text(peer.name, "Fuseline"))
    print(b"\n".join(reports).decode(errors="backslashreplace"), end="")
    if is_random:
        repeated_in = "Fuseline" if model.stateful else peer.name
        print(f"The model is random: even in {repeated_in}, two calls differ.")
    if flags.seconds > 0:
        theirs, ours = _median_seconds([peer.run, stream.run], timed, flags.seconds)
        print(
            f"\nMedian call: {peer.name} {_core.duration_text(theirs)}, "
            f"Fuseline {_core.duration_text(ours)} ({theirs / ours:.1f} times the speed)"
        )
    return deviation.is_measured() and (comparison.agrees() or not must_agree)


def _reason(error: Exception) -> str:
    """TensorFlow's message, without the stack of the code that imported the failing node."""
    text = str(error).split("\nOriginal stack trace")[0]
    return " ".join(text.rpartition("\nNode: ")[2].split())


def _main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    flags = parser.parse_args(arguments)
    if flags.input == "":
        parser.error("--input needs a file")
    if flags.input and (flags.length is not None or flags.seed is not None):
        parser.error("--input excludes --length and --seed")
    try:
        return 0 if _verify(flags) else 1
    except (errors.OpError, _Failure) as error:
        print(f"fuseline.verify: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(_main())
