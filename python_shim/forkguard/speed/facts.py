"""The one cache of facts. For every task, Ansible decodes or marks a host's facts, copies them twice, and checks
every name in them again."""

import functools
from operator import itemgetter, methodcaller
from typing import Any, Callable, Dict, List, Optional, Tuple

from ansible.plugins.loader import connection_loader
from ansible.vars import clean, manager

from .. import patching
from ..state.by_identity import ByIdentity
from ..state.fingerprint import CONTAINERS_ONLY, Fingerprint
from .parsed import Parsed

# For this version's subclasses of dict, whose own `copy` is slow.
QUICK_COPIES: Dict[type, Any] = {dict: dict.copy}
# A persistent cache's entries. Known by their text, which a worker gets anew with each job.
DECODED = Parsed()
_own_copy = methodcaller("copy")
_whole_slice = itemgetter(slice(None))
_marked = ByIdentity()
_known = ByIdentity()


class LastCopy:
    """What get_vars made of a host's facts the last time, so that a job can send the facts alone."""

    facts: Any = None
    namespaced: Any = None
    cleaned: Dict[str, Any] = {}
    # Cleaned facts after Ansible marked them for use as top-level variables.
    promoted: List[Any] = []


class KnownFacts:
    """What Ansible made of a host's facts, which it would make again for as long as they stay the same."""

    def __init__(self, facts: Dict[str, Any], short_names: List[str]) -> None:
        self.short_names = short_names
        self.pickled = b""
        # The internal names that cleaning left out, by the connection plugins' folders: each plugin reserves names.
        self.left_out: Dict[Tuple[str, ...], List[str]] = {}
        self._fingerprint = Fingerprint((facts.copy(),), CONTAINERS_ONLY)
        # Every container inside: the number of its parent, its key there, how to copy it, and itself.
        self._nested: List[Tuple[int, Any, Any, Any]] = []
        parents: List[Any] = [facts]
        for number, parent in enumerate(parents):
            for key, item in parent.items() if isinstance(parent, dict) else enumerate(parent):
                if isinstance(item, (dict, list)):
                    self._nested.append((number, key, _copier(item), item))
                    parents.append(item)

    @staticmethod
    def of(facts: Any) -> Optional["KnownFacts"]:
        """None if they have changed since."""
        memory: Optional[KnownFacts] = _known.get(facts)
        return memory if memory is not None and memory._fingerprint.holds((facts.copy(),)) else None

    def copy(self, facts: Dict[str, Any]) -> Dict[str, Any]:
        copies = [facts.copy()]
        for parent, key, copy, container in self._nested:
            copied = copies[parent][key] = copy(container)
            copies.append(copied)
        return copies[0]


def marked(stored: Dict[str, Any], mark: Callable[[Any], Any]) -> Any:
    facts, fingerprint = _marked.get(stored) or (None, None)
    if fingerprint is None or not fingerprint.holds((stored.copy(),)):
        facts = mark(stored)
        _marked.put(stored, (facts, Fingerprint((stored.copy(), facts), CONTAINERS_ONLY)))
    return facts


def install() -> None:
    patching.replace(manager, "namespace_facts", _namespace, patching.SPEED)
    patching.replace(manager, "clean_facts", _clean, patching.SPEED)


@functools.wraps(clean.namespace_facts)
def _namespace(facts: Any) -> Any:
    memory = KnownFacts.of(facts)
    if memory is not None:
        namespaced = dict(zip(memory.short_names, memory.copy(facts).values()))
    else:
        namespaced = clean.namespace_facts(facts)["ansible_facts"]
        if type(facts) is dict and facts:
            # Two facts may have one short name.
            _known.put(facts, KnownFacts(facts, list(namespaced)) if len(namespaced) == len(facts) else None)
    LastCopy.facts, LastCopy.namespaced = facts, namespaced
    LastCopy.cleaned, LastCopy.promoted = {}, []
    return {"ansible_facts": namespaced}


@functools.wraps(clean.clean_facts)
def _clean(facts: Any) -> Any:
    """get_vars calls this right after the above, which has checked that the facts are as known."""
    if type(facts) is dict and not facts:
        return {}
    memory = _known.get(facts)
    if memory is None or facts is not LastCopy.facts:
        return clean.clean_facts(facts)
    folders = tuple(connection_loader._extra_dirs)
    if folders in memory.left_out:
        cleaned = memory.copy(facts)
        for name in memory.left_out[folders]:
            del cleaned[name]
    else:
        cleaned = clean.clean_facts(facts)
        internal = [name for name in facts if str(name).startswith("_ansible_")]
        if cleaned != {name: value for name, value in facts.items() if name not in internal}:
            return cleaned
        memory.left_out[folders] = internal
    LastCopy.cleaned = cleaned
    return cleaned


def _copier(container: Any) -> Any:
    return QUICK_COPIES.get(type(container), _own_copy) if isinstance(container, dict) else _whole_slice
