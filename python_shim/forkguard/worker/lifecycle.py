"""The start and end that every worker shares."""

import atexit
import contextlib
import multiprocessing.util
import os
import random
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.action import ActionBase

from .. import patching, wire
from ..breadcrumbs import Breadcrumbs
from ..compat import python
from ..compat.running import ADAPTER
from ..compat.versions import IS_KNOWN
from . import scratch

_RUNS_ATEXIT = python.forks_run_atexit()


def instrument(
    breadcrumbs: Breadcrumbs, outbox: Any, on_command: Any = lambda: None, with_crashes: bool = True
) -> None:
    if with_crashes:
        breadcrumbs.record_crashes()
    breadcrumbs.record_commands(on_command)
    breadcrumbs.record_alarms()
    patching.all_or_none(lambda: breadcrumbs.record_modules(ActionBase))
    patching.all_or_none(lambda: scratch.record(breadcrumbs))
    if IS_KNOWN:
        patching.all_or_none(lambda: ADAPTER.reveal_exceptions(outbox.note_exception))


def refuse_to_act(outbox: Any) -> None:
    """A bad option fails its task only where Ansible would go on to run it, so not if `when` skips it."""

    def refuse(*args: Any, **kwargs: Any) -> None:
        try:
            outbox.flush(wire.frame(wire.REFUSED, b""))
        finally:
            os._exit(0)

    patching.replace(TaskExecutor, "_get_connection", refuse, patching.SEAM)


def live_and_exit(process: Any, outbox: Any) -> None:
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
                outbox.flush(wire.frame(wire.DONE, wire.dumps(False)))
    finally:
        os._exit(status)
