"""Converts columns between pandas and Arrow, with no change to any value."""

import sys
from typing import Any

import numpy as np

from fuseline import _core
from fuseline.errors import InvalidArgumentError


def arrow_column(column: Any, nan_is_value: bool, takes_integers: bool) -> Any:
    """pandas writes NaN for a missing cell. Within a list it is always a value."""
    import pyarrow

    if isinstance(column.dtype, sys.modules["pandas"].SparseDtype):
        column = column.sparse.to_dense()
    try:
        if takes_integers and column.dtype == "category" and column.cat.categories.dtype == object:
            column = column.astype(object)
        if not isinstance(column.dtype, np.dtype):
            return pyarrow.array(column)
        cells = column.to_numpy()
        if cells.dtype != object:
            return pyarrow.array(cells, from_pandas=not nan_is_value)
        array = _from_objects(cells, column.isna().to_numpy())
        if takes_integers and _holds_floats(array.type):
            _refuse_rounded(cells)
        return array
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"column '{column.name}': {error}") from None


def pandas_frame(batch: Any) -> Any:
    """Integers with nulls stay integers, where pyarrow would make them floats."""
    import pyarrow

    frame = batch.to_pandas()
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        if column.null_count and pyarrow.types.is_integer(column.type):
            values, nulls = np.array(column.fill_null(0)), np.array(column.is_null())
            frame[name] = sys.modules["pandas"].arrays.IntegerArray(values, nulls)
    return frame


def _holds_floats(kind: Any) -> bool:
    import pyarrow

    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return bool(pyarrow.types.is_floating(kind))


def _refuse_rounded(cell: Any) -> None:
    """pyarrow widens a float32 among other objects, and the engine would take it for exact."""
    if isinstance(cell, np.ndarray | np.floating) and cell.dtype.kind == "f":
        values = np.ravel(cell)
        rounded = values[np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)]
        if rounded.size:
            raise ValueError(
                f"expected an integer, found the {values.dtype} {rounded[0]}, which may have lost "
                "its last digits; keep such values in an integer type"
            )
    elif isinstance(cell, list | tuple | set):
        for item in cell:
            _refuse_rounded(item)
    elif isinstance(cell, np.ndarray) and cell.dtype == object:
        _refuse_rounded(cell.tolist())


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
