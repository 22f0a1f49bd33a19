"""Ops on 16-bit floats whose answer jumps if a step is not rounded as TensorFlow rounds it."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, compare

raw = tf.raw_ops
pytestmark = pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
TENTHS = np.float32(np.arange(-60, 61) / 10)


def test_quotients_and_remainders(dtype):
    def build(x, y):
        x, y = tf.cast(x, dtype), tf.cast(y, dtype)
        return [op(x=x, y=y) for op in (raw.FloorDiv, raw.TruncateDiv, raw.FloorMod)]

    compare(build, TENTHS[:, None], TENTHS[TENTHS != 0], rtol=0, atol=0)


def test_ranges(dtype):
    def build(bounds):
        start, limit, delta = tf.unstack(tf.cast(bounds, dtype))
        return raw.Range(start=start, limit=limit, delta=delta)

    rng = np.random.default_rng(0)
    with Twin(build, bounds=("float32", [3])) as twin:
        assert twin.check(bounds=np.float32([0, 3000, 1.1]), rtol=1e-6, atol=0)
        for _ in range(300):
            bounds = np.float32([*sorted(rng.choice(TENTHS, 2)), rng.choice([0.1, 0.3, 0.7])])
            assert twin.check(bounds=bounds, rtol=1e-6, atol=1e-6) is not None
