"""A listwise ranker behind each of TensorFlow Ranking's formats, and queries for it."""

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2, text_format
from tensorflow_serving.apis import input_pb2

tf1 = tf.compat.v1

LIST_FORMATS = ["ExampleListWithContext", "ExampleInExample"]
FORMATS = [*LIST_FORMATS, "SequenceExample"]
CONTEXT = {"boost": tf.io.FixedLenFeature([1], "float32"), "words": tf.io.VarLenFeature("string")}
DOCUMENT = {
    "clicks": tf.io.FixedLenFeature([1], "float32", [0.0]),
    "place": tf.io.FixedLenFeature([2], "int64", [0, 0]),
    "title": tf.io.VarLenFeature("string"),
}

QUERY = {"boost": 2.0, "words": ["red", "shoes"]}
DOCUMENTS = [
    {"clicks": 1.0, "place": [1, 2], "title": ["red"]},
    {"clicks": 4.0, "place": [0, 3], "title": ["blue", "shoes"]},
    {"clicks": -2.0, "place": [5, 1], "title": []},
]

_DESCRIPTORS = """file { name: "list.proto" syntax: "proto3" message_type { name: "List"
    field { name: "examples" number: 1 type: TYPE_BYTES label: LABEL_REPEATED }
    field { name: "context" number: 2 type: TYPE_BYTES } } }"""


def _unpack(records, format):
    """Each list's context, its documents with "" as padding, and their number."""
    if format == "ExampleInExample":
        spec = {
            "serialized_context": tf.io.FixedLenFeature([1], "string"),
            "serialized_examples": tf.io.VarLenFeature("string"),
        }
        outer = tf.io.parse_example(records, spec)
        documents = outer["serialized_examples"]
        sizes = tf.RaggedTensor.from_sparse(documents).row_lengths()
        return outer["serialized_context"], tf.sparse.to_dense(documents, ""), sizes
    source = text_format.Parse(_DESCRIPTORS, descriptor_pb2.FileDescriptorSet()).SerializeToString()
    sizes, (context, documents) = tf.io.decode_proto(
        records, "List", ["context", "examples"], ["string", "string"], b"bytes://" + source
    )
    return context, documents, sizes[:, 1]


def _parse(records, format, list_size):
    """The context's features, the documents' with one row for each, and a mask."""
    if format == "SequenceExample":
        lists = DOCUMENT | {
            key: tf.io.FixedLenSequenceFeature(DOCUMENT[key].shape, DOCUMENT[key].dtype)
            for key in ("clicks", "place")
        }
        context, steps, sizes = tf.io.parse_sequence_example(records, CONTEXT, lists)
        mask = tf.sequence_mask(sizes["clicks"])
        flat = {key: tf.reshape(steps[key], [-1, *lists[key].shape]) for key in ("clicks", "place")}
        title = steps["title"]
        flat["title"] = tf.sparse.reshape(title, [tf.size(mask, "int64"), title.dense_shape[2]])
        return context, flat, mask
    context, documents, sizes = _unpack(records, format)
    if list_size:
        missing = list_size - tf.shape(documents)[1]
        documents = tf.cond(
            missing < 0,
            lambda: documents[:, :list_size],
            lambda: tf.pad(documents, [[0, 0], [0, missing]], constant_values=""),
        )
    return (
        tf.io.parse_example(tf.reshape(context, [-1]), CONTEXT),
        tf.io.parse_example(tf.reshape(documents, [-1]), DOCUMENT),
        tf.sequence_mask(sizes, tf.shape(documents)[1]),
    )


def scores(records, format, list_size=None):
    """Each score depends on all the documents of its list."""

    def letters(words):
        return tf.reduce_sum(tf.cast(tf.strings.length(tf.sparse.to_dense(words)), "float32"), 1)

    context, documents, mask = _parse(records, format, list_size)
    own = documents["clicks"][:, 0] + letters(documents["title"])
    own += tf.cast(documents["place"][:, 0] - 2 * documents["place"][:, 1], "float32")
    own = tf.where(mask, tf.reshape(own, tf.shape(mask)), 0)
    query = context["boost"] + letters(context["words"])[:, None]
    return own * query + tf.reduce_sum(own, 1, keepdims=True)


def flat_ids(records):
    """The query and its documents each have an id, and the result has no axis for the list."""
    context, documents, _ = _unpack(records, FORMATS[0])
    spec = {"id": tf.io.FixedLenFeature([], "int64", 0)}
    query, own = (
        tf.io.parse_example(tf.reshape(each, [-1]), spec)["id"] for each in (context, documents)
    )
    return 100 * query + own


def signatures():
    """For `save_model`: one for each format, one that makes each list four long, and flat_ids."""
    records = tf1.placeholder("string", [None])
    outputs = {format: scores(records, format) for format in FORMATS}
    outputs["four"] = scores(records, FORMATS[0], 4)
    outputs["flat_ids"] = flat_ids(records)
    return {name: ({"lists": records}, {"scores": y}) for name, y in outputs.items()}


def expected(query=QUERY, documents=DOCUMENTS):
    own = np.float32(
        [
            each.get("clicks", 0)
            + len("".join(each.get("title", [])))
            + np.dot(each.get("place", [0, 0]), [1, -2])
            for each in documents
        ]
    )
    return (own * (query["boost"] + len("".join(query.get("words", [])))) + own.sum()).tolist()


def by_feature(query=QUERY, documents=DOCUMENTS):
    """The whole query as one row."""
    return query | {key: [each[key] for each in documents] for key in documents[0]}


def _feature(key, value):
    values = np.ravel(np.array(value, object)).tolist()
    if key in ("boost", "clicks", "place", "id"):
        return {"int64_list" if key in ("place", "id") else "float_list": {"value": values}}
    return {"bytes_list": {"value": [v.encode() if isinstance(v, str) else v for v in values]}}


def example(features):
    by_key = {key: tf.train.Feature(**_feature(key, value)) for key, value in features.items()}
    return tf.train.Example(features={"feature": by_key})


def serialized(format, query=QUERY, documents=DOCUMENTS):
    examples = [example(each) for each in documents]
    if format == "SequenceExample":
        lists = {
            key: tf.train.FeatureList(feature=[e.features.feature[key] for e in examples])
            for key in DOCUMENT
        }
        record = tf.train.SequenceExample(
            context=example(query).features, feature_lists={"feature_list": lists}
        )
    elif format == "ExampleInExample":
        record = example(
            {
                "serialized_context": [example(query).SerializeToString()],
                "serialized_examples": [each.SerializeToString() for each in examples],
            }
        )
    else:
        record = input_pb2.ExampleListWithContext(examples=examples, context=example(query))
    return record.SerializeToString()
