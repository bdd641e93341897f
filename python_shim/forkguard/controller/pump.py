"""The shim's one thread. It drains every socket, so no worker waits on a busy or stuck controller."""

import contextlib
import selectors
import socket
import threading
from typing import Any, Callable, Optional

from .. import GuardError
from ..compat.python import kernel_thread_id
from .link import Connection


class Pump:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.selector = selectors.DefaultSelector()
        self.thread_id = 0
        self._thread: Optional[threading.Thread] = None
        self._stopping = False
        reader, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        Connection(reader, self.selector, _discard_input)

    def start(self, turn: Callable[[], float], on_failure: Callable[[str], None]) -> None:
        """The thread waits for the lock, which the caller holds until all is in place."""
        started = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(started, turn, on_failure), name="forkguard", daemon=True
        )
        self._thread.start()
        started.wait()

    def wake(self) -> None:
        if threading.current_thread() is not self._thread:
            with contextlib.suppress(BlockingIOError):
                self._waker.send(b".")

    def abandon(self) -> None:
        self._stopping = True

    def stop(self) -> None:
        self.abandon()
        self.wake()
        if self._thread:
            self._thread.join(1)

    def close_copies(self) -> None:
        """In a fork: let go of the controller's sockets without disturbing them."""
        for key in list(self.selector.get_map().values()):
            key.data.socket.close()
        self._waker.close()
        self.selector.close()

    def _run(self, started: threading.Event, turn: Callable[[], float], on_failure: Callable[[str], None]) -> None:
        self.thread_id = kernel_thread_id(threading.current_thread())
        started.set()
        ready: Any = ()
        try:
            while True:
                with self.lock:
                    if self._stopping:
                        return
                    for key, events in ready:
                        if events & selectors.EVENT_WRITE and not key.data.closed:
                            key.data.write()
                        if events & selectors.EVENT_READ and not key.data.closed:
                            key.data.on_input(key.data)
                    timeout = turn()
                ready = self.selector.select(timeout)
        except GuardError as error:
            on_failure(str(error))
        except BaseException as error:
            on_failure("internal error (%s: %s); please report it" % (type(error).__name__, error))
            raise


def _discard_input(connection: Connection) -> None:
    connection.read()
    connection.input.clear()
