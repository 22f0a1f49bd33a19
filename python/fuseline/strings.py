"""Functions of strings. All but `join` and `split` also take ragged tensors."""

from __future__ import annotations

from typing import Any

from fuseline._api import DTypeArg, Operand, api
from fuseline._tensor import Tensor
from fuseline.dtypes import float32

__all__ = [
    "as_string",
    "join",
    "length",
    "lower",
    "regex_replace",
    "split",
    "strip",
    "to_hash_bucket_fast",
    "to_number",
]


@api("strings.to_hash_bucket_fast")
def to_hash_bucket_fast(input: Operand, num_buckets: int, name: str | None = None) -> Any:
    """Each string's bucket, by the hash of feature columns and of Keras's Hashing."""


@api("strings.lower")
def lower(input: Operand, encoding: str = "", name: str | None = None) -> Any:
    """In lower case: ASCII letters only, unless `encoding` is "utf-8"."""


@api("strings.strip")
def strip(input: Operand, name: str | None = None) -> Any:
    """Without white space at either end."""


@api("strings.length")
def length(input: Operand, unit: str = "BYTE", name: str | None = None) -> Any:
    """The number of bytes, or with "UTF8_CHAR" of characters."""


@api("strings.regex_replace")
def regex_replace(
    input: Operand, pattern: str, rewrite: str, replace_global: bool = True, name: str | None = None
) -> Any:
    """With `rewrite` for each match of an RE2 pattern, or for the first."""


@api("strings.to_number")
def to_number(input: Operand, out_type: DTypeArg = float32, name: str | None = None) -> Any:
    """The number that each string spells."""


@api("strings.as_string")
def as_string(
    input: Operand,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Any:
    """Each number or bool as text."""


@api("strings.join")
def join(inputs: Operand, separator: str = "", name: str | None = None) -> Tensor:
    """Joins a list of tensors, element by element."""


@api("strings.split")
def split(
    input: Operand, sep: Operand | None = None, maxsplit: int = -1, name: str | None = None
) -> Any:
    """The pieces of a string, or a ragged row of them for each in a vector."""
