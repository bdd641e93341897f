"""Remembers facts and inventory as they were, for the jobs that were queued before a change."""

import collections
import functools
import threading
from typing import Any, Callable, Deque, Dict, List, Optional, Set, Tuple

from ansible.plugins.strategy import StrategyBase

from . import graph
from .shelf import MISSING

_FACT_WRITERS = {
    "set_host_facts": "_fact_cache",
    "clear_facts": "_fact_cache",
    "set_nonpersistent_facts": "_nonpersistent_fact_cache",
    "set_host_variable": "_vars_cache",
}
_INVENTORY_WRITERS = (
    "add_host add_group add_child add_child_group add_dynamic_host add_dynamic_group _add_host _add_group "
    "remove_host remove_group set_variable set_priority reconcile_inventory refresh_inventory parse_sources "
    "subset restrict_to_hosts remove_restriction"
).split()


class Epoch:
    """A stretch of the run in which the inventory stays the same."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.used = False
        self.frozen: Dict[int, Tuple[Any, Dict[str, Any]]] = {}  # by id: the node and its attributes
        self.parcels: Dict[int, Any] = {}  # by token: the large nodes that workers have pulled
        self.host_names: List[str] = []
        self.host_positions: Dict[str, int] = {}


class Moment:
    """When a job was queued."""

    __slots__ = ("change", "epoch", "inventory")

    def __init__(self, epoch: Epoch, change: int, inventory: Any) -> None:
        self.epoch = epoch
        self.change = change
        self.inventory = inventory


class History:
    def __init__(self) -> None:
        # Guards all of the below, and Ansible's facts against being read half-written.
        self.lock = threading.RLock()
        self._epoch = Epoch(0)
        self._changes = 0
        self._moments: Set[Moment] = set()
        self._before: Dict[Tuple[int, str], Deque[Tuple[int, Any]]] = {}  # by id of store, and host
        self._order: Deque[Tuple[int, Tuple[int, str]]] = collections.deque()

    def follow_changes(self) -> None:
        for name, store in _FACT_WRITERS.items():
            setattr(graph.VariableManager, name, self._fact_writer(getattr(graph.VariableManager, name), store))
        for cls in (*graph.INVENTORY_NODES, StrategyBase):
            for name in _INVENTORY_WRITERS:
                if name in vars(cls):
                    setattr(cls, name, self._inventory_writer(vars(cls)[name]))

    def leave_to_parent(self) -> None:
        """In a fork of the controller: no job is ours, and the lock may have been copied held."""
        self.lock = threading.RLock()
        self._moments = set()

    def begin(self, inventory: Any) -> Moment:
        self._epoch.used = True
        moment = Moment(self._epoch, self._changes, inventory)
        self._moments.add(moment)
        return moment

    def end(self, moment: Moment) -> None:
        self._moments.discard(moment)

    def new_epoch(self) -> None:
        with self.lock:
            epoch = self._epoch
            if not epoch.used:
                return
            for manager in {moment.inventory for moment in list(self._moments) if moment.epoch is epoch}:
                data = manager._inventory
                for node in (manager, data, data.localhost, *data.hosts.values(), *data.groups.values()):
                    if node is not None:
                        epoch.frozen[id(node)] = (node, attributes_now(node))
            self._epoch = Epoch(epoch.number + 1)

    def facts(self, store: Any, host: str, moment: Moment) -> Any:
        for change, facts in self._before.get((id(store), host), ()):
            if change > moment.change:
                return facts
        return read_entry(store, host)

    def _fact_writer(self, write: Callable[..., Any], store_name: str) -> Callable[..., Any]:
        @functools.wraps(write)
        def remembering(manager: Any, *args: Any, **kwargs: Any) -> Any:
            with self.lock:
                host = args[0] if args else kwargs.get("host", kwargs.get("hostname"))
                self._remember(getattr(manager, store_name), host)
                return write(manager, *args, **kwargs)

        return remembering

    def _remember(self, store: Any, host: Any) -> None:
        oldest = min([moment.change for moment in list(self._moments)], default=self._changes)
        while self._order and self._order[0][0] <= oldest:
            place = self._order.popleft()[1]
            self._before[place].popleft()
            if not self._before[place]:
                del self._before[place]
        self._changes += 1
        if not self._moments:
            return
        place = (id(store), host)
        earlier = self._before.get(place)
        # A job needs only the first state after its own moment.
        if earlier and earlier[-1][0] > max([moment.change for moment in list(self._moments)], default=0):
            return
        facts = read_entry(store, host)
        self._before.setdefault(place, collections.deque()).append((self._changes, facts))
        self._order.append((self._changes, place))

    def _inventory_writer(self, write: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(write)
        def remembering(*args: Any, **kwargs: Any) -> Any:
            if self._epoch.used:
                self.new_epoch()
            return write(*args, **kwargs)

        return remembering


def attributes_now(node: Any) -> Dict[str, Any]:
    """An inventory node's attributes, with copies of the containers that Ansible changes in place."""
    return {
        name: value.copy() if isinstance(value, (dict, list, set)) else value
        for name, value in vars(node).copy().items()
    }


def read_entry(store: Any, host: str) -> Any:
    try:
        facts: Optional[Any] = store.get(host)
    except KeyError:
        facts = None
    return MISSING if facts is None else dict(facts)
