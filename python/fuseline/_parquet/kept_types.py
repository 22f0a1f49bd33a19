"""Gives a kept column one type for all the parts of the input, in which no value changes."""

import contextlib
from typing import Any

import pyarrow as pa
from pyarrow import types

from fuseline._parquet.text import as_text

MISFITS = (pa.ArrowException, OverflowError, ValueError)


def unified(schemas: list[Any]) -> Any:
    return pa.unify_schemas(schemas, promote_options="permissive")


def kept_field(name: str, position: int, pieces: list[Any]) -> Any:
    """Its own type, or one that holds those of all the pieces, or else text."""
    fields = [piece.field(position).with_name(name).with_nullable(True) for piece in pieces]
    with contextlib.suppress(*MISFITS):
        (field,) = unified([pa.schema([each]) for each in fields])
        field = _with_wide_indices(field)
        for piece in pieces:
            kept_as(piece.column(position), field)
        return field
    return pa.field(name, pa.string())


def _with_wide_indices(field: Any) -> Any:
    """Parts may each have 100 categories in 8 bits. No reader opens a file that has more."""
    kind = field.type
    if types.is_dictionary(kind) and kind.index_type.bit_width < 32:
        index = pa.int32() if types.is_signed_integer(kind.index_type) else pa.uint32()
        kind = pa.dictionary(index, kind.value_type, kind.ordered)
    elif types.is_struct(kind):
        kind = pa.struct(map(_with_wide_indices, kind))
    elif types.is_list(kind):
        kind = pa.list_(_with_wide_indices(kind.value_field))
    elif types.is_large_list(kind):
        kind = pa.large_list(_with_wide_indices(kind.value_field))
    return field.with_type(kind)


def _meaning_of(field: Any) -> list[bytes]:
    """Metadata that says how to read the values, such as the categories of an Enum of Polars."""
    metadata = sorted((field.metadata or {}).items())
    own = [value for key, value in metadata if key.startswith((b"_PL_ENUM", b"ARROW:extension"))]
    inner = (field.type.field(i) for i in range(field.type.num_fields))
    return own + [value for each in inner for value in _meaning_of(each)]


def check_meaning(found: Any, written: Any) -> None:
    if (meaning := _meaning_of(written)) and _meaning_of(found) != meaning:
        raise ValueError(
            f"column {written.name!r}: the first rows made it an Enum or extension type that "
            "later ones do not have; give it one type in the input, or write JSON Lines or CSV"
        )


def _count_decimals(kind: Any) -> int:
    inner = (kind.field(i).type for i in range(kind.num_fields))
    return int(types.is_decimal(kind)) + sum(map(_count_decimals, inner))


def kept_as(array: Any, field: Any) -> Any:
    if array.type == field.type:
        return array
    if field.type in (pa.string(), pa.large_string()):
        return pa.array(as_text(array)[0], field.type)
    # A cast alone would make 7 of the text 007, or round a float.
    with contextlib.suppress(*MISFITS):
        (wider,) = unified([pa.schema([field]), pa.schema([field.with_type(array.type)])])
        converted = array.cast(field.type)
        # Arrow takes a float for wider than a decimal.
        keeps_decimals = _count_decimals(field.type) >= _count_decimals(array.type)
        if (wider.type == field.type and keeps_decimals) or converted.cast(array.type).equals(
            array
        ):
            return converted
    raise ValueError(
        f"column {field.name!r}: the first rows made it {field.type}, but later ones are "
        f"{array.type}; give it one type in the input, or write JSON Lines or CSV"
    )
