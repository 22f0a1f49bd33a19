"""Branches and loops that a traced function can hold."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from fuseline import _core, nest
from fuseline._api import Operand
from fuseline._array_ops import convert_to_tensor
from fuseline._composite_tensor import CompositeTensor
from fuseline._name_scope import name_scope
from fuseline._tensor import Tensor
from fuseline._tensor_array import TensorArray
from fuseline._type_spec import TensorSpec, TypeSpec, type_spec_from_value

# What is known of a leaf without its tensors. A TensorArray stands for itself.
_Form = TypeSpec | TensorArray | None


def cond(
    pred: Operand,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """`true_fn()` if `pred` holds, and else `false_fn()`.

    If `pred` is traced, both are traced, and each call runs one. They must then return the same
    structure, with the same dtypes and ranks.
    """
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("`true_fn` and `false_fn` must be callable")
    condition = _core.to_condition(pred)
    results: list[Any] = []

    def traced(branch: Callable[[], Any]) -> list[Tensor]:
        results.append(with_tensors(branch()))
        nest.assert_same_structure(results[0], results[-1])
        # Branches that do not fit are refused here, before their tensors are compared.
        leaves = nest.flatten(results[-1])
        _joined_forms(nest.flatten(results[0]), leaves)
        return _tensors_of(leaves)

    with name_scope(name or "cond"):
        if not _core.is_traced(condition):
            return with_tensors(true_fn() if condition else false_fn())
        tensors = _core.record_cond(condition, lambda: traced(true_fn), lambda: traced(false_fn))
    return _rebuilt(results[0], _joined_forms(*map(nest.flatten, results)), tensors)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Operand | None = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and returns them.

    Args:
        cond: gives one bool.
        body: gives the next values, in the same structure and dtypes.
        loop_vars: a list or tuple of tensors, composites, TensorArrays, and structures of them.
        shape_invariants: the same structure, with a TensorShape or a spec for each variable. In a
            traced function, a variable must keep that shape, which is by default its first.
        maximum_iterations: ends the loop after so many steps.

    `parallel_iterations`, `back_prop` and `swap_memory` change nothing.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("`cond` and `body` must be callable")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"`loop_vars` must be a list or tuple, found {type(loop_vars).__name__}")
    initial = with_tensors(loop_vars)

    def step(current: Any) -> Any:
        following = body(*current)
        is_bare = not isinstance(following, list | tuple) or (
            len(current) == 1 and len(following) != 1
        )
        following = [following] if is_bare else following
        nest.assert_same_structure(current, following, check_types=False)
        leaves = map(_as_leaf, nest.flatten(following), nest.flatten(current))
        return nest.pack_sequence_as(current, list(leaves))

    with name_scope(name or "while"):
        if _core.is_tracing():
            return _record_loop(cond, step, initial, shape_invariants, maximum_iterations)
        most: Any = maximum_iterations
        for _ in itertools.count() if most is None else range(operator.index(most)):
            if not _core.to_condition(cond(*initial)):
                break
            initial = step(initial)
        return initial


def with_tensors(structure: Any) -> Any:
    """With a Tensor for each number, string and array."""
    return nest.map_structure(_as_leaf, structure)


def _as_leaf(value: Any, like: Any = None) -> Any:
    if value is None or isinstance(value, Tensor | CompositeTensor | TensorArray):
        return value
    return convert_to_tensor(value, dtype_hint=like.dtype if isinstance(like, Tensor) else None)


def _record_loop(
    cond: Callable[..., Any],
    step: Callable[[Any], Any],
    initial: Any,
    shape_invariants: Any,
    maximum_iterations: Any,
) -> Any:
    leaves = nest.flatten(initial)
    if shape_invariants is None:
        forms = list(map(_form_of, leaves))
    else:
        forms = list(map(_invariant_form, leaves, _items_up_to(initial, shape_invariants)))
    shapes: list[list[int] | None] = []
    for form in forms:
        if isinstance(form, TypeSpec):
            shapes += [part.shape._sizes() for part in form._component_specs]
        elif form is not None:
            shapes.append([])
    _check_forms(forms, leaves)

    def traced_body(tensors: list[Tensor]) -> list[Tensor]:
        following = nest.flatten(step(_rebuilt(initial, forms, tensors)))
        _check_forms(forms, following)
        for i, leaf in enumerate(following):
            if isinstance(leaf, TensorArray):
                forms[i] = _joined(forms[i], leaf)
        return _tensors_of(following)

    results = _core.record_while(
        lambda tensors: cond(*_rebuilt(initial, forms, tensors)),
        traced_body,
        _tensors_of(leaves),
        shapes,
        maximum_iterations,
    )
    return _rebuilt(initial, forms, results)


def _items_up_to(structure: Any, other: Any) -> list[Any]:
    """What `other` has in the place of each leaf of `structure`."""
    if not nest.is_nested(structure):
        return [other]
    if not nest.is_nested(other) or len(other) != len(structure):
        raise ValueError("`shape_invariants` must have the structure of `loop_vars`")
    return [
        item for key in nest._keys(structure) for item in _items_up_to(structure[key], other[key])
    ]


def _form_of(leaf: Any) -> _Form:
    return leaf if leaf is None or isinstance(leaf, TensorArray) else type_spec_from_value(leaf)


def _invariant_form(leaf: Any, invariant: Any) -> _Form:
    if leaf is None or isinstance(leaf, TensorArray):
        return leaf
    if isinstance(invariant, TypeSpec):
        return invariant
    if not isinstance(leaf, Tensor):
        raise TypeError(f"the shape invariant of a {type(leaf).__name__} must be its spec")
    return TensorSpec(invariant, leaf.dtype)


def _check_forms(forms: Sequence[_Form], leaves: Sequence[Any]) -> None:
    """The engine checks the dtype and shape of a dense tensor."""
    for form, leaf in zip(forms, leaves, strict=True):
        kind = form.value_type if isinstance(form, TypeSpec) else type(form)
        if type(leaf) is not kind:
            raise TypeError(f"a loop variable must stay a {kind.__name__}, found {leaf!r}")
        if isinstance(leaf, CompositeTensor) and not type_spec_from_value(leaf).is_subtype_of(form):
            raise ValueError(
                f"a loop variable must fit {form}, but is {type_spec_from_value(leaf)}: give a "
                "wider spec in `shape_invariants`"
            )


def _joined(a: Any, b: Any) -> _Form:
    """The form of what is either of two leaves."""
    if type(a) is not type(b):
        kinds = f"{type(a).__name__} and {type(b).__name__}"
        raise TypeError(f"the branches must give values of one type, found {kinds}")
    if isinstance(a, TensorArray):
        return TensorArray._of(a._core.joined(b._core))
    if a is None or isinstance(a, Tensor):
        return _form_of(a)
    common: TypeSpec = type_spec_from_value(a).most_specific_compatible_type(
        type_spec_from_value(b)
    )
    return common


def _joined_forms(first: Sequence[Any], second: Sequence[Any]) -> list[_Form]:
    return list(map(_joined, first, second))


def _tensors_of(leaves: Sequence[Any]) -> list[Tensor]:
    flows = [leaf._core.flow() if isinstance(leaf, TensorArray) else leaf for leaf in leaves]
    return [tensor for tensor in nest.flatten(flows, expand_composites=True) if tensor is not None]


def _rebuilt(structure: Any, forms: Sequence[_Form], tensors: Sequence[Tensor]) -> Any:
    rest = iter(tensors)

    def leaf_of(form: _Form) -> Any:
        if isinstance(form, TypeSpec):
            return form._from_components([next(rest) for _ in form._component_specs])
        return None if form is None else TensorArray._of(form._core.with_flow(next(rest)))

    return nest.pack_sequence_as(structure, list(map(leaf_of, forms)))
