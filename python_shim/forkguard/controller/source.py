"""Where spawned workers get the controller's state from."""

from typing import Any, List, Tuple

from ..compat import ERA
from ..state import Unfaithful, graph, vars_folders
from ..state.descriptors import SharedDescriptors
from ..state.foreign import ForeignCode, Preload
from ..state.history import History, Moment
from ..state.jobs import JobPacker
from ..state.library import Library, Parcel
from ..state.settings import SettingsReader
from .job import Job


class Source:
    def __init__(self) -> None:
        self.history = History()
        self.descriptors = SharedDescriptors()
        self._library = Library(self.history)
        self._jobs = JobPacker(self._library)
        self._reader = SettingsReader(self._library.packer, [("descriptors", self.descriptors.identities)])
        self._foreign = ForeignCode(self._library.tokens)
        self._parts: Tuple[Any, Any] = ((), ())
        self._inventory_vetted = False
        self._inventory_problem = ""
        self.settings: Tuple[Parcel, ...] = self._reader.read()
        self.history.follow_changes()

    @property
    def preloads(self) -> List[Preload]:
        return self._foreign.preloads

    def begin_play(self, connection_lock: int) -> None:
        self.descriptors.connection_lock = connection_lock
        self.history.new_epoch()
        self._inventory_vetted = False

    def fill(self, job: Job, new_task: bool) -> None:
        """Capture all that the job's worker must see, or raise Unfaithful."""
        worker = job.worker
        with self.history.lock:
            if new_task:
                vars_folders.take_listing()
            foreign = self._foreign.read(new_task)
            parts = self._reader.read(thoroughly=new_task or bool(self._foreign)), foreign
            if parts[0] is not self._parts[0] or parts[1] is not self._parts[1]:
                self._parts, self.settings = parts, parts[0] + parts[1]
            if self._foreign:
                self._vet_inventory(worker._variable_manager._inventory)
                if new_task:
                    # Plugins write to hosts and extra variables directly, which history cannot see.
                    self.history.new_epoch()
            job.blob, job.parcels = self._jobs.pack(worker)
            job.settings = self.settings
            job.generation = self._library.generation
            job.flavour = ERA.flavour(worker._task_vars)
            job.moment = self.history.begin(worker._variable_manager._inventory)

    def answer(self, key: graph.Key, neighbours: int, moment: Moment) -> Any:
        with self.history.lock:
            return self._library.answer(key, neighbours, moment)

    def _vet_inventory(self, inventory: Any) -> None:
        """Any task may read any host's variables, and by then it is too late to fork."""
        if not self._inventory_vetted:
            self._inventory_vetted, self._inventory_problem = True, ""
            try:
                self._library.packer.dumps(
                    [entity.vars for entity in (*inventory.hosts.values(), *inventory.groups.values())]
                )
            except Unfaithful as error:
                self._inventory_problem = str(error)
        if self._inventory_problem:
            raise Unfaithful(self._inventory_problem)
