"""What a process tells the sidecar about itself, in a file that outlives its crash."""

import contextlib
import faulthandler
import fcntl
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from typing import Any, Callable

from . import rundir

_PR_SET_PTRACER = 0x59616D61
_HAS_YAMA = os.path.exists("/proc/sys/kernel/yama/ptrace_scope")
_OWN_STACK = 63  # a real-time signal, which only Linux has
# The clock by which the kernel dates a process. Python 3.6 has no name for CLOCK_BOOTTIME.
_BIRTH_CLOCK = 7 if sys.platform == "linux" else time.CLOCK_REALTIME


class Notes:
    def __init__(self, run_dir: str) -> None:
        self._written = False
        self.descriptor = -1
        # Without room for the file, findings lose their stacks and the run goes on.
        with contextlib.suppress(OSError):
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
            self.descriptor = rundir.open_file(run_dir, "%d.notes" % os.getpid(), flags)
            self._write_own_stack_when_asked()
            # SIGURG is ignored by default, so a request that comes too early harms nothing.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGURG, self._write_stacks)
                signal.siginterrupt(signal.SIGURG, False)

    def _write_stacks(self, *_: Any) -> None:
        """Python runs this with the GIL held, so no thread's frames change meanwhile."""
        if self.descriptor >= 0:
            faulthandler.dump_traceback(self.descriptor, all_threads=True)
            self.write("stacks")

    def _write_own_stack_when_asked(self) -> None:
        if signal.NSIG > _OWN_STACK:
            faulthandler.register(_OWN_STACK, self.descriptor, all_threads=False)

    def write(self, *lines: str) -> None:
        self._written = True
        with contextlib.suppress(OSError):
            os.write(self.descriptor, os.fsencode("".join("#%s\n" % line.replace("\n", " ") for line in lines)))

    def clear(self) -> None:
        if self._written and self.descriptor >= 0:
            os.ftruncate(self.descriptor, 0)
        self._written = False

    def close(self) -> None:
        if self.descriptor >= 0:
            if signal.NSIG > _OWN_STACK:
                faulthandler.unregister(_OWN_STACK)
            closing, self.descriptor = self.descriptor, -1
            os.close(closing)

    def move_above(self, highest: int) -> None:
        if 0 <= self.descriptor <= highest:
            low, self.descriptor = self.descriptor, fcntl.fcntl(self.descriptor, fcntl.F_DUPFD_CLOEXEC, highest + 1)
            self._write_own_stack_when_asked()
            self.record_crashes()
            os.close(low)

    def record_crashes(self) -> None:
        if self.descriptor >= 0:
            faulthandler.enable(self.descriptor, all_threads=True)

    def record_commands(self, on_command: Callable[[], None]) -> None:
        """Note each child, which nothing links to its worker once that has died."""
        popen: Any = subprocess.Popen
        execute_child = popen._execute_child

        @functools.wraps(execute_child)
        def noting(process: Any, *args: Any, **kwargs: Any) -> None:
            on_command()
            execute_child(process, *args, **kwargs)
            awaited = " awaited" if process.stdout and process.stderr else ""
            self.write("command %d %f%s" % (process.pid, time.clock_gettime(_BIRTH_CLOCK), awaited))

        popen._execute_child = noting

    def record_alarms(self) -> None:
        """Note each alarm, which /proc does not show and which may end a wait on a lock."""

        def noting(arm: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(arm)
            def armed(*args: Any, **kwargs: Any) -> Any:
                previous = arm(*args, **kwargs)
                delay, interval = signal.getitimer(signal.ITIMER_REAL)
                if delay or self._written:
                    due = delay and time.clock_gettime(time.CLOCK_MONOTONIC) + delay
                    self.write("alarm %s" % ("inf" if interval else due))
                return previous

            return armed

        signal.alarm = noting(signal.alarm)
        signal.setitimer = noting(signal.setitimer)


def allow_inspection_by(pid: int) -> None:
    """Under Yama only an ancestor may read /proc/PID/syscall, and the sidecar is none."""
    if _HAS_YAMA:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)
