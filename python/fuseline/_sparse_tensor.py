"""The sparse tensor."""

from typing import Any

import numpy as np

from fuseline import _core, math
from fuseline._api import Operand, native
from fuseline._composite_tensor import CompositeTensor
from fuseline._operators import forward
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import DType


@native("SparseTensor")
def _make(indices: Operand, values: Operand, dense_shape: Operand) -> "SparseTensor":
    """Converts the parts, and checks that they fit each other."""


class SparseTensor(_core.Holder, CompositeTensor):
    """A tensor given by its entries: `indices` [n, rank], `values` [n] and `dense_shape` [rank]."""

    __module__ = "fuseline"
    __slots__ = ("__weakref__",)

    def __init__(self, indices: Operand, values: Operand, dense_shape: Operand) -> None:
        _core.adopt(self, _make(indices, values, dense_shape))

    @staticmethod
    @native("SparseTensor.from_components")
    def _from_components(components: list[Tensor], shape: Any) -> "SparseTensor":
        """`shape` is what is known of a dense shape that is traced."""

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> "SparseTensor":
        """From anything with `indices`, `values` and `dense_shape`."""
        value = sparse_tensor_value
        try:
            return cls(value.indices, value.values, value.dense_shape)
        except AttributeError:
            raise TypeError(f"expected a sparse value, found {type(value).__name__}") from None

    @classmethod
    def from_scipy(cls, array: Any) -> "SparseTensor":
        """From a SciPy sparse array or matrix, in row-major order with duplicates summed."""
        if not hasattr(array, "tocoo"):
            raise TypeError(f"expected a SciPy sparse array, found {type(array).__name__}")
        entries = array.tocoo(copy=True)
        entries.sum_duplicates()
        axes = entries.coords if hasattr(entries, "coords") else (entries.row, entries.col)
        order = np.lexsort(axes[::-1])
        return cls(np.stack(axes, axis=1)[order], entries.data[order], entries.shape)

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.coo_array`. This needs SciPy."""
        from scipy.sparse import coo_array

        axes = tuple(self.indices.numpy().T)
        return coo_array((self.values.numpy(), axes), shape=tuple(self.shape))

    @property
    @native("SparseTensor.indices")
    def indices(self) -> Tensor:
        """The coordinates of each entry, as int64."""

    @property
    @native("SparseTensor.values")
    def values(self) -> Tensor:
        """The value of each entry."""

    @property
    @native("SparseTensor.dense_shape")
    def dense_shape(self) -> Tensor:
        """The size of each dimension, as int64."""

    @property
    @native("SparseTensor.shape", returns=TensorShape._of)
    def shape(self) -> TensorShape:
        """The dense shape, as far as it is known."""

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def get_shape(self) -> TensorShape:
        return self.shape

    def with_values(self, new_values: Operand) -> "SparseTensor":
        """The same entries with other values."""
        return _make(self.indices, new_values, self.dense_shape)

    __mul__ = forward(math.multiply, "__rmul__")
    __truediv__ = forward(math.divide, "__rtruediv__")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.indices, self.values, self.dense_shape)

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices!s}, values={self.values!s}, "
            f"dense_shape={self.dense_shape!s})"
        )
