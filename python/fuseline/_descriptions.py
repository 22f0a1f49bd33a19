"""The records in which a loaded model describes itself. `fuseline.model` exports them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from fuseline import _type_spec
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import _BY_NAME, DType

_Shape = tuple[int | None, ...] | None


@dataclass(frozen=True, eq=False)
class TensorSpec(_type_spec.TensorSpec):
    """A model's input or output, under its name in the saved graph. It is a `fuseline.TensorSpec`.

    `shape` is a tuple with None for a dynamic dimension, or is None if unranked. A DType equals its
    name and its NumPy type. A dtype that Fuseline lacks is just its name.
    """

    name: str = ""
    dtype: DType | str = "float32"  # type: ignore[assignment]
    shape: _Shape = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        inherited = {"_name": self.name, "_dtype": self.dtype, "_shape": TensorShape(self.shape)}
        for slot, value in inherited.items():
            object.__setattr__(self, slot, value)

    @property
    def _component_specs(self) -> list[_type_spec.TensorSpec]:
        return [_type_spec.TensorSpec.from_spec(self)]

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, (self.name, self.dtype, self.shape)


@dataclass(frozen=True)
class CompositeSpec:
    """A sparse or ragged input or output, and the keys of its dense component tensors.

    Sparse: indices, values and dense shape. Ragged: flat values, then row splits, outermost first.
    """

    kind: Literal["sparse", "ragged"]
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Signature:
    """A SavedModel's signature: its name, inputs and outputs."""

    name: str
    method: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    composite_inputs: Mapping[str, CompositeSpec]
    composite_outputs: Mapping[str, CompositeSpec]


@dataclass(frozen=True)
class FeatureSpec:
    """A feature that the model reads from serialized records. `shape` is that of one record.

    `in_sequence` says that it is read from each step of a feature list, or each document of a list.
    """

    name: str
    kind: Literal["dense", "sparse", "ragged"]
    in_sequence: bool
    dtype: DType
    shape: _Shape
    default: NDArray[Any] | None
    record: Literal["Example", "SequenceExample", "ExampleListWithContext", "ExampleInExample"]


@dataclass(frozen=True)
class Fusion:
    """One recurrent layer and direction, lookup or attention layer that runs as a fused op.

    `inputs` and `outputs` map each role to its tensor name in the saved graph, and `replaced`
    counts the nodes that the op stands for.
    """

    pass_name: str
    op: str
    scope: str
    replaced: int
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


@dataclass(frozen=True)
class NearMiss:
    """A scope that came close to fusing, and why it runs op by op instead."""

    pass_name: str
    scope: str
    reason: str


@dataclass(frozen=True)
class StoredWeights:
    """How a loaded model holds the weights of one layer, or one table. See docs/precision.md.

    `name` is a node that reads them, and `count` is their number. `reason` says why they, or some
    of them, are wider than the load asked for.
    """

    name: str
    op: str
    is_table: bool
    format: DType
    count: int
    bytes: int
    reason: str | None


# Pickles name a class's module, so that has to be the public one.
for _record in TensorSpec, CompositeSpec, Signature, FeatureSpec, Fusion, NearMiss, StoredWeights:
    _record.__module__ = "fuseline.model"


def shape_of(sizes: list[int] | None) -> _Shape:
    return TensorShape._of(sizes)._dims


def signature_of(
    name: str,
    method: str,
    inputs: list[Any],
    outputs: list[Any],
    composite_inputs: list[Any],
    composite_outputs: list[Any],
) -> Signature:
    def specs(side: list[Any]) -> dict[str, TensorSpec]:
        return {
            key: TensorSpec(tensor, _BY_NAME.get(dtype, dtype), shape_of(shape))
            for key, tensor, dtype, shape in side
        }

    def composites(side: list[Any]) -> dict[str, CompositeSpec]:
        return {key: CompositeSpec(kind, tuple(parts)) for key, kind, parts in side}

    return Signature(
        name,
        method,
        specs(inputs),
        specs(outputs),
        composites(composite_inputs),
        composites(composite_outputs),
    )
