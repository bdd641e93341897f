"""Follows the third-party code in the controller: its data, its patches, and what is worth importing early."""

import pickle
import sys
import types
from typing import Any, Dict, Iterator, List, Set, Tuple

from ansible.plugins.loader import get_all_plugin_loaders

from . import Unfaithful, origin
from .library import Parcel
from .patches import Patches
from .pickling import Tokens
from .plugin_data import ModuleData, data_packer

CORE_DATA = "core data"
_RUN_IN_WORKERS = frozenset(name + "_loader" for name in "action connection lookup filter test become shell".split())

Preload = Tuple[str, str, str, str]  # module name, path, loader, plugin name


class ForeignCode:
    def __init__(self, tokens: Tokens) -> None:
        self._packer = data_packer(tokens)
        self._module_count = 0
        self._known: Set[str] = set()
        self._data: Dict[str, ModuleData] = {}
        self._patches = Patches()
        self._core_data: Any = None
        self._core_parcel: List[Parcel] = []
        self._current: Tuple[Parcel, ...] = ()
        self.preloads: List[Preload] = []

    def __bool__(self) -> bool:
        return bool(self._data)

    def read(self, new_task: bool) -> Tuple[Parcel, ...]:
        """Raises Unfaithful if a spawned worker would miss something. Gives the same tuple until anything changes."""
        imported = len(sys.modules) != self._module_count
        if imported:
            self._module_count = len(sys.modules)
            self._find_modules()
        if not self._data:
            return ()
        if imported or new_task:
            self._scan_patches()
        if self._patches.patch:
            raise Unfaithful(self._patches.patch)
        parcels = (*self._core_parcel, *[data.parcel() for data in self._data.values()])
        if parcels != self._current:
            self._current = parcels
        return self._current

    def _scan_patches(self) -> None:
        self._patches.scan()
        if self._patches.settings != self._core_data:
            blob = self._packer.dumps(self._patches.settings)
            self._core_data, self._core_parcel = pickle.loads(blob), [Parcel((CORE_DATA,), blob)]

    def _find_modules(self) -> None:
        loaded_by = {
            id(module): name
            for name, loader in get_all_plugin_loaders()
            for module in list(loader._module_cache.values())
            if origin.is_foreign(origin.file_of(module))
        }
        for name, module in list(sys.modules.items()):
            if name in self._known:
                continue
            self._known.add(name)
            path = origin.file_of(module)
            loader = loaded_by.get(id(module))
            if (
                not path
                or not path.endswith(".py")
                or name in ("__main__", "__mp_main__", "sitecustomize", "usercustomize")
            ):
                continue
            if loader is None and origin.of_file(path) != origin.PLUGIN:
                continue
            # Tasks do not run callbacks, inventories or caches, which are full of sockets and files.
            controller_side = (loader or "action_loader") not in _RUN_IN_WORKERS or ".plugins.callback." in name
            self._data[name] = ModuleData(name, module, self._packer, needed_whole=not controller_side)
            if loader in _RUN_IN_WORKERS:
                self.preloads = [*self.preloads, (name, path, "", "")]
            for library_name, library in _libraries_used_by(module):
                self._data.setdefault(library_name, ModuleData(library_name, library, self._packer, needed_whole=False))


def _libraries_used_by(module: Any) -> Iterator[Tuple[str, Any]]:
    for value in list(vars(module).values()):
        cls = type(value)
        if not issubclass(cls, types.ModuleType):
            value = sys.modules.get(
                str(value.__module__ if issubclass(cls, (type, types.FunctionType)) else cls.__module__)
            )
        path = origin.file_of(value)
        if path and path.endswith(".py") and origin.of_file(path) == origin.LIBRARY:
            yield vars(value)["__name__"], value
