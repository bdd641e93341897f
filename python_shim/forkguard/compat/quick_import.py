"""Imports Ansible in the template, skipping work that the controller has done. Every run waits for this."""

import contextlib
import importlib
import os
import pickle
import sys
import types
from typing import Any

from .. import patching, wire
from . import HAS_INTERNAL_PACKAGE

# Only the command line starts an ssh agent, yet every worker imports this.
_AGENT_LAUNCHER = "ansible._internal._ssh._agent_launch"


class _ImportedWhenUsed(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def prepare() -> None:
    if HAS_INTERNAL_PACKAGE:
        # Ansible's own commands import this first: it switches shared code to controller behaviour.
        importlib.import_module("ansible._internal")
        sys.modules[_AGENT_LAUNCHER] = _ImportedWhenUsed(_AGENT_LAUNCHER)

    from ansible.config.manager import ConfigManager

    # The first file that it reads defines the options.
    @patching.wrap(ConfigManager, "_read_config_yaml_file", patching.SPEED)
    def patch(parse: Any, manager: Any, path: str) -> Any:
        patch.undo()
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            with open(wire.definitions_path(os.environ["ANSIBLE_LOCAL_TEMP"]), "rb") as definitions:
                return pickle.load(definitions)
        return parse(manager, path)
