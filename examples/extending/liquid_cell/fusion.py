"""A fusion pass for the synapses of a liquid time-constant cell, whose kernel is synapses.c."""

from pathlib import Path

import fuseline
from fuseline import Tensor


def synapses(v: Tensor, mu: Tensor, sigma: Tensor, w: Tensor, reversal: Tensor) -> list[Tensor]:
    conductances = w * fuseline.sigmoid(sigma * (v[:, :, None] - mu))
    return [
        fuseline.reduce_sum(conductances * reversal, axis=1),
        fuseline.reduce_sum(conductances, axis=1),
    ]


def suits_kernel(v: fuseline.MatchedTensor, *weights: fuseline.MatchedTensor) -> bool:
    shape = weights[0].shape
    is_full = shape.rank == 2 and all(each.shape == shape for each in weights)
    return v.dtype == fuseline.float32 and is_full and v.shape[1:] == shape[:1]


def liquid_extension(library: Path) -> fuseline.Extension:
    extension = fuseline.Extension.open(library)

    @extension.fusion("ScopeSynapsesPass", pattern=synapses, condition=suits_kernel)
    def fused(*operands: Tensor) -> list[Tensor]:
        return list(extension.call("Synapses", *operands))

    return extension
