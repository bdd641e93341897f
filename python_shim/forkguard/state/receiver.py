"""A worker's copy of the controller's objects: loaded on first use, and put back as found after each job."""

import io
import pickle
from typing import Any, Callable, ContextManager, Dict, Iterable, Iterator, MutableMapping, NamedTuple, Optional, Tuple

from ansible.errors import AnsibleError

from .. import patching
from . import graph
from .fingerprint import Fingerprint, Restorer
from .graph import Key

MISSING: Any = object()
_MOST_NEIGHBOURS = 255
_set = object.__setattr__

Pickles = Iterable[Tuple[Key, Any]]


class LeftOut(NamedTuple):
    """The entries that a pickled dictionary lacks, since the task's variables hold the very same values."""

    pickled_names: bytes
    places: bytes  # a flag for each entry of the whole

    def put_back(self, rest: Dict[Any, Any], task_vars: Dict[Any, Any], taken: Dict[bytes, Dict[Any, Any]]) -> Any:
        """`taken` keeps those entries for the next host, which most likely lacks the same."""
        if self.pickled_names not in taken:
            taken[self.pickled_names] = {name: task_vars[name] for name in pickle.loads(self.pickled_names)}
        if not rest:
            return taken[self.pickled_names].copy()
        sources = iter(rest.items()), iter(taken[self.pickled_names].items())
        return dict(map(next, map(sources.__getitem__, self.places)))


class _Item:
    """A pickle (None if there is no such thing, text if it could not be sent) until it is first used."""

    __slots__ = ("blob", "fingerprint", "identities", "unpickler", "value")

    def __init__(self, blob: Any) -> None:
        self.blob = blob
        self.value = MISSING
        self.identities: Any = ()  # of the variables in it, in the controller; or LeftOut
        self.fingerprint: Optional[Fingerprint] = None
        self.unpickler: Optional[pickle.Unpickler] = None


class Ghost:
    """Stands where a node belongs, and turns into it when touched."""

    def __getattribute__(self, name: str) -> Any:
        RECEIVER.wake(self)
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        RECEIVER.wake(self)
        setattr(self, name, value)

    # Python looks these up on the class, so they do not pass through the above.
    def __eq__(self, other: object) -> bool:
        return bool(RECEIVER.wake(self) == other)

    def __hash__(self) -> int:
        return hash(RECEIVER.wake(self))

    def __repr__(self) -> str:
        return repr(RECEIVER.wake(self))

    def __str__(self) -> str:
        return str(RECEIVER.wake(self))


