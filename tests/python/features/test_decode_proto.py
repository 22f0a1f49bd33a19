"""DecodeProtoV2, against TensorFlow."""

import random

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, message_factory, text_format, timestamp_pb2
from oracle import Twin, compare

Field = descriptor_pb2.FieldDescriptorProto

# For each type of field: the dtypes that it can be read as, and some of its values.
TYPES = {
    "double": (["float64"], [-0.0, 1e300, float("nan")]),
    "float": (["float32", "float64"], [0.1, float("-inf"), 1e-45]),
    "int64": (["int64"], [-(2**63), 2**63 - 1, 0]),
    "uint64": (["uint64"], [2**64 - 1, 1]),
    "int32": (["int32", "int64"], [-(2**31), 2**31 - 1, -1]),
    "fixed64": (["uint64"], [2**64 - 1, 7]),
    "fixed32": (["uint32", "uint64"], [2**32 - 1, 7]),
    "bool": (["bool"], [True, False]),
    "string": (["string"], ["é", "", "word"]),
    "bytes": (["string"], [b"\0\1", b"x" * 200]),
    "uint32": (["uint32", "uint64"], [2**32 - 1, 0]),
    "enum": (["int32"], [-4, 3]),
    "sfixed32": (["int32", "int64"], [-(2**31), 5]),
    "sfixed64": (["int64"], [-(2**63), 5]),
    "sint32": (["int32", "int64"], [-(2**31), 2**31 - 1]),
    "sint64": (["int64"], [-(2**63), 2**63 - 1]),
}
DEFAULTS = {"string": "none", "bytes": "none", "bool": "true", "enum": "LOW"}


def descriptors():
    """A message with a single, a repeated and a packed field of each type, and a few others."""
    file = text_format.Parse(
        """name: "test.proto" package: "test"
        enum_type {
          name: "Level" value { name: "HIGH" number: 3 } value { name: "LOW" number: -4 }
        }
        message_type {
          name: "All"
          field { name: "inner" number: 100 label: LABEL_REPEATED type_name: "All" }
          field { name: "pair" number: 101 label: LABEL_REPEATED type: TYPE_GROUP
                  type_name: "Pair" }
          nested_type { name: "Pair" field { name: "a" number: 1 type: TYPE_INT32 } }
          extension_range { start: 200 end: 300 }
        }
        extension { name: "extra" number: 200 type: TYPE_INT32 extendee: "All" }""",
        descriptor_pb2.FileDescriptorProto(),
    )
    fields = file.message_type[0].field
    for kind in TYPES:
        for form in ("one", "many", "packed"):
            field = fields.add(name=f"{form}_{kind}", number=len(fields) + 1)
            field.type = Field.Type.Value(f"TYPE_{kind.upper()}")
            field.label = Field.LABEL_OPTIONAL if form == "one" else Field.LABEL_REPEATED
            if kind == "enum":
                field.type_name = "Level"
            if form == "one":
                field.default_value = DEFAULTS.get(kind, "9")
            if form == "packed" and kind not in ("string", "bytes"):
                field.options.packed = True
    return file


FILE = descriptors()
SOURCE = b"bytes://" + descriptor_pb2.FileDescriptorSet(file=[FILE]).SerializeToString()
All = message_factory.GetMessages([FILE])["test.All"]


def random_message(rng):
    message = All()
    for kind, (_, values) in TYPES.items():
        if rng.random() < 0.5:
            setattr(message, f"one_{kind}", rng.choice(values))
        for form in ("many", "packed"):
            getattr(message, f"{form}_{kind}").extend(rng.choices(values, k=rng.randrange(3)))
    for _ in range(rng.randrange(3)):
        message.inner.add(one_int32=rng.randrange(9))
        message.pair.add(a=rng.randrange(9))
    return message


def decoder(widest=False, **options):
    fields = {"inner": "string", "pair": "string", "test.extra": "int32"}
    for kind, (dtypes, _) in TYPES.items():
        fields |= {f"{form}_{kind}": dtypes[-widest] for form in ("packed", "one", "many")}
    return lambda x: tf.io.decode_proto(
        x, "test.All", list(fields), list(fields.values()), SOURCE, **options
    )


def strings(*items):
    return np.array(items, object)


