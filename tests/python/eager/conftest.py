import fuseline
import numpy as np
import pytest

_ERRORS = ("InvalidArgumentError", "TypeError", "ValueError", "IndexError")


def _plain(tf, value):
    """A result of either library as nested tuples, whose leaves are arrays and plain values."""
    if isinstance(value, tf.SparseTensor):
        return "sparse", *_plain(tf, [value.indices, value.values, value.dense_shape])
    if isinstance(value, tf.RaggedTensor):
        return "ragged", *_plain(tf, [value.flat_values, *value.nested_row_splits])
    if isinstance(value, tf.Tensor):
        wide = tf.cast(value, tf.float32) if value.dtype == tf.bfloat16 else value
        return value.dtype.name, np.asarray(wide.numpy(), dtype=wide.dtype.as_numpy_dtype)
    if isinstance(value, dict):  # Which dimensions are stored as ragged may differ.
        (rows,) = value.values()
        return rows.to_list() if isinstance(rows, tf.RaggedTensor) else rows.numpy().tolist()
    if isinstance(value, list | tuple):
        return tuple(_plain(tf, item) for item in value)
    return value


def _outcome(tf, program):
    try:
        return _plain(tf, program(tf))
    except (tf.errors.OpError, TypeError, ValueError, IndexError) as error:
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _ERRORS)


def _same(got, want, tolerance):
    if isinstance(want, tuple):
        return (
            isinstance(got, tuple)
            and len(got) == len(want)
            and all(_same(a, b, tolerance) for a, b in zip(got, want, strict=True))
        )
    if not isinstance(want, np.ndarray):
        return type(got) is type(want) and got == want
    if not isinstance(got, np.ndarray) or got.shape != want.shape:
        return False
    if want.dtype.kind == "f":
        return np.allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    return got.tolist() == want.tolist()


@pytest.fixture(scope="session")
def agree():
    """agree(program): program(tf) gives the same values, or the same error, in both libraries.

    Returns whether it gave values.
    """
    import tensorflow

    def agree(program, tolerance=1e-5, note=""):
        got, want = _outcome(fuseline, program), _outcome(tensorflow, program)
        assert _same(got, want, tolerance), f"{note}\nFuseline: {got}\nTensorFlow: {want}"
        return not (isinstance(want, str) and want in _ERRORS)

    return agree


@pytest.fixture(scope="session")
def agree_traced(agree):
    """The same for program(tf, feed), which is also traced. feed(array) gives a tensor.

    In the trace that is an argument, none of whose sizes is known. A refusal may then come later,
    and so with another class.
    """

    def agree_traced(program, tolerance=1e-5, note=""):
        answered = agree(lambda tf: program(tf, tf.constant), tolerance, note)
        fed = []

        def record(array):
            fed.append(fuseline.constant(array))
            return fed[-1]

        def body(*arguments):
            tensors = iter(arguments)
            return program(fuseline, lambda array: next(tensors, array))

        def trace(tf):
            specs = [tf.TensorSpec([None] * tensor.ndim, tensor.dtype) for tensor in fed]
            return tf.function(body, input_signature=specs)(*fed)

        want = _outcome(fuseline, lambda tf: program(tf, record))
        got = _outcome(fuseline, trace)
        same = _same(got, want, tolerance) if answered else got in _ERRORS
        assert same, f"{note}\ntraced: {got}\neager: {want}"
        return answered

    return agree_traced
