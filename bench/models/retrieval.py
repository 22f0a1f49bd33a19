"""Models that end in the best items of an index."""

import numpy as np
import tensorflow as tf
from authoring import Definition, Tensors, graph_saver, mlp, rng, tf1
from workload import Arrays

layers = tf.keras.layers

WIDTH, BEST = 64, 100


def best_items(query: tf.Tensor, items: int) -> Tensors:
    index = tf1.get_variable("index", [items, WIDTH])
    scores, positions = tf.math.top_k(tf.matmul(query, index, transpose_b=True), BEST)
    return {"scores": scores, "items": positions}


def two_towers() -> Definition:
    """The best of a million items for a user."""
    users, items = 100_000, 1_000_000

    def model(x: Tensors) -> Tensors:
        user = layers.Embedding(users, WIDTH)(x["user"])
        return best_items(tf.math.l2_normalize(mlp(user, "tower", [256, WIDTH]), 1), items)

    feeds = {f"b{n}": [{"user": rng.integers(users, size=n, dtype=np.int32)}] for n in (1, 16)}
    return Definition(
        graph_saver({"user": (tf.int32, [None])}, model),
        feeds,
        lambda x: len(x["user"]) * items * WIDTH,
    )


def sasrec() -> Definition:
    """Two causal transformer blocks over a left-padded history, whose last step is the query."""
    items, steps = 50_000, 200

    def model(inputs: Tensors) -> Tensors:
        mask = tf.not_equal(inputs["history"], 0)[:, None]
        x = layers.Embedding(items, WIDTH)(inputs["history"])
        x += tf1.get_variable("positions", [steps, WIDTH])
        for _ in range(2):
            normal = layers.LayerNormalization()(x)
            attention = layers.MultiHeadAttention(2, WIDTH // 2)
            x += attention(normal, normal, attention_mask=mask, use_causal_mask=True)
            x += layers.Dense(WIDTH)(
                layers.Dense(4 * WIDTH, "relu")(layers.LayerNormalization()(x))
            )
        return best_items(layers.LayerNormalization()(x[:, -1]), items)

    def feed(rows: int) -> Arrays:
        first = rng.integers(steps, size=(rows, 1))
        history = rng.integers(1, items, (rows, steps), np.int32)
        return {"history": history * (np.arange(steps) >= first)}

    feeds = {"b1": [feed(1) for _ in range(5)], "b32": [feed(32)]}
    return Definition(graph_saver({"history": (tf.int32, [None, steps])}, model), feeds)