class Receiver:
    def __init__(self) -> None:
        self.pull: Callable[[Key, int], ContextManager[Tuple[Any, Pickles]]] = _no_controller
        self.hand_back: Callable[[str], None] = lambda reason: None
        self._pushed: Dict[Key, _Item] = {}
        self._pulled: Dict[Key, _Item] = {}  # good while the version of inventory and files lasts
        self._short_lived: Dict[Key, _Item] = {}
        self._version: Any = None
        self._nodes: Dict[int, Any] = {}
        self._awake: Dict[int, Tuple[Any, int]] = {}  # by id: the object and its token
        self._stand_ins: Dict[int, Tuple[Any, int]] = {}
        self._touched: Dict[int, Fingerprint] = {}
        self._restorer = Restorer()
        self._misses: Dict[Any, int] = {}
        self.task_vars: Dict[Any, Any] = {}
        self._taken: Dict[bytes, Dict[Any, Any]] = {}
        self.task_identities: Dict[Any, int] = {}
        self._joined: Dict[int, Any] = {}  # by id of an item: its variables, and those replaced by the task's
        self.overlays: Dict[Key, Dict[Any, Any]] = {}

    def stock(self, forget: bool, pickles: Pickles, version: Any) -> None:
        if forget:
            self._pushed.clear()
            self._nodes.clear()
        if forget or version != self._version:
            self._pulled.clear()
            self._version = version
        for key, blob in pickles:
            self._pushed[key] = _Item(blob)

    def unpickle_for_forks(self, key: Key) -> None:
        """If this fails it stays a pickle, and the worker that needs it will say why."""
        try:
            self.get(key, for_forks=True)
        finally:
            self.tidy()

    def get(self, key: Key, for_forks: bool = False) -> Any:
        item = self._pushed.get(key) or self._pulled.get(key) or self._short_lived.get(key) or self._fetch(key)
        if item.blob is not None:
            if isinstance(item.blob, str):
                self.hand_back(item.blob)
                raise AnsibleError("forkguard: %s; set forkguard_mode to watch for this task" % item.blob)
            unpickler = pickle.Unpickler(io.BytesIO(item.blob))
            item.value, item.blob = unpickler.load(), None
            if isinstance(item.identities, LeftOut):
                item.value, item.identities = item.identities.put_back(item.value, self.task_vars, self._taken), ()
            if for_forks:
                # Freeing its temporary objects would leave gaps in many pages, which each fork would fill and so copy.
                item.unpickler = unpickler
            if key not in self._short_lived:
                item.fingerprint = Fingerprint((item.value,), graph.REACH) or None
        if item.fingerprint is not None:
            self._touched[id(item)] = item.fingerprint
        if item.identities and id(item) not in self._joined:
            self._join(item, item.value[1]["vars"] if key[0] == graph.NODE else item.value)
        return item.value

    def _join(self, item: _Item, variables: Dict[Any, Any]) -> None:
        """What is one object in the controller is one here, so a change made in place shows through `hostvars`."""
        own = self.task_identities.get
        same = {name: self.task_vars[name] for name, which in item.identities if which == own(name)}
        self._joined[id(item)] = variables, {name: variables[name] for name in same}
        variables.update(same)

    def node(self, token: int) -> Any:
        ghost = self._nodes.get(token)
        if ghost is None:
            ghost = self._nodes[token] = Ghost()
            _set(ghost, "token", token)
        return ghost

    def wake(self, ghost: Any) -> Any:
        if type(ghost) is Ghost:
            token = object.__getattribute__(ghost, "token")
            cls, attributes = self.get((graph.NODE, token))
            if issubclass(cls, graph.Group):
                attributes[graph.GROUP_VARS] = self.get((graph.ATTRIBUTE, token, graph.GROUP_VARS))
            _set(ghost, "__dict__", attributes)
            _set(ghost, "__class__", cls)
            self._awake[id(ghost)] = (ghost, token)
        return ghost

    def stand_in(self, cls: Any, attributes: Dict[str, Any], token: int) -> Any:
        """A separate object that takes its deferred attributes from a node."""
        instance = cls.__new__(cls)
        vars(instance).update(attributes)
        self._stand_ins[id(instance)] = (instance, token)
        return instance

    def token_of(self, node: Any) -> int:
        return self._awake[id(node)][1]

    def deferred(self, instance: Any, name: str) -> Any:
        known = self._awake.get(id(instance)) or self._stand_ins.get(id(instance))
        return self.get((graph.ATTRIBUTE, known[1], name)) if known else MISSING

    def tidy(self) -> None:
        """Undo whatever the job did to anything that it was given."""
        for variables, own in self._joined.values():
            variables.update(own)
        self._joined, self.task_vars, self._taken = {}, {}, {}
        self._restorer.restore(list(self._touched.values()))
        for awake, token in self._awake.values():
            _set(awake, "__dict__", {"token": token})
            _set(awake, "__class__", Ghost)
        for table in (self._touched, self._awake, self._stand_ins, self._short_lived, self._misses, self.overlays):
            table.clear()

    def _fetch(self, key: Key) -> _Item:
        # A task that keeps asking is probably walking a list, so each answer is four times the last.
        kind = key[:3] if key[0] == graph.ENTRY else key[0]
        neighbours = self._misses.get(kind, 0)
        self._misses[kind] = min(4 * neighbours + 3, _MOST_NEIGHBOURS)
        # The controller sends a pickle once, so no timeout or thread may come between its arrival and its storing.
        with self.pull(key, neighbours) as (answers, pickles):
            self.stock(False, pickles, self._version)
        for pulled, blob, identities in answers:
            short_lived = len(pulled) > 2 and (
                pulled[2] in graph.SHORT_LIVED or blob is None or key[0] == graph.ENTRY_KEYS
            )
            item = self._pushed[blob] if isinstance(blob, tuple) else _Item(blob)
            item.identities = identities
            (self._short_lived if short_lived else self._pulled).setdefault(pulled, item)
        return self._pulled.get(key) or self._short_lived[key]


class Deferred:
    """A class attribute that answers for an instance attribute which stayed in the controller."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        value = MISSING if instance is None else RECEIVER.deferred(instance, self._name)
        if value is MISSING:
            raise AttributeError(self._name)
        return value


class RemoteStore(MutableMapping[Any, Any]):
    """One of the controller's mappings, read an entry at a time. Writes last for the job, as in a fork."""

    def __init__(self, token: int, name: str, prefix: str = "") -> None:
        self.place = (token, name)
        self._prefix = prefix  # of every key here, which the controller's answers go without

    def __reduce__(self) -> Any:
        """In a result or a deep copy, it is its contents."""
        return dict, (dict(self),)

    def __getitem__(self, key: Any) -> Any:
        overlay = RECEIVER.overlays.get(self.place, ())
        name = str(key)[len(self._prefix) :]
        value = overlay[key] if key in overlay else RECEIVER.get((graph.ENTRY, *self.place, name))
        if value is MISSING:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        RECEIVER.overlays.setdefault(self.place, {})[key] = value

    def __delitem__(self, key: Any) -> None:
        self[key] = MISSING

    def __iter__(self) -> Iterator[Any]:
        keys = dict.fromkeys(RECEIVER.get((graph.ENTRY_KEYS, *self.place)))
        keys.update(RECEIVER.overlays.get(self.place, {}))
        return (key for key, value in keys.items() if value is not MISSING)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _no_controller(key: Key, neighbours: int) -> Any:
    raise AnsibleError("forkguard: only a worker can read the controller's objects")


# Pickles name functions, not objects, so a process has one receiver.
RECEIVER = Receiver()


def node(token: int) -> Any:
    return RECEIVER.node(token)


def install_deferred_attributes() -> None:
    for cls, names in (*graph.DEFERRED.items(), (graph.Host, graph.DEFERRED_OF_JOB_HOST)):
        for name in names:
            patching.add(cls, name, Deferred(name), patching.SPAWN)
