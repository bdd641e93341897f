"""Searches the plugin folders once for a task, not once for each host."""

import glob
from typing import Any, Dict, List

from ansible.plugins import loader as plugin_loader

from .. import patching
from ..compat.versions import FILTER_SEARCH_HAS_CONTEXT

_found: Dict[Any, Any] = {}


def forget() -> None:
    """Call before each new task: the last may have written a plugin."""
    _found.clear()


class _Glob:
    """Takes the place of the `glob` module in the plugin loader."""

    iglob = staticmethod(glob.iglob)

    @staticmethod
    def glob(pattern: str) -> List[str]:
        if pattern not in _found:
            _found[pattern] = glob.glob(pattern)
        return list(_found[pattern])


def install() -> None:
    patching.replace(plugin_loader, "glob", _Glob, patching.SPEED)

    @patching.wrap(plugin_loader.PluginLoader, "_clear_caches", patching.SPEED)
    def clearing(clear_caches: Any, loader: Any) -> None:
        forget()
        clear_caches(loader)

    if FILTER_SEARCH_HAS_CONTEXT:
        patching.wrap(plugin_loader.Jinja2Loader, "get_with_context", patching.SPEED)(_get_function)


def _get_function(get: Any, loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    """Before it settles for one of Jinja's own filters, Ansible loads all of its own again."""
    if "." in name:
        return get(loader, name, *args, **kwargs)
    result = _found.get((loader, name))
    if result is None:
        result = get(loader, name, *args, **kwargs)
        if result.object is None:
            _found[loader, name] = result
    return result
