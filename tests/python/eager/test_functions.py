"""Each function, on an example or two, against TensorFlow."""

import inspect
import operator

import fuseline
import numpy as np
import pytest
from fuseline._api import FUNCTIONS

X = np.float32([[-2.5, 0.0, 1.5], [4.0, -0.5, 3.0]])

ANSWERED = """
tf.add_n(tf.constant([i]) for i in range(4)), tf.add_n({"a": X, "b": X}.values())
tf.constant(1e39, tf.float32), tf.constant([1e39], tf.float64), tf.constant(X) * 1e39
tf.constant([[1, 2.5], [3, 4]]), tf.constant([True]), tf.constant(["é", b"\\0"])
tf.constant([[], []])
tf.constant(True, tf.float32), tf.constant(300, tf.int8), tf.constant(2**63, tf.uint64)
tf.constant(np.array([1.5]), tf.int32), tf.constant(X.T[::-1])
tf.constant(X.astype(">f4").astype("f8"))
tf.constant([np.float64(1), 2.0]), tf.constant(range(3), "float64"), tf.constant(1e-40)
tf.constant([7], shape=[2])
tf.convert_to_tensor([x[0, 0], 2]), tf.convert_to_tensor([1], dtype_hint=tf.float16)
tf.convert_to_tensor(x.shape)
tf.zeros(2), tf.zeros([1], tf.string), tf.ones([], tf.bool), tf.fill([2], "a")
tf.ones_like(x, np.int8), tf.zeros_like(r)
tf.range(3), tf.range(1, 2.5), tf.range(tf.constant(3, tf.int64))
tf.range(5, 0, -2, dtype=tf.float64)
tf.one_hot([0, -1], 2), tf.one_hot([[1]], 2, 5, -5, axis=0), tf.one_hot(1, 2, dtype=tf.int64)
tf.shape(x), tf.size(x, tf.int64), tf.rank(x), tf.shape(s), tf.size(s), tf.rank(s), tf.identity(r)
tf.squeeze(x[None, :1]), tf.squeeze(x[None, :1], 0), tf.expand_dims(x, -1)
tf.reshape(x[0, 0], [1, -1])
tf.tile(x, [2, 1]), tf.broadcast_to(x[0], [2, 3]), tf.transpose(x, conjugate=True)
tf.concat([[1, 2], [3]], 0), tf.concat([x, X], 1), tf.concat(x, 0), tf.stack([1, x[0, 0]])
tf.stack([])
tf.unstack(x, axis=1), tf.split(x, 3, 1), tf.split(x, [1, -1], axis=-1), list(x)
tf.gather(x, [2, 0], batch_dims=1), tf.gather(["a", "b"], 1)
tf.gather(x, tf.ragged.constant([[1], []]))
tf.gather_nd(x, [[1, 2]]), tf.gather_nd(x, [[[2], [0]], [[1], [1]]], batch_dims=1)
tf.boolean_mask(x, [True, False, True], axis=1), x[x > 0], x[tf.constant(1)], x[np.int64(1), ...]
x[-9:9]
tf.where(x > 0, 1, 0), tf.where(r > 1, r, 0.0), tf.clip_by_value(x, -1, [0, 1, 2])
tf.clip_by_value(r, 1, 2)
x // 2, x % 2, x**2, 2**x, -x, abs(x), x + np.float64(1), X - x, (x > 0) ^ True, x @ X.T
x == x[:, :2], x != x[:, :2], bool(x == None), tf.constant("a") + "b", r == r, 1 / r
tf.divide(1, 2), tf.divide(tf.constant(1, tf.int8), 2), tf.math.truediv(x, 2), tf.math.mod(-7, 3)
tf.add_n([x, x, X]), tf.argmax(x), tf.argmin(x, 1, tf.int32), tf.cumsum(x, 1, True, True)
tf.reduce_prod(x, 0), tf.reduce_min(x, [1], True), tf.reduce_any(x > 3), tf.reduce_all(x > -1, 1)
tf.reduce_sum(x, [])
tf.math.segment_sum(x, [1, 1]), tf.math.unsorted_segment_sum(x, [-1, 0], 2)
tf.matmul(x[None], x, adjoint_b=True), tf.nn.log_softmax(x, 0), tf.nn.softmax(x[None], 1)
tf.nn.leaky_relu(x, 0.5)
tf.nn.softmax(r), tf.reduce_max(r, 1, keepdims=True), tf.reduce_sum(r, keepdims=True)
r[None].to_list(), r[..., :1]
tf.abs(s), tf.square(s), tf.cast(s, tf.int32), s * 2, s / x, s * x[:, :1], s * x[0]
tf.sparse.transpose(s)
tf.sparse.from_dense(["", "a"]), tf.sparse.retain(s, [1, 0]), tf.sparse.concat(1, [s])
tf.ragged.constant([1, 2]), tf.ragged.constant([["a"], []])
tf.ragged.constant([[X[0]], []], ragged_rank=1)
tf.ragged.constant([[], []], tf.int64, 1, inner_shape=(2,), row_splits_dtype=tf.int32)
tf.ragged.constant([[[], [1]], []]), tf.ragged.constant([np.int64([1, 2]), np.int64([3])])
tf.RaggedTensor.from_uniform_row_length(r, 3).shape.as_list()
tf.RaggedTensor.from_tensor(x, lengths=[9, -1])
tf.RaggedTensor.from_nested_row_splits([1, 2], [[0, 2], [0, 0, 2]])
tf.RaggedTensor.from_row_splits([1], np.int32([0, 1]))
r.row_starts(), r.row_limits(), r.nrows(tf.int32), r.bounding_shape(1), r.to_tensor(shape=[None, 1])
list(r)
tf.RaggedTensor.from_tensor(tf.stack([x, -x]), lengths=([2, 1], [3, 0, 1]))
tf.gather(r[::2], [0, 0], axis=1), tf.gather(r[::2], 0, axis=1)
tf.gather(r[::2], [[1], [0]], batch_dims=1)
tf.gather(x, tf.ragged.constant([[2, 0], []]), axis=1).to_list(), x[:, tf.newaxis]
tf.gather(tf.stack([x, -x]), tf.ragged.constant([[2, 0], [1]]), axis=2, batch_dims=1).to_list()
tf.is_tensor(x), tf.is_tensor(s), tf.is_tensor(r), tf.is_tensor(X)
tf.ragged.map_flat_values(tf.add_n, [r, r]), tf.ragged.map_flat_values(tf.add, 1, y=2)
repr(x), str(x), repr(x[0, 0]), repr(tf.constant("a")), str(tf.constant(1)), repr(r), str(s)
f"{x[1, 0]:.2f}"
repr(r.shape), str(r.shape), repr(x.dtype), str(x.dtype), x.dtype == np.float32, tf.int8.min
tf.float16.size
x[...], x[0, 0][...], x[..., 0], r[...], x[0:2:1], x[()]
tf.constant([2, True]), tf.constant([0.5, False])
tf.multiply(2.0, X.astype("f8")), tf.add(X, X.astype("f8")), tf.maximum(0, X), tf.divide(X, 2)
tf.multiply(2, np.float64(1.5)), tf.where(x > 0, 0.0, X.astype("f8")), tf.add(X.astype("f8"), X)
tf.range(4) & 2, 5 | tf.range(4), tf.range(4) ^ 1, ~tf.range(4), (x > 0) * (x < 4)
tf.constant([1.0, np.float64(1)]), tf.constant([1, np.float64(1.5)]), tf.constant([np.half(1), 2.0])
tf.concat([X, X.astype("f8")], 0), tf.stack([np.arange(2)] * 2), tf.stack([np.arange(2)] * 2, 1)
tf.stack(np.arange(2)), tf.matmul(b, b, transpose_a=True).to_list()
x * s, x[:, :1] * s, tf.gather(x, [[0], [1]], axis=0, batch_dims=1)
tf.reshape(r, [-1, 1]), tf.add_n([r, r]), tf.one_hot(tf.cast(r, tf.int32), 3, 5, -5)
tf.matmul(tf.RaggedTensor.from_tensor(x), x, transpose_b=True)
tf.matmul(b, b, transpose_b=True), tf.matmul(b, tf.stack([X.T] * 3))
tf.matmul(b[:0], tf.zeros([0, 3, 2]))
tf.RaggedTensor.from_row_lengths(r.with_row_splits_dtype(tf.int32), [1, 2])
r.to_tensor(shape=tf.TensorShape(None)), r[:0].numpy().shape
tf.nn.safe_embedding_lookup_sparse(X.T.astype("f8"), s.with_values([2, 1]), s)
str(tf.TensorShape(tf.constant(3))), str(tf.TensorShape(None).with_rank(2))
tf.errors.InvalidArgumentError(None, None, "why").message
tf.pad(x, [[1, 0], [0, 2]]), tf.pad(x, [[1, 1], [0, 2]], "reflect"), tf.pad(["a"], [[1, 0]])
tf.pad(x, [[0, 0], [3, 1]], "SYMMETRIC"), tf.pad(x, [[1, 0], [0, 0]], constant_values=-1)
tf.slice(x, [1, 1], [1, -1]), tf.reverse(x, [-1]), tf.ensure_shape(x, [None, 3])
tf.ensure_shape(x, tf.TensorShape(None)), tf.ensure_shape(x, x.shape), tf.ensure_shape(x[0], 3)
tf.TensorArray(tf.float32, 0).stack(), tf.TensorArray(tf.string, 0, dynamic_size=True).stack()
[tf.TensorArray(tf.int32, 0, element_shape=shape).stack() for shape in ([None, 2], [2])]
tf.constant([2**63, -1], tf.float32), tf.constant(-1, tf.uint32), tf.constant(1, tf.uint32) + -1
tf.sequence_mask([2, 0, -1]), tf.sequence_mask([[1], [5]], 3, tf.float32), tf.sequence_mask(2)
tf.searchsorted(x[0], x[1]), tf.searchsorted([[0, 1, 1]], [[1, 2]], "right", tf.int64)
tf.math.top_k(x, 2), tf.nn.top_k(x).indices, tf.math.top_k(x[0], 0, index_type=tf.int64)
tf.nn.l2_normalize(x, -1), tf.nn.l2_normalize(x * 0), tf.nn.gelu(x, True), tf.nn.silu(x, 2.0)
tf.nn.bias_add(x, [1, 2, 3]), tf.nn.bias_add(x[None], [1, 2], "NCW")
tf.einsum("ij,kj->ik", x, x), tf.einsum("ji", x), tf.einsum("...j, j", x, x[0])
tf.einsum("ij,kj,kl,l->i", x, x, x, x[0]), tf.einsum("...j,...j,...j->...", x, x, x)
tf.strings.to_hash_bucket_fast(tf.ragged.constant([["a", ""], ["é"]]), 1000)
tf.strings.lower(["AÉ"]), tf.strings.lower("AÉ", "utf-8"), tf.strings.strip([" a b\\n"])
tf.strings.length(["é"]), tf.strings.length("é", "UTF8_CHAR"), tf.strings.to_number(["1e2"])
tf.strings.regex_replace(["a1b22"], "[0-9]+", "_"), tf.strings.as_string(x, 1)
tf.strings.join([["a", "b"], "c"], "-"), tf.strings.as_string([7], width=3, fill="0")
tf.strings.split(["a  b", "", "c"]), tf.strings.split("a,b,,c", ",", 2)
"""

