"""Graphs that write variables, run call after call in TensorFlow and in Fuseline's sessions."""

import contextlib

import tensorflow as tf
from oracle import Twin

tf1 = tf.compat.v1


@contextlib.contextmanager
def stream(build, /, **options):
    """A Twin whose `fused` and `unfused` are sessions, so that each `check` follows the last."""
    with Twin(build, **options) as twin:
        twin.fused, twin.unfused = twin.fused.session(), twin.unfused.session()
        yield twin


def variable(value, dtype=None, resource=True, **options):
    return tf1.Variable(value, dtype=dtype, use_resource=resource, **options)


def read_after(update, v):
    """A copy of `v`. A reference variable is otherwise read only when it is used."""
    with tf.control_dependencies([update]):
        return tf.raw_ops.DeepCopy(x=v.read_value())
