"""The names that TensorFlow has under `compat.v1`."""

from typing import Any, NamedTuple

from fuseline.compat.v1 import experimental, nn

__all__ = ["SparseTensorValue", "experimental", "nn"]


class SparseTensorValue(NamedTuple):
    """The parts of a sparse tensor as arrays. The sparse functions take it as a SparseTensor."""

    indices: Any
    values: Any
    dense_shape: Any
