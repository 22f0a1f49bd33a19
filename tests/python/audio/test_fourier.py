"""Fourier transforms and complex numbers."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, both_refuse, compare

RNG = np.random.default_rng(0)
# Every radix, with lengths that are odd, prime, or twice either.
LENGTHS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 22, 30, 63, 97, 125, 256, 400, 882, 1009]


def noise(*shape, dtype="float32"):
    return RNG.normal(size=shape).astype(dtype)


def parts(values):
    """Complex numbers cannot leave a model."""
    return [
        [tf.math.real(each), tf.math.imag(each)] if each.dtype.is_complex else each
        for each in values
    ]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-5), ("float64", 1e-11)])
def test_transforms_of_any_length(dtype, tolerance):
    def build(x, y, length):
        z = tf.complex(x, y)
        cut = z[..., : length[0]]
        spectrum = tf.raw_ops.RFFT(input=x, fft_length=length, Tcomplex=z.dtype)
        signal = tf.raw_ops.IRFFT(input=z, fft_length=length, Treal=dtype)
        return parts([spectrum, signal, tf.signal.fft(cut), tf.signal.ifft(cut)])

    with Twin(build, x=(dtype, None), y=(dtype, None), length=("int32", [1])) as twin:
        for n in LENGTHS:
            x, y = noise(2, 2, 3, n + n % 3, dtype=dtype)
            assert twin.check(x=x, y=y, length=[n], rtol=tolerance, atol=tolerance)
        assert twin.check(x=noise(0, 8), y=noise(0, 8), length=[8])


def test_transforms_that_are_planned_at_load():
    def build(x, y):
        z = tf.complex(x, y)
        signal = tf.signal
        whole = [signal.fft2d(z), signal.ifft2d(z), signal.fft3d(z), signal.ifft3d(z)]
        return parts([*whole, signal.rfft(x, [16]), signal.rfft(x, [5]), signal.irfft(z)])

    compare(build, *noise(2, 2, 3, 7, 10))


@pytest.mark.parametrize("axes", [2, 3])
def test_real_transforms_over_several_axes(axes):
    forward, inverse = (getattr(tf.raw_ops, f"{name}{axes}D") for name in ("RFFT", "IRFFT"))

    def build(x, y, length):
        found = [forward(input=x, fft_length=length)]
        found.append(inverse(input=tf.complex(x, y), fft_length=length))
        return parts([*found, inverse(input=found[0], fft_length=length)])

    x, y = noise(2, 2, 3, 7, 10)
    compare(lambda x, y: build(x, y, [2, 7, 9][-axes:]), x, y)
    with Twin(build, x=("float32", None), y=("float32", None), length=("int32", None)) as twin:
        for length in ([3, 7, 10], [2, 4, 7], [1, 1, 1], [3, 1, 2]):
            assert twin.check(x=x, y=y, length=length[-axes:])
        assert twin.check(x=x[:0], y=y[:0], length=[3, 7, 10][-axes:])
        for length in ([3, 8, 10][-axes:], [3, -1, 10][-axes:], [3, 7, 11][-axes:], [4]):
            assert twin.check(x=x, y=y, length=length) is None


def test_kaiser_windows():
    def build(x, beta):
        signal = tf.signal
        derived = signal.mdct(x, 8, window_fn=signal.kaiser_bessel_derived_window)
        return derived, signal.kaiser_window(9, 30.0), tf.math.bessel_i0e(beta)

    beta = np.float64([0, 1e-200, -3, 19.999, 20, -20.001, 700, 1e308, np.inf, np.nan])
    compare(build, noise(2, 16), beta)
    compare(tf.math.bessel_i0e, beta, rtol=1e-13, atol=0)


def test_a_row_that_is_not_finite_spoils_no_other():
    x = noise(5, 14)
    x[2, 3] = np.nan
    compare(lambda x: tf.abs(tf.signal.rfft(x)), x)


@pytest.mark.parametrize(("shape", "length"), [([], [1]), ([4], [5]), ([4], [-1]), ([4], [2, 2])])
def test_a_length_that_does_not_fit_is_refused(shape, length):
    def build(x, length):
        return tf.abs(tf.raw_ops.RFFT(input=x, fft_length=length))

    both_refuse(build, np.zeros(shape, "float32"), np.int32(length))


def test_a_long_prime_is_answered_and_a_huge_length_refused():
    def build(length):
        return tf.abs(tf.signal.rfft(tf.ones(length), length))[:2]

    with Twin(build, length=("int32", [1])) as twin:
        (found,) = twin.run(twin.fused, length=[200_003])
        np.testing.assert_allclose(found, [200_003, 0], atol=1e-4)
        with pytest.raises(fuseline.errors.ResourceExhaustedError, match="4194304 points"):
            twin.run(twin.fused, length=[2**22 + 1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arithmetic_and_casts(dtype):
    def build(x, y):
        z, w = tf.complex(x, y), tf.complex(y[:1], x[:1] + 3)
        math = tf.math
        functions = [tf.abs, math.angle, math.conj, tf.negative, tf.square, tf.sign, tf.exp]
        functions += [tf.sqrt, tf.sin, tf.cos, tf.tanh, tf.ones_like, tf.zeros_like]
        found = [function(z) for function in functions]
        found += [function(w) for function in (math.log, math.reciprocal, math.rsqrt)]
        found += [z + w, z - w, z * w, z / w, z**2, w**z, math.divide_no_nan(w, z), z * (1 - 2j)]
        found += [tf.add_n([z, z, z]), tf.equal(z, z[0]), tf.not_equal(z, z[0])]
        found += [tf.reduce_sum(z, -1), tf.reduce_mean(z, 0, keepdims=True), tf.reduce_sum(z[:0])]
        for other in ("complex64", "complex128", "float32", "float64", "int64"):
            found += [tf.cast(z, other), tf.cast(tf.cast(x, other), z.dtype)]
        found.append(tf.cast(tf.cast(z, "int64"), "float32"))
        return parts(found)

    x, y = noise(2, 3, 5, dtype=dtype) * 2
    x[1], y[1] = [0, -1, -1, 0, 2], [0, 0, -0.0, 1, 0]
    compare(build, x, y)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_and_sums(dtype):
    weights = noise(4, 4) + 1j * noise(4, 4)

    def build(x, y):
        z = tf.complex(x, y)
        w = tf.constant(weights, z.dtype)
        found = [z @ w, tf.tensordot(z, w, 1), tf.einsum("bij,bkj->bik", z, z)]
        found += [tf.einsum("bij->jb", z), tf.matmul(z[0], w, transpose_a=True, transpose_b=True)]
        found += [tf.matmul(z, w, adjoint_a=True), tf.matmul(z, z[::-1], adjoint_b=True)]
        found += [tf.matmul(z[0], w, adjoint_b=True), tf.cumsum(z, 1, exclusive=True)]
        found += [tf.math.segment_sum(z, [0, 0, 2]), tf.math.unsorted_segment_sum(z, [1, -1, 1], 2)]
        found += [tf.scatter_nd([[1], [0], [1]], z, [2, 4, 4]), tf.math.squared_difference(z, w)]
        return parts([*found, tf.where(tf.complex(tf.nn.relu(x), tf.nn.relu(y)))])

    compare(build, *noise(2, 3, 4, 4, dtype=dtype))


def test_magnitudes_and_phases_at_the_extremes():
    def build(x, y):
        z = tf.complex(x[:, None], y)
        return parts([z, tf.abs(z), tf.math.angle(z)])

    edges = np.float32([0, -0.0, 1, -1, 1e30, -1e-30, np.inf, -np.inf])
    compare(build, edges, edges, atol=0)


def test_complex_elements_move_like_any_others():
    def build(x, y):
        z = tf.complex(x, y)
        table = tf.constant(np.arange(12).reshape(4, 3) * (1 + 2j), z.dtype)
        listed = tf.compat.v1.constant([1 + 2j, 3 - 4j], z.dtype, [4])
        return parts(
            [
                tf.pad(z, [[1, 0], [0, 2]]),
                tf.concat([z[::-1, 1:], tf.tile(z, [1, 2])], 1),
                tf.transpose(z),
                tf.transpose(z, conjugate=True),
                tf.transpose(x, conjugate=True),
                tf.where(x > 0, z, listed),
                tf.reduce_sum(tf.gather(table, tf.cast(x > 0, "int32")), 1),
                tf.map_fn(lambda row: row * listed, z),
            ]
        )

    for dtype in ("float32", "float64"):
        compare(build, *noise(2, 3, 4, dtype=dtype))


def test_a_complex_layer_is_fused():
    weights = (noise(5, 3) + 1j * noise(5, 3)).astype("complex64")
    with Twin(lambda x: tf.abs(tf.signal.rfft(x) @ weights), x=("float32", [None, 8])) as twin:
        assert twin.check(x=noise(6, 8))
        assert "Dense" in twin.fused.op_counts()


def test_complex_state_is_read_and_set(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(tf.zeros([3], "complex64"))

    @tf.function(input_signature=[tf.TensorSpec([4])], autograph=False)
    def accumulate(x):
        return {"y": tf.abs(module.total.assign(module.total + tf.signal.rfft(x)))}

    tf.saved_model.save(module, tmp_path, accumulate)
    model, x = fuseline.load(tmp_path), noise(4)
    first, second = model.session(), model.session()
    first.run({"x": x})
    (total,) = first.state.values()
    np.testing.assert_allclose(total, np.fft.rfft(x), atol=1e-6)
    second.state = first.state
    np.testing.assert_allclose(second.run({"x": x})["y"], 2 * abs(total), atol=1e-6)


def test_complex_inputs_and_outputs_are_refused_with_the_way_out():
    with pytest.raises(fuseline.errors.UnimplementedError, match=r"input .* real and imaginary"):
        Twin(tf.abs, x=("complex64", [4]))
    with pytest.raises(fuseline.errors.UnimplementedError, match=r"output .* real and imaginary"):
        Twin(lambda x: tf.signal.rfft(x), x=("float32", [4]))
