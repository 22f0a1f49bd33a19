"""Runs a Keras file in Keras. Only `fuseline.verify` imports this."""

import importlib
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import tensorflow as tf
from numpy.typing import NDArray

from fuseline._tensorflow_model import as_array
from fuseline.model import Signature


class KerasModel:
    """The model in the generation of Keras that wrote it, as one function on the CPU."""

    name = "Keras"

    def __init__(self, file: Path, signature: Signature, *, threads: int | None) -> None:
        path = file.parent if file.name == "config.json" else file
        release, config = _read(path)
        if _holds_code(config):
            raise ValueError("it holds a Lambda, which Keras would run")
        keras = _keras_for(release)
        self.version: str = keras.__version__
        if release != self.version:
            self.version += f", on a file from Keras {release}"
        if threads is not None:
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(threads)
        with tf.device("CPU"):
            model = keras.models.load_model(str(path), compile=False)
        self._call = tf.function(lambda x: model(x, training=False), reduce_retracing=True)
        self._takes_dict = isinstance(config["config"], dict) and isinstance(
            config["config"].get("input_layers"), dict
        )
        self._keys = list(signature.inputs)
        if len(self._keys) > 1 and not self._takes_dict:
            self._keys = [layer[0] for layer in config["config"]["input_layers"]]

    def input_shapes(self) -> dict[str, list[int]]:
        """Keras knows no more of them than the signature does."""
        return {}

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        with tf.device("CPU"):
            fed = {key: tf.constant(inputs[key]) for key in self._keys}
            listed = list(fed.values())
            answers = self._call(fed if self._takes_dict else listed if listed[1:] else listed[0])
        if not isinstance(answers, dict):
            answers = {f"output_{i}": x for i, x in enumerate(tf.nest.flatten(answers))}
        return {key: as_array(x.numpy()) for key, x in answers.items()}


def _read(path: Path) -> tuple[str, Any]:
    """The release that wrote the file, and the model's config."""
    if path.is_dir() or zipfile.is_zipfile(path):
        folder = path if path.is_dir() else zipfile.Path(path)
        metadata, config = (
            json.loads((folder / name).read_bytes()) for name in ("metadata.json", "config.json")
        )
        return metadata["keras_version"], config
    with h5py.File(path) as file:
        return os.fsdecode(file.attrs["keras_version"]), json.loads(file.attrs["model_config"])


def _holds_code(config: Any) -> bool:
    if isinstance(config, dict):
        is_code = config.get("class_name") in ("Lambda", "__lambda__")
        return is_code or any(map(_holds_code, config.values()))
    return isinstance(config, list) and any(map(_holds_code, config))


def _keras_for(release: str) -> Any:
    """Keras 3 loads some older files, but gives them other answers: see docs/keras.md."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    is_third = release.startswith("3")
    keras = importlib.import_module("keras")
    if keras.__version__.startswith("3") == is_third:
        return keras
    if is_third:
        raise ValueError(f"Keras {release} wrote it, but Keras {keras.__version__} is installed")
    try:
        return importlib.import_module("tf_keras")
    except ImportError as error:
        raise ValueError(
            f"Keras {release} wrote it, so it needs Keras 2: pip install tf-keras"
        ) from error
