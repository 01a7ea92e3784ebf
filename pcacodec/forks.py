"""Making a fork wait for another thread's first call.

That call imports modules and loads or compiles kernels, under locks of Python's, numba's and the system's. A child
would get those locks without the thread that holds them, and hang. Coding itself holds none, so no fork waits for it.
"""

import concurrent.futures.thread  # noqa: F401 (see guard_forks)
import os
import sys
import threading
import time
from types import FrameType

_COMPILER = ("numba.core.", "llvmlite.")
_LOADERS = ("importlib._bootstrap", "_frozen_importlib", "threadpoolctl")
_POLL_SECONDS = 0.002


def guard_forks() -> None:
    """The hook registered last runs first. Ours must run before those of thread pools and logging take their locks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_wait_for_first_calls)


def _wait_for_first_calls() -> None:
    own = threading.get_ident()
    while any(_is_setting_up(frame) for thread, frame in sys._current_frames().items() if thread != own):
        time.sleep(_POLL_SECONDS)


def _is_setting_up(frame: FrameType | None) -> bool:
    """Whether a thread is in the compiler, or is loading something for us. Others' imports may never end."""
    is_loading = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_COMPILER) or (is_loading and module.partition(".")[0] == "pcacodec"):
            return True
        is_loading = is_loading or module.startswith(_LOADERS)
        frame = frame.f_back
    return False
