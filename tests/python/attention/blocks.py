"""Attention over `x` [batch, steps, WIDTH] and its `lengths`, in each library's arrangement."""

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from oracle import tf1, weights

HEADS, WIDTH = 2, 6
SIZE = WIDTH // HEADS


def specs(steps=None):
    return {"x": ("float32", [None, steps, WIDTH]), "lengths": ("int32", [None])}


def draw_feeds(rng, batch, steps):
    """The first row is whole, and the last of several is empty."""
    lengths = rng.integers(1, steps + 1, batch, np.int32)
    lengths[-1:], lengths[:1] = 0, steps
    return {"x": rng.normal(size=(batch, steps, WIDTH)).astype(np.float32), "lengths": lengths}


def steps_of(x):
    return x.shape[1] or tf.shape(x)[1]


def real_steps(x, lengths):
    return tf.sequence_mask(lengths, steps_of(x))


def projections(x):
    return [x @ weights(WIDTH, WIDTH) for _ in range(3)]


def past(x, dtype):
    return tf.linalg.band_part(tf.ones([steps_of(x), steps_of(x)], dtype), -1, 0)


def keras2(x, lengths):
    layer = tf_keras.layers.MultiHeadAttention(HEADS, SIZE, value_dim=SIZE + 1)
    return layer(x, x, attention_mask=real_steps(x, lengths)[:, None], use_causal_mask=True)


def keras2_luong(x, lengths):
    return tf_keras.layers.Attention(use_scale=True)([x, x], mask=[None, real_steps(x, lengths)])


def keras2_cross(x, lengths):
    memory = tf.concat([x, -x], 1)
    layer = tf_keras.layers.MultiHeadAttention(HEADS, SIZE)
    return layer(x, memory, attention_mask=real_steps(memory, 2 * lengths)[:, None])


def keras3_luong(x, lengths):
    masks = [None, real_steps(x, lengths)]
    return keras.layers.Attention()([x, x], mask=masks, use_causal_mask=True)


def keras3_function(x, lengths):
    heads = [keras.ops.einsum("abc,cde->abde", x, weights(WIDTH, HEADS, SIZE)) for _ in range(3)]
    mask = real_steps(x, lengths)[:, None, None]
    y = keras.ops.dot_product_attention(*heads, mask=mask, is_causal=True)
    return keras.ops.einsum("abcd,cde->abe", y, weights(HEADS, SIZE, WIDTH))


def keras3_decoder(x, lengths):
    """Masks are joined as integers, and the weights of masked keys are cleared."""
    query, key, value = (
        keras.ops.einsum("abc,cde->abde", x, weights(WIDTH, HEADS, SIZE)) + weights(HEADS, SIZE)
        for _ in range(3)
    )
    causal = tf.broadcast_to(past(x, tf.bool), [tf.shape(x)[0], steps_of(x), steps_of(x)])
    real = real_steps(x, lengths)[:, None]
    mask = tf.minimum(tf.cast(real, tf.int32), tf.cast(causal, tf.int32))[:, None] > 0
    scores = keras.ops.einsum("aecd,abcd->acbe", key, query * SIZE**-0.5)
    shares = tf.where(mask, tf.nn.softmax(tf.where(mask, scores, -1e9)), 0.0)
    y = keras.ops.einsum("acbe,aecd->abcd", shares, value)
    return keras.ops.einsum("abcd,cde->abe", y, weights(HEADS, SIZE, WIDTH))


def _transposed_heads(x, change_scores):
    batch = tf.shape(x)[0]
    query, key, value = (
        tf.transpose(tf.reshape(y, [batch, -1, HEADS, SIZE]), [0, 2, 1, 3]) for y in projections(x)
    )
    scores = change_scores(tf.matmul(query, key, transpose_b=True) / SIZE**0.5)
    y = tf.nn.softmax(scores + 1e-9) @ value
    return tf.reshape(tf.transpose(y, [0, 2, 1, 3]), [batch, -1, WIDTH])


def bert(x, lengths):
    real = tf.cast(real_steps(x, lengths), tf.float32)[:, None, None]
    return _transposed_heads(x, lambda scores: scores + (1 - real) * -1e9)


def gpt(x, lengths):
    causal = past(x, tf.float32)
    return _transposed_heads(x, lambda scores: scores * causal - 1e4 * (1 - causal))


def stacked_heads(x, lengths):
    """As in AutoInt."""
    query, key, value = (tf.stack(tf.split(y, HEADS, 2)) for y in projections(x))
    y = tf.nn.softmax(tf.matmul(query, key, transpose_b=True)) @ value
    return tf.squeeze(tf.concat(tf.split(y, HEADS), -1), 0)


def concatenated_heads(x, lengths, where=tf.where):
    """As in BST and SDM, with masks as large as the scores."""
    query, key, value = (tf.concat(tf.split(y, HEADS, 2), 0) for y in projections(x))
    real = tf.tile(tf.cast(real_steps(x, lengths), tf.float32), [HEADS, 1])
    scores = tf.matmul(query, key, transpose_b=True) / SIZE**0.5
    low = tf.ones_like(scores) * (1 - 2**32)
    scores = where(tf.equal(tf.tile(real[:, None], [1, steps_of(x), 1]), 1), scores, low)
    causal = tf.tile(past(x, tf.float32)[None], [tf.shape(scores)[0], 1, 1])
    scores = where(tf.equal(causal, 0), low, scores)
    shares = tf.nn.softmax(scores - tf.reduce_max(scores, -1, keepdims=True))
    shares *= tf.tile(real[..., None], [1, 1, steps_of(x)])
    return tf.concat(tf.split(shares @ value, HEADS), 2)


def concatenated_heads_v1(x, lengths):
    return concatenated_heads(x, lengths, tf1.where)


def one_query(x, lengths):
    scores = tf.einsum("bd,bkd->bk", tf.reduce_sum(x, 1), x)
    return tf.einsum("bk,bke->be", tf.nn.softmax(tf.where(real_steps(x, lengths), scores, -1e9)), x)


EVERY_BLOCK = [
    keras2,
    keras2_luong,
    keras2_cross,
    keras3_luong,
    keras3_function,
    keras3_decoder,
    bert,
    gpt,
    stacked_heads,
    concatenated_heads,
    concatenated_heads_v1,
    one_query,
]


def transformer(x, lengths, attend=keras3_decoder):
    x += attend(x, lengths)
    return x + tf.nn.relu(x @ weights(WIDTH, 8) + weights(8)) @ weights(8, WIDTH)


def lengths_in(x):
    """From `x` itself, as those of padded ids are, so that both are known to have one batch."""
    return tf.reduce_sum(tf.cast(x[:, :, 0] > 0, tf.int32), 1)


def last_real_step(x, lengths):
    lengths = lengths_in(x)
    y = transformer(x, lengths)
    return keras.ops.take_along_axis(y, (lengths - 1)[:, None, None], 1)
