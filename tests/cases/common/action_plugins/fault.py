"""Action plugin that ends its own worker process on one host.

Arguments:
  mode    how to end (a key of CAUSES); omit it for a task that just succeeds
  victim  the inventory host that suffers the fault (default h2)
  armed   false turns the fault off for this call (for loops)
  delay   seconds that the victim waits before the fault
  peers   seconds that every other host waits before it succeeds

With CASE_PLAIN_FAILURE=1 the fault becomes an ordinary task failure, which
gives the outcome recorded in expect.json.
"""

import ctypes
import multiprocessing.connection
import multiprocessing.util
import os
import resource
import signal
import socket
import struct
import sys
import time

from ansible.plugins.action import ActionBase

LIFETIME_S = 90
LARGE = 4 * 1024 * 1024
CAUSES = {
    "kill": "SIGKILL",
    "term": "SIGTERM",
    "segv": "SIGSEGV",
    "abrt": "SIGABRT",
    "stop": "SIGSTOP",
    "exit0": "exit status 0",
    "sysexit": "SystemExit",
    "half_write": "SIGKILL",
    "before_write": "SIGKILL",
    "after_result": None,
}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def limit_lifetime():
    """Have the kernel end this process later, even if it is stopped or deadlocked."""
    librt = ctypes.CDLL("librt.so.1", use_errno=True)
    event = struct.pack("Pii", 0, signal.SIGKILL, 0).ljust(64, b"\0")
    timer = ctypes.c_void_p()
    when = struct.pack("llll", 0, 0, LIFETIME_S, 0)
    failed = librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer))
    if failed or librt.timer_settime(timer, 0, when, None):
        raise OSError(ctypes.get_errno(), "cannot arm the lifetime timer")


def die_on_large_write(partial):
    """Die within the next large write, after half of it if partial."""

    def wrap(owner, name):
        real = getattr(owner, name)

        def write(target, data, *rest):
            if len(data) < LARGE:
                return real(target, data, *rest)
            if partial:
                real(target, data[: len(data) // 2], *rest)
            die()

        setattr(owner, name, write)

    # Both run with the queue's write lock held; _send_bytes precedes the length header.
    wrap(multiprocessing.connection.Connection, "_send" if partial else "_send_bytes")
    wrap(socket.socket, "sendall")
    wrap(os, "write")


class ActionModule(ActionBase):
    TRANSFERS_FILES = False
    _requires_connection = False

    def run(self, tmp=None, task_vars=None):
        args = self._task.args
        mode = args.get("mode")
        limit_lifetime()
        armed = str(args.get("armed", True)).lower() == "true"
        if not (mode and armed and task_vars["inventory_hostname"] == args.get("victim", "h2")):
            time.sleep(float(args.get("peers", 0)))
            return {"changed": False}

        time.sleep(float(args.get("delay", 0.3)))
        if os.environ.get("CASE_PLAIN_FAILURE") == "1":
            if CAUSES[mode] is None:
                return {"changed": False}
            return {"failed": True, "msg": "plain failure in place of " + CAUSES[mode]}

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if mode in ("half_write", "before_write"):
            die_on_large_write(mode == "half_write")
            return {"changed": False, "payload": "x" * LARGE}
        if mode == "after_result":
            # The lowest priority runs last, once the queue has been flushed.
            multiprocessing.util.Finalize(None, die, exitpriority=-1000)
            return {"changed": False}
        if mode == "exit0":
            os._exit(0)
        if mode == "sysexit":
            sys.exit(3)
        os.kill(os.getpid(), getattr(signal, CAUSES[mode]))
        time.sleep(5)
        return {"failed": True, "msg": "the fault did not fire"}
