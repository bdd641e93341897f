"""What the sidecar is told of a task. Nothing here is templated, since a variable may hold a secret."""

from typing import Any, Dict, Tuple

from .. import GuardError
from ..compat.running import ADAPTER
from ..options import DEFINITIONS, Options, as_limits, parse
from .job import Job

_LOCAL = ("local", "ansible.builtin.local", "ansible.legacy.local", "mitogen_local")
_LOCALHOST = ("localhost", "127.0.0.1")
_VARIABLES = [(name, "forkguard_" + name) for name in DEFINITIONS]
_POSIX_SHELLS = ("sh", "ansible.builtin.sh", "csh", "fish", "ansible.posix.csh", "ansible.posix.fish")
_LONGEST_NAME = 200


class Describer:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._task: Any = None
        self._of_task: Tuple[Any, ...] = ()

    def describe(self, job: Job) -> Dict[str, Any]:
        """Also gives the job its mode, or its refusal."""
        task, variables = job.worker._task, job.worker._task_vars
        if task is not self._task:
            self._task, self._of_task = (
                task,
                (_name(task), str(task.action), task.connection, task.become, task.delegate_to),
            )
        name, action, connection, become, delegate = self._of_task
        is_local = delegate in _LOCALHOST if delegate else variables.get("ansible_connection", connection) in _LOCAL
        description = {"host": str(job.worker._host.name), "name": name, "action": action}
        if not is_local or variables.get("ansible_become", become):
            description["out_of_reach"] = True
        own = {}
        for option, variable in _VARIABLES:
            if variable in variables:
                try:
                    own[option] = _option(job.worker, option, variable)
                except GuardError as error:
                    job.refusal = str(error)
        job.mode = own.pop("mode", self._options.mode)
        if "ansible_network_os" in variables or variables.get("ansible_shell_type", "sh") not in _POSIX_SHELLS:
            own["look_at_target"] = False
        if own:
            description["limits"] = as_limits(dict(self._options.values, **own))
        return description


def _name(task: Any) -> str:
    written = getattr(task, "_ds", None)
    name = str(written.get("name") or task.action if isinstance(written, dict) else task.action)
    return ("%s : %s" % (task._role.get_name(), name) if task._role else name)[:_LONGEST_NAME]


def _option(worker: Any, name: str, variable: str) -> Any:
    try:
        value = ADAPTER.template(worker._task_vars[variable], worker._loader, worker._task_vars)
    except Exception as error:
        raise GuardError(
            "%s cannot be evaluated before the task starts (%s)" % (variable, type(error).__name__)
        ) from error
    return parse(name, value, variable)
