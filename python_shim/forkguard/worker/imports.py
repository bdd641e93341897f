"""Makes up for the modules that the controller has imported and a spawned worker has not, and the reverse."""

import contextlib
import importlib
import re
import sys
import traceback
import types
import warnings
from typing import Any, List

from ansible.utils.display import Display

from .. import patching
from ..state.imported import IMPORTED
from .gate import Gate

# The command line's, the plugin loader's and the shim's own.
_NOT_FOR_PLUGINS = re.compile(r"ansible\.(cli|galaxy|plugins\.\w+\.)|ansible_|mitogen|forkguard|h2|hpack|hyperframe|__")
_COLLECTION = re.compile(r"ansible_collections\.(?!ansible\.builtin\b)\w+\.\w+")


def install(gate: Gate) -> None:
    @patching.wrap(warnings, "showwarning", patching.SPAWN)
    def show(stock: Any, *args: Any, **kwargs: Any) -> None:
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>")
        importing = next(frames).f_globals.get("__name__")
        # The controller has given this warning, and a fork would not import the module again.
        if importing == "__main__" or importing not in IMPORTED.names:
            gate.is_spent = gate.outbox is not None  # Python gives a warning once in each process
            stock(*args, **kwargs)

    class Main(types.ModuleType):
        """Old plugins take things from the controller's script."""

        def __getattr__(self, name: str) -> Any:
            if name == "__file__" and IMPORTED.main_file:
                return IMPORTED.main_file
            if name in IMPORTED.main_names:
                if name == "display":
                    return Display()
                if gate.terms.may_fork:
                    gate.hand_back("a plugin that reads __main__.%s" % name)
            raise AttributeError(name)

    sys.modules["forkguard_template"], sys.modules["__main__"] = sys.modules["__main__"], Main("__main__")


def lacking() -> List[str]:
    """A plugin may count on a submodule, such as logging.handlers, that it does not import itself."""
    return sorted(name for name in IMPORTED.names.difference(sys.modules) if not _NOT_FOR_PLUGINS.match(name))


def catch_up(names: List[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def forget_own_collections() -> None:
    """A fork reads a collection's routing afresh, unless the controller has read it."""
    for collection in list(filter(None, map(_COLLECTION.match, sys.modules.keys() - IMPORTED.names))):
        if collection.group() not in IMPORTED.names:
            del sys.modules[collection.string]
