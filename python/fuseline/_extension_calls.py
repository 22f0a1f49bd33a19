"""How the engine calls each kind of function in an Extension."""

import inspect
import json
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fuseline import _core, nest
from fuseline._array_ops import convert_to_tensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline._type_spec import TensorSpec
from fuseline.dtypes import DType

_Function = Callable[..., Any]
_Parameter = inspect.Parameter


def _call(function: _Function, arguments: Sequence[Any], offered: Mapping[str, Any]) -> Any:
    """Passes by keyword what the function asks for of `offered`."""
    signature = inspect.signature(function)
    taken = signature.bind_partial(*arguments).arguments
    parameters = signature.parameters.values()
    takes_all = any(each.kind is _Parameter.VAR_KEYWORD for each in parameters)
    for each in parameters:
        is_named = each.kind in (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)
        if is_named and each.default is each.empty and each.name not in {*taken, *offered}:
            raise TypeError(
                f"the function asks for '{each.name}', but is given {len(arguments)} inputs and "
                f"may ask for {', '.join(sorted(offered)) or 'nothing else'}"
            )
    keywords = {
        name: value
        for name, value in offered.items()
        if name not in taken and (takes_all or name in signature.parameters)
    }
    return function(*arguments, **keywords)


def _tensors(results: Any) -> list[Tensor]:
    flat = nest.flatten(results)
    if any(result is None for result in flat):
        raise TypeError("expected it to return tensors, but it returns None")
    return [convert_to_tensor(result) for result in flat]


def _weakly(method: _Function) -> _Function:
    """Python cannot collect a cycle that leads through the engine, so the engine owns no entry.

    Each `Extension` does, and each model owns its extensions.
    """
    reference = weakref.WeakMethod(method)

    def call(*arguments: Any) -> Any:
        if (alive := reference()) is None:
            raise ReferenceError("the model that held this function has been collected")
        return alive(*arguments)

    return call


def _layer_settings(
    config_json: str,
    weights: list[Tensor],
    weight_names: list[str],
    arguments: list[Any],
    keywords: dict[str, Any],
    masks: list[Tensor | None],
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments of a layer's function, and what it may ask for."""
    config = json.loads(config_json)
    is_one_input = bool(arguments) and isinstance(arguments[0], Tensor)
    return arguments, {
        **config,
        **keywords,
        "config": config,
        "weights": weights,
        "named_weights": dict(zip(weight_names, weights, strict=True)),
        "mask": masks[0] if is_one_input else masks,
    }


@dataclass(frozen=True)
class Op:
    name: str
    function: _Function
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def add_to(self, core: _core.Extension) -> None:
        core.add_op(self.name, _weakly(self._trace), self.outputs)

    def _trace(self, inputs: list[Any], attributes: dict[str, Any]) -> list[Tensor]:
        arguments = self._in_lists(inputs, attributes) if self.inputs else inputs
        return _tensors(_call(self.function, arguments, attributes))

    def _in_lists(self, tensors: list[Tensor], attributes: dict[str, Any]) -> list[Any]:
        def length_of(attribute: str) -> int:
            value = attributes[attribute]
            return len(value) if isinstance(value, list) else operator.index(value)

        counters = [name.partition("*")[2] for name in self.inputs]
        layout = [[0] * length_of(counter) if counter else 0 for counter in counters]
        if (count := len(nest.flatten(layout))) != len(tensors):
            raise ValueError(f"its `inputs` are {count} tensors, but the node has {len(tensors)}")
        return list(nest.pack_sequence_as(layout, tensors))


@dataclass(frozen=True)
class Layer:
    name: str
    function: _Function
    supports_masking: bool = False
    compute_mask: _Function | None = None

    def add_to(self, core: _core.Extension) -> None:
        core.add_layer(self.name, _weakly(self.trace))

    def trace(self, *fields: Any) -> tuple[list[Tensor], list[Tensor | None]]:
        arguments, offered = _layer_settings(*fields)
        outputs = _tensors(_call(self.function, arguments, offered))
        if self.compute_mask is not None:
            masks = nest.flatten(_call(self.compute_mask, arguments, offered))
        else:
            masks = nest.flatten(offered["mask"])[: len(outputs)] if self.supports_masking else []
        return outputs, [None if mask is None else convert_to_tensor(mask) for mask in masks]


@dataclass(frozen=True)
class Cell:
    name: str
    function: _Function
    state_size: _Function

    def add_to(self, core: _core.Extension) -> None:
        core.add_cell(self.name, _weakly(self._state_sizes), _weakly(self._step))

    def _step(self, *fields: Any) -> tuple[list[Tensor], list[Tensor | None]]:
        return Layer(self.name, self.function).trace(*fields)

    def _state_sizes(self, *fields: Any) -> list[int]:
        _, offered = _layer_settings(*fields)
        return list(map(operator.index, nest.flatten(_call(self.state_size, (), offered))))


@dataclass(frozen=True)
class Activation:
    name: str
    function: _Function

    def add_to(self, core: _core.Extension) -> None:
        core.add_activation(self.name, _weakly(self._trace))

    def _trace(self, inputs: list[Tensor]) -> list[Tensor]:
        return _tensors(self.function(*inputs))


@dataclass(frozen=True)
class MatchedTensor:
    """What a fusion's condition knows of a tensor. `value` is None unless it is a constant."""

    dtype: DType
    shape: TensorShape
    value: NDArray[Any] | None


@dataclass(frozen=True)
class ScopeFusion:
    name: str
    replacement: _Function
    pattern: _Function
    condition: _Function | None
    examples: tuple[TensorSpec, ...]

    def add_to(self, core: _core.Extension) -> None:
        parameters = inspect.signature(self.pattern).parameters.values()
        if any(each.kind is _Parameter.VAR_POSITIONAL for each in parameters):
            raise TypeError(
                f"extension {core.name()!r}, pass {self.name!r}: "
                "its pattern must name each operand, and take no *args"
            )
        operands = [each.name for each in parameters if each.default is each.empty]
        core.add_fusion(
            self.name,
            operands,
            _weakly(self._trace_pattern),
            _weakly(self._trace_replacement),
            None if self.condition is None else _weakly(self._accepts),
            [(spec.dtype.name, TensorShape(spec.shape)._sizes()) for spec in self.examples],
        )

    def _trace_pattern(self, operands: list[Tensor]) -> list[Tensor]:
        return _tensors(self.pattern(*operands))

    def _trace_replacement(self, operands: list[Tensor]) -> list[Tensor]:
        return _tensors(self.replacement(*operands))

    def _accepts(self, fields: list[tuple[DType, list[int] | None, Tensor | None]]) -> bool:
        operands = [
            MatchedTensor(
                dtype,
                TensorShape._of(sizes),
                None if value is None else _core.to_numpy_view(value),
            )
            for dtype, sizes, value in fields
        ]
        return self.condition is None or bool(self.condition(*operands))


Entry = Op | Layer | Cell | Activation | ScopeFusion
