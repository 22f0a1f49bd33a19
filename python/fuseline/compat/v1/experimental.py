"""The same objects as in `fuseline.experimental`."""

from fuseline.experimental import (
    ExtensionType,
    ExtensionTypeSpec,
    dispatch_for_api,
    dispatch_for_binary_elementwise_apis,
    dispatch_for_unary_elementwise_apis,
    extension_type,
    unregister_dispatch_for,
)

__all__ = [
    "ExtensionType",
    "ExtensionTypeSpec",
    "dispatch_for_api",
    "dispatch_for_binary_elementwise_apis",
    "dispatch_for_unary_elementwise_apis",
    "extension_type",
    "unregister_dispatch_for",
]
