"""Ending at once, and tidily, on Ctrl-C and SIGTERM."""

import _thread
import os
import signal
import socket
import time
from typing import NoReturn

from pcacodec.atomic import abandon_writes

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM  # as a shell reports them
_GRACE_SECONDS = 1.0  # for the main thread to put the terminal right and stop its workers
_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it


def end_on_signals() -> None:
    """A signal raises KeyboardInterrupt, which is not enough by itself.

    Python raises it only between the main thread's instructions, never within a long kernel, and drops it if that
    thread is in a finalizer or one of the compiler's callbacks. So a second thread hears of it too.
    """
    listener, notifier = socket.socketpair()
    notifier.setblocking(False)
    signal.set_wakeup_fd(notifier.detach())
    signal.signal(signal.SIGTERM, _terminate)
    _thread.start_new_thread(_watch, (listener,))  # not a Thread, which would count against forking: it holds no lock


def end(status: int) -> NoReturn:
    """Python's own exit would wait for the threads that are still coding."""
    try:
        abandon_writes()
    finally:
        os._exit(status)


def _terminate(number: int, frame: object) -> None:
    raise KeyboardInterrupt(number)


def _watch(listener: socket.socket) -> None:
    while (status := 128 + listener.recv(1)[0]) not in (INTERRUPTED, TERMINATED):
        pass
    time.sleep(_GRACE_SECONDS)
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)
    end(status)
