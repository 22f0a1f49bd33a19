"""The dense tensor."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuseline import _core
from fuseline._api import engine_function, native
from fuseline._operators import Operators, binary, subscript
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import DType

_boolean_mask = engine_function("boolean_mask")
_constant = engine_function("constant")
_unstack = engine_function("unstack")


class Tensor(_core.Holder, Operators):
    """An immutable, dense, row-major array. `constant` and the other functions make one.

    `np.asarray(t)` and `np.from_dlpack(t)` give read-only views, and `t.numpy()` gives a copy.
    Inside `function`, a tensor may be traced: it then has no elements, and a size may be None.
    """

    __module__ = "fuseline"
    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        raise TypeError("make a Tensor with constant() or convert_to_tensor()")

    @property
    @native("Tensor.dtype")
    def dtype(self) -> DType:
        """The type of the elements."""

    @property
    @native("Tensor.shape", returns=TensorShape._of)
    def shape(self) -> TensorShape:
        """The size of each dimension."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def numpy(self) -> Any:
        """A copy as a NumPy array, or a scalar for rank 0. Strings are bytes."""
        array = _core.to_numpy(self)
        return array if array.ndim else array[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = _core.to_numpy(self) if copy else _core.to_numpy_view(self)
        converted = array if dtype is None else array.astype(dtype, copy=False)
        if copy is False and converted is not array:
            raise ValueError(f"a {self.dtype.name} tensor cannot be seen as {dtype} without a copy")
        return converted

    def __dlpack__(self, **options: Any) -> Any:
        source = _core.to_numpy(self) if options.get("copy") else _core.to_dlpack_view(self)
        return source.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The CPU.

    __matmul__, __rmatmul__ = binary("linalg.matmul", "matmul")

    def __getitem__(self, key: Any) -> "Tensor":
        is_mask = isinstance(key, Tensor | np.ndarray) and key.dtype == bool
        picked: Tensor = _boolean_mask(self, key) if is_mask else subscript(self, key)
        return picked

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar tensor has no length")
        if self.shape[0] is None:
            raise TypeError(
                "this traced tensor's length is not known until its function runs: use "
                "fuseline.shape(x)[0] for it, and fuseline.while_loop to go through the rows"
            )
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        rows: list[Tensor] = _unstack(self, len(self))
        return iter(rows)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self._only_element())

    def __float__(self) -> float:
        return float(self._only_element())

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def _only_element(self) -> Any:
        if self.shape.num_elements() not in (1, None):
            raise TypeError(f"a tensor of shape {self.shape} is not one number")
        return self.__array__().item()

    def __reduce__(self) -> tuple[Any, ...]:
        return _constant, (_core.to_numpy(self), self.dtype)

    def __copy__(self) -> "Tensor":
        return self

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return self

    def __format__(self, specification: str) -> str:
        return format(repr(self) if _core.is_traced(self) else self.numpy(), specification)

    def __repr__(self) -> str:
        if _core.is_traced(self):
            return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, traced>"
        array = self.__array__()
        text = repr(array) if array.ndim else str(array)
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={_block(text)}>"

    def __str__(self) -> str:
        if _core.is_traced(self):
            return repr(self)
        text = _block(str(self.__array__()))
        return f"tf.Tensor({text}, shape={self.shape}, dtype={self.dtype.name})"


def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor, a SparseTensor or a RaggedTensor."""
    return isinstance(x, _core.Holder)


def _block(text: str) -> str:
    """Several lines start on a line of their own."""
    return f"\n{text}" if "\n" in text else text