REFUSED = """
tf.add_n(iter([]))
tf.pad(x, [[1, 1], [1, 1]], "WRAP")
tf.ensure_shape(x, [None, 2])
tf.math.top_k(x, 4)
tf.slice(x, [0, 0], [3, 1])
tf.strings.to_number(["x"])
tf.add_n(3)
tf.add_n([X, np.float64(X)])
tf.nn.embedding_lookup([X, np.float64(X)], [0, 3])
tf.nn.embedding_lookup([tf.constant(X), np.float64(X)], [0, 3])
tf.constant(1e39)
tf.constant([2**63, -1])
tf.constant([[-1, 0], [2**63, 0]])
tf.constant([-(2**40), 2**63])
tf.constant([2**63], tf.int64)
tf.reshape(x, tf.TensorShape(None))
tf.add([[1, -1e39]], 1.0)
tf.constant(1) + 1.5
tf.constant(1) * 1.5
tf.constant(1) == 1.0
x < "a"
tf.where([1, 0], 1, 2)
tf.where(x > 0, tf.constant(1), 1.5)
tf.sparse.to_dense(s, "a")
tf.matmul(b, X.T)
tf.matmul(b, X.T[None])
tf.concat([tf.range(2), [1.5]], 0)
tf.RaggedTensor.from_value_rowids([1, 2], [0])
tf.RaggedTensor.from_tensor(x, [1])
x.shape.with_rank_at_least(3)
x.shape.assert_same_rank([1])
r.shape.assert_is_fully_defined()
tf.constant(1, tf.bool)
tf.constant("a", tf.int32)
tf.constant([True, 1])
tf.constant([1, "a"])
tf.constant(None)
tf.constant(object())
tf.constant([1, 2, 3], shape=[2, 2])
tf.constant(x, tf.float64)
tf.convert_to_tensor(s)
tf.cast(x, "real")
tf.exp(1)
x / tf.constant(1)
x == tf.constant(1)
tf.add(x)
tf.add(x, x, z=1)
tf.add(x, x=x)
tf.where([True], 1)
tf.stack([1, 2], axis=2)
tf.matmul(x, x, transpose_a=True, adjoint_a=True)
tf.nn.softmax(x, axis=2)
tf.nn.bias_add(x, X[0], "nchw")
tf.math.l2_normalize(x, axis=1, dim=0)
tf.boolean_mask(x, [True])
tf.squeeze(x, 0)
tf.split(x, 2, 1)
x[0, 0, 0]
x[1.0]
x[np.True_]
x[:, tf.constant(True)]
x[True, 0]
x[::0]
len(x[0, 0])
hash(x)
r[:, 0]
r.with_values([1])
tf.reduce_sum(r, 2)
tf.ragged.constant([[1], ["a"]])
tf.ragged.constant([[1], [[2]]])
tf.RaggedTensor.from_row_splits([1], [])
tf.ragged.map_flat_values(tf.add, r, r[::-1])
tf.SparseTensor(tf.constant([[0]]), [1], [2])
tf.sparse.to_dense(x)
tf.sparse.sparse_dense_matmul(x, x)
tf.nn.embedding_lookup([], [0])
"""


