"""Functions of random ragged tensors against TensorFlow, eager and traced."""

import numpy as np
import pytest


class Rows:
    """A random ragged tensor, which either library can build."""

    def __init__(self, rng, like=None):
        self.lengths = []
        count = like.nrows if like else int(rng.integers(1, 4))
        self.nrows = count
        for _ in range(len(like.lengths) if like else rng.integers(1, 4)):
            self.lengths.append(rng.integers(0, 4, count))
            count = self.lengths[-1].sum()
        inner = like.flat.shape[1:] if like else [(), (2,)][rng.integers(2)]
        self.flat = rng.integers(-4, 5, (count, *inner)).astype(np.float32)
        self.rank = len(self.lengths) + self.flat.ndim

    def __call__(self, tf, feed):
        tensor = feed(self.flat)
        for lengths in reversed(self.lengths):
            tensor = tf.RaggedTensor.from_row_lengths(tensor, feed(lengths), validate=False)
        return tensor

    def __repr__(self):
        return f"lengths {self.lengths}, flat {self.flat.tolist()}"


def nested(tensor):
    """Which dimensions are stored as ragged may differ; the nested values may not."""
    return {"nested": tensor}


def reduce(rng, x):
    name = rng.choice(["sum", "mean", "max", "min", "prod", "any", "all"])
    axes = rng.permutation(x.rank)[: rng.integers(1, 3)].tolist()
    axis = [None, axes[0] - x.rank, axes][rng.integers(3)]
    flags = name in ("any", "all")
    return lambda tf, feed: getattr(tf, f"reduce_{name}")(
        x(tf, feed) > 0 if flags else x(tf, feed), axis
    )


def reduce_and_subtract(rng, x):
    axis = int(rng.integers(len(x.lengths), x.rank))
    return lambda tf, feed: nested(x(tf, feed) - tf.reduce_sum(x(tf, feed), axis, keepdims=True))


def broadcast(rng, x):
    shape = [x.nrows, *[1] * len(x.lengths), *x.flat.shape[1:]]
    shape = [[size, 1][rng.integers(2)] for size in shape][rng.integers(x.rank) :]
    y = rng.integers(-4, 5, shape).astype(np.float32)
    return lambda tf, feed: nested(feed(y) - x(tf, feed))


def add_other_rows(rng, x):
    y = Rows(rng, like=x) if rng.random() < 0.5 else x
    return lambda tf, feed: x(tf, feed) + y(tf, feed)


def concat(rng, x):
    y, axis = Rows(rng, like=x), int(rng.integers(2))
    last = int(rng.integers(x.rank))
    return lambda tf, feed: [
        tf.concat([x(tf, feed), y(tf, feed)], axis),
        tf.concat([x(tf, feed), -x(tf, feed)], last),
    ]


def stack(rng, x):
    axis = int(rng.integers(x.rank + 1))
    return lambda tf, feed: [
        nested(tf.stack([x(tf, feed), -x(tf, feed)], axis)),
        nested(tf.expand_dims(x(tf, feed), axis)),
    ]


def gather(rng, x):
    indices = rng.integers(0, x.nrows + (rng.random() < 0.2), [(), (3,), (2, 2)][rng.integers(3)])
    return lambda tf, feed: nested(tf.gather(x(tf, feed), feed(indices)))


def gather_within_rows(rng, x):
    picks = [rng.integers(0, length, 2).tolist() if length else [] for length in x.lengths[0]]
    return lambda tf, feed: nested(
        tf.gather(x(tf, feed), tf.ragged.constant(picks, tf.int64, 1), batch_dims=1)
    )


def subscript(rng, x):
    def random_slice():
        start, stop = (None if rng.random() < 0.4 else int(rng.integers(-4, 5)) for _ in range(2))
        return slice(start, stop, [None, 2, -1][rng.integers(3)])

    first = random_slice() if rng.random() < 0.6 else int(rng.integers(-x.nrows, x.nrows))
    key = (first, *(random_slice() for _ in range(rng.integers(x.rank))))
    return lambda tf, feed: nested(x(tf, feed)[key])


def convert(rng, x):
    axis = int(rng.integers(x.rank))

    def program(tf, feed):
        t = x(tf, feed)
        facts = t.row_lengths(axis), t.bounding_shape(), t.value_rowids(), t.nrows()
        return *facts, t.to_tensor(7), t.to_sparse(), tf.where(t > 0), tf.size(t), tf.rank(t)

    return program


def from_padded(rng, x):
    levels = len(x.lengths)
    return lambda tf, feed: tf.RaggedTensor.from_tensor(
        x(tf, feed).to_tensor(), padding=np.zeros(x.flat.shape[1:], np.float32), ragged_rank=levels
    )


def from_other_partitions(rng, x):
    def program(tf, feed):
        t, make = x(tf, feed), tf.RaggedTensor
        ones = t.with_values(tf.ones_like(t.value_rowids()))
        return [
            make.from_row_splits(t.values, t.row_splits),
            make.from_value_rowids(t.values, t.value_rowids(), t.nrows()),
            make.from_sparse(ones.to_sparse()),
            make.from_uniform_row_length(t, t.nrows()).to_tensor(),
            make.from_tensor(ones.to_tensor(), lengths=t.row_lengths() - 1),
        ]

    return program


def chain(rng, x):
    steps = [
        lambda tf, t, n: t[:, n:],
        lambda tf, t, n: t[:, :n],
        lambda tf, t, n: t[::-1],
        lambda tf, t, n: t * tf.cast(n, tf.float32) - t,
        lambda tf, t, n: tf.concat([t, t[:, ::2]], 1),
        lambda tf, t, n: tf.concat([t[n:], t], 0),
        lambda tf, t, n: tf.gather(t, tf.range(t.nrows()) // 2),
        lambda tf, t, n: tf.where(t > 0, t, -2 * t),
        lambda tf, t, n: tf.reduce_max(tf.stack([t, -t], 1), 1),
    ]
    chosen = [(steps[i], np.int64(rng.integers(-2, 3))) for i in rng.integers(len(steps), size=4)]

    def program(tf, feed):
        t = x(tf, feed)
        for step, n in chosen:
            t = step(tf, t, feed(n))
        return nested(t)

    return program


@pytest.mark.parametrize(
    "make",
    [
        reduce,
        reduce_and_subtract,
        broadcast,
        add_other_rows,
        concat,
        stack,
        gather,
        gather_within_rows,
        subscript,
        convert,
        from_padded,
        from_other_partitions,
        chain,
    ],
)
def test_ragged_functions_agree(agree_traced, make):
    answered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = Rows(rng)
        answered.append(agree_traced(make(rng, x), note=f"seed {seed}: {x}"))
    assert any(answered)
