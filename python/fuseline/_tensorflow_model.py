"""Runs in TensorFlow whatever `fuseline.load` takes. Only `fuseline.verify` imports this."""

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.protobuf import saved_model_pb2

from fuseline import _core
from fuseline.model import Signature

# What TensorFlow raises for a model or an input that it does not take.
REFUSALS = (tf.errors.OpError, ValueError, TypeError, KeyError, RuntimeError, OSError)

_v1 = tf.compat.v1


class TensorFlowModel:
    """A session over the same tensors as a signature, which is how TensorFlow Serving runs one."""

    name = "TensorFlow"
    version: str = tf.__version__

    def __init__(
        self,
        path: str,
        signature: Signature,
        *,
        tags: list[str] | None,
        threads: int | None,
        asset_dirs: Sequence[str],
    ) -> None:
        _v1.logging.set_verbosity(_v1.logging.ERROR)
        file, checkpoint, is_saved_model, message, _ = _core.model_files(os.fsencode(path), tags)
        _register_text_ops(message)
        folder = Path(os.fsdecode(file)).parent
        config = _v1.ConfigProto(
            device_count={"GPU": 0},
            allow_soft_placement=True,
            intra_op_parallelism_threads=threads,
            inter_op_parallelism_threads=threads,
        )
        self._feeds = {key: spec.name for key, spec in signature.inputs.items()}
        self._fetches = {key: spec.name for key, spec in signature.outputs.items()}
        self._session = _v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            if is_saved_model:
                chosen = _default_tags(message) if tags is None else tags
                _v1.saved_model.load(self._session, chosen, str(folder), clear_devices=True)
                self._fill_copied_variables()
                return
            if checkpoint:
                self._restore(_v1.MetaGraphDef.FromString(message), os.fsdecode(checkpoint))
            else:
                _v1.train.import_meta_graph(
                    _v1.MetaGraphDef(graph_def=_v1.GraphDef.FromString(message)), clear_devices=True
                )
            self._fill_tables([folder, folder / "assets", *map(Path, asset_dirs)])

    def input_shapes(self) -> dict[str, list[int]]:
        """TensorFlow can infer the shape of a fed tensor from ops that Fuseline never imports."""
        graph = self._session.graph
        shapes = {key: graph.as_graph_element(name).shape for key, name in self._feeds.items()}
        return {
            key: [-1 if size is None else size for size in shape.as_list()]
            for key, shape in shapes.items()
            if shape.rank is not None
        }

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        feeds = {self._feeds[key]: value for key, value in inputs.items()}
        answers = self._session.run(self._fetches, feeds)
        return {key: as_array(value) for key, value in answers.items()}

    def _restore(self, meta_graph: Any, checkpoint: str) -> None:
        saver = _v1.train.import_meta_graph(meta_graph, clear_devices=True)
        if saver is not None and Path(checkpoint + ".index").exists():
            saver.restore(self._session, checkpoint)

    def _fill_copied_variables(self) -> None:
        """Keras 3 has a copy of each weight restored, unless the model was saved by `export`."""
        originals = {
            op.inputs[1].op.inputs[0]: op.inputs[0]
            for op in self._session.graph.get_operations()
            if op.type == "AssignVariableOp" and op.inputs[1].op.type == "ReadVariableOp"
        }
        has_value = self._session.run(
            {
                h: tf.raw_ops.VarIsInitializedOp(resource=h)
                for h in [*originals, *originals.values()]
            }
        )
        for original, copy in originals.items():
            if has_value[copy] and not has_value[original]:
                value = tf.raw_ops.ReadVariableOp(resource=copy, dtype=copy.op.get_attr("dtype"))
                self._session.run(tf.raw_ops.AssignVariableOp(resource=original, value=value))

    def _fill_tables(self, folders: Sequence[Path]) -> None:
        """Runs the initializers, reading each vocabulary from where Fuseline finds it."""
        everything = self._session.graph.get_operations()
        initializers = _v1.get_collection(_v1.GraphKeys.TABLE_INITIALIZERS) or [
            op for op in everything if _fills_a_table(op)
        ]
        files = {}
        for op in everything:
            if (
                op.type.startswith("InitializeTableFromTextFile")
                and op.inputs[1].op.type == "Const"
            ):
                saved = tf.make_ndarray(op.inputs[1].op.get_attr("value")).item()
                if found := _find_asset(saved, folders):
                    files[op.inputs[1]] = os.fsencode(found)
        self._session.run(initializers, files)


def _register_text_ops(message: bytes) -> None:
    names = [name for family, name, *_ in _core.registered_ops() if family == "text"]
    if any(name.encode() in message for name in names):
        try:
            importlib.import_module("tensorflow_text")
        except ImportError as error:
            raise RuntimeError("its tokenizer needs `pip install tensorflow-text`") from error


def _default_tags(message: bytes) -> list[str]:
    graphs = saved_model_pb2.SavedModel.FromString(message).meta_graphs
    return list(graphs[0].meta_info_def.tags) if len(graphs) == 1 else ["serve"]


def _fills_a_table(op: Any) -> bool:
    if op.type.startswith("LookupTableImport"):  # Unless it is a saver's.
        return all(not tensor.op.type.startswith("Restore") for tensor in op.inputs)
    return bool(op.type.startswith("InitializeTable"))


def _find_asset(saved: bytes, folders: Sequence[Path]) -> Path | None:
    path = PureWindowsPath(os.fsdecode(saved))  # It takes either slash.
    parts = path.parts[bool(path.anchor) :]
    endings = (folder.joinpath(*parts[i:]) for i in range(len(parts)) for folder in folders)
    return next((ending for ending in endings if ending.is_file()), None)


def as_array(value: Any) -> NDArray[Any]:
    """As Fuseline gives it: strings in an object array, and bfloat16 as float32."""
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
