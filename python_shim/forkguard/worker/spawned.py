"""A spawned worker: runs Ansible's own WorkerProcess for one job after another."""

import multiprocessing.process
import os
import pickle
import signal
import sys
from typing import Any, Optional

from ansible import context
from ansible.executor.process.worker import WorkerProcess
from ansible.utils.multiprocessing import context as multiprocessing_context

from .. import hashes, wire
from ..breadcrumbs import Breadcrumbs
from ..compat import mitogen
from ..compat.running import ADAPTER
from ..state import jobs, plugin_paths, reason_for, settings, vars_folders
from ..state.receiver import RECEIVER
from ..thirdparty.changes import Changes, first_difference
from ..thirdparty.loaded import foreign_jinja_extension
from . import channel, hygiene, imports, lifecycle, outbox
from .inheritance import Inheritance
from .plugins import Preload

_process: Any = multiprocessing.process
# A worker's memory creeps up with its jobs, and a new one costs about as much as ten of them.
_MOST_JOBS = 1000


class SpawnedWorker:
    def __init__(self, run_dir: str, inheritance: Inheritance, holdings: Any) -> None:
        self._inheritance = inheritance
        self._plugins, self._gate = inheritance.plugins, inheritance.gate
        connection = channel.connect(run_dir, wire.WORKER, os.getpid(), inheritance.serials.values(), holdings)
        self._channel = channel.Channel(run_dir, connection)
        self._outbox = outbox.Outbox(self._channel)
        self._outbox.holds_result = True
        self._breadcrumbs = Breadcrumbs(run_dir)
        self._hygiene = hygiene.Hygiene()
        self._last_task: Any = None
        self._changes: Optional[Changes] = None

    def live_and_exit(self) -> None:
        for number, ignored in settings.IGNORED_SIGNALS.items():
            usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            signal.signal(number, signal.SIG_IGN if ignored else usual)
        self._inheritance.make_room = self._make_room
        self._gate.outbox, self._outbox.on_progress = self._outbox, self._gate.note_effect
        self._plugins.on_loaded = self._tell_template
        RECEIVER.pull, RECEIVER.hand_back = self._channel.pull, self._gate.hand_back
        lifecycle.instrument(self._breadcrumbs, self._outbox, self._hygiene.note_command)
        lifecycle.live_and_exit(multiprocessing_context.Process(target=self._serve), self._outbox)

    def _make_room(self, highest: int) -> None:
        self._channel.move_above(highest)
        self._breadcrumbs.move_above(highest)

    def _serve(self) -> None:
        try:
            number = 1
            while self._take_job(first=number == 1, last=number == _MOST_JOBS):
                number += 1
        except (KeyboardInterrupt, channel.ControllerGone, BrokenPipeError):
            pass
        except Exception as error:
            self._outbox.flush(wire.frame(wire.ESCAPED, wire.dumps(wire.escaped(error))))
            os._exit(1)
        finally:
            mitogen.disconnect()

    def _take_job(self, first: bool, last: bool) -> bool:
        """Run the next job, and tell whether there may be another."""
        self._outbox.answered = False
        frame = self._channel.receive()
        while frame is not None and frame[0] != wire.JOB:
            frame = self._channel.receive()
        if frame is None:
            return False
        new_settings, stock, blob, terms, is_spent = pickle.loads(frame[1])
        del frame
        self._gate.begin(terms)
        if terms.may_fork and terms.hashes != hashes.PROBE:
            self._gate.hand_back(hashes.DIFFER)
        try:
            if self._inheritance.apply(new_settings) or first:
                self._hygiene.expect_present_state()
                self._inheritance.compare()
            RECEIVER.stock(*stock)
            worker = self._prepare(jobs.unpack(blob), stock[2])
        except Exception as error:
            self._gate.hand_back(reason_for(error))
            raise
        if foreign_jinja_extension():
            self._gate.meet(foreign_jinja_extension())
        if terms.refusal:
            lifecycle.refuse_to_act(self._outbox)
        self._run(worker)
        if is_spent or last or terms.refusal or not self._is_reusable():
            self._outbox.flush()
            return False
        self._breadcrumbs.clear()
        self._outbox.flush(wire.frame(wire.DONE, wire.dumps(True)))
        self._outbox.answered = False
        RECEIVER.tidy()
        self._plugins.core_state.restore()
        return True

    def _prepare(self, attributes: Any, version: Any) -> Any:
        # Each batch of a serial play has the same tasks, and an epoch of its own.
        if (attributes["_task"]._uuid, version) != self._last_task:
            if self._last_task:  # the template imports no collection
                imports.forget_own_collections()
            self._last_task = attributes["_task"]._uuid, version
            plugin_paths.forget_own_searches()
            vars_folders.forget_own_searches()
        return _worker_process(attributes)

    def _is_reusable(self) -> bool:
        if self._gate.is_spent or not self._outbox.answered or not self._hygiene.is_clean():
            return False
        if self._plugins.has_imported_functions:
            self._plugins.has_imported_functions = False
            self._changes = self._changes or Changes()
            self._changes.scan(thoroughly=True)
            return not self._changes.patch and not first_difference(self._inheritance.outline, sys.modules)
        return True

    def _tell_template(self, *preloads: Preload) -> None:
        """At once: the pool grows while the first tasks run, and its new workers should be born warm."""
        self._channel.send(wire.frame(wire.LOADED, wire.dumps(preloads)))

    def _run(self, worker: Any) -> None:
        outbox.attach(worker, self._outbox)
        _process._current_process = worker
        with ADAPTER.streams_for(worker):
            worker.run()


def _worker_process(attributes: Any) -> Any:
    # Its constructor differs in every version, and opens queues that would go unused.
    worker = WorkerProcess.__new__(WorkerProcess)
    multiprocessing_context.Process.__init__(worker)
    vars(worker).update(attributes)
    worker._shared_loader_obj = ADAPTER.plugin_loaders()
    worker._cliargs = context.CLIARGS
    return worker
