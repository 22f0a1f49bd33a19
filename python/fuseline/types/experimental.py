"""Types for annotations and dispatch signatures."""

import numpy as np

from fuseline._tensor import Tensor

__all__ = ["TensorLike"]

# Whatever `convert_to_tensor` may take.
TensorLike = Tensor | int | float | bool | str | bytes | tuple | list | np.ndarray | np.generic  # type: ignore[type-arg]
