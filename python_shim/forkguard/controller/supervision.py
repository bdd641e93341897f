"""The conversation with the sidecar, and its replacement when it is lost."""

import contextlib
import selectors
import time
from typing import Any, Callable, Dict, Iterable, List

from .. import GuardError
from . import sidecar_process
from .link import Connection

Event = Dict[str, Any]

_BATCH_SECONDS = 0.025
# Counted in the pump's own turns, so that Ctrl-Z or a suspended machine is not taken for silence.
_SILENCE_SECONDS = 5.0
_LONGEST_TURN = 0.5
_MOST_FAILED_STARTS = 5
_GOODBYE_SECONDS = 3
_HOME_SECONDS = 0.25
# Moving to a new directory costs the template, which must get time to work however often that is removed.
_MOVE_SECONDS = 10


def event(what: str, **fields: Any) -> Event:
    return {"at": time.time(), what: fields}


class Supervision:
    """Callers hold the dispatcher's lock."""

    def __init__(
        self, launcher: sidecar_process.Launcher, selector: selectors.BaseSelector, wake: Callable[[], None]
    ) -> None:
        self.on_order: Callable[[str, Dict[str, Any]], None] = lambda name, fields: None
        # The events that tell a new sidecar where the run stands.
        self.recap: Callable[[str], Iterable[Event]] = lambda replaces: ()
        self.run_id = ""
        self.failed_starts = 0
        self.launcher = launcher
        self._selector = selector
        self._wake = wake
        self._events: List[Event] = []
        self._due = 0.0
        self._dozing = False
        self._silence = 0.0
        self._last_turn = time.monotonic()
        self._home_due = self._may_move_at = 0.0

    def attach(self) -> None:
        try:
            self._attach("")
        except GuardError:
            if self.launcher.home.is_whole():
                raise
            self.launcher.start()
            self._attach("")

    def _attach(self, replaces: str, on_handshake: Callable[[], None] = lambda: None) -> None:
        from .grpc_stream import Call, CallEnded

        connection = self.launcher.connect()
        on_handshake()
        self._call = Call("/forkguard.Supervisor/Attach")
        self._call.send({"events": list(self.recap(replaces))})
        connection.settimeout(30)
        try:
            orders: List[Dict[str, Any]] = []
            while not orders:
                connection.sendall(self._call.take_output())
                data = connection.recv(1 << 16)
                if not data:
                    raise CallEnded("it closed the connection")
                orders = self._call.feed(data)
        except (CallEnded, OSError) as error:
            connection.close()
            self.launcher.end()
            raise GuardError(
                "the sidecar %s refused this run: %s; %s" % (sidecar_process.BINARY, error, sidecar_process.REINSTALL)
            ) from error
        assert self.launcher.process.stdout
        self.launcher.process.stdout.close()
        self._connection = Connection(connection, self._selector, self._receive)
        self._silence = 0.0
        self._obey(orders)

    def report(self, news: Event, urgent: bool = False) -> None:
        if not self._events:
            self._due = time.monotonic() + _BATCH_SECONDS
        self._events.append(news)
        if urgent:
            self._due = 0.0
        if urgent or self._dozing:
            self._dozing = False
            self._wake()

    def turn(self) -> float:
        """Do what is due, and return the seconds until the next turn."""
        now = time.monotonic()
        self._silence += min(now - self._last_turn, _LONGEST_TURN)
        self._last_turn = now
        if self._silence > _SILENCE_SECONDS:
            self.replace("the sidecar stopped answering")
        if now >= self._home_due:
            self._home_due = now + _HOME_SECONDS
            self._mend_home(now)
        if self._events and now >= self._due:
            self._flush()
            return _BATCH_SECONDS
        self._dozing = not self._events and now > self._due + _BATCH_SECONDS
        return _LONGEST_TURN if self._dozing else max(self._due - now, 0.0) or _BATCH_SECONDS

    def replace(self, reason: str, output: str = "") -> None:
        """The old sidecar stays until the new one holds the controller, which the same signal may be about to end."""
        old, connection = self.launcher.process, self._connection

        def dismiss() -> None:
            connection.close()
            old.kill()
            old.wait()

        self.launcher.deputy.end()
        self._events.clear()
        while True:
            self.failed_starts += 1
            if self.failed_starts > _MOST_FAILED_STARTS or output and self.failed_starts > 1:
                dismiss()
                raise GuardError(
                    "%s, and so did its replacements; try FORKGUARD_MODE=watch%s" % (reason, output and "\n" + output)
                )
            try:
                self.launcher.start("--continues", self.run_id)
                self._attach(reason, on_handshake=dismiss)
                return
            except GuardError:
                dismiss()  # a limit on processes may have no room for both

    def say_goodbye(self) -> None:
        if self._connection.closed:
            # Only a sidecar can end the workers and their commands.
            self.launcher.template = []
            try:
                self.launcher.start()
                self._attach("the run is ending")
            except GuardError:
                return
        self._events.append(event("goodbye"))
        with contextlib.suppress(OSError, GuardError):
            self._flush()
            self._connection.socket.settimeout(_GOODBYE_SECONDS)
            self._connection.write()
            while self._connection.socket.recv(1 << 16):
                pass
        self._connection.close()
        self.launcher.end(_GOODBYE_SECONDS)

    def _mend_home(self, now: float) -> None:
        home = self.launcher.home
        if not home.is_whole():
            try:
                home.renew()
            except GuardError:
                return  # the workers that there are can go on meanwhile
        if not home.sidecar_socket and now >= self._may_move_at:
            self._may_move_at = now + _MOVE_SECONDS
            self.failed_starts -= 1  # this is no fault of the sidecar
            self.replace("the run's directory was removed")

    def _flush(self) -> None:
        events, self._events = self._events, []
        self._call.send({"events": events})
        self._exchange(b"")

    def _receive(self, connection: Connection) -> None:
        is_open = connection.read()
        data = bytes(connection.input)
        connection.input.clear()
        self._silence = 0.0
        self._exchange(data)
        if not is_open and not connection.closed:
            self.replace("the sidecar died")

    def _exchange(self, data: bytes) -> None:
        from .grpc_stream import CallEnded

        try:
            orders = self._call.feed(data) if data else []
            output = self._call.take_output()
        except CallEnded:
            self.replace("the sidecar died")
            return
        if output:
            self._connection.send(output)
        self._obey(orders)

    def _obey(self, orders: List[Dict[str, Any]]) -> None:
        for order in orders:
            for name, fields in order.items():
                if name == "template_lost":
                    self.replace(fields.get("reason", "the template died"), fields.get("output", ""))
                    return
                self.on_order(name, fields)
