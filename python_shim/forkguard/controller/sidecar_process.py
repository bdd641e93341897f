"""Starts the sidecar as go-plugin expects of a host."""

import contextlib
import json
import os
import random
import select
import socket
import subprocess
import sys
from typing import List

from ansible import constants

from .. import GuardError, hashes, rundir
from .deputy import Deputy
from .home import Home

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
BINARY = os.path.join(_PACKAGE, "bin", "forkguard")
REINSTALL = "reinstall forkguard with `pip install --force-reinstall`"
_HANDSHAKE_SECONDS = 30
_PROTOCOL = ["1", "1", "unix", "grpc"]


class Launcher:
    """Holds the run's current sidecar. Each one starts from the state that the controller was in at first."""

    def __init__(self, with_template: bool, *first_flags: str) -> None:
        self.home = Home()
        self.deputy = Deputy(BINARY)
        self.template: List[str] = []
        self._environment = dict(os.environ, FORKGUARD_PLUGIN="supervise")
        if with_template:
            interpreter = [sys.executable, *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
            script = os.path.join(_PACKAGE, "template.py")
            self.template = ["--", *interpreter, script, self.home.first, str(os.getpid())]
            self._environment.update(
                FORKGUARD_TEMPLATE=json.dumps([interpreter, list(map(str, sys.path))]),
                FORKGUARD_HASHES=hashes.for_sidecar(),
                # Importing Ansible makes a folder there, which so goes with the controller's.
                ANSIBLE_LOCAL_TEMP=constants.DEFAULT_LOCAL_TMP,
            )
            # Where the sidecar cannot pass the secret on, `spawn` mode's workers at least agree with each other.
            self._environment.setdefault("PYTHONHASHSEED", str(1 + random.SystemRandom().getrandbits(31)))
            if constants.CONFIG_FILE:
                self._environment["ANSIBLE_CONFIG"] = str(constants.CONFIG_FILE)
        try:
            self.start(*first_flags)
        except BaseException:
            self.home.remove()
            raise

    def start(self, *flags: str) -> None:
        self.home.sidecar_socket = ""
        if not self.home.is_whole():
            self.home.renew()
        command = [BINARY, "sidecar", "--dir", self.home.path, "--controller", str(os.getpid()), *flags, *self.template]
        try:
            with self.deputy.start() as line:
                self.process = subprocess.Popen(
                    command, env=self._environment, stdin=line, stdout=subprocess.PIPE, stderr=2
                )
        except OSError as error:
            remedy = (
                "raise the limit on processes and open files"
                if isinstance(error, BlockingIOError) or not error.filename
                else REINSTALL
            )
            raise GuardError("cannot start the sidecar %s (%s); %s" % (BINARY, error.strerror, remedy)) from error

    def connect(self) -> socket.socket:
        """Read the handshake and dial the socket that it names."""
        assert self.process.stdout
        poller = select.poll()
        poller.register(self.process.stdout, select.POLLIN)
        line = os.read(self.process.stdout.fileno(), 4096) if poller.poll(_HANDSHAKE_SECONDS * 1000) else None
        fields = os.fsdecode(line or b"").strip().split("|")
        if len(fields) >= 5 and [*fields[:3], fields[4]] == _PROTOCOL:
            self.home.sidecar_socket = os.path.basename(fields[3])
            with contextlib.suppress(OSError):
                return rundir.connect(self.home.path, self.home.sidecar_socket, patience=0)
        status = self.end(1 if line == b"" else 0)
        problem = "is of another version or program" if line else "did not answer"
        if line == b"":
            problem = "ended at start with status %d" % status
        raise GuardError("the sidecar %s %s; %s" % (BINARY, problem, REINSTALL))

    def end(self, patience: float = 0) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        self.process.kill()
        self.deputy.end()
        assert self.process.stdout
        self.process.stdout.close()
        return self.process.wait()

    def abort(self) -> None:
        """End a sidecar that has no workers, and leave nothing."""
        self.process.terminate()
        self.end(1)
        self.home.remove()
