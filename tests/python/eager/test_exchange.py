"""Memory that is shared with NumPy, DLPack, SciPy and pickle, and memory that must not be."""

import copy
import gc
import pickle

import fuseline as tf
import numpy as np
import pytest
import scipy.sparse
from only_dlpack import OnlyDLPack

dlpack = tf.experimental.dlpack
NUMERIC = [
    "bool",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_a_round_trip_copies_nothing(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    tensor = dlpack.from_dlpack(array)
    assert tensor.dtype == dtype
    for view in np.asarray(tensor), np.from_dlpack(tensor):
        assert np.shares_memory(view, array) and not view.flags.writeable
        np.testing.assert_array_equal(view, array)
    assert not np.shares_memory(tensor.numpy(), array)
    assert np.array(tensor).flags.writeable


def test_capsules_cross_to_tensorflow_and_back():
    import tensorflow

    ours = tf.constant([1.5, -2.0], tf.bfloat16)
    theirs = tensorflow.experimental.dlpack.from_dlpack(dlpack.to_dlpack(ours))
    back = dlpack.from_dlpack(tensorflow.experimental.dlpack.to_dlpack(theirs * 2))
    assert back.dtype == tf.bfloat16 and back.numpy().tolist() == [3, -4]
    assert tf.add(back, theirs).numpy().tolist() == [4.5, -6]


class WithoutNumPyForm(OnlyDLPack):
    def __array__(self, dtype=None, copy=None):
        raise TypeError("NumPy lacks this dtype")


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.transpose(2, 0, 1),
        lambda a: a[::-1, 1:],
        lambda a: a[:, ::2, ::-3],
        lambda a: a[1, :0],
        lambda a: a[1, 2, 3, ...],
        lambda a: np.broadcast_to(a[:, :1], (2, 5, 4)),
    ],
)
def test_a_dlpack_tensor_may_have_any_strides(view):
    array = view(np.arange(24, dtype=np.int16).reshape(2, 3, 4))
    for convert in (tf.convert_to_tensor, dlpack.from_dlpack):
        np.testing.assert_array_equal(convert(OnlyDLPack(array)).numpy(), array, strict=True)
    np.testing.assert_array_equal(dlpack.from_dlpack(array).numpy(), array, strict=True)


@pytest.mark.parametrize("wrap", [OnlyDLPack, WithoutNumPyForm])
def test_bfloat16_stays_itself_by_dlpack(wrap):
    got = tf.convert_to_tensor(wrap(tf.constant([1.5], tf.bfloat16)))
    assert got.dtype == tf.bfloat16 and got.numpy().tolist() == [1.5]


def test_views_keep_their_memory_alive():
    view = np.asarray(tf.range(100_000))
    tensor = dlpack.from_dlpack(np.arange(100_000)[::2])
    gc.collect()
    tf.fill([100_000], 7)
    assert view[-1] == 99_999 and int(tensor[-1]) == 99_998


@pytest.mark.parametrize(
    "make",
    [
        lambda a: tf.reshape(a, [4]),
        lambda a: tf.cast(a, tf.int64),
        lambda a: tf.split(a, 2)[1],
        lambda a: tf.concat([a], 0),
        lambda a: tf.SparseTensor(a, a[0], a[1]).indices,
        lambda a: tf.RaggedTensor.from_tensor(a).flat_values,
        lambda a: tf.RaggedTensor.from_row_splits([5], a[0]).row_splits,
    ],
)
def test_no_result_follows_later_changes_to_an_array(make):
    array = np.arange(4).reshape(2, 2)
    result = make(array)
    before = result.numpy()
    array += 10
    np.testing.assert_array_equal(result, before)


def test_values_that_cannot_be_read_are_refused():
    endless = []
    endless.append(endless)
    for value in endless, 2**64, "\ud800", [[1], 2], {1: 2}:
        with pytest.raises(ValueError):
            tf.constant(value)
    for value in (
        np.complex64([1]),
        np.complex64([]),
        np.array([None]),
        np.array(["2020"], "datetime64"),
    ):
        with pytest.raises(TypeError):
            tf.constant(value)
    with pytest.raises(TypeError):
        dlpack.from_dlpack([1])
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.RaggedTensor.from_value_rowids([1], [2**50])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "string"])
@pytest.mark.parametrize("convert", [tf.Tensor.numpy, np.asarray])
def test_a_shape_that_numpy_lacks_is_refused(dtype, convert):
    with pytest.raises(tf.errors.UnimplementedError, match="has 70"):
        convert(tf.zeros([1] * 70, dtype))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="too large for NumPy"):
        convert(tf.zeros([2**31, 2**31, 0], dtype))
    assert convert(tf.zeros([2**31, 0], dtype)).shape == (2**31, 0)


def test_the_rows_of_a_huge_empty_tensor_are_not_listed():
    empty = tf.zeros([2**40, 0])
    one_row = tf.RaggedTensor.from_row_splits(empty, [0, 2**40])
    for program in (lambda: tf.stack(empty), lambda: one_row[0], lambda: one_row[:, 1:]):
        with pytest.raises(tf.errors.ResourceExhaustedError):
            program()
    assert "shape=(1, None, 0)" in repr(one_row)


def test_scipy_arrays_come_in_sorted_and_summed():
    entries = scipy.sparse.coo_array(([1.0, 2.0, 4.0], ([1, 0, 1], [0, 2, 0])), shape=(3, 4))
    for source in entries, entries.tocsc(), scipy.sparse.csr_matrix(entries):
        sparse = tf.SparseTensor.from_scipy(source)
        assert sparse.indices.numpy().tolist() == [[0, 2], [1, 0]] and sparse.dtype == tf.float64
        np.testing.assert_array_equal(sparse.to_scipy().toarray(), entries.toarray())
    assert entries.nnz == 3


@pytest.mark.parametrize(
    "value",
    [
        tf.constant([["a\0"]]),
        tf.constant(1.5, tf.bfloat16),
        tf.SparseTensor([[1]], [2], [3]),
        tf.ragged.constant([[[1], []], []], row_splits_dtype=tf.int32),
        tf.RaggedTensor.from_tensor(tf.zeros([2, 0]), row_splits_dtype=tf.int32),
        tf.TensorShape([None, 2]),
        tf.float16,
        tf.nn.embedding_lookup_sparse,
    ],
    ids=lambda value: type(value).__name__,
)
def test_pickle_and_copy(value):
    for clone in pickle.loads(pickle.dumps(value)), copy.deepcopy(value):
        assert repr(clone) == repr(value)
        if isinstance(value, tf.RaggedTensor):
            assert (clone.shape, clone.row_splits.dtype) == (value.shape, tf.int32)


def test_rows_of_strings_must_have_one_length():
    model = tf.function(lambda x: x, [tf.TensorSpec([None, None], "string")]).model
    with pytest.raises(tf.errors.InvalidArgumentError, match="'x': expected rows of one len"):
        model.run({"x": [["a"], ["a", "b"]]})
