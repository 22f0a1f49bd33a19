"""Turns the declaration of an eager function into the function itself."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from fuseline import _core

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from fuseline._composite_tensor import CompositeTensor
    from fuseline._tensor_shape import TensorShape
    from fuseline.dtypes import DType

    # Any composite is admitted, since a dispatch target may take it.
    Operand: TypeAlias = ArrayLike | CompositeTensor | TensorShape | Sequence["Operand"]
    DTypeArg: TypeAlias = DType | DTypeLike
else:
    Operand = DTypeArg = Any

_Declared = TypeVar("_Declared", bound=Callable[..., Any])

# Every function that takes dispatch targets, by its registered name.
FUNCTIONS: dict[str, Any] = {}


@functools.cache
def engine_function(name: str) -> Callable[..., Any]:
    """The one object for the engine's function `name`, whether or not it is declared yet.

    So the tensor classes can use the functions whose declarations import them.
    """
    return _core.make_function(name)


def api(
    name: str, returns: Callable[[Any], Any] | None = None, takes_iterable: bool = False
) -> Callable[[_Declared], _Declared]:
    """Replaces a function that has no body by the engine's function called `name`.

    The declaration gives the defaults, the types and the documentation. `returns` converts a list
    of results. With `takes_iterable`, any iterable stands for a list as the first argument.
    """

    def replace(declaration: _Declared) -> _Declared:
        FUNCTIONS[name] = native(name, returns, takes_iterable)(declaration)
        return cast(_Declared, FUNCTIONS[name])

    return replace


def native(
    name: str, returns: Callable[[Any], Any] | None = None, takes_iterable: bool = False
) -> Callable[[_Declared], _Declared]:
    """Like `api`, for a property, method or helper, which takes no dispatch targets."""

    def replace(declaration: _Declared) -> _Declared:
        signature = inspect.signature(declaration)
        defaults = declaration.__defaults__ or ()
        function: Any = engine_function(name)
        _core.declare_function(
            function, tuple(signature.parameters), defaults, returns, takes_iterable
        )
        functools.update_wrapper(function, declaration)
        function.__signature__ = signature
        if declaration.__module__.startswith("fuseline._"):
            function.__module__ = "fuseline"  # Pickles must name only what is public.
        return cast(_Declared, function)

    return replace
