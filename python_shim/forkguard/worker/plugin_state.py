"""Puts the controller's plugin data into each module once a worker has imported it."""

import collections
import importlib
import importlib.util
import os
import pickle
import sys
from typing import Any, Dict, Optional, Set

from ..state import Unfaithful, origin
from ..state.pickling import Tokens
from ..state.plugin_data import WHOLE, Carried, data_packer

_ABSENT: Any = object()


class PluginState:
    def __init__(self) -> None:
        self.active = False  # never in the template, whose modules stay as imported
        self._blobs: Dict[str, bytes] = {}
        self._pending: Set[str] = set()
        self._core_data: Dict[str, Dict[str, Dict[str, Any]]] = {}  # by module and class
        self._packer = data_packer(Tokens())

    def install(self) -> None:
        bootstrap: Any = importlib._bootstrap
        load = bootstrap._load_unlocked

        def loading(spec: Any) -> Any:
            module = load(spec)
            self.after_import(spec.name)
            return module

        bootstrap._load_unlocked = loading
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[Any]:
        """The last resort for a module that the controller loaded by its file name."""
        if name not in self._blobs:
            return None
        file, is_package, _ = pickle.loads(self._blobs[name])
        return importlib.util.spec_from_file_location(
            name, file, submodule_search_locations=[os.path.dirname(file)] if is_package else None
        )

    def store(self, name: str, blob: bytes) -> None:
        self._blobs[name] = blob
        self._pending.add(name)

    def store_core_data(self, blob: bytes) -> None:
        self._core_data = {}
        for (module, owner), values in pickle.loads(blob).items():
            self._core_data.setdefault(module, {})[owner] = values
        for module in self._core_data:
            self._set_core_data(module)

    def after_import(self, name: str) -> None:
        self._set_core_data(name)
        if self.active and name in self._pending and name in sys.modules:
            self._pending.remove(name)
            path, _, data = pickle.loads(self._blobs[name])
            module = sys.modules[name]
            if origin.file_of(module) == path:
                for (owner, attribute), carried in data.items():
                    self._set_attribute(vars(module).get(owner) if owner else module, attribute, carried)

    def catch_up(self) -> None:
        """Before third-party code runs: bring the modules that are already here up to date."""
        for name in list(self._pending):
            self.after_import(name)

    def _set_core_data(self, name: str) -> None:
        module = sys.modules.get(name)
        for owner, values in self._core_data.get(name, {}).items() if module is not None else ():
            target = vars(module).get(owner) if owner else module
            for attribute, value in values.items():
                if target is not None and vars(target).get(attribute, _ABSENT) != value:
                    setattr(target, attribute, _replace(vars(target).get(attribute), value))

    def _set_attribute(self, target: Any, name: str, carried: Carried) -> None:
        if target is not None:
            own = vars(target).get(name, _ABSENT)
            merged = self._merge(own, carried)
            if merged is not own:
                setattr(target, name, merged)

    def _merge(self, own: Any, carried: Carried) -> Any:
        form, content = carried
        if form == WHOLE:
            return own if self._same(own, content) else _replace(own, pickle.loads(content))
        parts = own if isinstance(own, dict) else getattr(own, "__dict__", None)
        for pickled_key, part in content.items() if isinstance(parts, dict) else ():
            key = pickle.loads(pickled_key)
            merged = self._merge(parts.get(key, _ABSENT), part)  # type: ignore[union-attr]
            if merged is not _ABSENT:
                parts[key] = merged  # type: ignore[index]
        return own

    def _same(self, own: Any, blob: bytes) -> bool:
        try:
            return own is not _ABSENT and self._packer.dumps(own) == blob
        except Unfaithful:
            return False


def _replace(own: Any, new: Any) -> Any:
    """In place where possible, since other modules and closures hold the same object."""
    if type(own) is not type(new):
        return new
    if isinstance(own, (dict, set)):
        own.clear()
        own.update(new)
    elif isinstance(own, (list, collections.deque)):
        own.clear()
        own.extend(new)
    elif isinstance(getattr(own, "__dict__", None), dict) and origin.is_foreign(
        origin.file_of(sys.modules.get(type(own).__module__))
    ):
        if isinstance(own, (str, bytes, int, float, tuple)) or own is new:
            return new
        _replace(vars(own), vars(new))
    else:
        return new
    return own
