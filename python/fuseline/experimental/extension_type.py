"""Functions of extension types."""

from fuseline._extension_type import as_dict

__all__ = ["as_dict"]
