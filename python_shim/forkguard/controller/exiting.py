"""Tells the sidecar when the controller waits for threads at exit, and ends that wait on its order."""

import contextlib
import signal
import sys
import threading
from typing import Any, Callable, List

# Python's handler makes the main thread leave a wait on a lock. Nothing else uses this signal at exit.
_SIGNAL = signal.SIGUSR2


class _Unblocked(BaseException):
    pass


class ExitWatch:
    def __init__(self, on_waiting: Callable[[List[str]], None]) -> None:
        self._on_waiting = on_waiting
        self._waiting = False
        module: Any = threading
        self._join_threads = module._shutdown
        module._shutdown = self._shutdown

    def remove(self) -> None:
        threading._shutdown = self._join_threads  # type: ignore[attr-defined]

    def unblock(self) -> None:
        """The interpreter then runs its exit handlers and ends with the status that the run had."""
        if self._waiting:
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _shutdown(self) -> None:
        main = threading.main_thread()
        names = [thread.name for thread in threading.enumerate() if not thread.daemon and thread is not main]
        with contextlib.suppress(_Unblocked):
            if names and threading.current_thread() is main:
                signal.signal(_SIGNAL, self._interrupt)
                # So that it can also write the stack of a thread that never rests.
                signal.siginterrupt(signal.SIGURG, True)
                self._waiting = True
                self._on_waiting(names)
            self._join_threads()
        self._waiting = False

    def _interrupt(self, *_: Any) -> None:
        if self._waiting:
            self._waiting = False
            if sys.version_info >= (3, 13):
                # The wait is in C, which would print the exception where it used to pass it on.
                hook = sys.unraisablehook
                sys.unraisablehook = lambda error: None if error.exc_type is _Unblocked else hook(error)
            raise _Unblocked
