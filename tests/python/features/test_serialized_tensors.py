"""tf.io.parse_tensor."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from arrays.single_op import Fed, Random, answers, refuses
from oracle import Twin, compare


def fed(message):
    return Fed(np.array(message, object))


@pytest.mark.parametrize("dtype", [*Random.DTYPES, "uint8"])
def test_both_encodings(dtype):
    for shape in ([], [0, 2], [2, 3]):
        values = Random(0).values(shape, dtype)
        listed = tf.make_tensor_proto(values.ravel().tolist()[:1], tf.as_dtype(values.dtype), shape)
        for message in (tf.io.serialize_tensor(values).numpy(), listed.SerializeToString()):
            answers("ParseTensor", serialized=fed(message), out_type=tf.as_dtype(values.dtype))


def test_strings_outlive_the_parsed_tensor():
    def build(message):
        words = tf.io.parse_tensor(message, "string")[::-1]
        return tf.strings.join([words, tf.io.parse_tensor(message, "string")])

    compare(build, tf.io.serialize_tensor([b"a" * 100, b"", b"cd"]).numpy())


def test_damage_and_other_dtypes_are_bad_arguments():
    message = tf.io.serialize_tensor(np.float32([1, 2])).numpy()
    for bad in (b"", b"text", message[:-1], tf.io.serialize_tensor([1, 2]).numpy()):
        refuses("ParseTensor", serialized=fed(bad), out_type=tf.float32)
    refuses("ParseTensor", serialized=fed([message]), out_type=tf.float32)


def test_a_few_bytes_cannot_ask_for_all_memory():
    huge = tf.make_tensor_proto(1.0)
    huge.tensor_shape.dim.add(size=2**40)
    with (
        Twin(lambda x: tf.io.parse_tensor(x, "float32"), x=("string", [])) as twin,
        pytest.raises(fuseline.errors.ResourceExhaustedError),
    ):
        twin.run(twin.fused, x=np.array(huge.SerializeToString(), object))
