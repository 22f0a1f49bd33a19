"""Makes a Parquet file of kept columns and answers, a row group at a time."""

import contextlib
import io
import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from fuseline._parquet import pandas_notes
from fuseline._parquet.kept_types import MISFITS, check_meaning, kept_as, kept_field, unified
from fuseline._tables import Answers, as_first_rows

# A row group is written once it has any of these.
_GROUP_ROWS = 1 << 17
_GROUP_BYTES = 1 << 25
_GROUP_PIECES = 1 << 13


class Encoder:
    """The first row group settles the type of each column."""

    def __init__(self, kept: list[str]) -> None:
        self._kept = kept
        self._bytes = io.BytesIO()
        self._writer: Any = None
        self._has_untyped_cells = False
        # The rows that wait, as record batches.
        self._kept_pieces: list[Any] = []
        self._answer_pieces: list[Any] = []
        self._rows = self._size = 0

    def add(self, kept: list[Any], capsules: tuple[object, object]) -> bytes:
        """Each of `kept` is a record batch, or columns in JSON. Returns the file's next bytes."""
        pieces = [self._from_json(run) if isinstance(run, str) else run for run in kept]
        answers = pa.record_batch(Answers(capsules))
        self._kept_pieces += pieces
        self._answer_pieces.append(answers)
        self._rows += len(answers)
        self._size += answers.nbytes + _bytes_held(pieces)
        if (
            self._rows >= _GROUP_ROWS
            or self._size >= _GROUP_BYTES
            or len(self._kept_pieces) >= _GROUP_PIECES
        ):
            self._write_group()
        return self._take_bytes()

    def finish(self) -> bytes:
        if self._answer_pieces:
            self._write_group()
        self._writer.close()
        return self._take_bytes()

    def _from_json(self, columns: str) -> Any:
        self._has_untyped_cells = True
        return pa.record_batch(list(map(_column_of, json.loads(columns))), names=self._kept)

    def _write_group(self) -> None:
        kept, answers = _with_rows(self._kept_pieces), _with_rows(self._answer_pieces)
        chunks = [[piece.column(i) for piece in kept] for i in range(len(self._kept))]
        chunks += map(list, zip(*(piece.columns for piece in answers), strict=True))
        if self._writer is None:
            fields = [kept_field(name, i, kept) for i, name in enumerate(self._kept)]
            if self._has_untyped_cells:  # Those that are all missing so far may yet be anything.
                fields = [f.with_type(pa.string()) if f.type == pa.null() else f for f in fields]
            notes = pandas_notes.of_nullable_integers(_nullable_integers(fields, kept))
            fields += unified([piece.schema for piece in answers])
            self._writer = pq.ParquetWriter(self._bytes, pa.schema(fields, notes))
        schema = self._writer.schema
        for piece in kept:
            for position, cells in enumerate(piece.columns):
                if cells.null_count < len(cells):
                    check_meaning(piece.field(position), schema.field(position))
        columns = []
        for field, pieces in zip(schema, chunks, strict=True):
            convert = kept_as if field.name in self._kept else as_first_rows
            columns.append(pa.chunked_array([convert(each, field) for each in pieces], field.type))
        if self._rows:
            self._writer.write_table(pa.table(columns, schema=schema))
        self._kept_pieces, self._answer_pieces, self._rows, self._size = [], [], 0, 0

    def _take_bytes(self) -> bytes:
        ready = self._bytes.getvalue()
        self._bytes.seek(0)
        self._bytes.truncate()
        return ready


def _with_rows(pieces: list[Any]) -> list[Any]:
    """An empty piece has a say in the types only if all are empty."""
    return list(filter(len, pieces)) or pieces[:1]


def _bytes_held(pieces: list[Any]) -> int:
    """A slice holds on to all of its batch."""
    buffers = (b for piece in pieces for column in piece.columns for b in column.buffers() if b)
    return sum({buffer.address: buffer.size for buffer in buffers}.values())


def _column_of(cells: list[Any]) -> Any:
    """Of JSON values: their own type, where they have one that loses nothing, or else text."""
    kinds = _kinds_in(cells) - {type(None)}
    if kinds <= {int, float} or kinds in ({str}, {bool}):
        with contextlib.suppress(*MISFITS, TypeError):
            return pa.array(cells)
    texts = [c if c is None or isinstance(c, str) else _compact(c) for c in cells]
    return pa.array(texts, pa.string())


def _kinds_in(cells: list[Any]) -> set[type]:
    kinds = set(map(type, cells))
    if list in kinds:
        kinds.remove(list)
        kinds |= _kinds_in([item for cell in cells if isinstance(cell, list) for item in cell])
    return kinds


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _nullable_integers(fields: list[Any], pieces: list[Any]) -> list[Any]:
    """Those that were such in the frame that pandas saved."""
    return [
        field
        for i, field in enumerate(fields)
        if types.is_integer(field.type)
        and any(pandas_notes.is_nullable_integer(p.schema, p.field(i).name) for p in pieces[:1])
    ]
