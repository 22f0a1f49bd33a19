"""The arguments of a traced function: binding them, and telling tensors from Python values."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from fuseline import _core, nest
from fuseline._array_ops import convert_to_tensor
from fuseline._composite_tensor import CompositeTensor
from fuseline._ragged_tensor import RaggedTensor
from fuseline._sparse_tensor import SparseTensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline._type_spec import (
    RaggedTensorSpec,
    SparseTensorSpec,
    TensorSpec,
    TypeSpec,
    type_spec_from_value,
)

_Parameter = inspect.Parameter
_PLAIN_TYPES = frozenset([bool, int, str, bytes, type(None)])


class Parameters:
    """Gives a call one value for each parameter: a tuple for `*args`, and a dict for `**kwargs`."""

    def __init__(self, signature: inspect.Signature) -> None:
        self._signature = signature
        listed = signature.parameters.values()
        self.names = tuple(signature.parameters)
        self._defaults = {p.name: p.default for p in listed if p.default is not p.empty}
        self._is_plain = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in listed)
        self._positional = sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in listed)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        # inspect would take longer than all the rest of a call.
        if self._is_plain and len(args) <= len(self.names):
            if len(args) == len(self.names) and not kwargs:
                return args
            rest = self.names[len(args) :]
            given = self._defaults | kwargs
            if all(map(given.__contains__, rest)) and all(map(rest.__contains__, kwargs)):
                return (*args, *map(given.__getitem__, rest))
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def call(self, function: Callable[..., Any], values: tuple[Any, ...]) -> Any:
        bound = self._signature.bind_partial()
        bound.arguments.update(zip(self.names, values, strict=True))
        return function(*bound.args, **bound.kwargs)

    def with_values(self, values: tuple[Any, ...]) -> "Parameters":
        """The same, but each of the last parameters whose value holds no spec defaults to it."""
        listed = list(self._signature.parameters.values())
        for i in reversed(range(len(listed))):
            if listed[i].kind in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD):
                continue
            if not has_specs(values[i]):
                listed[i] = listed[i].replace(default=values[i])
            elif i < self._positional:
                break
        return Parameters(self._signature.replace(parameters=listed))


def _is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return True
    return not isinstance(value, type) and (
        hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    )


def key_of(value: Any, tensors: list[Any]) -> Any:
    """Equal for values that share a trace. Appends their tensors and arrays, in nest's order."""
    kind = type(value)
    if kind is Tensor or kind is np.ndarray:
        tensors.append(value)
        return _core.layout_of(value)
    if kind is tuple or kind is list:
        return kind, *[key_of(item, tensors) for item in value]
    if kind in _PLAIN_TYPES:
        return kind, value
    if kind is float:
        return kind, value.hex()  # So that NaN is itself, and -0.0 is not 0.0.
    if kind is dict or nest.is_nested(value):
        return kind, _keys_of(value), *[key_of(value[key], tensors) for key in nest._keys(value)]
    if isinstance(value, CompositeTensor):
        spec: TypeSpec = type_spec_from_value(value)
        tensors += spec._to_components(value)
        return spec
    if _is_array(value):
        tensors.append(value)
        return _core.layout_of(value)
    if isinstance(value, TypeSpec):
        raise TypeError(f"a call takes a value for {value}; get_concrete_function takes specs")
    if not isinstance(value, Hashable):
        raise TypeError(
            f"an argument must be a tensor, a structure or a hashable value, found {kind.__name__}"
        )
    return kind, hash(value), value  # An object that has changed since still equals itself.


def _keys_of(node: Any) -> tuple[Any, ...]:
    """Tells 1 from 1.0 and True. Their order counts where it does for `==`."""
    keys = node if isinstance(node, OrderedDict) else nest._keys(node)
    return tuple([key if type(key) is str else key_of(key, []) for key in keys])


def python_values_in(specs: tuple[Any, ...]) -> list[Any]:
    """A key for each leaf that is no spec, as it is now."""
    return [key_of(leaf, []) for leaf in nest.flatten(specs) if not isinstance(leaf, TypeSpec)]


