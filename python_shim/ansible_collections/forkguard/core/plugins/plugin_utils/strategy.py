"""Makes a guarded strategy out of one of Ansible's."""

import importlib
from typing import Any

from ansible_collections.forkguard.core.plugins.plugin_utils import shim


def guarded(name: str) -> type:
    stock: Any = importlib.import_module("ansible.plugins.strategy." + name).StrategyModule

    class StrategyModule(stock):
        FORKGUARD = True

        def __init__(self, tqm: Any) -> None:
            shim.activate(every_play=False)
            super().__init__(tqm)

        def run(self, iterator: Any, play_context: Any) -> Any:
            # Ansible's debugger knows the linear strategy by its name.
            iterator._play.strategy = name
            return super().run(iterator, play_context)

    return StrategyModule
