"""Configs of small Keras models, with their weights' shapes. Each seed is a list of parts."""

import io
import tempfile
import zipfile
from pathlib import Path

import h5py
import keras
import tf_keras


def sequential(lib):
    L = lib.layers
    return lib.Sequential(
        [
            lib.Input((None,), dtype="int32"),
            L.Embedding(5, 2, mask_zero=True),
            L.Bidirectional(L.GRU(2, return_sequences=True)),
            L.TimeDistributed(L.Dense(2, activation="relu")),
            L.RNN([L.LSTMCell(2), L.SimpleRNNCell(2)]),
        ]
    )


def functional(lib):
    L = lib.layers
    x, h = lib.Input((3, 2)), lib.Input((2,))
    inner = lib.Sequential([lib.Input((3, 2)), L.Conv1D(2, 1), L.BatchNormalization()])
    steps, state = L.GRU(2, return_sequences=True, return_state=True)(inner(x), initial_state=h)
    steps = L.MultiHeadAttention(1, 2)(steps, inner(x * 2))
    return lib.Model({"x": x, "h": h}, [L.Concatenate()([steps[:, 0], state]), L.Flatten()(steps)])


def line(path, dataset):
    return " ".join(map(str, [path, *dataset.shape]))


def from_h5(path):
    with h5py.File(path) as file:
        groups = file["model_weights"].items()
        names = [(layer, name) for layer, group in groups for name in group.attrs["weight_names"]]
        lines = [line(f"{a}/{b}", file["model_weights"][a][b]) for a, b in names]
        return b"b" + file.attrs["model_config"].encode(), lines


def from_keras(path):
    with zipfile.ZipFile(path) as archive:
        file, names = h5py.File(io.BytesIO(archive.read("model.weights.h5"))), []
        file.visit(names.append)
        lines = [line(name, file[name]) for name in names if isinstance(file[name], h5py.Dataset)]
        return b"a" + archive.read("config.json"), lines


def configs():
    with tempfile.TemporaryDirectory() as folder:
        for release, lib in (b"a", keras), (b"b", tf_keras):
            for model in sequential(lib), functional(lib):
                for name, read in ("model.h5", from_h5), ("model.keras", from_keras):
                    model.save(Path(folder, name))
                    config, lines = read(Path(folder, name))
                    yield [release + config, "\n".join(lines).encode()]
