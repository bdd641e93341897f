"""Applies the controller's settings, in the template and in spawned workers."""

import os
import pickle
from typing import Any, Callable, Dict, Iterable, List, Tuple

from .. import speed, wire
from ..compat import ERA
from ..state import descriptors, foreign, plugin_data, settings, shelf
from . import channel
from .plugin_state import PluginState
from .plugin_use import PluginUse


class Inheritance:
    def __init__(self, run_dir: str, controller: int) -> None:
        self.plugin_state = PluginState()
        self.plugin_use = PluginUse(self.plugin_state)
        # Called with the highest number that is about to be taken.
        self.make_room: Callable[[int], None] = lambda highest: None
        self._run_dir = run_dir
        self.serials: Dict[Any, int] = {}
        self._shared: List[int] = []
        self._setters: Dict[str, Callable[[Any], None]] = {name: apply for name, _, apply in settings.SETTINGS}
        self._setters["descriptors"] = self._take_descriptors
        self.plugin_state.install()
        self.plugin_use.install()
        shelf.install_deferred_attributes()
        ERA.use_kernel_locks(run_dir)
        speed.install(in_workers=True)
        # Ansible and its plugins take the parent for the controller, and name persistent connections after it.
        os.getppid = lambda: controller

    def apply(self, parcels: Iterable[Tuple[Any, int, bytes]]) -> bool:
        """Whether anything changed."""
        changed = False
        for key, serial, blob in parcels:
            if self.serials.get(key) == serial:
                continue
            self.serials[key] = serial
            changed = True
            if key[0] == plugin_data.MODULE_DATA:
                self.plugin_state.store(key[1], blob)
            elif key[0] == foreign.CORE_DATA:
                self.plugin_state.store_core_data(blob)
            else:
                self._setters[key[0]](pickle.loads(blob))
            if key[0] == "constants":
                self.plugin_use.core_state.keep_constants()
        return changed

    def _take_descriptors(self, identities: Any) -> None:
        for number in set(self._shared) - {0, 1, 2}:
            os.close(number)
        self._shared = []
        if identities:
            self.make_room(max(identity[0] for identity in identities))
            connection = channel.connect(self._run_dir, wire.DESCRIPTORS, os.getpid())
            self._shared = descriptors.receive(connection, identities)
