"""Times a two-tower model as a traced function and as a SavedModel, on one thread, in one run.

    python bench/traced_function.py

One program builds both. They take turns, and each time is the best round's CPU time for one call.
"""

import argparse
import functools
import os
import tempfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

import fuseline
import numpy as np

from eager import best_seconds

USERS, ITEMS, WIDTH, HISTORY, FEATURES = 20_000, 50_000, 64, 20, 16
LAYERS = (256, 128, 64)


def two_towers(tf: ModuleType) -> tuple[Callable[..., Any], list[Any]]:
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> Any:
        return tf.constant(rng.normal(0, 0.1, shape).astype(np.float32))

    def tower(width: int) -> Callable[[Any], Any]:
        sizes = zip((width, *LAYERS), LAYERS, strict=False)
        layers = [(weights(rows, columns), weights(columns)) for rows, columns in sizes]

        def run(x: Any) -> Any:
            for kernel, bias in layers[:-1]:
                x = tf.nn.relu(x @ kernel + bias)
            return tf.nn.l2_normalize(x @ layers[-1][0] + layers[-1][1], 1)

        return run

    users, items = weights(USERS, WIDTH), weights(ITEMS, WIDTH)
    user_tower, item_tower = tower(2 * WIDTH), tower(WIDTH + FEATURES)

    def score(user: Any, history: Any, item: Any, features: Any) -> dict[str, Any]:
        bucket = tf.strings.to_hash_bucket_fast(user, USERS)
        liked = tf.reduce_mean(tf.nn.embedding_lookup(items, history), 1)
        query = user_tower(tf.concat([tf.nn.embedding_lookup(users, bucket), liked], 1))
        candidate = item_tower(tf.concat([tf.nn.embedding_lookup(items, item), features], 1))
        return {"score": tf.reduce_sum(query * candidate, 1)}

    return score, [
        tf.TensorSpec([None], tf.string),
        tf.TensorSpec([None, HISTORY], tf.int64),
        tf.TensorSpec([None], tf.int64),
        tf.TensorSpec([None, FEATURES]),
    ]


def batch_of(rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    return {
        "user": [f"user {i}" for i in range(rows)],
        "history": rng.integers(ITEMS, size=(rows, HISTORY)),
        "item": rng.integers(ITEMS, size=rows),
        "features": rng.normal(size=(rows, FEATURES)).astype(np.float32),
    }


def from_saved_model() -> fuseline.Model:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow

    module = tensorflow.Module()
    module.score = tensorflow.function(*two_towers(tensorflow), autograph=False)
    with tempfile.TemporaryDirectory() as folder:
        tensorflow.saved_model.save(module, folder, module.score)
        return fuseline.load(folder, threads=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds

    saved = from_saved_model()
    traced = fuseline.function(*two_towers(fuseline), threads=1)
    print("| batch | SavedModel, us | `score.model.run`, us | `score(...)`, us | slower by |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for rows in 1, 32, 512:
        batch = batch_of(rows)
        calls = [
            functools.partial(saved.run, batch),
            functools.partial(traced.model.run, batch),
            functools.partial(traced, *batch.values()),
        ]
        for call in calls[1:]:
            np.testing.assert_allclose(call()["score"], calls[0]()["score"], atol=1e-5)
        times = best_seconds(calls, rounds)
        cells = " | ".join(f"{seconds * 1e6:,.1f}" for seconds in times)
        print(f"| {rows} | {cells} | {max(times[1:]) / times[0] - 1:.0%} |")

    x = fuseline.ones([1, 4])
    specs = [fuseline.TensorSpec([None, 4])] * 2
    sums = [fuseline.function(lambda x, y: x + y, signature) for signature in (specs, None)]
    declared, found = best_seconds([functools.partial(add, x, x) for add in sums], rounds)
    print(
        f"\nA traced x + y: {declared * 1e6:.1f} us, or {found * 1e6:.1f} with no input signature"
    )


if __name__ == "__main__":
    main()
