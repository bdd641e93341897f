"""Acts when a module of Ansible has been imported, for `forkguard run` and for forkguard.pth."""

import contextlib
import os
import sys
from typing import Any, Callable, Dict

_SETTINGS = "ansible.constants"


class _Watcher:
    """A finder that only has the other finders' loader call back, once for each module."""

    def __init__(self, actions: Dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._actions:
            return None
        import importlib.util

        action = self._actions.pop(name)
        if not self._actions:
            sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        loader = spec.loader

        class Loader:
            def __getattr__(self, name: str) -> Any:
                return getattr(loader, name)

            def exec_module(self, module: Any) -> None:
                spec.loader = module.__loader__ = loader
                loader.exec_module(module)
                action(module)

        spec.loader = Loader()
        return spec


def start_early_if_enabled() -> None:
    sys.meta_path.insert(0, _Watcher({_SETTINGS: lambda _: _start_early(False)}))


def guard_any_controller(hook_folder: str) -> None:
    actions = {
        _SETTINGS: lambda _: _start_early(True),
        "ansible.executor.task_queue_manager": lambda module: _guard(module.TaskQueueManager, hook_folder),
    }
    sys.meta_path.insert(0, _Watcher(actions))


def _start_early(whatever_the_settings: bool) -> None:
    if os.path.basename(sys.argv[0]).startswith("ansible"):
        # On an Ansible that this does not fit, the first play says so.
        with contextlib.suppress(Exception):
            from .controller import early

            early.start(whatever_the_settings)


def _guard(manager: Any, hook_folder: str) -> None:
    from . import patching

    @patching.wrap(manager, "__init__", patching.SEAM)
    def construct(stock: Any, *args: Any, **kwargs: Any) -> None:
        _restore_environment(hook_folder)
        stock(*args, **kwargs)
        from .activation import activate

        activate(every_play=True)


def _restore_environment(hook_folder: str) -> None:
    """Tasks see the environment that the user gave."""
    mark = os.environ.pop("FORKGUARD_RUN_MARK", None)
    if mark:
        with contextlib.suppress(OSError), open(os.open(mark, os.O_WRONLY | os.O_APPEND), "w") as marks:
            marks.write("%d\n" % os.getpid())
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [entry for entry in entries if not entry or os.path.abspath(entry) != hook_folder]
    if not others:
        del os.environ["PYTHONPATH"]
    elif others != entries:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
