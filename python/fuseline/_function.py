"""Tracing a function of the eager API into a model."""

import functools
import inspect
import threading
import types
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from fuseline import _arguments, _core, _ports, nest
from fuseline._arguments import Parameters
from fuseline._array_ops import convert_to_tensor, ensure_shape
from fuseline._composite_tensor import CompositeTensor
from fuseline._control_flow import with_tensors
from fuseline._extension import Extension, keeping_causes, snapshots_of
from fuseline._name_scope import name_scope
from fuseline._origin import Origin
from fuseline._tensor import Tensor
from fuseline._tensor_array import TensorArray
from fuseline._type_spec import TensorSpec, TypeSpec, type_spec_from_value
from fuseline.model import Limits, Model, _assignments, _names, _Precision

_Values = tuple[Any, ...]


class ConcreteFunction:
    """One trace of a function, compiled. It takes the function's arguments, and holds no Python.

    Attributes:
        model: the trace as a Model, to run, save or serve.
        structured_outputs: what a call returns, with a spec for each tensor.
    """

    __module__ = "fuseline"

    def __init__(
        self, function: Callable[..., Any], parameters: Parameters, specs: _Values, origin: Origin
    ) -> None:
        def body(tensors: list[Tensor]) -> tuple[list[_ports.Port], list[Tensor]]:
            result = with_tensors(parameters.call(function, _arguments.filled(specs, tensors)))
            self.structured_outputs = nest.map_structure(_result_spec, result)
            leaves = nest.flatten(result, expand_composites=True)
            ports = _ports.output_ports(self.structured_outputs)
            return ports, [leaf for leaf in leaves if leaf is not None]

        self._python_values = _arguments.python_values_in(specs)
        inputs = _ports.input_ports(parameters.names, specs)
        with keeping_causes():
            self._core = _core.trace_model(inputs, body, origin.options())
        self.model = Model(self._core, origin)
        self._specs = specs
        self._parameters = parameters.with_values(specs)
        self._takes_tensors = all(type(spec) is TensorSpec for spec in specs)
        self._result_of = _builder_of(self.structured_outputs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._parameters.bind(args, kwargs)
        tensors = values if self._takes_tensors else _matched(self._specs, values)
        return self._result_of(_core.call_model(self._core, tensors))

    def _is_current(self) -> bool:
        """False once an argument that counts by value has been changed in place."""
        return self._python_values == _arguments.python_values_in(self._specs)

    def __repr__(self) -> str:
        shown = ", ".join(map("{}={!r}".format, self._parameters.names, self._specs))
        return f"<fuseline.ConcreteFunction ({shown})>"


class _Traces:
    """Those of one function, or of one object's method."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.parameters = Parameters(inspect.signature(function))
        self.all: list[ConcreteFunction] = []
        self.by_key: dict[Hashable, ConcreteFunction] = {}
        self.lock = threading.RLock()


class Function:
    """What `function` returns. Any number of threads may call it."""

    __module__ = "fuseline"

    def __init__(
        self, python_function: Callable[..., Any], input_signature: _Values | None, origin: Origin
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = input_signature
        self._lacks_ranks = any(map(_arguments.lacks_rank, nest.flatten(input_signature)))
        self._origin = origin
        self._traces = _Traces(python_function)
        self._traces_by_owner: dict[int, _Traces] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        traces = self._traces
        if _core.is_tracing():
            return self._inlined(traces.parameters.bind(args, kwargs))
        if self._lacks_ranks:
            return self._trace_for_ranks(traces.parameters.bind(args, kwargs))(*args, **kwargs)
        if self.input_signature is not None:
            only = traces.all[0] if traces.all else self.get_concrete_function()
            return only(*args, **kwargs)
        values = traces.parameters.bind(args, kwargs)
        tensors: list[Any] = []
        key = _arguments.key_of(values, tensors)
        trace = traces.by_key.get(key)
        if trace is None:
            trace = self._trace_for(_arguments.specs_for(values), _arguments.is_covered)
            traces.by_key[key] = trace
        return trace._result_of(_core.call_model(trace._core, tensors))

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, among which a spec may stand for a tensor."""
        if self.input_signature is None:
            specs = _arguments.specs_for(self._traces.parameters.bind(args, kwargs))
            return self._trace_for(specs, _are_equal)
        declared = self._declared_specs()
        if args or kwargs:
            given = _arguments.specs_for(self._traces.parameters.bind(args, kwargs))
            if not _arguments.is_covered(given, declared):
                raise TypeError(f"the arguments {given} do not fit the input signature {declared}")
            declared = _arguments.with_ranks(declared, given)
        return self._trace_for(declared, _are_equal)

    @property
    def model(self) -> Model:
        """The Model of the input signature, or else of the only trace."""
        if self.input_signature is not None:
            return self.get_concrete_function().model
        if len(self._traces.all) != 1:
            raise ValueError(
                f"this function has {len(self._traces.all)} traces: give it an `input_signature`, "
                "or choose one with get_concrete_function(...).model"
            )
        return self._traces.all[0].model

    def experimental_get_tracing_count(self) -> int:
        return len(self._traces.all)

    def __get__(self, owner: Any, owner_type: type | None = None) -> Any:
        """Each object has traces of its own, since its attributes become their constants."""
        if owner is None:
            return self
        if isinstance(owner, CompositeTensor):
            return types.MethodType(self, owner)
        method = types.MethodType(self.python_function, owner)
        traces = self._traces_by_owner.get(id(owner))
        if traces is None:
            weakref.finalize(owner, self._traces_by_owner.pop, id(owner), None)
            traces = self._traces_by_owner.setdefault(id(owner), _Traces(method))
        bound = object.__new__(Function)
        bound.__dict__.update(
            vars(self), python_function=method, _traces=traces, __wrapped__=method
        )
        return bound

    def __reduce__(self) -> tuple[Any, ...] | str:
        """Pickled by name, as any function is."""
        function: Any = self.python_function
        if inspect.ismethod(function):
            return getattr, (function.__self__, function.__name__)
        return str(function.__qualname__)

    def _declared_specs(self) -> _Values:
        try:
            values = self._traces.parameters.bind(self.input_signature or (), {})
        except TypeError as error:
            raise TypeError(f"the input signature does not fit the function: {error}") from None
        return _arguments.specs_for(values)

    def _trace_for(self, specs: _Values, serves: Callable[[Any, Any], bool]) -> ConcreteFunction:
        traces = self._traces
        with traces.lock:
            found = [
                trace for trace in traces.all if serves(specs, trace._specs) and trace._is_current()
            ]
            if not found:
                made = ConcreteFunction(
                    self.python_function, traces.parameters, specs, self._origin
                )
                traces.all.append(made)
                return made
        narrowest = found[0]
        for trace in found[1:]:
            if _arguments.is_covered(trace._specs, narrowest._specs):
                narrowest = trace
        return narrowest

    def _trace_for_ranks(self, values: _Values) -> ConcreteFunction:
        declared = self._declared_specs()
        _matched(declared, values)  # Refuses another structure.
        specs = _arguments.with_ranks(declared, values)
        key = tuple(leaf for leaf in nest.flatten(specs) if isinstance(leaf, TypeSpec))
        if key not in self._traces.by_key:
            self._traces.by_key[key] = self._trace_for(specs, _are_equal)
        return self._traces.by_key[key]

    def _inlined(self, values: _Values) -> Any:
        if self.input_signature is None:
            values = tuple(map(_arguments.arrays_as_tensors, values))
        else:
            declared = self._declared_specs()
            components = _matched(declared, values)
            declared = _arguments.with_ranks(declared, values)
            parts = [
                part
                for spec in nest.flatten(declared)
                if isinstance(spec, TypeSpec)
                for part in spec._component_specs
            ]
            tensors = [
                ensure_shape(convert_to_tensor(given, part.dtype), part.shape._sizes())
                for given, part in zip(components, parts, strict=True)
            ]
            values = _arguments.filled(declared, tensors)
        with name_scope(getattr(self, "__name__", "")):
            return with_tensors(self._traces.parameters.call(self.python_function, values))


def _are_equal(a: _Values, b: _Values) -> bool:
    """A name in `a` counts too, as it is the key of a model's input."""
    if not (_arguments.is_covered(a, b) and _arguments.is_covered(b, a)):
        return False
    pairs = zip(nest.flatten(a), nest.flatten(b), strict=True)
    return all(x == y for x, y in pairs if isinstance(x, TensorSpec) and x.name)


def _matched(specs: _Values, values: _Values) -> list[Any]:
    tensors: list[Any] = []
    for spec, value in zip(specs, values, strict=True):
        _arguments.match(spec, value, tensors)
    return tensors


def _result_spec(leaf: Any) -> Any:
    if isinstance(leaf, TensorArray):
        raise TypeError("a traced function cannot return a TensorArray: return its stack()")
    return None if leaf is None else type_spec_from_value(leaf)


def _builder_of(specs: Any) -> Callable[[list[Tensor]], Any]:
    """Makes a result of the model's outputs, and the usual ones quickly."""
    if type(specs) is TensorSpec:
        return list.pop
    if type(specs) in (list, tuple) and all(type(spec) is TensorSpec for spec in specs):
        return type(specs)
    if type(specs) is dict and all(type(spec) is TensorSpec for spec in specs.values()):
        places = [(key, sorted(specs).index(key)) for key in specs]
        return lambda tensors: {key: tensors[place] for key, place in places}
    return functools.partial(_arguments.filled, specs)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = False,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    *,
    threads: int | None = None,
    precision: _Precision = None,
    table_precision: _Precision = None,
    fuse: bool = True,
    disable_passes: Iterable[str] = (),
    limits: Limits | None = None,
    extensions: Iterable[Extension] = (),
) -> Any:
    """Traces `func` into a model, which is fused like any other and runs with no Python in it.

    `func` runs once for each new signature: tensors and arrays count by dtype and shape, and other
    arguments by value. Whatever else it reads becomes a constant. Use `cond` and `while_loop` for
    control flow that depends on a tensor. See docs/extending.md.

    Args:
        func: a function of the eager API. Without it, the result is a decorator.
        input_signature: a spec, or a structure of specs, for each of its first parameters. There
            is then one trace, and a size that is None may be any. A shape that is None gives a
            trace for each rank.

    The keyword options are those of `load`. `autograph`, `jit_compile` and `reduce_retracing`
    change nothing.
    """
    if input_signature is not None:
        is_list = isinstance(input_signature, list | tuple)
        if not is_list or not all(isinstance(s, TypeSpec) for s in nest.flatten(input_signature)):
            raise TypeError(f"`input_signature` must be a list of specs, found {input_signature!r}")
    origin = Origin(
        path="",
        threads=threads,
        precision=precision,
        table_precision=table_precision,
        fuse=bool(fuse),
        disable_passes=tuple(_names(disable_passes)),
        limits=() if limits is None else tuple(_assignments(limits)),
        extensions=snapshots_of(extensions),
    )

    def decorate(python_function: Callable[..., Any]) -> Function:
        specs = None if input_signature is None else tuple(input_signature)
        return Function(python_function, specs, origin)

    return decorate if func is None else decorate(func)
