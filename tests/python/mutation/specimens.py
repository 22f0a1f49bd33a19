"""Small models of every family that fuses, saved in every format, with inputs that they answer."""

import dataclasses
import functools
import itertools
import os
import random
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from attention import blocks
from embedding import dense_lookups
from embedding.lookups import Lookup
from features import columns
from google.protobuf import text_format
from oracle import Twin, dialect, tf1
from recurrent import stacks
from tensorflow.core.protobuf import saved_model_pb2

cells = tf1.nn.rnn_cell


@dataclasses.dataclass
class Specimen:
    path: Path
    options: dict  # For fuseline.load.
    feeds: list

    @property
    def graph_file(self):
        return next(self.path.glob("saved_model.pb*")) if self.path.is_dir() else self.path

    def copied_to(self, folder):
        shutil.copytree(self.path.parent, folder, copy_function=shutil.copyfile)
        return dataclasses.replace(self, path=folder / self.path.name)

    def read(self):
        """The binary graph file's message, and the GraphDef inside it."""
        if self.path.is_dir():
            message = saved_model_pb2.SavedModel()
        else:
            message = tf1.MetaGraphDef() if self.path.suffix == ".meta" else tf1.GraphDef()
        message.ParseFromString(self.graph_file.read_bytes())
        holder = message.meta_graphs[0] if self.path.is_dir() else message
        return message, getattr(holder, "graph_def", holder)

    def write(self, message):
        self.graph_file.write_bytes(message.SerializeToString(deterministic=True))


def _saved(folder, build, specs, feeds, version=2):
    with Twin(build, control_flow=version, **specs) as twin:
        options = {"inputs": list(twin.fused.inputs), "outputs": list(twin.fused.outputs)}
        feeds = [{f"{key}:0": feed[key] for key in specs} for feed in feeds]
        return Specimen(twin.path, options, feeds).copied_to(folder)


def _weights(*shape):
    seed = len(tf1.get_default_graph().get_operations())
    return tf.constant(np.random.default_rng(seed).normal(0, 0.5, shape), tf.float32)


def _dense(x, units, activation=tf.tanh):
    return activation(tf.nn.bias_add(x @ _weights(x.shape[-1], units), _weights(units)))


def over_sequences(folder, build, version=2):
    """Sizes that are all equal let a graph with its axes confused still run."""
    rng = np.random.default_rng(0)
    sizes = [(3, 4), (stacks.WIDTH, stacks.WIDTH), (1, 1)]
    feeds = [stacks.draw_feeds(rng, *size) for size in sizes]
    return _saved(folder, build, stacks.SPECS, feeds, version)


def bidirectional(x, lengths, **_):
    pair = cells.BasicLSTMCell(stacks.WIDTH), cells.GRUCell(stacks.WIDTH)
    return tf1.nn.bidirectional_dynamic_rnn(*pair, x, lengths, dtype=tf.float32)


def peephole_stack(x, state, **_):
    full = cells.LSTMCell(3, use_peepholes=True, cell_clip=0.5, num_proj=3, proj_clip=0.3)
    stack = cells.MultiRNNCell([full, cells.GRUCell(3)])
    start = tf.nest.map_structure(lambda size: state[:, :size], stack.state_size)
    y, final = tf1.nn.dynamic_rnn(stack, x, initial_state=start)
    return y[:, -1], final[0]


def keras_lstm(x, mask, **_):
    layer = tf_keras.layers.LSTM(stacks.WIDTH, return_sequences=True, return_state=True)
    return layer(x, mask=mask)


def keras_gru(x, **_):
    options = {"recurrent_activation": "hard_sigmoid", "go_backwards": True}
    return tf_keras.layers.GRU(stacks.WIDTH, **options)(x)


class GatedCell(cells.RNNCell):
    state_size = output_size = 32

    def call(self, x, h):
        keep, fresh = tf.split(_dense(tf.concat([x, h], 1) / 4, 64), 2, 1)
        h = keep * h + _dense(fresh / 4, 32)
        return h, h


def custom_cell(x, lengths, **_):
    return tf1.nn.dynamic_rnn(GatedCell(), x, lengths, dtype=tf.float32)


def masked_attention(x, lengths, **_):
    steps = tf.shape(x)[1]
    query = tf.tile(x[:, 0, None], [1, steps, 1])
    scores = _dense(_dense(_dense(tf.concat([query, x, query * x], -1), 40) / 4, 30), 1)
    live = tf.sequence_mask(lengths, steps)[:, None]
    return tf.nn.softmax(tf.where(live, tf.reshape(scores, [-1, 1, steps]) / 3, -1e9))


