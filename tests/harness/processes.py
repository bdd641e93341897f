"""Waiting for conditions, and finding the processes that belong to one scratch folder."""

import contextlib
import time

import psutil

MARKER = "CASE_TMP"


def wait_for(condition, what="the condition", timeout=30, interval=0.05):
    """Return condition's first true value. A callable `what` is asked only on failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(interval)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def started_from(scratch):
    """Live processes with this scratch folder in their environment, however far they have detached."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            # An ssh master writes its title over its environment.
            if process.environ().get(MARKER) == str(scratch) or " ".join(process.cmdline()).startswith(
                f"ssh: {scratch}/"
            ):
                found.append(process)
    return found


def describe(process):
    try:
        return f"{process.pid} {' '.join(process.cmdline())}"
    except psutil.Error:
        return f"{process.pid} (gone)"


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
