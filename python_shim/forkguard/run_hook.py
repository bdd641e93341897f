"""What the hook of `forkguard run` does once Ansible is being imported."""

import contextlib
import functools
import os
from typing import Any


def guard_when_loaded(spec: Any, hook_folder: str) -> Any:
    """Have the module's TaskQueueManager start the guard before its first play."""
    if spec is None:
        return None
    loader = spec.loader

    class Loader:
        def __getattr__(self, name: str) -> Any:
            return getattr(loader, name)

        def exec_module(self, module: Any) -> None:
            spec.loader = module.__loader__ = loader
            loader.exec_module(module)
            _guard_on_construction(module.TaskQueueManager, hook_folder)

    spec.loader = Loader()
    return spec


def _guard_on_construction(manager: Any, hook_folder: str) -> None:
    construct = manager.__init__

    @functools.wraps(construct)
    def guarded(*args: Any, **kwargs: Any) -> None:
        _restore_environment(hook_folder)
        construct(*args, **kwargs)
        from .activation import activate

        activate(every_play=True)

    manager.__init__ = guarded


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
