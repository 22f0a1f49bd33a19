"""Makes a fork wait for `with_signature`, whose locks a child would otherwise inherit held."""

import contextlib
import os
import threading

from fuseline import _core

_compiling = threading.RLock()
_turn = threading.RLock()  # So that a thread that compiles again and again starves no fork.


def with_signature(model: _core.Model, name: str) -> _core.Model:
    with contextlib.ExitStack() as held:
        with _turn:
            held.enter_context(_compiling)
        return model.with_signature(name)


def _close() -> None:
    _turn.acquire()
    _compiling.acquire()


def _open() -> None:
    _compiling.release()
    _turn.release()


os.register_at_fork(before=_close, after_in_parent=_open, after_in_child=_open)
