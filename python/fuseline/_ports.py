"""The keys under which a traced function's model takes its inputs and gives its outputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from fuseline import nest
from fuseline._arguments import has_specs
from fuseline._type_spec import RaggedTensorSpec, SparseTensorSpec, TensorSpec, TypeSpec

# A key, a kind, and the key, dtype and shape of each component.
Port = tuple[str, str, list[tuple[str, Any, list[int] | None]]]


def input_ports(names: tuple[str, ...], specs: tuple[Any, ...]) -> list[Port]:
    """By argument name. A mapping that holds all the tensors gives its own keys."""
    arguments = {name: value for name, value in zip(names, specs, strict=True) if has_specs(value)}
    found: list[tuple[str, TypeSpec]] = []
    for name, value in arguments.items():
        is_all = len(arguments) == 1 and isinstance(value, Mapping)
        found += _paths(value, () if is_all else (name,))
    return [_port(_own_name(spec) or path, spec) for path, spec in found]


def output_ports(specs: Any) -> list[Port]:
    """By a mapping's keys, or else in order."""
    found = _paths(specs, ())
    if isinstance(specs, Mapping):
        return [_port(path, spec) for path, spec in found]
    return [_port(f"output_{i}", spec) for i, (_, spec) in enumerate(found)]


def _own_name(spec: TypeSpec) -> str | None:
    """A spec that was taken from a model has a tensor's name, such as "x:0", which is no key."""
    name = spec.name if isinstance(spec, TensorSpec) else None
    return None if name is None or ":" in name else name


def _paths(node: Any, path: tuple[Any, ...]) -> Iterator[tuple[str, TypeSpec]]:
    if isinstance(node, TypeSpec):
        yield "/".join(map(str, path)), node
    elif nest.is_nested(node):
        fields = getattr(node, "_fields", None)
        for key in nest._keys(node):
            yield from _paths(node[key], (*path, fields[key] if fields else key))


def _parts(spec: TypeSpec) -> tuple[str, list[str]]:
    """Its kind, and the key of each component."""
    if isinstance(spec, SparseTensorSpec):
        return "sparse", ["indices", "values", "dense_shape"]
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank:
        return "ragged", ["flat_values", *(f"row_splits_{i}" for i in range(spec.ragged_rank))]
    if isinstance(spec, TensorSpec | RaggedTensorSpec):
        return "", [""]
    return "", [
        f"{path}/{part}" if part else path
        for name, field in spec._serialize()
        for path, inner in _paths(field, (name,))
        for part in _parts(inner)[1]
    ]


def _port(key: str, spec: TypeSpec) -> Port:
    kind, names = _parts(spec)
    parts = zip(names, spec._component_specs, strict=True)
    return key, kind, [(name, part.dtype, part.shape._sizes()) for name, part in parts]
