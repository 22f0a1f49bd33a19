"""Runs a SavedModel's function in TensorFlow. Only `fuseline.verify` imports this."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from fuseline._tensorflow_model import as_array
from fuseline.model import Signature

# The results of a function's trace are named "PATH@TRACE:INDEX".
_RESULT = re.compile(r"(.+)@(\d+):\d+")


def _trace_of(signature: Signature) -> re.Match[str] | None:
    return _RESULT.fullmatch(next(iter(signature.outputs.values())).name)


def is_saved_function(signature: Signature) -> bool:
    return bool(signature.name) and _trace_of(signature) is not None


class TensorFlowFunction:
    """The same trace as a signature stands for, as `tf.saved_model.load` restores it."""

    name = "TensorFlow"
    version: str = tf.__version__

    def __init__(
        self, folder: Path, signature: Signature, *, tags: list[str] | None, threads: int | None
    ) -> None:
        with contextlib.suppress(RuntimeError):  # Raised once TensorFlow has started.
            tf.config.set_visible_devices([], "GPU")
            tf.config.threading.set_intra_op_parallelism_threads(threads or 0)
            tf.config.threading.set_inter_op_parallelism_threads(threads or 0)
        self._root = tf.saved_model.load(str(folder), tags)
        trace = _trace_of(signature)
        assert trace is not None
        function = _function_at(self._root, trace[1])
        self._function = getattr(function, "concrete_functions", [function])[int(trace[2])]
        self._signature = signature
        spec = getattr(function, "function_spec", None)
        self._defaults = dict(spec.default_values) if spec else {}

    def input_shapes(self) -> dict[str, list[int]]:
        return {}

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        declared = self._function.structured_input_signature
        given = {**self._defaults, **inputs}
        keys = iter(self._signature.inputs)
        flat = [
            tf.constant(given[next(keys)], leaf.dtype) if isinstance(leaf, tf.TensorSpec) else leaf
            for leaf in tf.nest.flatten(declared, expand_composites=True)
        ]
        args, kwargs = tf.nest.pack_sequence_as(declared, flat, expand_composites=True)
        results = tf.nest.flatten(self._function(*args, **kwargs), expand_composites=True)
        arrays = [as_array(result.numpy()) for result in results if result is not None]
        return dict(zip(self._signature.outputs, arrays, strict=True))


def _function_at(owner: Any, path: str) -> Any:
    children = tf.train.TrackableView.children(owner, save_type="savedmodel", cache={})
    if not path:
        return children.get("__call__", owner)
    name = max((name for name in children if f"{path}.".startswith(f"{name}.")), key=len)
    return _function_at(children[name], path[len(name) + 1 :])
