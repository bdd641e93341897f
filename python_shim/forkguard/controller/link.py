"""The controller's end of a socket, which never blocks, and never raises because the other end has gone."""

import collections
import contextlib
import selectors
import socket
from typing import Any, Callable, Deque, Dict, Optional, Sequence, Tuple

_CHUNK = 1 << 16
_LARGE_CHUNK = 1 << 20


class Connection:
    def __init__(
        self, connection: socket.socket, selector: selectors.BaseSelector, on_input: Callable[[Any], None]
    ) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.input = bytearray()
        self.closed = False
        self.on_input = on_input
        self._selector = selector
        self._output: Deque[memoryview] = collections.deque()
        self._awaits_room = False
        selector.register(connection, selectors.EVENT_READ, self)

    def read(self) -> bool:
        """Take all that has arrived. False at the end of the stream."""
        size = _CHUNK
        while True:
            try:
                data = self.socket.recv(size)
            except BlockingIOError:
                return True
            except OSError:
                return False
            self.input += data
            if len(data) < size:
                return bool(data)
            size = _LARGE_CHUNK

    def send(self, data: bytes) -> bool:
        """False if the other end had gone before it could have read any of this."""
        self._output.append(memoryview(data))
        return self._awaits_room or self.write()

    def write(self) -> bool:
        wrote = False
        while self._output:
            try:
                sent = self.socket.send(self._output[0])
            except BlockingIOError:
                break
            except OSError:
                self._output.clear()
                return wrote
            wrote = True
            if sent == len(self._output[0]):
                self._output.popleft()
            else:
                self._output[0] = self._output[0][sent:]
        if self._awaits_room != bool(self._output):
            self._awaits_room = bool(self._output)
            self._selector.modify(self.socket, selectors.EVENT_READ | (selectors.EVENT_WRITE * self._awaits_room), self)
        return True

    def part_with(self, data: bytes, ancillary: Sequence[Any]) -> None:
        """Send one last message, and close. If that fails, the other end reads nothing."""
        with contextlib.suppress(OSError):
            self.socket.sendmsg([data], ancillary)
        self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._output.clear()
        self._selector.unregister(self.socket)
        # A fork of the controller may hold a copy, which would keep the stream open.
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


class Link(Connection):
    """A connection to a worker, a worker's child or the template, with what is known of the other end."""

    role = ""
    pid = 0
    forked = False
    job: Any = None
    isolation: Optional[Tuple[Any]] = None  # None until its first task
    settings: Tuple[Any, ...] = ()  # as last sent
    serials: Sequence[int] = ()  # of the settings that it has
    generation = -1

    def __init__(
        self, connection: socket.socket, selector: selectors.BaseSelector, on_input: Callable[[Any], None]
    ) -> None:
        self.held: Dict[Any, int] = {}  # the serial of each pickle that it holds
        self.used: Dict[int, int] = {}  # by serial: the size of each large pickle that its jobs have needed
        super().__init__(connection, selector, on_input)
