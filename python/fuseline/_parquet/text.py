"""Spells out the cells of an Arrow array of any type, for a kept column that leaves Parquet."""

import base64
import itertools
import json
import uuid
from decimal import Decimal
from typing import Any

import pyarrow as pa
from pyarrow import types

# Each cell's text, or None for a null, and whether that is JSON rather than plain text.
Cells = tuple[list[str | None], list[bool]]

_TEXT = [pa.string(), pa.large_string(), pa.string_view()]
_BYTES = [pa.binary(), pa.large_binary(), pa.binary_view()]
_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def as_text(array: Any) -> Cells:
    kind = array.type
    if types.is_dictionary(kind):
        texts, are_json = as_text(array.dictionary.take(array.indices))
    elif getattr(kind, "extension_name", None) == "arrow.uuid":
        texts = [cell and str(uuid.UUID(bytes=cell)) for cell in array.storage.to_pylist()]
        are_json = [False] * len(array)
    elif isinstance(kind, pa.BaseExtensionType):
        texts, are_json = as_text(array.storage)
    elif kind in _BYTES or types.is_fixed_size_binary(kind):
        cells = list(map(_bytes_as_text, array.to_pylist()))
        texts, are_json = [text for text, _ in cells], [is_json for _, is_json in cells]
    elif kind in _TEXT or (types.is_temporal(kind) and not types.is_duration(kind)):
        texts, are_json = _cast_to_text(array), [False] * len(array)
    else:
        texts, are_json = _as_json(array), [True] * len(array)
    return texts, are_json


def _cast_to_text(array: Any) -> list[str | None]:
    texts: list[str | None] = array.cast(pa.large_string()).to_numpy(False).tolist()
    return texts


def _bytes_as_text(cell: bytes | None) -> tuple[str | None, bool]:
    if cell is None:
        return None, True
    try:
        return cell.decode(), False
    except UnicodeDecodeError:
        return f'{{"b64":"{base64.b64encode(cell).decode()}"}}', True


def _as_json(array: Any) -> list[str | None]:
    kind = array.type
    if types.is_floating(kind):
        # By way of text, a float32 keeps its fewest digits.
        return [text and json.dumps(float(text)) for text in _cast_to_text(array)]
    if types.is_decimal(kind):
        return [None if cell is None else f"{cell:f}" for cell in array.to_pylist()]
    if types.is_duration(kind):  # In seconds, whatever unit each file has.
        counts, places = array.cast(pa.int64()).to_pylist(), _PLACES[kind.unit]
        return [None if n is None else f"{Decimal(n).scaleb(-places):f}" for n in counts]
    if types.is_map(kind):
        return _as_json(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if types.is_struct(kind):
        keys = [json.dumps(field.name, ensure_ascii=False) + ":" for field in kind]
        rows = zip(*map(_items, array.flatten()), strict=True)
        cells = ["{" + ",".join(map(str.__add__, keys, row)) + "}" for row in rows]
        return [
            c if ok else None for c, ok in zip(cells, array.is_valid().to_pylist(), strict=True)
        ]
    if types.is_nested(kind):
        items = iter(_items(array.flatten()))
        return [
            None if length is None else "[" + ",".join(itertools.islice(items, length)) + "]"
            for length in array.value_lengths().to_pylist()
        ]
    return _cast_to_text(array)


def _items(array: Any) -> list[str]:
    """Within a list or an object, every cell is JSON."""
    return [
        text if is_json and text else json.dumps(text, ensure_ascii=False)
        for text, is_json in zip(*as_text(array), strict=True)
    ]
