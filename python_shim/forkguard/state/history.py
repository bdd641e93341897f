"""Remembers facts and inventory as they were, for the jobs that were queued before a change."""

import collections
import functools
import threading
from typing import Any, Deque, Dict, List, Optional, Set, Tuple

from ansible.plugins.strategy import StrategyBase

from .. import patching
from ..compat.versions import INVENTORY_ADDS_HOSTS
from . import fact_cache, graph
from .fingerprint import CONTAINERS_ONLY, Fingerprint
from .receiver import MISSING
from .sets import SetWatch

_FACT_WRITERS = {
    "set_host_facts": "_fact_cache",
    "clear_facts": "_fact_cache",
    "set_nonpersistent_facts": "_nonpersistent_fact_cache",
    "set_host_variable": "_vars_cache",
}
# Every change that Ansible makes to the inventory once a play has started goes through one of these.
_INVENTORY_WRITERS = [
    (graph.InventoryManager, "refresh_inventory"),
    (graph.InventoryManager, "add_dynamic_host") if INVENTORY_ADDS_HOSTS else (StrategyBase, "_add_host"),
    (graph.InventoryManager, "add_dynamic_group") if INVENTORY_ADDS_HOSTS else (StrategyBase, "_add_group"),
]

Place = Tuple[int, str, str]  # the id of a variable manager, one of its stores, and a host


class Epoch:
    """A stretch of the run in which the inventory stays the same."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.used = False
        self.frozen: Dict[int, Tuple[Any, Dict[str, Any]]] = {}  # by id: the node and its attributes
        self.pickles: Dict[int, Any] = {}  # by token: the large nodes that workers have pulled
        self.fingerprint: Optional[Fingerprint] = None
        self.host_names: List[str] = []
        self.host_positions: Dict[str, int] = {}


class QueueTime:
    """When a job was queued."""

    __slots__ = ("change", "epoch", "inventory", "variables", "version")

    def __init__(self, epoch: Epoch, change: int, worker: Any, files_version: int) -> None:
        self.version = epoch.number, files_version  # of what a worker may keep from job to job
        self.epoch = epoch
        self.change = change
        self.inventory = worker._variable_manager._inventory
        self.variables: Dict[str, Any] = worker._task_vars


class History:
    def __init__(self) -> None:
        self.sets = SetWatch()
        # Guards all of the below.
        self.lock = threading.RLock()
        self._epoch = Epoch(0)
        self._changes = 0
        self._queue_times: Set[QueueTime] = set()
        self._before: Dict[Place, Deque[Tuple[int, Any]]] = {}
        self._order: Deque[Tuple[int, Place]] = collections.deque()

    def follow_changes(self) -> None:
        for name, store in _FACT_WRITERS.items():
            patching.wrap(graph.VariableManager, name, patching.SPAWN)(functools.partial(self._write_facts, store))
        for cls, name in _INVENTORY_WRITERS:
            patching.wrap(cls, name, patching.SPAWN)(self._write_inventory)

    def leave_to_parent(self) -> None:
        """In a fork of the controller: no job is ours, and the lock may have been copied held."""
        self.lock = threading.RLock()
        self._queue_times = set()

    def begin(self, worker: Any, files_version: int) -> QueueTime:
        self._epoch.used = True
        queued = QueueTime(self._epoch, self._changes, worker, files_version)
        self._queue_times.add(queued)
        return queued

    def end(self, queued: QueueTime) -> None:
        self._queue_times.discard(queued)

    def new_epoch(self) -> None:
        with self.lock:
            epoch = self._epoch
            if not epoch.used:
                return
            for manager in {queued.inventory for queued in list(self._queue_times) if queued.epoch is epoch}:
                data = manager._inventory
                for node in (manager, data, data.localhost, *data.hosts.values(), *data.groups.values()):
                    if node is not None:
                        epoch.frozen[id(node)] = (node, attributes_now(node))
            self._epoch = Epoch(epoch.number + 1)

    def notice_direct_changes(self, manager: Any) -> None:
        """Plugins write to hosts, groups and the extra variables by any route."""
        if self._epoch.fingerprint is None or not self._epoch.fingerprint.holds():
            self.new_epoch()
            data = manager._inventory._inventory
            holders = [data.hosts, data.groups, manager._extra_vars]
            holders += map(vars, (*data.hosts.values(), *data.groups.values()))
            self._epoch.fingerprint = Fingerprint(holders, CONTAINERS_ONLY)

    def facts(self, manager: Any, store: str, host: str, queued: QueueTime) -> Any:
        for change, facts in self._before.get((id(manager), store, host), ()):
            if change > queued.change:
                return facts
        return _read_entry(manager, store, host)

    def _write_facts(self, store: str, write: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
        self.sets.note_stored([*args, *kwargs.values()][-1])
        with self.lock:
            self._remember(manager, store, args[0] if args else kwargs.get("host", kwargs.get("hostname")))
        # Without the lock, since a cache may stall. Every job in flight now reads the remembered state.
        return write(manager, *args, **kwargs)

    def _remember(self, manager: Any, store: str, host: Any) -> None:
        oldest = min([queued.change for queued in list(self._queue_times)], default=self._changes)
        while self._order and self._order[0][0] <= oldest:
            place = self._order.popleft()[1]
            self._before[place].popleft()
            if not self._before[place]:
                del self._before[place]
        self._changes += 1
        if not self._queue_times:
            return
        place = (id(manager), store, host)
        earlier = self._before.get(place)
        # A job needs only the first state after its own moment.
        if earlier and earlier[-1][0] > max([queued.change for queued in list(self._queue_times)], default=0):
            return
        facts = _read_entry(manager, store, host)
        self._before.setdefault(place, collections.deque()).append((self._changes, facts))
        self._order.append((self._changes, place))

    def _write_inventory(self, write: Any, owner: Any, *args: Any, **kwargs: Any) -> Any:
        for argument in args[:1]:  # a new host, with its variables
            self.sets.note_stored(argument)
        self.new_epoch()
        return write(owner, *args, **kwargs)


def attributes_now(node: Any) -> Dict[str, Any]:
    """An inventory node's attributes, with copies of the containers that Ansible changes in place."""
    return {
        name: value.copy() if isinstance(value, (dict, list, set)) else value
        for name, value in vars(node).copy().items()
    }


def _read_entry(manager: Any, store: str, host: str) -> Any:
    memory, prefix = fact_cache.memory_of(manager, store)
    facts = memory.get(prefix + str(host))
    return MISSING if facts is None else dict(facts)
