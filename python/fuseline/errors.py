"""What a bad model file or a bad input raises, under TensorFlow's names."""

__all__ = [
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "ResourceExhaustedError",
    "UnimplementedError",
]


class OpError(Exception):
    """The base of these errors. Its message names the file or node, and what was wrong."""

    def __init__(
        self, node_def: object = "", op: object = None, message: str | None = None
    ) -> None:
        """Takes a message alone, or as TensorFlow does, after a node and an op, both unused."""
        super().__init__(node_def if message is None else message)

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError):
    """An input or option has the wrong dtype, shape or value."""


class NotFoundError(OpError):
    """A file, signature, tensor or variable does not exist."""


class UnimplementedError(OpError):
    """The model needs an op or a dtype that Fuseline lacks."""


class DataLossError(OpError):
    """A file is corrupt or truncated."""


class FailedPreconditionError(OpError):
    """The model is not ready to run, as when nothing fills one of its tables."""


class DeadlineExceededError(OpError):
    """A call exceeded its timeout."""


class ResourceExhaustedError(OpError):
    """A call needs more memory than it may have."""


class InternalError(OpError):
    """A bug in Fuseline itself."""
