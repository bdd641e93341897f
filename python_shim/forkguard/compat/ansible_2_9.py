"""Ansible 2.9 to 2.18: results are TaskResults, and text is a template unless marked unsafe."""

import contextlib
import fcntl
import multiprocessing.queues
import os
import sys
import zlib
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from ansible import constants
from ansible.executor import action_write_locks, task_queue_manager
from ansible.executor.task_executor import TaskExecutor
from ansible.executor.task_result import TaskResult
from ansible.parsing.ajson import AnsibleJSONDecoder
from ansible.plugins import loader as plugin_loader
from ansible.template import Templar
from ansible.utils import collection_loader, ssh_functions
from ansible.utils.display import Display
from ansible.utils.unsafe_proxy import wrap_var
from ansible.vars.fact_cache import FactCache

from .. import patching
from . import quick_unsafe
from .adapter import Adapter, Setting, exception_line

_MASK = "Unexpected failure during module execution"
_SEEN_MESSAGES = ("_warns", "_deprecations", "_errors")


class From2_11(Adapter):
    def __init__(self) -> None:
        self._seen_messages: List[Any] = []

    def result_in(self, message: Any) -> Optional[Any]:
        return message._result if isinstance(message, TaskResult) else None

    def template(self, value: Any, loader: Any, variables: Dict[str, Any]) -> Any:
        return Templar(loader=loader, variables=variables).template(value)

    def send_failure(self, queue: Any, worker: Any, task: Any, result: Dict[str, Any]) -> None:
        queue.put(TaskResult(worker._host.name, task._uuid, wrap_var(result), task_fields=task.dump_attrs()))

    def cache_plugin(self, cache: Any) -> Tuple[Any, str]:
        return cache._plugin, ""

    def fact_cache(self, loaded: Any) -> Any:
        cache = FactCache.__new__(FactCache)
        cache._plugin = loaded
        return cache

    def unsendable_message(self, text: str) -> str:
        queue = getattr(task_queue_manager, "FinalQueue", object)
        return text if issubclass(queue, multiprocessing.queues.SimpleQueue) else ""

    def install_speed_patches(self) -> None:
        quick_unsafe.install()

    def reducers(self) -> Dict[type, Any]:
        return quick_unsafe.reducers()

    def settings(self) -> List[Setting]:
        display, ssh_features = Display(), ssh_functions._HAS_CONTROLPERSIST
        return [
            # A worker drops the warnings that the controller had shown by the time of the fork.
            ("seen messages", lambda: [getattr(display, name).copy() for name in _SEEN_MESSAGES], self._set_seen),
            # Otherwise each fresh worker would import paramiko, and run ssh to find them out.
            ("ssh features", ssh_features.copy, ssh_features.update),
            # A fact cache decodes vaulted values with these.
            ("json vault", _json_secrets, AnsibleJSONDecoder.set_secrets),
        ]

    def _set_seen(self, messages: List[Any]) -> None:
        self._seen_messages = messages

    def collection_finder(self) -> Any:
        if not hasattr(collection_loader, "AnsibleCollectionConfig"):
            return collection_loader.AnsibleCollectionLoader()
        if not collection_loader.AnsibleCollectionConfig.collection_finder:
            plugin_loader.init_plugin_loader()
        return collection_loader.AnsibleCollectionConfig.collection_finder

    def default_collection(self) -> Tuple[Any, str]:
        return getattr(
            collection_loader, "AnsibleCollectionConfig", None
        ) or self.collection_finder(), "_default_collection"

    def use_kernel_locks(self) -> None:
        patching.replace(action_write_locks, "action_write_locks", _BuildLocks(), patching.SEAM)

    def reveal_exceptions(self, report: Callable[[str, str], None]) -> None:
        @patching.wrap(TaskExecutor, "run", patching.EXPLAIN)
        def reporting(run: Any, executor: Any) -> Any:
            result = run(executor)
            masked = isinstance(result.get("msg"), str) and result["msg"].startswith(_MASK) and result.get("exception")
            if masked:
                kind, _, text = exception_line(result["exception"]).partition(": ")
                report(kind, text)
            return result

    @contextlib.contextmanager
    def streams_for(self, worker: Any) -> Iterator[None]:
        for name, messages in zip(_SEEN_MESSAGES, self._seen_messages):
            setattr(Display(), name, messages.copy())
        streams = sys.stdin, sys.stdout, sys.stderr
        with open(0, closefd=False) as sys.stdin:
            worker._save_stdin()
        sys.stdin = streams[0]
        try:
            yield
        finally:
            # WorkerProcess.run ends by pointing the output streams at a new /dev/null.
            for opened in {worker._new_stdin, sys.stdout} - {os.devnull, *streams}:
                opened.close()
            sys.stdin, sys.stdout, sys.stderr = streams
            sys.stdout.flush()
            sys.stderr.flush()


def _json_secrets() -> List[Any]:
    return [secret for vault in AnsibleJSONDecoder._vaults.values() for secret in vault.secrets]


class From2_9(From2_11):
    """2.9 and 2.10, where loop items and retries are TaskResults on a plain queue too."""

    bundles_community_plugins = True

    def queue_class(self, transport: type) -> type:
        return transport

    def result_in(self, message: Any) -> Optional[Any]:
        result = super().result_in(message)
        return None if result is None or "_ansible_item_result" in result or "_ansible_retry" in result else result


class _BuildLocks:
    """Ansible's table of module-building locks, as flocks, which the kernel releases when the holder dies."""

    def __contains__(self, module: Optional[str]) -> bool:
        return True

    @contextlib.contextmanager
    def __getitem__(self, module: Optional[str]) -> Iterator[None]:
        # The short name, so that every spelling of one module takes the same lock.
        name = "build-%08x.lock" % zlib.crc32(os.fsencode(str(module).rpartition(".")[2]))
        # Beside the cache that it guards, so that neither is lost without the other.
        os.makedirs(constants.DEFAULT_LOCAL_TMP, 0o700, exist_ok=True)
        with open(os.path.join(constants.DEFAULT_LOCAL_TMP, name), "ab") as lock:
            with contextlib.suppress(OSError):  # a few network file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