def target_attention(x, lengths, **_):
    """As in DIN, and then as the scale of a GRU's update gate, as in DIEN."""
    steps, width = tf.shape(x)[1], stacks.WIDTH
    query = tf.tile(x[:, 0, None], [1, steps, 1])
    hidden = _dense(tf.concat([query, x, query - x, query * x], -1), width, tf.identity)
    p = tf.sigmoid(hidden * _weights(width) + _weights(width))
    scores = _dense(_weights(width) * (1 - p) * hidden + p * hidden, 1, tf.sigmoid)
    scores = tf.where(
        tf.sequence_mask(lengths, steps)[:, None], tf.transpose(scores, [0, 2, 1]), 0.0
    )

    def step(h, inputs):
        row, score = inputs
        reset, update = tf.split(_dense(tf.concat([row, h], 1), 2 * width, tf.sigmoid), 2, 1)
        update *= score
        return (1 - update) * h + update * _dense(tf.concat([row, reset * h], 1), width)

    return tf.scan(step, (tf.transpose(x, [1, 0, 2]), tf.transpose(scores, [2, 0, 1])), x[:, 0])


def simple_rnn(x, lengths, **_):
    return tf1.nn.dynamic_rnn(
        cells.BasicRNNCell(stacks.WIDTH), x, tf.squeeze(lengths[:, None]), dtype=tf.float32
    )


def unrolled_stack(x, state, **_):
    width = stacks.WIDTH
    stack = cells.MultiRNNCell([cells.BasicLSTMCell(width), cells.GRUCell(width)])
    start = tf.nest.map_structure(lambda size: state[:, :size], stack.state_size)
    return tf1.nn.static_rnn(stack, [x[:, 0], x[:, -1]], start)


def normalised_layers(x, **_):
    width = stacks.WIDTH
    statistics = _weights(width), tf.abs(_weights(width)) + 0.5
    x = tf.tensordot(x, _weights(width, width), 1)
    x = tf.nn.relu(tf.nn.batch_normalization(x, *statistics, _weights(width), _weights(width), 0.1))
    x = _dense(x * _weights(width) + _weights(width), width, tf.nn.silu)
    moments = tf.nn.moments(x, [-1], keepdims=True)
    x = tf.nn.batch_normalization(x, *moments, _weights(width), _weights(width), 0.1)
    x = tf_keras.layers.LayerNormalization(epsilon=0.1)(_dense(x, width, tf.nn.leaky_relu))
    x = tf.nn.conv2d(x[:, None], _weights(1, 2, width, width), 1, "SAME")
    return tf1.nn.fused_batch_norm(x, *statistics, *statistics, is_training=False)[0]


def attention(folder, build):
    rng = np.random.default_rng(0)
    sizes = [(3, 4), (blocks.HEADS, blocks.WIDTH), (blocks.SIZE, blocks.SIZE), (1, 1)]
    return _saved(folder, build, blocks.specs(), [blocks.draw_feeds(rng, *size) for size in sizes])


def one_user(folder):
    """The user's rows are all equal, then all but one, and then the candidates' are too."""

    def build(history, profile, item):
        table = _weights(9, 8)
        keys = _dense(tf.gather(table, history), 8)
        query = tf.gather(table, item)
        weights = tf.nn.softmax(tf.matmul(query[:, None], keys, transpose_b=True))
        return _dense(tf.concat([profile, (weights @ keys)[:, 0], query], 1) / 4, 128)

    rows = 16
    specs = {"history": ("int32", [None, rows]), "profile": ("float32", [None, 64])}
    rng = np.random.default_rng(0)
    equal = {
        "history": rng.integers(0, 8, (1, rows), "int32").repeat(rows, 0),
        "profile": rng.normal(size=(1, 64)).astype("float32").repeat(rows, 0),
        "item": rng.integers(0, 9, rows, "int32"),
    }
    nearly = equal | {"history": equal["history"] + np.eye(rows, k=1 - rows, dtype="int32")}
    feeds = [equal, nearly, equal | {"item": np.ones(rows, "int32")}]
    return _saved(folder, build, specs | {"item": ("int32", [None])}, feeds)


def retrieval(x, **_):
    width = stacks.WIDTH
    heads = tf.nn.relu(tf.einsum("btd,dhe->bthe", x, _weights(width, 2, 3)) + _weights(2, 3))
    queries = tf.einsum("bthe,hed->btd", heads, _weights(2, 3, width))[:, 0] + x[:, 0]
    scores = tf.matmul(queries, _weights(9, width), transpose_b=True) + _weights(9)
    return tf.math.top_k(scores, 3)


