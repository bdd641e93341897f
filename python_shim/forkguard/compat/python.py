"""What differs between Python versions."""

import builtins
import contextlib
import gc
import os
import sys
import threading
from typing import Any

CAN_FREEZE = hasattr(gc, "freeze")
NONE_HASHES_ITS_ADDRESS = sys.version_info < (3, 12)
# At exit. The wait would print an exception where it used to pass it on, and later goes back to waiting.
JOINS_THREADS_IN_C = sys.version_info >= (3, 13)
JOINS_THREADS_AGAIN = sys.version_info >= (3, 15)
CRASH_STACKS_TAKE_THE_LOADERS_LOCK = sys.version_info >= (3, 14)
FROZENDICT: Any = getattr(builtins, "frozendict", ())  # before Python 3.15, no class matches


def forks_run_atexit() -> bool:
    import multiprocessing.popen_fork

    return "atexit" in vars(multiprocessing.popen_fork)


def has_changed_lazy_imports() -> bool:
    return sys.version_info >= (3, 15) and bool(sys.get_lazy_imports() == "all" or sys.get_lazy_imports_filter())


def release_for_another_thread(reentrant_lock: Any) -> None:
    # From Python 3.14 only the owner may use the second, and before 3.9 there is no other.
    getattr(reentrant_lock, "_at_fork_reinit", reentrant_lock._release_save)()


def kernel_thread_id(thread: threading.Thread) -> int:
    known = getattr(thread, "native_id", None)
    if known is None and thread is threading.current_thread():  # before Python 3.8
        with contextlib.suppress(OSError):
            known = os.path.basename(os.readlink("/proc/thread-self"))
    return int(known or 0)
