"""Ctrl-C and SIGTERM, which end the command at once and leave no scratch files."""

import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

# A shell reports a signal as its number plus this.
_SIGNALLED = 128
# How long the command may take to unwind, which removes its drafts and rolls back its transaction.
_GRACE_SECONDS = 2.0

_received: list[int] = []


def exit_if_signalled() -> None:
    """Call this where errors are caught: DuckDB, Arrow and ADBC turn an exit into an error of their own."""
    if _received:
        sys.exit(_SIGNALLED + _received[0])


@contextmanager
def stoppable() -> Iterator[None]:
    """Within the block a signal unwinds the main thread, or ends the process if native code holds that."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # A shell shields its background jobs so.
            signal.signal(number, _unwind)
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    scratch = ExitStack()
    with suppress(OSError):  # Where nothing can be written, the commands that write nothing still work.
        folder = tempfile.TemporaryDirectory(prefix="robustframe-", ignore_cleanup_errors=True)
        tempfile.tempdir = scratch.enter_context(folder)
    threading.Thread(target=_watch, args=(listener, scratch), daemon=True).start()
    try:
        yield
    finally:
        scratch.close()
        exit_if_signalled()


def _unwind(number: int, frame: object) -> None:
    _received.append(number)
    exit_if_signalled()


def _watch(listener: socket.socket, scratch: ExitStack) -> NoReturn:
    """Python runs no handler while a driver waits for its server, but it does ring this socket."""
    while (number := listener.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(_GRACE_SECONDS)
    scratch.close()
    os._exit(_SIGNALLED + number)
