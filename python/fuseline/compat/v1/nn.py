"""The embedding lookups with a `partition_strategy`, and TensorFlow 1's order of arguments.

"div" gives each shard a contiguous run of ids, as `fuseline.nn` does. "mod" gives shard i the ids
whose remainder by the number of shards is i.
"""

from __future__ import annotations

from typing import Any

from fuseline._api import Operand, api
from fuseline._composite_tensor import CompositeTensor
from fuseline._tensor import Tensor

__all__ = ["embedding_lookup", "embedding_lookup_sparse", "safe_embedding_lookup_sparse"]


@api("compat.v1.nn.embedding_lookup")
def embedding_lookup(
    params: Operand,
    ids: Operand,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Operand | None = None,
) -> Any:
    """`nn.embedding_lookup`, with a choice of how ids are dealt to shards."""


@api("compat.v1.nn.embedding_lookup_sparse")
def embedding_lookup_sparse(
    params: Operand,
    sp_ids: CompositeTensor,
    sp_weights: CompositeTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Operand | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`nn.embedding_lookup_sparse`, with that choice."""


@api("compat.v1.nn.safe_embedding_lookup_sparse")
def safe_embedding_lookup_sparse(
    embedding_weights: Operand,
    sparse_ids: CompositeTensor,
    sparse_weights: CompositeTensor | None = None,
    combiner: str | None = "mean",
    default_id: Operand | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Operand | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`nn.safe_embedding_lookup_sparse`, with that choice."""
