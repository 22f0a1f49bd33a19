"""Tensor types of your own, and overriding functions for them."""

from fuseline._dispatch import (
    dispatch_for_api,
    dispatch_for_binary_elementwise_apis,
    dispatch_for_unary_elementwise_apis,
    unregister_dispatch_for,
)
from fuseline._extension_type import ExtensionType, ExtensionTypeSpec
from fuseline.experimental import dlpack, extension_type

__all__ = [
    "ExtensionType",
    "ExtensionTypeSpec",
    "dispatch_for_api",
    "dispatch_for_binary_elementwise_apis",
    "dispatch_for_unary_elementwise_apis",
    "dlpack",
    "extension_type",
    "unregister_dispatch_for",
]
