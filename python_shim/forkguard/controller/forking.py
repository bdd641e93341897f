"""The controller forks the worker, as Ansible does, but gives it a socket of its own.

Outside `watch` mode the fork is *safe*: see safe_fork.
"""

import contextlib
import multiprocessing.process
import os
import socket
import sys
import threading
import time
from typing import Any, Callable, Iterator, List, Optional, Set

from ..breadcrumbs import Breadcrumbs
from ..compat import mitogen, python
from ..compat.running import ADAPTER
from ..state.descriptors import open_descriptors
from ..worker import hygiene, lifecycle, outbox
from ..worker.channel import Channel
from . import safe_fork
from .job import Job

# The results thread may be at a prompt, or in a slow callback.
_RESULTS_THREAD_SECONDS = 0.2
# After this long a fork that is born with a lock held is used as it is, as on stock Ansible.
_SAFE_MOMENT_SECONDS = 10
_RETRY_SECONDS = 0.05
_ROOM_SECONDS = 1
_SOUND = b"."


class Forker:
    def __init__(self, guard: Any) -> None:
        self.capacity = 1  # workers that the limits on descriptors and processes leave room for
        self.is_busy = False
        self._guard = guard
        self._search = safe_fork.LockSearch()

    def fork(self, job: Job) -> None:
        self.is_busy = True
        try:
            self._fork_when_there_is_room(job)
        finally:
            self.is_busy = False

    def _fork_when_there_is_room(self, job: Job) -> None:
        dispatcher = self._guard.dispatcher
        give_up = time.monotonic() + _ROOM_SECONDS
        while job.poll() is None and not job.abandoned:
            failure: Optional[OSError] = None
            if len(dispatcher.workers) < self.capacity:
                try:
                    self._fork_until_sound(job)
                except OSError as error:
                    failure = error
                else:
                    return
            with dispatcher.lock:
                dispatcher.retire_one()
                if any(link.job for link in dispatcher.workers.values()):
                    give_up = time.monotonic() + _ROOM_SECONDS
                    cause = failure.strerror if failure else "a limit on open files or processes"
                    self._guard.say_once(
                        "spawn-failed",
                        "running with fewer workers than forks (%s); raise the limit or lower forks" % cause,
                    )
                elif failure and time.monotonic() > give_up:
                    dispatcher.abandon(job, "FORK_FAILED", errno=failure.errno or 0)
            dispatcher.sleeper.sleep(0.01)

    def _fork_until_sound(self, job: Job) -> None:
        """Raises OSError if there is no process or descriptor to be had."""
        give_up = time.monotonic() + _SAFE_MOMENT_SECONDS
        unstarted = vars(job.worker).copy()
        while True:
            vars(job.worker).update(unstarted)  # a process can be started only once
            ours, theirs = socket.socketpair()
            try:
                with theirs, self._at_rest(job) as is_at_rest:
                    repair = self._repair(job, is_at_rest) if job.is_safe and time.monotonic() < give_up else None
                    self._start(job, ours, theirs, repair)
                if repair is None or ours.recv(1) == _SOUND:
                    break
            except OSError:
                ours.close()
                raise
            ours.close()
            os.waitpid(job.pid or 0, 0)
            time.sleep(_RETRY_SECONDS)
        with self._guard.pump.lock:
            self._guard.dispatcher.start_forked(job, self._guard.switchboard.link(ours))

    @contextlib.contextmanager
    def _at_rest(self, job: Job) -> Iterator[bool]:
        """Hold the results thread between two messages, where it has no lock."""
        is_held = job.is_safe and job.inbox.handling.acquire(timeout=_RESULTS_THREAD_SECONDS)
        try:
            yield is_held
        finally:
            if is_held:
                job.inbox.handling.release()

    def _known_threads(self, job: Job, with_reader: bool) -> Set[Any]:
        known = {threading.current_thread(), self._guard.pump._thread, *ADAPTER.service_threads()}
        return known | {job.inbox.reader} if with_reader and job.inbox.reader else known

    def _repair(self, job: Job, is_at_rest: bool) -> Optional[Callable[[], bool]]:
        """What the fork must do first, if any thread may be holding a lock."""
        known = self._known_threads(job, with_reader=is_at_rest)
        frames = sys._current_frames()
        for thread in known:
            frames.pop(thread.ident or 0, None)
        if not frames and hygiene.thread_count() <= len(known):
            return None
        locks, probe = self._search.locks(frames) if frames else [], safe_fork.loader_probe()
        # This thread's own stay held: it is the one that lives on.
        mine = (self._guard.pump.lock, ADAPTER.display_lock())
        locks = [lock for lock in locks if lock not in mine]
        importing = any(_is_importing(frame) for frame in frames.values())

        def repair() -> bool:
            probe()
            return not importing and safe_fork.release(locks)

        return repair

    def _start(self, job: Job, ours: socket.socket, theirs: socket.socket, repair: Any) -> None:
        def popen(worker: Any) -> Job:
            threads = [thread.name for thread in threading.enumerate() if thread is not threading.current_thread()]
            # Another thread may hold that lock now.
            may_hang = python.CRASH_STACKS_TAKE_THE_LOADERS_LOCK and repair is None
            may_hang = may_hang and hygiene.thread_count() > len(self._known_threads(job, with_reader=True))
            with self._guard.pump.lock:
                job.pid = os.fork()
            if not job.pid:
                try:
                    ours.close()
                    if repair is None or repair() and theirs.send(_SOUND):
                        self._become_worker(job, theirs, threads, with_crashes=not may_hang)
                finally:
                    os._exit(1)
            return job

        worker = job.worker
        worker._Popen, worker._popen = popen, None
        try:
            job.stock_start(worker)
        finally:
            del worker._Popen
            worker._popen = job
        multiprocessing.process._children.discard(worker)  # type: ignore[attr-defined]

    def _become_worker(self, job: Job, connection: socket.socket, threads: List[str], with_crashes: bool) -> None:
        guard = self._guard
        guard.leave_to_parent()
        guard.supervision.launcher.deputy.admit()
        inherited = open_descriptors() - {0, 1, 2, connection.fileno()}
        if job.is_safe:
            safe_fork.let_go_of_file_locks(inherited)
        breadcrumbs = Breadcrumbs(guard.run_dir)
        breadcrumbs.write(
            "inherited " + " ".join(map(str, sorted(inherited - {breadcrumbs.descriptor}))),
            *("thread " + name for name in threads if name != "forkguard"),
        )
        if job.is_safe:
            safe_fork.close_pipes_on_order(breadcrumbs.descriptor)
        queue = outbox.Outbox(Channel(guard.run_dir, connection))
        outbox.attach(job.worker, queue)
        job.worker._loader._tempfiles = set()  # the controller may have added its own since a job was handed back
        mitogen.prepare_fork()
        lifecycle.instrument(breadcrumbs, queue, with_crashes=with_crashes)
        if job.refusal:
            lifecycle.refuse_to_act(queue)
        lifecycle.live_and_exit(job.worker, queue)


def _is_importing(frame: Any) -> bool:
    """The fork would find that module half made, and its lock held."""
    while frame is not None and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None
