"""Names for annotations."""

from fuseline.types import experimental

__all__ = ["experimental"]
