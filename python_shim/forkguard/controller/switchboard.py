"""Acts on what workers, the template and the sidecar say. Runs in the pump, under its lock."""

import errno
import os
import pickle
import socket
import struct
from typing import Any, Callable, Dict, List, Optional, Set

from .. import wire
from ..compat.running import ADAPTER
from . import shipping
from .dispatcher import Dispatcher
from .home import Home
from .job import Job
from .link import Connection, Link
from .pump import Pump

_CREDENTIALS = struct.Struct("iII")


class Switchboard:
    def __init__(self, pump: Pump, dispatcher: Dispatcher, home: Home, source: Any) -> None:
        self.on_unblock: Callable[[], None] = lambda: None
        self.process_capacity = 0  # workers that the limit on processes leaves room for, if there is one
        self._pump = pump
        self._dispatcher = dispatcher
        self.source = source
        self._listeners = [Connection(home.listener, pump.selector, self._accept)]
        home.on_listener = self._listen
        self._template: Optional[Link] = None
        self._learnt: Dict[Any, None] = {}  # built-in plugins that workers have needed
        self._shunned: Set[str] = set()
        self._preloads_sent = 0

    def link(self, connection: socket.socket) -> Link:
        return Link(connection, self._pump.selector, self._receive)

    def obey(self, order: str, fields: Dict[str, Any]) -> None:
        dispatcher = self._dispatcher
        if order == "verdict":
            dispatcher.take_verdict(fields)
        elif order == "retire":
            dispatcher.retire(dispatcher.workers.get(fields["pid"]))
        elif order == "exited" and fields["pid"] in dispatcher.workers:
            # A child of the worker may be keeping the socket open.
            self._receive(dispatcher.workers[fields["pid"]], has_exited=True)
        elif order == "condemn" and fields["task"] in dispatcher.jobs:
            job = dispatcher.jobs[fields["task"]]
            if job.link is not None:
                self._receive(job.link)
            dispatcher.abandon(job, "CONDEMNED")
        elif order == "heartbeat" and not self.process_capacity:
            self.process_capacity = fields.get("capacity", 0)
        elif order == "unblock":
            self.on_unblock()

    def update_template(self) -> None:
        link, source = self._template, self.source
        if link is None or link.closed:
            return
        preloads = []
        if len(self._learnt) != self._preloads_sent:
            self._preloads_sent = len(self._learnt)
            preloads = [preload for preload in self._learnt if preload[0] not in self._shunned]
        stock = self._dispatcher.shipper.take_for_template(None if wire.PICKLES in self._shunned else link)
        if link.settings is not source.settings or preloads or any(stock):
            link.send(shipping.template_frame(source.settings, preloads, stock, link))

    def distrust_preloads(self) -> None:
        """The template is lost, and an import may be why."""
        self._shunned.update([wire.PICKLES], (preload[0] for preload in self._learnt))

    def _listen(self, listener: socket.socket) -> None:
        if len(self._listeners) > 1:  # the latest stays, for those that have already connected to it
            self._listeners.pop(0).close()
        self._listeners.append(Connection(listener, self._pump.selector, self._accept))

    def _accept(self, listener: Connection) -> None:
        try:
            connection = listener.socket.accept()[0]
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                self._dispatcher.retire_one()
            return
        if _is_own_user(connection):
            self.link(connection)
        else:
            connection.close()

    def _receive(self, link: Any, has_exited: bool = False) -> None:
        is_open = link.read() and not has_exited
        while not link.closed:
            frame = wire.take_frame(link.input)
            if frame is None:
                break
            self._handle(link, *frame)
        if not is_open and not link.closed:
            if link.role == wire.WORKER:
                self._dispatcher.lose(link)
            link.close()

    def _handle(self, link: Link, kind: int, payload: bytearray) -> None:
        if kind == wire.HELLO:
            link.role, link.pid, link.serials, holdings = pickle.loads(payload)
            if holdings:
                link.generation, link.held = holdings
            self._greet(link)
            return
        if kind == wire.SPOILED:
            self._shunned.add(pickle.loads(payload))
            return
        worker = self._dispatcher.workers.get(link.pid)
        job = worker.job if worker else None
        if job is None:
            if link.role == wire.WORKERS_CHILD:
                link.close()
        elif kind in (wire.RESULT, wire.MESSAGE):
            self._deliver(job, kind, payload)
        elif kind == wire.DONE:
            self._dispatcher.release(job, reusable=pickle.loads(payload))
        elif kind == wire.LOADED:
            self._learnt.update(dict.fromkeys(pickle.loads(payload)))
        elif kind == wire.PULL:
            answers, pickles = self.source.answer(*pickle.loads(payload), job.queued)
            link.send(self._dispatcher.shipper.pulled_frame(answers, pickles, link))
        elif link is worker and kind == wire.HANDED_BACK:
            self._dispatcher.take_back(job, *pickle.loads(payload))
        elif kind == wire.COMMIT:
            job.is_open = False
            link.send(wire.frame(wire.COMMITTED, wire.dumps(None)))
            self._dispatcher.sleeper.ring()
        elif link is worker and kind == wire.REFUSED:
            self._dispatcher.refuse(job)
        elif link is worker:
            job.exception = pickle.loads(payload)
            if kind == wire.UNSENDABLE:
                self._dispatcher.abandon(job, "RESULT_LOST")

    def _greet(self, link: Link) -> None:
        if link.role == wire.WORKER:
            self._dispatcher.join(link)
        elif link.role == wire.TEMPLATE:
            self._template, self._preloads_sent = link, 0
        elif link.role == wire.DESCRIPTORS:
            link.part_with(*self.source.descriptors.message())

    def _deliver(self, job: Job, kind: int, payload: bytearray) -> None:
        try:
            message = pickle.loads(payload)
        except Exception as error:
            job.exception = wire.escaped(error)
            self._dispatcher.abandon(job, "RESULT_LOST")
            return
        if kind == wire.MESSAGE:
            job.inbox.deliver(message)
        elif not job.answered:
            message, exceptions, cut_off = message
            job.inbox.lost_multiplexer |= cut_off
            result = ADAPTER.result_in(message)
            outcome = ADAPTER.outcome(result)
            if exceptions and outcome == "failed":
                _show_exceptions(job, exceptions, ADAPTER.is_censored(result))
            self._dispatcher.answer(job, message, outcome)


def _is_own_user(connection: socket.socket) -> bool:
    """What arrives is unpickled. The folder's mode keeps others out; where the kernel can say, check as well."""
    if not hasattr(socket, "SO_PEERCRED"):
        return True
    _, uid, _ = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return uid in (0, os.geteuid())


def _show_exceptions(job: Job, exceptions: List[Any], censored: bool) -> None:
    for kind, text in exceptions:
        line = "forkguard: exception: %s: %s" % (
            job.worker._host.name,
            kind if censored or not text else "%s: %s" % (kind, text),
        )
        job.inbox.exception_lines.append(line if line.isprintable() else repr(line)[1:-1])
