"""Turns the attributes of a WorkerProcess into a job, and back."""

import pickle
from typing import Any, Dict, List, Optional, Tuple

from ..eras import ERA
from . import graph
from .library import Library, Parcel
from .shelf import SHELF

_PLAIN = frozenset((bool, int, float, type(None)))
_SHORT_TEXT = 256
# A host's own value is sent with each of its jobs until it is this large, and from then on once a worker.
_LARGE_VALUE = 8 << 10
# Made anew for every task, though they seldom change and are as long as the inventory.
_HOST_LISTS = frozenset(
    """ansible_play_hosts_all ansible_play_hosts ansible_play_batch play_hosts
    ansible_current_hosts ansible_failed_hosts""".split()
)


class JobPacker:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._previous: Dict[str, Any] = {}
        self._host_lists: Dict[str, Tuple[List[str], Parcel]] = {}
        self._inline_sizes: Dict[str, int] = {}  # by host

    def pack(self, worker: Any) -> Tuple[bytes, List[Parcel]]:
        """The job's own pickle, and the parcels that its worker must hold."""
        library = self._library
        library.sweep()
        host, task_vars = worker._host, worker._task_vars
        context = library.value(worker._play_context)
        parcels = [context, *map(library.node, (worker._loader, worker._variable_manager, *_lineage(worker._task)))]
        inline, shared = self._split(task_vars, parcels)
        mirror = task_vars.get("vars")
        unmirrored = None
        if ERA.mirrors(mirror, task_vars):
            inline["vars"] = None
            shared.pop("vars", None)
            unmirrored = [name for name in task_vars if name not in mirror]
        host_attributes = {name: value for name, value in vars(host).items() if name not in graph.DEFERRED_OF_JOB_HOST}
        blob = library.packer.dumps(
            (
                (type(host), host_attributes, library.tokens.of(host)),
                (worker._task, worker._loader, worker._variable_manager),
                (context.key, getattr(worker, "worker_id", None)),
                (inline, shared, unmirrored),
            )
        )
        if len(blob) > self._inline_sizes.get(host.name, 0) + _LARGE_VALUE:
            self._inline_sizes[host.name] = len(blob) - self._shelve_large(worker, inline)
        return blob, parcels

    def _split(self, task_vars: Dict[str, Any], parcels: List[Parcel]) -> Tuple[Dict[str, Any], Dict[str, int]]:
        """Variables to pickle now, with None in the place of those that parcels hold."""
        library, previous = self._library, self._previous
        inline = task_vars.copy()
        shared = {}
        for name, value in task_vars.items():
            kind = type(value)
            if kind in _PLAIN or (kind is str and len(value) < _SHORT_TEXT):
                continue
            if previous.get(name) is value:
                parcel: Optional[Parcel] = library.value(value)
            elif name in _HOST_LISTS and isinstance(value, list):
                parcel = self._host_list(name, value)
            else:
                parcel = library.known_value(value)
            if parcel is not None:
                inline[name] = None
                shared[name] = parcel.serial
                parcels.append(parcel)
        self._previous = task_vars
        return inline, shared

    def _host_list(self, name: str, hosts: List[str]) -> Parcel:
        known = self._host_lists.get(name)
        if known is None or known[0] != hosts:
            blob = self._library.packer.dumps(hosts)
            known = self._host_lists[name] = (hosts[:], self._library.value(hosts, blob))
        return known[1]

    def _shelve_large(self, worker: Any, inline: Dict[str, Any]) -> int:
        """Make parcels of the host's large, lasting values, and return their size."""
        manager, host = worker._variable_manager, worker._host
        shelved = 0
        for lasting in (
            manager._nonpersistent_fact_cache.get(host.name),
            manager._vars_cache.get(host.name),
            host.vars,
        ):
            for name, value in (lasting or {}).items():
                if value is not None and inline.get(name) is value:
                    blob = self._library.packer.dumps(value)
                    if len(blob) >= _LARGE_VALUE:
                        shelved += len(self._library.value(value, blob).blob)
        return shelved


def unpack(blob: bytes) -> Dict[str, Any]:
    host, (task, loader, manager), (context_key, worker_id), (task_vars, shared, unmirrored) = pickle.loads(blob)
    get = SHELF.get
    for name, serial in shared.items():
        task_vars[name] = get((graph.VALUE, serial))
    if unmirrored is not None:
        task_vars["vars"] = ERA.mirror({name: value for name, value in task_vars.items() if name not in unmirrored})
    return {
        "_host": SHELF.stand_in(*host),
        "_task": SHELF.wake(task),
        "_loader": SHELF.wake(loader),
        "_variable_manager": SHELF.wake(manager),
        "_play_context": get(context_key),
        "_task_vars": task_vars,
        "worker_id": worker_id,
    }


def _lineage(task: Any) -> List[Any]:
    """The task and what it inherits from, which results and includes change as the play goes."""
    found = {}
    node = task
    while node is not None:
        attributes = vars(node)
        for related in (node, attributes.get("_role"), attributes.get("_play"), *(attributes.get("_dep_chain") or ())):
            if related is not None:
                found[id(related)] = related
        node = attributes.get("_parent")
    return list(found.values())
