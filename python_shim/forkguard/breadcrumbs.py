"""What a process tells the sidecar about itself, in a file that outlives its crash."""

import contextlib
import faulthandler
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from typing import Any, Callable, Dict

from . import patching, rundir

_OWN_STACK = 63  # a real-time signal, which only Linux has
_USER_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2)
_HANDLERS: Dict[int, str] = {}
# The clock by which the kernel dates a process. Python 3.6 has no name for CLOCK_BOOTTIME.
_BIRTH_CLOCK = 7 if sys.platform == "linux" else time.CLOCK_REALTIME


class Breadcrumbs:
    _latest: Any = None

    def __init__(self, run_dir: str) -> None:
        self.pid = os.getpid()
        self._written = False
        self.descriptor = -1
        # Without room for the file, findings lose their stacks and the run goes on.
        with contextlib.suppress(OSError):
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
            self.descriptor = rundir.open_file(run_dir, "%d.breadcrumbs" % self.pid, flags)
            self._write_own_stack_when_asked()
            # SIGURG is ignored by default, so a request that comes too early harms nothing.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGURG, self._write_stacks)
                signal.siginterrupt(signal.SIGURG, False)
        self._record_handlers()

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
            # The old one closes last, so that a request for stacks finds one open.
            low, self.descriptor = self.descriptor, fcntl.fcntl(self.descriptor, fcntl.F_DUPFD_CLOEXEC, highest + 1)
            self._write_own_stack_when_asked()
            self.record_crashes()
            os.close(low)

    def record_crashes(self) -> None:
        if self.descriptor >= 0:
            faulthandler.enable(self.descriptor, all_threads=True)

    def record_commands(self, on_command: Callable[[], None]) -> None:
        """Note each child, which nothing links to its worker once that has died."""

        @patching.wrap(subprocess.Popen, "_execute_child", patching.EXPLAIN)
        def noting(execute_child: Any, process: Any, *args: Any, **kwargs: Any) -> None:
            on_command()
            execute_child(process, *args, **kwargs)
            awaited = " awaited" if process.stdout and process.stderr else ""
            self.write("command %d %f%s" % (process.pid, time.clock_gettime(_BIRTH_CLOCK), awaited))

    def record_modules(self, action_base: Any) -> None:
        """Note each module, which no command line names if it is pipelined, and the async job that it asks after."""

        def noting(configure: Any, action: Any, module_name: str, module_args: Any, *args: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(Exception):
                self.write("module %s" % module_name.rpartition(".")[2])
                if module_name.endswith("async_status"):
                    folder = module_args["_async_dir"] if action._connection.transport == "local" else ""
                    self.write("job " + os.path.join(os.path.expanduser(folder), str(module_args["jid"])))
            return configure(action, module_name, module_args, *args, **kwargs)

        patching.wrap(action_base, "_configure_module", patching.EXPLAIN)(noting)

    def record_alarms(self) -> None:
        """Note each alarm, which /proc does not show and which may end a wait on a lock."""

        def arming(arm: Any, *args: Any, **kwargs: Any) -> Any:
            previous = arm(*args, **kwargs)
            delay, interval = signal.getitimer(signal.ITIMER_REAL)
            if delay or self._written:
                due = delay and time.clock_gettime(time.CLOCK_MONOTONIC) + delay
                self.write("alarm %s" % ("inf" if interval else due))
            return previous

        patching.wrap(signal, "alarm", patching.EXPLAIN)(arming)
        patching.wrap(signal, "setitimer", patching.EXPLAIN)(arming)

    def _record_handlers(self) -> None:
        """Note whether a caught signal may end a wait. A fork has its parent's patches already."""
        if Breadcrumbs._latest is None:
            patching.wrap(signal, "signal", patching.EXPLAIN)(_install_handler)
            patching.wrap(faulthandler, "register", patching.EXPLAIN)(_install_handler)
            _HANDLERS.update((n, _purpose(n)) for n in _USER_SIGNALS if callable(signal.getsignal(n)))
        Breadcrumbs._latest = self
        if _HANDLERS:
            self.write(*_HANDLERS.values())


def _install_handler(install: Any, *args: Any, **kwargs: Any) -> Any:
    previous = install(*args, **kwargs)
    if args and args[0] in _USER_SIGNALS and Breadcrumbs._latest.pid == os.getpid():
        _HANDLERS[args[0]] = _purpose(args[0])
        Breadcrumbs._latest.write(_HANDLERS[args[0]])
    return previous


def _purpose(number: int) -> str:
    """Ansible's own handlers only dump stacks, as do faulthandler's, which `signal` does not know of."""
    handler = signal.getsignal(number)
    module = str(getattr(getattr(handler, "func", handler), "__module__", ""))
    is_ansibles = module.startswith("ansible.") and not module.startswith("ansible.plugins.")
    return "%s %d" % ("wakes" if callable(handler) and not is_ansibles else "dumps", number)
