"""Matrix products."""

from __future__ import annotations

from fuseline._api import DTypeArg, Operand, api
from fuseline._tensor import Tensor

__all__ = ["matmul"]


@api("linalg.matmul")
def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: DTypeArg | None = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes. The other axes broadcast."""
