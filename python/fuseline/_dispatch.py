"""Registers Python functions as dispatch targets. The engine matches calls against them."""

import atexit
import functools
import inspect
import itertools
import threading
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fuseline import _core
from fuseline._api import FUNCTIONS
from fuseline._name_scope import name_scope

_Function = Callable[..., Any]
_Target = TypeVar("_Target", bound=_Function)


@dataclass
class _Registration:
    """Everything that one target or handler is registered for, under one id."""

    target: _Function
    apis: list[_Function] = field(default_factory=list)
    decorated: list[_Function] = field(default_factory=list)  # What the decorator made of it.
    handled_types: list[tuple[Any, ...]] = field(default_factory=list)  # As a handler.


_registrations: dict[int, _Registration] = {}
_ids = itertools.count(1)
_lock = threading.RLock()


def dispatch_for_api(
    api: _Function, *signatures: Mapping[Any, Any]
) -> Callable[[_Function], _Function]:
    """A decorator that overrides `api` for arguments of the given types.

    A signature maps parameters, by name or index, to types: classes, `list[X]`, `X | Y`, or the
    same from `typing`. Each must contain a subclass of CompositeTensor. It matches a call when all
    of its parameters do, and at least one of them holds a composite tensor. The target is called
    if any signature matches. With none given, its annotations are the signature.

    The target must have the parameters of `api`, in order. It may leave out `name`, and then runs
    inside `name_scope(name)`. If it returns NotImplemented, `api` goes on as if nothing had
    matched. A call that matches two targets raises ValueError.

    The functions that may be overridden are:
    """
    parameters = _parameters_of(api)
    for signature in signatures:
        if not isinstance(signature, Mapping):
            raise TypeError(
                f"a signature must be a dict of parameters and types, found {signature!r}"
            )
    given = [_patterns(signature) for signature in signatures]

    def register(target: _Function) -> _Function:
        _expect_callable(target)
        with _lock:
            key, entry = _registration_of(target)
            adapted = _adapted(entry.target, api, parameters)
            patterns = given or [_patterns(_annotations_of(entry.target, parameters))]
            _add_targets(key, entry, patterns, {api: adapted})
            entry.decorated.append(adapted)
        return adapted

    return register


def dispatch_for_unary_elementwise_apis(x_type: Any) -> Callable[[_Target], _Target]:
    """A decorator that overrides every unary elementwise function for `x_type`.

    The handler is called as `handler(api, x)`. `api` takes one tensor; any further arguments of
    the call, such as the dtype of a cast, are bound into it.
    """
    return functools.partial(_register_handler, "unary", (x_type,))


def dispatch_for_binary_elementwise_apis(x_type: Any, y_type: Any) -> Callable[[_Target], _Target]:
    """A decorator that overrides every binary elementwise function for a pair of types.

    The handler is called as `handler(api, x, y)`, where `api` takes two tensors.
    """
    return functools.partial(_register_handler, "binary", (x_type, y_type))


def unregister_dispatch_for(dispatch_target: _Function) -> None:
    """Removes every registration of a target or handler. Raises ValueError if there is none."""
    with _lock:
        key, _ = _registration_of(dispatch_target)
        if key not in _registrations:
            raise ValueError(f"{dispatch_target!r} is not registered as a dispatch target")
        _remove(key)


def list_apis_in_docstring() -> None:
    if dispatch_for_api.__doc__ is not None:  # Python's -OO strips it.
        lines = (
            f"* `{name}({', '.join(_parameters_of(FUNCTIONS[name]))})`"
            for name in _core.dispatchable_apis()
        )
        dispatch_for_api.__doc__ = "\n".join(
            [inspect.cleandoc(dispatch_for_api.__doc__), "", *lines]
        )


def _registration_of(target: _Function) -> tuple[int, _Registration]:
    """The one that it has, or else a new one that is not yet recorded."""
    for key, entry in _registrations.items():
        if target == entry.target or target in entry.decorated:
            return key, entry
    return next(_ids), _Registration(target)


def _add_targets(
    key: int,
    entry: _Registration,
    patterns: list[dict[Any, Any]],
    targets: dict[_Function, _Function],
) -> None:
    label = getattr(entry.target, "__qualname__", None) or repr(entry.target)
    for api, target in targets.items():
        _core.add_target(api, key, label, patterns, target)
        entry.apis.append(api)
    _registrations[key] = entry


def _remove(key: int) -> None:
    for api in _registrations.pop(key).apis:
        _core.remove_target(api, key)


