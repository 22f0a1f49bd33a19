"""Functions that a model calls on its tensors: those of keras.ops, and TensorFlow's in Keras 2."""

import fuseline
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras_files.against_keras import check, saved

RNG = np.random.default_rng(0)
BATCH = {
    "x": np.float32(RNG.normal(size=(3, 5, 4)) * 2),
    "unit": np.float32(RNG.uniform(0.1, 0.9, (3, 5, 4))),
    "ids": np.int32([[0, 3], [2, 2], [4, 1]]),
}


def check_operations(lib, folder, build, containers):
    inputs = {
        "x": lib.Input((None, 4), name="x"),
        "unit": lib.Input((5, 4), name="unit"),
        "ids": lib.Input((2,), dtype="int32", name="ids"),
    }
    check(lib.Model(inputs, build(**inputs)), [BATCH], folder, containers)


def on_each(module, names, *arguments, **keywords):
    return {name: getattr(module, name)(*arguments, **keywords) for name in names.split()}


def operators(x, unit, ids):
    return {
        "arithmetic": (1 - x) * 2 / (unit + 0.5) - (-unit) ** 2 + abs(x) % 0.7 + x // 0.5,
        "integers": (ids + 1) * 3 // 2 % 4,
        "integer_division": ids / 2,
        "logic": ((x > unit) & ~(x >= 2)) | (x < -1) ^ (x <= 0),
        "last_step": x[:, -1],
        "strided": x[1:, ::-2, :3],
        "new_axes": x[None, ..., None, 0],
    }


def test_keras_ops(tmp_path):
    ops = keras.ops

    def build(x, unit, ids):
        unary = "abs ceil floor round negative sign square exp expm1 erf sin cos tan arctan sinh"
        unary += " cosh tanh isnan isinf isfinite copy stop_gradient celu elu gelu glu hard_shrink"
        unary += " hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid relu relu6 selu sigmoid"
        unary += " silu soft_shrink softplus softsign sparse_plus squareplus tanh_shrink ravel"
        unary += " zeros_like ones_like tril triu transpose"
        binary = "add subtract multiply divide divide_no_nan maximum minimum arctan2 equal"
        reductions = "sum prod mean max min amax amin any all var std logsumexp norm argmax argmin"
        scans = "cumsum cumprod softmax log_softmax normalize flip count_nonzero"
        return (
            operators(x, unit, ids)
            | on_each(ops, unary, x)
            | on_each(ops, "sqrt rsqrt reciprocal log log1p log2 log10 arcsin arccos", unit)
            | on_each(ops, binary, x, unit)
            | on_each(ops, reductions, x, axis=1, keepdims=True)
            | on_each(ops, scans, unit, axis=1)
            | {
                "promoted": ops.cast(ids * 0.5 + ops.mean(ids, 1, keepdims=True), "float64"),
                "count": ops.sum(x > 0, (1, 2)),
                "flat_argmax": ops.argmax(x),
                "clip": ops.clip(x, -1, 0.5),
                "where": ops.where(x > 0, x, -1),
                "top_k": ops.top_k(x, 2)[1],
                "matmul": ops.matmul(x, ops.swapaxes(unit, 1, 2)),
                "dot": ops.dot(x, unit[0, 0]),
                "tensordot": ops.tensordot(x, unit, axes=([1, 2], [1, 2])),
                "einsum": ops.einsum("btc,bsc->bts", x, unit),
                "reshape": ops.reshape(unit, (-1, 10, 2)),
                "expand": ops.squeeze(ops.expand_dims(x, 1), 1),
                "moveaxis": ops.moveaxis(x, 0, -1),
                "roll": ops.roll(x, 2, 1),
                "concatenate": ops.concatenate([ids, unit[:, 0]], -1),
                "stack": ops.stack([x, unit], 1),
                "unstack": ops.unstack(x, axis=2)[1],
                "halves": ops.split(x, 2, -1)[1],
                "cuts": ops.split(unit, [1, 3], 1)[2],
                "tile": ops.tile(x, (2, 1)),
                "repeat": ops.repeat(x, 2, 1),
                "pad": ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=3),
                "mirror": ops.pad(x, ((0, 0), (1, 2), (0, 0)), "reflect"),
                "one_hot": ops.one_hot(ids, 4),
                "take": ops.take(x, ids - 1, axis=1),
                "take_along": ops.take_along_axis(x, ids[..., None], 1),
            }
        )

    check_operations(keras, tmp_path, build, ["keras"])


