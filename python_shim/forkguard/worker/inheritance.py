"""Applies the controller's settings, in the template and in spawned workers."""

import os
import pickle
import sys
from typing import Any, Callable, Dict, Iterable, List, Set, Tuple

from .. import patching, speed, wire
from ..compat.running import ADAPTER
from ..state import descriptors, fact_cache, graph, receiver, settings
from ..thirdparty import changes
from . import channel, imports
from .gate import Gate
from .plugins import Plugins


class Inheritance:
    def __init__(self, run_dir: str, controller: int) -> None:
        self.gate = Gate()
        self.gate.before_foreign_code = self._import_what_the_controller_has
        self.plugins = Plugins(self.gate, lambda name: self.compare({name}))
        # Called with the highest number that is about to be taken.
        self.make_room: Callable[[int], None] = lambda highest: None
        self.serials: Dict[Any, int] = {}
        self.installs = 0
        self._run_dir = run_dir
        self._shared: List[int] = []
        self.outline: changes.Outline = {}
        self._compared: Set[str] = set()
        self._agreed: Any = None  # the number of modules, and the outline's serial, when all last agreed
        self._setters: Dict[str, Callable[[Any], None]] = {name: apply for name, _, apply in settings.SETTINGS}
        self._setters.update(descriptors=self._take_descriptors, outline=self._take_outline, installs=self._count)
        imports.install(self.gate)
        receiver.install_deferred_attributes()
        patching.add(graph.VariableManager, graph.FACT_CACHE, fact_cache.MadeWhenRead(), patching.SPAWN)
        # Ansible and its plugins take the parent for the controller, and name persistent connections after it.
        patching.replace(os, "getppid", lambda: controller, patching.SPAWN)
        ADAPTER.use_kernel_locks()
        speed.install_in_workers(lambda: self.gate.is_spent)

    def apply(self, pickles: Iterable[Tuple[Any, int, bytes]]) -> bool:
        """Whether anything changed."""
        changed = False
        for key, serial, blob in pickles:
            if self.serials.get(key) != serial:
                self.serials[key], changed = serial, True
                self._setters[key[0]](pickle.loads(blob))
                if key[0] == "constants":
                    self.plugins.core_state.keep_constants()
        return changed

    def compare(self, modules: Any = None) -> None:
        """Hand the job back unless these modules, or else all, are as the controller has them."""
        # In a fresh worker, merely looking through them would copy many of the template's pages.
        if modules is None and self._agreed == (len(sys.modules), self.serials.get(("outline",))):
            return
        is_all, modules = modules is None, (modules or sys.modules.keys()) - self._compared
        difference = changes.first_difference(self.outline, modules)
        if difference is None:
            self._compared |= modules
            self._agreed = (len(sys.modules), self.serials.get(("outline",))) if is_all else self._agreed
        else:
            self.gate.hand_back("%s is not as Ansible first sets it" % changes.title(*difference), difference)

    def _take_outline(self, outline: changes.Outline) -> None:
        self._compared -= {place[0] for place in outline if outline[place] != self.outline.get(place)}
        self.outline = outline

    def _count(self, installs: int) -> None:
        self.installs = installs

    def _import_what_the_controller_has(self) -> None:
        names = imports.lacking()
        imports.catch_up(names)
        self.plugins.on_loaded(*((name, "", "", "") for name in names))

    def _take_descriptors(self, identities: Any) -> None:
        for number in set(self._shared) - {0, 1, 2}:
            os.close(number)
        self._shared = []
        if identities:
            self.make_room(max(identity[0] for identity in identities))
            connection = channel.connect(self._run_dir, wire.DESCRIPTORS, os.getpid())
            self._shared = descriptors.receive(connection, identities)
