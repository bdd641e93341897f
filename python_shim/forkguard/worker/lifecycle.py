"""The start and end that every worker shares."""

import atexit
import contextlib
import multiprocessing.popen_fork
import multiprocessing.util
import os
import random
from typing import Any

from .. import wire
from ..compat import ERA, IS_KNOWN
from ..notes import Notes

# Newer Pythons run a child's own atexit handlers.
_RUNS_ATEXIT = "atexit" in vars(multiprocessing.popen_fork)


def instrument(notes: Notes, outbox: Any, on_command: Any = lambda: None) -> None:
    notes.record_crashes()
    notes.record_commands(on_command)
    notes.record_alarms()
    if IS_KNOWN:
        ERA.reveal_exceptions(outbox.note_exception)


def live_and_exit(process: Any, outbox: Any, news: Any = list) -> None:
    """Run a multiprocessing.Process in this fork, with its finalizers and its wait for threads. Never returns."""
    status = 1
    try:
        random.seed()
        if _RUNS_ATEXIT:
            atexit._clear()
            atexit.register(multiprocessing.util._exit_function)  # type: ignore[attr-defined]
        status = process._bootstrap()
        if _RUNS_ATEXIT:
            atexit._run_exitfuncs()
        if outbox.answered:
            with contextlib.suppress(OSError):
                outbox.flush(wire.frame(wire.DONE, wire.dumps((False, news()))))
    finally:
        os._exit(status)