def interactions(x, **_):
    width = stacks.WIDTH
    fields = [_dense(x[:, 0], width) for _ in range(3)]
    stacked = tf.stack(fields, 1)
    dots = tf.reshape(stacked @ tf.transpose(stacked, [0, 2, 1]), [-1, 9])
    pairs = [(a @ _weights(width, width)) * b for a, b in itertools.combinations(fields, 2)]
    mixture = tf.reduce_sum(stacked * _dense(x[:, 0], 3)[:, :, None], 1)
    return tf.gather(dots, [3, 6, 7], axis=1), tf.concat(pairs, 1), mixture


def lookups(folder, *each, join=list):
    """A plain batch, one with no ids, and ones with a negative id and an id past the table."""
    feeds = list(each[0].batches())[1:5]
    return _saved(
        folder, lambda **parts: join([one.build(**parts) for one in each]), each[0].specs(), feeds
    )


def feature_columns(folder, source_type, kinds, seed=0):
    maker = columns.Columns(random.Random(seed))
    categorical = [kind(maker) for kind in kinds]
    deep = [maker.standardised(), maker.embedded(categorical[0])]
    deep += map(columns.fc.indicator_column, categorical[1:])
    source = source_type(maker)

    def build(**feeds):
        features = source.features(feeds, deep)
        wide = columns.fc.linear_model(features, categorical[-2:], 2)
        return columns.fc.input_layer(features, deep), wide

    return _saved(folder, build, source.specs(), [source.feed(rows) for rows in (5, 1, 2)])


def _looped_lookup(vocabulary):
    """A table, a partitioned variable and one of strings, a loop, a branch and a call."""
    words = tf1.placeholder("string", [None], name="words")
    pairs = tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1)
    cut = tf1.fixed_size_partitioner(2)
    weights = tf1.get_variable("weights", [4, 2], initializer=tf.ones_initializer, partitioner=cut)
    rows = tf.gather(weights, tf.lookup.StaticHashTable(pairs, 0).lookup(words))

    def step(total, row):
        with tf.control_dependencies([tf.debugging.Assert(row[0] < 9, [row])]):
            return tf.cond(row[0] > 0, lambda: total + row, lambda: tf.function(tf.tanh)(total))

    return {"words": words}, {"sums": tf.scan(step, rows), "tag": tf.identity(tf1.Variable("t"))}


def _vocabulary_in(folder):
    folder.mkdir()
    (folder / "words.txt").write_text("red\ngreen\n東京\n")
    return str(folder / "words.txt")


def session_model(folder, form, version):
    path, feeds = folder / "model", [{"words": np.array(["red", "plum", "東京"], object)}]
    with tf.Graph().as_default(), dialect(version), tf1.Session() as session:
        inputs, outputs = _looped_lookup(_vocabulary_in(folder))
        session.run(tf1.global_variables_initializer())
        if form == "checkpoint":
            tf1.train.Saver().save(session, str(path), write_state=False)
            names = {"inputs": ["words:0"], "outputs": [t.name for t in outputs.values()]}
            return Specimen(folder / "model.meta", names, feeds)
        builder = tf1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": tf1.saved_model.predict_signature_def(inputs, outputs)},
            tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf1.tables_initializer(),
        )
        builder.save()
    (folder / "words.txt").unlink()
    specimen = Specimen(path, {}, feeds)
    if form == "text":
        (path / "saved_model.pbtxt").write_text(text_format.MessageToString(specimen.read()[0]))
        (path / "saved_model.pb").unlink()
    return specimen


def text_module(folder):
    """As TensorFlow 2 saves it: functions, an asset, and ragged tensors of strings."""
    module = tf.Module()
    pairs = tf.lookup.TextFileInitializer(_vocabulary_in(folder), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticVocabularyTable(pairs, 2)
    module.vectors = tf.Variable(np.eye(5, 3, dtype=np.float32))

    def serve(text, lengths):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(text, "utf-8"), ",", ""))
        letters = tf.strings.unicode_decode(text, "UTF-8")
        return {
            "pooled": tf.reduce_mean(tf.gather(module.vectors, module.table.lookup(words)), 1),
            "pairs": tf.strings.ngrams(words, 2).to_tensor(),
            "letters": tf.reverse_sequence(letters.to_tensor(), lengths, 1),
            "starts": tf.strings.substr(text, lengths * 0, lengths, unit="UTF8_CHAR"),
        }

    specs = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)]
    signature = tf.function(serve, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder / "model"), signature)
    (folder / "words.txt").unlink()
    feed = {"text": np.array(["Red, green plum", "東京"], object), "lengths": np.int32([3, 1])}
    return Specimen(folder / "model", {}, [feed])


