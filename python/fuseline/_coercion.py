"""The arguments that the extension module cannot read as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import as_dtype


def plain_form(value: Any) -> Any:
    """A number, list or DType that means the same as `value`; an array itself; or else None."""
    if isinstance(value, np.dtype | type):
        return as_dtype(value)
    if isinstance(value, TensorShape):
        return value.as_list()
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytearray):
        return bytes(value)
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        return value
    return list(value) if isinstance(value, Sequence) else None
