"""Decides whether a task left its worker as it found it."""

import _signal
import contextlib
import gc
import os
import signal
import threading
from typing import Any, Tuple

from ..compat import mitogen
from ..state import settings
from ..state.descriptors import open_descriptors

# Ansible sets its own handlers for the others at the start of each task.
_SIGNALS = tuple(set(range(1, 32)) - {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1})
_MITOGEN_THREADS = "mitogen."


class Hygiene:
    def __init__(self) -> None:
        self.started_command = False
        self._expected: Tuple[Any, ...] = ()
        self._descriptors = open_descriptors()

    def note_command(self) -> None:
        self.started_command = True

    def expect_present_state(self) -> None:
        self._expected = _state()
        self._descriptors = open_descriptors()

    def is_clean(self) -> bool:
        started_command, self.started_command = self.started_command, False
        if _state() != self._expected or _has_children() or (started_command and _group_has_others()):
            return False
        if mitogen.is_connected():
            # Its broker keeps a thread and a varying set of sockets.
            return not mitogen.was_cut_off()
        if open_descriptors() != self._descriptors:
            gc.collect()
            return open_descriptors() == self._descriptors
        return True


def thread_count() -> int:
    """A library's own threads are unknown to Python."""
    return len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else threading.active_count()


def _state() -> Tuple[Any, ...]:
    threads = [thread for thread in threading.enumerate() if not thread.name.startswith(_MITOGEN_THREADS)]
    return (
        settings.environment(),
        settings.working_directory(),
        settings.read_umask(),
        len(threads),
        list(map(_signal.getsignal, _SIGNALS)),
        signal.getitimer(signal.ITIMER_REAL),
    )


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _group_has_others() -> bool:
    """A later interrupt goes to the whole group, and must not reach an earlier task's background job."""
    me = os.getpid()
    if os.getpgrp() != me:
        return False
    if not os.path.isdir("/proc/self"):
        return True
    groups = map(os.getpgid, set(map(int, filter(str.isdigit, os.listdir("/proc")))) - {me})
    while True:
        with contextlib.suppress(OSError):  # one has ended; the search goes on from the next
            return me in groups
