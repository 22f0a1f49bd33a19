"""Matrix products."""

from __future__ import annotations

from fuseline._api import DTypeArg, Operand, api, native
from fuseline._name_scope import name_scope
from fuseline._tensor import Tensor

__all__ = ["einsum", "matmul"]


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


@native("einsum")
def _einsum(equation: str, inputs: Operand) -> Tensor:
    """`einsum`, with its inputs in a list."""


def einsum(equation: str, *inputs: Operand, optimize: str = "greedy", name: str = "") -> Tensor:
    """Sums products of dense tensors over the labels that the output lacks, as in "ij,jk->ik".

    More than two inputs are multiplied from the left, whatever `optimize` says.
    """
    with name_scope(name or ""):
        return _einsum(equation, inputs)
