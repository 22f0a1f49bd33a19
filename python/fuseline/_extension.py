"""Ops, Keras layers and scope fusions of a user's own. See docs/extending.md."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fuseline import _core
from fuseline._array_ops import convert_to_tensor
from fuseline._extension_calls import Activation, Cell, Entry, Layer, Op, ScopeFusion
from fuseline._type_spec import TensorSpec
from fuseline.errors import OpError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Decorator = Callable[[_Function], _Function]
_Path = str | os.PathLike[str]


class Extension:
    """Ops, Keras layers and fusions for the loads that name it in `extensions`.

    Each is a function of the eager API, which is traced while the model loads. What is added later
    does not reach a model that has been loaded. It pickles as its functions do.
    """

    __module__ = "fuseline"

    def __init__(self, name: str) -> None:
        self._core = _core.Extension(name)
        self._library: str | None = None
        self._entries: list[Entry] = []

    @classmethod
    def open(cls, path: _Path) -> "Extension":
        """Loads a shared library that was written against fuseline/c_api.h, and runs its code."""
        extension = cls.__new__(cls)
        extension.__setstate__(("", str(Path(path).absolute()), []))
        return extension

    def __getstate__(self) -> tuple[str, str | None, list[Entry]]:
        return self.name, self._library, self._entries

    def __setstate__(self, state: tuple[str, str | None, list[Entry]]) -> None:
        name, library, entries = state
        self._core = (
            _core.Extension(name) if library is None else _core.open_extension(os.fsencode(library))
        )
        self._library = library
        self._entries = []
        for entry in entries:
            self._add(entry)

    def __copy__(self) -> "Extension":
        copy = Extension.__new__(Extension)
        copy._core = self._core.copy()
        copy._library = self._library
        copy._entries = list(self._entries)
        return copy

    def __deepcopy__(self, memo: Any) -> "Extension":
        return self.__copy__()

    @property
    def name(self) -> str:
        return self._core.name()

    @property
    def kernels(self) -> list[str]:
        """The names of its library's kernels."""
        return self._core.kernel_names()

    def op(
        self, name: str, *, inputs: Iterable[str] = (), outputs: Iterable[str] = ()
    ) -> _Decorator[_Function]:
        """Makes a function the op `name` of TensorFlow's graphs.

        It gets the node's inputs by position, and by keyword the attributes that it names. It
        returns a tensor, or a tuple or list of all the outputs.

        Args:
            inputs: their names, if some are to come as lists. "terms*N" is a list that is as long
                as the attribute N says. Without them, each tensor is an argument of its own.
            outputs: their names, likewise. An op with several may need them: the error says so.
        """
        return self._decorator(
            name, lambda function: Op(name, function, _names(inputs), _names(outputs))
        )

    def layer(
        self,
        name: str,
        *,
        supports_masking: bool = False,
        compute_mask: Callable[..., Any] | None = None,
    ) -> _Decorator[_Function]:
        """Makes a function the Keras layer of this class, or the layer or Lambda of this name.

        It gets the arguments of the layer's `call`. By keyword it gets those that it names of the
        layer's settings, `config`, `weights`, `named_weights`, `mask` and `training`.

        Args:
            supports_masking: passes the inputs' masks on to the outputs.
            compute_mask: gives the outputs' masks instead. It is called like the function.
        """
        return self._decorator(
            name, lambda function: Layer(name, function, supports_masking, compute_mask)
        )

    def cell(self, name: str, *, state_size: Callable[..., Any]) -> _Decorator[_Function]:
        """Makes a function the Keras cell of this class, for an RNN layer.

        It is called like a layer, with an input and a list of states, and returns the output and
        the new states.

        Args:
            state_size: gives the width of the state, or a list of widths, from the settings that
                it names.
        """
        return self._decorator(name, lambda function: Cell(name, function, state_size))

    def activation(self, name: str) -> _Decorator[_Function]:
        """Makes a function of one tensor the Keras activation `name`."""
        return self._decorator(name, lambda function: Activation(name, function))

    def fusion(
        self,
        name: str,
        *,
        pattern: Callable[..., Any],
        condition: Callable[..., Any] | None = None,
        input_signature: Sequence[TensorSpec] | None = None,
    ) -> _Decorator[_Function]:
        """Adds the pass `name`, which puts a function wherever a model computes `pattern`.

        Args:
            pattern: takes the same tensors as the function, and returns the same results.
            condition: whether to replace a match. It gets a `MatchedTensor` for each tensor.
            input_signature: types that `pattern` can be traced with, if float32 matrices of
                unknown sizes will not do. It still matches other sizes.
        """
        examples = tuple(input_signature or ())
        return self._decorator(
            name, lambda function: ScopeFusion(name, function, pattern, condition, examples)
        )

    def call(self, kernel: str, /, *inputs: Any, **attributes: Any) -> Any:
        """Runs one of its kernels, or in a trace records it. Several outputs come as a list."""
        outputs = self._core.call(kernel, [convert_to_tensor(x) for x in inputs], attributes)
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        return f"<fuseline.Extension {self.name!r}>"

    def _add(self, entry: Entry) -> None:
        _let_forks_wait_without_the_gil()
        entry.add_to(self._core)
        self._entries.append(entry)

    def _decorator(self, name: str, entry_of: Callable[[Any], Entry]) -> _Decorator[_Function]:
        if not isinstance(name, str):
            raise TypeError(f"extension {self.name!r}: expected a name, but found {name!r}")

        def add(function: _Function) -> _Function:
            if not callable(function):
                raise TypeError(
                    f"extension {self.name!r}: expected a function for {name!r}, "
                    f"but found {function!r}"
                )
            self._add(entry_of(function))
            return function

        return add


@functools.cache
def _let_forks_wait_without_the_gil() -> None:
    """A fork waits for other threads' compilations, which may have a function left to trace."""
    reopen = _core.open_fork_gate
    os.register_at_fork(before=_core.close_fork_gate, after_in_parent=reopen, after_in_child=reopen)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def snapshots_of(given: Extension | _Path | Iterable[Extension | _Path]) -> tuple[Extension, ...]:
    """The `extensions` of a load, as they are now."""
    every = [given] if isinstance(given, Extension | str | os.PathLike) else given
    return tuple(
        each.__copy__() if isinstance(each, Extension) else Extension.open(each) for each in every
    )


_failures: contextvars.ContextVar[dict[str, Exception]] = contextvars.ContextVar("failures")


def note_failure(error: Exception) -> str:
    """What the engine is to say of an exception from a user's function. `_core` calls this."""
    text = f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()
    _failures.get({})[text] = error
    return text


@contextlib.contextmanager
def keeping_causes() -> Iterator[None]:
    """Makes the exception of a user's function the cause of the engine's error about it."""
    failures: dict[str, Exception] = {}
    token = _failures.set(failures)
    try:
        yield
    except OpError as error:
        for text, cause in failures.items():
            if text in str(error):
                error.__cause__ = cause
        raise
    finally:
        _failures.reset(token)
