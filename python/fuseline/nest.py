"""Works on nested lists, tuples, named tuples and mappings. Anything else is a leaf.

A mapping's items are taken in the order of its sorted keys. With `expand_composites`, a sparse,
ragged or extension-type value stands for its component tensors, and its spec for their specs.
"""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fuseline._composite_tensor import CompositeTensor
from fuseline._tensor import Tensor
from fuseline._type_spec import TensorSpec, TypeSpec, type_spec_from_value

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def is_nested(seq: Any) -> bool:
    """Whether it is a sequence or a mapping. Strings, sets, arrays and tensors are not."""
    if type(seq) is Tensor:  # Asking the abstract classes takes much longer.
        return False
    return isinstance(seq, Sequence | Mapping) and not isinstance(seq, str | bytes | bytearray)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, in order."""
    leaves: list[Any] = []
    _collect(structure, expand_composites, leaves)
    return leaves


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """`structure` with other leaves. The spec of a composite gives a value, as a value does."""
    if not is_nested(flat_sequence):
        raise TypeError(f"`flat_sequence` must be a list, found {type(flat_sequence).__name__}")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return _pack(structure, expand_composites, iter(flat_sequence))


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """The first structure, with `func` of the corresponding leaves of all as each leaf."""
    if not callable(func):
        raise TypeError(f"`func` must be callable, found {func!r}")
    if not structure:
        raise ValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    results = [func(*leaves) for leaves in zip(*columns, strict=True)]
    return _pack(structure[0], expand_composites, iter(results))


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError if they nest differently, or TypeError if in containers of other types.

    All mappings count as one type, and so do named tuples with one name and the same fields.
    """
    _compare(nest1, nest2, check_types, expand_composites, "")


def _spec_to_expand(node: Any, expand: bool) -> Any:
    """None unless `node` stands for its components."""
    if not expand:
        return None
    if isinstance(node, CompositeTensor):
        return type_spec_from_value(node)
    return node if isinstance(node, TypeSpec) and not isinstance(node, TensorSpec) else None


def _keys(node: Any) -> Sequence[Any]:
    if not isinstance(node, Mapping):
        return range(len(node))
    try:
        return sorted(node)
    except TypeError as error:
        raise TypeError(f"the keys of a nested mapping must be sortable: {error}") from error


def _collect(node: Any, expand: bool, leaves: list[Any]) -> None:
    if is_nested(node):
        for key in _keys(node):
            _collect(node[key], expand, leaves)
    elif (spec := _spec_to_expand(node, expand)) is not None:
        _collect(spec._component_specs if spec is node else spec._to_components(node), True, leaves)
    else:
        leaves.append(node)


def _pack(node: Any, expand: bool, leaves: Iterator[Any]) -> Any:
    if is_nested(node):
        return _like(node, {key: _pack(node[key], expand, leaves) for key in _keys(node)})
    spec = _spec_to_expand(node, expand)
    if spec is None:
        return next(leaves)
    return spec._from_components(_pack(spec._component_specs, True, leaves))


def _like(node: Any, items: dict[Any, Any]) -> Any:
    kind = type(node)
    if isinstance(node, Mapping):
        ordered = {key: items[key] for key in node}
        if isinstance(node, collections.defaultdict):
            return kind(node.default_factory, ordered)
        return kind(ordered)
    if _is_named_tuple(node):
        return kind(*items.values())
    return list(items.values()) if kind is range else kind(items.values())


def _is_named_tuple(node: Any) -> bool:
    return isinstance(node, tuple) and hasattr(node, "_fields")


def _container_type(node: Any) -> Any:
    if isinstance(node, Mapping):
        return Mapping
    return (type(node).__name__, node._fields) if _is_named_tuple(node) else type(node)


def _compare(a: Any, b: Any, check_types: bool, expand: bool, path: str) -> None:
    def differ(first: Any, second: Any) -> str:
        place = f" at {path}" if path else ""
        return f"the two structures don't have the same nested structure{place}: {first}, {second}"

    kinds = type(a).__name__, type(b).__name__
    if is_nested(a) and is_nested(b):
        if check_types and _container_type(a) != _container_type(b):
            raise TypeError(differ(*kinds))
        keys = list(_keys(a)), list(_keys(b))
        if len(a) != len(b):
            raise ValueError(differ(f"{len(a)} items", len(b)))
        if check_types and keys[0] != keys[1]:
            raise ValueError(differ(f"the keys {keys[0]}", keys[1]))
        for x, y in zip(*keys, strict=True):
            _compare(a[x], b[y], check_types, expand, f"{path}[{x!r}]")
        return
    first, second = _spec_to_expand(a, expand), _spec_to_expand(b, expand)
    if is_nested(a) or is_nested(b) or (first is None) != (second is None):
        raise ValueError(differ(*kinds))
    if first is not None and first.most_specific_common_supertype([second]) is None:
        same_class = first.value_type is second.value_type
        raise (ValueError if same_class else TypeError)(differ(first, second))
