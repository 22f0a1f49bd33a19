"""Times Keras files beside the SavedModels that Keras exports from them, both in Fuseline.

The two take turns call by call on one thread, so that a change in the machine's load affects both
alike. The times are medians.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fuseline
import keras
import numpy as np
from keras import layers

WORDS = [f"word{number}" for number in range(5000)]
STEPS = 64

Inputs = dict[str, np.ndarray]
Built = tuple[keras.Model, Inputs]
rng = np.random.default_rng(0)


def padded_ids(rows: int) -> np.ndarray:
    lengths = rng.integers(STEPS // 4, STEPS + 1, (rows, 1))
    return np.int32(rng.integers(1, len(WORDS), (rows, STEPS)) * (np.arange(STEPS) < lengths))


def chained(x: Any, *steps: keras.Layer) -> keras.Model:
    y = x
    for step in steps:
        y = step(y)
    return keras.Model(x, y)


def bilstm_tagger(rows: int) -> Built:
    model = chained(
        keras.Input((None,), dtype="int32", name="ids"),
        layers.Embedding(len(WORDS), 64, mask_zero=True),
        layers.Bidirectional(layers.LSTM(64, return_sequences=True)),
        layers.Dense(16, activation="softmax"),
    )
    return model, {"ids": padded_ids(rows)}


def gru_forecaster(rows: int) -> Built:
    model = chained(
        keras.Input((STEPS, 8), name="series"),
        layers.Conv1D(32, 3, padding="causal", activation="relu"),
        layers.BatchNormalization(),
        layers.GRU(64),
        layers.Dense(1),
    )
    return model, {"series": np.float32(rng.normal(size=(rows, STEPS, 8)))}


def text_convolution(rows: int) -> Built:
    model = chained(
        keras.Input((), dtype="string", name="text"),
        layers.TextVectorization(vocabulary=WORDS, output_sequence_length=STEPS),
        layers.Embedding(len(WORDS) + 2, 32),
        layers.Conv1D(64, 5, activation="relu"),
        layers.GlobalMaxPooling1D(),
        layers.Dense(1, activation="sigmoid"),
    )
    texts = [" ".join(WORDS[i] for i in ids if i).encode() for ids in padded_ids(rows)]
    return model, {"text": np.array(texts, object)}


def transformer(rows: int) -> Built:
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Embedding(len(WORDS), 64, mask_zero=True)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(256, "gelu")(x)))
    model = keras.Model(ids, layers.Dense(2)(layers.GlobalAveragePooling1D()(x)))
    return model, {"ids": padded_ids(rows)}


def tabular_ranker(rows: int) -> Built:
    word = keras.Input((1,), dtype="string", name="word")
    user = keras.Input((1,), dtype="int64", name="user")
    sizes = keras.Input((8,), name="sizes")
    parts = [
        layers.Embedding(len(WORDS) + 1, 16)(layers.StringLookup(vocabulary=WORDS)(word))[:, 0],
        layers.Flatten()(layers.Embedding(1000, 16)(layers.Hashing(1000)(user))),
        layers.Normalization(mean=1.0, variance=2.0)(sizes),
    ]
    x = layers.Concatenate()([*parts, layers.Dot(1)(parts[:2])])
    model = keras.Model([word, user, sizes], layers.Dense(1)(layers.Dense(256, "relu")(x)))
    return model, {
        "word": np.array([[WORDS[i].encode()] for i in padded_ids(rows)[:, 0]], object),
        "user": rng.integers(10**9, size=(rows, 1)),
        "sizes": np.float32(rng.normal(size=(rows, 8))),
    }


MODELS: list[Callable[[int], Built]] = [
    bilstm_tagger,
    gru_forecaster,
    text_convolution,
    transformer,
    tabular_ranker,
]


def median_seconds(models: list[fuseline.Model], inputs: Inputs, seconds: float) -> list[float]:
    times: list[list[float]] = [[] for _ in models]
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for model, own in zip(models, times, strict=True):
            start = time.perf_counter()
            model.run(inputs)
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each row of the table")
    seconds = parser.parse_args().seconds
    warnings.filterwarnings("ignore", module="keras")  # About masks that no later layer reads.
    print("| model | rows | Keras file, µs | SavedModel, µs | ratio |")
    print("| --- | --: | --: | --: | --: |")
    for build in MODELS:
        model, inputs = build(32)
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            paths = [Path(folder, "model.keras"), Path(folder, "exported")]
            model.save(paths[0])
            model.export(paths[1])
            both = [fuseline.load(path, threads=1) for path in paths]
        np.testing.assert_allclose(*(m.run(inputs)["output_0"] for m in both), rtol=1e-4, atol=1e-5)
        for rows in (1, 32):
            direct, exported = median_seconds(
                both, {k: x[:rows] for k, x in inputs.items()}, seconds
            )
            cells = f"{direct * 1e6:,.1f} | {exported * 1e6:,.1f} | {direct / exported:.2f}"
            print(f"| {build.__name__} | {rows} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
