"""Activations and embedding lookups."""

from __future__ import annotations

from typing import Any

from fuseline._api import Operand, api
from fuseline._composite_tensor import CompositeTensor
from fuseline._tensor import Tensor
from fuseline.math import l2_normalize, sigmoid, softplus, tanh, top_k

__all__ = [
    "bias_add",
    "elu",
    "embedding_lookup",
    "embedding_lookup_sparse",
    "gelu",
    "l2_normalize",
    "leaky_relu",
    "log_softmax",
    "relu",
    "relu6",
    "safe_embedding_lookup_sparse",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
    "top_k",
]


@api("nn.relu")
def relu(features: Operand, name: str | None = None) -> Any:
    """max(features, 0)."""


@api("nn.relu6")
def relu6(features: Operand, name: str | None = None) -> Any:
    """min(max(features, 0), 6)."""


@api("nn.elu")
def elu(features: Operand, name: str | None = None) -> Any:
    """exp(features) - 1 below 0, and the identity above."""


@api("nn.selu")
def selu(features: Operand, name: str | None = None) -> Any:
    """The scaled `elu` of self-normalising networks."""


@api("nn.softsign")
def softsign(features: Operand, name: str | None = None) -> Any:
    """features / (1 + abs(features))."""


@api("nn.gelu")
def gelu(features: Operand, approximate: bool = False, name: str | None = None) -> Any:
    """features times the normal distribution function, or its approximation by tanh."""


@api("nn.silu")
def silu(features: Operand, beta: float = 1.0) -> Any:
    """features * sigmoid(beta * features), also known as Swish."""


@api("nn.bias_add")
def bias_add(
    value: Operand, bias: Operand, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Adds a vector along the last axis, or for "NC..." along the second."""


@api("nn.leaky_relu")
def leaky_relu(features: Operand, alpha: float = 0.2, name: str | None = None) -> Any:
    """alpha * features below 0, and the identity above."""


@api("nn.softmax")
def softmax(logits: Operand, axis: int | None = None, name: str | None = None) -> Any:
    """exp(logits), scaled to sum to 1 along `axis`, by default the last."""


@api("nn.log_softmax")
def log_softmax(logits: Operand, axis: int | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`."""


@api("nn.embedding_lookup")
def embedding_lookup(
    params: Operand, ids: Operand, max_norm: Operand | None = None, name: str | None = None
) -> Any:
    """The embedding of each id.

    Args:
        params: a table, or a list of its shards, as for `embedding_lookup_sparse`.
        ids: int32 or int64, dense or ragged, of any rank.
        max_norm: each embedding is scaled down to at most this L2 norm.
    """


@api("nn.embedding_lookup_sparse")
def embedding_lookup_sparse(
    params: Operand,
    sp_ids: CompositeTensor,
    sp_weights: CompositeTensor | None,
    combiner: str | None = None,
    max_norm: Operand | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Combines the embeddings of each row of ids.

    The result has the shape [rows, *params.shape[1:]], and ends with the last row that has an id.

    Args:
        params: a float table, or a list of its shards, which are read in place. Shards hold
            contiguous runs of ids; the first `rows % len(params)` hold one more than the rest.
        sp_ids: a sparse or ragged matrix of int32 or int64 ids, with its rows in order.
        sp_weights: None, or weights of the same type, shape and entries as `sp_ids`.
        combiner: "sum", "mean" (the default), or "sqrtn", which divides by the weights' L2 norm.
        max_norm: each embedding is scaled down to at most this L2 norm before it is weighted.
        name: shows in error messages.
        allow_fast_lookup: ignored, as every lookup takes the fast path.

    Raises:
        TypeError: if the ids are neither sparse nor ragged, or the weights are of another type.
        ValueError: for an unknown combiner, no shards, or weights of another shape.
        InvalidArgumentError: for an id outside the table, or rows out of order.
    """


@api("nn.safe_embedding_lookup_sparse")
def safe_embedding_lookup_sparse(
    embedding_weights: Operand,
    sparse_ids: CompositeTensor,
    sparse_weights: CompositeTensor | None = None,
    combiner: str | None = "mean",
    default_id: Operand | None = None,
    max_norm: Operand | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Like `embedding_lookup_sparse`, but it keeps every row and drops invalid entries.

    Negative ids are dropped, and so are weights that are not positive, unless the combiner is
    "sum". An empty row gives the embedding of `default_id`, or zeros. Sparse ids may have any rank
    and order; their last axis is combined.
    """
