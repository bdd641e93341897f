"""One guarded controller: its sidecar, and the choice between spawning and forking each task."""

import atexit
import itertools
import os
import platform
import resource
import time
from typing import Any, Callable, Iterator, List, Set

from ansible import context
from ansible.release import __version__

from .. import speed
from ..breadcrumbs import Breadcrumbs
from ..compat import mitogen
from ..compat.python import kernel_thread_id
from ..compat.running import ADAPTER
from ..options import Options
from ..speed import plugin_search
from ..state import reason_for
from ..state.descriptors import open_descriptors
from .description import Describer
from .dispatcher import Dispatcher
from .exiting import ExitWatch
from .forking import Forker
from .job import Job
from .pump import Pump
from .supervision import Event, Supervision, event
from .switchboard import Switchboard

# Ansible's controller opens playbooks, plugins and caches while workers run.
_DESCRIPTORS_FOR_ANSIBLE = 16
_SPARE_WORKERS = 8
# A slow or stuck template must not keep the other hosts waiting.
_OPEN_PATIENCE_SECONDS = 5
_NO_TEMPLATE = "the run's own mode is watch, so it has no template to spawn from"


class Guard:
    def __init__(self, options: Options, pump: Pump, supervision: Supervision) -> None:
        home = supervision.launcher.home
        self.pid = os.getpid()
        self.every_play = False
        self.strategy: Any = None  # of a play that has queued no task yet
        self.run_dir, self.pump, self.supervision = home.first, pump, supervision
        self._options = options
        self._run_id = "%s-%d" % (time.strftime("%Y%m%d-%H%M%S", time.gmtime()), self.pid)
        self._numbers = itertools.count(1)
        self._describer = Describer(options)
        self._play: List[Event] = []
        self._said: Set[str] = set()
        self._seen_tasks: Set[str] = set()
        self._forker = Forker(self)
        self._source: Any = None
        self._cannot_spawn = _NO_TEMPLATE if options.mode == "watch" else options.cannot_spawn or self._make_source()
        self._breadcrumbs = Breadcrumbs(home.first)
        self.dispatcher = Dispatcher(supervision, pump.lock)
        self.dispatcher.on_job_end = self._forget
        self.switchboard = Switchboard(pump, self.dispatcher, home, self._source)
        supervision.on_order, supervision.recap = self.switchboard.obey, self._recap
        supervision.run_id = self._run_id
        with pump.lock:
            pump.start(self._turn, self._break)
            try:
                supervision.attach()
            except BaseException:
                pump.abandon()
                raise
        self._exit_watch = ExitWatch(self._report_exit_wait)
        self.switchboard.on_unblock = self._exit_watch.unblock
        atexit.register(self._close)
        ADAPTER.use_kernel_locks()
        self.dispatcher.sleeper.use_spare_time = self.fork_handed_back
        if self._source and not self._source.changes.patch:
            speed.install_in_controller()

    def _make_source(self) -> str:
        """Returns why there can be none, if so."""
        try:
            # Imported late: `watch` mode has no use for it, and no template's start to hide the import behind.
            from .source import Source

            self._source = Source()
        except Exception as error:
            return "forkguard cannot spawn for this Ansible (%s: %s)" % (type(error).__name__, error)
        return ""

    def _begin_play(self, task: Any) -> None:
        strategy, self.strategy = self.strategy, None
        tqm, hosts = strategy._tqm, len(strategy._hosts_cache)
        while task is not None and not hasattr(task, "_play"):
            task = task._parent
        self._seen_tasks.clear()
        if mitogen.read_state():
            # Before Mitogen's own exit handler, which waits five seconds for workers that are still connected.
            atexit.unregister(self._retire_workers)
            atexit.register(self._retire_workers)
        play = task and task._play
        if self._source:
            self._source.begin_play(tqm._connection_lockfile.fileno())
        with self.pump.lock:
            limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            free = limit - len(open_descriptors()) + len(self.dispatcher.workers) - _DESCRIPTORS_FOR_ANSIBLE
            forks = len(tqm._workers)
            roomy = forks + _SPARE_WORKERS
            self._forker.capacity = max(
                1,
                min(
                    roomy if limit == resource.RLIM_INFINITY else free,
                    self.switchboard.process_capacity or roomy,
                    roomy,
                ),
            )
            written = getattr(play, "_ds", None) or {}
            name = str(written.get("name") or written.get("hosts") or "")
            self._play = [event("play", name=name, hosts=hosts, forks=forks, capacity=self._forker.capacity)]
            self.supervision.report(self._play[0], urgent=True)

    def start(self, worker: Any, stock_start: Callable[[Any], None]) -> None:
        self.dispatcher.raise_if_broken()
        if self.strategy is not None:
            self._begin_play(worker._task)
        new_task = worker._task._uuid not in self._seen_tasks
        if new_task:
            self._seen_tasks.add(worker._task._uuid)
            plugin_search.forget()
        job = worker.worker_queue = Job(next(self._numbers), worker, stock_start, self.dispatcher)
        description = self._describer.describe(job)
        reason = "" if job.mode == "watch" else self._reason_to_fork(job, new_task)
        if reason or job.mode == "watch":
            self.dispatcher.submit(job, dict(description, watched=True, forked_for=reason))
            self._fork(job)
        else:
            self.dispatcher.submit(job, description)
        worker._popen, worker._sentinel = job, job.sentinel
        self._stand_still_while_open(job)

    def _stand_still_while_open(self, job: Job) -> None:
        """So that, if the job comes back, its fork has the state that plugins had when it was queued."""
        give_up = time.monotonic() + _OPEN_PATIENCE_SECONDS
        while job.is_open and job.poll() is None:
            self.dispatcher.sleeper.sleep(0.001)
            with self.dispatcher.lock:
                if time.monotonic() > give_up and job.is_open and job.returncode is None and not job.abandoned:
                    self.dispatcher.take_back(job, "a slow template that may call a third-party plugin", None)
        self.fork_handed_back()

    def fork_handed_back(self) -> None:
        """In the main thread, whenever it waits or looks for results."""
        while self.dispatcher.handed_back and not self._forker.is_busy and os.getpid() == self.pid:
            job, reason, difference = self.dispatcher.handed_back.popleft()
            if job.returncode is None:
                _check_may_fork(job, reason)
                self._source.note_handed_back(job.task_id, reason, difference)
                self._fork(job)

    def say_once(self, kind: str, reason: str) -> None:
        if reason not in self._said:
            self._said.add(reason)
            with self.pump.lock:
                self.supervision.report(event("fallback", kind=kind, reason=reason), urgent=True)

    def name_dead_multiplexers(self, expected: bool) -> None:
        for sentence in mitogen.dead_multiplexers(expected):
            self.say_once("multiplexer-died", sentence)

    def leave_to_parent(self) -> None:
        """In a forked worker: drop all that belongs to the controller's guard."""
        self.pump.close_copies()
        self._breadcrumbs.close()
        self._exit_watch.remove()
        if self._source:
            self._source.history.leave_to_parent()

    def _reason_to_fork(self, job: Job, new_task: bool) -> str:
        reason = self._cannot_spawn
        if not reason:
            settings = self._source.settings
            try:
                self._source.fill(job, new_task, may_fork=job.mode == "auto")
            except Exception as error:
                reason = reason_for(error)
            if settings is not self._source.settings or not self.dispatcher.installs:
                self.dispatcher.installs = self._source.installs
                self.pump.wake()
        if reason:
            _check_may_fork(job, reason)
        return reason

    def _fork(self, job: Job) -> None:
        if job.is_safe:
            speed.warm_up_for_forks()
        self._forker.fork(job)

    def _turn(self) -> float:
        reap_in = self.dispatcher.reap()
        self.switchboard.update_template()
        return min(reap_in, self.supervision.turn())

    def _forget(self, job: Job) -> None:
        if self._source and job.queued:
            self._source.history.end(job.queued)

    def _break(self, reason: str) -> None:
        self.dispatcher.broken = reason
        self.dispatcher.sleeper.ring()

    def _recap(self, replaces: str) -> Iterator[Event]:
        yield event(
            "hello",
            run_id=self._run_id,
            replaces=replaces,
            mode=self._options.mode,
            ansible_version=__version__,
            python_version=platform.python_version(),
            playbooks=[str(path) for path in context.CLIARGS.get("args", ())] if "listtasks" in context.CLIARGS else [],
            limits=self._options.limits,
            own_threads=[self.pump.thread_id],
            stack_folder=ADAPTER.stack_folder(),
        )
        yield from self._play
        yield from self.dispatcher.recap()
        if self.supervision.failed_starts > 1:
            self.switchboard.distrust_preloads()

    def _report_exit_wait(self, names: List[str]) -> None:
        if os.getpid() == self.pid:
            own = [self.pump.thread_id, *map(kernel_thread_id, ADAPTER.service_threads())]
            with self.pump.lock:
                self.supervision.report(event("exiting", threads=names, own_threads=own), urgent=True)

    def _retire_workers(self) -> None:
        if os.getpid() == self.pid:
            with self.pump.lock:
                for link in list(self.dispatcher.workers.values()):
                    self.dispatcher.retire(link)

    def _close(self) -> None:
        if os.getpid() != self.pid:
            return
        self.pump.stop()
        for link in list(self.dispatcher.workers.values()):
            link.close()
        self.supervision.say_goodbye()
        self.dispatcher.reap()
        self.supervision.launcher.home.remove()


def _check_may_fork(job: Job, reason: str) -> None:
    if job.mode == "spawn":
        job.dispatcher.broken = "mode is spawn, but %s; set it to auto to have such tasks forked" % reason
        job.dispatcher.raise_if_broken()
