"""One SavedModel with something for each kind of record, and calls that reach all of it."""

import numpy as np
import tensorflow as tf

WORDS = [f"word{i}" for i in range(200)]
_rng = np.random.default_rng(0)
_X = _rng.normal(size=(3, 16)).astype("f")
_WORDS = np.array([b"word7", b"other", b"word199"], object)
_IDS = np.int64([3, 199, 1000])


def _example(**features):
    example = tf.train.Example()
    for name, values in features.items():
        example.features.feature[name].float_list.value.extend(values)
    return example.SerializeToString()


# In the order of one session.
CALLS = [
    ("serving_default", {"words": _WORDS, "x": _X}),
    ("serving_default", {"words": _WORDS[:1], "x": -abs(_X[:1])}),
    ("names", {"ids": _IDS}),
    ("vectors", {"ids": _IDS}),
    ("constants", {"ids": _IDS[:2]}),
    ("examples", {"records": np.array([_example(size=[2.5]), _example()], object)}),
    ("peek", {"ids": _IDS}),
    ("learn", {"ids": _IDS[:2]}),
    ("peek", {"ids": _IDS}),
    ("forget", {"ids": _IDS[:1]}),
    ("peek", {"ids": _IDS}),
    ("restart", {"ids": _IDS[1:]}),
    ("peek", {"ids": _IDS}),
]


def _normal(rng, *shape):
    return rng.normal(0, 0.3, shape).astype("f")


def save_everything(folder):
    rng = np.random.default_rng(1)
    folder.parent.mkdir(exist_ok=True)
    vocabulary = folder.with_name("words.txt")
    vocabulary.write_text("\n".join(WORDS))
    lookup = tf.lookup
    numbers = np.arange(len(WORDS))

    root = tf.Module()
    root.asset = tf.saved_model.Asset(vocabulary)
    columns = tf.string, lookup.TextFileIndex.WHOLE_LINE, tf.int64, lookup.TextFileIndex.LINE_NUMBER
    root.ids = lookup.StaticHashTable(lookup.TextFileInitializer(root.asset, *columns), 0)
    names = lookup.KeyValueTensorInitializer(numbers.astype("i4") - 5, WORDS)
    root.names = lookup.StaticHashTable(names, "none")
    root.vectors = lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.5, 0.25])
    root.vectors.insert(numbers, _normal(rng, len(WORDS), 2))
    root.pairs = lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, [-1, -1], [-2, -2], 16)
    root.pairs.insert(np.int64([[3, 3], [199, 0]]), np.int64([7, 8]))
    root.seen = lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    root.seen.insert(np.int64([1000]), np.int64([5]))
    root.embedding = tf.Variable(_normal(rng, len(WORDS), 16))
    root.kernel = tf.Variable(_normal(rng, 16, 32))
    root.calls = tf.Variable(0)
    root.counts = tf.Variable(tf.zeros([len(WORDS)]))

    def score(words, x):
        rows = tf.gather(root.embedding, root.ids.lookup(words))
        y = tf.nn.leaky_relu((rows + x) @ root.kernel, 0.125)
        y = tf.cond(tf.reduce_max(x) > 0, lambda: tf.tanh(y) * 2 + y, lambda: -y)
        return {"y": tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y / 2), (0, y))[1]}

    def constants(ids):
        kinds = [tf.bool, tf.int8, tf.uint16, tf.float16, tf.float64]
        many = np.arange(1100) % 100
        tables = {kind.name: tf.constant(many.astype(kind.as_numpy_dtype)) for kind in kinds}
        tables["string"] = tf.constant(WORDS)
        picked = {name: tf.gather(table, ids) for name, table in tables.items()}
        return picked | {"asset": tf.strings.length(tf.io.read_file(root.asset))}

    def examples(records):
        size = tf.io.FixedLenFeature([], tf.float32, 1.5)
        tags = tf.io.VarLenFeature(tf.string)
        parsed = tf.io.parse_example(records, {"size": size, "tags": tags})
        return {"size": parsed["size"], "tags": parsed["tags"].dense_shape}

    def learn(ids):
        root.counts.scatter_add(tf.IndexedSlices(tf.ones_like(ids, tf.float32), ids))
        root.seen.insert(ids, ids * 2)
        return {"calls": root.calls.assign_add(1)}

    def forget(ids):
        root.seen.remove(ids)
        return {"size": root.seen.size()}

    def restart(ids):
        tf.raw_ops.LookupTableImportV2(
            table_handle=root.seen.resource_handle, keys=ids, values=-ids
        )
        return {"size": root.seen.size()}

    def peek(ids):
        counts = tf.gather(root.counts, ids % len(WORDS))
        return {"calls": root.calls + 0, "counts": counts, "seen": root.seen.lookup(ids)}

    def vectors(ids):
        return {
            "rows": root.vectors.lookup(ids),
            "pairs": root.pairs.lookup(tf.stack([ids] * 2, 1)),
        }

    ids = tf.TensorSpec([None], tf.int64)
    strings = tf.TensorSpec([None], tf.string)
    functions = {
        "serving_default": (score, strings, tf.TensorSpec([None, 16])),
        "names": (lambda ids: {"names": root.names.lookup(tf.cast(ids, tf.int32))}, ids),
        "examples": (examples, strings),
        "unsupported": (lambda x: {"y": tf.linalg.det(x)}, tf.TensorSpec([2, 2])),
    }
    functions |= {f.__name__: (f, ids) for f in (constants, vectors, learn, forget, restart, peek)}
    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(*specs)
        for name, (function, *specs) in functions.items()
    }
    rows = tf.RaggedTensorSpec([None, None])
    root.ragged = tf.function(
        lambda rows: {"y": rows * 2, "z": rows.to_sparse()}, [rows], autograph=False
    )
    tf.saved_model.save(root, str(folder), signatures)
    vocabulary.unlink()
    return folder


def answers(model, calls):
    """The dense outputs of each call of one session."""
    session = model.session()
    results = [session.run(inputs, signature=name) for name, inputs in calls]
    return [{k: v for k, v in each.items() if isinstance(v, np.ndarray)} for each in results]
