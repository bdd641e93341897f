"""The controller's pickles: each made once, and kept for as long as its value stays the same."""

import functools
import itertools
import operator
import sys
from typing import Any, Dict, Iterable, List, Optional, Sequence, Tuple, Union

from . import fact_cache, graph, history, reason_for, receiver
from .fingerprint import Fingerprint, are_identical
from .graph import Key
from .history import History, QueueTime
from .pickling import Packer, Tokens
from .receiver import MISSING

# Sweeps are at least this far apart, counted as in _weight.
_SMALLEST_SWEEP = 4 << 20
_PICKLE_OVERHEAD = 2048
_LARGE = 4 << 10


class Pickled:
    __slots__ = ("blob", "fingerprint", "generation", "is_large", "key", "serial", "value", "was_sent")
    _serials = itertools.count(1)

    def __init__(self, key: Optional[Key], blob: bytes, value: Any = None, fingerprint: Optional[Fingerprint] = None):
        self.serial = next(self._serials)
        self.key = key or (graph.VALUE, self.serial)
        self.blob = blob
        self.value = value  # keeps its id from being reused
        self.fingerprint = fingerprint
        self.generation = 0
        self.is_large = len(blob) >= _LARGE
        self.was_sent = False

    def still_holds(self, contents: Dict[str, Any]) -> bool:
        return self.fingerprint is not None and self.fingerprint.holds((contents,))


