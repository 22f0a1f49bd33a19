"""Turns the columns of a pandas frame into Arrow arrays, with no change to any value."""

import sys
from typing import Any

import numpy as np

from fuseline import _core
from fuseline.errors import InvalidArgumentError


def arrow_column(column: Any, nan_is_value: bool) -> Any:
    """pandas writes NaN for a missing cell. Within a list it is always a value."""
    import pyarrow

    if isinstance(column.dtype, sys.modules["pandas"].SparseDtype):
        column = column.sparse.to_dense()
    try:
        if not isinstance(column.dtype, np.dtype):
            return pyarrow.array(column)
        cells = column.to_numpy()
        if cells.dtype != object:
            return pyarrow.array(cells, from_pandas=not nan_is_value)
        return _from_objects(cells, column.isna().to_numpy())
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"column '{column.name}': {error}") from None


def _from_objects(cells: Any, missing: Any) -> Any:
    import pyarrow

    present = cells[~missing].tolist()
    _core.refuse_masked(present)
    if _are_matrices(present):
        return _from_matrices(present, missing)
    failures = (pyarrow.ArrowException, OverflowError, TypeError, ValueError)
    try:
        return pyarrow.array(cells, mask=missing)
    except failures:
        pass
    try:
        return pyarrow.array(list(map(_as_lists, cells)), mask=missing)
    except failures as error:
        raise ValueError(f"{error}; its cells must be of one type") from None


def _as_lists(cell: Any) -> Any:
    """pyarrow takes no array of several axes, and heeds the dtype even of an empty one."""
    if isinstance(cell, np.ndarray):
        if cell.ndim == 0:
            return cell[()]
        if cell.ndim == 1 and cell.size and cell.dtype != object:
            return cell
    return list(map(_as_lists, cell)) if isinstance(cell, np.ndarray | list | tuple) else cell


def _are_matrices(cells: list[Any]) -> bool:
    """Of several axes, and alike but for their first size."""
    if not cells or getattr(cells[0], "ndim", 0) < 2:
        return False
    return all(
        isinstance(cell, np.ndarray)
        and (cell.shape[1:], cell.dtype) == (cells[0].shape[1:], cells[0].dtype)
        for cell in cells
    ) and all(cells[0].shape[1:])


def _from_matrices(cells: list[Any], missing: Any) -> Any:
    """In one piece, with no Python object for each of their rows."""
    import pyarrow

    joined = np.concatenate(cells)
    items = pyarrow.array(joined.reshape(-1))
    for size in reversed(joined.shape[1:]):
        items = pyarrow.FixedSizeListArray.from_arrays(items, size)
    lengths = np.zeros(len(missing) + 1, np.int64)
    lengths[1:][~missing] = np.fromiter(map(len, cells), np.int64)
    return pyarrow.LargeListArray.from_arrays(lengths.cumsum(), items, mask=pyarrow.array(missing))
