"""Sends a task's variables, pickling as few of them as it can."""

import functools
import pickle
from typing import Any, Dict, List, Optional, Tuple

from ansible.vars import clean

from ..compat.running import ADAPTER
from ..speed.facts import KnownFacts, LastCopy
from . import Unfaithful, graph
from .by_identity import ByIdentity
from .fingerprint import Fingerprint
from .receiver import RECEIVER
from .sender import Pickled, Sender
from .sets import SetWatch

_PLAIN = frozenset((bool, int, float, type(None)))
_SHORT_TEXT = 256
# A host's own values go with each of its jobs. From this size they go to each worker once.
_LARGE_VALUE = 16 << 10
# From this size a bundle sheds its large values, so that a new small one does not have them all sent again.
_LARGE_BUNDLE = 128 << 10
# A job's pickle with hardly any variables in it.
_SMALL_JOB = 4 << 10
# From this many parts, copying a value and checking it for changes cost more time and memory than forks do.
_HUGE_VALUE = 100000
# Made anew for every task, though they seldom change and are as long as the inventory.
_HOST_LISTS = frozenset(
    """ansible_play_hosts_all ansible_play_hosts ansible_play_batch play_hosts
    ansible_current_hosts ansible_failed_hosts""".split()
)

Variables = Dict[str, Any]


class _OwnValues:
    """The values that one host keeps from task to task, pickled together."""

    def __init__(self) -> None:
        self.values: Variables = {}
        self.blob = b""
        self.fingerprint: Optional[Fingerprint] = None
        self.pickled: Optional[Pickled] = None
        # Bytes pickled for want of a newer bundle. Once they would have paid for one, the next job makes it.
        self.wasted = 0
        self.candidates: Variables = {}


