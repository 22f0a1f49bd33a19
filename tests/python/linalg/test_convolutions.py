"""The convolutions against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, assert_same, both_refuse, compare

raw = tf.raw_ops
ONES = [1, 1, 1, 1]
WINDOWS = [
    {"strides": ONES, "padding": "VALID"},
    {"strides": ONES, "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "SAME"},
    {"strides": [1, 3, 3, 1], "padding": "VALID"},
    {"strides": ONES, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]},
]


def values(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def compare_fed_and_constant(op, image, kernel, **attrs):
    compare(
        lambda x, w: [op(input=x, filter=f, **attrs) for f in (w, tf.constant(kernel))],
        image,
        kernel,
    )


@pytest.mark.parametrize(
    "window",
    [
        *WINDOWS,
        {"strides": [1, 1, 2, 1], "padding": "SAME"},
        {"strides": ONES, "padding": "SAME", "dilations": [1, 2, 3, 1]},
        {"strides": ONES, "padding": "VALID", "dilations": [1, 3, 1, 1]},
    ],
)
def test_conv2d(window):
    compare_fed_and_constant(raw.Conv2D, values(2, 8, 7, 3), values(3, 2, 3, 5), **window)


@pytest.mark.parametrize(
    ("image", "kernel", "dtype"),
    [
        ((2, 5, 6, 6), (2, 3, 2, 9), np.float32),  # Three groups.
        ((3, 1, 900, 16), (1, 5, 16, 4), np.float32),  # Several chunks of patches.
        ((0, 5, 6, 2), (2, 3, 2, 4), np.float32),
        ((2, 5, 6, 2), (2, 3, 2, 0), np.float32),
        ((2, 5, 6, 2), (2, 3, 2, 4), np.float64),
    ],
)
def test_conv2d_of_other_operands(image, kernel, dtype):
    image, kernel = values(*image, dtype=dtype), values(*kernel, dtype=dtype)
    compare_fed_and_constant(raw.Conv2D, image, kernel, strides=ONES, padding="SAME")


@pytest.mark.parametrize("window", [*WINDOWS, {**WINDOWS[1], "dilations": [1, 2, 2, 1]}])
@pytest.mark.parametrize("words", [4, 10_000])
def test_conv2d_over_one_axis_of_embedded_words(window, words):
    text = values(words, 20)[np.random.default_rng(0).integers(0, words, (3, 90))]
    for image, kernel in [
        (text[:, None], values(1, 4, 20, 70)),
        (text[:, None], values(1, 1, 20, 3)),
        (text[:, :, None], values(3, 1, 20, 70)),
        (text[..., None], values(3, 20, 1, 70)),
        (text.reshape(3, 10, 9, 20), values(1, 3, 20, 70)),
    ]:
        compare_fed_and_constant(raw.Conv2D, image, kernel / 8, **window)


def test_conv3d():
    image, kernel = values(2, 4, 5, 6, 3), values(2, 3, 2, 3, 4)
    compare_fed_and_constant(raw.Conv3D, image, kernel, strides=[1, 2, 1, 2, 1], padding="SAME")


@pytest.mark.parametrize("multiplier", [1, 3])
@pytest.mark.parametrize("window", WINDOWS)
def test_depthwise(window, multiplier):
    image, kernel = values(2, 8, 7, 4), values(3, 2, 4, multiplier)
    compare_fed_and_constant(raw.DepthwiseConv2dNative, image, kernel, **window)


@pytest.mark.parametrize("window", WINDOWS)
def test_transposed(window):
    def there_and_back(x, w):
        y = raw.Conv2D(input=x, filter=w, **window)
        return [
            raw.Conv2DBackpropInput(input_sizes=sizes, filter=w, out_backprop=y, **window)
            for sizes in (tf.shape(x), tf.shape(x)[1:3])
        ]

    compare(there_and_back, values(2, 8, 7, 3), values(3, 2, 3, 5) / 3)


@pytest.mark.parametrize("op", [raw.Conv2D, raw.DepthwiseConv2dNative])
def test_channels_first(op):
    """TensorFlow has no CPU kernel for this layout, so it answers for the other."""
    image, kernel = values(2, 8, 7, 3), values(3, 2, 3, 5)
    wanted = op(input=image, filter=kernel, strides=[1, 2, 2, 1], padding="SAME").numpy()

    def build(x):
        return op(input=x, filter=kernel, strides=[1, 1, 2, 2], padding="SAME", data_format="NCHW")

    with Twin(build, x=("float32", [None, 3, None, None])) as twin:
        (got,) = twin.run(twin.fused, x=image.transpose(0, 3, 1, 2))
    assert_same(got, wanted.transpose(0, 3, 1, 2))


@pytest.mark.parametrize("op", [raw.Conv2D, raw.DepthwiseConv2dNative])
@pytest.mark.parametrize(
    ("image", "kernel"),
    [((1, 4, 4, 3), (2, 2, 2, 2)), ((4, 4, 2), (2, 2, 2, 2)), ((1, 2, 4, 2), (4, 2, 2, 2))],
)
def test_operands_that_do_not_fit(op, image, kernel):
    both_refuse(
        lambda x, w: op(input=x, filter=w, strides=ONES, padding="VALID"),
        values(*image),
        values(*kernel),
    )


def test_a_filter_without_taps():
    both_refuse(
        lambda x, w: raw.Conv2D(input=x, filter=w, strides=ONES, padding="SAME"),
        values(1, 4, 4, 2),
        values(0, 2, 2, 2),
    )


def test_transposed_to_a_size_that_does_not_fit():
    both_refuse(
        lambda sizes, w, y: raw.Conv2DBackpropInput(
            input_sizes=sizes, filter=w, out_backprop=y, strides=ONES, padding="SAME"
        ),
        np.int32([1, 5, 4, 3]),
        values(2, 2, 3, 2),
        values(1, 4, 4, 2),
    )
