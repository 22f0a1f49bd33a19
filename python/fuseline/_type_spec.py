"""Descriptions of tensors: everything about a value but its elements."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fuseline._api import DTypeArg
from fuseline._array_ops import convert_to_tensor
from fuseline._composite_tensor import CompositeTensor
from fuseline._ragged_tensor import RaggedTensor
from fuseline._sparse_tensor import SparseTensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import DType, as_dtype, float32, int32, int64


class TypeSpec:
    """The base of the specs. A spec is immutable and hashable.

    A subclass gives `value_type`, its constructor's arguments as `_serialize()`, and the three
    members that take a value apart and put it together.
    """

    __module__ = "fuseline"
    __slots__ = ()

    @property
    def value_type(self) -> type:
        """The class of the values that it describes."""
        raise NotImplementedError

    @property
    def _component_specs(self) -> Any:
        raise NotImplementedError

    def _to_components(self, value: Any) -> Any:
        raise NotImplementedError

    def _from_components(self, components: Any) -> Any:
        raise NotImplementedError

    def _serialize(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @classmethod
    def _deserialize(cls, parts: tuple[Any, ...]) -> Any:
        return cls(*parts)

    def _compared(self) -> tuple[Any, ...]:
        """The parts that decide which values fit."""
        return self._serialize()

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some value could fit both."""
        other = spec_or_value
        if not isinstance(other, TypeSpec):
            other = type_spec_from_value(other)
        return self.value_type is other.value_type and _all_fit(
            self._compared(), other._compared(), lambda a, b: a.is_compatible_with(b)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every value that fits this spec also fits `other`."""
        if not isinstance(other, TypeSpec) or self.value_type is not other.value_type:
            return False
        return _all_fit(self._compared(), other._compared(), lambda a, b: a.is_subtype_of(b))

    def most_specific_common_supertype(self, others: Sequence[Any]) -> Any:
        """The narrowest spec of which this one and all the others are subtypes, or None."""
        common = self
        try:
            for other in others:
                common = _common(common, other)
        except _UnrelatedError:
            return None
        return common

    def most_specific_compatible_type(self, other: "TypeSpec") -> Any:
        """The same for one other spec. Raises ValueError if there is none."""
        common = self.most_specific_common_supertype([other])
        if common is None:
            raise ValueError(f"no spec is compatible with both {self!r} and {other!r}")
        return common

    def _joined(self, other: Any) -> Any:
        return self._deserialize(_common(self._serialize(), other._serialize()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TypeSpec):
            return NotImplemented
        return self.value_type is other.value_type and _key(self) == _key(other)

    def __hash__(self) -> int:
        return hash(_key(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._deserialize, (self._serialize(),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


class _ArraySpec(TypeSpec):
    __slots__ = ("_dtype", "_shape")

    def __init__(self, shape: Any, dtype: DTypeArg) -> None:
        self._shape = TensorShape(shape)
        self._dtype = as_dtype(dtype)

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype


class TensorSpec(_ArraySpec):
    """Describes a Tensor. `shape` has None for a dynamic size, and is None for any rank."""

    __module__ = "fuseline"
    __slots__ = ("_name",)

    def __init__(self, shape: Any, dtype: DTypeArg = float32, name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self._name = name

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> "TensorSpec":
        if not isinstance(tensor, Tensor):
            raise ValueError(f"expected a Tensor, found {type(tensor).__name__}")
        return TensorSpec(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> "TensorSpec":
        """The shape and dtype of `spec`, and its name unless another is given."""
        return TensorSpec(spec.shape, spec.dtype, name or getattr(spec, "name", None))

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def value_type(self) -> type:
        return Tensor

    @property
    def _component_specs(self) -> list["TensorSpec"]:
        return [self]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [convert_to_tensor(value, self._dtype)]

    def _from_components(self, components: Sequence[Tensor]) -> Tensor:
        (tensor,) = components
        return tensor

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._name

    def _compared(self) -> tuple[Any, ...]:
        return self._shape, self._dtype

    def _joined(self, other: Any) -> "TensorSpec":
        shape, dtype = _common(self._compared(), other._compared())
        return TensorSpec(shape, dtype, self._name if self._name == other.name else None)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype={self._dtype!r}, name={self._name!r})"


class SparseTensorSpec(_ArraySpec):
    """Describes a SparseTensor by its dense shape, and the dtype of its values."""

    __module__ = "fuseline"
    __slots__ = ()

    def __init__(self, shape: Any = None, dtype: DTypeArg = float32) -> None:
        super().__init__(shape, dtype)

    @classmethod
    def from_value(cls, value: SparseTensor) -> "SparseTensorSpec":
        if not isinstance(value, SparseTensor):
            raise TypeError(f"expected a SparseTensor, found {type(value).__name__}")
        return cls(value.shape, value.dtype)

    @property
    def value_type(self) -> type:
        return SparseTensor

    @property
    def _component_specs(self) -> list[TensorSpec]:
        rank = self._shape.rank
        return [
            TensorSpec([None, rank], int64),
            TensorSpec([None], self._dtype),
            TensorSpec([rank], int64),
        ]

    def _to_components(self, value: SparseTensor) -> list[Tensor]:
        return [value.indices, value.values, value.dense_shape]

    def _from_components(self, components: Sequence[Tensor]) -> SparseTensor:
        return SparseTensor._from_components(list(components), self._shape._dims)


class RaggedTensorSpec(_ArraySpec):
    """Describes a RaggedTensor. `shape` has None for each ragged dimension.

    By default every dimension but the first is ragged.
    """

    __module__ = "fuseline"
    __slots__ = ("_ragged_rank", "_row_splits_dtype")

    def __init__(
        self,
        shape: Any = None,
        dtype: DTypeArg = float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeArg = int64,
    ) -> None:
        super().__init__(shape, dtype)
        rank = self._shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("a RaggedTensorSpec needs a `ragged_rank`, or a shape with a rank")
            ragged_rank = rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"`ragged_rank` must be an int, found {ragged_rank!r}")
        if ragged_rank < 0 or (rank is not None and ragged_rank >= rank):
            raise ValueError(f"shape {self._shape} cannot have a `ragged_rank` of {ragged_rank}")
        self._ragged_rank = ragged_rank
        self._row_splits_dtype = as_dtype(row_splits_dtype)
        if self._row_splits_dtype not in (int32, int64):
            raise ValueError(f"row splits must be int32 or int64, found {row_splits_dtype!r}")

    @classmethod
    def from_value(cls, value: RaggedTensor) -> "RaggedTensorSpec":
        if not isinstance(value, RaggedTensor):
            raise TypeError(f"expected a RaggedTensor, found {type(value).__name__}")
        return cls(value.shape, value.dtype, value.ragged_rank, value._row_splits_dtype)

    @property
    def ragged_rank(self) -> int:
        return self._ragged_rank

    @property
    def row_splits_dtype(self) -> DType:
        return self._row_splits_dtype

    @property
    def value_type(self) -> type:
        return RaggedTensor if self._ragged_rank else Tensor

    @property
    def _component_specs(self) -> list[TensorSpec]:
        levels, rows = self._ragged_rank, self._shape[0]
        if not levels:
            return [TensorSpec(self._shape, self._dtype)]
        sizes = [None if rows is None else rows + 1] + [None] * (levels - 1)
        return [
            TensorSpec(TensorShape([None]) + self._shape[levels + 1 :], self._dtype),
            *(TensorSpec([size], self._row_splits_dtype) for size in sizes),
        ]

    def _to_components(self, value: Any) -> list[Tensor]:
        return [value.flat_values, *value.nested_row_splits] if self._ragged_rank else [value]

    def _from_components(self, components: Sequence[Tensor]) -> Any:
        if not self._ragged_rank:
            return components[0]
        return RaggedTensor._from_components(list(components), self._shape._dims)

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._ragged_rank, self._row_splits_dtype

    def _compared(self) -> tuple[Any, ...]:
        return self._serialize() if self._ragged_rank else (self._shape, self._dtype)


def type_spec_from_value(value: Any) -> Any:
    """The spec of a tensor of any type, or of the Tensor that `value` converts to."""
    if isinstance(value, Tensor):
        return TensorSpec(value.shape, value.dtype)
    if isinstance(value, SparseTensor):
        return SparseTensorSpec.from_value(value)
    if isinstance(value, RaggedTensor):
        return RaggedTensorSpec.from_value(value)
    if isinstance(value, CompositeTensor):
        if not hasattr(type(value), "_type_spec"):
            raise TypeError(
                f"{type(value).__name__} does not say which tensors it is made of; "
                "derive it from experimental.ExtensionType"
            )
        return value._type_spec  # type: ignore[attr-defined]
    try:
        return TensorSpec.from_tensor(convert_to_tensor(value))
    except (TypeError, ValueError) as error:
        raise TypeError(f"a value of type {type(value).__name__} has no spec: {error}") from error


class _UnrelatedError(Exception):
    """Two specs have no common supertype."""


def _key(part: Any) -> Any:
    """Tells 1 from 1.0 and True, as a trace does, and takes NaN for itself."""
    if isinstance(part, TypeSpec):
        return part.value_type, _key(part._serialize())
    if isinstance(part, tuple | list):
        return tuple(map(_key, part))
    if isinstance(part, Mapping):
        return frozenset((name, _key(item)) for name, item in part.items())
    return type(part), part.hex() if isinstance(part, float) else part


def _all_fit(a: Any, b: Any, fits: Callable[[Any, Any], bool]) -> bool:
    """Specs and shapes are compared by `fits`, and anything else must be equal."""
    if any(isinstance(a, kind) and isinstance(b, kind) for kind in (TensorShape, TypeSpec)):
        return fits(a, b)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(_all_fit(x, y, fits) for x, y in zip(a, b, strict=True))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_all_fit(a[name], b[name], fits) for name in a)
    return bool(_key(a) == _key(b))


def _common(a: Any, b: Any) -> Any:
    if isinstance(a, TensorShape) and isinstance(b, TensorShape):
        return a.most_specific_compatible_shape(b)
    if isinstance(a, TypeSpec) and isinstance(b, TypeSpec) and a.value_type is b.value_type:
        return a._joined(b)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b):
        return tuple(map(_common, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys():
        return {name: _common(a[name], b[name]) for name in a}
    if _key(a) != _key(b):
        raise _UnrelatedError
    return a
