"""Ops under TensorFlow's raw names, and the fused ops that `Model.fusions` names."""

from typing import NamedTuple

from fuseline._api import Operand, api
from fuseline._tensor import Tensor

__all__ = ["DynamicGRU", "DynamicLSTM", "EmbeddingBag", "SparseReshape"]


class _SparseReshapeOutput(NamedTuple):
    output_indices: Tensor
    output_shape: Tensor


class _DynamicLSTMOutput(NamedTuple):
    output_h: Tensor
    final_h: Tensor
    final_c: Tensor


class _DynamicGRUOutput(NamedTuple):
    output_h: Tensor
    final_h: Tensor


@api("raw_ops.DynamicLSTM", returns=_DynamicLSTMOutput._make)
def DynamicLSTM(
    x: Operand,
    w: Operand,
    b: Operand,
    sequence_length: Operand | None = None,
    initial_h: Operand | None = None,
    initial_c: Operand | None = None,
    forget_bias: float = 1.0,
    time_major: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> _DynamicLSTMOutput:
    """An LSTM layer in float32, as `dynamic_rnn` over a `BasicLSTMCell` computes it.

    Args:
        x: [batch, steps, width], or [steps, batch, width] if `time_major`, as `output_h` then is.
        w: [width + units, 4 * units], with the gates in the order input, candidate, forget, output.
        b: [4 * units].
        sequence_length: [batch]. Past it, a row's state stays and its output is zeros.
        initial_h: [batch, units], like `initial_c`. The default is zeros.
        forget_bias: added to the forget gate.
        reverse: each row runs from its last step to its first. Step t's output is still at t.
    """


@api("raw_ops.DynamicGRU", returns=_DynamicGRUOutput._make)
def DynamicGRU(
    x: Operand,
    w: Operand,
    b: Operand,
    sequence_length: Operand | None = None,
    initial_h: Operand | None = None,
    recurrent_bias: Operand | None = None,
    reset_after: bool = False,
    time_major: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> _DynamicGRUOutput:
    """A GRU layer in float32, as `dynamic_rnn` over a `GRUCell` computes it.

    The other arguments are those of `DynamicLSTM`.

    Args:
        w: [width + units, 3 * units], with the gates in the order reset, update, candidate.
        b: [3 * units], like `recurrent_bias`, which is added to the product with the state.
        reset_after: the reset gate scales that product, as in Keras, and not the state.
    """


@api("raw_ops.EmbeddingBag")
def EmbeddingBag(
    params: Operand,
    ids: Operand,
    row_splits: Operand,
    weights: Operand | None = None,
    combiner: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Row i combines the embeddings of `ids[row_splits[i]:row_splits[i + 1]]`, or is zeros.

    `weights` has one for each id. `params` and `combiner` are as in `nn.embedding_lookup_sparse`.
    """


@api("raw_ops.SparseReshape", returns=_SparseReshapeOutput._make)
def SparseReshape(
    input_indices: Operand, input_shape: Operand, new_shape: Operand, name: str | None = None
) -> _SparseReshapeOutput:
    """The coordinates of sparse entries under another shape, and that shape.

    The inputs are all int32 or all int64, and so are the outputs. Lists count as int64. One size
    in `new_shape` may be -1. Any rank is accepted.

    Raises:
        InvalidArgumentError: for a coordinate outside `input_shape`, for shapes whose sizes differ
            or overflow, and for more than one -1.
    """
