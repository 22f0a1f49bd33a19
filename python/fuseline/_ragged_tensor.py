"""The ragged tensor."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fuseline import _core
from fuseline._api import DTypeArg, Operand, native
from fuseline._array_ops import gather
from fuseline._composite_tensor import CompositeTensor
from fuseline._operators import Operators, subscript
from fuseline._sparse_tensor import SparseTensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import DType, int64

_MOST_PRINTED = 1000


@native("RaggedTensor.bounding_shape")
def _bounding_sizes(self: "RaggedTensor", name: str | None, out_type: DTypeArg | None) -> Tensor:
    """The largest size along each dimension."""


@native("RaggedTensor.to_tensor")
def _padded(self: "RaggedTensor", default_value: Any, name: str | None, shape: Any) -> Tensor:
    """`shape` is None, or has None for each size to keep."""


class RaggedTensor(_core.Holder, CompositeTensor, Operators):
    """A tensor whose rows differ in length: flat values, cut into rows for each ragged dimension.

    `ragged.constant` and the `from_` methods make one. They check it whatever `validate` says.
    """

    __module__ = "fuseline"
    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        raise TypeError("make a RaggedTensor with ragged.constant() or one of its from_ methods")

    @staticmethod
    @native("RaggedTensor.from_row_splits")
    def from_row_splits(
        values: Operand, row_splits: Operand, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        """Row i is values[row_splits[i]:row_splits[i + 1]]."""

    @staticmethod
    @native("RaggedTensor.from_row_lengths")
    def from_row_lengths(
        values: Operand, row_lengths: Operand, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        """Row i has the next row_lengths[i] values."""

    @staticmethod
    @native("RaggedTensor.from_value_rowids")
    def from_value_rowids(
        values: Operand,
        value_rowids: Operand,
        nrows: Operand | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> "RaggedTensor":
        """Value i lies in row value_rowids[i]. The ids must be in order."""

    @staticmethod
    @native("RaggedTensor.from_uniform_row_length")
    def from_uniform_row_length(
        values: Operand,
        uniform_row_length: Operand,
        nrows: Operand | None = None,
        validate: bool = True,
        name: str | None = None,
    ) -> "RaggedTensor":
        """Every row has the same length, which shows in the shape."""

    @staticmethod
    def from_nested_row_splits(
        flat_values: Operand,
        nested_row_splits: Sequence[Operand],
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_row_splits` for each of the splits, which are given outermost first."""
        values = flat_values
        for splits in reversed(nested_row_splits):
            values = RaggedTensor.from_row_splits(values, splits, name, validate)
        return values

    @staticmethod
    @native("RaggedTensor.from_tensor")
    def from_tensor(
        tensor: Operand,
        lengths: Operand | None = None,
        padding: Operand | None = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: DTypeArg = int64,
    ) -> "RaggedTensor":
        """The rows of a dense tensor, cut to `lengths` or stripped of trailing `padding`."""

    @staticmethod
    @native("RaggedTensor.from_sparse")
    def from_sparse(
        st_input: SparseTensor, name: str | None = None, row_splits_dtype: DTypeArg = int64
    ) -> "RaggedTensor":
        """The rows of a sparse matrix whose entries are in order and start each row."""

    @staticmethod
    @native("RaggedTensor.from_components")
    def _from_components(components: list[Tensor], shape: Any) -> "RaggedTensor":
        """From flat values and row splits. `shape` tells which dimensions are uniform."""

    @property
    @native("RaggedTensor.row_splits_dtype")
    def _row_splits_dtype(self) -> DType:
        """Known without making the row splits."""

    @property
    @native("RaggedTensor.is_traced", returns=bool)
    def _is_traced(self) -> bool:
        """Whether any of its components is."""

    @property
    def dtype(self) -> DType:
        return self.flat_values.dtype

    @property
    @native("RaggedTensor.shape", returns=TensorShape._of)
    def shape(self) -> TensorShape:
        """With None for each ragged dimension."""

    @property
    @native("RaggedTensor.ragged_rank")
    def ragged_rank(self) -> int:
        """How many times the flat values are cut into rows."""

    @property
    @native("RaggedTensor.values")
    def values(self) -> Any:
        """The rows joined: a RaggedTensor of one ragged dimension less, or a Tensor."""

    @property
    @native("RaggedTensor.flat_values")
    def flat_values(self) -> Tensor:
        """The innermost values."""

    @property
    @native("RaggedTensor.row_splits")
    def row_splits(self) -> Tensor:
        """Where each row starts in `values`, and where the last one ends."""

    @property
    @native("RaggedTensor.nested_row_splits", returns=tuple)
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The row splits of each ragged dimension, outermost first."""

    @property
    @native("RaggedTensor.uniform_row_length")
    def uniform_row_length(self) -> Tensor | None:
        """The length of every row, or None if the dimension is ragged."""

    def get_shape(self) -> TensorShape:
        return self.shape

    @native("RaggedTensor.nrows")
    def nrows(self, out_type: DTypeArg | None = None, name: str | None = None) -> Tensor:
        """The number of rows."""

    def bounding_shape(
        self, axis: Operand | None = None, name: str | None = None, out_type: DTypeArg | None = None
    ) -> Tensor:
        """The smallest dense shape that holds it, or that shape's sizes at `axis`."""
        sizes = _bounding_sizes(self, name, out_type)
        picked: Tensor = sizes if axis is None else gather(sizes, axis, name=name)
        return picked

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self.row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self.row_splits[1:]

    @native("RaggedTensor.row_lengths")
    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The length of each row along `axis`."""

    @native("RaggedTensor.value_rowids")
    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""

    @native("RaggedTensor.with_values")
    def with_values(self, new_values: Operand) -> "RaggedTensor":
        """The same rows over other `values`."""

    @native("RaggedTensor.with_flat_values")
    def with_flat_values(self, new_values: Operand) -> "RaggedTensor":
        """The same rows over other `flat_values`."""

    @native("RaggedTensor.with_row_splits_dtype")
    def with_row_splits_dtype(self, dtype: DTypeArg) -> "RaggedTensor":
        """The same tensor with int32 or int64 row splits."""

    def to_tensor(
        self, default_value: Operand | None = None, name: str | None = None, shape: Any = None
    ) -> Tensor:
        """Padded with `default_value`, or zeros, and cut or padded to `shape`."""
        return _padded(self, default_value, name, shape)

    @native("RaggedTensor.to_sparse")
    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """One entry for each value."""

    def to_list(self) -> list[Any]:
        """As nested Python lists."""
        rows: list[Any] = np.asarray(self.flat_values).tolist()
        for splits in reversed(self.nested_row_splits):
            rows = _cut(rows, splits)
        return rows

    def numpy(self) -> Any:
        """An array of rows: of objects, unless all rows have one shape."""
        values = self.values.numpy()
        rows = _cut(values, self.row_splits)
        if not rows:
            return values.reshape(0, 0, *values.shape[1:])
        if len({row.shape for row in rows}) == 1:
            return np.stack(rows)
        return np.fromiter(rows, dtype=object, count=len(rows))

    def __getitem__(self, key: Any) -> Any:
        return subscript(self, key)

    def __iter__(self) -> Iterator[Any]:
        if self.shape[0] is None:
            raise TypeError("cannot iterate over an unknown number of rows; use while_loop")
        return (self[row] for row in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise TypeError("a RaggedTensor has no truth value")

    def __reduce__(self) -> tuple[Any, ...]:
        if self.uniform_row_length is None:
            return RaggedTensor.from_row_splits, (self.values, self.row_splits)
        return RaggedTensor.from_uniform_row_length, (
            self.values,
            self.uniform_row_length,
            self.shape[0],
        )

    def __repr__(self) -> str:
        items = math.prod(size or 1 for size in self.flat_values.shape)  # Empty lists count too.
        if self._is_traced or items + self.shape[0] > _MOST_PRINTED:
            return f"<tf.RaggedTensor: shape={self.shape}, dtype={self.dtype.name}>"
        return f"<tf.RaggedTensor {self.to_list()}>"


def _cut(values: Any, splits: Tensor) -> list[Any]:
    return [values[start:stop] for start, stop in itertools.pairwise(np.asarray(splits).tolist())]
