"""Elementwise functions and reductions.

Binary functions broadcast, and never promote: two tensors must have one dtype, which numbers, lists
and arrays then take. Elementwise functions and the `reduce_` functions also take ragged tensors.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from fuseline._api import DTypeArg, Operand, api
from fuseline._tensor import Tensor
from fuseline.dtypes import int32, int64

__all__ = [
    "abs",
    "add",
    "add_n",
    "argmax",
    "argmin",
    "ceil",
    "cos",
    "cumsum",
    "divide",
    "divide_no_nan",
    "equal",
    "erf",
    "exp",
    "floor",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "is_finite",
    "is_nan",
    "l2_normalize",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "not_equal",
    "pow",
    "reciprocal",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "round",
    "rsqrt",
    "segment_sum",
    "sigmoid",
    "sign",
    "sin",
    "softplus",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tanh",
    "top_k",
    "truediv",
    "unsorted_segment_sum",
]


@api("math.abs")
def abs(x: Operand, name: str | None = None) -> Any:
    """The absolute value."""


@api("math.negative")
def negative(x: Operand, name: str | None = None) -> Any:
    """-x."""


@api("math.sign")
def sign(x: Operand, name: str | None = None) -> Any:
    """-1, 0 or 1, by the sign of x."""


@api("math.square")
def square(x: Operand, name: str | None = None) -> Any:
    """x * x."""


@api("math.sqrt")
def sqrt(x: Operand, name: str | None = None) -> Any:
    """The square root."""


@api("math.rsqrt")
def rsqrt(x: Operand, name: str | None = None) -> Any:
    """1 / sqrt(x)."""


@api("math.reciprocal")
def reciprocal(x: Operand, name: str | None = None) -> Any:
    """1 / x."""


@api("math.exp")
def exp(x: Operand, name: str | None = None) -> Any:
    """e to the power x."""


@api("math.log")
def log(x: Operand, name: str | None = None) -> Any:
    """The natural logarithm."""


@api("math.log1p")
def log1p(x: Operand, name: str | None = None) -> Any:
    """log(1 + x), accurate near 0."""


@api("math.erf")
def erf(x: Operand, name: str | None = None) -> Any:
    """The Gauss error function."""


@api("math.sin")
def sin(x: Operand, name: str | None = None) -> Any:
    """The sine."""


@api("math.cos")
def cos(x: Operand, name: str | None = None) -> Any:
    """The cosine."""


@api("math.floor")
def floor(x: Operand, name: str | None = None) -> Any:
    """The largest whole number not above x."""


@api("math.ceil")
def ceil(x: Operand, name: str | None = None) -> Any:
    """The smallest whole number not below x."""


@api("math.round")
def round(x: Operand, name: str | None = None) -> Any:
    """The nearest whole number; halves go to the even one."""


@api("math.sigmoid")
def sigmoid(x: Operand, name: str | None = None) -> Any:
    """1 / (1 + exp(-x))."""


@api("math.tanh")
def tanh(x: Operand, name: str | None = None) -> Any:
    """The hyperbolic tangent."""


@api("math.softplus")
def softplus(features: Operand, name: str | None = None) -> Any:
    """log(1 + exp(features))."""


@api("math.is_nan")
def is_nan(x: Operand, name: str | None = None) -> Any:
    """Which elements are NaN."""


@api("math.is_finite")
def is_finite(x: Operand, name: str | None = None) -> Any:
    """Which elements are neither infinite nor NaN."""


@api("math.logical_not")
def logical_not(x: Operand, name: str | None = None) -> Any:
    """~x, for bools."""


@api("math.add")
def add(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x + y. Strings are joined."""


@api("math.subtract")
def subtract(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x - y."""


@api("math.multiply")
def multiply(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x * y."""


@api("math.divide")
def divide(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x / y. Integers give float64, or float32 if they have 16 bits or fewer."""


@api("math.divide_no_nan")
def divide_no_nan(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x / y, or 0 where y is 0."""


@api("math.floordiv")
def floordiv(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x // y, rounded down."""


@api("math.floormod")
def floormod(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x % y, with the sign of y."""


@api("math.pow")
def pow(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x ** y."""


@api("math.maximum")
def maximum(x: Operand, y: Operand, name: str | None = None) -> Any:
    """The larger of x and y."""


@api("math.minimum")
def minimum(x: Operand, y: Operand, name: str | None = None) -> Any:
    """The smaller of x and y."""


@api("math.squared_difference")
def squared_difference(x: Operand, y: Operand, name: str | None = None) -> Any:
    """(x - y) ** 2."""


@api("math.equal")
def equal(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x == y."""


@api("math.not_equal")
def not_equal(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x != y."""


@api("math.less")
def less(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x < y."""


@api("math.less_equal")
def less_equal(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x <= y."""


@api("math.greater")
def greater(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x > y."""


@api("math.greater_equal")
def greater_equal(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x >= y."""


@api("math.logical_and")
def logical_and(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x & y, for bools."""


@api("math.logical_or")
def logical_or(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x | y, for bools."""


@api("math.logical_xor")
def logical_xor(x: Operand, y: Operand, name: str | None = None) -> Any:
    """x ^ y, for bools."""


@api("math.add_n", takes_iterable=True)
def add_n(inputs: Operand | Iterable[Operand], name: str | None = None) -> Tensor:
    """The sum of a list, or other iterable, of tensors of one shape."""


@api("math.reduce_sum")
def reduce_sum(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """The sum along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_mean")
def reduce_mean(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """The mean along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_max")
def reduce_max(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """The maximum along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_min")
def reduce_min(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """The minimum along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_prod")
def reduce_prod(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """The product along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_all")
def reduce_all(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """Whether all elements hold along `axis`: an integer, a list of them, or None for all."""


@api("math.reduce_any")
def reduce_any(
    input_tensor: Operand,
    axis: Operand | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """Whether any element holds along `axis`: an integer, a list of them, or None for all."""


@api("math.argmax")
def argmax(
    input: Operand,
    axis: Operand | None = None,
    output_type: DTypeArg = int64,
    name: str | None = None,
) -> Tensor:
    """The index of the largest element along `axis`, by default the first axis."""


@api("math.argmin")
def argmin(
    input: Operand,
    axis: Operand | None = None,
    output_type: DTypeArg = int64,
    name: str | None = None,
) -> Tensor:
    """The index of the smallest element along `axis`, by default the first axis."""


@api("math.cumsum")
def cumsum(
    x: Operand,
    axis: Operand = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The running sum along `axis`."""


class _TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@api("math.top_k", returns=_TopK._make)
def top_k(
    input: Operand,
    k: Operand = 1,
    sorted: bool = True,
    index_type: DTypeArg = int32,
    name: str | None = None,
) -> _TopK:
    """The `k` largest along the last axis, the largest first, and their indices."""


@api("math.l2_normalize")
def l2_normalize(
    x: Operand,
    axis: Operand | None = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: Operand | None = None,
) -> Tensor:
    """Scaled to an L2 norm of 1 along `axis`."""


@api("math.segment_sum")
def segment_sum(data: Operand, segment_ids: Operand, name: str | None = None) -> Tensor:
    """Sums the rows of `data` that share a segment id. The ids must be in order."""


@api("math.unsorted_segment_sum")
def unsorted_segment_sum(
    data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
) -> Tensor:
    """Sums the rows of `data` that share a segment id. Negative ids are dropped."""


mod = floormod
truediv = divide
