"""Lets the sidecar see what the controller and its forks wait for, where Yama allows that only to an ancestor.

A process may name one other that may look into it, but that one's descendants get the same right. Tasks descend from
the sidecar, and must not read the controller's passwords. So the right goes to a deputy, which has no children and
reads only for the sidecar.
"""

import contextlib
import os
import socket
import subprocess
from typing import Any, Optional

_PR_SET_PTRACER = 0x59616D61


def _only_ancestors_may_look() -> bool:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as scope:
        return scope.read().strip() == "1"
    return False


class Deputy:
    def __init__(self, binary: str) -> None:
        self._binary = binary
        self._process: Optional["subprocess.Popen[bytes]"] = None
        self._prctl: Any = None
        if _only_ancestors_may_look():
            with contextlib.suppress(ImportError):
                import ctypes

                # Found now, as a fork may be born with the dynamic loader's lock held.
                self._prctl = ctypes.CDLL(None).prctl
                self._prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4

    def start(self) -> Any:
        """The new sidecar's standard input. It is a socket since, unlike a pipe, nobody can open one through /proc."""
        if not self._prctl:
            return open(os.devnull, "rb")
        sidecars, deputys = socket.socketpair()
        with deputys:
            self._process = subprocess.Popen(
                [self._binary, "deputy"], stdin=deputys.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
            )
        self.admit()
        return sidecars

    def admit(self) -> None:
        """Let the deputy look into the calling process."""
        if self._process:
            self._prctl(_PR_SET_PTRACER, self._process.pid, 0, 0, 0)

    def end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