class VariablePacker:
    def __init__(self, sender: Sender, sets: SetWatch) -> None:
        self._sender = sender
        self._sets = sets
        self._previous: Variables = {}
        self._host_lists: Dict[str, Tuple[List[str], Pickled]] = {}
        self._own: Dict[str, _OwnValues] = {}
        self._huge = ByIdentity()

    def pack(self, host: str, variables: Variables, pickles: List[Pickled], may_fork: bool) -> Tuple[Any, ...]:
        """What `unpack` needs. Adds the pickles that it refers to."""
        rest = {
            name: value
            for name, value in variables.items()
            if type(value) not in _PLAIN and (type(value) is not str or len(value) > _SHORT_TEXT)
        }
        unmirrored = None
        if ADAPTER.mirrors(variables.get("vars"), variables):
            unmirrored = list(variables.keys() - rest.pop("vars").keys())
        facts = self._take_facts(rest)
        own = self._own.get(host)
        if own is not None and own.candidates:
            self._bundle(own, rest)
        bundled = _take_bundled(own, rest)
        shared = self._take_shared(rest, pickles)
        if may_fork:
            self._refuse_huge_values(rest)
        # Every name keeps its place, since plugins see the order.
        inline = variables.copy()
        inline.update(dict.fromkeys([*shared, *bundled, *(facts[1] + facts[2] if facts else ())]))
        if facts:
            inline["ansible_facts"] = None
        if unmirrored is not None:
            inline["vars"] = None
        blob = self._sender.packer.dumps(inline)
        if len(blob) > _SMALL_JOB and rest:
            own = self._own.setdefault(host, _OwnValues())
            own.wasted += len(blob) - _SMALL_JOB
            if own.wasted > len(own.blob):
                own.candidates = {**own.values, **rest}
        bundle = None
        if own and bundled:
            bundle = bundled, own.pickled.key if own.pickled else own.blob
            pickles += [own.pickled] if own.pickled else []
        return blob, shared, bundle, facts, unmirrored

    def _refuse_huge_values(self, rest: Variables) -> None:
        # The inventory's lists of names are cheap for their length, and come with many jobs.
        suspects = {name: value for name, value in rest.items() if name != "groups"}
        # One walk both counts their parts and notices a set.
        count_parts = functools.partial(self._sets.look_in, most=_HUGE_VALUE)
        if any(map(self._huge.get, suspects.values())) or count_parts([suspects]) > _HUGE_VALUE:
            for name, value in suspects.items():
                if self._huge.get(value) or count_parts([value]) > _HUGE_VALUE:
                    self._huge.put(value, True)
                    self._previous = {}  # or the next job would take it for a shared value
                    raise Unfaithful("variable %s, which is very large" % name)

    def _take_facts(self, rest: Variables) -> Optional[Tuple[bytes, List[str], List[str]]]:
        """The facts, and the names of those that are variables too, unmarked and marked."""
        # A callback may have changed them since Ansible copied them for this task.
        known = KnownFacts.of(LastCopy.facts) if rest.get("ansible_facts") is LastCopy.namespaced else None
        if known is None:
            return None
        known.pickled = known.pickled or self._sender.packer.dumps(LastCopy.facts)
        del rest["ansible_facts"]
        marked_ids = set(map(id, LastCopy.promoted))
        unmarked: List[str] = []
        marked: List[str] = []
        for name, fact in LastCopy.cleaned.items():
            value = rest.get(name)
            if value is None:
                continue
            if id(value) in marked_ids or value is fact:
                (marked if id(value) in marked_ids else unmarked).append(name)
                del rest[name]
        return known.pickled, unmarked, marked

    def _take_shared(self, rest: Variables, pickles: List[Pickled]) -> Dict[str, int]:
        sender, previous = self._sender, self._previous
        self._previous = rest.copy()
        shared = {}
        for name, value in self._previous.items():
            if previous.get(name) is value:
                pickled: Optional[Pickled] = sender.value(value)
            elif name in _HOST_LISTS and isinstance(value, list):
                pickled = self._host_list(name, value)
            else:
                pickled = sender.known_value(value)
            if pickled is not None:
                del rest[name]
                shared[name] = pickled.serial
                pickles.append(pickled)
        return shared

    def _host_list(self, name: str, hosts: List[str]) -> Pickled:
        known = self._host_lists.get(name)
        if known is None or known[0] != hosts:
            known = self._host_lists[name] = (hosts[:], self._sender.value(hosts))
        return known[1]

    def _bundle(self, own: _OwnValues, rest: Variables) -> None:
        sender = self._sender
        own.values = {
            name: value
            for name, value in own.candidates.items()
            if rest.get(name) is value and sender.known_value(value) is None
        }
        if len(own.blob) + own.wasted > _LARGE_BUNDLE:
            for name, value in list(own.values.items()):
                blob = sender.packer.dumps(value)
                if len(blob) >= _LARGE_VALUE:
                    sender.value(own.values.pop(name), blob)
        own.candidates, own.wasted = {}, 0
        own.blob = sender.packer.dumps(own.values)
        own.pickled = sender.value(own.values, own.blob) if len(own.blob) >= _LARGE_VALUE else None
        own.fingerprint = own.pickled.fingerprint if own.pickled else Fingerprint((own.values,), graph.REACH)


def _take_bundled(own: Optional[_OwnValues], rest: Variables) -> List[str]:
    if own is None or own.fingerprint is None or not own.fingerprint.holds():
        return []
    names = [name for name, value in own.values.items() if rest.get(name) is value]
    for name in names:
        del rest[name]
    return names


def unpack(blob: bytes, shared: Dict[str, int], bundle: Any, facts: Any, unmirrored: Optional[List[str]]) -> Variables:
    variables: Variables = pickle.loads(blob)
    get = RECEIVER.get
    for name, serial in shared.items():
        variables[name] = get((graph.VALUE, serial))
    if bundle:
        names, packed = bundle
        values = pickle.loads(packed) if isinstance(packed, bytes) else get(packed)
        variables.update({name: values[name] for name in names})
    if facts:
        values, unmarked, marked = pickle.loads(facts[0]), facts[1], facts[2]
        variables.update(clean.namespace_facts(values))
        variables.update({name: values[name] for name in unmarked})
        variables.update({name: ADAPTER.promote_fact(values[name]) for name in marked})
    LastCopy.promoted = []
    if unmirrored is not None:
        mirrored = variables.copy()
        for name in unmirrored:
            del mirrored[name]
        variables["vars"] = ADAPTER.mirror(mirrored)
    return variables
