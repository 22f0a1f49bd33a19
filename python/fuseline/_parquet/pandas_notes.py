"""What pandas says of a frame in a file's metadata, which the columns alone do not show."""

import json
import re
from typing import Any


def range_indexes(schema: Any, row_count: int) -> dict[str, range]:
    """A named index of evenly spaced integers, such as ids, is stored as no more than its ends."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in _notes_in(schema).get("index_columns", [])
        if isinstance(index, dict) and index["kind"] == "range" and index["name"] is not None
    }
    # The notes outlive a filter.
    return {name: values for name, values in ranges.items() if len(values) == row_count}


def has_periods(field: Any) -> bool:
    name = (field.metadata or {}).get(b"ARROW:extension:name")
    return name == b"pandas.period"


def is_nullable_integer(schema: Any, name: str) -> bool:
    columns = _notes_in(schema).get("columns", [])
    dtypes = (str(each.get("numpy_type")) for each in columns if each.get("field_name") == name)
    return any(re.fullmatch(r"U?Int\d+|u?int\d+\[pyarrow]", dtype) for dtype in dtypes)


def of_nullable_integers(fields: list[Any]) -> dict[str, str]:
    """Without this metadata, pandas reads integers with nulls as floats, which lose digits."""
    columns = [
        {
            "name": field.name,
            "field_name": field.name,
            "pandas_type": str(field.type),
            "numpy_type": str(field.type).replace("u", "U").replace("i", "I"),
            "metadata": None,
        }
        for field in fields
    ]
    notes = {"index_columns": [], "column_indexes": [], "columns": columns}
    return {"pandas": json.dumps(notes)} if fields else {}


def _notes_in(schema: Any) -> dict[str, Any]:
    return schema.pandas_metadata or {}