@pytest.mark.parametrize("options", [{}, {"widest": True}, {"sanitize": True}])
def test_every_type_of_field(options):
    rng = random.Random(0)
    messages = [random_message(rng).SerializeToString() for _ in range(5)]
    extension = b"\xc0\x0c\x2a"
    with Twin(decoder(**options), x=("string", None)) as twin:
        assert twin.check(x=strings(*messages, b"").reshape(2, 3))
        assert twin.check(x=np.array(messages[0] + extension, object))
        assert twin.check(x=strings(b"".join(messages)))  # The last of a single field counts.
        assert twin.check(x=strings()) is None


def test_text_form():
    rng = random.Random(1)
    texts = [text_format.MessageToString(random_message(rng)).encode() for _ in range(3)]
    with Twin(decoder(message_format="text"), x=("string", [None])) as twin:
        assert twin.check(x=strings(*texts, b""))
        for bad in (b"unknown: 1", b"one_int32: 1.5", b"inner {"):
            assert twin.check(x=strings(bad)) is None
        with pytest.raises(fuseline.errors.InvalidArgumentError, match=r"message 1.*too deep"):
            twin.run(twin.fused, x=strings(b"", b"inner {" * 100_000))


def test_unusual_and_damaged_bytes():
    def decode(x):
        names = ["one_double", "many_int64", "one_int32", "one_string", "pair"]
        dtypes = ["float64", "int64", "int32", "string", "string"]
        return tf.io.decode_proto(x, "test.All", names, dtypes, SOURCE)

    accepted = [
        b"\x18\x01",  # The wrong wire type, which is skipped.
        b"\x52\x02\x01\x02\x50\x03",  # Packed, and then not.
        b"\x7a\x02\x01\x02",  # A single field, packed.
        b"\x78" + b"\xff" * 9 + b"\x01",
        b"\xfb\x07\x08\x01\xfc\x07",  # An unknown group.
    ]
    refused = [
        b"\x00",
        b"\x0c",
        b"\x0f",
        b"\x78\x80",
        b"\x78" + b"\xff" * 10 + b"\x01",
        b"\x52\x01\x80",
        b"\x1a\x03abc",
        b"\xda\x01\x05ab",
        b"\xab\x06\x08\x01",
        b"\xfb\x07" * 200 + b"\xfc\x07" * 200,
    ]
    whole = random_message(random.Random(2)).SerializeToString()
    with Twin(decode, x=("string", [None])) as twin:
        for message in accepted:
            assert twin.check(x=strings(message)), message
        for message in refused:
            assert twin.check(x=strings(message)) is None, message
        for size in range(0, len(whole), 7):
            twin.check(x=strings(whole[:size]))


def test_built_in_types():
    def decode(example, tensor, time):
        features = tf.io.decode_proto(example, "tensorflow.Example", ["features"], ["string"])
        names, dtypes = ["dtype", "tensor_shape", "float_val"], ["int32", "string", "float32"]
        return [
            tf.io.decode_proto(features[1][0], "tensorflow.Features", ["feature"], ["string"]),
            tf.io.decode_proto(tensor, "tensorflow.TensorProto", names, dtypes, b""),
            tf.io.decode_proto(time, "google.protobuf.Timestamp", ["seconds"], ["int64"]),
        ]

    example = tf.train.Example(
        features={"feature": {"a": tf.train.Feature(int64_list={"value": [1]})}}
    )
    messages = example, tf.make_tensor_proto([1.5]), timestamp_pb2.Timestamp(seconds=-3)
    compare(decode, *(strings(message.SerializeToString()) for message in messages))


@pytest.mark.parametrize(
    ("message_type", "field", "dtype", "source", "cause"),
    [
        ("test.All", "one_int32", "int32", "/etc/descriptors", "is the file.*bytes://"),
        ("tensorflow.GraphDef", "version", "int32", "local://", "not built in.*bytes://"),
        ("test.All", "one_int32", "int32", b"bytes://\xff", "FileDescriptorSet"),
        ("test.None", "one_int32", "int32", SOURCE, "no message type 'test.None'"),
        ("test.All", "two", "int32", SOURCE, "no field 'two'"),
        ("test.All", "one_int64", "int32", SOURCE, "one_int64 is of type int64"),
        ("test.All", "one_enum", "int64", SOURCE, "one_enum is of type enum"),
    ],
    ids=range(7),
)
def test_refused_at_load(message_type, field, dtype, source, cause):
    with pytest.raises(fuseline.errors.OpError, match=cause):
        Twin(
            lambda x: tf.io.decode_proto(x, message_type, [field], [dtype], source),
            x=("string", [None]),
        )
