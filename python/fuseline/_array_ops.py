"""Making tensors and rearranging their elements."""

from __future__ import annotations

from typing import Any

from fuseline._api import DTypeArg, Operand, api
from fuseline._tensor import Tensor
from fuseline.dtypes import bool as bool_
from fuseline.dtypes import float32, int32


@api("constant")
def constant(
    value: Operand,
    dtype: DTypeArg | None = None,
    shape: Operand | None = None,
    name: str | None = None,
) -> Tensor:
    """A tensor with a copy of `value`.

    Python floats give float32, and integers int32 if they fit. With a `shape`, a scalar fills it
    and anything else is reshaped to it.
    """


@api("convert_to_tensor")
def convert_to_tensor(
    value: Operand,
    dtype: DTypeArg | None = None,
    dtype_hint: DTypeArg | None = None,
    name: str | None = None,
) -> Tensor:
    """`value` if it is a Tensor, which is never cast; otherwise a tensor with a copy of it."""


@api("cast")
def cast(x: Operand, dtype: DTypeArg, name: str | None = None) -> Any:
    """`x` with another dtype. Floats become integers by rounding toward zero."""


@api("clip_by_value")
def clip_by_value(
    t: Operand, clip_value_min: Operand, clip_value_max: Operand, name: str | None = None
) -> Any:
    """Each element held within the two bounds."""


@api("zeros")
def zeros(
    shape: Operand, dtype: DTypeArg = float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of zeros."""


@api("ones")
def ones(
    shape: Operand, dtype: DTypeArg = float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of ones."""


@api("zeros_like")
def zeros_like(
    input: Operand, dtype: DTypeArg | None = None, name: str | None = None, layout: None = None
) -> Any:
    """Zeros in the shape of `input`."""


@api("ones_like")
def ones_like(
    input: Operand, dtype: DTypeArg | None = None, name: str | None = None, layout: None = None
) -> Any:
    """Ones in the shape of `input`."""


@api("fill")
def fill(dims: Operand, value: Operand, name: str | None = None, layout: None = None) -> Tensor:
    """A tensor of shape `dims` that holds one value throughout."""


@api("range")
def range(
    start: Operand,
    limit: Operand | None = None,
    delta: Operand = 1,
    dtype: DTypeArg | None = None,
    name: str | None = None,
) -> Tensor:
    """The numbers from `start` up to `limit`, or from 0 up to `start`."""


@api("sequence_mask")
def sequence_mask(
    lengths: Operand,
    maxlen: Operand | None = None,
    dtype: DTypeArg = bool_,
    name: str | None = None,
) -> Tensor:
    """Whether each position up to `maxlen`, or up to the longest, is below each length."""


@api("one_hot")
def one_hot(
    indices: Operand,
    depth: Operand,
    on_value: Operand | None = None,
    off_value: Operand | None = None,
    axis: int | None = None,
    dtype: DTypeArg | None = None,
    name: str | None = None,
) -> Tensor:
    """Adds an axis of size `depth`, which is on at each index and off elsewhere."""


@api("shape")
def shape(input: Operand, out_type: DTypeArg | None = None, name: str | None = None) -> Tensor:
    """The size of each dimension, by default as int32."""


@api("size")
def size(input: Operand, out_type: DTypeArg | None = None, name: str | None = None) -> Tensor:
    """The number of elements, by default as int32."""


@api("rank")
def rank(input: Operand, name: str | None = None) -> Tensor:
    """The number of dimensions."""


@api("identity")
def identity(input: Operand, name: str | None = None) -> Any:
    """`input` itself, as a tensor."""


@api("reshape")
def reshape(tensor: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """The same elements under another shape, in which one size may be -1."""


@api("expand_dims")
def expand_dims(input: Operand, axis: Operand, name: str | None = None) -> Any:
    """With a new axis of size 1."""


@api("squeeze")
def squeeze(input: Operand, axis: Operand | None = None, name: str | None = None) -> Tensor:
    """Without the given axes of size 1, or without all of them."""


@api("transpose")
def transpose(
    a: Operand, perm: Operand | None = None, conjugate: bool = False, name: str | None = None
) -> Tensor:
    """With its axes in the order `perm`, by default reversed."""


@api("tile")
def tile(input: Operand, multiples: Operand, name: str | None = None) -> Tensor:
    """Repeated along each axis."""


@api("broadcast_to")
def broadcast_to(input: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """Repeated along its axes of size 1 until it has `shape`."""


@api("reverse")
def reverse(tensor: Operand, axis: Operand, name: str | None = None) -> Tensor:
    """Reversed along each axis in a list."""


@api("pad")
def pad(
    tensor: Operand,
    paddings: Operand,
    mode: str = "CONSTANT",
    constant_values: Operand = 0,
    name: str | None = None,
) -> Tensor:
    """With so many elements before and after each axis: constant, "REFLECT" or "SYMMETRIC"."""


@api("ensure_shape")
def ensure_shape(x: Operand, shape: Any, name: str | None = None) -> Tensor:
    """`x`, after a check of its shape. A size that is None fits any."""


@api("concat")
def concat(values: Operand, axis: Operand, name: str | None = None) -> Any:
    """Joins tensors along an axis that they have. Any of them may be ragged."""


@api("stack")
def stack(values: Operand, axis: Operand = 0, name: str | None = None) -> Any:
    """Joins tensors along a new axis. Any of them may be ragged."""


@api("unstack")
def unstack(
    value: Operand, num: int | None = None, axis: Operand = 0, name: str | None = None
) -> list[Tensor]:
    """The slices along `axis`."""


@api("split")
def split(
    value: Operand,
    num_or_size_splits: Operand,
    axis: Operand = 0,
    num: int | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """Cuts `axis` into so many equal parts, or into parts of the given sizes."""


@api("gather")
def gather(
    params: Operand,
    indices: Operand,
    validate_indices: bool | None = None,
    axis: Operand | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    """The slices of `params` at `indices` along `axis`. Either may be ragged."""


@api("gather_nd")
def gather_nd(
    params: Operand,
    indices: Operand,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """The slices of `params` at the coordinates on the last axis of `indices`."""


@api("slice")
def slice(input_: Operand, begin: Operand, size: Operand, name: str | None = None) -> Tensor:
    """The block of `size` at `begin`. A size of -1 takes the rest of its axis."""


@api("searchsorted")
def searchsorted(
    sorted_sequence: Operand,
    values: Operand,
    side: str = "left",
    out_type: DTypeArg = int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in its row of `sorted_sequence`."""


@api("boolean_mask")
def boolean_mask(
    tensor: Operand, mask: Operand, axis: int | None = None, name: str | None = None
) -> Tensor:
    """The slices at which `mask` holds."""


@api("where")
def where(
    condition: Operand, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """Picks from `x` or `y`. With neither, the coordinates at which `condition` holds."""


@api("dynamic_partition")
def dynamic_partition(
    data: Operand, partitions: Operand, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The slices of `data` for which `partitions` is 0, those for which it is 1, and so on."""


@api("dynamic_stitch")
def dynamic_stitch(indices: Operand, data: Operand, name: str | None = None) -> Tensor:
    """Puts the slices of each of `data` at the rows that each of `indices` names.

    The last of several wins, and a row that no index names is zeros.
    """
