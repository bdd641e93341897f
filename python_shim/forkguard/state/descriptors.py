"""The few descriptors that a worker is meant to share with the controller, under the same numbers."""

import array
import contextlib
import fcntl
import os
import socket
from typing import Any, List, Sequence, Set, Tuple

from ..compat.running import ADAPTER

Identity = Tuple[int, int, int, bool]  # number, device, inode, inheritable


def open_descriptors() -> Set[int]:
    """Includes the number that listing them took."""
    return set(map(int, os.listdir("/dev/fd")))


class SharedDescriptors:
    """In the controller: the standard streams, the connection lock, and what the user's shell passed in."""

    def __init__(self) -> None:
        self.connection_lock = -1
        self._numbers = [] if ADAPTER.detaches else [0, 1, 2]
        for number in sorted(open_descriptors() - {0, 1, 2}):
            # Python opens nothing inheritable, so these are `<(command)`, `3<file` and the like.
            with contextlib.suppress(OSError):
                if os.get_inheritable(number):
                    self._numbers.append(number)

    def identities(self) -> List[Identity]:
        found = []
        for number in (*self._numbers, self.connection_lock):
            try:
                status = os.fstat(number)
            except OSError:
                continue
            found.append((number, status.st_dev, status.st_ino, number != self.connection_lock))
        return found

    def message(self) -> Tuple[bytes, List[Any]]:
        """What `receive` reads: their numbers, and copies of them as ancillary data."""
        numbers = array.array("i", (identity[0] for identity in self.identities()))
        return b"." + numbers.tobytes(), [(socket.SOL_SOCKET, socket.SCM_RIGHTS, numbers)] if numbers else []


def receive(connection: socket.socket, identities: Sequence[Identity]) -> List[int]:
    """Take these of the controller's descriptors, and close the connection. Our own must be out of their way."""
    with connection:
        data, ancillary, _, _ = connection.recvmsg(4096, socket.CMSG_SPACE(4096))
    if not data:
        raise ConnectionResetError("the controller could not send its descriptors")
    numbers = array.array("i", data[1:])
    received = array.array("i", ancillary[0][2] if ancillary else b"")
    moved = [move_above(number, max(numbers)) for number in received]
    inheritable = {identity[0]: identity[3] for identity in identities}
    for source, number in zip(moved, numbers):
        # The controller sends what it has by now, and no room was made for a newcomer.
        if number in inheritable:
            os.dup2(source, number, inheritable[number])
        os.close(source)
    return [number for number in numbers if number in inheritable]


def move_above(number: int, highest: int) -> int:
    moved: int = fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, highest + 1)
    os.close(number)
    return moved
