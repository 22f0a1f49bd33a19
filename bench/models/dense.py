"""A model of dense layers alone, to show what their weights cost in memory."""

import numpy as np
import tensorflow as tf
from authoring import Definition, Tensors, graph_saver, mlp, mlp_multiply_adds, rng

SIZES = [1024, 2048, 2048, 2048, 1024, 1024, 512, 256, 1]


def deep_dense() -> Definition:
    def model(x: Tensors) -> Tensors:
        return {"y": mlp(x["x"], "layer", SIZES[1:])}

    return Definition(
        graph_saver({"x": (tf.float32, [None, SIZES[0]])}, model),
        {"b1": [{"x": rng.standard_normal((1, SIZES[0]), np.float32)}]},
        lambda x: len(x["x"]) * mlp_multiply_adds(*SIZES),
    )