@atexit.register
def _remove_all() -> None:
    """A target keeps its module's globals alive, which would never be finalised."""
    with _lock:
        for key in list(_registrations):
            _remove(key)


def _parameters_of(api: Any) -> tuple[str, ...]:
    if not any(api is function for function in FUNCTIONS.values()):
        raise ValueError(f"{api!r} does not support dispatch")
    return tuple(api.__signature__.parameters)


def _expect_callable(target: object) -> None:
    if not callable(target):
        raise TypeError(f"a dispatch target must be callable, found {target!r}")


def _patterns(signature: Mapping[Any, Any]) -> dict[Any, Any]:
    for parameter in signature:
        if not isinstance(parameter, str | int):
            raise TypeError(f"a parameter must be a name or an index, found {parameter!r}")
    return {parameter: _pattern(annotation) for parameter, annotation in signature.items()}


def _pattern(annotation: Any) -> Any:
    """A class, or a tuple of "list" or "union" and the patterns of the parts."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is list and len(parts) == 1:
        return "list", _pattern(parts[0])
    if origin is typing.Union or origin is types.UnionType:
        return "union", *map(_pattern, parts)
    if annotation is None:
        return type(None)
    if origin is None and isinstance(annotation, type) and annotation is not Any:
        return annotation
    raise ValueError(f"dispatch needs a class, a List or a Union, found {annotation!r}")


def _annotations_of(target: _Function, parameters: tuple[str, ...]) -> dict[str, Any]:
    try:
        declared = inspect.signature(target, eval_str=True).parameters
    except NameError as error:
        raise ValueError(f"cannot read the annotations of {target!r}: {error}") from error
    annotations = {
        name: parameter.annotation
        for name, parameter in declared.items()
        if name in parameters and parameter.annotation not in (parameter.empty, Any)
    }
    if not annotations:
        raise ValueError("dispatch_for_api needs a signature, or a target with annotations")
    return annotations


def _adapted(target: _Function, api: _Function, parameters: tuple[str, ...]) -> _Function:
    """`target`, checked against the parameters of `api`, in a form that takes all of them."""
    declared = inspect.signature(target).parameters.values()
    names = tuple(parameter.name for parameter in declared)
    kinds = [parameter.kind for parameter in declared]
    if kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]:
        return target
    if all(kind is inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds):
        if names == parameters:
            return target
        if names == tuple(name for name in parameters if name != "name"):
            return functools.wraps(target)(_taking_name(target, parameters.index("name")))
    raise ValueError(
        f"a target for {api.__name__} must take ({', '.join(parameters)}), with or without `name`, "
        f"but this one takes ({', '.join(map(str, declared))})"
    )


def _taking_name(target: _Function, position: int) -> _Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            name, args = args[position], args[:position] + args[position + 1 :]
        else:
            name = kwargs.pop("name", None)
        if name is None:
            return target(*args, **kwargs)
        with name_scope(name):
            return target(*args, **kwargs)

    return call


def _register_handler(kind: str, operand_types: tuple[Any, ...], handler: _Target) -> _Target:
    _expect_callable(handler)
    patterns = _patterns(dict(enumerate(operand_types)))
    handled = tuple(patterns.values())
    apis = [FUNCTIONS[name] for name, found in _core.dispatchable_apis().items() if found == kind]
    targets = {api: _handling(handler, api, len(handled)) for api in apis}
    with _lock:
        if any(handled in entry.handled_types for entry in _registrations.values()):
            raise ValueError(
                f"a {kind} elementwise handler is already registered for {operand_types}"
            )
        key, entry = _registration_of(handler)
        _add_targets(key, entry, [patterns], targets)
        entry.handled_types.append(handled)
    return handler


def _handling(handler: _Function, api: _Function, operand_count: int) -> _Function:
    """A target for `api` that calls `handler` with the operands, and `api` bound to the rest."""
    parameters = _parameters_of(api)
    unnamed = [name for name in parameters if name != "name"]

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == operand_count and not kwargs:
            return handler(api, *args)
        kwargs.update(zip(unnamed, args, strict=False))
        operands = [kwargs.pop(name) for name in unnamed[:operand_count]]
        if not kwargs:
            return handler(api, *operands)
        bound = functools.update_wrapper(functools.partial(api, **kwargs), api, ["__name__"], [])
        return handler(bound, *operands)

    return _taking_name(call, parameters.index("name")) if "name" in parameters else call
