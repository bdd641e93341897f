"""Decides whether a task can be spawned, and if so captures what its worker must see."""

from typing import Any, Dict, Optional, Tuple

from .. import hashes, patching, wire
from ..compat.running import ADAPTER
from ..state import Unfaithful, graph, vars_folders
from ..state.descriptors import SharedDescriptors
from ..state.history import History, QueueTime
from ..state.jobs import JobPacker
from ..state.sender import Pickled, Sender
from ..state.settings import SettingsReader
from ..thirdparty.changes import Changes
from ..thirdparty.installed import Installed
from ..thirdparty.loaded import Loaded, foreign_jinja_extension
from ..thirdparty.needs import Need, TaskNeeds
from .job import Job


class Source:
    def __init__(self) -> None:
        self.history = History()
        self.descriptors = SharedDescriptors()
        self.changes = Changes()
        self._installed = Installed()
        self._loaded = Loaded()
        self._sender = Sender(self.history)
        self._jobs = JobPacker(self._sender, self.history.sets)
        self._hashes_differ = ""  # as a worker has reported
        self._needs: Optional[TaskNeeds] = None
        self._handed_back: Dict[str, str] = {}  # the reason, by task
        self._difference: Any = None  # from a fresh Ansible: the reason, where, and the controller's value
        self._reader = SettingsReader(
            self._sender.packer,
            installs=lambda: self._installed.additions,
            descriptors=self.descriptors.identities,
            outline=lambda: self.changes.outline,
        )
        self._installed.check()
        self.changes.scan(thoroughly=True)
        self.settings: Tuple[Pickled, ...] = self._reader.read()
        self.history.follow_changes()

    @property
    def installs(self) -> int:
        """The serial of a setting that changes when a library is installed. Older workers are then of no use."""
        return next(pickled.serial for pickled in self.settings if pickled.key == ("installs",))

    def begin_play(self, connection_lock: int) -> None:
        self.descriptors.connection_lock = connection_lock
        self.history.new_epoch()

    def fill(self, job: Job, new_task: bool, may_fork: bool) -> None:
        """Raises Unfaithful if a spawned worker would miss something."""
        worker, loaded = job.worker, self._loaded
        imported = loaded.refresh()
        if imported:
            self._installed.note_collections()
        if new_task:
            self._installed.check()
        is_thorough = imported or loaded.has_plugins and new_task
        if is_thorough:
            self.changes.scan(thoroughly=True)
        need = self._need(worker, new_task) if may_fork else Need()
        # Not for a job that is forked anyway: between two forks, each page that a scan touches has to be copied.
        if loaded.has_plugins and not is_thorough and not need.plugin:
            self.changes.scan(thoroughly=False)
        reason = self._reason_to_fork_every_task(may_fork) or need.plugin
        if reason:
            raise Unfaithful(reason)
        with self.history.lock:
            if new_task:
                vars_folders.take_listing()
            self.settings = self._reader.read(thoroughly=new_task or loaded.has_plugins)
            if loaded.has_plugins and (need.reads_more or new_task and not may_fork):
                self.history.notice_direct_changes(worker._variable_manager)
            job.blob, job.pickles = self._jobs.pack(worker, may_fork)
            if may_fork and self.history.sets.reason_to_fork:  # found just now, among the task's own variables
                raise Unfaithful(self.history.sets.reason_to_fork)
            job.settings = self.settings
            job.generation = self._sender.generation
            job.isolation = ADAPTER.isolation(worker._task_vars)
            # The controller waits only if it holds state that would move on meanwhile.
            job.is_open = need.reads_more and loaded.is_within_reach
            job.terms = wire.Terms(may_fork, may_fork and loaded.has_plugins, job.is_open, job.refusal, hashes.PROBE)
            job.queued = self.history.begin(worker, self._sender.files_version())

    def note_handed_back(self, task_id: str, reason: str, difference: Any) -> None:
        if reason == hashes.DIFFER:
            self._hashes_differ = reason
        elif difference is None:
            self._handed_back[task_id] = reason
        else:
            self._difference = reason, difference, self._outlined(*difference)

    def answer(self, key: graph.Key, neighbours: int, queued: QueueTime) -> Any:
        with self.history.lock:
            return self._sender.answer(key, neighbours, queued)

    def _reason_to_fork_every_task(self, may_fork: bool) -> str:
        reason = self.changes.reason_to_fork or (foreign_jinja_extension() if may_fork else "")
        if not reason and self._difference and self._outlined(*self._difference[1]) == self._difference[2]:
            reason = self._difference[0]
        if reason:
            # What they remember may be what was changed.
            patching.undo_all(patching.SPEED)
        elif may_fork:
            reason = self.history.sets.reason_to_fork or self._hashes_differ or self._installed.replaced
        return reason

    def _need(self, worker: Any, new_task: bool) -> Need:
        task = worker._task
        if task._uuid in self._handed_back:
            return Need(self._handed_back[task._uuid])
        self.history.sets.look_at_sources(worker._variable_manager, new_task)
        if not self._loaded.has_plugins:
            return Need()
        if new_task or self._needs is None or self._needs.task is not task:
            self._needs = TaskNeeds(task, self._loaded)
        return self._needs.of_host(worker._task_vars)

    def _outlined(self, place: Any, name: str) -> Any:
        return self.changes.outline.get(place, {}).get(name)
