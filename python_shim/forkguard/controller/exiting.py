"""Tells the sidecar when the controller waits for threads at exit, and ends that wait on its order."""

import atexit
import contextlib
import gc
import io
import os
import signal
import sys
import threading
from typing import Any, Callable, List, Optional

from .. import patching
from ..compat import python

# Python's handler makes the main thread leave a wait on a lock. Nothing else uses this signal at exit.
_SIGNAL = signal.SIGUSR2
_FLUSH_SECONDS = 1


class _Unblocked(BaseException):
    pass


class _OwnExit:
    """Python 3.15 goes back to waiting for as long as such a thread lives, so the process must end itself.

    Python tells nobody the status that it is about to exit with, so this watches how the program's first frame ends.
    """

    def __init__(self) -> None:
        self._status: Optional[int] = None
        program = sys._current_frames().get(threading.main_thread().ident or 0)
        while program and program.f_back:
            program = program.f_back
        monitoring: Any = vars(sys)["monitoring"]
        # The other numbers are meant for debuggers, coverage, profilers and optimizers.
        tool = next((tool for tool in (3, 4) if monitoring.get_tool(tool) is None), None)
        if program and tool:
            events = monitoring.events
            monitoring.use_tool_id(tool, "forkguard")
            monitoring.register_callback(tool, events.PY_RETURN, lambda *_: self._note(SystemExit()))
            monitoring.register_callback(tool, events.PY_UNWIND, lambda code, offset, error: self._note(error))
            monitoring.set_local_events(tool, program.f_code, events.PY_RETURN | events.PY_UNWIND)

    def _note(self, end: BaseException) -> None:
        status = end.code if isinstance(end, SystemExit) else 1
        self._status = status & 255 if isinstance(status, int) else int(status is not None)

    def take(self) -> None:
        if self._status is None:  # as in a child of multiprocessing, which ends itself
            return
        atexit._run_exitfuncs()
        files = [item for item in gc.get_objects() if issubclass(type(item), io.IOBase)]
        # The blocked thread may hold a file's lock.
        threading.Timer(_FLUSH_SECONDS, os._exit, [self._status]).start()
        for file in [sys.stdout, sys.stderr, *files]:
            with contextlib.suppress(Exception):
                file.flush()
        os._exit(self._status)


class ExitWatch:
    def __init__(self, on_waiting: Callable[[List[str]], None]) -> None:
        self._on_waiting = on_waiting
        self._waiting = self._unblocked = False
        self._own_exit = _OwnExit() if python.JOINS_THREADS_AGAIN else None
        self.remove = patching.wrap(threading, "_shutdown", patching.SEAM)(self._shutdown).undo

    def unblock(self) -> None:
        """The interpreter then runs its exit handlers and ends with the status that the run had."""
        if self._waiting:
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _shutdown(self, join_threads: Callable[[], None]) -> None:
        main = threading.main_thread()
        names = [thread.name for thread in threading.enumerate() if not thread.daemon and thread is not main]
        with contextlib.suppress(_Unblocked):
            if names and threading.current_thread() is main:
                signal.signal(_SIGNAL, self._interrupt)
                # So that it can also write the stack of a thread that never rests.
                signal.siginterrupt(signal.SIGURG, True)
                self._waiting = True
                self._on_waiting(names)
            join_threads()
        self._waiting = False
        if self._unblocked and self._own_exit:
            self._own_exit.take()

    def _interrupt(self, *_: Any) -> None:
        if self._waiting:
            self._waiting, self._unblocked = False, True
            if python.JOINS_THREADS_IN_C:
                hook = sys.unraisablehook
                sys.unraisablehook = lambda error: None if error.exc_type is _Unblocked else hook(error)
            raise _Unblocked
