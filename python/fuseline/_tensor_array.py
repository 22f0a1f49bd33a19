"""A list of tensors that a loop can fill."""

from typing import Any

from fuseline import _core
from fuseline._api import DTypeArg, Operand
from fuseline._array_ops import convert_to_tensor
from fuseline._tensor import Tensor
from fuseline._tensor_shape import TensorShape
from fuseline.dtypes import DType, as_dtype


class TensorArray:
    """A list of tensors that `while_loop` can carry. It never changes: keep what `write` returns.

    Args:
        dtype: of the items.
        size: how many there are; by default none.
        dynamic_size: whether a write past the end makes it longer.
        element_shape: their shape. A traced function needs it to read before any write, and
            otherwise holds all items to the known sizes of the first.

    The other parameters change nothing.
    """

    __module__ = "fuseline"
    __slots__ = ("_core",)

    def __init__(
        self,
        dtype: DTypeArg,
        size: Operand | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        shape = TensorShape(element_shape)._sizes()
        count = 0 if size is None else size
        self._core = _core.TensorArray(as_dtype(dtype), count, bool(dynamic_size), shape)

    @classmethod
    def _of(cls, core: _core.TensorArray) -> "TensorArray":
        array = cls.__new__(cls)
        array._core = core
        return array

    @property
    def dtype(self) -> DType:
        dtype: DType = self._core.dtype()
        return dtype

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the items' shape."""
        return TensorShape._of(self._core.element_shape())

    def write(self, index: Operand, value: Operand, name: str | None = None) -> "TensorArray":
        """An array with `value` as that item."""
        return self._of(self._core.write(index, convert_to_tensor(value, self.dtype)))

    def unstack(self, value: Operand, name: str | None = None) -> "TensorArray":
        """An array whose items are the rows of `value`."""
        return self._of(self._core.unstack(convert_to_tensor(value, self.dtype)))

    def read(self, index: Operand, name: str | None = None) -> Tensor:
        """One item. It is zeros if it was never written."""
        item: Tensor = self._core.read(index)
        return item

    def stack(self, name: str | None = None) -> Tensor:
        """All the items, along a new first axis."""
        items: Tensor = self._core.stack()
        return items

    def size(self, name: str | None = None) -> Tensor:
        count: Tensor = self._core.size()
        return count

    def __repr__(self) -> str:
        return f"<tf.TensorArray: dtype={self.dtype.name}, element_shape={self.element_shape}>"
