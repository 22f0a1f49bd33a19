"""Elementwise ops against TensorFlow. Each graph holds many, as graphs are slow to make."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, both_refuse, compare

raw = tf.raw_ops
rng = np.random.default_rng(0)

SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, -3.5, 6, 1e-6, -1e-6, 20, -20, 200, -200]
SPECIAL += [np.inf, -np.inf, np.nan]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TOLERANCES = {"float16": (4e-3, 2e-3), "float32": (1e-5, 1e-6), "float64": (1e-9, 1e-12)}

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv
    IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Neg Reciprocal Relu Relu6 Round Rsqrt Selu
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh BesselI0e"""
BINARY = """Add AddV2 Atan2 Div Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum
    Minimum Mod Mul NotEqual Pow RealDiv SquaredDifference Sub Xdivy Xlog1py Xlogy"""


def applied(names, *operands):
    return [by_position(name, *operands) for name in names.split()]


def by_position(name, *operands):
    function = getattr(raw, name)
    return function(**dict(zip(function.__signature__.parameters, operands, strict=False)))


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_functions_of_one_float(dtype):
    rtol, atol = TOLERANCES[dtype]
    x = np.concatenate([SPECIAL, rng.normal(0, 2, 45)]).astype(dtype)
    compare(lambda x: applied(UNARY, x), x, rtol=rtol, atol=atol)


def test_small_results_keep_their_digits():
    x = np.float32([1e-20, -1e-9, 1e-4, 3e-2])
    compare(lambda x: applied("Tanh Expm1 Log1p Erf", x), x, rtol=1e-6, atol=0)
    x = np.float32([-80, -30, -9])
    compare(lambda x: applied("Sigmoid Softplus Exp", x), x, rtol=1e-5, atol=0)
    compare(tf.math.erfc, np.float32([3, 6, 8]), rtol=1e-5, atol=0)


def test_quantiles_and_nearness():
    p = np.float64([0, 1e-30, 1e-5, 0.2, 0.499, 0.5, 0.9, 1])
    compare(lambda p: [tf.math.ndtri(p), tf.math.erfinv(p - 0.25)], p, rtol=1e-9)
    compare(lambda x, y: raw.ApproximateEqual(x=x, y=y, tolerance=0.1), [1.0, 2.0], [1.05, 2.5])


def test_digamma():
    compare(tf.math.digamma, np.float64([0.01, 1, 7.5, 300, -0.3, -4.5, -2]), rtol=1e-9)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_two_floats(dtype):
    rtol, atol = TOLERANCES[dtype]
    x = np.array([*SPECIAL, 2, 3, 0.1], dtype)
    compare(lambda x, y: applied(BINARY, x, y), x[:, None], x, rtol=rtol, atol=atol)


