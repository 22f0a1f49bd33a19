"""Python's operators, for the tensor classes."""

import operator
from collections.abc import Callable
from typing import Any

from fuseline import _core
from fuseline._api import engine_function, native
from fuseline._composite_tensor import CompositeTensor
from fuseline.errors import InvalidArgumentError

_Method = Callable[[Any, Any], Any]

_abs = engine_function("math.abs")
_convert_to_tensor = engine_function("convert_to_tensor")
_equal = engine_function("math.equal")
_invert = engine_function("bitwise.invert")
_logical_not = engine_function("math.logical_not")
_negative = engine_function("math.negative")
_not_equal = engine_function("math.not_equal")


def forward(function: _Method, reflected_name: str) -> _Method:
    """An operator that calls `function`, and so dispatches as it does."""

    def method(self: Any, other: Any) -> Any:
        try:
            return function(self, other)
        except (TypeError, ValueError):
            # With no dispatch target for it, Python tries the other operand's operator.
            is_foreign = isinstance(other, CompositeTensor) and not isinstance(other, Operators)
            if is_foreign and hasattr(other, reflected_name):
                return NotImplemented
            raise

    return method


def _both_ways(function: _Method, operator_name: str) -> tuple[_Method, _Method]:
    return forward(function, f"__r{operator_name}__"), lambda self, other: function(other, self)


def binary(name: str, operator_name: str) -> tuple[_Method, _Method]:
    """The operator that calls the function `name`, and its reflection."""
    return _both_ways(engine_function(name), operator_name)


def _by_dtype(operator_name: str) -> tuple[_Method, _Method]:
    """The same for &, | and ^."""
    for_bools = engine_function(f"math.logical_{operator_name}")
    for_integers = engine_function(f"bitwise.bitwise_{operator_name}")

    def function(x: Any, y: Any) -> Any:
        own: Any = x if isinstance(x, Operators) else y
        return (for_integers if own.dtype.is_integer else for_bools)(x, y)

    return _both_ways(function, operator_name)


@native("subscript")
def _subscript(tensor: Any, key: Any) -> Any:
    """`key` has an integer, [start, stop, step], None or [] (for ...) for each part."""


def _spell(part: Any) -> Any:
    if part is None or part is Ellipsis:
        return None if part is None else []
    if isinstance(part, slice):
        return [
            bound if bound is None else _index(bound)
            for bound in (part.start, part.stop, part.step)
        ]
    return _index(part)


def _index(value: Any) -> Any:
    """Past 63 bits, one integer is as far out of range as another."""
    if type(value) is not int:
        # Read as 0 and 1, what was meant as a mask would pick the wrong elements.
        if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
            raise TypeError("a bool is not an index: give a mask alone, as a tensor or an array")
        if _core.is_traced(value):
            return value
    return max(-(2**62), min(operator.index(value), 2**62))


def subscript(tensor: Any, key: Any) -> Any:
    parts = key if isinstance(key, tuple | list) else (key,)
    return _subscript(tensor, [_spell(part) for part in parts])


class Operators:
    """What Tensor and RaggedTensor share."""

    __slots__ = ()
    # With an array on the left, NumPy then leaves the operator to us.
    __array_priority__ = 100

    __add__, __radd__ = binary("math.add", "add")
    __sub__, __rsub__ = binary("math.subtract", "sub")
    __mul__, __rmul__ = binary("math.multiply", "mul")
    __truediv__, __rtruediv__ = binary("math.divide", "truediv")
    __floordiv__, __rfloordiv__ = binary("math.floordiv", "floordiv")
    __mod__, __rmod__ = binary("math.floormod", "mod")
    __pow__, __rpow__ = binary("math.pow", "pow")
    __and__, __rand__ = _by_dtype("and")
    __or__, __ror__ = _by_dtype("or")
    __xor__, __rxor__ = _by_dtype("xor")
    __lt__ = forward(engine_function("math.less"), "__gt__")
    __le__ = forward(engine_function("math.less_equal"), "__ge__")
    __gt__ = forward(engine_function("math.greater"), "__lt__")
    __ge__ = forward(engine_function("math.greater_equal"), "__le__")

    def __neg__(self: Any) -> Any:
        return _negative(self)

    def __abs__(self: Any) -> Any:
        return _abs(self)

    def __invert__(self: Any) -> Any:
        return _invert(self) if self.dtype.is_integer else _logical_not(self)

    def __eq__(self, other: object) -> Any:
        return _compare(_equal, self, other, False)

    def __ne__(self, other: object) -> Any:
        return _compare(_not_equal, self, other, True)

    __hash__ = None  # type: ignore[assignment]


def _compare(function: _Method, x: Any, y: Any, when_unlike: bool) -> Any:
    """As in TensorFlow, operands of unlike shapes are unequal, and of unlike dtypes an error."""
    try:
        return function(x, y)
    except ValueError:
        return NotImplemented
    except InvalidArgumentError:
        other: Any = y if isinstance(y, Operators) else _convert_to_tensor(y, dtype_hint=x.dtype)
        if other.dtype != x.dtype:
            raise
        return _convert_to_tensor(when_unlike)
