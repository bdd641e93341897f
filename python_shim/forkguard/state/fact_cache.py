"""A worker has a fact cache plugin of its own, which reads its files as a fork's would.

Only what the controller's plugin holds in memory crosses, so the shim's thread runs no plugin.
"""

import sys
from typing import Any, Dict, Tuple

from ansible import constants
from ansible.plugins.loader import cache_loader

from ..compat.running import ADAPTER
from ..thirdparty import builtin, origin
from . import graph
from .receiver import RECEIVER, RemoteStore


def memory_of(manager: Any, store: str) -> Tuple[Dict[str, Any], str]:
    """In the controller: the dictionary behind one of the manager's stores, and the prefix of its keys."""
    holder = getattr(manager, store)
    if isinstance(holder, dict):
        return holder, ""
    plugin, prefix = ADAPTER.cache_plugin(holder)
    memory = vars(plugin).get("_cache")
    return memory if isinstance(memory, dict) else {}, prefix


def describe(cache: Any) -> Tuple[str, Dict[str, Any]]:
    """In the controller: the plugin's name, and what it made of its options."""
    if isinstance(cache, dict):  # Ansible's last resort
        return "memory", {}
    plugin = ADAPTER.cache_plugin(cache)[0]
    path = str(origin.file_of(sys.modules.get(type(plugin).__module__)))
    if not builtin.is_reusable("cache", path):
        return constants.CACHE_PLUGIN, {}
    return builtin.short_name(path), {name: vars(plugin)[name] for name in vars(plugin).keys() & _SETTLED}


_SETTLED = {"_cache_dir", "_timeout", "_options"}


class MadeWhenRead:
    """Stands for the variable manager's cache in a worker, until a job first reads it."""

    def __get__(self, manager: Any, owner: Any = None) -> Any:
        if manager is None:
            return self
        token = RECEIVER.token_of(manager)
        name, attributes = RECEIVER.get((graph.ATTRIBUTE, token, graph.FACT_CACHE))
        cache = ADAPTER.fact_cache(cache_loader.get(name))
        plugin, prefix = ADAPTER.cache_plugin(cache)
        vars(plugin).update(attributes)
        if isinstance(vars(plugin).get("_cache"), dict):
            plugin._cache = RemoteStore(token, graph.FACT_CACHE, prefix)
        vars(manager)[graph.FACT_CACHE] = cache
        return cache