def test_zero_divisors_give_zero():
    x = np.float32([0, 1, -3, np.inf, np.nan])
    compare(lambda x, y: applied("DivNoNan MulNoNan", x, y), x[:, None], np.float32([0, -0.0, 2]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_round_as_in_tensorflow(dtype):
    limits = np.iinfo(dtype)
    x = np.array(
        [0, 1, 7, 100, limits.max, limits.min + 1, *([-7, -1] if limits.min else [])], dtype
    )
    names = """AddV2 Sub Mul Maximum Minimum Less GreaterEqual Equal BitwiseAnd BitwiseOr BitwiseXor
        LeftShift RightShift"""

    def build(x, y, divisor):
        quotients = applied("FloorDiv FloorMod TruncateDiv Div", x, divisor)
        return [*applied(names, x, y), *quotients, *applied("Invert Relu Relu6", x)]

    compare(build, x[:, None], x, x[1:])


def test_signed_integers():
    def build(x, y):
        unary = applied("Abs Neg Sign Square", x)
        return [*unary, *applied("Pow TruncateMod SquaredDifference", x, y)]

    compare(build, np.int64([[-9], [0], [3], [2**40]]), np.int64([1, 2, 5]))


def test_lowest_integer_over_minus_one_wraps():
    with Twin(lambda x, y: [x // y, x % y], x=("int32", []), y=("int32", [])) as twin:
        assert twin.run(twin.unfused, x=np.int32(-(2**31)), y=np.int32(-1)) == [-(2**31), 0]


def test_broadcasting():
    shapes = [(), (1,), (5,), (3, 1), (3, 5), (2, 1, 5), (2, 3, 1), (4, 1, 3, 1), (0, 1, 1), (4,)]
    specs = {"x": ("float32", None), "y": ("float32", None)}
    with Twin(lambda x, y: [x - y, x < y, tf.where(x > 0, y, x)], **specs) as twin:
        answers = [
            twin.check(x=rng.normal(size=a).astype("f"), y=rng.normal(size=b).astype("f"))
            for a in shapes
            for b in shapes
        ]
    assert sum(answer is None for answer in answers) == 10


def test_strings_and_bools():
    words, other = [["a"], ["bc"], [""]], ["bc", "", "é"]
    compare(
        lambda x, y: [x + y, y + x, tf.equal(x, y), tf.where(tf.not_equal(x, y), x, y)],
        words,
        other,
    )
    compare(lambda x, y: [x & y, x | y, ~x, tf.equal(x, y)], [[True], [False]], [True, False])


def test_equality_of_shapes_that_do_not_fit():
    def build(x, y):
        return [op(x=x, y=y, incompatible_shape_error=False) for op in (raw.Equal, raw.NotEqual)]

    assert compare(build, [1, 2], [1, 2, 3], known_shapes=False) == [False, True]


def test_select_takes_rows():
    specs = {"c": ("bool", None), "x": ("int64", None), "y": ("int64", None)}
    x = np.arange(12).reshape(3, 2, 2)
    with Twin(lambda c, x, y: raw.Select(condition=c, x=x, y=y), **specs) as twin:
        for condition in (True, False, [True, False, True], x % 3 == 0):
            assert twin.check(c=condition, x=x, y=-x)
        assert not twin.check(c=[True, False], x=x, y=-x)
        assert not twin.check(c=True, x=x, y=x[:1])


@pytest.mark.parametrize("source", ["bool", "float16", "float32", "float64", *INTEGERS])
def test_casts(source):
    targets = ["bool", "float16", "bfloat16", "float32", "float64", *INTEGERS]
    x = np.float64([0, 1, 2.7, 100.5, 127, 0.3]).astype(source)
    compare(lambda x: [tf.cast(x, target) for target in targets], x, rtol=0, atol=0)


def test_casts_that_lose_something():
    x = np.concatenate([SPECIAL, [65520, 1e-7, 1.00390625], rng.normal(size=40)]).astype("f")

    def build(x, n):
        narrow = [tf.cast(tf.cast(x, half), "float32") for half in ("float16", "bfloat16")]
        cut = tf.cast(raw.Cast(x=x, DstT="bfloat16", Truncate=True), "float32")
        return [*narrow, cut, tf.cast(x, bool), *(tf.cast(n, dtype) for dtype in INTEGERS)]

    compare(build, x, np.int64([-1, 300, -(2**40) - 5]), rtol=0, atol=0)


def test_sums_clips_and_biases():
    def build(x, b):
        first = tf.nn.bias_add(x, b[:3], "NCHW")
        return [
            tf.add_n([x, first, x]),
            tf.nn.bias_add(x, b),
            raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.25),
        ]

    compare(build, rng.normal(size=(2, 3, 5, 4)).astype("f"), np.float32([1, 2, 3, 4]))


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (tf.math.floordiv, [[1, 2], [1, 0]]),
        (tf.math.floormod, [[1, 2], 0]),
        (tf.pow, [2, -1]),
        (tf.nn.bias_add, [np.ones((2, 3), "f"), np.ones(1, "f")]),
        (lambda x, y: tf.add_n([x, y]), [[1.0, 2.0], [1.0]]),
        (lambda x: tf.debugging.check_numerics(x, "scores"), [[1.0, np.nan]]),
    ],
)
def test_refusals(function, values):
    both_refuse(function, *values)
