"""Ansible 2.21: results are UnifiedTaskResults, and workers call back into the controller."""

import inspect
import threading
import types
from typing import Any, Callable, Dict, List, Mapping, Optional, Tuple

from ansible import constants
from ansible._internal import _rpc_host, _task
from ansible.executor import task_queue_manager

from . import masked_errors
from .adapter import Setting
from .ansible_2_19 import From2_19, error_summary

_SERVICE_LOOPS = ("(accepter)", "(handle_request)")


class From2_21(From2_19):
    def result_in(self, message: Any) -> Optional[Any]:
        return getattr(getattr(message, "message", message), "utr", None)

    def outcome(self, result: Any) -> str:
        return next((name for name in ("unreachable", "failed", "skipped", "changed") if getattr(result, name)), "ok")

    def is_censored(self, result: Any) -> bool:
        return bool(result.no_log)

    def send_failure(self, queue: Any, worker: Any, task: Any, result: Dict[str, Any]) -> None:
        result = dict(result, exception=error_summary(result.get("exception", result["msg"])))
        delegated = result.pop("_ansible_delegated_vars", None)
        # The worker also works out what `register` stores.
        with _task.TaskContext.create(task=task, task_vars=dict(worker._task_vars), host_name=worker._host.name):
            with _task.UnifiedTaskResult.create_and_record(result) as unified:
                unified.delegated_host = task.delegate_to
                unified.callback_delegated_vars_subset = delegated
            unified.finalize_registered_values()
            queue.send_task_result(worker._host, task, unified)

    def warm_up(self) -> None:
        super().warm_up()
        for make in (_task.UnifiedTaskResult.from_action_result_dict, _task.UnifiedTaskResult.from_module_result_dict):
            make({}).as_result_dict()

    def isolation(self, task_vars: Mapping[str, Any]) -> Any:
        value = task_vars.get("ansible_worker_session_isolation")
        if value is None:
            return None
        return constants.config.get_config_value("WORKER_SESSION_ISOLATION", variables=task_vars)

    def settings(self) -> List[Setting]:
        return [*super().settings(), ("rpc host", _rpc_address, _set_rpc_address)]

    def reveal_exceptions(self, report: Callable[[str, str], None]) -> None:
        masked_errors.from_plugins(_task.UnifiedTaskResult, "create_from_action_exception", report)
        masked_errors.from_modules(lambda result: result.exception, report)

    def wake_for_requests(self, strategy: Any, wake: Callable[[], None]) -> None:
        put = strategy._rpc_queue.put

        def waking(request: Any) -> None:
            put(request)
            wake()

        strategy._rpc_queue.put = waking

    def check_results(self) -> None:
        inspect.signature(task_queue_manager.FinalQueue.send_task_result).bind("self", "host", "task", "result")
        inspect.signature(_task.TaskContext.create).bind(task=None, task_vars=None, host_name=None)
        inspect.signature(_task.WireTaskResult).bind_partial(utr=None)
        for name in ("create_and_record", "finalize_registered_values", "failed", "unreachable", "skipped", "changed"):
            getattr(_task.UnifiedTaskResult, name)

    def service_threads(self) -> List[Any]:
        pool = _rpc_host.LocalManager.shared_instance()._process._tpe
        return [*pool._threads, *(thread for thread in threading.enumerate() if thread.name.endswith(_SERVICE_LOOPS))]


def _rpc_address() -> Tuple[Any, bytes]:
    host = _rpc_host.LocalManager.shared_instance()
    return host.address, bytes(host.authkey)


def _set_rpc_address(value: Tuple[Any, bytes]) -> None:
    _rpc_host.LocalManager._shared_instance = types.SimpleNamespace(address=value[0], authkey=value[1])
