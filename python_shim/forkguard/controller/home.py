"""The controller's care of the run's directory: making it, noticing its loss, and making its successor."""

import os
import shutil
import socket
import tempfile
from typing import Callable

from .. import GuardError, rundir


class Home:
    def __init__(self) -> None:
        self.on_listener: Callable[[socket.socket], None] = lambda listener: None
        self.first = self.path = ""
        self.sidecar_socket = ""  # its name, once a sidecar listens here
        self.renew()

    def is_whole(self) -> bool:
        sockets = (os.path.join(self.path, name) for name in (rundir.LISTENER, self.sidecar_socket))
        return rundir.is_ours(self.path) and all(map(os.path.exists, sockets))

    def renew(self) -> None:
        errors = []
        for parent in rundir.PARENTS:
            try:
                self._move_to(tempfile.mkdtemp(prefix=(os.path.basename(self.first) or "forkguard") + "-", dir=parent))
                return
            except OSError as error:
                errors.append("%s: %s" % (parent, error.strerror))
        raise GuardError("cannot make a folder for its sockets (%s); make one of these writable" % "; ".join(errors))

    def remove(self) -> None:
        if rundir.is_ours(self.path):
            shutil.rmtree(self.path, ignore_errors=True)

    def _move_to(self, path: str) -> None:
        self.remove()
        self.first, self.path, self.sidecar_socket = self.first or path, path, ""
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(os.path.join(path, rundir.LISTENER))
        self.listener.listen(socket.SOMAXCONN)
        self.on_listener(self.listener)