def test_tensorflow_functions(tmp_path):
    def build(x, unit, ids):
        unary = "abs ceil floor round negative sign square exp expm1 erf sin cos tan atan sinh cosh"
        unary += " tanh is_nan is_inf is_finite log_sigmoid sigmoid softplus cumsum argmax"
        binary = "add subtract multiply divide divide_no_nan maximum minimum atan2 equal not_equal"
        binary += " squared_difference"
        reductions = "sum prod mean max min variance std logsumexp".replace(" ", " reduce_")
        batch, steps = tf.shape(x)[0], tf.shape(x)[1]
        return (
            operators(x, unit, ids)
            | on_each(tf.math, unary, x)
            | on_each(tf.nn, "elu gelu leaky_relu relu relu6 selu silu softsign softmax", x)
            | on_each(tf, "identity stop_gradient zeros_like ones_like transpose", x)
            | on_each(tf.math, "sqrt rsqrt reciprocal log log1p asin acos", unit)
            | on_each(tf.math, binary, x, unit)
            | on_each(tf.math, f"reduce_{reductions} count_nonzero", x, axis=1, keepdims=True)
            | on_each(tf.math, "argmin cumprod l2_normalize log_softmax", x, axis=1)
            | {
                "quantifiers": tf.reduce_any(tf.reduce_all(x > -2, 2), 1),
                "norm": tf.norm(x, axis=-1) + tf.norm(x, 1, axis=2),
                "add_n": tf.add_n([x, unit, x]),
                "slope": tf.nn.leaky_relu(x, 0.05) + tf.nn.gelu(x, approximate=True),
                "clip": tf.clip_by_value(x, -1, 0.5),
                "where": tf.where(x > 0, x, -1.0),
                "running": tf.cumsum(x, 1, exclusive=True, reverse=True),
                "top_k": tf.math.top_k(x, 2)[1],
                "matmul": tf.matmul(x, unit, transpose_b=True),
                "by_constant": x @ tf.constant(BATCH["unit"][0].T),
                "tensordot": tf.tensordot(x, unit, [[2], [2]]),
                "reshape": tf.reshape(x, [batch, steps * 2, 2]),
                "broadcast": tf.broadcast_to(x[:, :1], tf.shape(x)),
                "expand": tf.squeeze(tf.expand_dims(x, 1), 1),
                "reverse": tf.roll(tf.reverse(x, [1]), 1, 2),
                "concat": tf.concat([x, unit], 1),
                "stack": tf.stack(tf.unstack(x, axis=2)[1:], 1),
                "split": tf.split(x, [1, -1], 2)[1] * tf.split(x, 4, axis=-1)[3],
                "tile": tf.tile(x[:, :1], [1, steps, 2]),
                "repeat": tf.repeat(x, 2, 1),
                "pad": tf.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=3),
                "filled": tf.zeros([batch, 2]) + tf.ones([batch, 1]) + tf.fill([batch, 2], 2.0),
                "positions": tf.range(steps),
                "one_hot": tf.one_hot(ids, 4),
                "sequence_mask": tf.sequence_mask(ids, steps),
                "band": tf.linalg.band_part(tf.linalg.matrix_transpose(x), -1, 0),
                "up_to": x[:, : steps - 1],
                "slice": tf.slice(x, [0, 1, 0], [-1, 2, 3]),
                "gather": tf.gather(x, ids, batch_dims=1),
                "gather_nd": tf.gather_nd(unit, ids % 3),
                "backend": tf_keras.backend.mean(tf_keras.backend.cast(ids, "float32"), -1),
            }
        )

    check_operations(tf_keras, tmp_path, build, ["h5"])


def test_an_operand_that_keras_did_not_save(tmp_path):
    x = tf_keras.Input((2,))
    with pytest.raises(fuseline.errors.DataLossError, match=r"Write tf\.equal"):
        fuseline.load(saved(tf_keras.Model(x, x == 2), tmp_path, "h5"))
