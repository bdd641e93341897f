"""Turns a verdict into an ordinary failed result. Runs in the main thread, which owns Ansible's templating."""

import contextlib
from typing import Any, Dict, Iterator, List, Optional

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.loader import lookup_loader

from .. import patching
from ..compat.running import ADAPTER
from ..wire import Escaped

_LOADER_METHODS = ("get", "get_with_context")


def send_failure(inbox: Any, worker: Any, verdict: Dict[str, Any], exception: Optional[Escaped]) -> None:
    task = worker._task.copy(exclude_parent=True, exclude_tasks=True)
    task._parent = worker._task._parent
    with _without_lookups() as lookups:

        def resolve(value: Any, convert: Any, otherwise: Any) -> Any:
            """The worker would have templated this. If that cannot be done here, take the safe side."""
            lookups.clear()
            try:
                resolved = convert(ADAPTER.template(value, worker._loader, worker._task_vars))
            except Exception:
                return otherwise
            return otherwise if lookups else resolved

        no_log = next(
            (value for value in (task.no_log, worker._play_context.no_log) if value is not None),
            constants.DEFAULT_NO_LOG,
        )
        task.no_log = resolve(no_log, _flag, True)
        task.ignore_errors = resolve(task.ignore_errors, _flag, False)
        task.ignore_unreachable = resolve(task.ignore_unreachable, _flag, False)
        task.run_once = resolve(task.run_once, _flag, False)
        task.delegate_to = resolve(task.delegate_to, lambda name: _host_name(name, worker._task_vars), None)
        task.name = resolve(task.name, str, task.name) if task.name else task.name

        details = dict(verdict)
        message = details.pop("msg")
        result = {"failed": True, "changed": False, "forkguard": details, "_ansible_no_log": task.no_log}
        if exception is not None:
            details["exception"] = exception.kind
            if exception.text and not task.no_log:
                details["exception"] += ": " + exception.text
                # The sidecar's sentence names the type.
                message = details["exception"].join(message.rsplit(exception.kind, 1))
                if exception.stock_message:
                    result["exception"], message = message, exception.stock_message
        result["msg"] = message
        if task.delegate_to:
            result["_ansible_delegated_vars"] = {
                "ansible_delegated_host": task.delegate_to,
                "ansible_host": task.delegate_to,
            }
        ADAPTER.send_failure(inbox, worker, task, result)


def _flag(value: Any) -> bool:
    return value is not None and bool(boolean(value, strict=True))


def _host_name(name: Any, task_vars: Dict[str, Any]) -> Optional[str]:
    return str(name) if name and name != task_vars.get("omit") else None


@contextlib.contextmanager
def _without_lookups() -> Iterator[List[str]]:
    """A lookup may be what killed the worker, and a task's lookups run at most once. Yields those asked for."""
    asked: List[str] = []

    def refuse(name: str, *args: Any, **kwargs: Any) -> Any:
        asked.append(name)
        raise AnsibleError("lookups are not run again for a task that was cut short")

    patches = [patching.add(lookup_loader, name, refuse, patching.SEAM) for name in _LOADER_METHODS]
    try:
        yield asked
    finally:
        for patch in patches:
            patch.undo()
