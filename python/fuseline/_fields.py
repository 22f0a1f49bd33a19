"""Converts the values of an ExtensionType's fields to their annotated types, and compares them."""

import collections.abc
import functools
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fuseline import math
from fuseline._array_ops import constant, convert_to_tensor, gather, reshape, shape, size
from fuseline._array_ops import range as tensor_range
from fuseline._composite_tensor import CompositeTensor
from fuseline._ragged_tensor import RaggedTensor
from fuseline._sparse_tensor import SparseTensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline._type_spec import TypeSpec
from fuseline.dtypes import DType, as_dtype

# Returns the value in its stored form, or raises TypeError or ValueError.
Converter = Callable[[Any], Any]

_CONVERTED: dict[Any, Converter] = {
    Tensor: convert_to_tensor,
    DType: as_dtype,
    TensorShape: TensorShape,
}
_CHECKED = (bool, int, float, str, bytes, type(None))
_SEQUENCES = (list, tuple, range)


class FrozenMapping(Mapping[Any, Any]):
    """Unlike MappingProxyType, it can be pickled. It comes back as a dict, to be frozen again."""

    def __init__(self, items: dict[Any, Any]) -> None:
        self._items = items

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._items,)

    def __repr__(self) -> str:
        return f"FrozenMapping({self._items!r})"


def converter_for(annotation: Any, of_spec: bool) -> Converter:
    """Raises TypeError for a type that a field cannot have, such as a mutable one."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    inner = functools.partial(converter_for, of_spec=of_spec)
    if origin is typing.Union or origin is types.UnionType:
        return _first_that_fits(annotation, [inner(part) for part in parts])
    if origin is tuple and parts[1:] == (...,):
        return _any_number_of(inner(parts[0]))
    if origin is tuple:
        return _one_of_each([inner(part) for part in parts])
    if origin is collections.abc.Mapping and parts:
        return _mapping_of(inner(parts[0]), inner(parts[1]))
    if annotation is None:
        return _instance_of(type(None))
    if origin is None and isinstance(annotation, type):
        if of_spec and issubclass(annotation, Tensor | CompositeTensor):
            return _spec_of(annotation)
        if annotation in _CONVERTED:
            return _CONVERTED[annotation]
        if annotation in _CHECKED or issubclass(annotation, CompositeTensor):
            return _instance_of(annotation)
    raise TypeError(
        f"a field cannot have the type {annotation!r}; use a tensor type, DType, TensorShape, "
        "bool, int, float, str, bytes or None, or a Union, Tuple or Mapping of these"
    )


def same_value(a: Any, b: Any) -> Tensor:
    """A bool scalar. Tensors are the same when their dtypes, shapes and elements are."""
    same = constant(True)
    for condition in _conditions(a, b):
        if condition is False:
            return constant(False)
        if condition is not True:
            same = math.logical_and(same, condition)
    return same


def _conditions(a: Any, b: Any) -> Iterator[Any]:
    """Bools and bool scalars. Each may be computed only once those before it are not False."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        yield a.dtype is b.dtype and a.shape.is_compatible_with(b.shape)
        if not (a.shape.is_fully_defined() and b.shape.is_fully_defined()):
            if a.shape.rank is None or b.shape.rank is None:
                raise ValueError("a traced tensor must have a known rank to be compared")
            yield math.reduce_all(math.equal(shape(a), shape(b)))
            shared = tensor_range(math.minimum(size(a), size(b)))
            a, b = gather(reshape(a, [-1]), shared), gather(reshape(b, [-1]), shared)
        yield math.reduce_all(math.equal(a, b))
    elif isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        yield from _conditions(
            (a.dense_shape, a.indices, a.values), (b.dense_shape, b.indices, b.values)
        )
    elif isinstance(a, RaggedTensor) and isinstance(b, RaggedTensor):
        yield from _conditions((a.row_splits, a.values), (b.row_splits, b.values))
    elif isinstance(a, tuple) and isinstance(b, tuple):
        yield len(a) == len(b)
        for x, y in zip(a, b, strict=True):
            yield from _conditions(x, y)
    elif isinstance(a, Mapping) and isinstance(b, Mapping):
        yield a.keys() == b.keys()
        for key in a:
            yield from _conditions(a[key], b[key])
    else:
        elementwise = Tensor | RaggedTensor
        yield not isinstance(a, elementwise) and not isinstance(b, elementwise) and a == b


def _expect(value: Any, wanted: Any, words: str) -> None:
    if not isinstance(value, wanted):
        raise TypeError(f"expected {words}, found {type(value).__name__}")


def _instance_of(wanted: type) -> Converter:
    def convert(value: Any) -> Any:
        _expect(value, wanted, wanted.__name__)
        return value

    return convert


def _spec_of(wanted: type) -> Converter:
    def convert(value: Any) -> Any:
        if not (isinstance(value, TypeSpec) and issubclass(value.value_type, wanted)):
            raise TypeError(f"expected the spec of a {wanted.__name__}, found {value!r}")
        return value

    return convert


def _first_that_fits(union: Any, choices: list[Converter]) -> Converter:
    def convert(value: Any) -> Any:
        for choice in choices:
            try:
                return choice(value)
            except (TypeError, ValueError):
                continue
        raise TypeError(f"expected {union}, found {type(value).__name__}")

    return convert


def _any_number_of(item: Converter) -> Converter:
    def convert(value: Any) -> Any:
        _expect(value, _SEQUENCES, "a tuple or list")
        return tuple(map(item, value))

    return convert


def _one_of_each(items: list[Converter]) -> Converter:
    def convert(value: Any) -> Any:
        _expect(value, _SEQUENCES, "a tuple or list")
        if len(value) != len(items):
            raise TypeError(f"expected {len(items)} items, found {len(value)}")
        return tuple(item(part) for item, part in zip(items, value, strict=True))

    return convert


def _mapping_of(key: Converter, item: Converter) -> Converter:
    def convert(value: Any) -> Any:
        _expect(value, Mapping, "a mapping")
        return FrozenMapping({key(name): item(part) for name, part in value.items()})

    return convert
