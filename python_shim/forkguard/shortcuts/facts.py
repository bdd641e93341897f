"""Ansible copies a host's facts twice for every task, and checks every name in them again."""

import functools
from operator import is_
from typing import Any, Dict, List, Tuple

from ansible.plugins.loader import connection_loader
from ansible.vars import clean, manager

from ..state.fingerprint import Reach

_MOST_HOSTS = 20000
_MAY_NEST = Reach(lambda cls: False)


def install() -> None:
    clean.module_response_deepcopy = deep_copy
    manager.clean_facts = _skipping_known(clean.clean_facts)


def deep_copy(value: Any) -> Any:
    """As module_response_deepcopy, but a container of scalars is copied without a loop in Python."""
    if isinstance(value, dict):
        copy = value.copy()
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
    # By id of a host's facts: all that they held when Ansible found nothing to remove.
    known: Dict[int, Tuple[List[Any], int]] = {}

    @functools.wraps(clean_facts)
    def cleaning(facts: Any) -> Any:
        if type(facts) is not dict:
            return clean_facts(facts)
        # Each connection plugin reserves the names that begin with its own.
        folders = len(connection_loader._extra_dirs)
        contents = [*facts, *facts.values()]
        before = known.get(id(facts)) if facts else ([], folders)
        if (
            before is not None
            and before[1] == folders
            and len(before[0]) == len(contents)
            and all(map(is_, before[0], contents))
        ):
            return deep_copy(facts)
        cleaned = clean_facts(facts)
        if cleaned == facts:
            if len(known) >= _MOST_HOSTS:
                known.clear()
            known[id(facts)] = (contents, folders)
        return cleaned

    return cleaning
