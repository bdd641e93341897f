"""Ansible copies a host's facts twice for every task, and checks every name in them again."""

import functools
from operator import is_, methodcaller
from typing import Any, Dict, List, Tuple

from ansible.plugins.loader import connection_loader
from ansible.vars import clean, manager

from ..state.fingerprint import Reach

_MOST_HOSTS = 20000
# For this version's subclasses of dict, whose own `copy` is slow.
QUICK_COPIES: Dict[type, Any] = {dict: dict.copy}
_own_copy = methodcaller("copy")
_MAY_NEST = Reach(lambda cls: False)


class LastCopy:
    """What get_vars made of a host's facts the last time, so that a job can send the facts alone."""

    facts: Any = None
    namespaced: Any = None
    cleaned: Dict[str, Any] = {}
    # Cleaned facts after Ansible marked them for use as top-level variables.
    promoted: List[Any] = []


def install() -> None:
    clean.module_response_deepcopy = deep_copy
    manager.clean_facts = _skipping_known(clean.clean_facts)

    @functools.wraps(clean.namespace_facts)
    def namespacing(facts: Any) -> Any:
        namespaced = clean.namespace_facts(facts)
        LastCopy.facts, LastCopy.namespaced = facts, namespaced["ansible_facts"]
        LastCopy.cleaned, LastCopy.promoted = {}, []
        return namespaced

    manager.namespace_facts = namespacing


def deep_copy(value: Any) -> Any:
    """As module_response_deepcopy, but a container of scalars is copied without a loop in Python."""
    if isinstance(value, dict):
        copy = QUICK_COPIES.get(type(value), _own_copy)(value)
        if any(map(_MAY_NEST.__getitem__, map(type, copy.values()))):
            for key, item in copy.items():
                if isinstance(item, (dict, list)):
                    copy[key] = deep_copy(item)
        return copy
    if isinstance(value, list):
        items = value[:]
        for index, item in enumerate(items):
            if isinstance(item, (dict, list)):
                items[index] = deep_copy(item)
        return items
    return value


def _skipping_known(clean_facts: Any) -> Any:
    # By id of a host's facts: all that they held, when Ansible only left out these internal names.
    known: Dict[int, Tuple[List[Any], List[str]]] = {}

    @functools.wraps(clean_facts)
    def cleaning(facts: Any) -> Any:
        if type(facts) is not dict:
            return clean_facts(facts)
        if not facts:
            return {}
        # Each connection plugin reserves the names that begin with its own.
        contents = [*facts, *facts.values(), *connection_loader._extra_dirs]
        before, left_out = known.get(id(facts), ((), ()))
        if len(before) == len(contents) and all(map(is_, before, contents)):
            cleaned = deep_copy(facts)
            for name in left_out:
                del cleaned[name]
        else:
            cleaned = clean_facts(facts)
            internal = [name for name in facts if str(name).startswith("_ansible_")]
            if cleaned != {name: value for name, value in facts.items() if name not in internal}:
                return cleaned
            if len(known) >= _MOST_HOSTS:
                known.clear()
            known[id(facts)] = (contents, internal)
        if facts is LastCopy.facts:
            LastCopy.cleaned = cleaned
        return cleaned

    return cleaning