def sparse_ops(folder):
    def build(indices, shape, splits, ids, weights):
        matrix = tf.sparse.reorder(tf.SparseTensor(indices, weights, shape))
        rows = tf.RaggedTensor.from_row_splits(ids, splits, validate=False)
        joined = tf.sparse.concat(1, [matrix, tf.sparse.softmax(matrix)])
        return [
            tf.sparse.to_dense(tf.sparse.reshape(tf.sparse.add(joined, joined), [-1])),
            tf.sparse.sparse_dense_matmul(matrix, _weights(9, 2)),
            tf.sparse.reduce_sum(tf.sparse.slice(matrix, [1, 0], shape), 1),
            tf.gather(rows, indices[:, 0]).to_tensor(),
            tf.sparse.cross_hashed([rows.to_sparse()] * 2, 7).values,
        ]

    return _saved(folder, build, Lookup().specs(), [next(Lookup().batches())])


def seeds_for_each_of(specimens, total):
    """FUSELINE_MUTATIONS sets another total, for a long run."""
    return range(-(-int(os.environ.get("FUSELINE_MUTATIONS", total)) // len(specimens)))


def dense_ids(folder, build):
    return _saved(folder, build, dense_lookups.SPECS, dense_lookups.good_feeds())


def _with(function, *arguments, **options):
    return lambda folder: function(folder, *arguments, **options)


_SAFE = functools.partial(Lookup, safe=True)

# For each, an op that it fuses into, and how to save it in a folder.
FUSABLE = {
    "bidirectional_frames": ("DynamicLSTM", _with(over_sequences, bidirectional, 1)),
    "bidirectional_functions": ("DynamicGRU", _with(over_sequences, bidirectional)),
    "peephole_stack": ("DynamicLSTM", _with(over_sequences, peephole_stack, 1)),
    "keras_lstm": ("DynamicLSTM", _with(over_sequences, keras_lstm)),
    "keras_gru": ("DynamicGRU", _with(over_sequences, keras_gru)),
    "custom_cell": ("Dense", _with(over_sequences, custom_cell, 1)),
    "masked_attention": ("RepeatedDense", _with(over_sequences, masked_attention)),
    "target_attention": ("Dice", _with(over_sequences, target_attention)),
    "simple_rnn": ("DynamicRNN", _with(over_sequences, simple_rnn)),
    "unrolled_stack": ("DynamicLSTM", _with(over_sequences, unrolled_stack)),
    "normalised_layers": ("LayerNorm", _with(over_sequences, normalised_layers)),
    "transposed_heads": ("Attention", _with(attention, blocks.bert)),
    "concatenated_heads": ("Attention", _with(attention, blocks.concatenated_heads)),
    "last_real_step": ("Attention", _with(attention, blocks.last_real_step)),
    "one_user": ("Dense", one_user),
    "retrieval": ("TopKProduct", _with(over_sequences, retrieval)),
    "interactions": ("PairwiseDots", _with(over_sequences, interactions)),
    "sharded_lookup": (
        "EmbeddingBag",
        _with(lookups, Lookup(combiner="sqrtn", weighted=True, shards=2, max_norm=1.7)),
    ),
    "safe_lookup": ("EmbeddingBag", _with(lookups, _SAFE(form="rank3", weighted=True))),
    "ragged_lookups": (
        "EmbeddingBagGroup",
        _with(
            lookups,
            _SAFE(form="ragged", default_id=4, shards=2, partition="mod"),
            _SAFE(form="ragged", combiner="sum", fast=True),
            join=lambda bags: tf.concat(bags, 1),
        ),
    ),
    "padded_lookups": ("EmbeddingBag", _with(dense_ids, dense_lookups.every_pooling)),
    "one_id_lookups": ("EmbeddingBagGroup", _with(dense_ids, dense_lookups.every_join)),
    "hashed_lookups": ("TableEntries", _with(dense_ids, dense_lookups.hashed_lookups)),
    "one_hot_product": ("EmbeddingBagGroup", _with(dense_ids, dense_lookups.one_hot_layer)),
    "example_columns": (
        "CrossIds",
        _with(feature_columns, columns.FromExamples, columns.CATEGORICAL[1::4]),
    ),
    "tensor_columns": (
        "MultiHot",
        _with(feature_columns, columns.FromTensors, columns.CATEGORICAL[::-2][:4]),
    ),
}

EVERY_KIND = {name: save for name, (_, save) in FUSABLE.items()} | {
    "saved_frames": _with(session_model, "binary", 1),
    "saved_functions": _with(session_model, "binary", 2),
    "saved_text": _with(session_model, "text", 2),
    "checkpoint": _with(session_model, "checkpoint", 1),
    "text_module": text_module,
    "sparse_ops": sparse_ops,
}