def program(expression):
    def run(tf):
        operands = {
            "x": tf.constant(X),
            "r": tf.ragged.constant([[3.0, 1.0], [], [2.0]]),
            "b": tf.RaggedTensor.from_row_lengths(np.concatenate([X, X]), [3, 0, 1]),
            "s": tf.SparseTensor([[0, 2], [1, 0]], [-1.0, 2.0], [2, 3]),
        }
        return eval(expression, {"tf": tf, "np": np, "X": X, **operands})

    return run


@pytest.mark.parametrize("expression", ANSWERED.strip().splitlines())
def test_answers(agree, expression):
    assert agree(program(expression))


@pytest.mark.parametrize("expression", REFUSED.strip().splitlines())
def test_refusals(agree, expression):
    assert not agree(program(expression))


@pytest.mark.parametrize("expression", ["x[True]", "x[[True, False]]", "r[True]", "r[:, True:]"])
def test_a_bool_is_not_read_as_a_position(expression):
    with pytest.raises(TypeError, match="a bool is not an index"):
        program(expression)(fuseline)


@pytest.mark.parametrize("value", [-1, [[0, -1]], [2**63, -1]])
def test_a_negative_integer_does_not_wrap_to_uint64(value):
    """TensorFlow refuses these with a SystemError."""
    with pytest.raises(ValueError, match="-1 does not fit uint64"):
        fuseline.constant(value, fuseline.uint64)


ELEMENTWISE = {
    name: kind
    for name, kind in fuseline._core.dispatchable_apis().items()
    if kind != "other" and "." in name and not name.startswith("strings.")
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_functions(agree, name):
    operands = [X, X[0] + 1][: 1 if ELEMENTWISE[name] == "unary" else 2]
    if "logical" in name:
        operands = [operand > 0 for operand in operands]
    if "bitwise" in name:
        operands = [operand.astype(np.int16) for operand in operands]
    assert agree(lambda tf: operator.attrgetter(name)(tf)(*map(tf.constant, operands)))


def test_every_function_has_the_parameters_and_defaults_of_tensorflows():
    import tensorflow

    def parameters(library, name):
        declared = inspect.signature(operator.attrgetter(name)(library)).parameters
        return [(key, None if key == "name" else repr(p.default)) for key, p in declared.items()]

    assert FUNCTIONS.keys() == fuseline._core.dispatchable_apis().keys()
    own = {"raw_ops.DynamicGRU", "raw_ops.DynamicLSTM", "raw_ops.EmbeddingBag"}
    for name in FUNCTIONS.keys() - own:
        assert parameters(fuseline, name) == parameters(tensorflow, name), name