def specs_for(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """With a spec in the place of each tensor and array."""

    def spec_for(leaf: Any) -> Any:
        if isinstance(leaf, TensorSpec):  # That of a model has a tuple for its shape.
            return TensorSpec.from_spec(leaf)
        is_tensor = isinstance(leaf, Tensor | CompositeTensor) or _is_array(leaf)
        return type_spec_from_value(leaf) if is_tensor else leaf

    specs: tuple[Any, ...] = nest.map_structure(spec_for, values)
    return specs


def has_specs(value: Any) -> bool:
    return any(isinstance(leaf, TypeSpec) for leaf in nest.flatten(value))


def lacks_rank(spec: Any) -> bool:
    if not isinstance(spec, TensorSpec | SparseTensorSpec | RaggedTensorSpec):
        return False
    return TensorShape(spec.shape).rank is None


def with_ranks(pattern: Any, value: Any) -> Any:
    """`pattern`, with the rank of the matching value or spec wherever it has none."""
    if nest.is_nested(pattern):
        keys = nest._keys(pattern)
        return nest._like(pattern, {key: with_ranks(pattern[key], value[key]) for key in keys})
    if not lacks_rank(pattern) or lacks_rank(value):
        return pattern
    has_shape = isinstance(value, TypeSpec | Tensor | CompositeTensor | np.ndarray)
    rank = len(value.shape) if has_shape else np.ndim(value)
    return pattern._deserialize(([None] * rank, *pattern._serialize()[1:]))


def arrays_as_tensors(value: Any) -> Any:
    """`value` itself if it holds no array."""

    def needs_conversion(leaf: Any) -> bool:
        return not isinstance(leaf, Tensor | CompositeTensor) and _is_array(leaf)

    if not any(map(needs_conversion, nest.flatten(value))):
        return value
    return nest.map_structure(lambda x: convert_to_tensor(x) if needs_conversion(x) else x, value)


def _fits(spec: TypeSpec, value: Any) -> bool:
    # Making a spec would take longer than all the rest of a call. The engine checks the dtypes.
    if type(value) is RaggedTensor and type(spec) is RaggedTensorSpec:
        return value.ragged_rank == spec.ragged_rank and spec.shape.is_compatible_with(value.shape)
    if type(value) is SparseTensor and type(spec) is SparseTensorSpec:
        return spec.shape.is_compatible_with(value.shape)
    return spec.is_compatible_with(value)


def match(pattern: Any, value: Any, tensors: list[Any]) -> None:
    """Appends what `value` has for each spec in `pattern`. The engine checks a dense tensor."""
    if type(pattern) is TensorSpec:
        tensors.append(value)
    elif isinstance(pattern, TypeSpec):
        if not _fits(pattern, value):
            raise TypeError(f"expected {pattern}, found {type_spec_from_value(value)}")
        tensors += pattern._to_components(value)
    elif not nest.is_nested(pattern):
        if key_of(pattern, []) != key_of(value, []):
            raise TypeError(f"the function was traced for {pattern!r}, but was given {value!r}")
    elif isinstance(pattern, Mapping):
        if not isinstance(value, Mapping) or value.keys() != pattern.keys():
            raise TypeError(f"expected the keys {list(pattern)}, found {value!r:.80}")
        for key in nest._keys(pattern):
            match(pattern[key], value[key], tensors)
    else:
        if not isinstance(value, list | tuple | range) or len(value) != len(pattern):
            raise TypeError(f"expected a list or tuple of {len(pattern)}, found {value!r:.80}")
        for each, item in zip(pattern, value, strict=True):
            match(each, item, tensors)


def is_covered(specs: Any, pattern: Any) -> bool:
    """Whether a trace for `pattern` serves all that `specs` stands for."""
    if isinstance(specs, TypeSpec):
        return specs.is_subtype_of(pattern)
    if isinstance(pattern, TypeSpec):
        return False
    if not nest.is_nested(specs):
        return not nest.is_nested(pattern) and bool(key_of(specs, []) == key_of(pattern, []))
    if type(specs) is not type(pattern) or _keys_of(specs) != _keys_of(pattern):
        return False
    return all(is_covered(specs[key], pattern[key]) for key in nest._keys(specs))


def filled(pattern: Any, tensors: list[Any]) -> Any:
    """`pattern` with a value in the place of each spec."""
    rest = iter(tensors)

    def value_of(leaf: Any) -> Any:
        if not isinstance(leaf, TypeSpec):
            return leaf
        return leaf._from_components([next(rest) for _ in leaf._component_specs])

    return nest.map_structure(value_of, pattern)
