"""Brings Python values into the plain NumPy form that the engine reads in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_AXES = 32 if np.__version__.startswith("1.") else 64


def plain_array(value: Any, wanted: str | None) -> tuple[NDArray[Any], str] | None:
    """An aligned, C-contiguous array and the name of its dtype, or None if only DLPack will do.

    Strings come as an object array, and bfloat16 as its bits. Numbers keep their dtype, as it is
    the engine that gives them the `wanted` one.
    """
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return None
    try:
        # NumPy's own string types would drop trailing NULs, which serialized records may end in.
        array = np.asanyarray(value, dtype=object if wanted == "string" else None)
    except TypeError:
        if hasattr(value, "__dlpack__"):  # Such as PyTorch's bfloat16, which NumPy lacks.
            return None
        raise
    if type(array) is not np.ndarray:
        refuse_masked(array)
    elif wanted == "string" and array is not value and _holds_rows(array):
        raise ValueError("expected rows of one length, found several lengths; pad them")
    if array.dtype.kind in "SU":
        array = np.asarray(value, dtype=object)
    refused = "Mm" if wanted in ("complex64", "complex128") else "Mmc"  # State may be complex.
    if array.dtype.kind in refused or array.dtype.names:
        raise TypeError(f"the dtype {array.dtype} is not supported")
    if wanted not in (None, "string"):
        array = _numbers(array, wanted)
    name = "string" if array.dtype.kind == "O" else array.dtype.name
    if name == "bfloat16":
        array = array.view(np.uint16)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"]), name


def refuse_masked(array: Any) -> None:
    """The engine ignores a mask, so it would read the masked elements as data."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):  # type: ignore[no-untyped-call]
        raise ValueError(
            "expected a value in each place, found a masked array; say what the masked ones are "
            "with filled(), or leave them out"
        )


def from_bfloat16_bits(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    """NumPy has no bfloat16, and float32 holds every such value exactly."""
    return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _holds_rows(array: NDArray[Any]) -> bool:
    """Where lists differ in length, NumPy stops and makes each an element."""
    return array.size > 0 and isinstance(array.flat[0], list | tuple | np.ndarray)


def _numbers(array: NDArray[Any], wanted: str | None) -> NDArray[Any]:
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], str | bytes):
        raise TypeError(f"expected the dtype {wanted}, found Python objects")
    if array.dtype.type is not np.longdouble:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float64)
    if np.any(np.isinf(narrow) != np.isinf(array)):
        raise ValueError(f"a {array.dtype} value does not fit the dtype {wanted}")
    return narrow
