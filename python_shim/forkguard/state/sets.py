"""Notices a set among the controller's variables. Even with equal hashes, a pickled set may come out in another order.

A task can first read a variable after it has had an effect, when it is too late to fork. So every source of variables
is looked through beforehand, and one set is enough to have all later tasks forked.
"""

import collections
import gc
import itertools
import math
import operator
from typing import Any, Deque, Dict, Iterable, List, Set

from .fingerprint import CONTAINERS_ONLY

_FOUND = "a variable holds a set, whose order only a fork shares with the controller"
_MANY_PARTS = 1000


class SetWatch:
    def __init__(self) -> None:
        self.reason_to_fork = ""
        self._hosts: Any = None
        self._files: Dict[str, Any] = {}
        # `run_once` stores the same values for one host after another, each time in a new dictionary.
        self._large: Deque[Any] = collections.deque(maxlen=4)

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

    def look_in_stored(self, argument: Any) -> None:
        """What one of Ansible's setters is given: a value, or a dictionary or record of values."""
        is_single = isinstance(argument, (list, tuple, set, frozenset))
        for value in _containers([argument] if is_single else gc.get_referents(argument)):
            if not any(value is known for known in self._large) and self.look_in([value]) > _MANY_PARTS:
                self._large.append(value)

    def look_at_sources(self, manager: Any, new_task: bool) -> None:
        """The inventory and the extra variables once, and each parsed file."""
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


def _containers(values: List[Any]) -> List[Any]:
    return list(itertools.compress(values, map(CONTAINERS_ONLY.__getitem__, map(type, values))))
