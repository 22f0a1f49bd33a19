"""A small model of each kind that Fuseline is for, written as its users write it."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
import tf_keras

tf1 = tf.compat.v1
layers, ops = keras.layers, keras.ops

IDS, STEPS, WIDTH, FIELDS = 30, 7, 8, ("user", "item", "shop", "hour")
WORDS = ["red", "green", "blue", "naïve", "東京"]


@dataclass(frozen=True)
class Kind:
    """`build` gives a Keras model, or the inputs and outputs of a TensorFlow 1 graph."""

    build: Callable
    draw: Callable  # From a generator and a number of rows, the inputs.
    fused: set[str]
    is_graph: bool = False


def padded_ids(rng, rows):
    lengths = rng.integers(1, STEPS + 1, (rows, 1))
    return np.int32(rng.integers(1, IDS, (rows, STEPS)) * (np.arange(STEPS) < lengths))


def draw_fields(rng, rows):
    ids = {name: rng.integers(IDS, size=(rows, 1), dtype="i4") for name in FIELDS}
    return ids | {"numbers": rng.random((rows, 3), "f")}


def draw_history(rng, rows):
    return {"ids": padded_ids(rng, rows)}


def draw_candidates(rng, rows):
    return draw_history(rng, rows) | {"item": rng.integers(IDS, size=(rows, 1), dtype="i4")}


def draw_words(rng, rows):
    return {name: rng.choice([*WORDS, "other"], (rows, 1)).astype(object) for name in FIELDS[:2]}


def draw_sentences(rng, rows):
    sentences = [" ".join(rng.choice([*WORDS, "Red!"], rng.integers(1, 9))) for _ in range(rows)]
    return {"text": np.array(sentences, object)[:, None]}


def draw_examples(rng, rows):
    examples = [tf.train.Example() for _ in range(rows)]
    for example in examples:
        feature = example.features.feature
        feature["age"].float_list.value.append(rng.random())
        feature["colour"].bytes_list.value.append(rng.choice(WORDS).encode())
        feature["tags"].bytes_list.value.extend(map(str.encode, rng.choice(WORDS, rng.integers(4))))
    return {"examples": np.array([example.SerializeToString() for example in examples], object)}


def wide_and_deep():
    columns = tf1.feature_column
    age = columns.numeric_column("age")
    colour = columns.categorical_column_with_vocabulary_list("colour", WORDS[:3], num_oov_buckets=2)
    tags = columns.categorical_column_with_hash_bucket("tags", IDS)
    wide = [colour, columns.crossed_column([colour, columns.bucketized_column(age, [0.5])], IDS)]
    deep = [age, columns.embedding_column(tags, WIDTH), columns.indicator_column(colour)]

    examples = tf1.placeholder(tf.string, [None])
    features = tf.io.parse_example(examples, columns.make_parse_example_spec(wide + deep))
    hidden = tf1.layers.dense(columns.input_layer(features, deep), WIDTH, tf.nn.relu)
    logit = columns.linear_model(features, wide) + tf1.layers.dense(hidden, 1)
    return {"examples": examples}, {"score": tf.sigmoid(logit)}


def dynamic_rnn_tagger():
    ids = tf1.placeholder(tf.int32, [None, STEPS])
    words = tf.nn.embedding_lookup(tf1.get_variable("words", [IDS, WIDTH]), ids)
    cells = [tf1.nn.rnn_cell.BasicLSTMCell(WIDTH) for _ in range(2)]
    lengths = tf.math.count_nonzero(ids, 1)
    states, _ = tf1.nn.bidirectional_dynamic_rnn(*cells, words, lengths, dtype=tf.float32)
    return {"ids": ids}, {"tags": tf1.layers.dense(tf.concat(states, 2), 4)}


def keras_2_gru():
    ids = tf_keras.Input([STEPS], dtype="int32", name="ids")
    words = tf_keras.layers.Embedding(IDS, WIDTH, mask_zero=True)(ids)
    classes = tf_keras.layers.Dense(3, "softmax")(tf_keras.layers.GRU(WIDTH)(words))
    return tf_keras.Model({"ids": ids}, {"classes": classes})


def bidirectional_tagger():
    ids = keras.Input([STEPS], dtype="int32", name="ids")
    words = layers.Embedding(IDS, WIDTH, mask_zero=True)(ids)
    states = layers.Bidirectional(layers.LSTM(WIDTH, return_sequences=True))(words)
    return keras.Model({"ids": ids}, {"tags": layers.Dense(4, "softmax")(states)})


def transformer_encoder():
    ids = keras.Input([STEPS], dtype="int32", name="ids")
    x = layers.Embedding(IDS, WIDTH)(ids)
    mask = ops.expand_dims(ops.not_equal(ids, 0), 1)
    attended = layers.MultiHeadAttention(2, WIDTH // 2)(x, x, attention_mask=mask)
    x = layers.LayerNormalization()(x + attended)
    x = layers.LayerNormalization()(x + layers.Dense(WIDTH)(layers.Dense(2 * WIDTH, "gelu")(x)))
    return keras.Model({"ids": ids}, {"vector": layers.GlobalAveragePooling1D()(x)})


def text_convolution():
    text = keras.Input([1], dtype="string", name="text")
    ids = layers.TextVectorization(vocabulary=WORDS, output_sequence_length=STEPS)(text)
    maps = layers.Conv1D(WIDTH, 3, activation="relu")(layers.Embedding(IDS, WIDTH)(ids))
    score = layers.Dense(1, "sigmoid")(layers.GlobalMaxPooling1D()(maps))
    return keras.Model({"text": text}, {"score": score})


def embedded_fields():
    """The inputs, the vectors as [rows, fields, width], and the same flat beside the numbers."""
    inputs = {name: keras.Input([1], dtype="int32", name=name) for name in FIELDS}
    vectors = layers.Concatenate(1)([layers.Embedding(IDS, WIDTH)(x) for x in inputs.values()])
    inputs["numbers"] = keras.Input([3], name="numbers")
    return inputs, vectors, layers.Concatenate()([layers.Flatten()(vectors), inputs["numbers"]])


def tower(x):
    return layers.Dense(1, "sigmoid")(layers.Dense(WIDTH, "relu")(x))


def deep_factorization_machine():
    inputs, vectors, flat = embedded_fields()
    pairs = ops.square(ops.sum(vectors, 1)) - ops.sum(ops.square(vectors), 1)
    return keras.Model(inputs, {"score": tower(layers.Concatenate()([pairs, flat]))})


def mixture_of_experts():
    inputs, _, flat = embedded_fields()
    experts = ops.stack([layers.Dense(WIDTH, "relu")(flat) for _ in range(3)], 1)
    gates = {task: ops.expand_dims(layers.Dense(3, "softmax")(flat), 2) for task in ("buy", "see")}
    return keras.Model(inputs, {k: tower(ops.sum(experts * gate, 1)) for k, gate in gates.items()})


def target_attention():
    ids = keras.Input([STEPS], dtype="int32", name="ids")
    item = keras.Input([1], dtype="int32", name="item")
    table = layers.Embedding(IDS, WIDTH)
    keys, query = table(ids), ops.tile(table(item), [1, STEPS, 1])
    pairs = layers.Concatenate()([query, keys, query - keys, query * keys])
    scores = layers.Dense(1)(layers.Dense(WIDTH, "sigmoid")(pairs))
    weights = ops.softmax(ops.where(ops.expand_dims(ops.not_equal(ids, 0), 2), scores, -1e9), 1)
    return keras.Model({"ids": ids, "item": item}, {"score": tower(ops.sum(weights * keys, 1))})


def one_hot_features():
    inputs = {name: keras.Input([1], dtype="string", name=name) for name in FIELDS[:2]}
    encoded = [
        layers.StringLookup(vocabulary=WORDS, output_mode="one_hot")(inputs["user"]),
        layers.Hashing(IDS, output_mode="one_hot")(inputs["item"]),
    ]
    features = layers.Concatenate()([ops.cast(x, "float32") for x in encoded])
    return keras.Model(inputs, {"score": tower(features)})


def two_tower_retrieval():
    ids = tf1.placeholder(tf.int32, [None, STEPS])
    table = tf1.get_variable("table", [IDS, WIDTH])
    history = tf.nn.safe_embedding_lookup_sparse(table, tf.sparse.from_dense(ids))
    index = tf1.get_variable("index", [200, WIDTH])
    best = tf.math.top_k(tf.matmul(tf1.layers.dense(history, WIDTH), index, transpose_b=True), 5)
    return {"ids": ids}, {"scores": best.values, "items": best.indices}


KINDS = {
    kind.build.__name__: kind
    for kind in [
        Kind(wide_and_deep, draw_examples, {"CrossIds", "EmbeddingBag"}, is_graph=True),
        Kind(dynamic_rnn_tagger, draw_history, {"DynamicLSTM"}, is_graph=True),
        Kind(two_tower_retrieval, draw_history, {"EmbeddingBag", "TopKProduct"}, is_graph=True),
        Kind(keras_2_gru, draw_history, {"DynamicGRU"}),
        Kind(bidirectional_tagger, draw_history, {"DynamicLSTM"}),
        Kind(transformer_encoder, draw_history, {"Attention", "LayerNorm"}),
        Kind(text_convolution, draw_sentences, {"VocabularyIds"}),
        Kind(deep_factorization_machine, draw_fields, {"EmbeddingBagGroup", "Dense"}),
        Kind(mixture_of_experts, draw_fields, {"EmbeddingBagGroup", "SumOfProducts"}),
        Kind(target_attention, draw_candidates, {"RepeatedDense"}),
        Kind(one_hot_features, draw_words, {"EmbeddingBag"}),
    ]
}
