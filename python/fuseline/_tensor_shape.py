"""Shapes that may be known only in part."""

import math
import operator
from collections.abc import Iterator
from typing import Any, overload


class TensorShape:
    """A list of sizes, with None for a dynamic one. TensorShape(None) has an unknown rank."""

    __module__ = "fuseline"
    __slots__ = ("_dims",)
    _dims: tuple[int | None, ...] | None

    def __init__(self, dims: Any) -> None:
        if dims is None or isinstance(dims, TensorShape):
            self._dims = None if dims is None else dims._dims
            return
        is_one_size = not hasattr(dims, "__iter__") or getattr(dims, "ndim", None) == 0
        sizes = [dims] if is_one_size else dims
        self._dims = tuple(None if size is None else operator.index(size) for size in sizes)
        if any(size is not None and size < 0 for size in self._dims):
            raise ValueError(f"a size must not be negative, found {self}")

    @classmethod
    def _of(cls, sizes: list[int] | None) -> "TensorShape":
        """From the engine's form, in which a dynamic dimension is -1."""
        shape = cls.__new__(cls)
        shape._dims = None if sizes is None else tuple([None if n < 0 else n for n in sizes])
        return shape

    def _sizes(self) -> list[int] | None:
        """In the engine's form."""
        return None if self._dims is None else [-1 if size is None else size for size in self._dims]

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    @property
    def ndims(self) -> int | None:
        return self.rank

    def as_list(self) -> list[Any]:
        return list(self._known())

    def is_fully_defined(self) -> bool:
        return self._dims is not None and None not in self._dims

    def num_elements(self) -> int | None:
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some fully defined shape fits both."""
        mine, theirs = self._dims, TensorShape(other)._dims
        if mine is None or theirs is None:
            return True
        return len(mine) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(mine, theirs, strict=True)
        )

    def is_subtype_of(self, other: "TensorShape") -> bool:
        """Whether every shape that fits this one also fits `other`."""
        return self.most_specific_compatible_shape(other) == other

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        """What is known from both of two shapes."""
        mine, theirs = self._dims, TensorShape(other)._dims
        if mine is None or theirs is None or len(mine) != len(theirs):
            return TensorShape(None)
        return TensorShape(a if a == b else None for a, b in zip(mine, theirs, strict=True))

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"the shapes {self} and {TensorShape(other)} are incompatible")

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"the shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        rank = TensorShape(other).rank
        if rank is not None:
            self.assert_has_rank(rank)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"the shape {self} is not fully defined")

    def with_rank(self, rank: int) -> "TensorShape":
        self.assert_has_rank(rank)
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"the shape {self} must have a rank of at least {rank}")
        return self

    def merge_with(self, other: Any) -> "TensorShape":
        """What is known from either of two compatible shapes."""
        self.assert_is_compatible_with(other)
        mine, theirs = self._dims, TensorShape(other)._dims
        if mine is None or theirs is None:
            return TensorShape(theirs if mine is None else mine)
        return TensorShape(b if a is None else a for a, b in zip(mine, theirs, strict=True))

    def concatenate(self, other: Any) -> "TensorShape":
        mine, theirs = self._dims, TensorShape(other)._dims
        return TensorShape(None if mine is None or theirs is None else mine + theirs)

    def _known(self) -> tuple[int | None, ...]:
        if self._dims is None:
            raise ValueError("the rank of this shape is unknown")
        return self._dims

    @overload
    def __getitem__(self, key: slice) -> "TensorShape": ...
    @overload
    def __getitem__(self, key: int) -> Any: ...
    def __getitem__(self, key: int | slice) -> Any:
        found = None if self._dims is None else self._dims[key]
        return TensorShape(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> "TensorShape":
        return self.concatenate(other)

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other).concatenate(self)

    def __len__(self) -> int:
        return len(self._known())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._known())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == TensorShape(other)._dims
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._dims)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)