class Sender:
    """Callers hold history.lock."""

    def __init__(self, past: History) -> None:
        self.tokens = Tokens()
        self.packer = Packer(self.tokens)
        self.generation = 0
        self._past = past
        self._values: Dict[Any, Pickled] = {}  # by id
        self._nodes: Dict[Key, Pickled] = {}
        self._entries: Dict[Key, Pickled] = {}  # one for each host and store
        self._last_shared: Tuple[List[Any], bytes] = ([], b"")  # names that an entry left out, and their pickle
        self._last_entry: Optional[Tuple[Dict[str, Any], Tuple[bytes, Any]]] = None  # within one answer
        self._weight = 0
        self._sweep_at = _SMALLEST_SWEEP
        self._files_sent: Dict[int, Tuple[Any, Dict[str, Any]]] = {}  # by id: a loader's cache, and what was sent
        self._files_version = 0

    def files_version(self) -> int:
        """Rises when the controller parses a file again that a worker may hold."""
        for files, sent in self._files_sent.values():
            if not all(map(operator.is_, map(files.get, sent), sent.values())):
                self._files_sent = {}
                self._files_version += 1
                break
        return self._files_version

    def known_value(self, value: Any) -> Optional[Pickled]:
        pickled = self._values.get(id(value))
        if pickled is None or (pickled.fingerprint is not None and not pickled.fingerprint.holds()):
            return None
        return pickled

    def value(self, value: Any, blob: Optional[bytes] = None) -> Pickled:
        pickled = self.known_value(value)
        if pickled is None:
            pickled = self._values[id(value)] = self._pack(None, value, blob or self.packer.dumps(value))
        return pickled

    def node(self, node: Any) -> Pickled:
        token = self.tokens.of(node)
        attributes = vars(node).copy()
        left_out, stores = _left_behind(node.__class__)
        for name in left_out:
            attributes.pop(name, None)
        key = (graph.NODE, token)
        pickled = self._nodes.get(key)
        if pickled is None or not pickled.still_holds(attributes):
            sent = dict(attributes, **{name: receiver.RemoteStore(token, name) for name in stores})
            if isinstance(node, graph.DataLoader):
                sent["_tempfiles"] = set()
            pickled = self._nodes[key] = self._pack(key, attributes, self.packer.dumps((type(node), sent)))
        pickled.generation = self.generation
        return pickled

    def answer(self, key: Key, neighbours: int, queued: QueueTime) -> Tuple[List[Any], List[Pickled]]:
        """What a worker asked for, as of its job's moment, with what it may ask for next.

        A large value is answered with the key of its pickle, which the worker may hold already.
        """
        answers = []
        pickles = []
        for wanted in (key, *self._neighbours(key, neighbours, queued)):
            found: Union[Pickled, bytes, str, None]
            identities = ()
            try:
                found, identities = self._find(wanted, queued)
            except Exception as error:
                found = reason_for(error)
            if isinstance(found, Pickled):
                pickles.append(found)
            answers.append((wanted, found.key if isinstance(found, Pickled) else found, identities))
        self._last_entry = None
        return answers, pickles

    def sweep(self) -> None:
        """Once the pickles have grown by half, drop dead values and idle nodes. Workers then start afresh."""
        if self._weight < self._sweep_at:
            return
        self._values = {key: pickled for key, pickled in self._values.items() if _is_in_use(pickled)}
        self._nodes = {key: pickled for key, pickled in self._nodes.items() if pickled.generation == self.generation}
        self.generation += 1
        kept = sum(map(_weight, itertools.chain(self._values.values(), self._nodes.values())))
        self._weight = 0
        self._sweep_at = max(_SMALLEST_SWEEP, kept // 2)

    def _find(self, key: Key, queued: QueueTime) -> Tuple[Union[Pickled, bytes, None], Any]:
        """The pickle, and the identities of the variables in it."""
        node = self.tokens.node(key[1])
        if node is None:
            return None, ()
        if key[0] == graph.ENTRY_KEYS:
            return self.packer.dumps(list(fact_cache.memory_of(node, key[2])[0])), ()
        if key[0] == graph.ATTRIBUTE and key[2] == graph.FACT_CACHE:
            return self.packer.dumps(fact_cache.describe(node._fact_cache)), ()
        if key[0] == graph.ENTRY and key[2] in graph.FACT_STORES:
            facts = self._past.facts(node, key[2], key[3], queued)
            if facts is MISSING:
                return None, ()
            if self._last_entry is None or not _are_twins(facts, self._last_entry[0]):
                self._last_entry = facts, self._facts(key, facts, queued.variables)
            return self._last_entry[1]
        frozen = queued.epoch.frozen.get(id(node))
        attributes = frozen[1] if frozen else vars(node)
        if key[0] == graph.NODE:
            if not isinstance(node, graph.INVENTORY_NODES):
                return self.node(node).blob, ()
            variables = attributes["vars"] if isinstance(node, graph.Host) else None
            return self._inventory_node(node, queued.epoch), graph.identities(variables)
        value = attributes.get(key[2], MISSING)
        if key[0] == graph.ENTRY:
            files, value = value, value.get(key[3], MISSING)
            if value is not MISSING:
                self._files_sent.setdefault(id(files), (files, {}))[1][key[3]] = value
        if value is MISSING:
            return None, ()
        if key[2] in graph.SHORT_LIVED:
            return self.packer.dumps(value.copy()), ()
        pickled = self.value(value)
        return pickled if pickled.is_large else pickled.blob, graph.identities(value)

    def _inventory_node(self, node: Any, epoch: history.Epoch) -> Union[Pickled, bytes]:
        token = self.tokens.of(node)
        if token not in epoch.pickles:
            frozen = epoch.frozen.get(id(node))
            attributes = dict(frozen[1]) if frozen else history.attributes_now(node)
            if isinstance(node, graph.Group):
                del attributes[graph.GROUP_VARS]
            blob = self.packer.dumps((type(node), attributes))
            if len(blob) < _LARGE:
                return blob
            epoch.pickles[token] = self._pack(None, None, blob)
        pickled: Pickled = epoch.pickles[token]
        return pickled

    def _facts(self, key: Key, facts: Dict[str, Any], task_vars: Dict[str, Any]) -> Tuple[bytes, Any]:
        """`run_once` gives every host the same values, which the job has brought along already.

        A walk of `hostvars` comes here for every host, so no loop over the names runs in Python.
        """
        is_shared = bytes(map(operator.is_, map(task_vars.get, facts, itertools.repeat(MISSING)), facts.values()))
        own = dict(itertools.compress(facts.items(), map(operator.not_, is_shared)))
        pickled = self._entries.get(key)
        if pickled is None or not pickled.still_holds(own):
            blob = self.packer.dumps(own)
            pickled = self._entries[key] = Pickled(key, blob, None, Fingerprint((own,), graph.REACH))
        if len(own) == len(facts):
            return pickled.blob, ()
        names = list(itertools.compress(facts, is_shared))
        last_names, blob = self._last_shared
        if not are_identical(names, last_names):
            blob = self.packer.dumps(names)
            self._last_shared = names, blob
        return pickled.blob, receiver.LeftOut(blob, is_shared)

    def _neighbours(self, key: Key, count: int, queued: QueueTime) -> Iterable[Key]:
        if key[0] == graph.NODE and isinstance(self.tokens.node(key[1]), graph.Group):
            return [(graph.ATTRIBUTE, key[1], graph.GROUP_VARS)]
        if key[0] == graph.NODE:
            # The members of one list get consecutive tokens.
            kind = graph.Host if isinstance(self.tokens.node(key[1]), graph.Host) else (graph.Task, graph.Block)
            following = range(key[1] + 1, key[1] + 1 + count)
            return [(graph.NODE, token) for token in following if isinstance(self.tokens.node(token), kind)]
        if not count or key[0] != graph.ENTRY or key[2] not in graph.FACT_STORES:
            return ()
        epoch = queued.epoch
        if not epoch.host_names:
            epoch.host_names = list(map(str, list(queued.inventory.hosts)))
            epoch.host_positions = {name: position for position, name in enumerate(epoch.host_names, 1)}
        start = epoch.host_positions.get(key[3], len(epoch.host_names))
        return [(*key[:3], name) for name in epoch.host_names[start : start + count]]

    def _pack(self, key: Optional[Key], contents: Any, blob: bytes) -> Pickled:
        fingerprint = Fingerprint((contents,), graph.REACH) or None
        pickled = Pickled(key, blob, contents, fingerprint)
        self._weight += _weight(pickled)
        return pickled


def _are_twins(facts: Dict[str, Any], others: Dict[str, Any]) -> bool:
    return are_identical(facts.values(), others.values()) and are_identical(facts, others)


def _is_in_use(pickled: Pickled) -> bool:
    """Whether Ansible still has the value. A wrong guess costs only a pickle, or memory until the next sweep."""
    ours = 2 + (pickled.fingerprint is not None)  # the pickle's, its fingerprint's and the argument's
    return sys.getrefcount(pickled.value) > ours


def _weight(pickled: Pickled) -> int:
    return len(pickled.blob) + _PICKLE_OVERHEAD


@functools.lru_cache(maxsize=None)
def _left_behind(cls: type) -> Tuple[Sequence[str], Sequence[str]]:
    deferred = [name for base, names in graph.DEFERRED.items() if issubclass(cls, base) for name in names]
    stores = [name for base, names in graph.STORES.items() if issubclass(cls, base) for name in names]
    return [*deferred, *stores, "_tempfiles", graph.FACT_CACHE], stores
