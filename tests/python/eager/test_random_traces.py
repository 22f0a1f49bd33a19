"""Seeded random programs, with dynamic sizes and control flow: eager, traced and in TensorFlow."""

import fuseline
import numpy as np
import pytest

WIDTH = 4
W = np.random.default_rng(0).normal(size=(2 * WIDTH, WIDTH)).astype(np.float32) / 2

# Each gives a matrix of the same width. `x` is the current one, `y` another, and `n` an integer.
SAME_ROWS = """
tf.nn.relu(x @ W[:4] + W[4])
tf.nn.gelu(tf.nn.bias_add(tf.matmul(x, W[4:], transpose_b=True), W[0]))
tf.nn.silu(tf.concat([x, tf.sin(x)], 1) @ W)
tf.nn.softmax(x, 0) + tf.nn.l2_normalize(x + 3, 1)
tf.nn.softmax(tf.einsum("id,jd->ij", x, y)) @ y
tf.clip_by_value(x, -1, W[0] + 2) * tf.ones_like(x)
x - tf.reduce_sum(x, 0) / tf.cast(tf.size(x) + 1, tf.float32)
tf.where(tf.sequence_mask(tf.range(tf.shape(x)[0]) + n, 4), x, -x)
tf.cumsum(tf.reverse(x, [0]), reverse=True) / 4
tf.math.top_k(x).values + tf.one_hot(tf.range(tf.shape(x)[0]) % 5, 4)
tf.stack(tf.unstack(x, axis=1)[::-1], 1) + tf.zeros([tf.shape(x)[0], 1])
tf.concat(tf.split(x, [1, -1], 1)[::-1], 1) + tf.fill(tf.shape(x), 0.5)
tf.reshape(tf.transpose(x), tf.shape(x)) + y[n % tf.shape(y)[0]]
x + tf.gather_nd(x, tf.ones([tf.shape(x)[0], 1], tf.int32), batch_dims=1)[:, None]
x * tf.convert_to_tensor([y[0, 0], 1, tf.cast(n, tf.float32), -1])
"""
OTHER_ROWS = """
tf.concat([x, y], 0)
x[n:]
x[: -n - 1 : -1]
x[:: n + 1]
tf.boolean_mask(x, x[:, 0] > 0.1)
tf.boolean_mask(tf.stack([x, -x]), tf.stack([x[:, 1] > 0.1, x[:, 2] > 0.1]))
tf.pad(x, [[n, 1], [0, 0]], constant_values=0.25)
tf.tile(x, [2, 1])[1:]
tf.slice(y, [0, 0], [tf.minimum(tf.shape(x)[0], tf.shape(y)[0]), -1])
tf.math.unsorted_segment_sum(x, tf.range(tf.shape(x)[0]) % (n + 1), n + 2)
tf.broadcast_to(tf.reduce_sum(x, 0), [n, 4])
"""


def expression(rng, keeps_rows):
    lines = (SAME_ROWS if keeps_rows or rng.random() < 0.5 else OTHER_ROWS).strip().splitlines()
    text = lines[rng.integers(len(lines))]
    return lambda tf, x, y, n: eval(text, {"tf": tf, "W": W, "x": x, "y": y, "n": n})


def branch(rng, depth, keeps_rows):
    first, second = block(rng, depth, keeps_rows), block(rng, depth, keeps_rows)
    by_size = rng.random() < 0.5

    def run(tf, x, y, n):
        pred = tf.shape(x)[0] > 2 if by_size else tf.reduce_sum(x) > 0.3
        return tf.cond(pred, lambda: first(tf, x, y, n), lambda: second(tf, x, y, n))

    return run


def loop(rng, depth, keeps_rows):
    step, most = block(rng, depth, keeps_rows), [None, 2][rng.integers(2)]
    return lambda tf, x, y, n: tf.while_loop(
        lambda i, state: i < n,
        lambda i, state: (i + 1, {"x": tf.tanh(step(tf, state["x"], y, i))}),
        (0, {"x": x}),
        (tf.TensorShape([]), {"x": tf.TensorShape([None, WIDTH])}),
        maximum_iterations=most,
    )[1]["x"]


def scan(rng, depth, keeps_rows):
    step = block(rng, depth, True)

    def run(tf, x, y, n):
        def body(i, state, rows):
            state = tf.tanh(step(tf, state + x[i], y, n))
            return i + 1, tf.ensure_shape(state, [1, WIDTH]), rows.write(i, state[0])

        steps = tf.shape(x)[0]
        start = 0, tf.zeros([1, WIDTH]), tf.TensorArray(tf.float32, steps, element_shape=[WIDTH])
        return tf.while_loop(lambda i, *_: i < steps, body, start)[2].stack()

    return run


def block(rng, depth, keeps_rows):
    steps = [
        (branch, loop, scan)[rng.integers(3)](rng, depth - 1, keeps_rows)
        if depth and rng.random() < 0.4
        else expression(rng, keeps_rows)
        for _ in range(rng.integers(1, 3) + depth)
    ]

    def run(tf, x, y, n):
        for step in steps:
            x = step(tf, x, y, n)
        return x

    return run


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(agree, seed, tmp_path):
    rng = np.random.default_rng(seed)
    program = block(rng, 2, False)
    matrix = fuseline.TensorSpec([None, WIDTH])
    traces = [
        fuseline.function(
            lambda x, y, n: program(fuseline, x, y, n),
            [matrix, matrix, fuseline.TensorSpec([], fuseline.int32)],
            fuse=fuse,
        )
        for fuse in (True, False)
    ]
    traces[0].model.save(tmp_path / "traced.fuseline")
    saved = fuseline.load(tmp_path / "traced.fuseline")
    traces.append(lambda x, y, n: saved.run({"x": x, "y": y, "n": n})["output_0"])
    for rows, other_rows, n in (3, 2, 3), (0, 1, 1), (1, 3, 0):
        x, y = (rng.normal(size=(size, WIDTH)).astype(np.float32) for size in (rows, other_rows))

        def eagerly(tf, given=(x, y, n)):
            return program(tf, *map(tf.constant, given))

        assert agree(eagerly)
        for traced in traces:
            np.testing.assert_allclose(traced(x, y, n), eagerly(fuseline), 1e-5, 1e-5, strict=True)
