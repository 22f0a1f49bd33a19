"""The arguments that the extension module cannot read as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import as_dtype


def plain_form(value: Any) -> Any:
    """The number, list, DType or None that means the same, an array itself, or NotImplemented."""
    if isinstance(value, np.dtype | type):
        return as_dtype(value)
    if isinstance(value, TensorShape):
        return None if value.rank is None else value.as_list()
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        return value
    return list(value) if isinstance(value, Sequence) else NotImplemented
