"""Ansible lists `host_vars` and `group_vars` once, so `hostvars` must not show a file that a task added since."""

import importlib
import sys
from typing import Any, Dict

from ..compat.running import ADAPTER
from ..thirdparty import origin

_PLUGIN = "ansible.plugins.vars.host_group_vars"


class _Listing:
    copies: Dict[str, Any] = {}


def _caches() -> Dict[str, Any]:
    module = sys.modules.get(_PLUGIN)
    if origin.of_file(origin.file_of(module)) != origin.CORE:
        return {}
    return ADAPTER.vars_plugin_caches(module)


def _has_grown() -> bool:
    return any(len(cache) != len(_Listing.copies.get(name, ())) for name, cache in _caches().items())


def take_listing() -> None:
    """In the controller, once for a task: it grows with each host of the first."""
    if _has_grown():
        _Listing.copies = {name: cache.copy() for name, cache in _caches().items()}


def listing() -> Dict[str, Any]:
    return _Listing.copies


def set_listing(copies: Dict[str, Any]) -> None:
    _Listing.copies = copies
    if copies:
        importlib.import_module(_PLUGIN)
    _restore()


def forget_own_searches() -> None:
    if _has_grown():
        _restore()


def _restore() -> None:
    for name, cache in _caches().items():
        cache.clear()
        cache.update(_Listing.copies.get(name, ()))
