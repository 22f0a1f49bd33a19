"""What the model definitions share: seeded weights, dense layers and saving."""

import itertools
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["TF_USE_LEGACY_KERAS"] = "1"  # The first version's RNN cells live in tf_keras.

import numpy as np
import tensorflow as tf
from workload import Arrays, Call, Workloads

tf1 = tf.compat.v1
tf1.logging.set_verbosity(tf1.logging.ERROR)
rng = np.random.default_rng(0)

Tensors = dict[str, tf.Tensor]
Specs = dict[str, tuple[tf.DType, list[int | None]]]


@dataclass(frozen=True)
class Definition:
    save: Callable[[str], Arrays]  # Writes the SavedModel, and returns its weights by name.
    feeds: dict[str, list[Arrays]]
    # That a call cannot do without. Not counted where rows share work, or results go unread.
    multiply_adds: Callable[[Arrays], int] = lambda _inputs: 0
    peer_weights: dict[str, str] = field(default_factory=dict)  # Role -> part of a weight's name.


def random_weight(name: str, shape: list[int]) -> np.ndarray:
    scale = 1 / np.sqrt(shape[0]) if "kernel" in name else 0.2
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def mlp(x: tf.Tensor, name: str, sizes: list[int], activation: Callable = tf.nn.relu) -> tf.Tensor:
    for i, size in enumerate(sizes):
        kernel = tf1.get_variable(f"{name}_kernel_{i}", [x.shape[-1], size])
        x = tf1.nn.xw_plus_b(
            activation(x) if i else x, kernel, tf1.get_variable(f"{name}_bias_{i}", size)
        )
    return x


def mlp_multiply_adds(*sizes: int) -> int:
    return sum(inputs * units for inputs, units in itertools.pairwise(sizes))


def graph_saver(specs: Specs, model: Callable[[Tensors], Tensors]) -> Callable[[str], Arrays]:
    def save(path: str) -> Arrays:
        with tf.Graph().as_default(), tf1.Session() as session:
            inputs = {key: tf1.placeholder(*spec, name=key) for key, spec in specs.items()}
            outputs = model(dict(inputs))
            variables = tf1.global_variables()
            weights = {v.name: random_weight(v.name, v.shape.as_list()) for v in variables}
            session.run(
                [v.initializer for v in variables],
                {v.initializer.inputs[1]: weights[v.name] for v in variables},
            )
            tf1.saved_model.simple_save(session, path, inputs, outputs)
        return weights

    return save


def write(definition: Definition, files: Workloads) -> None:
    shutil.rmtree(files.folder, ignore_errors=True)
    weights = definition.save(files.saved_model)
    if definition.peer_weights:
        by_role = {
            role: next(value for name, value in weights.items() if part in name)
            for role, part in definition.peer_weights.items()
        }
        np.savez(files.weights_file, **by_role)

    with tf.Graph().as_default(), tf1.Session() as session:
        graph = tf1.saved_model.load(session, ["serve"], files.saved_model)
        signature = graph.signature_def["serving_default"]
        fetches = {key: info.name for key, info in signature.outputs.items()}

        def answered(inputs: Arrays) -> Call:
            feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
            return Call(inputs, session.run(fetches, feeds), int(definition.multiply_adds(inputs)))

        files.write_calls(
            {name: list(map(answered, feeds)) for name, feeds in definition.feeds.items()}
        )
