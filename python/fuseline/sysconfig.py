"""Where this package keeps libfuseline.so and its headers, for building against them.

`python -m fuseline.sysconfig` prints the flags for a compiler.
"""

from pathlib import Path

__all__ = ["get_compile_flags", "get_include", "get_lib", "get_link_flags"]


def get_include() -> str:
    """The folder that holds `fuseline/c_api.h`."""
    return str(Path(__file__).with_name("include"))


def get_lib() -> str:
    """The folder that holds `libfuseline.so`."""
    return str(Path(__file__).with_name("lib"))


def get_compile_flags() -> list[str]:
    return [f"-I{get_include()}"]


def get_link_flags() -> list[str]:
    return [f"-L{get_lib()}", f"-Wl,-rpath,{get_lib()}", "-lfuseline"]


if __name__ == "__main__":
    print(*get_compile_flags(), *get_link_flags())
