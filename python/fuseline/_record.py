"""Immutable classes whose annotations are their fields: extension types and their specs."""

import functools
import inspect
import typing
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from fuseline._fields import Converter, converter_for
from fuseline._tensor import Tensor

# In an instance's __dict__ while a constructor that the user wrote is running.
_OPEN = "_fuseline_under_construction"
_REQUIRED = inspect.Parameter.empty


class UnresolvedError(TypeError):
    """An annotation names a class that is not defined, or not yet."""


class Layout:
    """The fields of one class, in order. In its spec, they have specs in place of tensors."""

    def __init__(self, cls: type, of_spec: bool = False) -> None:
        self.cls = cls
        self.of_spec = of_spec
        self.title = f"{cls.__name__}.Spec" if of_spec else cls.__name__
        self.annotations = {
            name: annotation
            for base in reversed(cls.__mro__)
            for name, annotation in inspect.get_annotations(base).items()
            if not _is_class_variable(annotation)
        }
        self.names = tuple(self.annotations)
        optional = [] if of_spec else [name for name in self.names if hasattr(cls, name)]
        self.defaults = {name: getattr(cls, name) for name in optional}

    @functools.cached_property
    def converters(self) -> tuple[tuple[str, Converter], ...]:
        try:
            hints = typing.get_type_hints(self.cls, localns={self.cls.__name__: self.cls})
        except NameError as error:
            raise UnresolvedError(f"a field of {self.cls.__name__}: {error}") from error
        converters = tuple((name, converter_for(hints[name], self.of_spec)) for name in self.names)
        for name, convert in converters:
            if name in self.defaults:
                self.defaults[name] = self.convert(name, convert, self.defaults[name])
        return converters

    def convert(self, name: str, converter: Converter, value: Any) -> Any:
        try:
            return converter(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{self.title}.{name}: {error}") from error

    def parameters(self) -> list[inspect.Parameter]:
        """A required field that follows an optional one can only be given by keyword."""
        kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters: list[inspect.Parameter] = []
        for name, annotation in self.annotations.items():
            default = self.defaults.get(name, _REQUIRED)
            if default is _REQUIRED and parameters and parameters[-1].default is not _REQUIRED:
                kind = inspect.Parameter.KEYWORD_ONLY
            if isinstance(default, Tensor):
                default = getattr(self.cls, name)  # As it was written.
            shown = _REQUIRED if self.of_spec else annotation
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=shown))
        return parameters

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The value of each field, from a constructor's arguments."""
        if len(args) > len(self.names):
            raise TypeError(f"{self.title} has {len(self.names)} fields, found {len(args)}")
        rest = self.names[len(args) :]
        for name in kwargs.keys() - rest:
            raise TypeError(f"{self.title} got an unknown or repeated field {name!r}")
        given = self.defaults | kwargs
        for name in rest:
            if name not in given:
                raise TypeError(f"{self.title} needs a value for the field {name!r}")
        return [*args, *(given[name] for name in rest)]

    def seal(self, instance: "Record", values: Iterable[Any]) -> None:
        state = instance.__dict__
        for (name, converter), value in zip(self.converters, values):  # noqa: B905 (it is slower)
            state[name] = self.convert(name, converter, value)
        instance.__validate__()


class Record:
    """The base of a class with a Layout."""

    _fuseline_layout: ClassVar[Layout]

    def __validate__(self) -> None:
        """Called once the fields are converted. Override it to refuse values that do not fit."""

    def __setattr__(self, name: str, value: Any) -> None:
        self._fuseline_expect_open("set", name)
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        self._fuseline_expect_open("delete", name)
        object.__delattr__(self, name)

    def _fuseline_expect_open(self, verb: str, name: str) -> None:
        if _OPEN not in self.__dict__ or name not in self._fuseline_layout.names:
            raise AttributeError(f"cannot {verb} {name!r}: {type(self).__name__} is immutable")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickles. A field that the class has gained since gets its default."""
        layout = self._fuseline_layout
        layout.seal(self, layout.bind((), {n: state[n] for n in layout.names if n in state}))

    def __repr__(self) -> str:
        fields = ", ".join(
            f"{name}={getattr(self, name)!r}" for name in self._fuseline_layout.names
        )
        return f"{type(self).__qualname__}({fields})"


def _is_class_variable(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.removeprefix("typing.").startswith("ClassVar")
    return ClassVar in (annotation, typing.get_origin(annotation))


def give_constructor(cls: Any, own: Callable[..., None] | None) -> None:
    """`own` is the constructor that the user wrote, if any."""
    cls.__init__ = _sealing(own) if own else _constructor(cls)


def _constructor(cls: type[Record]) -> Callable[..., None]:
    layout = cls._fuseline_layout
    count = len(layout.names)

    def __init__(self: Record, /, *args: Any, **kwargs: Any) -> None:
        values = layout.bind(args, kwargs) if kwargs or len(args) != count else args
        if _OPEN in self.__dict__:  # A subclass's constructor called this one, and will seal.
            self.__dict__.update(zip(layout.names, values, strict=True))
        else:
            layout.seal(self, values)

    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [receiver, *layout.parameters()]
    __init__.__signature__ = inspect.Signature(parameters, return_annotation=cls)  # type: ignore[attr-defined]
    return __init__


def _sealing(constructor: Callable[..., None]) -> Callable[..., None]:
    """Lets a user's constructor assign to the fields, and converts them afterwards."""

    @functools.wraps(constructor)
    def __init__(self: Record, /, *args: Any, **kwargs: Any) -> None:
        state, layout = self.__dict__, self._fuseline_layout
        if _OPEN in state:
            return constructor(self, *args, **kwargs)
        state[_OPEN] = True
        try:
            constructor(self, *args, **kwargs)
        finally:
            del state[_OPEN]
        for name in layout.names:
            if not hasattr(self, name):
                raise ValueError(f"{type(self).__name__}.__init__ did not set the field {name!r}")
        layout.seal(self, [getattr(self, name) for name in layout.names])

    return __init__
