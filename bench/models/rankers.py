"""Click models, for one row, for 300 unrelated rows, and for one user's 300 candidates."""

from collections.abc import Callable, Collection

import numpy as np
import tensorflow as tf
from authoring import Definition, Tensors, graph_saver, mlp, rng
from workload import Arrays

layers = tf.keras.layers

CANDIDATES = 300
TOWER = [256, 128, 64, 1]
# The sizes of 24 categorical fields. The first half of them, and of the numbers, are the user's.
FIELDS = {f"field_{i}": 10 ** (1 + i % 5) for i in range(24)}
NUMBERS = 12
ITEMS, HISTORY, ITEM_WIDTH = 500_000, 100, 64


def ranker(
    model: Callable[[Tensors], tf.Tensor], draw: Callable[[int], Arrays], of_user: Collection[str]
) -> Definition:
    specs = {key: (tf.as_dtype(x.dtype), [None, *x.shape[1:]]) for key, x in draw(1).items()}

    def one_user() -> Arrays:
        inputs = draw(CANDIDATES)
        return inputs | {key: inputs[key][:1].repeat(CANDIDATES, 0) for key in of_user}

    # Several users, as their histories differ in length.
    feeds = {
        "b1": [draw(1) for _ in range(5)],
        f"b{CANDIDATES}": [draw(CANDIDATES)],
        f"u{CANDIDATES}": [one_user() for _ in range(5)],
    }
    return Definition(graph_saver(specs, lambda x: {"score": tf.sigmoid(model(x))}), feeds)


def field_ranker(model: Callable[[Tensors], tf.Tensor]) -> Definition:
    def draw(rows: int) -> Arrays:
        ids = {key: rng.integers(size, size=rows, dtype=np.int32) for key, size in FIELDS.items()}
        halves = ("user_numbers", "item_numbers")
        return ids | {key: rng.random((rows, NUMBERS // 2), np.float32) for key in halves}

    return ranker(model, draw, [*list(FIELDS)[: len(FIELDS) // 2], "user_numbers"])


def embed_fields(x: Tensors, width: int) -> list[tf.Tensor]:
    return [layers.Embedding(size, width)(x[key]) for key, size in FIELDS.items()]


def with_numbers(x: Tensors, vectors: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([*vectors, x["user_numbers"], x["item_numbers"]], 1)


def deepfm() -> Definition:
    def model(x: Tensors) -> tf.Tensor:
        vectors = embed_fields(x, 16)
        fields = tf.stack(vectors, 1)
        pairs = tf.square(tf.reduce_sum(fields, 1)) - tf.reduce_sum(tf.square(fields), 1)
        shallow = tf.add_n(embed_fields(x, 1)) + 0.5 * tf.reduce_sum(pairs, 1, keepdims=True)
        return shallow + mlp(with_numbers(x, vectors), "tower", TOWER)

    return field_ranker(model)


def autoint() -> Definition:
    def model(x: Tensors) -> tf.Tensor:
        vectors = embed_fields(x, 16)
        fields = tf.stack(vectors, 1)
        for _ in range(3):
            attended = layers.MultiHeadAttention(2, 16, output_shape=32)(fields, fields)
            fields = tf.nn.relu(attended + layers.Dense(32, use_bias=False)(fields))
        deep = mlp(with_numbers(x, vectors), "tower", TOWER)
        return layers.Dense(1)(layers.Flatten()(fields)) + deep

    return field_ranker(model)


def mmoe() -> Definition:
    def model(x: Tensors) -> tf.Tensor:
        features = with_numbers(x, embed_fields(x, 16))
        experts = [tf.nn.relu(mlp(features, f"expert_{i}", TOWER[:2])) for i in range(8)]
        stacked, tasks = tf.stack(experts, 1), []
        for task in ("click", "purchase"):
            gate = layers.Dense(len(experts), "softmax")(features)
            tasks.append(mlp(tf.reduce_sum(stacked * gate[..., None], 1), task, TOWER[2:]))
        return tf.concat(tasks, 1)

    return field_ranker(model)


def dlrm() -> Definition:
    def model(x: Tensors) -> tf.Tensor:
        bottom = tf.nn.relu(mlp(with_numbers(x, []), "bottom", [512, 256, 64]))
        fields = tf.stack([bottom, *embed_fields(x, 64)], 1)
        dots = layers.Flatten()(tf.matmul(fields, fields, transpose_b=True))
        triangle = np.flatnonzero(np.tri(len(FIELDS) + 1, k=-1))
        features = tf.concat([bottom, tf.gather(dots, triangle, axis=1)], 1)
        return mlp(features, "top", [512, 256, 1])

    return field_ranker(model)


def one_hot_fields() -> Definition:
    """What Keras's FeatureSpace builds: hashed fields as one-hot vectors into a dense layer."""

    def model(x: Tensors) -> tf.Tensor:
        vectors = [layers.Hashing(500, output_mode="one_hot")(x[key]) for key in list(FIELDS)[::4]]
        return mlp(with_numbers(x, vectors), "tower", [256, 1])

    return field_ranker(model)


def history_ranker(encode: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> Definition:
    """Target attention of a candidate over what `encode` makes of a history and its mask."""

    def model(x: Tensors) -> tf.Tensor:
        items = layers.Embedding(ITEMS, ITEM_WIDTH)
        item, mask = items(x["item"]), tf.sequence_mask(x["length"], HISTORY)
        keys = encode(items(x["history"]), mask)
        query = tf.tile(item[:, None], [1, HISTORY, 1])
        pairs = tf.concat([query, keys, query - keys, query * keys], 2)
        for units, activation in ((80, "sigmoid"), (40, "sigmoid"), (1, None)):
            pairs = layers.Dense(units, activation)(pairs)
        weights = tf.nn.softmax(tf.where(mask[:, None], tf.transpose(pairs, [0, 2, 1]), -1e9))
        interest = tf.squeeze(weights @ keys, 1)
        user = layers.Embedding(100_000, ITEM_WIDTH)(x["user"])
        return mlp(tf.concat([user, interest, item], 1), "tower", TOWER)

    def draw(rows: int) -> Arrays:
        length = rng.integers(1, HISTORY + 1, rows, np.int32)
        history = rng.integers(1, ITEMS, (rows, HISTORY), np.int32)
        return {
            "user": rng.integers(100_000, size=rows, dtype=np.int32),
            "item": rng.integers(ITEMS, size=rows, dtype=np.int32),
            "history": history * (np.arange(HISTORY) < length[:, None]),
            "length": length,
        }

    return ranker(model, draw, ["user", "history", "length"])


def din() -> Definition:
    return history_ranker(lambda history, _mask: history)


def bst() -> Definition:
    def encode(x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        attended = layers.MultiHeadAttention(8, ITEM_WIDTH // 8)(x, x, attention_mask=mask[:, None])
        x = layers.LayerNormalization()(x + attended)
        hidden = layers.Dense(4 * ITEM_WIDTH, "relu")(x)
        return layers.LayerNormalization()(x + layers.Dense(ITEM_WIDTH)(hidden))

    return history_ranker(encode)
