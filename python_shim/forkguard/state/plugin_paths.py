"""Where plugins are: a worker starts each task knowing what the controller has found, and no more."""

import os
import pickle
import sys
from collections import defaultdict
from typing import Any, Dict, List, NamedTuple, Optional, Set

from ansible.plugins.loader import Jinja2Loader, get_all_plugin_loaders

from .. import wire
from ..speed import plugin_search, templates
from ..thirdparty import origin
from .imported import IMPORTED

LOADERS = [loader for _, loader in get_all_plugin_loaders()]


class PathsReader:
    """In the controller: each loader's folders, and what it has found in them."""

    def __init__(self) -> None:
        self._signs: List[Any] = [None] * len(LOADERS)
        self._states: List[Any] = [None] * len(LOADERS)

    def __call__(self) -> List[Any]:
        for index, loader in enumerate(LOADERS):
            signs = loader._extra_dirs[:], loader.config[:], loader._paths is not None, len(loader._searched_paths)
            if signs != self._signs[index]:
                found = loader._paths, loader._searched_paths, dict(loader._plugin_path_cache)
                self._signs[index], self._states[index] = signs, (*signs[:2], wire.dumps(found))
        return self._states[:]


class _Found(NamedTuple):
    paths: Optional[List[Any]]
    searched: Set[str]
    files: Dict[str, Dict[str, Any]]


_states: Dict[Any, Any] = {}
_found: Dict[Any, _Found] = {}


def set_paths(states: List[Any]) -> None:
    for loader, state in zip(LOADERS, states):
        if _states.get(loader) == state:
            continue
        _states[loader] = extra, configured, found = state
        if (loader._extra_dirs, loader.config) != (extra, configured):
            loader._extra_dirs, loader.config = extra[:], configured[:]
            _clear(loader)
        # Ansible loads its vars plugins when it finds that their loader has not searched yet.
        if loader.subdir != "vars_plugins":
            _found[loader] = _Found(*pickle.loads(found))
            _restore(loader)


def forget_own_searches() -> None:
    """In a worker, before a new task: the last may have written or changed a plugin in one of the user's folders."""
    plugin_search.forget()
    for loader, found in _found.items():
        has_searched = loader._paths is not None and (
            found.paths is None or loader._searched_paths != found.searched or isinstance(loader, Jinja2Loader)
        )
        if has_searched and any(map(os.path.isdir, (*loader._extra_dirs, *loader.config))):
            _clear(loader)
            _restore(loader)


def _clear(loader: Any) -> None:
    for module in loader._module_cache.values():
        name = module.__name__
        # A file of filters is loaded whether or not the task uses one.
        if (
            name.startswith(loader.package)
            and name not in IMPORTED.plugin_files
            and origin.is_foreign(origin.file_of(module))
        ):
            sys.modules.pop(name, None)
    loader._clear_caches()
    if isinstance(loader, Jinja2Loader):
        templates.forget()


def _restore(loader: Any) -> None:
    found = _found[loader]
    loader._paths, loader._searched_paths = found.paths, found.searched.copy()
    # Not in place: the loaders of modules and of module_utils start with one table between them.
    loader._plugin_path_cache = defaultdict(dict, {suffix: files.copy() for suffix, files in found.files.items()})
