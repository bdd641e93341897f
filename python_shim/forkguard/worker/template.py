"""The single-threaded process that every spawned worker is forked from."""

import collections
import contextlib
import gc
import inspect
import io
import os
import pickle
import select
import signal
import sys
from typing import Any, Callable, Deque, Dict, List

from ansible.utils.collection_loader import AnsibleCollectionRef

from .. import wire
from ..compat import python
from ..compat.running import ADAPTER
from ..compat.versions import DEPRECATIONS_INSPECT_THE_STACK
from ..state.descriptors import move_above
from ..state.imported import IMPORTED
from ..state.receiver import RECEIVER
from . import channel, hygiene, imports
from .inheritance import Inheritance
from .plugins import Preload
from .spawned import SpawnedWorker

_FORK_ORDER = b"fork\n"


class Template:
    def __init__(self, run_dir: str, controller: int, sidecar_fd: int, restart: Any) -> None:
        self._run_dir = run_dir
        self._execute_again = restart
        self._inheritance = Inheritance(run_dir, controller)
        self._inheritance.make_room = self._make_room
        self._sidecar = sidecar_fd
        self._controller = channel.Channel(run_dir, channel.connect(run_dir, wire.TEMPLATE, os.getpid()))
        self._wakeup: List[int] = list(os.pipe())
        self._preloaded: Dict[Preload, None] = {}
        self._pickled: Deque[Any] = collections.deque()  # pickles to unpickle while no fork is wanted
        self._holdings: Any = None  # the controller's list of the receiver's pickles, which each worker hands back

    def serve(self) -> None:
        os.set_inheritable(self._sidecar, False)
        os.set_blocking(self._wakeup[1], False)
        signal.set_wakeup_fd(self._wakeup[1])
        signal.signal(signal.SIGCHLD, lambda *_: None)
        # A worker needs the settings, and the first ones cost most to apply.
        if not self._take_settings():
            return
        self._tell("ready")
        while True:
            self._reap()
            poller = select.poll()
            for source in (self._sidecar, self._controller.socket.fileno(), self._wakeup[0]):
                poller.register(source, select.POLLIN)
            if self._controller.has_frame_waiting():
                ready = {self._controller.socket.fileno()}
            else:
                ready = {source for source, _ in poller.poll(0 if self._pickled else None)}
            if not ready:
                self._unpickle_one()
            if self._wakeup[0] in ready:
                os.read(self._wakeup[0], 4096)
            if self._controller.socket.fileno() in ready:
                if not self._take_settings():
                    return
            elif self._sidecar in ready:
                # One order at a time, so that a restart loses none.
                if os.read(self._sidecar, len(_FORK_ORDER)) != _FORK_ORDER:
                    return
                self._fork()

    def _tell(self, line: str) -> None:
        os.write(self._sidecar, line.encode() + b"\n")

    def _make_room(self, highest: int) -> None:
        self._controller.move_above(highest)
        signal.set_wakeup_fd(-1)
        self._sidecar, *self._wakeup = (move_above(number, highest) for number in (self._sidecar, *self._wakeup))
        signal.set_wakeup_fd(self._wakeup[1])

    def _take_settings(self) -> bool:
        frame = self._controller.receive()
        if frame is None:
            return False
        settings, preloads, (forget, pickles), self._holdings = pickle.loads(frame[1])
        is_first, installs = not self._inheritance.serials, self._inheritance.installs
        self._inheritance.apply(settings)
        if not is_first and self._inheritance.installs != installs:
            # An import that failed here may now succeed.
            self._restart()
        if preloads and not self._preloaded:
            _warm_up()
        for preload in preloads:
            if preload not in self._preloaded:
                self._preloaded[preload] = None
                self._import(preload[0], self._inheritance.plugins.preload, *preload)
        self._inheritance.compare()
        if forget:
            self._pickled.clear()
        RECEIVER.stock(forget, pickles, -1)
        self._pickled.extend(key for key, _ in pickles)
        return True

    def _unpickle_one(self) -> None:
        # A pickle imports the modules of its classes.
        self._import(wire.PICKLES, RECEIVER.unpickle_for_forks, self._pickled.popleft())

    def _import(self, name: str, load: Callable[..., None], *args: Any) -> None:
        # A task that needs a broken one will say so.
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            with contextlib.suppress(Exception, SystemExit):
                load(*args)
        # What the import prints, each fork of the controller would print again.
        if hygiene.thread_count() > 1 or output.getvalue() and name not in IMPORTED.names:
            self._controller.send(wire.frame(wire.SPOILED, wire.dumps(name)))
            self._restart()

    def _restart(self) -> None:
        """The sidecar must be ready to pass the hashes on. Orders that come before its answer are given back."""
        self._tell("restarting")
        while os.read(self._sidecar, len(_FORK_ORDER)) == _FORK_ORDER:
            self._tell("again")
        self._execute_again(self._sidecar)

    def _fork(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        _hide_from_collector()
        try:
            pid = os.fork()
        except OSError as error:
            self._tell("failed %d" % (error.errno or 0))
            return
        if pid:
            self._tell("forked %d" % pid)
            return
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            self._controller.socket.close()
            for number in (self._sidecar, *self._wakeup):
                os.close(number)
            gc.enable()
            SpawnedWorker(self._run_dir, self._inheritance, self._holdings).live_and_exit()
        finally:
            os._exit(1)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return
                self._tell("exited %d %d" % (pid, status))


def _warm_up() -> None:
    """Do once what every fresh worker would do for itself."""
    kinds = ("action", "become", "connection", "filter", "lookup", "modules", "shell", "test", "vars")
    packages = ["ansible_collections.ansible.builtin.plugins." + kind for kind in kinds]
    imports.catch_up([*packages, *ADAPTER.imported_by_tasks])
    AnsibleCollectionRef.is_valid_fqcr("ansible.builtin.ping")
    ADAPTER.warm_up()
    if DEPRECATIONS_INSPECT_THE_STACK:
        with contextlib.suppress(OSError):  # the working directory may have gone
            inspect.stack()  # the first call resolves the path of every module


def _hide_from_collector() -> None:
    """Otherwise each worker's first collection would copy all of the template's pages."""
    if python.CAN_FREEZE:
        gc.freeze()
    else:
        gc.collect(1)
