"""A worker's end of its private socket."""

import _signal
import contextlib
import os
import pickle
import select
import signal
import socket
import threading
from typing import Any, Iterable, Iterator, Optional, Tuple

from .. import rundir, wire

_CHUNK = 1 << 18
# A task's timeout raises from its handler, which must not happen halfway through a frame.
_DEFERRED_SIGNALS = (int(signal.SIGALRM),)


class ControllerGone(BaseException):
    """Not an Exception, so that no plugin mistakes it for an error of its own."""


def connect(run_dir: str, role: str, pid: int, settings: Iterable[int] = (), holdings: Any = None) -> socket.socket:
    connection = rundir.connect(run_dir, rundir.LISTENER)
    connection.sendall(wire.frame(wire.HELLO, wire.dumps((role, pid, list(settings), holdings))))
    return connection


class Channel:
    def __init__(self, run_dir: str, connection: socket.socket) -> None:
        self.socket = connection
        self._run_dir = run_dir
        self._worker = self._user = os.getpid()
        self._buffer = bytearray()
        self._lock = threading.RLock()

    def send(self, frames: bytes) -> None:
        with self._exclusive():
            self.socket.sendall(frames)

    def receive(self) -> Optional[Tuple[int, bytearray]]:
        """The next frame, or None once the controller has closed the socket."""
        while True:
            taken = wire.take_frame(self._buffer)
            if taken is not None:
                return taken
            try:
                data = self.socket.recv(_CHUNK)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._buffer += data

    def has_frame_waiting(self) -> bool:
        return bool(self._buffer)

    @contextlib.contextmanager
    def pull(self, key: Any, neighbours: int) -> Iterator[Any]:
        with self._exclusive():
            self.socket.sendall(wire.frame(wire.PULL, wire.dumps((key, neighbours))))
            yield self._reply(wire.PULLED)

    def commit(self) -> None:
        """Raises if the controller has taken the job back."""
        with self._exclusive():
            with contextlib.suppress(BrokenPipeError):
                self.socket.sendall(wire.frame(wire.COMMIT, b""))
            self._reply(wire.COMMITTED)

    def prompt_answer(self) -> Any:
        if not self._buffer:
            poller = select.poll()
            poller.register(self.socket, select.POLLIN)
            poller.poll()
        with self._exclusive():
            return self._reply(wire.PROMPT_ANSWER)

    def move_above(self, highest: int) -> None:
        from ..state.descriptors import move_above

        if self.socket.fileno() <= highest:
            self.socket = socket.socket(
                socket.AF_UNIX, socket.SOCK_STREAM, 0, move_above(self.socket.detach(), highest)
            )

    def _reply(self, kind: int) -> Any:
        while True:
            taken = self.receive()
            if taken is None:
                raise ControllerGone
            if taken[0] == kind:
                return pickle.loads(taken[1])

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self._user != os.getpid():
            # A plugin has forked, and two processes cannot share one stream.
            self._user, self._buffer, self._lock = os.getpid(), bytearray(), threading.RLock()
            self.socket = connect(self._run_dir, wire.WORKERS_CHILD, self._worker)
        mask = _signal.pthread_sigmask(signal.SIG_BLOCK, _DEFERRED_SIGNALS)
        try:
            with self._lock:
                yield
        finally:
            _signal.pthread_sigmask(signal.SIG_SETMASK, mask)
