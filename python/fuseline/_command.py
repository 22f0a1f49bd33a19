"""Runs the `fuseline` command inside Python, for Parquet: see src/cli/python_host.h."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from fuseline import _core


class _WithoutPandas:
    """pyarrow imports pandas wherever that is installed, which would double the time to start."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main() -> NoReturn:
    # Signals end the command as they do outside Python.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    sys.meta_path.insert(0, _WithoutPandas())

    library = ctypes.CDLL(str(Path(_core.__file__).parent / "lib/libfuseline_command.so"))
    arguments = [b"fuseline", *map(os.fsencode, sys.argv[1:])]
    status = library.fuseline_command(
        len(arguments), (ctypes.c_char_p * len(arguments))(*arguments)
    )
    sys.exit(status)
