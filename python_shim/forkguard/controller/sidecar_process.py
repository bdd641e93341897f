"""Starts the sidecar as go-plugin expects of a host."""

import contextlib
import json
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from typing import List

from ansible import constants

from .. import GuardError, wire

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
BINARY = os.path.join(_PACKAGE, "bin", "forkguard")
REINSTALL = "reinstall forkguard with `pip install --force-reinstall`"
_HANDSHAKE_SECONDS = 30
_PROTOCOL = ["1", "1", "unix", "grpc"]


def make_run_dir() -> str:
    """Not under TMPDIR, which may be full, or too long for a socket's name."""
    errors = []
    for parent in ("/dev/shm", "/tmp"):
        try:
            return tempfile.mkdtemp(prefix="forkguard-", dir=parent)
        except OSError as error:
            errors.append("%s: %s" % (parent, error.strerror))
    raise GuardError("cannot make a folder for its sockets (%s); make one of these writable" % "; ".join(errors))


def listen(run_dir: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(wire.listener_path(run_dir))
    listener.listen(socket.SOMAXCONN)
    return listener


def remove_run_dir(run_dir: str) -> None:
    shutil.rmtree(run_dir, ignore_errors=True)


class Launcher:
    """Every sidecar of a run starts from the state that the controller was in at first."""

    def __init__(self, run_dir: str, with_template: bool) -> None:
        self._command: List[str] = [BINARY, "sidecar", "--dir", run_dir, "--controller", str(os.getpid())]
        self._environment = dict(os.environ, FORKGUARD_PLUGIN="supervise", PLUGIN_UNIX_SOCKET_DIR=run_dir)
        if with_template:
            with contextlib.suppress(OSError), open(wire.definitions_path(run_dir), "wb") as definitions:
                definitions.write(wire.dumps(constants.config._base_defs))
            interpreter = [sys.executable, *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
            self._command += ["--", *interpreter, os.path.join(_PACKAGE, "template.py"), run_dir, str(os.getpid())]
            self._environment.update(
                FORKGUARD_TEMPLATE=json.dumps([interpreter, list(map(str, sys.path))]), ANSIBLE_LOCAL_TEMP=run_dir
            )
            # Forks all order a set alike, and so must the workers of a template and of its replacement.
            self._environment.setdefault("PYTHONHASHSEED", str(1 + random.SystemRandom().getrandbits(31)))
            if constants.CONFIG_FILE:
                self._environment["ANSIBLE_CONFIG"] = str(constants.CONFIG_FILE)

    def drop_template(self) -> None:
        if "--" in self._command:
            del self._command[self._command.index("--") :]

    def start(self) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self._command, env=self._environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=2
            )
        except OSError as error:
            remedy = (
                "raise the limit on processes and open files"
                if isinstance(error, BlockingIOError) or not error.filename
                else REINSTALL
            )
            raise GuardError("cannot start the sidecar %s (%s); %s" % (BINARY, error.strerror, remedy)) from error


def connect(process: "subprocess.Popen[bytes]") -> socket.socket:
    """Read the handshake and dial the socket that it names."""
    assert process.stdout
    with process.stdout:
        poller = select.poll()
        poller.register(process.stdout, select.POLLIN)
        line = os.read(process.stdout.fileno(), 4096) if poller.poll(_HANDSHAKE_SECONDS * 1000) else None
    fields = os.fsdecode(line or b"").strip().split("|")
    if len(fields) >= 5 and [*fields[:3], fields[4]] == _PROTOCOL:
        connection = socket.socket(socket.AF_UNIX)
        if not connection.connect_ex(fields[3]):
            return connection
        connection.close()
    if line == b"":
        with contextlib.suppress(subprocess.TimeoutExpired):
            raise GuardError("the sidecar %s ended at start with status %d; %s" % (BINARY, process.wait(1), REINSTALL))
    end(process)
    problem = "is of another version or program" if line else "did not answer"
    raise GuardError("the sidecar %s %s; %s" % (BINARY, problem, REINSTALL))


def end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
