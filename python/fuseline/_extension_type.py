"""The base of users' own tensor types, and of their specs."""

import contextlib
import inspect
from collections.abc import Sequence
from typing import Any, ClassVar

from fuseline import nest
from fuseline._composite_tensor import CompositeTensor
from fuseline._fields import same_value
from fuseline._record import Layout, Record, UnresolvedError, give_constructor
from fuseline._tensor import Tensor
from fuseline._type_spec import TensorSpec, TypeSpec, type_spec_from_value


class ExtensionTypeSpec(Record, TypeSpec):
    """The base of each extension type's `Spec`, which has its fields, with specs for tensors."""

    value_type: ClassVar[Any]

    @classmethod
    def from_value(cls, value: "ExtensionType") -> Any:
        if type(value) is not cls.value_type:
            raise TypeError(f"expected a {cls.value_type.__name__}, found {type(value).__name__}")
        for name in cls._fuseline_layout.names:
            if hasattr(ExtensionTypeSpec, name):
                raise TypeError(f"{cls.__name__} needs the name {name!r}; rename that field")
        return _filled(cls, nest.map_structure(_spec_or_constant, _values(value)))

    @property
    def _component_specs(self) -> list[TensorSpec]:
        leaves = nest.flatten(_values(self), expand_composites=True)
        return [leaf for leaf in leaves if isinstance(leaf, TensorSpec)]

    def _to_components(self, value: "ExtensionType") -> list[Tensor]:
        leaves = nest.flatten(_values(value), expand_composites=True)
        return [leaf for leaf in leaves if isinstance(leaf, Tensor)]

    def _from_components(self, components: Sequence[Tensor]) -> Any:
        """Passes by the constructor and `__validate__`, as TensorFlow does."""
        count = len(self._component_specs)
        if len(components) != count:
            raise ValueError(f"{self!r} has {count} components, found {len(components)}")
        fields, tensors = _values(self), iter(components)
        leaves = [
            next(tensors) if isinstance(leaf, TensorSpec) else leaf
            for leaf in nest.flatten(fields, expand_composites=True)
        ]
        return _filled(self.value_type, nest.pack_sequence_as(fields, leaves, True))

    def _serialize(self) -> tuple[Any, ...]:
        return tuple(zip(self._fuseline_layout.names, _values(self), strict=True))

    @classmethod
    def _deserialize(cls, parts: tuple[Any, ...]) -> Any:
        spec = cls.__new__(cls)
        spec.__setstate__(dict(parts))
        return spec


class ExtensionType(Record, CompositeTensor):
    """The base of a tensor type of your own, whose annotations are its immutable fields.

        class Masked(ExtensionType):
            values: Tensor
            mask: Tensor

    A field is a Tensor, a composite tensor, a DType, a TensorShape, a bool, int, float, str, bytes
    or None, or a Union, Tuple or Mapping of these. It may have a default. The class gets a
    constructor, unless it has its own, and equality, a repr and pickling. It also gets a `Spec`,
    to which a nested class of that name adds methods, a constructor or `__validate__`.
    """

    Spec: ClassVar[Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if type(self) is ExtensionType:
            raise AssertionError("ExtensionType is abstract; derive a class with fields from it")
        super().__init__(*args, **kwargs)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        layout = cls._fuseline_layout = Layout(cls)
        _refuse_unannotated(cls)
        with contextlib.suppress(UnresolvedError):
            layout.converters  # noqa: B018 (a bad field is refused here, not at the first use)
        give_constructor(cls, vars(cls).get("__init__"))
        cls.Spec = _spec_class(cls)

    @property
    def _type_spec(self) -> Any:
        return self.Spec.from_value(self)

    def __eq__(self, other: object) -> Any:
        """A scalar bool tensor, or False for an object of another class."""
        if type(other) is not type(self):
            return False
        return same_value(_values(self), _values(other))

    def __ne__(self, other: object) -> Any:
        same = self == other
        return ~same if isinstance(same, Tensor) else not same


def as_dict(value: ExtensionType) -> dict[str, Any]:
    """The fields by name. Those that are extension types stay as they are."""
    if not isinstance(value, ExtensionType):
        raise TypeError(f"expected an ExtensionType, found {type(value).__name__}")
    return dict(zip(value._fuseline_layout.names, _values(value), strict=True))


def _values(record: Any) -> tuple[Any, ...]:
    return tuple(map(vars(record).__getitem__, record._fuseline_layout.names))


def _filled(cls: Any, values: Sequence[Any]) -> Any:
    record = cls.__new__(cls)
    vars(record).update(zip(cls._fuseline_layout.names, values, strict=True))
    return record


def _spec_or_constant(leaf: Any) -> Any:
    return type_spec_from_value(leaf) if isinstance(leaf, Tensor | CompositeTensor) else leaf


def _spec_class(cls: type) -> type:
    layout = Layout(cls, of_spec=True)
    nested = vars(cls).get("Spec")
    added = vars(nested) if nested else {}
    for name in layout.names:
        if name in added:
            raise ValueError(f"{cls.__name__}.Spec defines {name!r}, which is a field")
    spec = type(
        f"{cls.__name__}.Spec",
        (nested, ExtensionTypeSpec) if nested else (ExtensionTypeSpec,),
        {
            "__module__": cls.__module__,
            "__qualname__": f"{cls.__qualname__}.Spec",
            "value_type": cls,
            "_fuseline_layout": layout,
        },
    )
    give_constructor(spec, added.get("__init__"))
    return spec


def _refuse_unannotated(cls: type) -> None:
    annotated = {name for base in cls.__mro__ for name in inspect.get_annotations(base)}
    for name, value in vars(cls).items():
        is_code = callable(value) or hasattr(value, "__get__")
        if not (is_code or name in annotated or name.startswith(("__", "_abc_"))):
            raise ValueError(f"the field {name!r} of {cls.__name__} needs a type annotation")


ExtensionType._fuseline_layout = Layout(ExtensionType)
