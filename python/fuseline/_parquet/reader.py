"""Reads some columns of a Parquet file, a batch at a time."""

import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from fuseline._parquet import pandas_notes
from fuseline._parquet.text import Cells, as_text

_BATCH_ROWS = 8192
_BATCH_BYTES = 1 << 23
_BUFFER_BYTES = 1 << 16  # For each column. With none, a row group's column would be read whole.


class Reader:
    def __init__(self, descriptor: int, path: bytes) -> None:
        try:
            self._file = pq.ParquetFile(
                os.fdopen(descriptor, "rb", buffering=0, closefd=False),
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
                # Spark's unit. In nanoseconds, a date such as 9999-12-31 would wrap around.
                coerce_int96_timestamp_unit="us",
            )
        except (pa.ArrowException, OSError) as error:
            raise OSError(
                f"it is cut short, damaged or not Parquet: {_in_one_line(error)}"
            ) from None
        self._schema = self._file.schema_arrow
        metadata = self._file.metadata
        self._group_rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self.row_count: int = metadata.num_rows
        if min(self._group_rows, default=0) < 0 or sum(self._group_rows) != self.row_count:
            raise OSError(f"it is damaged: its row groups do not have its {self.row_count} rows")
        implied = _partitions_in(path) | pandas_notes.range_indexes(self._schema, self.row_count)
        # The columns that are not stored: one value for all rows, or a range.
        self._implied = {k: v for k, v in implied.items() if k not in self._schema.names}
        self.columns: list[str] = [*self._schema.names, *self._implied]
        self._rows_read = 0

    def select(self, inputs: list[str], kept: list[str], text: list[str]) -> None:
        self._inputs, self._kept, self._text = inputs, kept, text
        wanted = {*inputs, *kept, *text}
        self._implied = {k: v for k, v in self._implied.items() if k in wanted}
        names = sorted(wanted - self._implied.keys())
        for name in names:
            if (count := self.columns.count(name)) > 1:
                raise LookupError(f"expected one column {name!r}, found {count}")
            if name in text and pandas_notes.has_periods(self._schema.field(name)):
                raise LookupError(
                    f"column {name!r}: pandas' periods can be kept only in Parquet; make them "
                    "text or timestamps"
                )
        self._batches = self._read(names)

    def next(self) -> tuple[tuple[object, object], Any, list[Cells]]:
        """The three parts of a ParquetBatch."""
        try:
            batch = next(self._batches)
        except (pa.ArrowInvalid, OSError) as error:
            raise OSError(f"it is damaged: {_in_one_line(error)}") from None
        first, self._rows_read = self._rows_read, self._rows_read + len(batch)
        for name, value in self._implied.items():
            batch = batch.append_column(name, _implied_cells(value, first, len(batch)))
        return (
            batch.select(self._inputs).__arrow_c_array__(),
            batch.select(self._kept) if self._kept else None,
            [as_text(batch.column(name)) for name in self._text],
        )

    def _read(self, names: list[str]) -> Iterator[Any]:
        if self.row_count == 0:
            schema = pa.schema(map(self._schema.field, names))
            yield pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
        starts = tuple(f"{name}." for name in names)
        leaves = [
            i for i, leaf in enumerate(self._file.schema) if f"{leaf.path}.".startswith(starts)
        ]
        # Group by group, as pyarrow cannot join their dictionaries within a list.
        for index, rows_left in enumerate(self._group_rows):
            group = self._file.metadata.row_group(index)
            size = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
            rows = min(max(_BATCH_BYTES * rows_left // max(size, 1), 1), _BATCH_ROWS)
            for batch in self._file.iter_batches(rows, [index], names, use_threads=False):
                rows_left -= len(batch)
                if rows_left < 0:
                    break
                if len(batch):
                    batch.validate()
                    yield batch
            if rows_left != 0:
                raise OSError(f"row group {index} does not have its {group.num_rows} rows")


def _in_one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _implied_cells(value: range | str | None, first: int, count: int) -> Any:
    if isinstance(value, range):
        return pa.array(value[first : first + count], pa.int64())
    return pa.repeat(pa.scalar(value, pa.string()), count)


def _partitions_in(path: bytes) -> dict[str, str | None]:
    """The columns that Hive and Spark put into the folders above a file, such as city=Oslo."""
    columns: dict[str, str | None] = {}
    for folder in PurePath(path.decode(errors="replace")).parents:
        key, is_partition, value = map(unquote, folder.name.partition("="))
        if not is_partition:
            break
        columns.setdefault(key, None if value == "__HIVE_DEFAULT_PARTITION__" else value)
    return columns
