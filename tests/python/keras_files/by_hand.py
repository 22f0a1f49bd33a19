"""Writes .h5 files as any release of Keras would, without Keras."""

import json

import h5py
import numpy as np


def layer(kind, name, **settings):
    return {"class_name": kind, "config": {"name": name, **settings}}


def write_h5(path, layers, weights, release="2.15.0", **dataset_options):
    """A Sequential model. `weights` has a list of arrays for each layer's name."""
    with h5py.File(path, "w") as file:
        file.attrs["keras_version"] = np.bytes_(release)
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": layers})
        file.create_group("model_weights").attrs["layer_names"] = list(map(np.bytes_, weights))
        for name, arrays in weights.items():
            group = file.create_group(f"model_weights/{name}")
            group.attrs["weight_names"] = [np.bytes_(f"w{i}:0") for i in range(len(arrays))]
            for i, array in enumerate(arrays):
                group.create_dataset(f"w{i}:0", data=array, **dataset_options)
    return path


KERNEL = np.float32([[1, 2, 3], [4, 5, 6]])
BIAS = np.float32([1, 0, -1])
DENSE = layer("Dense", "dense", units=3, batch_input_shape=[None, 2])


def write_dense(path, scale=1, **dataset_options):
    return write_h5(path, [DENSE], {"dense": [KERNEL * scale, BIAS * scale]}, **dataset_options)


def answer_of(model):
    """[6, 7, 8] from `write_dense`."""
    return model.run({"dense_input": [[1, 1]]})["output_0"][0].tolist()
