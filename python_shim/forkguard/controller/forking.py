"""`watch` mode: the controller forks the worker, as Ansible does, but gives it a socket of its own."""

import multiprocessing.process
import os
import socket
import threading
from typing import Any, Callable

from ..notes import Notes, allow_inspection_by
from ..state import mitogen
from ..state.descriptors import open_descriptors
from ..worker import lifecycle, outbox
from ..worker.channel import Channel
from .job import Job


def fork_worker(guard: Any, job: Job, stock_start: Callable[[Any], None]) -> None:
    """Raises OSError if there is no process or descriptor to be had."""
    ours, theirs = socket.socketpair()

    def popen(worker: Any) -> Job:
        threads = [thread.name for thread in threading.enumerate() if thread is not threading.current_thread()]
        job.pid = os.fork()
        if not job.pid:
            try:
                ours.close()
                _become_worker(guard, worker, theirs, threads)
            finally:
                os._exit(1)
        return job

    worker = job.worker
    worker._Popen = popen
    try:
        with theirs:
            stock_start(worker)
    except OSError:
        ours.close()
        raise
    finally:
        del worker._Popen
    multiprocessing.process._children.discard(worker)  # type: ignore[attr-defined]
    with guard.pump.lock:
        guard.dispatcher.start_forked(job, guard.switchboard.link(ours))


def _become_worker(guard: Any, worker: Any, connection: socket.socket, threads: Any) -> None:
    guard.leave_to_parent()
    allow_inspection_by(guard.supervision.pid)
    inherited = open_descriptors() - {0, 1, 2, connection.fileno()}
    notes = Notes(guard.run_dir)
    notes.write(
        "inherited " + " ".join(map(str, sorted(inherited - {notes.descriptor}))),
        *("thread " + name for name in threads if name != "forkguard"),
    )
    queue = outbox.Outbox(Channel(guard.run_dir, connection))
    outbox.attach(worker, queue)
    mitogen.prepare_fork()
    lifecycle.instrument(notes, queue)
    lifecycle.live_and_exit(worker, queue)
