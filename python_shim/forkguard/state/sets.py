"""Notices a set among the controller's variables. Even with equal hashes, a pickled set may come out in another order.

A task can first read a variable after it has had an effect, when it is too late to fork. So every source of variables
is looked through beforehand, and one set is enough to have all later tasks forked.
"""

import gc
import itertools
import math
import operator
import time
from typing import Any, Dict, Iterable, List, Set

from .fingerprint import CONTAINERS_ONLY

_FOUND = "a variable holds a set, whose order only a fork shares with the controller"
# Stored values wait no longer for a task, since waiting keeps them alive.
_BATCH_SECONDS = 0.1


class SetWatch:
    def __init__(self) -> None:
        self.reason_to_fork = ""
        self._hosts: Any = None
        self._files: Dict[str, Any] = {}
        self._stored: Dict[int, Any] = {}  # by id: `run_once` stores the same values for one host after another
        self._batch_due = 0.0

    def look_in(self, values: Iterable[Any], most: float = math.inf) -> int:
        """Returns the number of their parts, and gives up once that is over `most`."""
        level, parts = list(values), 0
        seen: Set[int] = set()
        while level and parts <= most:
            containers = {id(item): item for item in _containers(level) if id(item) not in seen}
            seen.update(containers)
            if any(isinstance(item, (set, frozenset)) and len(item) > 1 for item in containers.values()):
                self.reason_to_fork = _FOUND
            level = gc.get_referents(*containers.values())
            parts += len(level)
        return parts

    def note_stored(self, argument: Any) -> None:
        """What one of Ansible's setters is given: a value, or a dictionary or record of values."""
        is_single = isinstance(argument, (list, tuple, set, frozenset))
        values = _containers([argument] if is_single else gc.get_referents(argument))
        self._stored.update(zip(map(id, values), values))
        if time.monotonic() > self._batch_due:
            self._look_in_stored()

    def look_at_sources(self, manager: Any, new_task: bool) -> None:
        """The inventory and the extra variables once, each parsed file, and what tasks have stored."""
        if self._stored:
            self._look_in_stored()
        inventory, files = manager._inventory._inventory, manager._loader._FILE_CACHE
        if inventory.hosts is not self._hosts:
            self._hosts, nodes = inventory.hosts, (*inventory.hosts.values(), *inventory.groups.values())
            self.look_in([*vars(manager).values(), *(node.vars for node in nodes)])
        if new_task or len(files) != len(self._files):
            # Between the hosts of one task, files are only added.
            names = list(itertools.islice(files, 0 if new_task else len(self._files), None))
            values = list(map(files.get, names))
            self.look_in(itertools.compress(values, map(operator.is_not, values, map(self._files.get, names))))
            self._files.update(zip(names, values))

    def _look_in_stored(self) -> None:
        stored, self._stored = self._stored, {}
        self.look_in(stored.values())
        self._batch_due = time.monotonic() + _BATCH_SECONDS


def _containers(values: List[Any]) -> List[Any]:
    return list(itertools.compress(values, map(CONTAINERS_ONLY.__getitem__, map(type, values))))
